"""Assigning reviews, conflicts of interest, review tables, and leniency adjustment."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from tests.tables import (
    create_selection_project,
    enter_scores,
    fill_sheet,
    import_sheets,
    make_applicants,
    make_name,
    open_new_project,
    read_sheet_frame,
    read_sheet_rows,
    read_workbook_text,
    run_round,
    set_rules,
    to_source,
)

from triway import InputError
from triway.project.opening import open_project
from triway.project.selection import erasure, settings
from triway.project.selection.assessors import panel, roster
from triway.project.selection.rounds import workflow
from triway.project.selection.rounds.verification import verify_rounds
from triway.project.selection.scores.store import Score
from triway.project.selection.snapshot import SelectionSnapshot
from triway.reports.report import write_report
from triway.reports.score_sheets import write_score_sheets, write_second_opinion_sheets
from triway.schema import ColumnRole
from triway.selection import Criterion, Decision
from triway.views.selection import card
from triway.views.selection.panel import build_leniency_impact_table, build_leniency_table, compute_leniency

ASSESSOR_NAMES = ["Ann", "Bo", "Cy", "Di", "Ed", "Flo"]
TRUE_QUALITY = np.random.default_rng(3).normal(6, 1.2, 60)


@pytest.fixture
def panel_project(path):
    criteria = (Criterion("Quality", low=-5, high=15),)
    with create_selection_project(
        path, make_applicants(60).assign(Title="A title"), places=12, rounds=1, criteria=criteria
    ) as project:
        panel.set_assessors(project, dict.fromkeys(ASSESSOR_NAMES))
        yield project


def import_simulated_scores(project, sheets):
    """Fill in and import `sheets` with noisy scores. Ann scores 2.5 points lower than the others.

    The noise is fixed per assessor and candidate, since the row order of a blind sheet is not seeded.
    """
    noise = np.random.default_rng(0).normal(0, 0.5, (len(ASSESSOR_NAMES), len(TRUE_QUALITY)))

    def create_scorer(sheet):
        (name,) = (name for name in ASSESSOR_NAMES if f"by {name}" in sheet.name)
        scores = (TRUE_QUALITY - 2.5 * (name == "Ann") + noise[ASSESSOR_NAMES.index(name)]).round(3)
        return lambda code: {"Quality": scores[project.state.find_candidate(code)]}

    import_sheets(project, [fill_sheet(sheet, create_scorer(sheet)) for sheet in sheets])


def test_assignment_is_balanced_and_respects_conflicts_and_capacities(panel_project):
    panel.set_assessors(panel_project, {"flo": 5})
    panel.declare_conflicts(panel_project, "Ann", range(15))
    assert panel.assign_candidates(panel_project, 2).empty
    pairs = roster.get_review_pairs(panel_project.state)
    assert set(pairs["candidate"].value_counts()) == {2}
    assert roster.count_reviews(panel_project.state)["assigned"].tolist() == [23, 23, 23, 23, 23, 5]
    assert pairs.query("assessor == 'Ann'")["candidate"].min() >= 15


def test_a_sheet_has_its_assigned_candidates_shown_columns_and_guidance(panel_project, tmp_path):
    settings.update_setup(
        panel_project,
        replace(panel_project.state.setup, visible_columns=("Title",), guidance={"Quality": "5 is fundable."}),
    )
    panel.assign_candidates(panel_project, 2)
    sheet, *others = write_score_sheets(panel_project, tmp_path)
    header, *rows = read_sheet_rows(sheet)[3:]
    assert header == ("Blind code", "Title", "Quality", "Your comment", "Step aside?")
    assert len(rows) == 20
    assert len(others) == 5
    assert "from -5 to 15. 5 is fundable." in read_workbook_text(sheet)


def test_reviews_are_reassigned_after_a_recusal_or_dropout(panel_project, tmp_path):
    panel.assign_candidates(panel_project, 2)
    sheet, *_ = write_score_sheets(panel_project, tmp_path)
    recused_code = read_sheet_rows(sheet)[4][0]
    recusal = {"Quality": 9, "Step aside?": "Yes"}
    import_sheets(
        panel_project,
        [fill_sheet(sheet, lambda code: recusal if code == recused_code else {"Quality": 5, "Your comment": "Fine"})],
    )
    panel.deactivate_assessor(panel_project, "Bo")

    pairs, candidate_id = roster.get_review_pairs(panel_project.state), panel_project.state.find_candidate(recused_code)
    assert set(pairs["candidate"].value_counts()) == {2}
    assert panel_project.state.conflicts == {(candidate_id, "Ann")}
    assert "Bo" not in set(pairs["assessor"])
    assert set(panel_project.state.scores.get_reviews(1)["Quality"]) == {5}
    sheets = write_score_sheets(panel_project, tmp_path)
    assert len(sheets) == (roster.count_reviews(panel_project.state)["pending"] > 0).sum()


def test_a_conflict_clears_scores_and_rejects_new_ones(panel_project):
    review = pd.DataFrame({"ID": ["C001", "C002"], "Reviewer": "ann", "Quality": 7})
    import_sheets(panel_project, [to_source(review)])
    panel.declare_conflicts(panel_project, "Ann", [1])
    (reimported,) = import_sheets(panel_project, [to_source(review)])
    assert panel_project.state.scores.get_reviews(1)[["assessor", "candidate"]].to_numpy().tolist() == [["Ann", 2]]
    assert 'Ann steps aside from "C001".' in reimported.warnings
    with pytest.raises(InputError, match="conflict of interest"):
        panel.assign_manually(panel_project, 1, "Ann", is_assigned=True)


def test_leniency_is_adjusted_for_and_reported(panel_project, path, tmp_path):
    panel.assign_candidates(panel_project, 2)
    import_simulated_scores(panel_project, write_score_sheets(panel_project, tmp_path))
    run_round(panel_project)
    moved = build_leniency_impact_table(panel_project.state)["Moved"]
    pooled = set(panel_project.state.get_candidates_by_decision(Decision.ACCEPTED))
    unpooled = pooled ^ set(moved.index)
    assert TRUE_QUALITY[list(pooled)].sum() > TRUE_QUALITY[list(unpooled)].sum()
    harshest = build_leniency_table(compute_leniency(panel_project.state, 1)).iloc[0]
    assert harshest["Assessor"] == "Ann"
    assert harshest["Marks higher by"] == pytest.approx(-2.1, abs=0.4)

    write_report(panel_project, report := tmp_path / "report.xlsx")
    assert len(read_sheet_frame(report, "Assessors")) == 120
    assert make_name(moved.index[0]) in str(read_sheet_rows(report, "Leniency"))
    summary = str(read_sheet_rows(report, "Summary"))
    for name in panel_project.state.get_display_names(pd.Index(list(pooled))):
        assert name in summary
    with open_project(path) as reopened:
        assert verify_rounds(reopened.state) == []

    workflow.reopen_round(panel_project, "The panel wants plain averages")
    set_rules(panel_project, pooled=False)
    assert set(workflow.propose_round(panel_project).get_candidates(Decision.ACCEPTED)) == unpooled


def test_second_opinions_go_to_new_assessors_and_reduce_uncertainty(panel_project, tmp_path):
    panel.assign_candidates(panel_project, 1)
    import_simulated_scores(panel_project, write_score_sheets(panel_project, tmp_path))
    before = workflow.propose_round(panel_project)
    import_simulated_scores(panel_project, write_second_opinion_sheets(panel_project, tmp_path))
    has_two_reviews = roster.get_review_pairs(panel_project.state).groupby("candidate").size() == 2
    assert has_two_reviews.to_numpy().tolist() == (abs(before.probabilities - 0.5) < 0.3).tolist()
    after = workflow.propose_round(panel_project)
    assert after.standard_errors[has_two_reviews].max() < before.standard_errors[has_two_reviews].min()


REVIEWS = pd.DataFrame(
    {
        "Proposal ID": ["P1", "P1", "P2", "p2", "P3", "P3"],
        "Reviewer": ["Ann", "Bo", "Ann", "Cy", "bo", "Cy"],
        "Amount": [10, 10, 20, 20, 30, 30],
        "Quality": [9, 7, 4, 5, 6, 2],
        "Comments": ["Strong", "", "Thin, as P3 is", "", "", ""],
    }
)


def test_a_review_table_is_split_into_candidates_scores_and_comments(path):
    table = to_source(REVIEWS).read()
    with open_new_project(SelectionSnapshot, path, table) as project:
        set_rules(project, places=1, criteria=(Criterion("Quality"),), pooled=False)
    with project:
        assert project.state.table.external_ids.tolist() == ["P1", "P2", "P3"]
        assert project.state.table.frame["Amount"].tolist() == [10, 20, 30]
        assert workflow.propose_round(project).values["Quality"].tolist() == [8, 4.5, 4]
        assert card.format_reviews(project.state, 0) == {
            "Ann, round 1": "Quality 9 “Strong”",
            "Bo, round 1": "Quality 7",
        }
        erasure.erase_candidate(project, 0)
    assert b"Strong" not in path.read_bytes()


@pytest.mark.parametrize("name", ["Round", "Comment"])
def test_a_criterion_named_like_a_header_keeps_its_scores_on_the_card(path, name):
    with create_selection_project(path, criteria=(Criterion(name),)) as project:
        enter_scores(project, [Score(0, name, 7)], "Ann")
        assert card.format_reviews(project.state, 0) == {"Ann, round 1": f"{name} 7"}


def test_duplicate_reviews_are_reported_by_row(path):
    table = to_source(REVIEWS.assign(Reviewer=["Ann", "ann", *REVIEWS["Reviewer"][2:]])).read()
    with (
        pytest.raises(InputError, match="Rows 2 and 3"),
        open_new_project(
            SelectionSnapshot, path, table, {"Proposal ID": ColumnRole.ID, "Reviewer": ColumnRole.ASSESSOR}
        ),
    ):
        pass
