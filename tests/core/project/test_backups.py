"""Creating and restoring backups, and detecting diverged copies."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from tests.tables import create_selection_project, finish_selection, make_name, run_round

from triway import InputError
from triway.common.errors import CorruptProjectError
from triway.project.opening import open_project, restore_project
from triway.project.selection import erasure
from triway.project.selection.rounds import candidates
from triway.project.selection.rounds.verification import verify_rounds
from triway.storage import backup_index, backups
from triway.storage.events import Event
from triway.views.audit_log import build_audit_log_table
from triway.views.copies import format_copy_notice


def list_backup_paths(path):
    return sorted((path.parent / backup_index.BACKUP_DIRECTORY).iterdir())


def open_and_withdraw(path, *candidate_ids, password=""):
    with open_project(path, "A Colleague", password) as project:
        for candidate_id in candidate_ids:
            candidates.withdraw_candidate(project, candidate_id)


def get_copy_notices(path, password=""):
    with open_project(path, password=password) as project:
        return [format_copy_notice(copy) for copy in project.find_diverged_copies()]


def test_backups_are_created_periodically_and_only_the_latest_are_kept(selection_project, path, monkeypatch):
    candidates.withdraw_candidate(selection_project, 0)
    assert len(list_backup_paths(path)) == 1
    monkeypatch.setattr("triway.storage.store.BACKUP_INTERVAL_SECONDS", -1)
    for candidate_id in range(1, 9):
        candidates.withdraw_candidate(selection_project, candidate_id)
    assert len(list_backup_paths(path)) == backups.MAX_BACKUP_COUNT
    assert backup_index.find_restorable(path)[0].path.read_bytes() == path.read_bytes()


def test_viewing_creates_no_backup_and_a_backup_opens_read_only(selection_project, path):
    selection_project.close()
    before = list_backup_paths(path)
    with open_project(path) as project:
        project.save_view_state({"step": "history"})
    assert list_backup_paths(path) == before
    with open_project(before[0]) as backup:
        assert backup.read_only_reason == "it is a backup"


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:5000], lambda data: bytes(100) + data[100:]])
def test_a_damaged_project_is_restored_from_the_latest_backup_that_opens(selection_project, path, damage):
    finish_selection(selection_project)
    selection_project.close()
    open_and_withdraw(path, 0)
    backup_index.find_restorable(path)[0].path.write_bytes(b"lost too")
    path.write_bytes(damaged := damage(path.read_bytes()))
    with pytest.raises(CorruptProjectError, match="can be restored"):
        open_project(path)
    assert path.read_bytes() == damaged
    with restore_project(path) as project:
        assert project.state.is_finished
        assert verify_rounds(project.state) == []
        assert build_audit_log_table(project.state)["Action"].iloc[-1] == "Restore"
    assert damaged in [backup_path.read_bytes() for backup_path in list_backup_paths(path)]


def test_restore_never_overwrites_an_intact_project(selection_project, path):
    selection_project.close()
    with pytest.raises(InputError, match="not damaged"):
        restore_project(path)


def test_erasure_covers_backups_under_a_previous_name_but_no_other_project(selection_project, path):
    selection_project.close()
    create_selection_project(path.with_stem("other")).close()
    with open_project(path.rename(path.with_stem("renamed"))) as project:
        erasure.erase_candidate(project, 11)
    has_name = {}
    for backup_path in list_backup_paths(path):
        with open_project(backup_path) as backup:
            has_name[backup_path.name.split()[0]] = make_name(11) in backup.state.table.rows["name"].tolist()
    assert has_name == {"other": True, "renamed": False}


def test_actions_succeed_when_backups_fail(path):
    (path.parent / backup_index.BACKUP_DIRECTORY).touch()
    with create_selection_project(path) as project:
        run_round(project)
        erasure.erase_candidate(project, 0)
        assert project.state.standing.rounds
        assert project.has_backup_failed


@pytest.mark.parametrize("password", ["", "a long password"])
def test_diverged_copies_are_detected_and_not_modified(selection_project, path, password):
    if password:
        selection_project.set_password(password)
    selection_project.close()
    create_selection_project(path.with_stem("unrelated")).close()
    conflicted = shutil.copy(path, path.with_stem("job (conflicted copy)"))
    open_and_withdraw(conflicted, 1, 2, password=password)
    assert get_copy_notices(conflicted, password) == []
    assert "is a later copy" in get_copy_notices(path, password)[0]
    open_and_withdraw(path, 1, password=password)
    before = path.read_bytes(), conflicted.read_bytes()
    (original_notice,), (conflicted_notice,) = get_copy_notices(path, password), get_copy_notices(conflicted, password)
    assert "went separate ways. It has 2 actions that this file lacks, the last by A Colleague" in original_notice
    assert "lacks 2 actions made here" in conflicted_notice
    assert before == (path.read_bytes(), conflicted.read_bytes())


def test_a_format_1_copy_is_detected(path):
    fixture_directory = Path(__file__).parents[2] / "fixtures" / "format-1"
    shutil.copy(fixture_directory / "triage.triway", path.with_stem("unrelated"))
    conflicted = shutil.copy(
        shutil.copy(fixture_directory / "selection.triway", path), path.with_stem("job (conflicted copy)")
    )
    assert get_copy_notices(path) == []
    with closing(sqlite3.connect(conflicted)) as db, db:
        entry_id, *rest = db.execute("SELECT * FROM history ORDER BY entry DESC").fetchone()
        db.execute("INSERT INTO history VALUES (?, ?, ?, ?, ?, ?, ?)", (entry_id + 1, *rest))
    before = conflicted.read_bytes()
    assert "is a later copy of this project. It has 1 action" in get_copy_notices(path)[0]
    assert conflicted.read_bytes() == before


def test_copies_are_compared_across_formats(path):
    fixture_path = Path(__file__).parents[2] / "fixtures" / "format-2" / "ties.triway"
    older_copy = shutil.copy(shutil.copy(fixture_path, path), path.with_stem("older"))
    with open_project(path) as project, project.transaction():
        project.log_event(Event.SETTINGS_COPIED)
    assert get_copy_notices(path) == []
    assert "is a later copy of this project. It has 1 action" in get_copy_notices(older_copy)[0]


def test_an_edited_format_2_file_is_refused_and_restored_from_its_backup(path):
    fixture_path = Path(__file__).parents[2] / "fixtures" / "format-2" / "ties.triway"
    with open_project(shutil.copy(fixture_path, path)) as project, project.transaction():
        project.log_event(Event.SETTINGS_COPIED)
    with closing(sqlite3.connect(shutil.copy(fixture_path, path))) as db, db:
        db.execute("UPDATE sources SET name = 'edited'")
    with pytest.raises(InputError, match="changed outside Triway"):
        open_project(path)
    with restore_project(path) as project:
        assert project.state.table.name != "edited"


def test_work_that_a_sync_tool_overwrote_stays_in_a_backup(selection_project, path, tmp_path_factory):
    selection_project.close()
    remote_copy = shutil.copy(path, tmp_path_factory.mktemp("elsewhere") / path.name)
    open_and_withdraw(path, 1)
    open_and_withdraw(remote_copy, 2)
    shutil.copy(remote_copy, path)
    for candidate_id in range(3, 4 + backups.MAX_BACKUP_COUNT):
        open_and_withdraw(path, candidate_id)
    (notice,) = get_copy_notices(path)
    assert notice.startswith("The backup")
    assert "It has 1 action that this file lacks" in notice
