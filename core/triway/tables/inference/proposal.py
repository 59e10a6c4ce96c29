"""The schema that a new table suggests."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import pandas as pd

from triway.schema import ColumnRole, ColumnSchema, DataType, ProjectType, TableSchema
from triway.schema.column_words import matches_topic
from triway.schema.columns import NAME_ROLES
from triway.schema.text_types import has_organization_names, has_person_names, has_recognized_names, is_free_text
from triway.tables.inference.key_roles import SAMPLE_SIZE, infer_key_roles, is_named_id
from triway.tables.inference.selection_roles import infer_selection_roles
from triway.tables.inference.triage_roles import assess_features, find_outcome_column, is_person_number
from triway.tables.values.categories import propose_order

MAX_GROUP_COUNT = 30
_CODE_LIST = r"[A-Z]+\d[\w.]*(?: ?[;,|] ?[A-Z]+\d[\w.]*)*"


def infer_schema(
    frame: pd.DataFrame,
    project_type: ProjectType,
    roles: Mapping[str, ColumnRole] = frozendict(),
    *,
    types: Mapping[str, DataType] = frozendict(),
    absent_roles: Collection[ColumnRole] = (),
    labels: Mapping[str, str] = frozendict(),
) -> TableSchema:
    """Propose a role and a type for each column of `frame`.

    `roles` and `types` are the user's own choices, by column name, and no column is given one of `absent_roles`.
    `labels` has each column's own header text, where its name also includes a group heading.
    """
    roles = infer_key_roles(frame, project_type, roles, absent_roles, labels)
    if project_type is ProjectType.TRIAGE:
        remaining = frame.drop(columns=list(roles))
        if ColumnRole.OUTCOME not in (*roles.values(), *absent_roles) and (outcome := find_outcome_column(remaining)):
            roles[outcome] = ColumnRole.OUTCOME
        if ColumnRole.PATIENT_ID not in (*roles.values(), *absent_roles):
            patients = [name for name in remaining.columns if name not in roles and is_person_number(frame[name])]
            roles |= dict.fromkeys(patients[:1], ColumnRole.PATIENT_ID)
    chosen = set(roles)
    roles |= {name: role for name in frame.columns if name not in roles and (role := _infer_personal_role(frame[name]))}
    if project_type is ProjectType.SELECTION:
        roles |= infer_selection_roles(frame.drop(columns=list(roles)))
    schema = TableSchema(
        tuple(infer_column(frame[name], roles.get(name, ColumnRole.FEATURE)) for name in frame.columns)
    )
    schema = schema.with_columns(
        replace(schema.by_name[name], data_type=data_type) for name, data_type in types.items()
    )
    return assess_features(schema, frame, chosen) if project_type is ProjectType.TRIAGE else schema


def infer_column(cells: pd.Series, role: ColumnRole) -> ColumnSchema:
    """Return the schema of the column `cells`, which has `role`."""
    column = ColumnSchema(str(cells.name), role, DataType.CATEGORY)
    if cells.dtype.kind != "O":
        return replace(column, data_type=DataType.DATE if cells.dtype.kind == "M" else DataType.NUMBER)
    sample = cells.dropna().iloc[:SAMPLE_SIZE]
    if role is ColumnRole.ID:
        return replace(column, data_type=DataType.PERSON_NAME) if is_named_id(cells) else column
    if role not in NAME_ROLES and is_free_text(cells):
        return replace(column, data_type=DataType.FREE_TEXT)
    if role in NAME_ROLES or _is_person_column(cells):
        return replace(column, data_type=DataType.PERSON_NAME)
    if sample.str.contains("[;,|]").any() and sample.str.fullmatch(_CODE_LIST).mean() > 0.9:
        return replace(column, data_type=DataType.CODE_LIST)
    if sample.nunique() <= MAX_GROUP_COUNT and (levels := propose_order(cells.dropna().unique())):
        return replace(column, data_type=DataType.ORDERED_CATEGORY, levels=levels)
    return column


def _is_person_column(cells: pd.Series) -> bool:
    """Return whether `cells` name people, as opposed to projects, organizations or locations."""
    if matches_topic(str(cells.name), "non_person"):
        return False
    return has_recognized_names(cells) or (has_person_names(cells) and not has_organization_names(cells))


def _infer_personal_role(cells: pd.Series) -> ColumnRole | None:
    """Return the role of a column of contact details or of a protected characteristic, or None for any other."""
    header, sample = str(cells.name), cells.dropna().iloc[:SAMPLE_SIZE]
    if cells.dtype.kind == "O" and len(sample):
        if sample.str.fullmatch(r"\S+@\S+\.\w+").mean() > 0.5:
            return ColumnRole.CONTACT
        if 2 <= len(values := sample.unique()) <= MAX_GROUP_COUNT and _has_protected_values(list(values)):
            return ColumnRole.PROTECTED
    if cells.dtype.kind == "M" and matches_topic(header, "birth_date"):
        return ColumnRole.BIRTH_DATE
    if matches_topic(header, "protected"):
        return ColumnRole.PROTECTED
    return ColumnRole.CONTACT if matches_topic(header, "contact") and sample.nunique() > len(sample) / 2 else None


def _has_protected_values(values: list[str]) -> bool:
    """Return whether the distinct `values` are mostly sexes, ethnic groups or religions."""
    sexes, ethnicities, religions = (
        sum(matches_topic(value, topic) for value in values)
        for topic in ("sex_value", "ethnicity_value", "religion_value")
    )
    # White and Black alone may be colors.
    return max(sexes, religions, ethnicities if ethnicities > 2 else 0) >= max(2, len(values) / 2)
