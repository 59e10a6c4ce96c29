"""Windows reserved file names and file sharing modes."""

import sys
from contextlib import contextmanager
from pathlib import Path
lazy import _winapi

import pytest
from tests.tables import create_selection_project, set_rules

from triway.common.errors import InputError, SaveError
from triway.common.files import find_unused_path
from triway.project.opening import open_project
from triway.project.selection import erasure
from triway.reports.report import write_report

windows_only = pytest.mark.skipif(sys.platform != "win32", reason="Only Windows has these rules")
SHARE_NONE, SHARE_READ, SHARE_READ_WRITE = 0, 1, 3
FORMAT_1_PATH = Path(__file__).parents[2] / "fixtures" / "format-1" / "selection.triway"


@contextmanager
def lock_file(path, share_mode):
    """Keep `path` open with `share_mode`, as Excel, a virus scanner or a sync tool does."""
    handle = _winapi.CreateFile(str(path), _winapi.GENERIC_READ, share_mode, 0, _winapi.OPEN_EXISTING, 0, 0)
    try:
        yield
    finally:
        _winapi.CloseHandle(handle)


@pytest.fixture
def project_path(tmp_path):
    create_selection_project(path := tmp_path / "job.triway").close()
    return path


@pytest.mark.parametrize("stem", ["CON", "nul", "Aux.2027", "COM1 "])
def test_a_suggested_name_is_never_reserved_on_windows(tmp_path, stem):
    assert find_unused_path(tmp_path, stem, ".triway").name == f"_{stem.strip()}.triway"


@windows_only
@pytest.mark.parametrize("stem", ["CON", "nul", "what?", "2027:1"])
def test_a_reserved_windows_name_is_rejected(tmp_path, project_path, stem):
    with pytest.raises(SaveError, match="Windows does not allow"):
        create_selection_project(tmp_path / f"{stem}.triway")
    with open_project(project_path) as project, pytest.raises(SaveError, match="Windows does not allow"):
        write_report(project, tmp_path / f"{stem}.xlsx")


@windows_only
@pytest.mark.parametrize("sharing", [SHARE_NONE, SHARE_READ])
def test_a_locked_report_raises_an_error_and_is_kept(tmp_path, project_path, sharing):
    (report := tmp_path / "report.xlsx").write_text("earlier")
    with (
        open_project(project_path) as project,
        lock_file(report, sharing),
        pytest.raises(SaveError, match="another program"),
    ):
        write_report(project, report)
    assert report.read_text() == "earlier"
    assert not list(tmp_path.glob("*.draft"))


@windows_only
def test_a_project_opened_while_locked_saves_after_the_lock_is_released(project_path):
    with lock_file(project_path, SHARE_READ):
        project = open_project(project_path)
        with pytest.raises(SaveError, match="not saved"):
            set_rules(project, places=7)
    with project:
        set_rules(project, places=8)
    with open_project(project_path) as project:
        assert project.state.rules.places == 8


@windows_only
def test_an_exclusively_locked_project_is_not_reported_as_damaged(project_path):
    with lock_file(project_path, SHARE_NONE), pytest.raises(InputError, match="open in another program"):
        open_project(project_path)


@windows_only
@pytest.mark.parametrize("sharing", [SHARE_READ, SHARE_READ_WRITE])
def test_erasure_waits_until_the_file_can_be_replaced(project_path, sharing):
    before = project_path.read_bytes()
    with open_project(project_path) as project:
        with lock_file(project_path, sharing), pytest.raises(SaveError):
            erasure.erase_candidate(project, 0)
        assert project_path.read_bytes() == before
        erasure.erase_candidate(project, 0)
    assert b"C000" in before
    assert b"C000" not in project_path.read_bytes()


@windows_only
def test_an_older_file_is_migrated_only_when_it_can_be_replaced(project_path):
    project_path.write_bytes(before := FORMAT_1_PATH.read_bytes())
    with open_project(project_path) as project:
        with lock_file(project_path, SHARE_READ_WRITE), pytest.raises(SaveError):
            erasure.erase_candidate(project, 0)
        assert project_path.read_bytes() == before
        erasure.erase_candidate(project, 0)
        state = project.state
    with open_project(project_path) as project:
        assert project.state.records.audit_log.keys() == state.records.audit_log.keys()
