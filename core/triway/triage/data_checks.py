"""Checks on training data: class counts and duplicate rows."""

import pandas as pd

from triway.common.errors import InputError
from triway.common.number_format import format_number
from triway.common.text_format import format_count, format_list

MIN_CLASS_SIZE = 5
MAX_CLASS_COUNT = 30


def check_outcomes(outcomes: pd.Series[str]) -> None:
    """Raise `InputError` unless `outcomes` has 2 to `MAX_CLASS_COUNT` classes of at least `MIN_CLASS_SIZE` cases."""
    counts = outcomes.value_counts()
    if len(counts) < 2:
        problem = f'Every case has the outcome "{counts.index[0]}"' if len(counts) else "No case has an outcome"
        raise InputError(
            f'{problem} in "{outcomes.name}". At least {MIN_CLASS_SIZE} more cases with another are needed.'
        )
    if len(counts) > MAX_CLASS_COUNT:
        raise InputError(
            f'"{outcomes.name}" has {format_number(len(counts))} different values, and an outcome can have at most '
            f"{MAX_CLASS_COUNT}. Choose a column of categories, such as Yes and No."
        )
    if len(rare_counts := counts[counts < MIN_CLASS_SIZE]):
        shortfalls = [
            f'"{name}" has {count} and needs {MIN_CLASS_SIZE - count} more' for name, count in rare_counts.items()
        ]
        raise InputError(
            f'Each outcome in "{outcomes.name}" needs at least {MIN_CLASS_SIZE} cases: {format_list(shortfalls)}. '
            "Add cases, or merge it with another outcome."
        )


def describe_duplicates(columns: pd.DataFrame, outcomes: pd.Series[str]) -> str:
    """Count the rows that equal an earlier one in all `columns`: those of the table, but for its ID and outcome."""
    rows = pd.DataFrame({"values": pd.util.hash_pandas_object(columns, index=False), "outcome": outcomes}).dropna()
    duplicate_count = int(rows.duplicated().sum())
    conflict_count = int(rows.drop_duplicates()["values"].duplicated().sum())
    counts = {"and the same outcome": duplicate_count, "but another outcome": conflict_count}
    return " ".join(
        f"{format_count(count, 'case has', 'cases have')} the values of an earlier one {rest}."
        for rest, count in counts.items()
        if count
    )
