import pytest
from tests.core.classifier.synthetic_data import make_clinic

from triway import ShadowedBallClassifier


@pytest.fixture(scope="session")
def committee():
    return ShadowedBallClassifier().fit(*make_clinic(1_500))


@pytest.fixture(scope="session")
def published():
    return ShadowedBallClassifier("published").fit(*make_clinic(1_500))


@pytest.fixture(params=["committee", "published"])
def model(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def new_cases():
    return make_clinic(300, seed=1)[0]
