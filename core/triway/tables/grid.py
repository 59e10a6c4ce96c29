"""Format-independent storage for the raw cells of a sheet."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime, timedelta
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from python_calamine import CellError

from triway.common.arrays import BoolArray, FloatArray, IndexArray
from triway.common.errors import InputError
from triway.common.progress import Progress
from triway.tables.limits import check_size
from triway.tables.options import Question

type TextArray = NDArray[Any]
STRING_DTYPE = np.dtypes.StringDType()
"""Uses a quarter of the memory of Python strings, and needs no deallocation per element."""

_NUMERIC_TYPES = {float, int, type(None)}
_TEXT_TYPES = {str, date, datetime}

CELLS_PER_BLOCK = 50_000
"""Cells are processed in blocks of this size, so that other threads can acquire the GIL."""


def to_column_letter(column: int) -> str:
    """Convert the zero-based index `column` to Excel's letters."""
    return (to_column_letter(column // 26 - 1) if column >= 26 else "") + chr(ord("A") + column % 26)


def to_column_index(letters: str) -> int:
    return sum((ord(char) - ord("A") + 1) * 26**power for power, char in enumerate(letters[::-1])) - 1


def parse_address(address: str) -> tuple[int, int]:
    """Return the row number (from 1) and column index (from 0) of an `address` such as "C7"."""
    match = re.fullmatch(r"([A-Z]{1,3})([1-9][0-9]{0,6})", address.strip().upper())
    if not match:
        raise InputError(f'"{address}" is not a cell address. Give a column letter and a row number, such as C7.')
    return int(match[2]), to_column_index(match[1])


def format_raw_number(number: float) -> str:
    return f"{number:.0f}" if number.is_integer() and abs(number) < 1e21 else f"{number:.15g}"


@dataclass(frozen=True)
class RawColumn:
    """The cells of one column. Each holds stripped text, a native workbook number, or nothing."""

    text: TextArray
    numbers: FloatArray
    is_percent: BoolArray
    """Mask of the numbers that the workbook formats as percentages."""

    @classmethod
    def create_blank(cls, size: int) -> RawColumn:
        return cls(np.zeros(size, STRING_DTYPE), np.full(size, np.nan), np.zeros(size, bool))

    @cached_property
    def has_text(self) -> BoolArray:
        return self.text.astype(bool)

    @property
    def is_filled(self) -> BoolArray:
        return self.has_text | ~np.isnan(self.numbers)

    def copy(self) -> RawColumn:
        return RawColumn(self.text.copy(), self.numbers.copy(), self.is_percent.copy())

    def get_strings(self, indices: IndexArray) -> TextArray:
        """Return the text cells at `indices` as Python strings."""
        if len(indices) * 4 > len(self.text):
            return self.text.astype(object)[indices]  # Indexing a StringDType array is slower than converting it.
        return self.text[indices].astype(object)

    def get_raw_text(self, indices: IndexArray) -> TextArray:
        """Return the cells at `indices` as displayed, with native numbers formatted as text."""
        texts, numbers = self.get_strings(indices), self.numbers[indices]
        is_number = ~np.isnan(numbers)
        pairs = zip(numbers[is_number].tolist(), self.is_percent[indices][is_number].tolist(), strict=True)
        texts[is_number] = [
            f"{format_raw_number(number * 100)}%" if is_percent else format_raw_number(number)
            for number, is_percent in pairs
        ]
        return texts


class MergedRange(NamedTuple):
    top: int
    left: int
    bottom: int
    right: int


@dataclass(frozen=True)
class Grid:
    """The non-empty rows and columns of a sheet. A row index counts these rows from 0; a row number is Excel's."""

    row_numbers: IndexArray
    """The Excel row number for each row index."""
    columns: Mapping[int, RawColumn]
    merges: Sequence[MergedRange] = ()
    field_counts: IndexArray | None = None
    """The number of fields in each row, for delimited text."""
    separator: str | None = None
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    """Notes about content that may have been misread."""
    encoding_question: Question | None = None
    hidden_rows: Sequence[int] = ()
    hidden_columns: Collection[int] = ()
    strike_masks: Mapping[int, BoolArray] = field(default_factory=dict)
    """Mask of the struck-through cells, by column index."""
    has_conditional_strike: bool = False
    """Whether conditional formatting may strike more cells. Only a spreadsheet program can evaluate which."""
    is_1904_epoch: bool = False
    """Whether serial dates use the 1904 date system, as in old Mac workbooks."""

    @cached_property
    def is_filled(self) -> BoolArray:
        """Mask of the non-empty cells, of shape (row count, column count)."""
        masks = [cells.is_filled for cells in self.columns.values()]
        return np.array(masks, bool).reshape(len(masks), len(self.row_numbers)).T

    @cached_property
    def cell_counts(self) -> IndexArray:
        counts: IndexArray = self.is_filled.sum(axis=1)
        return counts

    def get_raw_rows(self, row_indices: Iterable[int]) -> list[list[str]]:
        """Return the rows at `row_indices` as displayed text."""
        indices = np.fromiter(row_indices, np.intp)
        columns = [cells.get_raw_text(indices) for cells in self.columns.values()]
        return [list(row) for row in zip(*columns, strict=True)]

    def has_gap_above(self, row_index: int) -> bool:
        numbers = self.row_numbers
        return 0 < row_index < len(numbers) and bool(numbers[row_index] - numbers[row_index - 1] > 1)

    def find_row_index(self, row_number: int) -> int | None:
        """Return the index of `row_number`, or None if that row is empty."""
        index = int(np.searchsorted(self.row_numbers, row_number))
        return index if row_number in self.row_numbers[index : index + 1] else None

    def apply_corrections(self, corrections: Mapping[str, str]) -> Grid:
        """Return a grid whose cells are replaced by `corrections`, which maps addresses to text."""
        columns, copied = dict(self.columns), set()
        for address, text in corrections.items():
            row, column = parse_address(address)
            if column not in columns or (row_index := self.find_row_index(row)) is None:
                raise InputError(f"Cannot correct cell {address}: it is outside the table.")
            if column not in copied:
                columns[column] = columns[column].copy()
                copied.add(column)
            cells = columns[column]
            cells.text[row_index], cells.numbers[row_index], cells.is_percent[row_index] = text.strip(), np.nan, False
        return replace(self, columns=columns) if corrections else self


def _to_text(value: object) -> str:
    if isinstance(value, bool):
        return "TRUE" if value else "FALSE"
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(abs(value.total_seconds()), 3), 60)
        return f"{'-' * (value.days < 0)}{minutes // 60:.0f} h {minutes % 60:.0f} min {seconds:g} s"
    return value.value if isinstance(value, CellError) else str(value)


class GridBuilder:
    """Accumulates column segments into a `Grid`. A later segment overwrites the cells of an earlier one."""

    def __init__(self) -> None:
        self._segments: defaultdict[int, list[tuple[IndexArray, TextArray | FloatArray]]] = defaultdict(list)
        self._is_row_used: BoolArray = np.zeros(0, bool)

    def add_text(self, column: int, rows: IndexArray, texts: Iterable[str]) -> None:
        strings = np.array(list(map(str.strip, texts)), STRING_DTYPE)
        self._add_segment(column, rows, strings, strings.astype(bool))

    def add_values(self, column: int, rows: IndexArray, values: Sequence[Any]) -> None:
        """Add native workbook `values` (numbers, text, dates, booleans, errors, or None for blanks) at `rows`."""
        types = set(map(type, values))
        if types <= _TEXT_TYPES:
            self.add_text(column, rows, map(str, values))
            return
        if not types <= _NUMERIC_TYPES:
            text_indices = [index for index, value in enumerate(values) if type(value) not in _NUMERIC_TYPES]
            self.add_text(column, rows[text_indices], [_to_text(values[index]) for index in text_indices])
            values = list(values)
            for index in text_indices:
                values[index] = None
        numbers = np.array(values, float)
        self._add_segment(column, rows, numbers, np.isfinite(numbers))

    def _add_segment(self, column: int, rows: IndexArray, values: TextArray | FloatArray, is_filled: BoolArray) -> None:
        if not is_filled.any():
            return
        if (last_row := int(rows.max())) >= len(self._is_row_used):
            self._is_row_used = np.pad(self._is_row_used, (0, last_row + 1))
        self._is_row_used[rows[is_filled]] = True
        self._segments[column].append((rows, values) if is_filled.all() else (rows[is_filled], values[is_filled]))
        check_size(column_count=len(self._segments))

    def build_grid(self, progress: Progress) -> Grid:
        rows, row_indices = np.flatnonzero(self._is_row_used), np.cumsum(self._is_row_used) - 1
        column_indices = sorted(self._segments)
        check_size(len(rows), len(column_indices))
        columns = {}
        for done_count, column in enumerate(column_indices):
            progress(done_count / len(column_indices))
            cells = columns[column] = RawColumn.create_blank(len(rows))
            for row_numbers, values in self._segments.pop(column):
                indices = row_indices[row_numbers]
                span = slice(indices[0], indices[-1] + 1) if (np.diff(indices) == 1).all() else indices
                if values.dtype == STRING_DTYPE:
                    cells.text[span], cells.numbers[span] = values, np.nan
                else:
                    cells.numbers[span] = values
        return Grid(rows, columns)
