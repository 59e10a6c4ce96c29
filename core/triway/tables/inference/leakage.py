"""Detection of columns whose values give the outcome away."""

import numpy as np
import pandas as pd

from triway.common.arrays import IndexArray

MAX_SAMPLE_SIZE = 20_000
MAX_CATEGORY_COUNT = 30
MIN_GROUP_SIZE = 5
MAX_DEPENDENCY_CHECKS = 10
LEAK_THRESHOLD, NEAR_LEAK_THRESHOLD = 0.02, 0.1
"""Upper bounds on `_compute_class_mixing` for a column to leak the outcome, or nearly so."""


def find_leaks(features: pd.DataFrame, outcomes: pd.Series) -> tuple[set[str], set[str]]:
    """Return the columns of `features` that give `outcomes` away, and those that do or nearly do."""
    outcomes = outcomes.dropna().sample(frac=1, random_state=0).iloc[:MAX_SAMPLE_SIZE]
    sample, true_class = features.loc[outcomes.index], outcomes.factorize()[0]
    codes = {str(name): column.factorize(sort=True, use_na_sentinel=False)[0] for name, column in sample.items()}
    mixing = {name: _compute_class_mixing(codes[name], true_class) for name in codes}
    near_leaks = [
        name for name in codes if mixing[name] <= NEAR_LEAK_THRESHOLD or _marks_minority_class(codes[name], true_class)
    ]
    for name in [name for name in near_leaks if sample[name].nunique() <= MAX_CATEGORY_COUNT][:MAX_DEPENDENCY_CHECKS]:
        # A function of a suspect column, such as an indicator of one of its values, is as suspect.
        distinct_counts = sample.groupby(sample[name].to_numpy(), dropna=False).nunique(dropna=False).max()
        near_leaks += list(distinct_counts.index[distinct_counts == 1])
    return {name for name in codes if mixing[name] <= LEAK_THRESHOLD}, set(near_leaks)


def _marks_minority_class(codes: IndexArray, true_class: IndexArray) -> bool:
    """Return whether one of `codes` occurs in at least a third of a minority class, and in almost no other case."""
    code_count, sizes = codes.max(initial=0) + 1, np.bincount(true_class)
    if code_count > MAX_CATEGORY_COUNT or len(sizes) < 2:
        return False
    counts = np.bincount(codes * len(sizes) + true_class, minlength=code_count * len(sizes)).reshape(code_count, -1)
    is_exclusive = counts >= 0.98 * counts.sum(axis=1, keepdims=True)
    return bool((is_exclusive & (counts >= np.maximum(sizes / 3, 4 * MIN_GROUP_SIZE)))[:, sizes < sizes.max()].any())


def _compute_class_mixing(codes: IndexArray, true_class: IndexArray) -> float:
    """Count changes of `true_class` between adjacent rows sorted by `codes`, relative to a random order (1.0)."""
    order = np.argsort(codes, kind="stable")
    codes, true_class = codes[order], true_class[order]
    is_common = np.bincount(codes)[codes] >= MIN_GROUP_SIZE
    is_common_boundary = (codes[1:] != codes[:-1]) & is_common[1:] & is_common[:-1]
    change_count = np.count_nonzero((true_class[1:] != true_class[:-1]) & ~is_common_boundary)
    priors = np.bincount(true_class) / max(len(true_class), 1)
    expected_count = len(true_class) * (1 - priors @ priors)
    return float((change_count - (len(priors) - 1)) / expected_count) if expected_count >= MIN_GROUP_SIZE else 1.0
