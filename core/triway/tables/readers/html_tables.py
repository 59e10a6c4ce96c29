"""Read HTML tables, stacked vertically as in Excel. Many systems export these as `.xls`."""

import re
from contextlib import suppress
from html.parser import HTMLParser

from triway.common.errors import InputError
from triway.common.progress import Progress
from triway.tables.grid import Grid
from triway.tables.limits import MAX_COLUMNS, check_size
from triway.tables.readers.base import SheetBuilder, TextReader
from triway.tables.readers.cell_formats import CellFormat

_CHUNK_SIZE = 100_000
_HIDDEN_CSS, _STRIKE_CSS = r"display\s*:\s*none", "line-through"
_BREAK_TAGS, _STRIKE_TAGS = ("br", "p", "div", "li"), ("s", "strike", "del")


class _TableParser(HTMLParser):
    def __init__(self, text: str) -> None:
        super().__init__()
        self.sheet = SheetBuilder()
        styles = " ".join(re.findall(r"(?is)<style\b(.*?)</style", text[: 5 * _CHUNK_SIZE]))
        self._classes = dict(re.findall(r"\.([\w-]+)\s*\{([^{}]*)", styles))
        self._row, self._column, self._next_column, self._is_row_struck = 0, 0, 0, False
        self._span_ends: dict[int, int] = {}
        """The last row that a rowspan covers, by column."""
        self._runs: list[tuple[str, bool | None]] | None = None
        self._open_strike_tags: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = {name: value or "" for name, value in attrs}
        class_styles = (self._classes.get(css_class, "") for css_class in attributes.get("class", "").split())
        style = " ".join([attributes.get("style", ""), *class_styles])
        is_hidden = bool(re.search(_HIDDEN_CSS, style))
        if tag in ("table", "tr", "td", "th"):  # Closing tags are optional.
            self.end_cell()
        if tag == "table":
            self._row, self._span_ends = self._row + (self._row > 0), {}
        elif tag == "tr":
            self._row, self._next_column, self._is_row_struck = self._row + 1, 0, _STRIKE_CSS in style
            self.sheet.formatting.hidden_rows += [self._row] if is_hidden or "hidden" in attributes else []
        elif tag in ("td", "th"):
            self._start_cell(_parse_span(attributes, "rowspan"), _parse_span(attributes, "colspan"), is_hidden)
        if self._runs is not None and tag in _BREAK_TAGS:
            self._runs.append((" ", None))
        if self._runs is not None and (tag in _STRIKE_TAGS or _STRIKE_CSS in style):
            self._open_strike_tags.append(tag)

    def _start_cell(self, height: int, width: int, is_hidden: bool) -> None:
        self._row, self._column = max(self._row, 1), self._next_column
        while self._span_ends.get(self._column, 0) >= self._row:
            self._column += 1
        check_size(column_count=self._column)
        self._next_column, self._runs = self._column + width, []
        columns = range(self._column, self._next_column)
        self.sheet.merge_cells(self._row, self._column, height, width)
        if height > 1:
            self._span_ends |= dict.fromkeys(columns, self._row + height - 1)
        if is_hidden and columns not in self.sheet.formatting.hidden_columns:
            self.sheet.formatting.hidden_columns.append(columns)

    def handle_endtag(self, tag: str) -> None:
        if tag in ("table", "tr", "td", "th"):
            self.end_cell()
        elif tag in self._open_strike_tags:
            self._open_strike_tags.remove(tag)

    def handle_data(self, data: str) -> None:
        if self._runs is not None and not self.cdata_elem:
            self._runs.append((re.sub(r"\s+", " ", data), True if self._open_strike_tags else None))

    def end_cell(self) -> None:
        if self._runs:
            self.sheet.set_rich_text(self._row, self._column, self._runs, CellFormat(is_struck=self._is_row_struck))
        self._runs, self._open_strike_tags = None, []


def _parse_span(attributes: dict[str, str], name: str) -> int:
    with suppress(KeyError, ValueError):
        return min(max(int(attributes[name]), 1), MAX_COLUMNS)
    return 1


class HtmlReader(TextReader):
    @staticmethod
    def accepts_data(data: bytes) -> bool:
        # Dropping the byte order mark and NULs makes the markup ASCII in every supported encoding.
        start = data[:_CHUNK_SIZE].replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xfe\xff")
        starts_with_tag = re.match(rb"(?i)\s*<(!--|!doctype|\?xml|[a-z]\w*[\s>])", start)
        return bool(starts_with_tag and re.search(rb"(?i)<(table|html)\b", data.replace(b"\0", b"")))

    def _parse_text(self, text: str, progress: Progress) -> Grid:
        parser = _TableParser(text)
        for start in range(0, len(text), _CHUNK_SIZE):
            progress(start / len(text))
            parser.feed(text[start : start + _CHUNK_SIZE])
        parser.close()
        parser.end_cell()
        if not len((grid := parser.sheet.build_grid()).row_numbers):
            raise InputError("The file is a web page with no table in it. Open it in Excel and save it as a workbook.")
        return grid
