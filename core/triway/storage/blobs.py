"""The content of documents, keyed by its SHA-256. It is outside the checksum, and verified whenever it is read."""

import hashlib
from collections.abc import Callable, Iterable, Set
from contextlib import suppress
from pathlib import Path

import apsw

from triway.storage import database
from triway.storage.keys import EncryptionKey

type BlobReader = Callable[[str], bytes | None]
"""Returns the content with a SHA-256, or None if it is missing or corrupt."""


def read_blob(paths: Iterable[Path], key: EncryptionKey | None, sha256: str) -> bytes | None:
    """Return the content with `sha256` from the first of the databases at `paths` that has it intact, or None."""
    for path in paths:
        with suppress(apsw.CorruptError, apsw.NotADBError), database.transaction(path, key, writing=False) as db:
            content = db.execute("SELECT content FROM blobs WHERE sha256 = ?", (sha256,)).get
            if isinstance(content, bytes) and hashlib.sha256(content).hexdigest() == sha256:
                return content
    return None


def insert_missing_blobs(db: apsw.Connection, digests: Set[str], read_content: BlobReader) -> None:
    """Insert each of `digests` that `db` lacks. An unreadable one is skipped, so that it cannot block an erasure."""
    for sha256 in digests - {sha256 for (sha256,) in db.execute("SELECT sha256 FROM blobs")}:
        if (content := read_content(sha256)) is not None:
            db.execute("INSERT INTO blobs VALUES (?, ?)", (sha256, content))


def delete_blobs(db: apsw.Connection, digests: Iterable[str]) -> None:
    db.executemany("DELETE FROM blobs WHERE sha256 = ?", [(sha256,) for sha256 in digests])
