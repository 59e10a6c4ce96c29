"""Read Excel 97-2003 workbooks with xlrd, since calamine reports no formats, hiding or strikethrough."""

import io
from functools import partial
from struct import unpack_from

lazy import xlrd

from triway.common.progress import Progress
from triway.tables.grid import Grid
from triway.tables.options import ReadOptions
from triway.tables.readers.base import Reader, SheetBuilder, start_thread, wait_for_result
from triway.tables.readers.cell_formats import CellFormat, convert_serial_date, split_runs
from triway.tables.readers.file_formats import OLE_SIGNATURE

_BIFF8_VERSION = 80
_BOF_RECORD, _EOF_RECORD, _CF_RECORD = 0x809, 0x0A, 0x1B1
_HAS_NUMBER_FORMAT, _HAS_FONT, _STRIKE_BIT = 2, 4, 128


def _join_surrogates(text: str) -> str:
    return text if text.isascii() else text.encode("utf_16_le", "surrogatepass").decode("utf_16_le", "replace")


def _check_short_streams(data: bytes) -> None:
    """Raise ValueError if a short workbook stream in `data` has a cyclic sector chain, on which xlrd never returns."""
    document = xlrd.compdoc.CompDoc(data, io.StringIO(), ignore_workbook_corruption=True)
    for entry in document.dirlist:
        if entry.name.lower() in ("workbook", "book") and entry.tot_size < document.min_size_std_stream:
            sector, visited = entry.first_SID, set()
            while sector >= 0:
                if sector in visited:
                    raise ValueError(f"Sector {sector} occurs twice in the stream {entry.name}.")
                visited.add(sector)
                sector = document.SSAT[sector]


def _load_book(data: bytes) -> xlrd.Book:
    _check_short_streams(data)
    # `ragged_rows` avoids allocating up to a distant stray cell. `logfile` discards a log that quotes cell text.
    settings = {"formatting_info": True, "ragged_rows": True, "ignore_workbook_corruption": True}
    # xlrd decodes each record of the string table separately, but a surrogate pair can span two records.
    xlrd.book.unicode = partial(bytes.decode, errors="surrogatepass")
    book = xlrd.open_workbook(file_contents=data, logfile=io.StringIO(), on_demand=True, **settings)
    book._sharedstrings[:] = map(_join_surrogates, book._sharedstrings)
    book.sheets()  # With `on_demand`, `book.mem` stays available to `_has_conditional_strike`.
    return book


class XlsReader(Reader):
    @staticmethod
    def accepts_data(data: bytes) -> bool:
        return data.startswith(OLE_SIGNATURE)

    def __init__(self, data: bytes, progress: Progress) -> None:
        self._book = wait_for_result(start_thread(_load_book, data), 5 * len(data), progress)
        self.sheets = {sheet.name: not sheet.visibility for sheet in self._book.sheets()}

    def read_grid(self, sheet: str, options: ReadOptions, progress: Progress) -> Grid:
        book, cells, builder = self._book, self._book.sheet_by_name(sheet), SheetBuilder()
        struck = {index: bool(font.struck_out) for index, font in enumerate(book.font_list)}
        code_by_key = {key: info.format_str or "" for key, info in book.format_map.items()}
        styles = [(code_by_key.get(xf.format_key, ""), struck.get(xf.font_index, False)) for xf in book.xf_list]
        styles.append(("", False))  # For a cell whose style is not defined.
        formats = [CellFormat.from_number_format(*style) for style in styles]
        blank_types, literal_types = (xlrd.XL_CELL_EMPTY, xlrd.XL_CELL_BLANK), (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_TEXT)
        for row in range(cells.nrows):
            if not row % 500:
                progress(0.9 * row / cells.nrows)
            for column, (cell_type, value) in enumerate(zip(cells.row_types(row), cells.row_values(row), strict=True)):
                if cell_type not in blank_types:
                    style_index = min(cells.cell_xf_index(row, column), len(styles) - 1)
                    if cell_type not in literal_types:
                        value = _convert_value(cell_type, value, styles[style_index][0], book.datemode)
                    builder.set_cell(row + 1, column, value, formats[style_index])
        formatting = builder.formatting
        for (row, column), fonts in cells.rich_text_runlist_map.items():
            starts = [(start, struck.get(font, False)) for start, font in fonts]
            formatting.runs[row + 1, column] = split_runs(cells.cell_value(row, column), starts)
        for top, bottom, left, right in cells.merged_cells:
            builder.merge_cells(top + 1, left, bottom - top, right - left)
        formatting.hidden_rows += (row + 1 for row, info in cells.rowinfo_map.items() if info.hidden)
        formatting.hidden_columns += (range(left, left + 1) for left, info in cells.colinfo_map.items() if info.hidden)
        if book.biff_version >= _BIFF8_VERSION:
            formatting.has_conditional_strike = _has_conditional_strike(book, cells.number)
        formatting.is_1904_epoch = bool(book.datemode)
        return builder.build_grid()


def _has_conditional_strike(book: xlrd.Book, sheet_index: int) -> bool:
    """Scan the CF records of Microsoft's [MS-XLS] for strikethrough, since xlrd skips conditional formats."""
    data, offset, depth = book.mem, book._sh_abs_posn[sheet_index], 0
    while offset + 4 <= len(data):
        record_type, length = unpack_from("<HH", data, offset)
        depth += (record_type == _BOF_RECORD) - (record_type == _EOF_RECORD)  # A chart is a nested substream.
        if not depth:
            break
        if record_type == _CF_RECORD and data[offset + 13] & _HAS_FONT:
            format_size = unpack_from("<H", data, offset + 16)[0] if data[offset + 14] & 1 else 2
            font_offset = offset + 16 + (format_size if data[offset + 13] & _HAS_NUMBER_FORMAT else 0)
            if data[font_offset + 68] & _STRIKE_BIT and not data[font_offset + 88] & _STRIKE_BIT:
                return True
        offset += 4 + length
    return False


def _convert_value(cell_type: int, value: float, number_format: str, date_mode: int) -> object:
    if cell_type == xlrd.XL_CELL_ERROR:
        return xlrd.error_text_from_code.get(int(value), "#VALUE!")
    if cell_type == xlrd.XL_CELL_BOOLEAN:
        return bool(value)
    return convert_serial_date(value, number_format, is_1904_epoch=bool(date_mode))
