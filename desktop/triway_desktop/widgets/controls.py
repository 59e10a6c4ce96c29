"""Factories for consistently styled labels, buttons and input fields."""

import html
from collections.abc import Callable, Mapping

from PySide6.QtCore import QLocale, QSignalBlocker, Qt
from PySide6.QtGui import QColor, QIcon, QPainter
from PySide6.QtWidgets import QLabel, QLineEdit, QMenu, QPushButton, QSpinBox, QWidget

from triway_desktop.theme import get_theme
from triway_resources import ICON_DIRECTORY


def make_label(text: str = "", role: str = "", *, wrap: bool = True) -> QLabel:
    """Create a plain-text label, so that user input is never parsed as markup. `role` selects its style."""
    widget = QLabel(text, wordWrap=wrap, textFormat=Qt.TextFormat.PlainText)
    widget.setProperty("role", role)
    return widget


def make_logo(size: int) -> QLabel:
    widget = QLabel()
    widget.setPixmap(QIcon(str(ICON_DIRECTORY / "triway.svg")).pixmap(size, size))
    return widget


def format_tooltip(text: str) -> str:
    """Escape `text` for a tooltip, which Qt parses as HTML."""
    return f"<p style='white-space: pre-wrap'>{html.escape(text)}</p>" if text else ""


def make_button(text: str, on_click: Callable[[], object], role: str = "") -> QPushButton:
    widget = QPushButton(text)
    widget.setProperty("role", role)
    widget.setAutoDefault(True)  # Enter activates the focused button, as Space does.
    widget.clicked.connect(lambda: on_click())
    return widget


def make_menu_button(text: str, commands: Mapping[str, Callable[[], object]]) -> QPushButton:
    widget = QPushButton(text)
    widget.setProperty("role", "menu")
    menu = QMenu(widget)
    for name, command in commands.items():
        menu.addAction(name, command)
    widget.setMenu(menu)
    return widget


def escape_mnemonics(text: str) -> str:
    """Double each & in `text`, since a button treats a single one as a mnemonic marker."""
    return text.replace("&", "&&")


def make_field(text: str = "", placeholder: str = "", *, name: str = "") -> QLineEdit:
    widget = QLineEdit(text, placeholderText=placeholder)
    widget.setAccessibleName(name)
    widget.setProperty("role", "field")
    return widget


def make_spin_box(
    minimum: int, maximum: int, on_change: Callable[[int], object] | None = None, minimum_text: str = "", value: int = 0
) -> QSpinBox:
    """Create a spin box that calls `on_change` once a typed number is complete, not on every keystroke."""
    widget = QSpinBox(minimum=minimum, maximum=maximum)
    widget.setValue(value)
    widget.setLocale(QLocale.c())  # ASCII digits, as in the rest of the window.
    widget.setKeyboardTracking(False)
    widget.setSpecialValueText(minimum_text)
    if on_change:
        widget.valueChanged.connect(on_change)
    return widget


def set_value_silently(widget: QSpinBox, value: int) -> None:
    with QSignalBlocker(widget):
        widget.setValue(value)


def paint_placeholder(widget: QWidget, text: str) -> None:
    """Paint `text` in the center of `widget`, an empty table or chart."""
    with QPainter(widget) as painter:
        painter.setPen(QColor(get_theme().muted))
        flags = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
        painter.drawText(widget.rect().adjusted(20, 0, -20, 0), flags, text)
