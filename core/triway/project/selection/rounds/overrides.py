"""Manual decisions: overriding a proposal and breaking a tie."""

import hashlib
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from triway.common.errors import InputError
from triway.project.project import require_reason
from triway.project.selection.rounds.proposals import (
    discard_tie_breaks,
    get_holder_decision,
    require_proposal,
    store_proposal,
    with_override_records,
)
from triway.project.selection.snapshot import SelectionProject, SelectionSnapshot
from triway.selection import Decision, Round, ties
from triway.storage.events import Event
from triway.storage.records import Override


def override_decision(
    project: SelectionProject, candidate_ids: int | list[int], decision: Decision | None, reason: str
) -> None:
    """Override the proposal for `candidate_ids` with `decision`. None restores the proposed decision.

    This ends an accepted offer, unless `decision` keeps the place.
    """
    state = project.state
    proposal = require_proposal(state)
    proposed, existing = pd.Series(proposal.proposed, proposal.values.index), state.get_overrides(proposal.number)
    with project.transaction():
        for candidate_id in dict.fromkeys(np.ravel(candidate_ids).tolist()):
            if candidate_id not in proposed.index or state.get_decision(candidate_id) is Decision.WITHDRAWN:
                raise InputError(f"{state.quote_labels([candidate_id])} is not in round {proposal.number}.")
            details = {"round": proposal.number, "proposed": proposed[candidate_id], "decision": decision}
            entry_id = project.log_event(Event.OVERRIDDEN, details, row_id=candidate_id, note=require_reason(reason))
            project.remove_records(*filter(None, [existing.get(candidate_id)]))
            if candidate_id in state.offer_holder_ids and decision is not get_holder_decision(proposal):
                project.log_event(Event.OFFER_ENDED, row_id=candidate_id, note=reason)
                project.remove_records(state.records.offers[candidate_id])
            if decision is not None:
                project.put_records(Override(entry_id, proposal.number, candidate_id, decision, is_tie_break=False))
        if _changes_tie(proposal, existing, project.state.get_overrides(proposal.number)):
            discard_tie_breaks(project)
        store_proposal(project, proposal, strict=True)


def preview_override(state: SelectionSnapshot, candidate_ids: Collection[int], decision: Decision | None) -> Round:
    """Return the proposal that `override_decision` would store for `candidate_ids` and `decision`."""
    proposal = require_proposal(state)
    existing = state.get_overrides(proposal.number)
    overrides = {key: override for key, override in existing.items() if key not in candidate_ids}
    if decision is not None:
        overrides |= {key: Override(0, proposal.number, key, decision, is_tie_break=False) for key in candidate_ids}
    keeps_tie_breaks = not _changes_tie(proposal, existing, overrides)
    return with_override_records(proposal, [o for o in overrides.values() if keeps_tie_breaks or not o.is_tie_break])


def _changes_tie(proposal: Round, before: Mapping[int, Override], after: Mapping[int, Override]) -> bool:
    """Return whether, ignoring tie-breaks, `before` and `after` leave different deferred candidates or places."""
    old, new = (
        with_override_records(proposal, [override for override in overrides.values() if not override.is_tie_break])
        for overrides in (before, after)
    )
    is_same_tie = old.get_candidates(Decision.DEFERRED).equals(new.get_candidates(Decision.DEFERRED))
    return not is_same_tie or old.remaining_places != new.remaining_places


def break_tie_manually(project: SelectionProject, winners: Collection[int], reason: str) -> None:
    proposal = require_proposal(project.state)
    tied = ties.get_tied_candidates(proposal)
    ties.check_winners(proposal, winners, project.state.get_labels(tied))
    _record_tie_break(project, winners, tied.difference(list(winners)), {}, require_reason(reason))


def break_tie_by_criterion(project: SelectionProject, criterion_name: str) -> None:
    """Accept the tied candidates who score best on `criterion_name`. A smaller tie may remain."""
    proposal = require_proposal(project.state)
    criterion = replace(proposal.rules, criteria=proposal.criteria).get_criterion(criterion_name)
    winners, losers = ties.break_by_criterion(proposal, criterion)
    if winners.empty and losers.empty:
        raise InputError(f'The tied candidates have the same "{criterion_name}" too. Choose another way.')
    _record_tie_break(project, winners, losers, {"criterion": criterion_name})


def break_tie_by_lottery(project: SelectionProject) -> None:
    """Break the tie at random. The seed is fixed per project and round, so a repeated draw gives the same result."""
    state = project.state
    proposal = require_proposal(state)
    tied = ties.get_tied_candidates(proposal)
    seed = hashlib.sha256(f"{state.metadata.token} {state.current_round_number}".encode()).hexdigest()[:8]
    tickets = state.table.rows.loc[tied, "ticket"].tolist()
    winners, losers = ties.break_by_lottery(proposal, tickets, seed)
    _record_tie_break(project, winners, losers, {"seed": seed, "tickets": tickets})


def _record_tie_break(
    project: SelectionProject, winners: Collection[int], losers: pd.Index, details: dict[str, Any], reason: str = ""
) -> None:
    proposal = require_proposal(project.state)
    round_number, existing = proposal.number, project.state.get_overrides(proposal.number)
    with project.transaction():
        project.log_event(Event.TIE_SETTLED, {"round": round_number, **details})
        details.pop("tickets", None)
        for candidate_ids, decision in ((winners, Decision.ACCEPTED), (losers, Decision.REJECTED)):
            entry_details = {"round": round_number, "decision": decision, **details}
            for candidate_id in candidate_ids:
                entry_id = project.log_event(Event.TIE_DECIDED, entry_details, row_id=candidate_id, note=reason)
                project.remove_records(*filter(None, [existing.get(candidate_id)]))
                project.put_records(Override(entry_id, round_number, int(candidate_id), decision, is_tie_break=True))
        store_proposal(project, proposal, strict=True)
