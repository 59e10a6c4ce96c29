"""The cumulative state of all candidates after rounds, withdrawals and offers, and the proposal of the next round."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from triway.common.arrays import BoolArray, FloatArray, IndexArray
from triway.common.errors import InputError
from triway.common.number_format import format_number
from triway.common.text_format import format_quoted_list
from triway.selection.allocation.decisions import Decision, DecisionArray
from triway.selection.allocation.limits import Limits
from triway.selection.proposal import propose_round
from triway.selection.rounds import Round
from triway.selection.rules import Rules


class DecisionChange(NamedTuple):
    """A decision changed between rounds: a withdrawal, the offer of a freed place, or a reinstatement."""

    entry_id: int
    after_round: int
    candidate_id: int
    """The candidate's index in `Standing.candidates`."""
    decision: Decision


@dataclass(frozen=True, eq=False)
class Standing:
    """The state of all `candidates`, with one entry for each in every array. Before round 1 all are deferred."""

    candidates: pd.Index
    rounds: tuple[Round, ...] = ()
    changes: tuple[DecisionChange, ...] = ()
    joined_after: IndexArray | None = None
    """The number of rounds completed when each candidate entered. One who entered after `rounds` is not yet active."""
    costs: FloatArray | None = None
    """Each candidate's cost against the budget."""
    members: BoolArray | None = None
    """Reserve membership, shape (candidates, reserves), in the order of `Rules.reserves`."""

    def _get_entered_mask(self, round_number: int) -> BoolArray:
        """Return a mask of the candidates who entered in time for `round_number`."""
        if self.joined_after is None:
            return np.ones(len(self.candidates), dtype=bool)
        return self.joined_after < round_number

    @cached_property
    def _has_entered(self) -> BoolArray:
        return self._get_entered_mask(len(self.rounds) + 1)

    @cached_property
    def _round_indices(self) -> list[IndexArray]:
        return [self.candidates.get_indexer(round_.values.index) for round_ in self.rounds]

    @cached_property
    def merit_decisions(self) -> DecisionArray:
        """The decision that each candidate would have if they had not withdrawn."""
        decisions = np.full(len(self.candidates), Decision.DEFERRED, dtype=np.int8)
        for round_, ids in zip(self.rounds, self._round_indices, strict=True):
            decisions[(decisions == Decision.DEFERRED) & self._get_entered_mask(round_.number)] = Decision.WITHDRAWN
            decisions[ids] = round_.decided
            for change in self.changes:
                if change.after_round == round_.number and change.decision != Decision.WITHDRAWN:
                    decisions[change.candidate_id] = change.decision
        return decisions

    @cached_property
    def decisions(self) -> DecisionArray:
        decisions = self.merit_decisions.copy()
        decisions[[c.candidate_id for c in self.changes if c.decision == Decision.WITHDRAWN]] = Decision.WITHDRAWN
        return decisions

    @cached_property
    def table(self) -> pd.DataFrame:
        """Each candidate's `decision` and last `round`, with their `closeness` and `eligible` flag in that round."""
        last_round, closeness = np.zeros(len(self.candidates), dtype=int), np.full(len(self.candidates), np.nan)
        eligible = np.ones(len(self.candidates), dtype=bool)
        for round_, ids in zip(self.rounds, self._round_indices, strict=True):
            last_round[ids], closeness[ids], eligible[ids] = round_.number, round_.closeness, round_.is_eligible
        columns = {"decision": self.decisions, "round": last_round, "closeness": closeness, "eligible": eligible}
        return pd.DataFrame(columns, self.candidates)

    def get_candidates(self, decision: Decision) -> pd.Index:
        return self.candidates.take(np.flatnonzero(self.decisions == decision))

    def get_remaining_limits(self, rules: Rules) -> Limits:
        """Return the places, budget and reserved places of `rules` that remain after all acceptances."""
        costs, members = None if rules.budget is None else self.costs, self.members if rules.reserves else None
        if rules.budget is not None and costs is None:
            raise InputError(f'The budget needs each candidate\'s "{rules.cost}".')
        shape = len(self.candidates), len(rules.reserves)
        if rules.reserves and (members is None or members.shape != shape):
            raise InputError(f"Reserved places require members of shape (candidates, reserves) = {shape}.")
        reserved = tuple(reserve.count for reserve in rules.reserves)
        initial = Limits.create(len(self.candidates), rules.places, rules.budget, reserved, costs, members)
        initial = replace(initial, skips_unaffordable=rules.skips_unaffordable)
        return initial.deduct_accepted(self.decisions == Decision.ACCEPTED)

    def count_free_places(self, rules: Rules) -> int:
        """Count the unfilled places or, with only a budget, the unaccepted. `find_offer_blocker` checks costs."""
        return (rules.places or len(self.candidates)) - int(np.count_nonzero(self.decisions == Decision.ACCEPTED))

    def find_offer_blocker(self, rules: Rules, candidate_id: int, excluded_ids: Collection[int] = ()) -> str | None:
        """Return the reason why `candidate_id` cannot be offered a place now, or None.

        Places and budget are held for a reserve while a deferred or waitlisted member outside `excluded_ids` fits them.
        """
        remaining = self.get_remaining_limits(rules)
        if remaining.places < 1:
            return "No place is free."
        if not remaining.is_feasible[candidate_id]:
            cost, budget = (format_number(x, ",.10g") for x in (remaining.costs[candidate_id], remaining.budget))
            return f"They need {cost}, and {budget} of the budget is left."
        if remaining.reserved.any():
            is_open = (self.decisions == Decision.DEFERRED) | (self.decisions == Decision.REJECTED)
            others = np.flatnonzero(is_open & self._has_entered & self.table["eligible"].to_numpy())
            others = np.setdiff1d(others, [candidate_id, *excluded_ids])
            min_shortfall = remaining.compute_shortfall(np.append(others, candidate_id))
            if remaining.deduct_accepted([candidate_id]).compute_shortfall(others) > min_shortfall:
                return "What is free is needed for a reserved place."
        return None

    def find_next_on_waitlist(self, rules: Rules, excluded_ids: Collection[int] = ()) -> pd.Index:
        """Return the best waitlisted candidate who can be offered a place now, or several if they are tied."""
        waitlist, remaining = self.rank_waitlist(excluded_ids), self.get_remaining_limits(rules)
        ids = self.candidates.get_indexer(waitlist.index)
        ranks, keep = waitlist.to_numpy(), remaining.is_feasible[ids]
        if not remaining.skips_unaffordable and not keep.all():
            keep &= (ranks <= ranks[~keep][0]) | remaining.members[ids][:, remaining.reserved > 0].any(axis=1)
        ranks, ids = ranks[keep], ids[keep]
        while len(ids) and remaining.reserved.any() and self.find_offer_blocker(rules, ids[0], excluded_ids):
            is_dominated = (remaining.members[ids] <= remaining.members[ids[0]]).all(axis=1)
            keep = ~(is_dominated & (remaining.costs[ids] >= remaining.costs[ids[0]]))
            ranks, ids = ranks[keep], ids[keep]
        first = ids[ranks == ranks[:1]].tolist() if len(ids) else []
        return self.candidates.take(
            [i for i in first if not (remaining.reserved.any() and self.find_offer_blocker(rules, i, excluded_ids))]
        )

    @property
    def is_finished(self) -> bool:
        return bool(self.rounds) and Decision.DEFERRED not in self.decisions[self._has_entered]

    def check_unfinished(self, hint: str = "") -> None:
        if self.is_finished:
            raise InputError(f"The selection is finished, so nobody needs new scores. {hint}".strip())

    @property
    def next_round_candidates(self) -> pd.Index:
        """The deferred candidates, including those who have withdrawn since the last round."""
        return self.candidates.take(np.flatnonzero((self.merit_decisions == Decision.DEFERRED) & self._has_entered))

    def propose_next_round(
        self,
        rules: Rules,
        values: pd.DataFrame,
        errors: pd.DataFrame | None = None,
        correlation: pd.DataFrame | None = None,
        is_unmet: pd.DataFrame | None = None,
    ) -> Round:
        """Propose a round from `values`, with a row for each of `next_round_candidates`. See `propose_round`."""
        ids = np.flatnonzero((self.merit_decisions == Decision.DEFERRED) & self._has_entered)
        withdrawn = self.decisions[ids] == Decision.WITHDRAWN
        if withdrawn.any():  # Withdrawn candidates are kept only in a fixed scale.
            keep = ~withdrawn | (values.notna().all(axis="columns").to_numpy() & rules.has_fixed_scale)
            values, withdrawn, ids = values[keep], withdrawn[keep], ids[keep]
            if not keep.any():
                raise InputError("Every candidate has withdrawn.")
        limits, expected_places = None, None
        if not rules.is_rank_only:
            limits = self.get_remaining_limits(rules).restrict_to(ids)
            if (is_invalid := ~withdrawn & ~(np.isfinite(limits.costs) & (limits.costs >= 0))).any():
                invalid_ids = format_quoted_list(values.index[is_invalid])
                raise InputError(f'"{rules.cost}" must be an amount, zero or more, for {invalid_ids}.')
            expected_places = self.estimate_places(rules)
        return propose_round(
            rules,
            values,
            candidate_count=int(np.count_nonzero(self._has_entered)),
            places=self.count_free_places(rules),
            previous=self.rounds[-1] if self.rounds else None,
            withdrawn=withdrawn,
            errors=errors,
            correlation=correlation,
            limits=limits,
            expected_places=expected_places,
            is_unmet=is_unmet,
        )

    def estimate_places(self, rules: Rules) -> int | None:
        """Return how many candidates `rules.budget` covers at the mean cost, for `Rules.compute_capacities`."""
        if rules.budget is None or self.costs is None:
            return None
        costs = self.costs[self._has_entered & np.isfinite(self.costs)]
        share = rules.budget / max(float(costs.sum()), rules.budget)
        return max(1, min(round(share * len(costs)), rules.places or len(costs)))

    def rank_waitlist(self, excluded_ids: Collection[int]) -> pd.Series[int]:
        """Rank the eligible rejected candidates outside `excluded_ids`, by last round reached and then by score.

        The result is sorted by rank. Tied candidates share a rank.
        """
        table = self.table.drop(index=list(excluded_ids))
        rejected = table[(table["decision"] == Decision.REJECTED) & table["eligible"]]
        merit = 2 * rejected["round"] + rejected["closeness"]
        return merit.rank(method="min", ascending=False).astype(int).sort_values(kind="stable")
