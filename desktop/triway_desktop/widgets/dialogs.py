"""The dialog that collects an action's parameters."""

from collections.abc import Callable, Mapping

from PySide6.QtCore import Qt
from PySide6.QtGui import QCloseEvent
from PySide6.QtWidgets import QDialog, QWidget

from triway.common.errors import InputError
from triway_desktop.widgets.banner import Banner
from triway_desktop.widgets.controls import make_button, make_label
from triway_desktop.widgets.layouts import STRETCH, make_column, make_form, make_row

DIALOG_WIDTH = 560


class Form(QDialog):
    """A modal dialog that stays open, showing any `InputError`, until `on_submit` accepts it.

    Without `on_submit` it is a message box with one button.
    """

    def __init__(
        self,
        parent: QWidget,
        title: str,
        text: str,
        fields: Mapping[str, QWidget],
        ok_text: str,
        on_submit: Callable[[Form], object] | None = None,
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.banner, self._on_submit = Banner(), on_submit or Form.accept
        self._previous_focus: QWidget | None = None
        self._form_layout = make_form(fields)
        self.ok_button = make_button(ok_text, self.submit, "primary")
        self.cancel_button = make_button(self.tr("Cancel"), self.reject)
        header = make_label(title, "heading"), make_label(text, "muted")
        buttons = make_row(STRETCH, self.cancel_button, self.ok_button)
        buttons.setContentsMargins(0, 6, 0, 0)
        self._layout = make_column(*header, self._form_layout, self.banner, STRETCH, buttons, margin=18)
        self.setLayout(self._layout)
        self.cancel_button.setVisible(on_submit is not None)
        self.ok_button.setDefault(True)
        self.setMinimumWidth(DIALOG_WIDTH)
        self.resize(DIALOG_WIDTH, 0)
        self._fit_height()
        self.open()

    def submit(self) -> None:
        try:
            self._on_submit(self)
        except InputError as error:
            self.show_error(error)

    def show_fields(self, visibility: Mapping[QWidget, bool]) -> None:
        for widget, is_visible in visibility.items():
            self._form_layout.setRowVisible(widget, is_visible)
        self._fit_height()

    def block_input(self) -> None:
        """Disable the dialog until it is closed or `show_error` is called."""
        self._previous_focus = self.focusWidget()
        self.setEnabled(False)

    def show_warning(self, text: str) -> None:
        self.banner.show_warning(text)
        self._fit_height()

    def show_error(self, error: object) -> None:
        if not self.isEnabled():
            self.setEnabled(True)
            (self._previous_focus or self.ok_button).setFocus()
        self.banner.show_error(error)
        self.open()
        self._fit_height()

    def closeEvent(self, event: QCloseEvent) -> None:
        """Ignore `event` while input is blocked, since the running task's callbacks still need the dialog."""
        event.ignore()
        if self.isEnabled():
            super().closeEvent(event)

    def _fit_height(self) -> None:
        self._layout.activate()
        self.resize(self.width(), self.heightForWidth(self.width()))
