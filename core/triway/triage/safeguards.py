"""Service rules that apply regardless of the model: operating mode, red flags and unit conversions."""

import math
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import pandas as pd

from triway.common.censored_values import LIMIT_DECIMALS, SIGN_OFFSETS, get_limit_sign
from triway.common.errors import InputError


class Mode(StrEnum):
    AUTOMATIC = "automatic"
    NEVER_CLEAR = "never-clear"
    SHADOW = "shadow"
    """Every case is referred, and the model's decisions are only recorded."""


class Comparison(StrEnum):
    OVER = "over"
    UNDER = "under"
    IS = "is"
    CONTAINS = "contains"


@dataclass(frozen=True)
class RedFlag:
    """A condition on one column. A case that meets it is always referred."""

    column: str
    comparison: Comparison
    value: float | str


@dataclass(frozen=True)
class UnitConversion:
    """A linear conversion from a batch's unit to the training data's unit."""

    factor: float
    offset: float = 0

    def __post_init__(self) -> None:
        if not (self.factor and math.isfinite(self.factor) and math.isfinite(self.offset)):
            raise InputError(f"Cannot multiply by {self.factor} and add {self.offset}. Use a finite, nonzero factor.")

    def convert_values(self, cells: pd.Series) -> pd.Series:
        """Convert `cells`. A censored value stays censored, at its converted limit."""
        offsets = np.array([SIGN_OFFSETS.get(get_limit_sign(value), 0.0) for value in cells.tolist()])
        converted = (cells - offsets) * self.factor + self.offset
        limits = converted.round(LIMIT_DECIMALS) + np.sign(self.factor) * offsets
        return converted.round(12).where(offsets == 0, limits)
