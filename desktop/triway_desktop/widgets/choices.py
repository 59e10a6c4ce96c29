"""A combo box and a list of checkboxes."""

from collections.abc import Callable, Container, Iterable, Mapping
from typing import Any

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QPaintEvent
from PySide6.QtWidgets import QComboBox, QListWidget, QListWidgetItem, QStyle, QStyleOptionComboBox, QStylePainter

COMBO_PADDING = 36
MAX_VISIBLE_ROWS = 8


class ComboBox(QComboBox):
    """A combo box whose `options` map Python values to labels. Only user input triggers `on_select`."""

    def __init__(
        self,
        options: Mapping[Any, str] | None = None,
        on_select: Callable[[Any], object] | None = None,
        *,
        value: object = None,
        name: str = "",
        min_chars: int = 12,
    ) -> None:
        super().__init__(minimumContentsLength=min_chars)
        self.setAccessibleName(name)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self._values: list[Any] = []
        self.set_options(options or {}, value)
        if on_select:
            self.activated.connect(lambda _: on_select(self.value))

    def set_options(self, options: Mapping[Any, str], current: object = None) -> None:
        self._values = list(options)
        self.clear()
        self.addItems(list(options.values()))
        self.view().setMinimumWidth(min(self.view().sizeHintForColumn(0) + 30, 640))
        self.value = current

    @property
    def value(self) -> Any:
        return self._values[self.currentIndex()] if self._values else None

    @value.setter
    def value(self, value: object) -> None:
        self.setCurrentIndex(self._values.index(value) if value in self._values else 0)

    def paintEvent(self, event: QPaintEvent) -> None:
        """Elide long text, which Qt would clip in the middle of a character."""
        self.initStyleOption(option := QStyleOptionComboBox())
        text_width = self.width() - COMBO_PADDING
        option.currentText = self.fontMetrics().elidedText(option.currentText, Qt.TextElideMode.ElideMiddle, text_width)
        painter = QStylePainter(self)
        painter.drawComplexControl(QStyle.ComplexControl.CC_ComboBox, option)
        painter.drawControl(QStyle.ControlElement.CE_ComboBoxLabel, option)
        painter.end()


class CheckBoxList(QListWidget):
    def __init__(self, names: Iterable[str], checked: Container[str] = ()) -> None:
        super().__init__()
        self.setUniformItemSizes(True)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._names = list(names)
        for name in self._names:
            state = Qt.CheckState.Checked if name in checked else Qt.CheckState.Unchecked
            QListWidgetItem(name, self).setCheckState(state)

    def sizeHint(self) -> QSize:
        row_count = min(self.count(), MAX_VISIBLE_ROWS)
        return QSize(super().sizeHint().width(), row_count * self.sizeHintForRow(0) + 2 * self.frameWidth())

    @property
    def checked_indices(self) -> list[int]:
        return [row for row in range(self.count()) if self.item(row).checkState() == Qt.CheckState.Checked]

    @property
    def checked_names(self) -> list[str]:
        return [self._names[index] for index in self.checked_indices]


def to_options(names: Iterable[str]) -> dict[Any, str]:
    return {name: name for name in names}
