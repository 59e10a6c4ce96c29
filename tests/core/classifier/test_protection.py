"""Which classes and subgroups the estimator protects."""

import json

import numpy as np
import pytest
from sklearn.ensemble import VotingClassifier
from sklearn.model_selection import cross_val_predict
from tests.core.project.test_triage_subgroups import make_applications

from triway import ShadowedBallClassifier
from triway.common.errors import InputError
from triway.triage.policy import Costs

FRAME = make_applications()
FEATURES, OUTCOMES = FRAME[["Test"]], FRAME["Decision"]


@pytest.fixture(scope="module")
def unnamed_model():
    return ShadowedBallClassifier(max_miss_rate=0.05).fit(FEATURES, OUTCOMES)


def test_a_miss_rate_with_no_class_protects_every_class(unnamed_model):
    assert unnamed_model.protected_ == (0, 1)


def test_a_model_saved_when_it_protected_the_rarest_class_still_does(unnamed_model):
    arrays = unnamed_model.to_arrays()
    settings = json.loads(arrays["settings"].item())
    del settings["protects_all"], settings["groupings"], settings["subgroup_thresholds"]
    assert ShadowedBallClassifier.from_arrays(arrays | {"settings": np.array(json.dumps(settings))}).protected_ == (0,)


def test_costs_with_no_class_are_refused():
    with pytest.raises(InputError, match="must_not_miss must name"):
        ShadowedBallClassifier(costs=Costs(100, 1, 1)).fit(FEATURES, OUTCOMES)


def test_the_error_names_label_encoding_as_its_cause():
    model = ShadowedBallClassifier(must_not_miss="Hired")
    with pytest.raises(InputError, match="encoded as integers"):
        VotingClassifier([("balls", model)]).fit(FEATURES, OUTCOMES)
    with pytest.raises(InputError, match="encoded as integers"):
        cross_val_predict(model, FEATURES, OUTCOMES, method="predict_proba")


@pytest.mark.parametrize("subgroups", [FRAME["Sex"], FRAME["Sex"].tolist()], ids=["series", "list"])
def test_subgroups_are_held_to_the_bound(subgroups):
    model = ShadowedBallClassifier(must_not_miss="Hired").fit(FEATURES, OUTCOMES, subgroups=subgroups)
    women = make_applications(4_000, seed=1).query("Sex == 'Female' and Decision == 'Hired'")[["Test"]]
    assert (~model.refer(women) & (model.predict(women) != "Hired")).mean() < 0.1
    assert ShadowedBallClassifier.from_arrays(model.to_arrays()).operating_point_ == model.operating_point_


def test_an_unknown_subgroup_column_is_named():
    with pytest.raises(InputError, match='X has no "Sex"'):
        ShadowedBallClassifier().fit(FEATURES, OUTCOMES, subgroups=["Sex"])
