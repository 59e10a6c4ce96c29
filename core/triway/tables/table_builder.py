"""Build a `Table` from a `Grid`: detect the layout, parse the columns and collect questions."""

from dataclasses import replace
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd

from triway.common.arrays import BoolArray, IndexArray
from triway.common.errors import InputError
from triway.common.progress import Progress
from triway.common.text_format import format_list, format_quoted_list, truncate_middle
from triway.common.text_normalization import normalize_text
from triway.tables.column_builder import ColumnBuilder, choose_conventions
from triway.tables.grid import Grid, to_column_letter
from triway.tables.layout.alignment import align_rows, fill_merged_cells, shift_header_for_row_names
from triway.tables.layout.description_rows import MAYBE_DESCRIPTION_REASON
from triway.tables.layout.excluded_rows import MAYBE_NOTE_REASON, USER_EXCLUDED_REASON, find_excluded_rows
from triway.tables.layout.header import Header, build_column_names, find_header
from triway.tables.layout.hidden_content import HiddenContent
from triway.tables.options import Question, ReadOptions, SavedReadOptions, compute_digest, merge_mappings
from triway.tables.table import ExcludedRow, Table
from triway.tables.values.blood_pressure import split_blood_pressure, strip_pressure_suffix


def build_table(
    grid: Grid, options: ReadOptions, name: str, sha256: str, sheet: str | None, progress: Progress
) -> Table:
    progress(0)
    saved = options.saved.adapt_to_separator(grid.separator)
    options = replace(options, saved=saved)
    grid, questions = shift_header_for_row_names(grid, options)
    corrected = grid.apply_corrections(options.cells)
    header = find_header(corrected, options)
    questions += [header.question] if header.question else []
    reasons, row_questions = _collect_exclusions(corrected, header, options)
    hidden_content = HiddenContent(grid, header, _find_data_rows(corrected, header, reasons), options)
    data_indices = _find_data_rows(corrected, header, reasons := reasons | hidden_content.excluded_rows)
    grid = fill_merged_cells(hidden_content.drop_struck_cells(grid), data_indices)
    alignment = align_rows(grid, header, data_indices, options)
    grid = alignment.grid.apply_corrections(options.cells)
    indices, notes = _choose_columns(grid, header, data_indices, alignment.width)
    headers = dict(zip(indices, build_column_names(header, indices), strict=True))
    typed_names = {letter: strip_pressure_suffix(typed) for letter, typed in options.names.items()}
    names = {
        index: typed_names.get(to_column_letter(index), saved.names.get(original, original))
        for index, original in headers.items()
    }
    renames = {headers[index]: new for index, new in names.items() if new != headers[index] and index in header.labels}
    hidden = hidden_content.resolve_hidden_columns(names, saved.hidden_columns)
    if dropped := [name for name, is_kept in hidden.items() if not is_kept]:
        notes.append(f"Hidden, and left out: column {format_quoted_list(dropped)}.")
    names = {index: name for index, name in names.items() if name not in dropped}
    columns = _create_column_builders(grid, data_indices, names, options)
    is_shifted = np.isin(data_indices, alignment.shifted_indices)
    values, column_questions = _parse_columns(columns, is_shifted, grid, options, progress)
    unparsed_cells = [cell for column in columns for cell in column.iter_unparsed_cells()]
    excluded = sorted(reasons)
    return Table(
        frame=pd.DataFrame(values, copy=False),
        columns=tuple(column.to_column(header) for column in columns),
        name=name,
        sha256=sha256,
        sheet=sheet,
        header_rows=tuple(grid.row_numbers[list(header.row_indices)].tolist()),
        row_numbers=grid.row_numbers[data_indices],
        excluded_rows=tuple(
            ExcludedRow(int(grid.row_numbers[index]), reasons[index], " | ".join(filter(None, row)))
            for index, row in zip(excluded, corrected.get_raw_rows(excluded), strict=True)
        ),
        unparsed_cells=tuple(sorted(unparsed_cells, key=lambda cell: cell.row_index)),
        notes=(*grid.notes, *grid.warnings, *alignment.notes, *notes),
        warnings=(*grid.warnings, *alignment.notes),
        questions=(*questions, *row_questions, *hidden_content.questions, *column_questions),
        encoding_question=grid.encoding_question,
        missing_codes=tuple(map(str, options.missing)),
        hidden_content_options=frozenset(hidden_content.applicable_options),
        saved_options=replace(_create_saved_options(corrected, header, options), hidden_columns=hidden, names=renames),
        _cells={column.name: column.cells for column in columns},
        _grid_indices=data_indices,
    )


def _collect_exclusions(grid: Grid, header: Header, options: ReadOptions) -> tuple[dict[int, str], list[Question]]:
    """Return the exclusion reasons by row index, and a question for each row that may or may not be data."""
    reasons = find_excluded_rows(grid, header)
    leading = range(header.data_start, len(grid.row_numbers))[: len(options.saved.rows_under_header)]
    for index, row in zip(leading, grid.get_raw_rows(leading), strict=True):
        reasons |= {index: USER_EXCLUDED_REASON} if compute_digest(row) in options.saved.rows_under_header else {}
    reasons = {index: reason for index, reason in reasons.items() if grid.row_numbers[index] not in options.keep_rows}
    dropped_indices = np.flatnonzero(np.isin(grid.row_numbers, list(options.drop_rows)))
    reasons |= dict.fromkeys(dropped_indices.tolist(), USER_EXCLUDED_REASON)
    ambiguous = [index for index, reason in reasons.items() if reason in (MAYBE_DESCRIPTION_REASON, MAYBE_NOTE_REASON)]
    questions = []
    for index in ambiguous:
        row_number, cells = int(grid.row_numbers[index]), " | ".join(filter(None, grid.get_raw_rows([index])[0]))
        text = f'Row {row_number} ("{truncate_middle(cells, 60)}") is unlike the others. Is it a person?'
        answers = {"Yes, keep it": {"keep_rows": {row_number}}, "No, leave it out": {"drop_rows": {row_number}}}
        questions.append(Question(None, text, "keep_rows", answers))
        del reasons[index]
    return {index: reason for index, reason in reasons.items() if index not in header.row_indices}, questions


def _find_data_rows(grid: Grid, header: Header, reasons: dict[int, str]) -> IndexArray:
    is_data = grid.cell_counts > 0
    is_data[[*reasons, *header.row_indices]] = False
    if not is_data.any():
        location = f" under the header in row {grid.row_numbers[header.row_indices[-1]]}" if header.row_indices else ""
        raise InputError(f"There are no rows of data{location}.")
    return np.flatnonzero(is_data)


def _choose_columns(
    grid: Grid, header: Header, data_indices: IndexArray, width: int | None
) -> tuple[list[int], list[str]]:
    """Return the indices of the table's columns, and a note that lists any stray cells outside them."""
    chosen: list[int] = []
    strays = []
    for (index, cells), is_filled in zip(grid.columns.items(), grid.is_filled.T, strict=True):
        row_indices = data_indices[is_filled[data_indices]]
        is_detached = index - 1 not in chosen and (bool(chosen) or bool(header.labels))
        is_stray = is_detached and len(row_indices) <= max(len(data_indices) // 20, 1) < len(data_indices)
        if index in header.labels or (len(row_indices) and not is_stray and (width is None or index < width)):
            chosen.append(index)
        else:
            pairs = zip(grid.row_numbers[row_indices], cells.get_raw_text(row_indices), strict=True)
            strays += [f'{to_column_letter(index)}{row} ("{text}")' for row, text in pairs]
    return chosen, [f"Outside the table's columns, and not read: {format_list(strays)}."] if strays else []


def _create_column_builders(
    grid: Grid, data_indices: IndexArray, names: dict[int, str], options: ReadOptions
) -> list[ColumnBuilder]:
    typed_names = set(map(normalize_text, options.kinds))
    columns = [
        ColumnBuilder(part_name, index, cells, grid, data_indices)
        for index, name in names.items()
        for part_name, cells in split_blood_pressure(name, grid.columns[index], data_indices, typed_names).items()
    ]
    if not columns:
        raise InputError("Every column is hidden. Count the hidden columns, or unhide them in Excel.")
    keys = [normalize_text(column.name) for column in columns]
    for column, key, is_duplicate in zip(columns, keys, pd.Index(keys).duplicated(), strict=True):
        if is_duplicate or not key:
            raise InputError(f'Column {column.letter} needs a name of its own, but has "{column.name}". Rename it.')
    return columns


def _parse_columns(
    columns: list[ColumnBuilder], is_shifted: BoolArray, grid: Grid, options: ReadOptions, progress: Progress
) -> tuple[dict[str, Any], list[Question]]:
    for index, column in enumerate(columns):
        progress(0.1 + 0.8 * index / len(columns))
        column.parse_cells(options, is_shifted & (index > 0))
    values: dict[str, Any] = {}
    questions = []
    for column, use_primary in zip(columns, choose_conventions(columns, options, grid), strict=True):
        progress(0.9 + 0.1 * len(values) / len(columns))
        values[column.name], question = column.resolve_values(use_primary)
        question = question or (None if options.allow_outliers else column.ask_about_codes(values[column.name]))
        questions += [question] if question else []
    return values, questions


def _create_saved_options(grid: Grid, header: Header, options: ReadOptions) -> SavedReadOptions:
    def is_excluded(index: int) -> bool:
        return index in header.description_rows or grid.row_numbers[index] in options.drop_rows

    rows = takewhile(is_excluded, range(header.data_start, len(grid.row_numbers))[:10]) if options.drop_rows else ()
    return SavedReadOptions(
        separator=grid.separator,
        sheet=compute_digest([str(options.sheet)]) if options.sheet else None,
        header=compute_digest(grid.get_raw_rows(header.row_indices)[0]) if options.header_row else None,
        rows_under_header=tuple(map(compute_digest, grid.get_raw_rows(rows))),
        decimal=options.decimal,
        day_first=options.day_first,
        encoding=options.encoding or options.saved.encoding,
        row_names=options.row_names,
        mappings=merge_mappings(options.mappings),
    )
