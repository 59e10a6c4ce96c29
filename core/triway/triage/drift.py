"""Drift detection: whether a batch's column differs from the training data both substantially and significantly."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import pandas as pd

from triway.common.arrays import IndexArray
from triway.triage.profiles import MIN_SUMMARY_COUNT, ColumnProfile, summarize_column

FALSE_ALARM_RATE = 0.02
"""Divided among all tests of one batch. The tests are correlated, so the actual rate is lower."""
MIN_RANK_SHIFT = 0.1
MIN_SHARE_SHIFT = 0.2


@dataclass(frozen=True)
class Drift:
    column: str
    stability_index: float
    """The population stability index: `sum((new - past) * ln(new / past))` over the bins' shares."""
    is_shifted: bool
    past_summary: str
    new_summary: str


def measure_drift(profile: ColumnProfile, cells: pd.Series, keys: pd.Series, column_count: int = 1) -> Drift:
    """Compare `cells`, normalized as `keys`, with `profile`. `column_count` columns share `FALSE_ALARM_RATE`."""
    past_counts, new_counts = np.array(profile.counts), profile.count_values(keys)
    is_used = (past_counts + new_counts) > 0
    pooled = (past_counts + new_counts)[is_used] / (past_counts + new_counts).sum()
    old, new = ((counts[is_used] + pooled) / (counts.sum() + 1) for counts in (past_counts, new_counts))
    stability_index = float(((new - old) * np.log(new / old)).sum())
    # The last bin holds blanks, which are checked per case instead.
    is_shifted = _has_shifted(profile, past_counts[:-1], new_counts[:-1], FALSE_ALARM_RATE / column_count)
    return Drift(str(cells.name), stability_index, is_shifted, profile.summary, summarize_column(cells))


def _has_shifted(profile: ColumnProfile, past_counts: IndexArray, new_counts: IndexArray, alpha: float) -> bool:
    if min(past_counts.sum(), new_counts.sum()) < MIN_SUMMARY_COUNT:
        return False
    if not profile.edges:
        return _has_share_shift(past_counts, past_counts.sum(), new_counts, new_counts.sum(), alpha)
    starts = [0, profile.edges.index(0) + 1] if 0 in profile.edges else [0]  # Test with and without zeros.
    alpha /= 2 * len(starts)
    return any(
        _has_rank_shift(old, new, alpha) or _has_share_shift(old.cumsum(), old.sum(), new.cumsum(), new.sum(), alpha)
        for old, new in ((past_counts[start:], new_counts[start:]) for start in starts)
        if min(old.sum(), new.sum()) >= MIN_SUMMARY_COUNT
    )


def _has_rank_shift(past_counts: IndexArray, new_counts: IndexArray, alpha: float) -> bool:
    """Run Wilcoxon's rank-sum test on `past_counts` and `new_counts` at level `alpha`, with each bin as a tie."""
    shares = (past_counts + new_counts) / (past_counts + new_counts).sum()
    ranks = shares.cumsum() - shares / 2
    gap = abs(ranks @ (new_counts / new_counts.sum() - past_counts / past_counts.sum()))
    variance = shares @ (ranks - 0.5) ** 2 * (1 / past_counts.sum() + 1 / new_counts.sum())
    return bool(gap >= MIN_RANK_SHIFT and gap**2 > _compute_critical_value(alpha) * variance)


def _has_share_shift(
    past_counts: IndexArray, past_total: np.integer, new_counts: IndexArray, new_total: np.integer, alpha: float
) -> bool:
    """Run a likelihood-ratio test on each pair of `past_counts` and `new_counts`. It remains valid near 0."""
    observed = np.array([[past_counts, past_total - past_counts], [new_counts, new_total - new_counts]])
    expected = observed.sum(axis=0) * (np.array([past_total, new_total]) / (past_total + new_total))[:, None, None]
    ratios = np.where(observed, observed, 1) / np.where(observed, expected, 1)
    statistic = 2 * (observed * np.log(ratios)).sum(axis=(0, 1))
    is_large = np.abs(past_counts / past_total - new_counts / new_total) >= MIN_SHARE_SHIFT
    return bool((is_large & (statistic > _compute_critical_value(alpha / len(past_counts)))).any())


def _compute_critical_value(alpha: float) -> float:
    return NormalDist().inv_cdf(alpha / 2) ** 2


def find_largest_shift(profile: ColumnProfile, keys: pd.Series) -> tuple[int, float, float]:
    """Return the bin of `profile` whose share differs most in `keys`, with its past and new shares of the non-blanks.

    For numbers, the shares are cumulative.
    """
    counts = np.array([profile.counts[:-1], profile.count_values(keys)[:-1]])
    shares = (counts.cumsum(axis=1) if profile.edges else counts) / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    index = int(np.abs(shares[1] - shares[0]).argmax())
    return index, float(shares[0, index]), float(shares[1, index])


def estimate_conversion_factor(profile: ColumnProfile, keys: pd.Series) -> float | None:
    """Return the approximate factor that scales the median of `keys` to that of `profile`, or None if undefined."""
    if not profile.edges or not (median := keys.median()):
        return None
    shares = np.cumsum(profile.counts[:-2]) / sum(profile.counts[:-1])
    return float(f"{np.interp(0.5, shares, profile.edges) / median:.2g}") or None
