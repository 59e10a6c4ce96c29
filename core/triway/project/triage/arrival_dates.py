"""The arrival date of each case."""

from collections.abc import Sequence
from datetime import datetime

import numpy as np
import pandas as pd

from triway.project.triage.results import Batch
from triway.project.triage.snapshot import TriageSnapshot
from triway.schema import ColumnRole, DataType


def find_date_column(state: TriageSnapshot) -> str | None:
    """Return the column of arrival dates, or None. The one that validation uses comes first."""
    schema = state.setup.schema
    names = filter(None, (state.setup.date, *schema.get_columns(ColumnRole.EVENT_DATE)))
    return next((name for name in names if schema.by_name[name].data_type is DataType.DATE), None)


def get_arrival_dates(state: TriageSnapshot) -> pd.Series[pd.Timestamp]:
    """Return the arrival date of each row of `state.batch_rows`. A row without one takes its batch's run date."""
    timestamps = [state.records.audit_log[batch.stored.entry_id].timestamp for batch in state.all_batches]
    run_dates = np.array(
        [datetime.fromisoformat(timestamp).astimezone().date() for timestamp in timestamps], "datetime64[D]"
    )
    dates = state.get_or_compute(_concat_dates, state.all_batches, find_date_column(state))
    return pd.Series(
        pd.DatetimeIndex(np.where(np.isnat(dates), run_dates[state.batch_rows["batch"] - 1], dates)),
        state.batch_rows.index,
    )


def get_past_arrival_dates(state: TriageSnapshot) -> pd.Series[pd.Timestamp]:
    """Return the arrival date of each past case. A case without one takes the project's creation date."""
    frame = state.past_table.frame if state.past_table else pd.DataFrame(index=pd.RangeIndex(0))
    creation_date = pd.Timestamp(datetime.fromisoformat(state.records.audit_log[1].timestamp).astimezone().date())
    column = find_date_column(state)
    return frame[column].fillna(creation_date) if column in frame else pd.Series(creation_date, frame.index)


def _concat_dates(batches: Sequence[Batch], column: str | None) -> np.ndarray:
    def read_dates(batch: Batch) -> np.ndarray:
        values = batch.table.frame.get(batch.metadata.headers.get(column or "", ""))
        has_dates = values is not None and values.dtype.kind == "M"
        return np.asarray(values if has_dates else [None] * batch.table.layout.row_count, "datetime64[D]")

    return np.concatenate([np.empty(0, "datetime64[D]"), *map(read_dates, batches)])
