"""Gaps between groups are found, and nobody's own group is revealed."""

import numpy as np
import pandas as pd

from triway.selection.fairness import Gap, compute_publishable_rates, compute_selection_rates
from triway.views.selection.fairness import format_fairness_headline


def make_stage(**counts):
    """Return groups and a selection mask from the selected count and the size of each group."""
    rows = [(name, index < selected) for name, (selected, size) in counts.items() for index in range(size)]
    frame = pd.DataFrame(rows, columns=["Group", "selected"])
    return frame[["Group"]], {"Overall": frame["selected"]}


def test_one_favored_group_is_found():
    rates = compute_publishable_rates(*make_stage(A=(25, 50), **dict.fromkeys("BCDE", (5, 50))))
    assert rates["gap"].tolist() == [Gap.NONE, *[Gap.SIGNIFICANT] * 4]
    assert format_fairness_headline(rates).startswith('Look closer at Group "B" (overall): 5 of 50 is 0.20 of')


def test_a_group_of_one_is_not_the_reference():
    rates = compute_selection_rates(*make_stage(A=(10, 50), B=(10, 50), C=(1, 1)))
    assert rates["impact_ratio"].tolist() == [1, 1, 5]


def test_the_tables_on_one_hire_are_the_same_whatever_that_persons_answer():
    if_disabled = compute_publishable_rates(*make_stage(No=(0, 194), Yes=(1, 6)))
    if_not_disabled = compute_publishable_rates(*make_stage(No=(1, 194), Yes=(0, 6)))
    pd.testing.assert_frame_equal(if_disabled, if_not_disabled)
    assert if_disabled["size"].tolist() == [194, 6]
    assert format_fairness_headline(if_disabled).startswith("Groups cannot be compared")


def test_counts_are_withheld_if_all_the_selected_gave_one_answer_but_the_gap_is_named():
    rates = compute_publishable_rates(*make_stage(F=(0, 50), M=(20, 50)))
    assert rates["selected_count"].count() == 0
    assert format_fairness_headline(rates).startswith('Look closer at Group "F"')


def test_a_stage_is_withheld_if_it_differs_from_another_by_one_person():
    groups, ranks = pd.DataFrame({"Sex": ["F", "M"] * 20}), pd.Series(np.arange(40))
    rates = compute_publishable_rates(groups, {"Overall": ranks < 10, "Round 1": ranks < 11, "Round 2": ranks < 20})
    assert rates.dropna()["stage"].unique().tolist() == ["Overall", "Round 2"]


def test_a_pair_of_columns_is_withheld_if_one_reveals_the_other():
    groups = pd.DataFrame({"Sex": ["F"] + ["M"] * 19 + ["F", "M"] * 20, "Disability": ["Yes", "No", "No"] * 20})
    rates = compute_publishable_rates(groups, {"Overall": pd.Series(np.arange(60) < 20)})
    assert rates.dropna()["grouping"].unique().tolist() == ["Sex", "Disability"]


def test_a_small_group_is_not_named():
    rates = compute_publishable_rates(*make_stage(F=(10, 20), M=(10, 20), X=(1, 1)))
    assert rates["group"].tolist() == ["All others", "F", "M"]
