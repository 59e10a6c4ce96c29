"""Tests of assessors' marks against requirements, and the failures that the user must rule on."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from triway.project.selection.scores.store import ORGANIZER, ScoreStore
from triway.selection import Criterion, Rules
from triway.selection.panel.aggregation import combine_rounds


class RequirementResults(NamedTuple):
    """Each frame has a row per candidate and a column per criterion of the round."""

    marks: pd.DataFrame
    """The scores as given, with no allowance for leniency."""
    is_disputed: pd.DataFrame
    """Whether `marks` fail, although one assessor's mark or the score adjusted for leniency passes.

    A censored mark that may be on either side of the requirement counts as a disputed failure.
    """
    is_unmet: pd.DataFrame
    """Whether `marks` fail and, if that is disputed, the user has ruled so."""
    needs_ruling: pd.DataFrame


def check_requirements(
    scores: ScoreStore, rules: Rules, round_number: int, candidate_ids: pd.Index
) -> RequirementResults | None:
    """Test `candidate_ids` in round `round_number`. Return None if the round's own values decide every requirement."""
    required = [criterion for criterion in rules.get_criteria(round_number) if criterion.required is not None]
    if not (rules.pools_requirements and required):
        return None
    marks = scores.compute_values(round_number, candidate_ids, rules.unpooled)
    is_unknown = {
        criterion.name: criterion.is_requirement_unknown(marks[criterion.name].to_numpy()) for criterion in required
    }
    if not (any(map(scores.get_assessors, range(1, round_number + 1))) or any(map(np.any, is_unknown.values()))):
        return None
    adjusted = scores.compute_values(round_number, candidate_ids, rules)
    is_failed, is_disputed = (pd.DataFrame(False, marks.index, marks.columns) for _ in range(2))
    for criterion in required:
        alternatives = adjusted[criterion.name], _get_best_marks(scores, rules, round_number, candidate_ids, criterion)
        is_failed[criterion.name] = criterion.fails_requirement(marks[criterion.name].to_numpy())
        always_fails = np.all([criterion.fails_requirement(np.asarray(values)) for values in alternatives], axis=0)
        is_disputed[criterion.name] = (is_failed[criterion.name] & ~always_fails) | is_unknown[criterion.name]
    is_unmet, is_open = is_failed & ~is_disputed, is_disputed.copy()
    for ruling in scores.rulings.values():
        cell = ruling.candidate_id, ruling.criterion
        is_in_round = ruling.candidate_id in marks.index and ruling.criterion in marks
        if is_in_round and is_disputed.at[cell] and marks.at[cell] == ruling.mark:
            is_unmet.at[cell], is_open.at[cell] = not ruling.is_met, False
    is_open.loc[is_unmet.any(axis="columns")] = False  # No ruling would make them eligible.
    return RequirementResults(marks, is_disputed, is_unmet, is_open)


def _get_best_marks(
    scores: ScoreStore, rules: Rules, round_number: int, candidate_ids: pd.Index, criterion: Criterion
) -> pd.Series[float]:
    """Return the values of `criterion` if only each candidate's most favorable assessor counted in each round."""
    by_round, name = [], criterion.name
    for number in range(criterion.first_round, round_number + 1):
        marks = scores.get_column(number, ORGANIZER, name, candidate_ids)
        if name in (reviews := scores.get_reviews(number)):
            grouped = reviews.groupby("candidate")[name]
            marks = marks.fillna(grouped.min() if criterion.lower_is_better else grouped.max())
        by_round.append(
            marks.fillna(scores.get_round_scores(number, candidate_ids, rules.unpooled)[name]).to_frame(name)
        )
    return combine_rounds(by_round, rules.combine)[name]
