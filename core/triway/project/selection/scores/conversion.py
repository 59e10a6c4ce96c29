"""Conversion of typed text and imported cells to numeric scores."""

import numpy as np
import pandas as pd

from triway.common.errors import InputError
from triway.project.imported_table import ImportedTable
from triway.selection import Criterion
from triway.tables import normalize_text, parse_number


def parse_score(text: str, criterion: Criterion) -> float:
    """Parse the typed or pasted `text` as a score for `criterion`. Blank text gives NaN, and "85%" gives 85."""
    for rank, level in enumerate(criterion.levels, 1):
        if normalize_text(level) == normalize_text(text):
            return float(rank)
    if criterion.levels and text.strip():
        raise InputError(f'"{criterion.name}" must be {criterion.range_description}, not "{text.strip()}".')
    return parse_number(text.replace("%", ""))


def extract_scores(table: ImportedTable, criteria: tuple[Criterion, ...]) -> pd.DataFrame:
    """Return the scores for `criteria` in `table`, with NaN for a missing column or an unknown rating."""
    return pd.DataFrame(
        {criterion.name: _extract_column(table, criterion) for criterion in criteria}, table.frame.index, copy=False
    )


def _extract_column(table: ImportedTable, criterion: Criterion) -> pd.Series[float]:
    if criterion.name not in table.frame or table.frame[criterion.name].isna().all():
        return pd.Series(np.nan, table.frame.index)
    cells = table.frame[criterion.name]
    if cells.dtype.kind == "f":
        return to_points(cells, criterion.name in table.layout.percent_columns)
    if not criterion.levels:
        raise InputError(f'"{criterion.name}" does not hold numbers. Give the order of its ratings, worst first.')
    return convert_ratings(cells, criterion)


def to_points(cells: pd.Series, is_percent: bool) -> pd.Series[float]:
    """Convert `cells` to floats. If `is_percent`, 85% becomes 85, to match a score typed without the sign."""
    return (100 * cells).round(10) if is_percent else cells.astype(float)


def convert_ratings(ratings: pd.Series[str], criterion: Criterion) -> pd.Series[float]:
    """Map `ratings` to their 1-based ranks in `criterion.levels`, with NaN for an unknown rating."""
    level_scores = {normalize_text(level): rank for rank, level in enumerate(criterion.levels, 1)}
    rating_scores = {rating: level_scores.get(normalize_text(str(rating))) for rating in ratings.dropna().unique()}
    return ratings.map(rating_scores).astype(float)
