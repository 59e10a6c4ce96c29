"""Infers which batches a table of outcomes covers."""

import pandas as pd

MIN_LISTED_COUNT = 2
"""A single match in a batch other than the main one may be a late diagnosis or a returning patient."""
MIN_RATE_RATIO = 0.5
"""A covered batch is listed at no less than this fraction of the main batch's rate."""
MAX_CHANCE_GAP = 3
"""A batch that is expected to have fewer listed cases than this may have none by chance."""


def find_covered_batches(batch_numbers: pd.Series[int], matches: pd.DataFrame) -> list[int]:
    """Return the numbers of the batches that a table lists at about the rate of its main, most listed batch.

    `batch_numbers` maps each case's row ID to its batch. `matches` is the result of `match_cases`.
    """
    matches = matches.assign(batch=matches["row_id"].map(batch_numbers)).dropna(subset="batch")
    if matches.empty:
        return []
    # A patient with cases in several batches is no evidence for any of them, unless the table has only such patients.
    is_specific = matches["batch"].groupby(level=0).transform("nunique") == 1
    evidence = matches[is_specific if is_specific.any() else matches["is_selected"]].drop_duplicates("row_id")
    sizes = batch_numbers.value_counts().sort_index()
    counts = evidence["batch"].value_counts().reindex(sizes.index, fill_value=0)
    main_batch = int(counts.index[counts == counts.max()][-1])
    expected = sizes * counts.loc[main_batch] / sizes.loc[main_batch]
    is_covered = (counts >= (MIN_RATE_RATIO * expected).clip(lower=MIN_LISTED_COUNT)) | (sizes.index == main_batch)
    is_between = is_covered.cummax() & is_covered.iloc[::-1].cummax().iloc[::-1]
    return list(map(int, sizes.index[is_covered | (is_between & (expected < MAX_CHANCE_GAP))]))
