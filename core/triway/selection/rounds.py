"""One selection round: its inputs, and the three-way split of its scores."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from triway.common.arrays import BoolArray, FloatArray, IndexArray
from triway.selection.allocation import constrained, cuts
from triway.selection.allocation.decisions import THREE_WAY_DECISIONS, Decision, DecisionArray
from triway.selection.allocation.limits import Limits
from triway.selection.allocation.probabilities import compute_probabilities
from triway.selection.rules import Method, Rules
from triway.selection.scoring.criteria import Criterion
from triway.selection.scoring.scorer import Scale, Scorer


@dataclass(frozen=True, eq=False)
class Round:
    """The inputs and decisions of one round. Every array has one entry per row of `values`."""

    number: int
    rules: Rules
    candidate_count: int
    """The number of candidates who had entered the selection."""
    places: int
    """The places open at the start of the round. With only a budget, the number of top candidates that it covered."""
    values: pd.DataFrame
    scale: Scale
    closeness: FloatArray
    """The overall scores that `scorer` computed from `values`."""
    is_eligible: BoolArray
    """Whether each candidate meets every requirement."""
    proposed: DecisionArray
    decided: DecisionArray
    """`proposed` with manual overrides applied."""
    imputed_mask: BoolArray | None = None
    """The scores that `rules.blanks` imputed, shape (candidates, criteria). None if there were none."""
    unmet_mask: BoolArray | None = None
    """The unmet requirements, shape (candidates, criteria). None if they follow from `values`."""
    disputed_mask: BoolArray | None = None
    """The requirements that count as met until the user rules on them, in the same shape. None if there are none."""
    lapsed_mask: BoolArray | None = None
    """The candidates whose overrides were discarded because they exceeded the limits. None if there were none."""
    standard_errors: FloatArray | None = None
    """The standard error of each overall score. None if the scores had no errors."""
    budget: float | None = None
    """The budget remaining at the start of the round."""
    costs: FloatArray | None = None
    """Each candidate's cost against the budget."""
    expected_places: int | None = None
    """The number of candidates that the total budget would cover at the mean cost."""
    reserved: tuple[int, ...] = ()
    """The number of places that each reserve needed at the start of the round."""
    members: BoolArray | None = None
    """Reserve membership, shape (candidates, reserves)."""

    @property
    def criteria(self) -> tuple[Criterion, ...]:
        return self.rules.get_criteria(self.number)

    @property
    def scorer(self) -> Scorer:
        return self.rules.scorer_type(self.criteria, self.scale)

    @property
    def is_last(self) -> bool:
        return self.rules.is_last_round(self.number)

    @property
    def can_accept(self) -> bool:
        """False before `rules.first_acceptance_round`."""
        return self.number >= self.rules.first_acceptance_round

    @property
    def capacity(self) -> int | None:
        """The number of candidates that the next round can reassess. None unless the method is planned."""
        if self.rules.method is not Method.PLANNED or self.is_last:
            return None
        return self.rules.compute_capacities(self.candidate_count, self.expected_places)[self.number - 1]

    @cached_property
    def averages(self) -> pd.Series[float]:
        return self.values.mean()

    @cached_property
    def is_contending(self) -> BoolArray:
        return self.is_eligible & (self.proposed < Decision.WITHDRAWN)

    @cached_property
    def order(self) -> IndexArray:
        return self.sort_rows(np.arange(len(self.closeness)))

    def sort_rows(self, rows: IndexArray) -> IndexArray:
        """Sort `rows` from best to worst, with candidates who are out of contention last."""
        return rows[np.lexsort((self.decided[rows], -self.closeness[rows], ~self.is_contending[rows]))]

    @cached_property
    def ranks(self) -> FloatArray:
        """Ranks from 1. Equal scores share a rank, and candidates out of contention have NaN."""
        ranks = pd.Series(self.closeness).where(self.is_contending).rank(method="min", ascending=False)
        return np.asarray(ranks, dtype=np.float64)

    @property
    def alpha(self) -> float:
        """The acceptance threshold: the fixed one, or else the lowest score proposed for acceptance, or infinity."""
        if self._fixed_thresholds:
            return self._fixed_thresholds[0]
        return float(self.closeness[self.proposed == Decision.ACCEPTED].min(initial=math.inf))

    @property
    def beta(self) -> float:
        """The rejection threshold: the fixed one, or else the highest score proposed for rejection, or -infinity."""
        if self._fixed_thresholds:
            return self._fixed_thresholds[1]
        return float(self.closeness[(self.proposed == Decision.REJECTED) & self.is_eligible].max(initial=-math.inf))

    @property
    def _fixed_thresholds(self) -> tuple[float, float] | None:
        if self.rules.method is not Method.LOSSES or self.is_last:
            return None
        return self.rules.thresholds or (self.rules.losses.alpha, self.rules.losses.beta)

    @property
    def decision_costs(self) -> tuple[float, float, float] | None:
        """The decision costs of the accepted, deferred and rejected regions. None unless the rules use losses."""
        if self.rules.method is not Method.LOSSES or self.rules.thresholds:
            return None
        return self.rules.losses.compute_costs(*(self.closeness[self.decided == d] for d in THREE_WAY_DECISIONS))

    @property
    def remaining_places(self) -> int:
        return max(self.places - self.count_candidates(Decision.ACCEPTED), 0)

    @cached_property
    def limits(self) -> Limits:
        """The resources available at the start of the round."""
        places = None if self.rules.places is None else self.places
        limits = Limits.create(len(self.closeness), places, self.budget, self.reserved, self.costs, self.members)
        return replace(limits, skips_unaffordable=self.rules.skips_unaffordable, min_score=self.rules.min_score)

    @property
    def remaining_limits(self) -> Limits:
        """The resources available after this round's acceptances."""
        return self.limits.deduct_accepted(self.decided == Decision.ACCEPTED)

    @cached_property
    def probabilities(self) -> FloatArray | None:
        """Each candidate's probability of a place if the true scores were known, regardless of the decisions."""
        if self.standard_errors is None:
            return None
        values, rows = np.zeros(len(self.closeness)), self.is_contending
        limits = self.limits.restrict_to(rows)
        values[rows] = compute_probabilities(self.closeness[rows], self.standard_errors[rows], limits)
        return values

    @cached_property
    def is_accepted_by_reserve(self) -> BoolArray:
        """Whether each candidate was accepted only because of a reserved place."""
        mask, rows = np.zeros(len(self.closeness), dtype=bool), self.is_contending
        if self.rules.reserves:
            accepted, limits = self.decided[rows] == Decision.ACCEPTED, self.limits.restrict_to(rows)
            mask[rows] = constrained.find_accepted_by_reserve(accepted, self.closeness[rows], limits)
        return mask

    @cached_property
    def is_rejected_for_cost(self) -> BoolArray:
        """Whether each candidate was rejected for their cost while one with a lower score was kept."""
        is_kept = (np.maximum(self.decided, self.proposed) < Decision.REJECTED) & ~self.is_accepted_by_reserve
        is_rejected = self.is_contending & (self.decided == Decision.REJECTED) & (self.proposed != Decision.ACCEPTED)
        mask: BoolArray = is_rejected & (self.limits.costs > self.remaining_limits.budget)
        return mask & (self.closeness > float(self.closeness[is_kept].min(initial=math.inf)))

    @property
    def has_unresolved_tie(self) -> bool:
        """Whether the only remaining decision is among candidates with equal scores."""
        rows = self.decided == Decision.DEFERRED
        if not (self.can_accept and len(deferred := self.closeness[rows])):
            return False
        if self.rules.is_rank_only:
            return bool(deferred.min() == deferred.max())
        decisions = constrained.allocate_final_round(deferred, self.remaining_limits.restrict_to(rows)).decisions
        return self.is_last or bool((decisions == Decision.DEFERRED).all())

    def get_unmet_mask(self, criterion: Criterion) -> BoolArray:
        """Return a mask of the candidates who do not meet the requirement of `criterion`."""
        if self.unmet_mask is None:
            return criterion.fails_requirement(self.values[criterion.name].to_numpy())
        return self.unmet_mask[:, self.criteria.index(criterion)]

    def get_candidates(self, decision: Decision) -> pd.Index:
        return self.values.index.take(np.flatnonzero(self.decided == decision))

    def count_candidates(self, decision: Decision) -> int:
        return int(np.count_nonzero(self.decided == decision))

    @property
    def decision_counts(self) -> list[int]:
        """The numbers of accepted, deferred and rejected candidates."""
        return [self.count_candidates(decision) for decision in THREE_WAY_DECISIONS]

    def decide(self, scores: FloatArray) -> DecisionArray:
        """Apply the method to `scores`, which are this round's overall scores or hypothetical ones."""
        if self.rules.is_rank_only:
            decisions = self._decide_by_rank(scores, self.is_contending, self.places, self.capacity)
        else:
            decisions = np.empty_like(self.proposed)
            decisions[self.is_contending] = self._decide_within_limits(scores)
        excluded = np.flatnonzero(~self.is_contending)
        decisions[excluded] = np.maximum(self.proposed[excluded], Decision.REJECTED)
        return decisions

    def _decide_by_rank(self, scores: FloatArray, rows: BoolArray, places: int, capacity: int | None) -> DecisionArray:
        """Cut the ranking of the candidates in the mask `rows`, and apply those cuts to all `scores`."""
        ranked = scores[rows]
        ranked.sort()
        ranked = ranked[::-1]
        if self.is_last or not 0 < places < len(ranked):
            cut = cuts.find_final_cut(ranked, places)
        elif self._fixed_thresholds:
            cut = cuts.find_threshold_cut(ranked, *self._fixed_thresholds)
        elif capacity is not None:
            cut = cuts.find_band_cut(ranked, places, capacity, self._sort_errors(scores, rows))
        else:
            cut = cuts.find_published_cut(ranked, places)
        cut = cuts.clamp_cut(cut, ranked, places)
        if not self.can_accept:
            cut = cuts.find_shortlist_cut(ranked, cut.kept_count if capacity is None else max(capacity, places))
        return cuts.apply_cut(cut, ranked, scores)

    def _sort_errors(self, scores: FloatArray, rows: BoolArray) -> FloatArray | None:
        if self.standard_errors is None or not (errors := self.standard_errors[rows]).any():
            return None
        return errors[np.lexsort((errors, -scores[rows]))]

    def _decide_within_limits(self, all_scores: FloatArray) -> DecisionArray:
        """Decide for the contending candidates: cut where `limits` run out, then adjust the result to satisfy them."""
        scores, limits = all_scores[self.is_contending], self.limits.restrict_to(self.is_contending)
        if self.is_last:
            return constrained.allocate_final_round(scores, limits).decisions
        places = max(constrained.count_leading_funded(scores, limits), 1)
        feasible = self.is_contending & self.limits.is_relevant
        desired = self._decide_by_rank(all_scores, feasible, places, self.capacity)[self.is_contending]
        if Decision.DEFERRED in desired:
            contenders = constrained.find_reserve_contenders(scores, limits, desired == Decision.ACCEPTED)
            if self.capacity and (extra_count := np.count_nonzero(contenders & (desired == Decision.REJECTED))):
                capacity = max(self.capacity - int(extra_count), 2)
                desired = self._decide_by_rank(all_scores, feasible, places, capacity)[self.is_contending]
            desired[contenders & (desired == Decision.REJECTED)] = Decision.DEFERRED
        accept_limits = None if self.can_accept else limits
        decisions = constrained.allocate_intermediate_round(desired, scores, limits, accept_limits)
        is_stalled = self.rules.last_round is None and self.can_accept and (decisions == Decision.DEFERRED).all()
        return constrained.allocate_final_round(scores, limits).decisions if is_stalled else decisions
