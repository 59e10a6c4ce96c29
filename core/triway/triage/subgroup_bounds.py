"""Stricter thresholds for the subgroups whose miss rate exceeds the bound by more than chance."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
lazy from scipy.special import bdtrc, chdtrc, rel_entr

from triway.common.arrays import BoolArray, IndexArray
from triway.triage.assessment import Assessment, CodeArray
from triway.triage.operating import OperatingPoint, SubgroupThreshold, compute_rule_out_rank
from triway.triage.policy import Policy
from triway.triage.subgroups import NO_SUBGROUP

SIGNIFICANCE_LEVEL = 0.02
"""For each test of one column. It is below the usual 0.05 because a table has several columns."""


def find_excess_misses(miss_counts: IndexArray, positive_counts: IndexArray, bound: float) -> BoolArray:
    """Return the mask of one column's subgroups whose miss rates exceed `bound`, or none if chance can explain them.

    The evidence is a binomial test of any one subgroup, with Bonferroni's correction. Several small subgroups can each
    pass that test, so it also suffices that the subgroups differ (G-test) and that those over `bound` fail it pooled.
    """
    is_over = np.asarray(miss_counts > bound * positive_counts)
    if not is_over.any():
        return is_over
    misses, totals = miss_counts[is_over], positive_counts[is_over]
    subgroup_count = np.count_nonzero(positive_counts)
    observed = np.array([miss_counts, positive_counts - miss_counts])
    expected = np.outer(observed.sum(axis=1), positive_counts) / positive_counts.sum()
    homogeneity_p = chdtrc(max(subgroup_count - 1, 1), max(2 * rel_entr(observed, expected).sum(), 0))
    single_p = subgroup_count * bdtrc(misses - 1, totals, bound).min()
    pooled_p = bdtrc(misses.sum() - 1, totals.sum(), bound)
    return is_over & bool(min(single_p, max(homogeneity_p, pooled_p)) <= SIGNIFICANCE_LEVEL)


def find_subgroup_thresholds(
    point: OperatingPoint,
    policy: Policy,
    held_out: Assessment,
    true_class: IndexArray,
    codes: CodeArray,
    protected_classes: Sequence[int],
) -> list[SubgroupThreshold]:
    """Return a threshold for each subgroup of `codes` in which `point` misses too many of a protected class.

    Where a column has such a subgroup, any that has too few positives to set a threshold gets the column's strictest.
    """
    if not (bound := policy.target_miss_rate):
        return []
    verdicts, thresholds = point.decide(held_out), []
    is_missed = ~verdicts.is_referred & (verdicts.predicted_class != true_class)
    for class_index in protected_classes:
        for grouping_index, column in enumerate(codes.T):
            is_positive = (true_class == class_index) & (column != NO_SUBGROUP)
            positive_counts = np.bincount(column[is_positive], minlength=column.max(initial=0) + 1)
            miss_counts = np.bincount(column[is_positive & is_missed], minlength=len(positive_counts))
            ranks, limits = [compute_rule_out_rank(policy, count) for count in positive_counts.tolist()], {}
            for code in np.flatnonzero(find_excess_misses(miss_counts, positive_counts, bound)).tolist():
                risks = np.sort(held_out.probabilities[is_positive & (column == code), class_index])
                limits[code] = float(risks[max(ranks[code] - 1, 0)])
            if limits:
                limits |= {code: min(limits.values()) for code, rank in enumerate(ranks) if not rank}
            thresholds += [
                SubgroupThreshold(grouping_index, code, class_index, limits[code]) for code in sorted(limits)
            ]
    return thresholds


def share_strictest_threshold(point: OperatingPoint) -> OperatingPoint:
    """Return `point` with the strictest of its subgroup thresholds applied to every case."""
    limits = list(point.ruled_out_below)
    for threshold in point.subgroup_thresholds:
        limits[threshold.class_index] = min(limits[threshold.class_index], threshold.probability)
    return replace(point, ruled_out_below=tuple(limits))
