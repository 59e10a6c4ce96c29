"""Tiles of headline counts, and a list of name-value pairs."""

from collections.abc import Mapping, Sequence
from itertools import chain

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QGridLayout, QLabel, QWidget

from triway.common.number_format import format_number
from triway_desktop.widgets.controls import make_label
from triway_desktop.widgets.layouts import STRETCH, make_panel, make_row


class CountTiles(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._names: list[str] = []
        self._count_labels: list[QLabel] = []
        self._layout = make_row()
        self.setLayout(self._layout)

    def _rebuild_tiles(self, names: Sequence[str]) -> None:
        for old_label in self._count_labels:
            if tile := old_label.parentWidget():
                tile.hide()
                tile.deleteLater()
        self._names, self._count_labels = list(names), [make_label(role="title", wrap=False) for _ in names]
        for name, label in zip(names, self._count_labels, strict=True):
            row = make_row(label, make_label(name, "muted", wrap=False), STRETCH, margin=9)
            self._layout.addWidget(make_panel(row, "card"), 1)

    def show_counts(self, counts: Mapping[str, int]) -> None:
        if list(counts) != self._names:
            self._rebuild_tiles(list(counts))
        for label, count in zip(self._count_labels, counts.values(), strict=True):
            label.setText(format_number(int(count)))


class PropertyList(QWidget):
    """Name-value pairs, with each value beside its name or, if `stacked`, below it."""

    def __init__(self, *, stacked: bool = False) -> None:
        super().__init__()
        self._is_stacked = stacked
        self._labels: list[QLabel] = []
        self._grid = QGridLayout(self)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._grid.setHorizontalSpacing(14)
        self._grid.setVerticalSpacing(1 if stacked else 6)
        self._grid.setColumnStretch(0 if stacked else 1, 1)

    def show_properties(self, properties: Mapping[str, object]) -> None:
        parts = chain.from_iterable(properties.items())
        texts = [format_number(part) if isinstance(part, int) else str(part) for part in parts]
        for index in range(len(self._labels), len(texts)):
            is_value = index % 2 == 1
            self._labels.append(make_label(role="" if is_value else "muted", wrap=is_value or self._is_stacked))
            self._labels[-1].setAlignment(Qt.AlignmentFlag.AlignTop)
            self._labels[-1].setContentsMargins(0, 0, 0, 7 if is_value and self._is_stacked else 0)
            self._grid.addWidget(self._labels[-1], *((index, 0) if self._is_stacked else divmod(index, 2)))
        for index, widget in enumerate(self._labels):
            widget.setText(texts[index] if index < len(texts) else "")
            widget.setVisible(index < len(texts))
