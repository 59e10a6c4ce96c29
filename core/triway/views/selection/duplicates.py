"""Comparison of the entries of a repeated candidate, from which the user chooses the one to keep."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import pandas as pd

from triway.common.errors import InputError
from triway.common.number_format import format_number
from triway.common.text_format import format_list
from triway.project.selection.rounds.proposals import compute_round, with_override_records
from triway.project.selection.snapshot import SelectionSnapshot
from triway.selection import Decision, Round
from triway.selection.standing import DecisionChange

MAX_PREVIEWED_ENTRIES = 5
"""Each preview computes a round, so a larger group of entries gets none."""


def are_entries_identical(state: SelectionSnapshot, candidate_ids: Sequence[int]) -> bool:
    """Return whether `candidate_ids` agree in every cell, score and decision, so that any of them may be kept."""
    row_ids = pd.Index(candidate_ids)
    decisions = state.provisional_standing.table["decision"]
    frames = state.table.frame.loc[row_ids], _get_scores(state, row_ids), decisions.loc[row_ids].to_frame()
    return all((frame.nunique(dropna=False) == 1).all() for frame in frames)


def describe_entries(state: SelectionSnapshot, candidate_ids: Sequence[int]) -> dict[str, str]:
    """Return, by display name, the scores and result of each of `candidate_ids`, and the effect of keeping only it."""
    row_ids, descriptions = pd.Index(candidate_ids), {}
    scores, current = _get_scores(state, row_ids), _preview_round(state, ())
    for candidate_id, name in zip(candidate_ids, state.get_display_names(row_ids), strict=True):
        sentences = [_format_scores(state, scores.T[candidate_id]), _format_result(state, current, candidate_id)]
        other_ids = [other_id for other_id in candidate_ids if other_id != candidate_id]
        if current and len(row_ids) <= MAX_PREVIEWED_ENTRIES and (preview := _preview_round(state, other_ids)):
            sentences.append(_format_effects(state, current, preview, candidate_id, other_ids))
        descriptions[name] = " ".join(filter(None, sentences))
    return descriptions


def _get_scores(state: SelectionSnapshot, row_ids: pd.Index) -> pd.DataFrame:
    if not state.rules.criteria:
        return pd.DataFrame(index=row_ids)
    return state.scores.compute_values(state.current_round_number, row_ids, state.rules)


def _preview_round(state: SelectionSnapshot, withdrawn_ids: Sequence[int]) -> Round | None:
    """Return the current round as it would be without `withdrawn_ids`, or None if it cannot be computed yet."""
    if state.proposal and not withdrawn_ids:
        return state.proposal
    standing, entry_id = state.standing, max(state.records.audit_log) + 1
    changes = (DecisionChange(entry_id, len(standing.rounds), key, Decision.WITHDRAWN) for key in withdrawn_ids)
    round_ = None
    with suppress(InputError):
        state.setup.check_complete()
        round_ = compute_round(state.scores, state.rules, replace(standing, changes=(*standing.changes, *changes)))
        overrides = state.get_overrides(round_.number).values()  # A withdrawal discards the tie-breaks among them.
        round_ = with_override_records(round_, [override for override in overrides if not override.is_tie_break])
    return round_


def _get_decisions(state: SelectionSnapshot, round_: Round) -> pd.Series[int]:
    """Return every candidate's decision if `round_` were confirmed."""
    decisions = pd.Series(state.standing.decisions, state.standing.candidates, copy=True)
    decisions.loc[round_.values.index] = round_.decided
    return decisions


def _format_scores(state: SelectionSnapshot, scores: pd.Series) -> str:
    texts = [
        f"{name} {state.rules.get_criterion(str(name)).format_score(score)}" for name, score in scores.dropna().items()
    ]
    return f"{', '.join(texts)}." if texts else "No scores yet."


def _format_result(state: SelectionSnapshot, round_: Round | None, candidate_id: int) -> str:
    if round_ is None or candidate_id not in round_.values.index:
        decision = state.get_decision(candidate_id)
        return "" if decision is Decision.DEFERRED else f"Already {decision.label.lower()}."
    row_mask = round_.values.index == candidate_id
    rank = f", rank {format_number(int(round_.ranks[row_mask][0]))}" if round_.is_contending[row_mask][0] else ""
    return f"Provisionally {Decision(round_.decided[row_mask][0]).label.lower()}{rank}."


def _format_effects(
    state: SelectionSnapshot, current: Round, preview: Round, kept_id: int, withdrawn_ids: Sequence[int]
) -> str:
    """Say what `preview` gives the person of `kept_id`, and name each other candidate whose decision it changes."""
    before, after = _get_decisions(state, current), _get_decisions(state, preview)
    best, kept = Decision(before[[kept_id, *withdrawn_ids]].min()), Decision(after[kept_id])
    changed_ids = before.index[before != after].difference([kept_id, *withdrawn_ids])
    effects = [
        f"{name} is {_format_change(Decision(before[key]), Decision(after[key]))}"
        for key, name in zip(changed_ids, state.get_display_names(changed_ids), strict=True)
    ]
    others = f"As a result, {format_list(effects)}." if effects else "Nobody else's result changes."
    return f"If this entry is kept, this person is {_format_change(best, kept)}. {others}"


def _format_change(before: Decision, after: Decision) -> str:
    if before is after:
        return after.label.lower()
    effect = {before: " (loses a place)", after: " (gains a place)"}.get(Decision.ACCEPTED, "")
    return f"{after.label.lower()} instead of {before.label.lower()}{effect}"
