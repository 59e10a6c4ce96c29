"""Links the rows of a batch to earlier rows of the same case."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pandas as pd

from triway.common.arrays import BoolArray, IndexArray
from triway.project.imported_table import ImportedTable
from triway.project.triage.batch_rows import get_case_ids
from triway.project.triage.batches import red_flags
from triway.project.triage.normalization import normalize_features
from triway.project.triage.snapshot import TriageSnapshot
from triway.schema.identity import normalize_ids, normalize_names

MIN_ID_REUSE_ROWS = 5
CONVERSION_TOLERANCE = 0.05
"""The relative tolerance for comparing a converted number with the same measurement in its original unit."""


class CaseLinks(NamedTuple):
    """The link from each row of a batch to its case. The IDs are defined in `BatchResults`."""

    case_id: IndexArray
    revision_id: IndexArray
    is_changed: BoolArray
    """Whether the case's values changed after it was decided or queued."""
    reused_id_count: int


def link_cases(
    state: TriageSnapshot, table: ImportedTable, frame: pd.DataFrame, converted_columns: Collection[str]
) -> CaseLinks:
    """Link the rows of `table` to earlier cases. `frame` is `table` under the past cases' column names."""
    matches = _compare_rows(state, table, frame, _match_ids(state, table), converted_columns)
    reused_id_count = int((~matches["same_case"]).sum()) if table.layout.id_column else 0
    matches = matches[matches["same_case"]]
    case_ids, revision_ids = frame.index.to_series(), frame.index.to_series()
    case_ids.loc[matches.index] = get_case_ids(pd.Index(matches["earlier_row_id"]), state.batch_rows).to_numpy()

    matches = matches[matches["earlier_row_id"].isin(state.batch_rows.index)]  # Past cases have no batch result.
    previous = state.batch_rows.loc[matches["earlier_row_id"]].set_axis(matches.index)
    unchanged_ids = matches.index[~matches["changed"]].difference(_find_reopened_rows(state, frame, previous))
    revision_ids.loc[unchanged_ids] = previous["revision_id"].loc[unchanged_ids]
    # An unreviewed row of a held batch is superseded by its correction, which does not count as a change.
    is_reviewed = previous["case_id"].isin(state.batch_rows["case_id"].reindex(state.reviews.confirmed.index))
    is_changed = frame.index.isin(matches.index[matches["changed"] & (is_reviewed | ~previous["held"])])
    return CaseLinks(case_ids.to_numpy(), revision_ids.to_numpy(), is_changed, reused_id_count)


def _find_reopened_rows(state: TriageSnapshot, frame: pd.DataFrame, previous: pd.DataFrame) -> pd.Index:
    """Return the rows of `frame` whose red flag supersedes the automatic decision on their `previous` row."""
    flags = [flag for flag in state.setup.red_flags if flag.column in frame]
    is_raised = red_flags.evaluate_red_flags(flags, frame.loc[previous.index]).any(axis=1)
    revisions = state.batch_rows[~state.batch_rows["excluded"]].drop_duplicates("revision_id")
    is_automatic = previous["revision_id"].isin(red_flags.filter_reopenable(state, revisions)["revision_id"])
    # If a held batch is decided again, a reopened row must keep the reviews that it has received since.
    return previous.index[is_raised & (is_automatic | previous.index.isin(state.reviews.opinions.index))]


def _match_ids(state: TriageSnapshot, table: ImportedTable) -> pd.Series[int]:
    """Map each row ID of `table` to that of the latest earlier row with the same external ID, if there is one."""
    batch_tables = [batch.table for batch in state.batches if batch.table.source_id < table.source_id]
    earlier_ids = [other.external_ids for other in (state.past_table, *batch_tables) if other]
    known_ids = normalize_ids(pd.concat(earlier_ids or [table.external_ids[:0]])).drop_duplicates(keep="last")
    return normalize_ids(table.external_ids).map(pd.Series(known_ids.index, known_ids.to_numpy())).dropna().astype(int)


def _compare_rows(
    state: TriageSnapshot,
    table: ImportedTable,
    frame: pd.DataFrame,
    matches: pd.Series[int],
    converted_columns: Collection[str],
) -> pd.DataFrame:
    """Return the `earlier_row_id` of each of `matches`, whether it is the `same_case` and whether it `changed`."""
    metadata, earlier_ids = state.active_model_metadata, pd.Index(matches)
    features = list(metadata.columns)
    skipped = {*features, state.setup.outcome, *table.identities.columns}
    columns = features + [name for name in metadata.layout.column_types if name in frame and name not in skipped]
    old = normalize_features(state.get_values(earlier_ids, columns))
    new = normalize_features(frame.reindex(matches.index, columns=columns))
    is_equal = _compare_frames(old, new, converted_columns)
    # A blank is not a change. Nor is an unused number or date, which may be a row number or an export date.
    monitored = [*features, *(flag.column for flag in state.setup.red_flags)]
    is_compared = new.columns.isin(monitored) | np.array([values.dtype.kind != "f" for _, values in new.items()], bool)
    is_changed = (~is_equal & new.notna().to_numpy())[:, is_compared].any(axis=1)

    old_names = pd.Series(normalize_names(state.get_identities(earlier_ids)["name"].tolist()))
    new_names = pd.Series(normalize_names(table.rows["name"].loc[new.index].tolist()))
    is_other_person = ((old_names != new_names) & (old_names != "") & (new_names != "")).to_numpy()
    if (patient := state.setup.patient) in columns:
        has_both = old[patient].notna().to_numpy() & new[patient].notna().to_numpy()
        is_other_number = has_both & ~is_equal[:, columns.index(patient)]
        # Under the same ID and name, another patient number is a correction.
        is_same_name = ((old_names == new_names) & (old_names != "")).to_numpy()
        is_other_person = np.where(has_both, is_other_number & ~is_same_name, is_other_person)
        is_changed |= is_other_number
    are_ids_reused = table.layout.id_column is None or _is_chance_agreement(old[features], new[features])
    is_same_case = ~is_other_person & ~(is_changed & are_ids_reused)
    return pd.DataFrame({"earlier_row_id": matches, "same_case": is_same_case, "changed": is_changed})


def _compare_frames(old: pd.DataFrame, new: pd.DataFrame, converted_columns: Collection[str] = ()) -> BoolArray:
    def compare_column(name: str) -> BoolArray:
        old_values, new_values = old[name], new[name].set_axis(old.index)
        if old_values.dtype.kind == new_values.dtype.kind == "f":
            tolerance = CONVERSION_TOLERANCE if name in converted_columns else 1e-9
            return np.isclose(old_values, new_values, rtol=tolerance, atol=0, equal_nan=True)
        is_equal = old_values.astype(object) == new_values.astype(object)
        return (is_equal | (old_values.isna() & new_values.isna())).to_numpy()

    return np.column_stack([compare_column(name) for name in old.columns])


def _is_chance_agreement(old: pd.DataFrame, new: pd.DataFrame) -> bool:
    """Return whether paired rows agree little more than unrelated rows, as when IDs restart from 1 in each batch."""
    if len(old) < MIN_ID_REUSE_ROWS:
        return False
    chance_rate = _compare_frames(old, new.iloc[np.roll(np.arange(len(new)), 1)]).mean()
    return bool(_compare_frames(old, new).mean() < chance_rate + (1 - chance_rate) / 4)
