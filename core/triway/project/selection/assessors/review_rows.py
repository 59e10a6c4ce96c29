"""Parsing of tables with one row per review, as forms and grant systems export them."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from triway.common.errors import InputError
from triway.common.text_format import format_list
from triway.project.selection.scores.conversion import convert_ratings, to_points
from triway.schema import ColumnRole, TableSchema
from triway.selection import Criterion
from triway.tables import Table, normalize_texts, propose_order


class AssessorReviews(NamedTuple):
    """One assessor's part of a table. Each series is indexed by candidate."""

    assessor: str
    scores: dict[str, pd.Series[float]]
    comments: pd.Series[str]


def get_normalized_keys(table: Table, column: str) -> pd.Series[str]:
    return pd.Series(normalize_texts(table.get_raw_text(column).tolist()), dtype="str")


def check_pairs(table: Table, id_column: str, assessor_column: str) -> None:
    keys = pd.DataFrame({name: get_normalized_keys(table, name) for name in (id_column, assessor_column)})
    for name in keys.columns:
        if len(blank_rows := np.flatnonzero(keys[name] == "")):
            addresses = format_list([table.get_address(int(row_index), name) for row_index in blank_rows[:6]])
            raise InputError(f'"{name}" is blank in {addresses}. Every review needs a candidate and an assessor.')
    for duplicate_index in np.flatnonzero(keys.duplicated())[:1]:
        rows = table.row_numbers[(keys == keys.iloc[duplicate_index]).all(axis="columns")]
        raise InputError(
            f"Rows {format_list(rows)} are one assessor's reviews of one candidate. Leave out all but one."
        )


def extract_comments(table: Table, columns: list[str]) -> pd.Series[str]:
    """Join the text in `columns` for each row, omitting rows with none."""
    texts = pd.Series(
        [" ".join(filter(None, row)) for row in zip(*map(table.get_raw_text, columns), strict=True)], dtype="str"
    )
    return texts[texts != ""]


def split_reviews(table: Table, schema: TableSchema) -> tuple[Table, list[AssessorReviews]]:
    """Split `table` into a table with one row per candidate, and reviews indexed by its row indices.

    A column that varies within a candidate's rows belongs to the reviews, and is blank in the returned table.
    If `schema` has no assessor column, there are no reviews.
    """
    id_column, assessor_column = schema.id_column, schema.find_column(ColumnRole.ASSESSOR)
    if assessor_column is None:
        return table, []
    if id_column is None:
        raise InputError(f'With one row for each review by "{assessor_column}", another column must hold the ID.')
    check_pairs(table, id_column, assessor_column)
    candidate_ids, assessor_ids = (
        get_normalized_keys(table, name).factorize()[0] for name in (id_column, assessor_column)
    )
    frame, comment_columns = (
        table.frame.drop(columns=[id_column, assessor_column]),
        schema.get_columns(ColumnRole.COMMENT),
    )
    is_varying = frame.groupby(candidate_ids).nunique().max() > 1
    review_columns = [name for name in frame.columns if is_varying[name] or name in comment_columns]
    scores = {name: values for name in review_columns if (values := _parse_scores(table, name)) is not None}
    unscored = [name for name in review_columns if name not in scores]
    is_per_assessor = frame.groupby(assessor_ids).nunique().max() <= 1
    text_columns = [name for name in unscored if frame[name].dtype == "str" and not is_per_assessor[name]]
    comments = extract_comments(table, list(dict.fromkeys([*comment_columns, *text_columns])))

    reviews, assessors = [], table.get_raw_text(assessor_column)
    for rows in pd.Series(assessor_ids).groupby(assessor_ids).indices.values():
        columns = {name: values.iloc[rows].set_axis(candidate_ids[rows]).dropna() for name, values in scores.items()}
        texts = comments[comments.index.isin(rows)]
        reviews.append(AssessorReviews(assessors.iloc[rows[0]], columns, texts.set_axis(candidate_ids[texts.index])))
    candidates = table.frame.groupby(candidate_ids).first().drop(columns=[assessor_column, *unscored])
    first_rows = np.unique(candidate_ids, return_index=True)[1]
    return table.take_rows(first_rows, candidates.assign(**dict.fromkeys(scores, np.nan))), reviews


def _parse_scores(table: Table, name: str) -> pd.Series[float] | None:
    cells = table.frame[name]
    if cells.dtype.kind == "f":
        return to_points(cells, table.get_column(name).is_percent)
    levels = propose_order(cells.dropna().unique()) if cells.dtype == "str" and cells.nunique() > 1 else None
    return convert_ratings(cells, Criterion(name, levels=levels)) if levels else None
