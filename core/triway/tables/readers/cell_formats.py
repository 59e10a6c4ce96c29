"""Cell formatting common to all workbook formats: percentages, zero padding, hiding and strikethrough."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import NamedTuple

import numpy as np
lazy import xlrd

from triway.common.text_format import format_list
from triway.tables.grid import Grid, MergedRange, RawColumn, format_raw_number, to_column_letter

BUILT_IN_FORMATS = frozendict({9: "0%", 10: "0.00%"})
_MAX_SERIAL_DATE = 2_950_000

type TextRuns = Sequence[tuple[str, bool | None]]
"""Rich text as (text, is_struck) runs. None inherits from the cell's font."""


class CellFormat(NamedTuple):
    is_percent: bool = False
    digit_mask: str = ""
    """The template of a zero-padded code, with 0 for each digit, as in `000-00-0000`."""
    is_struck: bool = False

    @classmethod
    def from_number_format(cls, number_format: str, is_struck: bool) -> CellFormat:
        code = re.sub(r"\[[^]]*]|[_*].", "", number_format).partition(";")[0]
        mask = re.sub(r'["\\]', "", code).strip()
        is_code = re.fullmatch(r'("[A-Za-z]+-?"|\\[A-Z])?[-\\" (]*00[-\\" )0]*', code)
        return cls("%" in re.sub(r'"[^"]*"|\\.', "", code), mask if is_code else "", is_struck)


DEFAULT_FORMAT = CellFormat()


@dataclass
class SheetFormatting:
    """The formatting of one sheet. Rows are Excel row numbers, and columns are zero-based indices."""

    merges: list[MergedRange] = field(default_factory=list)
    hidden_rows: list[int] = field(default_factory=list)
    hidden_columns: list[range] = field(default_factory=list)
    formatted_rows: defaultdict[tuple[CellFormat, int], list[int]] = field(default_factory=lambda: defaultdict(list))
    """Row numbers, by cell format and column."""
    runs: dict[tuple[int, int], TextRuns] = field(default_factory=dict)
    """The runs of each rich-text cell, by row and column."""
    has_conditional_strike: bool = False
    is_1904_epoch: bool = False

    def apply_to(self, grid: Grid) -> Grid:
        struck = {column: np.zeros(len(grid.row_numbers), bool) for column in grid.columns}
        for (cell_format, column), rows in self.formatted_rows.items():
            if column in grid.columns:
                cells, has_format = grid.columns[column], np.isin(grid.row_numbers, rows)
                struck[column] |= has_format & cell_format.is_struck
                cells.is_percent[has_format & ~np.isnan(cells.numbers)] = cell_format.is_percent
                if mask := cell_format.digit_mask:
                    _apply_digit_mask(cells, np.flatnonzero(has_format & (cells.numbers % 1 == 0)), mask)
        corrected = []
        for (row, column), runs in self.runs.items():
            if column in grid.columns and (index := grid.find_row_index(row)) is not None:
                inherited = struck[column][index]
                kept = "".join(text for text, flag in runs if not (inherited if flag is None else flag)).strip()
                struck[column][index] = not kept
                if kept and kept != "".join(text for text, _ in runs).strip():
                    grid.columns[column].text[index] = kept
                    corrected.append(f"{to_column_letter(column)}{row}")
        note = f"Read without the part that is struck through: cell {format_list(corrected)}."
        masks = {column: mask & grid.columns[column].is_filled for column, mask in struck.items() if mask.any()}
        return replace(
            grid,
            merges=self.merges,
            hidden_rows=self.hidden_rows,
            hidden_columns={column for column in grid.columns if any(column in span for span in self.hidden_columns)},
            strike_masks=masks,
            has_conditional_strike=self.has_conditional_strike,
            is_1904_epoch=self.is_1904_epoch,
            notes=(note,) if corrected else (),
        )


def convert_serial_date(days: float, number_format: str, *, is_1904_epoch: bool) -> object:
    """Return the duration, time or date that `days` stands for under the date format `number_format`."""
    if not 0 <= days < _MAX_SERIAL_DATE:
        return days
    if re.search(r"(?i)\[(h+|m+|s+)]", number_format):
        return timedelta(days)
    timestamp = xlrd.xldate_as_datetime(days, is_1904_epoch)
    return timestamp if days >= 1 else timestamp.time()


def split_runs(text: str, starts: Sequence[tuple[int, bool]]) -> TextRuns:
    """Split `text` at `starts`, which are (offset, is_struck) pairs in UTF-16 units, as in the binary formats."""
    units, edges = text.encode("utf_16_le", "replace"), [(0, None), *starts]
    ends = [*(start for start, _ in starts), len(units)]
    return [
        (units[2 * start : 2 * end].decode("utf_16_le", "replace"), is_struck)
        for (start, is_struck), end in zip(edges, ends, strict=True)
    ]


def _apply_digit_mask(cells: RawColumn, indices: np.ndarray, mask: str) -> None:
    width, template = mask.count("0"), mask.replace("0", "{}")
    codes = (format_raw_number(number).zfill(width) for number in cells.numbers[indices].tolist())
    # Excess digits go in the first placeholder. A mask has at least two placeholders.
    cells.text[indices] = [template.format(code[: 1 - width], *code[1 - width :]) for code in codes]
    cells.numbers[indices] = np.nan
