"""Validation and conversion of the score tables and weights that callers pass in."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd

from triway.common.errors import InputError
from triway.common.number_format import format_significant
from triway.common.text_format import format_count, format_quoted_list
from triway.selection.scoring.criteria import Criterion


def build_criteria(
    names: list[str], weights: Mapping[str, float] | Sequence[float] | None, lower_is_better: Collection[str] | None
) -> tuple[Criterion, ...]:
    if weights is None or isinstance(weights, Mapping | pd.Series):
        weight_by_name = {str(name): weight for name, weight in ({} if weights is None else weights).items()}
    elif len(weights) == len(names):
        weight_by_name = dict(zip(names, weights, strict=True))
    else:
        raise InputError(f"weights has {format_count(len(weights), 'value')} for {format_count(len(names), 'column')}.")
    if isinstance(lower_is_better, str):
        lower_is_better = [lower_is_better]
    lower_names = set(map(str, () if lower_is_better is None else lower_is_better))
    if unknown := sorted((lower_names | set(weight_by_name)) - set(names)):
        columns = format_quoted_list(names, 20)
        raise InputError(f"The scores have no column {format_quoted_list(unknown)}. They have {columns}.")
    return tuple(
        Criterion(name, float(pd.to_numeric(weight_by_name.get(name, 1), errors="coerce")), name in lower_names)
        for name in names
    )


def check_labels(scores: pd.DataFrame) -> None:
    if not isinstance(scores, pd.DataFrame) or scores.columns.empty:
        raise InputError("The scores must be a DataFrame indexed by ID, with one column for each criterion.")
    check_unique(scores.index, "row has the ID")
    check_unique(scores.columns, "column is called")


def check_unique(labels: pd.Index, description: str) -> None:
    if not labels.is_unique:
        raise InputError(f"More than one {description} {format_quoted_list(labels[labels.duplicated()].unique())}.")


def to_numeric(scores: pd.DataFrame) -> pd.DataFrame:
    scores = scores.set_axis([str(name) for name in scores.columns], axis="columns")
    check_unique(scores.columns, "column is called")  # 1 and "1" now have the same name.
    for name in scores.columns[[dtype.kind not in "fiub" for dtype in scores.dtypes]]:
        cells = scores[name]
        scores[name] = pd.to_numeric(cells.astype(object), errors="coerce")
        if len(invalid := cells[cells.notna() & scores[name].isna()]):
            raise InputError(f'"{name}" for "{invalid.index[0]}" is "{invalid.iloc[0]}", which is not a number.')
    return scores.astype(float)


def check_scores(values: pd.DataFrame, criteria: Sequence[Criterion]) -> None:
    for criterion in criteria:
        name, scores = criterion.name, values[criterion.name].to_numpy()
        if (is_missing := np.isnan(scores)).any():
            raise InputError(f'There is no "{name}" score for {format_quoted_list(values.index[is_missing])}.')
        for row in np.flatnonzero(criterion.is_out_of_range(scores))[:1]:
            actual, expected = format_significant(scores[row]), criterion.range_description
            raise InputError(f'"{name}" for "{values.index[row]}" is {actual}, but it must be {expected}.')
