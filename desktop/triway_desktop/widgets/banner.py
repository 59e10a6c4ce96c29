"""Inline messages with optional action buttons, alone or in a list."""

from collections.abc import Callable, Container, Mapping

from PySide6.QtCore import Qt
from PySide6.QtGui import QAccessible, QAccessibleAnnouncementEvent, QShowEvent
from PySide6.QtWidgets import QFrame, QPushButton, QWidget

from triway_desktop.widgets.controls import make_button, make_label
from triway_desktop.widgets.layouts import make_column, make_row
from triway_desktop.widgets.tab_order import update_tab_order

BannerActions = Mapping[str, Callable[[], object]]
"""Maps a button's text to its callback."""
MAX_TEXT_LENGTH = 700


class Banner(QFrame):
    def __init__(self) -> None:
        super().__init__()
        self._label = make_label()
        self._label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._layout = make_row((self._label, 1))
        self._layout.setContentsMargins(14, 8, 8, 8)
        self.setLayout(self._layout)
        self.hide()

    @property
    def text(self) -> str:
        return "" if self.isHidden() else self._label.text()

    def show_info(self, text: str, actions: BannerActions | None = None) -> None:
        self._show_message(text, "info", actions)

    def show_warning(self, text: str, actions: BannerActions | None = None) -> None:
        self._show_message(text, "warning", actions)

    def show_error(self, error: object, actions: BannerActions | None = None) -> None:
        self._show_message(str(error), "error", actions)

    def _show_message(self, text: str, role: str, actions: BannerActions | None) -> None:
        replaces_visible_text = self.isVisible() and text not in ("", self.accessibleName())
        for old_button in self.findChildren(QPushButton):
            old_button.hide()
            old_button.deleteLater()
        for name, callback in (actions or {}).items():
            self._layout.addWidget(button := make_button(name, callback))
            button.setFocusPolicy(Qt.FocusPolicy.TabFocus)  # A click must not focus a button that is then deleted.
        if actions and (page := self.parentWidget()):
            update_tab_order(page)
        self._label.setText(text if len(text) <= MAX_TEXT_LENGTH else text[:MAX_TEXT_LENGTH] + "…")
        self.setProperty("role", role)
        self.style().polish(self)
        self.setAccessibleName(text)
        self.setVisible(bool(text))
        if replaces_visible_text:
            self._announce_text()

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        if not event.spontaneous():  # Restoring a minimized window shows nothing new.
            self._announce_text()

    def _announce_text(self) -> None:
        """Ask a screen reader to speak the message. Only an error interrupts its speech."""
        event = QAccessibleAnnouncementEvent(self, self._label.text())
        if self.property("role") == "error":
            event.setPoliteness(QAccessible.AnnouncementPoliteness.Assertive)
        QAccessible.updateAccessibility(event)


class NoticeList(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._banners: list[Banner] = []
        self._layout = make_column(spacing=4)
        self.setLayout(self._layout)
        self.hide()

    def show_notices(self, notices: Mapping[str, BannerActions | None], info_texts: Container[str] = ()) -> None:
        """Show each non-empty text in `notices` with its actions, as a warning unless it is in `info_texts`."""
        visible = [(text, actions) for text, actions in notices.items() if text]
        while len(self._banners) < len(visible):
            self._banners.append(Banner())
            self._layout.addWidget(self._banners[-1])
        for banner, (text, actions) in zip(self._banners, visible + [("", None)] * len(self._banners), strict=False):
            (banner.show_info if text in info_texts else banner.show_warning)(text, actions)
        self.setVisible(bool(visible))
