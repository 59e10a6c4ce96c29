"""Fitting of a predictor to a table and its class labels."""

from collections.abc import Callable, Collection

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from triway.common.arrays import FloatArray, IndexArray
from triway.common.progress import Progress, iterate_with_progress, scale_progress
from triway.triage.assessment import Assessment
from triway.triage.fitting.ball_map import fit_map
from triway.triage.fitting.committee import fit_committee
from triway.triage.fitting.encoding import fit_columns, fit_features
from triway.triage.fitting.first_pass import compute_marginal_relevance
from triway.triage.fitting.guards import fit_guards
from triway.triage.fitting.notes import fit_note
from triway.triage.fitting.published import fit_published
from triway.triage.fitting.sample import Sample
from triway.triage.parallel import map_parallel
from triway.triage.predictor import Predictor
from triway.triage.predictor.calibration import Prediction
from triway.triage.predictor.columns import FeatureType
from triway.triage.predictor.serialization import Float32Array, Int32Array

_IMPORTANCE_ROW_BUDGET = 5_000  # Divided among the columns.
_SINGLE_COLUMN_COUNT, _BLOCK_COUNT = 64, 16


def fit_predictor(
    method_name: str,
    table: pd.DataFrame,
    text_columns: Collection[str],
    names: pd.DataFrame,
    labels: IndexArray,
    groups: IndexArray,
    seed: int,
    progress: Progress,
) -> tuple[Predictor, Assessment]:
    """Return the fitted predictor and its out-of-fold assessment of each row of `table`."""
    is_published, rng = method_name == "published", np.random.default_rng(seed)
    # `map_parallel` already uses every core, and rounding must not depend on the BLAS thread count.
    with threadpool_limits(1, "blas"):
        columns = fit_columns(table, text_columns, groups, scale_progress(progress, 0, 0.01))
        values = columns.encode_values(table, scale_progress(progress, 0.01, 0.02))
        note_columns = np.flatnonzero(columns.types == FeatureType.NOTE).tolist()
        notes_end = 0.5 if note_columns else 0.02
        score_std = 1 / 6 if is_published else 1  # Matches the other features' standard deviation.
        notes = {
            column: note
            for column, note_progress in iterate_with_progress(scale_progress(progress, 0.02, notes_end), note_columns)
            if (note := fit_note(table.iloc[:, column], names, labels, groups, score_std, note_progress))
        }
        feature_progress = scale_progress(progress, notes_end, notes_end + 0.03)
        features, sample = fit_features(
            columns, values, notes, labels, groups, rng, feature_progress, as_published=is_published
        )
        fit_method = fit_published if is_published else fit_committee
        method, prediction = fit_method(sample, scale_progress(progress, notes_end + 0.03, 0.9))
        importance = _compute_importance(
            method.predict, sample, features.column_indices, table.shape[1], scale_progress(progress, 0.9, 0.96)
        )
        guards = fit_guards(columns, values, sample, importance)
        progress(0.98)
        weights = np.ones(table.shape[1]) if is_published else np.sqrt(importance)
        map_space = fit_map(sample, weights[features.column_indices])
        progress(0.99)
        predictor = Predictor(columns, features, method, guards, map_space, has_extremes=is_published)
        return predictor.without_extremes(), predictor.apply_guards(prediction, values, sample.points)


def _compute_importance(
    predict: Callable[[Float32Array], Prediction],
    sample: Sample,
    column_indices: Int32Array,
    column_count: int,
    progress: Progress,
) -> FloatArray:
    """Return each column's permutation importance: the mean absolute change in probability, normalized to sum to 1."""
    rows_per_class = max(min(max(_IMPORTANCE_ROW_BUDGET // column_count, 20), 600) // sample.class_count, 1)
    class_rows = (np.flatnonzero(sample.labels == label) for label in range(sample.class_count))
    rows = np.concatenate([sample.rng.permutation(indices)[:rows_per_class] for indices in class_rows])
    points, permuted = sample.points[rows], sample.points[sample.rng.permutation(rows)]
    baseline = predict(points).probabilities

    def measure_change(block: IndexArray) -> float:
        probabilities = predict(np.where(np.isin(column_indices, block), permuted, points)).probabilities
        return float(np.abs(probabilities - baseline).mean()) / len(block)

    blocks, changes = _group_columns(sample, column_indices, column_count), np.zeros(column_count)
    for block, change in zip(blocks, map_parallel(measure_change, blocks, progress), strict=True):
        changes[block] = change
    return changes / changes.sum() if changes.any() else np.full(column_count, 1 / column_count)


def _group_columns(sample: Sample, column_indices: Int32Array, column_count: int) -> list[IndexArray]:
    """Return one block per column, except that the least relevant columns of a wide table share blocks."""
    if column_count <= _SINGLE_COLUMN_COUNT + _BLOCK_COUNT:
        return list(np.arange(column_count)[:, None])
    relevance, one_hot = np.zeros(column_count), np.eye(sample.class_count)[sample.labels]
    np.maximum.at(relevance, column_indices, compute_marginal_relevance(sample.points, one_hot))
    boundaries = np.geomspace(_SINGLE_COLUMN_COUNT, column_count, _BLOCK_COUNT, endpoint=False).astype(np.intp)
    return np.split(np.argsort(-relevance, kind="stable"), np.union1d(np.arange(1, _SINGLE_COLUMN_COUNT), boundaries))
