"""A pass mark on a criterion that harsh and generous assessors mark."""

import json

import pandas as pd
import pytest
from tests.tables import create_pass_mark_project, create_selection_project, enter_scores

from triway import InputError
from triway.cli import run_cli
from triway.project.opening import open_project
from triway.project.selection.rounds import rulings, workflow
from triway.project.selection.rounds.verification import verify_rounds
from triway.project.selection.scores.store import Score
from triway.selection import Criterion, Decision
from triway.views.selection.consequences import describe_disputes

A, B, C, D, E, F, G, H = range(8)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_split_verdict_and_a_failure_by_harsh_marking_need_a_ruling(path, sign):
    with create_pass_mark_project(path, sign) as project:
        assert rulings.get_disputed_ids(project.state).tolist() == [D, G]
        with pytest.raises(InputError, match='"D" and "G"'):
            workflow.confirm_round(project)


def test_rulings_decide_eligibility_and_the_ranking_allows_for_leniency(path):
    with create_pass_mark_project(path) as project:
        rulings.record_rulings(project, {D: False, G: True}, "Moderated")
        workflow.confirm_round(project)
    with open_project(path) as project:
        assert project.state.get_candidates_by_decision(Decision.ACCEPTED).tolist() == [A, B, C, G]
        assert project.state.waitlist.index.tolist() == [H]
        assert verify_rounds(project.state) == []


def test_a_ruling_lapses_when_the_marks_change(path):
    with create_pass_mark_project(path) as project:
        rulings.record_rulings(project, {D: False, G: True}, "Moderated")
        enter_scores(project, [Score(D, "Task", 3.5)], "Harsh")
        workflow.propose_round(project)
        assert rulings.get_disputed_ids(project.state).tolist() == [D]


def test_an_existing_project_keeps_plain_averages(path):
    with create_pass_mark_project(path, pools_requirements=False) as project:
        workflow.confirm_round(project)
        assert project.state.get_candidates_by_decision(Decision.ACCEPTED).tolist() == [A, B, C, H]


def test_commands_leave_the_round_open_until_the_rulings(path, capsys):
    create_pass_mark_project(path).close()
    assert run_cli(["select", "next", str(path), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["disputed"] == ["D", "G"]
    assert run_cli(["select", "requirement", str(path), "--met", "G", "--not-met", "D", "--reason", "Moderated"]) == 0
    assert run_cli(["select", "confirm", str(path)]) == 0


@pytest.mark.parametrize(("is_met", "expected"), [(True, [A, B]), (False, [A])])
def test_a_censored_score_that_may_meet_a_requirement_needs_a_ruling(path, is_met, expected):
    frame = pd.DataFrame({"ID": list("ABCD"), "Task": [">6", "<5", "<3", "2"]})
    with create_selection_project(
        path, frame, places=2, rounds=1, criteria=(Criterion("Task", required=3),)
    ) as project:
        workflow.propose_round(project)
        assert list(describe_disputes(project.state)) == [B]
        assert describe_disputes(project.state)[B].endswith("Given as <5.")
        rulings.record_rulings(project, {B: is_met}, "Checked the certificate")
        workflow.confirm_round(project)
        assert project.state.get_candidates_by_decision(Decision.ACCEPTED).tolist() == expected
        assert verify_rounds(project.state) == []
