"""Bulk erasure of unsuccessful candidates and of old cases."""

from datetime import date

import pandas as pd
import pytest
from tests.tables import (
    create_selection_project,
    create_triage_project,
    finish_selection,
    make_applicants,
    make_patients,
    read_workbook_text,
    run_batch,
)

from triway import InputError
from triway.project.selection import erasure as candidates
from triway.project.selection.rounds.verification import verify_rounds
from triway.project.triage import case_erasure as cases
from triway.reports.report import write_report
from triway.selection import Decision


def test_unsuccessful_candidates_are_erased_only_after_the_selection_finishes(selection_project, tmp_path):
    with pytest.raises(InputError, match="not finished"):
        candidates.erase_unsuccessful(selection_project)
    finish_selection(selection_project)
    accepted_ids = selection_project.state.get_candidates_by_decision(Decision.ACCEPTED)
    assert candidates.erase_unsuccessful(selection_project) == 25
    write_report(selection_project, report := tmp_path / "report.xlsx")
    text = read_workbook_text(report)
    assert [candidate_id for candidate_id, name in make_applicants()["Name"].items() if name in text] == sorted(
        accepted_ids
    )
    assert verify_rounds(selection_project.state) == []
    with pytest.raises(InputError, match="Nobody is left"):
        candidates.erase_unsuccessful(selection_project)


def test_retained_text_loses_only_its_mentions_of_erased_candidates(path):
    frame = pd.DataFrame(
        {
            "ID": ["101", "120", "130", "140"],
            "Name": ["Ada Young", "Bo White", "Cy Quux", "Di Long"],
            "Test": [90, 10, 20, 30],
            "Statement": ["Led 120 staff on a white paper. White label too. Met Quux and di long", "A", "staff", "B"],
        }
    )
    with create_selection_project(path, frame, places=1) as project:
        finish_selection(project)
        candidates.erase_unsuccessful(project)
        assert project.state.table.frame["Statement"].dropna().tolist() == [
            "Led 120 staff on a white paper. White label too. Met [erased] and [erased]"
        ]


def test_old_cases_are_erased_unless_repeated_or_pending(path):
    def add_referral_date(frame, day):
        return frame.assign(Referred=day)

    past = add_referral_date(make_patients(), ["2024-05-01", "2026-05-01"] * 120)
    with create_triage_project(path, past, must_not_miss="Ill") as project:
        new = make_patients(80, seed=1).drop(columns="Outcome")
        run_batch(project, add_referral_date(new, "2025-01-10"))
        run_batch(project, add_referral_date(new[:20], "2026-02-10"))
        state = project.state
        decided = state.get_labels(state.cases.index[state.cases["decision"].notna()])
        expected_ids = {*past["ID"][::2], *decided} - set(new["ID"][:20])
        assert 120 < len(expected_ids) < 180
        assert cases.erase_cases_before(project, date(2026, 1, 1)) == len(expected_ids)
        remaining = pd.concat([table.rows for table in project.state.tables]).query("not erased")
        assert set(remaining["external_id"]) == {*past["ID"], *new["ID"]} - expected_ids
        assert project.state.cases["decision"].equals(state.cases["decision"])
