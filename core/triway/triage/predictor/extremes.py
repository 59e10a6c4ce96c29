"""Removal of each column's training minimum and maximum from a predictor, since either may identify a person."""

from dataclasses import replace

import numpy as np

from triway.common.arrays import FloatArray
from triway.triage.predictor.committee import FoldModel, RadialModel, RampModel
from triway.triage.predictor.features import NUMERIC_LEVEL, FeatureEncoder
from triway.triage.predictor.guards import Guards
from triway.triage.predictor.serialization import Float32Array


def extend_curves(features: FeatureEncoder) -> FeatureEncoder:
    """Extrapolate each scaling curve of `features` linearly to the next round number beyond each end."""
    knots, heights = features.knots.copy(), features.heights.copy()
    for feature in np.flatnonzero(features.levels == NUMERIC_LEVEL):
        x, first_indices = np.unique(knots[feature], return_index=True)
        y = heights[feature, first_indices]
        for end, inner, direction in ((0, 1, -1), (-1, -2, 1)):
            step = direction * _floor_to_power_of_ten((x[end] - x[inner]) / 2)
            new_knot, is_end = np.floor(x[end] / step + 1.01) * step, features.knots[feature] == x[end]
            knots[feature, is_end] = new_knot
            heights[feature, is_end] += (new_knot - x[end]) * (y[end] - y[inner]) / (x[end] - x[inner])
    return replace(features, knots=knots, heights=heights)


def round_widths(widths: FloatArray | float) -> FloatArray:
    """Round positive `widths` to the nearest of 20 values per power of ten, which changes each by at most 6%."""
    return np.asarray(10 ** (np.round(20 * np.log10(widths)) / 20))


def compute_rounding_factors(features: FeatureEncoder) -> Float32Array:
    """Return the factor that makes each numeric feature's slope, which is 1 / range, that of a rounded range."""
    factors, numeric = np.ones(len(features.column_indices)), np.flatnonzero(features.levels == NUMERIC_LEVEL)
    widths = np.ptp(features.knots[numeric], axis=1) / np.ptp(features.heights[numeric], axis=1)
    factors[numeric] = widths / round_widths(widths)
    return factors.astype(np.float32)


def widen_ramps(fold: FoldModel, old_heights: FloatArray, new_heights: FloatArray) -> FoldModel:
    """Move ramp ends from `old_heights` to `new_heights`. Scales reveal ramp widths, so merge them into the weights."""

    def widen_fit(fit: RampModel | RadialModel) -> RampModel | RadialModel:
        if isinstance(fit, RadialModel):
            return fit
        lows, highs = fit.lows.copy(), fit.highs.copy()
        for bounds, side in ((lows, 0), (highs, -1)):
            for feature, (old, new) in enumerate(zip(old_heights[:, side], new_heights[:, side], strict=True)):
                bounds[(fit.features == feature) & (bounds == np.float32(old))] = new
        return RampModel(fit.features, np.ones_like(fit.scales), fit.weights * fit.scales, lows, highs)

    return replace(fold, first_pass=replace(fold.first_pass, fits=tuple(map(widen_fit, fold.first_pass.fits))))


def round_fences(guards: Guards) -> Guards:
    """Round the fences of `guards` outward, because they were computed from the extremes."""
    low, high, min_magnitude = -_round_up(-guards.low), _round_up(guards.high), -_round_up(-guards.min_magnitude)
    return replace(guards, low=low, high=high, min_magnitude=min_magnitude)


def _round_up(numbers: FloatArray) -> FloatArray:
    """Round `numbers` up to two significant digits."""
    steps = _floor_to_power_of_ten(numbers) / 10
    return np.asarray(np.ceil(numbers / steps) * steps)


def _floor_to_power_of_ten(numbers: FloatArray) -> FloatArray:
    return np.asarray(10 ** np.floor(np.log10(np.maximum(np.abs(numbers), 1e-200))))
