"""Data checks, splits and related statistics, compared with independent implementations where they exist."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn.metrics import cohen_kappa_score

from triway.common.progress import ignore_progress
from triway.triage import splits, training
from triway.triage.data_checks import describe_duplicates
from triway.triage.drift import measure_drift
from triway.triage.policy import Policy, ReferralRule
from triway.triage.profiles import build_profile
from triway.triage.proportions import Proportion, compute_kappa


@pytest.mark.parametrize(("count", "total"), [(0, 10), (3, 40), (81, 100), (7, 7)])
def test_intervals_agree_with_scipy(count, total):
    expected = binomtest(count, total).proportion_ci(method="wilson")
    assert Proportion(count, total).interval == pytest.approx(expected, abs=1e-6)


def test_kappa_agrees_with_scikit_learn():
    first, second = np.random.default_rng(0).choice(list("abc"), (2, 50), p=[0.6, 0.3, 0.1])
    assert compute_kappa(pd.Series(first), pd.Series(second)) == pytest.approx(cohen_kappa_score(first, second))


def test_duplicates_and_contradictions_are_counted():
    text = describe_duplicates(pd.DataFrame({"x": [1.0, 1, 2, 2]}), pd.Series(["a", "a", "a", "b"]))
    assert text == (
        "1 case has the values of an earlier one and the same outcome. "
        "1 case has the values of an earlier one but another outcome."
    )


def test_one_patients_rows_stay_on_one_side_of_every_split():
    rng = np.random.default_rng(0)
    patient_ids, true_class = pd.Series(rng.integers(0, 60, 300)), (rng.random(300) < 0.1).astype(int)
    groups = splits.infer_groups(pd.DataFrame(index=patient_ids.index), true_class, patient_ids)
    folds = splits.split_by_group(true_class, groups)
    for train, test in [*folds, *splits.split_by_time(pd.Series(np.arange(300)), groups)]:
        assert not set(patient_ids[train]) & set(patient_ids[test])
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(300))
    assert all(true_class[test].any() for _, test in folds)


def test_duplicate_rows_do_not_inflate_validation_accuracy():
    rng = np.random.default_rng(0)
    features = pd.concat([pd.DataFrame(rng.normal(size=(150, 4)), columns=list("abcd"))] * 3, ignore_index=True)
    true_class = np.tile(rng.integers(0, 2, 150), 3)
    groups = splits.infer_groups(features, true_class, None)
    training_set = training.TrainingSet(features, true_class, groups, "committee", np.ones(450, bool))
    _, validation = training.train_model(training_set, splits.split_by_group(true_class, groups), ignore_progress)
    results = validation.evaluate_rule(ReferralRule(Policy(review_share=0), (1,), (1,)))
    assert (results.predicted_class == results.true_class).mean() < 0.62


@pytest.mark.parametrize("size", [5, 50, 2000])
def test_drift_is_not_reported_by_chance(size):
    rng = np.random.default_rng(size)
    past = pd.Series(rng.normal(size=1000))
    past_profile = build_profile(past, past, pd.Series(np.zeros(1000, dtype=int)))
    batches = [pd.Series(rng.normal(size=size)) for _ in range(40)]
    assert sum(measure_drift(past_profile, batch, batch, column_count=5).is_shifted for batch in batches) <= 1
    assert size == 5 or measure_drift(past_profile, batches[0] + 2, batches[0] + 2).is_shifted
