"""Imported tables. The rest of the project refers to a row only by its row ID."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np
import pandas as pd

from triway.schema import TableSchema
from triway.storage.metadata import TableLayout
from triway.storage.records import ImportedColumn, ImportRecord, InputFile, Record, Records, get_next_key
from triway.tables import Table


@dataclass(frozen=True, eq=False)
class ImportedTable:
    """`rows` and `frame` are indexed by row ID. `frame` has every column except the ID and the name."""

    source_id: int
    name: str
    sha256: str
    layout: TableLayout
    rows: pd.DataFrame
    unparsed_cells: pd.DataFrame
    frame: pd.DataFrame

    @property
    def external_ids(self) -> pd.Series[str]:
        return self.rows["external_id"]

    @property
    def id_header(self) -> str:
        return self.layout.id_column or "ID"

    @cached_property
    def identities(self) -> pd.DataFrame:
        """The ID column and the name column, if any, under their original headers."""
        has_name = self.layout.name_column not in (None, self.layout.id_column) or self.rows["name"].any()
        names = {self.layout.name_column or "Name": self.rows["name"]} if has_name else {}
        return pd.DataFrame({self.id_header: self.external_ids} | names)

    def get_cell_address(self, row_id: int, column: str) -> str:
        return f"{self.layout.column_letters.get(column, '')}{self.rows['row_number'].loc[row_id]}"


def build_import_records(
    existing: Records, entry_id: int, source_id: int, table: Table, id_column: str | None, name_columns: Sequence[str]
) -> list[Record]:
    """Build the records that store `table`, with row IDs and keys that follow those in `existing`."""
    id_column = id_column and table.resolve_name(id_column)
    name_column = name_columns[0] if len(name_columns) == 1 else None
    external_ids = table.get_ids(id_column)
    first_row_id = sum(record.layout.row_count for record in existing.imports.values())
    layout = TableLayout(
        first_row_id=first_row_id,
        row_count=len(external_ids),
        excluded_row_count=len(table.excluded_rows),
        sheet=table.sheet,
        id_column=id_column,
        name_column=name_column,
        column_letters={column.name: column.letter for column in table.columns},
        column_types={column.name: column.column_type for column in table.columns},
        percent_columns=tuple(column.name for column in table.columns if column.is_percent),
        missing_codes=table.missing_codes,
        saved_options=table.saved_options,
    )
    rows = {
        "external_id": external_ids.array,
        "name": join_names([table.get_raw_text(name) for name in name_columns], id_column),
        "row_number": np.asarray(table.row_numbers),
        "erased": False,
        "blind_code": first_row_id + 1 + np.random.default_rng().permutation(len(external_ids)),
    }
    unparsed = pd.DataFrame(
        [(first_row_id + int(cell.row_index), cell.column, cell.address, cell.text) for cell in table.unparsed_cells],
        columns=["row_id", "column", "address", "text"],
    )
    names = [name for name in table.frame.columns if name not in (id_column, name_column)]
    frame = pd.DataFrame(rows).astype({"external_id": "str", "name": "str"})
    columns = enumerate(names, get_next_key(existing.columns))
    return [
        ImportRecord(source_id, layout, frame, unparsed.astype({"row_id": int}), entry_id),
        *(ImportedColumn(key, source_id, name, table.frame[name]) for key, name in columns),
    ]


def join_names(parts: Sequence[pd.Series[str]], id_column: str | None) -> Any:
    """Return each row's name from its `parts`. It is "" if there are none, or if the name is just the ID."""
    if [part.name for part in parts] in ([], [id_column]):
        return ""
    return reduce(lambda name, part: (name + " " + part).str.strip(), parts).array


def get_person_names(table: ImportedTable, schema: TableSchema) -> pd.Series[str]:
    """Return the name of each row of `table`, which is its ID if the ID column holds names, or "" if it has none."""
    names = table.external_ids if schema.name_columns == [schema.id_column] else table.rows["name"]
    return names.mask(table.rows["erased"], "")


def build_imported_tables(
    imports: Mapping[int, ImportRecord], columns: Mapping[int, ImportedColumn], *files: InputFile
) -> dict[int, ImportedTable]:
    """Return the tables by source ID. `files` has the source of each of `imports`, in the same order."""
    cells: dict[int, dict[str, object]] = {source_id: {} for source_id in imports}
    for column in columns.values():
        cells[column.source_id][column.name] = column.cells.array
    tables = {}
    for file, (source_id, layout, rows, unparsed, _) in zip(files, imports.values(), strict=True):
        index = pd.RangeIndex(layout.first_row_id, layout.first_row_id + layout.row_count)
        frame = pd.DataFrame(cells[source_id], index, copy=False)
        tables[source_id] = ImportedTable(*file, layout, rows.set_axis(index), unparsed, frame)
    return tables


def concat_tables(tables: Mapping[int, ImportedTable]) -> ImportedTable:
    """Concatenate `tables` in the first one's columns. Add a lottery `ticket`: a running row number."""
    first, *remaining = tables.values()
    all_rows = [table.rows for table in tables.values()]
    offsets = np.cumsum([0, *(rows["row_number"].max() for rows in all_rows[:-1])])
    rows = pd.concat(
        rows.assign(ticket=rows["row_number"] + offset) for rows, offset in zip(all_rows, offsets, strict=True)
    )
    if not remaining:
        return replace(first, rows=rows)
    frames = [first.frame, *(_align_frame(first, table) for table in remaining)]
    layout = replace(
        first.layout,
        row_count=len(rows),
        excluded_row_count=sum(table.layout.excluded_row_count for table in tables.values()),
    )
    unparsed = pd.concat([table.unparsed_cells for table in tables.values()])
    return replace(first, layout=layout, rows=rows, unparsed_cells=unparsed, frame=pd.concat(frames))


def _align_frame(reference: ImportedTable, table: ImportedTable) -> pd.DataFrame:
    """Convert `table.frame` to the columns, dtypes and percent scale of `reference`, so that 85% equals 85."""
    frame = table.frame.reindex(columns=reference.frame.columns).astype(reference.frame.dtypes.to_dict())
    mismatched = set(reference.layout.percent_columns) ^ set(table.layout.percent_columns)
    for name in mismatched.intersection(frame.columns):
        frame[name] = (frame[name] * (100 if name in table.layout.percent_columns else 0.01)).round(12)
    return frame
