"""`triway.Panel`: in-memory adaptive review assignment with an ask-and-tell interface."""

import copy
import math
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Self

import numpy as np
import pandas as pd

from triway.common.arrays import BoolArray, FloatArray, IndexArray
from triway.common.errors import InputError
from triway.common.text_format import format_count, format_quoted_list
from triway.selection.allocation.limits import Limits
from triway.selection.allocation.probabilities import (
    compute_error_probabilities,
    compute_probabilities,
    prioritize_reviews,
)
from triway.selection.panel.aggregation import merge_reviews
from triway.selection.panel.assignment import Roster, assign_extra_reviews, assign_reviews
from triway.selection.panel.pooling import validate_reviews
from triway.selection.rules import Rules
from triway.selection.scoring.scorer import SCORE_DECIMALS, sum_correlated_errors, to_score_matrix
from triway.selection.scoring.validation import build_criteria

MIN_ADHERENCE = 0.9
"""The fraction of first reviews that must follow the initial assignment for it to count as randomized."""


class Panel:
    """Select the best candidates with few reviews, adjusting for each assessor's leniency.

    A panel is immutable: `tell` returns a new one. Each criterion is pooled as in a project, and a candidate's overall
    score is the weighted mean of their pooled scores.

    Parameters
    ----------
    candidates, assessors : iterable of hashable
        Unique IDs.
    places : int
        The number of candidates to select.
    conflicts : iterable of (candidate, assessor), default=()
        Pairs that are never assigned.
    capacities : mapping of assessor to int, optional
        The maximum number of reviews per assessor. An unlisted assessor has no limit.
    weights : mapping of str to float, or sequence of float, optional
        Criterion weights, by column name or in column order. Each defaults to 1.
    lower_is_better : collection of str, default=()
        The criteria whose scores are negated.
    seed : int, default=0
        The seed of the random assignment.
    """

    _roster: Roster
    _places: int
    _weights: Mapping[str, float] | Sequence[float] | None
    _lower_is_better: Collection[str]
    _initial_pairs: pd.DataFrame
    """Each candidate's first assessor, drawn at construction."""
    _initial_indices: IndexArray
    _allows_random_sampling: bool
    _reviews: pd.DataFrame
    _estimates = pd.DataFrame(columns=["score", "error"], dtype=float)
    """Indexed by position in `_roster.candidates`. An unreviewed candidate has no row."""
    _leniency: pd.Series[float] = pd.Series(dtype=float)
    """Indexed by position in `_roster.assessors`."""

    def __init__(
        self,
        candidates: Iterable[Hashable],
        assessors: Iterable[Hashable],
        places: int,
        conflicts: Iterable[tuple[Hashable, Hashable]] = (),
        *,
        capacities: Mapping[Hashable, int] = frozendict(),
        weights: Mapping[str, float] | Sequence[float] | None = None,
        lower_is_better: Collection[str] = (),
        seed: int = 0,
    ) -> None:
        candidate_ids, assessor_ids = _to_id_index(candidates, "candidate"), _to_id_index(assessors, "assessor")
        self._roster = Roster(candidate_ids, assessor_ids, (), _to_pairs(conflicts), frozendict(capacities), seed)
        Rules(places, ()).check_candidate_count(len(candidate_ids))
        if not (isinstance(seed, Integral) and seed >= 0):
            raise InputError(f"seed must be a whole number, 0 or more, got {seed!r}.")
        _check_ids([pair[0] for pair in self._roster.conflicts], candidate_ids, "candidates")
        _check_ids([*(pair[1] for pair in self._roster.conflicts), *capacities], assessor_ids, "assessors")
        self._places, self._weights, self._lower_is_better = places, weights, lower_is_better
        self._initial_pairs = assign_reviews(self._roster, 1).pairs
        initial_index = pd.MultiIndex.from_frame(self._initial_pairs)
        self._initial_indices = self._roster.get_indices(initial_index)
        self._allows_random_sampling = self._roster.allows_random_sampling
        self._reviews = pd.DataFrame(index=initial_index[:0])

    def ask(self, count: int) -> pd.DataFrame:
        """Choose the most valuable reviews to obtain next.

        Parameters
        ----------
        count : int
            The number of reviews to request.

        Returns
        -------
        DataFrame
            The columns `candidate` and `assessor`, with fewer than `count` rows if no more can be assigned.
        """
        if not (isinstance(count, Integral) and count >= 0):
            raise InputError(f"count must be a whole number, 0 or more, got {count!r}.")
        roster = self._roster
        is_unreviewed = roster.review_counts[self._initial_indices[0]] == 0
        initial = self._initial_pairs[is_unreviewed & ~self._is_initial_blocked]
        capacities = roster.remaining_capacities[roster.assessors.get_indexer(pd.Index(initial["assessor"]))]
        has_capacity = initial.groupby("assessor", sort=False).cumcount() < capacities
        requested = new_pairs = initial[has_capacity][:count].reset_index(drop=True)
        while (missing_count := count - len(requested)) > 0:  # Repeats only if an assessor reaches their capacity.
            if len(new_pairs):
                roster = replace(roster, pairs=[*roster.pairs, *_to_pairs(new_pairs)])
            uncertainty = compute_error_probabilities(*self._posterior)
            indices = prioritize_reviews(uncertainty, roster.review_counts, roster.available_counts, missing_count)
            if not len(new_pairs := assign_extra_reviews(roster, indices).pairs):
                break
            requested = pd.concat([requested, new_pairs], ignore_index=True)
        return requested

    def tell(self, reviews: pd.DataFrame) -> Self:
        """Add completed reviews.

        Parameters
        ----------
        reviews : DataFrame
            The columns `candidate` and `assessor`, and one per criterion. A row with every score missing is a recusal,
            and that pair is not requested again.

        Returns
        -------
        Panel
            A new panel that includes `reviews`.

        Raises
        ------
        InputError
            If an ID is unknown, a score is not numeric, or a pair is a conflict or already reviewed.
        """
        scores, roster = validate_reviews(reviews), self._roster
        _check_ids(reviews["candidate"], roster.candidates, "candidates")
        _check_ids(reviews["assessor"], roster.assessors, "assessors")
        is_recusal = scores.isna().all(axis="columns").to_numpy()
        recusals, scores = scores.index[is_recusal], scores[~is_recusal]
        for candidate, assessor in scores.index[scores.index.isin(roster.conflicts)][:1]:
            raise InputError(f'"{assessor}" has a conflict with "{candidate}", so that review can\'t be counted.')
        for candidate, assessor in scores.index[scores.index.isin(self._reviews.index)][:1]:
            raise InputError(f'"{assessor}" has already reviewed "{candidate}". Tell each review once.')
        updated = copy.copy(self)
        updated._reviews = pd.concat([self._reviews, scores])
        updated._roster = replace(roster, pairs=updated._reviews.index, conflicts=[*roster.conflicts, *recusals])
        if len(updated._reviews):
            updated._estimates, updated._leniency = updated._pool_reviews()
        return updated

    @property
    def ranking(self) -> list[Hashable]:
        """Candidate IDs, best first. Ties keep their input order, and unreviewed candidates come last."""
        return self.scores.sort_values(ascending=False, kind="stable").index.tolist()

    @property
    def scores(self) -> pd.Series[float]:
        """The weighted mean of the pooled scores by candidate ID, or NaN if unreviewed."""
        return _align_to_ids(self._estimates["score"], self._roster.candidates)

    @property
    def errors(self) -> pd.Series[float]:
        """The standard error of `scores` by candidate ID, or NaN if unreviewed."""
        return _align_to_ids(self._estimates["error"], self._roster.candidates)

    @property
    def leniency(self) -> pd.Series[float]:
        """By assessor ID, the estimated amount by which their scores exceed the average assessor's."""
        return _align_to_ids(self._leniency, self._roster.assessors).fillna(0).rename("leniency")

    @property
    def chances(self) -> pd.Series[float]:
        """By candidate ID, the probability of truly being among the best `places`. The values sum to `places`."""
        return pd.Series(compute_probabilities(*self._posterior), self._roster.candidates, name="chance")

    @property
    def _posterior(self) -> tuple[FloatArray, FloatArray, Limits]:
        """The scores, standard errors and limits. An unreviewed candidate gets the distribution of all the others."""
        scores, errors = np.array([self.scores, self.errors], dtype=np.float64)
        is_known = ~np.isnan(scores)
        if is_known.any():
            errors[~is_known] = math.sqrt(scores[is_known].var() + np.mean(errors[is_known] ** 2))
            scores[~is_known] = scores[is_known].mean()
        else:
            scores[:], errors[:] = 0, 1
        return scores, errors, Limits.create(len(scores), self._places)

    @property
    def _is_initial_blocked(self) -> BoolArray:
        """Whether each of `_initial_pairs` is already reviewed or in conflict."""
        strides = np.array([len(self._roster.assessors), 1])
        return np.isin(strides @ self._initial_indices, strides @ self._roster.blocked_indices)

    def _pool_reviews(self) -> tuple[pd.DataFrame, pd.Series[float]]:
        """Return the values of `_estimates` and `_leniency` for `_reviews`."""
        criteria = build_criteria(list(self._reviews.columns), self._weights, self._lower_is_better)
        criteria = tuple(c for c in criteria if c.weight and self._reviews[c.name].count())
        if not criteria:
            raise InputError("At least one scored criterion needs a weight above zero.")
        candidate, assessor = self._roster.assigned_indices
        reviews = self._reviews.reset_index(drop=True).assign(candidate=candidate, assessor=assessor)
        # Each assessor is known to have a random sample only if the reviews follow `_initial_pairs`.
        is_adherent = self._is_initial_blocked.sum() >= MIN_ADHERENCE * np.count_nonzero(self._roster.review_counts)
        is_randomized = bool(self._allows_random_sampling and is_adherent)
        values, pooled = merge_reviews(
            reviews, criteria, should_pool=True, is_randomized=is_randomized, min_assessor_count=1
        )
        assert pooled is not None

        weights = pd.Series({c.name: -c.weight if c.lower_is_better else c.weight for c in criteria})
        weights /= weights.abs().sum()
        # A missing criterion is assumed to deviate from its mean as much as the candidate's other criteria do.
        deviations = _apply_weights(values - values.mean(), weights).sum(axis="columns")
        decimals = SCORE_DECIMALS - math.floor(math.log10(values.abs().max().max() or 1))
        scores = (deviations + values.mean() @ weights).round(decimals)
        weighted_errors = to_score_matrix(_apply_weights(pooled.errors, weights))
        errors = sum_correlated_errors(weighted_errors, pooled.correlation.to_numpy())
        leniency = _apply_weights(pooled.leniency, weights).sum(axis="columns")
        return pd.DataFrame({"score": scores, "error": errors}), leniency

    def __repr__(self) -> str:
        counts = {"candidate": len(self._roster.candidates), "place": self._places, "review": len(self._reviews)}
        return f"<Panel: {', '.join(format_count(count, noun) for noun, count in counts.items())}>"


def _apply_weights(values: pd.DataFrame, weights: pd.Series[float]) -> pd.DataFrame:
    """Multiply each column of `values` by its entry in `weights`, normalized over each row's non-NaN cells."""
    totals = values.notna().astype(float) @ weights.abs()
    return (values[weights.index] * weights).div(totals, axis="index").fillna(0)


def _align_to_ids(values: pd.Series[float], ids: pd.Index) -> pd.Series[float]:
    """Reindex `values` from positions in `ids` to `ids`, with NaN for a missing position."""
    return values.reindex(range(len(ids))).set_axis(ids)


def _to_id_index(ids: Iterable[Hashable], role: str) -> pd.Index:
    if isinstance(ids, str) or not isinstance(ids, Iterable) or not len(index := pd.Index(list(ids))):
        raise InputError(f"{role}s must be a list of IDs, with at least one.")
    if isinstance(index, pd.MultiIndex) or index.hasnans:
        raise InputError(f"Every {role} needs an ID, as text or a number.")
    return index


def _to_pairs(pairs: Iterable[tuple[Hashable, Hashable]] | pd.DataFrame) -> list[tuple[Hashable, Hashable]]:
    rows = list(pairs.itertuples(index=False) if isinstance(pairs, pd.DataFrame) else pairs)
    if any(not isinstance(row, tuple | list) or len(row) != 2 for row in rows):
        raise InputError("Each conflict must be a pair: (candidate, assessor).")
    return [(row[0], row[1]) for row in rows]


def _check_ids(ids: Iterable[Hashable], valid_ids: pd.Index, role: str) -> None:
    unique_ids = pd.Index(ids if isinstance(ids, pd.Series) else list(ids)).unique()
    if len(unknown := unique_ids[~unique_ids.isin(valid_ids)]):
        raise InputError(f"Not among the panel's {role}: {format_quoted_list(unknown)}.")
