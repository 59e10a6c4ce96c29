"""Summaries of each column's values, shown while the user chooses criteria."""

from itertools import accumulate
from typing import NamedTuple

import numpy as np
import pandas as pd

from triway.common.number_format import format_score
from triway.common.text_format import format_count, truncate_middle
from triway.project.selection.scores.conversion import to_points
from triway.project.selection.snapshot import SelectionSnapshot
from triway.selection import Criterion
from triway.selection.panel.pooling import PAIR_COLUMNS

MAX_BIN_COUNT = 12


class ColumnSummary(NamedTuple):
    bin_counts: tuple[int, ...]
    """The frequency of each category, or of each histogram bin in ascending order."""
    text: str
    is_count: bool = False


def summarize_columns(state: SelectionSnapshot) -> dict[str, ColumnSummary]:
    """Return a summary per column. If the table had one row per review, score columns summarize the reviews."""
    reviews = state.scores.get_reviews(1).drop(columns=PAIR_COLUMNS)
    from_reviews = {str(name): summarize_column(scores) for name, scores in reviews.items()}
    from_table = state.get_or_compute(_summarize_frame, state.table.frame, state.table.layout.percent_columns)
    return from_reviews | {name: summary for name, summary in from_table.items() if summary.text or name not in reviews}


def _summarize_frame(frame: pd.DataFrame, percent_columns: tuple[str, ...]) -> dict[str, ColumnSummary]:
    return {
        name: summarize_column(to_points(frame[name], True) if name in percent_columns else frame[name])
        for name in frame.columns
    }


def summarize_column(cells: pd.Series) -> ColumnSummary:
    values = cells.dropna()
    if values.empty:
        return ColumnSummary((), "")
    if cells.dtype.kind == "f":
        low, high, is_integer = values.min(), values.max(), bool((values % 1 == 0).all())
        bin_counts = np.histogram(values, int(min(MAX_BIN_COUNT, high - low + 1)) if is_integer else MAX_BIN_COUNT)[0]
        text = f"{format_score(low)} to {format_score(high)}"
        return ColumnSummary(tuple(bin_counts.tolist()), text, is_count=is_integer and low >= 0)
    counts = values.value_counts()
    if len(counts) > MAX_BIN_COUNT or cells.dtype.kind == "M":  # The values may be names, which blind mode hides.
        return ColumnSummary((), format_count(len(counts), "date" if cells.dtype.kind == "M" else "text"))
    repeated = [truncate_middle(category, 14) for category in counts.index[counts > 1]]
    shown_count = sum(length <= 14 for length in accumulate(map(len, repeated)))
    text = ", ".join(repeated[:shown_count] + ["…"] * (shown_count < len(repeated)))
    return ColumnSummary(tuple(counts.tolist()), text)


def format_direction(criterion: Criterion, summary: ColumnSummary | None) -> str:
    if criterion.levels:
        return f"{criterion.levels[0 if criterion.lower_is_better else -1]} is best"
    is_count = summary is not None and summary.is_count and criterion.name.endswith("s")
    comparatives = ("more", "fewer") if is_count else ("higher", "lower")
    return f"{comparatives[criterion.lower_is_better]} {criterion.name} is better"
