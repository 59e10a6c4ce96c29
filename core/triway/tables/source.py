"""An opened file or pasted text, which can be read repeatedly with different options."""

import hashlib
import os
import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from triway.common.errors import InputError, WorkbookPasswordError
from triway.common.progress import Progress, ignore_progress, iterate_with_progress, scale_progress
from triway.common.text_format import format_count, format_list, format_quoted_list
from triway.common.text_normalization import normalize_text
from triway.tables.grid import Grid
from triway.tables.options import ReadOptions, compute_digest
from triway.tables.readers import READERS, TEXT_READERS, file_formats
from triway.tables.readers.base import Reader
from triway.tables.table import Table
from triway.tables.table_builder import build_table

_DEFAULT_OPTIONS = ReadOptions()
_EXCEL_DEFAULT_PASSWORD = "VelvetSweatshop"
"""Excel encrypts some protected workbooks with this, and opens them without asking."""
_DOCUMENTATION_SHEET = re.compile(
    r"instruction|read ?me|\bnotes?\b|about|help|description|dictionary|codebook|legend|cover|guid[ea]|lookup"
)


class Source:
    """Holds a file's bytes and caches its grids. It keeps no file handle open."""

    sheets: tuple[str, ...] = ()
    is_locked = False
    """Whether the workbook is encrypted. `sheets` is empty until `unlock` succeeds."""

    def __init__(self, name: str, data: bytes, progress: Progress = ignore_progress, is_pasted: bool = False) -> None:
        self.name, self._data, self._is_pasted = name, data, is_pasted
        self._grids: dict[object, Grid] = {}
        self.is_locked = file_formats.is_encrypted(data)
        if self.is_locked:
            with suppress(WorkbookPasswordError):
                self.unlock(_EXCEL_DEFAULT_PASSWORD, progress)
        else:
            self._open_reader(data, progress)

    def _open_reader(self, data: bytes, progress: Progress) -> None:
        reader_types: Sequence[type[Reader]] = TEXT_READERS if self._is_pasted else READERS
        reader_type = next(candidate for candidate in reader_types if candidate.accepts_data(data))
        is_text = reader_type in TEXT_READERS
        if not self._is_pasted:
            file_formats.check_format(self.name, data, is_text=is_text)
        with file_formats.translate_parse_errors(self.name):
            self._reader = reader_type(data, progress)
        self.sheets, self.is_locked = tuple(self._reader.sheets), False
        if not (is_text or self.sheets):
            raise InputError(f'"{self.name}" has no worksheet.')

    @cached_property
    def sha256(self) -> str:
        return hashlib.sha256(self._data).hexdigest()

    def unlock(self, password: str, progress: Progress = ignore_progress) -> None:
        """Decrypt the workbook with `password`. Do nothing unless `is_locked`."""
        if self.is_locked:
            self._open_reader(file_formats.decrypt_workbook(self.name, self._data, password), progress)

    def read(self, options: ReadOptions = _DEFAULT_OPTIONS, progress: Progress = ignore_progress) -> Table:
        """Build the table under `options`. Ambiguities are listed in `Table.questions`, not raised."""
        load_fraction = 0 if self._grids else 0.7
        sheet, grid = self._load_grid(options, scale_progress(progress, 0, load_fraction))
        if not len(grid.row_numbers):
            raise InputError(f'The sheet "{sheet}" is empty.' if sheet else f'"{self.name}" is empty.')
        return build_table(grid, options, self.name, self.sha256, sheet, scale_progress(progress, load_fraction, 1))

    def _load_grid(self, options: ReadOptions, progress: Progress) -> tuple[str | None, Grid]:
        if self.is_locked:
            raise WorkbookPasswordError(f'"{self.name}" is password-protected.')
        if not self.sheets:
            options = replace(options, encoding="utf_8") if self._is_pasted else options
            if (key := (options.encoding, options.saved.encoding)) not in self._grids:
                self._grids = {key: self._reader.read_grid("", options, progress)}
            return None, self._grids[key]
        if options.sheet is None:
            return self._choose_sheet(options, progress)
        for sheet in self.sheets:
            if normalize_text(sheet) == normalize_text(str(options.sheet)):
                return sheet, self._load_sheet(sheet, options, progress)
        raise InputError(f'"{self.name}" has no sheet "{options.sheet}". It has {format_quoted_list(self.sheets, 10)}.')

    def _load_sheet(self, sheet: str, options: ReadOptions, progress: Progress) -> Grid:
        if sheet not in self._grids:
            with file_formats.translate_parse_errors(self.name):
                self._grids[sheet] = self._reader.read_grid(sheet, options, progress)
        return self._grids[sheet]

    def _choose_sheet(self, options: ReadOptions, progress: Progress) -> tuple[str, Grid]:
        """Load the sheet in `options.saved`, or else the first visible sheet with a third of the best score or more."""
        saved_sheets = [sheet for sheet in self.sheets if compute_digest([sheet]) == options.saved.sheet]
        names = [sheet for sheet, is_visible in self._reader.sheets.items() if is_visible] or self.sheets
        scores = {
            name: _score_sheet(name, self._load_sheet(name, options, sheet_progress))
            for name, sheet_progress in iterate_with_progress(progress, names)
        }
        candidates = [name for name in names if scores[name] >= max(scores.values()) / 3]
        first, *others = dict.fromkeys([*saved_sheets, *candidates])
        grid = self._load_sheet(first, options, ignore_progress)
        note = f'The sheet "{first}" was read. There is also a table on {format_quoted_list(others)}.'
        return first, replace(grid, notes=(note, *grid.notes)) if others else grid


def _score_sheet(name: str, grid: Grid) -> float:
    """Score how much tabular data `grid` holds. Single-cell rows count for little, and numbers count twice."""
    number_count = sum(int(np.count_nonzero(~np.isnan(cells.numbers))) for cells in grid.columns.values())
    score = float(np.where(grid.cell_counts > 1, grid.cell_counts, 0.1).sum()) + number_count
    score = score if len(grid.row_numbers) > 1 else len(grid.row_numbers) / 100
    return score / 100 if _DOCUMENTATION_SHEET.search(normalize_text(name)) else score


def open_source(path: str | os.PathLike[str], progress: Progress = ignore_progress) -> Source:
    progress(0)
    return Source(Path(path).name, file_formats.read_file(Path(path)), progress)


def open_pasted_text(text: str) -> Source:
    return Source("Pasted table", text.removeprefix("\ufeff").encode(errors="replace"), is_pasted=True)


def read_table(
    path: str | os.PathLike[str], sheet: str | None = None, *, password: str | None = None, **options: Any
) -> pd.DataFrame:
    """Read a spreadsheet or delimited text file into a typed DataFrame.

    Parameters
    ----------
    path : str or path-like
        The file to read.
    sheet : str, optional
        The sheet name. By default, the first visible sheet with a substantial table.
    password : str, optional
        The password of an encrypted workbook.
    **options
        Fields of `ReadOptions`, such as `header_row`, `missing`, `kinds`, `decimal` and `encoding`.

    Returns
    -------
    pandas.DataFrame
        One row per data row. Cells that cannot be parsed are NaN.

    Raises
    ------
    InputError
        If the file cannot be read, or is ambiguous and `options` does not resolve it.

    Warns
    -----
    UserWarning
        Once, listing unparsed cells, rows with misaligned fields and the encoding assumed for non-Unicode text.
    """
    if isinstance(options.get("missing"), str | int | float):
        options["missing"] = (options["missing"],)
    source = open_source(path)
    if password is not None:
        source.unlock(password)
    table = source.read(ReadOptions(sheet=sheet, **options))
    for question in table.questions:
        answers = [pair for answer in question.answers.values() for pair in answer.items()]
        keywords = " or ".join(f"{option}={value!r}" for option, value in answers[:4])
        raise InputError(f"{question.text} Pass {keywords}.")
    messages = list(table.warnings)
    if table.unparsed_cells:
        cells = format_list([f'{cell.address} ("{cell.text}")' for cell in table.unparsed_cells], 10)
        messages.append(f"{format_count(len(table.unparsed_cells), 'cell')} not understood and left blank: {cells}.")
    if messages:
        warnings.warn(f"{table.name}: {' '.join(messages)}", stacklevel=2)
    return table.frame
