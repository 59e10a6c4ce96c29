"""The review status of each case."""

from collections.abc import Mapping
from enum import StrEnum, auto

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from triway.project.triage.snapshot import TriageSnapshot
from triway.storage.records import ReviewStage


class CaseStatus(StrEnum):
    """A case's status. It is never stored, and views give it a label."""

    DECIDED = auto()
    REVIEWED = auto()
    NEEDS_REVIEW = auto()
    PARKED = auto()
    DISPUTED = auto()
    ERASED = auto()
    REPEATED = auto()


PENDING_STATUSES = (CaseStatus.NEEDS_REVIEW, CaseStatus.PARKED, CaseStatus.DISPUTED)


def get_statuses(state: TriageSnapshot, row_ids: pd.Index) -> pd.Series[str]:
    rows, first_reviews = state.batch_rows.loc[row_ids], state.reviews.get_table(ReviewStage.FIRST)
    conditions: dict[CaseStatus, ArrayLike] = {
        CaseStatus.REPEATED: ~rows["current"],
        CaseStatus.REVIEWED: row_ids.isin(state.reviews.confirmed.index),
        CaseStatus.DISPUTED: row_ids.isin(state.reviews.disagreements),
        CaseStatus.ERASED: rows["erased"] & rows["referred"],
        CaseStatus.PARKED: row_ids.isin(first_reviews.index[first_reviews["is_parked"]]),
        CaseStatus.NEEDS_REVIEW: (rows["referred"] | rows["random_check"]) & ~rows["erased"],
    }
    return pd.Series(_select_status(conditions, default=CaseStatus.DECIDED), row_ids)


def get_stage_statuses(state: TriageSnapshot, row_ids: pd.Index, stage: ReviewStage) -> pd.Series[str]:
    """Return the status of each of `row_ids` in the queue for `stage`, ignoring the reviews at other stages."""
    reviews = state.reviews.get_table(stage)
    masks = {
        CaseStatus.REVIEWED: row_ids.isin(state.reviews.get_outcomes(stage).index),
        CaseStatus.PARKED: row_ids.isin(reviews.index[reviews["is_parked"]]),
    }
    return pd.Series(_select_status(masks, default=CaseStatus.NEEDS_REVIEW), row_ids)


def _select_status(conditions: Mapping[CaseStatus, ArrayLike], default: CaseStatus) -> pd.Categorical[str]:
    """Return, for each row, the first status in `conditions` whose mask is true, or else `default`."""
    masks = [np.asarray(condition, dtype=bool) for condition in conditions.values()]
    keys = [status.value for status in CaseStatus]
    codes = np.select(masks, [np.array(keys.index(status)) for status in conditions], keys.index(default))
    return pd.Categorical.from_codes(codes, pd.Index(keys))
