"""The roles of a candidate table's other columns. An unknown header is never taken for a score."""

import re

import numpy as np
import pandas as pd

from triway.schema import ColumnRole
from triway.schema.column_words import matches_topic, normalize_header
from triway.tables.inference.key_roles import SAMPLE_SIZE
from triway.tables.values.categories import propose_order

MAX_SCORE = 1600
MAX_EXPERIENCE_YEARS = 60


def infer_selection_roles(frame: pd.DataFrame) -> dict[str, ColumnRole]:
    """Return a role for each column of `frame`. A total of other scores is a detail, not a score."""
    roles = {name: _infer_role(frame[name]) for name in frame.columns}
    scores = frame[[name for name, role in roles.items() if role is ColumnRole.SCORE]].select_dtypes("number")
    totals = [name for name in scores.columns if _is_weighted_sum(scores[name], scores.drop(columns=name))]
    return roles | dict.fromkeys(totals, ColumnRole.DETAIL)


def suggests_lower_is_better(header: str) -> bool:
    return matches_topic(header, "lower_is_better")


def _infer_role(cells: pd.Series) -> ColumnRole:
    header, values = str(cells.name), cells.dropna()
    if cells.dtype.kind == "O" and _get_max_score(header) and propose_order(values.iloc[:SAMPLE_SIZE]):
        return ColumnRole.SCORE
    if cells.dtype.kind != "f":
        is_file = (
            cells.dtype.kind == "O" and values.iloc[:SAMPLE_SIZE].str.contains(r"(?i)\.(?:pdf|docx?)$").mean() > 0.5
        )
        return ColumnRole.DOCUMENT if is_file else ColumnRole.DETAIL
    if (max_score := _get_max_score(header)) and values.between(0, max_score).all():
        return ColumnRole.SCORE
    is_row_number = len(cells) > 12 and np.array_equal(cells, np.arange(len(cells)) + 1)
    if matches_topic(header, "label_number", "contact") or (is_row_number and not suggests_lower_is_better(header)):
        return ColumnRole.IGNORED
    return ColumnRole.COST if matches_topic(header, "cost") else ColumnRole.DETAIL


def _get_max_score(header: str) -> int | None:
    """Return the highest plausible score under `header`, or None if it is not plainly a score's header."""
    words = re.findall(r"[^\W\d]+", normalize_header(header))
    if matches_topic(" ".join(words), "experience"):
        return MAX_EXPERIENCE_YEARS
    is_known = all(matches_topic(word, "score", "score_qualifier") for word in words)
    return MAX_SCORE if is_known and matches_topic(" ".join(words), "score") else None


def _is_weighted_sum(cells: pd.Series, others: pd.DataFrame) -> bool:
    """Return whether `cells` is a weighted sum or average of `others`, up to rounding."""
    rows = pd.concat([cells, others], axis="columns").dropna().head(1000).to_numpy()
    if others.shape[1] < 2 or len(rows) < 2 * rows.shape[1] + 2:
        return False
    weights = np.linalg.lstsq(rows[:, 1:], rows[:, 0])[0]
    residuals = rows[:, 0] - rows[:, 1:] @ weights
    return bool((weights > -0.01).all() and (weights > 0.01).sum() > 1 and residuals.std() < 0.05 * rows[:, 0].std())
