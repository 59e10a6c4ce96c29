"""Pooling of reviews, by assessors who each saw some of the candidates, into one score per candidate and criterion."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from triway.common.errors import InputError
from triway.selection.panel.leniency import find_connected_groups, fit_leniency
from triway.selection.scoring.validation import check_unique, to_numeric

PAIR_COLUMNS = ["candidate", "assessor"]
MIN_MAGNITUDE, MAX_MAGNITUDE = 1e-100, 1e100
"""Outside this range, squared scores underflow or overflow."""


@dataclass(frozen=True, eq=False)
class PooledScores:
    """Each frame has one column per criterion, with NaN where there is no score."""

    scores: pd.DataFrame
    """Indexed by candidate, as are `errors`, `averages` and `counts`."""
    errors: pd.DataFrame
    averages: pd.DataFrame
    """The unadjusted mean scores."""
    counts: pd.DataFrame
    leniency: pd.DataFrame
    """How much higher each assessor scores than the others. Indexed by assessor, as are the next two fields."""
    leniency_errors: pd.DataFrame
    groups: pd.Series[int]
    """Connected component labels, from 0. Assessors are compared only within a component."""
    correlation: pd.DataFrame
    """The correlation between the criteria's errors: an assessor who overrates one tends to overrate the others."""

    @property
    def is_adjusted(self) -> bool:
        """Whether any assessor's leniency is identifiable separately from their candidates' quality."""
        return not self.groups.is_unique

    @property
    def is_connected(self) -> bool:
        """Whether every assessor is comparable with every other."""
        return self.groups.nunique() <= 1


def validate_reviews(reviews: pd.DataFrame) -> pd.DataFrame:
    """Validate `reviews` and return its scores as floats, indexed by (candidate, assessor)."""
    if not isinstance(reviews, pd.DataFrame) or not set(PAIR_COLUMNS) < set(reviews.columns):
        raise InputError('reviews must be a DataFrame with columns "candidate", "assessor" and one for each criterion.')
    check_unique(reviews.columns, "column is called")
    if reviews[PAIR_COLUMNS].isna().any(axis=None):
        raise InputError("Every review needs a candidate and an assessor.")
    scores = to_numeric(reviews.drop(columns=PAIR_COLUMNS).set_axis(pd.Index(reviews["candidate"])))
    magnitudes = np.abs(scores.to_numpy())
    is_extreme = (magnitudes > MAX_MAGNITUDE) | ((magnitudes > 0) & (magnitudes < MIN_MAGNITUDE))
    for row, column in np.argwhere(is_extreme)[:1]:
        name, score = scores.columns[column], scores.to_numpy()[row, column]
        raise InputError(f'"{name}" for "{scores.index[row]}" is {score}, which is too large or small to work with.')
    scores.index = pd.MultiIndex.from_arrays([reviews[name] for name in PAIR_COLUMNS])
    for candidate, assessor in scores.index[scores.index.duplicated()][:1]:
        raise InputError(f'"{assessor}" has reviewed "{candidate}" more than once. Keep one of those reviews.')
    return scores


def pool_reviews(reviews: pd.DataFrame, *, is_randomized: bool = False) -> PooledScores:
    """Pool `reviews`, which has the columns `candidate`, `assessor` and one per criterion. NaN scores are ignored.

    If the assignment `is_randomized`, assessors are comparable even without shared candidates.
    """
    table = validate_reviews(reviews)
    (candidate, candidates), (assessor, assessors) = (pd.factorize(reviews[name], sort=True) for name in PAIR_COLUMNS)
    order = np.lexsort((assessor, candidate))
    candidate, assessor, values = candidate[order], assessor[order], table.to_numpy()[order]
    is_scored = ~np.isnan(values)

    candidate_stats = np.full((3, len(candidates), values.shape[1]), np.nan)
    assessor_stats = np.full((2, len(assessors), values.shape[1]), np.nan)
    counts, residuals = np.zeros(candidate_stats.shape[1:], dtype=int), np.zeros(values.shape)
    for column in np.flatnonzero(is_scored.any(axis=0)):
        rows = is_scored[:, column]
        scored, scored_index, review_counts = np.unique(candidate[rows], return_inverse=True, return_counts=True)
        raters, rater_index = np.unique(assessor[rows], return_inverse=True)
        column_values = values[rows, column]
        fit = fit_leniency(scored_index, rater_index, column_values, is_randomized=is_randomized)
        means = np.bincount(scored_index, column_values) / review_counts
        candidate_stats[:, scored, column] = fit.scores, fit.errors, means
        assessor_stats[:, raters, column] = fit.leniency, fit.leniency_errors
        counts[scored, column], residuals[rows, column] = review_counts, fit.residuals

    has_score = is_scored.any(axis=1)
    active, active_index = np.unique(assessor[has_score], return_inverse=True)
    groups = 0 if is_randomized else find_connected_groups(candidate[has_score], active_index, len(active))
    products = residuals.T @ residuals + 1e-9 * np.eye(values.shape[1])
    norms = np.sqrt(products.diagonal())
    scores, errors, averages = (pd.DataFrame(stat, candidates, table.columns) for stat in candidate_stats)
    leniency, leniency_errors = (pd.DataFrame(stat, assessors, table.columns) for stat in assessor_stats)
    return PooledScores(
        scores=scores,
        errors=errors,
        averages=averages,
        counts=pd.DataFrame(counts, candidates, table.columns),
        leniency=leniency,
        leniency_errors=leniency_errors,
        groups=pd.Series(groups, assessors.take(active), dtype=int),
        correlation=pd.DataFrame(products / np.outer(norms, norms), table.columns, table.columns),
    )
