import shutil

import pytest
from tests.tables import create_selection_project, create_triage_project

from triway.project.opening import open_project


@pytest.fixture
def path(tmp_path):
    return tmp_path / "job.triway"


@pytest.fixture
def selection_project(path):
    with create_selection_project(path) as project:
        yield project


@pytest.fixture(scope="session")
def trained_project_path(tmp_path_factory, token_rng):
    with create_triage_project(tmp_path_factory.mktemp("trained") / "job.triway") as project:
        return project.path


@pytest.fixture
def triage_project(trained_project_path, path):
    with open_project(shutil.copy(trained_project_path, path), "First Reviewer") as project:
        yield project
