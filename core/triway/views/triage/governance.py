"""Aggregate counts for a reporting period. They include no case ID, reviewer, file name or free text."""

from dataclasses import dataclass
from datetime import date

import pandas as pd

from triway.common.errors import InputError
from triway.common.number_format import format_number
from triway.common.text_format import format_count, format_list, format_quoted_list
from triway.project.triage.arrival_dates import find_date_column, get_arrival_dates
from triway.project.triage.models import monitoring
from triway.project.triage.results import Batch
from triway.project.triage.reviews import follow_up
from triway.project.triage.reviews.case_status import PENDING_STATUSES, get_statuses
from triway.project.triage.snapshot import TriageSnapshot
from triway.storage.events import Event
from triway.storage.records import Records
from triway.views.audit_log import to_local_times
from triway.views.triage.attention import get_held_batches
from triway.views.triage.batches import count_automatic_decisions
from triway.views.triage.cases import compute_days_waited
from triway.views.triage.settings import MODE_LABELS, format_policy

MAX_LISTED_BATCHES = MAX_LISTED_DECISIONS = 8


@dataclass(frozen=True)
class Period:
    """An inclusive date range. None leaves that end unbounded."""

    start: date | None = None
    end: date | None = None

    def __post_init__(self) -> None:
        if self.start and self.end and self.start > self.end:
            raise InputError("The period ends before it begins.")

    def contains(self, timestamps: pd.Series[pd.Timestamp]) -> pd.Series[bool]:
        start, end = (pd.Timestamp(day) for day in (self.start or date.min, self.end or date.max))
        return timestamps.dt.as_unit("s").dt.normalize().between(start, end)

    def filter_cases(self, state: TriageSnapshot) -> pd.DataFrame:
        return state.cases[self.contains(get_arrival_dates(state)).loc[state.cases.index]]


def format_period(state: TriageSnapshot, period: Period) -> str:
    dates = get_arrival_dates(state).loc[period.filter_cases(state).index].dt.date
    start, end = period.start or min(dates, default=None), period.end or max(dates, default=None)
    column = find_date_column(state)
    basis = f'"{column}"' if column else "the day on which their batch was run"
    return f"Cases from {start or 'the start'} to {end or 'today'}, by {basis}."


def summarize_volumes(state: TriageSnapshot, cases: pd.DataFrame) -> dict[str, object]:
    decision_counts = list(count_automatic_decisions(state, cases).items())[:MAX_LISTED_DECISIONS]
    wait_days = compute_days_waited(state, cases.index[get_statuses(state, cases.index).isin(PENDING_STATUSES)])
    wait_text = f", the oldest for {format_count(int(wait_days.max()), 'day')}" if len(wait_days) else ""
    check_text = format_count(cases["random_check"].sum(), "random check")
    reviewed = cases.dropna(subset="confirmed")
    outcome_counts = reviewed["confirmed"].value_counts()
    outcome_text = format_list([f'{format_number(count)} "{name}"' for name, count in outcome_counts.items()])
    is_overridden = ~reviewed["referred"] & (reviewed["confirmed"] != reviewed["predicted_class"])
    return {
        "Cases": f"{format_number(len(cases))}, in {format_count(cases['batch'].nunique(), 'batch', 'batches')}",
        **{f"{label} automatically": count for label, count in decision_counts},
        "Sent to review": f"{format_number((cases['referred'] | cases['random_check']).sum())}, including {check_text}",
        "Reviewed": format_number(len(reviewed)) + (f": {outcome_text}" if outcome_text else ""),
        "Still waiting": format_number(len(wait_days)) + wait_text,
        "Automatic decisions overridden": int(is_overridden.sum()),
    }


def summarize_misses(state: TriageSnapshot, cases: pd.DataFrame) -> dict[str, object]:
    missed = monitoring.get_missed_cases(state).loc[lambda missed: missed.index.isin(cases.index)]
    open_ids = follow_up.list_missed_cases(state).query("not acted_on").index.intersection(missed.index)
    if not cases["true_class"].count():
        return {}
    return {
        "True cases known": int(cases["true_class"].isin(state.watched_outcomes).sum()),
        "Missed with no person looking": int(missed["confirmed"].isna().sum()),
        "Missed by a reviewer": int(missed["confirmed"].count()),
        "Missed, and not yet followed up": len(open_ids),
    }


def _format_hold_status(state: TriageSnapshot, batch: Batch) -> str:
    if batch in get_held_batches(state):
        return f"still held for {format_quoted_list(batch.metadata.shifted_columns, 2)}"
    if batch.is_held:
        return "set aside" if batch.stored.is_excluded else "replaced"
    return "accepted" if batch.metadata.is_accepted else "converted"


def _describe_changes(records: Records) -> dict[int, str]:
    """Describe each sign-off, stop and resume, by entry ID in ascending order."""
    texts = {
        entry_id: f"version {version} signed off" if signed_by else "version changed"
        for entry_id, version, signed_by in records.sign_offs.values()
    }
    for entry_id, is_stopped in records.clearing_changes.values():
        texts[entry_id] = "automatic clearing stopped" if is_stopped else "automatic clearing resumed"
    return dict(sorted(texts.items()))


def summarize_controls(state: TriageSnapshot, period: Period, cases: pd.DataFrame) -> dict[str, object]:
    rows = state.batch_rows[period.contains(get_arrival_dates(state))]
    batches = [state.all_batches[number - 1] for number in rows["batch"].unique()]
    converted = {
        entry.details["batch"] for entry in state.records.audit_log.values() if entry.event is Event.BATCH_CONVERTED
    }
    hold_texts = [
        f"batch {batch.number}, {_format_hold_status(state, batch)}"
        for batch in batches
        if batch.metadata.shifted_columns or batch.number in converted
    ]
    change_texts = _describe_changes(state.records)
    timestamps = to_local_times(
        pd.Series([state.records.audit_log[key].timestamp for key in change_texts], dtype="str")
    )
    dated_texts = zip(timestamps, change_texts.values(), period.contains(timestamps), strict=True)
    changes = [f"{timestamp:%Y-%m-%d}: {text}" for timestamp, text, is_in_period in dated_texts if is_in_period]
    version_texts = [
        f"{format_number(count)} with {f'version {version}' if version else 'no model'}"
        for version, count in cases["version"].value_counts().sort_index().items()
    ]
    hold_texts[MAX_LISTED_BATCHES:] = ["and more"] if len(hold_texts) > MAX_LISTED_BATCHES else []
    setup, model = state.setup, f"Version {state.required_version.number}" if state.active_version else "No model"
    mode = "Automatic clearing is stopped" if state.is_clearing_stopped else MODE_LABELS[setup.mode]
    flags = format_count(len(setup.red_flags), "red flag")
    return {
        "Held batches": "; ".join(hold_texts) or "None",
        "Cases by version": format_list(version_texts, 6) or "None",
        "Changes in the period": format_list(changes[::-1], 6) or "None",
        "In force today": f"{model}. {format_policy(setup.policy)}. {mode}. {flags}.",
    }
