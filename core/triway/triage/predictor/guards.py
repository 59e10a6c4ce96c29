"""Forced referrals: rows with too many blanks, outliers, and rows whose training duplicates had mixed outcomes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from triway.common.arrays import FloatArray
from triway.triage.assessment import CodeArray, Reason
from triway.triage.predictor.kernels import compute_squared_distances
from triway.triage.predictor.serialization import Component, Float32Array, HashArray, register_stored_keys


@dataclass(frozen=True, eq=False)
class Guards(Component):
    low: Annotated[FloatArray, "columns"]
    high: Annotated[FloatArray, "columns"]
    """A value outside the fences [`low`, `high`] is an outlier, as is an unseen category in an important column."""
    min_magnitude: Annotated[FloatArray, "columns"]
    """A nonzero value with a smaller magnitude is also an outlier."""
    importance: Annotated[FloatArray, "columns"]
    max_blank_shares: Annotated[FloatArray, "shares"]
    centers: Annotated[Float32Array, "balls features"]
    max_squared_distance: float
    """A row farther than this from the nearest of `centers` is an outlier."""
    conflict_hashes: Annotated[HashArray, "conflicts"]

    def is_valid(self, sizes: Mapping[str, int]) -> bool:
        return sizes["shares"] == 2 and sizes["balls"] > 0

    def get_reasons(self, values: FloatArray, points: Float32Array) -> CodeArray:
        """Return each row's forced referral reason, or `Reason.NONE` if the model may decide it."""
        is_sparse = (compute_blank_shares(values, self.importance) > self.max_blank_shares).any(axis=1)
        is_tiny = (values != 0) & (np.abs(values) < self.min_magnitude)
        is_outlier = (is_tiny | (values < self.low) | (values > self.high)).any(axis=1)
        is_outlier |= compute_squared_distances(points, self.centers).min(axis=1) > self.max_squared_distance
        hashes = self.conflict_hashes
        has_conflict = np.isin(hash_rows(values), hashes) if len(hashes) else np.zeros_like(is_outlier)
        reasons = [Reason.TOO_LITTLE_DATA, Reason.CONFLICTING, Reason.OUT_OF_DISTRIBUTION]
        return np.select([is_sparse, has_conflict, is_outlier], reasons, Reason.NONE).astype(np.int8)


register_stored_keys(
    Guards,
    low="low",
    high="high",
    min_magnitude="least",
    importance="importance",
    max_blank_shares="most_blank",
    centers="centres",
    max_squared_distance="farthest",
    conflict_hashes="disputed",
)


def compute_blank_shares(values: FloatArray, importance: FloatArray) -> FloatArray:
    """Return the blank fraction of each row of `values`, unweighted and weighted by `importance`, shape (rows, 2)."""
    is_blank = np.isnan(values)
    weighted = np.zeros(len(values))
    for column in np.flatnonzero(is_blank.any(axis=0)):
        weighted += importance[column] * is_blank[:, column]
    return np.column_stack([is_blank.mean(axis=1), weighted])


def hash_rows(values: FloatArray) -> HashArray:
    hashes = np.zeros(len(values), np.uint64)
    for column in values.T:
        bits = np.where(np.isnan(column), np.inf, column + 0.0).view(np.uint64)  # Canonicalize NaN and -0.0.
        hashes = (hashes ^ bits) * np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(32)
    return hashes
