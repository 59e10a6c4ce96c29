"""How protected characteristics relate to the features and to the past outcomes."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
lazy from scipy.stats import chi2_contingency

from triway.common.demographics import UNKNOWN_GROUP
from triway.triage.subgroups import NO_SUBGROUP, fit_grouping

MIN_PROXY_ASSOCIATION = 0.35
"""The bias-corrected Cramér's V from which a feature is a proxy."""
MAX_RATE_RATIO = 0.8
MIN_GROUP_SIZE = 20
SIGNIFICANCE_LEVEL = 0.01
MAX_PROXY_SAMPLE_SIZE = 5_000


class OutcomeGap(NamedTuple):
    """The subgroups of `column` with the lowest and the highest rate of `outcome`. It is stored by position."""

    column: str
    outcome: str
    low_group: str
    low_rate: float
    high_group: str
    high_rate: float


def find_proxies(features: pd.DataFrame, protected: pd.DataFrame) -> dict[str, tuple[str, ...]]:
    """Map each column of `features` that is strongly associated with any columns of `protected` to their names."""
    rows = np.random.default_rng(0).permutation(len(features))[:MAX_PROXY_SAMPLE_SIZE]

    def encode_columns(table: pd.DataFrame) -> Mapping[str, np.ndarray]:
        return {str(name): fit_grouping(values).encode_values(values) for name, values in table.iloc[rows].items()}

    if not (protected_codes := encode_columns(protected)):
        return {}
    proxies = {
        feature: tuple(name for name, other in protected_codes.items() if _is_strongly_associated(codes, other))
        for feature, codes in encode_columns(features).items()
    }
    return {feature: names for feature, names in proxies.items() if names}


def _is_strongly_associated(first: np.ndarray, second: np.ndarray) -> bool:
    is_known = (first != NO_SUBGROUP) & (second != NO_SUBGROUP)
    counts = np.zeros((first.max() + 1, second.max() + 1))
    np.add.at(counts, (first[is_known], second[is_known]), 1)
    counts = counts[counts.any(axis=1)][:, counts.any(axis=0)]
    if min(counts.shape) < 2:
        return False
    test = chi2_contingency(counts, correction=False)
    association = math.sqrt(max(test.statistic - test.dof, 0) / counts.sum() / (min(counts.shape) - 1))
    return bool(association >= MIN_PROXY_ASSOCIATION and test.pvalue <= SIGNIFICANCE_LEVEL)


def find_outcome_gaps(outcomes: pd.Series[str], protected: pd.DataFrame) -> tuple[OutcomeGap, ...]:
    """Return the widest gap for each column of `protected` whose subgroups differ significantly in `outcomes`."""
    gaps = []
    for name, values in protected.items():
        grouping = fit_grouping(values)
        labels = np.array([*grouping.labels, UNKNOWN_GROUP])[grouping.encode_values(values)]
        counts = pd.crosstab(labels, outcomes.to_numpy()).drop(index=UNKNOWN_GROUP, errors="ignore")
        counts = counts[counts.sum(axis=1) >= MIN_GROUP_SIZE].loc[:, lambda table: table.any()]
        if min(counts.shape) < 2 or chi2_contingency(counts).pvalue > SIGNIFICANCE_LEVEL:
            continue
        rates = counts.div(counts.sum(axis=1), axis=0)
        outcome = (rates.min() / rates.max()).idxmin()
        low, high = (str(label) for label in (rates[outcome].idxmin(), rates[outcome].idxmax()))
        gap = OutcomeGap(str(name), str(outcome), low, float(rates[outcome][low]), high, float(rates[outcome][high]))
        gaps += [gap] if gap.low_rate < MAX_RATE_RATIO * gap.high_rate else []
    return tuple(gaps)
