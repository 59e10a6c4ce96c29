"""Actions that offer a free place and record the response."""

from collections.abc import Collection
from dataclasses import replace

from triway.common.errors import InputError
from triway.project.project import require_reason
from triway.project.selection.rounds.candidates import change_decision, withdraw_candidate
from triway.project.selection.snapshot import SelectionProject, SelectionSnapshot
from triway.selection import Decision
from triway.storage.events import Event
from triway.storage.records import Offer, OfferStatus

_OFFER_EVENTS = {
    OfferStatus.MADE: Event.OFFER_MADE,
    OfferStatus.ACCEPTED: Event.OFFER_ACCEPTED,
    OfferStatus.DECLINED: Event.OFFER_DECLINED,
}


def offer_place(project: SelectionProject, candidate_id: int | None = None, reason: str = "") -> int:
    """Offer a free place to `candidate_id`, by default the waitlist leader, and return the recipient's ID.

    Any other rejected candidate requires a `reason`.
    """
    state = project.state
    if not state.is_finished:
        raise InputError("The rounds are not over, so the next round fills any free place.")
    leaders = state.waitlist_leaders
    if candidate_id is None and leaders.empty:
        raise InputError(_format_waitlist_blocker(state))
    if candidate_id is None and not state.can_accept_all_leaders:
        raise InputError(f"{state.quote_labels(leaders)} are tied first on the waitlist. Choose one, with a reason.")
    candidate_id = int(leaders[0]) if candidate_id is None else candidate_id
    if state.get_decision(candidate_id) is not Decision.REJECTED:
        raise InputError(f"{state.quote_labels([candidate_id])} is not rejected, so can't be offered a free place.")
    if blocker := state.standing.find_offer_blocker(state.rules, candidate_id, state.waitlist_exclusions):
        raise InputError(blocker)
    if not (state.can_accept_all_leaders and candidate_id in leaders):
        require_reason(reason)
    rank = state.waitlist.get(candidate_id)
    change_decision(project, candidate_id, Decision.ACCEPTED, Event.OFFERED, reason, {"place": rank})
    return candidate_id


def _format_waitlist_blocker(state: SelectionSnapshot) -> str:
    """Return why `state.waitlist_leaders` is empty, and what the user can do."""
    if state.remaining_capacity.places < 1:
        return "Every place is filled."
    if state.waitlist.empty:
        return "Nobody is on the waitlist. To offer a place to a rejected candidate, choose them and give a reason."
    first_id, excluded_ids = int(state.waitlist.index[0]), state.waitlist_exclusions
    blocker = state.standing.find_offer_blocker(state.rules, first_id, excluded_ids)
    cause = f"{state.quote_labels([first_id])} is first on the waitlist. {blocker}"
    next_ids = state.standing.find_next_on_waitlist(replace(state.rules, stops_funding=False), excluded_ids)
    if next_ids.empty:
        return f"{cause} Nobody else on the waitlist fits either. To go further, change the limits."
    return (
        f"{cause} Funding stops there, although {state.quote_labels(next_ids)} would fit. To go further, choose "
        "who gets the offer and give a reason, or set a minimum score."
    )


def record_offers(project: SelectionProject, candidate_ids: Collection[int], status: OfferStatus) -> None:
    """Set the offer `status` of `candidate_ids`. Declining frees the place."""
    state = project.state
    if invalid_ids := set(candidate_ids).difference(state.get_candidates_by_decision(Decision.ACCEPTED)):
        raise InputError(f"Only accepted candidates have an offer, not {state.quote_labels(sorted(invalid_ids))}.")
    with project.transaction():
        for candidate_id in candidate_ids:
            project.log_event(_OFFER_EVENTS[status], row_id=candidate_id)
            project.put_records(Offer(int(candidate_id), status))
            if status is OfferStatus.DECLINED:
                withdraw_candidate(project, candidate_id)
