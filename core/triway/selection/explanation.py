"""Per-criterion explanation of one candidate's result in a round."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import starmap

import numpy as np
import pandas as pd

from triway.common.arrays import FloatArray
from triway.selection.allocation.decisions import Decision
from triway.selection.rounds import Round
from triway.selection.scoring.criteria import Criterion
from triway.selection.scoring.scorer import CriterionScale

GRID_SIZE = 2000


class Obstacle(Enum):
    """A limit that caused a rejection."""

    RESERVE = auto()
    MIN_SCORE = auto()
    COST = auto()
    """The candidate's cost exceeds the budget that remains after those who rank higher."""
    FUNDING_STOP = auto()
    """The candidate's cost would fit, but that of one who ranks higher does not."""


@dataclass(frozen=True)
class Factor:
    criterion: Criterion
    score: float
    average: float
    effect: float
    """The change in overall score from having `score` instead of the round's `average`."""
    counterfactual_score: float | None
    """The nearest score that would have reached the adjacent decision, with all other scores unchanged."""


@dataclass(frozen=True)
class Explanation:
    round_number: int
    rank: int | None
    contender_count: int
    closeness: float
    proposed: Decision
    decided: Decision
    failed_criteria: tuple[Criterion, ...]
    adjacent_decision: Decision | None
    """The decision that the counterfactual scores lead to: the next better one, or the next worse if accepted."""
    factors: tuple[Factor, ...]
    obstacle: Obstacle | None

    @property
    def is_limited_by_score(self) -> bool:
        """False if a requirement, a reserve or a manual decision made the result worse than the overall score did."""
        return not (self.failed_criteria or self.obstacle is Obstacle.RESERVE or self.decided > self.proposed)


def explain_decision(round_: Round, row: int, earlier_rounds: Sequence[Round] = ()) -> Explanation:
    row_scores, averages = round_.values.iloc[row], round_.averages
    adjacent, target = _find_adjacent_decision(round_, row)
    rescore = round_.scorer.vary_criterion(row_scores.to_numpy(float)[:, None])

    def build_factor(index: int, criterion: Criterion) -> Factor:
        score, average = row_scores[criterion.name], averages[criterion.name]
        is_upward = round_.proposed[row] != Decision.ACCEPTED
        trials = _build_score_grid(round_.scale[criterion.name], round_.values[criterion.name], criterion)
        trials = trials[trials > score] if is_upward != criterion.lower_is_better else trials[trials < score][::-1]
        trials = trials[~criterion.fails_requirement(trials)]
        crossed = trials[rescore(index, trials) >= target if is_upward else rescore(index, trials) <= target]
        effect = round_.closeness[row] - rescore(index, np.array([average]))[0]
        return Factor(criterion, score, average, effect, float(crossed[0]) if len(crossed) else None)

    return Explanation(
        round_number=round_.number,
        rank=int(round_.ranks[row]) if round_.is_contending[row] else None,
        contender_count=int(round_.is_contending.sum()),
        closeness=float(round_.closeness[row]),
        proposed=Decision(round_.proposed[row]),
        decided=Decision(round_.decided[row]),
        failed_criteria=tuple(c for c in round_.criteria if round_.get_unmet_mask(c)[row]),
        adjacent_decision=adjacent,
        factors=tuple(sorted(starmap(build_factor, enumerate(round_.criteria)), key=lambda factor: -factor.effect)),
        obstacle=_find_obstacle(round_, row, earlier_rounds),
    )


def _remove_reserves(round_: Round, earlier_rounds: Sequence[Round]) -> Round:
    """Return `round_` with no reserves, and with the places and budget that reserves took in `earlier_rounds`."""
    places, budget = round_.places, round_.budget
    for earlier in earlier_rounds:
        costs = earlier.limits.costs[earlier.is_accepted_by_reserve]
        places, budget = places + len(costs), None if budget is None else budget + float(costs.sum())
    return replace(round_, reserved=(0,) * len(round_.reserved), places=places, budget=budget)


def _find_obstacle(round_: Round, row: int, earlier_rounds: Sequence[Round]) -> Obstacle | None:
    is_rejected = round_.is_contending & (round_.decided == Decision.REJECTED) & (round_.proposed == Decision.REJECTED)
    if round_.rules.is_rank_only:
        return None
    if not is_rejected[row]:
        is_overruled = round_.proposed[row] == Decision.DEFERRED and round_.decided[row] == Decision.REJECTED
        if not (round_.reserved and is_overruled and replace(round_, decided=round_.proposed).has_unresolved_tie):
            return None
        is_enough = _remove_reserves(round_, earlier_rounds).decide(round_.closeness)[row] == Decision.ACCEPTED
        return Obstacle.RESERVE if is_enough else None
    if round_.reserved and _remove_reserves(round_, earlier_rounds).decide(round_.closeness)[row] != Decision.REJECTED:
        return Obstacle.RESERVE
    if round_.closeness[row] < (round_.rules.min_score or 0):
        return Obstacle.MIN_SCORE
    is_higher = round_.closeness >= round_.closeness[row]
    remaining = round_.limits.deduct_accepted(is_higher & (round_.decided == Decision.ACCEPTED))
    if round_.costs is None or remaining.places < 1:
        return None
    if not remaining.is_feasible[row]:
        return Obstacle.COST
    is_blocked = (is_higher & is_rejected & ~remaining.is_feasible).any()
    stops_funding = not round_.rules.skips_unaffordable and Decision.DEFERRED not in round_.proposed
    return Obstacle.FUNDING_STOP if is_blocked and stops_funding else None


def _find_adjacent_decision(round_: Round, row: int) -> tuple[Decision | None, float]:
    """Return the decision adjacent to that of `row`, and the overall score of the nearest candidate who has it."""
    is_accepted = round_.proposed[row] == Decision.ACCEPTED
    is_beyond = round_.proposed > Decision.ACCEPTED if is_accepted else round_.proposed < round_.proposed[row]
    rows = np.flatnonzero(is_beyond & round_.is_contending)
    if not (round_.is_contending[row] and len(rows)):
        return None, math.nan
    nearest = rows[round_.closeness[rows].argmax() if is_accepted else round_.closeness[rows].argmin()]
    return Decision(round_.proposed[nearest]), float(round_.closeness[nearest])


def _build_score_grid(scale: CriterionScale, observed: pd.Series[float], criterion: Criterion) -> FloatArray:
    """Return rounded scores that span `scale`. They are integers if all `observed` scores are."""
    if scale.low == scale.high:
        return np.empty(0)
    is_integer = bool(criterion.levels) or observed.round().equals(observed)
    decimals = 0 if is_integer else 2 - math.ceil(math.log10(scale.high - scale.low))
    grid = np.unique(np.linspace(scale.low, scale.high, GRID_SIZE).round(max(decimals, 0)))
    return grid[(grid >= scale.low) & (grid <= scale.high)]
