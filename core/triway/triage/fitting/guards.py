"""Fitting of the forced-referral guards to the training data."""

import numpy as np

from triway.common.arrays import FloatArray, IndexArray
from triway.triage.fitting.balls import compute_coarse_centers
from triway.triage.fitting.encoding import sample_group_values
from triway.triage.fitting.sample import Sample, compute_smoothed_quantiles, find_first_rows
from triway.triage.predictor.columns import UNSEEN_CODE, ColumnEncoder, FeatureType
from triway.triage.predictor.guards import Guards, compute_blank_shares, hash_rows
from triway.triage.predictor.kernels import compute_squared_distances
from triway.triage.predictor.serialization import Float32Array, HashArray

_NO_FENCE = 1e300
_MAX_ROW_COUNT = 5_000
_MAX_BALL_COUNT = 12
_BLANK_IMPORTANCE_MARGIN = 0.05
_MAX_ANOMALY_RATE = 0.05
"""A condition that holds for a larger fraction of the training rows is not an anomaly."""


def fit_guards(columns: ColumnEncoder, values: FloatArray, sample: Sample, importance: FloatArray) -> Guards:
    is_important = importance >= min(0.05, 0.5 / len(importance))
    group_values = (sample_group_values(column, sample.groups) for column in values.T)
    fences = list(map(_compute_fences, group_values, map(FeatureType, columns.types), is_important, strict=True))
    low, high, min_magnitude = np.array(fences).T.copy()
    blank_shares = compute_blank_shares(values, importance)
    max_blank_shares = np.clip(np.quantile(blank_shares, 1 - _MAX_ANOMALY_RATE, axis=0), 0.5, 0.99)
    max_blank_shares[1] = min(max_blank_shares[1], np.quantile(blank_shares[:, 1], 0.99) + _BLANK_IMPORTANCE_MARGIN)
    (centers, max_distance), conflicts = _fit_distance_guard(sample), _find_conflict_hashes(values, sample)
    return Guards(low, high, min_magnitude, importance, max_blank_shares, centers, max_distance, conflicts)


def _compute_fences(values: FloatArray, feature_type: FeatureType, is_important: bool) -> tuple[float, float, float]:
    """Return (low, high, min_magnitude): as far beyond the range of `values` as its ends are from the median.

    `min_magnitude` applies that rule as a ratio. Dates advance over time, so they have no fences.
    """
    is_unseen_rare = np.count_nonzero(values == UNSEEN_CODE) <= _MAX_ANOMALY_RATE * len(values)
    if feature_type is FeatureType.TEXT and is_important and is_unseen_rare:
        return 0, _NO_FENCE, 0
    if feature_type is not FeatureType.NUMBER or not len(values) or values.min() == values.max():
        return -_NO_FENCE, _NO_FENCE, 0
    low, median, high = _compute_trimmed_range(values)
    below, above = (max(gap, (high - low) / 2) for gap in (median - low, high - median))
    smallest, median_magnitude, _ = _compute_trimmed_range(np.abs(values[values != 0]))
    min_magnitude = smallest * min(smallest / median_magnitude, 0.5)
    return max(low - below, min_magnitude if values.min() > 0 else -_NO_FENCE), high + above, min_magnitude


def _compute_trimmed_range(values: FloatArray) -> FloatArray:
    """Return the (low, median, high) of `values`, trimmed so that one training outlier does not widen the fences."""
    values = np.sort(values)
    trim = min(1 + len(values) // 2_000, len(values) // 100) + 1
    quantiles = compute_smoothed_quantiles(values, np.array([trim, len(values) // 2, len(values) - 1 - trim]))
    if quantiles[0] < quantiles[-1]:
        return quantiles
    return compute_smoothed_quantiles(values, np.array([0, len(values) // 2, len(values)]))


def _fit_distance_guard(sample: Sample) -> tuple[Float32Array, float]:
    """Return a few ball centers in the unweighted metric, and a squared distance well above the training rows'."""
    rows = sample.rng.permutation(len(sample.labels))
    group_points = sample.points[rows[find_first_rows(sample.groups[rows], _MAX_ROW_COUNT)]]
    centers = compute_coarse_centers(group_points, min(_MAX_BALL_COUNT, len(group_points) // 100 + 1))
    min_distances = compute_squared_distances(sample.points[rows[:_MAX_ROW_COUNT]], centers).min(axis=1)
    return centers, float(1.5 * np.quantile(min_distances, 0.995) + 1e-6)


def _find_conflict_hashes(values: FloatArray, sample: Sample) -> HashArray:
    """Return the hashes of duplicate rows whose outcomes are split two to one or closer.

    Such splits are common in a table of a few coarse columns, where the balls' counts already reflect them. They are
    therefore returned only if they are rare, or if exact ties are too frequent to be random.
    """
    hashes, inverse = np.unique(hash_rows(values), return_inverse=True)
    counts: IndexArray = np.zeros((len(hashes), sample.class_count), np.intp)
    np.add.at(counts, (inverse, sample.labels), 1)
    second, first = np.sort(counts, axis=1)[:, -2:].T
    is_close, is_tie = first <= 2 * second, first == second
    has_duplicate = (first + second > 1)[inverse]
    if is_close[inverse].mean() <= _MAX_ANOMALY_RATE:
        return hashes.compress(is_close)
    return hashes.compress(is_tie) if is_tie[inverse][has_duplicate].mean() > 0.5 else hashes[:0]
