"""Editing each column's type and role: the cells that show them, and the dialog of an open project."""

from collections.abc import Iterable
from typing import Any

from PySide6.QtCore import QObject, QSize

from triway.project import columns
from triway.schema import ColumnRole, ColumnSchema, DataType
from triway.views.schema import CAVEAT_MESSAGES, ROLE_LABELS, TYPE_LABELS
from triway_desktop.steps.context import bind_arguments
from triway_desktop.steps.step import Step
from triway_desktop.widgets.checklist import Cell, Checklist, EditableCell
from triway_desktop.widgets.dialogs import Form

TYPE_COLUMN = 1
DIALOG_SIZE = 1000, 560


def build_schema_cells(
    column: ColumnSchema, types: Iterable[DataType], roles: Iterable[ColumnRole]
) -> tuple[Cell, Cell]:
    """Return the cells for the type and the role of `column`, which offer `types` and `roles`."""

    def build_cell(label: str, choices: list[str]) -> Cell:
        return EditableCell(label, choices) if len(choices) > 1 else label

    type_cell = build_cell(TYPE_LABELS[column.data_type], [TYPE_LABELS[data_type] for data_type in types])
    return type_cell, build_cell(ROLE_LABELS[column.role], [ROLE_LABELS[role] for role in roles])


def parse_type_label(label: str) -> DataType:
    return next(data_type for data_type in DataType if TYPE_LABELS[data_type] == label)


def parse_role_label(label: str) -> ColumnRole:
    return next(role for role in ColumnRole if ROLE_LABELS[role] == label)


class SchemaDialog(QObject):
    """Shows the project's schema over `step`. Each change is saved at once."""

    def __init__(self, step: Step[Any]) -> None:
        super().__init__(step)
        self._context = step.context
        headers = [self.tr("Column"), self.tr("Holds"), self.tr("Role"), self.tr("Notes")]
        self._table = Checklist(self.tr("Columns"), headers, self._on_cell_changed)
        size = QSize(*DIALOG_SIZE).boundedTo(step.window().size())
        self._table.setMinimumHeight(size.height() - 160)
        text = self.tr("Click a type or a role to change it. Confirmed rounds and trained models stay as they are.")
        self._form = Form(step, self.tr("Columns"), text, {"": self._table}, self.tr("Close"))
        self._form.resize(size)
        self._form.finished.connect(lambda: step.refresh())
        self._form.finished.connect(self.deleteLater)
        self._show_schema()

    def _show_schema(self) -> None:
        state, rows = self._context.state, {}
        for name, column in state.setup.schema.by_name.items():
            cells = build_schema_cells(
                column, columns.get_available_types(state, name), columns.get_available_roles(state, name)
            )
            rows[name] = name, *cells, CAVEAT_MESSAGES[column.caveat]
        self._table.set_rows(rows)

    def _on_cell_changed(self, name: str, column_index: int, label: str) -> None:
        def on_error(error: Exception) -> None:
            self._show_schema()
            self._form.show_error(error)

        if column_index == TYPE_COLUMN:
            action = bind_arguments(columns.set_column_type, name, parse_type_label(label))
        else:
            action = bind_arguments(columns.set_column_role, name, parse_role_label(label))
        self._form.banner.hide()
        self._context.run_action(
            self.tr("Saving…"), lambda project, _: action(project), lambda _: self._show_schema(), on_error
        )
