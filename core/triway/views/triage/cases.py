"""Tables of cases, shared by the window and the report."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from triway.common.frames import concat_columns, map_distinct
from triway.project.triage.arrival_dates import get_arrival_dates
from triway.project.triage.results import Batch
from triway.project.triage.reviews import follow_up
from triway.project.triage.reviews.case_status import PENDING_STATUSES, CaseStatus, get_stage_statuses, get_statuses
from triway.project.triage.reviews.reviewing import get_pending, get_queue
from triway.project.triage.snapshot import TriageSnapshot
from triway.storage.records import ReviewStage
from triway.triage.setup import format_category
from triway.views.audit_log import to_local_times
from triway.views.triage.reasons import collect_review_notes, format_reasons
from triway.views.triage.statuses import STATUS_LABELS, format_statuses


class ReviewQueue(NamedTuple):
    """The `table` that displays a queue, and each case's `CaseStatus` and waiting time, all indexed by row ID."""

    table: pd.DataFrame
    statuses: pd.Series[str]
    days_waited: pd.Series[float]
    """NaN for a case that is decided."""


def get_current_cases(state: TriageSnapshot, batch: Batch, *, for_reviewers: bool = False) -> pd.DataFrame:
    """Return the row of `state.cases` for each row of `batch`, even from another batch, with `reason` as text."""
    row_ids = batch.results.index
    current_ids = state.get_current_rows(row_ids)
    cases = state.cases.reindex(current_ids).set_axis(row_ids).assign(row_id=current_ids)
    reason = format_reasons(batch, row_ids, for_reviewers=for_reviewers)
    if not for_reviewers:
        differs = cases["confirmed"].notna() & (cases["confirmed"] != cases["predicted_class"])
        reason = reason.mask(differs & ~batch.results["referred"], "A reviewer overrode the automatic decision")
    is_repeat = current_ids < row_ids
    prefixes = np.where(is_repeat, "The same case as in batch ", "It came again with other values, in batch ")
    return cases.assign(reason=reason.mask(current_ids != row_ids, prefixes + cases["batch"].astype("str")))


def build_case_table(state: TriageSnapshot, batch: Batch, *, for_reviewers: bool = False) -> pd.DataFrame:
    """Return each case of `batch` with its result and values. `for_reviewers` hides predictions and random checks."""
    row_ids, cases = batch.results.index, get_current_cases(state, batch, for_reviewers=for_reviewers)
    current_ids = pd.Index(cases["row_id"])
    first_reviews = state.reviews.get_table(ReviewStage.FIRST).reindex(row_ids)
    settled = state.reviews.get_table(ReviewStage.ADJUDICATION).dropna(subset="outcome")
    settled = settled[settled.index.isin(state.reviews.disagreements)]
    final_reviews = settled.reindex(row_ids).combine_first(first_reviews)
    columns = {
        "Status": format_statuses(get_statuses(state, row_ids)),
        "Decision": cases["decision"].mask(get_statuses(state, current_ids).isin(PENDING_STATUSES).to_numpy()),
        "Reason": cases["reason"],
        "Reviewer": final_reviews["reviewer"].astype("str"),
        "Note": final_reviews["note"].astype("str"),
    }
    if not for_reviewers:
        columns |= {
            "True outcome": cases["true_class"],
            "Model's guess": state.batch_rows["predicted_class"].loc[row_ids],
            "Chance of that": batch.results["probability"],
            "Random check": batch.results["random_check"].map({True: "Yes", False: ""}),
            "Model version": pd.Series(batch.version.number if batch.version else np.nan, row_ids),
        }
    return concat_columns(batch.table.identities, pd.DataFrame(columns), batch.table.frame)


def compute_days_waited(state: TriageSnapshot, row_ids: pd.Index) -> pd.Series[float]:
    return (pd.Timestamp.today() - get_arrival_dates(state).loc[row_ids]).dt.days.clip(lower=0).astype(float)


def build_queue(state: TriageSnapshot, stage: ReviewStage) -> ReviewQueue:
    """Return the queue for `stage`, riskiest first, showing only the decisions made at that stage."""
    row_ids = get_queue(state, stage)
    reviews, statuses = state.reviews.get_table(stage).reindex(row_ids), get_stage_statuses(state, row_ids, stage)
    days_waited = compute_days_waited(state, row_ids).mask(statuses == CaseStatus.REVIEWED)
    columns = {
        "Case": state.get_labels(row_ids),
        "Days": days_waited,
        "Status": format_statuses(statuses),
        "Decision": reviews["outcome"],
        "Batch": state.batch_rows["batch"].loc[row_ids],
        "Note": reviews["note"],
    }
    return ReviewQueue(pd.DataFrame(columns, row_ids), statuses, days_waited)


def build_waiting_table(state: TriageSnapshot) -> pd.DataFrame:
    """Return the rows of the first review's queue that have no decision yet."""
    return build_queue(state, ReviewStage.FIRST).table.drop(columns="Decision").loc[get_pending(state)]


def build_missed_table(state: TriageSnapshot) -> pd.DataFrame:
    cases = follow_up.list_missed_cases(state)
    return _build_follow_up_table(state, cases, {"True outcome": cases["true_class"], "Decided as": cases["decision"]})


def build_flagged_table(state: TriageSnapshot) -> pd.DataFrame:
    cases = follow_up.list_flagged_cases(state)
    columns = {
        "Decided as": pd.Series(state.must_not_miss, cases.index, dtype="str"),
        "True outcome": cases["true_class"],
    }
    if (is_pending := cases["decision"] != state.must_not_miss).any():
        columns["Now"] = format_statuses(get_statuses(state, cases.index)).astype("str").where(is_pending)
    return _build_follow_up_table(state, cases, columns)


def _build_follow_up_table(
    state: TriageSnapshot, cases: pd.DataFrame, outcome_columns: dict[str, pd.Series]
) -> pd.DataFrame:
    row_ids, identities = cases.index, state.get_identities(cases.index)
    entries = [state.records.audit_log.get(entry_id) for entry_id in cases["action_entry_id"].fillna(0).astype(int)]
    name_column = {"Name": identities["name"]} if (identities["name"] != "").any() else {}
    patient = state.get_values(row_ids, [state.setup.patient] if state.setup.patient else [])
    patient = pd.DataFrame({name: map_distinct(values, format_category) for name, values in patient.items()}, row_ids)
    columns = {
        "Arrived": get_arrival_dates(state).loc[row_ids],
        **outcome_columns,
        "By": np.where(cases["by_reviewer"], "A reviewer", "The model"),
        "Acted on": pd.array([f"Yes, by {entry.user}" if entry else "Not yet" for entry in entries], dtype="str"),
        "Note": pd.array([entry.note if entry else "" for entry in entries], dtype="str"),
        "Batch": cases["batch"],
    }
    if (notes := collect_review_notes(state, row_ids)).any():
        columns["Reviewers' notes"] = notes
    leading = pd.DataFrame({"Case": identities["external_id"], **name_column})
    return concat_columns(leading, patient, pd.DataFrame(columns, row_ids))


def build_review_log(state: TriageSnapshot) -> pd.DataFrame:
    """Return the reviews in effect, oldest first, by row ID. Undone and replaced ones are only in the audit log."""
    log = state.reviews.opinions
    timestamps = pd.Series([state.records.audit_log[entry_id].timestamp for entry_id in log["entry_id"]], dtype="str")
    columns = {
        "When": to_local_times(timestamps).to_numpy(),
        "Case": state.get_labels(log.index).to_numpy(),
        "Batch": state.batch_rows["batch"].loc[log.index].to_numpy(),
        "Review": [ReviewStage(stage).label for stage in log["stage"]],
        "Reviewer": log["reviewer"].to_numpy(),
        "Decision": log["outcome"].mask(log["is_parked"], STATUS_LABELS[CaseStatus.PARKED]).to_numpy(),
        "Saw the model's guess": np.where(log["has_seen_prediction"], "Yes", "No"),
        "Note": log["note"].to_numpy(),
    }
    return pd.DataFrame(columns, log.index)
