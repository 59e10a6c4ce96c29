"""Compiled prediction kernels. They allocate little, check no bounds and release the GIL.

A row's result comes from the same operations in the same order regardless of its batch, which BLAS does not
guarantee. Each kernel adds compilation time at first use, so they are few and simple.
"""

from collections.abc import Callable
from typing import cast

import numba
import numpy as np

from triway.triage.predictor.serialization import Float32Array, Int32Array

LEAF = 0
"""The `children` entry of a leaf. Ball 0 is a root, so it is never a child."""
MAX_BALLS_REACHED = 15

_BLOCK_SIZE = 64
_QUEUE_SIZE = (MAX_BALLS_REACHED + 1) * _BLOCK_SIZE


def compile_kernel[Function: Callable[..., object]](function: Function) -> Function:
    options = {"nogil": True, "fastmath": {"reassoc", "contract"}, "error_model": "numpy"}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # No cache directory is writable, so each process recompiles.
        return cast(Function, numba.njit(**options)(function))


def compute_squared_distances(points: Float32Array, centers: Float32Array) -> Float32Array:
    out = np.zeros((len(points), len(centers)), np.float32)
    _add_squared_distances(np.require(points, requirements=["C", "W"]), centers.T.copy(), out)
    return out


def project_onto_axes(points: Float32Array, axes: Float32Array) -> Float32Array:
    """Return `points @ axes.T`."""
    out = np.empty((len(points), len(axes)), np.float32)
    _project_rows(np.require(points, requirements=["C", "W"]), axes.copy(), out)
    return out


@compile_kernel
def _add_squared_distances(points: Float32Array, centers_by_axis: Float32Array, out: Float32Array) -> None:
    for row in range(len(points)):
        for axis in range(points.shape[1]):
            coordinate = points[row, axis]
            for ball in range(centers_by_axis.shape[1]):
                difference = coordinate - centers_by_axis[axis, ball]
                out[row, ball] += difference * difference


@compile_kernel
def dot_rows(left: Float32Array, i: int, right: Float32Array, j: int) -> np.float32:
    total = np.float32(0)
    for axis in range(left.shape[1]):
        total += left[i, axis] * right[j, axis]
    return total


@compile_kernel
def _project_rows(points: Float32Array, axes: Float32Array, out: Float32Array) -> None:
    for row in range(len(points)):
        for axis in range(len(axes)):
            out[row, axis] = dot_rows(points, row, axes, axis)


@compile_kernel
def traverse_trees(
    points: Float32Array,
    roots: Int32Array,
    axes: Int32Array,
    children: Int32Array,
    normals: Float32Array,
    offsets: Float32Array,
    values: Float32Array,
    min_share: float,
    out: Float32Array,
) -> None:
    """Add to `out` the `values` of the leaves that each row reaches in each tree, weighted by its share in them.

    The second child's share is `1/2 + normal . x + offset`. Near 0 or 1 the row is in one child's core and goes only
    there. In the shadow between them it goes to both children, if each gets at least `min_share`.
    """
    block = np.empty((_BLOCK_SIZE, axes.shape[1]), np.float32)
    rows, balls = np.empty(_QUEUE_SIZE, np.uint32), np.empty(_QUEUE_SIZE, np.uint32)
    shares = np.empty(_QUEUE_SIZE, np.float32)
    for tree in range(len(roots)):
        for start in range(0, len(points), _BLOCK_SIZE):
            # A ring buffer interleaves the rows of a block, which hides the latency of each row's dependent loads.
            head, tail = 0, min(_BLOCK_SIZE, len(points) - start)
            for row in range(tail):
                rows[row], balls[row], shares[row] = row, roots[tree], 1
                for axis in range(axes.shape[1]):
                    block[row, axis] = points[start + row, axes[tree, axis]]
            while head < tail:
                slot, head = head % _QUEUE_SIZE, head + 1
                block_row, ball, share, child = rows[slot], balls[slot], shares[slot], children[balls[slot]]
                if child == LEAF:
                    for value in range(values.shape[1]):
                        out[start + block_row, value] += share * values[ball, value]
                    continue
                margin = dot_rows(block, block_row, normals, child // 2) + offsets[child // 2]
                minor_share = share * (np.float32(0.5) - abs(margin))
                is_split = minor_share >= min_share
                slot = tail % _QUEUE_SIZE
                rows[slot], balls[slot], shares[slot] = block_row, child + (margin > 0), share - is_split * minor_share
                slot = (tail + 1) % _QUEUE_SIZE
                rows[slot], balls[slot], shares[slot] = block_row, child + (margin <= 0), minor_share
                tail += 1 + is_split
