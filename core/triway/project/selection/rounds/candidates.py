"""Actions on one candidate: withdrawal, reinstatement and score correction."""

import math
from typing import Any

import pandas as pd

from triway.common.errors import InputError
from triway.project.project import require_reason
from triway.project.selection.rounds.proposals import invalidate_proposal, recompute_proposal
from triway.project.selection.rounds.recording import check_scores, store_scores
from triway.project.selection.scores.store import ORGANIZER, Score, group_by_criterion
from triway.project.selection.snapshot import SelectionProject, SelectionSnapshot
from triway.selection import Decision
from triway.selection.standing import DecisionChange
from triway.storage.events import Event
from triway.storage.records import Correction


def withdraw_candidate(project: SelectionProject, candidate_id: int, reason: str = "") -> None:
    """Withdraw `candidate_id`, at any stage. If they were accepted, their place becomes free."""
    decision = project.state.get_decision(candidate_id)
    if decision is Decision.WITHDRAWN:
        raise InputError(f"{project.state.quote_labels([candidate_id])} has already withdrawn.")
    frees_place = decision is Decision.ACCEPTED
    change_decision(project, candidate_id, Decision.WITHDRAWN, Event.WITHDREW, reason, {"frees_place": frees_place})


def undo_withdrawal(project: SelectionProject, candidate_id: int, reason: str = "") -> None:
    state, label = project.state, project.state.quote_labels([candidate_id])
    withdrawals = (change for change in state.standing.changes if change.decision is Decision.WITHDRAWN)
    change = next((change for change in withdrawals if change.candidate_id == candidate_id), None)
    if change is None:
        raise InputError(f"{label} has not withdrawn.")
    _check_not_erased(state, candidate_id)
    if change.after_round < len(state.standing.rounds):
        raise InputError(f"Round {change.after_round + 1} was confirmed after {label} withdrew. Reopen it first.")
    had_place = state.standing.merit_decisions[candidate_id] == Decision.ACCEPTED
    if had_place and not state.remaining_capacity.is_feasible[candidate_id]:
        raise InputError(f"The place of {label} was given to someone else. Increase the places or the budget first.")
    with project.transaction():
        project.log_event(Event.WITHDRAWAL_UNDONE, row_id=candidate_id, note=reason)
        project.remove_records(change)
        _refresh_proposal(project, state)


def reinstate_candidate(project: SelectionProject, candidate_id: int, reason: str) -> None:
    """Add the rejected `candidate_id` to the current round, for example after an appeal."""
    state, round_number = project.state, project.state.current_round_number
    if state.get_decision(candidate_id) is not Decision.REJECTED:
        raise InputError(f"{state.quote_labels([candidate_id])} is not rejected, so can't be brought back.")
    if state.is_finished:
        raise InputError("The rounds are over. Reopen the last one, or add a place and offer it to them.")
    reason = require_reason(reason)
    change_decision(project, candidate_id, Decision.DEFERRED, Event.RECONSIDERED, reason, {"round": round_number})


def correct_score(project: SelectionProject, round_number: int, score: Score, reason: str) -> None:
    """Correct `score` in round `round_number`. Confirmed rounds keep their decisions, and later rounds use it."""
    state = project.state
    criterion = state.rules.get_criterion(score.criterion)
    if not criterion.first_round <= round_number <= state.current_round_number or math.isnan(score.value):
        raise InputError(f'Give a score for "{criterion.name}" in a round that it was scored in.')
    check_scores(state, group_by_criterion([score]), allow_outliers=True)
    stored_scores = state.scores.get_round_scores(round_number, pd.Index([score.candidate_id]), state.rules)
    previous_value = stored_scores[criterion.name].iloc[0]
    with project.transaction():
        details = {"round": round_number, "criterion": criterion.name, "before": previous_value, "score": score.value}
        entry_id = project.log_event(Event.CORRECTED, details, row_id=score.candidate_id, note=require_reason(reason))
        project.put_records(Correction(entry_id, round_number))
        store_scores(project, entry_id, round_number, ORGANIZER, group_by_criterion([score]))
        if invalidate_proposal(project):
            recompute_proposal(project)


def change_decision(
    project: SelectionProject, candidate_id: int, decision: Decision, event: Event, reason: str, details: dict[str, Any]
) -> None:
    """Set the `decision` for `candidate_id` between rounds, and log it as `event` with `reason` and `details`."""
    state = project.state
    if decision is not Decision.WITHDRAWN:
        _check_not_erased(state, candidate_id)
    with project.transaction():
        entry_id = project.log_event(event, details, row_id=candidate_id, note=reason)
        project.put_records(DecisionChange(entry_id, len(state.standing.rounds), int(candidate_id), decision))
        _refresh_proposal(project, state)


def _check_not_erased(state: SelectionSnapshot, candidate_id: int) -> None:
    if state.table.rows["erased"].loc[candidate_id]:
        raise InputError(f"{state.quote_labels([candidate_id])} was erased, so can't be considered for a place.")


def _refresh_proposal(project: SelectionProject, before: SelectionSnapshot) -> None:
    after = project.state
    is_unchanged = before.deferred_ids.equals(after.deferred_ids) and before.free_places == after.free_places
    if not is_unchanged and invalidate_proposal(project):
        recompute_proposal(project)
