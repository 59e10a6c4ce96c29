"""Prediction by 3WC-SGB. Each ball has a core of certain membership and a shadow of uncertain membership."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np

from triway.common.arrays import BoolArray, FloatArray
from triway.triage.assessment import UNCERTAINTY_THRESHOLD, CodeArray, Reason, Region
from triway.triage.parallel import make_row_slices
from triway.triage.predictor.calibration import Calibration, Prediction
from triway.triage.predictor.kernels import compute_squared_distances
from triway.triage.predictor.serialization import Component, Float32Array, Int32Array, register_stored_keys

CORE, SHADOW, OUTSIDE = range(len(Region))


def compute_cutoff_radius(membership: float) -> float:
    """Return the distance, in radii, at which `mu = exp(-d^2 / (2 r^2))` falls to `membership`."""
    return float(np.sqrt(-2 * np.log(membership)))


class Vote(NamedTuple):
    shares: FloatArray
    """Each class's fraction of the total membership in the voting balls."""
    rates: FloatArray
    """The class rates of the voting balls, weighted by membership."""
    reason: CodeArray
    """`Reason.NONE` where the largest share decides."""
    region: CodeArray

    def compute_evidence(self, vote_weight: float, winner_margin: float) -> FloatArray:
        """Mix `rates` with `vote_weight` of `shares`, keeping the vote's winner ahead by `winner_margin`."""
        evidence = (1 - vote_weight) * self.rates + vote_weight * self.shares
        evidence[np.arange(len(evidence)), self.shares.argmax(axis=1)] = evidence.max(axis=1) + winner_margin
        return evidence


@dataclass(frozen=True, eq=False)
class ShadowedSpace(Component):
    centers: Annotated[Float32Array, "balls features"]
    radii: Annotated[Float32Array, "balls"]
    counts: Annotated[FloatArray, "balls classes"]
    alpha: float

    def is_valid(self, sizes: Mapping[str, int]) -> bool:
        are_balls_valid = (self.radii > 0).all() and (self.counts >= 0).all() and self.counts.any(axis=1).all()
        return bool(are_balls_valid) and len(self.radii) > 0 and 0 < self.alpha <= 0.5

    @property
    def labels(self) -> Int32Array:
        return np.asarray(self.counts.argmax(axis=1), np.int32)

    def compute_relative_distances(self, points: Float32Array) -> Float32Array:
        """Return `d^2 / r^2` from each of `points` to each ball."""
        return np.asarray(compute_squared_distances(points, self.centers) / np.square(self.radii))

    def get_regions(self, distances: Float32Array) -> CodeArray:
        is_in_core = distances <= compute_cutoff_radius(1 - self.alpha) ** 2
        is_in_shadow = distances < compute_cutoff_radius(self.alpha) ** 2
        return np.select([is_in_core, is_in_shadow], [CORE, SHADOW], OUTSIDE).astype(np.int8)

    def compute_vote(self, points: Float32Array) -> Vote:
        votes = [self._compute_chunk_vote(points[rows]) for rows in make_row_slices(len(points), len(self.radii))]
        return Vote(*map(np.concatenate, zip(*votes, strict=True)))

    def _compute_chunk_vote(self, points: Float32Array) -> Vote:
        """Apply the paper's decision rule to `points`.

        Cores (`mu >= 1 - alpha`) decide if they agree. Outside every core, a class with over half of the summed
        `mu > alpha` decides. A row with no `mu > alpha` is out of distribution.
        """
        distances = self.compute_relative_distances(points)
        min_distances = distances.min(axis=1)
        region = self.get_regions(min_distances)
        cutoffs = [compute_cutoff_radius(1 - self.alpha), compute_cutoff_radius(self.alpha)]
        limits = np.select([region == CORE, region == SHADOW], cutoffs, 0)
        rows, balls = np.nonzero(distances <= np.maximum(limits**2, min_distances)[:, None])
        # Memberships are relative to the nearest ball's, so that they do not underflow for distant rows.
        weights = np.exp((min_distances[rows] - distances[rows, balls]).astype(np.float64) / 2)

        def average_over_balls(ball_values: FloatArray) -> FloatArray:
            columns = [np.bincount(rows, weights * column[balls], len(points)) for column in ball_values.T]
            sums = np.column_stack(columns)
            return np.asarray(sums / sums.sum(axis=1, keepdims=True))

        shares = average_over_balls(np.eye(self.counts.shape[1])[self.labels])
        has_conflict: BoolArray = np.count_nonzero(shares, axis=1) > 1
        reason = np.select(
            [region == OUTSIDE, (region == CORE) & has_conflict, shares.max(axis=1) <= 0.5],
            [Reason.OUT_OF_DISTRIBUTION, Reason.CONFLICTING, Reason.BORDERLINE],
            Reason.NONE,
        )
        rates = average_over_balls(self.counts / self.counts.sum(axis=1, keepdims=True))
        return Vote(shares, rates, reason.astype(np.int8), region)


@dataclass(frozen=True, eq=False)
class PublishedModel(Component):
    space: ShadowedSpace
    vote_weight: float
    winner_margin: float
    calibration: Calibration

    def predict(self, points: Float32Array) -> Prediction:
        return self.calibrate_votes(self.space.compute_vote(points))

    def calibrate_votes(self, vote: Vote) -> Prediction:
        """Convert `vote` to a prediction whose uncertainty exceeds `UNCERTAINTY_THRESHOLD` where the paper refers."""
        evidence = vote.compute_evidence(self.vote_weight, self.winner_margin)
        probabilities = self.calibration.compute_probabilities(evidence)
        is_referred = vote.reason != Reason.NONE
        uncertainty = UNCERTAINTY_THRESHOLD * (is_referred + 1 - probabilities.max(axis=1))
        reason = np.where(is_referred, vote.reason, Reason.BORDERLINE).astype(np.int8)
        return Prediction(probabilities, uncertainty, reason, vote.region)


register_stored_keys(ShadowedSpace, centers="centres", radii="radii", counts="counts", alpha="alpha")
register_stored_keys(
    PublishedModel, space="space", vote_weight="blend", winner_margin="lead", calibration="calibration"
)
