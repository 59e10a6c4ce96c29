"""Builds the score grid's data frames from a selection snapshot."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from triway.common.censored_values import round_exact
from triway.project.selection.rounds import completeness
from triway.project.selection.scores.store import ORGANIZER
from triway.project.selection.snapshot import SelectionSnapshot
from triway.selection import Criterion, Decision
from triway.views.selection.panel import find_disagreements


@dataclass(frozen=True)
class ScoreGridData:
    """Frames indexed by candidate ID. All except `identities` have one column per criterion."""

    criteria: Sequence[Criterion]
    identities: pd.DataFrame
    current: pd.DataFrame
    previous: pd.DataFrame
    disagreement_mask: pd.DataFrame
    by_assessor: dict[str, pd.DataFrame]
    invalid_texts: dict[str, dict[int, str]]
    """Imported cell text that is not a valid score, by criterion name and candidate ID."""


def _get_criteria(state: SelectionSnapshot) -> list[Criterion]:
    """Return the current round's criteria, starting with those that are first scored in it."""
    round_number = state.current_round_number
    return sorted(state.rules.get_criteria(round_number), key=lambda criterion: criterion.first_round != round_number)


def get_assessor_scores(state: SelectionSnapshot, assessor: str, candidate_ids: pd.Index) -> pd.DataFrame:
    """Return `assessor`'s scores in the current round. For `ORGANIZER`, return all assessors' scores combined."""
    scorebook, round_number, rules = state.scores, state.current_round_number, state.rules
    scores = (
        scorebook.get_round_scores(round_number, candidate_ids, rules)
        if assessor == ORGANIZER
        else scorebook.get_sheet(round_number, assessor, candidate_ids, rules)
    )
    scores = scores[[c.name for c in _get_criteria(state)]]
    return (
        round_exact(scores, 2) if assessor == ORGANIZER and len(scorebook.get_assessors(round_number)) > 1 else scores
    )


def get_scores_by_assessor(state: SelectionSnapshot, candidate_ids: pd.Index) -> dict[str, pd.DataFrame]:
    names = state.scores.get_assessors(state.current_round_number)
    return {name: get_assessor_scores(state, name, candidate_ids) for name in names}


def load_grid_data(state: SelectionSnapshot, assessor: str, only_missing: bool) -> ScoreGridData:
    candidate_ids = state.get_candidates_by_decision(Decision.DEFERRED)
    if only_missing:
        candidate_ids = candidate_ids[completeness.find_missing_scores(state).any(axis="columns")]
    if state.setup.is_blind:
        candidate_ids = state.blind_codes.loc[candidate_ids].sort_values().index
    current = get_assessor_scores(state, assessor, candidate_ids)
    previous = state.scores.compute_values(state.current_round_number - 1, candidate_ids, state.rules)
    return ScoreGridData(
        criteria=_get_criteria(state),
        identities=state.get_identity_columns(candidate_ids, with_codes=state.uses_blind_codes),
        current=current,
        previous=previous.reindex(columns=current.columns).astype(float),
        disagreement_mask=find_disagreements(state, state.current_round_number, candidate_ids)[current.columns],
        by_assessor=get_scores_by_assessor(state, candidate_ids),
        invalid_texts={name: completeness.find_invalid_cells(state, name) for name in current.columns},
    )
