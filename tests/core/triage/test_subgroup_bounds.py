"""Subgroups and their thresholds, on simulated probabilities."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from tests.core.classifier.test_operating import make_assessment

from triway.triage.disparities import find_outcome_gaps, find_proxies
from triway.triage.policy import Policy, ReferralRule
from triway.triage.subgroup_bounds import find_excess_misses
from triway.triage.subgroups import NO_SUBGROUP, fit_grouping
from triway.triage.validation import TuningSet, Validation

OWN_RULE = ReferralRule(Policy(), (1,), (1,), bounded_groupings=(0,))
SHARED_RULE = replace(OWN_RULE, shares_threshold=True)
UNBOUNDED_RULE = replace(OWN_RULE, bounded_groupings=())


def make_validation(shift, row_count=20_000):
    """Tune on half of the rows and test on the rest. The log odds of subgroup 1 are `shift` too low."""
    rng = np.random.default_rng(0)
    log_odds, codes = rng.normal(-2, 2.5, row_count), (rng.random((row_count, 1)) < 0.2).astype(np.int8)
    true_class = (rng.logistic(size=row_count) < log_odds).astype(np.intp)
    assessment = make_assessment(1 / (1 + np.exp(shift * codes[:, 0] - log_odds)))
    train, test = np.split(np.arange(row_count), 2)
    tuning = TuningSet(assessment[train], true_class[train], np.ones(len(train), bool), train)
    held_out = assessment[test]
    return Validation(test, 0 * test, true_class[test], held_out, held_out.probabilities, (tuning, tuning), codes)


def evaluate_subgroup(validation, rule, code):
    return validation.evaluate_rule(rule).select_rows(validation.subgroup_codes[validation.rows, 0] == code)


@pytest.mark.parametrize("rule", [OWN_RULE, SHARED_RULE])
def test_a_subgroup_over_the_bound_is_brought_within_it(rule):
    validation = make_validation(shift=2.5)
    assert evaluate_subgroup(validation, UNBOUNDED_RULE, 1).worst_miss_rate.share > 0.14
    assert evaluate_subgroup(validation, rule, 1).worst_miss_rate.share == pytest.approx(0.05, abs=0.025)


def test_own_thresholds_leave_other_subgroups_unchanged():
    validation = make_validation(shift=2.5)
    expected = evaluate_subgroup(validation, UNBOUNDED_RULE, 0).review_rate
    assert evaluate_subgroup(validation, OWN_RULE, 0).review_rate == expected


@pytest.mark.parametrize(("rule", "code"), [(SHARED_RULE, 0), (OWN_RULE, NO_SUBGROUP)])
def test_a_shared_threshold_or_an_unknown_subgroup_gets_the_strictest_decision(rule, code):
    validation = make_validation(shift=2.5)
    point, codes = validation.compute_final_point(rule), np.ones((len(validation.rows), 1), np.int8)
    expected = point.decide(validation.assessment, codes).is_referred
    assert (point.decide(validation.assessment, code * codes).is_referred == expected).all()


def test_even_subgroups_cost_nothing():
    validation = make_validation(shift=0)
    assert validation.evaluate_rule(SHARED_RULE).review_rate == validation.evaluate_rule(UNBOUNDED_RULE).review_rate


def test_test_rows_set_no_threshold():
    validation = make_validation(shift=2.5)
    codes = validation.subgroup_codes.copy()
    codes[validation.rows] = 0
    altered = replace(validation, subgroup_codes=codes, true_class=1 - validation.true_class)
    assert altered.compute_fold_points(OWN_RULE) == validation.compute_fold_points(OWN_RULE)


@pytest.mark.parametrize(
    ("miss_counts", "expected"),
    [
        ([9, 4, 3, 1], [False, False, False, False]),
        ([0, 3, 9, 0], [False, False, True, False]),
        ([0, 7, 5, 2], [False, True, True, True]),
    ],
)
def test_misses_are_excessive_only_beyond_chance(miss_counts, expected):
    assert find_excess_misses(np.array(miss_counts), np.array([200, 60, 40, 12]), 0.05).tolist() == expected


def test_a_later_table_is_divided_at_the_trained_edges():
    grouping = fit_grouping(pd.Series(np.arange(20.0, 61), name="Age"))
    assert grouping.labels == ("Under 30", "30 to under 40", "40 to under 50", "50 or over")
    assert grouping.encode_values(pd.Series([5, 30, 99, np.nan])).tolist() == [0, 1, 3, NO_SUBGROUP]


def test_categories_match_in_any_case_and_rare_ones_are_not_stored():
    grouping = fit_grouping(pd.Series(["F"] * 9 + ["M"] * 9 + ["X"], name="Sex"))
    assert grouping.encode_values(pd.Series(["m", "F", "X"])).tolist() == [1, 0, NO_SUBGROUP]


def test_only_real_proxies_and_gaps_are_found():
    rng = np.random.default_rng(0)
    protected = pd.DataFrame({"Sex": rng.choice(["F", "M"], 600), "Faith": rng.choice(list("abc"), 600)})
    is_male = protected["Sex"] == "M"
    features = pd.DataFrame({"Height": rng.normal(165, 7, 600) + 13 * is_male, "Test": rng.normal(size=600)})
    outcomes = pd.Series(np.where(rng.random(600) < 0.15 + 0.25 * is_male, "Hired", "Rejected"))
    assert find_proxies(features, protected) == {"Height": ("Sex",)}
    assert [gap[:3] for gap in find_outcome_gaps(outcomes, protected)] == [("Sex", "Hired", "F")]
