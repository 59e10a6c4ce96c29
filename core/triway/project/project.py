"""An open project. Every change is made in an atomic transaction and recorded in the audit log."""

import getpass
import hashlib
import secrets
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

from triway.common.errors import InputError, SaveError, WorkbookPasswordError
from triway.common.files import check_new_path, translate_os_errors
from triway.common.progress import Progress, ignore_progress
from triway.project.imported_table import build_import_records
from triway.project.state import Snapshot
from triway.storage.copies import DivergedCopy, find_diverged_copies
from triway.storage.database import read_format_version, read_salt
from triway.storage.events import Event
from triway.storage.keys import EncryptionKey
from triway.storage.records import AuditLogEntry, Document, InputFile, ProjectMetadata, Record, get_next_key
from triway.storage.schema_check import FORMAT_VERSION
from triway.storage.serialization import normalize_details
from triway.storage.store import Store
from triway.tables import Source, Table, open_source

NONCE_BITS = 48
PASSWORD_LENGTHS = range(8, 256)
"""A report has the same password, and Excel accepts at most 255 characters."""


class Project[S: Snapshot]:
    """An open project file. Its actions are the functions in the subpackages. Use it from one thread at a time."""

    def __init__(self, state_type: type[S], store: Store, user: str = "") -> None:
        self.user = user or _get_login_name()
        self._store = store
        self._state = state_type(store.path.stem, store.records)
        self._edits: defaultdict[type, dict[int, Record | None]] = defaultdict(dict)
        self._new_blobs: dict[str, bytes] = {}
        self._is_in_transaction = self._is_erasing = False
        self._key = store.key
        self.export_password: str | None = None
        """The password that the user chose for exports, "" for none, or None for one per recipient."""
        self.issued_passwords: dict[str, str] = {}
        """The generated password of each exported file, by file name, for the user to pass on."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    def close(self) -> None:
        self._store.close()

    @property
    def path(self) -> Path:
        return self._store.path

    @property
    def read_only_reason(self) -> str:
        """Why the project cannot be changed, or "" if it can."""
        return self._store.read_only_reason

    @property
    def has_backup_failed(self) -> bool:
        """Whether the last backup that was due could not be written."""
        return self._store.has_backup_failed

    @property
    def password(self) -> str:
        """The password or recovery key that opened the project, or "" if it is not encrypted."""
        return self._key.password or self.recovery_key if self._key else ""

    @property
    def recovery_key(self) -> str:
        return self._key.recovery_key if self._key else ""

    def derive_password(self, recipient: str) -> str:
        """Return a password for `recipient` that does not open the project, or "" if the project is not encrypted."""
        return self._key.derive_password(recipient) if self._key else ""

    @property
    def state(self) -> S:
        """The current snapshot, including the uncommitted edits of the open transaction."""
        if self._edits:
            self._state = self._state.with_records(self._state.records.with_edits(self._edits))
            self._edits.clear()
        return self._state

    @contextmanager
    def transaction(self, *, erasing: bool = False) -> Iterator[None]:
        """Commit the block's edits atomically, or roll them back on an exception. A nested transaction joins the outer.

        With `erasing`, the file is rewritten and its backups are deleted, so that no erased data remains.
        """
        if self.read_only_reason:
            raise InputError(f"This project can be read but not changed, because {self.read_only_reason}.")
        self._is_erasing |= erasing
        if self._is_in_transaction:
            yield
            return
        previous_state, self._is_in_transaction = self._state, True
        try:
            yield
            if self.state is not previous_state:
                self._store.save(self.state.records, self._key, self._new_blobs, purge=self._is_erasing)
        except BaseException:
            self._state, self._key = previous_state, self._store.key
            self._edits.clear()
            raise
        finally:
            self._new_blobs.clear()
            self._is_in_transaction = self._is_erasing = False

    def load_changes(self) -> None:
        """Update `state` with what other writers have saved. Call it outside a transaction."""
        self._store.load_changes()
        self._state = self._state.with_records(self._store.records)

    def set_password(self, password: str) -> None:
        """Encrypt the project with `password`, which also replaces the recovery key."""
        validate_password(password)
        with self.transaction():
            self._key = EncryptionKey.generate(password)
            self.log_event(Event.PASSWORD_SET)

    def remove_password(self) -> None:
        if not self._key:
            raise InputError("This project has no password.")
        with self.transaction():
            self._key = None
            self.log_event(Event.PASSWORD_REMOVED)

    def put_records(self, *records: Record) -> None:
        """Insert `records`, replacing any that have the same keys."""
        for record in records:
            self._edits[type(record)][record[0]] = record

    def remove_records(self, *records: Record) -> None:
        for record in records:
            self._edits[type(record)][record[0]] = None

    def put_document(self, row_id: int, name: str, content: bytes) -> Document:
        """Attach the file `name` to `row_id`. `content` stays in memory only until the open transaction ends."""
        document_id, sha256 = get_next_key(self.state.records.documents), hashlib.sha256(content).hexdigest()
        self._new_blobs[sha256] = content
        self.put_records(document := Document(document_id, int(row_id), name, len(content), sha256))
        return document

    def read_document(self, document: Document) -> bytes:
        """Read the content of the saved `document`. Raise `InputError` unless the file or a backup has it."""
        return self._store.read_document(document)

    def log_event(
        self,
        event: Event,
        details: Mapping[str, Any] = frozendict(),
        *,
        row_id: int | None = None,
        source_id: int | None = None,
        note: str = "",
    ) -> int:
        """Append `event` to the audit log and return the entry ID.

        The keys of `details` are part of the stored format. Put free text in `note`, since `details` is never erased.
        """
        entry_id = max(len(self._state.records.audit_log), next(reversed(self._edits[AuditLogEntry]), 0)) + 1
        timestamp = datetime.now(UTC).isoformat(timespec="seconds")
        row_id = None if row_id is None else int(row_id)
        nonce = secrets.randbits(NONCE_BITS)
        details, note = normalize_details(dict(details)), note.strip()
        self.put_records(AuditLogEntry(entry_id, timestamp, self.user, event, details, row_id, source_id, note, nonce))
        return entry_id

    def open_source(self, path: Path, progress: Progress = ignore_progress) -> Source:
        """Open the table file at `path`, trying every password that an export can have if it is encrypted."""
        source = open_source(path, progress)
        # Each attempt derives a key, so the recipients that the file's name mentions come first.
        records = sorted(self.state.records.sheet_passwords.values(), key=lambda r: r.recipient not in path.stem)
        passwords = [self.export_password, *(record.password for record in records), self.password]
        for password in filter(None, dict.fromkeys(passwords)):
            with suppress(WorkbookPasswordError):
                source.unlock(password, progress)
        return source

    def register_file(self, table: Table) -> int:
        """Record the file name and SHA-256 of `table` for the audit log, and return its source ID."""
        self.put_records(file := InputFile(get_next_key(self.state.records.sources), table.name, table.sha256))
        return file.source_id

    def import_table(
        self, table: Table, id_column: str | None, name_columns: Sequence[str], progress: Progress = ignore_progress
    ) -> int:
        source_id = self.register_file(table)
        details = {"rows": len(table.frame), "left_out": len(table.excluded_rows)}
        entry_id = self.log_event(Event.IMPORTED, details, source_id=source_id)
        self.put_records(*build_import_records(self.state.records, entry_id, source_id, table, id_column, name_columns))
        progress(0.5)
        return source_id

    def save_view_state(self, view_state: Mapping[str, str | int]) -> None:
        """Save `view_state` for the next opening, with no log entry. Skip it if the file is read-only or unmigrated."""
        is_writable = not self.read_only_reason and self._store.format_version == FORMAT_VERSION
        if is_writable and view_state != self.state.metadata.view_state:
            with self.transaction():
                self.put_records(self.state.metadata._replace(view_state=dict(view_state)))

    def copy_to(self, path: Path) -> None:
        if self.read_only_reason:  # The writer may have erased personal data since this was loaded.
            self._store.require_unchanged()
        self._store.copy_to(path)

    def find_diverged_copies(self) -> list[DivergedCopy]:
        return find_diverged_copies(self.path, self.state.records, self._key)

    def get_export_state(self, path: Path) -> S:
        """Return the snapshot to export to `path`.

        Raise if the project file has changed externally, or if `path` is not .xlsx, is a project or is an input file.
        """
        if path.suffix.lower() != ".xlsx":
            raise InputError(f'"{path.name}" must end in .xlsx, since it will be an Excel workbook.')
        self._store.require_unchanged()
        if path.is_file():
            with translate_os_errors(path), path.open("rb") as file:
                sha256 = hashlib.file_digest(file, "sha256").hexdigest()
            sources = self.state.records.sources.values()
            is_input = any(source.sha256 == sha256 or source.name == path.name for source in sources)
            if is_input or read_format_version(path) or read_salt(path):
                raise SaveError(f'"{path.name}" holds your own data, so it is not replaced. Choose another name.')
        return self.state


@contextmanager
def create_empty_project[S: Snapshot](state_type: type[S], path: Path, user: str) -> Iterator[Project[S]]:
    check_new_path(path)
    project = Project(state_type, Store(path), user)
    with project.transaction():
        project.put_records(ProjectMetadata(1, state_type.project_type, token=secrets.token_hex(8)))
        yield project


def _get_login_name() -> str:
    try:
        return getpass.getuser()
    except KeyError, OSError:
        return "Unknown"


def validate_password(password: str, confirmation: str | None = None) -> str:
    if len(password) not in PASSWORD_LENGTHS:
        raise InputError(f"A password must have from {PASSWORD_LENGTHS[0]} to {PASSWORD_LENGTHS[-1]} characters.")
    if confirmation not in (None, password):
        raise InputError("The two passwords differ. Type them again.")
    return password


def require_reason(reason: str) -> str:
    if not reason.strip():
        raise InputError("Give a reason, so that the record can explain this later.")
    return reason
