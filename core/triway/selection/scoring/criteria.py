"""Scoring criteria, with their ranges, requirements and outlier checks."""

import math
from dataclasses import dataclass

import numpy as np

from triway.common.arrays import BoolArray, FloatArray
from triway.common.censored_values import find_censored, get_limit_sign, round_exact
from triway.common.errors import InputError
from triway.common.number_format import format_significant

MIN_REFERENCE_COUNT = 4


@dataclass(frozen=True)
class Criterion:
    """One column on which candidates are scored.

    Parameters
    ----------
    name : str
        The column name.
    weight : float, default=1.0
        Relative importance, zero or more.
    lower_is_better : bool, default=False
        Whether lower scores rank higher.
    low, high : float, optional
        Inclusive bounds of valid scores. They validate input and do not affect scaling.
    required : float, optional
        The worst score that keeps a candidate eligible.
    levels : tuple of str, default=()
        Ordinal ratings from worst to best, scored 1, 2, 3 and so on.
    first_round : int, default=1
        The first round in which the criterion is scored.
    """

    name: str
    weight: float = 1.0
    lower_is_better: bool = False
    low: float | None = None
    high: float | None = None
    required: float | None = None
    levels: tuple[str, ...] = ()
    first_round: int = 1

    def __post_init__(self) -> None:
        if not self.name.strip():
            raise InputError("A criterion needs a name.")
        if not (math.isfinite(self.weight) and self.weight >= 0):
            raise InputError(f'The weight of "{self.name}" must be a number, zero or more.')
        if self.bounds[0] >= self.bounds[1]:
            raise InputError(f'The lowest allowed score for "{self.name}" must be below the highest.')
        if self.required is not None and self.is_out_of_range(np.array(self.required)):
            raise InputError(f'The requirement for "{self.name}" must be {self.range_description}.')
        if len(self.levels) == 1:
            raise InputError(f'"{self.name}" needs at least two ratings.')
        if self.first_round < 1:
            raise InputError(f'"{self.name}" must first be scored in round 1 or later.')

    @property
    def bounds(self) -> tuple[float, float]:
        """The inclusive range of valid scores. An undeclared bound is infinite."""
        if self.levels:
            return 1.0, float(len(self.levels))
        return -math.inf if self.low is None else self.low, math.inf if self.high is None else self.high

    @property
    def range_description(self) -> str:
        low, high = self.bounds
        if self.levels:
            return "one of " + ", ".join(self.levels)
        low_text, high_text = format_significant(low), format_significant(high)
        if math.isinf(low):
            return "a number" if math.isinf(high) else f"at most {high_text}"
        return f"at least {low_text}" if math.isinf(high) else f"from {low_text} to {high_text}"

    def is_out_of_range(self, scores: FloatArray) -> BoolArray:
        low, high = self.bounds
        return (scores < low) | (scores > high) | np.isinf(scores)

    def fails_requirement(self, scores: FloatArray) -> BoolArray:
        if self.required is None:
            return np.zeros(len(scores), dtype=bool)
        return scores > self.required if self.lower_is_better else scores < self.required

    def is_requirement_unknown(self, scores: FloatArray) -> BoolArray:
        """Flag the censored `scores` whose true value may be on either side of the requirement, as `<5` is of 3."""
        (low, high), extremes, is_censored = self.bounds, scores.copy(), find_censored(scores)
        extremes[is_censored] = [low if get_limit_sign(score) in "<≤" else high for score in scores[is_censored]]
        return self.fails_requirement(scores) ^ self.fails_requirement(extremes)

    def is_outlier(self, scores: FloatArray, low: float, high: float) -> BoolArray:
        """Flag `scores` so far outside the observed `low` to `high` that a digit was probably added or dropped."""
        declared_low, declared_high = self.bounds
        span = high - low
        if not span > 0:
            return np.zeros(len(scores), dtype=bool)
        too_high = (scores > high + max(span, abs(high))) & math.isinf(declared_high)
        is_far_from_zero = low > span / 5
        digit_dropped = (scores > 0) & (scores < low / 10) & is_far_from_zero
        too_low = (scores < low - max(span, abs(low) / 2)) | digit_dropped
        return too_high | (too_low & math.isinf(declared_low))

    def find_outlier(self, scores: FloatArray) -> int | None:
        """Return the index of the highest or lowest of `scores` if it is an outlier relative to the others."""
        extremes = (int(scores.argmax()), int(scores.argmin())) if len(scores) > MIN_REFERENCE_COUNT else ()
        for index in extremes:
            reference = np.delete(scores, index)
            if self.is_outlier(scores[[index]], reference.min(), reference.max())[0]:
                return index
        return None

    def format_score(self, score: float) -> str:
        """Format `score` for display, as its rating if it corresponds to one of `levels`."""
        if math.isnan(score):
            return ""
        if float(score).is_integer() and 1 <= score <= len(self.levels):
            return self.levels[int(score) - 1]
        return format_significant(round_exact(score, 3) if abs(score) >= 1 else score)
