"""Rules that refer a case for review regardless of the model's prediction."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from triway.common.arrays import BoolArray
from triway.common.censored_values import get_limit_sign
from triway.common.errors import InputError
from triway.common.text_format import format_quoted_list
from triway.project.triage.normalization import match_name, normalize_features
from triway.project.triage.snapshot import TriageSnapshot
from triway.storage.metadata import TableLayout
from triway.tables import ColumnType, normalize_text, parse_number
from triway.triage.safeguards import Comparison, RedFlag

_OPERATORS = {">": Comparison.OVER, "<": Comparison.UNDER, "=": Comparison.IS}
_RULE_PATTERN = re.compile(r"(.+?)\s*(\s(?:over|under|is|contains)\s|[<>=](?!=))\s*(.+)", re.IGNORECASE)
COMPARISONS = {
    ColumnType.NUMBER: (Comparison.OVER, Comparison.UNDER, Comparison.IS),
    ColumnType.TEXT: (Comparison.IS, Comparison.CONTAINS),
}


def get_flaggable_columns(layout: TableLayout) -> list[str]:
    return [name for name, column_type in layout.column_types.items() if column_type in COMPARISONS]


def create_red_flag(layout: TableLayout, column: str, comparison: Comparison, value: str) -> RedFlag:
    """Validate `column`, `comparison` and `value` against `layout`, and return the red flag."""
    names = get_flaggable_columns(layout)
    if (name := match_name(column, names)) is None:
        raise InputError(f'There is no column of numbers or text called "{column}". Use {format_quoted_list(names)}.')
    if comparison not in (allowed := COMPARISONS[column_type := layout.column_types[name]]):
        raise InputError(f'A red flag on "{name}" can use only {format_quoted_list(allowed)}, not "{comparison}".')
    if not value.strip():
        raise InputError(f'The red flag on "{name}" has no value. Enter the value to compare with.')
    return RedFlag(name, comparison, parse_number(value) if column_type is ColumnType.NUMBER else value.strip())


def parse_red_flag(layout: TableLayout, text: str) -> RedFlag:
    """Parse `text` such as "Potassium over 6" or "Potassium > 6"."""
    if not (match := _RULE_PATTERN.fullmatch(text.strip())):
        raise InputError(f'Red flag "{text}" must read like "Potassium over 6", with over, under, is or contains.')
    operator = match[2].strip().lower()
    return create_red_flag(layout, match[1], _OPERATORS.get(operator) or Comparison(operator), match[3])


def evaluate_red_flags(flags: Sequence[RedFlag], frame: pd.DataFrame) -> BoolArray:
    """Return a (row, flag) mask of the raised `flags`. A flag whose column `frame` lacks is raised for every row."""
    is_raised = np.ones((len(frame), len(flags)), bool)
    for index, flag in enumerate(flags):
        if flag.column in frame:
            is_raised[:, index] = _evaluate_flag(normalize_features(frame[[flag.column]])[flag.column], flag)
    return is_raised


def _evaluate_flag(values: pd.Series, flag: RedFlag) -> pd.Series[bool]:
    if isinstance(flag.value, str):
        texts, target = values.astype("str"), normalize_text(flag.value)
        return texts == target if flag.comparison is Comparison.IS else texts.str.contains(target, regex=False)
    numbers = pd.to_numeric(values, errors="coerce")
    # A censored value raises every flag that its true value could: `>6` may be over 6.5.
    signs = numbers.map(get_limit_sign)
    if flag.comparison is Comparison.OVER:
        return (numbers > flag.value) | signs.isin([">", "≥"])
    if flag.comparison is Comparison.UNDER:
        return (numbers < flag.value) | signs.isin(["<", "≤"])
    is_in_range = np.where(numbers < flag.value, signs.isin([">", "≥"]), signs.isin(["<", "≤"]))
    is_at_limit = signs.isin(["≤", "≥"]) & np.isclose(numbers, flag.value)
    return (numbers == flag.value) | is_at_limit | is_in_range


def filter_reopenable(state: TriageSnapshot, rows: pd.DataFrame) -> pd.DataFrame:
    """Return the `rows` of `batch_rows` that the model alone decided, and whose true outcome is not yet known."""
    is_settled = rows.index.isin(state.reviews.opinions["outcome"].dropna().index)
    is_settled |= rows["case_id"].isin(state.true_outcomes.index).to_numpy()
    return rows[~(rows["referred"] | rows["random_check"] | rows["erased"] | is_settled)]


def count_cleared_matches(state: TriageSnapshot) -> dict[int, int]:
    """Count, by batch number, the automatically cleared cases that meet a red flag set after their batch was run."""
    counts = {}
    for batch in state.batches:
        added = [flag for flag in state.setup.red_flags if flag not in batch.metadata.red_flags]
        if flags := [flag for flag in added if flag.column in batch.metadata.headers]:
            cases = filter_reopenable(state, state.cases[state.cases["batch"] == batch.number])
            cleared_ids = cases.index[cases["decision"] != (state.must_not_miss or "")]
            counts[batch.number] = int(evaluate_red_flags(flags, batch.frame.loc[cleared_ids]).any(axis=1).sum())
    return {number: count for number, count in counts.items() if count}
