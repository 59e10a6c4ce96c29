"""Bayesian ridge regression of one-hot classes, with an automatically selected penalty."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import softmax

from triway.common.arrays import FloatArray
from triway.triage.parallel import raise_if_cancelled
from triway.triage.predictor.serialization import Float32Array

_LOG_SIGNAL_RATIOS = np.linspace(np.log(0.003), np.log(300), 24)
"""Candidate log ratios of explained to unexplained variance."""
_LOG_PRIOR = -(((_LOG_SIGNAL_RATIOS - np.log(0.05)) / 2) ** 2) / 2
_ITERATION_COUNT = 30


@dataclass(frozen=True, eq=False)
class Ridge:
    """A fast least-squares fit of one-hot classes, with the marginal likelihood of its terms."""

    means: Float32Array
    axes: FloatArray
    eigenvalues: FloatArray
    """The sum of squares `e` along each of the terms' principal `axes`."""
    gains: FloatArray
    """`v / (1 + v e)` for each axis, where `v` is the prior variance of its weight."""
    weights: FloatArray
    """Shape (classes, terms)."""
    noise: float
    """The residual variance."""
    log_evidence: float

    @classmethod
    def fit(cls, terms: Float32Array, one_hot: FloatArray, powers: tuple[float, ...]) -> Self:
        """Compute the posterior mean over priors `v ~ e^power`, for each of `powers` and every prior strength.

        With `u` the targets' products with the axes, a prior's log marginal likelihood is, for each free class,
        `-(n log(|y|^2 - sum(u^2 v / (1 + v e))) + sum(log(1 + v e))) / 2`. Few or noisy labels therefore get a
        strong penalty, without a search or a validation set.
        """
        row_count, class_count = one_hot.shape
        means = terms.mean(axis=0, dtype=np.float64)
        centered, targets = terms - means, one_hot - one_hot.mean(axis=0)
        eigenvalues, axes = np.linalg.eigh(centered.T @ centered)
        eigenvalues = np.maximum(eigenvalues, 1e-7 * eigenvalues[-1] + 1e-6)
        products = axes.T @ (centered.T @ targets)

        shapes = eigenvalues ** np.array(powers)[:, None]
        variances = np.exp(_LOG_SIGNAL_RATIOS)[:, None, None] * shapes * row_count / (shapes @ eigenvalues)[:, None]
        gains = variances / (1 + variances * eigenvalues)
        residuals = np.maximum(np.square(targets).sum() - gains @ np.square(products).sum(axis=1), 1e-9)
        complexities = np.log1p(variances * eigenvalues).sum(axis=2)
        log_joint = _LOG_PRIOR[:, None] - (class_count - 1) * (row_count * np.log(residuals) + complexities) / 2
        posterior = softmax(log_joint)
        gain = np.einsum("sp,spa->a", posterior, gains)
        return cls(
            means=means.astype(np.float32),
            axes=axes,
            eigenvalues=eigenvalues,
            gains=gain,
            weights=(products.T * gain) @ axes.T,
            noise=float((posterior * residuals).sum() / row_count / (class_count - 1)),
            log_evidence=float(np.logaddexp.reduce(log_joint.ravel())),
        )

    def fit_logistic(self, terms: Float32Array, one_hot: FloatArray) -> tuple[Float32Array, Float32Array]:
        """Return the weights and biases of a multinomial logistic regression on `terms` under this fit's prior.

        Least squares overweights rows far from the boundary. This maximizes the penalized likelihood with Nesterov
        momentum. The curvature is at most `e / 2` along each axis, which sets the step size.
        """
        row_count, class_count = one_hot.shape
        penalties = self.noise / 2 * (1 / self.gains - self.eigenvalues)
        scales = 1 / np.sqrt(self.eigenvalues / 2 + penalties)
        whitening = (self.axes * scales).astype(np.float32)
        intercept = np.full(row_count, np.sqrt(2 / row_count), np.float32)
        design = np.vstack([whitening.T @ (terms - self.means).T, intercept])
        decay = np.append(penalties * scales**2, 0).astype(np.float32)
        targets = np.ascontiguousarray(one_hot.T, np.float32)
        weights = np.zeros((class_count, len(design)), np.float32)
        weights[:, -1] = np.log((one_hot.sum(axis=0) + 0.5) / row_count) / design[-1, 0]
        lookahead = weights
        for step in range(_ITERATION_COUNT):
            raise_if_cancelled()
            updated = lookahead + (targets - softmax(lookahead @ design, axis=0)) @ design.T - decay * lookahead
            weights, lookahead = updated, updated + step / (step + 3) * (updated - weights)
        slopes = weights[:, :-1] @ whitening.T
        return slopes, weights[:, -1] * design[-1, 0] - slopes @ self.means
