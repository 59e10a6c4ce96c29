"""Verification of a file's SQL schema. A view, a trigger or a generated column could make any query run for ever."""

import hashlib
import json
from contextlib import closing
from functools import cache
from importlib.resources import files

import apsw

FORMAT_VERSION = 3
SCHEMA_SQL = files(__package__).joinpath("schema.sql").read_text(encoding="utf-8")
_RELEASED_DIGESTS = {
    1: "3b405c62209d7e1d76540c3807032c3dcef4088264ea1b1eeba395b5b23ed84d",
    2: "24f3bbd55a88f47860356075577a0575f1dd132d8909bd74301d8f6d45218216",
}


class NewerFormatError(apsw.CorruptError):
    """The file's format version is above `FORMAT_VERSION`, so its schema is unknown."""


def verify_schema(db: apsw.Connection) -> None:
    """Raise `CorruptError` unless `db` is empty or has exactly the schema of its format version."""
    if (version := db.pragma("user_version")) > FORMAT_VERSION:
        raise NewerFormatError
    expected = _compute_current_digest() if version == FORMAT_VERSION else _RELEASED_DIGESTS.get(version)
    if (digest := _compute_digest(db)) and digest != expected:
        raise apsw.CorruptError


def _compute_digest(db: apsw.Connection) -> str | None:
    statements = db.execute("SELECT sql FROM sqlite_schema ORDER BY name").fetchall()
    return hashlib.sha256(json.dumps(statements, default=repr).encode()).hexdigest() if statements else None


@cache
def _compute_current_digest() -> str | None:
    with closing(apsw.Connection(":memory:")) as db:
        db.execute(SCHEMA_SQL)
        return _compute_digest(db)
