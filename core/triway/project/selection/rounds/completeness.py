"""Checks that a round has every score that it needs."""

from typing import Any

import numpy as np
import pandas as pd

from triway.common.errors import InputError
from triway.common.number_format import format_significant
from triway.common.text_format import format_list, format_quoted_list
from triway.project.selection.scores.conversion import convert_ratings
from triway.project.selection.snapshot import SelectionSnapshot
from triway.selection import Criterion


class MissingScoresError(InputError):
    """Some deferred candidates have no new score. The user can enter one or carry the previous one forward."""


class InvalidScoresError(InputError):
    """Some scores are out of range, or blank with no previous score to carry forward."""


def find_missing_scores(state: SelectionSnapshot) -> pd.DataFrame:
    """Return a (deferred candidate, criterion) mask of the scores that the current round still needs."""
    scores = state.scores.get_round_scores(state.current_round_number, state.deferred_ids, state.rules)
    return compute_missing_mask(state, scores)


def compute_missing_mask(state: SelectionSnapshot, scores: pd.DataFrame) -> pd.DataFrame:
    """Mask the required blanks in `scores`.

    An earlier criterion with no new score at all is not being reassessed, unless no criterion is required.
    """
    is_blank = scores.isna()
    is_new = [state.rules.get_criterion(name).first_round == state.current_round_number for name in scores.columns]
    is_required = ~is_blank.all().to_numpy() | np.array(is_new, dtype=bool)
    return is_blank & is_required if is_required.any() else is_blank


def check_scores_complete(state: SelectionSnapshot, *, carry_forward: bool) -> dict[int, list[str]]:
    """Raise if a score is invalid, or missing without `carry_forward`. Return the carried criteria by candidate."""
    candidate_ids = state.deferred_ids
    raw_values = state.scores.compute_values(state.current_round_number, candidate_ids, state.rules)
    values = state.scores.impute_blanks(raw_values, state.rules, state.standing.candidates)
    for criterion in state.rules.get_criteria(state.current_round_number):
        _check_assessor_scores(state, criterion)
        _check_values(state, criterion, values[criterion.name])
    if state.current_round_number == 1 or (state.rules.is_rank_only and not 0 < state.free_places < len(candidate_ids)):
        return {}
    missing = find_missing_scores(state) & raw_values.notna()
    missing = missing[missing.any(axis="columns")]
    if len(missing) and not carry_forward:
        criteria = format_quoted_list(missing.columns[missing.any()])
        raise MissingScoresError(f"There is no new score in {criteria} for {state.quote_labels(missing.index)}.")
    names = missing.columns.to_numpy()
    return {candidate_id: list(names[row]) for candidate_id, row in zip(missing.index, missing.to_numpy(), strict=True)}


def _check_values(state: SelectionSnapshot, criterion: Criterion, scores: pd.Series[float]) -> None:
    if len(blank_ids := scores.index[scores.isna()]):
        cells = [_describe_cell(state, candidate_id, criterion.name) for candidate_id in blank_ids[:5]]
        labels = format_list([*cells, *blank_ids[5:]], max_items=5)
        advice = "Fill them in, or choose a rule for blanks." if criterion.required is None else "Fill them in."
        raise InvalidScoresError(f'There is no "{criterion.name}" score for {labels}. {advice}')
    if len(invalid := scores[criterion.is_out_of_range(np.asarray(scores))]):
        cell, score = _describe_cell(state, invalid.index[0], criterion.name), format_significant(invalid.iloc[0])
        raise _create_range_error(f'"{criterion.name}" for {cell} is {score}', criterion)


def _check_assessor_scores(state: SelectionSnapshot, criterion: Criterion) -> None:
    """Check each assessor's score for `criterion`, since an average can hide one that is out of range."""
    reviews, name = state.scores.get_reviews(state.current_round_number), criterion.name
    if name in reviews and (is_invalid := criterion.is_out_of_range(reviews[name].to_numpy())).any():
        candidate_id, assessor, score = reviews.loc[is_invalid, ["candidate", "assessor", name]].iloc[0]
        label = state.quote_labels([candidate_id])
        raise _create_range_error(f'{assessor} gave {label} {format_significant(score)} for "{name}"', criterion)


def _create_range_error(subject: str, criterion: Criterion) -> InvalidScoresError:
    allowed_range = criterion.range_description
    return InvalidScoresError(f"{subject}, but it must be {allowed_range}. Correct the score or the range.")


def count_reassessments(state: SelectionSnapshot) -> int:
    """Count the candidates who got a new score, summed over the rounds after the first."""
    by_round = (state.scores.get_round_scores(r.number, r.values.index, r.rules) for r in state.rounds[1:])
    return sum(int(scores.notna().any(axis="columns").sum()) for scores in by_round)


def has_unscored_criterion(state: SelectionSnapshot) -> bool:
    """Return whether a criterion of the current round has no score yet, so that assessment is the next step."""
    values = state.scores.compute_values(state.current_round_number, state.deferred_ids, state.rules)
    return bool(values.isna().all().any())


def find_invalid_cells(state: SelectionSnapshot, column: str) -> dict[int, str]:
    """Return, by candidate ID, the imported text in criterion `column` that is not a valid score."""
    cells: dict[Any, Any] = {
        cell.row_id: cell.text for cell in state.table.unparsed_cells.itertuples() if cell.column == column
    }
    criterion = state.rules.get_criterion(column)
    if criterion.levels and column in state.table.frame:
        ratings = state.table.frame[column].dropna()
        cells |= ratings[convert_ratings(ratings, criterion).isna()].to_dict()
    return cells


def _describe_cell(state: SelectionSnapshot, candidate_id: int, column: str) -> str:
    label = state.quote_labels([candidate_id])
    if state.current_round_number > 1 or column not in state.table.frame or state.setup.is_blind:
        return label
    raw_text = find_invalid_cells(state, column).get(candidate_id)
    suffix = f' holds "{raw_text}"' if raw_text else ""
    return f"{label} (cell {state.table.get_cell_address(candidate_id, column)}{suffix})"
