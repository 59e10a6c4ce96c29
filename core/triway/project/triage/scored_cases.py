"""The result of each case that its true outcome is compared with."""

from collections.abc import Callable, Collection, Mapping

import pandas as pd

from triway.common.frames import map_distinct
from triway.project.triage.review_index import ReviewIndex
from triway.storage.records import Review


def add_decisions(rows: pd.DataFrame, reviews: ReviewIndex, resolve_outcome: Callable[[str], str]) -> pd.DataFrame:
    """Return the batch `rows` with the `confirmed` outcome of `reviews` and the resulting `decision`."""
    predicted = map_distinct(rows["predicted_class"], resolve_outcome)
    confirmed = map_distinct(reviews.confirmed.reindex(rows.index), resolve_outcome)
    is_automatic = ~rows["referred"] & ~rows.index.isin(reviews.disagreements)
    decision = confirmed.fillna(predicted.where(is_automatic))
    return rows.assign(predicted_class=predicted, confirmed=confirmed, decision=decision)


def is_missed(cases: pd.DataFrame, watched_outcomes: Collection[str]) -> pd.Series[bool]:
    decision, true_class = cases["decision"], cases["true_class"]
    return true_class.isin(list(watched_outcomes)) & decision.notna() & (decision != true_class)


def find_standing_rows(
    rows: pd.DataFrame, reviews: Mapping[int, Review], resolve_outcome: Callable[[str], str]
) -> pd.DataFrame:
    """Return, for each case, the one of `rows` whose result stood at its `outcome_entry_id`, as it was decided then.

    That is the latest decided row or, failing that, the latest predicted one. A pending review replaces no decision.
    """
    rows = rows[~rows["excluded"] & (rows["run_entry_id"] < rows["outcome_entry_id"])]
    rows = rows.drop_duplicates(["case_id", "revision_id"])
    cutoffs = rows["outcome_entry_id"].to_dict()
    earlier_reviews = {
        key: review for key, review in reviews.items() if review.entry_id < cutoffs.get(review.row_id, 0)
    }
    rows = add_decisions(rows, ReviewIndex(earlier_reviews, {}), resolve_outcome)
    is_decided, is_predicted = rows["decision"].notna(), (rows["version"] > 0) & ~rows["held"]
    return pd.concat([rows[is_predicted & ~is_decided], rows[is_decided]]).drop_duplicates("case_id", keep="last")


def restore_results(
    cases: pd.DataFrame, standing_rows: pd.DataFrame, watched_outcomes: Collection[str]
) -> pd.DataFrame:
    """Return `cases` with the model's results in `standing_rows`, and with their decisions where those were misses."""
    current_ids = standing_rows["case_id"].map(pd.Series(cases.index, cases["case_id"].to_numpy()))
    earlier = standing_rows.set_axis(pd.Index(current_ids, name=cases.index.name))
    current = cases.loc[earlier.index]
    earlier = earlier.assign(true_class=current["true_class"], erased=current["erased"])
    was_missed = is_missed(earlier, watched_outcomes)
    for name in ("confirmed", "decision"):
        earlier[name] = earlier[name].where(was_missed, current[name])
    return pd.concat([cases.drop(earlier.index), earlier[cases.columns]]).loc[cases.index]
