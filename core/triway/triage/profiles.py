"""Column distribution summaries for reviewers and drift detection. They hold no individual's values."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from triway.common.arrays import IndexArray
from triway.common.number_format import format_invariant, localize_numbers

BIN_COUNT = 10
MIN_SUMMARY_COUNT = 5
MAX_CATEGORY_COUNT = 30
NOTE_SUMMARY = "free text"
_QUANTILES = np.arange(1, BIN_COUNT) / BIN_COUNT


@dataclass(frozen=True)
class ColumnProfile:
    edges: tuple[float, ...]
    categories: tuple[str, ...]
    counts: tuple[int, ...]
    """Case counts for each bin or category, then for all other categories, then for blanks."""
    summary: str
    class_summaries: tuple[str, ...]
    """For each class, the central 80% range or the most frequent category."""

    @property
    def blank_share(self) -> float:
        return self.counts[-1] / sum(self.counts)

    @property
    def is_note(self) -> bool:
        return self.summary == NOTE_SUMMARY

    def format_summary(self, summary: str) -> str:
        """Localize the stored `summary` for display."""
        return localize_numbers(summary) if self.edges else summary

    def get_class_range(self, class_index: int) -> tuple[float, float] | None:
        """Parse `class_summaries[class_index]` as (low, high). Return None if it is not numeric."""
        try:
            bounds = [float(bound) for bound in self.class_summaries[class_index].split(" to ")]
        except ValueError:
            return None
        return (bounds[0], bounds[-1]) if self.edges else None

    def count_values(self, keys: pd.Series) -> IndexArray:
        """Count `keys` in the same bins as `counts`."""
        return _count_values(keys, self.edges, self.categories)

    def is_outlier(self, value: object) -> bool:
        """Return whether `value` lies outside the central 80% range by more than twice that range's width."""
        if not isinstance(value, float) or len(self.edges) < 2:
            return False
        low, high = self.edges[0], self.edges[-1]
        return bool(abs(value - (low + high) / 2) > 2.5 * (high - low))


def build_profile(
    cells: pd.Series, keys: pd.Series, outcomes: pd.Series[int], *, is_note: bool = False
) -> ColumnProfile:
    """Summarize `cells` overall and per class of `outcomes`. `keys` are the same cells with spelling normalized."""
    if is_note:
        filled_and_blank = int(cells.count()), int(cells.isna().sum())
        return ColumnProfile((), (), filled_and_blank, NOTE_SUMMARY, (NOTE_SUMMARY,) * outcomes.nunique())
    edges: tuple[float, ...] = ()
    categories: tuple[str, ...] = ()
    if keys.dtype.kind == "f":
        # Zero is invariant to a change of unit, so a column with many zeros also gets bins for its positive values.
        numbers = keys.to_numpy()
        non_null, positive = numbers[~np.isnan(numbers)], numbers[numbers > 0]
        has_many_zeros = (numbers == 0).mean() > 1 / BIN_COUNT and len(positive) >= BIN_COUNT * MIN_SUMMARY_COUNT
        samples = [sample for sample in ([non_null, positive] if has_many_zeros else [non_null]) if len(sample)]
        edges = tuple(sorted({edge for sample in samples for edge in np.quantile(sample, _QUANTILES).tolist()}))
    else:
        counts = keys.value_counts().iloc[:MAX_CATEGORY_COUNT]
        categories = tuple(counts.index[counts >= MIN_SUMMARY_COUNT])
    labels = outcomes.to_numpy()
    class_summaries = tuple(_summarize_values(cells.array[labels == label]) for label in np.unique(labels))
    bin_counts = tuple(_count_values(keys, edges, categories).tolist())
    return ColumnProfile(edges, categories, bin_counts, summarize_column(cells), class_summaries)


def _count_values(keys: pd.Series, edges: tuple[float, ...], categories: tuple[str, ...]) -> IndexArray:
    non_null = keys.array.dropna()
    if edges:
        bins = np.searchsorted(edges, non_null.to_numpy(dtype=float))
    else:
        bins = pd.Index(categories, dtype=object).get_indexer(pd.Index(non_null, dtype=object)) % (len(categories) + 1)
    return np.append(np.bincount(bins, minlength=len(edges or categories) + 1), len(keys) - len(non_null))


def _summarize_values(cells: ExtensionArray) -> str:
    """Format the central 80% range of numeric `cells`, or else the most frequent category."""
    non_null = cells.dropna()
    if len(non_null) < MIN_SUMMARY_COUNT:
        return "too few to say"
    if cells.dtype.kind == "f":
        low, high = (format_invariant(float(f"{bound:.3g}")) for bound in np.quantile(non_null.to_numpy(), [0.1, 0.9]))
        return low if low == high else f"{low} to {high}"
    counts = pd.Series(non_null).value_counts()
    mode, mode_count = counts.index[0], counts.iloc[0]
    return f"{mode} ({mode_count / len(non_null):.0%})" if mode_count >= MIN_SUMMARY_COUNT else "varied"


def summarize_column(cells: pd.Series) -> str:
    return _summarize_values(cells.array) + (f", {cells.isna().mean():.0%} blank" if cells.hasnans else "")
