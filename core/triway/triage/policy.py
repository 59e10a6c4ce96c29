"""Referral policies: a review share, error costs or a bound on the miss rate."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from triway.common.arrays import FloatArray
from triway.common.errors import InputError


@dataclass(frozen=True)
class Costs:
    """Costs per case, in any unit. Confusing two classes other than `must_not_miss` costs `false_alarm`."""

    miss: float = 14
    false_alarm: float = 10
    review: float = 3

    def __post_init__(self) -> None:
        if not (0 < self.miss < math.inf and 0 < self.false_alarm < math.inf and 0 <= self.review < math.inf):
            raise InputError(
                f"A miss and a false alarm must each cost more than 0, and a review 0 or more, got {self}."
            )

    def to_matrix(self, class_count: int, must_not_miss: int) -> FloatArray:
        """Return the cost of each automatic decision (column) for each true class (row)."""
        losses = np.full((class_count, class_count), float(self.false_alarm))
        losses[must_not_miss] = self.miss
        np.fill_diagonal(losses, 0)
        return losses


@dataclass(frozen=True)
class Policy:
    """Sets how many cases are referred. At most one of the first three parameters may be given.

    Parameters
    ----------
    review_share : float in [0, 1], optional
        Target fraction of cases to refer.
    costs : Costs, optional
        Choose the action with the least expected cost.
    max_miss_rate : float in (0, 1), optional
        Upper bound on the miss rate of each protected class.
    confidence : float in (0, 1), default=0.95
        Confidence level at which `max_miss_rate` holds.
    miss_bound : float in (0, 1) or None, default=0.05
        Upper bound on each protected class's expected miss rate, used if none of the first three is given.
        None applies only the method's own threshold.
    """

    review_share: float | None = None
    costs: Costs | None = None
    max_miss_rate: float | None = None
    confidence: float = 0.95
    miss_bound: float | None = 0.05

    def __post_init__(self) -> None:
        if isinstance(self.costs, Mapping):  # `dataclasses.asdict` converts it to a dict.
            object.__setattr__(self, "costs", Costs(**self.costs))
        if sum(choice is not None for choice in (self.review_share, self.costs, self.max_miss_rate)) > 1:
            raise InputError("Set only one of review_share, costs and max_miss_rate.")
        if self.review_share is not None and not 0 <= self.review_share <= 1:
            raise InputError(f"review_share must be from 0 to 1 (100%), got {self.review_share}.")
        rates = {"max_miss_rate": self.max_miss_rate, "miss_bound": self.miss_bound, "confidence": self.confidence}
        for name, rate in rates.items():
            if rate is not None and not 0 < rate < 1:
                raise InputError(f"{name} must be above 0 and below 1 (100%), got {rate}.")

    @property
    def uses_miss_bound(self) -> bool:
        return (self.review_share, self.costs, self.max_miss_rate) == (None, None, None) and self.miss_bound is not None

    @property
    def target_miss_rate(self) -> float | None:
        """The bound on the miss rate, or None if this policy has none."""
        return self.miss_bound if self.uses_miss_bound else self.max_miss_rate


@dataclass(frozen=True)
class ReferralRule:
    """A policy and the class indices that it applies to."""

    policy: Policy
    monitored_classes: tuple[int, ...]
    """Classes whose misses are counted. Costs and the paper's metrics refer to the first."""
    protected_classes: tuple[int, ...]
    """Classes whose miss rates are bounded."""
    bounded_groupings: tuple[int, ...] = ()
    """Indices of the groupings in whose subgroups the bound must also hold."""
    shares_threshold: bool = False
    """Whether the strictest subgroup's threshold applies to every case."""
