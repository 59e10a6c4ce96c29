"""Detection of diverged copies of a project, such as a sync tool creates after a conflict."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import apsw

from triway.common.files import PROJECT_SUFFIX
from triway.storage import backup_index, database
from triway.storage.keys import EncryptionKey
from triway.storage.migrations import AUDIT_LOG_READERS
from triway.storage.records import Records


class DivergedCopy(NamedTuple):
    path: Path
    ahead_count: int
    """The number of audit log entries that only the copy has."""
    behind_count: int
    """The number of audit log entries that only the open project has."""
    last_timestamp: str
    last_user: str


def find_diverged_copies(project_path: Path, records: Records, key: EncryptionKey | None) -> list[DivergedCopy]:
    """Find the copies beside `project_path` with audit log entries that `records` lacks.

    Backups are included, since the project file may have been replaced by another version.
    """
    siblings = [path for path in sorted(project_path.parent.glob(f"*{PROJECT_SUFFIX}")) if path != project_path]
    diverged_backups = [
        backup.path
        for backup in backup_index.find_by_token(project_path, backup_index.hash_token(records))
        if not (backup.is_damaged or backup.is_ancestor_of(records.audit_log))
    ]
    copies = []
    seen_nonces = {entry.nonce for entry in records.audit_log.values()}
    for path in () if backup_index.is_backup(project_path) else (*siblings, *diverged_backups):
        entries = _read_audit_log(path, records.project[1].token, key)
        if entries and (nonces := {nonce for nonce, _, _ in entries}) - seen_nonces:
            shared_count = sum(entry.nonce in nonces for entry in records.audit_log.values())
            ahead_count, behind_count = len(entries) - shared_count, len(records.audit_log) - shared_count
            copies.append(DivergedCopy(path, ahead_count, behind_count, *entries[-1][1:]))
            seen_nonces |= nonces
    return copies


def _read_audit_log(path: Path, token: str, key: EncryptionKey | None) -> list[tuple[int, str, str]]:
    """Return each entry's (nonce, timestamp, user), or [] if `path` is unreadable or does not have this `token`."""
    with (
        suppress(OSError, apsw.Error, TypeError, ValueError),
        database.transaction(path, key if database.read_salt(path) else None, writing=False) as db,
    ):
        if read_earlier_format := AUDIT_LOG_READERS.get(db.pragma("user_version")):
            return read_earlier_format(db, token)
        query = "SELECT nonce, timestamp, user FROM audit_log WHERE (SELECT token FROM project) = ? ORDER BY entry_id"
        return list(db.execute(query, (token,)))
    return []
