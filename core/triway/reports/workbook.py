"""A streaming Excel workbook writer that saves atomically."""

import io
import math
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
import xlsxwriter
from xlsxwriter.exceptions import FileCreateError
from xlsxwriter.worksheet import Worksheet

from triway.common.files import write_atomically
from triway.common.progress import Progress, ignore_progress, scale_progress
from triway.reports.encryption import encrypt_document
from triway.reports.rows import write_rows
from triway.reports.styles import (
    LINE_HEIGHT,
    MAX_COLUMN_WIDTH,
    ROW_BORDER,
    compute_column_widths,
    compute_header_height,
    compute_row_heights,
    get_alignment,
    get_cell_style,
)
from triway.views.status_colors import STATUS_COLORS

MAX_SHEET_ROWS = 1_048_576
PRINTED_PAGE_WIDTH = 240
"""In characters, at the smallest legible font size."""
HEADER_STYLE = {"bold": True, "font_color": "white", "bg_color": "#27405e", "text_wrap": True, "valign": "vcenter"}
TONE_COLORS = {"blue": "#d5e9f7", "amber": "#fdeec9", "green": "#d5efe6", "red": "#f8dccb"}


class _FastWorksheet(Worksheet):  # type: ignore[misc]
    def _escape_attributes(self, attribute: object) -> object:
        """Escape `attribute` only if needed. XlsxWriter detects integers by catching an error, which is slow."""
        if isinstance(attribute, str) and not attribute.isalnum():
            return super()._escape_attributes(attribute)
        return attribute


class WorkbookWriter:
    """Writes in constant-memory mode: each row is flushed when the next begins, so rows must be written in order."""

    def __init__(self, file: Path | io.BytesIO, title: str, temp_directory: str) -> None:
        options = {"constant_memory": True, "in_memory": isinstance(file, io.BytesIO), "tmpdir": temp_directory}
        self._workbook = workbook = xlsxwriter.Workbook(file, options | {"use_zip64": True})
        workbook.set_properties({"title": replace_control_chars(title), "comments": "Made with Triway"})
        self._pending_tables: list[tuple[int, Callable[[Progress], object]]] = []
        """The cell count and the write function of each table that is deferred until `save`."""
        self.get_style: Callable[..., Any] = cache(lambda **properties: workbook.add_format(properties))

    def add_sheet(self, name: str) -> Any:
        sheet = self._workbook.add_worksheet(name, _FastWorksheet)
        sheet.set_paper(9)
        sheet.fit_to_pages(1, 0)
        sheet.set_margins(0.5, 0.5, 0.6, 0.7)
        sheet.set_footer("&L&A&RPage &P of &N")
        return sheet

    def add_table(
        self, name: str, frame: pd.DataFrame, percent_columns: Collection[str] = (), unprinted: Sequence[str] = ()
    ) -> None:
        """Add `frame` as the sheet `name`, with frozen headers and filters. Excess rows continue on further sheets.

        The columns `unprinted` come last, outside the print area, and do not wrap.
        """
        printed = [header for header in frame if header not in unprinted]
        frame = frame[[*printed, *unprinted]] if unprinted else frame
        for part, start in enumerate(range(0, max(len(frame), 1), MAX_SHEET_ROWS - 1)):
            rows = frame.iloc[start : start + MAX_SHEET_ROWS - 1]
            sheet = self.add_sheet(f"{name} ({part + 1})" if part else name)
            widths, styles = compute_column_widths(rows), {}
            for column, ((header, cells), width) in enumerate(zip(rows.items(), widths, strict=True)):
                style = get_cell_style(cells, header in percent_columns) | ROW_BORDER
                wraps = width == MAX_COLUMN_WIDTH and header not in unprinted
                styles[column] = self.get_style(**style, text_wrap=wraps, valign="top")
                if isinstance(cells.dtype, pd.CategoricalDtype):
                    self._add_category_colors(sheet, column, cells)
            write = partial(self.write_table, sheet, 0, rows, widths, styles, unwrapped_count=len(unprinted))
            self._pending_tables.append((rows.size, write))
            set_table_layout(sheet, 0, widths)
            if unprinted:
                sheet.print_area(0, 0, len(rows), len(printed) - 1)
                sheet.fit_to_pages(math.ceil(sum(widths[: len(printed)]) / PRINTED_PAGE_WIDTH), 0)
            sheet.autofilter(0, 0, len(rows), rows.shape[1] - 1)

    def write_table(
        self,
        sheet: Any,
        header_row: int,
        frame: pd.DataFrame,
        widths: Sequence[int],
        styles: Mapping[int, Any],
        progress: Progress = ignore_progress,
        unwrapped_count: int = 0,
    ) -> float:
        """Write the headers of `frame` in `header_row` and its rows below. Return the total height in points.

        The last `unwrapped_count` columns do not affect the row heights.
        """
        wrapped = slice(len(widths) - unwrapped_count)
        header_points = compute_header_height(frame, widths)
        heights = compute_row_heights(frame.iloc[:, wrapped], widths[wrapped])
        sheet.set_row(header_row, header_points)
        for column, (header, cells) in enumerate(frame.items()):
            sheet.write_string(header_row, column, str(header), self.get_style(**HEADER_STYLE, **get_alignment(cells)))
        write_rows(sheet, header_row + 1, frame, heights, styles, progress)
        return header_points + sum(height or LINE_HEIGHT for height in heights)

    def _add_category_colors(self, sheet: Any, column: int, cells: pd.Series) -> None:
        for category in cells.cat.categories.intersection(list(STATUS_COLORS)):
            style = self.get_style(bg_color=TONE_COLORS[STATUS_COLORS[category]])
            rule = {"type": "cell", "criteria": "==", "value": f'"{category}"', "format": style}
            sheet.conditional_format(1, column, len(cells), column, rule)

    def save(self, progress: Progress) -> None:
        written_count, total_count = 0, 1 + sum(cell_count for cell_count, _ in self._pending_tables)
        for cell_count, write in self._pending_tables:
            write(scale_progress(progress, written_count / total_count, (written_count + cell_count) / total_count))
            written_count += cell_count
        try:
            self._workbook.close()
        except FileCreateError as error:
            raise error.args[0] from None  # The OSError, which names the cause.
        progress(1)

    def close_temp_files(self) -> None:
        """Close the temporary files of an unfinished workbook, since Windows cannot delete an open file."""
        for sheet in self._workbook.worksheets():
            if sheet.row_data_fh:
                with suppress(OSError):
                    sheet.row_data_fh.close()


@contextmanager
def create_workbook(
    path: Path, title: str, password: str, progress: Progress = ignore_progress
) -> Iterator[WorkbookWriter]:
    """Yield a writer, and save it atomically to `path` when the block ends, reporting to `progress`.

    With a `password`, the workbook is built in memory, so that no plaintext reaches the disk.
    """
    # XlsxWriter's temporary files hold personal data, so they are created beside `temp_path` and deleted with it.
    with (
        write_atomically(path) as temp_path,
        TemporaryDirectory(dir=temp_path.parent, ignore_cleanup_errors=True) as temp_directory,
    ):
        buffer = io.BytesIO()
        workbook = WorkbookWriter(buffer if password else temp_path, title, temp_directory)
        try:
            yield workbook
            workbook.save(progress)
        finally:
            workbook.close_temp_files()
        if password:
            temp_path.write_bytes(encrypt_document(buffer.getvalue(), password))


def set_table_layout(sheet: Any, header_row: int, widths: Sequence[int]) -> None:
    """Set the column `widths`, then freeze `header_row` and the first column and repeat them on each printed page."""
    for column, width in enumerate(widths):
        sheet.set_column(column, column, width)
    sheet.freeze_panes(header_row + 1, 1)
    sheet.repeat_rows(header_row)
    sheet.repeat_columns(0)
    sheet.set_landscape()
    sheet.fit_to_pages(math.ceil(sum(widths) / PRINTED_PAGE_WIDTH), 0)


def replace_control_chars(text: str) -> str:
    """Replace the characters of `text` that XML forbids with spaces. XlsxWriter escapes them only in cells."""
    return re.sub("[\0-\x1f\ufffe\uffff]", " ", text)
