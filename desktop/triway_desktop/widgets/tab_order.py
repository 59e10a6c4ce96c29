"""Tab order that follows the layout. Qt's default is the order in which widgets were added."""

from collections.abc import Iterator
from itertools import pairwise

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLayout, QScrollArea, QSplitter, QTabWidget, QWidget


def update_tab_order(page: QWidget) -> None:
    for first, second in pairwise(_iter_focusable(page)):
        QWidget.setTabOrder(first, second)


def _iter_focusable(widget: QWidget | None) -> Iterator[QWidget]:
    match widget:
        case QTabWidget():
            children = [widget.tabBar(), *map(widget.widget, range(widget.count()))]
        case QSplitter():
            children = list(map(widget.widget, range(widget.count())))
        case QScrollArea():
            children = [widget.widget()]
        case QWidget() if widget.focusPolicy() & Qt.FocusPolicy.TabFocus:
            yield widget
            return
        case _:
            children = list(_iter_layout_widgets(layout, widget)) if widget and (layout := widget.layout()) else []
    for child in children:
        yield from _iter_focusable(child)


def _iter_layout_widgets(layout: QLayout, owner: QWidget) -> Iterator[QWidget]:
    """Yield the widgets of `layout` in order.

    Avoid `itemAt`: PySide keeps the item's wrapper after Qt frees it, and later frees whatever reuses the address.
    """
    children = [child for child in (*owner.children(), *layout.children()) if isinstance(child, QWidget | QLayout)]
    for index, child in sorted({layout.indexOf(child): child for child in children}.items()):
        if index >= 0:
            yield from _iter_layout_widgets(child, owner) if isinstance(child, QLayout) else [child]
