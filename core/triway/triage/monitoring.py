"""Miss rate estimation from partially known outcomes, and a sequential test against the target rate."""

import math
from collections.abc import Iterable

import numpy as np

from triway.common.arrays import BoolArray, FloatArray
from triway.triage.proportions import Proportion

MIN_COVERAGE_RATIO = 0.8
"""Outcome coverage is even if that of decided cases is at least this fraction of that of the other cases."""
ALARM_LIKELIHOOD_RATIO = 100
ALTERNATIVE_RATE_FACTOR = 3
PRIOR_CASE_COUNT = 10


def has_even_coverage(is_decided: BoolArray, is_known: BoolArray) -> bool:
    """Return False if outcomes are known (`is_known`) mainly for reviewed cases (`~is_decided`)."""
    if is_decided.all() or not is_decided.any():
        return True
    return bool(is_known[is_decided].mean() >= MIN_COVERAGE_RATIO * is_known[~is_decided].mean())


def estimate_decided_share(
    is_positive: BoolArray,
    is_known: BoolArray,
    is_decided: BoolArray,
    is_referred: BoolArray,
    is_checked: BoolArray,
    probabilities: FloatArray,
) -> Proportion:
    """Estimate the fraction of `is_positive` cases that are in `is_decided`, as counts of an equivalent even sample.

    Outcome coverage differs between referred cases and each type of automatic decision. A stratum with sparse
    coverage is represented by its random checks (`is_checked`). The model's `probabilities` are a prior that
    stabilizes small samples.
    """
    other_strata = [stratum for stratum in (is_referred, ~is_decided & ~is_referred) if stratum.any()]
    coverage = [is_known[stratum].mean() for stratum in (is_decided, *other_strata) if stratum.any()]
    observed_count = int((is_positive & is_decided).sum())
    plain_share = Proportion(observed_count, int(is_positive.sum()))
    if min(coverage, default=0) >= MIN_COVERAGE_RATIO * max(coverage, default=0):
        return plain_share

    def get_sample_mask(stratum: BoolArray) -> BoolArray:
        is_sparse = is_referred.any() and is_known[stratum].mean() < is_known[is_referred].mean() / 2
        return stratum & is_known & (is_checked if is_sparse else True)

    def estimate_positives(stratum: BoolArray) -> float:
        sample = get_sample_mask(stratum)
        prior_positives = PRIOR_CASE_COUNT * probabilities[stratum].mean()
        rate = (is_positive[sample].sum() + prior_positives) / (sample.sum() + PRIOR_CASE_COUNT)
        return float(is_positive[stratum].sum() + rate * (stratum & ~is_known).sum())

    other_positives = sum(map(estimate_positives, other_strata))
    sample = get_sample_mask(is_decided) if is_decided.any() else is_decided
    sampling_rate, sampled_count = sample[is_decided].mean() if is_decided.any() else 1, int(is_positive[sample].sum())
    # Cases that are known only because they were missed are no sample, and no extrapolation may undercut their count.
    is_self_selected = observed_count > sampled_count == sample.sum()
    if is_self_selected or observed_count * sampling_rate > sampled_count or (observed_count and not sampling_rate):
        estimate = Proportion(observed_count, observed_count + round(other_positives))
    else:
        estimate = Proportion(sampled_count, sampled_count + round(other_positives * sampling_rate))
    # `plain_share` overstates only if decided cases were followed up more than the rest, whatever their outcome.
    is_audit = coverage[0] > coverage[1] and 2 * observed_count < (is_known & is_decided).sum()
    return plain_share if estimate.share < plain_share.share and not is_audit else estimate


def exceeds_cusum_threshold(batch_miss_rates: Iterable[Proportion], target_rate: float) -> bool:
    """Run Page's one-sided CUSUM test of `batch_miss_rates` against `target_rate`.

    Return True once the likelihood ratio for `ALTERNATIVE_RATE_FACTOR * target_rate` reaches `ALARM_LIKELIHOOD_RATIO`.
    The sum is clamped at 0, so earlier good batches cannot offset a bad one.
    """
    if not 0 < target_rate < 1:
        return False
    alternative_rate, cusum = min(ALTERNATIVE_RATE_FACTOR * target_rate, (1 + target_rate) / 2), 0.0
    log_ratios = np.log([alternative_rate / target_rate, (1 - alternative_rate) / (1 - target_rate)])
    for rate in batch_miss_rates:
        cusum = max(0.0, cusum + float(log_ratios @ (rate.count, rate.total - rate.count)))
        if cusum >= math.log(ALARM_LIKELIHOOD_RATIO):
            return True
    return False
