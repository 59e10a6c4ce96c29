"""Read xlsb workbooks. Record types follow Microsoft's [MS-XLSB].

calamine is not used because it reports no formats, allocates the whole rectangle up to a distant stray cell, and
overflows its stack on a deeply nested formula, which ends the process.
"""

import re
from collections.abc import Iterator
from struct import pack, unpack, unpack_from

lazy import xlrd

from triway.common.progress import Progress, ignore_progress, scale_progress
from triway.tables.grid import Grid
from triway.tables.options import ReadOptions
from triway.tables.readers.base import Reader, SheetBuilder
from triway.tables.readers.cell_formats import (
    BUILT_IN_FORMATS,
    DEFAULT_FORMAT,
    CellFormat,
    TextRuns,
    convert_serial_date,
    split_runs,
)
from triway.tables.readers.file_formats import list_zip_members, open_archive
from triway.tables.readers.ooxml import Package

_ROW, _SHARED_TEXT, _FONT, _FORMAT, _STYLE, _COLUMNS = 0, 19, 43, 44, 47, 60
_WORKBOOK, _SHEET, _MERGE, _CONDITIONAL_RULE, _CONDITIONAL_STYLE, _CELL_STYLES = 153, 156, 176, 463, 507, 617
_BLANK, _PACKED_NUMBER, _ERROR, _BOOLEAN, _NUMBER, _TEXT, _SHARED_TEXT_INDEX, _RICH_TEXT = *range(1, 8), 62
_SHORT_CELLS = range(12, 19)
"""The cell records `_BLANK` to `_SHARED_TEXT_INDEX` without a column field. Each follows the previous cell."""
_VALUE_TYPES = frozendict(
    {record_type: record_type for record_type in (*range(1, 8), _RICH_TEXT)}
    | {8: _TEXT, 9: _NUMBER, 10: _BOOLEAN, 11: _ERROR}  # A formula's record begins with its cached result.
    | dict(zip(_SHORT_CELLS, range(1, 8), strict=True))
)
_STRIKE_PROPERTY = 29
_BUILT_IN_DATE_FORMATS = frozendict(
    dict.fromkeys((*range(14, 23), *range(27, 37), 45, 47, *range(50, 59)), "yyyy") | {46: "[h]"}
)


def _iter_records(data: bytes, progress: Progress = ignore_progress) -> Iterator[tuple[int, int]]:
    """Yield the type and body offset of each record in `data`. Types and lengths are 7-bit varints."""
    offset, size, next_report = 0, len(data), 0
    while offset < size:
        if offset >= next_report:
            progress(offset / size)
            next_report += 1 << 18
        record_type = data[offset]
        if record_type > 127:
            record_type = record_type & 127 | data[(offset := offset + 1)] << 7
        length = shift = 0
        while (byte := data[(offset := offset + 1)]) > 127 and shift < 21:
            length, shift = length | (byte & 127) << shift, shift + 7
        yield record_type, offset + 1
        offset += 1 + (length | byte << shift)


def _read_string(data: bytes, offset: int) -> tuple[str, int]:
    """Return the length-prefixed UTF-16 string at `offset`, and its end offset."""
    end = offset + 4 + 2 * max(unpack_from("<i", data, offset)[0], 0)
    return data[offset + 4 : end].decode("utf_16_le", "replace"), end


def _is_date_format(code: str) -> bool:
    return bool(re.search(r"(?i)[dmyhs]", re.sub(r'(?i)"[^"]*"|[\\_*].|\[(?![hms]+])[^]]*]', "", code)))


def _unpack_number(bits: int) -> float:
    """Decode the RkNumber `bits`: a 30-bit integer or the top of a double, divided by 100 if the lowest bit is set."""
    number: float = float(bits >> 2) if bits & 2 else unpack("<d", pack("<4xi", bits & ~3))[0]
    return number / 100 if bits & 1 else number


def _has_strike_property(data: bytes, offset: int) -> bool:
    """Return whether the conditional style at `offset` turns strikethrough on."""
    property_count, offset = unpack_from("<H", data, offset + 4)[0], offset + 6
    for _ in range(property_count):
        property_type, size = unpack_from("<HH", data, offset)
        if property_type == _STRIKE_PROPERTY:
            return bool(data[offset + 4])
        offset += size
    return False


class XlsbReader(Reader):
    @staticmethod
    def accepts_data(data: bytes) -> bool:
        return any(re.search(r"(?i)workbook\w*\.bin\.rels$", name) for name in list_zip_members(data))

    def __init__(self, data: bytes, progress: Progress) -> None:
        self._package = package = Package(open_archive(data, progress))
        self.sheets, self._sheet_parts, self._is_1904_epoch = {}, dict[str, str](), False
        for record_type, offset in _iter_records(data := package.archive.read(package.workbook_part)):
            if record_type == _WORKBOOK:
                self._is_1904_epoch = bool(data[offset] & 1)
            elif record_type == _SHEET:
                key, end = _read_string(data, offset + 8)
                if key and (relationship := package.relationships[key]).part_type == "worksheet":
                    name = _read_string(data, end)[0]
                    self.sheets[name], self._sheet_parts[name] = not data[offset], relationship.part
        self._is_font_struck: list[bool] = []
        self._is_conditional_style_struck: list[bool] = []
        self._styles: dict[int, tuple[CellFormat, str]] = {}
        """The format of each cell style, and its number format if that is for dates."""
        self._read_styles(self._read_part("styles"))
        strings = self._read_part("sharedStrings")
        records = _iter_records(strings, progress)
        self._shared_texts = [
            self._read_rich_text(strings, offset) for record_type, offset in records if record_type == _SHARED_TEXT
        ]

    def _read_part(self, part_type: str) -> bytes:
        return self._package.archive.read(part) if (part := self._package.find_part(part_type)) else b""

    def _read_styles(self, data: bytes) -> None:
        codes = dict(BUILT_IN_FORMATS | _BUILT_IN_DATE_FORMATS)
        for record_type, offset in _iter_records(data):
            if record_type == _FORMAT:
                codes[unpack_from("<H", data, offset)[0]] = _read_string(data, offset + 2)[0]
            elif record_type == _FONT:
                self._is_font_struck.append(bool(data[offset + 2] & 8))
            elif record_type == _CONDITIONAL_STYLE:
                self._is_conditional_style_struck.append(_has_strike_property(data, offset))
            elif record_type == _CELL_STYLES:  # The preceding style records are named styles, which cells do not index.
                self._styles.clear()
            elif record_type == _STYLE:
                key, font = unpack_from("<HH", data, offset + 2)
                code, is_struck = codes.get(key, ""), any(self._is_font_struck[font : font + 1])
                date_format = code if _is_date_format(code) else ""
                self._styles[len(self._styles)] = CellFormat.from_number_format(code, is_struck), date_format

    def _read_rich_text(self, data: bytes, offset: int) -> str | TextRuns:
        text, end = _read_string(data, offset + 1)
        if not (data[offset] & 1 and any(self._is_font_struck)):
            return text
        fonts = (unpack_from("<HH", data, end + 4 + 4 * run) for run in range(*unpack_from("<I", data, end)))
        return split_runs(text, [(start, self._is_font_struck[font]) for start, font in fonts])

    def read_grid(self, sheet: str, options: ReadOptions, progress: Progress) -> Grid:
        data, builder = self._package.archive.read(self._sheet_parts[sheet]), SheetBuilder()
        formatting, row, column = builder.formatting, 1, -1
        formatting.is_1904_epoch = self._is_1904_epoch
        for record_type, offset in _iter_records(data, scale_progress(progress, 0, 0.9)):
            if value_type := _VALUE_TYPES.get(record_type):
                if record_type in _SHORT_CELLS:
                    column += 1
                else:
                    column, offset = unpack_from("<I", data, offset)[0], offset + 4
                if value_type != _BLANK:
                    self._read_cell(data, offset, value_type, builder, (row, column))
            elif record_type == _ROW:
                row, column = unpack_from("<I", data, offset)[0] + 1, -1
                formatting.hidden_rows += [row] if data[offset + 11] & 16 else []
            elif record_type == _COLUMNS and data[offset + 16] & 1:
                first, last = unpack_from("<II", data, offset)
                formatting.hidden_columns.append(range(first, last + 1))
            elif record_type == _MERGE:
                top, bottom, left, right = unpack_from("<4I", data, offset)
                builder.merge_cells(top + 1, left, bottom - top + 1, right - left + 1)
            elif record_type == _CONDITIONAL_RULE:
                style = unpack_from("<I", data, offset + 8)[0]
                formatting.has_conditional_strike |= any(self._is_conditional_style_struck[style : style + 1])
        return builder.build_grid()

    def _read_cell(
        self, data: bytes, offset: int, value_type: int, builder: SheetBuilder, position: tuple[int, int]
    ) -> None:
        """Add the cell whose style index is at `offset`, followed by its value, to `builder`."""
        cell_format, date_format = self._styles.get(unpack_from("<H", data, offset)[0], (DEFAULT_FORMAT, ""))
        value = self._read_value(data, offset + 4, value_type)
        if isinstance(value, list):
            builder.set_rich_text(*position, value, cell_format)
        elif date_format and isinstance(value, float):
            builder.set_cell(
                *position, convert_serial_date(value, date_format, is_1904_epoch=self._is_1904_epoch), cell_format
            )
        else:
            builder.set_cell(*position, value, cell_format)

    def _read_value(self, data: bytes, offset: int, value_type: int) -> object:
        if value_type == _PACKED_NUMBER:
            return _unpack_number(unpack_from("<i", data, offset)[0])
        if value_type == _NUMBER:
            return unpack_from("<d", data, offset)[0]
        if value_type == _SHARED_TEXT_INDEX:
            return self._shared_texts[unpack_from("<I", data, offset)[0]]
        if value_type == _TEXT:
            return _read_string(data, offset)[0]
        if value_type == _RICH_TEXT:
            return self._read_rich_text(data, offset)
        return bool(data[offset]) if value_type == _BOOLEAN else xlrd.error_text_from_code.get(data[offset], "#VALUE!")
