"""Factories for layouts and containers with consistent spacing."""

from collections.abc import Iterable, Mapping

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import (
    QBoxLayout,
    QFormLayout,
    QFrame,
    QHBoxLayout,
    QLayout,
    QScrollArea,
    QSplitter,
    QStackedWidget,
    QTabWidget,
    QVBoxLayout,
    QWidget,
)

from triway_desktop.widgets.controls import make_label

SPACING = 10
STRETCH = None
LayoutItem = QWidget | QLayout | None | tuple[QWidget | QLayout, int]
"""A widget, a layout, `STRETCH`, or a pair of a widget or layout and its stretch factor."""
Pages = Mapping[str, QWidget | QLayout]


class PageStack(QStackedWidget):
    """A stacked widget whose minimum size is that of the current page, not of the largest."""

    def __init__(self) -> None:
        super().__init__()
        self.currentChanged.connect(self.updateGeometry)

    def minimumSizeHint(self) -> QSize:
        return page.minimumSizeHint() if (page := self.currentWidget()) else QSize()

    def hasHeightForWidth(self) -> bool:
        return False

    def heightForWidth(self, width: int) -> int:
        return 0


def _add_items(layout: QBoxLayout, items: Iterable[LayoutItem], spacing: int, margin: int) -> None:
    layout.setSpacing(spacing)
    layout.setContentsMargins(margin, margin, margin, margin)
    for item in items:
        child, stretch = item if isinstance(item, tuple) else (item, 0)
        if child is STRETCH:
            layout.addStretch(1)
        elif isinstance(child, QLayout):
            layout.addLayout(child, stretch)
        else:
            layout.addWidget(child, stretch)


def make_row(*items: LayoutItem, spacing: int = SPACING, margin: int = 0) -> QHBoxLayout:
    _add_items(layout := QHBoxLayout(), items, spacing, margin)
    return layout


def make_column(*items: LayoutItem, spacing: int = SPACING, margin: int = 0) -> QVBoxLayout:
    _add_items(layout := QVBoxLayout(), items, spacing, margin)
    return layout


def make_form(fields: Mapping[str, QWidget], *, stacked: bool = False) -> QFormLayout:
    layout = QFormLayout(fieldGrowthPolicy=QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setHorizontalSpacing(SPACING)
    layout.setVerticalSpacing(4 if stacked else 8)
    if stacked:
        layout.setRowWrapPolicy(QFormLayout.RowWrapPolicy.WrapAllRows)
    for name, widget in fields.items():
        add_field(layout, name, widget)
    return layout


def add_field(layout: QFormLayout, name: str, widget: QWidget) -> None:
    widget.setAccessibleName(name or widget.accessibleName())
    if name:
        layout.addRow(make_label(name, wrap=False), widget)
    else:
        layout.addRow(widget)


def make_panel(layout: QLayout, role: str = "clear") -> QFrame:
    widget = QFrame()
    widget.setProperty("role", role)
    widget.setLayout(layout)
    return widget


def make_card(*items: LayoutItem) -> QFrame:
    return make_panel(make_column(*items, margin=12, spacing=8), "card")


def make_scroll_area(layout: QLayout) -> QScrollArea:
    area = QScrollArea(widgetResizable=True)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    area.setWidget(make_panel(layout))
    return area


def make_splitter(left: QWidget, right: QWidget, ratio: tuple[int, int] = (3, 2)) -> QSplitter:
    splitter = QSplitter(childrenCollapsible=False, handleWidth=SPACING)
    for index, widget in enumerate((left, right)):
        splitter.addWidget(widget)
        splitter.setStretchFactor(index, 1)
    splitter.setSizes([weight * 1000 for weight in ratio])
    return splitter


def make_tabs(name: str, pages: Pages) -> QTabWidget:
    widget = QTabWidget(usesScrollButtons=False)
    widget.setAccessibleName(name)
    widget.tabBar().setAccessibleName(name)
    for title, page in pages.items():
        layout = make_column((page, 1))
        layout.setContentsMargins(0, 8, 0, 0)
        widget.addTab(make_panel(layout), title)
    return widget


def make_side_card(layout: QLayout, width: int) -> QFrame:
    """Create a scrollable card, `width` pixels wide, for the settings beside a page's main table."""
    widget = make_card(make_scroll_area(layout))
    widget.setFixedWidth(width)
    return widget
