"""Migration from format 1 to format 2. It uses only rows and JSON, so it does not depend on the record classes."""

import hashlib
import json
import re
import zlib
from collections import defaultdict
from typing import Any

import apsw
import numpy as np
import pandas as pd

from triway.storage.arrays import deserialize_arrays, serialize_arrays
from triway.storage.database import RowsByTable
from triway.storage.serialization import Row, encode_text, factorize_columns
lazy from triway.storage.migrations.model_of_format_1 import predictor_from

# Format 1 kept a heading and a sentence. The first pattern that matches "heading: sentence" gives the code.
_EVENT_PATTERNS = {
    "imported": "Import",
    "settings_changed": "Settings",
    "erased": "Erase",
    "score_sheets_exported": "Score sheets",
    "scored": "Score",
    "carried_forward": "Carry forward",
    "corrected": "Correct",
    "proposed": "Propose",
    "confirmed": "Confirm",
    "reopened": "Reopen: Reopened",
    "change_lapsed": "Reopen",
    "tie_lapsed": "Override: .* settled tie lapsed",
    "override_lapsed": "Override: .* override lapsed",
    "overridden": "Override",
    "tie_settled": r"Tie: Round \d+: a tie",
    "tie_decided": "Tie",
    "withdrew": "Withdraw: Withdrew",
    "withdrawal_undone": "Withdraw",
    "offered": "Offer",
    "brought_back": "Bring back",
    "trained": "Train",
    "stress_tested": "Stress test",
    "version_chosen": "Version",
    "received": "Hand over: Received",
    "handed_over": "Hand over",
    "batch_run": "Run",
    "set_aside": "Set aside",
    "decided": "Decide",
    "parked": "Park",
    "noted": "Note",
    "undone": "Undo",
    "guess_shown": "Guess",
    "review_sheet_exported": "Review sheet: [^:]*: exported",
    "review_sheet_returned": "Review sheet",
}
_EVENT_REGEX = re.compile("|".join(f"(?P<{code}>{pattern})" for code, pattern in _EVENT_PATTERNS.items()))
_RATE_KEYS = ("cases", "missed", "false_alarms", "load", "automatic_error")


def migrate_rows(old: RowsByTable) -> RowsByTable:
    meta: dict[str, str] = dict(old["meta"])
    version = int(meta["version"]) if "version" in meta else None
    notes: dict[Any, str] = dict(old["notes"])
    class_counts = {row[0]: len(json.loads(row[2])["classes"]) for row in old["models"]}
    return {
        "project": [(1, meta["job"], meta["token"], "sample" in meta, version, meta.get("view", "{}"))],
        f"{meta['job']}_settings": [
            (0, _migrate_triage_setup(meta["setup"]) if meta["job"] == "triage" else meta["setup"])
        ],
        "history": [_migrate_entry(row, notes.get(row[0], "")) for row in old["history"]],
        "sources": [row[:3] for row in old["sources"]],
        "imports": _migrate_imports(old, meta["token"]),
        "columns": [
            (key, source_id, name, _migrate_column(blob))
            for key, (source_id, _, name, blob) in enumerate(sorted(old["columns"]), 1)
        ],
        **_migrate_assessors(old, meta),
        "rounds": [(entry_id, state, _migrate_round(*rest)) for entry_id, state, *rest in old["rounds"]],
        "overrides": sorted(old["overrides"]),
        "changes": old["changes"],
        "models": [
            (
                version,
                entry_id,
                _migrate_model_metadata(metadata),
                serialize_arrays(predictor_from(deserialize_arrays(model)).to_arrays()),
                *rest,
            )
            for version, entry_id, metadata, model, *rest in old["models"]
        ],
        "batches": [
            (*row[:3], _migrate_batch_metadata(row[3], class_counts[row[2]]), *row[4:]) for row in old["batches"]
        ],
        "reviews": old["reviews"],
    }


def read_audit_log(db: apsw.Connection, token: str) -> list[Any]:
    """Return each entry's (nonce, timestamp, user) without a full migration, or [] if `token` does not match."""
    if dict(db.execute("SELECT * FROM meta")).get("token") != token:
        return []
    entries = (_migrate_entry(row, "") for row in db.execute("SELECT * FROM history ORDER BY entry"))
    return [(nonce, timestamp, user) for _, timestamp, user, *_, nonce in entries]


def _migrate_entry(old: Any, note: str) -> Row:
    entry_id, timestamp, user, heading, text, row_id, source_id = old
    # Derived rather than random, so that every copy of the file gets the same nonce.
    nonce = zlib.crc32(json.dumps([entry_id, timestamp, user, heading, row_id]).encode())
    event = match.lastgroup if (match := _EVENT_REGEX.match(f"{heading}: {text}")) else ""
    return entry_id, timestamp, user, event, json.dumps({"sentence": text}), row_id, source_id, note, nonce


def _migrate_imports(old: RowsByTable, token: str) -> list[Row]:
    identities = pd.DataFrame(old["people"], columns=["person", "identity", "name", "row", "erased"])
    unparsed = pd.DataFrame(old["unread"], columns=["person", "column", "address", "text"]).astype({"person": int})
    # Format 1 derived the blind codes like this, and the sheets that it exported contain them.
    sort_keys = np.frombuffer(hashlib.shake_256(token.encode()).digest(8 * len(identities)), "<u8")
    identities = identities.set_index("person").astype({"erased": bool}).assign(code=sort_keys.argsort() + 1)
    rows = []
    for source_id, _, _, text in old["sources"]:
        if text:
            layout = json.loads(text)
            if layout["rows"] > len(identities):
                raise apsw.CorruptError
            row_ids = pd.RangeIndex(layout["rows"]) + layout["first_person"]
            frames = identities.loc[row_ids], unparsed[unparsed["person"].isin(row_ids)]
            rows.append((source_id, text, *map(_serialize_frame, frames)))
    return rows


def _serialize_frame(frame: pd.DataFrame) -> bytes:
    arrays, categories = factorize_columns(frame)
    words = {f"{name}.words": encode_text(json.dumps(values)) for name, values in categories.items()}
    return serialize_arrays(arrays | words)


def _migrate_column(blob: bytes) -> bytes:
    return serialize_arrays(
        {{"cells": "cells", "words": "cells.words"}[name]: array for name, array in deserialize_arrays(blob).items()}
    )


def _migrate_assessors(old: RowsByTable, meta: dict[str, str]) -> RowsByTable:
    assessor_ids: defaultdict[str, int] = defaultdict(lambda: len(assessor_ids) + 1)
    all_ids = np.arange(len(old["people"]), dtype="<i8").tobytes()
    sent = [
        (int(key.split()[-1]), assessor_ids[name], all_ids, all_ids)
        for key, names in meta.items()
        if key.startswith("sheets for round ")
        for name in filter(None, names.splitlines())
    ]
    scores = [
        (number, entry_id, round_number, assessor_ids[name] if name else None, *rest)
        for number, (entry_id, round_number, name, *rest) in enumerate(old["scores"], 1)
    ]
    return {
        "assessors": [(number, name, None) for name, number in assessor_ids.items()],
        "assignments": [(number, *row) for number, row in enumerate(sent, 1)],
        "scores": scores,
    }


def _migrate_round(text: str, blob: bytes) -> bytes:
    metadata = json.loads(text)
    metadata["rules"]["waits_for_requirements"] = False
    return serialize_arrays(deserialize_arrays(blob) | {"facts": encode_text(json.dumps(metadata))})


def _migrate_triage_setup(text: str) -> str:
    """Protect every outcome under the default policy, since format 1 may have guessed `must_not_miss`."""
    setup = json.loads(text)
    has_explicit_policy = any(setup["policy"][name] is not None for name in ("review_share", "costs", "max_miss_rate"))
    return json.dumps(setup | {"protects_all": bool(setup["must_not_miss"]) and not has_explicit_policy})


def _migrate_batch_metadata(text: str, class_count: int) -> str:
    metadata = json.loads(text)
    point, never = metadata["point"], 2.0
    if (threshold := point.pop("clear_below")) < never:
        point["ruled_out_below"] = [
            threshold if index == point["must_not_miss"] else never for index in range(class_count)
        ]
    metadata["policy"]["miss_bound"] = None
    return json.dumps(metadata)


def _migrate_model_metadata(text: str) -> str:
    def migrate_rates(row: dict[str, float]) -> dict[str, Any]:
        return dict(zip(_RATE_KEYS, row.values(), strict=True))

    metadata = json.loads(text)
    del metadata["held_out"]
    metadata["comparison"] = {
        key.removeprefix("Version "): migrate_rates(row) for key, row in metadata["comparison"].items()
    }
    metadata["stress_test"] = {
        int(key.partition("%")[0]) / 100: migrate_rates(row) for key, row in metadata["stress_test"].items()
    }
    return json.dumps(metadata)
