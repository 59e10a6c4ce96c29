"""A worksheet laid out as a document: headings, paragraphs, small tables and charts."""

import math
from collections.abc import Collection, Mapping
from datetime import datetime
from typing import Any

import pandas as pd

from triway.charts.theme import LIGHT, Chart
from triway.reports.rows import limit_line_feeds
from triway.reports.styles import LINE_HEIGHT, MAX_ROW_HEIGHT, ROW_BORDER, count_wrapped_lines, get_cell_style
from triway.reports.workbook import WorkbookWriter, replace_control_chars
lazy from triway.charts.render import render_chart

LABEL_WIDTH, CELL_WIDTH, VALUE_COLUMN_COUNT = 32, 13, 6
ROW_HEIGHT_PIXELS = 20
PAGE_WIDTH_PIXELS = 760
PAGE_HEIGHT_POINTS = 900


class Page:
    def __init__(self, workbook: WorkbookWriter, name: str, title: str) -> None:
        self._workbook, self._row = workbook, 0
        self._sheet = workbook.add_sheet(name)
        self._sheet.hide_gridlines(2)
        self._sheet.set_column(0, 0, LABEL_WIDTH)
        self._sheet.set_column(1, VALUE_COLUMN_COUNT, CELL_WIDTH)
        self._page_breaks: list[int] = []
        self._used_points = 0.0
        self._write_line(title, bold=True, font_size=16)
        self._write_line(f"Made with Triway on {datetime.now():%Y-%m-%d at %H:%M}", font_color=LIGHT.muted)

    def add_heading(self, text: str, keep_with_pixels: int = 120) -> None:
        """Add a heading, on a new printed page unless `keep_with_pixels` of content fit below it."""
        self._advance_rows(1)
        self._ensure_space(keep_with_pixels * 0.75 + 2 * LINE_HEIGHT)
        self._write_line(text, bold=True, font_size=12, font_color=LIGHT.blue)

    def add_text(self, text: str) -> None:
        self._write_line(text)

    def add_key_values(self, items: Mapping[str, object]) -> None:
        for label, value in items.items():
            value_lines = count_wrapped_lines(str(value), VALUE_COLUMN_COUNT * CELL_WIDTH)
            line_count = max(count_wrapped_lines(label, LABEL_WIDTH), value_lines)
            self._sheet.write_string(self._row, 0, label, self._get_style(bold=True, **ROW_BORDER))
            self._write_merged(1, value, self._get_style(align="left", **ROW_BORDER))
            self._end_row(line_count * LINE_HEIGHT + 3)

    def add_table(self, frame: pd.DataFrame, percent_columns: Collection[str] = ()) -> None:
        """Add `frame`. If it is wider than the page, split it into parts that each repeat the first column."""
        for start in range(1, frame.shape[1], VALUE_COLUMN_COUNT):
            part = frame.iloc[:, [0, *range(start, min(start + VALUE_COLUMN_COUNT, frame.shape[1]))]]
            styles = {
                column: self._get_style(**get_cell_style(cells, header in percent_columns), **ROW_BORDER)
                for column, (header, cells) in enumerate(part.items())
            }
            widths = [LABEL_WIDTH, *[CELL_WIDTH] * (part.shape[1] - 1)]
            points = self._workbook.write_table(self._sheet, self._row, part, widths, styles)
            self._advance_rows(len(part) + 2, points + LINE_HEIGHT)

    def add_chart(self, chart: Chart, description: str, height: int = 280, width: int = PAGE_WIDTH_PIXELS) -> None:
        """Add `chart` as an image of `width` by `height` pixels, with `description` as its alt text."""
        self._ensure_space(height * 0.75)
        image = render_chart(chart, width, height).to_png()
        options = {"image_data": image, "description": replace_control_chars(description)}
        self._sheet.insert_image(self._row, 0, "chart.png", options)
        self._advance_rows(math.ceil(height / ROW_HEIGHT_PIXELS))

    def _write_line(self, text: str, font_size: int = 11, **style: object) -> None:
        line_count = count_wrapped_lines(text, (LABEL_WIDTH + VALUE_COLUMN_COUNT * CELL_WIDTH) * 11 / font_size)
        self._write_merged(0, text, self._get_style(font_size=font_size, **style))
        self._end_row(line_count * (font_size + 4) + 3)

    def _write_merged(self, column: int, value: object, style: Any) -> None:
        self._sheet.merge_range(self._row, column, self._row, VALUE_COLUMN_COUNT, "", style)
        if isinstance(value, int):
            self._sheet.write_number(self._row, column, value, style)
        else:
            self._sheet.write_string(self._row, column, limit_line_feeds(str(value)), style)

    def _get_style(self, **properties: object) -> Any:
        return self._workbook.get_style(text_wrap=True, valign="vcenter", **properties)

    def _end_row(self, points: float) -> None:
        points = min(points, MAX_ROW_HEIGHT)
        self._sheet.set_row(self._row, points)
        self._advance_rows(1, points)

    def _advance_rows(self, row_count: int, points: float | None = None) -> None:
        self._row += row_count
        self._used_points += row_count * LINE_HEIGHT if points is None else points

    def _ensure_space(self, points: float) -> None:
        """Insert a page break unless `points` of height remain on the printed page."""
        if self._used_points + points > PAGE_HEIGHT_POINTS:
            self.add_page_break()

    def add_page_break(self) -> None:
        self._page_breaks.append(self._row)
        self._sheet.set_h_pagebreaks(self._page_breaks)
        self._used_points = 0
