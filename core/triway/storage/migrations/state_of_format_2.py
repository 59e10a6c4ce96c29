"""The state that formats 1 and 2 kept only in their audit logs."""

import json
import re
from typing import Any, NamedTuple

from triway.storage.database import RowsByTable

_OFFER_STATUSES = {"offer_made": "made", "offer_taken": "accepted", "offer_declined": "declined"}


class _Entry(NamedTuple):
    entry_id: int
    user: str
    event: str
    details: dict[str, Any]
    row_id: int | None
    source_id: int | None

    def get_number(self, key: str) -> int:
        """Return the round or version number under `key`. In format 1 it is the first number of a sentence."""
        return int(self.details[key] if key in self.details else re.findall(r"\d+", self.details["sentence"])[0])


def add_state(rows: RowsByTable) -> RowsByTable:
    """Return `rows` with the tables and columns that format 3 stores in place of scanning `rows["audit_log"]`."""

    def find_entries(*events: str) -> list[_Entry]:
        return [
            _Entry(entry_id, user, event, json.loads(details), row_id, source_id)
            for entry_id, _, user, event, details, row_id, source_id, *_ in rows["audit_log"]
            if event in events
        ]

    notes = {entry_id: note for entry_id, *_, note, _ in rows["audit_log"]}
    note_authors = {entry.entry_id: entry.user for entry in find_entries("noted")}
    import_entry_ids = {entry.source_id: entry.entry_id for entry in find_entries("imported")}
    panel_names = {entry.details["assessor"] for entry in find_entries("assessor_set")}
    offers = {entry.row_id: _OFFER_STATUSES[entry.event] for entry in find_entries(*_OFFER_STATUSES)}
    follow_ups = {entry.row_id: entry.entry_id for entry in find_entries("acted_on")}
    sign_offs = [
        (entry.entry_id, entry.get_number("version"), entry.details.get("signed_by"))
        for entry in find_entries("version_chosen")
    ]
    # A first version went into use as it was trained.
    unsigned = {row[4] for row in rows["project"]} - {version for _, version, _ in sign_offs}
    sign_offs += [(entry_id, version, None) for version, entry_id, *_ in rows["models"] if version in unsigned]
    return rows | {
        "imports": [(*row, import_entry_ids[row[0]]) for row in rows["imports"]],
        "reviews": [(*row, notes[row[0]], note_authors.get(row[0], row[6])) for row in rows["reviews"]],
        "panel_members": [(assessor_id,) for assessor_id, name, _ in rows["assessors"] if name in panel_names],
        "manual_assignments": [(entry.entry_id, entry.details["round"]) for entry in find_entries("assigned")],
        "sheet_exports": [
            (entry.entry_id, entry.details.get("blind", True)) for entry in find_entries("score_sheets_exported")
        ],
        "corrections": [(entry.entry_id, entry.get_number("round")) for entry in find_entries("corrected")],
        "upheld_rounds": [(entry.entry_id, entry.details["round"]) for entry in find_entries("let_stand")],
        "offers": sorted(offers.items()),
        "sign_offs": sorted(sign_offs),
        "clearing_changes": [
            (entry.entry_id, entry.event == "clearing_stopped")
            for entry in find_entries("clearing_stopped", "clearing_resumed")
        ],
        "prediction_views": [(entry.entry_id, entry.row_id, entry.user) for entry in find_entries("guess_shown")],
        "follow_ups": sorted(follow_ups.items()),
    }
