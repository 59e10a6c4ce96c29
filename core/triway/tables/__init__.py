"""Read a spreadsheet into a typed `Table`.

`readers` turn a file into a `Grid` of raw cells, `layout` finds its header and data rows, `values` parses each
column, and `table_builder` assembles the result.
"""

from triway.common.text_normalization import normalize_text, normalize_texts
from triway.tables.options import ColumnType, Question, ReadOptions, SavedReadOptions
from triway.tables.readers.encodings import ENCODINGS
from triway.tables.source import Source, open_pasted_text, open_source, read_table
from triway.tables.table import Column, ExcludedRow, Table, UnparsedCell
from triway.tables.values.categories import propose_merges, propose_order
from triway.tables.values.numbers import parse_number

__all__ = [
    "ENCODINGS",
    "Column",
    "ColumnType",
    "ExcludedRow",
    "Question",
    "ReadOptions",
    "SavedReadOptions",
    "Source",
    "Table",
    "UnparsedCell",
    "normalize_text",
    "normalize_texts",
    "open_pasted_text",
    "open_source",
    "parse_number",
    "propose_merges",
    "propose_order",
    "read_table",
]
