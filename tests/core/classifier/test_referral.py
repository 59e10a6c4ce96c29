"""Which cases are referred for review."""

import numpy as np
import pandas as pd
import pytest
from tests.core.classifier.synthetic_data import make_blobs, make_clinic

from triway import ShadowedBallClassifier
from triway.triage.assessment import Reason


def measure_review_rate(strength):
    model = ShadowedBallClassifier().fit(*make_clinic(1_000, strength=strength))
    return model.refer(make_clinic(5_000, seed=1)[0]).mean()


def test_the_default_review_rate_grows_with_difficulty():
    easy, medium, hard, no_signal = map(measure_review_rate, (50, 5, 1, 0))
    assert easy < 0.05 < medium < hard < no_signal
    assert no_signal > 0.85


@pytest.mark.parametrize("must_not_miss", [None, "ill"])
def test_by_default_few_of_a_protected_outcome_are_missed(must_not_miss):
    model = ShadowedBallClassifier(must_not_miss=must_not_miss).fit(*make_clinic(3_000, strength=1))
    table, outcomes = make_clinic(10_000, seed=1, strength=1)
    is_wrong = ~model.refer(table) & (model.predict(table) != outcomes)
    assert 0 < is_wrong[outcomes == "ill"].mean() < 0.065
    assert must_not_miss or is_wrong[outcomes == "well"].mean() < 0.065


@pytest.mark.parametrize("method", ["committee", "published"])
@pytest.mark.parametrize("strength", [2, 50])
def test_a_review_share_generalizes_to_new_cases(method, strength):
    model = ShadowedBallClassifier(method, review_share=0.2).fit(*make_clinic(2_000, strength=strength))
    assert model.refer(make_clinic(5_000, seed=1)[0]).mean() == pytest.approx(0.2, abs=0.04)


def test_a_review_share_is_met_when_the_classes_are_far_apart():
    model = ShadowedBallClassifier(review_share=0.2).fit(*make_blobs(1_000, separation=12))
    assert model.refer(make_blobs(2_000, separation=12, seed=1)[0]).mean() == pytest.approx(0.2, abs=0.06)


@pytest.mark.parametrize(("strength", "shift", "min_recall"), [(1, -4.5, 0.88), (3, -7.7, 0.88)])
def test_two_percent_positives_are_not_all_cleared(strength, shift, min_recall):
    table, outcomes = make_clinic(3_000, strength=strength, shift=shift)
    assert np.mean(outcomes == "ill") < 0.03
    model = ShadowedBallClassifier().fit(table, outcomes)
    table, outcomes = make_clinic(10_000, seed=1, strength=strength, shift=shift)
    is_referred = model.refer(table)
    assert (is_referred | (model.predict(table) == "ill"))[outcomes == "ill"].mean() > min_recall


def test_the_miss_rate_is_bounded_for_the_named_class():
    model = ShadowedBallClassifier(max_miss_rate=0.02, must_not_miss="well").fit(*make_clinic(2_000))
    table, outcomes = make_clinic(10_000, seed=1)
    is_missed = ~model.refer(table) & (model.predict(table) == "ill")
    assert 0 < is_missed[outcomes == "well"].mean() <= 0.02


@pytest.mark.parametrize(("column", "factor"), [("glucose", 1 / 18), ("glucose", 10), ("height", 1 / 100)])
def test_a_unit_error_is_always_referred(model, new_cases, column, factor):
    verdicts = model.verdicts(new_cases.assign(**{column: new_cases[column] * factor}))
    assert (verdicts.reason == Reason.OUT_OF_DISTRIBUTION).all()


def test_one_training_outlier_does_not_widen_the_fences(new_cases):
    table, outcomes = make_clinic(500)
    table.loc[0, "height"] = 1_700
    assert ShadowedBallClassifier().fit(table, outcomes).refer(new_cases.assign(height=1_650)).all()


def test_a_multivariate_outlier_is_referred():
    points, labels = make_blobs(500, column_count=12)
    model = ShadowedBallClassifier(review_share=0).fit(points, labels)
    assert model.verdicts([[3, 3, *[2.5, -2.5] * 5]]).reason == Reason.OUT_OF_DISTRIBUTION
    assert model.refer(make_blobs(2_000, column_count=12, seed=1)[0]).mean() < 0.01


def test_a_mostly_empty_row_is_referred(model, new_cases):
    verdicts = model.verdicts(new_cases.assign(height=None, pulse=np.nan, hand=None, seen=pd.NaT))
    assert (verdicts.reason == Reason.TOO_LITTLE_DATA).all()


def test_a_row_missing_important_columns_is_referred(committee, new_cases):
    assert (committee.verdicts(new_cases.assign(glucose=np.nan)).reason == Reason.TOO_LITTLE_DATA).all()


def test_later_dates_are_not_outliers(committee, new_cases):
    assert committee.assess(new_cases.assign(seen=pd.Timestamp("2031-01-01"))).is_forced.mean() < 0.02


def test_an_unseen_value_is_reported_and_referred_if_its_column_is_important(committee, new_cases):
    new_ward, new_hand = new_cases.assign(ward="C"), new_cases.assign(hand="both")
    assert committee.unseen_values(new_ward).all().to_dict() == {name: name == "ward" for name in new_cases}
    assert (committee.verdicts(new_ward).reason == Reason.OUT_OF_DISTRIBUTION).all()
    assert committee.unseen_values(new_hand).hand.all()
    assert committee.assess(new_hand).is_forced.mean() < 0.02


@pytest.mark.parametrize("method", ["committee", "published"])
@pytest.mark.parametrize("duplicate_count", [1, 20, 200])
def test_identical_rows_with_different_outcomes_are_referred(method, duplicate_count):
    points, labels = make_blobs(200)
    duplicates, opposite_labels = points[:duplicate_count], 1 - labels[:duplicate_count]
    model = ShadowedBallClassifier(method).fit([*points, *duplicates], [*labels, *opposite_labels])
    assert (model.verdicts(duplicates).reason == Reason.CONFLICTING).all()


def test_a_table_of_one_row_repeated_is_referred():
    assert ShadowedBallClassifier().fit(np.ones((30, 2)), np.arange(30) % 2).refer([[1, 1]])


def test_the_published_method_refers_by_the_papers_rule_alone(published, new_cases):
    predictor = published.predictor_
    is_referred = predictor.method.space.compute_vote(predictor.encode_table(new_cases)).reason != Reason.NONE
    assert is_referred.any()
    assert np.array_equal(published.refer(new_cases), is_referred | published.assess(new_cases).is_forced)


def test_a_row_without_one_key_value_that_was_never_blank_is_referred():
    points, labels = make_blobs(400, column_count=4)
    table = pd.DataFrame(points).assign(again=points[:, 0], more=points[:, 1]).rename(columns=str)
    model = ShadowedBallClassifier().fit(table, labels)
    key = table.columns[model.column_importance_.argmax()]
    assert model.column_importance_.max() < 0.5
    assert model.refer(table.assign(**{key: np.nan})).all()
