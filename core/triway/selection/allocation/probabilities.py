"""Acceptance probabilities from uncertain scores, and the expected value of further reviews."""

import math
from collections.abc import Callable

import numpy as np
lazy from scipy.special import ndtr

from triway.common.arrays import BoolArray, FloatArray, IndexArray
from triway.selection.allocation.limits import Limits

BISECTION_STEPS = 45
MAX_Z_SCORE = 9
"""Beyond this many standard errors, a probability is treated as 0 or 1."""
PRIOR_REVIEW_COUNT = 0.65
"""The weight of the prior on a candidate's quality, as an equivalent number of reviews."""


def _clip_errors(errors: FloatArray, scores: FloatArray) -> FloatArray:
    return errors.clip(min=1e-7 * (np.ptp(scores) or 1))


def compute_probabilities(scores: FloatArray, errors: FloatArray, limits: Limits) -> FloatArray:
    """Return the probability that each true score exceeds the threshold that is expected to fill the places.

    `errors` are the standard errors of `scores`. A budget may raise the threshold, and a reserve may lower it for its
    members.
    """
    fits = limits.is_feasible
    if not fits.any():
        return np.zeros(len(scores))
    errors = _clip_errors(errors, scores)

    def solve_probabilities(is_excessive: Callable[[FloatArray], bool], floor: FloatArray) -> FloatArray:
        def compute_probabilities_at(threshold: float) -> FloatArray:
            return np.asarray(np.maximum(fits * ndtr((scores - threshold) / errors), floor))

        low, high = scores.min() - MAX_Z_SCORE * errors.max(), scores.max() + MAX_Z_SCORE * errors.max()
        for _ in range(BISECTION_STEPS):
            middle = (low + high) / 2
            low, high = (middle, high) if is_excessive(compute_probabilities_at(middle)) else (low, middle)
        return compute_probabilities_at(high)

    def exceeds_limits(probabilities: FloatArray) -> bool:
        return bool(probabilities.sum() > limits.places or probabilities @ limits.costs > limits.budget)

    def solve_reserve(members: BoolArray, needed: int) -> FloatArray:
        return members * solve_probabilities(
            lambda p: float(p[members].sum()) > needed or exceeds_limits(members * p), np.zeros(len(scores))
        )

    floor = np.zeros(len(scores))
    for reserve in np.flatnonzero(limits.reserved):
        floor = np.maximum(floor, solve_reserve(limits.members[:, reserve], limits.reserved[reserve]))
    return solve_probabilities(exceeds_limits, floor)


def compute_error_probabilities(scores: FloatArray, errors: FloatArray, limits: Limits) -> FloatArray:
    """Return the probability that each candidate is on the wrong side of the cutoff.

    With places as the only limit, the cutoff is midway between the last score in and the first out, which directs
    reviews better than the threshold of `compute_probabilities`.
    """
    if limits.budget < math.inf or limits.reserved.any() or not 0 < limits.places < len(scores):
        probabilities = compute_probabilities(scores, errors, limits)
        return np.minimum(probabilities, 1 - probabilities)
    cutoff = np.sort(scores)[::-1][int(limits.places) - 1 :][:2].mean()
    return np.asarray(ndtr(-np.abs(scores - cutoff) / _clip_errors(errors, scores)))


def prioritize_reviews(
    uncertainty: FloatArray, review_counts: IndexArray, max_counts: IndexArray, count: int
) -> IndexArray:
    """Return candidate indices, possibly repeated, for the next `count` reviews, most valuable first.

    A review's value is the candidate's `uncertainty` times the fraction of their variance that it removes. Unreviewed
    candidates come first, and each gets at most `max_counts` new reviews.
    """
    count = min(count, int(max_counts.sum()))
    uncertainty = np.maximum(uncertainty, math.ulp(1))
    depth = 1 + 2 * count // max(len(uncertainty), 1)
    while True:
        slot_counts = np.minimum(max_counts, depth)
        candidates = np.repeat(np.arange(len(uncertainty)), slot_counts)
        offsets = np.arange(len(candidates)) - (slot_counts.cumsum() - slot_counts)[candidates]
        prior_counts = review_counts[candidates] + offsets
        gains = np.where(prior_counts == 0, np.inf, uncertainty[candidates] / (prior_counts + PRIOR_REVIEW_COUNT))
        best = np.argsort(-gains, kind="stable")[:count]
        if depth >= max_counts.max(initial=0) or (len(best) == count and not (offsets[best] == depth - 1).any()):
            return candidates[best]
        depth *= 2
