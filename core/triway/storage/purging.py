"""Deletion of the backups and drafts that hold data from before an erasure or a change of password."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from triway.common.errors import SaveError
from triway.common.files import DRAFT_SUFFIX
from triway.storage import backup_index
from triway.storage.backup_index import BACKUP_DIRECTORY, get_backup_directory, shorten_title

_STAGED_SUFFIX = ".purged"


@contextmanager
def purge_backups(project_path: Path, token_hash: str) -> Iterator[None]:
    """Delete the project's backups if the block succeeds, and keep them if it raises.

    They are first staged under other names, so that one which is held open stops the block from running.
    """
    delete_staged_files(project_path, token_hash)
    token_hashes = {token_hash} | _find_replaced_projects(project_path, token_hash)
    paths = [path for owner_hash in token_hashes for path in _list_backup_files(project_path, owner_hash)]
    staged_paths = {}
    try:
        for index, path in enumerate(paths):
            staged_paths[path] = _stage_file(path, f".{token_hash}-{index}{_STAGED_SUFFIX}")
        yield
    except BaseException:
        for path, staged_path in staged_paths.items():
            with suppress(OSError):
                staged_path.rename(path)
        raise
    delete_staged_files(project_path, token_hash)
    for owner_hash in token_hashes:
        _delete_drafts(project_path, owner_hash)


def delete_staged_files(project_path: Path, token_hash: str) -> bool:
    """Delete the files that `purge_backups` staged, here or in a killed process. Return whether there were any."""
    paths = list(get_backup_directory(project_path).glob(f".{token_hash}-*{_STAGED_SUFFIX}"))
    for path in paths:
        with suppress(OSError):  # Windows does not delete a read-only file.
            path.chmod(0o600)
        with suppress(OSError):  # The next opening tries again.
            path.unlink()
    return bool(paths)


def _find_replaced_projects(project_path: Path, token_hash: str) -> set[str]:
    """Return the token hashes of deleted projects that had one of this project's titles, and so its people."""
    titles = {backup.title for backup in backup_index.find_by_token(project_path, token_hash)}
    titles.add(shorten_title(project_path.stem))
    return {backup.token_hash for backup in backup_index.find_unclaimed(project_path) if backup.title in titles}


def _list_backup_files(project_path: Path, token_hash: str) -> list[Path]:
    """List the backups and blob archives with `token_hash` and their journals, except those of a copy."""
    copy_titles = backup_index.find_copy_titles(project_path, token_hash, backup_index.list_backups(project_path))
    paths = [backup.path for backup in backup_index.find_by_token(project_path, token_hash)]
    archive_paths = backup_index.find_blob_archives(project_path, token_hash)
    paths += [path for path in archive_paths if path.stem.rpartition(" ")[0] not in copy_titles]
    return [*paths, *filter(Path.exists, (Path(f"{path}-journal") for path in paths))]


def _stage_file(path: Path, staged_name: str) -> Path:
    try:
        return path.rename(path.with_name(staged_name))
    except OSError as error:
        raise SaveError(
            f'Nothing was changed, because the backup "{path.name}" could not be removed from '
            f'"{BACKUP_DIRECTORY}". Close it wherever it is open, and try again.'
        ) from error


def _delete_drafts(project_path: Path, token_hash: str) -> None:
    """Delete the drafts that killed processes left. Format 2 named a project's draft after its file."""
    directories = project_path.parent, get_backup_directory(project_path)
    paths = [path for directory in directories for path in directory.glob(f".*{token_hash}*{DRAFT_SUFFIX}")]
    for path in (*paths, project_path.with_name(f".{project_path.name}{DRAFT_SUFFIX}")):
        shutil.rmtree(path, ignore_errors=True)
