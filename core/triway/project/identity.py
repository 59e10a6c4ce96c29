"""Rebuilding an imported table around other ID and name columns."""

from dataclasses import replace

import pandas as pd

from triway.common.errors import InputError
from triway.common.frames import map_distinct
from triway.project.imported_table import ImportedTable, join_names
from triway.schema import TableSchema
from triway.storage.records import ImportedColumn, Record, Records, get_next_key
from triway.tables import ColumnType
from triway.tables.inference.key_roles import has_valid_ids
from triway.triage.setup import format_category


def reassign_identity(table: ImportedTable, records: Records, schema: TableSchema) -> tuple[list[Record], list[Record]]:
    """Return the records to put and those to remove, so that `table` has the ID and name columns of `schema`."""
    layout, is_erased = table.layout, table.rows["erased"]
    frame = table.frame.assign(
        **{name: _restore_column(table, name) for name in layout.column_types if name not in table.frame}
    )
    parts = [name for name in schema.name_columns if name in frame]
    id_column, name_column = layout.id_column, parts[0] if len(parts) == 1 else None
    texts = {
        name: map_distinct(frame[name], format_category).fillna("").rename(name)
        for name in (*parts, schema.id_column)
        if name in frame
    }
    rows = table.rows.copy()
    if table.source_id == min(records.imports) and schema.id_column != id_column:
        id_column = schema.id_column
        ids = texts[id_column] if id_column else "Row " + rows["row_number"].astype("str")
        rows["external_id"] = ids.mask(is_erased, rows["external_id"])
        if not has_valid_ids(rows["external_id"].replace("", None)):
            raise InputError(f'Column "{id_column}" has blank or repeated values, so it cannot be the ID.')
    rows["name"] = join_names([texts[name] for name in parts], id_column)
    rows = rows.astype({"name": "str"}).reset_index(drop=True)
    names = [name for name in layout.column_types if name not in (id_column, name_column)]
    added: list[Record] = [
        records.imports[table.source_id]._replace(
            layout=replace(layout, id_column=id_column, name_column=name_column), rows=rows
        ),
        *(
            ImportedColumn(key, table.source_id, name, frame[name])
            for key, name in enumerate(names, get_next_key(records.columns))
        ),
    ]
    return added, [column for column in records.columns.values() if column.source_id == table.source_id]


def _restore_column(table: ImportedTable, name: str) -> pd.Series:
    """Return the ID or name column `name` of `table` as an ordinary column."""
    cells = table.identities[name].mask(table.rows["erased"]).replace("", None)
    is_number = table.layout.column_types[name] is ColumnType.NUMBER
    return pd.to_numeric(cells, errors="coerce").astype(float) if is_number else cells
