"""Reading and writing SQLite rows, with a checksum that detects external changes and a journal that lists changes.

The checksum is the sum of every row's SHA-256, so a transaction updates it from the changed rows alone.
"""

import hashlib
import json
import struct
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import apsw

from triway.storage.keys import SALT_BYTES, SALT_PREFIX, EncryptionKey
from triway.storage.schema_check import FORMAT_VERSION, SCHEMA_SQL, verify_schema
from triway.storage.serialization import Row

APPLICATION_ID = int.from_bytes(b"TWAY")
SCHEMA_TABLE = "sqlite_schema"
BUSY_TIMEOUT_MS = 5000
MAX_JOURNAL_ROWS = 10_000
_UNCHECKED_TABLES = ("checksum", "journal", "blobs")
_HEADER = struct.Struct(f">{SALT_BYTES}s44xI4xI")
_ROW_ENCODER = json.JSONEncoder(default=lambda blob: [hashlib.sha256(blob).hexdigest()])

type RowsByTable = dict[str, list[Row]]
type RowKey = tuple[str, int]
"""A table name and a primary key."""


def _read_header(path: Path) -> tuple[bytes, int, int]:
    with path.open("rb") as file:
        return _HEADER.unpack(file.read(_HEADER.size).ljust(_HEADER.size))


def read_format_version(path: Path) -> int | None:
    """Read the format version from the header of `path`. Return None unless it is an unencrypted project."""
    magic, version, application_id = _read_header(path)
    return version if (magic, application_id) == (b"SQLite format 3\0", APPLICATION_ID) else None


def read_salt(path: Path) -> bytes | None:
    """Read the salt from the header of `path`. Return None unless it is an encrypted project."""
    salt, _, _ = _read_header(path)
    return salt if salt.startswith(SALT_PREFIX) else None


def is_valid_key(path: Path, key: EncryptionKey) -> bool:
    try:
        with transaction(path, key, writing=False):
            return True
    except apsw.NotADBError:
        return False


@contextmanager
def transaction(path: Path, key: EncryptionKey | None, *, writing: bool) -> Iterator[apsw.Connection]:
    """Yield a connection to `path` for one transaction, so that it never caches pages of a file since replaced."""
    with closing(apsw.Connection(str(path), apsw.SQLITE_OPEN_READWRITE)) as db:
        db.set_busy_timeout(BUSY_TIMEOUT_MS)
        if key:
            db.pragma("cipher", "chacha20")
            db.pragma("key", key.pragma_value)
        # Erasure writes a new file, so nothing is gained by overwriting what other actions delete.
        db.execute("PRAGMA secure_delete = FAST; PRAGMA temp_store = MEMORY").fetchall()
        if writing:  # FULL does not sync the deletion of the journal, so a power failure could undo a commit.
            db.pragma("synchronous", "EXTRA")
        db.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
        verify_schema(db)
        yield db
        db.execute("COMMIT")


def read_rows(db: apsw.Connection) -> RowsByTable:
    """Check the integrity of the schema and of every table that the checksum covers, and read them."""
    rows: RowsByTable = {SCHEMA_TABLE: _read_schema(db)}
    names = [str(name) for kind, name, _ in rows[SCHEMA_TABLE] if kind == "table" and name not in _UNCHECKED_TABLES]
    # A check of the whole file would read every blob. That of the schema table includes the list of free pages.
    if any(db.pragma("quick_check", name) != "ok" for name in (SCHEMA_TABLE, *names)):
        raise apsw.CorruptError
    return rows | {name: list(db.execute(f"SELECT * FROM {_quote_name(name)} ORDER BY rowid")) for name in names}


def _quote_name(name: str) -> str:
    return f'"{name.replace('"', '""')}"'


def _read_schema(db: apsw.Connection) -> list[Row]:
    return list(db.execute(f"SELECT type, name, sql FROM {SCHEMA_TABLE}"))


def hash_row(table: str, row: Row | None) -> int:
    """Return the term of `row` in the checksum, which is 0 for a deleted row."""
    return int.from_bytes(hashlib.sha256(_ROW_ENCODER.encode([table, *row]).encode()).digest()) if row else 0


@dataclass
class Revision:
    """The rows of a file as they were last read or written, by their hashes."""

    number: int = 0
    """The last row of the journal."""
    checksum: int = 0
    row_hashes: dict[RowKey, int] = field(default_factory=dict)

    @classmethod
    def from_rows(cls, rows: RowsByTable) -> Revision:
        row_hashes = Counter[RowKey]()
        for table, table_rows in rows.items():
            for row in table_rows:
                row_hashes[table, row[0]] += hash_row(table, row)  # The schema table's first column is not unique.
        return cls(0, row_hashes.total() % 2**256, dict(row_hashes))

    def compute_checksum(self, changed_hashes: Mapping[RowKey, int]) -> int:
        """Return what the checksum would be with `changed_hashes`."""
        difference = sum(row_hash - self.row_hashes.get(key, 0) for key, row_hash in changed_hashes.items())
        return (self.checksum + difference) % 2**256

    def advance(self, number: int, changed_hashes: Mapping[RowKey, int]) -> None:
        self.number, self.checksum = number, self.compute_checksum(changed_hashes)
        self.row_hashes.update(changed_hashes)


def compute_checksum(rows: RowsByTable) -> int:
    return Revision.from_rows(rows).checksum


def has_checksum(db: apsw.Connection, checksum: int) -> bool:
    return bool(db.execute("SELECT digest FROM checksum").fetchall() == [(f"{checksum:064x}",)])


def create_schema(db: apsw.Connection) -> Revision:
    """Create the tables of an empty project in `db`."""
    db.execute(SCHEMA_SQL)
    db.execute(f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT_VERSION}")
    return Revision.from_rows({SCHEMA_TABLE: _read_schema(db)})


def write_rows(db: apsw.Connection, base: Revision, changes: Iterable[tuple[RowKey, Row | None]]) -> dict[RowKey, int]:
    """Apply `changes` to `db`, which is at revision `base`, and return their hashes. None deletes a row."""
    changed_hashes = {}
    for (table, key), row in changes:
        if (table, key) in base.row_hashes:
            db.execute(f"DELETE FROM {table} WHERE rowid = ?", (key,))
        if row:
            db.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", row)
        changed_hashes[table, key] = hash_row(table, row)
    digest = f"{base.compute_checksum(changed_hashes):064x}"
    db.execute("DELETE FROM checksum; INSERT INTO checksum VALUES (?)", (digest,))
    return changed_hashes


def copy_rows(source: apsw.Connection, destination: apsw.Connection) -> None:
    """Copy everything but the journal and the blobs from `source` to the empty `destination`."""
    rows = read_rows(source)
    del rows[SCHEMA_TABLE]
    create_schema(destination)
    for table, table_rows in (rows | {"checksum": list(source.execute("SELECT * FROM checksum"))}).items():
        if table_rows:
            destination.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(table_rows[0]))})", table_rows)


def append_journal(db: apsw.Connection, keys: Iterable[RowKey]) -> int:
    """Journal the changed `keys`, drop all but the last `MAX_JOURNAL_ROWS` rows, and return the revision number."""
    db.executemany("INSERT INTO journal VALUES (NULL, ?, ?)", deque(keys, MAX_JOURNAL_ROWS))
    number = read_revision_number(db)
    db.execute("DELETE FROM journal WHERE revision <= ?", (number - MAX_JOURNAL_ROWS,))
    return number


def read_revision_number(db: apsw.Connection) -> int:
    return int(db.execute("SELECT coalesce(max(revision), 0) FROM journal").get)


def read_changes(db: apsw.Connection, since: int) -> dict[RowKey, Row | None]:
    """Read the rows journaled after revision number `since`, in key order. A deleted row is None."""
    query = "SELECT DISTINCT table_name, key FROM journal WHERE revision > ? ORDER BY key"
    keys: list[Row] = db.execute(query, (since,)).fetchall()
    return {
        (table, key): db.execute(f"SELECT * FROM {_quote_name(table)} WHERE rowid = ?", (key,)).fetchone()
        for table, key in keys
    }
