"""The buttons with which a reviewer selects an outcome."""

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtWidgets import QGridLayout, QPushButton, QWidget

from triway.common.text_format import truncate_middle
from triway_desktop.widgets.controls import escape_mnemonics, format_tooltip, make_button

BUTTONS_PER_ROW = 3
NUMBER_KEY_COUNT = 9
SYMBOLS = "◆●■▲▼"


class OutcomeButtons(QWidget):
    """A button for each outcome, which calls `on_decide` with the outcome's index."""

    def __init__(self, on_decide: Callable[[int], object]) -> None:
        super().__init__()
        self._on_decide, self._grid = on_decide, QGridLayout(self)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._grid.setHorizontalSpacing(24)

    def set_outcomes(self, outcomes: Sequence[str], must_not_miss: str | None) -> None:
        """Create a button for each of `outcomes`. That of `must_not_miss` differs in text, symbol, shape and color."""
        for old_button in self.findChildren(QPushButton):
            old_button.hide()
            old_button.deleteLater()
        for index, outcome in enumerate(outcomes):
            text, role = f"{SYMBOLS[index % len(SYMBOLS)]}  {{}}", "outcome"
            if must_not_miss:
                role = "flag" if outcome == must_not_miss else "clear"
                text = self.tr("▲  Flag: {}") if role == "flag" else self.tr("✓  Clear: {}")
            text = text.format(escape_mnemonics(truncate_middle(outcome, 44 // min(len(outcomes), BUTTONS_PER_ROW))))
            text = self.tr("{}  (key {})").format(text, index + 1) if index < NUMBER_KEY_COUNT else text
            button = make_button(text, partial(self._on_decide, index), role)
            button.setToolTip(format_tooltip(outcome))
            self._grid.addWidget(button, *divmod(index, BUTTONS_PER_ROW))
