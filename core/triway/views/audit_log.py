"""The audit log of a project, formatted as a table."""

from collections.abc import Mapping
from datetime import datetime

import pandas as pd

from triway.project.selection.snapshot import SelectionSnapshot
from triway.project.state import Snapshot
from triway.storage.events import Event
from triway.storage.records import AuditLogEntry
from triway.views.events import EVENT_FORMATS
from triway.views.schema import ROLE_LABELS, TYPE_LABELS
from triway.views.selection import settings as selection_settings
from triway.views.triage import settings as triage_settings

REDACTED_TEXT = "(hidden in blind mode)"


def build_audit_log_table(state: Snapshot, row_id: int | None = None) -> pd.DataFrame:
    """Return all audit log entries, or only those about `row_id`, oldest first."""
    entries = [entry for entry in state.records.audit_log.values() if row_id in (None, entry.row_id)]
    files = {
        source_id: f"{redact_if_blind(state, file.name)} (SHA-256 {file.sha256})"
        for source_id, file in state.records.sources.items()
    }
    row_ids = pd.Series([entry.row_id for entry in entries], dtype=float)
    labels = state.get_labels(pd.Index(row_ids.dropna(), dtype=int)).set_axis(row_ids.dropna().index)
    columns = {
        "When": to_local_times(pd.Series([entry.timestamp for entry in entries], dtype="str")),
        "Who": [entry.user for entry in entries],
        "Action": [EVENT_FORMATS[entry.event][0] for entry in entries],
        "About": labels.reindex(row_ids.index, fill_value=""),
        "What happened": [format_entry(state, entry) for entry in entries],
        "Note": [redact_if_blind(state, entry.note) for entry in entries],
        "File": [files.get(entry.source_id or 0, "") for entry in entries],
    }
    return pd.DataFrame(columns)


def redact_if_blind(state: Snapshot, text: str) -> str:
    """Return `text`, or a placeholder in blind mode, since free text and file names can identify a candidate."""
    return REDACTED_TEXT if text and isinstance(state, SelectionSnapshot) and state.setup.is_blind else text


def format_entry(state: Snapshot, entry: AuditLogEntry) -> str:
    details = entry.details
    if "sentence" in details:  # The entry was stored as finished text.
        return str(details["sentence"])
    if entry.event is Event.SETTINGS_CHANGED and "column" in details:
        label = ROLE_LABELS[details["role"]] if "role" in details else TYPE_LABELS[details["type"]]
        return f'Column "{details["column"]}": set to {label}'
    if entry.event is Event.SETTINGS_CHANGED:
        before, after = (_describe_settings_as_of(state, entry.entry_id + offset) for offset in (-1, 0))
        for label in (f'Column "{name}"' for name in details.get("toggled_features", ())):
            if label in before | after:  # `describe_setup` lists only the columns that are left out.
                before, after = (texts | {label: texts.get(label, "learned from")} for texts in (before, after))
        details = {"changes": _format_changes(before, after)}
    elif "score" in details:
        rules = _get_as_of(state.records.selection_settings, entry.entry_id).setup.rules
        criterion = rules.get_criterion(details["criterion"])
        details = details | {key: criterion.format_score(details[key]) for key in details.keys() & {"before", "score"}}
    template = EVENT_FORMATS[entry.event][1]
    return template.format_map(details) if isinstance(template, str) else template(details)


def _get_as_of[T](records: Mapping[int, T], entry_id: int) -> T:
    """Return the one of `records`, keyed by entry ID, that was in force at `entry_id`."""
    return records[max(key for key in records if key <= entry_id)]


def _describe_settings_as_of(state: Snapshot, entry_id: int) -> dict[str, str]:
    if isinstance(state, SelectionSnapshot):
        setup = _get_as_of(state.records.selection_settings, entry_id).setup
        return selection_settings.describe_setup(setup, state.candidate_count)
    return triage_settings.describe_setup(_get_as_of(state.records.triage_settings, entry_id).setup)


def _format_changes(before: dict[str, str], after: dict[str, str]) -> str:
    changes = [
        f"{name}: {before.get(name, 'not set')} → {after.get(name, 'not set')}"
        for name in before | after
        if before.get(name) != after.get(name)
    ]
    return "; ".join(changes) or "No change"


def to_local_times(timestamps: pd.Series[str]) -> pd.Series[pd.Timestamp]:
    """Convert the ISO 8601 UTC `timestamps` to naive local times."""
    local = {text: datetime.fromisoformat(text).astimezone().replace(tzinfo=None) for text in timestamps.unique()}
    return pd.to_datetime(timestamps.map(local))
