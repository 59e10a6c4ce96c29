"""The import preview that creates a project: its type, column roles, file path and password."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox

from triway.common.errors import InputError, SaveError
from triway.common.files import PROJECT_SUFFIX, find_unused_path
from triway.common.progress import Progress
from triway.project.creation import create_project
from triway.project.project import Project
from triway.project.selection.snapshot import SelectionSnapshot
from triway.project.triage.snapshot import TriageSnapshot
from triway.schema import ColumnRole, DataType, ProjectType, TableSchema
from triway.schema.columns import ALLOWED_ROLES, UNIQUE_ROLES
from triway.tables import Column, ColumnType, ReadOptions, Source, Table
from triway.tables.inference import infer_schema
from triway.views.schema import CAVEAT_MESSAGES
from triway_desktop import preferences
from triway_desktop.importing.preview import COLUMNS_TAB, ImportPreview
from triway_desktop.importing.schema_editor import build_schema_cells, parse_role_label, parse_type_label
from triway_desktop.widgets import files
from triway_desktop.widgets.checklist import Cell
from triway_desktop.widgets.choices import ComboBox
from triway_desktop.widgets.controls import make_button, make_label
from triway_desktop.widgets.dialogs import Form
from triway_desktop.widgets.layouts import add_field
from triway_desktop.widgets.passwords import NewPasswordFields
from triway_desktop.widgets.runner import ActionRunner

_READ_TYPES = {DataType.NUMBER: ColumnType.NUMBER, DataType.DATE: ColumnType.DATE}


class NewProjectPreview(ImportPreview):
    created = Signal(object)

    def __init__(
        self, runner: ActionRunner, source: Source, project_type: str, template: SelectionSnapshot | None = None
    ) -> None:
        super().__init__(runner, source, ReadOptions())
        self._template, self._project_type, self.schema = template, ProjectType(project_type), TableSchema()
        self._roles: dict[str, ColumnRole] = {}
        self._types: dict[str, DataType] = {}
        self._absent_roles: set[ColumnRole] = set()
        self.accepted.connect(self._on_accepted)
        self.tabs.setCurrentIndex(COLUMNS_TAB)
        labels = {ProjectType.SELECTION: self.tr("Select candidates"), ProjectType.TRIAGE: self.tr("Triage cases")}
        self.type_choice = ComboBox(labels, self._on_project_type_selected)
        self.type_choice.value = self._project_type
        add_field(self.fields, self.tr("Use this table to"), self.type_choice)
        self._path_label = make_label(role="muted")
        self.footer.insertWidget(1, self._path_label, 100)
        self.footer.insertWidget(2, make_button(self.tr("Save elsewhere…"), self._choose_path))
        self.password_checkbox = QCheckBox(self.tr("Protect with a password"))
        self.footer.insertWidget(3, self.password_checkbox)
        self._set_path(find_unused_path(preferences.get_projects_directory(), Path(source.name).stem, PROJECT_SUFFIX))

    def _set_path(self, path: Path) -> None:
        self.path = path
        self._path_label.setText(self.tr("Your work will be saved as you go, in {}").format(path))

    def _choose_path(self) -> None:
        if path := files.ask_save_path(self, self.tr("Save the project as"), self.path):
            self._set_path(path)

    def _on_project_type_selected(self, project_type: str) -> None:
        self._project_type, self._roles, self._absent_roles = ProjectType(project_type), {}, set()
        self.reload_table()

    def create_analyzer(self) -> Callable[[Table], Any]:
        project_type, roles, types, absent_roles = (
            self._project_type,
            dict(self._roles),
            dict(self._types),
            set(self._absent_roles),
        )
        return lambda table: infer_schema(
            table.frame,
            project_type,
            {name: role for name, role in roles.items() if name in table.frame},
            types={name: data_type for name, data_type in types.items() if name in table.frame},
            absent_roles=absent_roles,
            labels=table.labels,
        )

    def render_analysis(self, analysis: Any) -> None:
        self.schema = analysis

    def build_column_cells(self, column: Column) -> tuple[Cell, Cell, str]:
        proposed = self.schema.by_name[column.name]
        cells = build_schema_cells(proposed, DataType, ALLOWED_ROLES[self._project_type])
        return *cells, f"{CAVEAT_MESSAGES[proposed.caveat]} {column.note}".strip()

    def on_type_changed(self, name: str, label: str) -> None:
        self._types[name] = data_type = parse_type_label(label)
        self.options = self.options.apply_answer({"kinds": {name: _READ_TYPES.get(data_type, ColumnType.TEXT)}})
        self.reload_table()

    def on_role_changed(self, name: str, label: str) -> None:
        """Give the column `name` a role. If it had one of `UNIQUE_ROLES`, no other column is proposed in its place."""
        role = parse_role_label(label)
        self._absent_roles = (self._absent_roles | {self.schema.by_name[name].role}).intersection(UNIQUE_ROLES) - {role}
        self._roles = {other: old for other, old in self._roles.items() if old is not role or role not in UNIQUE_ROLES}
        self._roles[name] = role
        self.reload_table()

    def _on_accepted(self) -> None:
        def on_submit(form: Form) -> None:
            password = password_input.get_password()
            form.accept()
            self._create_project(password)

        if self.password_checkbox.isChecked():
            password_input = NewPasswordFields()
            text = self.tr("The project, its backups and its reports will open only with this password.")
            Form(
                self,
                self.tr("Choose a password"),
                text,
                password_input.fields,
                self.tr("Create the project"),
                on_submit,
            )
        else:
            self._create_project()

    def _create_project(self, password: str = "") -> None:
        def on_error(error: InputError) -> None:
            self.banner.show_error(
                error, {self.tr("Save elsewhere…"): self._choose_path} if isinstance(error, SaveError) else None
            )

        def create(progress: Progress) -> Project[Any]:
            table.require_unambiguous()
            with create_project(
                snapshot_type, path, table, schema, template=template, password=password, user=user, progress=progress
            ) as project:
                return project

        assert self.table
        snapshot_type: type[Any] = TriageSnapshot if self._project_type is ProjectType.TRIAGE else SelectionSnapshot
        path, table, schema, template, user = (
            self.path,
            self.table,
            self.schema,
            self._template,
            preferences.get_user_name(),
        )
        self.runner.enqueue(self.tr("Creating the project…"), create, self.created.emit, on_error)
