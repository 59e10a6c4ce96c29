"""The zip package of related parts in xlsx and xlsb files, and the loading of xlsx cell values by calamine."""

import io
import posixpath
from collections.abc import Mapping
from contextlib import suppress
from itertools import islice
from typing import NamedTuple
from xml.etree import ElementTree
from zipfile import ZipFile

import numpy as np
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from triway.common.progress import Progress
from triway.tables.grid import CELLS_PER_BLOCK, GridBuilder
from triway.tables.limits import check_size, create_size_error
from triway.tables.readers.base import Reader, start_thread, wait_for_result
from triway.tables.readers.file_formats import open_archive

_SHARED_PART_TYPES = ("styles", "sharedStrings")
_RELATIONSHIP_NAMESPACE = "http://schemas.openxmlformats.org/officeDocument/2006/relationships/"
_ROOT_RELS_TEMPLATE = (
    '<Relationships><Relationship Id="rId1" Type="{}officeDocument" Target="xl/workbook{}"/></Relationships>'
)


class Relationship(NamedTuple):
    part_type: str
    part: str


class SheetExtract(NamedTuple):
    """A single-sheet workbook. If it is compacted, `rows` and `columns` give the original coordinates."""

    data: bytes
    rows: list[int] | None = None
    columns: list[int] | None = None


class OoxmlReader(Reader):
    def __init__(self, data: bytes, progress: Progress) -> None:
        self._package = package = Package(open_archive(data, progress))
        self._data, self._needs_repacking = data, not package.has_standard_layout
        book = wait_for_result(start_thread(self._open_book), len(data), progress)
        worksheets = (sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet)
        self.sheets = {sheet.name: sheet.visible == SheetVisibleEnum.Visible for sheet in worksheets}
        self._idle_books = [book]

    def _open_book(self) -> CalamineWorkbook:
        if not self._needs_repacking:
            with suppress(CalamineError):  # calamine rejects inconsistent zip headers, which Excel accepts.
                return _open_calamine(self._data)
        self._needs_repacking = True
        return _open_calamine(self._package.repack_sheets({}))

    def _load_sheet(self, name: str, extract: SheetExtract | None) -> CalamineSheet:
        """Load the sheet `name` from `extract`, or from the original file if that is None."""
        if extract:
            return _open_calamine(extract.data).get_sheet_by_name(name, load_merged_cells=False)
        # A cancelled load keeps running on its thread, and its workbook is unusable until it finishes.
        book = self._idle_books.pop() if self._idle_books else _open_calamine(self._data)
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        self._idle_books.append(book)
        return sheet


def _open_calamine(data: bytes) -> CalamineWorkbook:
    return CalamineWorkbook.from_filelike(io.BytesIO(data))


def collect_cells(sheet: CalamineSheet, extract: SheetExtract | None, progress: Progress) -> GridBuilder:
    """Copy the values of `sheet` into a builder, at their coordinates before `extract` compacted them."""
    _, rows, columns = extract or SheetExtract(b"")
    builder = GridBuilder()
    if sheet.start is None or sheet.end is None:
        return builder
    # `iter_rows` starts at the sheet's first row, but at its first used column.
    height, left = sheet.end[0] + 1, sheet.start[1]
    row_numbers = np.arange(1, height + 1) if rows is None else np.array(rows)
    lines = sheet.iter_rows(preserve_errors=True, empty_as_none=True)
    block_size, empty, row_count = max(CELLS_PER_BLOCK // sheet.width, 100), [None] * sheet.width, 0
    for start in range(0, height, block_size):
        progress(start / height)
        indices, cells = [], []
        for index, line in enumerate(islice(lines, block_size), start):
            if line != empty:
                indices.append(index)
                cells += line
        check_size(row_count=(row_count := row_count + len(indices)))
        block_rows = row_numbers[indices]
        for offset in range(sheet.width if indices else 0):
            column = left + offset if columns is None else columns[left + offset]
            builder.add_values(column, block_rows, cells[offset :: sheet.width])
    return builder


class Package:
    def __init__(self, archive: ZipFile) -> None:
        self.archive = archive
        self._names = {name.replace("\\", "/").lstrip("/").lower(): name for name in archive.namelist()}
        self.workbook_part = dict(self._read_relationships("").values())["officeDocument"]
        self.relationships = self._read_relationships(self.workbook_part)
        self._suffix = ".bin" if self.workbook_part.lower().endswith(".bin") else ".xml"
        self._shared_parts = {name: part for name in _SHARED_PART_TYPES if (part := self.find_part(name))}
        self._shared_parts["workbook"] = self.workbook_part

    def _read_relationships(self, part: str) -> dict[str, Relationship]:
        directory, name = posixpath.split(part.replace("\\", "/"))
        relations = {}
        path = posixpath.join(directory, "_rels", f"{name}.rels")
        for relation in self.parse_xml(self._names[path.lstrip("/").lower()]):
            target = posixpath.normpath(posixpath.join(directory, relation.attrib["Target"].replace("\\", "/")))
            if member := self._names.get(target.lstrip("/").lower()):
                relations[relation.attrib["Id"]] = Relationship(posixpath.basename(relation.attrib["Type"]), member)
        return relations

    def parse_xml(self, part: str) -> ElementTree.Element:
        if self.archive.getinfo(part).file_size > 50 << 20:
            raise create_size_error("over 50 MB of formatting")
        return ElementTree.fromstring(self.archive.read(part))

    def find_part(self, part_type: str) -> str | None:
        default = self._names.get(f"xl/{part_type}{self._suffix}".lower())
        return dict(self.relationships.values()).get(part_type, default)

    @property
    def has_standard_layout(self) -> bool:
        """Whether the parts are at the paths that calamine expects."""
        return all(part == f"xl/{part_type}{self._suffix}" for part_type, part in self._shared_parts.items())

    def repack_sheets(self, sheets: Mapping[str, bytes | bytearray]) -> bytes:
        """Return a copy in the standard layout with only `sheets`, which maps part names to their content."""
        buffer, relations = io.BytesIO(), ElementTree.Element("Relationships")
        with ZipFile(buffer, "w") as copy:
            for part_type, part in self._shared_parts.items():
                copy.writestr(f"xl/{part_type}{self._suffix}", self.archive.read(part))
            for index, (key, (original_type, part)) in enumerate(self.relationships.items()):
                part_type = "chartsheet" if original_type.endswith("Macrosheet") else original_type  # Neither is read.
                target = (f"{part_type}s/{index}" if part_type.endswith("sheet") else part_type) + self._suffix
                type_uri = _RELATIONSHIP_NAMESPACE + part_type
                ElementTree.SubElement(relations, "Relationship", Id=key, Type=type_uri, Target=target)
                if part in sheets:
                    copy.writestr(f"xl/{target}", sheets[part])
            copy.writestr(f"xl/_rels/workbook{self._suffix}.rels", ElementTree.tostring(relations))
            copy.writestr("_rels/.rels", _ROOT_RELS_TEMPLATE.format(_RELATIONSHIP_NAMESPACE, self._suffix))
        return buffer.getvalue()
