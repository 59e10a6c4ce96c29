"""Discrimination, calibration and net benefit of predicted risks: the metrics that TRIPOD+AI asks for."""

import math

import numpy as np
import pandas as pd

from triway.common.arrays import BoolArray, FloatArray
from triway.triage.proportions import Z_95

THRESHOLDS = np.arange(1, 100) / 100
_MAX_NEWTON_STEPS = 50


def compute_auc(risk: FloatArray, is_positive: BoolArray) -> tuple[float, float, float]:
    """Return the ROC AUC of `risk` for `is_positive`, and the bounds of DeLong's 95% confidence interval."""
    if min(is_positive.sum(), (~is_positive).sum()) < 2:
        return math.nan, math.nan, math.nan
    risks = pd.Series(risk)
    opposite_below = (risks.rank() - risks.groupby(is_positive).rank()).to_numpy()
    placements = [opposite_below[in_class] / (~in_class).sum() for in_class in (is_positive, ~is_positive)]
    margin = Z_95 * math.sqrt(sum(values.var(ddof=1) / len(values) for values in placements))
    area = float(placements[0].mean())
    return area, max(area - margin, 0), min(area + margin, 1)


def compute_brier_score(risk: FloatArray, is_positive: BoolArray) -> float:
    return float(np.mean((risk - is_positive) ** 2))


def fit_calibration_line(risk: FloatArray, is_positive: BoolArray) -> tuple[float, float]:
    """Return the slope of `is_positive` on the log odds of `risk`, and the intercept with that slope fixed at 1."""
    risk = np.clip(risk, 1e-6, 1 - 1e-6)
    log_odds, ones = np.log(risk / (1 - risk)), np.ones((len(risk), 1))
    slope = _fit_logistic(np.column_stack([log_odds, ones]), is_positive, 0 * log_odds)
    return slope, _fit_logistic(ones, is_positive, log_odds)


def _fit_logistic(design: FloatArray, is_positive: BoolArray, offset: FloatArray) -> float:
    """Return the coefficient of the first column of `design`, or NaN if the classes are perfectly separated."""
    weights = np.zeros(design.shape[1])
    for _ in range(_MAX_NEWTON_STEPS):
        probability = (1 + np.tanh((design @ weights + offset) / 2)) / 2
        hessian = (design.T * probability * (1 - probability)) @ design + 1e-12 * np.eye(len(weights))
        step = np.linalg.solve(hessian, design.T @ (is_positive - probability))
        weights += np.clip(step, -1, 1)
        if np.abs(step).max() < 1e-9:
            return float(weights[0])
    return math.nan


def compute_calibration_bins(risk: FloatArray, is_positive: BoolArray, bin_count: int = 10) -> pd.DataFrame:
    """Return the mean `risk`, observed rate and case count in each of `bin_count` equal-width bins."""
    bin_indices = np.minimum(risk * bin_count, bin_count - 1).astype(int)
    bins = pd.DataFrame({"stated": risk, "observed": is_positive}).groupby(bin_indices)
    return bins.mean().assign(cases=bins.size())


def compute_calibration_gap(bins: pd.DataFrame) -> float:
    """Return the case-weighted mean absolute gap between predicted and observed rates in `bins`."""
    return float(np.average((bins["stated"] - bins["observed"]).abs(), weights=bins["cases"]))


def compute_net_benefit(risk: FloatArray, is_positive: BoolArray) -> pd.DataFrame:
    """Return Vickers's decision curve: true minus odds-weighted false positives per case, at each of `THRESHOLDS`."""
    sorted_risks = np.sort(risk[is_positive]), np.sort(risk[~is_positive])
    true_positives, false_positives = (len(risks) - np.searchsorted(risks, THRESHOLDS) for risks in sorted_risks)
    odds = THRESHOLDS / (1 - THRESHOLDS)
    curves = {
        "model": true_positives - false_positives * odds,
        "everyone": is_positive.sum() - (~is_positive).sum() * odds,
    }
    return pd.DataFrame(curves, THRESHOLDS) / len(risk)
