"""Erasure removes all of a person's data and changes nothing else."""

import errno

import pandas as pd
import pytest
from tests.tables import (
    create_selection_project,
    create_triage_project,
    enter_scores,
    finish_selection,
    make_applicants,
    make_patients,
    read_workbook_text,
    run_batch,
)

from triway.common.errors import SaveError
from triway.project.opening import open_project
from triway.project.selection.erasure import erase_candidate
from triway.project.selection.rounds import candidates, overrides, workflow
from triway.project.selection.rounds.verification import verify_rounds
from triway.project.selection.scores.store import Score
from triway.project.triage import case_erasure
from triway.project.triage.batches import processing
from triway.project.triage.models import learning
from triway.project.triage.reviews import reviewing
from triway.reports.report import write_report
from triway.schema import ColumnRole
from triway.selection import Decision
from triway.views.audit_log import build_audit_log_table
from triway.views.selection import notices
from triway.views.triage.batches import TOTAL_COLUMNS, build_flow_table


def test_an_erased_candidate_is_removed_from_the_file_and_rounds_still_verify(path, tmp_path):
    frame = make_applicants().assign(Email=[f"someone{number}@example.invalid" for number in range(30)])
    with create_selection_project(path, frame) as project:
        workflow.propose_round(project)
        overrides.override_decision(project, 11, Decision.DEFERRED, "Has a rare illness")
        overrides.override_decision(
            project, 12, Decision.DEFERRED, "As strong as person nbbx (someone11@example.invalid)"
        )
        workflow.confirm_round(project)
        enter_scores(project, [Score(11, "Test", 70)])
        finish_selection(project)
        totals, entry_count = notices.compute_totals(project.state), len(build_audit_log_table(project.state))
        erase_candidate(project, 11)

        content = path.read_bytes().lower()
        assert not any(trace in content for trace in (b"c011", b"nbbx", b"someone11@", b"rare illness"))
        assert b"nbcx" in content
        assert notices.compute_totals(project.state) == totals
        assert len(build_audit_log_table(project.state)) == entry_count + 1
        assert verify_rounds(project.state) == []
        write_report(project, tmp_path / "report.xlsx")
    assert project.state.table.external_ids[11] in read_workbook_text(tmp_path / "report.xlsx")


def test_an_erased_patient_is_removed_from_every_table_and_from_training(path):
    def add_patient_ids(frame):
        return frame.assign(Patient=[f"nhs{row // 2}z" for row in range(len(frame))])

    with create_triage_project(path, add_patient_ids(make_patients())) as project:
        batch = run_batch(project, add_patient_ids(make_patients(80, seed=1)))
        reviewing.decide_case(project, batch.results.index[6], "Ill", "Lives on Mill Lane")
        (rows,) = case_erasure.find_person_rows(project.state, "NHS3z").values()
        case_erasure.erase_cases(project, rows)

        assert not any(trace in path.read_bytes() for trace in (b"nhs3z", b"P0-006", b"P1-007", b"Mill Lane"))
        assert build_flow_table(project.state).drop(columns=list(TOTAL_COLUMNS)).sum(axis=None) == 80
        assert sum(learning.train_version(project).metadata.class_counts) == 238 + 78  # The batch has its outcomes.


def test_a_numeric_patient_id_is_removed_from_other_cases_notes(path):
    frame = make_patients(20).drop(columns="Outcome").assign(Patient=range(2220, 2240))
    with create_triage_project(path, frame, should_train=False, roles={"Patient": ColumnRole.PATIENT_ID}) as project:
        processing.start_without_outcomes(project, ["Ill", "Well"])
        reviewing.decide_case(project, 0, "Ill", "Neighbour of (2228) and 2229")
        case_erasure.erase_cases(project, pd.Index([8]))
        assert project.state.reviews.opinions["note"].tolist() == ["Neighbour of ([erased]) and 2229"]


@pytest.mark.parametrize(
    ("name", "mention"),
    [
        ("Zora Quill", "Zora Quill"),
        ("Zora Quill", "see zora_quill.pdf"),
        ("欧阳娜娜", "因为欧阳娜娜已接受"),
        ("李明", "李明2号"),
    ],
)
def test_a_name_is_erased_from_other_rows_unparsed_cells_and_notes(path, name, mention):
    frame = make_applicants().astype({"Test": object}).assign(Referee="Nobody")
    frame.loc[0, "Name"], frame.loc[1, "Referee"], frame.loc[2, "Test"] = name, mention, mention
    with create_selection_project(path, frame) as project:
        candidates.withdraw_candidate(project, 3, mention)
        assert mention.encode() in path.read_bytes()
        erase_candidate(project, 0)
        assert name.split()[-1].lower().encode() not in path.read_bytes().lower()
        assert project.state.table.frame["Referee"][2] == "Nobody"


def test_other_candidates_values_are_kept(path):
    frame = make_applicants().assign(Town="London", Panel=["Rare", *["Good"] * 29], Second=["Good", *["Rare"] * 29])
    frame.loc[0, "Name"] = "London Good"
    with create_selection_project(path, frame) as project:
        erase_candidate(project, 0)
        pd.testing.assert_frame_equal(project.state.table.frame[1:], frame.iloc[1:, 2:], check_dtype=False)


def test_a_case_id_is_erased_from_the_text_of_another_batch(triage_project, path):
    run_batch(triage_project, make_patients(5, seed=1).assign(Note=["Twin of P0-007", *"abcd"]))
    case_erasure.erase_cases(triage_project, *case_erasure.find_person_rows(triage_project.state, "P0-007").values())
    assert b"P0-007" not in path.read_bytes()


def test_a_stale_read_only_project_cannot_export_after_an_erasure(selection_project, path, tmp_path):
    with open_project(path) as read_only:
        erase_candidate(selection_project, 11)
        for export in (lambda target: write_report(read_only, target), read_only.copy_to):
            with pytest.raises(SaveError, match="open it again"):
                export(tmp_path / "out.xlsx")


def test_a_failed_erasure_changes_nothing(selection_project, path, monkeypatch):
    def raise_disk_full(*_):
        raise OSError(errno.ENOSPC, "")

    before = path.read_bytes()
    monkeypatch.setattr("os.fsync", raise_disk_full)
    with pytest.raises(SaveError, match=r"disk is full\. Nothing was changed"):
        erase_candidate(selection_project, 11)
    assert path.read_bytes() == before
    assert selection_project.state.table.external_ids[11] == "C011"


def test_erasure_preserves_file_permissions(selection_project, path):
    path.chmod(0o660)
    expected_mode = path.stat().st_mode
    erase_candidate(selection_project, 11)
    assert path.stat().st_mode == expected_mode
