"""Choosing between the entries of a repeated candidate, and what becomes of the other entry."""

import pandas as pd
import pytest
from tests.tables import create_selection_project

from triway.common.errors import InputError
from triway.project.selection.assessors.identity_answers import record_same_person
from triway.project.selection.rounds import candidates, workflow
from triway.project.selection.rounds.identity_questions import IdentityQuestion
from triway.project.selection.rounds.letters import get_letter_types
from triway.reports.feedback import write_feedback
from triway.views.selection.duplicates import are_entries_identical, describe_entries
from triway.views.selection.tables import build_results_table

NAMES = ["Mei Tan", "Ben Young", "Ada Marsh", "Omar Haddad", "Mei Tan"]


@pytest.fixture
def project(tmp_path):
    frame = pd.DataFrame({"ID": list("ABCDE"), "Name": NAMES, "Test": [50, 95, 70, 50, 90]})
    with create_selection_project(tmp_path / "p.triway", frame, 2, rounds=1) as project:
        workflow.propose_round(project)
        yield project


@pytest.fixture
def merged_project(project):
    record_same_person(project, IdentityQuestion((), (4, 0)))
    workflow.confirm_if_settled(project, allow_outliers=False)
    return project


def test_each_entry_is_shown_with_the_effect_of_keeping_it(project):
    assert describe_entries(project.state, (0, 4)) == {
        "A, Mei Tan": "Test 50. Provisionally rejected, rank 4. "
        "If this entry is kept, this person is rejected instead of accepted (loses a place). "
        "As a result, C, Ada Marsh is accepted instead of rejected (gains a place).",
        "E, Mei Tan": "Test 90. Provisionally accepted, rank 2. "
        "If this entry is kept, this person is accepted. Nobody else's result changes.",
    }


@pytest.mark.parametrize(("candidate_ids", "expected"), [((0, 4), False), ((0, 3), True)])
def test_entries_are_identical_only_with_equal_scores(project, candidate_ids, expected):
    assert are_entries_identical(project.state, candidate_ids) == expected


def test_a_duplicate_gets_no_letter(merged_project):
    assert get_letter_types(merged_project.state).index.tolist() == [1, 2, 3, 4]


def test_a_duplicate_gets_no_feedback(merged_project, tmp_path):
    with pytest.raises(InputError, match='"A" is a duplicate of "E"'):
        write_feedback(merged_project, 0, tmp_path / "feedback.xlsx")


def test_the_remark_names_the_kept_entry(merged_project):
    assert build_results_table(merged_project.state)["Remark"][0] == "Duplicate of E, Mei Tan."


def test_the_choice_of_entry_can_be_reversed(project):
    record_same_person(project, IdentityQuestion((), (0, 4)))
    candidates.undo_withdrawal(project, 4)
    record_same_person(project, IdentityQuestion((), (4, 0)))
    candidates.withdraw_candidate(project, 4)
    assert project.state.kept_ids_by_duplicate == {0: 4}
