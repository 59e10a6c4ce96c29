"""The effect of score corrections on rounds that are already confirmed."""

from contextlib import suppress
from typing import NamedTuple

import pandas as pd

from triway.common.errors import InputError
from triway.project.selection.rounds.proposals import apply_overrides, replay_round
from triway.project.selection.snapshot import SelectionSnapshot
from triway.selection import Decision, Round


class CorrectionImpact(NamedTuple):
    """A confirmed round whose decisions would change with the corrected scores."""

    round_number: int
    original_decisions: pd.Series[int]
    corrected_decisions: pd.Series[int]
    """Indexed by the IDs of the affected candidates, as is `original_decisions`."""
    is_unresolved: bool
    """Whether the user has not yet chosen to uphold the round."""


def compute_corrected_rounds(state: SelectionSnapshot) -> list[Round]:
    """Return each round replayed with the current scores, or the stored object if no later score applies to it."""
    rounds = state.rounds
    for round_index, stored in enumerate(state.stored_rounds):
        later_records = (record for record in state.records.scores.values() if record.entry_id > stored.entry_id)
        if any(record.round_number <= stored.round.number for record in later_records):
            with suppress(InputError):  # Overrides that exceed the places are skipped.
                rounds[round_index] = replay_round(state, round_index, state.scores)
                rounds[round_index] = apply_overrides(state, rounds[round_index])
    return rounds


def find_correction_impacts(state: SelectionSnapshot) -> list[CorrectionImpact]:
    impacts = []
    for stored, corrected in zip(state.standing.rounds, compute_corrected_rounds(state), strict=False):
        if corrected is not stored:
            original = pd.Series(stored.decided, stored.values.index)
            revised = pd.Series(corrected.decided, corrected.values.index)
            revised = revised.reindex(original.index, fill_value=Decision.WITHDRAWN)
            if (is_changed := original != revised).any():
                is_unresolved = _has_unresolved_correction(state, stored.number)
                impacts.append(
                    CorrectionImpact(stored.number, original[is_changed], revised[is_changed], is_unresolved)
                )
    return impacts


def _has_unresolved_correction(state: SelectionSnapshot, round_number: int) -> bool:
    """Return whether a score that round `round_number` uses was corrected since that round was last upheld."""
    upheld_ids = (key for key, upheld in state.records.upheld_rounds.items() if upheld.round_number == round_number)
    corrected_ids = (key for key, record in state.records.corrections.items() if record.round_number <= round_number)
    return max(upheld_ids, default=0) < max(corrected_ids, default=0)


def find_correction_impact(state: SelectionSnapshot) -> CorrectionImpact | None:
    """Return the impact to act on: the earliest that is unresolved, or else the earliest."""
    return min(find_correction_impacts(state), key=lambda impact: not impact.is_unresolved, default=None)


def require_resolved_corrections(state: SelectionSnapshot) -> None:
    """Raise `InputError` while a correction is unresolved, so that no disputed result is sent to candidates."""
    if (impact := find_correction_impact(state)) and impact.is_unresolved:
        raise InputError(
            f"A correction changes round {impact.round_number}. Reopen that round, or let it stand, first."
        )
