import numpy as np
import pytest
from tests.core.classifier.synthetic_data import flip_labels, make_blobs, make_clinic

from triway import ShadowedBallClassifier
from triway.triage.assessment import Region
from triway.triage.classifier import nearest


def test_importance_goes_to_the_columns_that_drive_the_outcome(committee):
    importance = dict(zip(committee.feature_names_in_, committee.column_importance_, strict=True))
    assert sum(importance.values()) == pytest.approx(1)
    assert importance["glucose"] > importance["ward"] > 3 * max(importance["height"], importance["hand"])


def test_influence_is_signed_relative_to_the_predicted_class(committee, new_cases):
    case = new_cases[:1].assign(glucose=140, ward="B")
    influence = committee.explain(case).influence
    assert committee.predict(case) == "ill"
    assert influence.idxmax() == "glucose"
    assert influence.idxmin() == "ward"
    assert influence["ward"] < 0


def test_a_case_has_a_region(model, new_cases):
    assert model.explain(new_cases[:1].assign(glucose=9_000)).region is Region.OUTSIDE
    assert {model.explain(new_cases[row : row + 1]).region for row in range(30)} >= {Region.CORE, Region.SHADOW}


def test_similar_cases_agree_on_important_columns(committee):
    past = make_clinic(1_500)[0]
    similar = committee.similar(past[3:4], past)
    assert similar[0] == 3
    assert len(similar) == 5
    assert (past.ward[similar] == past.ward[3]).all()
    assert np.ptp(past.glucose[similar]) < 6
    assert len(committee.similar(past[3:4], past[:2])) == 2
    assert nearest(committee.embed(past[3:4]), committee.embed(past)).tolist() == similar.tolist()


def test_wrong_labels_are_listed():
    points, labels = make_blobs(1_000)
    noisy, is_flipped = flip_labels(labels, 0.03, seed=5)
    suspects = ShadowedBallClassifier().fit(points, noisy).suspect_labels_
    assert is_flipped[suspects].mean() > 0.95
    assert len(suspects) > 0.9 * is_flipped.sum()


@pytest.mark.parametrize("method", ["committee", "published"])
def test_projected_cases_are_nearest_to_balls_of_their_class(method):
    points, labels = make_blobs(600, class_count=3)
    model = ShadowedBallClassifier(method).fit(points, labels)
    balls = model.ball_map()
    distances = np.linalg.norm(model.project(points)[:, None] - balls.centers, axis=2)
    assert np.mean(balls.labels[distances.argmin(axis=1)] == labels) > 0.95
    assert (balls.core_radii <= balls.shadow_radii).all()
    assert len(balls.sizes) <= 30


def test_importance_finds_informative_columns_in_a_wide_table():
    points, labels = make_blobs(200, column_count=300, separation=2)
    importance = ShadowedBallClassifier().fit(points[:, ::-1], labels).column_importance_
    assert importance.sum() == pytest.approx(1)
    assert set(np.argsort(importance)[-2:]) == {298, 299}
