"""Funding from a budget in a new project, and the options that set limits and criteria."""

import json
from pathlib import Path

import pandas as pd
import pytest
from tests.tables import create_selection_project, make_applicants, run_round, set_rules

from triway import InputError
from triway.cli import run_cli
from triway.project.selection.rounds import candidates, offers, overrides, workflow
from triway.selection import Criterion, Decision
from triway.views.selection import notices
from triway.views.selection.consequences import format_override_preview

GRANTS_PATH = Path(__file__).parents[2] / "fixtures" / "cases" / "grants.xlsx"
TOP_EIGHT = ["CF-11", "CF-07", "CF-30", "CF-04", "CF-29", "CF-09", "CF-15", "CF-17"]


def start_grants(path, *options):
    arguments = ["--budget", "200000", "--cost", "Amount requested", "--rounds", "1", "--json", *options]
    criteria = ["--criteria", "Need", "Quality", "Value for money"]
    assert run_cli(["select", "start", str(GRANTS_PATH), "--project", str(path), *criteria, *arguments]) == 0


def create_call(path, scores=(9, 8, 7, 6, 5), costs=(40, 40, 30, 10, 5), **rules):
    frame = pd.DataFrame({"ID": list("ABCDE"), "Quality": scores, "Amount": costs})
    rules = {"criteria": (Criterion("Quality"),), "budget": 100, "cost": "Amount", "rounds": 1} | rules
    return create_selection_project(path, frame, None, **rules)


def test_funding_stops_at_the_first_proposal_that_does_not_fit(path, capsys):
    start_grants(path)
    output = capsys.readouterr()
    assert json.loads(output.out)["accepted"] == TOP_EIGHT
    assert "Funding stops at CF-14" in output.err
    assert "First on the waitlist" not in output.err


def test_min_score_passes_over_proposals_and_names_them(path, capsys):
    start_grants(path, "--min-score", "0.4")
    output = capsys.readouterr()
    assert json.loads(output.out)["accepted"] == [*TOP_EIGHT, "CF-27"]
    assert "Passed over for cost: CF-14" in output.err
    assert "Funded below them: CF-27" in output.err


def test_a_lower_rank_gets_leftover_money_only_with_a_reason(path):
    with create_call(path) as project:
        run_round(project)
        with pytest.raises(InputError, match="reason"):
            offers.offer_place(project, 3)
        set_rules(project, min_score=0.2)
        assert offers.offer_place(project) == 3
        assert project.state.waitlist.index.tolist() == [2]


def test_an_override_names_whom_it_unfunds_before_and_after(path):
    with create_call(path) as project:
        workflow.propose_round(project)
        assert format_override_preview(project.state, [2], Decision.ACCEPTED) == "Would no longer be accepted: B."
        overrides.override_decision(project, 2, Decision.ACCEPTED, "Priority area")
        assert "No longer accepted, after a decision by hand: B." in notices.collect_status_notices(project.state)


def test_rejecting_the_first_unfunded_proposal_names_those_who_gain(path):
    with create_call(path) as project:
        workflow.propose_round(project)
        assert format_override_preview(project.state, [2], Decision.REJECTED) == "Would now be accepted: D and E."


@pytest.mark.parametrize("min_score", [None, 0])
def test_a_tie_of_two_is_reported_as_two(path, min_score):
    with create_call(path, (9, 8, 8, 6, 5), (50, 30, 45, 10, 90), min_score=min_score) as project:
        assert notices.format_tie_notice(workflow.propose_round(project)).startswith("2 candidates are level")


def test_set_adds_a_budget(tmp_path, capsys):
    make_applicants(6).assign(Amount=10).to_csv(table := tmp_path / "list.csv", index=False)
    path = str(tmp_path / "p.triway")
    options = "--criteria Test --places 4 --rounds 1 --propose".split()
    assert run_cli(["select", "start", str(table), "--project", path, *options]) == 0
    assert run_cli(["select", "set", path, "--budget", "25", "--cost", "Amount"]) == 0
    capsys.readouterr()
    assert run_cli(["select", "next", path, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["spent"] == 20


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--later Extra=", "--later must have the form NAME=ROUND"),
        ("--later Extra=1.5", "--later must have the form NAME=ROUND"),
        ("--require Test=", 'The requirement for "Test" is blank'),
        ("--guidance Tset=Careful", '"Tset" is not a criterion'),
        ("--min-score 0.5", "requires a budget"),
    ],
)
def test_an_invalid_option_is_refused(tmp_path, capsys, options, message):
    make_applicants(6).to_csv(table := tmp_path / "list.csv", index=False)
    path = str(tmp_path / "p.triway")
    assert run_cli(["select", "start", str(table), "--project", path, "--places", "2", *options.split()]) == 1
    assert message in capsys.readouterr().err


def test_a_refused_offer_names_the_first_on_the_waitlist_and_the_next_who_fits(path):
    with create_call(path) as project:
        run_round(project)
        with pytest.raises(InputError, match=r'"C" is first .* need 30, and 20 .* "D" would fit.* minimum score'):
            offers.offer_place(project)


def test_the_funding_notice_follows_offers_and_withdrawals(path):
    with create_call(path, costs=(40, 40, 50, 15, 5)) as project:
        run_round(project)
        offers.offer_place(project, 4, "Priority area")
        assert "they need 50, and 15 is left" in notices.collect_status_notices(project.state)[0]
        candidates.withdraw_candidate(project, 0)
        assert notices.collect_status_notices(project.state) == ["A place is free. First on the waitlist: C."]
        offers.offer_place(project)
        assert notices.collect_status_notices(project.state)[0].startswith("Funding stops at D")
