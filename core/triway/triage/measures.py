"""Performance metrics for three-way decisions and their probabilities."""

import math
from dataclasses import dataclass

import numpy as np

from triway.common.arrays import BoolArray, FloatArray, IndexArray
from triway.triage.policy import Costs

_PAPER_COSTS = Costs()


@dataclass(frozen=True)
class Measures:
    """The paper's metrics. A metric with a zero denominator is NaN."""

    accuracy: float
    """Correct automatic decisions / all cases. A referral does not count as correct."""
    automatic_error: float
    """Incorrect automatic decisions / automatic decisions."""
    precision: float
    recall: float
    """Automatically flagged positives / all positives, including referred ones."""
    f1: float
    review_rate: float
    cost: float
    """Mean cost per case."""


def compute_measures(
    true_class: IndexArray,
    predicted_class: IndexArray,
    is_referred: BoolArray,
    positive: int,
    class_count: int,
    costs: Costs = _PAPER_COSTS,
) -> Measures:
    """Compute the paper's metrics. Precision, recall and F1 are for the class `positive` against the rest."""
    is_decided = ~is_referred
    cells = true_class[is_decided] * class_count + predicted_class[is_decided]
    confusion = np.bincount(cells, minlength=class_count**2).reshape(class_count, class_count)
    correct_count, true_positives = confusion.trace(), confusion[positive, positive]
    flagged_count, positive_count = confusion[:, positive].sum(), np.count_nonzero(true_class == positive)
    cost = (confusion * costs.to_matrix(class_count, positive)).sum() + costs.review * is_referred.sum()
    return Measures(
        accuracy=_divide_or_nan(correct_count, len(true_class)),
        automatic_error=_divide_or_nan(confusion.sum() - correct_count, confusion.sum()),
        precision=_divide_or_nan(true_positives, flagged_count),
        recall=_divide_or_nan(true_positives, positive_count),
        f1=_divide_or_nan(2 * true_positives, flagged_count + positive_count),
        review_rate=_divide_or_nan(is_referred.sum(), len(true_class)),
        cost=_divide_or_nan(cost, len(true_class)),
    )


def compute_calibration_error(probabilities: FloatArray, true_class: IndexArray, bin_count: int = 10) -> float:
    """Return the expected calibration error of the top-class probability, over `bin_count` equal-width bins."""
    confidence = probabilities.max(axis=1)
    is_correct = probabilities.argmax(axis=1) == true_class
    bin_indices = np.minimum((confidence * bin_count).astype(np.intp), bin_count - 1)
    return _divide_or_nan(np.abs(np.bincount(bin_indices, weights=confidence - is_correct)).sum(), len(true_class))


def _divide_or_nan(numerator: float | np.number, denominator: float | np.number) -> float:
    return float(numerator) / float(denominator) if denominator else math.nan
