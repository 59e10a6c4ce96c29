"""The names of backups, and the project that each belongs to.

A backup belongs to the project with its token. Its title only distinguishes copies of a project, which share a token.
"""

import os
import re
import zlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from triway.common.files import MAX_STEM_LENGTH, PROJECT_SUFFIX, to_extended_path
from triway.storage.keys import SALT_BYTES, SALT_PREFIX
from triway.storage.records import AuditLogEntry, Records

BACKUP_DIRECTORY = "Triway backups"
ARCHIVE_SUFFIX = ".documents"
_TIME_FORMAT = "%Y-%m-%d %H%M%SZ"
_NAME_PATTERN = re.compile(r"(.*) (\d{4}-\d\d-\d\d \d{6}Z) (\w+)-(\d+)-(\d+)(?:-(\d+))?( damaged)?")
_HEAD_BYTES = 2**16
_TOKEN_PATTERN = re.compile(rb"(?:selection|triage|token)([0-9a-f]{16})")
"""Matches the row with the token, which every format has within `_HEAD_BYTES`, even where SQLite rejects the file."""


class Backup(NamedTuple):
    sequence_number: int
    """Orders the backups of a directory without the clock. It is 0 for those of format 2."""
    entry_id: int
    nonce: int
    """With `entry_id`, identifies the last audit log entry in the backup."""
    timestamp: datetime
    title: str
    token_hash: str
    is_damaged: bool
    path: Path

    def is_ancestor_of(self, audit_log: Mapping[int, AuditLogEntry]) -> bool:
        """Return whether `audit_log` contains every entry of this backup."""
        return self.entry_id in audit_log and audit_log[self.entry_id].nonce == self.nonce


def is_backup(path: Path) -> bool:
    return path.parent.name == BACKUP_DIRECTORY


def get_backup_directory(project_path: Path) -> Path:
    """Return the directory of the backups of `project_path`, which may itself be a backup."""
    return to_extended_path(project_path.parent if is_backup(project_path) else project_path.parent / BACKUP_DIRECTORY)


def _hash_bytes(content: bytes) -> str:
    return f"{zlib.crc32(content):08x}"


def hash_token(records: Records) -> str:
    return _hash_bytes(records.project[1].token.encode())


def shorten_title(title: str) -> str:
    """Limit `title` to `MAX_STEM_LENGTH` characters, so that a backup's name is within a file system's limit."""
    return (
        title if len(title) <= MAX_STEM_LENGTH else f"{title[: MAX_STEM_LENGTH - 9]}~{_hash_bytes(os.fsencode(title))}"
    )


def create_backup_path(project_path: Path, token_hash: str, last_entry: AuditLogEntry | None) -> Path:
    """Return the path for a new backup that ends at `last_entry` or, if that is None, for the damaged file."""
    number = 1 + max((backup.sequence_number for backup in list_backups(project_path)), default=0)
    key = f"{last_entry.entry_id}-{last_entry.nonce}-{number}" if last_entry else f"0-0-{number} damaged"
    stem = f"{shorten_title(project_path.stem)} {datetime.now(UTC):{_TIME_FORMAT}} {token_hash}-{key}"
    return get_backup_directory(project_path) / f"{stem}{PROJECT_SUFFIX}"


def list_backups(project_path: Path) -> list[Backup]:
    """List the backups of all projects in the directory of `project_path`, newest first."""
    backups = []
    for path in get_backup_directory(project_path).glob(f"*{PROJECT_SUFFIX}"):
        if match := _NAME_PATTERN.fullmatch(path.stem):
            title, time_text, token_hash, entry_id, nonce, number, damaged = match.groups()
            with suppress(ValueError):
                timestamp = datetime.strptime(time_text, _TIME_FORMAT).replace(tzinfo=UTC)
                numbers = int(number or 0), int(entry_id), int(nonce)
                backups.append(Backup(*numbers, timestamp, shorten_title(title), token_hash, bool(damaged), path))
    return sorted(backups, reverse=True)


def _read_head(path: Path, byte_count: int) -> bytes:
    with suppress(OSError), path.open("rb") as file:
        return file.read(byte_count)
    return b""


def _read_token_hash(path: Path, backups: Iterable[Backup]) -> str | None:
    """Identify the project at `path` with no key, even if it is damaged. Return None if its first pages are lost.

    An encrypted project has the token of the `backups` with its salt, or "" if there are none.
    """
    head = _read_head(path, _HEAD_BYTES)
    if head.startswith(SALT_PREFIX):
        salt = head[:SALT_BYTES]
        return next((backup.token_hash for backup in backups if _read_head(backup.path, SALT_BYTES) == salt), "")
    return _hash_bytes(match[1]) if (match := _TOKEN_PATTERN.search(head)) else None


def _list_siblings(project_path: Path) -> dict[str, Path]:
    """Return the other projects in the directory of `project_path`, by shortened title."""
    paths = [
        path for suffix in {PROJECT_SUFFIX, project_path.suffix} for path in project_path.parent.glob(f"*{suffix}")
    ]
    return {shorten_title(path.stem): path for path in paths if path != project_path}


def find_copy_titles(project_path: Path, token_hash: str, backups: list[Backup]) -> set[str]:
    """Find the titles of the `backups` with `token_hash` that belong, or may belong, to a copy of the project."""
    titles = {backup.title for backup in backups if backup.token_hash == token_hash}
    titles.discard(shorten_title(project_path.stem))
    siblings = _list_siblings(project_path) if titles else {}
    return {
        title for title in titles & siblings.keys() if _read_token_hash(siblings[title], backups) in (token_hash, None)
    }


def find_by_token(project_path: Path, token_hash: str) -> list[Backup]:
    """Find the backups of the project with `token_hash`, newest first, including those from before a rename."""
    backups = list_backups(project_path)
    copy_titles = find_copy_titles(project_path, token_hash, backups)
    return [backup for backup in backups if backup.token_hash == token_hash and backup.title not in copy_titles]


def find_unclaimed(project_path: Path) -> list[Backup]:
    """Find the backups that belong to none of the other projects beside `project_path`, newest first."""
    backups = list_backups(project_path)
    owners = {title: _read_token_hash(path, backups) for title, path in _list_siblings(project_path).items()}
    return [
        backup
        for backup in backups
        if backup.token_hash not in owners.values() and owners.get(backup.title, "") is not None
    ]


def find_restorable(project_path: Path) -> list[Backup]:
    """Find the backups of the unreadable `project_path`, in the order in which to try them.

    If the file has lost its token, it is the project that was last backed up under its title.
    """
    title, backups = shorten_title(project_path.stem), list_backups(project_path)
    if not (token_hash := _read_token_hash(project_path, backups)):
        titled = [backup for backup in backups if backup.title == title]
        if not titled:
            return []
        token_hash = max(titled, key=lambda backup: (backup.sequence_number, backup.timestamp)).token_hash
    undamaged = [backup for backup in find_by_token(project_path, token_hash) if not backup.is_damaged]
    return sorted(undamaged, key=lambda backup: backup.title != title)  # Another title may be a deleted copy's.


def find_blob_archives(project_path: Path, token_hash: str) -> list[Path]:
    """Find the blob archives with `token_hash`, including those of copies."""
    return sorted(get_backup_directory(project_path).glob(f"* {token_hash}{ARCHIVE_SUFFIX}"))
