"""The `Scorer` protocol, which turns criterion scores into overall scores, and what its implementations share."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd

from triway.common.arrays import FloatArray
from triway.selection.scoring.criteria import Criterion

SCORE_DECIMALS = 12
"""Overall scores are rounded so that floating-point error, which depends on row order and units, cannot break a tie."""


class CriterionScale(NamedTuple):
    """A criterion's end points, the score difference that is one `unit`, and the weight per unit, `multiplier`."""

    low: float
    high: float
    unit: float
    multiplier: float


Scale = Mapping[str, CriterionScale]


class Scorer(Protocol):
    """Maps `scores`, shape (criteria, candidates), to one overall score per candidate, from 0 (worst) to 1 (best).

    A scorer depends only on its `criteria` and `scale`, which each round stores.
    """

    def __init__(self, criteria: Sequence[Criterion], scale: Scale) -> None: ...

    @staticmethod
    def fit_scale(scores: FloatArray, criteria: Sequence[Criterion], previous_scale: Scale | None) -> Scale:
        """Return a scale that extends `previous_scale` to `scores`. With None, each round is scaled independently.

        A criterion that has a non-finite score gets a non-finite scale.
        """

    def compute_overall(self, scores: FloatArray) -> FloatArray:
        """Return the overall scores, rounded to `SCORE_DECIMALS`."""

    def propagate_errors(self, scores: FloatArray, errors: FloatArray, correlation: FloatArray) -> FloatArray:
        """Return the overall standard errors, given the `errors` of `scores` and the criteria's `correlation`."""

    def vary_criterion(self, scores: FloatArray) -> Callable[[int, FloatArray], FloatArray]:
        """Return a function of (index, row) that computes the overall scores with `scores[index]` replaced by row.

        `scores` and the row are broadcast along the candidate axis.
        """

    def vary_weights(self, scores: FloatArray, is_fixed_scale: bool) -> Callable[[FloatArray], FloatArray]:
        """Return a function that computes the overall scores given one factor for each criterion's weight."""


def to_score_matrix(values: pd.DataFrame) -> FloatArray:
    """Convert `values`, with one row per candidate, to a contiguous array of shape (criteria, candidates)."""
    return np.ascontiguousarray(values.to_numpy(dtype=float).T)


def sum_correlated_errors(errors: FloatArray, correlation: FloatArray) -> FloatArray:
    """Return the standard error of each candidate's sum of terms, whose `errors` have shape (criteria, candidates)."""
    return np.asarray(np.sqrt(np.einsum("cp,cd,dp->p", errors, correlation, errors).clip(min=0)))


def compute_influence(scorer: Scorer, values: pd.DataFrame) -> pd.Series[float]:
    """Return each criterion's share of the change in overall scores when its `values` are replaced by their mean."""
    scores = to_score_matrix(values)
    rescore = scorer.vary_criterion(scores)
    actual = rescore(0, scores[0])
    changes = [(actual - rescore(index, row.mean(keepdims=True))).std() for index, row in enumerate(scores)]
    return pd.Series(changes, values.columns) / (sum(changes) or 1)
