"""Parse a column under both locale conventions, and resolve which one applies."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from triway.common.arrays import BoolArray, FloatArray, IndexArray
from triway.common.number_format import format_significant, localize_numbers
from triway.common.text_format import format_count, format_list
from triway.common.text_normalization import normalize_text
from triway.schema.column_words import matches_topic
from triway.tables.grid import Grid, RawColumn, format_raw_number, to_column_letter
from triway.tables.keywords import STRUCK_MARKER, UNCALCULATED_MARKER
from triway.tables.layout.header import Header
from triway.tables.options import ColumnType, Question, ReadOptions, merge_mappings
from triway.tables.table import Column, UnparsedCell
from triway.tables.values.blood_pressure import PRESSURE_SUFFIXES
from triway.tables.values.missing_codes import find_missing_codes
from triway.tables.values.parsed_column import FactorizedColumn, ParsedColumn
from triway.tables.values.type_inference import parse_column
from triway.tables.values.value_mapping import map_values

_SHIFTED_REASON = "Its row has more fields than there are columns, so it may belong to another column."


class ColumnBuilder:
    parsed: ParsedColumn
    _is_mapped: BoolArray

    def __init__(self, name: str, index: int, cells: RawColumn, grid: Grid, data_indices: IndexArray) -> None:
        self.name, self.index, self.letter, self.is_percent = name, index, to_column_letter(index), False
        self.cells, self._grid, self._data_indices = cells, grid, data_indices

    def parse_cells(self, options: ReadOptions, is_shifted: BoolArray) -> None:
        """Set `parsed`. Cells flagged in `is_shifted` stay unparsed unless `options.cells` corrects them."""
        column_types = {normalize_text(name): column_type for name, column_type in options.kinds.items()}
        if is_shifted.any():
            corrected = {address.strip().upper() for address in options.cells}
            indices = np.flatnonzero(is_shifted)
            is_shifted[indices] = [self._get_address(index) not in corrected for index in indices.tolist()]
        missing_codes = frozenset(normalize_text(str(code)) for code in options.missing)
        mapping = merge_mappings(options.saved.mappings, options.mappings).get(normalize_text(self.name), {})
        cells, is_mapped = map_values(self.cells, mapping)
        self._is_mapped = is_mapped[self._data_indices]
        column = FactorizedColumn(cells, self._data_indices, missing_codes, is_shifted, self._grid.is_1904_epoch)
        self.parsed = parse_column(self.name, column, column_types.get(normalize_text(self.name)))
        self.parsed.unparsed_masks[_SHIFTED_REASON] = is_shifted & self.cells.is_filled[self._data_indices]
        changes = [f'"{old}" as {new or "blank"}' for old, new in mapping.items() if old != new]
        if changes and self._is_mapped.any():
            self.parsed.notes.append(f"Read {format_list(changes)}.")

    def _get_address(self, row_index: int) -> str:
        return f"{self.letter}{self._grid.row_numbers[self._data_indices[row_index]]}"

    def _get_raw_text(self, row_index: int) -> str:
        return str(self.cells.get_raw_text(self._data_indices[[row_index]])[0])

    def _format_cell(self, row_index: int) -> str:
        return f'"{self._get_raw_text(row_index)}" in cell {self._get_address(row_index)}'

    def resolve_values(self, use_primary: bool | None) -> tuple[Any, Question | None]:
        """Return the final values, and a question if they are ambiguous. `use_primary` is None if unknown."""
        parsed, question = self.parsed, None
        if parsed.column_type == ColumnType.TEXT:
            return pd.array(parsed.primary, dtype="str"), None
        values = parsed.get_values(use_primary is not False)
        if parsed.other_type:
            return values, self._build_type_question(*parsed.other_type)
        if len(parsed.evidence) != 1 and (is_ambiguous := parsed.is_ambiguous).any():
            row_index = int(is_ambiguous.argmax())
            if use_primary is None:
                question = self._build_locale_question(row_index)
            else:
                raw_text = self._get_raw_text(row_index)
                parsed.notes.append(f'"{raw_text}" was read as {_format_value(values[row_index])}.')
        if len(parsed.evidence) == 2:
            is_numeric = parsed.column_type == ColumnType.NUMBER
            conventions = "decimal points and commas" if is_numeric else "day-first and month-first dates"
            parsed.notes.append(f"It mixes {conventions}.")
        if parsed.is_percent is not None and (is_percent := parsed.is_percent & ~np.isnan(values)).any():
            self._unify_percent_scale(values, is_percent)
            question = question or self._ask_about_percent_scale(values, is_percent)
        return values, question

    def ask_about_codes(self, values: Any) -> Question | None:
        """Return a question about the first of `values` that may be a missing-value code, unless it is mapped."""
        if self.parsed.column_type != ColumnType.NUMBER or matches_topic(self.name, "id"):
            return None
        numbers = np.round(100 * values, 10) if self.is_percent else values
        codes = find_missing_codes(numbers)
        is_code = np.isin(numbers, codes)
        if not (is_open := is_code & ~self._is_mapped).any():
            return None
        row_index, others = int(is_open.argmax()), numbers[~is_code]
        row_indices = self._data_indices[numbers == numbers[row_index]]
        texts = list(dict.fromkeys(self.cells.get_raw_text(row_indices)))
        text = (
            f'Column "{self.name}" has "{texts[0]}" in {format_count(len(row_indices), "cell")}, starting at '
            f"{self._get_address(row_index)}, but its other values run from {format_significant(np.nanmin(others))} "
            f"to {format_significant(np.nanmax(others))}. Is it a code for no value?"
        )
        answers: dict[str, dict[str, Any]] = {
            "Yes, read it as blank": {"mappings": {self.name: dict.fromkeys(texts, "")}},
            "Yes, in every column": {"missing": tuple(texts[:1])},
            "No, it is a real value": {"mappings": {self.name: {text: text for text in texts}}},
        }
        return Question(self.name, text, "missing", answers)

    def _ask_about_percent_scale(self, values: FloatArray, is_percent: BoolArray) -> Question | None:
        """Return a question if a plain 1 was read as 100% in a column that is not mostly plain fractions."""
        is_one = ~is_percent & (values == 1)
        fraction_count = np.count_nonzero(~is_percent & (values > 0) & (values < 1))
        if not is_one.any() or fraction_count >= is_percent.sum():
            return None
        addresses = [self._get_address(index) for index in np.flatnonzero(is_one).tolist()]
        cell = self._format_cell(int(is_one.argmax()))
        answers = {reading: {"cells": dict.fromkeys(addresses, reading)} for reading in ("1%", "100%")}
        text = f'Column "{self.name}" reads two ways: {cell} could be 1% or 100%.'
        return Question(self.name, text, "cells", answers)

    def _build_type_question(self, other_type: ColumnType, row_index: int) -> Question:
        is_date = other_type == ColumnType.DATE
        label, meaning = ("Dates", "a date") if is_date else ("Ticked choices", "a list of ticked choices")
        text = f'Column "{self.name}" reads two ways: {self._format_cell(row_index)} could be a number or {meaning}.'
        answers = {"Numbers": {"kinds": {self.name: "number"}}, label: {"kinds": {self.name: other_type.value}}}
        # Choice lists would be displayed as decimals even in an unused column, so that question is table-wide.
        return Question(self.name if is_date else None, text, "kinds", answers)

    def _build_locale_question(self, row_index: int) -> Question:
        first, second = _format_value(self.parsed.primary[row_index]), _format_value(self.parsed.alternate[row_index])
        text = f'Column "{self.name}" reads two ways: {self._format_cell(row_index)} could be {first} or {second}.'
        if self.parsed.column_type == ColumnType.NUMBER:
            answers = {f"Decimal point: {first}": {"decimal": "."}, f"Decimal comma: {second}": {"decimal": ","}}
            return Question(self.name, text, "decimal", answers)
        date_answers = {f"Day first: {first}": {"day_first": True}, f"Month first: {second}": {"day_first": False}}
        return Question(self.name, text, "day_first", date_answers)

    def _unify_percent_scale(self, values: FloatArray, is_percent: BoolArray) -> None:
        """Where `85%` and `85` share a column, convert the rarer form to the other's scale, in place in `values`."""
        is_plain = ~is_percent & ~np.isnan(values)
        self.is_percent = bool(is_percent.sum() >= is_plain.sum())
        is_majority, is_minority = (is_percent, is_plain) if self.is_percent else (is_plain, is_percent)
        if is_minority.any():
            magnitudes = np.abs(values[is_majority])
            median = np.median(magnitudes[magnitudes > 0]) if magnitudes.any() else 1
            # The scales differ by a factor of 100, whose geometric midpoint is 10.
            threshold = min(10 * median, max(1, magnitudes.max()))
            is_off_scale = is_minority & (np.abs(values) > threshold if self.is_percent else median > 1)
            values[is_off_scale] = np.round(values[is_off_scale] * (0.01 if self.is_percent else 100), 12)
            row_index = int(is_minority.argmax())
            cell, value = self._format_cell(row_index), values[row_index]
            formatted = f"{_format_value(value * 100)}%" if self.is_percent else _format_value(value)
            self.parsed.notes.append(f"It mixes percentages and plain numbers: {cell} was read as {formatted}.")

    def to_column(self, header: Header) -> Column:
        label = header.labels.get(self.index, (self.name,))[-1]
        label = self.name if self.name.endswith(PRESSURE_SUFFIXES) else label
        note, code = " ".join(self.parsed.notes), header.codes.get(self.index, "")
        return Column(self.name, self.letter, self.parsed.column_type, note, self.is_percent, label, code)

    def iter_unparsed_cells(self) -> Iterator[UnparsedCell]:
        for reason, mask in self.parsed.unparsed_masks.items():
            row_indices = np.flatnonzero(mask)
            texts = self.cells.get_raw_text(self._data_indices[row_indices])
            for row_index, text in zip(row_indices.tolist(), texts, strict=True):
                display_text = {UNCALCULATED_MARKER: "=…", STRUCK_MARKER: ""}.get(text, text)
                yield UnparsedCell(self._get_address(row_index), row_index, self.name, display_text, reason)


def _format_value(value: Any) -> str:
    if isinstance(value, np.datetime64):
        date = pd.Timestamp(value)
        return f"{date.day} {date.month_name()} {date.year}"
    return localize_numbers(format_raw_number(float(value)))


def choose_conventions(columns: list[ColumnBuilder], options: ReadOptions, grid: Grid) -> Iterator[bool | None]:
    """Yield whether each of `columns` uses its primary parse, or None if the user must be asked.

    The precedence is: the column's cells, `options`, other columns of the same type, then `options.saved`.
    """
    explicit, saved = (
        {ColumnType.NUMBER: source.decimal and source.decimal == ".", ColumnType.DATE: source.day_first}
        for source in (options, options.saved)
    )
    evidence: dict[ColumnType, set[bool]] = {column_type: set() for column_type in ColumnType}
    for column in columns:
        evidence[column.parsed.column_type] |= set() if column.parsed.other_type else column.parsed.evidence
    has_comma_evidence = explicit[ColumnType.NUMBER] is False or False in evidence[ColumnType.NUMBER]
    for column in columns:
        if _has_decimal_commas(column.parsed, has_comma_evidence, grid):
            column.parsed.other_type = None
    for column in columns:
        parsed = column.parsed
        local, shared = parsed.evidence, evidence[parsed.column_type]
        if len(local) == 1:
            yield local.pop()
        elif explicit.get(parsed.column_type) is not None:
            yield bool(explicit[parsed.column_type])
        elif len(shared) != 1 and saved.get(parsed.column_type) is not None:
            yield bool(saved[parsed.column_type])
        elif grid.separator == "," and parsed.column_type == ColumnType.NUMBER and _is_only_dot_ambiguous(parsed):
            # In a comma-separated file, the dot in `1.250` is rarely a thousands separator.
            yield None if False in shared else True
        else:
            yield next(iter(shared)) if len(shared) == 1 else None


def _has_decimal_commas(parsed: ParsedColumn, has_comma_evidence: bool, grid: Grid) -> bool:
    """Return whether `parsed`, which could hold multiple-choice lists, is certainly numeric."""
    may_be_choices = parsed.other_type and parsed.other_type[0] == ColumnType.TEXT
    if not may_be_choices or any(mask.any() for mask in parsed.unparsed_masks.values()):
        return False
    # Semicolon-separated files normally use decimal commas.
    fractions = np.unique(parsed.alternate[parsed.alternate % 1 > 0])
    return has_comma_evidence or (grid.separator == ";" and (len(fractions) < 3 or not (fractions % 0.5).any()))


def _is_only_dot_ambiguous(parsed: ParsedColumn) -> bool:
    return bool((np.abs(parsed.primary) < np.abs(parsed.alternate))[parsed.is_ambiguous].all())
