"""Matching a later table to a project's schema."""

from dataclasses import replace
from typing import NamedTuple

from triway.common.text_normalization import normalize_text
from triway.schema import ColumnRole, ProjectType, TableSchema
from triway.schema.column_words import matches_topic
from triway.tables.inference.key_roles import infer_key_roles
from triway.tables.inference.proposal import infer_column
from triway.tables.table import Table


class SchemaMatch(NamedTuple):
    headers: dict[str, str]
    """The table's own header for each column of the project's schema that it has."""
    schema: TableSchema
    """The table's columns, under its own headers. One that the project lacks has a key role, or is ignored."""


def match_schema(schema: TableSchema, table: Table, project_type: ProjectType) -> SchemaMatch:
    """Match the columns of `table` to those of `schema` by header, whatever their order, case and spacing."""
    own_headers = {normalize_text(label): name for name, label in table.labels.items()}
    own_headers |= {normalize_text(name): name for name in table.labels}
    headers = {name: own_headers[key] for name in schema.by_name if (key := normalize_text(name)) in own_headers}
    matched = {header: replace(schema.by_name[name], name=header) for name, header in headers.items()}

    # In a project with no ID column, a patient's number can identify the rows of a later table.
    open_roles = (ColumnRole.DETAIL, *(() if schema.id_column else (ColumnRole.PATIENT_ID, ColumnRole.IGNORED)))
    fixed = {header: column.role for header, column in matched.items() if column.role not in open_roles}
    if project_type is ProjectType.SELECTION and ColumnRole.ASSESSOR not in fixed.values():
        assessors = [
            name for name, label in table.labels.items() if name not in fixed and matches_topic(label, "assessor")
        ]
        fixed |= dict.fromkeys(assessors[:1], ColumnRole.ASSESSOR)
    roles = infer_key_roles(table.frame, project_type, fixed, (), table.labels)

    def get_role(name: str) -> ColumnRole:
        if name in matched:
            return matched[name].role if roles.get(name) in (None, ColumnRole.COMMENT) else roles[name]
        return roles.get(
            name, ColumnRole.COMMENT if matches_topic(table.labels[name], "comment") else ColumnRole.IGNORED
        )

    columns = (
        replace(matched[name], role=get_role(name))
        if name in matched
        else infer_column(table.frame[name], get_role(name))
        for name in table.frame.columns
    )
    return SchemaMatch(headers, TableSchema(tuple(columns)))
