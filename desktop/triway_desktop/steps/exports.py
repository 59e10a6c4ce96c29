"""Workbook exports: asking for the destination and password, writing in the background, and reporting the result."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from PySide6.QtCore import QObject, QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QApplication, QWidget

from triway.common.errors import InputError, SaveError
from triway.common.files import find_unused_path
from triway.common.progress import Progress
from triway.common.text_format import format_quoted_list
from triway.project.project import Project, validate_password
from triway.project.state import Snapshot
from triway_desktop.steps.context import Context, LongAction
from triway_desktop.widgets import files
from triway_desktop.widgets.banner import Banner
from triway_desktop.widgets.choices import ComboBox
from triway_desktop.widgets.controls import make_button, make_field
from triway_desktop.widgets.dialogs import DIALOG_WIDTH, Form
from triway_desktop.widgets.layouts import STRETCH, make_column, make_panel, make_row
from triway_desktop.widgets.table import TableView

type Export[S: Snapshot, T] = Callable[[Project[S], Path, Progress], T]
type WriteSheets[S: Snapshot] = Export[S, list[Path]]


def bind_export[T](export: Export[Any, T], path: Path) -> LongAction[Any, tuple[T, dict[str, str]]]:
    """Return an action that runs `export` to `path`, and returns its result and the passwords that it generated."""

    def run_export(project: Project[Any], progress: Progress) -> tuple[T, dict[str, str]]:
        project.export_password, project.issued_passwords = None, {}
        return export(project, path, progress), project.issued_passwords

    return run_export


class ExportPasswordField(QWidget):
    """Selects the password for a protected project's export."""

    def __init__(self, *, is_for_others: bool = True) -> None:
        super().__init__()
        default = self.tr("Each recipient's own password") if is_for_others else self.tr("The project's password")
        modes = {"default": default, "other": self.tr("Another password"), "none": self.tr("No password")}
        self.mode_box = ComboBox(modes, self._on_mode_selected, name=self.tr("Opens with"))
        self.password_field = make_field(name=modes["other"])  # Not masked, since the user must pass it on.
        self.setLayout(make_row((self.mode_box, 1), (self.password_field, 1)))
        self._on_mode_selected(self.mode_box.value)

    def _on_mode_selected(self, mode: str) -> None:
        self.password_field.setVisible(mode == "other")

    def wrap_export[S: Snapshot, T](self, write: Export[S, T]) -> Export[S, T]:
        """Return an export that sets the selected password on the project and then calls `write`."""
        mode = self.mode_box.value
        password = validate_password(self.password_field.text()) if mode == "other" else ""

        def export(project: Project[S], path: Path, progress: Progress) -> T:
            project.export_password = None if mode == "default" else password
            return write(project, path, progress)

        return export


class Exporter[S: Snapshot](QObject):
    """Runs the exports of `page`. `refresh(callback)` reloads the page and then calls `callback`."""

    def __init__(
        self, page: QWidget, context: Context[S], banner: Banner, refresh: Callable[[Callable[[], object]], object]
    ) -> None:
        super().__init__(page)
        self._page, self._context, self._banner, self._refresh = page, context, banner, refresh

    def export_workbook(self, title: str, stem: str, write: Export[S, object], *, is_for_others: bool = True) -> None:
        def on_error(error: InputError) -> None:
            retry = partial(self.export_workbook, title, stem, write, is_for_others=is_for_others)
            actions = {self.tr("Save elsewhere…"): retry}
            self._banner.show_error(error, actions if isinstance(error, SaveError) else None)

        def save_workbook(export: Export[S, object]) -> None:
            default_path = find_unused_path(self._context.path.parent, stem, ".xlsx")
            if path := files.ask_save_path(self._page, title, default_path):
                text = self.tr("Writing {}…").format(path.name)
                action = bind_export(export, path)
                self._context.run_action(text, action, lambda result: self._show_saved([path], result[1]), on_error)

        def on_submit(form: Form) -> None:
            export = password_field.wrap_export(write)
            form.accept()
            save_workbook(export)

        if self._context.is_protected:
            password_field = ExportPasswordField(is_for_others=is_for_others)
            text = self.tr("This project has a password, so its exports have one too.")
            Form(self._page, title, text, {self.tr("Opens with"): password_field}, self.tr("Choose where…"), on_submit)
        else:
            save_workbook(write)

    def export_sheets(
        self,
        title: str,
        text: str,
        fields: Mapping[str, QWidget],
        prepare: Callable[[], WriteSheets[S]],
        *,
        is_confidential: bool = True,
    ) -> None:
        """Export sheets for colleagues. `prepare` reads `fields` and returns a function that writes the sheets."""

        def on_success(result: tuple[list[Path], dict[str, str]]) -> None:
            self._refresh(partial(self._show_saved, *result))

        def on_submit(form: Form) -> None:
            write = password.wrap_export(prepare()) if password else prepare()
            if directory := files.ask_directory(form, title, self._context.path.parent):
                self._context.run_action(self.tr("Writing…"), bind_export(write, directory), on_success, form=form)

        if password := ExportPasswordField() if self._context.is_protected and is_confidential else None:
            fields = {**fields, self.tr("Opens with"): password}
        Form(self._page, title, text, fields, self.tr("Choose a folder…"), on_submit)

    def _show_saved(self, paths: list[Path], passwords: Mapping[str, str]) -> None:
        targets = {self.tr("Open"): paths[0]} if len(paths) == 1 else {}
        targets[self.tr("Show folder")] = paths[0].parent
        actions = {text: partial(QDesktopServices.openUrl, QUrl.fromLocalFile(path)) for text, path in targets.items()}
        names = format_quoted_list([path.name for path in paths], 2)
        self._banner.show_info(self.tr("Saved {}.").format(names), actions)
        self.show_passwords(passwords)

    def show_passwords(self, passwords: Mapping[str, str]) -> None:
        """Show the generated `passwords`, which are keyed by file name, if there are any."""
        if not passwords:
            return
        frame = pd.DataFrame({self.tr("Password"): list(passwords.values()), self.tr("File"): list(passwords)})
        table = TableView(self.tr("Passwords"))
        table.max_column_width = DIALOG_WIDTH
        table.set_frame(frame)
        copy_text = frame.to_csv(sep="\t", index=False)
        copy_button = make_button(self.tr("Copy all"), lambda: QApplication.clipboard().setText(copy_text))
        text = self.tr(
            "None of these opens the project. Give each person theirs separately from the file, such as by phone. "
            "Exporting again shows the same passwords, until you change the project's."
        )
        body = make_panel(make_column(table, make_row(copy_button, STRETCH)))
        Form(self._page, self.tr("Passwords to pass on"), text, {"": body}, self.tr("Close"))
