"""Protection against data loss, overwriting and leaks."""

import errno
import os
import sys
from pathlib import Path

import apsw
import pytest
from tests.benchmarks.kills import run_kill_trials
from tests.tables import (
    create_selection_project,
    create_triage_project,
    finish_selection,
    make_applicants,
    open_new_project,
    run_batch,
    run_round,
    set_rules,
)

from triway import InputError
from triway.common.crashes import record_crash
from triway.common.errors import SaveError
from triway.common.progress import Cancelled
from triway.project.opening import open_project
from triway.project.selection.rounds import overrides, workflow
from triway.project.selection.snapshot import SelectionSnapshot
from triway.reports.report import write_report
from triway.selection import Criterion, Decision
from triway.tables import open_source
from triway.views.selection import tables


def forbid_database_growth(db):
    def limit_page_count(cursor, sql, _):
        if sql.startswith("BEGIN"):  # An encrypted file is readable only after its key is set.
            db.exec_trace = None
            db.pragma("max_page_count", 1)
        return True

    db.exec_trace = limit_page_count


def test_killed_projects_reopen_with_every_acknowledged_action(tmp_path):
    assert run_kill_trials(tmp_path, kill_count=4, seed=1).faults == []


def test_project_files_are_private_and_no_temporary_file_remains(path):
    with create_selection_project(path) as project:
        finish_selection(project)
        write_report(project, path.with_suffix(".xlsx"))
    assert sorted(file.name for file in path.parent.iterdir()) == ["Triway backups", "job.triway", "job.xlsx"]
    assert os.name == "nt" or all(file.stat().st_mode & 0o077 == 0 for file in path.parent.rglob("*.*"))


def test_no_project_or_input_is_overwritten(tmp_path, path):
    make_applicants().to_excel(source := tmp_path / "list.xlsx", index=False)
    with open_new_project(SelectionSnapshot, path, open_source(source).read()) as project:
        set_rules(project, places=3, criteria=(Criterion("Test"),))
        run_round(project)
    with project:
        project.copy_to(disguised := tmp_path / "project.xlsx")
        renamed = tmp_path / "renamed.xlsx"
        renamed.write_bytes(source.read_bytes())
        before = {file: file.read_bytes() for file in (source, renamed, disguised, path)}
        for target in before:
            for write in (
                lambda destination: write_report(project, destination),
                project.copy_to,
                create_selection_project,
            ):
                with pytest.raises(InputError):
                    write(target)
        assert before == {file: file.read_bytes() for file in before}


@pytest.mark.parametrize(("code", "cause"), [(errno.EACCES, "open in another program"), (errno.ENOSPC, "disk is full")])
def test_a_failed_export_leaves_the_earlier_file_intact(selection_project, tmp_path, monkeypatch, code, cause):
    def raise_os_error(*_):
        raise OSError(code, "refused")

    write_report(selection_project, report := tmp_path / "report.xlsx")
    before = report.read_bytes()
    monkeypatch.setattr(Path, "replace", raise_os_error)
    with pytest.raises(SaveError, match=cause):
        write_report(selection_project, report)
    assert report.read_bytes() == before
    assert not list(tmp_path.glob(".*"))


def test_a_cancelled_export_leaves_nothing(selection_project, tmp_path):
    def raise_cancelled(fraction):
        raise Cancelled

    with pytest.raises(Cancelled):
        write_report(selection_project, tmp_path / "report.xlsx", raise_cancelled)
    assert not list(tmp_path.glob("*report*"))


@pytest.mark.parametrize("password", ["", "a long password"])
def test_on_a_full_disk_the_action_fails_and_a_copy_stays_usable(selection_project, tmp_path, monkeypatch, password):
    if password:
        selection_project.set_password(password)
    workflow.propose_round(selection_project)
    before = tables.build_results_table(selection_project.state)
    monkeypatch.setattr(apsw, "connection_hooks", [forbid_database_growth])
    with pytest.raises(SaveError, match="disk is full"):
        overrides.override_decision(selection_project, 0, Decision.ACCEPTED, "long " * 50_000)
    assert tables.build_results_table(selection_project.state).equals(before)
    monkeypatch.undo()
    selection_project.copy_to(tmp_path / "copy.triway")
    with open_project(tmp_path / "copy.triway", password=password) as copy:
        finish_selection(copy)


def test_a_project_opened_twice_is_read_only_the_second_time(selection_project, path):
    with open_project(path) as second, pytest.raises(InputError, match="already open"):
        workflow.propose_round(second)
    run_round(selection_project)
    selection_project.close()
    with open_project(path) as third:
        assert not third.read_only_reason


def test_the_log_of_an_unexpected_error_holds_no_personal_data(crash_log):
    try:
        {}["Jane Roe"]
    except KeyError as error:
        message = record_crash(error)
    assert "KeyError" in crash_log.read_text()
    assert "Jane" not in crash_log.read_text() + message


def test_neither_job_opens_a_network_connection(tmp_path):
    is_recording, socket_events = [True], []
    sys.addaudithook(
        lambda event, _: socket_events.append(event) if is_recording and event.startswith("socket.") else None
    )
    with (
        create_selection_project(tmp_path / "a.triway") as selection_project,
        create_triage_project(tmp_path / "b.triway") as triage_project,
    ):
        finish_selection(selection_project)
        run_batch(triage_project)
        for project in (selection_project, triage_project):
            write_report(project, tmp_path / "report.xlsx")
    is_recording.clear()
    assert set(socket_events) <= {"socket.gethostname"}
