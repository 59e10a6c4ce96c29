"""Protected data-entry sheets that a colleague fills in and returns."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any

import pandas as pd
from xlsxwriter.utility import xl_range_abs

from triway.common.frames import concat_columns
from triway.common.progress import Progress
from triway.project.sheet_metadata import FORM_SHEET, METADATA_SHEET, SheetMetadata
from triway.reports.styles import (
    LINE_HEIGHT,
    MAX_COLUMN_WIDTH,
    MAX_ROW_HEIGHT,
    ROW_BORDER,
    compute_column_widths,
    count_wrapped_lines,
    get_cell_style,
    split_long_columns,
)
from triway.reports.workbook import WorkbookWriter, create_workbook, replace_control_chars, set_table_layout

HEADER_ROW_INDEX = 3
SCREEN_WIDTH = 150
MAX_HINT_LENGTH = 255
"""Excel's limit, in UTF-16 code units."""
INPUT_CELL_STYLE = {"locked": False, "bg_color": "#fff9e5", "border": 1, "border_color": "#d9dde3"}


@dataclass(frozen=True)
class FormField:
    """An input column. It accepts one of `choices`, a number within `limits`, or else any text."""

    hint: str
    choices: Sequence[str] = ()
    limits: tuple[float, float] | None = None


def write_form(
    path: Path,
    password: str,
    metadata: SheetMetadata,
    title: str,
    instruction: str,
    leading: pd.DataFrame,
    fields: Mapping[str, FormField],
    trailing: pd.DataFrame,
    progress: Progress,
) -> None:
    """Write a form with the read-only columns of `leading`, the input `fields`, and the read-only `trailing`."""
    leading, trailing = split_long_columns(leading), split_long_columns(trailing)
    blanks = pd.DataFrame("", leading.index, list(fields))
    frame = concat_columns(leading, blanks, trailing)
    with create_workbook(path, title, password) as workbook:
        sheet, metadata_sheet = workbook.add_sheet(FORM_SHEET), workbook.add_sheet(METADATA_SHEET)
        sheet.write_string(0, 0, title, workbook.get_style(bold=True, font_size=14))
        widths, styles = compute_column_widths(frame), {}
        for column, (_, cells) in enumerate(frame.items()):
            if cells.dtype == "str" and cells.str.contains("\n").any():
                widths[column] = MAX_COLUMN_WIDTH
            wraps = widths[column] == MAX_COLUMN_WIDTH
            styles[column] = workbook.get_style(**get_cell_style(cells), **ROW_BORDER, text_wrap=wraps, valign="top")
        for index, field in enumerate(fields.values()):
            column, rule = leading.shape[1] + index, _build_validation_rule(field, len(metadata.to_cells()) + index)
            widths[column] = max(widths[column], 16 if field.choices or field.limits else 40)
            # Outside the Text format ("@"), Excel turns a typed "1-2" into a date and "=" into a formula.
            is_number = field.limits and not field.choices
            styles[column] = workbook.get_style(**INPUT_CELL_STYLE, num_format="General" if is_number else "@")
            sheet.data_validation(HEADER_ROW_INDEX + 1, column, HEADER_ROW_INDEX + len(frame), column, rule)
        _write_instruction(workbook, sheet, instruction, widths)
        workbook.write_table(sheet, HEADER_ROW_INDEX, frame, widths, styles, progress)
        set_table_layout(sheet, HEADER_ROW_INDEX, widths)
        sheet.protect("", {"format_columns": True, "format_rows": True})
        _write_metadata_sheet(workbook, metadata_sheet, metadata, list(fields.values()))


def _write_instruction(workbook: WorkbookWriter, sheet: Any, text: str, widths: list[int]) -> None:
    """Write `text` in a cell merged across the columns that fit in `SCREEN_WIDTH`."""
    last_column = max(1, sum(total <= SCREEN_WIDTH for total in accumulate(widths)) - 1)
    sheet.set_row(1, min(count_wrapped_lines(text, sum(widths[: last_column + 1])) * LINE_HEIGHT + 3, MAX_ROW_HEIGHT))
    sheet.merge_range(1, 0, 1, last_column, "", style := workbook.get_style(text_wrap=True, valign="top"))
    sheet.write_string(1, 0, text, style)


def _build_validation_rule(field: FormField, choices_column: int) -> dict[str, Any]:
    hint = replace_control_chars(field.hint).encode("utf-16-le")[: 2 * MAX_HINT_LENGTH].decode("utf-16-le", "ignore")
    rule: dict[str, Any] = {"validate": "any", "input_message": hint, "error_message": hint}
    if field.choices:
        cells = xl_range_abs(1, choices_column, len(field.choices), choices_column)
        rule |= {"validate": "list", "source": f"={METADATA_SHEET}!{cells}"}
    elif field.limits:
        low, high = (limit if math.isfinite(limit) else math.copysign(1e15, limit) for limit in field.limits)
        rule |= {"validate": "decimal", "criteria": "between", "minimum": low, "maximum": high}
    return rule


def _write_metadata_sheet(
    workbook: WorkbookWriter, sheet: Any, metadata: SheetMetadata, fields: list[FormField]
) -> None:
    """Write `metadata` and the choices of `fields` to the hidden `sheet`. An inline list cannot contain commas."""
    columns = {header: [value] for header, value in metadata.to_cells().items()}
    columns |= {f"Choices {number}": list(field.choices) for number, field in enumerate(fields, 1)}
    frame = pd.DataFrame({header: pd.Series(cells, dtype="str") for header, cells in columns.items()})
    workbook.write_table(sheet, 0, frame, compute_column_widths(frame), {})
    sheet.protect()
    sheet.hide()
