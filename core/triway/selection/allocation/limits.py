"""Allocation constraints: places, a budget, and places reserved for groups."""

import math
from dataclasses import dataclass, replace

import numpy as np
lazy from scipy.optimize import Bounds, LinearConstraint, milp

from triway.common.arrays import BoolArray, FloatArray, IndexArray

# Sums of money are rounded so that 0.1 and 0.2 fit a budget of 0.3.
MONEY_DECIMALS = 6


@dataclass(frozen=True, eq=False)
class Limits:
    """The resources left to allocate. An `order` holds indices into `costs` and `members`, from best to worst."""

    places: float
    """Infinite if only `budget` applies. Likewise, `budget` is infinite if only `places` applies."""
    budget: float
    reserved: IndexArray
    """The number of places that each reserve still needs."""
    costs: FloatArray
    members: BoolArray
    """Shape (candidates, reserves). A candidate in several groups counts toward each."""
    skips_unaffordable: bool = True
    """Whether allocation continues below a candidate who exceeds the remaining budget."""
    min_score: float | None = None
    """The lowest overall score that the final allocation accepts."""

    @classmethod
    def create(
        cls,
        candidate_count: int,
        places: int | None,
        budget: float | None = None,
        reserved: tuple[int, ...] = (),
        costs: FloatArray | None = None,
        members: BoolArray | None = None,
    ) -> Limits:
        return cls(
            math.inf if places is None else places,
            math.inf if budget is None else budget,
            np.array(reserved, dtype=np.intp),
            np.zeros(candidate_count) if costs is None else costs,
            np.zeros((candidate_count, 0), dtype=bool) if members is None else members,
        )

    def restrict_to(self, candidates: IndexArray | BoolArray) -> Limits:
        return replace(self, costs=self.costs[candidates], members=self.members[candidates])

    def deduct_accepted(self, accepted: IndexArray | BoolArray | list[int]) -> Limits:
        costs = self.costs[accepted]
        return replace(
            self,
            places=self.places - len(costs),
            budget=round(self.budget - float(costs.sum()), MONEY_DECIMALS),
            reserved=np.maximum(self.reserved - self.members[accepted].sum(axis=0), 0),
        )

    @property
    def is_feasible(self) -> BoolArray:
        """Whether each candidate, considered alone, fits the places and the budget."""
        return (self.costs.round(MONEY_DECIMALS) <= self.budget) & (self.places >= 1)

    @property
    def is_relevant(self) -> BoolArray:
        """Whether each candidate can affect the allocation: by being accepted, or by being where funding stops."""
        return self.is_feasible | (not self.skips_unaffordable and self.places >= 1)

    def count_affordable(self, order: IndexArray) -> int:
        """Return the length of the longest prefix of `order` that fits the places and the budget."""
        totals = self.costs[order].cumsum().round(MONEY_DECIMALS)
        return int(max(0, min(self.places, int(np.searchsorted(totals, self.budget, side="right")))))

    def fill_greedily(self, order: IndexArray) -> IndexArray:
        """Accept candidates in `order`, ignoring reserves. See `skips_unaffordable` for those who do not fit."""
        if not self.skips_unaffordable:
            return order[: self.count_affordable(order)]
        remaining, accepted = self, [order[:0]]
        while len(order := order[remaining.is_feasible[order]]):
            prefix, order = np.split(order, [remaining.count_affordable(order)])
            remaining = remaining.deduct_accepted(prefix)
            accepted.append(prefix)
        return np.concatenate(accepted)

    def allocate_places(self, order: IndexArray) -> BoolArray:
        """Return the mask of accepted candidates. Reserves are filled first if `order` alone leaves one unfilled."""
        accepted = self.fill_greedily(order)
        if self.deduct_accepted(accepted).reserved.any():
            chosen = np.array(self._fill_reserves(order), dtype=np.intp)
            accepted = np.append(self.deduct_accepted(chosen).fill_greedily(order[~np.isin(order, chosen)]), chosen)
        funded = np.zeros(len(self.costs), dtype=bool)
        funded[accepted] = True
        return funded

    def compute_shortfall(self, candidates: IndexArray) -> int:
        """Return the minimum number of unfilled reserved places over all feasible subsets of `candidates`."""
        candidates = self._filter_members(candidates[np.argsort(self.costs[candidates], kind="stable")])
        unfilled = int(self.deduct_accepted(self._fill_reserves_greedily(candidates)).reserved.sum())
        has_overlap = (self.members[candidates][:, self.reserved > 0].sum(axis=1) > 1).any()
        if has_overlap and unfilled > self.deduct_accepted(candidates).reserved.sum():
            return self._solve_min_shortfall(candidates)
        return unfilled

    def _filter_members(self, order: IndexArray) -> IndexArray:
        """Keep the feasible candidates in `order` who belong to an unfilled reserve."""
        return order[self.is_feasible[order] & self.members[order][:, self.reserved > 0].any(axis=1)]

    def _fill_reserves_greedily(self, order: IndexArray) -> list[int]:
        remaining, chosen = self, []
        while len(order := remaining._filter_members(order)):
            chosen.append(int(order[0]))
            remaining, order = remaining.deduct_accepted(order[:1]), order[1:]
        return chosen

    def _fill_reserves(self, order: IndexArray) -> list[int]:
        """Return each reserve's best members in `order`, skipping any who would use resources that others need."""
        chosen, min_shortfall = self._fill_reserves_greedily(order), self.compute_shortfall(order)
        if self.deduct_accepted(chosen).reserved.sum() > min_shortfall:
            remaining, chosen = self, []
            while len(order := remaining._filter_members(order)):
                candidate, order = int(order[0]), order[1:]
                if remaining.deduct_accepted([candidate]).compute_shortfall(order) <= min_shortfall:
                    chosen.append(candidate)
                    remaining = remaining.deduct_accepted([candidate])
                else:  # Also skip the candidates who cost at least as much and are in no further reserve.
                    is_dominated = (self.members[order] <= self.members[candidate]).all(axis=1)
                    order = order[~(is_dominated & (self.costs[order] >= self.costs[candidate]))]
        for candidate in chosen[::-1]:  # A later member of two reserves may make an earlier one redundant.
            subset = [member for member in chosen if member != candidate]
            if self.deduct_accepted(subset).reserved.sum() <= min_shortfall:
                chosen = subset
        return chosen

    def _solve_min_shortfall(self, cheapest_first: IndexArray) -> int:
        """Solve the covering problem of overlapping reserves, using only the cheapest few per membership pattern."""
        group_ids = np.unique(self.members[cheapest_first], axis=0, return_inverse=True)[1]
        candidates = np.concatenate(
            [cheapest_first[group_ids == group_id][: self.reserved.max()] for group_id in np.unique(group_ids)]
        )
        size, reserve_count = len(candidates), len(self.reserved)
        spending = np.pad([np.ones(size), self.costs[candidates]], ((0, 0), (0, reserve_count)))
        solution = milp(
            np.append(np.zeros(size), np.ones(reserve_count)),
            integrality=1,
            bounds=Bounds(0, np.append(np.ones(size), self.reserved)),
            constraints=[
                LinearConstraint(spending, ub=[self.places, self.budget]),
                LinearConstraint(np.hstack([self.members[candidates].T, np.eye(reserve_count)]), lb=self.reserved),
            ],
        )
        return round(float(solution.fun))
