"""A small ball space in the learned metric, for similarity search and charts. It does not affect predictions."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from triway.common.arrays import BoolArray, FloatArray, IndexArray
from triway.triage.predictor.kernels import project_onto_axes
from triway.triage.predictor.published import CORE, ShadowedSpace, compute_cutoff_radius
from triway.triage.predictor.serialization import Component, Float32Array, register_stored_keys


@dataclass(frozen=True, eq=False)
class BallMap:
    """Balls projected on a plane. Balls that overlap here may be separate in the omitted dimensions."""

    centers: FloatArray
    core_radii: FloatArray
    shadow_radii: FloatArray
    labels: IndexArray
    sizes: IndexArray


@dataclass(frozen=True, eq=False)
class MapSpace(Component):
    mean: Annotated[Float32Array, "features"]
    weights: Annotated[Float32Array, "features"]
    space: ShadowedSpace
    plane: Annotated[Float32Array, "sides features"]
    radius_scale: float
    """The fraction of a ball's radius that lies in the plane."""

    def is_valid(self, sizes: Mapping[str, int]) -> bool:
        return sizes["sides"] == 2

    def embed_points(self, points: Float32Array) -> Float32Array:
        return (points - self.mean) * self.weights

    def is_in_core(self, points: Float32Array, predicted_class: IndexArray) -> BoolArray:
        """Return whether each of `points` is in the core of a ball of its `predicted_class`, and of no other class."""
        core_mask = self.space.get_regions(self.space.compute_relative_distances(self.embed_points(points))) == CORE
        is_other_class = self.space.labels != predicted_class[:, None]
        return np.asarray(core_mask.any(axis=1) & ~(core_mask & is_other_class).any(axis=1))

    def project_points(self, points: Float32Array) -> FloatArray:
        return project_onto_axes(self.embed_points(points), self.plane).astype(np.float64)

    def to_ball_map(self) -> BallMap:
        space = self.space
        radii = self.radius_scale * space.radii.astype(np.float64)
        return BallMap(
            centers=project_onto_axes(space.centers, self.plane).astype(np.float64),
            core_radii=radii * compute_cutoff_radius(1 - space.alpha),
            shadow_radii=radii * compute_cutoff_radius(space.alpha),
            labels=space.labels.astype(np.intp),
            sizes=space.counts.sum(axis=1).astype(np.intp),
        )


register_stored_keys(MapSpace, mean="average", weights="weights", space="space", plane="plane", radius_scale="flatness")
