"""Migration from format 2 to format 3. It uses only rows and JSON, so it does not depend on the record classes."""

import json
from typing import Any

import apsw
import numpy as np

from triway.storage.arrays import deserialize_arrays, serialize_arrays
from triway.storage.database import RowsByTable, compute_checksum
from triway.storage.serialization import pack_columns

_TABLE_NAMES = {"history": "audit_log", "random_deals": "random_assignments", "changes": "decision_changes"}
_FRAME_KEYS = {"identity": "external_id", "row": "row_number", "code": "blind_code", "person": "row_id"}


def verify_checksum(rows: RowsByTable) -> None:
    """Raise `CorruptError` unless the table `seal` holds the checksum of all other `rows`."""
    if rows.get("seal") != [(f"{compute_checksum(rows | {'seal': []}):064x}",)]:
        raise apsw.CorruptError


def read_audit_log(db: apsw.Connection, token: str) -> list[Any]:
    """Return each entry's (nonce, timestamp, user) without a full migration, or [] if `token` does not match."""
    query = "SELECT mark, at, who FROM history WHERE (SELECT token FROM project) = ? ORDER BY entry"
    return list(db.execute(query, (token,)))


def migrate_rows(old: RowsByTable) -> RowsByTable:
    rows = {_TABLE_NAMES.get(table, table): table_rows for table, table_rows in old.items()}
    rows["imports"] = [
        (source_id, layout, *map(_migrate_frame, frames)) for source_id, layout, *frames in old["imports"]
    ]
    rows["columns"] = [(*row, _migrate_frame(blob)) for *row, blob in old["columns"]]
    layouts = {source_id: json.loads(layout) for source_id, layout, *_ in old["imports"]}
    rows["batches"] = [(*row[:4], _complete_results(row[4], layouts[row[0]]), row[5]) for row in old["batches"]]
    rows["models"] = [(*row[:4], _complete_validation(row[4]), _complete_training(row[5])) for row in old["models"]]
    return rows


def _complete_results(blob: bytes, layout: dict[str, Any]) -> bytes:
    """Add the arrays that a batch lacks if format 1 ran it. Each of its rows is a case of its own."""
    results = deserialize_arrays(blob)
    row_ids = layout["first_person"] + np.arange(len(results["referred"]))
    return serialize_arrays({"would_refer": results["referred"], "case": row_ids, "revision": row_ids} | results)


def _complete_validation(blob: bytes) -> bytes:
    """Add the bound masks that a model lacks if format 1 trained it. Every row sets the miss bound."""
    arrays = deserialize_arrays(blob)
    prefixes = [key.removesuffix(".truth") for key in arrays if key.endswith(".truth")]
    return serialize_arrays({f"{key}.counts": np.ones_like(arrays[f"{key}.truth"], bool) for key in prefixes} | arrays)


def _complete_training(blob: bytes) -> bytes:
    """Add the array that a model lacks if format 1 trained it."""
    training = deserialize_arrays(blob)
    return serialize_arrays({"representative": np.ones(len(training["people"]), bool)} | training)


def _migrate_frame(blob: bytes) -> bytes:
    """Convert an .npz archive that has the categories of each text column under `NAME.words`."""
    stored = deserialize_arrays(blob)
    names = {key: _FRAME_KEYS.get(key, key) for key in stored if not key.endswith(".words")}
    words = {
        name: json.loads(stored[f"{key}.words"].tobytes()) for key, name in names.items() if f"{key}.words" in stored
    }
    return pack_columns({name: stored[key] for key, name in names.items()}, words)
