"""Budgets, reserved places, late entrants, offers, letters, and reuse of settings."""

from dataclasses import replace

import docx
import pytest
from tests.tables import (
    create_selection_project,
    finish_selection,
    make_applicants,
    make_name,
    open_new_project,
    read_sheet_frame,
    run_round,
    set_rules,
    to_source,
)

from triway import InputError
from triway.project.opening import open_project
from triway.project.selection import entrants, erasure, settings
from triway.project.selection.assessors import panel
from triway.project.selection.rounds import offers, workflow
from triway.project.selection.rounds.verification import verify_rounds
from triway.project.selection.snapshot import SelectionSnapshot
from triway.reports.letters import import_templates, write_letters, write_templates
from triway.selection import Criterion, Decision, Imputation
from triway.selection.rules import Reserve
from triway.storage.records import OfferStatus
from triway.tables import ReadOptions
from triway.views.selection import tables

ACCEPTED, DEFERRED, REJECTED, WITHDRAWN = Decision


@pytest.fixture
def grant_project(path):
    frame = make_applicants(6).assign(
        Test=[9, 8, 7, 6, 5, 4], Cost=[50, 60, 20, 20, 10, 10], Early=[*["No"] * 5, "yes"]
    )
    limits = {"places": None, "budget": 100, "cost": "Cost", "reserves": (Reserve("Early", "Yes", 1),)}
    with create_selection_project(
        path, frame, criteria=(Criterion("Test"),), rounds=1, min_score=0, **limits
    ) as project:
        run_round(project)
        yield project


def test_a_budget_funds_in_rank_order_and_reports_skipped_and_reserved_candidates(grant_project, path):
    results = tables.build_results_table(grant_project.state)
    assert results["Running total"].dropna().to_dict() == {0: 50, 2: 70, 3: 90, 5: 100}
    assert results["Remark"].str.strip()[[1, 5]].tolist() == ["Passed over for cost.", "Got in by a reserved place."]
    erasure.erase_candidate(grant_project, 5)
    with open_project(path) as reopened:
        assert verify_rounds(reopened.state) == []
        assert reopened.state.remaining_capacity.budget == 0


def test_a_declined_offer_frees_budget_for_the_first_affordable_candidate(grant_project):
    offers.record_offers(grant_project, [2], OfferStatus.DECLINED)
    with pytest.raises(InputError, match="They need 60, and 20"):
        offers.offer_place(grant_project, 1, "Why not")
    assert offers.offer_place(grant_project) == 4
    row = tables.build_results_table(grant_project.state).loc[2]
    assert row["Result"] == "Withdrawn"
    assert row["Offer"] == "Declined"


def test_a_reserve_is_replaced_by_one_for_the_same_group_and_removed_by_zero(selection_project):
    for value, count in (("F", 1), ("M", 1), ("F", 2)):
        settings.set_reserve(selection_project, "Gender", value, count)
    assert selection_project.state.rules.reserves == (Reserve("Gender", "M", 1), Reserve("Gender", "F", 2))
    settings.set_reserve(selection_project, "Gender", "M", 0)
    assert selection_project.state.rules.reserves == (Reserve("Gender", "F", 2),)


def add_late_entrants(project, frame):
    return entrants.add_entrants(project, entrants.read_entrants(project.state, to_source(frame), ReadOptions()))


def test_late_entrants_join_the_next_round_and_change_no_decision(path):
    frame = make_applicants(33).assign(Task=lambda table: table["Task"].mask(table.index == 4))
    with create_selection_project(path, frame[:30], blanks=Imputation.MEDIAN) as project:
        run_round(project)
        before = project.state.standing.decisions.tolist()
        with pytest.raises(InputError, match='"C029" entered already'):
            add_late_entrants(project, frame[29:])
        candidate_ids = add_late_entrants(
            project, frame[30:].assign(Test=[99, 41, 40], Task=[99, 41, 40]).rename(columns=str.upper)
        )
        assert project.state.standing.decisions.tolist() == [*before, *[DEFERRED] * 3]
        finish_selection(project)
        assert project.state.get_decision(candidate_ids[0]) == ACCEPTED
        assert len(project.state.get_candidates_by_decision(ACCEPTED)) == 5
    with open_project(path) as reopened:
        assert verify_rounds(reopened.state) == []
        assert reopened.state.blind_codes.is_unique
        for _ in reopened.state.standing.rounds:
            workflow.reopen_round(reopened, "From the start")
        assert len(reopened.state.proposal.values) == 33


def read_docx_text(path):
    return "\n".join(paragraph.text for paragraph in docx.Document(path).paragraphs)


def test_everyone_gets_one_letter_that_reveals_nobody_else(path, tmp_path):
    frame = make_applicants(8)
    frame.loc[0, "Name"] = "A <b> & {{ id }}"
    with create_selection_project(path, frame, places=2, rounds=1) as project:
        settings.update_setup(project, replace(project.state.setup, waitlist_size=2, title="the scheme"))
        run_round(project)
        *letters, sheet = write_letters(project, tmp_path / "letters")
        assert set(project.state.offers) == set(project.state.get_candidates_by_decision(ACCEPTED))

    merge_fields = read_sheet_frame(sheet, "Letters")
    assert merge_fields["letter"].value_counts().to_dict() == {"Rejected": 4, "Accepted": 2, "Waitlisted": 2}
    assert "Gender" not in merge_fields
    for name, letter in zip(frame["Name"], letters, strict=True):
        text = read_docx_text(letter)
        assert [other_name for other_name in frame["Name"] if other_name in text] == [name]
        assert "your application to the scheme" in text
        assert ("was successful" in text) == letter.name.startswith("Accepted")


@pytest.mark.parametrize("invalid_text", ["{{ nmae }}", "{{ name", "{{ name.__class__.__mro__ }}"])
def test_an_invalid_template_is_rejected(selection_project, tmp_path, invalid_text):
    document = docx.Document()
    document.add_paragraph(invalid_text)
    document.save(edited := tmp_path / "Rejected.docx")
    with pytest.raises(InputError, match='The template "Rejected" has a mistake'):
        import_templates(selection_project, [edited])


def test_copy_settings_copies_rules_and_templates_but_no_candidate(selection_project, tmp_path):
    panel.set_assessors(selection_project, {"Ann": 9})
    panel.declare_conflicts(selection_project, "Ann", [3])
    set_rules(selection_project, criteria=(Criterion("Test", weight=2),), rounds=1)
    template_path, *_ = write_templates(selection_project.state, tmp_path)
    document = docx.Document(template_path)
    document.add_paragraph("You scored {{ Test }}.")
    document.save(template_path)
    import_templates(selection_project, [template_path])

    table = to_source(make_applicants(6, seed=1).assign(ID=list("UVWXYZ"), Name=list("abcdef"))).read()
    with open_new_project(
        SelectionSnapshot, tmp_path / "next.triway", table, template=selection_project.state
    ) as project:
        pass
    with project:
        run_round(project)
        assert project.state.rules == selection_project.state.rules
        assert project.state.records.assessors[1].capacity == 9
        assert not project.state.records.conflicts
        assert sum("You scored" in read_docx_text(letter) for letter in write_letters(project, tmp_path)[:-1]) == 5
    assert make_name(3).encode() not in project.path.read_bytes()
