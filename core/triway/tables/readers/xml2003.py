"""Read Excel's "XML Spreadsheet 2003" format, which many systems export as `.xls`."""

import io
import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element, iterparse

from triway.common.progress import Progress
from triway.tables.keywords import UNCALCULATED_MARKER
from triway.tables.readers.base import SheetBuilder, SinglePassReader
from triway.tables.readers.cell_formats import DEFAULT_FORMAT, CellFormat

_ROOT_TAG = re.compile(rb"(?s)^\W*<.*?(?<=[<:])Workbook\s[^>]*urn:schemas-microsoft-com:office:spreadsheet")
_SPREADSHEET_NAMESPACE = "{urn:schemas-microsoft-com:office:spreadsheet}"
_DEFAULT_STYLE = "Default"
_STRIKE_CSS = re.compile(r"line-through:\s*(?!none)\w")


def _get_attributes(element: Element | None) -> dict[str, str]:
    return {} if element is None else {name.rpartition("}")[2]: value for name, value in element.items()}


class Xml2003Reader(SinglePassReader):
    @staticmethod
    def accepts_data(data: bytes) -> bool:
        return bool(_ROOT_TAG.search(data[:4000].replace(b"\0", b"")))

    def _parse_sheets(self, data: bytes, progress: Progress) -> dict[str, SheetBuilder]:
        sheets, formats = dict[str, SheetBuilder](), dict[str | None, CellFormat]()
        table = _TableParser(formats)
        for event, element in iterparse(stream := io.BytesIO(data.lstrip()), ("start", "end")):
            # External links and page breaks have Row and Column elements too, in Excel's own namespace.
            match event, element.tag.removeprefix(_SPREADSHEET_NAMESPACE):
                case "end", "Style":
                    formats[_get_attributes(element).get("ID")] = _parse_style(element, formats)
                case "start", "Table":
                    table.style = _get_attributes(element).get("StyleID", table.style)
                case "end", "Column":
                    table.add_column(_get_attributes(element))
                case "end", "Row":
                    table.add_row(element)
                    element.clear()
                    progress(stream.tell() / len(data))
                case "end", "Worksheet":
                    sheet = sheets[_get_attributes(element).get("Name", f"Sheet{len(sheets) + 1}")] = table.sheet
                    sheet.is_visible = element.findtext("{*}WorksheetOptions/{*}Visible") in (None, "SheetVisible")
                    rules = element.iterfind("{*}ConditionalFormatting/{*}Condition/{*}Format")
                    sheet.formatting.has_conditional_strike = any(
                        _STRIKE_CSS.search(rule.get("Style", "")) for rule in rules
                    )
                    table = _TableParser(formats)
        return sheets


def _parse_style(element: Element, formats: dict[str | None, CellFormat]) -> CellFormat:
    """Return the format of the style `element`. It inherits its font and its number format if it has none."""
    parent = formats.get(_get_attributes(element).get("Parent", _DEFAULT_STYLE), DEFAULT_FORMAT)
    font, number_format = element.find("{*}Font"), element.find("{*}NumberFormat")
    is_struck = parent.is_struck if font is None else _get_attributes(font).get("StrikeThrough") == "1"
    if number_format is None:
        return parent._replace(is_struck=is_struck)
    code = _get_attributes(number_format).get("Format", "").replace("Percent", "0%")
    return CellFormat.from_number_format(code, is_struck)


class _TableParser:
    """Reads the columns and rows of one sheet, in document order."""

    def __init__(self, formats: dict[str | None, CellFormat]) -> None:
        self.sheet, self.style, self._formats = SheetBuilder(), _DEFAULT_STYLE, formats
        self._row = self._column_count = 0
        self._column_styles: list[tuple[range, str]] = []

    def add_column(self, attributes: dict[str, str]) -> None:
        first = _parse_index(attributes, self._column_count) - 1
        self._column_count = first + _parse_extent(attributes, "Span")
        columns = range(first, self._column_count)
        self.sheet.formatting.hidden_columns += [columns] if attributes.get("Hidden") == "1" else []
        self._column_styles += [(columns, attributes["StyleID"])] if "StyleID" in attributes else []

    def add_row(self, element: Element) -> None:
        row_attributes, end = _get_attributes(element), 0
        row = _parse_index(row_attributes, self._row)
        self._row = row + _parse_extent(row_attributes, "Span") - 1
        self.sheet.formatting.hidden_rows += [row] if row_attributes.get("Hidden") == "1" else []
        for cell in element.iterfind("{*}Cell"):
            attributes, data = _get_attributes(cell), cell.find("{*}Data")
            column = _parse_index(attributes, end) - 1
            end = column + _parse_extent(attributes, "MergeAcross")
            self.sheet.merge_cells(row, column, _parse_extent(attributes, "MergeDown"), end - column)
            style = attributes.get("StyleID") or row_attributes.get("StyleID") or self._get_column_style(column)
            cell_format = self._formats.get(style, DEFAULT_FORMAT)
            if data is None:
                self.sheet.set_cell(row, column, UNCALCULATED_MARKER if "Formula" in attributes else None)
            elif len(data):
                self.sheet.set_rich_text(row, column, list(_iter_runs(data, False)), cell_format)
            else:
                value = _parse_value(_get_attributes(data).get("Type"), data.text or "")
                self.sheet.set_cell(row, column, value, cell_format)

    def _get_column_style(self, column: int) -> str:
        return next((style for columns, style in self._column_styles if column in columns), self.style)


def _parse_index(attributes: dict[str, str], previous: int) -> int:
    """Return the 1-based index in `attributes`, or else the one after `previous`."""
    if (index := int(attributes.get("Index", previous + 1))) < 1:
        raise ValueError(f"Index must be positive, got {index}.")
    return index


def _parse_extent(attributes: dict[str, str], name: str) -> int:
    """Return the number of rows or columns covered, given that the attribute `name` counts those after the first."""
    return 1 + max(int(attributes.get(name, 0)), 0)


def _iter_runs(element: Element, is_struck: bool) -> Iterator[tuple[str, bool]]:
    yield element.text or "", is_struck
    for child in element:
        yield from _iter_runs(child, is_struck or child.tag.rpartition("}")[2] == "S")
        yield child.tail or "", is_struck


def _parse_value(data_type: str | None, text: str) -> object:
    if data_type == "Number":
        try:
            return float(text)
        except ValueError:
            return text
    if data_type == "DateTime":  # A time without a date is stored as 1899-12-31.
        return text.removeprefix("1899-12-31T").replace("T", " ").removesuffix(".000")
    return text == "1" if data_type == "Boolean" else text
