"""Prediction by the committee: an ensemble of shadowed ball trees, each in its own metric."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from scipy.special import softmax

from triway.common.arrays import FloatArray
from triway.triage.assessment import Reason
from triway.triage.parallel import make_row_slices
from triway.triage.predictor.calibration import Calibration, Prediction
from triway.triage.predictor.kernels import (
    LEAF,
    MAX_BALLS_REACHED,
    compute_squared_distances,
    project_onto_axes,
    traverse_trees,
)
from triway.triage.predictor.serialization import (
    Component,
    Float32Array,
    Int32Array,
    are_valid_indices,
    register_stored_keys,
)


@dataclass(frozen=True, eq=False)
class BasisModel(Component):
    """A linear model on basis functions (terms) of the features: one fit of the first pass."""

    features: Annotated[Int32Array, "axes"]
    scales: Annotated[Float32Array, "axes"]
    weights: Annotated[Float32Array, "classes terms"]

    def is_valid(self, sizes: Mapping[str, int]) -> bool:
        return are_valid_indices(self.features, sizes["features"])


@dataclass(frozen=True, eq=False)
class RampModel(BasisModel):
    """Each term is a ramp along one feature: `scale * clip(x, low, high)`."""

    lows: Annotated[Float32Array, "terms"]
    highs: Annotated[Float32Array, "terms"]

    def is_valid(self, sizes: Mapping[str, int]) -> bool:
        return super().is_valid(sizes) and sizes["axes"] == sizes["terms"]

    def compute_terms(self, points: Float32Array) -> Float32Array:
        terms = points.take(self.features, axis=1)
        return np.multiply(np.clip(terms, self.lows, self.highs, out=terms), self.scales, out=terms)


@dataclass(frozen=True, eq=False)
class RadialModel(BasisModel):
    """Each term is the membership in a coarse ball: `exp(-d^2)`, where `d` is the distance after scaling."""

    centers: Annotated[Float32Array, "terms axes"]

    def compute_terms(self, points: Float32Array) -> Float32Array:
        distances = compute_squared_distances(points.take(self.features, axis=1) * self.scales, self.centers)
        return np.exp(np.negative(distances, out=distances), out=distances)


@dataclass(frozen=True, eq=False)
class FirstPass(Component):
    """A smooth estimate of each class's log odds, used as additional axes for splitting balls."""

    fits: tuple[RampModel | RadialModel, ...]
    biases: Annotated[Float32Array, "classes"]

    def append_log_odds(self, points: Float32Array) -> Float32Array:
        log_odds = np.tile(self.biases, (len(points), 1))
        for fit in self.fits:
            for rows in make_row_slices(len(points), len(fit.weights.T)):
                log_odds[rows] += project_onto_axes(fit.compute_terms(points[rows]), fit.weights)
        return np.concatenate([points, log_odds], axis=1)


@dataclass(frozen=True, eq=False)
class PackedTrees(Component):
    """Ball trees concatenated into flat arrays for `traverse_trees`. Ball `child` comes from split `child // 2`."""

    roots: Annotated[Int32Array, "trees"]
    axes: Annotated[Int32Array, "trees axes"]
    children: Annotated[Int32Array, "balls"]
    normals: Annotated[Float32Array, "splits axes"]
    offsets: Annotated[Float32Array, "splits"]
    votes: Annotated[Float32Array, "balls votes"]
    """Each ball's class rates followed by its purity, multiplied by its tree's weight."""
    min_share: float

    def is_valid(self, sizes: Mapping[str, int]) -> bool:
        ball_count, parents = sizes["balls"], np.flatnonzero(self.children != LEAF)
        return (
            ball_count == 2 * sizes["splits"]
            and sizes["votes"] == sizes["classes"] + 1
            and self.min_share >= 1 / MAX_BALLS_REACHED
            and are_valid_indices(self.roots, ball_count)
            and are_valid_indices(self.axes, sizes["features"] + sizes["classes"])
            and are_valid_indices(self.children, ball_count - 1)
            and bool((self.children[parents] > parents).all() and (self.votes >= 0).all())
        )

    def add_votes(self, points: Float32Array, out: Float32Array) -> None:
        tree = self.roots, self.axes, self.children, self.normals, self.offsets
        traverse_trees(points, *tree, self.votes, self.min_share, out)


@dataclass(frozen=True, eq=False)
class FoldModel(Component):
    """The model fitted with one fold of the rows held out."""

    first_pass: FirstPass
    trees: tuple[PackedTrees, ...]
    tie_break_weight: float
    temperature: float
    """Softens the first pass's probabilities, which are added with `tie_break_weight` to rank a pure ball's rows."""

    def compute_votes(self, extended_points: Float32Array) -> Float32Array:
        """Return each row's class evidence followed by its balls' purity. `extended_points` includes the log odds."""
        class_count = len(self.first_pass.biases)
        votes = np.zeros((len(extended_points), class_count + 1), np.float32)
        votes[:, :-1] = self.tie_break_weight * softmax(extended_points[:, -class_count:] / self.temperature, axis=1)
        for trees in self.trees:
            trees.add_votes(extended_points, votes)
        return votes


@dataclass(frozen=True, eq=False)
class Committee(Component):
    folds: tuple[FoldModel, ...]
    calibration: Calibration

    def is_valid(self, sizes: Mapping[str, int]) -> bool:
        return len(self.folds) > 0

    def predict(self, points: Float32Array) -> Prediction:
        votes = [fold.compute_votes(fold.first_pass.append_log_odds(points)) for fold in self.folds]
        return self.calibrate_votes(np.mean(votes, axis=0, dtype=np.float64))

    def calibrate_votes(self, votes: FloatArray) -> Prediction:
        """Convert `votes` to a prediction. Evidence conflicts where disagreement between balls exceeds impurity."""
        evidence, purity = votes[:, :-1], votes[:, -1]
        is_conflicting = purity - evidence.max(axis=1) > (1 - purity) / 2
        reason = np.where(is_conflicting, Reason.CONFLICTING, Reason.BORDERLINE).astype(np.int8)
        probabilities = self.calibration.compute_probabilities(evidence)
        return Prediction(probabilities, 1 - probabilities.max(axis=1), reason)


register_stored_keys(BasisModel, features="features", scales="scales", weights="weights")
register_stored_keys(RampModel, lows="lows", highs="highs")
register_stored_keys(RadialModel, centers="centres")
register_stored_keys(FirstPass, fits="fits", biases="biases")
register_stored_keys(
    PackedTrees,
    roots="roots",
    axes="axes",
    children="children",
    normals="normals",
    offsets="offsets",
    votes="votes",
    min_share="smallest_share",
)
register_stored_keys(
    FoldModel, first_pass="first_pass", trees="trees", tie_break_weight="tie_break", temperature="temperature"
)
register_stored_keys(Committee, folds="folds", calibration="calibration")
