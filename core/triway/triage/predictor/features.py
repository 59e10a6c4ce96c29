"""The feature space of the balls: scaled numbers, indicators, target-encoded categories and note scores."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated

import numpy as np
import pandas as pd

from triway.common.arrays import FloatArray
from triway.triage.predictor.notes import Vocabulary
from triway.triage.predictor.serialization import (
    Component,
    Float32Array,
    Int32Array,
    are_valid_indices,
    register_stored_keys,
)

NUMERIC_LEVEL, BLANK_LEVEL = -2, -3


@dataclass(frozen=True, eq=False)
class FeatureEncoder(Component):
    """Feature order is scaled features, then target-encoded rates, then note scores."""

    column_indices: Annotated[Int32Array, "features"]
    """The source column of each feature."""
    levels: Annotated[Int32Array, "scaled"]
    """For each scaled feature, the index of the category that it indicates, or `BLANK_LEVEL` or `NUMERIC_LEVEL`."""
    knots: Annotated[FloatArray, "scaled knots"]
    heights: Annotated[FloatArray, "scaled knots"]
    """A scaled feature is piecewise linear through (knot, height), and constant beyond the end knots."""
    medians: Annotated[FloatArray, "scaled"]
    rates: Annotated[Float32Array, "rates codes"]
    """A class's excess rate for each category of a column. The last entry is for blank and unseen values."""
    vocabularies: tuple[Vocabulary, ...]

    def is_valid(self, sizes: Mapping[str, int]) -> bool:
        score_count = sum(len(vocabulary.biases) for vocabulary in self.vocabularies)
        return (
            sizes["features"] == sizes["scaled"] + sizes["rates"] + score_count
            and are_valid_indices(self.column_indices, sizes["columns"])
            and min(sizes["knots"], sizes["codes"]) > 0
        )

    def iter_vocabularies(self) -> Iterator[tuple[int, Vocabulary]]:
        """Yield the column index and the vocabulary of each note column."""
        feature = len(self.levels) + len(self.rates)
        for vocabulary in self.vocabularies:
            yield int(self.column_indices[feature]), vocabulary
            feature += len(vocabulary.biases)

    def compute_features(self, values: FloatArray, table: pd.DataFrame) -> Float32Array:
        scores = [vocabulary.score_notes(table.iloc[:, column]) for column, vocabulary in self.iter_vocabularies()]
        return np.concatenate([self.transform_values(values), *scores], axis=1, dtype=np.float32)

    def transform_values(self, values: FloatArray) -> Float32Array:
        """Compute all features except note scores from the encoded `values`."""
        points = np.empty((len(self.levels) + len(self.rates), len(values)), np.float32)
        for feature, level in enumerate(self.levels):
            raw, heights = extract_raw_feature(values[:, self.column_indices[feature]], level), self.heights[feature]
            if level == NUMERIC_LEVEL:
                filled = np.where(np.isnan(raw), self.medians[feature], raw)
                points[feature] = np.interp(filled, self.knots[feature], heights)
            else:
                points[feature] = heights[0] + raw * (heights[-1] - heights[0])
        for feature, rates in enumerate(self.rates, len(self.levels)):
            codes = np.nan_to_num(values[:, self.column_indices[feature]], nan=-1).clip(-1, len(rates) - 1)
            points[feature] = rates[codes.astype(np.intp)]
        return np.ascontiguousarray(points.T)


register_stored_keys(
    FeatureEncoder,
    column_indices="columns",
    levels="levels",
    knots="knots",
    heights="heights",
    medians="medians",
    rates="rates",
    vocabularies="vocabularies",
)


def extract_raw_feature(column: FloatArray, level: int) -> FloatArray:
    if level == NUMERIC_LEVEL:
        return column
    return np.asarray(np.isnan(column) if level == BLANK_LEVEL else column == level, np.float64)
