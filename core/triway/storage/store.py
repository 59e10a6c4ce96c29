"""One project file: locking, loading and atomic saving."""

import math
import os
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Self

import apsw
from filelock import BaseFileLock, FileLock, Timeout

from triway.common.errors import InputError, ProjectPasswordError, SaveError
from triway.common.files import copy_permissions, write_atomically
from triway.storage import backups, blobs, database, migrations, purging
from triway.storage.backup_index import find_blob_archives, hash_token, is_backup
from triway.storage.database import Revision
from triway.storage.keys import EncryptionKey
from triway.storage.records import Document, Record, Records
from triway.storage.schema_check import FORMAT_VERSION, NewerFormatError
from triway.storage.serialization import from_row
from triway.storage.stored_keys import SQL_TABLE_NAMES
from triway.storage.writing import find_changes, write_new_file, write_temp_file

BACKUP_INTERVAL_SECONDS = 300
_RECORD_TYPES = {table: record_type for record_type, table in SQL_TABLE_NAMES.items()}
_CORRUPTION_ERRORS = (apsw.CorruptError, apsw.NotADBError, apsw.SQLError, UnicodeDecodeError)
_ACCESS_ERRORS = (apsw.IOError, apsw.CantOpenError, apsw.ReadOnlyError, apsw.PermissionsError, apsw.BusyError, OSError)


class UnreadableProjectError(InputError):
    """The file is corrupt, or is not a project."""


class Store:
    """A project file. `records` is its content. `read_only_reason` is "" if it is writable."""

    def __init__(self, path: Path) -> None:
        """Create an empty store for `path`. The first `save` creates the file."""
        self.path = path.resolve()
        self.records = Records()
        self.key: EncryptionKey | None = None
        self.read_only_reason = ""
        self.format_version: int | None = None
        self._revision = Revision()
        self._last_signature: tuple[int, ...] = ()
        self._last_backup_time = -math.inf
        self._needs_backup = False
        self.has_backup_failed = False
        self._lock: BaseFileLock = FileLock(f"{self.path}.lock", timeout=0, mode=0o600, thread_local=False)

    @classmethod
    def open(cls, path: Path, password: str = "") -> Self:
        """Lock and load `path`. An older format is migrated in memory, and the file is replaced on the first save."""
        store = cls(path)
        try:
            store.format_version, salt = database.read_format_version(path), database.read_salt(path)
        except PermissionError as error:
            raise InputError(f'"{path.name}" is open in another program, or you may not read it.') from error
        except OSError as error:
            raise InputError(f'"{path.name}" could not be opened: {error.strerror}.') from error
        if store.format_version is None and salt is None:
            raise UnreadableProjectError(f'"{path.name}" is not a Triway project. It was left as it is.')
        store.acquire_lock()
        with store.translate_read_errors():
            store.key = _derive_key(path, salt, password) if salt else None
            store._load_records()
            if not store.read_only_reason:
                store._needs_backup = purging.delete_staged_files(store.path, hash_token(store.records))
        return store

    def _load_records(self) -> None:
        with database.transaction(self.path, self.key, writing=False) as db:
            # Unlike reading the header, this first rolls back the transaction of a killed process.
            version = self.format_version = int(db.pragma("user_version"))
            rows = database.read_rows(db)
            self._revision, self._last_signature = Revision.from_rows(rows), self._read_signature()
            if version == FORMAT_VERSION:
                self._revision.number = database.read_revision_number(db)
                if not database.has_checksum(db, self._revision.checksum):
                    raise apsw.CorruptError
        rows = migrations.apply_migrations(rows, version)
        edits = {
            record_type: {row[0]: from_row(record_type, row) for row in rows.pop(table, ())}
            for table, record_type in _RECORD_TYPES.items()
        }
        self.records = Records().with_edits(edits)

    def load_changes(self) -> None:
        """Load what other writers have saved: only the journaled rows if they add up to the checksum, or else all."""
        with self.translate_read_errors():
            if database.read_salt(self.path) != (self.key and self.key.salt):
                raise ProjectPasswordError(f'The password of "{self.path.name}" was changed. Open it again.')
            if not self._load_journaled_rows():
                self._load_records()

    def _load_journaled_rows(self) -> bool:
        with database.transaction(self.path, self.key, writing=False) as db:
            if not self.format_version == db.pragma("user_version") == FORMAT_VERSION:
                return False
            changes = database.read_changes(db, self._revision.number)
            changed_hashes = {row_key: database.hash_row(row_key[0], row) for row_key, row in changes.items()}
            if not database.has_checksum(db, self._revision.compute_checksum(changed_hashes)):
                return False
            self._revision.advance(database.read_revision_number(db), changed_hashes)
            self._last_signature = self._read_signature()
        edits = defaultdict[type, dict[int, Record | None]](dict)
        for (table, key), row in changes.items():
            edits[_RECORD_TYPES[table]][key] = row and from_row(_RECORD_TYPES[table], row)
        self.records = self.records.with_edits(edits)
        return True

    def read_document(self, document: Document) -> bytes:
        """Read the content of `document` and verify its SHA-256. Any thread may call this."""
        try:
            content = self._create_blob_reader()(document.sha256)
        except _ACCESS_ERRORS as error:
            raise InputError(f'"{document.name}" could not be read from "{self.path.name}". Try again.') from error
        if content is None:
            raise InputError(f'The document "{document.name}" is damaged in "{self.path.name}". Add it again.')
        return content

    def _create_blob_reader(self, new_blobs: Mapping[str, bytes] = frozendict()) -> blobs.BlobReader:
        """Return a reader that looks in `new_blobs`, then in the project file, then in its backups."""
        paths = [self.path, *find_blob_archives(self.path, hash_token(self.records))] if self.records.documents else []
        return lambda sha256: new_blobs[sha256] if sha256 in new_blobs else blobs.read_blob(paths, self.key, sha256)

    def restore_blobs(self) -> None:
        """Copy the content of documents from the backups into the file, which was restored without it."""
        if self.records.documents:
            with self._translate_write_errors():
                self._revision = self._rewrite_file(self.records, self.key, self._create_blob_reader(), purge=False)
            self._last_signature = self._read_signature()

    def copy_to(self, path: Path) -> None:
        """Write the saved project, with its documents and under the same key, to the new file `path`."""
        write_new_file(path, self.records, self.key, self._create_blob_reader())

    @contextmanager
    def translate_read_errors(self) -> Iterator[None]:
        """Close the store on an error and translate it. Content that fails to load is corrupt."""
        try:
            yield
        except BaseException as error:
            self.close()
            name = f'"{self.path.name}"'
            if isinstance(error, apsw.BusyError):
                raise InputError(f"{name} is being saved by another program. Try again shortly.") from error
            if isinstance(error, _ACCESS_ERRORS):
                raise InputError(f"{name} could not be read. Check its disk or its network drive.") from error
            if isinstance(error, NewerFormatError):
                raise InputError(f"{name} was saved by a newer Triway. Update Triway to open it.") from error
            if isinstance(error, Exception) and not isinstance(error, MemoryError | ProjectPasswordError):
                raise UnreadableProjectError(
                    f"{name} is damaged, or was changed outside Triway. It was left as it is."
                ) from error
            raise

    def acquire_lock(self) -> None:
        """Acquire the write lock, or else set `read_only_reason`."""
        try:
            if is_backup(self.path):
                self.read_only_reason = "it is a backup"
            elif os.access(self.path, os.W_OK):
                self._lock.acquire()
            else:
                self.read_only_reason = "the file is read-only"
        except Timeout:
            self.read_only_reason = "it is already open in another window or program"
        except OSError:
            self.read_only_reason = "its folder is read-only"

    def close(self) -> None:
        if self._needs_backup:
            self._create_backup()
        self.read_only_reason = self.read_only_reason or "it is closed"
        if self._lock.is_locked:
            with suppress(OSError):  # Windows removes it on release instead.
                Path(self._lock.lock_file).unlink()
            with suppress(OSError):  # Everything is saved, and the system releases the lock at exit.
                self._lock.release()

    def save(self, records: Records, key: EncryptionKey | None, new_blobs: Mapping[str, bytes], *, purge: bool) -> None:
        """Save `records`, with the content of new documents by SHA-256 in `new_blobs`.

        With `purge` or a new `key`, rewrite the file and delete its backups, so that no old data remains.
        """
        purge |= key != self.key
        if self.format_version is None:
            self._revision = write_new_file(self.path, records, key, new_blobs.get)
            self.acquire_lock()
        elif purge or self.format_version != FORMAT_VERSION:
            with self._translate_write_errors():
                self._revision = self._rewrite_file(records, key, self._create_blob_reader(new_blobs), purge=purge)
        else:
            with self._translate_write_errors():
                self._write_changes(records, new_blobs)
        self._needs_backup |= records.audit_log is not self.records.audit_log
        self.records, self.key, self.format_version = records, key, FORMAT_VERSION
        self._last_signature = self._read_signature()
        if self._needs_backup and time.monotonic() > self._last_backup_time + BACKUP_INTERVAL_SECONDS:
            self._create_backup()

    def _write_changes(self, records: Records, new_blobs: Mapping[str, bytes]) -> None:
        with database.transaction(self.path, self.key, writing=True) as db:
            self._verify_checksum(db)
            changed_hashes = database.write_rows(db, self._revision, find_changes(self.records, records))
            if records.documents is not self.records.documents:
                digests = records.blob_digests
                blobs.delete_blobs(db, self.records.blob_digests - digests | new_blobs.keys())  # One may be corrupt.
                blobs.insert_missing_blobs(db, digests, new_blobs.get)
            revision_number = database.append_journal(db, changed_hashes)
        self._revision.advance(revision_number, changed_hashes)

    def _rewrite_file(
        self, records: Records, key: EncryptionKey | None, read_content: blobs.BlobReader, *, purge: bool
    ) -> Revision:
        token_hash = hash_token(records)
        with ExitStack() as after_rename, write_atomically(self.path, token_hash) as temp_path:
            revision = write_temp_file(temp_path, records, key, read_content)
            copy_permissions(self.path, temp_path)
            with database.transaction(self.path, self.key, writing=False) as db:
                self._verify_checksum(db)
            if purge:
                after_rename.enter_context(purging.purge_backups(self.path, token_hash))
            else:
                backups.create_backup(self.path, self.records, self.key)
        if purge:
            self._last_backup_time, self._needs_backup = -math.inf, True
        return revision

    def _create_backup(self) -> None:
        if self._read_signature() == self._last_signature:
            self.has_backup_failed = not backups.create_backup(self.path, self.records, self.key)
            self._last_backup_time, self._needs_backup = time.monotonic(), False

    @contextmanager
    def _translate_write_errors(self) -> Iterator[None]:
        try:
            yield
        except _CORRUPTION_ERRORS as error:
            if self._read_signature() == self._last_signature:
                raise
            raise self._create_conflict_error() from error
        except (apsw.FullError, *_ACCESS_ERRORS) as error:
            is_disk_full = isinstance(error, apsw.FullError)
            cause = "the disk is full" if is_disk_full else "the file was moved or locked, or its disk can't be written"
            raise SaveError(
                f'The last action was not saved: {cause}. "{self.path.name}" holds everything before it.'
            ) from error

    def require_unchanged(self) -> None:
        """Raise `SaveError` if the file was changed externally. An inaccessible file counts as unchanged."""
        if self.format_version is not None and self._read_signature() not in ((), self._last_signature):
            with self._translate_write_errors(), database.transaction(self.path, self.key, writing=False) as db:
                self._verify_checksum(db)

    def _verify_checksum(self, db: apsw.Connection) -> None:
        # A sync tool may touch a file without changing it, and a coarse clock may hide a change.
        is_unmodified = (
            self._read_signature() == self._last_signature
            and self.format_version == FORMAT_VERSION
            and database.has_checksum(db, self._revision.checksum)
        )
        if not is_unmodified and database.compute_checksum(database.read_rows(db)) != self._revision.checksum:
            raise self._create_conflict_error()

    def _create_conflict_error(self) -> SaveError:
        return SaveError(
            f'"{self.path.name}" was changed by another window or program after it was opened here, so nothing was '
            "written. Close it and open it again to see it as it is now."
        )

    def _read_signature(self) -> tuple[int, ...]:
        try:
            stat = self.path.stat()
        except OSError:
            return ()
        return stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns


def _derive_key(path: Path, salt: bytes, password: str) -> EncryptionKey:
    if not password:
        raise ProjectPasswordError(f'"{path.name}" is protected by a password.')
    recovered = EncryptionKey.from_recovery_key(password, salt)
    if recovered and database.is_valid_key(path, recovered):
        return recovered
    if database.is_valid_key(path, key := EncryptionKey.from_password(password, salt)):
        return key
    raise ProjectPasswordError(f'That is the wrong {"recovery key" if recovered else "password"} for "{path.name}".')
