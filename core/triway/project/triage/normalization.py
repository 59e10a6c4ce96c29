"""Normalization of table values for the model, and of column and outcome names for matching."""

from collections.abc import Iterable

import pandas as pd

from triway.common.frames import map_distinct
from triway.tables import normalize_text


def normalize_features(frame: pd.DataFrame) -> pd.DataFrame:
    """Return `frame` with text normalized for case and whitespace, and dates as days since the Unix epoch."""
    return pd.DataFrame({name: _normalize_column(values) for name, values in frame.items()}, frame.index, copy=False)


def _normalize_column(values: pd.Series) -> pd.Series:
    if values.dtype.kind == "M":
        return (values - pd.Timestamp(0)) / pd.Timedelta(days=1)
    if values.dtype.kind == "f":
        return values
    return map_distinct(values, normalize_text)


def match_name(text: str, names: Iterable[str]) -> str | None:
    """Return the one of `names` that equals `text` apart from case and whitespace, if any."""
    return {normalize_text(name): name for name in names}.get(normalize_text(text))
