"""Status messages and warnings about a round or a whole selection."""

import math

import numpy as np
import pandas as pd

from triway.common.number_format import format_number
from triway.common.text_format import format_count, format_list
from triway.project.selection.assessors import roster
from triway.project.selection.rounds.completeness import count_reassessments
from triway.project.selection.rounds.corrections import CorrectionImpact, find_correction_impacts
from triway.project.selection.snapshot import SelectionSnapshot
from triway.selection import Decision, Round
from triway.selection.panel.second_opinions import assign_second_opinions
from triway.selection.ties import get_tied_candidates
from triway.views.selection.consequences import (
    format_disputes,
    format_funding_limit,
    format_offer_effects,
    format_override_effects,
    get_current_limits,
)
from triway.views.selection.settings import METHOD_LABELS


def get_round_notices(state: SelectionSnapshot, round_: Round) -> list[str]:
    """Return the warnings about `round_`, without those that later actions have made untrue."""
    deferred_count, notices = round_.count_candidates(Decision.DEFERRED), []
    remaining = get_current_limits(state, round_)
    if round_.has_unresolved_tie and round_ not in state.standing.rounds:
        notices.append(format_tie_notice(round_))
    elif round_.capacity is not None and deferred_count > round_.capacity:
        notices.append(
            f"{format_number(deferred_count)} are deferred, though only {format_number(round_.capacity)} can be "
            "reassessed, because equal scores get equal decisions or some were deferred by hand."
        )
    if ineligible_count := int((~round_.is_eligible).sum()):
        notices.append(f"{format_count(ineligible_count, 'candidate does', 'candidates do')} not meet a requirement.")
    unfilled_count = int(min(round_.remaining_limits.reserved.sum(), remaining.reserved.sum()))
    if unfilled_count and not deferred_count:
        notices.append(f"{format_count(unfilled_count, 'reserved place')} could not be filled from the group.")
    if (
        not deferred_count
        and round_.remaining_places
        and round_.rules.budget is None
        and 0 < remaining.places < math.inf
    ):
        places = format_count(int(remaining.places), "place stays", "places stay")
        notices.append(f"Too few candidates are left, so {places} free.")
    if round_.imputed_mask is not None:
        notices.append(f"The rule for blanks stood in for {format_count(int(round_.imputed_mask.sum()), 'score')}.")
    if not round_.can_accept:
        notices.append(f"Nobody is accepted before round {round_.rules.first_acceptance_round}.")
    formatters = format_disputes, format_funding_limit, format_override_effects, format_offer_effects
    return notices + [text for formatter in formatters if (text := formatter(state, round_))]


def format_tie_notice(round_: Round) -> str:
    tied = format_number(len(get_tied_candidates(round_)))
    places = format_count(round_.remaining_places, "place") if round_.rules.budget is None else "of the budget"
    return f"{tied} candidates are level for the last {places}. A person must settle the tie."


def collect_status_notices(state: SelectionSnapshot) -> list[str]:
    """Return every notice about the latest round, the pending reviews, free places and corrections."""
    notices = get_round_notices(state, state.rounds[-1]) if state.rounds else []
    notices += [format_pending_reviews(state), format_second_opinions(state), format_free_place_notice(state)]
    notices += [format_correction_impact(state, impact) for impact in find_correction_impacts(state)]
    return list(filter(None, notices))


def format_selection_status(state: SelectionSnapshot) -> str:
    places = format_count(state.rules.places or 0, "place")
    if state.is_finished and state.rules.budget:
        spent = format_number(state.rules.budget - state.remaining_capacity.budget, ",.10g")
        budget = format_number(state.rules.budget, ",.10g")
        accepted_count = format_number(len(state.get_candidates_by_decision(Decision.ACCEPTED)))
        return f"The selection is finished, with {spent} of {budget} given to {accepted_count}."
    if state.is_finished and state.free_places:
        verb = "is" if state.free_places == 1 else "are"
        return f"The rounds are over, and {format_number(state.free_places)} of {places} {verb} free."
    if state.is_finished:
        return f"The selection is finished, with {places} filled."
    if state.proposal:
        return f"Not finished: round {state.current_round_number} is a proposal that has not been confirmed."
    return f"Not finished: round {state.current_round_number} is waiting for its scores."


def format_correction_impact(state: SelectionSnapshot, impact: CorrectionImpact) -> str:
    labels = state.get_labels(impact.original_decisions.index)
    changes = [
        f"{label} would be {Decision(new).label.lower()}, not {Decision(old).label.lower()}"
        for label, old, new in zip(labels, impact.original_decisions, impact.corrected_decisions, strict=True)
    ]
    suffix = "" if impact.is_unresolved else " It was left to stand."
    summary = format_list(changes, 3)
    return f"A correction changes the outcome of round {impact.round_number}: {summary}.{suffix}"


def format_free_place_notice(state: SelectionSnapshot) -> str:
    """Name the waitlist leaders who can take a free place, or return "" if there are none."""
    if not (state.is_finished and len(leaders := state.waitlist_leaders)):
        return ""
    if not state.can_accept_all_leaders:
        labels = format_list(state.get_labels(leaders))
        return f"A place is free, and {labels} are level for it. Choose one, and offer it to them."
    return f"A place is free. First on the waitlist: {state.get_display_names(leaders[:1])[0]}."


def compute_totals(state: SelectionSnapshot) -> dict[str, int | str]:
    """Return summary figures by label. The decision counts sum to the number of imported candidates."""
    counts = np.bincount(state.provisional_standing.table["decision"], minlength=len(Decision))
    actual_count, max_count = count_reassessments(state), state.candidate_count * len(state.rounds[1:])
    totals: dict[str, int | str] = {}
    if state.rules.places and state.setup.has_places:
        totals["Places"] = state.rules.places
    if budget := state.rules.budget:
        remaining = state.provisional_standing.get_remaining_limits(state.rules).budget
        totals |= {"Budget": format_number(budget, ",.10g"), "Not given": format_number(remaining, ",.10g")}
    totals["Candidates"] = state.candidate_count
    totals |= {decision.label: int(counts[decision]) for decision in Decision}
    if not state.rounds:
        totals["Not assessed yet"] = totals.pop(Decision.DEFERRED.label)
    if state.table.layout.excluded_row_count:
        totals["Other rows, left out"] = state.table.layout.excluded_row_count
    if max_count:
        totals["Reassessments"] = actual_count
        saved = format_number(max_count - actual_count)
        totals["Reassessments saved"] = f"{saved} (reassessing everyone takes {format_number(max_count)})"
    return totals


def describe_round(round_: Round) -> dict[str, str]:
    def format_threshold(value: float) -> str:
        return format_number(value, ".5f") if math.isfinite(value) else "none in this round"

    details = {
        "Method": METHOD_LABELS[round_.rules.method],
        "Overall score": "TOPSIS closeness to the best scores, from 0 to 1",
        "α, the threshold to accept": format_threshold(round_.alpha),
        "β, the threshold to reject": format_threshold(round_.beta),
    }
    if round_.decision_costs:
        costs = (format_number(cost, ".3f") for cost in round_.decision_costs)
        details["Decision cost"] = "accepted {}, deferred {}, rejected {}".format(*costs)
    return details


def format_pending_reviews(state: SelectionSnapshot) -> str:
    pairs = roster.get_review_pairs(state)
    if (names := pairs.loc[~pairs["returned"], "assessor"]).empty:
        return ""
    return f"Still awaited: {format_count(len(names), 'review')}, from {format_list(sorted(set(names)), 3)}."


def format_second_opinions(state: SelectionSnapshot) -> str:
    """List the proposal's borderline candidates with an available assessor each, or return "" if there are none."""
    if not state.proposal or (pairs := assign_second_opinions(state.proposal, roster.build_roster(state)).pairs).empty:
        return ""
    labels = state.get_labels(pd.Index(pairs["candidate"]))
    requests = [f"{label} ({assessor})" for label, assessor in zip(labels, pairs["assessor"], strict=True)]
    return f"Too close to call, with who should look next: {format_list(requests, 3)}."
