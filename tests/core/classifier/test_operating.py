import json
import subprocess
import sys
from dataclasses import asdict, replace

import numpy as np
import pytest
from scipy.stats import binom
from sklearn.metrics import precision_recall_fscore_support

from triway import InputError
from triway.triage.assessment import Assessment, Reason
from triway.triage.measures import compute_calibration_error, compute_measures
from triway.triage.operating import OperatingPoint, operating_point, select_hardest_rows
from triway.triage.policy import Costs, Policy

POLICIES = [Policy(), Policy(review_share=0.2), Policy(costs=Costs(50, 10, 3)), Policy(max_miss_rate=0.05)]


def make_assessment(risk):
    """Build an assessment whose probabilities of class 1 are `risk`."""
    risk = np.asarray(risk, float)
    codes, flags = np.full(len(risk), Reason.BORDERLINE, np.int8), np.zeros(len(risk), bool)
    return Assessment(np.column_stack([1 - risk, risk]), np.minimum(risk, 1 - risk), codes, flags, codes * 0, ~flags)


def make_calibrated(row_count, seed=0):
    rng = np.random.default_rng(seed)
    risk = rng.beta(0.3, 1, row_count)
    return make_assessment(risk), (rng.random(row_count) < risk).astype(np.intp)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"review_share": 20}, "review_share .* got 20"),
        ({"review_share": np.nan}, "review_share .* got nan"),
        ({"max_miss_rate": 0}, "max_miss_rate .* got 0"),
        ({"confidence": 1}, "confidence .* got 1"),
        ({"review_share": 0.1, "costs": Costs()}, "only one of review_share, costs"),
    ],
)
def test_an_invalid_policy_is_rejected(options, message):
    with pytest.raises(InputError, match=message):
        Policy(**options)


@pytest.mark.parametrize("policy", POLICIES)
def test_policies_and_points_round_trip_through_json(policy):
    point = operating_point(policy, *make_calibrated(500), 1)
    assert OperatingPoint(**json.loads(json.dumps(asdict(point), allow_nan=False))) == point
    assert Policy(**json.loads(json.dumps(asdict(policy)))) == policy


@pytest.mark.parametrize("policy", POLICIES)
def test_referred_rows_have_a_reason_and_the_highest_scores(policy):
    held_out, true_class = make_calibrated(2_000)
    held_out = replace(held_out, is_forced=np.arange(2_000) < 20)
    verdicts = operating_point(policy, held_out, true_class, 1).decide(held_out)
    assert verdicts.is_referred[:20].all()
    assert ((verdicts.reason != Reason.NONE) == verdicts.is_referred).all()
    assert verdicts.referral_score[verdicts.is_referred].min() > verdicts.referral_score[~verdicts.is_referred].max()


@pytest.mark.parametrize("share", [0, 0.05, 0.3, 1])
def test_the_review_share_is_met(share):
    held_out, true_class = make_calibrated(1_000)
    assert operating_point(Policy(share), held_out, true_class, 1).decide(held_out).is_referred.mean() == share


def test_a_tie_does_not_overrun_the_review_share():
    held_out = make_assessment([0.1] * 8 + [0.4] * 2)
    assert operating_point(Policy(0.5), held_out, np.zeros(10, int), 1).decide(held_out).is_referred.sum() == 2


def test_costs_choose_the_cheapest_of_clearing_flagging_and_review():
    point = operating_point(Policy(costs=Costs(miss=100, false_alarm=10, review=6)), *make_calibrated(10), 1)
    verdicts = point.decide(make_assessment([0.059, 0.061, 0.39, 0.41]))
    assert verdicts.is_referred.tolist() == [False, True, True, False]
    assert verdicts.predicted_class[[0, 3]].tolist() == [0, 1]


@pytest.mark.parametrize("case_count", [59, 93, 400, 5_000])
def test_the_miss_bound_allows_as_many_misses_as_the_binomial_does(case_count):
    held_out = make_assessment(np.linspace(0.001, 0.2, case_count))
    point = operating_point(Policy(max_miss_rate=0.05), held_out, np.ones(case_count, int), 1)
    misses = np.count_nonzero(held_out.probabilities[:, 1] < point.ruled_out_below[1])
    assert binom.cdf(misses, case_count, 0.05) <= 0.05 < binom.cdf(misses + 1, case_count, 0.05)
    assert not point.note


def test_the_miss_bound_holds_over_repeated_samples():
    policy = Policy(max_miss_rate=0.1, confidence=0.9)
    thresholds = [operating_point(policy, *make_calibrated(600, seed), 1).ruled_out_below[1] for seed in range(1_500)]
    # Risks are Beta(0.3, 1), so those of true cases are Beta(1.3, 1), with `t^1.3` of them below `t`.
    miss_rates = np.array(thresholds) ** 1.3
    assert 0.04 < np.mean(miss_rates > 0.1) <= 0.1


@pytest.mark.parametrize(("case_count", "misses"), [(18, 0), (19, 0), (38, 0), (39, 1), (99, 4), (1_000, 49)])
def test_the_default_rules_out_below_the_kth_lowest_true_case(case_count, misses):
    held_out = make_assessment(np.linspace(0.001, 0.2, case_count))
    point = operating_point(Policy(), held_out, np.ones(case_count, int), 1)
    assert np.count_nonzero(held_out.probabilities[:, 1] < point.ruled_out_below[1]) == misses
    assert point.decide(make_assessment([0.0001])).is_referred[0] == (case_count < 19)
    assert ("1 more" in point.note) == (case_count < 19)


def test_the_default_misses_at_most_5_percent_of_each_protected_class_on_average():
    assessment, true_class = make_calibrated(5_000, seed=999)
    verdicts = [
        operating_point(Policy(), *make_calibrated(400, seed), 1, (0, 1)).decide(assessment) for seed in range(200)
    ]
    for label in (0, 1):
        is_missed = np.array([~verdict.is_referred & (verdict.predicted_class != label) for verdict in verdicts])
        assert is_missed[:, true_class == label].mean() <= 0.055


def test_a_patient_counts_once_by_the_row_that_is_easiest_to_miss():
    held_out, true_class = make_assessment(np.linspace(0.1, 0.9, 60)), np.ones(60, int)
    bound_mask = select_hardest_rows(held_out, true_class, np.arange(60) % 10)
    assert np.flatnonzero(bound_mask).tolist() == list(range(10))
    assert operating_point(Policy(), held_out, true_class, 1, bound_mask=bound_mask).ruled_out_below[1] == 0


def test_the_note_reports_too_few_cases_for_the_bound():
    point = operating_point(Policy(max_miss_rate=0.05), make_assessment(np.linspace(0.1, 0.9, 40)), np.ones(40, int), 1)
    assert "59 past cases" in point.note
    assert "19 more" in point.note


def test_measures_count_a_referral_as_neither_right_nor_wrong():
    true_class, predicted_class = np.array([1, 1, 1, 1, 0, 0, 0, 2]), np.array([1, 1, 0, 1, 1, 0, 0, 0])
    measures = compute_measures(true_class, predicted_class, np.arange(8) == 3, positive=1, class_count=3)
    assert asdict(measures) == pytest.approx(
        {
            "accuracy": 4 / 8,
            "automatic_error": 3 / 7,
            "precision": 2 / 3,
            "recall": 2 / 4,
            "f1": 4 / 7,
            "review_rate": 1 / 8,
            "cost": (14 + 10 + 10 + 3) / 8,
        }
    )


def test_measures_without_referral_agree_with_scikit_learn():
    true_class, predicted_class = np.random.default_rng(0).integers(0, 2, (2, 200))
    measures = compute_measures(true_class, predicted_class, np.zeros(200, bool), 1, 2)
    precision, recall, f1, _ = precision_recall_fscore_support(true_class, predicted_class, average="binary")
    assert measures.precision == pytest.approx(precision)
    assert measures.recall == pytest.approx(recall)
    assert measures.f1 == pytest.approx(f1)
    assert np.isnan(compute_measures(true_class, predicted_class, np.ones(200, bool), 1, 2).automatic_error)


def test_calibration_error_is_the_gap_between_confidence_and_accuracy():
    probabilities = make_assessment([0.95] * 4).probabilities
    assert compute_calibration_error(probabilities, np.array([1, 1, 1, 0])) == pytest.approx(0.2)


def test_measures_import_no_sklearn_numba_or_scipy():
    code = "import sys, triway.triage.measures; print({'sklearn', 'numba', 'scipy'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
