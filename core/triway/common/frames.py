"""DataFrame helpers for concatenation and display."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from triway.common.arrays import FloatArray
from triway.common.censored_values import find_censored

MAX_DECIMALS = 3


def concat_columns(*frames: pd.DataFrame) -> pd.DataFrame:
    """Concatenate `frames` column-wise. A duplicate header gets the suffix " (2)"."""
    columns: dict[str, pd.Series] = {}
    for frame in frames:
        for name, column in frame.items():
            header = str(name)
            while header in columns:
                header += " (2)"
            columns[header] = column
    return pd.DataFrame(columns, frames[0].index, copy=False)


def infer_decimals(numbers: pd.Series) -> int | None:
    """Return the decimal places for displaying `numbers`, or None if they are too small for fixed-point notation."""
    values = numbers.to_numpy(dtype=float)
    values = values[~np.isnan(values) & ~find_censored(values)]
    for decimals in range(MAX_DECIMALS + 1):
        if _is_rounded(values[:100], decimals) and _is_rounded(values, decimals):  # The prefix check fails fast.
            return decimals
    return MAX_DECIMALS if np.abs(values).max() >= 0.01 else None


def has_large_values(numbers: pd.Series) -> bool:
    """Return whether `numbers` need thousands separators, as amounts do and years do not."""
    return bool(numbers.max() >= 10_000)


def _is_rounded(values: FloatArray, decimals: int) -> bool:
    rounded = values.round(decimals)
    return np.array_equal(rounded, values) or np.allclose(rounded, values, rtol=1e-12, atol=0)


def map_distinct(cells: pd.Series, formatter: Callable[[Any], str]) -> pd.Series[str]:
    """Map `cells` to text, calling `formatter` once per distinct value. Missing values stay missing."""
    codes, uniques = cells.factorize()
    labels = pd.array([formatter(value) for value in uniques], dtype="str")
    return pd.Series(labels.take(codes, allow_fill=True), cells.index, name=cells.name)
