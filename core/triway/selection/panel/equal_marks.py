"""Restoration of ties between equal marks that only an insignificant leniency adjustment would break."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from triway.common.arrays import IndexArray
from triway.selection.panel.pooling import PooledScores

MARGIN_IN_STANDARD_ERRORS = 2
MARK_DECIMALS = 10


class _Adjustments:
    """The mean leniency of each candidate's assessors. A `row` is an index into `pooled.scores`."""

    def __init__(self, reviews: pd.DataFrame, pooled: PooledScores, names: list[str]) -> None:
        reviews = reviews.dropna(subset=names, how="all")
        rows = pooled.scores.index.get_indexer(pd.Index(reviews["candidate"]))
        self._assessors = pooled.leniency.index.get_indexer(pd.Index(reviews["assessor"]))
        self._offsets = np.searchsorted(rows, np.arange(len(pooled.scores) + 1))
        self._leniency = pooled.leniency[names].fillna(0).to_numpy()
        self._errors = pooled.leniency_errors[names].fillna(0).to_numpy()
        scales = self._errors.max(axis=0)
        overall = (self._leniency / np.where(scales > 0, scales, 1)).sum(axis=1)
        totals = np.bincount(rows, overall[self._assessors], len(pooled.scores))
        self._sort_keys = totals / np.maximum(np.diff(self._offsets), 1)

    def _is_significant(self, first_row: int, second_row: int) -> bool:
        """Return whether the two adjustments differ by more than the margin on any criterion."""
        weights = np.zeros(len(self._leniency))
        for row, sign in ((first_row, 1), (second_row, -1)):
            assessors = self._assessors[self._offsets[row] : self._offsets[row + 1]]
            weights[assessors] += sign / max(len(assessors), 1)
        margins = MARGIN_IN_STANDARD_ERRORS * np.sqrt(weights**2 @ self._errors**2)
        return bool((np.abs(weights @ self._leniency) > margins).any())

    def split_clusters(self, rows: IndexArray) -> Iterator[IndexArray]:
        """Split `rows` at the widest gap in adjustment until the extremes of no cluster differ significantly."""
        pending = [rows[np.argsort(self._sort_keys[rows], kind="stable")]]
        while pending:
            cluster = pending.pop()
            gaps = np.diff(self._sort_keys[cluster])
            if gaps.any() and self._is_significant(cluster[0], cluster[-1]):
                pending += np.split(cluster, [gaps.argmax() + 1])
            else:
                yield cluster


def restore_ties(
    scores: pd.DataFrame, marks: pd.DataFrame, reviews: pd.DataFrame, pooled: PooledScores
) -> pd.DataFrame:
    """Average the `scores` of candidates with equal `marks`, unless their adjustments differ significantly.

    `marks` has the unadjusted means of the weighted criteria, and `reviews` must be sorted by candidate.
    """
    names = [name for name in marks.columns if name in scores]
    if not names:
        return scores
    keys = (marks / marks.abs().max().replace(0, 1)).round(MARK_DECIMALS)
    group_ids = keys.groupby(list(keys.columns), dropna=False).ngroup().to_numpy()
    order = np.argsort(group_ids, kind="stable")
    adjustments, values = _Adjustments(reviews, pooled, names), scores[names].to_numpy(copy=True)
    for rows in np.split(order, np.flatnonzero(np.diff(group_ids[order])) + 1):
        if len(rows) > 1:
            for cluster in adjustments.split_clusters(rows):
                values[cluster] = values[cluster].mean(axis=0)
    restored = scores.copy()
    restored[names] = values
    return restored
