"""Conversion of a referral policy to thresholds, and of thresholds to a verdict for each case.

This module neither trains nor imports a model, so a new policy can be applied to stored results immediately.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
lazy from scipy.special import bdtr

from triway.common.arrays import BoolArray, FloatArray, IndexArray
from triway.common.number_format import format_number, format_significant
from triway.common.text_format import format_count
from triway.triage.assessment import UNCERTAINTY_THRESHOLD, Assessment, CodeArray, Reason
from triway.triage.policy import Costs, Policy
from triway.triage.subgroups import NO_SUBGROUP

UNREACHABLE_THRESHOLD = 2.0
"""A threshold above every uncertainty and probability."""

_MAX_REVIEW_RATE = 0.3
_TOLERATED_MISS_RATE = 0.1
_MAX_NOISE = 0.8


@dataclass(frozen=True)
class Verdicts:
    predicted_class: IndexArray
    """Class index. It is the automatic decision for rows that are not referred."""
    is_referred: BoolArray
    reason: CodeArray
    referral_score: FloatArray
    """Need for review. Every referred row scores higher than every decided row."""


class SubgroupThreshold(NamedTuple):
    """The probability below which a class is ruled out in one subgroup. It is stored by position."""

    grouping_index: int
    code: int
    class_index: int
    probability: float


@dataclass(frozen=True)
class OperatingPoint:
    """The referral thresholds derived from a `Policy`."""

    must_not_miss: int
    uncertainty_threshold: float = UNREACHABLE_THRESHOLD
    """Rows with at least this uncertainty are referred."""
    ruled_out_below: tuple[float, ...] = ()
    """For each class, the probability below which a row may be automatically assigned to another class."""
    miss_cost: float | None = None
    false_alarm_cost: float | None = None
    review_cost: float | None = None
    note: str = ""
    subgroup_thresholds: tuple[SubgroupThreshold, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "ruled_out_below", tuple(self.ruled_out_below))  # JSON decodes it as a list.
        thresholds = tuple(SubgroupThreshold(*values) for values in self.subgroup_thresholds)
        object.__setattr__(self, "subgroup_thresholds", thresholds)

    def decide(self, assessment: Assessment, subgroup_codes: CodeArray | None = None) -> Verdicts:
        """Decide each row of `assessment`. A row with no known subgroup is held to every subgroup's threshold."""
        if self.miss_cost is None or self.false_alarm_cost is None or self.review_cost is None:
            predicted_class = assessment.probabilities.argmax(axis=1)
            score = assessment.uncertainty
            is_referred = score >= self.uncertainty_threshold
        else:
            costs = Costs(self.miss_cost, self.false_alarm_cost, self.review_cost)
            losses = costs.to_matrix(assessment.probabilities.shape[1], self.must_not_miss)
            expected_costs = np.einsum("rt,tg->rg", assessment.probabilities, losses)
            predicted_class = expected_costs.argmin(axis=1)
            score = expected_costs.min(axis=1) / losses.max()
            is_referred = expected_costs.min(axis=1) > costs.review
        reason = np.where(is_referred | assessment.is_forced, assessment.reason, Reason.NOT_RULED_OUT)
        if self.ruled_out_below:
            is_possible = assessment.probabilities >= self.ruled_out_below
            for grouping_index, code, class_index, probability in self.subgroup_thresholds:
                applies = subgroup_codes is None or np.isin(subgroup_codes[:, grouping_index], (code, NO_SUBGROUP))
                is_possible[:, class_index] |= (assessment.probabilities[:, class_index] >= probability) & applies
            is_possible[np.arange(len(predicted_class)), predicted_class] = False
            is_referred = is_referred | is_possible.any(axis=1)
            score = (score + is_referred) / 2
        is_referred, score = is_referred | assessment.is_forced, score + assessment.is_forced
        return Verdicts(predicted_class, is_referred, (reason * is_referred).astype(np.int8), score)


def operating_point(
    policy: Policy,
    held_out: Assessment,
    true_class: IndexArray,
    must_not_miss: int,
    protected: Sequence[int] = (),
    bound_mask: BoolArray | None = None,
) -> OperatingPoint:
    """Compute the thresholds that meet `policy` on cases distributed like the held-out ones.

    Parameters
    ----------
    policy : Policy
    held_out : Assessment
        Out-of-fold model output, such as a classifier's `held_out_`.
    true_class : ndarray of shape (n_samples,)
        Class index of each row of `held_out`.
    must_not_miss : int
        Index of the class whose misses are counted.
    protected : sequence of int, optional
        Indices of the classes whose miss rates are bounded. The default is `must_not_miss` alone.
    bound_mask : ndarray of bool, shape (n_samples,), optional
        The rows that set the miss bound. The default is all rows.

    Returns
    -------
    point : OperatingPoint
    """
    point = OperatingPoint(int(must_not_miss))
    if (costs := policy.costs) is not None:
        return replace(point, miss_cost=costs.miss, false_alarm_cost=costs.false_alarm, review_cost=costs.review)
    if policy.review_share is not None:
        return replace(point, uncertainty_threshold=_find_share_threshold(held_out, policy.review_share))
    point = replace(point, uncertainty_threshold=_compute_default_threshold(held_out, true_class, must_not_miss))
    bound_mask = np.ones(len(true_class), bool) if bound_mask is None else bound_mask
    risks = {
        int(label): np.sort(held_out.probabilities[bound_mask & (true_class == label), label])
        for label in protected or (must_not_miss,)
    }
    ranks = {label: compute_rule_out_rank(policy, len(class_risks)) for label, class_risks in risks.items()}
    if policy.max_miss_rate is not None:
        thresholds, note = _compute_confidence_thresholds(risks, ranks, policy.max_miss_rate, policy.confidence)
    elif policy.miss_bound is not None:
        thresholds, note = _compute_conformal_thresholds(risks, ranks, policy.miss_bound)
    else:
        return point
    bounds = tuple(thresholds.get(label, UNREACHABLE_THRESHOLD) for label in range(held_out.probabilities.shape[1]))
    return replace(point, ruled_out_below=bounds, note=note)


def select_hardest_rows(held_out: Assessment, true_class: IndexArray, groups: IndexArray | None) -> BoolArray:
    """Return a mask of one row per group and class: the row with the lowest probability of its `true_class`."""
    if groups is None:
        return np.ones(len(true_class), bool)
    order = np.argsort(held_out.probabilities[np.arange(len(true_class)), true_class], kind="stable")
    first_indices = np.unique((groups * (true_class.max() + 1) + true_class)[order], return_index=True)[1]
    return np.isin(np.arange(len(true_class)), order[first_indices])


def compute_rule_out_rank(policy: Policy, positive_count: int) -> int:
    """Return the rank, from 1, of the positive whose risk is the threshold for `policy`, or 0 if there are too few."""
    if policy.max_miss_rate is not None:
        return int(
            (bdtr(np.arange(positive_count), positive_count, policy.max_miss_rate) <= 1 - policy.confidence).sum()
        )
    return math.floor(round((policy.miss_bound or 0) * (positive_count + 1), 9))


def compute_min_rule_out_cases(miss_bound: float) -> int:
    """Return the positives needed to rule out a class: the least `n` with `miss_bound * (n + 1) >= 1`."""
    return math.ceil(round(1 / miss_bound, 9)) - 1


def compute_min_confidence_cases(max_miss_rate: float, confidence: float) -> int:
    """Return the positives needed to show a bound: the least `n` with `(1 - max_miss_rate)^n <= 1 - confidence`."""
    return math.ceil(math.log1p(-confidence) / math.log1p(-max_miss_rate))


def _find_share_threshold(held_out: Assessment, share: float) -> float:
    """Return the uncertainty threshold that refers `share` of the `held_out` rows, including forced referrals."""
    if share >= 1:
        return 0.0
    unforced = held_out.uncertainty[~held_out.is_forced]
    decided_count = len(held_out) - int(share * len(held_out))
    if decided_count >= len(unforced):
        return UNREACHABLE_THRESHOLD
    threshold = np.partition(unforced, decided_count)[decided_count]
    # Rows of equal uncertainty get the same verdict, so a tie at the threshold is not referred.
    has_tie = np.count_nonzero(unforced < threshold) < decided_count
    return float(np.nextafter(threshold, UNREACHABLE_THRESHOLD) if has_tie else threshold)


def compute_advised_threshold(
    held_out: Assessment, true_class: IndexArray, level: float = UNCERTAINTY_THRESHOLD
) -> float:
    """Rescale the uncertainty `level` to start at the error rate of the most confident half of `held_out`.

    Those errors come from label noise or randomness. They raise every uncertainty equally, and review cannot fix them.
    """
    is_confident = held_out.uncertainty <= np.median(held_out.uncertainty)
    error_rate = np.mean(held_out.probabilities[is_confident].argmax(axis=1) != true_class[is_confident])
    chance_error = 1 - 1 / held_out.probabilities.shape[1]
    standard_error = np.sqrt(error_rate * (1 - error_rate) / is_confident.sum())
    floor = np.clip(error_rate - standard_error, 0, _MAX_NOISE * chance_error)
    return float(floor + level * (1 - floor / chance_error))


def _compute_default_threshold(held_out: Assessment, true_class: IndexArray, must_not_miss: int) -> float:
    """Return the advised threshold, lowered for a rare `must_not_miss` and raised to respect `_MAX_REVIEW_RATE`."""
    if not held_out.is_adjustable.any():
        return UNCERTAINTY_THRESHOLD
    recall_threshold = _find_recall_threshold(held_out, true_class == must_not_miss, must_not_miss)
    threshold = min(compute_advised_threshold(held_out, true_class), recall_threshold)
    # The review rate on new cases varies around the held-out rate, so the margin includes two standard errors.
    margin = 0.03 + 2 * math.sqrt(_MAX_REVIEW_RATE * (1 - _MAX_REVIEW_RATE) / len(held_out))
    return max(threshold, _find_share_threshold(held_out, max(_MAX_REVIEW_RATE - margin, _MAX_REVIEW_RATE / 2)))


def _find_recall_threshold(held_out: Assessment, is_positive: BoolArray, must_not_miss: int) -> float:
    """Return the threshold that misses `_TOLERATED_MISS_RATE` of positives, but refers no row of baseline risk."""
    baseline_risk = is_positive.mean() * (1 + is_positive.mean())
    is_cleared = (held_out.probabilities.argmax(axis=1) != must_not_miss) & ~held_out.is_forced
    is_suspicious = is_cleared & (held_out.probabilities[:, must_not_miss] > baseline_risk)
    missed_uncertainties = np.sort(held_out.uncertainty[is_cleared & is_positive])
    tolerated_count = int(_TOLERATED_MISS_RATE * is_positive.sum())
    if len(missed_uncertainties) <= tolerated_count or not is_suspicious.any():
        return UNREACHABLE_THRESHOLD
    return float(max(missed_uncertainties[tolerated_count], held_out.uncertainty[is_suspicious].min()))


def _compute_conformal_thresholds(
    risks: dict[int, FloatArray], ranks: dict[int, int], rate: float
) -> tuple[dict[int, float], str]:
    """Bound each class's expected miss rate by `rate`, with class-conditional conformal prediction.

    A new positive is equally likely to take any rank among the `n` past `risks`, so it falls below the `k`-th lowest
    with probability at most `k / (n + 1)`. Return the thresholds, and a note if a class has too few cases.
    """
    thresholds = {label: float(risks[label][k - 1]) if k else 0.0 for label, k in ranks.items()}
    required, min_count = compute_min_rule_out_cases(rate), min(map(len, risks.values()))
    note = (
        f"To miss at most {format_significant(rate * 100)}% of an outcome takes {format_count(required, 'past case')} "
        f"of it: {format_number(required - min_count)} more than the rarest has. Until then, it is never ruled out."
    )
    return thresholds, note if min_count < required else ""


def _compute_confidence_thresholds(
    risks: dict[int, FloatArray], ranks: dict[int, int], rate: float, confidence: float
) -> tuple[dict[int, float], str]:
    """Set each class's threshold at the `k`-th lowest of its `n` `risks`, with a note if `n` is too small.

    For any distribution, the fraction of positives below it exceeds `rate` with probability
    `P(Binomial(n, rate) < k)`. `k` is the largest rank that keeps this within `1 - confidence`.
    """
    sizes = {label: len(class_risks) for label, class_risks in risks.items()}
    thresholds = {label: float(risks[label][max(k - 1, 0)]) if sizes[label] else 0.0 for label, k in ranks.items()}
    required, min_count = compute_min_confidence_cases(rate, confidence), min(sizes.values())
    note = (
        f"The data is too small to show with {format_significant(confidence * 100)}% confidence that at most "
        f"{format_significant(rate * 100)}% are missed. That takes {format_count(required, 'past case')} of the "
        f"outcome that must not be missed: {format_number(max(required - min_count, 1))} more than there are. "
        "Until then, a case is cleared only if it looks safer than every one of them."
    )
    return thresholds, "" if all(ranks.values()) else note
