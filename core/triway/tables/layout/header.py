"""Locate the header rows and derive the column names."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, field

from triway.common.errors import InputError
from triway.common.number_format import format_number
from triway.common.text_format import truncate_middle
from triway.common.text_normalization import normalize_text
from triway.tables.grid import Grid, to_column_letter
from triway.tables.keywords import SURVEY_SUBHEADER
from triway.tables.layout.description_rows import DESCRIPTION_REASON, TYPE_NAME, find_description_rows
from triway.tables.layout.header_detection import HeaderDetector
from triway.tables.options import Question, ReadOptions, compute_digest

_QUESTION_CODE = re.compile(r"[A-Za-z]{1,4}\d[\w.#]*")


@dataclass(frozen=True)
class Header:
    row_indices: tuple[int, ...]
    data_start: int
    """The index of the first row below the header."""
    labels: dict[int, tuple[str, ...]]
    """The header texts above each column that has any, from top to bottom."""
    description_rows: dict[int, str] = field(default_factory=dict)
    """The exclusion reason for each description row from `data_start` on, by row index."""
    codes: dict[int, str] = field(default_factory=dict)
    """The original headers, such as `Q2_1`, of the columns that are named from a description row."""
    question: Question | None = None


def find_header(grid: Grid, options: ReadOptions) -> Header:
    header_row, question = options.header_row, None
    if header_row is None and options.saved.header:
        digests = map(compute_digest, grid.get_raw_rows(range(min(len(grid.row_numbers), 200))))
        row_digests = zip(grid.row_numbers, digests, strict=False)
        header_row = next((int(row) for row, digest in row_digests if digest == options.saved.header), None)
    if header_row == 0:
        return Header((), 0, {})
    if header_row is None:
        detector = HeaderDetector(grid)
        index, is_header = detector.find_first_row()
        question = _ask_about_row_above(detector, index, is_header=is_header)
        if not is_header:
            return Header((), index, {}, question=question)
    elif (row_index := grid.find_row_index(header_row)) is None:
        raise InputError(f"Row {format_number(header_row)} is empty, so it cannot be the header. Choose another row.")
    else:
        detector, index = HeaderDetector(grid, row_index), 0
    rows = next(([upper, upper + 1] for upper in (index - 1, index) if detector.is_group_row(upper)), [index])
    names = detector.rows[rows[-1]]
    if len(rows) == 2:
        pairs = zip(detector.rows[rows[0]], names, strict=True)
        names = [
            "" if group and re.fullmatch(SURVEY_SUBHEADER, normalize_text(name)) else name for group, name in pairs
        ]
    groups = _expand_groups(detector, rows[0]) if len(rows) == 2 else [""] * len(names)
    labels = {
        column: tuple(dict.fromkeys(_clean_label(part) for part in parts if part))
        for column, *parts in zip(grid.columns, groups, names, strict=True)
        if any(parts)
    }
    row_indices = tuple(detector.offset + row for row in rows)
    descriptions = find_description_rows(detector, rows[-1])
    is_described = descriptions.get(rows[-1] + 1) == DESCRIPTION_REASON
    long_names = _find_descriptive_names(grid, names, detector.rows[rows[-1] + 1]) if is_described else {}
    return Header(
        row_indices,
        row_indices[-1] + 1,
        labels | {column: (text,) for column, text in long_names.items()},
        {detector.offset + index: reason for index, reason in descriptions.items()},
        {column: labels[column][-1] for column in long_names},
        question if rows[0] == index else None,
    )


def _ask_about_row_above(detector: HeaderDetector, index: int, *, is_header: bool) -> Question | None:
    """Return a question if the row above the table's first row, `index`, could be the header instead."""
    if not detector.may_be_header(index - 1, is_above_header=is_header):
        return None
    *rows_above, first_row = detector.grid.row_numbers[: index + 1].tolist()
    cells = truncate_middle(" | ".join(filter(None, detector.rows[index - 1])), 60)
    rejection = {"header_row": first_row} if is_header else {"header_row": 0, "drop_rows": set(rows_above)}
    answers = {"Yes": {"header_row": rows_above[-1]}, "No, leave it out": rejection}
    return Question(None, f'Is row {rows_above[-1]} ("{cells}") the header?', "header_row", answers)


def _find_descriptive_names(grid: Grid, names: list[str], descriptions: list[str]) -> dict[int, str]:
    """Return the `descriptions` that should replace coded `names`, by column index."""
    if any(name and not text for name, text in zip(names, descriptions, strict=True)):
        return {}
    return {
        column: _clean_label(text)
        for column, name, text in zip(grid.columns, names, descriptions, strict=True)
        if _QUESTION_CODE.fullmatch(name)
        and descriptions.count(text) == 1
        and not TYPE_NAME.fullmatch(normalize_text(text))
    }


def _expand_groups(detector: HeaderDetector, upper: int) -> list[str]:
    """Return each column's group in row `upper`. A group spans its merged range, or else up to the next group."""
    row = detector.grid.row_numbers[detector.offset + upper]
    ends = {merge.left: merge.right for merge in detector.grid.merges if merge.top == row}
    groups, group, end = [], "", -1
    for column, text, name in zip(detector.grid.columns, detector.rows[upper], detector.rows[upper + 1], strict=True):
        if text:
            group, end = text, ends.get(column, column) if ends or not name else max(detector.grid.columns)
        groups.append(group if column <= end and (text or name) else "")
    return groups


def _clean_label(label: str) -> str:
    return " ".join(unicodedata.normalize("NFC", label).replace("\ufeff", "").split())


def build_column_names(header: Header, columns: list[int]) -> list[str]:
    """Return names for `columns` that are unique after normalization: a second `Score` becomes `Score (2)`."""
    labels = {column: " ".join(header.labels.get(column, ())).strip() for column in columns}
    base_names = [label or f"Column {to_column_letter(column)}" for column, label in labels.items()]
    used_keys, counts, names = set(map(normalize_text, base_names)), Counter[str](), []
    for name in base_names:
        key, unique = normalize_text(name), name
        counts[key] += 1
        while counts[key] > 1 and normalize_text(unique := f"{name} ({counts[key]})") in used_keys:
            counts[key] += 1
        used_keys.add(normalize_text(unique))
        names.append(unique)
    return names
