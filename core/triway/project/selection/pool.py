"""Conversion of the imported candidates to the method's inputs: entry rounds, costs and reserve groups."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from triway.common.arrays import BoolArray, IndexArray
from triway.common.frames import map_distinct
from triway.common.number_format import format_invariant
from triway.project.imported_table import ImportedTable
from triway.selection import Rules
from triway.selection.rules import Reserve
from triway.selection.standing import DecisionChange, Standing
from triway.storage.records import ImportRecord, StoredRound
from triway.tables import normalize_text


def get_decision_columns(rules: Rules) -> list[str]:
    """Return the names of the criteria, cost and reserve columns of `rules`, without duplicates."""
    limit_columns = [*filter(None, [rules.cost]), *(reserve.column for reserve in rules.reserves)]
    return list(dict.fromkeys([*(criterion.name for criterion in rules.criteria), *limit_columns]))


def map_import_entries(imports: Mapping[int, ImportRecord]) -> dict[int, int]:
    """Map the first candidate ID of each import to the ID of its audit log entry."""
    return {record.layout.first_row_id: record.entry_id for record in imports.values()}


def count_missed_rounds(
    table: ImportedTable, import_entry_ids: Mapping[int, int], rounds: Sequence[StoredRound]
) -> IndexArray:
    """Return, for each candidate, the number of `rounds` that were stored before the candidate was imported."""
    missed_counts = [sum(stored.entry_id < entry_id for stored in rounds) for entry_id in import_entry_ids.values()]
    return np.repeat(missed_counts, np.diff([*import_entry_ids, len(table.frame)]))


def build_standing(
    table: ImportedTable,
    rules: Rules,
    import_entry_ids: Mapping[int, int],
    changes: Mapping[int, DecisionChange],
    *rounds: StoredRound,
) -> Standing:
    reserve_masks = [compute_reserve_mask(table, reserve) for reserve in rules.reserves]
    return Standing(
        pd.RangeIndex(len(table.frame)),
        tuple(stored.round for stored in rounds),
        tuple(changes.values()),
        joined_after=count_missed_rounds(table, import_entry_ids, rounds),
        costs=table.frame[rules.cost].to_numpy(float) if rules.cost else None,
        members=np.column_stack(reserve_masks) if reserve_masks else None,
    )


def compute_reserve_mask(table: ImportedTable, reserve: Reserve) -> BoolArray:
    values = map_distinct(
        table.frame[reserve.column],
        lambda cell: normalize_text(format_invariant(cell) if isinstance(cell, float) else str(cell)),
    )
    return np.asarray(values == normalize_text(reserve.value))
