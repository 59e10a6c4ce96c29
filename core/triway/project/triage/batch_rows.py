"""The result rows of all batches as one table."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from triway.project.triage.results import Batch
from triway.storage.records import TrueOutcomes

_DTYPES: Mapping[str, Any] = frozendict(
    dict.fromkeys(("row_id", "batch", "version", "case_id", "revision_id", "reason"), int)
    | dict.fromkeys(("priority", "risk", "probability"), float)
    | dict.fromkeys(("referred", "would_refer", "random_check", "held", "erased", "excluded"), bool)
    | {"predicted_class": "str"}
)


def concat_batch_rows(batches: Sequence[Batch]) -> pd.DataFrame:
    """Concatenate the results of `batches`, indexed by row ID.

    The columns are those of `BatchResults`, with `predicted_class` as a name, and those of `_build_columns`.
    `current` marks the row that represents each case: the first that had the case's latest values.
    """
    parts = [_build_columns(batch) for batch in batches]
    rows = pd.DataFrame({name: np.concatenate([part[name] for part in parts]) if parts else [] for name in _DTYPES})
    rows = rows.astype(dict(_DTYPES)).set_index("row_id")
    included = rows[~rows["excluded"]]
    latest = included[included["revision_id"] == included.groupby("case_id")["revision_id"].transform("last")]
    return rows.assign(current=rows.index.isin(latest.drop_duplicates("case_id").index))


def _build_columns(batch: Batch) -> dict[str, np.ndarray]:
    version, layout = batch.version, batch.table.layout
    class_names = np.array(version.metadata.classes if version else [None], dtype=object)
    constants = {
        "batch": batch.number,
        "version": version.number if version else 0,
        "held": batch.is_held,
        "excluded": batch.stored.is_excluded,
    }
    return batch.arrays.to_columns() | {
        "row_id": layout.first_row_id + np.arange(layout.row_count),
        "predicted_class": class_names[batch.arrays.predicted_class],
        "erased": batch.table.rows["erased"].to_numpy(),
        **{name: np.full(layout.row_count, value) for name, value in constants.items()},
    }


def get_case_ids(row_ids: pd.Index, batch_rows: pd.DataFrame) -> pd.Series[int]:
    """Return the case ID of each of `row_ids`. A past case's ID is its own row ID."""
    return batch_rows["case_id"].reindex(row_ids).fillna(row_ids.to_series()).astype(int)


def collect_true_outcomes(recorded: Mapping[int, TrueOutcomes], batch_rows: pd.DataFrame) -> pd.DataFrame:
    """Return the latest true `outcome` of each case outside excluded batches, with its `entry_id`, by case ID."""
    parts = recorded.values()
    columns = {
        "row_id": np.concatenate([np.empty(0, int), *(part.row_ids for part in parts)]),
        "outcome": pd.array([outcome for part in parts for outcome in part.outcomes], dtype="str"),
        "entry_id": np.repeat(np.array(list(recorded), int), [len(part.row_ids) for part in parts]),
    }
    frame = pd.DataFrame(columns)
    frame = frame[~frame["row_id"].isin(batch_rows.index[batch_rows["excluded"]])]
    frame["case_id"] = get_case_ids(pd.Index(frame["row_id"]), batch_rows).to_numpy()
    return frame.drop_duplicates("case_id", keep="last").set_index("case_id")[["outcome", "entry_id"]]
