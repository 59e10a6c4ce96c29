"""Compiled kernels that grow and prune a ball tree."""

import numpy as np

from triway.common.arrays import BoolArray, FloatArray
from triway.triage.predictor.kernels import LEAF, compile_kernel, dot_rows
from triway.triage.predictor.serialization import Float32Array, Int32Array


@compile_kernel
def _compute_centroids(
    points: Float32Array, clusters: Int32Array, start: int, stop: int, means: FloatArray, sizes: FloatArray
) -> None:
    for cluster in range(len(means)):
        sizes[cluster] = 0
        for axis in range(points.shape[1]):
            means[cluster, axis] = 0
    for row in range(start, stop):
        cluster = clusters[row]
        sizes[cluster] += 1
        for axis in range(points.shape[1]):
            means[cluster, axis] += points[row, axis]
    for cluster in range(len(means)):
        for axis in range(points.shape[1]):
            means[cluster, axis] /= max(sizes[cluster], 1.0)


@compile_kernel
def _assign_sides(
    points: Float32Array,
    start: int,
    stop: int,
    centers: FloatArray,
    normals: Float32Array,
    split: int,
    sides: Int32Array,
) -> tuple[float, float, int]:
    """Assign each row to the nearer of two `centers`: the second where `normal . x + offset > 0`.

    Return the offset, the root mean square of that margin, and the number of rows that changed side.
    """
    offset = squares = 0.0
    for axis in range(points.shape[1]):
        normals[split, axis] = centers[1, axis] - centers[0, axis]
        offset -= normals[split, axis] * (centers[1, axis] + centers[0, axis]) / 2
    moved_count = 0
    for row in range(start, stop):
        margin = float(dot_rows(points, row, normals, split) + offset)
        squares += margin * margin
        moved_count += sides[row] != (margin > 0)
        sides[row] = margin > 0
    return offset, np.sqrt(squares / (stop - start)), moved_count


@compile_kernel
def _partition_rows(
    points: Float32Array, labels: Int32Array, rows: Int32Array, sides: Int32Array, start: int, stop: int
) -> int:
    """Move the rows of side 0 to the front of [`start`, `stop`), and return the index where side 1 begins."""
    middle = start
    for row in range(start, stop):
        if sides[row] == 0:
            labels[row], labels[middle] = labels[middle], labels[row]
            rows[row], rows[middle] = rows[middle], rows[row]
            for axis in range(points.shape[1]):
                points[row, axis], points[middle, axis] = points[middle, axis], points[row, axis]
            middle += 1
    return middle


@compile_kernel
def grow_tree(
    points: Float32Array,
    labels: Int32Array,
    rows: Int32Array,
    min_split_size: float,
    min_leaf_size: int,
    max_iterations: int,
    spans: Int32Array,
    children: Int32Array,
    counts: FloatArray,
    normals: Float32Array,
    offsets: Float32Array,
    sides: Int32Array,
    means: FloatArray,
    centers: FloatArray,
) -> int:
    """Split impure balls of at least `min_split_size` rows by 2-means, seeded at their two largest classes' centroids.

    Reorder `points`, `labels` and `rows` so that each ball is contiguous, and return the number of balls.
    `sides`, `means` and `centers` are scratch buffers.
    """
    spans[0, 1] = len(points)
    ball, ball_count = -1, 1
    while ball + 1 < ball_count:
        ball, split = ball + 1, ball_count // 2
        start, stop = int(spans[ball, 0]), int(spans[ball, 1])
        _compute_centroids(points, labels, start, stop, means, counts[ball])
        first, second = _find_two_largest(counts[ball])
        if stop - start < min_split_size or counts[ball, second] == 0 or ball_count + 2 > len(spans):
            continue
        for axis in range(points.shape[1]):
            centers[0, axis], centers[1, axis] = means[first, axis], means[second, axis]
        offset, rms_margin, moved_count = _assign_sides(points, start, stop, centers, normals, split, sides)
        for _ in range(max_iterations):
            _compute_centroids(points, sides, start, stop, centers, counts[ball_count])
            offset, rms_margin, moved_count = _assign_sides(points, start, stop, centers, normals, split, sides)
            if not moved_count:
                break
        middle = _partition_rows(points, labels, rows, sides, start, stop)
        if min(middle - start, stop - middle) < min_leaf_size or rms_margin < 1e-12:
            continue
        offsets[split] = offset / rms_margin
        for axis in range(points.shape[1]):
            normals[split, axis] /= rms_margin
        children[ball] = ball_count
        spans[ball_count, 0], spans[ball_count, 1] = start, middle
        spans[ball_count + 1, 0], spans[ball_count + 1, 1] = middle, stop
        ball_count += 2
    return ball_count


@compile_kernel
def _find_two_largest(counts: FloatArray) -> tuple[int, int]:
    first, second = (0, 1) if counts[0] >= counts[1] else (1, 0)
    for label in range(2, len(counts)):
        if counts[label] > counts[first]:
            first, second = label, first
        elif counts[label] > counts[second]:
            second = label
    return first, second


@compile_kernel
def prune_tree(children: Int32Array, costs: FloatArray, can_split: BoolArray, ancestors: Int32Array) -> None:
    """For each row of `costs`, select the balls of least total cost that cover the tree.

    Write to `ancestors` the selected ball that contains each ball, or the ball itself if it is above the selection.
    """
    for pruning in range(len(costs)):
        for ball in range(len(children) - 1, -1, -1):
            child = children[ball]
            split_cost = costs[pruning, child] + costs[pruning, child + 1] if child != LEAF else np.inf
            can_split[pruning, ball] = can_split[pruning, ball] and split_cost < costs[pruning, ball]
            if can_split[pruning, ball]:
                costs[pruning, ball] = split_cost
        ancestors[pruning, 0] = 0
        for ball in range(len(children)):
            if children[ball] != LEAF:
                is_split = ancestors[pruning, ball] == ball and can_split[pruning, ball]
                for child in range(children[ball], children[ball] + 2):
                    ancestors[pruning, child] = child if is_split else ancestors[pruning, ball]


@compile_kernel
def shrink_to_parents(
    children: Int32Array, counts: FloatArray, sizes: FloatArray, shrinkage: float, rates: FloatArray
) -> None:
    """Fill `rates` downward from its root row: `rate = (count + shrinkage * parent_rate) / (size + shrinkage)`."""
    for ball in range(len(children)):
        if children[ball] != LEAF:
            for child in range(children[ball], children[ball] + 2):
                for label in range(counts.shape[1]):
                    pseudo_count = shrinkage * rates[ball, label]
                    rates[child, label] = (counts[child, label] + pseudo_count) / (sizes[child] + shrinkage)
