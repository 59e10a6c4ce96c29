"""Scoring of the undecided candidates and construction of a proposed round."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd

from triway.common.arrays import BoolArray, FloatArray
from triway.common.errors import InputError
from triway.selection.allocation import constrained
from triway.selection.allocation.decisions import Decision
from triway.selection.allocation.limits import Limits
from triway.selection.rounds import Round
from triway.selection.rules import Rules
from triway.selection.scoring.scorer import to_score_matrix
from triway.selection.scoring.validation import check_scores

MIN_SCORE_RANGE = 1e-140
"""Below this range, squared differences underflow."""


def propose_round(
    rules: Rules,
    values: pd.DataFrame,
    *,
    candidate_count: int,
    places: int,
    previous: Round | None = None,
    withdrawn: BoolArray | None = None,
    errors: pd.DataFrame | None = None,
    correlation: pd.DataFrame | None = None,
    limits: Limits | None = None,
    expected_places: int | None = None,
    is_unmet: pd.DataFrame | None = None,
) -> Round:
    """Propose the round after `previous`. `values` must have a score for every criterion of that round.

    Candidates in the mask `withdrawn` still count toward the scale, so that no other score changes. `errors` are the
    standard errors of `values`, NaN if exact, and `correlation` is between the criteria's errors. Rules with a budget
    or reserves need `limits`, restricted to the same candidates. `is_unmet` replaces the test of `values` against the
    requirements.
    """
    round_number = previous.number + 1 if previous else 1
    criteria = rules.get_criteria(round_number)
    if not any(c.weight for c in criteria):
        raise InputError(f"Round {round_number} needs at least one criterion with a weight above zero.")
    values = values[[c.name for c in criteria]]
    scores, previous_scale = to_score_matrix(values), previous.scale if previous else {}
    with np.errstate(invalid="ignore", over="ignore"):
        scale = rules.scorer_type.fit_scale(scores, criteria, previous_scale if rules.has_fixed_scale else None)
    for name, entry in scale.items():
        if not all(map(math.isfinite, entry)):  # NaN propagates to the scale, so `values` need no scan otherwise.
            check_scores(values, criteria)
            raise InputError(f'The scores for "{name}" are too large. Divide them by a power of ten.')
        if 0 < entry.high - entry.low < MIN_SCORE_RANGE:
            raise InputError(f'The scores for "{name}" are too small. Multiply them by a power of ten.')

    unmet_mask = None if is_unmet is None else is_unmet.loc[values.index, values.columns].to_numpy(bool)
    eligible = np.ones(len(values), dtype=bool) if unmet_mask is None else np.logical_not(unmet_mask.any(axis=1))
    for criterion, column in zip(criteria, scores, strict=True):
        if criterion.required is not None and unmet_mask is None:
            eligible &= ~criterion.fails_requirement(column)
    undecided = np.full(len(values), Decision.DEFERRED, dtype=np.int8)
    if withdrawn is not None:
        undecided[withdrawn] = Decision.WITHDRAWN
    round_ = Round(
        number=round_number,
        rules=rules,
        candidate_count=candidate_count,
        places=places,
        values=values,
        scale=scale,
        closeness=rules.scorer_type(criteria, scale).compute_overall(scores),
        is_eligible=eligible,
        proposed=undecided,
        decided=undecided,
        unmet_mask=unmet_mask,
    )
    if errors is not None:
        round_ = replace(round_, standard_errors=_propagate_errors(round_, errors, correlation))
    if limits is not None:
        round_ = _apply_limits(round_, limits, expected_places)
    proposed = round_.decide(round_.closeness)
    return replace(round_, proposed=proposed, decided=proposed)


def _propagate_errors(round_: Round, errors: pd.DataFrame, correlation: pd.DataFrame | None) -> FloatArray:
    names = round_.values.columns
    error_matrix = to_score_matrix(errors.reindex(index=round_.values.index, columns=names).fillna(0))
    if not (np.isfinite(error_matrix) & (error_matrix >= 0)).all():
        raise InputError("Every standard error in errors must be finite and zero or more.")
    frame = pd.DataFrame() if correlation is None else correlation
    matrix = np.where(np.eye(len(names)), 1.0, frame.reindex(index=names, columns=names).fillna(0).to_numpy(float))
    return round_.scorer.propagate_errors(to_score_matrix(round_.values), error_matrix, matrix)


def _apply_limits(round_: Round, limits: Limits, expected_places: int | None) -> Round:
    if round_.rules.reserves:
        round_ = replace(round_, reserved=tuple(limits.reserved.tolist()), members=limits.members)
    if round_.rules.budget is not None:
        round_ = replace(round_, budget=limits.budget, costs=limits.costs, expected_places=expected_places)
    if round_.rules.places is None:
        rows = round_.is_contending
        places = constrained.count_leading_funded(round_.closeness[rows], limits.restrict_to(rows))
        round_ = replace(round_, places=places)
    return round_
