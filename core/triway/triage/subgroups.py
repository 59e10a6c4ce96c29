"""The division of cases into subgroups, which is fitted once and then applied to any later table."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from triway.common.demographics import MAX_CODE_COUNT, UNKNOWN_GROUP, to_groups
from triway.common.number_format import format_invariant
from triway.common.text_normalization import normalize_text
from triway.triage.assessment import CodeArray

NO_SUBGROUP = -1
"""The code of a case whose subgroup cannot be determined."""
MIN_SUBGROUP_SIZE = 5
"""A rarer category is not stored, because it could identify a person."""


@dataclass(frozen=True)
class Grouping:
    """The subgroups of one column. A subgroup's code is its index in `labels`."""

    column: str
    labels: tuple[str, ...]
    edges: tuple[float, ...] = ()
    """For numbers and years, the inclusive lower bound of each subgroup after the first."""

    def encode_values(self, values: pd.Series) -> CodeArray:
        codes = {normalize_text(label): code for code, label in enumerate(self.labels)}
        if self.edges:
            numbers = pd.to_numeric(_convert_dates(values), errors="coerce").to_numpy(float, na_value=np.nan)
            blank_code = codes.get(normalize_text(UNKNOWN_GROUP), NO_SUBGROUP)
            return np.where(np.isnan(numbers), blank_code, np.digitize(numbers, self.edges)).astype(np.int8)
        groups = to_groups(values).cat
        lookup = [codes.get(normalize_text(str(label)), NO_SUBGROUP) for label in groups.categories]
        return np.array(lookup, np.int8)[groups.codes]


def fit_grouping(values: pd.Series) -> Grouping:
    """Divide `values` by category or numeric code, or by quartile if they are measurements or dates."""
    values, name = _convert_dates(values), str(values.name)
    if values.dtype.kind not in "fiu" or values.nunique() < 2:
        counts = to_groups(values).value_counts(sort=False)
        labels = {normalize_text(str(label)): str(label) for label in counts.index[counts >= MIN_SUBGROUP_SIZE]}
        return Grouping(name, tuple(labels.values()))
    numbers = values.dropna().to_numpy(float)
    blank_labels = [UNKNOWN_GROUP] if values.isna().sum() >= MIN_SUBGROUP_SIZE else []
    if len(codes := np.unique(numbers).tolist()) <= MAX_CODE_COUNT:
        return Grouping(name, (*map(format_invariant, codes), *blank_labels), tuple(codes[1:]))
    edges = sorted({float(f"{edge:.4g}") for edge in np.quantile(numbers, [0.25, 0.5, 0.75], method="higher")})
    texts = [format_invariant(edge) for edge in edges]
    ranges = [f"Under {texts[0]}", *(f"{low} to under {high}" for low, high in pairwise(texts)), f"{texts[-1]} or over"]
    return Grouping(name, (*ranges, *blank_labels), tuple(edges))


def encode_subgroups(groupings: Sequence[Grouping], table: pd.DataFrame) -> CodeArray:
    """Return codes of shape (rows, `groupings`). A column that `table` lacks gives `NO_SUBGROUP`."""
    codes = np.full((len(table), len(groupings)), NO_SUBGROUP, np.int8)
    for index, grouping in enumerate(groupings):
        if grouping.column in table:
            codes[:, index] = grouping.encode_values(table[grouping.column])
    return codes


def _convert_dates(values: pd.Series) -> pd.Series:
    return values.dt.year if values.dtype.kind == "M" else values
