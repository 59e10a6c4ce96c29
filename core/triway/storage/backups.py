"""Creating and restoring backups: copies of a project file in a sibling directory.

Backups omit the content of documents. It is copied once, to a blob archive that the project's backups share.
"""

import shutil
from contextlib import suppress
from functools import partial
from pathlib import Path

import apsw

from triway.common.errors import SaveError
from triway.common.files import copy_permissions, write_atomically
from triway.storage import blobs, database
from triway.storage.backup_index import (
    ARCHIVE_SUFFIX,
    Backup,
    create_backup_path,
    find_by_token,
    hash_token,
    shorten_title,
)
from triway.storage.keys import EncryptionKey
from triway.storage.records import Records

MAX_BACKUP_COUNT = 5


def create_backup(project_path: Path, records: Records, key: EncryptionKey | None) -> bool:
    """Back up `project_path` and prune old backups. Return whether an up-to-date backup now exists.

    A backup with audit log entries that `records` lacks is never pruned.
    """
    last_entry = records.audit_log[len(records.audit_log)]
    title, token_hash = shorten_title(project_path.stem), hash_token(records)
    ancestors = [
        backup
        for backup in find_by_token(project_path, token_hash)
        if backup.is_ancestor_of(records.audit_log) and not backup.is_damaged
    ]
    if any(backup.entry_id == last_entry.entry_id and backup.title == title for backup in ancestors):
        return True
    backup_path = create_backup_path(project_path, token_hash, last_entry)
    try:
        backup_path.parent.mkdir(exist_ok=True)
        if records.documents:
            archive_path = backup_path.with_name(f"{title} {token_hash}{ARCHIVE_SUFFIX}")
            _archive_blobs(project_path, archive_path, records, key)
            _copy_without_blobs(project_path, backup_path, token_hash, key)
        else:
            _copy_file(project_path, backup_path, token_hash)
    except OSError, SaveError, apsw.Error:  # The action is saved already, and a later one tries again.
        return False
    with suppress(OSError):
        for backup in ancestors[MAX_BACKUP_COUNT - 1 :]:
            backup.path.unlink()
    return True


def _archive_blobs(project_path: Path, archive_path: Path, records: Records, key: EncryptionKey | None) -> None:
    if not archive_path.exists():
        with (
            write_atomically(archive_path, hash_token(records)) as temp_path,
            database.transaction(temp_path, key, writing=True) as db,
        ):
            database.create_schema(db)
            copy_permissions(project_path, temp_path)
    with database.transaction(archive_path, key, writing=True) as db:
        blobs.insert_missing_blobs(db, records.blob_digests, partial(blobs.read_blob, [project_path], key))


def _copy_without_blobs(project_path: Path, backup_path: Path, token_hash: str, key: EncryptionKey | None) -> None:
    with (
        write_atomically(backup_path, token_hash) as temp_path,
        database.transaction(project_path, key, writing=False) as source,
        database.transaction(temp_path, key, writing=True) as destination,
    ):
        database.copy_rows(source, destination)
        copy_permissions(project_path, temp_path)


def restore_backup(backup: Backup, project_path: Path) -> None:
    """Replace `project_path` with `backup`. The corrupt file is kept among the backups, where erasure deletes it."""
    with write_atomically(project_path, backup.token_hash) as temp_path:
        shutil.copyfile(backup.path, temp_path)
        copy_permissions(backup.path, temp_path)
        _copy_file(project_path, create_backup_path(project_path, backup.token_hash, None), backup.token_hash)
        Path(f"{project_path}-journal").unlink(missing_ok=True)  # SQLite would roll it back into the restored file.


def _copy_file(source: Path, destination: Path, token_hash: str) -> None:
    with write_atomically(destination, token_hash) as temp_path:
        shutil.copyfile(source, temp_path)
        copy_permissions(source, temp_path)
