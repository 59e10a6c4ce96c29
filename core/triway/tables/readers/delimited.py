"""Read CSV, TSV and other delimited text."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, compress, islice, zip_longest

import numpy as np

from triway.common.errors import InputError
from triway.common.number_format import format_number
from triway.common.progress import Progress, scale_progress
from triway.schema.column_words import matches_topic
from triway.tables.grid import CELLS_PER_BLOCK, Grid, GridBuilder
from triway.tables.limits import check_size
from triway.tables.readers.base import TextReader
from triway.tables.values.numbers import parse_number_text

_SEPARATORS = "\t;,|"
_SEPARATOR_LINE = re.compile(r'"?sep=([^"\r\n\0])"?[,;\t]*(?=[\r\n])', re.IGNORECASE)
_LINE = re.compile(r"[^\r\n]*(?:\r\r?\n|[\r\n])|[^\r\n]+")
_LINE_END = re.compile(r"\r*\n|\r")
_NUMBER_WITH_COMMA = re.compile(r"\W{0,2}(\d[\d. ]*,\d+|\d{1,3}(,\d{3})+(\.\d+)?) ?\W?")
_TEXT_FORMULA = re.compile(r'''(?<![^,;\t\r\n])(?:="(\w+)"|"=""(\w+)""")(?![^,;\t\r\n])''')
"""Matches ="007", which exports use to stop Excel from dropping leading zeros."""
_SURNAME_FIRST = re.compile(r"[^,\d]+, [^,\d]+")
_CHUNK_SIZE = 250_000
_MAX_EXCEL_COLUMNS = 16_384


class DelimitedReader(TextReader):
    @staticmethod
    def accepts_data(data: bytes) -> bool:
        return True

    def __init__(self, data: bytes, progress: Progress) -> None:
        _check_text_size(data)
        super().__init__(data, progress)

    def _parse_text(self, text: str, progress: Progress) -> Grid:
        if match := _SEPARATOR_LINE.match(text):  # Excel hides this line, so it does not count as a row.
            separator, text = match[1], _LINE_END.split(text, maxsplit=1)[1]
        else:
            separator = _detect_separator(text)
        chunks = _iter_line_chunks(text, _find_content_end(text, separator), scale_progress(progress, 0, 0.9))
        builder, field_counts = GridBuilder(), [0]
        for block in _iter_row_blocks(chain.from_iterable(chunks), separator):
            is_filled = list(map(any, block))
            rows = len(field_counts) + np.flatnonzero(is_filled)
            field_counts += map(len, block)
            if (max_width := max(map(len, block), default=0)) > _MAX_EXCEL_COLUMNS:
                check_size(column_count=max_width)
            for column, texts in enumerate(zip_longest(*compress(block, is_filled), fillvalue="")):
                if any(texts):
                    builder.add_text(column, rows, texts)
        grid = builder.build_grid(scale_progress(progress, 0.9, 1))
        return replace(grid, field_counts=np.array(field_counts)[grid.row_numbers], separator=separator)


def _create_csv_reader(lines: Iterator[str] | list[str], separator: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _detect_separator(text: str) -> str:
    """Return the separator that gives the most rows of `text` the same field count."""
    lines = [line for line in _LINE.findall(text[:100_000].replace("\0", "")) if line.strip()][:200]

    def score_separator(separator: str) -> float:
        rows = list(_create_csv_reader(lines, separator))
        widths = Counter(len(row) for row in rows if len(row) > 1)
        return max(widths.values(), default=0) / max(len(rows), 1)

    scores = {separator: score_separator(separator) for separator in _SEPARATORS}
    # Commas are common inside the fields of other files, so the comma must win by a margin.
    best = max(scores, key=lambda separator: scores[separator] - 0.1 * (separator == ","))
    if best == "," and _is_one_column(lines):
        return "\t"
    if scores[best] < 0.2 and len(lines) > 1 and all(re.fullmatch(r"[-+.\deE\s]+", line) for line in lines[1:]):
        widths = {len(line.split()) for line in lines}
        return " " if len(widths) == 1 and not all(map(parse_number_text, lines[1:])) and widths != {1} else "\t"
    return best if scores[best] >= 0.2 or best in "".join(lines[:1]) else "\t"


def _is_one_column(lines: list[str]) -> bool:
    """Return whether `lines` have commas only in values like `72,5` or `Lee, Ann`, and none in the header."""
    with_commas = [line.strip() for line in lines if "," in line]
    if not lines or "," in lines[0]:
        return False
    has_names = matches_topic(lines[0], "name") and all(map(_SURNAME_FIRST.fullmatch, with_commas))
    return bool(has_names) or all(map(_NUMBER_WITH_COMMA.fullmatch, with_commas))


def _find_content_end(text: str, separator: str) -> int:
    """Return the end offset of the last non-empty row. Excel saves formatted empty rows as bare separators."""
    for start in range(len(text) // _CHUNK_SIZE * _CHUNK_SIZE, -1, -_CHUNK_SIZE):
        if content := text[start : start + _CHUNK_SIZE].rstrip(separator + " \r\n\x1a"):
            line_end = _LINE_END.search(text, start + len(content))
            return line_end.end() if line_end else len(text)
    return 0


def _check_text_size(data: bytes) -> None:
    """Reject oversized `data` by counting separators and newlines, which is much faster than decoding and parsing."""
    separator = _detect_separator(data[:_CHUNK_SIZE].replace(b"\0", b"").decode("latin_1")).encode()
    row_count = cell_count = 0
    for start in range(0, len(data), _CHUNK_SIZE):
        chunk = data[start : start + _CHUNK_SIZE]
        if b'"' in chunk:  # Skip quoted fields. The alternating parts with more newlines are the unquoted ones.
            parts = chunk.split(b'"')
            chunk = max(b"".join(parts[::2]), b"".join(parts[1::2]), key=lambda side: side.count(b"\n"))
        if chunk.strip(separator + b" \r\n\0"):
            row_count += chunk.count(b"\n") or chunk.count(b"\r")
            cell_count += chunk.count(separator) if separator != b" " else 0
        check_size(row_count=row_count, cell_count=cell_count + row_count)


def _iter_line_chunks(text: str, end: int, progress: Progress) -> Iterator[list[str]]:
    start = 0
    while start < end:
        progress(start / end)
        line_end = _LINE_END.search(text, start + _CHUNK_SIZE, end)
        stop = line_end.end() if line_end else end
        if stop - start > 40 * _CHUNK_SIZE:
            raise InputError("The file has a line of over 10 million characters, so it is not a table.")
        chunk = text[start:stop].replace("\0", "")
        yield _LINE.findall(_TEXT_FORMULA.sub(r"\1\2", chunk) if '="' in chunk else chunk)
        start = stop


def _iter_row_blocks(lines: Iterator[str], separator: str) -> Iterator[list[list[str]]]:
    # An unclosed quote makes all later lines part of one field, which then ends with this sentinel.
    sentinel = ["\0"]
    reader, row_count, block_size = _create_csv_reader(chain(lines, sentinel), separator), 0, 50
    while True:
        block: list[list[str]] = []
        try:
            block.extend(islice(reader, block_size))
        except csv.Error:
            raise _create_quote_error(row_count + len(block) + 1) from None
        row_count += len(block)
        if block[-1] == sentinel:
            yield block[:-1]
            return
        if block[-1] and block[-1][-1].endswith("\0"):
            raise _create_quote_error(row_count)
        yield block
        block_size = min(max(CELLS_PER_BLOCK // max(1, *map(len, block)), 200), 4_000)


def _create_quote_error(row_number: int) -> InputError:
    return InputError(
        f'Row {format_number(row_number)} has a quotation mark (") that is never closed, or a cell longer than Excel '
        "allows. The file may be truncated. Correct that row and open it again."
    )
