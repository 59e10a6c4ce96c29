"""Classifier serialization to plain arrays."""

import io

import numpy as np
import pytest
from tests.core.classifier.synthetic_data import make_blobs

from triway import InputError, ShadowedBallClassifier
from triway.triage.policy import Costs


def save_and_load(model):
    file = io.BytesIO()
    np.savez(file, allow_pickle=False, **model.to_arrays())
    file.seek(0)
    return ShadowedBallClassifier.from_arrays(np.load(file, allow_pickle=False))


def test_a_reopened_model_gives_identical_results(model, new_cases):
    restored = save_and_load(model)
    for method in ("predict", "predict_proba", "refer", "referral_score", "embed", "project"):
        assert np.array_equal(getattr(restored, method)(new_cases), getattr(model, method)(new_cases))
    assert restored.explain(new_cases[:1]).influence.equals(model.explain(new_cases[:1]).influence)
    assert np.array_equal(restored.suspect_labels_, model.suspect_labels_)


def test_settings_are_kept():
    model = ShadowedBallClassifier(costs=Costs(30, 5, 1), must_not_miss=1, random_state=4).fit(*make_blobs(60))
    assert save_and_load(model).get_params() == model.get_params()
    assert save_and_load(model).operating_point_ == model.operating_point_


def test_a_missing_or_malformed_array_is_rejected(model):
    arrays = model.to_arrays()
    for key, array in arrays.items():
        for damaged in (
            {name: value for name, value in arrays.items() if name != key},
            arrays | {key: np.append(array, np.ones(1, array.dtype))},
        ):
            with pytest.raises(InputError, match="damaged"):
                ShadowedBallClassifier.from_arrays(damaged)


@pytest.mark.parametrize("key", ["method", "confidence", "false_alarm"])
def test_an_unknown_setting_is_rejected(key):
    arrays = ShadowedBallClassifier(costs=Costs(), must_not_miss=1).fit(*make_blobs(60)).to_arrays()
    settings = arrays["settings"].item().replace(f'"{key}":', f'"unknown": 0, "{key}":')
    with pytest.raises(InputError, match="damaged"):
        ShadowedBallClassifier.from_arrays(arrays | {"settings": np.array(settings)})


def test_an_unknown_assessment_array_is_rejected(committee):
    with pytest.raises(InputError, match="damaged"):
        ShadowedBallClassifier.from_arrays(committee.to_arrays() | {"held_out.unknown": np.zeros(1)})
