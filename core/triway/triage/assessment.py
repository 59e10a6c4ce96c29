"""Per-case model output, before a referral policy is applied."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum, StrEnum
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from triway.common.arrays import BoolArray, FloatArray
from triway.common.errors import InputError

CodeArray = NDArray[np.int8]

_STORED_KEYS = frozendict(
    probabilities="probabilities",
    uncertainty="doubt",
    reason="reason",
    is_forced="forced",
    region="region",
    is_adjustable="adjustable",
)

UNCERTAINTY_THRESHOLD = 0.25
"""The uncertainty from which a method advises review: where a review (3) is cheaper than an error (about 12)."""


class Reason(IntEnum):
    """Why a case is referred for review."""

    NONE = 0
    CONFLICTING = 1
    BORDERLINE = 2
    OUT_OF_DISTRIBUTION = 3
    TOO_LITTLE_DATA = 4
    NOT_RULED_OUT = 5
    # The remaining reasons are set by a project's rules, not by its model.
    KEY_VALUE_BLANK = 6
    RED_FLAG = 7
    CHANGED = 8
    BATCH_HELD = 9
    NO_MODEL = 10
    SHADOW = 11
    NEVER_CLEARED = 12
    STOPPED = 13
    UNPARSED_VALUE = 14


class Region(StrEnum):
    """A case's position relative to the balls. `Assessment.region` holds indices in member order."""

    CORE = "core"
    SHADOW = "shadow"
    OUTSIDE = "outside"


@dataclass(frozen=True)
class Assessment:
    """Model output for each row, before a referral policy is applied."""

    probabilities: FloatArray
    """Calibrated class probabilities, shape (rows, classes)."""
    uncertainty: FloatArray
    """In [0, 1]. The method advises review at or above `UNCERTAINTY_THRESHOLD`."""
    reason: CodeArray
    """The `Reason` to report if the row is referred."""
    is_forced: BoolArray
    """True for rows that are referred under every policy."""
    region: CodeArray
    is_adjustable: BoolArray
    """False where the default rule is the method's fixed threshold, as in the paper."""

    def __len__(self) -> int:
        return len(self.probabilities)

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(*(array[rows] for array in vars(self).values()))

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        return {key: getattr(self, name) for name, key in _STORED_KEYS.items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        """Restore the output of `to_arrays`. Raise `InputError` for a missing, unknown or malformed array."""
        stored = cls(**{name: np.asarray(arrays.get(key, ())) for name, key in _STORED_KEYS.items()})
        vectors = stored.uncertainty, stored.reason, stored.region, stored.is_forced, stored.is_adjustable
        if not (
            set(arrays) == set(_STORED_KEYS.values())
            and stored.probabilities.ndim == 2
            and all(vector.shape == (len(stored),) for vector in vectors)
            and [vector.dtype.kind for vector in vectors] == ["f", "i", "i", "b", "b"]
            and np.isin(stored.reason, list(Reason)[1:]).all()
            and np.isin(stored.region, range(len(Region))).all()
        ):
            raise InputError("The stored results are damaged. Use an earlier copy of the file.")
        return stored

    @classmethod
    def concatenate(cls, assessments: list[Assessment]) -> Self:
        return cls(*map(np.concatenate, zip(*(vars(assessment).values() for assessment in assessments), strict=True)))
