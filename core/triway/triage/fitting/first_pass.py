"""Fitting of the first pass: a smooth estimate of each class's log odds.

It provides an axis for splitting balls, and the feature relevance for their metrics. It blends ridge fits on three
bases: linear terms, piecewise linear ramps, and memberships in coarse balls. Each fit is weighted by its marginal
likelihood, so few or noisy labels favor the simpler bases.
"""

from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from triway.common.arrays import FloatArray, IndexArray
from triway.triage.fitting.balls import compute_coarse_centers
from triway.triage.fitting.ridge import Ridge
from triway.triage.fitting.sample import find_first_rows
from triway.triage.parallel import raise_if_cancelled
from triway.triage.predictor.committee import FirstPass, RadialModel, RampModel
from triway.triage.predictor.serialization import Float32Array, Int32Array

_SAMPLE_SIZE = 4_000
"""The number of rows used to choose knots and radial centers."""
_SEGMENT_COUNT = 5
_CENTER_COUNT_RANGE = (128, 384)
_MAX_LINEAR_FEATURES, _MAX_PIECEWISE_FEATURES, _MAX_RADIAL_FEATURES = 150, 40, 64
_TEMPERING = 0.07
"""The exponent applied to likelihoods, because every fit is misspecified."""
_REFIT_PENALTY = 12.0
"""The log likelihood subtracted from a fit whose metric was fitted to the same labels."""
_MIN_BLEND_WEIGHT = 0.04

_UNFITTED = np.empty((0, 0), np.float32)


def fit_first_pass(points: Float32Array, one_hot: FloatArray, groups: IndexArray) -> tuple[FirstPass, FloatArray]:
    """Return the first pass and each feature's relevance in [0, 1]. The rows of `points` must be shuffled."""

    def fit_candidate(basis: RampModel | RadialModel) -> _Candidate:
        raise_if_cancelled()
        # Ramps get priors that favor high-variance axes. Overlapping radial terms also need the reverse.
        powers = (0, 1, 2) if isinstance(basis, RampModel) else (-0.5, 0, 0.5)
        return _Candidate(basis, Ridge.fit(basis.compute_terms(points), one_hot, powers))

    sample, center_count = points[:_SAMPLE_SIZE], int(np.clip(len(points) / 20, *_CENTER_COUNT_RANGE))
    marginal = compute_marginal_relevance(points, one_hot)
    group_points = points[find_first_rows(groups, _SAMPLE_SIZE)]
    radial = _build_radial_basis(group_points, np.sqrt(marginal), center_count)
    knots = _compute_knots(points)
    piecewise, linear = _build_piecewise_basis(knots, marginal), _build_linear_basis(knots, marginal)
    candidates = [fit_candidate(basis) for basis in (radial, piecewise, linear)]

    joint = _compute_rms_slopes(radial, candidates[0].ridge.weights, sample[:1_000])
    refined = _build_radial_basis(group_points, joint, center_count)
    candidates.append(fit_candidate(refined)._replace(penalty=_REFIT_PENALTY))
    relevance = np.sqrt(marginal * joint) + 1e-12
    return _blend_candidates(candidates, points, one_hot), relevance / relevance.max()


def _blend_candidates(candidates: list[_Candidate], points: Float32Array, one_hot: FloatArray) -> FirstPass:
    shares = softmax([_TEMPERING * (candidate.ridge.log_evidence - candidate.penalty) for candidate in candidates])
    shares[shares < _MIN_BLEND_WEIGHT] = 0
    fits, biases = [], np.zeros(one_hot.shape[1], np.float32)
    for (basis, ridge, _), share in zip(candidates, (shares / shares.sum()).tolist(), strict=True):
        if share:
            weights, bias = ridge.fit_logistic(basis.compute_terms(points), one_hot)
            fits.append(replace(basis, weights=share * weights))
            biases += share * bias
    return FirstPass(tuple(fits), biases)


def _build_radial_basis(points: Float32Array, relevance: FloatArray, count: int) -> RadialModel:
    """Cover `points` with about `count` balls, each 0.7 of the table's radius in the metric given by `relevance`."""
    features = _select_top_features(relevance, _MAX_RADIAL_FEATURES)
    weights = relevance[features] / (relevance.max() or 1)
    scales = (weights / np.sqrt(points[:, features].var(axis=0) @ weights**2 + 1e-9)).astype(np.float32)
    return RadialModel(features, scales, _UNFITTED, compute_coarse_centers(points[:, features] * scales, count))


def _compute_rms_slopes(basis: RadialModel, weights: FloatArray, points: Float32Array) -> FloatArray:
    """Return a fit's root mean square slope along each feature, which detects features that only interact."""
    scaled, terms = points[:, basis.features] * basis.scales, basis.compute_terms(points).astype(np.float64)
    squares = np.zeros(points.shape[1])
    for class_weights in weights:
        weighted_terms = terms * class_weights
        slopes = (weighted_terms @ basis.centers - weighted_terms.sum(axis=1, keepdims=True) * scaled) * basis.scales
        squares[basis.features] += np.square(slopes).mean(axis=0)
    return np.sqrt(squares)


class _Candidate(NamedTuple):
    basis: RampModel | RadialModel
    ridge: Ridge
    penalty: float = 0


def _select_top_features(relevance: FloatArray, max_count: int) -> Int32Array:
    return np.argsort(-relevance, kind="stable")[:max_count].astype(np.int32)


def _compute_knots(points: Float32Array) -> Float32Array:
    sorted_points = np.sort(points[:_SAMPLE_SIZE], axis=0)
    return sorted_points[np.linspace(0, len(sorted_points) - 1, _SEGMENT_COUNT + 1).astype(np.intp)]


def compute_marginal_relevance(points: Float32Array, one_hot: FloatArray) -> FloatArray:
    """Return `sqrt(1 + excess chi-square)` for the segment of each feature that best separates the classes."""
    row_count, class_count = one_hot.shape
    priors = one_hot.mean(axis=0)
    targets = ((one_hot - priors) / np.sqrt(np.maximum(priors, 1e-9) * row_count)).astype(np.float32)
    chi_square = np.zeros(points.shape[1])
    for low, high in pairwise(_compute_knots(points)):
        ramps = np.clip(points, low, high) - low
        chi_square = np.maximum(chi_square, np.square(targets.T @ ramps).sum(axis=0) / (ramps.var(axis=0) + 1e-6))
    return np.asarray(np.sqrt(1 + np.maximum(chi_square - 3 * (class_count - 1), 0)))


def _build_linear_basis(knots: Float32Array, relevance: FloatArray) -> RampModel:
    features = _select_top_features(relevance, _MAX_LINEAR_FEATURES)
    return RampModel(features, np.ones(len(features), np.float32), _UNFITTED, knots[0, features], knots[-1, features])


def _build_piecewise_basis(knots: Float32Array, relevance: FloatArray) -> RampModel:
    """Build one ramp between each pair of adjacent `knots`, scaled so that all features have similar total weight."""
    ramps = []
    for rank, feature in enumerate(_select_top_features(relevance, _MAX_LINEAR_FEATURES)):
        edges = np.unique(knots[:, feature] if rank < _MAX_PIECEWISE_FEATURES else knots[[0, -1], feature])
        rise = 3 / np.sqrt(len(edges) - 1) if len(edges) > 2 else 2
        ramps += [(feature, low, high, rise / max(high - low, 1e-3)) for low, high in pairwise(edges)]
    features, lows, highs, scales = np.array(ramps or [(0, 0, 0, 0)], np.float32).T.copy()
    return RampModel(features.astype(np.int32), scales, _UNFITTED, lows, highs)
