"""Conversion of ball evidence to calibrated probabilities."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np
from scipy.special import softmax

from triway.common.arrays import FloatArray
from triway.triage.assessment import CodeArray
from triway.triage.predictor.serialization import Component, register_stored_keys


class Prediction(NamedTuple):
    """A method's output for each row, before the guards are applied."""

    probabilities: FloatArray
    uncertainty: FloatArray
    reason: CodeArray
    """The `Reason` to report if the row is referred."""
    region: CodeArray | None = None
    """None if the method has several ball spaces, and therefore no single region."""


@dataclass(frozen=True, eq=False)
class Calibration(Component):
    """`p = (1 - noise) * softmax(slope * log(evidence + floor) + bias) + noise / classes`.

    `noise` is the fraction of labels that behave as random, so even the clearest case has `p < 1`.
    """

    slope: float
    biases: Annotated[FloatArray, "classes"]
    noise: float
    floor: float

    def compute_probabilities(self, evidence: FloatArray) -> FloatArray:
        noiseless: FloatArray = softmax(self.slope * np.log(evidence + self.floor) + self.biases, axis=1)
        return (1 - self.noise) * noiseless + self.noise / len(self.biases)


register_stored_keys(Calibration, slope="slope", biases="biases", noise="noise", floor="floor")
