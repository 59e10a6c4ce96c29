"""Granular balls: a tree of 2-means splits, pruned by justifiable granularity."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import entr

from triway.common.arrays import FloatArray, IndexArray
from triway.triage.fitting import kernels
from triway.triage.fitting.sample import MIN_GROUP_COUNT
from triway.triage.predictor.kernels import LEAF, compute_squared_distances
from triway.triage.predictor.serialization import Float32Array, Int32Array

MAX_ITERATIONS = 20


class Pruning(NamedTuple):
    min_split_size: float
    """A ball with fewer rows than this is not split."""
    theta: float
    """The weight of coverage against specificity. Higher values give fewer balls."""


@dataclass(frozen=True, eq=False)
class BallTree:
    """Ball 0 holds every row. A ball's two children have consecutive indices, greater than its own."""

    children: Int32Array
    counts: FloatArray
    """Row counts, shape (balls, classes)."""
    normals: Float32Array
    offsets: Float32Array
    """Indexed by `child // 2`. `normal . x + offset` is the margin toward the second child, in standard deviations."""
    rows: Int32Array
    spans: Int32Array
    """Each ball's (start, stop) range in `rows`."""

    @classmethod
    def fit(
        cls,
        points: Float32Array,
        labels: IndexArray,
        class_count: int,
        min_split_size: float,
        min_leaf_size: int = 1,
        max_iterations: int = MAX_ITERATIONS,
    ) -> Self:
        """Grow a tree by up to `max_iterations` of 2-means per split. No ball has under `min_leaf_size` rows."""
        row_count, axis_count = points.shape
        capacity = int(min(2 * row_count, 16 * row_count / max(min_split_size, 1))) + 3
        rows, spans = np.arange(row_count, dtype=np.int32), np.zeros((capacity, 2), np.int32)
        children, counts = np.zeros(capacity, np.int32), np.zeros((capacity, class_count))
        normals, offsets = np.zeros((capacity // 2, axis_count), np.float32), np.zeros(capacity // 2, np.float32)
        buffers = np.zeros(row_count, np.int32), np.zeros((class_count, axis_count)), np.zeros((2, axis_count))
        data = np.array(points, order="C"), labels.astype(np.int32), rows
        limits = float(min_split_size), min_leaf_size, max_iterations
        count = kernels.grow_tree(*data, *limits, spans, children, counts, normals, offsets, *buffers)
        return cls(children[:count], counts[:count], normals[: count // 2], offsets[: count // 2], rows, spans[:count])

    @property
    def sizes(self) -> FloatArray:
        return (self.spans[:, 1] - self.spans[:, 0]).astype(np.float64)

    def get_members(self, ball: int) -> Int32Array:
        return self.rows[self.spans[ball, 0] : self.spans[ball, 1]]

    def compute_means(self, row_values: FloatArray) -> FloatArray:
        """Return each ball's mean of `row_values`, which has shape (rows, values)."""
        sums = np.zeros((len(row_values) + 1, row_values.shape[1]))
        np.cumsum(row_values[self.rows], axis=0, out=sums[1:])
        return (sums[self.spans[:, 1]] - sums[self.spans[:, 0]]) / self.sizes[:, None]

    def compute_granularity(self, thetas: FloatArray) -> FloatArray:
        """Return each ball's term of `L = sum(-theta w log w + eps (1 - theta) w h)`, for each of `thetas`.

        `w` is the ball's share of the rows, `h` its label entropy and `eps = log n / h(all rows)`.
        """
        sizes = self.sizes
        shares = sizes / sizes[0]
        entropies = entr(self.counts / sizes[:, None]).sum(axis=1)
        epsilon = np.log(sizes[0]) / entropies[0] if entropies[0] else 0.0
        losses: FloatArray = np.outer(thetas, entr(shares)) + np.outer(1 - thetas, epsilon * shares * entropies)
        return losses

    def assign_leaves(self, prunings: Sequence[Pruning]) -> Int32Array:
        """For each of `prunings`, map each leaf to the ball that contains it in the space with the least `L`."""
        min_sizes, thetas = np.array(prunings, np.float64).T
        ancestors = np.empty((len(prunings), len(self.children)), np.int32)
        kernels.prune_tree(self.children, self.compute_granularity(thetas), self.sizes >= min_sizes[:, None], ancestors)
        return ancestors

    def select_balls(self, prunings: Sequence[Pruning]) -> list[Int32Array]:
        """Return the ball indices that each of `prunings` selects."""
        return [np.unique(ancestors) for ancestors in self.assign_leaves(prunings)[:, self.children == LEAF]]

    def compute_rates(self, shrinkage: float) -> FloatArray:
        """Return each ball's class rates, smoothed with `shrinkage` pseudo-rows at its parent's rates."""
        rates = np.empty_like(self.counts)
        rates[0] = (self.counts[0] + 0.5) / (self.counts[0] + 0.5).sum()
        kernels.shrink_to_parents(self.children, self.counts, self.sizes, float(shrinkage), rates)
        return rates


def compute_ball_geometry(points: Float32Array) -> tuple[Float32Array, Float32Array]:
    """Return the mean of `points`, and each point's distance from it. The mean distance is the ball's radius."""
    center = points.mean(axis=0, dtype=np.float64).astype(np.float32)
    return center, np.sqrt(compute_squared_distances(points, center[None])[:, 0])


def compute_coarse_centers(points: Float32Array, target_count: int) -> Float32Array:
    """Return the centers of about `target_count` balls that cover `points`, ignoring classes."""
    # Alternating labels keep every ball impure, so splits depend only on position.
    min_size = max(1.4 * len(points) / target_count, 2 * MIN_GROUP_COUNT)
    tree = BallTree.fit(points, np.arange(len(points)) % 2, 2, min_size, MIN_GROUP_COUNT, max_iterations=2)
    return np.asarray(tree.compute_means(points.astype(np.float64))[tree.children == LEAF], np.float32)
