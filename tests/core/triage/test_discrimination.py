"""The TRIPOD+AI metrics, compared with independent implementations."""

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import expit, logit
from sklearn.calibration import calibration_curve
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, confusion_matrix, roc_auc_score

from triway.triage import discrimination
from triway.triage.validation import ValidationResults

RNG = np.random.default_rng(0)
RISK = RNG.beta(1, 2, 600).clip(0.01, 0.99).round(2) + 0.003
IS_POSITIVE = RNG.random(600) < expit(0.4 + 0.7 * logit(RISK))


def test_auc_and_its_interval_agree_with_scikit_learn_and_a_bootstrap():
    area, low, high = discrimination.compute_auc(RISK, IS_POSITIVE)
    resamples = np.random.default_rng(1).integers(0, 600, (300, 600))
    draws = [roc_auc_score(IS_POSITIVE[rows], RISK[rows]) for rows in resamples]
    assert area == pytest.approx(roc_auc_score(IS_POSITIVE, RISK))
    assert (low, high) == pytest.approx(np.quantile(draws, [0.025, 0.975]), abs=0.008)


def test_the_brier_score_and_npv_agree_with_scikit_learn():
    assert discrimination.compute_brier_score(RISK, IS_POSITIVE) == pytest.approx(brier_score_loss(IS_POSITIVE, RISK))
    (negatives, _), (misses, _) = confusion_matrix(IS_POSITIVE, RISK > 0.3)
    results = ValidationResults(IS_POSITIVE * 1, (RISK > 0.3) * 1, np.zeros(600, bool), (1,), 2)
    assert 1 - results.false_omission_rate.share == pytest.approx(negatives / (negatives + misses))


def test_the_calibration_line_agrees_with_a_logistic_regression():
    slope = LogisticRegression(alpha=0, tol=1e-10).fit(logit(RISK)[:, None], IS_POSITIVE).coef_.item()
    intercept = brentq(lambda shift: (IS_POSITIVE - expit(logit(RISK) + shift)).sum(), -5, 5)
    assert discrimination.fit_calibration_line(RISK, IS_POSITIVE) == pytest.approx((slope, intercept), abs=1e-5)
    assert np.isnan(discrimination.fit_calibration_line(RISK, RISK > 0.5)[0])


def test_calibration_bins_and_gap_agree_with_scikit_learn():
    bins = discrimination.compute_calibration_bins(RISK, IS_POSITIVE)
    observed, predicted = calibration_curve(IS_POSITIVE, RISK, n_bins=10, strategy="uniform")
    assert bins[["stated", "observed"]].to_numpy() == pytest.approx(np.column_stack([predicted, observed]))
    expected_gap = np.abs(predicted - observed) @ bins["cases"] / 600
    assert discrimination.compute_calibration_gap(bins) == pytest.approx(expected_gap)


@pytest.mark.parametrize("threshold", [0.05, 0.3, 0.8])
def test_net_benefit_follows_from_the_confusion_matrix(threshold):
    (_, false_positives), (_, true_positives) = confusion_matrix(IS_POSITIVE, threshold <= RISK) / 600
    odds = threshold / (1 - threshold)
    expected = [true_positives - false_positives * odds, IS_POSITIVE.mean() - (1 - IS_POSITIVE.mean()) * odds]
    assert discrimination.compute_net_benefit(RISK, IS_POSITIVE).loc[threshold].tolist() == pytest.approx(expected)
