"""A Qt table model over a DataFrame. Cells are formatted lazily, and rows are ordered by an array of indices."""

from collections.abc import Callable, Collection
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from PySide6.QtCore import QAbstractTableModel, QDate, QLocale, QModelIndex, QPersistentModelIndex, Qt, QTime

from triway.common.arrays import IndexArray
from triway.common.frames import has_large_values, infer_decimals
from triway.common.number_format import format_for_editing, format_number
from triway.common.text_format import truncate_middle
from triway.views.status_colors import STATUS_COLORS
from triway_desktop.theme import blend_color, get_theme
from triway_desktop.widgets.controls import format_tooltip

Index = QModelIndex | QPersistentModelIndex
Role = Qt.ItemDataRole
DISPLAY, ALIGNMENT = Role.DisplayRole, Role.TextAlignmentRole
BACKGROUND, TOOLTIP = Role.BackgroundRole, Role.ToolTipRole
ALIGN_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
ALIGN_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
NO_PARENT = QModelIndex()
TOOLTIP_THRESHOLD = 24
WRAP_THRESHOLD, MAX_HEADER_LENGTH = 13, 44


def _format_datetime(value: np.datetime64) -> str:
    if np.isnat(value):
        return ""
    timestamp = pd.Timestamp(value)
    date = QLocale().toString(QDate(timestamp.year, timestamp.month, timestamp.day), "d MMM yyyy")
    time = QTime(timestamp.hour, timestamp.minute, timestamp.second)
    return date if timestamp == timestamp.normalize() else f"{date} {time.toString()}"


def _create_formatter(cells: pd.Series, is_percent: bool) -> Callable[[Any], str]:
    if cells.dtype.kind == "M":
        return _format_datetime
    if cells.dtype.kind not in "fi":
        return lambda value: format_for_editing(value) if isinstance(value, float) else str(value)
    if is_percent:
        return partial(format_number, spec=".0%" if infer_decimals(100 * cells) == 0 else ".1%")
    decimals = infer_decimals(cells)
    return partial(format_number, spec=".4g" if decimals is None else f"{',' * has_large_values(cells)}.{decimals}f")


class FormattedCells:
    def __init__(self, frame: pd.DataFrame, percent_columns: Collection[str] = ()) -> None:
        self.frame, self._percent_columns = frame, percent_columns
        self._column_cache: dict[int, tuple[Any, Callable[[Any], str]]] = {}

    def copy(self) -> FormattedCells:
        """Return a copy that shares no mutable state, for use on a worker thread."""
        return FormattedCells(self.frame.copy(deep=False), self._percent_columns)

    def warm_cache(self) -> FormattedCells:
        """Create every column's formatter and return `self`. This scans all rows, so call it on a worker thread."""
        for column in range(self.frame.shape[1] if len(self.frame) else 0):
            self.get_text(0, column)
        return self

    def get_text(self, row: int, column: int) -> str:
        if column not in self._column_cache:
            cells = self.frame.iloc[:, column]
            formatter = _create_formatter(cells, cells.name in self._percent_columns)
            self._column_cache[column] = np.asarray(cells), formatter
        values, formatter = self._column_cache[column]
        return formatter(values[row])


def wrap_header(header: str) -> str:
    """Break a long `header` at the space nearest its middle, so that its column stays narrow."""
    if header.count("\n") == 1:
        return "\n".join(truncate_middle(line, MAX_HEADER_LENGTH // 2) for line in header.split("\n"))
    header = truncate_middle(header, MAX_HEADER_LENGTH)
    spaces = [index for index, character in enumerate(header) if character == " "]
    if len(header) <= WRAP_THRESHOLD or not spaces:
        return header
    index = min(spaces, key=lambda index: abs(2 * index - len(header)))
    return f"{header[:index]}\n{header[index + 1 :]}"


class FrameModel(QAbstractTableModel):
    def __init__(self) -> None:
        super().__init__()
        self.cells, self.row_indices = FormattedCells(pd.DataFrame()), np.empty(0, dtype=np.intp)
        self._dtype_kinds: list[str] = []

    @property
    def frame(self) -> pd.DataFrame:
        return self.cells.frame

    @property
    def keys(self) -> pd.Index:
        """The frame's index labels for the displayed rows, in display order."""
        return self.frame.index[self.row_indices]

    def set_cells(self, cells: FormattedCells, row_indices: IndexArray | None = None) -> None:
        self.beginResetModel()
        self.cells, self.row_indices = cells, np.arange(len(cells.frame)) if row_indices is None else row_indices
        dtypes = cells.frame.dtypes
        self._dtype_kinds = ["C" if isinstance(dtype, pd.CategoricalDtype) else dtype.kind for dtype in dtypes]
        self.endResetModel()

    def get_key(self, row: int) -> Any:
        """Return the frame's index label for the displayed `row`."""
        return self.frame.index[self.row_indices[row]]

    def get_text(self, row: int, column: int) -> str:
        return self.cells.get_text(self.row_indices[row], column)

    def get_min_width(self, column: int) -> int:
        return 0

    def rowCount(self, parent: Index = NO_PARENT) -> int:
        return len(self.row_indices)

    def columnCount(self, parent: Index = NO_PARENT) -> int:
        return len(self._dtype_kinds)

    def data(self, index: Index, role: int = DISPLAY) -> Any:
        if role == DISPLAY:
            return self.get_text(index.row(), index.column())
        if role == ALIGNMENT:
            return ALIGN_RIGHT if self._dtype_kinds[index.column()] in "fi" else ALIGN_LEFT
        if role == BACKGROUND and self._dtype_kinds[index.column()] == "C":
            color, theme = STATUS_COLORS.get(self.get_text(index.row(), index.column())), get_theme()
            return blend_color(getattr(theme, color), theme, 0.22) if color else None
        if role == TOOLTIP and len(text := self.get_text(index.row(), index.column())) > TOOLTIP_THRESHOLD:
            return format_tooltip(text)
        return None

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = DISPLAY) -> Any:
        if orientation != Qt.Orientation.Horizontal or section >= len(self._dtype_kinds):
            return None
        if role == ALIGNMENT:
            return ALIGN_RIGHT if self._dtype_kinds[section] in "fi" else ALIGN_LEFT
        header = str(self.frame.columns[section])
        return wrap_header(header) if role == DISPLAY else format_tooltip(header) if role == TOOLTIP else None
