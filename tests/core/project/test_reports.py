"""The contents of exported reports."""

import re
from dataclasses import replace

import openpyxl
import pandas as pd
import pytest
from tests.tables import (
    create_selection_project,
    finish_selection,
    make_applicants,
    make_name,
    read_sheet_frame,
    read_sheet_rows,
    read_workbook_text,
    run_batch,
    run_round,
)

from triway import InputError
from triway.project.selection import settings
from triway.project.selection.rounds import candidates, offers, overrides, workflow
from triway.project.triage.models import learning
from triway.project.triage.reviews import reviewing
from triway.reports.feedback import write_feedback
from triway.reports.report import write_report
from triway.selection import Criterion, Decision

SPECIAL_TEXTS = [
    "=1+1",
    "<b>bold</b> $x$ $\\frac{$",
    "<r><t>markup</t></r>",
    "http://example.invalid",
    "+31 6",
    "bell\x07",
]


@pytest.fixture
def report_path(tmp_path):
    return tmp_path / "report.xlsx"


def test_a_selection_report_reconciles_with_its_input(selection_project, report_path):
    finish_selection(selection_project)
    candidates.withdraw_candidate(
        selection_project, selection_project.state.get_candidates_by_decision(Decision.ACCEPTED)[0]
    )
    offers.offer_place(selection_project)
    write_report(selection_project, report_path)
    workbook, results = openpyxl.load_workbook(report_path), read_sheet_frame(report_path, "Results")
    summary = {row[0]: row[1] for row in read_sheet_rows(report_path, "Summary")}

    assert workbook.sheetnames == [
        "Summary",
        "Results",
        "Round 1",
        "Round 2",
        "Round 3",
        "Robustness",
        "Fairness",
        "Settings",
        "Audit trail",
    ]
    assert results["Result"].value_counts().to_dict() == {"Rejected": 24, "Accepted": 5, "Withdrawn": 1}
    assert [summary[name] for name in ("Candidates", "Accepted", "Rejected", "Withdrawn")] == [30, 5, 24, 1]
    assert summary["Reassessments"] == 0  # Every score was carried forward.
    assert "Gender" not in results
    expected = make_applicants().drop(columns="Gender")
    actual = results[list(expected)].sort_values("ID", ignore_index=True)
    pd.testing.assert_frame_equal(actual, expected, check_dtype=False)
    assert workbook["Summary"]._images
    for sheet in workbook.worksheets[1:]:
        assert sheet.freeze_panes == "B2"
        assert sheet.auto_filter.ref
    assert selection_project.state.table.sha256 in read_workbook_text(report_path)


def test_a_triage_report_has_each_case_with_its_reason_and_reviewer(triage_project, report_path):
    batch = run_batch(triage_project)
    reviewing.decide_case(
        triage_project, row_id := reviewing.get_queue(triage_project.state)[0], "Ill", "Seen in clinic"
    )
    learning.run_stress_test(triage_project)
    write_report(triage_project, report_path)
    cases = read_sheet_frame(report_path, "Batch 1").set_index("ID")

    assert cases["Status"].value_counts().to_dict() == {
        "Decided": 80 - len(reviewing.get_queue(triage_project.state)),
        "Needs review": len(reviewing.get_queue(triage_project.state)) - 1,
        "Reviewed": 1,
    }
    case = cases.loc[batch.table.external_ids[row_id]]
    assert case["Decision"] == "Ill"
    assert case["Reviewer"] == "First Reviewer"
    assert case["Note"] == "Seen in clinic"
    assert cases["Reason"].notna().all()
    assert read_sheet_frame(report_path, "Review log")["Case"].tolist() == [batch.table.external_ids[row_id]]
    card = {row[0]: row[1] for row in read_sheet_rows(report_path, "Model card")}
    assert {"Intended use", "Data", "Missing values", "Validation", "Operating point", "Subgroups"} <= set(card)
    assert "not a certified medical device" in card["Limits"]
    assert "30% of past outcomes wrong" in read_workbook_text(report_path)


def test_ids_and_notes_stay_text_as_typed(path, report_path):
    frame = pd.DataFrame({"ID": ["007", "7", "NA", "=A1", "x", "y"], "$\\bad{$": range(6)})
    with create_selection_project(path, frame, places=6, criteria=(Criterion("$\\bad{$"),)) as project:
        workflow.propose_round(project)
        for candidate_id, note in enumerate(SPECIAL_TEXTS):
            overrides.override_decision(project, candidate_id, Decision.ACCEPTED, note)
        write_report(project, report_path)

    assert sorted(read_sheet_frame(report_path, "Results")["ID"]) == sorted(frame["ID"])
    assert (
        read_sheet_frame(report_path, "Audit trail")["Note"].dropna().str.replace("_x0007_", "\x07").tolist()
        == SPECIAL_TEXTS
    )
    cells = [cell for sheet in openpyxl.load_workbook(report_path) for row in sheet for cell in row]
    assert not any(cell.data_type == "f" or cell.hyperlink for cell in cells)


def test_feedback_reveals_nobody_else(selection_project, report_path):
    workflow.propose_round(selection_project)
    with pytest.raises(InputError, match="no confirmed round"):
        write_feedback(selection_project, 7, report_path)
    finish_selection(selection_project)
    write_feedback(selection_project, 7, report_path)
    assert set(re.findall(r"C\d{3}|Person \w+", read_workbook_text(report_path))) == {"C007", make_name(7)}
    assert "rank" in read_workbook_text(report_path)


def test_a_blind_report_names_nobody(selection_project, report_path):
    settings.update_setup(selection_project, replace(selection_project.state.setup, is_blind=True))
    run_round(selection_project)
    candidates.withdraw_candidate(selection_project, 3)
    write_report(selection_project, report_path)
    assert not re.search(r"\bC\d{3}\b|Person N", read_workbook_text(report_path))
