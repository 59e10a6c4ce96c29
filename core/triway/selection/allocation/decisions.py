"""The possible decisions on a candidate."""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

DecisionArray = NDArray[np.int8]


class Decision(IntEnum):
    ACCEPTED = 0
    DEFERRED = 1
    REJECTED = 2
    WITHDRAWN = 3

    @property
    def label(self) -> str:
        return ("Accepted", "Deferred", "Rejected", "Withdrawn")[self]


THREE_WAY_DECISIONS = (Decision.ACCEPTED, Decision.DEFERRED, Decision.REJECTED)
