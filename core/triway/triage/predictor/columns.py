"""Conversion of a table's columns, matched by name, to one numeric matrix."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import Annotated, Any
from zlib import crc32

import numpy as np
import pandas as pd
from pandas.api import types as dtypes

from triway.common.arrays import FloatArray, IndexArray
from triway.common.errors import InputError
from triway.common.progress import Progress, ignore_progress
from triway.common.text_format import format_quoted_list
from triway.triage.predictor.serialization import Component, Int32Array, are_valid_indices, register_stored_keys

UNSEEN_CODE = -1


class FeatureType(IntEnum):
    NUMBER = 0
    TEXT = 1
    DATE = 2
    NOTE = 3


@dataclass(frozen=True, eq=False)
class ColumnEncoder(Component):
    names: tuple[str, ...]
    types: Annotated[Int32Array, "columns"]
    levels: tuple[tuple[str, ...], ...]
    """The categories of each column, most frequent first."""
    max_magnitude: float

    def is_valid(self, sizes: Mapping[str, int]) -> bool:
        has_all_columns = len(self.names) == len(self.levels) == sizes["columns"]
        return has_all_columns and are_valid_indices(self.types, len(FeatureType))

    def select_columns(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return the model's columns from `table`, in training order. Other columns are ignored."""
        indices: dict[str, list[int]] = {}
        for index, name in enumerate(table.columns):
            indices.setdefault(str(name), []).append(index)
        names = self.names
        if missing := [name for name in names if name not in indices]:
            raise InputError(f"The model needs columns that this table lacks: {format_quoted_list(missing, 10)}.")
        if repeated := [name for name in names if len(indices[name]) > 1]:
            raise InputError(f"More than one column is named {format_quoted_list(repeated)}.")
        return table.iloc[:, [indices[name][0] for name in names]]

    def encode_values(self, table: pd.DataFrame, progress: Progress = ignore_progress) -> FloatArray:
        """Encode dates as days, categories as level indices or `UNSEEN_CODE`, notes as checksums and blanks as NaN."""
        values = np.empty(table.shape, order="F")
        for index, (_, column) in enumerate(table.items()):
            progress(index / len(self.names))
            if self.types[index] == FeatureType.TEXT:
                values[:, index] = _encode_levels(column, self.levels[index])
            elif self.types[index] == FeatureType.NOTE:
                values[:, index] = _compute_checksums(column)
            else:
                values[:, index] = _parse_numbers(column, self.names[index], self.types[index] == FeatureType.DATE)
        return values.clip(-self.max_magnitude, self.max_magnitude, out=values)


register_stored_keys(ColumnEncoder, names="names", types="types", levels="levels", max_magnitude="largest")


def infer_feature_type(column: pd.Series[Any]) -> FeatureType:
    if dtypes.is_datetime64_any_dtype(column):
        return FeatureType.DATE
    is_number = dtypes.is_numeric_dtype(column) and not dtypes.is_bool_dtype(column)
    return FeatureType.NUMBER if is_number else FeatureType.TEXT


def factorize_categories(column: pd.Series[Any]) -> tuple[IndexArray, list[str]]:
    """Return each cell's index (-1 if blank) into a list of the values of `column`, normalized in case and type."""
    codes, uniques = pd.factorize(column)
    values = (int(value) if isinstance(value, float) and value.is_integer() else value for value in uniques)
    return codes, [str(value).strip().casefold() for value in values]


def _encode_levels(column: pd.Series[Any], levels: tuple[str, ...]) -> FloatArray:
    codes, categories = factorize_categories(column)
    indices = {level: float(index) for index, level in enumerate(levels)} | {"": np.nan}
    return np.array([*(indices.get(category, UNSEEN_CODE) for category in categories), np.nan])[codes]


def _compute_checksums(column: pd.Series[Any]) -> FloatArray:
    """Return the CRC-32 of each note in `column`, which is sufficient to detect identical rows."""
    codes, notes = factorize_categories(column)
    return np.array([*(crc32(note.encode(errors="replace")) if note else np.nan for note in notes), np.nan])[codes]


def _parse_numbers(column: pd.Series[Any], name: str, is_date: bool) -> FloatArray:
    feature_type = infer_feature_type(column)
    if feature_type is (FeatureType.NUMBER if is_date else FeatureType.DATE):
        parsed = pd.Series(np.nan, column.index)
    elif is_date:
        timestamps = pd.to_datetime(column, errors="coerce", utc=True, format="ISO8601")
        parsed = (timestamps - pd.Timestamp(0, unit="s", tz="UTC")) / pd.Timedelta(1, "D")
    else:
        parsed = column if feature_type is FeatureType.NUMBER else pd.to_numeric(column.astype(object), errors="coerce")
    numbers = np.asarray(parsed.to_numpy(np.float64, na_value=np.nan), np.float64)
    if parsed is not column and (is_invalid := np.isnan(numbers) & column.notna().to_numpy()).any():
        examples = format_quoted_list(column[is_invalid].unique().tolist(), 3)
        raise InputError(
            f'Column "{name}" held {"dates" if is_date else "numbers"} when the model was trained, '
            f"but here it holds {examples}. Correct or clear those cells."
        )
    return numbers
