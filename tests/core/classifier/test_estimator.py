"""Fitting and prediction: accepted input, and determinism."""

import os
import threading

import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks
from tests.core.classifier.synthetic_data import flip_labels, make_blobs, make_clinic

from triway import InputError, ShadowedBallClassifier
from triway.common.progress import Cancelled
from triway.triage.measures import compute_calibration_error

parametrize_methods = pytest.mark.parametrize("method", ["committee", "published"])


@pytest.mark.filterwarnings("ignore:invalid value encountered in cast")
@parametrize_with_checks([ShadowedBallClassifier(), ShadowedBallClassifier("published")])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@parametrize_methods
def test_fit_is_robust_to_heavy_label_noise(method):
    points, labels = make_blobs(1_000)
    model = ShadowedBallClassifier(method).fit(points, flip_labels(labels, 0.3, seed=5)[0])
    assert model.score(*make_blobs(1_000, seed=1)) > 0.95


@parametrize_methods
def test_fit_supports_more_than_two_classes(method):
    assert ShadowedBallClassifier(method).fit(*make_blobs(400, class_count=4)).score(*make_blobs(400, 4, seed=1)) > 0.98


def test_the_committee_learns_feature_interactions():
    points = np.random.default_rng(0).normal(size=(3_000, 10))
    labels = (points[:, 0] > 0) ^ (points[:, 1] > 0)
    model = ShadowedBallClassifier().fit(points[:2_000], labels[:2_000])
    assert model.score(points[2_000:], labels[2_000:]) > 0.93
    assert model.column_importance_[:2].sum() > 0.8


def test_probabilities_are_calibrated(model):
    table, outcomes = make_clinic(10_000, seed=2)
    assert compute_calibration_error(model.predict_proba(table), (outcomes == "well").astype(int)) < 0.04


def test_held_out_accuracy_is_at_chance_for_random_labels():
    rng = np.random.default_rng(0)
    model = ShadowedBallClassifier().fit(rng.normal(size=(600, 60)), rng.integers(0, 2, 600))
    assert np.mean(model.held_out_.probabilities.argmax(axis=1) == model.held_out_truth_) < 0.57


@parametrize_methods
def test_groups_do_not_leak_across_inner_splits(method):
    rng = np.random.default_rng(0)
    patients = np.repeat(np.arange(100), 8)
    points = rng.normal(size=(100, 5))[patients] + rng.normal(0, 0.02, (800, 5))
    labels = rng.integers(0, 2, 100)[patients]

    def compute_accuracy(groups):
        model = ShadowedBallClassifier(method).fit(points, labels, groups)
        return np.mean(model.held_out_.probabilities.argmax(axis=1) == labels)

    assert compute_accuracy([f"P{patient}" for patient in patients]) < 0.65
    assert compute_accuracy(None) > 0.65


def test_a_result_does_not_depend_on_the_batch(model):
    table = make_clinic(60_000, seed=3)[0]
    expected = model.assess(table)
    for rows in ([7], [59_999], np.arange(59_990, 0, -601)):
        for name, array in model.assess(table.iloc[rows]).to_arrays().items():
            assert np.array_equal(array, expected[rows].to_arrays()[name])


@parametrize_methods
def test_a_model_does_not_depend_on_the_number_of_cores(method, monkeypatch, request):
    monkeypatch.setattr(os, "cpu_count", lambda: 5)
    actual = ShadowedBallClassifier(method).fit(*make_clinic(1_500)).to_arrays()
    expected = request.getfixturevalue(method).to_arrays()
    assert all(np.array_equal(actual[key], array) for key, array in expected.items())


def test_columns_match_by_name_regardless_of_dtype_or_case(model, new_cases):
    converted = new_cases[new_cases.columns[::-1]].assign(
        note="extra",
        ward=(new_cases.ward.str.lower() + " ").astype("category"),
        hand=new_cases.hand.astype(object),
        pulse=new_cases.pulse.astype("Float64"),
        seen=new_cases.seen.dt.as_unit("s"),
    )
    assert np.array_equal(model.predict_proba(converted), model.predict_proba(new_cases))


def test_a_batch_may_be_empty(model, new_cases):
    assert model.predict(new_cases[:0]).shape == (0,)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table.drop(columns=["ward", "pulse"]), '"pulse" and "ward"'),
        (lambda table: table.assign(glucose="high"), '"glucose" held numbers.*"high"'),
        (lambda table: table.assign(seen=5), '"seen" held dates'),
        (lambda table: pd.concat([table, table.ward], axis=1), 'More than one column is named "ward"'),
    ],
)
def test_an_incompatible_table_raises_an_error_naming_the_column(committee, new_cases, change, message):
    with pytest.raises(InputError, match=message):
        committee.predict(change(new_cases))


@pytest.mark.parametrize(
    ("settings", "outcomes", "message"),
    [
        ({}, ["a"] * 6, "only one class"),
        ({}, ["a", "b", None] * 2, "blank .* in 2 rows"),
        ({"must_not_miss": "c"}, ["a", "b"] * 3, 'must_not_miss must be one of "a" and "b", got .c.'),
        ({"method": "forest"}, ["a", "b"] * 3, "method must be one of .*, got 'forest'"),
    ],
)
def test_invalid_training_input_raises_an_error_naming_the_cause(settings, outcomes, message):
    with pytest.raises(InputError, match=message):
        ShadowedBallClassifier(**settings).fit(make_blobs(6)[0], outcomes)


@parametrize_methods
@pytest.mark.parametrize(
    ("column", "positives"),
    [
        ([1.0, 2.0], 1),
        (np.arange(41.0), 1),
        ([3.0] * 20, 10),
        ([np.nan] * 20, 5),
        ([f"name {number}" for number in range(20)], 5),
        ([True, False] * 10, 5),
        ([np.inf, -1e308, 1e-300, *range(17)], 5),
    ],
)
def test_degenerate_tables_give_probabilities(method, column, positives):
    table = pd.DataFrame({"only": column})
    model = ShadowedBallClassifier(method).fit(table, np.arange(len(table)) < positives)
    assert model.predict_proba(table).sum(axis=1) == pytest.approx(1)
    assert np.isfinite(model.explain(table[:1]).influence).all()
    assert np.isfinite(model.project(table)).all()
    assert np.array_equal(ShadowedBallClassifier.from_arrays(model.to_arrays()).refer(table), model.refer(table))


@parametrize_methods
def test_progress_rises_to_one_and_can_cancel(method):
    fractions = []
    ShadowedBallClassifier(method).fit(*make_blobs(300), progress=fractions.append)
    assert fractions == sorted(fractions)
    assert fractions[-1] == 1

    def cancel(fraction):
        if fraction > 0.3:
            raise Cancelled

    thread_count, model = threading.active_count(), ShadowedBallClassifier(method)
    with pytest.raises(Cancelled):
        model.fit(*make_blobs(300), progress=cancel)
    assert threading.active_count() == thread_count
    assert not hasattr(model, "classes_")


@pytest.mark.parametrize(("signal", "min_accuracy", "max_accuracy"), [(0.9, 0.8, 1), (0.5, 0.4, 0.55)])
def test_a_column_of_many_codes_is_learned_without_leaking(signal, min_accuracy, max_accuracy):
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 300, 4_000)
    table, labels = pd.DataFrame({"diagnosis": codes.astype(str)}), (codes % 2 == 0) ^ (rng.random(4_000) > signal)
    model = ShadowedBallClassifier().fit(table[:3_000], labels[:3_000])
    assert min_accuracy < np.mean(model.held_out_.probabilities.argmax(axis=1) == labels[:3_000]) < max_accuracy
    assert min_accuracy < model.score(table[3_000:], labels[3_000:]) < max_accuracy
