"""A table view for frames of any length, with sorting, search and copying to Excel."""

from collections.abc import Collection, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from PySide6.QtCore import QItemSelectionModel, Qt, Signal
from PySide6.QtGui import QGuiApplication, QKeyEvent, QPaintEvent
from PySide6.QtWidgets import QFrame, QHeaderView, QLineEdit, QTableView

from triway.common.arrays import BoolArray, IndexArray
from triway.common.progress import Progress
from triway_desktop.tasks import LatestTaskRunner
from triway_desktop.widgets import layouts
from triway_desktop.widgets.clipboard import add_copy_actions, format_tsv
from triway_desktop.widgets.controls import make_field, paint_placeholder
from triway_desktop.widgets.frame_model import FormattedCells, FrameModel, Index, wrap_header
from triway_desktop.widgets.row_order import compute_row_order

WIDTH_SAMPLE_ROWS = 25
MAX_FITTED_COLUMNS = 60


class TableView(QTableView):
    row_changed = Signal()
    """Emitted when the current row changes."""
    max_column_width = 260

    def __init__(
        self, name: str, placeholder: str = "", model: FrameModel | None = None, *, select_rows: bool = False
    ) -> None:
        super().__init__(wordWrap=False)
        self.setTabKeyNavigation(False)
        self.setAccessibleName(name)
        self.frame_model, self.placeholder = model or FrameModel(), placeholder
        self.frame_model.setParent(self)
        self.setModel(self.frame_model)
        self._query, self._sort_runner, self._copy_runner = "", LatestTaskRunner(self), LatestTaskRunner(self)
        self._current_column = 0  # Qt resets the current index whenever the rows are reordered.
        if select_rows:
            self.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.setHorizontalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        self.verticalHeader().hide()
        self.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 10)
        header = self.horizontalHeader()
        # A header queries every row of a selected column, which would block "select all", so its selection is empty.
        header.setSelectionModel(QItemSelectionModel(self.frame_model, self))
        header.sectionPressed.disconnect()
        header.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        header.setSortIndicatorShown(True)
        header.setSortIndicatorClearable(True)
        header.sortIndicatorChanged.connect(self._update_row_order)
        add_copy_actions(self, lambda: self._copy_cells(self.get_selection_mask()), self._copy_all)

    def make_search_panel(self) -> QFrame:
        return layouts.make_panel(layouts.make_column(self.make_search_box(), (self, 1)))

    def make_search_box(self) -> QLineEdit:
        box = make_field(placeholder=self.tr("Search"), name=self.tr("Search {}").format(self.accessibleName()))
        box.setClearButtonEnabled(True)
        box.textChanged.connect(self._set_query)
        box.returnPressed.connect(self._focus_first_row)
        return box

    def _focus_first_row(self) -> None:
        self.setCurrentIndex(self.frame_model.index(0, self._current_column))
        self.setFocus()

    def _set_query(self, text: str) -> None:
        self._query = text.strip()
        self._update_row_order()

    def set_frame(self, frame: pd.DataFrame, percent_columns: Collection[str] = ()) -> None:
        self.set_cells(FormattedCells(frame, percent_columns))

    def set_cells(self, cells: FormattedCells) -> None:
        """Display `cells`, preserving the sort order, search query and current row."""
        frame = cells.frame
        previous, key, scroll_offset = self.frame_model.frame, self.current_key, self.verticalScrollBar().value()
        has_same_columns = previous.columns.equals(frame.columns)
        self.frame_model.set_cells(cells, self.frame_model.row_indices if previous.index.equals(frame.index) else None)
        self.verticalScrollBar().setValue(scroll_offset)
        if not has_same_columns:
            self._current_column = 0
            self.horizontalHeader().setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        self.horizontalHeader().setVisible(len(frame) > 0 or frame.shape[1] > 1)
        self._fit_columns(widen_only=has_same_columns)
        self.select_key(key, scroll=False)
        self._update_row_order()

    def _fit_columns(self, *, widen_only: bool) -> None:
        measure = self.fontMetrics().horizontalAdvance
        row_count = len(self.frame_model.row_indices)
        rows = {*range(min(row_count, WIDTH_SAMPLE_ROWS)), *range(0, row_count, row_count // WIDTH_SAMPLE_ROWS + 1)}
        for column, header in enumerate(self.frame_model.frame.columns[:MAX_FITTED_COLUMNS]):
            cell_width = max((measure(self.frame_model.get_text(row, column)[:80]) for row in rows), default=0)
            if column == 1 and self.frame_model.columnCount() > 5:  # Keeps the result column in view.
                cell_width = min(cell_width, self.window().width() // 8)
            header_width = max(map(measure, wrap_header(str(header)).split("\n")))
            width = max(cell_width + 22, round(header_width * 1.1) + 22, self.frame_model.get_min_width(column))
            width = min(width, self.max_column_width)
            self.setColumnWidth(column, max(width, self.columnWidth(column) if widen_only else 0))

    def _update_row_order(self) -> None:
        header = self.horizontalHeader()
        ascending = header.sortIndicatorOrder() == Qt.SortOrder.AscendingOrder
        frame = self.frame_model.frame.copy(deep=False)  # Copy-on-write isolates the worker from later edits.
        work = partial(compute_row_order, frame, self._query, header.sortIndicatorSection(), ascending)
        self._sort_runner.start(work, self._set_row_order)

    def _set_row_order(self, row_indices: IndexArray) -> None:
        if not np.array_equal(row_indices, self.frame_model.row_indices):
            key = self.current_key
            self.frame_model.set_cells(self.frame_model.cells, row_indices)
            self.select_key(key, scroll=False)

    @property
    def current_key(self) -> Any:
        """The frame's index label for the current row, or None."""
        current = self.currentIndex()
        return self.frame_model.get_key(current.row()) if current.isValid() else None

    @property
    def selected_keys(self) -> list[Any]:
        return list(self.frame_model.keys[self.get_selection_mask().any(axis=1)].tolist())

    def select_key(self, key: object, *, scroll: bool = True) -> None:
        """Make the row with the index label `key` current, or only emit `row_changed` if it is not displayed."""
        rows = np.empty(0) if key is None else np.flatnonzero(self.frame_model.keys == key)
        if len(rows):
            self.setAutoScroll(scroll)
            self.setCurrentIndex(self.frame_model.index(int(rows[0]), self._current_column))
            self.setAutoScroll(True)
        else:
            self.row_changed.emit()

    def currentChanged(self, current: Index, previous: Index) -> None:
        super().currentChanged(current, previous)
        if current.isValid():
            self._current_column = current.column()
        if current.row() != previous.row():
            self.row_changed.emit()

    def get_selection_mask(self) -> BoolArray:
        """Return a boolean array of shape (rows, columns), in display order, that is True for selected cells."""
        mask = np.zeros((self.frame_model.rowCount(), self.frame_model.columnCount()), bool)
        ranges = self.selectionModel().selection()
        for area in map(ranges.at, range(ranges.count())):
            mask[area.top() : area.bottom() + 1, area.left() : area.right() + 1] = True
        return mask

    def _copy_all(self) -> None:
        self._copy_cells(np.ones_like(self.get_selection_mask()))

    def _copy_cells(self, mask: BoolArray) -> None:
        cells, row_indices = self.frame_model.cells.copy(), self.frame_model.row_indices

        def iter_rows(progress: Progress) -> Iterator[Iterable[str]]:
            if mask.all():
                yield cells.frame.columns
            columns = np.flatnonzero(mask.any(axis=0)).tolist()
            for row in np.flatnonzero(mask.any(axis=1)).tolist():
                progress(0)
                row_index, row_mask = int(row_indices[row]), mask[row].tolist()
                yield [cells.get_text(row_index, column) if row_mask[column] else "" for column in columns]

        self._copy_runner.start(lambda progress: format_tsv(iter_rows(progress)), QGuiApplication.clipboard().setText)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.modifiers() == Qt.KeyboardModifier.AltModifier and event.key() in (Qt.Key.Key_Up, Qt.Key.Key_Down):
            order = Qt.SortOrder.AscendingOrder if event.key() == Qt.Key.Key_Up else Qt.SortOrder.DescendingOrder
            self.horizontalHeader().setSortIndicator(self.currentIndex().column(), order)
        else:
            super().keyPressEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if not len(self.frame_model.row_indices):
            text = self.tr("Nothing matches the search.") if len(self.frame_model.frame) else self.placeholder
            paint_placeholder(self.viewport(), text)
