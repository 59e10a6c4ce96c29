"""Randomized assignment of reviews to assessors, with balanced loads, no conflicts and overlap between assessors."""

from collections import deque
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import NamedTuple

import numpy as np
import pandas as pd

from triway.common.arrays import BoolArray, IndexArray
from triway.common.errors import InputError
from triway.common.text_format import format_quoted_list

type Pairs = Collection[tuple[Hashable, Hashable]]

MAX_CONFLICT_FRACTION = 1 / 3
"""An assessor who has conflicts with a greater fraction of the pool may be reviewing one subject, not a sample."""
# The choice of assessor minimizes load, then prefers to join two components, then minimizes shared candidates.
LOAD_COST, SAME_COMPONENT_COST = 2.0**26, 2.0**25


@dataclass(frozen=True, eq=False)
class Roster:
    """The candidates, the assessors and the constraints on assigning them. Pairs are (candidate, assessor)."""

    candidates: pd.Index
    assessors: pd.Index
    pairs: Pairs = ()
    """Existing assignments, completed or not. One with an unlisted candidate still counts toward `loads`."""
    conflicts: Pairs = ()
    capacities: Mapping[Hashable, int | None] = frozendict()
    """The maximum total number of reviews per assessor. A missing entry or None means no limit."""
    seed: int = 0

    def __post_init__(self) -> None:
        for role, ids in (("candidate", self.candidates), ("assessor", self.assessors)):
            if not ids.is_unique:
                duplicates = format_quoted_list(ids[ids.duplicated()].unique())
                raise InputError(f"More than one {role} is called {duplicates}. Give each a unique ID.")
        for name, capacity in self.capacities.items():
            if not (capacity is None or (isinstance(capacity, Integral) and capacity >= 0)):
                raise InputError(f'The capacity of "{name}" must be a whole number, 0 or more, not {capacity}.')

    def get_indices(self, pairs: Pairs) -> IndexArray:
        """Return the candidate and assessor indices of `pairs`, shape (2, n), with -1 for an unlisted ID."""
        sides = enumerate((self.candidates, self.assessors))
        if isinstance(pairs, pd.MultiIndex):
            return np.array([ids.get_indexer(pairs.get_level_values(side)) for side, ids in sides])
        return np.array([ids.get_indexer(pd.Index([pair[side] for pair in pairs])) for side, ids in sides])

    @cached_property
    def assigned_indices(self) -> IndexArray:
        return self.get_indices(self.pairs)

    @cached_property
    def blocked_indices(self) -> IndexArray:
        """The unique index pairs that are already assigned or in conflict, shape (2, n)."""
        indices = np.hstack([self.assigned_indices, self.get_indices(self.conflicts)])
        candidate, assessor = indices[:, (indices >= 0).all(axis=0)]
        return np.array(np.divmod(np.unique(candidate * len(self.assessors) + assessor), len(self.assessors) or 1))

    @cached_property
    def review_counts(self) -> IndexArray:
        """The number of reviews assigned per candidate."""
        return np.bincount(self.assigned_indices[0] + 1, minlength=len(self.candidates) + 1)[1:]

    @cached_property
    def loads(self) -> IndexArray:
        return np.bincount(self.assigned_indices[1] + 1, minlength=len(self.assessors) + 1)[1:]

    @cached_property
    def remaining_capacities(self) -> IndexArray:
        """The number of further reviews that each assessor can take."""
        limits = (self.capacities.get(name) for name in self.assessors)
        capacities = [len(self.candidates) + len(self.pairs) if limit is None else limit for limit in limits]
        return (np.array(capacities, dtype=np.intp) - self.loads).clip(min=0)

    @property
    def available_counts(self) -> IndexArray:
        """The number of further assessors available to each candidate."""
        candidate, assessor = self.blocked_indices
        has_capacity = self.remaining_capacities > 0
        blocked_counts: IndexArray = np.bincount(candidate[has_capacity[assessor]], minlength=len(self.candidates))
        return int(has_capacity.sum()) - blocked_counts

    @property
    def allows_random_sampling(self) -> bool:
        """Whether conflicts are rare enough for an assignment to give every assessor a random sample."""
        candidate, assessor = self.get_indices(set(self.conflicts))
        max_conflicts = np.bincount(assessor[(candidate >= 0) & (assessor >= 0)]).max(initial=0)
        return bool(max_conflicts <= MAX_CONFLICT_FRACTION * len(self.candidates))


class Assignment(NamedTuple):
    pairs: pd.DataFrame
    """The new pairs, in the columns `candidate` and `assessor`."""
    shortfall: pd.Series[int]
    """The number of reviews per candidate that no assessor could take."""


def assign_reviews(roster: Roster, target_count: int) -> Assignment:
    """Assign reviews until every candidate in `roster` has `target_count`, serving those with the fewest first.

    After a recusal, move that pair to `roster.conflicts` and call again. After a dropout, remove the assessor's open
    pairs and set their capacity to 0.
    """
    if not (isinstance(target_count, Integral) and target_count >= 1):
        raise InputError(f"Reviews per candidate must be a whole number, 1 or more, not {target_count}.")
    assigner = _ReviewAssigner(roster)
    for level in range(min(target_count, roster.review_counts.max(initial=0) + len(roster.assessors))):
        assigner.assign_candidates(assigner.rng.permutation(np.flatnonzero(roster.review_counts <= level)).tolist())
    return assigner.build_assignment(np.maximum(target_count - roster.review_counts, 0))


def assign_extra_reviews(roster: Roster, candidates: IndexArray) -> Assignment:
    """Assign one more review per entry of `candidates`: indices into `roster.candidates`, in priority order."""
    assigner = _ReviewAssigner(roster)
    assigner.assign_candidates(candidates.tolist())
    return assigner.build_assignment(np.bincount(candidates, minlength=len(roster.candidates)))


class _ReviewAssigner:
    """Assigns each review greedily, and uses augmenting paths to place blocked reviews and to balance loads."""

    def __init__(self, roster: Roster) -> None:
        assessor_count = len(roster.assessors)
        self.roster, self.rng = roster, np.random.default_rng([roster.seed, len(roster.pairs)])
        self.loads, self.max_loads = roster.loads.copy(), roster.loads + roster.remaining_capacities
        jitter = self.rng.random(assessor_count)
        self.load_costs = np.where(roster.remaining_capacities > 0, LOAD_COST * self.loads + jitter, np.inf)
        self.overlaps = np.zeros((assessor_count, assessor_count), dtype=np.int32)
        self.components, self.component_count = np.arange(assessor_count), assessor_count
        self.blocked: list[list[int]] = [[] for _ in roster.candidates]
        self.reviewers: list[list[int]] = [[] for _ in roster.candidates]
        self.new_reviews: list[dict[int, int]] = [{} for _ in range(assessor_count)]
        """Per assessor, a map from each newly assigned candidate to the sequence number of that assignment."""
        self.sequence, self.is_exhausted = 0, np.zeros(assessor_count, dtype=bool)
        for candidate, assessor in roster.blocked_indices.T.tolist():
            self.blocked[candidate].append(assessor)
        for candidate, assessor in roster.assigned_indices[:, (roster.assigned_indices >= 0).all(axis=0)].T.tolist():
            self._link_reviewers(candidate, assessor)

    def assign_candidates(self, candidates: Iterable[int]) -> None:
        for candidate in candidates if len(self.load_costs) else ():
            cost = self.load_costs.copy()
            for colleague in self.reviewers[candidate]:
                cost += self.overlaps[colleague]
            if self.component_count > 1 and self.reviewers[candidate]:
                cost[self.components == self.components[self.reviewers[candidate][0]]] += SAME_COMPONENT_COST
            for blocked in self.blocked[candidate]:
                cost[blocked] = np.inf
            assessor: int | None = int(cost.argmin())
            if cost[assessor] == np.inf:
                assessor = self._augment_path(self._get_allowed_mask(candidate), self.loads < self.max_loads)
            if assessor is not None:
                self.sequence += 1
                self._add_review(candidate, assessor, self.sequence)

    def build_assignment(self, requested_counts: IndexArray) -> Assignment:
        self.is_exhausted[:] = False
        while not self.is_exhausted.all():
            heaviest = np.where(self.is_exhausted, -1, self.loads).argmax()
            lighter = (self.loads < self.max_loads) & (self.loads < self.loads[heaviest] - 1)
            if not lighter.any():
                break
            self._augment_path(np.arange(len(self.loads)) == heaviest, lighter)
        rows = sorted(
            (sequence, candidate, assessor)
            for assessor, reviews in enumerate(self.new_reviews)
            for candidate, sequence in reviews.items()
        )
        _, candidates, assessors = np.array(rows, dtype=np.intp).reshape(-1, 3).T
        roster = self.roster
        pairs = {"candidate": roster.candidates.take(candidates), "assessor": roster.assessors.take(assessors)}
        shortfall = requested_counts - np.bincount(candidates, minlength=len(requested_counts))
        return Assignment(pd.DataFrame(pairs), pd.Series(shortfall, roster.candidates)[shortfall > 0])

    def _get_allowed_mask(self, candidate: int) -> BoolArray:
        allowed = np.ones(len(self.loads), dtype=bool)
        allowed[self.blocked[candidate]] = False
        return allowed

    def _augment_path(self, sources: BoolArray, targets: BoolArray) -> int | None:
        """Move reviews along a path from an assessor in `sources` to one in `targets`. Return the source, or None."""
        if not targets.any():
            return None
        predecessors: dict[int, tuple[int, int]] = {}
        for receiver, sender, candidate in self._iterate_transfers(sources & ~self.is_exhausted):
            predecessors[receiver] = sender, candidate
            if targets[receiver]:
                while receiver in predecessors:
                    sender, candidate = predecessors[receiver]
                    self._add_review(candidate, receiver, self._remove_review(candidate, sender))
                    receiver = sender
                return receiver
        self.is_exhausted |= sources
        self.is_exhausted[list(predecessors)] = True
        return None

    def _iterate_transfers(self, sources: BoolArray) -> Iterator[tuple[int, int, int]]:
        """Yield the feasible transfers of new reviews, (receiver, sender, candidate), breadth first from `sources`."""
        queue, visited = deque(np.flatnonzero(sources).tolist()), sources | self.is_exhausted
        while queue:
            sender = queue.popleft()
            for candidate in reversed(self.new_reviews[sender]):
                for receiver in np.flatnonzero(self._get_allowed_mask(candidate) & ~visited).tolist():
                    visited[receiver] = True
                    queue.append(receiver)
                    yield receiver, sender, candidate

    def _link_reviewers(self, candidate: int, assessor: int) -> None:
        for colleague in self.reviewers[candidate]:
            self.overlaps[assessor, colleague] += 1
            self.overlaps[colleague, assessor] += 1
            if self.component_count > 1 and self.components[colleague] != self.components[assessor]:
                self.components[self.components == self.components[colleague]] = self.components[assessor]
                self.component_count -= 1
        self.reviewers[candidate].append(assessor)

    def _add_review(self, candidate: int, assessor: int, sequence: int) -> None:
        self._link_reviewers(candidate, assessor)
        self.blocked[candidate].append(assessor)
        self.new_reviews[assessor][candidate] = sequence
        self._update_load(assessor, 1)

    def _remove_review(self, candidate: int, assessor: int) -> int:
        self.reviewers[candidate].remove(assessor)
        self.blocked[candidate].remove(assessor)
        self.overlaps[assessor, self.reviewers[candidate]] -= 1
        self.overlaps[self.reviewers[candidate], assessor] -= 1
        self._update_load(assessor, -1)
        return self.new_reviews[assessor].pop(candidate)

    def _update_load(self, assessor: int, delta: int) -> None:
        self.loads[assessor] = load = int(self.loads[assessor]) + delta
        self.load_costs[assessor] = LOAD_COST * load + self.rng.random() if load < self.max_loads[assessor] else np.inf
