"""Binomial proportions with confidence intervals, and inter-rater agreement."""

import math
from dataclasses import dataclass

import pandas as pd

from triway.common.number_format import localize_numbers

Z_95 = 1.959964


@dataclass(frozen=True)
class Proportion:
    count: int
    total: int

    @property
    def share(self) -> float:
        return self.count / self.total if self.total else math.nan

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% confidence interval. SciPy's would import `scipy.stats` whenever a project is opened."""
        if not self.total:
            return 0.0, 1.0
        center = self.count + Z_95**2 / 2
        margin = Z_95 * math.sqrt(self.count * (1 - self.share) + Z_95**2 / 4)
        denominator = self.total + Z_95**2
        return max(0.0, (center - margin) / denominator), min(1.0, (center + margin) / denominator)

    @property
    def short_text(self) -> str:
        """The share and its interval, formatted for a table cell."""
        low, high = self.interval
        return localize_numbers(f"{self.share:.1%} ({100 * low:.0f}–{high:.0%})") if self.total else ""

    def __str__(self) -> str:
        if not self.total:
            return "no cases"
        low, high = self.interval
        interval = f"95% interval {low:.1%} to {high:.1%}"
        return localize_numbers(f"{self.share:.1%} ({self.count:,} of {self.total:,}; {interval})")


def compute_kappa(first: pd.Series[str], second: pd.Series[str]) -> float:
    """Return Cohen's kappa of the ratings `first` and `second`, or NaN if expected agreement is 1."""
    expected = (first.value_counts(normalize=True) * second.value_counts(normalize=True)).sum()
    return float(((first == second).mean() - expected) / (1 - expected)) if len(first) and expected < 1 else math.nan
