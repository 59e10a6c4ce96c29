"""Changing a column's role or type after the project was created."""

from dataclasses import replace
from typing import Any

from triway.common.errors import InputError
from triway.project.identity import reassign_identity
from triway.project.project import Project
from triway.project.selection import settings
from triway.project.selection.pool import get_decision_columns
from triway.project.selection.snapshot import SelectionSnapshot
from triway.project.triage.configuration import select_outcome
from triway.project.triage.models import lifecycle
from triway.project.triage.snapshot import TriageSnapshot
from triway.schema import ColumnRole, DataType, TableSchema
from triway.schema.columns import ALLOWED_ROLES, NAME_ROLES

type AnySnapshot = SelectionSnapshot | TriageSnapshot
_REVIEW_ROLES = (ColumnRole.ASSESSOR, ColumnRole.COMMENT)


def get_available_roles(state: AnySnapshot, name: str) -> list[ColumnRole]:
    """Return the roles that the column `name` can be given now. Reviews were split into scores on import."""
    role = state.setup.schema.by_name[name].role
    if role in _REVIEW_ROLES or not state.imported_tables or name not in state.table.layout.column_types:
        return [role]
    return [allowed for allowed in ALLOWED_ROLES[state.project_type] if allowed not in _REVIEW_ROLES]


def get_available_types(state: AnySnapshot, name: str) -> list[DataType]:
    """Return the types that the column `name` can be given now. Numbers and dates were parsed on import."""
    data_type = state.setup.schema.by_name[name].data_type
    is_editable = data_type.is_text and state.imported_tables and name in state.table.frame
    return [other for other in DataType if other.is_text] if is_editable else [data_type]


def set_column_role(project: Project[Any], name: str, role: ColumnRole) -> None:
    """Give the column `name` the `role`. Confirmed rounds and trained models stay as they are."""
    state: AnySnapshot = project.state
    previous = state.setup.schema
    if role is previous.by_name[name].role:
        return
    if role not in get_available_roles(state, name):
        raise InputError(f'Column "{name}" cannot be given that role in this project.')
    with project.transaction():
        schema = previous.with_roles({name: role})
        if (schema.id_column, schema.name_columns) != (previous.id_column, previous.name_columns):
            _check_identity_change(state, schema)
            for table in state.imported_tables.values():
                added, removed = reassign_identity(table, project.state.records, schema)
                project.remove_records(*removed)
                project.put_records(*added)
        if isinstance(state, TriageSnapshot) and role is ColumnRole.OUTCOME:
            setup: Any = select_outcome(state.setup, project.state.table.frame, name)
        else:
            setup = state.setup.with_role(name, role)
        _update_setup(project, setup, column=name, role=role)


def set_column_type(project: Project[Any], name: str, data_type: DataType) -> None:
    """Treat the text of the column `name` as `data_type`."""
    state: AnySnapshot = project.state
    column = state.setup.schema.by_name[name]
    if data_type is column.data_type:
        return
    if data_type not in get_available_types(state, name):
        raise InputError(f'Column "{name}" was parsed on import. To read it as another type, import the table again.')
    schema = state.setup.schema.with_columns([replace(column, data_type=data_type)])
    _update_setup(project, replace(state.setup, schema=schema), column=name, type=data_type)


def _update_setup(project: Project[Any], setup: Any, **details: object) -> None:
    (settings if isinstance(project.state, SelectionSnapshot) else lifecycle).update_setup(project, setup, details)


def _check_identity_change(state: AnySnapshot, schema: TableSchema) -> None:
    """Raise `InputError` if earlier work rests on the ID and name columns that `schema` would change."""
    if isinstance(state, SelectionSnapshot):
        used = {name for round_ in state.rounds for name in get_decision_columns(round_.rules)}
        is_id_in_use = bool(state.records.assignments) or state.uses_blind_codes
    else:
        used = {name for version in state.versions.values() for name in version.columns}
        is_id_in_use = bool(state.all_batches)
    for name in used.intersection(schema.get_columns(ColumnRole.ID, *NAME_ROLES)):
        raise InputError(f'Results were computed from "{name}", so it cannot become an ID or a name.')
    if schema.id_column != state.setup.schema.id_column and (is_id_in_use or len(state.imported_tables) > 1):
        raise InputError("The ID column cannot change, because later tables or sheets are matched by these IDs.")
