"""Dialogs that open a protected project, change its password, and restore a damaged project from a backup."""

from collections.abc import Callable
from functools import partial
from operator import call
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QCheckBox, QWidget

from triway.common.errors import CorruptProjectError, InputError, ProjectPasswordError
from triway_desktop import preferences
from triway_desktop.widgets.dialogs import Form
from triway_desktop.widgets.passwords import NewPasswordFields, ask_password, show_recovery_key
from triway_desktop.widgets.runner import ActionRunner
lazy from triway.project.opening import open_project, restore_project
lazy from triway.project.project import Project
lazy from triway_desktop.steps.context import Context


class ProjectAccess(QObject):
    def __init__(
        self,
        window: QWidget,
        runner: ActionRunner,
        on_opened: Callable[[Project[Any]], object],
        show_error: Callable[[InputError], object],
    ) -> None:
        super().__init__(window)
        self._window, self._runner, self._on_opened, self._show_error = window, runner, on_opened, show_error

    def open_file(self, path: Path) -> None:
        user = preferences.get_user_name()

        def try_open(password: str) -> Callable[[], object]:
            """Open the project with `password`, and return the callback to run next on the UI thread."""
            try:
                return partial(self._on_opened, open_project(path, user, password))
            except CorruptProjectError as error:
                return partial(self._offer_backup, str(error), partial(restore_project, path, user, password))

        def on_error(error: InputError) -> None:
            if isinstance(error, ProjectPasswordError):
                text = self.tr("If you have forgotten it, type the recovery key in its place.")
                ask_password(self._window, self._runner, path.name, text, try_open, call)
            else:
                self._show_error(error)

        text = self.tr("Opening {}…").format(path.name)
        self._runner.enqueue(text, lambda _: try_open(""), call, on_error)

    def _offer_backup(self, problem: str, restore: Callable[[], Project[Any]]) -> None:
        def on_submit(form: Form) -> None:
            self._runner.enqueue(self.tr("Restoring…"), lambda _: restore(), self._on_opened, form.show_error, form)

        text = self.tr("{} Anything done after that must be done again. The damaged file is kept with the backups.")
        Form(self._window, self.tr("Restore a backup"), text.format(problem), {}, self.tr("Restore"), on_submit)

    def change_password(self, context: Context[Any]) -> None:
        password_input, remove_checkbox = NewPasswordFields(), QCheckBox(self.tr("Remove the password instead"))

        def on_submit(form: Form) -> None:
            def apply_password(project: Project[Any], _: object) -> str:
                project.set_password(password) if password else project.remove_password()
                return project.recovery_key

            def on_success(recovery_key: str) -> None:
                preferences.add_recent_project(context.path, is_protected=context.is_protected)
                if recovery_key:
                    show_recovery_key(self._window, recovery_key)

            password = "" if remove_checkbox.isChecked() else password_input.get_password()
            context.run_action(self.tr("Saving…"), apply_password, on_success, form=form)

        text = self.tr(
            "The project, its backups and its reports will open only with this password. "
            "Copies and exports that exist already stay as they are."
        )
        title = self.tr("Change the password") if context.is_protected else self.tr("Add a password")
        fields = password_input.fields | {"": remove_checkbox}
        form = Form(self._window, title, text, fields, self.tr("Save"), on_submit)
        form.show_fields({remove_checkbox: context.is_protected})
        for widget in password_input.fields.values():
            remove_checkbox.toggled.connect(widget.setDisabled)
