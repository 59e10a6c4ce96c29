"""On a small display, no screen or dialog is clipped, and each control has an accessible name and takes Tab focus."""

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractItemView,
    QAbstractSpinBox,
    QComboBox,
    QHeaderView,
    QLabel,
    QLineEdit,
    QScrollArea,
    QSlider,
    QTabBar,
    QWidget,
)
from tests.desktop import tour

from triway_desktop.widgets.chart import ChartView

CONTROL_TYPES = (QAbstractButton, QAbstractItemView, QAbstractSpinBox, QComboBox, QLineEdit, QSlider, QTabBar)


def find_clipped_widgets(user):
    for widget in user.find_visible(QWidget):
        if isinstance(widget, QLabel) and widget.wordWrap():
            fits = widget.heightForWidth(widget.width()) <= widget.height() or not widget.text()
        elif isinstance(widget, QLabel | QAbstractButton | QTabBar):
            fits = widget.sizeHint().width() <= widget.width() or isinstance(widget.parent(), CONTROL_TYPES)
        else:
            fits = not isinstance(widget, QScrollArea) or widget.horizontalScrollBar().maximum() == 0
        if not fits:
            yield f"{get_widget_name(widget)} is cut off"
    if user.window.centralWidget().verticalScrollBar().maximum() or user.active_window.height() > user.window.height():
        yield "the page is too tall"


def find_inaccessible_widgets(user):
    for widget in user.find_visible(QWidget):
        is_subcontrol = isinstance(widget, QHeaderView) or isinstance(widget.parent(), CONTROL_TYPES)
        if isinstance(widget, (*CONTROL_TYPES, ChartView)) and not is_subcontrol:
            if not get_widget_name(widget):
                yield f"a {type(widget).__name__} has no name"
            if not isinstance(widget, ChartView) and not widget.focusPolicy() & Qt.FocusPolicy.TabFocus:
                yield f"Tab can't reach {get_widget_name(widget)}"


def get_widget_name(widget):
    return widget.accessibleName() or (widget.text() if isinstance(widget, QLabel | QAbstractButton) else "")


@pytest.mark.parametrize(
    ("use_long_names", "size"),
    [
        pytest.param(False, (960, 490), id="1920 x 1080 at 200%"),
        pytest.param(True, (1280, 660), id="long names and 60 columns"),
    ],
)
@pytest.mark.parametrize("run_tour", tour.TOURS)
def test_every_screen_fits_and_is_accessible(user, tmp_path, run_tour, use_long_names, size):
    user.window.resize(*size)
    user.wait_until_idle()
    problems = {
        screen: [*find_clipped_widgets(user), *find_inaccessible_widgets(user)]
        for screen in run_tour(user, tmp_path, use_long_names)
    }
    assert problems
    assert {screen: messages for screen, messages in problems.items() if messages} == {}
