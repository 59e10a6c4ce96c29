"""Backups belong to a project by its token, and a failed or interrupted purge loses or leaks nothing."""

import errno
import shutil
from datetime import datetime
from pathlib import Path, PureWindowsPath

import pytest
from filelock import FileLock
from tests.tables import create_selection_project, make_applicants, make_name

from triway import InputError
from triway.common.errors import SaveError
from triway.common.files import to_extended_path, write_atomically
from triway.project.opening import open_project, restore_project
from triway.project.selection import erasure
from triway.project.selection.rounds import candidates
from triway.storage import backup_index, database, purging

PASSWORD = "a long password"
PURGES = pytest.mark.parametrize(
    "purge",
    [lambda project: erasure.erase_candidate(project, 11), lambda project: project.set_password(PASSWORD)],
    ids=["erasure", "password"],
)


def create_project(path, row_count=12, password=""):
    """Create a closed project at `path`, and return its token."""
    with create_selection_project(path, make_applicants(row_count)) as project:
        if password:
            project.set_password(password)
        return project.state.metadata.token


def read_backup_files(path):
    return {file.name: file.read_bytes() for file in (path.parent / backup_index.BACKUP_DIRECTORY).iterdir()}


def find_files_with_name(path):
    return [file for file in path.parent.rglob("*") if file.is_file() and make_name(11).encode() in file.read_bytes()]


def truncate_file(path, byte_count=50_000):
    path.write_bytes(path.read_bytes()[:byte_count])


def restore_token(path, password=""):
    with restore_project(path, password=password) as project:
        return project.state.metadata.token


def raise_permission_error(*_):
    raise PermissionError(errno.EACCES, "held open")


@PURGES
def test_a_purge_covers_a_former_title_that_another_project_now_has(path, purge):
    create_project(path)
    renamed = path.rename(path.with_stem("renamed"))
    other_token = create_project(path, row_count=8)
    with open_project(renamed) as project:
        purge(project)
    assert find_files_with_name(path) == []
    truncate_file(path)
    assert restore_token(path) == other_token


@PURGES
def test_a_purge_covers_a_deleted_project_of_the_same_title(path, purge):
    create_project(path)
    path.unlink()
    with create_selection_project(path) as project:
        purge(project)
    assert find_files_with_name(path) == []


@pytest.mark.parametrize("password", ["", PASSWORD])
def test_a_purge_spares_a_renamed_project_that_had_the_same_title(path, password):
    token = create_project(path, password=password)
    renamed = path.rename(path.with_stem("last year"))
    with create_selection_project(path) as project:
        erasure.erase_candidate(project, 11)
    truncate_file(renamed)
    assert restore_token(renamed, password) == token


def test_a_purge_spares_the_backups_of_a_copy(path):
    create_project(path)
    before = read_backup_files(path)
    with open_project(shutil.copy(path, path.with_stem("copy"))) as project:
        erasure.erase_candidate(project, 11)
    assert before.items() < read_backup_files(path).items()


@pytest.mark.parametrize("byte_count", [0, 50_000])
def test_restore_under_a_reused_title_takes_the_later_project(path, monkeypatch, byte_count):
    create_project(path)
    path.unlink()
    set_clock_back(monkeypatch)
    token = create_project(path)
    truncate_file(path, byte_count)
    assert restore_token(path) == token


def test_restore_never_takes_another_projects_backup(path, tmp_path_factory):
    create_project(path)
    create_project(other_path := tmp_path_factory.mktemp("elsewhere") / path.name)
    truncate_file(shutil.copy(other_path, path))
    with pytest.raises(InputError, match=r"damaged, or was changed outside Triway\. It was left as it is\.$"):
        restore_project(path)


def test_a_renamed_file_that_lost_its_token_is_told_its_possible_titles(path):
    create_project(path)
    truncate_file(renamed := path.rename(path.with_stem("renamed")), 0)
    with pytest.raises(InputError, match='has backups of "job"'):
        restore_project(renamed)


def set_clock_back(monkeypatch):
    class EarlierDatetime(datetime):
        @classmethod
        def now(cls, tz):
            return datetime(2001, 1, 1, tzinfo=tz)

    monkeypatch.setattr(backup_index, "datetime", EarlierDatetime)


def test_restore_takes_the_latest_backup_after_the_clock_went_back(path, monkeypatch):
    create_project(path)
    set_clock_back(monkeypatch)
    with open_project(path) as project:
        candidates.withdraw_candidate(project, 0)
        entry_count = len(project.state.records.audit_log)
    truncate_file(path)
    with restore_project(path) as project:
        assert len(project.state.records.audit_log) == entry_count + 1


@PURGES
def test_a_refused_final_rename_changes_no_file(selection_project, path, monkeypatch, purge):
    before = path.read_bytes(), read_backup_files(path)
    monkeypatch.setattr(Path, "replace", raise_permission_error)
    with pytest.raises(SaveError, match="Nothing was changed"):
        purge(selection_project)
    assert (path.read_bytes(), read_backup_files(path)) == before


def test_a_backup_that_is_held_open_stops_an_erasure_and_the_others_stay(path, monkeypatch):
    create_project(path)
    with open_project(path) as project:
        candidates.withdraw_candidate(project, 0)
        before, rename = (path.read_bytes(), read_backup_files(path)), Path.rename
        held_path = backup_index.list_backups(path)[-1].path
        monkeypatch.setattr(
            Path, "rename", lambda file, target: (raise_permission_error if file == held_path else rename)(file, target)
        )
        with pytest.raises(SaveError, match="could not be removed"):
            erasure.erase_candidate(project, 11)
        assert (path.read_bytes(), read_backup_files(path)) == before


def test_opening_completes_an_interrupted_purge(path, monkeypatch):
    create_project(path)
    with open_project(path) as project, monkeypatch.context() as patches:
        patches.setattr(purging, "delete_staged_files", lambda *_: False)
        erasure.erase_candidate(project, 11)
    assert find_files_with_name(path)
    open_project(path).close()
    assert find_files_with_name(path) == []


def test_a_purge_deletes_a_draft_from_before_a_rename(path):
    with create_selection_project(path) as project:
        interrupted_write = write_atomically(path, backup_index.hash_token(project.state.records))
    shutil.copy(path, interrupted_write.__enter__())
    with open_project(path.rename(path.with_stem("renamed"))) as project:
        erasure.erase_candidate(project, 11)
    assert find_files_with_name(path) == []


def test_a_project_with_a_long_name_is_backed_up_and_restored(path):
    token = create_project(long_path := path.with_stem("x" * 230))
    truncate_file(long_path, 0)
    assert restore_token(long_path) == token


@pytest.mark.parametrize(
    ("directory", "expected"),
    [
        (r"C:\short", r"C:\short"),
        (rf"C:\{'d' * 200}", rf"\\?\C:\{'d' * 200}"),
        (rf"\\server\share\{'d' * 200}", rf"\\?\UNC\server\share\{'d' * 200}"),
        (rf"\\?\C:\{'d' * 200}", rf"\\?\C:\{'d' * 200}"),
        ("d" * 200, "d" * 200),
    ],
    ids=["short", "drive", "share", "extended", "relative"],
)
def test_a_long_windows_directory_gets_the_extended_prefix(directory, expected):
    assert str(to_extended_path(PureWindowsPath(directory))) == expected


def test_an_error_on_releasing_the_lock_does_not_fail_the_close(selection_project, monkeypatch):
    with monkeypatch.context() as patches:
        patches.setattr(FileLock, "release", raise_permission_error)
        selection_project.close()
    assert selection_project.read_only_reason == "it is closed"


def test_a_commit_syncs_the_deletion_of_its_journal(selection_project, path):
    with database.transaction(path, None, writing=True) as db:
        assert db.pragma("synchronous") == 3  # EXTRA
