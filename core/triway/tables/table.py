"""A parsed table, with the notes, warnings and questions that reading it produced."""

import difflib
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from triway.common.arrays import IndexArray
from triway.common.errors import AmbiguousInputError, InputError
from triway.common.text_format import format_list, format_quoted_list
from triway.common.text_normalization import normalize_text, normalize_texts
from triway.tables.grid import RawColumn
from triway.tables.options import ColumnType, Question, SavedReadOptions
from triway.tables.values.blood_pressure import strip_pressure_suffix


@dataclass(frozen=True)
class Column:
    name: str
    letter: str
    column_type: ColumnType
    note: str = ""
    """How the column was parsed, where that is not obvious."""
    is_percent: bool = False
    """Whether the values are fractions that are displayed as percentages."""
    label: str = ""
    """The header text, without a group prefix or a deduplication suffix."""
    code: str = ""
    """The header, if it is a code such as `Q2_1` and `name` comes from the description row."""


@dataclass(frozen=True)
class ExcludedRow:
    row_number: int
    reason: str
    text: str


@dataclass(frozen=True, slots=True)
class UnparsedCell:
    """A cell that could not be parsed. It is missing in `Table.frame`."""

    address: str
    row_index: int
    column: str
    text: str
    reason: str


@dataclass(frozen=True, eq=False)
class Table:
    frame: pd.DataFrame
    columns: tuple[Column, ...]
    name: str
    sha256: str
    sheet: str | None
    header_rows: tuple[int, ...]
    row_numbers: IndexArray
    excluded_rows: tuple[ExcludedRow, ...]
    unparsed_cells: tuple[UnparsedCell, ...]
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    """The `notes` that report a possible misreading: an assumed encoding or misaligned fields."""
    questions: tuple[Question, ...]
    encoding_question: Question | None
    """Confirms an assumed encoding. Only the preview asks it; other callers report `warnings` and continue."""
    missing_codes: tuple[str, ...]
    """The user's missing-value codes."""
    hidden_content_options: frozenset[str]
    """The names of the options for hidden and struck-through content that apply to this sheet."""
    saved_options: SavedReadOptions
    _cells: Mapping[str, RawColumn] = field(repr=False)
    _grid_indices: IndexArray = field(repr=False)

    @cached_property
    def labels(self) -> dict[str, str]:
        """Each column's own header text, by name."""
        return {column.name: column.label for column in self.columns}

    def resolve_name(self, name: str) -> str:
        """Return the exact name of the column that matches `name`, or raise InputError."""
        if name in self._cells:
            return name
        for predicate in (
            lambda column: normalize_text(column.name) == normalize_text(name),
            lambda column: normalize_text(column.label) == normalize_text(name),
            lambda column: bool(column.code) and normalize_text(column.code) == normalize_text(name),
            lambda column: _strip_separators(column.name) == _strip_separators(name),
        ):
            if len(matches := list(filter(predicate, self.columns))) == 1:
                return matches[0].name
        names = {normalize_text(column.name): column.name for column in self.columns}
        similar = [names[key] for key in difflib.get_close_matches(normalize_text(name), names)]
        hint = f"The nearest: {format_quoted_list(similar)}" if similar else ""
        hint = hint or f"It has {format_quoted_list(names.values(), 20)}"
        raise InputError(f'"{self.name}" has no column "{name}". {hint}.')

    def get_column(self, name: str) -> Column:
        exact_name = self.resolve_name(name)
        return next(column for column in self.columns if column.name == exact_name)

    def get_address(self, row_index: int, column: str) -> str:
        return f"{self.get_column(column).letter}{self.row_numbers[row_index]}"

    def take_rows(self, row_indices: IndexArray, frame: pd.DataFrame) -> Table:
        """Return the table restricted to `row_indices`, with the values and columns of `frame`."""
        columns = tuple(column for column in self.columns if column.name in frame)
        new_indices = {int(row_index): index for index, row_index in enumerate(row_indices)}
        cells = [cell for cell in self.unparsed_cells if cell.row_index in new_indices and cell.column in frame]
        return replace(
            self,
            frame=frame,
            columns=columns,
            row_numbers=self.row_numbers[row_indices],
            unparsed_cells=tuple(replace(cell, row_index=new_indices[cell.row_index]) for cell in cells),
            _grid_indices=self._grid_indices[row_indices],
        )

    def require_unambiguous(self, columns: Collection[str] | None = None) -> None:
        """Raise AmbiguousInputError if a question affects `columns` (by default, any column)."""
        keys = None if columns is None else set(map(normalize_text, columns))
        for question in self.questions:
            aliases = {
                normalize_text(alias)
                for column in self.columns
                if question.column in (column.name, strip_pressure_suffix(column.name))
                for alias in (column.name, column.label)
            }
            if keys is None or question.column is None or keys & aliases:
                raise AmbiguousInputError(question.text, question.option)

    def get_raw_text(self, column: str, row_count: int | None = None) -> pd.Series[str]:
        """Return the cells of `column` as typed, with "" for blanks. `row_count` limits them to the first."""
        name = self.resolve_name(column)
        return pd.Series(self._cells[name].get_raw_text(self._grid_indices[:row_count]), dtype="str", name=name)

    def get_ids(self, column: str | None) -> pd.Index:
        """Return the IDs in `column` as typed, or "Row N" labels if it is None. Blanks and duplicates raise."""
        if column is None:
            return pd.Index([f"Row {row}" for row in self.row_numbers.tolist()], dtype="str")
        ids = self.get_raw_text(column)
        if message := self._find_id_error(ids):
            raise InputError(message)
        return pd.Index(ids)

    def has_valid_ids(self, column: str) -> bool:
        return self._find_id_error(self.get_raw_text(column)) is None

    def _find_id_error(self, ids: pd.Series[str]) -> str | None:
        name, texts = str(ids.name), ids.tolist()
        keys = pd.Index(normalize_texts(texts), dtype=object)
        if len(blank_indices := np.flatnonzero(keys == "")):
            cells = format_list([self.get_address(int(index), name) for index in blank_indices])
            return (
                f'The ID column "{name}" is blank in {cells}. '
                "Give every row an ID, leave those rows out, or choose another column."
            )
        if keys.is_unique:
            return None
        second = int(keys.duplicated().argmax())
        first = int(np.argmax(keys == keys[second]))
        cells = " and ".join(f'"{texts[index]}" in cell {self.get_address(index, name)}' for index in (first, second))
        rows = f"Rows {self.row_numbers[first]} and {self.row_numbers[second]}"
        return (
            f"{rows} have the same ID: {cells}. Give each row its own ID, or choose another column. "
            "If each row is one review, say which column names the assessor."
        )


def _strip_separators(name: str) -> str:
    return re.sub(r"[\s_-]", "", normalize_text(name))
