"""Validate a workbook against Excel's published limits and the rules of the file format."""

import math
import posixpath
import re
from itertools import combinations, pairwise
from xml.etree import ElementTree
from zipfile import ZipFile

from openpyxl.utils import coordinate_to_tuple
from openpyxl.worksheet.cell_range import CellRange

MAX_ROWS, MAX_COLUMNS = 1_048_576, 16_384
MAX_VALIDATION_LENGTHS = {"prompt": 255, "error": 255, "promptTitle": 32, "errorTitle": 32}
MAX_STYLE_COUNTS = {"cellXfs": 65_490, "fonts": 512, "fills": 256, "borders": 256, "numFmts": 200}


def find_violations(file):
    """Return a message for everything in `file` that Excel would reject or repair."""
    with ZipFile(file) as archive:
        names, parts = archive.namelist(), {}
        for name in names:
            if name.endswith((".xml", ".rels", ".vml")):
                try:
                    parts[name] = ElementTree.fromstring(archive.read(name))
                except ElementTree.ParseError:
                    return [f"{name}: not well-formed XML"]
    violations = [
        *_check_package(names, parts),
        *_check_workbook(parts["xl/workbook.xml"]),
        *_check_styles(parts["xl/styles.xml"]),
    ]
    style_count = len(parts["xl/styles.xml"].find("{*}cellXfs"))
    for name, part in parts.items():
        part_violations = [*_check_texts(part)]
        if part.tag.endswith("}worksheet"):
            part_violations += [
                *_check_dimensions(part),
                *_check_cells(part, style_count),
                *_check_ranges(part),
                *_check_validations(part),
            ]
        violations += [f"{name}: {violation}" for violation in dict.fromkeys(part_violations)]
    return violations


def _count_characters(text):
    """Count `text` as Excel does: in UTF-16 units, with each escape such as `_x000B_` as one."""
    return len(re.sub("_x[0-9A-Fa-f]{4}_", "_", text).encode("utf-16-le")) // 2


def _check_package(names, parts):
    if len({name.lower() for name in names}) < len(names):
        yield "duplicate part name"
    for name, part in parts.items():
        for relationship in part.iterfind("{*}Relationship"):
            target = posixpath.normpath(posixpath.join(posixpath.dirname(name), "..", relationship.get("Target")))
            if target not in names:
                yield f"{name}: links to {target}, which is not in the file"


def _check_workbook(book):
    sheets = book.findall("{*}sheets/{*}sheet")
    names = [sheet.get("name") for sheet in sheets]
    for name in names:
        if not 0 < _count_characters(name) <= 31 or re.search(r"[\[\]:*?/\\]|^'|'$|^history$", name, re.IGNORECASE):
            yield f"a sheet can't be named {name!r}"
    if len({name.casefold() for name in names}) < len(names):
        yield "duplicate sheet name"
    if sheets[int(book.find(".//{*}workbookView").get("activeTab", 0))].get("state", "visible") != "visible":
        yield "the active sheet is hidden"


def _check_styles(styles):
    for tag, limit in MAX_STYLE_COUNTS.items():
        if len(styles.findall(f"{{*}}{tag}/*")) > limit:
            yield f"too many {tag}"


def _check_texts(part):
    for cell in (*part.iterfind("{*}si"), *part.iterfind(".//{*}is")):
        text = "".join(cell.itertext())
        if _count_characters(text) > 32_767:
            yield "a cell's text is too long"
        if text.count("\n") > 253:
            yield "a cell has too many line feeds"
    if any(_count_characters(line.text or "") > 255 for line in part.iterfind("{*}headerFooter/*")):
        yield "a header or footer is too long"


def _check_dimensions(sheet):
    if any(not 0 <= float(row.get("ht", 0)) <= 409.5 for row in sheet.iterfind("{*}sheetData/{*}row")):
        yield "a row is too tall"
    if any(not 0 <= float(column.get("width", 0)) < 256 for column in sheet.iterfind("{*}cols/{*}col")):
        yield "a column is too wide"
    if len(sheet.findall("{*}rowBreaks/{*}brk")) > 1026:
        yield "too many page breaks"


def _check_cells(sheet, style_count):
    cells = sheet.findall("{*}sheetData/{*}row/{*}c")
    coordinates = [coordinate_to_tuple(cell.get("r")) for cell in cells]
    if any(before >= after for before, after in pairwise(coordinates)):
        yield "cells are repeated or out of order"
    if any(row > MAX_ROWS or column > MAX_COLUMNS for row, column in coordinates):
        yield "a cell is out of range"
    if any(int(cell.get("s", 0)) >= style_count for cell in cells):
        yield "a cell's style does not exist"
    if any(not math.isfinite(float(cell[-1].text)) for cell in cells if len(cell) and cell.get("t", "n") == "n"):
        yield "a number is not finite"
    if sheet.find(".//{*}f") is not None:  # Triway writes none, so it would be a user's text.
        yield "a cell holds a formula"


def _check_ranges(sheet):
    merged = [CellRange(element.get("ref")) for element in sheet.iterfind(".//{*}mergeCell")]
    validated = [CellRange(ref) for rule in sheet.iterfind(".//{*}dataValidation") for ref in rule.get("sqref").split()]
    if any(cell_range.size == {"columns": 1, "rows": 1} for cell_range in merged):
        yield "one cell is merged"
    for label, ranges in {"merged ranges": merged, "validations": validated}.items():
        if not all(first.isdisjoint(second) for first, second in combinations(ranges, 2)):
            yield f"{label} overlap"


def _check_validations(sheet):
    for rule in sheet.iterfind(".//{*}dataValidation"):
        for name, limit in MAX_VALIDATION_LENGTHS.items():
            if _count_characters(rule.get(name, "")) > limit:
                yield f"a validation's {name} is too long"
        for formula in rule:
            if _count_characters(formula.text.strip('"')) > 255 or formula.text.lstrip("-") in ("inf", "nan"):
                yield "a validation's formula is too long or not finite"
