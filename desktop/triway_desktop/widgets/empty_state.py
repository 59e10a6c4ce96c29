"""The placeholder for a step with no content: an explanation and a button for the next action."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from triway_desktop.widgets.controls import make_button, make_label, make_logo
from triway_desktop.widgets.layouts import STRETCH, make_card, make_column, make_row


class EmptyState(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._on_click: Callable[[], object] = lambda: None
        self._heading, self._text = make_label(role="heading"), make_label(role="muted")
        self._button = make_button("", lambda: self._on_click(), "primary")
        labels = make_logo(44), self._heading, self._text
        for label in labels:
            label.setAlignment(Qt.AlignmentFlag.AlignHCenter)
        card = make_card(STRETCH, *labels, make_row(STRETCH, self._button, STRETCH, margin=6), STRETCH)
        self.setLayout(make_column(card))
        self.hide()

    def set_content(self, heading: str, text: str, button_text: str, on_click: Callable[[], object]) -> None:
        self._heading.setText(heading)
        self._text.setText(text)
        self._button.setText(button_text)
        self._on_click = on_click
