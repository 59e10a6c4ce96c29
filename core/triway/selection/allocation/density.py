"""Expected density: how tightly the first i scores of a sequence cluster."""

import numpy as np

from triway.common.arrays import FloatArray

SERIES_TOLERANCE = 1e-20


def compute_densities(scores: FloatArray) -> FloatArray:
    """Return rho_i = mean(exp(-(s_j - m_i)^2 / 2)) over the first i of `scores`, whose mean is m_i.

    The kernel is exp(-m^2 / 2) exp(-s^2 / 2) exp(s m). Expanding the last factor as a power series turns
    every mean into cumulative sums, so the time is linear.
    """
    centered = scores - (scores.min() + scores.max()) / 2
    sizes = np.arange(1, len(scores) + 1)
    means = np.cumsum(centered) / sizes
    score_terms, mean_terms = np.exp(-(centered**2) / 2), np.exp(-(means**2) / 2) / sizes
    density, power, largest_term, max_square = np.zeros(len(scores)), 0, 1.0, centered.max() ** 2
    while largest_term > SERIES_TOLERANCE:
        density += mean_terms * np.cumsum(score_terms)
        power += 1
        score_terms *= centered
        mean_terms *= means / power
        largest_term *= max_square / power
    return density


def compute_density_differences(scores: FloatArray) -> FloatArray:
    """Return delta_i = rho_(i-1) - rho_i for `scores`, with delta_1 = 0."""
    return -np.diff(compute_densities(scores), prepend=1.0)
