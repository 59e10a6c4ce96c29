"""Realign cells that are merged across rows or shifted by an extra separator."""

from dataclasses import dataclass, field, replace

import numpy as np

from triway.common.arrays import IndexArray
from triway.common.text_format import format_list
from triway.schema.column_words import matches_topic
from triway.tables.grid import Grid
from triway.tables.layout.header import Header
from triway.tables.options import Question, ReadOptions


@dataclass
class Alignment:
    grid: Grid
    width: int | None = None
    """The expected number of fields in a row of delimited text."""
    shifted_indices: list[int] = field(default_factory=list)
    """The indices of the rows with an extra field at an unknown position."""
    notes: list[str] = field(default_factory=list)


def fill_merged_cells(grid: Grid, data_indices: IndexArray) -> Grid:
    """Copy the value of each vertically merged cell in the data rows of `grid` to every row that it spans."""
    first_row = grid.row_numbers[data_indices[0]]
    merges = [merge for merge in grid.merges if merge.bottom > merge.top >= first_row and merge.left in grid.columns]
    copies = {column: grid.columns[column].copy() for column in {merge.left for merge in merges}}
    for merge in merges:
        top, end = np.searchsorted(grid.row_numbers, [merge.top, merge.bottom + 1])
        if top < end and grid.row_numbers[top] == merge.top:
            cells = copies[merge.left]
            for values in (cells.text, cells.numbers, cells.is_percent):
                values[top:end] = values[top]
    return replace(grid, columns={**grid.columns, **copies}) if copies else grid


def shift_header_for_row_names(grid: Grid, options: ReadOptions) -> tuple[Grid, list[Question]]:
    """Shift the header right by one column if `grid` has R-style row names, which have no header field."""
    counts = grid.field_counts
    if counts is None or len(counts) < 3 or (counts[1:] != counts[0] + 1).any() or len(grid.columns) != counts[1]:
        return grid, []
    columns = list(grid.columns.values())
    first_header, *keys = columns[0].text[:1000].tolist()
    is_sequential = all(map(str.isdecimal, keys)) and keys[0] in "01" and keys == sorted(keys, key=int)
    is_id, is_name = matches_topic(first_header, "id"), matches_topic(first_header, "name")
    answer = options.saved.row_names if options.row_names is None else options.row_names
    if answer is None and (len(set(keys)) < len(keys) or ((is_id or is_name) and not is_sequential)):
        answer = False
    if answer is False:
        return grid, []
    shifted = {column: cells.copy() for column, cells in grid.columns.items()}
    for cells, text in zip(shifted.values(), ["", *(cells.text[0] for cells in columns)], strict=False):
        cells.text[0] = text
    grid = replace(grid, columns=shifted, field_counts=np.full_like(counts, counts[1]))
    if answer or (is_sequential and not is_id):
        return grid, []
    first, second = keys[0], columns[1].text[1]
    text = f'The header is one name short. Is "{first_header}" the column with "{second}" or with "{first}"?'
    answers = {"The second column": {"row_names": True}, "The first column": {"row_names": False}}
    return grid, [Question(None, text, "row_names", answers)]


def align_rows(grid: Grid, header: Header, data_indices: IndexArray, options: ReadOptions) -> Alignment:
    """Report the rows of delimited text that have too many or too few fields, and repair them where possible."""
    if grid.field_counts is None:
        return Alignment(grid)
    field_counts = grid.field_counts[data_indices]
    modal_width = int(np.bincount(field_counts).argmax())
    header_width = int(grid.field_counts[header.row_indices[-1]]) if header.row_indices else modal_width
    # An extra field is an unnamed column only if every data row has it.
    width = max(header_width, int(field_counts.min()))
    is_overlong = grid.is_filled[:, np.array(list(grid.columns)) >= width].sum(axis=1)[data_indices] > 0
    result = Alignment(grid, width)
    if width > header_width and any(column >= header_width for column in grid.columns):
        result.notes.append(f"The header has {header_width} fields and the rows have more. Check the columns' names.")
    overlong = data_indices[is_overlong & ~np.isin(grid.row_numbers[data_indices], list(options.keep_rows))].tolist()
    repaired = _drop_empty_fields(result, overlong, width)
    result.shifted_indices = sorted(set(overlong) - set(repaired))
    min_width = min(modal_width, max(header.labels, default=modal_width) + 1)
    padded = data_indices[~is_overlong & (field_counts > max(width, modal_width))]
    short = data_indices[field_counts < min_width]
    for row_indices, problem in (
        (repaired, f"more fields than the {width} columns; the extra empty ones were dropped"),
        (result.shifted_indices, f"more fields than the {width} columns, so only the first was read"),
        (padded, "an extra separator at the end, which was ignored"),
        (short, f"fewer fields than the {min_width} columns; the last were read as blank"),
    ):
        if len(row_indices):
            rows = format_list(grid.row_numbers[row_indices].tolist(), 10)
            subject = f"Row {rows} has" if len(row_indices) == 1 else f"Rows {rows} have"
            result.notes.append(f"{subject} {problem}.")
    return result


def _drop_empty_fields(result: Alignment, overlong: list[int], width: int) -> list[int]:
    """Repair the `overlong` rows that have exactly `width` non-empty fields, and return their indices."""
    grid = result.grid
    repaired = [index for index in overlong if grid.cell_counts[index] == width]
    if not repaired or any(column not in grid.columns for column in range(width)):
        return []
    rows = [list(filter(None, row)) for row in grid.get_raw_rows(repaired)]
    columns = {column: cells.copy() for column, cells in grid.columns.items()}
    for column, cells in columns.items():
        cells.text[repaired] = [row[column] if column < width else "" for row in rows]
    result.grid = replace(grid, columns=columns)
    return repaired
