"""Actions that propose, confirm and reopen a round."""

import numpy as np

from triway.common.errors import InputError
from triway.project.project import require_reason
from triway.project.selection.rounds import proposals
from triway.project.selection.rounds.completeness import check_scores_complete
from triway.project.selection.rounds.corrections import find_correction_impact
from triway.project.selection.rounds.identity_questions import check_round_identities
from triway.project.selection.rounds.recording import check_outliers
from triway.project.selection.rounds.rulings import check_rulings_complete, get_disputed_ids
from triway.project.selection.snapshot import SelectionProject, SelectionSnapshot
from triway.selection import Decision, Round
from triway.selection.standing import DecisionChange
from triway.selection.ties import get_tied_candidates
from triway.storage.events import Event
from triway.storage.records import RoundState, UpheldRound


def propose_round(project: SelectionProject, *, carry_forward: bool = False) -> Round:
    """Propose the next round. With `carry_forward`, a candidate with no new score keeps the previous one."""
    state = project.state
    state.require_unfinished()
    state.setup.check_complete()
    if state.proposal and state.proposal.rules == state.rules:
        return state.proposal
    with project.transaction():
        for row_id, criteria in check_scores_complete(state, carry_forward=carry_forward).items():
            project.log_event(
                Event.CARRIED_FORWARD, {"round": state.current_round_number, "criteria": criteria}, row_id=row_id
            )
        return proposals.store_proposal(project, proposals.compute_next_round(state))


class UnsettledTieError(InputError):
    """The last round has a tie. The user can settle it, or defer it to an extra round."""


def confirm_round(project: SelectionProject, *, allow_outliers: bool = False, reassess_tie: bool = False) -> None:
    """Confirm the proposal. Unless `allow_outliers` is set, an outlying score raises `OutlierScoreError`.

    A tie in the last round raises `UnsettledTieError`, unless `reassess_tie` defers it to an extra round.
    """
    state = project.state
    proposal = proposals.require_proposal(state)
    if proposal.count_candidates(Decision.ACCEPTED) and proposal.number < state.rules.first_acceptance_round:
        raise InputError("This proposal accepts people before a criterion is scored. Propose the round again.")
    check_round_identities(state)
    if erased_ids := _find_erased_contenders(state):
        raise InputError(f"This round includes the erased {state.quote_labels(erased_ids)}. Withdraw them first.")
    check_rulings_complete(state)
    if proposal.is_last and proposal.has_unresolved_tie and not reassess_tie:
        labels = state.quote_labels(get_tied_candidates(proposal))
        raise UnsettledTieError(f"Round {proposal.number} is the last, and the tie of {labels} is not settled.")
    if not allow_outliers:
        check_outliers(state, proposal)
    with project.transaction():
        proposals.log_round(project, Event.CONFIRMED, proposal)
        project.put_records(state.stored_rounds[-1]._replace(state=RoundState.CONFIRMED))


def confirm_if_settled(project: SelectionProject, *, allow_outliers: bool) -> None:
    """Confirm the proposal, unless it has a tie, a disputed requirement or a lapsed override for the user to see."""
    if (proposal := project.state.proposal) is None or proposal.has_unresolved_tie:
        return
    if proposal.lapsed_mask is None and get_disputed_ids(project.state).empty:
        confirm_round(project, allow_outliers=allow_outliers)


def confirm_if_any_deferred(project: SelectionProject, *, allow_outliers: bool) -> None:
    """Confirm a proposal that defers candidates, so that the scores recorded next belong to the following round."""
    if (proposal := project.state.proposal) and proposal.count_candidates(Decision.DEFERRED):
        confirm_round(project, allow_outliers=allow_outliers, reassess_tie=True)


def reopen_round(project: SelectionProject, reason: str) -> None:
    """Turn the last confirmed round back into a proposal.

    Accepted offers and withdrawals are kept, other later changes lapse, and erased candidates are withdrawn.
    """
    if not project.state.standing.rounds:
        raise InputError("No round is confirmed, so none can be reopened.")
    with project.transaction():
        proposals.invalidate_proposal(project)
        state = project.state
        stored = state.stored_rounds[-1]
        round_number = stored.round.number
        project.log_event(Event.REOPENED, {"round": round_number}, note=require_reason(reason))
        project.put_records(stored._replace(state=RoundState.REOPENED))
        # A holder who was rejected before this round is not in it, so only their change keeps their place.
        kept_ids = set(state.offer_holder_ids).difference(stored.round.values.index)
        for change in (change for change in state.standing.changes if change.after_round == round_number):
            if change.decision is Decision.WITHDRAWN or change.candidate_id in kept_ids:
                project.put_records(change._replace(after_round=round_number - 1))
            else:
                project.log_event(Event.CHANGE_LAPSED, {"round": round_number}, row_id=change.candidate_id)
                project.remove_records(change)
        rejected_ids = state.get_candidates_by_decision(Decision.REJECTED)
        project.remove_records(*(offer for key, offer in state.records.offers.items() if key in rejected_ids))
        for candidate_id in _find_erased_contenders(project.state):
            entry_id = project.log_event(Event.WITHDREW, {"frees_place": False}, row_id=candidate_id)
            project.put_records(DecisionChange(entry_id, round_number - 1, candidate_id, Decision.WITHDRAWN))
        proposals.recompute_proposal(project)
        proposal = project.state.proposal
        if proposal is None or not np.array_equal(proposal.proposed, stored.round.proposed):
            proposals.invalidate_proposal(project)  # Later withdrawals changed the round, so discard its tie-breaks.
            proposals.recompute_proposal(project)


def _find_erased_contenders(state: SelectionSnapshot) -> list[int]:
    """Return the erased candidates in the current round, except those who accepted an offer."""
    erased_ids = state.deferred_ids.intersection(state.table.rows.query("erased").index)
    return erased_ids.difference(state.offer_holder_ids).tolist()


def reopen_corrected_round(project: SelectionProject, reason: str) -> None:
    """Reopen rounds back to the first one that a correction changes. Their scores are kept."""
    round_number = _get_affected_round_number(project)
    with project.transaction():
        while len(project.state.standing.rounds) >= round_number:
            reopen_round(project, reason)


def uphold_round(project: SelectionProject, reason: str) -> None:
    """Keep the decisions of the confirmed round that a correction would change, and log `reason`."""
    round_number = _get_affected_round_number(project)
    with project.transaction():
        entry_id = project.log_event(Event.ROUND_UPHELD, {"round": round_number}, note=require_reason(reason))
        project.put_records(UpheldRound(entry_id, round_number))


def _get_affected_round_number(project: SelectionProject) -> int:
    if (impact := find_correction_impact(project.state)) is None:
        raise InputError("No correction changes a confirmed round.")
    return impact.round_number
