"""Size limits for input files."""

from triway.common.errors import InputError
from triway.common.number_format import format_number

MAX_ROWS = 2_000_000
MAX_COLUMNS = 2_000
MAX_CELLS = 30_000_000
MAX_FILE_BYTES = 500_000_000
MAX_UNCOMPRESSED_BYTES = 2_000_000_000


def create_size_error(amount: str) -> InputError:
    return InputError(f"The file is too large: it has {amount}. Split it, or remove the rows and columns not needed.")


def check_size(row_count: int = 0, column_count: int = 0, cell_count: int = 0) -> None:
    for count, limit, unit in (
        (row_count, MAX_ROWS, "rows"),
        (column_count, MAX_COLUMNS, "columns"),
        (max(cell_count, row_count * column_count), MAX_CELLS, "cells"),
    ):
        if count > limit:
            raise create_size_error(f"more than the limit of {format_number(limit)} {unit}")
