"""Format 1 projects open without loss and remain usable. Each fixture's JSON is what format 1's code read from it."""

import errno
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from tests.tables import fill_sheet, finish_selection, import_sheets, run_batch

from triway import InputError
from triway.common.errors import SaveError
from triway.project.opening import open_project
from triway.project.selection.rounds import candidates, workflow
from triway.project.selection.rounds.verification import verify_rounds
from triway.project.triage.models import lifecycle
from triway.project.triage.reviews import review_sheets
from triway.project.triage.reviews.case_status import get_statuses
from triway.reports.report import write_report
from triway.storage.database import read_format_version
from triway.storage.events import Event
from triway.storage.migrations.state_of_format_2 import add_state
from triway.storage.schema_check import FORMAT_VERSION
from triway.views.audit_log import build_audit_log_table
from triway.views.selection.panel import build_progress_table
from triway.views.triage import validation
from triway.views.triage.statuses import format_statuses

FIXTURES = Path(__file__).parents[2] / "fixtures" / "format-1"
FIXTURE_NAMES = sorted(path.stem for path in FIXTURES.glob("*.triway"))


@pytest.fixture
def copy_fixture(tmp_path):
    return lambda name, suffix=".triway": Path(shutil.copy(FIXTURES / f"{name}{suffix}", tmp_path))


def summarize_project(project):
    state = project.state
    summary = {"history": build_audit_log_table(state).drop(columns="When").to_numpy().tolist()}
    if project.state.project_type == "selection":
        return summary | {
            "ids": state.table.external_ids.tolist(),
            "codes": state.blind_codes.tolist(),
            "decisions": state.provisional_standing.table["decision"].tolist(),
            "waitlist": state.waitlist.index.tolist(),
            "scores": [round_.closeness.tolist() for round_ in state.rounds],
            "differences": verify_rounds(state),
        }
    return summary | {
        "ids": [table.external_ids.tolist() for table in state.tables],
        "version": state.required_version.number,
        "confirmed": [list(pair) for pair in state.reviews.confirmed.items()],
        "statuses": [format_statuses(get_statuses(state, batch.results.index)).tolist() for batch in state.batches],
        "results": [
            batch.results[["predicted_class", "risk", "referred"]]
            .rename(columns={"predicted_class": "guess"})
            .to_dict("list")
            for batch in state.batches
        ],
    }


def load_expected(name):
    expected = json.loads((FIXTURES / f"{name}.json").read_text(encoding="utf-8"))
    if name == "losses":  # It is blind, and blind now hides the names of files too.
        expected["history"][0][-1] = expected["history"][0][-1].replace("Pasted table", "(hidden in blind mode)")
    return expected


@pytest.mark.parametrize("name", FIXTURE_NAMES)
def test_content_is_unchanged_by_migration_and_saving(copy_fixture, name, tmp_path):
    expected = load_expected(name)
    expected.pop("new risks", None)
    with open_project(copy_fixture(name)) as project:
        assert summarize_project(project) == expected
        project.copy_to(copy := tmp_path / "copy.triway")
    with open_project(copy) as project:
        assert read_format_version(copy) == FORMAT_VERSION
        assert summarize_project(project) == expected
        write_report(project, tmp_path / "report.xlsx")


@pytest.mark.parametrize("name", [name for name in FIXTURE_NAMES if "codes" in load_expected(name)])
def test_a_selection_can_be_finished_and_still_verifies(copy_fixture, name):
    with open_project(path := copy_fixture(name)) as project:
        if project.state.is_finished:
            workflow.reopen_round(project, "Again")
        for candidate_id in project.state.deferred_ids.intersection(project.state.table.rows.query("erased").index):
            candidates.withdraw_candidate(project, candidate_id)
        finish_selection(project)
    with open_project(path) as project:
        assert project.state.is_finished
        assert verify_rounds(project.state) == []
        assert read_format_version(path) == FORMAT_VERSION


@pytest.mark.parametrize("name", [name for name in FIXTURE_NAMES if "new risks" in load_expected(name)])
def test_every_model_gives_the_same_probabilities(copy_fixture, name):
    with open_project(copy_fixture(name)) as project:
        for number, risks in enumerate(load_expected(name)["new risks"], 1):
            lifecycle.activate_version(project, number)
            assert run_batch(project).results["risk"].tolist() == pytest.approx(risks, abs=1e-6)


def test_event_codes_and_rate_keys_are_migrated(copy_fixture):
    with open_project(copy_fixture("published-model")) as project:
        events = [entry.event for entry in project.state.records.audit_log.values()]
        version = project.state.versions[2]
    assert events[-3:] == [Event.TRAINED, Event.STRESS_TESTED, Event.VERSION_ACTIVATED]
    assert validation.build_comparison_table(version)["Model"].tolist() == ["Version 1", "Version 2"]
    assert validation.build_stress_table(version)["Model"].iloc[-1] == "30% of past outcomes wrong"


def test_a_score_sheet_exported_before_migration_imports(copy_fixture):
    with open_project(copy_fixture("score-sheets")) as project:
        assert build_progress_table(project.state)["Awaited"].tolist() == [0, 8]
        sheet = fill_sheet(copy_fixture("score-sheets", ".xlsx"), lambda code: {"Test": 40 + int(code.split()[1])})
        import_sheets(project, [sheet])
        scores = workflow.propose_round(project).values["Test"]
        codes = pd.Series(load_expected("score-sheets")["codes"])[scores.index]
    assert scores.tolist() == [(60 + 40 + int(code.split()[1])) / 2 for code in codes]


def test_a_review_sheet_exported_before_migration_imports(copy_fixture):
    with open_project(copy_fixture("review-sheet")) as project:
        sheet = fill_sheet(copy_fixture("review-sheet", ".xlsx"), lambda _: {"Your decision": "Ill"})
        assert review_sheets.import_review_sheet(project, sheet).decision_count == 22


def test_reading_leaves_the_file_unchanged_and_read_only_opens(copy_fixture, tmp_path):
    before = (path := copy_fixture("selection")).read_bytes()
    with open_project(path) as first, open_project(path) as second:
        first.save_view_state({"step": 2})
        write_report(second, tmp_path / "report.xlsx")
        with pytest.raises(InputError, match="can be read but not changed"):
            workflow.confirm_round(second)
    assert path.read_bytes() == before


def test_the_original_survives_a_full_disk(copy_fixture, monkeypatch):
    def raise_disk_full(*_):
        raise OSError(errno.ENOSPC, "")

    before = (path := copy_fixture("selection")).read_bytes()
    with open_project(path) as project:
        with monkeypatch.context() as patch, pytest.raises(SaveError, match="disk is full"):  # noqa: PT012
            patch.setattr("os.fsync", raise_disk_full)
            workflow.confirm_round(project)
        assert path.read_bytes() == before
        assert not project.state.is_finished
        workflow.confirm_round(project)
    assert {child.name for child in path.parent.iterdir()} == {path.name, "Triway backups"}


@pytest.mark.parametrize("kill_point", ["triway.storage.database.write_rows", "os.fsync", "shutil.rmtree"])
def test_the_original_survives_a_kill(copy_fixture, kill_point):
    before = (path := copy_fixture("selection")).read_bytes()
    script = f"""
import os, pathlib, unittest.mock
from triway.project.opening import open_project
from triway.project.selection.rounds import workflow
project = open_project(pathlib.Path({str(path)!r}))
with unittest.mock.patch({kill_point!r}, lambda *_, **__: os._exit(9)):
    workflow.confirm_round(project)
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 9
    assert path.read_bytes() == before
    with open_project(path) as project:
        workflow.confirm_round(project)
    assert {child.name for child in path.parent.iterdir()} == {path.name, "Triway backups"}


def test_format_1_state_is_parsed_from_its_sentences(copy_fixture):
    with open_project(copy_fixture("published")) as project:
        assert [correction.round_number for correction in project.state.records.corrections.values()] == [1]
    with open_project(copy_fixture("published-model")) as project:
        assert [sign_off.version for sign_off in project.state.records.sign_offs.values()] == [1]


def test_state_is_derived_from_a_format_2_audit_log():
    events = [
        ("imported", {}, None),
        ("assessor_set", {"assessor": "Bob"}, None),
        ("assigned", {"round": 2}, 7),
        ("score_sheets_exported", {"blind": False}, None),
        ("corrected", {"round": 1}, 7),
        ("let_stand", {"round": 2}, None),
        ("offer_made", {}, 0),
        ("offer_declined", {}, 0),
        ("version_chosen", {"version": 3, "signed_by": "Dr Lee"}, None),
        ("clearing_stopped", {}, None),
        ("clearing_resumed", {}, None),
        ("guess_shown", {}, 7),
        ("acted_on", {}, 7),
        ("acted_on", {}, 7),
        ("decided", {}, 7),
    ]
    review = (15, 7, 1, "Yes", 0, 0, "Bob", None)
    audit_log = [
        (entry_id, "2026-01-01", "Ann", event, json.dumps(details), row_id, 4, f"Note {entry_id}", 0)
        for entry_id, (event, details, row_id) in enumerate(events, 1)
    ]
    unchanged = {
        "project": [(1, "triage", "", 0, 3)],
        "models": [],
        "audit_log": audit_log,
        "assessors": [(1, "Ann", None), (2, "Bob", None)],
    }
    assert add_state(unchanged | {"imports": [(4,)], "reviews": [review]}) == unchanged | {
        "imports": [(4, 1)],
        "reviews": [(*review, "Note 15", "Bob")],
        "panel_members": [(2,)],
        "manual_assignments": [(3, 2)],
        "sheet_exports": [(4, False)],
        "corrections": [(5, 1)],
        "upheld_rounds": [(6, 2)],
        "offers": [(0, "declined")],
        "sign_offs": [(9, 3, "Dr Lee")],
        "clearing_changes": [(10, True), (11, False)],
        "prediction_views": [(12, 7, "Ann")],
        "follow_ups": [(7, 14)],
    }
