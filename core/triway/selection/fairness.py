"""Selection rates by demographic group. They describe the outcome and never change a score."""

from collections.abc import Mapping
from enum import StrEnum, auto
from itertools import combinations

import numpy as np
import pandas as pd
lazy from scipy.special import betaln

from triway.common.arrays import FloatArray, IndexArray
from triway.common.demographics import OTHER_GROUP, UNKNOWN_GROUP

MIN_IMPACT_RATIO = 0.8
SIGNIFICANCE_LEVEL = 0.05
"""The family-wise error rate: the highest probability of reporting a gap when selection is independent of group."""
MIN_GROUP_SIZE = 5
"""A smaller group is neither the reference for others nor shown by name, and fewer people are not broken down."""
FAIRNESS_NOTE = (
    "An impact ratio is a group's rate divided by the highest rate of a known group of five or more. A gap is beyond "
    "chance if random groups would show one as large, anywhere in these tables, less than once in twenty times. Small "
    "groups can hide a real gap. Counts that could reveal someone's answer are withheld. No score is adjusted by "
    "group, and these figures do not show compliance with any law."
)
_COUNT_COLUMNS = ["selected_count", "rate", "impact_ratio"]


class Gap(StrEnum):
    """Whether a group's impact ratio is under `MIN_IMPACT_RATIO`, and if so whether that is significant."""

    NONE = auto()
    NOT_SIGNIFICANT = auto()
    SIGNIFICANT = auto()
    WITHHELD = auto()
    """The counts could reveal someone's group."""


def compute_selection_rates(groups: pd.DataFrame, stages: Mapping[str, pd.Series[bool]]) -> pd.DataFrame:
    """Return, for each of `stages`, one row per group of each column and each pair of columns in `groups`.

    Half of `SIGNIFICANCE_LEVEL` goes to the first stage's single columns, which matter most, and half to all other
    rows. Each half is divided equally (Bonferroni).
    """
    parts = [
        _compute_group_rates(groups.loc[selected.index, grouping], selected).assign(
            stage=stage, is_primary=not index and len(grouping) == 1
        )
        for index, (stage, selected) in enumerate(stages.items())
        for grouping in _get_groupings(groups)
    ]
    rates = pd.concat(parts, ignore_index=True)
    families = rates.groupby("is_primary")["p_value"]
    is_significant = rates["p_value"] <= SIGNIFICANCE_LEVEL / families.ngroups / families.transform("count")
    is_low = rates["impact_ratio"].round(9) < MIN_IMPACT_RATIO
    rates["gap"] = np.select([is_low & is_significant, is_low], [Gap.SIGNIFICANT, Gap.NOT_SIGNIFICANT], Gap.NONE)
    return rates[["stage", "grouping", "group", "size", "selected_count", "rate", "impact_ratio", "gap"]]


def _get_groupings(groups: pd.DataFrame) -> list[list[str]]:
    return [[name] for name in groups.columns] + [list(pair) for pair in combinations(groups.columns, 2)]


def compute_publishable_rates(groups: pd.DataFrame, stages: Mapping[str, pd.Series[bool]]) -> pd.DataFrame:
    """Return `compute_selection_rates` without what would tell a reader, who knows each result, anyone's group.

    The first of `stages` must include everyone. Withheld counts are NaN. A significant gap is still named, unless so
    few were selected, or so few left out, that naming it would point to them.
    """
    groups = groups.loc[next(iter(stages.values())).index].astype("str")
    groups = groups.apply(_merge_small_groups)
    rates, shown_stages = compute_selection_rates(groups, stages), dict[str, list[str]]()
    everyone = pd.Series(0.0, groups.index)
    for grouping in _get_groupings(groups):
        classes, shown = everyone, list[str]()
        for stage, selected in stages.items():
            refined = (3 * classes + selected.astype(int).reindex(groups.index, fill_value=2)).rank(method="dense")
            has_margins = len(grouping) == 1 or all(stage in shown_stages[name] for name in grouping)
            if has_margins and _hides_individuals(groups[grouping], refined):
                classes, shown = refined, [*shown, stage]
        shown_stages[" and ".join(grouping)] = shown
    is_shown = pd.Series(
        [stage in shown_stages[name] for stage, name in zip(rates["stage"], rates["grouping"], strict=True)], dtype=bool
    )
    large_stages = [stage for stage, mask in stages.items() if min(mask.sum(), (~mask).sum()) >= MIN_GROUP_SIZE]
    is_named_gap = (rates["gap"] == Gap.SIGNIFICANT) & rates["stage"].isin(large_stages)
    mixed_columns = [name for name in groups.columns if _hides_individuals(groups[[name]], everyone)]
    has_pool_size = (rates["stage"] == next(iter(stages))) & rates["grouping"].isin(mixed_columns)
    rates[_COUNT_COLUMNS] = rates[_COUNT_COLUMNS].where(is_shown, axis="index")
    rates["size"] = rates["size"].where(is_shown | has_pool_size)
    rates["gap"] = rates["gap"].where(is_shown | is_named_gap, Gap.WITHHELD)
    rates["group"] = rates["group"].where(is_shown | is_named_gap | has_pool_size, "")
    is_listed = (rates["group"] != "") | rates["grouping"].isin(groups.columns)
    return rates[is_listed].drop_duplicates(["stage", "grouping", "group"], ignore_index=True)


def _merge_small_groups(column: pd.Series[str]) -> pd.Series[str]:
    is_small = column.map(column.value_counts()) < MIN_GROUP_SIZE
    return column.mask(is_small & (column != UNKNOWN_GROUP), OTHER_GROUP)


def _hides_individuals(groups: pd.DataFrame, classes: pd.Series) -> bool:
    """Return whether counts of `groups` within `classes` leave each person's value in each column open.

    They do if every class has enough people and mixed values, since two of its people could then swap values and
    change no count. The reader is assumed to know the other column of a pair, as they may know someone's sex.
    """
    for name in groups.columns:
        keys = [classes, *(groups[other] for other in groups.columns if other != name)]
        answers = groups[name].mask(groups[name] == UNKNOWN_GROUP).groupby(keys)
        if (answers.size() < MIN_GROUP_SIZE).any() or (answers.nunique() == 1).any():
            return False
    return True


def _compute_group_rates(groups: pd.DataFrame, selected: pd.Series[bool]) -> pd.DataFrame:
    counts = selected.groupby([groups[name] for name in groups.columns], observed=True).agg(["size", "sum"])
    names = counts.index.to_frame(index=False).astype(str)
    sizes, selected_counts = counts["size"].to_numpy(), counts["sum"].to_numpy()
    is_known = (names != UNKNOWN_GROUP).all(axis="columns").to_numpy()
    rate, p_values = selected_counts / sizes, np.full(len(counts), np.nan)
    is_large = is_known & (sizes >= min(MIN_GROUP_SIZE, sizes[is_known].max(initial=0)))
    reference_rate = rate[is_large].max(initial=0)
    if is_known.any():
        reference_index = int(np.argmax(np.where(is_large & (rate == reference_rate), sizes, 0)[is_known]))
        p_values[is_known] = _compute_gap_p_values(selected_counts[is_known], sizes[is_known], reference_index)
    return pd.DataFrame(
        {
            "grouping": " and ".join(groups.columns),
            "group": [", ".join(row) for row in names.to_numpy()],
            "size": sizes,
            "selected_count": selected_counts,
            "rate": rate,
            "impact_ratio": np.where(is_known, rate / (reference_rate or np.nan), np.nan),
            "p_value": p_values,
        }
    )


def _compute_gap_p_values(selected_counts: IndexArray, group_sizes: IndexArray, reference_index: int) -> FloatArray:
    """Test each group against all others, which finds a disfavored group, and against the reference group.

    The second test finds a favored group. Its p-value is multiplied by the number of groups that could have been the
    reference, and the smaller p-value by 2 (Bonferroni). With two groups, the tests are the same.
    """
    against_others = compute_fisher_p_values(selected_counts, group_sizes)
    if len(group_sizes) <= 2:
        return against_others
    pair_sizes = group_sizes + group_sizes[reference_index]
    pair_counts = selected_counts + selected_counts[reference_index]
    pairs = zip(selected_counts, group_sizes, pair_counts, pair_sizes, strict=True)
    against_reference = [_compute_hypergeometric_cdf(*pair) for pair in pairs]
    return np.asarray(2 * np.minimum(against_others, np.array(against_reference) * (len(group_sizes) - 1)))


def compute_fisher_p_values(selected_counts: IndexArray, group_sizes: IndexArray) -> FloatArray:
    """Return the one-sided p-value of Fisher's exact test of each group against all other groups."""
    totals = int(selected_counts.sum()), int(group_sizes.sum())
    groups = zip(selected_counts.tolist(), group_sizes.tolist(), strict=True)
    return np.array([_compute_hypergeometric_cdf(count, size, *totals) for count, size in groups])


def _compute_hypergeometric_cdf(count: int, size: int, total_count: int, total_size: int) -> float:
    """Return the probability that a random `size` of `total_size` people include at most `count` of `total_count`.

    `scipy.stats.hypergeom` gives the same, but importing it takes a second, which is most of the Fairness step's time.
    """
    counts = np.arange(max(0, total_count - (total_size - size)), min(size, total_count) + 1)
    remaining = total_count - counts
    log_weights = -betaln(counts + 1, size - counts + 1) - betaln(remaining + 1, total_size - size - remaining + 1)
    weights = np.exp(log_weights - log_weights.max())
    return float(weights[counts <= count].sum() / weights.sum())
