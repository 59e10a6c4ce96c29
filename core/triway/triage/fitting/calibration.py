"""Fitting of the probability calibration to out-of-fold evidence."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from triway.common.arrays import FloatArray, IndexArray
from triway.triage.predictor.calibration import Calibration

_MIN_EVIDENCE = 1e-4
_MAX_CELL_COUNT = 150_000
_MAX_NOISE = 0.9
_NOISE_PENALTY = 3.0
_SLOPE_PRIOR_STD = 0.6
_BIAS_PRIOR_STD = 1.0


def fit_calibration(evidence: FloatArray, true_class: IndexArray, *, preserve_argmax: bool = False) -> Calibration:
    """Return the maximum a posteriori calibration of `evidence`, under priors centered on the identity."""
    # A stratified subsample bounds the running time.
    rows = np.argsort(true_class, kind="stable")[:: 1 + evidence.size // _MAX_CELL_COUNT]
    evidence, true_class, class_count = evidence[rows], true_class[rows], evidence.shape[1]
    priors = (np.bincount(true_class, minlength=class_count) + 0.5) / (len(true_class) + class_count / 2)
    log_priors = np.zeros(class_count) if preserve_argmax else np.log(priors)
    log_evidence = np.ascontiguousarray((np.log(evidence + _MIN_EVIDENCE) - log_priors).T)
    bias_range = (0, 0) if preserve_argmax else (-20, 20)
    result = minimize(
        _compute_loss,
        np.array([0, 0.1, *np.zeros(class_count)]),
        args=(log_evidence, log_priors, true_class),
        jac=True,
        method="L-BFGS-B",
        bounds=[(-4, 4), (1e-6, _MAX_NOISE), *[bias_range] * class_count],
        options={"maxiter": 60, "ftol": 1e-7},
    )
    gain, noise, biases = np.exp(result.x[0]), result.x[1], result.x[2:]
    slope = gain / (1 - noise)
    biases = (log_priors + biases) / (1 - noise) - slope * log_priors
    return Calibration(float(slope), biases, float(noise), _MIN_EVIDENCE)


def _compute_loss(
    parameters: FloatArray, log_evidence: FloatArray, log_priors: FloatArray, true_class: IndexArray
) -> tuple[float, FloatArray]:
    """Return the negative log posterior and its gradient. `log_evidence` has shape (classes, rows).

    The logits are divided by `1 - noise`, so that noise flattens the tails without changing the central slope.
    """
    log_gain, noise, biases = parameters[0], parameters[1], parameters[2:]
    class_count, true_indices = len(log_evidence), (true_class, np.arange(len(true_class)))
    logits = (np.exp(log_gain) * log_evidence + (log_priors + biases)[:, None]) / (1 - noise)
    probabilities = softmax(logits, axis=0)
    true_probability = probabilities[true_indices]
    likelihood = (1 - noise) * true_probability + noise / class_count
    probabilities[true_indices] -= 1
    residuals = probabilities * (true_probability / likelihood)
    loss = -np.log(likelihood).sum() + _NOISE_PENALTY * noise
    loss += (log_gain / _SLOPE_PRIOR_STD) ** 2 / 2 + np.square(biases / _BIAS_PRIOR_STD).sum() / 2
    gain_gradient = np.exp(log_gain) * (residuals * log_evidence).sum() + log_gain / _SLOPE_PRIOR_STD**2
    mixture_gradient = ((true_probability - 1 / class_count) / likelihood).sum()
    noise_gradient = (residuals * logits).sum() + mixture_gradient + _NOISE_PENALTY
    return loss, np.array([gain_gradient, noise_gradient, *(residuals.sum(axis=1) + biases / _BIAS_PRIOR_STD**2)])
