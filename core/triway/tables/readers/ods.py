"""Read OpenDocument spreadsheets.

calamine is not used because it reports neither merged cells nor formats, and allocates the whole rectangle up to
a distant stray cell, which can exhaust memory.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from xml.parsers import expat

from triway.common.number_format import format_number
from triway.common.progress import Progress
from triway.tables.keywords import EXCEL_ERROR, UNCALCULATED_MARKER
from triway.tables.limits import check_size, create_size_error
from triway.tables.readers.base import SheetBuilder, SinglePassReader
from triway.tables.readers.cell_formats import CellFormat, TextRuns
from triway.tables.readers.file_formats import list_zip_members, open_archive

_CELL_TAGS = ("table:table-cell", "table:covered-table-cell")
_IGNORED_TAGS = ("office:annotation", "draw:frame", "draw:custom-shape", "table:shapes")
_DURATION = re.compile(r"PT(\d+)H(\d+)M(\d+).*")
_MIN_DEFERRED_CELLS, _MAX_DEFERRED_CELLS = 200, 2_000_000
"""A few bytes can repeat a cell millions of times, so large repeats are counted before any is expanded."""


@dataclass
class _Style:
    parent_name: str | None = None
    own_strike: bool | None = None
    is_hidden: bool = False
    conditional_styles: list[str] = field(default_factory=list)


class _Styles(dict[str | None, _Style]):
    """Styles by name and by display name."""

    def get_strike(self, name: str | None) -> bool | None:
        """Return whether the style `name` or its nearest ancestor strikes text through, or None if none says."""
        ancestors = set()
        while name not in ancestors and (style := self.get(name)):
            if style.own_strike is not None:
                return style.own_strike
            ancestors.add(name)
            name = style.parent_name
        return None

    def has_conditional_strike(self, name: str | None) -> bool:
        return name in self and any(map(self.get_strike, self[name].conditional_styles))


class _ContentHandler:
    """Expat event handlers for styles.xml and content.xml."""

    def __init__(self) -> None:
        self.sheets: dict[str, SheetBuilder] = {}
        self._sheet = SheetBuilder()
        self._styles, self._style = _Styles(), _Style()
        self._row_style: str | None = None
        self.deferred_writes: list[Callable[[], None]] = []
        self._deferred_cell_count = 0
        self._rows, self._column, self._is_hidden = range(1, 1), 0, False
        self._column_styles: list[tuple[range, str | None]] = []
        self._cell: dict[str, str] = {}
        self._runs: list[tuple[str, bool | None]] = []
        self._spans: list[bool | None] = []
        """Whether each open paragraph or span is struck through."""
        self._ignored_depth = 0

    def start_element(self, tag: str, attributes: dict[str, str]) -> None:
        if self._ignored_depth or tag in _IGNORED_TAGS:
            self._ignored_depth += tag in _IGNORED_TAGS
        elif tag in _CELL_TAGS:
            self._cell, self._runs = attributes, []
        elif tag in ("text:p", "text:span"):
            self._runs += [("\n", None)] if tag == "text:p" and self._runs else []
            is_struck = self._styles.get_strike(attributes.get("text:style-name"))
            self._spans.append(self._spans[-1] if is_struck is None and self._spans else is_struck)
        elif tag in ("text:s", "text:tab", "text:line-break"):
            self.add_text(" ")
        elif tag.startswith("table:"):
            self._start_table_element(tag, attributes)
        elif tag == "calcext:condition":
            style = attributes.get("calcext:apply-style-name")
            self._sheet.formatting.has_conditional_strike |= bool(self._styles.get_strike(style))
        elif tag.startswith("style:"):
            self._start_style_element(tag, attributes)

    def _start_style_element(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == "style:style":
            self._style, name = _Style(attributes.get("style:parent-style-name")), attributes.get("style:name", "")
            self._styles[name] = self._styles[attributes.get("style:display-name", name)] = self._style
        elif tag == "style:map":
            self._style.conditional_styles.append(attributes.get("style:apply-style-name", ""))
        elif tag == "style:table-properties":
            self._style.is_hidden = attributes.get("table:display") == "false"
        elif line := attributes.get("style:text-line-through-style") or attributes.get("style:text-line-through-type"):
            self._style.own_strike = line != "none"

    def _start_table_element(self, tag: str, attributes: dict[str, str]) -> None:
        is_hidden = attributes.get("table:visibility", "visible") != "visible"
        if tag == "table:table-row":
            top, self._is_hidden = self._rows.stop, is_hidden
            self._rows, self._column = range(top, top + _parse_count(attributes, "rows-repeated")), 0
            self._row_style = attributes.get("table:default-cell-style-name")
        elif tag == "table:table-column":
            columns = self._advance_columns(attributes)
            self._column_styles.append((columns, attributes.get("table:default-cell-style-name")))
            self._sheet.formatting.hidden_columns += [columns] if is_hidden else []
        elif tag == "table:table":
            self._sheet = SheetBuilder(not self._styles.get(attributes.get("table:style-name"), _Style()).is_hidden)
            self.sheets[attributes["table:name"]] = self._sheet
            self._rows, self._column, self._column_styles = range(1, 1), 0, []

    def _advance_columns(self, attributes: dict[str, str]) -> range:
        left = self._column
        self._column += _parse_count(attributes, "columns-repeated")
        return range(left, self._column)

    def add_text(self, text: str) -> None:
        if self._spans and not self._ignored_depth:
            self._runs.append((text, self._spans[-1]))

    def end_element(self, tag: str) -> None:
        if self._ignored_depth:
            self._ignored_depth -= tag in _IGNORED_TAGS
        elif tag in ("text:p", "text:span"):
            self._spans.pop()
        elif tag == "style:style":
            self._style = _Style()  # Number formats and default styles have the same child elements.
        elif tag in _CELL_TAGS:
            self._end_cell(self._cell, self._advance_columns(self._cell))

    def _end_cell(self, cell: dict[str, str], columns: range) -> None:
        display_text = "".join(text for text, _ in self._runs)
        if (value := _parse_value(cell, display_text)) == "":
            return
        check_size(row_count=self._rows.stop - 1)
        check_size(len(self._rows), len(columns))
        if self._is_hidden:
            self._sheet.formatting.hidden_rows += self._rows
            self._is_hidden = False
        formats = {column: self._get_format(cell, column) for column in columns}
        write = partial(_write_cells, self._sheet, self._rows, formats, self._runs if value == display_text else value)
        if (cell_count := len(self._rows) * len(columns)) < _MIN_DEFERRED_CELLS:
            write()
        else:
            self.deferred_writes.append(write)
            self._deferred_cell_count += cell_count
            if self._deferred_cell_count > _MAX_DEFERRED_CELLS:
                raise create_size_error(f"more than the limit of {format_number(_MAX_DEFERRED_CELLS)} repeated cells")
        height, width = (_parse_count(cell, f"{axis}-spanned") for axis in ("rows", "columns"))
        self._sheet.merge_cells(self._rows.start, columns.start, height, width)

    def _get_format(self, cell: dict[str, str], column: int) -> CellFormat:
        column_styles = (style for columns, style in self._column_styles if column in columns)
        style = cell.get("table:style-name") or self._row_style or next(column_styles, None)
        self._sheet.formatting.has_conditional_strike |= self._styles.has_conditional_strike(style)
        is_percent = cell.get("office:value-type") == "percentage"
        return CellFormat(is_percent, is_struck=bool(self._styles.get_strike(style)))


def _write_cells(
    sheet: SheetBuilder, rows: range, formats: dict[int, CellFormat], value: float | str | TextRuns
) -> None:
    for row, (column, cell_format) in product(rows, formats.items()):
        if isinstance(value, float | str):
            sheet.set_cell(row, column, value, cell_format)
        else:
            sheet.set_rich_text(row, column, value, cell_format)


def _parse_count(attributes: dict[str, str], name: str) -> int:
    return max(int(attributes.get(f"table:number-{name}", 1)), 1)


def _parse_value(cell: dict[str, str], display_text: str) -> str | float:
    # Excel gives an error cell the value 0. "###" only means that the column is too narrow.
    is_error = display_text[:1] == "#" and display_text.strip("#") and EXCEL_ERROR.fullmatch(display_text.lower())
    if is_error or cell.get("calcext:value-type") == "error":
        return display_text
    if "office:value" in cell:
        number = float(cell["office:value"])
        is_padded = number >= 0 and number.is_integer() and re.fullmatch(r"0[0-9]+|[0-9]+(-[0-9]+)+", display_text)
        return display_text if is_padded else number
    if "office:date-value" in cell:
        return cell["office:date-value"].replace("T", " ")
    if "office:boolean-value" in cell:
        return cell["office:boolean-value"].upper()
    if "office:time-value" in cell:
        return _DURATION.sub(lambda match: "{:0>2}:{:0>2}:{:0>2}".format(*match.groups()), cell["office:time-value"])
    if not display_text and "table:formula" in cell and "office:value-type" not in cell:
        return UNCALCULATED_MARKER
    return display_text


class OdsReader(SinglePassReader):
    @staticmethod
    def accepts_data(data: bytes) -> bool:
        return "content.xml" in list_zip_members(data)

    def _parse_sheets(self, data: bytes, progress: Progress) -> dict[str, SheetBuilder]:
        archive, handler = open_archive(data, progress), _ContentHandler()
        for part in (part for part in ("styles.xml", "content.xml") if part in archive.namelist()):
            parser = expat.ParserCreate()
            parser.StartElementHandler, parser.EndElementHandler = handler.start_element, handler.end_element
            parser.CharacterDataHandler, parser.buffer_text = handler.add_text, True
            with archive.open(part) as stream:
                while chunk := stream.read(1 << 21):
                    progress(0.95 * stream.tell() / archive.getinfo(part).file_size if part == "content.xml" else 0)
                    parser.Parse(chunk)
            parser.Parse(b"", True)
        for write_cells in handler.deferred_writes:
            progress(0.95)
            write_cells()
        return handler.sheets
