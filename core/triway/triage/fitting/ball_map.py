"""Fitting of the ball map and of its projection plane."""

import numpy as np
from sklearn.utils.extmath import randomized_svd

from triway.common.arrays import FloatArray, IndexArray
from triway.triage.fitting.balls import BallTree, Pruning
from triway.triage.fitting.published import build_shadowed_space
from triway.triage.fitting.sample import MIN_GROUP_COUNT, Sample
from triway.triage.predictor.ball_map import MapSpace
from triway.triage.predictor.serialization import Float32Array

_MAX_BALL_COUNT = 30
_MAX_ROW_COUNT = 10_000


def fit_map(sample: Sample, weights: FloatArray) -> MapSpace:
    rows = sample.rng.permutation(len(sample.labels))[:_MAX_ROW_COUNT]
    mean = sample.points.mean(axis=0, dtype=np.float64).astype(np.float32)
    scale = weights.astype(np.float32)
    points, labels = (sample.points[rows] - mean) * scale, sample.labels[rows]
    min_sizes = max(len(rows) / 60, 8) * 1.3 ** np.arange(20)
    tree = BallTree.fit(points, labels, sample.class_count, min_sizes[0], MIN_GROUP_COUNT)
    spaces = tree.select_balls([Pruning(min_size, 0.01) for min_size in min_sizes])
    balls = next(space for space in spaces if len(space) <= _MAX_BALL_COUNT)
    plane = _fit_plane(points, labels)
    ball_points = (points[tree.get_members(ball)] for ball in balls)
    residuals = np.concatenate([members - members.mean(axis=0) for members in ball_points])
    radius_scale = np.linalg.norm(residuals @ plane.T) / (np.linalg.norm(residuals) or 1)
    space = build_shadowed_space(tree, balls, points, sample.groups[rows])
    return MapSpace(mean, scale, space, plane, float(radius_scale or 1))


def _fit_plane(points: Float32Array, labels: IndexArray) -> Float32Array:
    """Return two axes: the direction that best separates the class centroids, and the main one orthogonal to it."""
    centroids = np.array([points[labels == label].mean(axis=0) for label in np.unique(labels)])
    x_axis = np.linalg.svd(centroids - centroids.mean(axis=0), full_matrices=False).Vh[0]
    y_axis = randomized_svd(points - np.outer(points @ x_axis, x_axis), 1, random_state=0)[2][0]
    return np.array([x_axis, y_axis - (y_axis @ x_axis) * x_axis], np.float32)
