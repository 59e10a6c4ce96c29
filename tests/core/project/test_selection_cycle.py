"""Proposals, overrides, ties, withdrawals and the waitlist, with their audit log entries."""

import hashlib
import re
from dataclasses import replace

import pandas as pd
import pytest
from tests.tables import create_selection_project, enter_scores, finish_selection, make_applicants, run_round, set_rules

from triway import InputError
from triway.project.opening import open_project
from triway.project.selection import settings
from triway.project.selection.rounds import candidates, offers, overrides, workflow
from triway.project.selection.rounds.verification import verify_rounds
from triway.project.selection.scores.store import Score
from triway.selection import Criterion, Decision, Method
from triway.views.audit_log import build_audit_log_table
from triway.views.selection import tables
from triway.views.selection.explanation import explain_rounds

ACCEPTED, DEFERRED, REJECTED, WITHDRAWN = Decision


def test_a_round_is_a_proposal_until_it_is_confirmed(selection_project):
    proposal = workflow.propose_round(selection_project)
    assert len(selection_project.state.deferred_ids) == 30
    workflow.confirm_round(selection_project)
    assert selection_project.state.deferred_ids.tolist() == proposal.get_candidates(DEFERRED).tolist()


def test_an_override_requires_a_reason_and_both_decisions_are_recorded(selection_project):
    worst = workflow.propose_round(selection_project).order[-1]
    with pytest.raises(InputError, match="reason"):
        overrides.override_decision(selection_project, worst, DEFERRED, " ")
    overrides.override_decision(selection_project, worst, DEFERRED, "Ill on the day")

    row = tables.build_round_table(selection_project.state, selection_project.state.proposal).loc[worst]
    assert row["Proposed"] == "Rejected"
    assert row["Result"] == "Deferred"
    assert row["Remark"] == "Overridden by Organiser: Ill on the day"
    assert "A person decided otherwise" in " ".join(explain_rounds(selection_project.state, worst)[0].sentences)
    overrides.override_decision(selection_project, worst, None, "Wrong person")
    assert selection_project.state.proposal.decided[worst] == REJECTED


def test_a_manual_acceptance_in_the_last_round_displaces_the_lowest_accepted(path):
    with create_selection_project(path, rounds=1) as project:
        order = workflow.propose_round(project).order
        overrides.override_decision(project, order[9], ACCEPTED, "Guaranteed place")
        assert set(project.state.proposal.get_candidates(ACCEPTED)) == {*order[:4], order[9]}


def test_earlier_rounds_are_unchanged_by_later_settings(selection_project, path):
    run_round(selection_project)
    first = tables.build_round_table(selection_project.state, selection_project.state.rounds[0])
    set_rules(selection_project, criteria=(Criterion("Test", weight=9), Criterion("Task")), places=7)
    finish_selection(selection_project)
    selection_project.close()

    with open_project(path) as reopened:
        pd.testing.assert_frame_equal(tables.build_round_table(reopened.state, reopened.state.rounds[0]), first)
        assert len(reopened.state.get_candidates_by_decision(ACCEPTED)) == 7
        assert verify_rounds(reopened.state) == []


def test_a_new_criterion_defaults_to_a_later_round_only_if_round_1_has_scores(selection_project):
    assert settings.propose_later_round(selection_project.state) == 2
    set_rules(selection_project, criteria=(Criterion("Quality"),))
    assert settings.propose_later_round(selection_project.state) is None


def test_a_new_round_count_or_method_resets_the_capacities(selection_project):
    set_rules(selection_project, capacity=(9, 4))
    settings.set_round_count(selection_project, 2)
    assert selection_project.state.rules.capacity is None
    set_rules(selection_project, capacity=(9,))
    settings.set_method(selection_project, Method.PUBLISHED)
    assert selection_project.state.rules.capacity is None
    assert selection_project.state.rules.rounds is None


def test_a_missed_requirement_rejects_whatever_the_score(path):
    frame = make_applicants(6).assign(Licence=["No", "Yes", "Yes", "yes", "No", "No"], Test=[9, 1, 2, 3, 4, 5])
    criteria = (Criterion("Test"), Criterion("Licence", weight=0, levels=("No", "Yes"), required=2))
    with create_selection_project(path, frame, places=4, criteria=criteria) as project:
        run_round(project)
        assert project.state.get_candidates_by_decision(ACCEPTED).tolist() == [1, 2, 3]
        assert project.state.is_finished
        assert project.state.free_places == 1
        assert len(project.state.waitlist) == 0
        assert "Licence must be Yes" in " ".join(explain_rounds(project.state, 0)[0].sentences)


@pytest.fixture
def tied_project(path):
    frame = pd.DataFrame({"ID": list("ABCDE"), "Test": [9, 5, 5, 5, 1], "Years": [1, 2, 7, 7, 1]})
    with create_selection_project(
        path, frame, places=2, rounds=1, criteria=(Criterion("Test"), Criterion("Years", weight=0))
    ) as project:
        assert workflow.propose_round(project).has_unresolved_tie
        yield project


def test_a_criterion_narrows_a_tie_and_a_reproducible_lottery_breaks_it(tied_project):
    overrides.break_tie_by_criterion(tied_project, "Years")
    assert tied_project.state.get_labels(tied_project.state.proposal.get_candidates(DEFERRED)).tolist() == ["C", "D"]
    overrides.break_tie_by_lottery(tied_project)
    workflow.confirm_round(tied_project)

    seed = re.search(r"seed (\w+)", " ".join(build_audit_log_table(tied_project.state)["What happened"]))[1]
    row = min((4, 5), key=lambda row: hashlib.sha256(f"{seed}:{row}".encode()).digest())
    accepted_ids = tied_project.state.get_candidates_by_decision(ACCEPTED)
    assert tied_project.state.get_labels(accepted_ids).tolist() == ["A", "ABCDE"[row - 2]]
    assert tied_project.state.is_finished
    assert verify_rounds(tied_project.state) == []


def test_a_lottery_survives_an_unrelated_override_and_cannot_be_redrawn(tied_project):
    overrides.break_tie_by_lottery(tied_project)
    drawn = tied_project.state.proposal.decided.tolist()
    overrides.override_decision(tied_project, 4, REJECTED, "Late application")
    assert tied_project.state.proposal.decided.tolist() == drawn
    candidates.withdraw_candidate(tied_project, 4)
    overrides.break_tie_by_lottery(tied_project)
    assert tied_project.state.proposal.decided.tolist()[:4] == drawn[:4]


def test_declaring_a_range_changes_no_score(selection_project):
    before = workflow.propose_round(selection_project).closeness.tolist()
    set_rules(selection_project, criteria=(Criterion("Test", low=0, high=1000), Criterion("Task")))
    assert workflow.propose_round(selection_project).closeness.tolist() == before


def test_the_results_and_settings_show_what_the_rounds_used(selection_project):
    run_round(selection_project)
    enter_scores(selection_project, [Score(candidate_id := selection_project.state.deferred_ids[0], "Test", 60)])
    finish_selection(selection_project)
    set_rules(selection_project, criteria=(Criterion("Test", weight=5), Criterion("Task")))
    row = tables.build_results_table(selection_project.state).loc[candidate_id]
    assert row["Test, last used"] == 60
    assert row["Test"] == make_applicants()["Test"][candidate_id]
    settings = tables.build_settings_table(selection_project.state).set_index("Setting").loc['Criterion "Test"']
    assert settings["Value"][:8] == "weight 5"
    assert settings["In round 3"][:8] == "weight 1"


def test_a_manual_tie_break_is_discarded_when_scores_change(tied_project):
    with pytest.raises(InputError, match="Choose 1 of the tied"):
        overrides.break_tie_manually(tied_project, [4], "Liked them")
    overrides.break_tie_manually(tied_project, [1], "Panel vote")
    candidates.correct_score(tied_project, 1, Score(2, "Test", 6), "Marked again")
    assert tied_project.state.get_labels(tied_project.state.proposal.get_candidates(ACCEPTED)).tolist() == ["A", "C"]


def test_a_withdrawal_changes_no_other_score(selection_project):
    before = workflow.propose_round(selection_project)
    candidates.withdraw_candidate(selection_project, before.order[0])
    assert selection_project.state.proposal.closeness.tolist() == before.closeness.tolist()
    assert selection_project.state.proposal.decided[before.order[0]] == WITHDRAWN


def test_the_waitlist_fills_a_freed_place_and_changes_no_other_offer(selection_project):
    finish_selection(selection_project)
    withdrawn_id, *remaining_ids = selection_project.state.get_candidates_by_decision(ACCEPTED)
    last_round = selection_project.state.rounds[-1]
    runner_up = last_round.values.index[last_round.order[last_round.count_candidates(ACCEPTED)]]
    candidates.withdraw_candidate(selection_project, withdrawn_id, "Declined")

    with pytest.raises(InputError, match="reason"):
        offers.offer_place(selection_project, selection_project.state.waitlist.index[3])
    assert offers.offer_place(selection_project) == runner_up
    assert set(selection_project.state.get_candidates_by_decision(ACCEPTED)) == {*remaining_ids, runner_up}
    for invalid_action in (
        lambda: offers.offer_place(selection_project),
        lambda: candidates.undo_withdrawal(selection_project, withdrawn_id),
        lambda: set_rules(selection_project, places=4),
    ):
        with pytest.raises(InputError):
            invalid_action()
    set_rules(selection_project, places=6)
    offers.offer_place(selection_project)
    assert len(selection_project.state.get_candidates_by_decision(ACCEPTED)) == 6
    assert verify_rounds(selection_project.state) == []


def test_correcting_and_reopening_changes_the_result_and_is_logged(selection_project):
    run_round(selection_project)
    corrected_id = selection_project.state.rounds[0].order[-1]
    for name in ("Test", "Task"):
        candidates.correct_score(selection_project, 1, Score(corrected_id, name, 99), "Typing slip")
    assert corrected_id in selection_project.state.get_candidates_by_decision(REJECTED)
    workflow.reopen_round(selection_project, "Appeal")
    workflow.confirm_round(selection_project)

    assert corrected_id in selection_project.state.get_candidates_by_decision(ACCEPTED)
    assert {"Correct", "Reopen"} <= set(build_audit_log_table(selection_project.state)["Action"])
    assert [stored.state for stored in selection_project.state.records.rounds.values()] == ["reopened", "confirmed"]


def test_a_rejected_candidate_can_be_reinstated(selection_project):
    run_round(selection_project)
    candidates.reinstate_candidate(
        selection_project,
        candidate_id := selection_project.state.get_candidates_by_decision(REJECTED)[0],
        "Appeal upheld",
    )
    assert candidate_id in workflow.propose_round(selection_project, carry_forward=True).values.index


def test_verification_detects_a_changed_input(selection_project):
    run_round(selection_project)
    enter_scores(selection_project, [Score(candidate_id := selection_project.state.deferred_ids[0], "Test", 60)])
    run_round(selection_project)
    selection_project.put_records(selection_project.state.records.scores[1]._replace(scores=[90]))
    assert f'Round 2: the scores differ for "C{candidate_id:03}".' in verify_rounds(selection_project.state)


def test_blind_mode_hides_identities_in_every_table(selection_project):
    settings.update_setup(selection_project, replace(selection_project.state.setup, is_blind=True))
    overrides.override_decision(
        selection_project, workflow.propose_round(selection_project).order[-1], DEFERRED, "Person Nbx vouched for them"
    )
    for table in (
        tables.build_results_table(selection_project.state),
        tables.build_round_table(selection_project.state, selection_project.state.proposal),
        build_audit_log_table(selection_project.state),
    ):
        assert not re.search(r"C0\d\d|Person", table.to_csv())
