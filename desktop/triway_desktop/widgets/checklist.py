"""An editable table of settings, with one row for each column of the user's data."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from PySide6.QtCore import QRectF, QSignalBlocker, Qt, QTimer
from PySide6.QtGui import QColor, QGuiApplication, QPainter, QPixmap
from PySide6.QtWidgets import (
    QComboBox,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTableWidget,
    QTableWidgetItem,
    QWidget,
)

from triway_desktop.theme import get_theme
from triway_desktop.widgets.clipboard import add_copy_actions, format_tsv
from triway_desktop.widgets.controls import format_tooltip
from triway_desktop.widgets.frame_model import ALIGN_LEFT, Index

MAX_COLUMN_WIDTH = 320
_DEFAULT_FLAGS = Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsSelectable
HISTOGRAM_WIDTH = 60
_CHOICES_ROLE, _HISTOGRAM_ROLE = Qt.ItemDataRole.UserRole, Qt.ItemDataRole.DecorationRole


class EditableCell(NamedTuple):
    """A cell edited as free text, or with a combo box if it has `choices`."""

    text: str
    choices: Sequence[str] = ()


class HistogramCell(NamedTuple):
    """A cell that shows a small histogram of `counts` beside `text`."""

    counts: Sequence[int]
    text: str


Cell = str | bool | EditableCell | HistogramCell


class _CellDelegate(QStyledItemDelegate):
    def initStyleOption(self, option: QStyleOptionViewItem, index: Index) -> None:
        super().initStyleOption(option, index)
        if index.column() == index.model().columnCount() - 1:
            option.textElideMode = Qt.TextElideMode.ElideRight  # The last column is a sentence, not a name.
        if index.flags() & Qt.ItemFlag.ItemIsEditable:
            option.palette.setColor(option.palette.ColorRole.Text, option.palette.link().color())
            option.text += "  ▾" if index.data(_CHOICES_ROLE) else ""

    def createEditor(self, parent: QWidget, option: QStyleOptionViewItem, index: Index) -> QWidget:
        if not index.data(_CHOICES_ROLE):
            return super().createEditor(parent, option, index)
        editor = QComboBox(parent)
        editor.addItems(index.data(_CHOICES_ROLE))
        editor.activated.connect(lambda: self.commitData.emit(editor))
        editor.activated.connect(lambda: self.closeEditor.emit(editor))
        QTimer.singleShot(0, editor, editor.showPopup)
        return editor


class Checklist(QTableWidget):
    """Calls `on_change(row_key, column_index, value)` after an edit, with a bool for a checkbox and otherwise text."""

    def __init__(self, name: str, headers: Sequence[str], on_change: Callable[[Any, int, Any], object]) -> None:
        super().__init__(0, len(headers))
        self.setAccessibleName(name)
        self._keys: list[Any] = []
        self._on_change = on_change
        self.setHorizontalHeaderLabels(headers)
        self.setItemDelegate(_CellDelegate(self))
        self.setWordWrap(False)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.setTabKeyNavigation(False)
        self.setSelectionMode(QTableWidget.SelectionMode.SingleSelection)
        self.setHorizontalScrollMode(QTableWidget.ScrollMode.ScrollPerPixel)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 10)
        self.horizontalHeader().setStretchLastSection(True)
        self.horizontalHeader().setHighlightSections(False)
        self.horizontalHeader().setDefaultAlignment(ALIGN_LEFT)
        self.itemChanged.connect(self._on_item_changed)
        self.itemClicked.connect(self._on_item_clicked)
        add_copy_actions(self, self._copy_selection, lambda: _copy_rows([headers, *self._format_rows()]))

    @property
    def current_key(self) -> Any:
        return self._keys[self.currentRow()] if self.currentRow() >= 0 else None

    def get_item(self, key: object, column: int) -> QTableWidgetItem | None:
        return self.item(self._keys.index(key), column)

    def set_rows(self, rows: Mapping[Any, Sequence[Cell]]) -> None:
        self._keys = list(rows)
        with QSignalBlocker(self):
            self.setRowCount(len(rows))
            for row, cells in enumerate(rows.values()):
                for column, cell in enumerate(cells):
                    if (item := self.item(row, column)) is None:
                        self.setItem(row, column, item := QTableWidgetItem())
                    _populate_item(item, cell)
        max_width = min(MAX_COLUMN_WIDTH, self.window().width() // 5)  # Keeps the checkboxes in view.
        for column in range(self.columnCount() - 1):
            self.resizeColumnToContents(column)
            self.setColumnWidth(column, min(self.columnWidth(column) + 14, max_width))

    def _copy_selection(self) -> None:
        _copy_rows([map(_format_item, self.selectedItems())])

    def _format_rows(self) -> list[list[str]]:
        columns = range(self.columnCount())
        return [[_format_item(self.item(row, column)) for column in columns] for row in range(self.rowCount())]

    def _on_item_clicked(self, item: QTableWidgetItem) -> None:
        if item.flags() & Qt.ItemFlag.ItemIsEditable:
            self.editItem(item)

    def _on_item_changed(self, item: QTableWidgetItem) -> None:
        is_checkable = item.flags() & Qt.ItemFlag.ItemIsUserCheckable
        value = item.checkState() == Qt.CheckState.Checked if is_checkable else item.text()
        self._on_change(self._keys[item.row()], item.column(), value)


def _populate_item(item: QTableWidgetItem, cell: Cell) -> None:
    text, choices, check_state, histogram, flags = "", None, None, None, _DEFAULT_FLAGS
    match cell:
        case bool():
            check_state = Qt.CheckState.Checked if cell else Qt.CheckState.Unchecked
            flags |= Qt.ItemFlag.ItemIsUserCheckable
        case EditableCell():
            text, choices = cell.text, list(cell.choices)
            flags |= Qt.ItemFlag.ItemIsEditable
        case HistogramCell():
            text, histogram = cell.text, _draw_histogram(cell.counts)
        case _:
            text = cell
    item.setFlags(flags)
    item.setText(text)
    item.setToolTip(format_tooltip(text))
    item.setData(_CHOICES_ROLE, choices)
    item.setData(_HISTOGRAM_ROLE, histogram)
    item.setData(Qt.ItemDataRole.CheckStateRole, check_state)


def _draw_histogram(counts: Sequence[int], height: int = 16, scale: int = 2) -> QPixmap:
    pixmap = QPixmap(HISTOGRAM_WIDTH * scale, height * scale)
    pixmap.setDevicePixelRatio(scale)
    pixmap.fill(Qt.GlobalColor.transparent)
    width, color = HISTOGRAM_WIDTH / max(len(counts), 6), QColor(get_theme().grey)
    with QPainter(pixmap) as painter:
        for index, count in enumerate(counts):
            bar_height = max(height * count / max(counts), count > 0)
            painter.fillRect(QRectF(index * width, height - bar_height, width - 1, bar_height), color)
    return pixmap


def _format_item(item: QTableWidgetItem | None) -> str:
    return "" if item is None else "✓" if item.checkState() == Qt.CheckState.Checked else item.text()


def _copy_rows(rows: Iterable[Iterable[str]]) -> None:
    QGuiApplication.clipboard().setText(format_tsv(rows))
