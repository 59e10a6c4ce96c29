"""The encoded training sample, and group-aware sampling functions."""

from dataclasses import dataclass

import numpy as np

from triway.common.arrays import BoolArray, FloatArray, IndexArray
from triway.triage.predictor.serialization import Float32Array

MIN_GROUP_COUNT = 3
"""No stored statistic describes fewer people (groups, or else rows) than this, since it could identify one."""


@dataclass(frozen=True, eq=False)
class Sample:
    points: Float32Array
    labels: IndexArray
    class_count: int
    groups: IndexArray
    """Rows of one group stay on one side of every inner split."""
    rng: np.random.Generator


def make_fold_masks(
    labels: IndexArray, groups: IndexArray, fold_count: int, rng: np.random.Generator
) -> list[BoolArray]:
    """Return the test masks of up to `fold_count` shuffled folds, stratified by `labels`, that keep `groups` whole."""
    rarity = np.argsort(np.argsort(-np.bincount(labels)))
    group_rarity = np.zeros(groups.max() + 1, np.intp)
    np.maximum.at(group_rarity, groups, rarity[labels])
    fold_of_group = np.argsort(np.lexsort([rng.random(len(group_rarity)), group_rarity])) % fold_count
    return [fold_of_group[groups] == fold for fold in range(min(fold_count, len(group_rarity)))]


def find_first_rows(groups: IndexArray, max_count: int | None = None) -> IndexArray:
    """Return the index of the first row of each of `groups`, so that `n` such rows describe `n` people."""
    return np.sort(np.unique(groups, return_index=True)[1])[:max_count]


def compute_smoothed_quantiles(values: FloatArray, indices: IndexArray) -> FloatArray:
    """Return the mean of three adjacent sorted `values` at each of `indices`, so that none is one person's value."""
    if len(values) < MIN_GROUP_COUNT:
        return np.full(len(indices), values.mean())
    first = np.clip(indices - 1, 0, len(values) - MIN_GROUP_COUNT)[:, None]
    # Averaging offsets from the first value avoids rounding error when the values are equal.
    return np.asarray(values[first[:, 0]] + (values[first + np.arange(MIN_GROUP_COUNT)] - values[first]).mean(axis=1))
