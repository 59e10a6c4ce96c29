"""Normalize and measure the cell addresses in a chunk of an xlsx sheet's XML."""

import re
from itertools import islice

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from triway.common.arrays import BoolArray
from triway.tables.grid import parse_address, to_column_letter

ATTRIBUTE = re.compile(rb"""([\w:]+)=["']([^"']*)""")
_TAG = re.compile(rb"<(row|c)(?=[\s>/])([^>]*)>")
_ADDRESS_PREFIX = b' r="'
_MAX_ADDRESS_LENGTH = len("XFD1048576")


class AddressInserter:
    """Makes the address the first attribute of each row and cell, as Excel does. Other writers move or omit it."""

    def __init__(self) -> None:
        self._row = self._column = 0
        self._is_needed = False

    def __call__(self, chunk: bytes) -> bytes:
        if not self._is_needed:
            first = list(islice(_TAG.finditer(chunk, 0, 50_000), 20))
            has_standard_cells = (_slice_cell_tags(chunk, len(_ADDRESS_PREFIX)) == list(_ADDRESS_PREFIX)).all()
            self._is_needed = not (has_standard_cells and all(tag[2].startswith(_ADDRESS_PREFIX) for tag in first))
        return _TAG.sub(self._rewrite_tag, chunk) if self._is_needed else chunk

    def _rewrite_tag(self, tag: re.Match[bytes]) -> bytes:
        attributes = dict(ATTRIBUTE.findall(tag[2]))
        address = attributes.pop(b"r", b"").decode()
        if tag[1] == b"row":
            self._row, self._column = int(address or self._row + 1), -1
            address = str(self._row)
        else:
            self._row, self._column = parse_address(address) if address else (self._row, self._column + 1)
            address = f"{to_column_letter(self._column)}{self._row}"
        rest = b"".join(b' %b="%b"' % pair for pair in attributes.items()) + b"/" * tag[2].endswith(b"/")
        return b'<%b r="%b"%b>' % (tag[1], address.encode(), rest)


def find_byte_pairs(chunk: bytes, pair: bytes) -> BoolArray:
    """Return a mask of the offsets of `pair` in `chunk`. Counting it is several times faster than `bytes.count`."""
    codes = np.frombuffer(chunk, np.uint8)
    is_match: BoolArray = (codes[:-1] == pair[0]) & (codes[1:] == pair[1])
    return is_match


def _slice_cell_tags(chunk: bytes, length: int) -> np.ndarray:
    """Return the `length` bytes that follow the name of each cell tag in `chunk`, one tag to a row."""
    padded = chunk + bytes(length + 2)
    windows = sliding_window_view(np.frombuffer(padded, np.uint8), length)
    tags = windows[np.flatnonzero(find_byte_pairs(padded, b"<c")) + 2]
    return tags[np.isin(tags[:, 0], list(b" \t\r\n>/"))]


def find_max_address(chunk: bytes) -> tuple[int, int]:
    """Return the highest row number and column index of the cells in `chunk`, which may be in any order."""
    addresses = _slice_cell_tags(chunk, len(_ADDRESS_PREFIX) + _MAX_ADDRESS_LENGTH + 1)[:, len(_ADDRESS_PREFIX) :]
    rows, columns = np.zeros((2, len(addresses)), np.int64)
    is_open = np.ones(len(addresses), bool)
    for codes in addresses.T.astype(np.int64):
        if not (is_open := is_open & (codes != ord('"'))).any():
            return int(rows.max(initial=0)), int(columns.max(initial=1)) - 1
        is_letter = codes > ord("9")
        columns = np.where(is_open & is_letter, 26 * columns + codes % 32, columns)
        rows = np.where(is_open & ~is_letter, 10 * rows + codes - ord("0"), rows)
    raise ValueError(f"A cell address is longer than {_MAX_ADDRESS_LENGTH} characters.")
