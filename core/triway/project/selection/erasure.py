"""Erasure of one candidate, or of all unsuccessful candidates."""

import pandas as pd

from triway.common.errors import InputError
from triway.project.erasure import erase_rows
from triway.project.selection.pool import get_decision_columns
from triway.project.selection.rounds.candidates import withdraw_candidate
from triway.project.selection.snapshot import SelectionProject, SelectionSnapshot
from triway.selection import Decision


def erase_candidate(project: SelectionProject, candidate_id: int) -> None:
    """Erase the personal data of `candidate_id`. Scores stay, anonymized, so that the rounds still verify."""
    with project.transaction(erasing=True):
        if candidate_id in project.state.deferred_ids.difference(project.state.offer_holder_ids):
            withdraw_candidate(project, candidate_id)  # An erased candidate cannot be sent an offer.
        erase_rows(
            project, _find_own_entries(project.state, candidate_id), kept_columns=_get_retained_columns(project.state)
        )


def _find_own_entries(state: SelectionSnapshot, candidate_id: int) -> pd.Index:
    """Return `candidate_id` and the entries that were withdrawn as its duplicates."""
    duplicate_ids = (key for key, kept_id in state.kept_ids_by_duplicate.items() if kept_id == candidate_id)
    return pd.Index([candidate_id, *duplicate_ids], dtype=int)


def get_unsuccessful_candidates(state: SelectionSnapshot) -> pd.Index:
    """Return the IDs of the candidates who are neither accepted nor erased, including the waitlist."""
    if not state.is_finished:
        raise InputError("The selection is not finished. Confirm the last round before erasing the unsuccessful.")
    accepted_ids = state.get_candidates_by_decision(Decision.ACCEPTED)
    candidate_ids = state.table.rows.query("not erased").index.difference(accepted_ids)
    if candidate_ids.empty:
        raise InputError("Nobody is left to erase: every candidate is accepted or already erased.")
    return candidate_ids


def erase_unsuccessful(project: SelectionProject) -> int:
    candidate_ids = get_unsuccessful_candidates(project.state)
    with project.transaction(erasing=True):
        erase_rows(project, candidate_ids, kept_columns=_get_retained_columns(project.state), in_bulk=True)
    return len(candidate_ids)


def _get_retained_columns(state: SelectionSnapshot) -> set[str]:
    all_rules = state.rules, *(round_.rules for round_ in state.rounds)
    return {name for rules in all_rules for name in get_decision_columns(rules)}
