"""The user-defined rules of a selection."""

import math
from collections import Counter
from dataclasses import dataclass, replace
from enum import StrEnum
from numbers import Integral, Real
from typing import ClassVar

from triway.common.errors import InputError
from triway.common.text_format import format_count, format_quoted_list
from triway.selection.allocation.losses import Losses
from triway.selection.scoring.criteria import Criterion
from triway.selection.scoring.scorer import Scorer
from triway.selection.scoring.topsis import TopsisScorer

DEFAULT_ROUND_COUNT = 3
MAX_ROUND_COUNT = 100
MIN_DEFAULT_CAPACITY = 4


class Method(StrEnum):
    PLANNED = "planned"
    PUBLISHED = "published"
    LOSSES = "losses"


class CombineMode(StrEnum):
    """How a new score is combined with those from earlier rounds."""

    REPLACE = "replace"
    AVERAGE = "average"


class Imputation(StrEnum):
    """The strategy for a score that is missing in every round so far."""

    ASK = "ask"
    WORST = "worst"
    MEDIAN = "median"


@dataclass(frozen=True)
class Reserve:
    """A quota: at least `count` places go to candidates who have `value` in `column`."""

    column: str
    value: str
    count: int

    def __post_init__(self) -> None:
        if not (isinstance(self.count, Integral) and self.count >= 1):
            raise InputError(f"The places reserved where {self} must be a whole number, 1 or more, not {self.count}.")

    def __str__(self) -> str:
        return f'"{self.column}" is "{self.value}"'


@dataclass(frozen=True)
class Rules:
    scorer_type: ClassVar[type[Scorer]] = TopsisScorer

    places: int | None
    """None if only `budget` limits the acceptances."""
    criteria: tuple[Criterion, ...]
    method: Method = Method.PLANNED
    rounds: int | None = None
    """The round count, including the first. None means 3, or unlimited for the published method."""
    capacity: tuple[int, ...] | None = None
    """The number of candidates that can be reassessed in each round after the first."""
    losses: Losses = Losses()  # noqa: RUF009 (frozen)
    thresholds: tuple[float, float] | None = None
    """Explicit (alpha, beta), which take precedence over those derived from `losses`."""
    combine: CombineMode = CombineMode.REPLACE
    blanks: Imputation = Imputation.ASK
    accept_from: int | None = 1
    """The first round in which a candidate may be accepted. None means the last round that adds a criterion."""
    waits_for_requirements: bool = True
    """False only in rounds that format 1 stored, so that they replay as they were decided."""
    budget: float | None = None
    cost: str | None = None
    """The name of the column that holds each candidate's cost against `budget`."""
    stops_funding: bool = False
    """Whether funding stops at the first candidate who exceeds the remaining budget, unless `min_score` is set."""
    min_score: float | None = None
    """The lowest overall score that is funded. Down to it, a candidate who exceeds the remaining budget is skipped."""
    reserves: tuple[Reserve, ...] = ()
    pooled: bool = False
    """Whether several assessors' scores are adjusted for leniency instead of simply averaged."""
    pools_requirements: bool = False
    """Whether `pooled` also covers criteria with a requirement, and the user rules on disputed failures."""
    ties_equal_marks: bool = False
    """Whether equal marks stay tied under `pooled`, unless their leniency adjustments differ significantly."""

    def __post_init__(self) -> None:
        self._check_limits()
        if not (self.rounds is None or (isinstance(self.rounds, Integral) and 1 <= self.rounds <= MAX_ROUND_COUNT)):
            raise InputError(f"The number of rounds must be from 1 to {MAX_ROUND_COUNT}, not {self.rounds}.")
        if self.thresholds and not 0 <= self.thresholds[1] < self.thresholds[0] <= 1:
            raise InputError("Thresholds run from 0 to 1, and the one to accept must be above the one to reject.")
        if duplicates := [name for name, count in Counter(c.name for c in self.criteria).items() if count > 1]:
            raise InputError(f"More than one criterion is called {format_quoted_list(duplicates)}.")
        if late_names := [c.name for c in self.criteria if self.is_last_round(c.first_round - 1)]:
            raise InputError(f"{format_quoted_list(late_names)} would first be scored after the last round.")
        accept_from = 1 if self.accept_from is None else self.accept_from
        if not (isinstance(accept_from, Integral) and accept_from >= 1) or self.is_last_round(accept_from - 1):
            raise InputError(f"Acceptance can't begin in round {accept_from}, since there is no such round.")
        if self.capacity is not None:
            self._check_capacity(self.capacity)

    def _check_limits(self) -> None:
        if self.places is None and self.budget is None:
            raise InputError("Give the number of places, a budget, or both.")
        if not (self.places is None or (isinstance(self.places, Integral) and self.places >= 1)):
            raise InputError(f"The number of places must be a whole number, 1 or more, not {self.places}.")
        if not (self.budget is None or (isinstance(self.budget, Real) and 0 < self.budget < math.inf)):
            raise InputError(f"The budget must be an amount above zero, not {self.budget}.")
        if (self.budget is None) != (self.cost is None):
            raise InputError("A budget and the column that holds each candidate's cost go together. Give both.")
        if self.min_score is not None and self.budget is None:
            raise InputError("A minimum score for funding requires a budget.")
        if not (self.min_score is None or 0 <= self.min_score <= 1):
            raise InputError(f"The minimum score must be an overall score from 0 to 1, not {self.min_score:g}.")
        if duplicates := [group for group, count in Counter(map(str, self.reserves)).items() if count > 1]:
            raise InputError(f"Places are reserved more than once where {duplicates[0]}.")
        for column in dict.fromkeys(reserve.column for reserve in self.reserves):
            reserved = sum(reserve.count for reserve in self.reserves if reserve.column == column)
            if self.places is not None and reserved > self.places:
                raise InputError(f'{reserved} places are reserved by "{column}", out of only {self.places}.')

    def _check_capacity(self, capacity: tuple[int, ...]) -> None:
        if self.method is not Method.PLANNED:
            raise InputError(f'A capacity requires the method "planned", not "{self.method}".')
        later_count = (self.rounds or DEFAULT_ROUND_COUNT) - 1
        if len(capacity) != later_count or not all(isinstance(c, Integral) and c >= 0 for c in capacity):
            expected = format_count(later_count, "whole number")
            raise InputError(f"The capacity needs {expected}, one for each later round, not {list(capacity)}.")

    @property
    def is_rank_only(self) -> bool:
        return self.budget is None and not self.reserves

    @property
    def unpooled(self) -> Rules:
        return replace(self, pooled=False)

    @property
    def skips_unaffordable(self) -> bool:
        """Whether funding continues below a candidate who exceeds the remaining budget."""
        return self.budget is None or not self.stops_funding or self.min_score is not None

    @property
    def has_fixed_scale(self) -> bool:
        """Whether each round extends the previous round's scale, instead of rescaling the remaining candidates."""
        return self.method is Method.PLANNED

    @property
    def last_round(self) -> int | None:
        return self.rounds or (None if self.method is Method.PUBLISHED else DEFAULT_ROUND_COUNT)

    def is_last_round(self, round_number: int) -> bool:
        return self.last_round is not None and round_number >= self.last_round

    @property
    def last_requirement_round(self) -> int:
        """The round by which every requirement has been tested."""
        return max((c.first_round for c in self.criteria if c.required is not None), default=1)

    @property
    def first_acceptance_round(self) -> int:
        if self.accept_from is None:
            return max((c.first_round for c in self.criteria), default=1)
        return max(self.accept_from, self.last_requirement_round if self.waits_for_requirements else 1)

    def get_criteria(self, round_number: int) -> tuple[Criterion, ...]:
        return tuple(c for c in self.criteria if c.first_round <= round_number)

    def get_criterion(self, name: str) -> Criterion:
        for criterion in self.criteria:
            if criterion.name == name:
                return criterion
        names = format_quoted_list([c.name for c in self.criteria], 20)
        raise InputError(f'"{name}" is not a criterion. They are {names}.')

    def compute_capacities(self, candidate_count: int, expected_places: int | None = None) -> tuple[int, ...]:
        """Return the capacity of each round after the first. The default is 2 k (n - k) / n, halved each round.

        That tracks the number of candidates near the last place, which is small when few or nearly all are accepted.
        While nobody can be accepted, the k best must be reassessed as well. n is `candidate_count`, and k is `places`
        or, with a budget, `expected_places`.
        """
        if self.capacity is not None:
            return self.capacity
        places = expected_places or self.places or 1
        base = 2 * places * (candidate_count - places) / candidate_count
        steps = range((self.rounds or DEFAULT_ROUND_COUNT) - 1)
        bands = [max(MIN_DEFAULT_CAPACITY, round(base / 2**step)) for step in steps]
        return tuple(band + places * (number <= self.first_acceptance_round) for number, band in enumerate(bands, 2))

    def check_candidate_count(self, candidate_count: int) -> None:
        if self.places is not None and self.places > candidate_count:
            places, candidates = format_count(self.places, "place"), format_count(candidate_count, "candidate")
            raise InputError(f"You asked for {places} but only {candidates} applied. Lower the number of places.")
