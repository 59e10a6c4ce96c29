"""Fit `score = quality(candidate) + leniency(assessor) + noise`, all normal, to the reviews on one criterion.

Candidates are eliminated from the normal equations, which leaves one small matrix per connected group of assessors.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
lazy from scipy.sparse import coo_array
lazy from scipy.sparse.csgraph import connected_components

from triway.common.arrays import FloatArray, IndexArray
from triway.common.errors import InputError
from triway.common.number_format import format_number

PRIOR_SHARES = np.array([0.55, 0.1, 0.35])
"""The prior fractions of score variance due to quality, leniency and noise."""
PRIOR_WEIGHTS = np.array([4.0, 2.0, 4.0])
"""The weight of each prior fraction, as an equivalent number of observations."""
MAX_ITERATIONS = 40
TOLERANCE = 1e-3
MAX_GROUP_SIZE = 2000
# Scores are rounded so that rounding error, which depends on the order of sums, cannot break a tie.
SIGNIFICANT_DIGITS = 10


class LeniencyFit(NamedTuple):
    scores: FloatArray
    errors: FloatArray
    leniency: FloatArray
    leniency_errors: FloatArray
    residuals: FloatArray
    """Per review, the part of the standardized score that neither quality nor leniency explains."""


def find_connected_groups(candidate: IndexArray, assessor: IndexArray, assessor_count: int) -> IndexArray:
    """Label each assessor's connected component, from 0. Assessors who share a candidate are connected."""
    node_count = assessor_count + candidate.max(initial=0) + 1
    graph = coo_array((np.ones(len(assessor)), (assessor, assessor_count + candidate)), (node_count, node_count))
    return np.asarray(connected_components(graph, directed=False)[1][:assessor_count], dtype=np.intp)


class _ReviewDesign:
    """The candidate-assessor incidence. A matrix over assessors is stored flat, as one square block per group."""

    def __init__(self, candidate: IndexArray, assessor: IndexArray, group: IndexArray) -> None:
        self.review_counts, self.loads, self.group_sizes = map(np.bincount, (candidate, assessor, group))
        if self.group_sizes.max() > MAX_GROUP_SIZE:
            limit = format_number(MAX_GROUP_SIZE)
            raise InputError(f"Marks can be pooled over at most {limit} linked assessors. Use plain averages instead.")
        self._assessor, self._offsets = assessor, np.cumsum(self.review_counts) - self.review_counts
        self._order, self._block_ends = np.argsort(group, kind="stable"), np.cumsum(self.group_sizes**2)
        self._column = np.argsort(self._order) - (np.cumsum(self.group_sizes) - self.group_sizes)[group]
        self._row = (self._block_ends - self.group_sizes**2)[group] + self._column * self.group_sizes[group]
        self.diagonal = self._row + self._column
        self.unique_counts, level = np.unique(self.review_counts, return_inverse=True)
        self.overlaps = np.zeros((len(self.unique_counts), self._block_ends[-1]))
        """For each of `unique_counts`, how many candidates with that review count each pair of assessors shares."""
        for candidates, cells in self._iterate_cells():
            np.add.at(self.overlaps[level[candidates[0]]], cells.ravel(), 1.0)

    def _iterate_cells(self) -> Iterator[tuple[IndexArray, IndexArray]]:
        """Yield candidates with equal review counts, and flat indices that pair one of their assessors with each."""
        for count in self.unique_counts:
            candidates = np.flatnonzero(self.review_counts == count)
            assessors = self._assessor[self._offsets[candidates, None] + np.arange(count)]
            columns = self._column[assessors]
            yield from ((candidates, self._row[assessor, None] + columns) for assessor in assessors.T)

    def _split_blocks(self, matrix: FloatArray) -> list[FloatArray]:
        parts = zip(self.group_sizes.tolist(), self._block_ends.tolist(), strict=True)
        return [matrix[end - size * size : end].reshape(size, size) for size, end in parts]

    def invert_matrix(self, matrix: FloatArray) -> FloatArray:
        return np.concatenate([np.linalg.inv(block).ravel() for block in self._split_blocks(matrix)])

    def multiply_vector(self, matrix: FloatArray, vector: FloatArray) -> FloatArray:
        parts, product = np.split(vector[self._order], np.cumsum(self.group_sizes)[:-1]), np.empty(len(vector))
        product[self._order] = np.concatenate(list(map(np.matmul, self._split_blocks(matrix), parts, strict=True)))
        return product

    def average_by_candidate(self, matrix: FloatArray) -> FloatArray:
        """Return, per candidate, the mean of the `matrix` entries for all pairs of their assessors."""
        total = np.zeros(len(self.review_counts))
        for candidates, cells in self._iterate_cells():
            total[candidates] += matrix[cells].sum(axis=1)
        return total / self.review_counts**2


def fit_leniency(
    candidate: IndexArray, assessor: IndexArray, scores: FloatArray, *, is_randomized: bool
) -> LeniencyFit:
    """Fit the model to `scores`, sorted by `candidate` and then `assessor`, which are contiguous indices from 0.

    Unless the assignment `is_randomized`, an assessor's low scores may reflect weak candidates. Leniency is then
    estimated only from differences between scores for the same candidate.
    """
    size = int(assessor.max()) + 1
    group = np.zeros(size, dtype=np.intp) if is_randomized else find_connected_groups(candidate, assessor, size)
    design = _ReviewDesign(candidate, assessor, group)
    counts, levels = design.review_counts, design.unique_counts
    center, std = float(scores.mean()), float(scores.std()) if np.ptp(scores) else 0.0
    scores = (scores - center) / std if std else np.zeros(len(scores))
    raw_means = np.bincount(candidate, scores) / counts

    def average_assessors(values: FloatArray) -> FloatArray:
        return np.bincount(candidate, values[assessor]) / counts

    variances = PRIOR_SHARES
    for _ in range(MAX_ITERATIONS):
        quality_var, leniency_var, noise_var = variances
        ratio, ridge = noise_var / quality_var, noise_var / leniency_var
        shrinkage = ratio if is_randomized else 0.0
        weights, fit_weights = counts / (counts + ratio), counts / (counts + shrinkage)
        # If `is_randomized`, the leniencies absorb the overall mean, so the prior penalizes only their differences.
        precision = -(1 / (levels + shrinkage)) @ design.overlaps - is_randomized * ridge / size
        precision[design.diagonal] += design.loads + ridge
        covariance = noise_var * design.invert_matrix(precision)
        assessor_totals = np.bincount(assessor, scores - (fit_weights * raw_means)[candidate])
        leniency = design.multiply_vector(covariance, assessor_totals) / noise_var
        leniency -= leniency.mean()
        mean_cov = design.multiply_vector(covariance, np.full(size, 1 / size))
        posterior_var = np.maximum(covariance[design.diagonal] - 2 * mean_cov + mean_cov.mean(), 0)
        adjusted = raw_means - average_assessors(leniency)
        mean = weights @ adjusted / weights.sum()
        quality = weights * (adjusted - mean)
        residuals = scores - mean - leniency[assessor] - (fit_weights * (adjusted - mean))[candidate]

        # MacKay's update: each variance is a sum of squares divided by its effective degrees of freedom.
        lost_dof = (
            (ratio / (levels + ratio) ** 2) @ design.overlaps @ covariance / noise_var
            if is_randomized
            else weights.mean()
        )
        quality_dof, leniency_dof = weights.sum() - lost_dof, size - 1 - posterior_var.sum() / leniency_var
        noise_dof = len(scores) - leniency_dof - (quality_dof + 1 if is_randomized else len(counts))
        dof = [quality_dof, leniency_dof, noise_dof]
        squares = [quality @ quality, leniency @ leniency, residuals @ residuals]
        updated = (squares + PRIOR_WEIGHTS * PRIOR_SHARES) / (dof + PRIOR_WEIGHTS)
        if np.abs(updated / variances - 1).max() < TOLERANCE:
            break
        variances = updated

    adjustment_var = design.average_by_candidate(covariance) - 2 * average_assessors(mean_cov) + mean_cov.mean()
    errors = np.sqrt(noise_var / (counts + ratio) + weights**2 * np.maximum(adjustment_var, 0))
    # Undo the posterior's shrinkage for the most reviewed candidates. This changes no rank and no probability, and
    # makes their score the mean of their adjusted scores, which can be checked by hand.
    scale, decimals = std / weights.max(), SIGNIFICANT_DIGITS - math.floor(math.log10(std or 1))
    return LeniencyFit(
        scores=np.round(center + std * mean + scale * quality, decimals),
        errors=np.round(scale * errors, decimals),
        leniency=np.round(std * leniency, decimals) + 0.0,
        leniency_errors=std * np.sqrt(posterior_var),
        residuals=scores - mean - leniency[assessor] - quality[candidate],
    )
