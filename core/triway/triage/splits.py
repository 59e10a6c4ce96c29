"""Train/test splits for validation, by group or by time."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from triway.common.arrays import IndexArray
from triway.triage.data_checks import MIN_CLASS_SIZE

FOLD_COUNT = 5
MAX_CROSS_VALIDATION_ROWS = 20_000
TIME_TEST_FRACTION = 0.25
MIN_DISTINCT_ROWS = 100


class Split(NamedTuple):
    train: IndexArray
    test: IndexArray


def infer_groups(features: pd.DataFrame, true_class: IndexArray, patients: pd.Series | None) -> IndexArray | None:
    """Return a group code for rows that must not be split: by `patients` if given, or else by identical `features`.

    In a table with few distinct rows, identical rows are separate cases, so the result is None.
    """
    if patients is not None:
        codes = patients.factorize()[0]
        return np.where(codes < 0, len(codes) + np.arange(len(codes)), codes)
    codes, hashes = pd.util.hash_pandas_object(features, index=False).factorize()
    min_class_size = pd.Series(codes).groupby(true_class).nunique().min()
    return codes if MIN_DISTINCT_ROWS <= len(hashes) < len(codes) and min_class_size >= MIN_CLASS_SIZE else None


def split_by_group(true_class: IndexArray, groups: IndexArray | None) -> list[Split]:
    """Assign whole `groups` to folds, stratified by `true_class` so that each fold gets its share of a rare class.

    scikit-learn's `StratifiedGroupKFold` loops over the groups in Python, and is over 100 times slower.
    """
    groups = np.arange(len(true_class)) if groups is None else pd.factorize(groups)[0]
    rarity = np.argsort(np.argsort(np.bincount(true_class), kind="stable"))[true_class]
    group_rarity = pd.Series(rarity).groupby(groups).min().to_numpy()
    shuffled = np.random.default_rng(0).permutation(len(group_rarity))
    order = shuffled[np.argsort(group_rarity[shuffled], kind="stable")]
    fold = (np.argsort(order) % FOLD_COUNT)[groups]
    test_folds = np.unique(fold)[: 1 if len(true_class) > MAX_CROSS_VALIDATION_ROWS else FOLD_COUNT]
    return [Split(np.flatnonzero(fold != test_fold), np.flatnonzero(fold == test_fold)) for test_fold in test_folds]


def split_by_time(dates: pd.Series, groups: IndexArray | None) -> list[Split]:
    """Hold out the latest quarter of `dates`. Earlier rows of the same `groups` are also excluded from training."""
    is_latest = (dates >= dates.quantile(1 - TIME_TEST_FRACTION)).to_numpy()
    is_excluded = is_latest if groups is None else np.isin(groups, groups[is_latest])
    return [Split(np.flatnonzero(~is_excluded), np.flatnonzero(is_latest))]
