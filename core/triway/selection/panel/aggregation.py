"""Aggregation of assessors' scores, within and across rounds, into the input values of a round."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from triway.selection.panel.equal_marks import restore_ties
from triway.selection.panel.pooling import PAIR_COLUMNS, PooledScores, pool_reviews
from triway.selection.rules import CombineMode, Imputation, Rules
from triway.selection.scoring.criteria import Criterion

# Assessors disagree when their scores differ by more than this fraction of the criterion's range.
DISAGREEMENT_FRACTION = 1 / 3


class MergedScores(NamedTuple):
    """The scores of several assessors, merged into one per candidate and criterion."""

    scores: pd.DataFrame
    pooled: PooledScores | None
    """None if `scores` are unadjusted means."""


def merge_reviews(
    reviews: pd.DataFrame,
    criteria: Sequence[Criterion],
    *,
    should_pool: bool,
    is_randomized: bool,
    min_assessor_count: int = 2,
    pools_requirements: bool = False,
    restores_ties: bool = False,
) -> MergedScores:
    """Merge `reviews` by candidate, ignoring NaN. A criterion with a requirement is pooled if `pools_requirements`.

    Pooling shrinks scores toward the mean. They are rescaled to the standard deviation of the unadjusted means, so that
    they stay on the original scale and equal those means when every assessor scored every candidate. Reviews
    by fewer than `min_assessor_count` assessors are only averaged, so they get no standard errors. For
    `restores_ties`, see `restore_ties`.
    """
    reviews = reviews.sort_values(PAIR_COLUMNS, ignore_index=True)
    criteria = [c for c in criteria if c.name in reviews and reviews[c.name].count()]
    grouped = reviews[[c.name for c in criteria]].groupby(reviews["candidate"].astype(int))
    averages = grouped.sum() / grouped.count()
    poolable = [c for c in criteria if pools_requirements or c.required is None]
    if not (should_pool and poolable and reviews["assessor"].nunique() >= min_assessor_count):
        return MergedScores(averages, None)
    pooled = pool_reviews(reviews[[*PAIR_COLUMNS, *(c.name for c in poolable)]], is_randomized=is_randomized)
    scale = (pooled.averages.std() / pooled.scores.std()).replace(np.inf, np.nan).fillna(1)
    scores = pooled.averages.mean() + (pooled.scores - pooled.scores.mean()) * scale
    scores = pd.DataFrame({c.name: scores[c.name].clip(*c.bounds) for c in poolable}, averages.index)
    if restores_ties:
        scores = restore_ties(scores, averages[[c.name for c in criteria if c.weight]], reviews, pooled)
    scores = scores.mask(np.isclose(scores, averages[scores.columns], rtol=1e-9, atol=0), averages)
    return MergedScores(scores.combine_first(averages), replace(pooled, errors=pooled.errors * scale))


def combine_rounds(by_round: Sequence[pd.DataFrame], mode: CombineMode) -> pd.DataFrame:
    """Return each candidate's latest or mean score over `by_round`, according to `mode`, or NaN if never scored."""
    combined = by_round[0]
    if mode is CombineMode.AVERAGE:
        return sum((frame.fillna(0) for frame in by_round[1:]), combined.fillna(0)) / _count_scores(by_round)
    for frame in by_round[1:]:
        combined = frame.fillna(combined)
    return combined


def combine_errors(by_round: Sequence[pd.DataFrame], mode: CombineMode) -> pd.DataFrame:
    """Return the standard errors of the result of `combine_rounds`, given those of each round in `by_round`."""
    variances = combine_rounds([frame**2 for frame in by_round], mode)
    return (variances / (_count_scores(by_round) if mode is CombineMode.AVERAGE else 1)) ** 0.5


def _count_scores(by_round: Sequence[pd.DataFrame]) -> pd.DataFrame:
    return sum((frame.notna() for frame in by_round[1:]), by_round[0].notna().astype(int))


def compute_imputed_values(scores: pd.DataFrame, rules: Rules) -> dict[str, float]:
    """Return the value that `rules.blanks` imputes for each criterion that has at least one value in `scores`."""
    if rules.blanks is Imputation.ASK:
        return {}
    if rules.blanks is Imputation.MEDIAN:
        return {str(name): median for name, median in scores.median().dropna().items()}
    scored = scores.dropna(axis="columns", how="all")
    return {
        name: scored[name].max() if rules.get_criterion(name).lower_is_better else scored[name].min()
        for name in scored.columns
    }
