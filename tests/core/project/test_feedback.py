"""Feedback states the true reason for a result, in agreement with the candidate's letter."""

from dataclasses import replace

import pandas as pd
import pytest
from tests.tables import create_selection_project, read_workbook_text, run_round

from triway.project.selection import settings
from triway.project.selection.rounds import overrides, workflow
from triway.reports.feedback import write_feedback
from triway.selection import Criterion, Decision, Reserve
from triway.views.selection.explanation import explain_rounds

APPLICANTS = pd.DataFrame(
    {
        "ID": list("ABCDEF"),
        "Test": [95, 99, 70, 60, 50, 40],
        "Interview": [99, 60, 62, 61, 60, 60],
        "Amount": [50, 40, 30, 30, 5, 30],
        "Region": ["South"] * 5 + ["North"],
    }
)


def create_project(path, **rules):
    criteria = Criterion("Test"), Criterion("Interview")
    return create_selection_project(path, APPLICANTS, criteria=criteria, rounds=1, **rules)


def get_reasons(project, candidate_id):
    return " ".join(explain_rounds(project.state, candidate_id)[0].sentences)


@pytest.mark.parametrize(
    ("waitlist_size", "result", "is_told_position"), [(None, "Rejected", False), (1, "Waitlisted", True)]
)
def test_the_waitlist_is_mentioned_only_if_the_letter_mentions_it(path, waitlist_size, result, is_told_position):
    with create_project(path, places=1) as project:
        settings.update_setup(project, replace(project.state.setup, waitlist_size=waitlist_size))
        run_round(project)
        write_feedback(project, 1, feedback := path.with_name("feedback.xlsx"))
    text = read_workbook_text(feedback)
    assert f"Result: {result}" in text
    assert ("Place 1 on the waitlist" in text) == is_told_position
    assert ("Rejected" in text) != is_told_position


def test_a_reserve_is_the_reason_only_for_the_candidate_it_displaced(path):
    with create_project(path, places=2, reserves=(Reserve("Region", "North", 1),)) as project:
        run_round(project)
        assert "Places were reserved" in get_reasons(project, 1)
        assert "Held back" not in get_reasons(project, 1)
        assert "reserved" not in get_reasons(project, 3)
        assert "Held back" in get_reasons(project, 3)


def test_a_low_rank_is_not_called_high_enough_for_funding(path):
    with create_project(path, places=None, budget=100, cost="Amount") as project:
        run_round(project)
        assert "After those who ranked higher, too little of the budget was left" in get_reasons(project, 3)
        assert "high enough" not in get_reasons(project, 3)


@pytest.mark.parametrize(
    ("min_score", "expected"), [(None, "Funding stopped at a higher rank"), (0.3, "below the minimum for funding")]
)
def test_a_request_that_would_fit_is_told_why_it_was_not_funded(path, min_score, expected):
    rules = {"budget": 100, "cost": "Amount", "stops_funding": True, "min_score": min_score}
    with create_project(path, places=None, **rules) as project:
        run_round(project)
        assert expected in get_reasons(project, 4)


def test_no_criterion_is_blamed_for_a_manual_rejection(path):
    with create_project(path, places=2) as project:
        workflow.propose_round(project)
        overrides.override_decision(project, [1], Decision.REJECTED, "References")
        assert "A person decided otherwise" in get_reasons(project, 1)
        assert "Held back" not in get_reasons(project, 1)


def test_a_reserve_filled_in_an_earlier_round_is_the_reason_for_the_candidate_it_displaced(path):
    rules = {"criteria": (Criterion("Test"),), "reserves": (Reserve("Region", "North", 1),), "capacity": (5,)}
    with create_selection_project(path, APPLICANTS, 2, rounds=2, **rules) as project:
        workflow.propose_round(project)
        overrides.override_decision(project, [5], Decision.ACCEPTED, "The only member of the group")
        overrides.override_decision(project, [0, 1, 2], Decision.DEFERRED, "Interview")
        workflow.confirm_round(project)
        run_round(project)
        assert "Places were reserved" in " ".join(explain_rounds(project.state, 0)[1].sentences)
        assert "reserved" not in " ".join(explain_rounds(project.state, 2)[1].sentences)


def test_a_reserve_is_a_reason_for_the_loser_of_a_tie_that_it_caused(path):
    rules = {"criteria": (Criterion("Test"),), "reserves": (Reserve("Region", "North", 1),), "rounds": 1}
    with create_selection_project(path, APPLICANTS.assign(Test=[99, 99, 70, 60, 50, 40]), 2, **rules) as project:
        run_round(project)
        workflow.propose_round(project, carry_forward=True)
        overrides.break_tie_manually(project, [0], "Interview")
        assert "Places were reserved" in " ".join(explain_rounds(project.state, 1)[1].sentences)


def test_feedback_says_what_each_score_is_compared_with(path):
    with create_project(path, places=1) as project:
        run_round(project)
        assert "by Interview (60), compared with the average of those in this round." in get_reasons(project, 1)


def test_feedback_does_not_refer_to_its_reader_in_the_third_person(path):
    with create_project(path, places=1) as project:
        run_round(project)
        assert "raised the overall score to that of the lowest-scoring accepted candidate" in get_reasons(project, 1)
