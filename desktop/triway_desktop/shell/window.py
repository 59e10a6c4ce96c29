"""The main window: menus, and navigation between the start page, an import preview and a project."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QKeySequence, QResizeEvent, QShortcut
from PySide6.QtWidgets import QApplication, QMainWindow, QScrollArea, QWidget

from triway.common.errors import InputError
from triway.common.files import PROJECT_SUFFIX, find_unused_path
from triway_desktop import preferences
from triway_desktop.shell.menus import MenuBar, MenuCommand
from triway_desktop.shell.project_access import ProjectAccess
from triway_desktop.shell.start_page import StartPage
from triway_desktop.tasks import Work, discard_tasks
from triway_desktop.widgets import files
from triway_desktop.widgets.controls import make_field
from triway_desktop.widgets.dialogs import Form
from triway_desktop.widgets.layouts import PageStack
from triway_desktop.widgets.passwords import show_recovery_key
from triway_desktop.widgets.runner import ActionRunner

# The core takes a second to import, so the first use of `jobs` is always on a worker.
lazy from triway.common.crashes import record_crash
lazy from triway.project.project import Project
lazy from triway.tables import Source
lazy from triway_desktop.importing.preview import ImportPreview
lazy from triway_desktop.importing.schema_editor import SchemaDialog
lazy from triway_desktop.shell import jobs
lazy from triway_desktop.shell.workspace import Workspace
lazy from triway_desktop.steps.context import PreviewRequest

STEP_SHORTCUT_COUNT = 9


class MainWindow(QMainWindow):
    def __init__(self) -> None:
        super().__init__()
        self.workspace: Workspace[Any] | None = None
        self.preview: ImportPreview | None = None
        self.start_page, self._stack = StartPage(), PageStack()
        self.start_page.table_requested.connect(self._choose_table)
        self.start_page.sample_requested.connect(self._open_sample)
        self.start_page.project_requested.connect(self.choose_file)
        self.start_page.recent_selected.connect(lambda path: self.open_file(path))
        self._stack.addWidget(self.start_page)
        scroll_area = QScrollArea(widgetResizable=True)  # At a high display scale, pages scroll instead of clipping.
        scroll_area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        scroll_area.setWidget(self._stack)
        self.setCentralWidget(scroll_area)
        self._menus = MenuBar(self, {self.tr("&File"): self._create_file_commands()})
        QShortcut(QKeySequence.StandardKey.Paste, self.start_page, self.paste_table)
        for index in range(STEP_SHORTCUT_COUNT):
            QShortcut(f"Ctrl+{index + 1}", self, partial(self._go_to_step, index))
        self.runner = ActionRunner(self)
        self._access = ProjectAccess(self, self.runner, self._on_project_opened, self.show_error)
        self.setAcceptDrops(True)
        self._update_page()
        if not self.restoreGeometry(preferences.get_geometry()):
            self.resize(QSize(1300, 800).boundedTo(self.screen().availableSize() - QSize(20, 50)))

    def _create_file_commands(self) -> list[MenuCommand]:
        return [
            MenuCommand(self.tr("&Open…"), self.choose_file, "Ctrl+O"),
            MenuCommand(self.tr("New from a &pasted table"), self.paste_table, "Ctrl+Shift+V"),
            MenuCommand(self.tr("New selection &like this one…"), self.create_from_current, needs_project=True),
            MenuCommand(self.tr("Colu&mns…"), self.edit_columns, needs_project=True),
            MenuCommand(self.tr("&Export report…"), self.export_report, "Ctrl+E", needs_project=True),
            MenuCommand(self.tr("Work on a cop&y…"), self.switch_to_copy, needs_project=True),
            MenuCommand(self.tr("Pass&word…"), self.change_password, needs_project=True),
            MenuCommand(self.tr("Your &name…"), self.ask_user_name),
            MenuCommand(self.tr("&Close project"), self.close_project, "Ctrl+W", needs_project=True),
            MenuCommand(self.tr("&Quit"), self.close, "Ctrl+Q"),
        ]

    def _go_to_step(self, index: int) -> None:
        if self.workspace and not self.preview:
            self.workspace.go_to_index(index)

    def _update_page(self) -> None:
        self._stack.setCurrentWidget(self.preview or self.workspace or self.start_page)
        self.setWindowTitle(f"{self.workspace.context.state.title} – Triway" if self.workspace else "Triway")
        self.start_page.refresh_recent_projects()
        self._menus.set_project_actions_enabled(self.workspace is not None and self.preview is None)

    def show_error(self, error: object) -> None:
        (self.preview or (self.workspace.step if self.workspace else self.start_page)).banner.show_error(error)

    def report_crash(self, error: BaseException) -> None:
        for form in () if self.runner.is_busy else self.findChildren(Form):
            form.reject()
        self.show_error(record_crash(error))

    def choose_file(self) -> None:
        for path in files.ask_open_paths(self, self.tr("Open"), f"*{PROJECT_SUFFIX} {files.SPREADSHEET_PATTERNS}"):
            self.open_file(path)

    def _choose_table(self, project_type: str) -> None:
        for path in files.ask_open_paths(self, self.tr("Open a spreadsheet")):
            self.open_file(path, project_type)

    def open_file(self, path: Path, project_type: str = "selection") -> None:
        """Open `path` if it is a project. Otherwise preview it as the table of a new project of `project_type`."""
        if self.runner.is_busy or (self.workspace and self.workspace.context.path == path.resolve()):
            return
        if path.suffix.lower() == PROJECT_SUFFIX:
            self._access.open_file(path)
        else:
            text, on_success = self.tr("Opening {}…").format(path.name), partial(self._preview_project, project_type)
            self._run_task(text, lambda progress: jobs.open_source(path, progress), on_success)

    def edit_columns(self) -> None:
        if self.workspace:
            self.workspace.step.commit_pending_edits()
            SchemaDialog(self.workspace.step)

    def create_from_current(self) -> None:
        """Start a selection from a new table, with the settings of the open selection."""
        template = self.workspace.context.state if self.workspace else None
        if template is None or template.project_type != "selection":
            self.show_error(self.tr("Open the selection that the new one should be like first."))
            return
        for path in files.ask_open_paths(self, self.tr("Open the new list of candidates")):
            on_success = partial(self._preview_project, "selection", template=template)
            self._run_task(self.tr("Reading…"), partial(jobs.open_source, path), on_success)

    def paste_table(self) -> None:
        text, on_success = QApplication.clipboard().text(), partial(self._preview_project, "selection")
        self._run_task(self.tr("Reading…"), lambda _: jobs.open_pasted_text(text), on_success)

    def _open_sample(self, sample_name: str) -> None:
        directory, user = preferences.get_projects_directory(), preferences.get_user_name()
        text = self.tr("Opening the sample…")
        self._run_task(text, lambda _: jobs.open_sample(sample_name, directory, user), self._show_project)

    def _run_task[T](self, text: str, task: Work[T], on_success: Callable[[T], object]) -> None:
        self.runner.enqueue(text, task, on_success, self.show_error)

    def _preview_project(self, project_type: str, source: Source, template: Any = None) -> None:
        preview = jobs.NewProjectPreview(self.runner, source, project_type, template)
        preview.created.connect(self._on_project_created)
        self._show_preview(preview)

    def _on_preview_requested(self, request: PreviewRequest) -> None:
        self._show_preview(jobs.create_preview(self.runner, request))

    def _show_preview(self, preview: ImportPreview | None = None) -> None:
        """Show `preview` over the current page. If `preview` is None, return to that page."""
        self._discard_page(self.preview)
        self.preview = preview
        if preview:
            preview.closed.connect(self._show_preview)
            self._stack.addWidget(preview)
            preview.reload_table()
        self._update_page()

    def _on_project_created(self, project: Project[Any]) -> None:
        recovery_key = project.recovery_key
        self._show_project(project)
        if recovery_key:
            show_recovery_key(self, recovery_key)

    def _on_project_opened(self, project: Project[Any]) -> None:
        was_recovered = project.password == project.recovery_key != "" and not project.read_only_reason
        self._show_project(project)
        if was_recovered:
            self.change_password()

    def change_password(self) -> None:
        if self.workspace:
            self._access.change_password(self.workspace.context)

    def _show_project(self, project: Project[Any]) -> None:
        self.close_project()
        self.workspace = workspace = Workspace(project, self.runner, *jobs.get_steps(project.state.project_type))
        workspace.preview_requested.connect(self._on_preview_requested)
        workspace.copy_requested.connect(self.switch_to_copy)
        workspace.file_requested.connect(self.open_file)
        workspace.name_requested.connect(self.ask_user_name)
        self._stack.addWidget(workspace)
        preferences.add_recent_project(workspace.context.path, is_protected=workspace.context.is_protected)
        self._update_page()
        workspace.step.refresh()

    def close_project(self) -> None:
        self.start_page.banner.hide()
        self.runner.discard_all()
        self._show_preview(None)
        if workspace := self.workspace:
            workspace.step.commit_pending_edits()
            self._discard_page(workspace)
            self.workspace = None
            workspace.context.close()
        self._update_page()

    def _discard_page(self, page: QWidget | None) -> None:
        if page:
            self._stack.removeWidget(page)  # Losing the focus commits a pending edit, which may queue a task.
            self.runner.discard_all()
            discard_tasks(page)
            page.deleteLater()

    def export_report(self) -> None:
        if self.workspace:
            self.workspace.export_report()

    def switch_to_copy(self) -> None:
        if self.workspace:
            context = self.workspace.context
            default_path = find_unused_path(preferences.get_projects_directory(), context.state.title, PROJECT_SUFFIX)
            if path := files.ask_save_path(self, self.tr("Work on a copy"), default_path):
                text = self.tr("Copying…")
                context.run_action(text, lambda project, _: project.copy_to(path), lambda _: self.open_file(path))

    def ask_user_name(self) -> None:
        name_field = make_field(self.workspace.context.user if self.workspace else preferences.get_user_name())

        def on_submit(form: Form) -> None:
            if not (user_name := " ".join(name_field.text().split())):
                raise InputError(self.tr("Type your name."))
            preferences.set_user_name(user_name)
            form.accept()
            if self.workspace:
                self.workspace.context.run_blocking(lambda project: setattr(project, "user", user_name))
                self.workspace.step.refresh()

        text = self.tr("The history and the reports name you as the one who made your decisions.")
        Form(self, self.tr("Your name"), text, {self.tr("Name"): name_field}, self.tr("Use this name"), on_submit)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(not self.runner.is_busy and any(url.isLocalFile() for url in event.mimeData().urls()))

    def dropEvent(self, event: QDropEvent) -> None:
        paths = [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]
        is_table = paths[0].suffix.lower() != PROJECT_SUFFIX
        if not (is_table and self.workspace and not self.preview and self.workspace.step.import_files(paths)):
            self.open_file(paths[0])

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.runner.setGeometry(self.rect())

    def closeEvent(self, event: QCloseEvent) -> None:
        preferences.set_geometry(self.saveGeometry())
        self.close_project()
