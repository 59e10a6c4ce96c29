"""Fitting of the column and feature encoders."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri
from sklearn.preprocessing import TargetEncoder

from triway.common.arrays import FloatArray, IndexArray
from triway.common.errors import InputError
from triway.common.progress import Progress, iterate_with_progress, scale_progress
from triway.common.text_format import format_quoted_list
from triway.triage.fitting.notes import FittedNote
from triway.triage.fitting.sample import (
    MIN_GROUP_COUNT,
    Sample,
    compute_smoothed_quantiles,
    find_first_rows,
    make_fold_masks,
)
from triway.triage.parallel import make_row_slices, map_parallel
from triway.triage.predictor.columns import ColumnEncoder, FeatureType, factorize_categories, infer_feature_type
from triway.triage.predictor.extremes import round_widths
from triway.triage.predictor.features import BLANK_LEVEL, NUMERIC_LEVEL, FeatureEncoder, extract_raw_feature

_KNOT_COUNT = 17
_MAX_Z_SCORE = 3.0
_INDICATOR_BUDGET = 300
_LEVEL_LIMIT_RANGE = (12, 30)
"""Bounds on each text column's part of `_INDICATOR_BUDGET`. A column with more levels is also target-encoded."""
_MAX_ENCODED_CLASSES = 8
_ENCODING_FOLD_COUNT = 3
"""More folds approach leave-one-out encoding, in which a row's encoded value leaks its own label."""


def fit_columns(
    table: pd.DataFrame, text_columns: Collection[str], groups: IndexArray, progress: Progress
) -> ColumnEncoder:
    names = pd.Index([str(name) for name in table.columns])
    if names.has_duplicates:
        raise InputError(f"More than one column is named {format_quoted_list(names[names.duplicated()].unique())}.")
    types, levels = [], []
    for (name, column), _ in iterate_with_progress(progress, list(table.items())):
        column = column.infer_objects()
        types.append(FeatureType.NOTE if str(name) in text_columns else infer_feature_type(column))
        levels.append(_find_common_levels(column, groups) if types[-1] is FeatureType.TEXT else ())
    return ColumnEncoder(tuple(names), np.array(types, np.int32), tuple(levels), max_magnitude=1e30)


def fit_features(
    columns: ColumnEncoder,
    values: FloatArray,
    notes: Mapping[int, FittedNote],
    labels: IndexArray,
    groups: IndexArray,
    rng: np.random.Generator,
    progress: Progress,
    *,
    as_published: bool,
) -> tuple[FeatureEncoder, Sample]:
    """Fit the encoder and encode `values`: to [0, 1] if `as_published`, else robustly to units and long tails."""
    is_text = columns.types == FeatureType.TEXT
    max_levels = int(np.clip(_INDICATOR_BUDGET / max(is_text.sum(), 1), *_LEVEL_LIMIT_RANGE))
    sources = [
        (column, level)
        for column, feature_type in enumerate(columns.types)
        for level in _select_levels(values[:, column], FeatureType(feature_type), max_levels)
    ] or [(0, BLANK_LEVEL)]
    medians, curves = [], []
    for (column, level), _ in iterate_with_progress(scale_progress(progress, 0, 0.5), sources):
        raw = extract_raw_feature(values[:, column], level)
        sorted_values = np.sort(raw[~np.isnan(raw)])
        count = len(sorted_values)
        medians.append(sorted_values[count // 2] if count >= MIN_GROUP_COUNT else sorted_values.mean())
        if as_published:
            ends = sorted_values[[0, -1]]  # With an exact range, whoever knows one end could compute the other.
            curve = ends, (ends - ends[0]) / round_widths(np.ptp(ends) or 1.0)
        elif level == NUMERIC_LEVEL:
            curve = _fit_scaling_curve(sample_group_values(raw, groups))
        else:  # An indicator is centered with a fixed range of 2, so a rare level weighs no more than a common one.
            curve = np.array([0.0, 1.0]), 2 * (np.array([0.0, 1.0]) - raw.mean())
        curves.append([np.pad(array, (0, _KNOT_COUNT - len(array)), "edge") for array in curve])

    counts = np.bincount(labels)
    classes = np.argsort(-counts, kind="stable")[: 1 if len(counts) == 2 else _MAX_ENCODED_CLASSES]
    level_counts = [] if as_published else [len(levels) for levels in columns.levels]
    encoded_columns = [column for column, count in enumerate(level_counts) if count > max_levels]
    rate_sources = [(column, label) for column in encoded_columns for label in classes]
    codes = np.arange(1.0 + max((level_counts[column] for column in encoded_columns), default=0))
    folds = make_fold_masks(labels, groups, _ENCODING_FOLD_COUNT, rng) if encoded_columns else []
    splits = [(np.flatnonzero(~is_held_out), np.flatnonzero(is_held_out)) for is_held_out in folds]
    encoder = TargetEncoder([codes], "continuous", 10, splits)
    rates = np.empty((len(rate_sources), len(codes)), np.float32)
    out_of_fold = np.empty((len(values), len(rate_sources)))
    steps = iterate_with_progress(scale_progress(progress, 0.5, 0.7), rate_sources)
    for feature, ((column, label), _) in enumerate(steps):
        is_class = labels == label
        target = 2 * (is_class - is_class.mean()) / is_class.std()
        out_of_fold[:, [feature]] = encoder.fit_transform(np.nan_to_num(values[:, [column]], nan=-1), target)
        rates[feature] = encoder.encodings_[0]

    score_sources = [(column, label) for column, note in notes.items() for label in range(note.scores.shape[1])]
    column_indices, levels = np.array([*sources, *rate_sources, *score_sources], np.int32).T
    knots, heights = np.array(curves).transpose(1, 0, 2)
    vocabularies = tuple(note.vocabulary for note in notes.values())
    features = FeatureEncoder(
        column_indices, levels[: len(sources)], knots, heights, np.array(medians), rates, vocabularies
    )
    slices = make_row_slices(len(values), len(column_indices))
    parts = map_parallel(lambda rows: features.transform_values(values[rows]), slices, scale_progress(progress, 0.7, 1))
    points = np.concatenate(parts)
    points[:, len(sources) :] = out_of_fold  # In-sample rates would leak each row's label.
    points = np.concatenate([points, *(note.scores for note in notes.values())], axis=1, dtype=np.float32)
    return features, Sample(points, labels, len(counts), groups, rng)


def sample_group_values(column: FloatArray, groups: IndexArray) -> FloatArray:
    """Return one non-null value of `column` from each of `groups` that has one, in ascending order."""
    rows = np.flatnonzero(~np.isnan(column))
    return np.sort(column[rows[find_first_rows(groups[rows])]])


def _find_common_levels(column: pd.Series[Any], groups: IndexArray) -> tuple[str, ...]:
    codes, categories = factorize_categories(column)
    level_codes, levels = pd.factorize(np.array([*categories, ""], object))
    pairs = pd.unique(groups * len(levels) + level_codes[codes])
    group_counts = np.bincount(pairs % len(levels), minlength=len(levels))
    common = np.argsort(-group_counts, kind="stable")[: np.count_nonzero(group_counts >= MIN_GROUP_COUNT)]
    return tuple(level for level in levels[common] if level)


def _select_levels(column: FloatArray, feature_type: FeatureType, max_levels: int) -> list[int]:
    """Return the `FeatureEncoder.levels` entries of the scaled features of `column`."""
    is_blank = np.isnan(column)
    non_null = column[~is_blank]
    blank_levels = [BLANK_LEVEL] if MIN_GROUP_COUNT <= is_blank.sum() <= len(column) - MIN_GROUP_COUNT else []
    if feature_type is FeatureType.NOTE or not len(non_null) or non_null.min() == non_null.max():
        return blank_levels
    if feature_type is not FeatureType.TEXT:
        return [NUMERIC_LEVEL, *blank_levels]
    if non_null.min() == 0 and non_null.max() == 1 and not blank_levels:
        return [0]  # A binary column needs only one indicator.
    return [*range(min(int(non_null.max()) + 1, max_levels)), *blank_levels]


def _fit_scaling_curve(values: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the knots and heights that average the clipped z-score and the normal rank score, at unit variance."""
    row_count = len(values)
    indices = (row_count * ndtr(np.linspace(-_MAX_Z_SCORE, _MAX_Z_SCORE, _KNOT_COUNT - 2))).astype(np.intp)
    knots = np.unique(compute_smoothed_quantiles(values, np.array([0, *indices, row_count])))
    ranks = (np.searchsorted(values, knots, "left") + np.searchsorted(values, knots, "right")) / (2 * row_count)
    z_scores = (knots - values.mean()) / (values.std() or 1.0)
    heights = np.clip([z_scores, ndtri(ranks)], -_MAX_Z_SCORE, _MAX_Z_SCORE).sum(axis=0)
    scaled = np.interp(values, knots, heights)
    return knots, (heights - scaled.mean()) / (scaled.std() or 1.0)
