import pytest
from tests.desktop.user import User, isolate_settings
from tests.tables import create_selection_project


@pytest.fixture
def user(qapp, qtbot, tmp_path):
    with isolate_settings(qapp, tmp_path):
        user = User()
        yield user
        user.close_window()


@pytest.fixture
def scoring_user(user, tmp_path):
    """A user whose window shows the score grid of round 2."""
    create_selection_project(tmp_path / "job.triway").close()
    user.open_file(tmp_path / "job.triway")
    user.click("Go to round 1")
    user.click("Confirm round 1")
    return user
