"""Decides whether drift holds a batch, and which saved unit conversions apply to it."""

from dataclasses import replace

import pandas as pd

from triway.project.triage.normalization import normalize_features
from triway.project.triage.snapshot import TriageSnapshot
from triway.storage.metadata import ModelMetadata
from triway.triage.drift import Drift, measure_drift
from triway.triage.safeguards import UnitConversion

MIN_IMPORTANCE = 0.02
"""The importance at which drift in a column holds a batch. With many columns, half the mean importance is enough."""


def check_drift(metadata: ModelMetadata, frame: pd.DataFrame) -> tuple[tuple[Drift, ...], tuple[str, ...]]:
    """Return the drift of each model column in `frame`, and the names of the columns that hold the batch."""
    drifts = tuple(measure_column_drift(metadata, frame[name]) for name in metadata.columns)
    shifted = [drift.column for drift in drifts if drift.is_shifted]
    return drifts, tuple(name for name in shifted if is_important(metadata, frame[name]))


def select_conversions(state: TriageSnapshot, raw_frame: pd.DataFrame) -> dict[str, UnitConversion]:
    """Return the saved conversions for `raw_frame`, omitting columns that are clearly back in their original unit."""
    metadata = state.active_model_metadata

    def is_original_unit(values: pd.Series, conversion: UnitConversion) -> bool:
        is_shifted = measure_column_drift(metadata, conversion.convert_values(values)).is_shifted
        return is_shifted and not measure_column_drift(metadata, values).is_shifted

    return {
        name: conversion
        for name, conversion in state.setup.conversions.items()
        if name in raw_frame and not (name in metadata.columns and is_original_unit(raw_frame[name], conversion))
    }


def measure_column_drift(metadata: ModelMetadata, values: pd.Series) -> Drift:
    name = str(values.name)
    normalized = normalize_features(values.to_frame())[name]
    result = measure_drift(metadata.profiles[name], values, normalized, len(metadata.columns))
    return replace(result, is_shifted=False) if values.dtype.kind == "M" else result  # New cases have later dates.


def is_important(metadata: ModelMetadata, values: pd.Series) -> bool:
    """Return whether the column `values` has enough importance, or a median far outside the training range."""
    name = str(values.name)
    is_far = values.dtype.kind == "f" and metadata.profiles[name].is_outlier(float(values.median()))
    return is_far or metadata.importance[name] >= min(MIN_IMPORTANCE, 0.5 / len(metadata.columns))
