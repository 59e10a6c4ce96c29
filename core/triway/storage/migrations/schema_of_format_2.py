"""The column schema of a project from format 2, whose settings listed column names in its place.

Whatever the old settings said of a column stands. The rest is inferred from the stored table.
"""

import json
from dataclasses import replace
from functools import cache
from typing import Any

import pandas as pd

from triway.schema import ColumnRole, DataType, ProjectType, TableSchema
from triway.schema.columns import DEMOGRAPHIC_ROLES, UNIQUE_ROLES
from triway.storage.database import RowsByTable
from triway.storage.serialization import deserialize_series, to_json
from triway.tables.inference import infer_schema

_DTYPES = {"number": "float64", "text": "str", "date": "datetime64[us]"}


def add_schemas(rows: RowsByTable) -> RowsByTable:
    models = rows.get("models", [])
    is_exported = any(json.loads(row[2]).get("handed_over") for row in models)
    layout = json.loads(models[0][2])["layout"] if is_exported else json.loads(rows["imports"][0][1])
    keys = {layout["name_column"]: ColumnRole.NAME, layout["id_column"]: ColumnRole.ID}
    stored = {
        name: blob
        for _, source_id, name, blob in rows["columns"]
        if source_id == rows["imports"][0][0] and not is_exported
    }
    frame = pd.DataFrame(
        {
            name: deserialize_series(stored[name]) if name in stored else pd.Series(dtype=_DTYPES[column_type])
            for name, column_type in layout["kinds"].items()
        }
    )
    profiles = {name: profile for row in models for name, profile in json.loads(row[2])["profiles"].items()}
    types = {name: DataType.FREE_TEXT for name, profile in profiles.items() if profile["typical"] == "free text"}
    if layout["name_column"]:
        types[layout["name_column"]] = DataType.PERSON_NAME

    @cache
    def infer_with(project_type: ProjectType, *roles: tuple[str, ColumnRole]) -> TableSchema:
        chosen = {name: role for name, role in (*keys.items(), *roles) if name in frame}
        schema = infer_schema(frame, project_type, chosen, types=types, absent_roles=UNIQUE_ROLES)
        return schema if stored else schema.with_columns(replace(column, caveat=None) for column in schema.columns)

    def convert_selection(setup: dict[str, Any]) -> dict[str, Any]:
        schema = infer_with(ProjectType.SELECTION)
        inferred, demographics = schema.get_columns(*DEMOGRAPHIC_ROLES), setup.pop("demographics")
        roles = {name: ColumnRole.DETAIL for name in inferred if name not in demographics}
        roles |= {name: ColumnRole.PROTECTED for name in demographics if name not in inferred}
        roles |= {criterion["name"]: ColumnRole.SCORE for criterion in setup["rules"]["criteria"]}
        return setup | _encode_schema(schema.with_roles({name: role for name, role in roles.items() if name in frame}))

    def convert_triage(setup: dict[str, Any]) -> dict[str, Any]:
        outcome, patient, ignored = setup.pop("outcome"), setup.pop("patient"), setup.pop("ignored")
        chosen = {setup["date"]: ColumnRole.EVENT_DATE, patient: ColumnRole.PATIENT_ID, outcome: ColumnRole.OUTCOME}
        schema = infer_with(ProjectType.TRIAGE, *chosen.items()).with_outcome(outcome)
        learned = [name for name in frame.columns if name not in (*keys, *chosen, *ignored)]
        protected = [name for name in schema.get_columns(ColumnRole.PROTECTED) if name in learned]
        roles = dict.fromkeys(schema.get_columns(ColumnRole.FEATURE), ColumnRole.IGNORED)
        roles |= {name: ColumnRole.FEATURE for name in learned if name not in protected}
        return setup | _encode_schema(schema.with_roles(roles)) | {"learned_protected": protected}

    def convert_model(text: str) -> str:
        metadata = json.loads(text)
        return json.dumps(metadata | {"setup": convert_triage(metadata["setup"])})

    return (
        rows
        | {
            table: [(entry_id, json.dumps(convert(json.loads(text)))) for entry_id, text in rows.get(table, ())]
            for table, convert in (("selection_settings", convert_selection), ("triage_settings", convert_triage))
        }
        | {"models": [(*row[:2], convert_model(row[2]), *row[3:]) for row in models]}
    )


def _encode_schema(schema: TableSchema) -> dict[str, Any]:
    return {"schema": json.loads(to_json(TableSchema, schema))}
