"""Read xlsx workbooks, scanning the XML for what calamine omits: a sheet's size before loading, and its formatting."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice, pairwise
from xml.etree.ElementTree import Element, fromstring, iterparse

import numpy as np

from triway.common.progress import Progress, scale_progress
from triway.tables.grid import Grid, MergedRange, parse_address, to_column_index, to_column_letter
from triway.tables.keywords import UNCALCULATED_MARKER
from triway.tables.limits import MAX_CELLS, MAX_COLUMNS, check_size, create_size_error
from triway.tables.options import ReadOptions
from triway.tables.readers.base import start_thread, wait_for_result
from triway.tables.readers.cell_formats import BUILT_IN_FORMATS, DEFAULT_FORMAT, CellFormat, SheetFormatting, TextRuns
from triway.tables.readers.file_formats import ZIP_SIGNATURE
from triway.tables.readers.ooxml import OoxmlReader, SheetExtract, collect_cells
from triway.tables.readers.xlsx_addresses import ATTRIBUTE, AddressInserter, find_byte_pairs, find_max_address

_CHUNK_SIZE = 1 << 20
_MAX_COUNTED_BYTES = 100 * _CHUNK_SIZE
_MAX_CACHED_BYTES = 100 * _CHUNK_SIZE
_XML_TRUE = ("1", "true")

_ADDRESS = re.compile(rb"""\br=["']([A-Z]{1,3})(\d{1,7})["']""")
_FILLED_CELL = re.compile(rb"<c (?=[^>]*?" + _ADDRESS.pattern + rb")([^>/]*)>(.*?)</c>", re.DOTALL)
_FORMULA = re.compile(rb"<c ([^>/]*)>\s*<f\b[^>]*?(?:/>|>[^<]*</f>)\s*(?:<v\b[^>/]*>([^<]*))?")
_ANY_FORMULA = re.compile(rb"<f[ >/]")
_NO_RESULT = re.compile(rb"f(?<=<f)\b[^>]*?(?:/>|>[^<]*</f>)(?!<v>[^<])")
_MERGE = re.compile(rb'<mergeCell ref="([A-Z]+\d+):([A-Z]+\d+)"')
_DIMENSION = re.compile(rb'<dimension ref="[A-Z]+\d+:([A-Z]{1,3})(\d+)"')
_HIDDEN = re.compile(rb"""h(?:idden=["'](?:1|true)|t=["']0(?:\.0*)?)["']""")
_CONDITIONAL_RULE = re.compile(rb"""<cfRule\b[^>]*?\bdxfId=["'](\d+)""")
_INLINE_STRIKE_RULE = re.compile(rb"""dxf>\s*<font>(?:(?!</font>).)*<strike(?! val=["'](?:0|false))""", re.DOTALL)
"""A conditional rule that refers to another sheet embeds its format inline."""


@dataclass
class SheetSize:
    value_count: int = 0
    last_row: int = 0
    last_column: int = 0
    chunk_count: int = 0
    """The number of chunks up to the last value."""
    empty_chunk_count: int = 0
    cached_chunks: list[bytes] | None = None
    """The XML chunks, or None if they would use too much memory."""

    @property
    def is_sparse(self) -> bool:
        """Whether calamine, which allocates the whole rectangle, would mostly process empty cells."""
        area = self.last_row * (self.last_column + 1)
        is_mostly_empty = area > 0 and self.empty_chunk_count > 10 * self.chunk_count + 10
        return is_mostly_empty or area > min(4 * self.value_count + 2_000_000, MAX_CELLS)


class XlsxReader(OoxmlReader):
    @staticmethod
    def accepts_data(data: bytes) -> bool:
        return data.startswith(ZIP_SIGNATURE)

    def __init__(self, data: bytes, progress: Progress) -> None:
        super().__init__(data, progress)
        package = self._package
        self._archive, workbook = package.archive, package.parse_xml(package.workbook_part)
        self._sheet_parts = {
            sheet.attrib["name"]: package.relationships[value].part
            for sheet in workbook.iterfind(".//{*}sheet")
            for key, value in sheet.attrib.items()
            if key.endswith("}id") and value in package.relationships
        }
        styles = package.parse_xml(part) if (part := package.find_part("styles")) else Element("styleSheet")
        self._formats = _parse_cell_formats(styles)
        fonts = enumerate(dxf.iterfind("{*}font") for dxf in styles.iterfind("{*}dxfs/{*}dxf"))
        self._strike_format_ids = {b"%d" % index for index, dxf_fonts in fonts if any(map(_is_struck, dxf_fonts))}
        self._has_struck_font = any(cell_format.is_struck for cell_format in self._formats.values())
        self._runs = dict(self._iter_shared_runs(part)) if (part := package.find_part("sharedStrings")) else {}
        self._recalculates_on_load = workbook.find("{*}calcPr[@fullCalcOnLoad='1']") is not None
        self._is_1904_epoch = any(tag.get("date1904") in _XML_TRUE for tag in workbook.iterfind("{*}workbookPr"))

    def read_grid(self, sheet: str, options: ReadOptions, progress: Progress) -> Grid:
        part, extract = self._sheet_parts[sheet], None
        size = self._measure_sheet(part, scale_progress(progress, 0, 0.25))
        if size.is_sparse:
            extract = self._compact_sheet(part, size, scale_progress(progress, 0.25, 0.3))
        elif self._needs_repacking:
            extract = SheetExtract(self._package.repack_sheets({part: self._archive.read(part)}))
        future = start_thread(self._load_sheet, sheet, extract)
        formatting, uncalculated = self._read_formatting(part, size, scale_progress(progress, 0.3, 0.5))
        values = wait_for_result(future, 3 * size.value_count, scale_progress(progress, 0.5, 0.65))
        builder = collect_cells(values, extract, scale_progress(progress, 0.65, 0.95))
        del values, future
        for column, rows in _group_rows_by_column(uncalculated).items():
            builder.add_text(column, np.array(rows), [UNCALCULATED_MARKER] * len(rows))
        return formatting.apply_to(builder.build_grid(scale_progress(progress, 0.95, 1)))

    def _iter_shared_runs(self, part: str) -> Iterator[tuple[bytes, TextRuns]]:
        """Yield the index and runs of each shared string in `part` that may be partly struck through."""
        with self._archive.open(part) as stream:
            marker = b"rPr" if self._has_struck_font else b"strike"
            chunks = chain([b""], iter(lambda: stream.read(_CHUNK_SIZE), b""))
            if not any(marker in previous[-8:] + chunk for previous, chunk in pairwise(chunks)):
                return
            stream.seek(0)
            for index, text in enumerate(element for _, element in iterparse(stream) if element.tag.endswith("}si")):
                if runs := _parse_runs(text):
                    yield b"%d" % index, runs
                text.clear()

    def _iter_chunks(self, part: str, progress: Progress) -> Iterator[bytes]:
        """Yield the XML of the sheet `part` in chunks that end between cells, without namespace prefixes."""
        add_addresses = AddressInserter()
        size, rest, prefix = self._archive.getinfo(part).file_size, b"", None
        with self._archive.open(part) as stream:
            while data := stream.read(_CHUNK_SIZE):
                progress(stream.tell() / size)
                if prefix is None:
                    prefix = root[1] if (root := re.search(rb"<(\w+:)worksheet", data)) else b""
                data = rest + data
                if prefix:
                    data = data.replace(b"<" + prefix, b"<").replace(b"</" + prefix, b"</")
                cut = max(data.rfind(b"<c "), data.rfind(b"<mergeCell ", -200), 0) or data.rfind(b">") + 1
                if len(rest := data[cut:]) > 4 * _CHUNK_SIZE:
                    raise create_size_error("a cell of several million characters")
                yield add_addresses(data[:cut])
        yield add_addresses(rest)

    def _measure_sheet(self, part: str, progress: Progress) -> SheetSize:
        """Measure the sheet `part`, and raise InputError if it exceeds the size limits."""
        byte_count, bytes_read, declared_cells = self._archive.getinfo(part).file_size, 0, 0
        chunks = self._iter_chunks(part, progress)
        size = SheetSize(cached_chunks=list(chunks) if byte_count < _MAX_CACHED_BYTES else None)
        for number, chunk in enumerate(size.cached_chunks or chunks, 1):
            if number == 1 and (corner := _DIMENSION.search(chunk)):
                declared_cells = (to_column_index(corner[1].decode()) + 1) * int(corner[2])
            inline_count = chunk.count(b"</is>") if b"S" in chunk else 0
            value_count = int(np.count_nonzero(find_byte_pairs(chunk, b"/v"))) + inline_count
            size.value_count, bytes_read = size.value_count + value_count, bytes_read + len(chunk)
            check_size(cell_count=size.value_count)
            if bytes_read > _MAX_COUNTED_BYTES and len(chunk) > _CHUNK_SIZE / 2:
                # Counting to the end would be slow, so extrapolate from the density of this chunk.
                expected = size.value_count + value_count * (byte_count - bytes_read) / len(chunk)
                check_size(cell_count=int(expected * (1.05 if declared_cells > MAX_CELLS else 0.95)))
            if value_count:
                size.chunk_count = number
                _extend_bounds(size, chunk)
            else:
                size.empty_chunk_count += 1
        return size

    def _read_formatting(self, part: str, size: SheetSize, progress: Progress) -> tuple[SheetFormatting, list[bytes]]:
        """Return the formatting of the sheet `part`, and the cell attributes of its uncalculated formulas."""
        formatting, formulas = SheetFormatting(is_1904_epoch=self._is_1904_epoch), _FormulaScanner()
        for index, chunk in enumerate(size.cached_chunks or self._iter_chunks(part, progress)):
            if size.cached_chunks:
                progress(index / len(size.cached_chunks))
            formulas.scan_chunk(chunk)
            for start, end in _MERGE.findall(chunk) if b"m" in chunk else ():
                formatting.merges.append(MergedRange(*parse_address(start.decode()), *parse_address(end.decode())))
            if b"cfRule" in chunk:
                has_strike_id = not self._strike_format_ids.isdisjoint(_CONDITIONAL_RULE.findall(chunk))
                formatting.has_conditional_strike |= has_strike_id or bool(_INLINE_STRIKE_RULE.search(chunk))
            _add_hidden(chunk, formatting)
            self._add_formats(chunk, formatting)
            if self._runs or b"P" in chunk:
                self._add_runs(chunk, formatting)
        size.cached_chunks = None
        return formatting, formulas.get_uncalculated(self._recalculates_on_load)

    def _add_formats(self, chunk: bytes, formatting: SheetFormatting) -> None:
        for cell_format in set(self._formats.values()):
            # Searching for the style and then backwards for the address is much faster than parsing every cell.
            styles = b"|".join(style for style, style_format in self._formats.items() if style_format == cell_format)
            ends = [match.start() for match in re.finditer(rb's="(?:%b)"' % styles, chunk)]
            for column, rows in _group_rows_by_column(chunk[chunk.rfind(b"<", 0, end) : end] for end in ends).items():
                formatting.formatted_rows[cell_format, column] += rows

    def _add_runs(self, chunk: bytes, formatting: SheetFormatting) -> None:
        if self._runs or b"<rPr" in chunk:
            for letters, row, attributes, content in _FILLED_CELL.findall(chunk):
                runs = self._runs.get(content.strip()[3:-4]) if b't="s"' in attributes else None
                if runs := _parse_runs(fromstring(b"<c>%b</c>" % content)) if b"<rPr" in content else runs:
                    formatting.runs[int(row), to_column_index(letters.decode())] = runs

    def _compact_sheet(self, part: str, size: SheetSize, progress: Progress) -> SheetExtract:
        """Repack the sheet `part` without its empty rows and columns."""
        cells: defaultdict[int, list[tuple[bytes, bytes]]] = defaultdict(list)
        for chunk in islice(size.cached_chunks or self._iter_chunks(part, progress), size.chunk_count):
            if b"</v>" in chunk or b"</is>" in chunk:
                for letters, row, attributes, content in _FILLED_CELL.findall(chunk):
                    if content:
                        cells[int(row)].append((letters, _ADDRESS.sub(b"", attributes) + b">" + content))
        rows = sorted(cells)
        used_letters = {letters for row in rows for letters, _ in cells[row]}
        used = {letters: to_column_index(letters.decode()) for letters in used_letters}
        columns = sorted(used.values())
        check_size(len(rows), len(columns))
        new_letters = {letters: to_column_letter(columns.index(column)).encode() for letters, column in used.items()}
        xml = bytearray(b"<worksheet><sheetData>")
        for number, row in enumerate(rows, 1):
            progress(1)
            tags = [b'<c r="%b%d" %b</c>' % (new_letters[letters], number, rest) for letters, rest in cells.pop(row)]
            xml += b"<row>%b</row>" % b"".join(tags)
        xml += b"</sheetData></worksheet>"
        return SheetExtract(self._package.repack_sheets({part: xml}), rows, columns)


class _FormulaScanner:
    """Finds formulas that have no cached result, because Excel never opened the file."""

    def __init__(self) -> None:
        self._empty: list[bytes] = []
        self._zero: list[bytes] = []
        self._has_result = False

    def scan_chunk(self, chunk: bytes) -> None:
        if not (_NO_RESULT if self._has_result else _ANY_FORMULA).search(chunk):
            return
        for attributes, result in _FORMULA.findall(chunk):
            if result == b"0":
                self._zero.append(attributes)
            elif result or b't="str"' in attributes:
                self._has_result = True
            else:
                self._empty.append(attributes)

    def get_uncalculated(self, recalculates_on_load: bool) -> list[bytes]:
        # Some programs store 0 for every result, and ask Excel to calculate on opening.
        return self._empty + (self._zero if recalculates_on_load and not self._has_result else [])


def _group_rows_by_column(tags: Iterable[bytes]) -> dict[int, list[int]]:
    rows = defaultdict(list)
    for letters, row in _ADDRESS.findall(b" ".join(tags)):
        rows[letters].append(int(row))
    return {to_column_index(letters.decode()): row_numbers for letters, row_numbers in rows.items()}


def _add_hidden(chunk: bytes, formatting: SheetFormatting) -> None:
    for match in _HIDDEN.finditer(chunk):
        tag = chunk[chunk.rfind(b"<", 0, match.start()) : chunk.find(b">", match.end())]
        attributes = dict(ATTRIBUTE.findall(tag))
        if tag.startswith(b"<col "):
            formatting.hidden_columns.append(range(int(attributes[b"min"]) - 1, int(attributes[b"max"])))
        elif tag.startswith(b"<row ") and chunk[match.start() - 1 : match.start()].isspace():
            formatting.hidden_rows.append(int(attributes.get(b"r", 0)))


def _is_struck(font: Element) -> bool:
    return any(strike.get("val", "1") in _XML_TRUE for strike in font.iterfind("{*}strike"))


def _parse_runs(element: Element) -> TextRuns:
    fonts = ((run.findtext("{*}t", ""), run.find("{*}rPr")) for run in element.iterfind(".//{*}r"))
    return [(text, None if font is None else _is_struck(font)) for text, font in fonts]


def _extend_bounds(size: SheetSize, chunk: bytes) -> None:
    """Extend `size` to include every cell in `chunk`."""
    last_row, last_column = find_max_address(chunk)
    size.last_row, size.last_column = max(size.last_row, last_row), max(size.last_column, last_column)
    if size.last_column >= MAX_COLUMNS:
        check_size(column_count=max(row.count(b"</v>") + row.count(b"</is>") for row in chunk.split(b"</row>")))


def _parse_cell_formats(styles: Element) -> dict[bytes, CellFormat]:
    entries = styles.iterfind("{*}numFmts/{*}numFmt")
    codes = BUILT_IN_FORMATS | {int(entry.attrib["numFmtId"]): entry.get("formatCode", "") for entry in entries}
    struck = {str(index) for index, font in enumerate(styles.iterfind("{*}fonts/{*}font")) if _is_struck(font)}
    formats = (
        CellFormat.from_number_format(codes.get(int(style.get("numFmtId", 0)), ""), style.get("fontId") in struck)
        for style in styles.iterfind("{*}cellXfs/{*}xf")
    )
    return {b"%d" % index: cell_format for index, cell_format in enumerate(formats) if cell_format != DEFAULT_FORMAT}
