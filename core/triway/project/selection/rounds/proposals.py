"""Computing the next round, and keeping the stored proposal consistent with its inputs."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from triway.common.errors import InputError
from triway.common.text_format import format_count
from triway.project.selection.rounds.completeness import InvalidScoresError
from triway.project.selection.scores.requirements import check_requirements
from triway.project.selection.scores.store import ScoreStore
from triway.project.selection.snapshot import SelectionProject, SelectionSnapshot
from triway.selection import Decision, Round, Rules
from triway.selection.overrides import override_round
from triway.selection.standing import Standing
from triway.storage.events import Event
from triway.storage.records import Override, RoundState, StoredRound

OFFER_KEPT_NOTE = "They accepted an offer before the round was reopened."


def compute_round(scores: ScoreStore, rules: Rules, standing: Standing) -> Round:
    """Compute the round that follows `standing` from `scores`. Proposals, previews and verification all use it.

    With `rules.ties_equal_marks`, ties are restored if that changes a decision, or a rank in a finishing round.
    """
    round_ = _compute_round(scores, rules, standing, restores_ties=False)
    if not rules.ties_equal_marks or round_.standard_errors is None:
        return round_
    tied = _compute_round(scores, rules, standing, restores_ties=True)
    is_finishing = round_.is_last or Decision.DEFERRED not in round_.proposed
    changes_waitlist = is_finishing and not np.array_equal(tied.ranks, round_.ranks, equal_nan=True)
    return tied if changes_waitlist or not np.array_equal(tied.proposed, round_.proposed) else round_


def _compute_round(scores: ScoreStore, rules: Rules, standing: Standing, *, restores_ties: bool) -> Round:
    round_number, candidate_ids = len(standing.rounds) + 1, standing.next_round_candidates
    raw_values = scores.compute_values(round_number, candidate_ids, rules, restores_ties=restores_ties)
    entered_ids = standing.candidates
    if standing.joined_after is not None:
        entered_ids = entered_ids[standing.joined_after < round_number]
    values = scores.impute_blanks(raw_values, rules, entered_ids)
    is_deferred = candidate_ids.isin(standing.get_candidates(Decision.DEFERRED))
    if blank_count := int(values.isna().any(axis="columns")[is_deferred].sum()):
        raise InvalidScoresError(f"{format_count(blank_count, 'candidate has', 'candidates have')} a blank score.")
    errors, correlation = scores.compute_errors(round_number, candidate_ids, rules) or (None, None)
    requirements = check_requirements(scores, rules, round_number, candidate_ids)
    is_unmet = requirements.is_unmet if requirements else None
    round_ = standing.propose_next_round(rules, values, errors, correlation, is_unmet)
    if requirements and (disputed_mask := requirements.needs_ruling.loc[round_.values.index].to_numpy(bool)).any():
        round_ = replace(round_, disputed_mask=disputed_mask)
    imputed_mask = raw_values.isna().loc[round_.values.index].to_numpy()
    return replace(round_, imputed_mask=imputed_mask if imputed_mask.any() else None)


def compute_next_round(state: SelectionSnapshot) -> Round:
    state.setup.check_complete()
    return compute_round(state.scores, state.rules, state.standing)


def replay_round(state: SelectionSnapshot, round_index: int, scores: ScoreStore | None = None, **changes: Any) -> Round:
    """Recompute `state.rounds[round_index]` from its original standing, without overrides.

    `scores` defaults to the scores that the round used, and `changes` replace fields of its rules.
    """
    stored = state.stored_rounds[round_index]
    scores = scores or state.get_scores_as_of(stored.entry_id)
    return compute_round(scores, replace(stored.round.rules, **changes), state.get_standing_before(round_index))


def apply_overrides(state: SelectionSnapshot, round_: Round) -> Round:
    return with_override_records(round_, state.get_overrides(round_.number).values())


def with_override_records(round_: Round, overrides: Collection[Override]) -> Round:
    tie_losers = [o.candidate_id for o in overrides if o.is_tie_break and o.decision is Decision.REJECTED]
    return override_round(round_, {override.candidate_id: override.decision for override in overrides}, tie_losers)


def log_round(project: SelectionProject, event: Event, round_: Round) -> int:
    return project.log_event(event, {"round": round_.number, "counts": round_.decision_counts})


def store_proposal(project: SelectionProject, round_: Round, *, strict: bool = False) -> Round:
    """Store `round_` with its overrides. If they exceed the places, discard them, or raise if `strict`.

    Each accepted offer is kept by an override, which is never discarded.
    """
    holder_ids = _keep_accepted_offers(project, round_)
    try:
        round_ = apply_overrides(project.state, round_)
    except InputError:
        if strict:
            raise
        overrides = project.state.get_overrides(round_.number)
        lapsed = {key: override for key, override in overrides.items() if key not in holder_ids}
        _discard_overrides(project, lapsed.values(), Event.OVERRIDE_LAPSED)
        round_ = replace(round_, lapsed_mask=round_.values.index.isin(list(lapsed)))
        try:
            round_ = apply_overrides(project.state, round_)
        except InputError as error:
            labels = project.state.quote_labels(holder_ids)
            raise InputError(f"The offers that {labels} accepted could not be kept. {error}") from error
    _remove_proposal(project)
    project.put_records(StoredRound(log_round(project, Event.PROPOSED, round_), RoundState.PROPOSED, round_))
    return round_


def get_holder_decision(round_: Round) -> Decision:
    """Return the decision in `round_` that keeps the place of a candidate who accepted an offer."""
    return Decision.ACCEPTED if round_.can_accept else Decision.DEFERRED


def _keep_accepted_offers(project: SelectionProject, round_: Round) -> list[int]:
    """Store an override for each candidate in `round_` who accepted an offer, and return their IDs."""
    existing, decision = project.state.get_overrides(round_.number), get_holder_decision(round_)
    holder_ids = [key for key in project.state.offer_holder_ids if key in round_.values.index]
    for candidate_id in holder_ids:
        override = existing.get(candidate_id)
        if override is None or override.is_tie_break or override.decision is not decision:
            proposed = round_.proposed[round_.values.index == candidate_id].item()
            details = {"round": round_.number, "proposed": proposed, "decision": decision}
            entry_id = project.log_event(Event.OVERRIDDEN, details, row_id=candidate_id, note=OFFER_KEPT_NOTE)
            project.remove_records(*filter(None, [override]))
            project.put_records(Override(entry_id, round_.number, candidate_id, decision, is_tie_break=False))
    return holder_ids


def invalidate_proposal(project: SelectionProject) -> bool:
    """Remove the proposal and its tie-breaks after an input changed. Return whether there was a proposal."""
    discard_tie_breaks(project)
    return _remove_proposal(project)


def recompute_proposal(project: SelectionProject) -> None:
    """Store a new proposal, unless the round has blank scores or no deferred candidates."""
    if not project.state.deferred_ids.empty:
        with suppress(InvalidScoresError):
            store_proposal(project, compute_next_round(project.state))


def discard_tie_breaks(project: SelectionProject) -> None:
    overrides = project.state.get_overrides(project.state.current_round_number).values()
    _discard_overrides(project, [override for override in overrides if override.is_tie_break], Event.TIE_LAPSED)


def _discard_overrides(project: SelectionProject, overrides: Iterable[Override], event: Event) -> None:
    for override in overrides:
        project.log_event(event, {"round": override.round_number}, row_id=override.candidate_id)
        project.remove_records(override)


def _remove_proposal(project: SelectionProject) -> bool:
    proposals = [stored for stored in project.state.stored_rounds if not stored.is_confirmed]
    project.remove_records(*proposals)
    return bool(proposals)


def require_proposal(state: SelectionSnapshot) -> Round:
    if state.proposal is None:
        raise InputError("No round is proposed. Propose the next one, or reopen the last.")
    return state.proposal
