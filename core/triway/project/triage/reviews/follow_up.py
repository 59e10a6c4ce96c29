"""Follow-up of missed and flagged cases."""

import pandas as pd

from triway.common.frames import map_distinct
from triway.project.triage.batch_rows import get_case_ids
from triway.project.triage.models import monitoring
from triway.project.triage.snapshot import TriageProject, TriageSnapshot
from triway.storage.events import Event
from triway.storage.records import FollowUp


def list_missed_cases(state: TriageSnapshot) -> pd.DataFrame:
    """Return the missed cases. `acted_on` marks those acted on since their true outcome was recorded."""
    cases = monitoring.get_missed_cases(state)
    actions = _get_latest_actions(state, cases, since_row_id=0)
    outcome_entry_ids = state.true_outcomes["entry_id"].reindex(cases["case_id"]).to_numpy()
    return _sort_open_first(
        cases.assign(by_reviewer=cases["confirmed"].notna()), actions.where(actions > outcome_entry_ids)
    )


def list_flagged_cases(state: TriageSnapshot) -> pd.DataFrame:
    """Return the cases whose flag stands, riskiest first. `acted_on` marks those acted on since they were flagged."""
    flags = find_standing_flags(state)
    cases = state.cases.join(flags, on="case_id", how="inner").sort_values("risk", ascending=False, kind="stable")
    return _sort_open_first(cases, _get_latest_actions(state, cases, cases["flagged_row_id"]))


def find_standing_flags(state: TriageSnapshot) -> pd.DataFrame:
    """Return the `flagged_row_id` of each flag that no reviewer has overruled, and `by_reviewer`, by case ID.

    New values and an unsettled disagreement overrule nothing. A pending random check is omitted: listing reveals it.
    """
    rows = state.batch_rows.query("not excluded").drop_duplicates(["case_id", "revision_id"])

    def is_critical(outcomes: pd.Series[str]) -> pd.Series[bool]:
        return map_distinct(outcomes, state.setup.resolve_outcome) == (state.must_not_miss or "")

    confirmed, opinions = state.reviews.confirmed.reindex(rows.index), state.reviews.opinions["outcome"]
    is_contested = confirmed.isna() & rows.index.isin(opinions.index[is_critical(opinions)])
    is_automatic = confirmed.isna() & ~rows["referred"] & ~(rows["random_check"] & rows["current"])
    by_reviewer = is_critical(confirmed) | is_contested
    rows = rows.assign(
        by_reviewer=by_reviewer, is_flag=by_reviewer | (is_automatic & is_critical(rows["predicted_class"]))
    )
    latest = rows[rows["is_flag"] | confirmed.notna()].drop_duplicates("case_id", keep="last").query("is_flag")
    return latest.assign(flagged_row_id=latest.index).set_index("case_id")[["flagged_row_id", "by_reviewer"]]


def _get_latest_actions(
    state: TriageSnapshot, cases: pd.DataFrame, since_row_id: pd.Series[int] | int
) -> pd.Series[float]:
    """Return the entry ID of the latest action on each of `cases`, on its row `since_row_id` or a later one."""
    actions = pd.DataFrame(list(state.records.follow_ups.values()), columns=list(FollowUp._fields), dtype=int)
    actions["case_id"] = get_case_ids(pd.Index(actions["row_id"]), state.batch_rows).to_numpy()
    pairs = actions.merge(cases[["case_id"]].assign(since=since_row_id), on="case_id").query("row_id >= since")
    return cases["case_id"].map(pairs.groupby("case_id")["entry_id"].max()).astype(float)


def count_open_cases(cases: pd.DataFrame) -> int:
    """Count the missed or flagged `cases` that nobody has acted on."""
    return int((~cases["acted_on"]).sum())


def _sort_open_first(cases: pd.DataFrame, action_entry_ids: pd.Series[float]) -> pd.DataFrame:
    cases = cases.assign(action_entry_id=action_entry_ids, acted_on=action_entry_ids.notna())
    return cases[~cases["erased"]].sort_values("acted_on", kind="stable")


def mark_acted_on(project: TriageProject, row_ids: list[int], note: str = "") -> None:
    with project.transaction():
        for row_id in row_ids:
            project.put_records(FollowUp(int(row_id), project.log_event(Event.ACTED_ON, row_id=row_id, note=note)))
