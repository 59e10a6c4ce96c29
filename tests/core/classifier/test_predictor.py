"""Predictor serialization: contents, privacy and compatibility with older formats."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from tests.core.classifier.synthetic_data import make_clinic

from triway import InputError, ShadowedBallClassifier
from triway.storage.migrations.model_of_format_1 import predictor_from
from triway.triage.predictor import Predictor
from triway.triage.predictor.committee import RadialModel

FIXTURES = Path(__file__).parents[2] / "fixtures"
parametrize_methods = pytest.mark.parametrize("method", ["committee", "published"])


def make_coded_clinic():
    """Return the synthetic training data of the models in `fixtures/models`."""
    table, outcomes = make_clinic(240)
    table.loc[7, "glucose"], table.loc[8, "height"] = 987.654, 101.234
    return table.assign(code=[f"C{row % 40}" for row in range(240)]), outcomes


def load_fixture(name):
    with np.load(FIXTURES / "models" / f"{name}.npz") as arrays:
        return dict(arrays)


@parametrize_methods
@pytest.mark.parametrize(("format_name", "load"), [("format-1", predictor_from), ("format-2", Predictor.from_arrays)])
def test_a_saved_model_reproduces_its_results(method, format_name, load):
    expected = load_fixture(f"{method}-results")
    predictor, table = load(load_fixture(f"{method}-{format_name}")), make_coded_clinic()[0]
    for name, array in predictor.assess(table).to_arrays().items():
        # Rounding differs between CPUs, which can move a row across the boundary of a ball's shadow.
        errors = np.abs(np.subtract(array, expected[name], dtype=float))
        assert np.quantile(errors, 0.99) < 1e-6
        assert errors.max() < 1e-3
    assert predictor.project(table) == pytest.approx(expected["projected"], abs=1e-5)
    assert predictor.explain(table[:1]).influence.to_numpy() == pytest.approx(expected["influence"], abs=1e-4)


@parametrize_methods
def test_a_classifier_saved_in_format_1_still_opens(method):
    model = ShadowedBallClassifier.from_arrays(load_fixture(f"{method}-format-1"))
    actual, expected = model.refer(make_coded_clinic()[0]), load_fixture(f"{method}-results")["referred"]
    # The committee's miss bound may refer additional rows.
    assert np.array_equal(actual if method == "published" else actual & expected, expected)


def test_a_damaged_format_1_model_is_refused():
    arrays = load_fixture("committee-format-1")
    for damaged in (
        {name: array for name, array in arrays.items() if name != "guards.low"},
        arrays | {"encoding.columns": arrays["encoding.columns"] + 100},
        arrays | {"atlas.plane": arrays["atlas.plane"].astype(float)},
        arrays | {"guards.unknown": arrays["guards.low"]},
    ):
        with pytest.raises(InputError, match="damaged"):
            predictor_from(damaged)


def test_a_predictor_is_five_arrays_and_is_immutable(model):
    assert len(model.predictor_.to_arrays()) == 5
    with pytest.raises(ValueError, match="read-only"):
        model.predictor_.features.knots[0] = 0


def test_the_predictor_imports_no_training_code():
    code = f"import sys, {predictor_from.__module__}; print({{'sklearn', 'triway.triage.fitting'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize(("version", "message"), [(99, "newer"), (1, "damaged")])
def test_only_a_higher_version_is_reported_as_newer(committee, version, message):
    outline = np.frombuffer(b'{"version": %d}' % version, np.uint8)
    with pytest.raises(InputError, match=message):
        Predictor.from_arrays(committee.predictor_.to_arrays() | {"outline": outline})


@pytest.mark.parametrize("key", ["version", "knots", "centres", "slope"])
def test_an_unknown_outline_key_is_rejected(model, key):
    arrays = model.predictor_.to_arrays()
    outline = arrays["outline"].tobytes().replace(f'"{key}":'.encode(), f'"unknown":0,"{key}":'.encode(), 1)
    with pytest.raises(InputError, match="damaged"):
        Predictor.from_arrays(arrays | {"outline": np.frombuffer(outline, np.uint8)})


@pytest.mark.parametrize(
    ("name", "value"),
    [*((name, index) for name in ("roots", "axes", "children") for index in (-1, 10**6)), ("children", 1)],
)
def test_a_tree_with_invalid_indices_is_rejected(committee, name, value):
    method = committee.predictor_.method
    trees = method.folds[0].trees[0]
    fold = replace(method.folds[0], trees=(replace(trees, **{name: np.full_like(getattr(trees, name), value)}),))
    with pytest.raises(InputError, match="damaged"):
        Predictor.from_arrays(replace(committee.predictor_, method=replace(method, folds=(fold,))).to_arrays())


def count_extremes(predictor, table):
    """Count the numbers stored in `predictor` that equal either of the two extremes inserted in `table`."""
    numbers = np.concatenate([predictor.to_arrays()[name] for name in ("float32", "float64")])
    return np.isclose(numbers[:, None], [table.glucose.max(), table.height.min()], rtol=1e-6).sum()


@parametrize_methods
def test_a_new_model_holds_no_extreme_value(method):
    table, outcomes = make_coded_clinic()
    table, outcomes = table.loc[table.index.repeat(3)], outcomes.repeat(3)
    predictor = ShadowedBallClassifier(method).fit(table, outcomes, groups=table.index).predictor_
    assert count_extremes(predictor, table) == 0
    assert predictor.without_extremes() is predictor


@parametrize_methods
def test_removing_extremes_preserves_an_old_models_results(method):
    old, table = predictor_from(load_fixture(f"{method}-format-1")), make_coded_clinic()[0]
    new = Predictor.from_arrays(old.without_extremes().to_arrays())
    assert count_extremes(old, table) > 0
    assert count_extremes(new, table) == 0
    assert new.assess(table).probabilities == pytest.approx(old.assess(table).probabilities, abs=1e-4)
    assert new.project(table) == pytest.approx(old.project(table), abs=1e-4)
    max_height = new.encode_table(table)[7, 0]
    assert not np.isclose([*new.features.heights[0], 1], max_height).any()
    for fit in (fit for fold in getattr(new.method, "folds", ()) for fit in fold.first_pass.fits):
        assert isinstance(fit, RadialModel) or not np.isclose(fit.highs, max_height).any()


@parametrize_methods
def test_no_name_is_stored_and_no_center_is_a_patient(method):
    table, outcomes = make_clinic(60)
    table = table.assign(name=[f"Patient {number}" for number in range(60)]).loc[table.index.repeat(5)]
    table["height"] += np.random.default_rng(0).normal(0, 0.01, 300)
    predictor = ShadowedBallClassifier(method).fit(table, outcomes.repeat(5), groups=table.name).predictor_
    assert b"patient" not in predictor.to_arrays()["outline"].tobytes().lower()
    points = predictor.encode_table(table)
    pairs = [(points, predictor.guards.centers), (predictor.embed(table), predictor.map_space.space.centers)]
    if method == "published":
        pairs.append((points, predictor.method.space.centers))
    else:
        fits = [fit for fold in predictor.method.folds for fit in fold.first_pass.fits if isinstance(fit, RadialModel)]
        pairs += [(points[:, fit.features] * fit.scales, fit.centers) for fit in fits]
    for rows, centers in pairs:
        assert np.linalg.norm(rows[:, None] - centers, axis=2).min() > 0.01 * rows.std()


def has_rounded_range(predictor):
    """Return whether the range that the first feature's slope implies is one of 20 values per power of ten."""
    exponent = 20 * np.log10(np.ptp(predictor.features.knots[0]) / np.ptp(predictor.features.heights[0]))
    return exponent == pytest.approx(round(exponent), abs=1e-4)


def test_a_new_published_model_holds_only_rounded_ranges(published):
    assert has_rounded_range(published.predictor_)


def test_rounding_an_old_models_ranges_keeps_its_predictions():
    old, table = predictor_from(load_fixture("published-format-1")).without_extremes(), make_coded_clinic()[0]
    rounded = old.with_rounded_ranges()
    assert not has_rounded_range(old)
    assert has_rounded_range(rounded)
    old_classes, new_classes = (model.assess(table).probabilities.argmax(axis=1) for model in (old, rounded))
    assert (old_classes == new_classes).mean() > 0.97
