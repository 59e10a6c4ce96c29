"""Fitting of the committee's members: ball trees, each grown in its own metric."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from triway.common.arrays import FloatArray, IndexArray
from triway.triage.fitting.balls import BallTree, Pruning
from triway.triage.fitting.sample import MIN_GROUP_COUNT
from triway.triage.parallel import raise_if_cancelled
from triway.triage.predictor.committee import PackedTrees
from triway.triage.predictor.kernels import LEAF
from triway.triage.predictor.serialization import Float32Array

_MAX_AXIS_COUNT = 16
_MAX_BALL_COUNT = 600
_SHRINKAGE = 8.0


class TreeStyle(NamedTuple):
    """Hyperparameters for sampling a metric and growing ball trees in it."""

    uses_first_pass: bool
    """If True, the axes are the first pass's log odds, and balls average its probabilities instead of the labels."""
    tree_count: int
    min_split_size: float
    """In units of `sqrt(n)` rows."""
    theta: float
    max_iterations: int
    """Iterations of 2-means. With 0, a ball splits midway between the centroids of its two largest classes."""
    sharpness: float
    """The shadow between two balls is `1 / sharpness` standard deviations wide."""
    prior: float
    """The style's weight before held-out votes are seen."""
    relevance_power: float = 0
    jitter: float = 0
    """Feature weights are `relevance^relevance_power * exp(jitter * normal)`."""


STYLES = (
    # Along: splits on the first pass's log odds. For small or noisy training sets.
    TreeStyle(True, tree_count=1, min_split_size=0.02, theta=0, max_iterations=1, sharpness=0.7, prior=0.85),
    # Broad: large balls over many features. For clustered data.
    TreeStyle(False, 4, 1.5, theta=0.02, max_iterations=2, sharpness=0.7, prior=0.15, relevance_power=0.5, jitter=0.3),
    # Sharp: small balls over a few features. For outcomes that depend on thresholds.
    TreeStyle(False, 4, 0.3, theta=0.01, max_iterations=0, sharpness=2, prior=0, relevance_power=1, jitter=1),
)


def grow_trees(
    points: Float32Array, labels: IndexArray, relevance: FloatArray, style: TreeStyle, rng: np.random.Generator
) -> PackedTrees:
    """Grow the trees of one `style`. The columns of `points` are the features, then the first pass's log odds."""
    feature_count, class_count = len(relevance), points.shape[1] - len(relevance)
    min_size = max(style.min_split_size * np.sqrt(len(points)), 2 * MIN_GROUP_COUNT, len(points) / _MAX_BALL_COUNT)
    tree_arrays, roots = [], [0]
    for _ in range(style.tree_count):
        raise_if_cancelled()
        if style.uses_first_pass:  # With two classes, the second axis is redundant.
            axes = feature_count + np.arange(1 if class_count == 2 else class_count)
            scales = np.ones(len(axes), np.float32)
        else:
            weights = relevance**style.relevance_power * np.exp(style.jitter * rng.normal(size=feature_count))
            axes = np.argsort(-weights)[:_MAX_AXIS_COUNT]
            scales = (weights[axes] / weights.max()).astype(np.float32)
        scaled = points[:, axes] * scales
        tree = BallTree.fit(scaled, labels, class_count, min_size, MIN_GROUP_COUNT, style.max_iterations)
        if style.uses_first_pass:
            rates = tree.compute_means(softmax(points[:, feature_count:], axis=1))
        else:
            rates = tree.compute_rates(_SHRINKAGE)
        [ancestors] = tree.assign_leaves([Pruning(min_size, style.theta)])
        is_split = (tree.children != LEAF) & (ancestors[tree.children] == tree.children)
        children = np.where(is_split, tree.children + roots[-1], LEAF).astype(np.int32)
        votes = (np.column_stack([rates, rates.max(axis=1)]).clip(0) / style.tree_count).astype(np.float32)
        normals, offsets = tree.normals * scales * style.sharpness, tree.offsets * style.sharpness
        tree_arrays.append((axes, children, normals, offsets, votes))
        roots.append(roots[-1] + len(children) + 1)
    all_axes, *parts = zip(*tree_arrays, strict=True)
    children, normals, offsets, votes = map(_concatenate_padded, parts)
    root_indices, axis_indices = np.array(roots[:-1], np.int32), np.array(all_axes, np.int32)
    return PackedTrees(root_indices, axis_indices, children, normals, offsets, votes, min_share=0.12)


def _concatenate_padded(arrays: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """Concatenate `arrays` with a zero row after each, so that `child // 2` still indexes each ball's split."""
    return np.concatenate([part for array in arrays for part in (array, np.zeros((1, *array.shape[1:]), array.dtype))])
