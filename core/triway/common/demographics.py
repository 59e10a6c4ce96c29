"""Conversion of demographic columns to comparison groups."""

import pandas as pd

from triway.common.number_format import format_significant

UNKNOWN_GROUP = "Unknown"
OTHER_GROUP = "All others"
MAX_GROUP_COUNT = 20
MAX_CODE_COUNT = 8

_UNDISCLOSED_PATTERN = (
    r"(?i)unknown|undisclosed|not (stated|known|given|disclosed|specified)|(prefer|rather|decline)\w* .*|n/a|\?"
)


def to_groups(column: pd.Series) -> pd.Series:
    """Convert `column` to groups: text and codes unchanged, measurements and dates by quartile, blanks as unknown."""
    if pd.api.types.is_datetime64_any_dtype(column):
        column = column.dt.year
    if pd.api.types.is_numeric_dtype(column):
        is_continuous = column.nunique() > MAX_CODE_COUNT
        bins = column.groupby(pd.qcut(column, 4, labels=False, duplicates="drop") if is_continuous else column)
        labels = {key: _format_bin(values) for key, values in bins}
        column = bins.ngroup().map(dict(enumerate(labels.values())))
    column = column.mask(column.astype("str").str.fullmatch(_UNDISCLOSED_PATTERN))
    most_frequent = column.value_counts().index[:MAX_GROUP_COUNT]
    return (
        column.where(column.isin(most_frequent) | column.isna(), OTHER_GROUP).fillna(UNKNOWN_GROUP).astype("category")
    )


def _format_bin(values: pd.Series) -> str:
    low, high = values.min(), values.max()
    return format_significant(low) if low == high else f"{format_significant(low)} to {format_significant(high)}"
