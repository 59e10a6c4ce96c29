"""The `Reader` interface, and the helpers that its implementations share."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import replace

import numpy as np

from triway.common.progress import Progress, ignore_progress
from triway.tables.grid import CELLS_PER_BLOCK, Grid, GridBuilder, MergedRange
from triway.tables.limits import check_size
from triway.tables.options import ReadOptions
from triway.tables.readers.cell_formats import DEFAULT_FORMAT, CellFormat, SheetFormatting, TextRuns
from triway.tables.readers.encodings import decode_text


class Reader(ABC):
    """Reads one file format."""

    sheets: dict[str, bool]
    """Whether each sheet is visible, by name. A text file has none."""

    @staticmethod
    @abstractmethod
    def accepts_data(data: bytes) -> bool:
        """Return whether `data` has the signature of this format."""

    @abstractmethod
    def __init__(self, data: bytes, progress: Progress) -> None:
        """Open `data` and set `sheets`."""

    @abstractmethod
    def read_grid(self, sheet: str, options: ReadOptions, progress: Progress) -> Grid:
        """Return the cells of `sheet`. A text format ignores `sheet`, and takes its encoding from `options`."""


class TextReader(Reader):
    """A format that is decoded to text before it is parsed."""

    def __init__(self, data: bytes, progress: Progress) -> None:
        self.sheets, self._data = {}, data

    def read_grid(self, sheet: str, options: ReadOptions, progress: Progress) -> Grid:
        text, warnings, question = decode_text(self._data, options)
        return replace(self._parse_text(text, progress), warnings=warnings, encoding_question=question)

    @abstractmethod
    def _parse_text(self, text: str, progress: Progress) -> Grid: ...


class SinglePassReader(Reader):
    """A format that stores all sheets in one XML document, which is parsed on opening."""

    def __init__(self, data: bytes, progress: Progress) -> None:
        builders = self._parse_sheets(data, progress)
        self.sheets = {name: builder.is_visible for name, builder in builders.items()}
        self._grids = {name: builder.build_grid() for name, builder in builders.items()}

    def read_grid(self, sheet: str, options: ReadOptions, progress: Progress) -> Grid:
        return self._grids[sheet]

    @abstractmethod
    def _parse_sheets(self, data: bytes, progress: Progress) -> dict[str, SheetBuilder]: ...


class SheetBuilder:
    def __init__(self, is_visible: bool = True) -> None:
        self.is_visible, self.formatting = is_visible, SheetFormatting()
        self._builder = GridBuilder()
        self._pending: defaultdict[int, tuple[list[int], list[object]]] = defaultdict(lambda: ([], []))
        self._cell_count = 0

    def set_cell(self, row: int, column: int, value: object, cell_format: CellFormat = DEFAULT_FORMAT) -> None:
        rows, values = self._pending[column]
        rows.append(row)
        values.append(value)
        if cell_format != DEFAULT_FORMAT:
            self.formatting.formatted_rows[cell_format, column].append(row)
        self._cell_count += 1
        if not self._cell_count % CELLS_PER_BLOCK:
            self._flush_rows()

    def set_rich_text(self, row: int, column: int, runs: TextRuns, cell_format: CellFormat = DEFAULT_FORMAT) -> None:
        self.set_cell(row, column, "".join(text for text, _ in runs), cell_format)
        if any(is_struck is not None for _, is_struck in runs):
            self.formatting.runs[row, column] = runs

    def merge_cells(self, top: int, left: int, height: int, width: int) -> None:
        if height > 1 or width > 1:
            self.formatting.merges.append(MergedRange(top, left, top + height - 1, left + width - 1))

    def _flush_rows(self) -> None:
        check_size(cell_count=self._cell_count)
        for column, (rows, values) in self._pending.items():
            check_size(row_count=max(rows))
            self._builder.add_values(column, np.array(rows), values)
        self._pending.clear()

    def build_grid(self) -> Grid:
        self._flush_rows()
        return self.formatting.apply_to(self._builder.build_grid(ignore_progress))


def start_thread[T](function: Callable[..., T], *arguments: object) -> Future[T]:
    """Run the blocking `function` on a thread, which is abandoned if the user cancels."""
    pool = ThreadPoolExecutor(1)
    future = pool.submit(function, *arguments)
    pool.shutdown(wait=False)
    return future


def wait_for_result[T](future: Future[T], byte_count: int, progress: Progress) -> T:
    """Return the result of `future`, estimating `progress` from `byte_count`. Any failure raises ValueError."""
    elapsed, expected = 0.0, 0.1 + byte_count / 3e7
    while not wait([future], 0.05).done:
        elapsed += 0.05
        progress(elapsed / (elapsed + expected))
    if error := future.exception():  # Corrupt input can raise any exception, including a Rust panic.
        raise ValueError(str(error)) from error
    return future.result()
