"""Filtering and sorting of a table's rows, run on a worker thread."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from triway.common.arrays import IndexArray
from triway.common.progress import Progress

CHUNK_SIZE = 2_000


def compute_row_order(frame: pd.DataFrame, query: str, column: int, ascending: bool, progress: Progress) -> IndexArray:
    """Return the indices of the rows that contain `query`, sorted by `column`, or unsorted if `column` is -1."""

    def match_query(chunk: pd.Series) -> pd.Series:
        return chunk.astype("str").str.casefold().str.contains(query.casefold(), regex=False)

    is_match = np.full(len(frame), not query)
    for _, cells in frame.select_dtypes(exclude=["number", "datetime"]).items() if query else ():
        progress(0)
        is_match |= _apply_in_chunks(cells, match_query).astype(bool)
    row_indices = np.flatnonzero(is_match)
    if not 0 <= column < frame.shape[1]:
        return row_indices
    cells = frame.iloc[row_indices, column].reset_index(drop=True)
    if cells.dtype.kind not in "fiM" and not isinstance(cells.dtype, pd.CategoricalDtype):
        keys = _apply_in_chunks(cells, _compute_sort_keys).astype(str)
        cells = pd.Series(np.unique(keys, return_inverse=True)[1]).mask(cells.isna())
    return row_indices[cells.sort_values(ascending=ascending, kind="stable").index]


def _apply_in_chunks(cells: pd.Series, transform: Callable[[pd.Series], pd.Series]) -> np.ndarray:
    """Apply `transform` to `cells` in chunks, since string operations hold the GIL and would block the UI thread."""
    starts = range(0, len(cells) or 1, CHUNK_SIZE)
    return np.concatenate([transform(cells.iloc[start : start + CHUNK_SIZE]).to_numpy() for start in starts])


def _compute_sort_keys(cells: pd.Series) -> pd.Series:
    """Return case-insensitive natural sort keys for `cells`, so that "ID 9" precedes "ID 10"."""
    texts = cells.astype("str").fillna("").str.casefold()
    return texts.str.replace(r"\d+", lambda digits: digits[0].zfill(12), regex=True).str[:48]
