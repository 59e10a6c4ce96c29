"""The fitted model as it is stored and used. It holds every parameter that its probabilities depend on.

This package neither trains nor imports scikit-learn. Training may change freely if it produces these components.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from triway.common.arrays import FloatArray, IndexArray
from triway.common.errors import InputError
from triway.common.progress import Progress, ignore_progress
from triway.triage.assessment import Assessment, Reason, Region
from triway.triage.parallel import make_row_slices, map_parallel
from triway.triage.predictor import extremes, serialization
from triway.triage.predictor.ball_map import BallMap, MapSpace
from triway.triage.predictor.calibration import Prediction
from triway.triage.predictor.columns import UNSEEN_CODE, ColumnEncoder, FeatureType
from triway.triage.predictor.committee import Committee
from triway.triage.predictor.features import FeatureEncoder
from triway.triage.predictor.guards import Guards
from triway.triage.predictor.kernels import compute_squared_distances
from triway.triage.predictor.notes import WeightedSpan, select_top_spans, to_strings
from triway.triage.predictor.published import CORE, OUTSIDE, SHADOW, PublishedModel
from triway.triage.predictor.serialization import Arrays, Component, Float32Array, register_stored_keys

__all__ = ["BallMap", "CaseExplanation", "Predictor", "nearest"]

_SHAPLEY_ROW_BUDGET = 120


@dataclass(frozen=True, eq=False)
class CaseExplanation:
    influence: pd.Series[float]
    """Each column's Shapley value for the predicted class, in log odds relative to the mean case."""
    region: Region
    words: dict[str, list[WeightedSpan]]
    """For each note, the spans that weighed most for (+) or against (-) the predicted class, in text order."""


@dataclass(frozen=True, eq=False)
class Predictor(Component):
    """An immutable fitted model. Input columns are matched by name, and classes are identified by index."""

    columns: ColumnEncoder
    features: FeatureEncoder
    method: Committee | PublishedModel
    guards: Guards
    map_space: MapSpace
    has_extremes: bool

    def assess(self, table: pd.DataFrame, progress: Progress = ignore_progress) -> Assessment:
        """Return the policy-independent `Assessment` of each row of `table`, reporting to `progress`."""
        table = self.columns.select_columns(table)

        def assess_rows(rows: slice) -> Assessment:
            values = self.columns.encode_values(table.iloc[rows])
            points = self.features.compute_features(values, table.iloc[rows])
            return self.apply_guards(self.method.predict(points), values, points)

        slices = make_row_slices(len(table), len(self.features.column_indices))
        return Assessment.concatenate(map_parallel(assess_rows, slices, progress))

    def apply_guards(self, prediction: Prediction, values: FloatArray, points: Float32Array) -> Assessment:
        guard_reason, region = self.guards.get_reasons(values, points), prediction.region
        if region is None:
            is_in_core = self.map_space.is_in_core(points, prediction.probabilities.argmax(axis=1))
            is_outside = guard_reason == Reason.OUT_OF_DISTRIBUTION
            region = np.select([is_outside, is_in_core], [OUTSIDE, CORE], SHADOW).astype(np.int8)
        return Assessment(
            probabilities=prediction.probabilities,
            uncertainty=prediction.uncertainty,
            reason=np.where(guard_reason, guard_reason, prediction.reason),
            is_forced=guard_reason != Reason.NONE,
            region=region,
            is_adjustable=np.full(len(points), isinstance(self.method, Committee)),
        )

    def unseen_values(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return a boolean frame that marks the categories in `table` that training saw for fewer than three people."""
        table = self.columns.select_columns(table)
        is_unseen = (self.columns.encode_values(table) == UNSEEN_CODE) & (self.columns.types == FeatureType.TEXT)
        return pd.DataFrame(is_unseen, table.index, table.columns)

    def explain(self, row: pd.DataFrame, predicted_class: int | None = None) -> CaseExplanation:
        """Explain `predicted_class`, by default the most probable class, for the one-row table `row`.

        Shapley values are sampled by changing the mean case into `row` one column at a time, in a few fixed orders
        and their reverses, and crediting each column with its change in log odds.
        """
        if len(row) != 1:
            raise InputError(f"row must have exactly one row, got {len(row)}.")
        row = self.columns.select_columns(row)
        assessment, column_count = self.assess(row), row.shape[1]
        predicted_class = int(assessment.probabilities.argmax()) if predicted_class is None else predicted_class
        pair_count = max(_SHAPLEY_ROW_BUDGET // (2 * (column_count + 1)), 1)
        orders = np.random.default_rng(0).permuted(np.tile(np.arange(column_count), (pair_count, 1)), axis=1)
        orders = np.concatenate([orders, column_count - 1 - orders])
        is_replaced = orders[:, None, self.features.column_indices] < np.arange(column_count + 1)[:, None]
        steps = np.concatenate(np.where(is_replaced, self.encode_table(row), self.map_space.mean))
        probability = np.clip(self.method.predict(steps).probabilities[:, predicted_class], 1e-6, 1 - 1e-6)
        changes = np.diff(np.log(probability / (1 - probability)).reshape(len(orders), -1), axis=1)
        influence = np.take_along_axis(changes, orders, axis=1).mean(axis=0)
        words = {
            self.columns.names[column]: select_top_spans(
                vocabulary.compute_spans(to_strings(row.iloc[:, column])[0], predicted_class)
            )
            for column, vocabulary in self.features.iter_vocabularies()
        }
        return CaseExplanation(pd.Series(influence, row.columns), list(Region)[assessment.region[0]], words)

    def encode_table(self, table: pd.DataFrame) -> Float32Array:
        table = self.columns.select_columns(table)
        return self.features.compute_features(self.columns.encode_values(table), table)

    def embed(self, table: pd.DataFrame) -> Float32Array:
        """Map the rows of `table` to importance-weighted coordinates, in which distance measures similarity."""
        return self.map_space.embed_points(self.encode_table(table))

    def ball_map(self) -> BallMap:
        """Return at most 30 balls that summarize the training data, projected on a plane."""
        return self.map_space.to_ball_map()

    def project(self, table: pd.DataFrame) -> FloatArray:
        """Return the coordinates of the rows of `table` on the plane of `ball_map`, shape (rows, 2)."""
        return self.map_space.project_points(self.encode_table(table))

    def without_extremes(self) -> Predictor:
        """Return a predictor without each column's training minimum and maximum, or `self` if it holds none.

        Results within the training range are unchanged, apart from rounding.
        """
        if not self.has_extremes:
            return self
        features, method = extremes.extend_curves(self.features), self.method
        guards, map_space = extremes.round_fences(self.guards), self.map_space
        if isinstance(method, Committee):
            folds = tuple(extremes.widen_ramps(fold, self.features.heights, features.heights) for fold in method.folds)
            method = replace(method, folds=folds)
        else:  # Heights of 0 and 1 would reveal the extremes. Translating the origin preserves distances.
            origin = np.zeros(len(features.column_indices), np.float32)
            origin[: len(features.heights)] = features.heights[:, 0]
            features = replace(features, heights=features.heights - features.heights[:, :1])
            method = replace(method, space=replace(method.space, centers=method.space.centers - origin))
            guards = replace(guards, centers=guards.centers - origin)
            map_space = replace(map_space, mean=map_space.mean - origin)
        return Predictor(self.columns, features, method, guards, map_space, has_extremes=False)

    def with_rounded_ranges(self) -> Predictor:
        """Return a predictor from whose scaling no column's exact range follows. Call `without_extremes` first.

        Only a published model holds ranges. Its distances change by at most 6%.
        """
        if isinstance(method := self.method, Committee):
            return self
        factors, old_map = extremes.compute_rounding_factors(self.features), self.map_space
        map_space = replace(
            old_map, mean=old_map.mean * factors, space=replace(old_map.space, centers=old_map.space.centers * factors)
        )
        return replace(
            self,
            features=replace(
                self.features, heights=self.features.heights * factors[: len(self.features.heights), None]
            ),
            method=replace(method, space=replace(method.space, centers=method.space.centers * factors)),
            guards=replace(self.guards, centers=self.guards.centers * factors),
            map_space=map_space,
        )

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """Serialize as five arrays: a JSON outline, and one flat array for each dtype."""
        return serialization.serialize_component(self)

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        """Restore a predictor from the `arrays` of `to_arrays`. Raise `InputError` if they are damaged or too new."""
        return serialization.deserialize_component(cls, arrays)


register_stored_keys(
    Predictor,
    columns="columns",
    features="features",
    method="method",
    guards="guards",
    map_space="map_space",
    has_extremes="has_extremes",
)


def nearest(row: Float32Array, past: Float32Array, count: int = 5) -> IndexArray:
    """Return the indices of the `count` rows of `past` nearest to `row`, nearest first. Both come from `embed`."""
    if row.size != past.shape[1]:
        raise InputError(f"row must have shape (1, {past.shape[1]}) to match past, got {row.shape}.")
    distances = compute_squared_distances(past, row.reshape(1, -1))[:, 0]
    max_distance = np.partition(distances, count)[count] if count < len(distances) else np.inf
    candidates = np.flatnonzero(distances <= max_distance)
    return candidates[np.argsort(distances[candidates], kind="stable")[:count]]
