"""Password and recovery key dialogs."""

from collections.abc import Callable

from PySide6.QtCore import QCoreApplication, Qt
from PySide6.QtGui import QFontDatabase
from PySide6.QtWidgets import QApplication, QLineEdit, QWidget

from triway_desktop.widgets.controls import make_button, make_field, make_label
from triway_desktop.widgets.dialogs import Form
from triway_desktop.widgets.layouts import STRETCH, make_column, make_panel, make_row
from triway_desktop.widgets.runner import ActionRunner
lazy from triway.project.project import validate_password

translate = QCoreApplication.translate


def make_password_field(name: str = "") -> QLineEdit:
    widget = make_field(name=name)
    widget.setEchoMode(QLineEdit.EchoMode.Password)
    return widget


def ask_password[T](
    parent: QWidget,
    runner: ActionRunner,
    name: str,
    text: str,
    unlock: Callable[[str], T],
    on_success: Callable[[T], object],
) -> None:
    """Prompt until `unlock(password)` succeeds in the background, then pass its result to `on_success`."""
    password = make_password_field()

    def on_submit(form: Form) -> None:
        entered = password.text()
        password.selectAll()
        runner.enqueue(translate("Passwords", "Opening…"), lambda _: unlock(entered), on_success, form.show_error, form)

    title = translate("Passwords", "{} has a password").format(name)
    Form(parent, title, text, {translate("Passwords", "Password"): password}, translate("Passwords", "Open"), on_submit)


class NewPasswordFields:
    """The fields for a new password and its confirmation."""

    def __init__(self) -> None:
        self._password, self._confirmation = make_password_field(), make_password_field()
        self.fields: dict[str, QWidget] = {
            translate("Passwords", "New password"): self._password,
            translate("Passwords", "The same again"): self._confirmation,
        }

    def get_password(self) -> str:
        return validate_password(self._password.text(), self._confirmation.text())


def show_recovery_key(parent: QWidget, key: str) -> None:
    key_label = make_label(f"{key[:35]}\n{key[35:]}", "heading", wrap=False)
    key_label.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
    key_label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    copy_button = make_button(translate("Passwords", "Copy"), lambda: QApplication.clipboard().setText(key))
    text = translate(
        "Passwords",
        "If the password is forgotten, nothing but this key opens the project: type it in the password's place. "
        "Write it down, and keep it apart from the project.",
    )
    body = make_panel(make_column(key_label, make_row(copy_button, STRETCH)))
    Form(
        parent, translate("Passwords", "Your recovery key"), text, {"": body}, translate("Passwords", "I have kept it")
    )
