"""The score grid's table view, with Excel's keyboard navigation and paste behavior."""

import csv
import io
from collections.abc import Callable, Collection
from itertools import zip_longest
from typing import TypeGuard

import numpy as np
import pandas as pd
from PySide6.QtCore import QEvent, QItemSelectionModel, QObject, Qt
from PySide6.QtGui import QColor, QGuiApplication, QKeyEvent, QKeySequence, QPainter
from PySide6.QtWidgets import QAbstractItemDelegate, QLineEdit, QStyledItemDelegate, QStyleOptionViewItem

from triway.common.arrays import BoolArray
from triway.common.number_format import format_number
from triway_desktop.selection.score_grid.model import CellBlock, ScoreCells, ScoreModel
from triway_desktop.theme import get_theme
from triway_desktop.widgets.frame_model import ALIGN_LEFT, Index, Role
from triway_desktop.widgets.table import TableView

Key = Qt.Key
_ENTER_KEYS, _TAB_KEYS = (Key.Key_Return, Key.Key_Enter), (Key.Key_Tab, Key.Key_Backtab)
_KEY_OFFSETS = {
    **dict.fromkeys((*_ENTER_KEYS, Key.Key_Down), (1, 0)),
    Key.Key_Up: (-1, 0),
    **dict.fromkeys((Key.Key_Tab, Key.Key_Right), (0, 1)),
    **dict.fromkeys((Key.Key_Backtab, Key.Key_Left), (0, -1)),
}


def _is_key_press(event: QEvent, keys: Collection[int]) -> TypeGuard[QKeyEvent]:
    return isinstance(event, QKeyEvent) and event.type() == QEvent.Type.KeyPress and event.key() in keys


class _ScoreDelegate(QStyledItemDelegate):
    """Paints a cell's annotation, such as its previous score, beside the current score."""

    def __init__(self, grid: ScoreGrid) -> None:
        super().__init__(grid)
        self._grid = grid

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        super().paint(painter, option, index)
        painter.setPen(QColor(get_theme().muted))
        painter.drawText(option.rect.adjusted(6, 0, 0, 0), ALIGN_LEFT, index.data(Role.UserRole) or "")

    def eventFilter(self, editor: QObject, event: QEvent) -> bool:
        """Commit the edit and move on Enter, Tab or an arrow key. After F2, Left and Right move the caret instead.

        The current cell also moves after a rejected score. Otherwise later scores would go to the wrong candidates.
        """
        caret_keys = () if self._grid.is_overwriting else (Key.Key_Left, Key.Key_Right)
        if _is_key_press(event, _KEY_OFFSETS.keys() - caret_keys) and isinstance(editor, QLineEdit):
            self.commitData.emit(editor)
            self.closeEditor.emit(editor, QAbstractItemDelegate.EndEditHint.NoHint)
            self._grid.move_current_cell(event)
            return True
        return super().eventFilter(editor, event)


class ScoreGrid(TableView):
    """A table of editable scores. `on_edit` receives each typed or pasted `CellBlock`."""

    def __init__(self, name: str, on_edit: Callable[[CellBlock], object], show_error: Callable[[str], object]) -> None:
        self.score_model = ScoreModel()
        super().__init__(name, model=self.score_model)
        self._on_edit, self._show_error = on_edit, show_error
        self._reset_navigation()
        self.verticalHeader().show()  # It shows the IDs, so they stay visible during horizontal scrolling.
        self.verticalHeader().setSelectionModel(QItemSelectionModel(self.score_model, self))
        self.setItemDelegate(_ScoreDelegate(self))
        self.score_model.edited.connect(on_edit)
        self.score_model.modelReset.connect(self._reset_navigation)
        self.pressed.connect(self._reset_navigation)
        self.horizontalHeader().sectionPressed.connect(lambda: self.setFocus())  # Commits an edit before sorting.

    @property
    def cells(self) -> ScoreCells:
        assert isinstance(self.score_model.cells, ScoreCells)
        return self.score_model.cells

    def _reset_navigation(self) -> None:
        """Reset the state that is kept while the user types from cell to cell."""
        self._tab_start_column: int | None = None
        self.is_overwriting = self._is_out_of_bounds = False

    def move_current_cell(self, event: QKeyEvent) -> None:
        """Move by the key in `event`. Tab wraps at the last column, and Enter returns to where the tabs began."""
        key, current = Key(event.key()), self.currentIndex()
        is_backward = key in _ENTER_KEYS and event.modifiers() & Qt.KeyboardModifier.ShiftModifier
        row_offset, column_offset = _KEY_OFFSETS[Key.Key_Up if is_backward else key]
        row, column = current.row() + row_offset, current.column() + column_offset
        if key in _ENTER_KEYS and self._tab_start_column is not None:
            column = self._tab_start_column
        if key != Key.Key_Tab:
            self._tab_start_column = None
        elif self._tab_start_column is None:
            self._tab_start_column = current.column()
        first_column, column_count = self.cells.first_score_column, self.score_model.columnCount()
        if key in _TAB_KEYS and not first_column <= column < column_count:
            next_row = row + (column >= column_count)
            row, column = (row - 1, column_count - 1) if column_offset < 0 else (next_row, first_column)
        target = self.score_model.index(row, column)
        self._is_out_of_bounds = not target.isValid() or (column_offset < 0 and column < first_column)
        if not self._is_out_of_bounds:
            self.selectionModel().setCurrentIndex(target, QItemSelectionModel.SelectionFlag.ClearAndSelect)

    def event(self, event: QEvent) -> bool:
        if _is_key_press(event, _TAB_KEYS) and self.currentIndex().isValid():
            if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
                return self.focusNextPrevChild(event.key() == Key.Key_Tab)
            self.move_current_cell(event)
            return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        is_printable = bool(event.text().strip()) and event.text().isprintable()
        if not self.currentIndex().isValid():
            super().keyPressEvent(event)
        elif event.matches(QKeySequence.StandardKey.Paste):
            self._paste_cells()
        elif event.key() in (Key.Key_Delete, Key.Key_Backspace):
            self._fill_cells(self.get_selection_mask(), [[""]])
        elif event.key() in _ENTER_KEYS:
            self.move_current_cell(event)
        elif is_printable and self._is_out_of_bounds:  # Further input would overwrite the score just entered.
            self._show_error(self.tr("There is no next cell, so that was not entered. Click the cell that you mean."))
        else:
            if not is_printable and event.key() != Key.Key_Shift:
                self._reset_navigation()
            self.is_overwriting = is_printable
            super().keyPressEvent(event)

    def _paste_cells(self) -> None:
        """Paste the clipboard: tiled over a selection that is a multiple of its shape, otherwise at its own size."""
        lines = [line or [""] for line in csv.reader(io.StringIO(QGuiApplication.clipboard().text()), "excel-tab")]
        target_mask = self.get_selection_mask()
        rows, columns = np.flatnonzero(target_mask.any(axis=1)), np.flatnonzero(target_mask.any(axis=0))
        if not (lines and len(rows)):
            return
        height, width = len(lines), max(map(len, lines))
        if len(rows) % height or len(columns) % width:
            target_mask = np.zeros_like(target_mask)
            target_mask[rows[0] : rows[0] + height, columns[0] : columns[0] + width] = True
        if height * width == 1 or (target_mask.sum() >= height * width and columns[0] >= self.cells.first_score_column):
            self._fill_cells(target_mask, lines)
        else:
            text = self.tr("A block of {} by {} cells does not fit the score cells from here, so nothing was pasted.")
            self._show_error(text.format(format_number(height), format_number(width)))

    def _fill_cells(self, target_mask: BoolArray, lines: list[list[str]]) -> None:
        """Tile `lines` (rows of text) over the score cells in `target_mask`, and submit them as one edit."""
        candidate_ids, texts = self.score_model.keys, {}
        copied_columns = list(zip_longest(*lines, fillvalue=""))
        for offset, column in enumerate(np.flatnonzero(target_mask.any(axis=0)).tolist()):
            if criterion := self.cells.get_criterion(column):
                target_ids = candidate_ids[target_mask[:, column]]
                values = np.array(copied_columns[offset % len(copied_columns)], dtype=object)
                texts[criterion] = pd.Series(values[np.arange(len(target_ids)) % len(values)], target_ids, dtype=object)
        if texts:
            self._on_edit(CellBlock(texts))
