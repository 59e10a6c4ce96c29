"""The criteria that a candidate table suggests."""

import pandas as pd

from triway.common.errors import InputError
from triway.project.selection.snapshot import SelectionSnapshot
from triway.schema import ColumnRole, DataType
from triway.selection import Criterion
from triway.tables import propose_order

MAX_LEVEL_COUNT = 12


def propose_criteria(state: SelectionSnapshot) -> tuple[list[str], list[str]]:
    """Return the columns of numbers that are plainly scores, and those of which only the user can say."""
    numbers = state.table.frame.select_dtypes("number")
    reviewed = state.scores.get_reviews(1).dropna(axis="columns", how="all")
    names = [name for name in numbers.columns if numbers[name].count() or name in reviewed]
    roles = state.setup.schema.roles
    scores = [name for name in names if roles[name] is ColumnRole.SCORE]
    return scores, [name for name in names if roles[name] in (ColumnRole.DETAIL, ColumnRole.COST)]


def create_criterion(state: SelectionSnapshot, name: str) -> Criterion:
    """Return a criterion that scores the column `name`, with the order of its ratings if that is known."""
    if name not in state.table.frame:
        raise InputError(f'Column "{name}" identifies a candidate or an assessor, so it cannot be scored.')
    column = state.setup.schema.by_name[name]
    is_rated = column.data_type is DataType.ORDERED_CATEGORY and state.table.frame[name].dtype.kind == "O"
    return Criterion(name, levels=column.levels if is_rated else ())


def infer_rating_levels(cells: pd.Series) -> tuple[list[str], tuple[str, ...]]:
    """Return the categories in `cells`, and those with a known order, ascending. Both are empty for numbers."""
    if cells.dtype.kind == "f" or cells.isna().all():
        return [], ()
    categories = sorted(cells.dropna().unique())
    if cells.dtype.kind == "M" or not 2 <= len(categories) <= MAX_LEVEL_COUNT:
        raise InputError(
            f'"{cells.name}" can\'t be scored. A criterion holds numbers, or 2 to {MAX_LEVEL_COUNT} different ratings.'
        )
    by_frequency = list(cells.value_counts().index)
    # A word or two that break a known scale are probably slips.
    orders = (
        propose_order(by_frequency[:count])
        for count in range(len(categories), max(len(categories) - 3, len(categories) // 2, 1), -1)
    )
    return categories, next(filter(None, orders), ())
