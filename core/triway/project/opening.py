"""Opening a project of either type, and restoring a corrupt one from its backups."""

from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from triway.common.errors import CorruptProjectError, InputError, ProjectPasswordError
from triway.common.files import PROJECT_SUFFIX
from triway.common.text_format import format_quoted_list
from triway.project.project import Project
from triway.project.selection.snapshot import SelectionSnapshot
from triway.project.triage.snapshot import TriageSnapshot
from triway.storage import backup_index, backups
from triway.storage.events import Event
from triway.storage.store import Store, UnreadableProjectError


def open_project(path: Path, user: str = "", password: str = "") -> Project[Any]:
    """Open the project at `path` as `user`. `password` may be the recovery key, and is ignored if none is needed."""
    try:
        return _load_project(path, user, password)
    except (UnreadableProjectError, ProjectPasswordError) as error:
        # A corrupt first page is indistinguishable from a wrong password, unless a backup accepts the password.
        backup = _find_latest_backup(path, password, is_locked=isinstance(error, ProjectPasswordError))
        if backup is None:
            if isinstance(error, UnreadableProjectError) and (hint := _format_unclaimed_hint(path)):
                raise UnreadableProjectError(f"{error} {hint}") from error
            raise
        raise CorruptProjectError(
            f'"{path.name}" is damaged, or was changed outside Triway. It was left as it is. '
            f"Its backup of {backup.timestamp.astimezone():%Y-%m-%d %H:%M} can be restored."
        ) from error


def _format_unclaimed_hint(path: Path) -> str:
    """Name the backups that could be those of `path`, if it was renamed and then lost its token."""
    titles = {backup.title for backup in backup_index.find_unclaimed(path.resolve()) if not backup.is_damaged}
    titles.discard(backup_index.shorten_title(path.stem))
    if not titles or path.suffix != PROJECT_SUFFIX:
        return ""
    return (
        f'"{backup_index.BACKUP_DIRECTORY}" has backups of {format_quoted_list(sorted(titles))}. '
        "If this file had such a name before, give it that name again to restore it."
    )


def _load_project(path: Path, user: str, password: str) -> Project[Any]:
    store = Store.open(path, password)
    with store.translate_read_errors():
        is_selection = store.records.project[1].project_type is SelectionSnapshot.project_type
        project: Project[Any] = Project(SelectionSnapshot if is_selection else TriageSnapshot, store, user)
        project.state.warm_cache()
    return project


def _find_latest_backup(path: Path, password: str, *, is_locked: bool = False) -> backup_index.Backup | None:
    """Return the newest backup of `path` that opens. All share one password, so stop at the first that rejects it."""
    for backup in backup_index.find_restorable(path.resolve()):
        try:
            with _load_project(backup.path, "", password) as project:
                return backup if project.password or not is_locked else None
        except ProjectPasswordError:
            if is_locked:
                return None
            raise ProjectPasswordError(f'"{path.name}" is damaged. Give its password, to restore a backup.') from None
        except InputError:
            continue
    return None


def restore_project(path: Path, user: str = "", password: str = "") -> Project[Any]:
    """Replace the corrupt project at `path` with its newest readable backup, and open it."""
    with suppress(CorruptProjectError), open_project(path, user, password):
        raise InputError(f'"{path.name}" is not damaged, so it was left as it is.')
    backup = _find_latest_backup(path, password)
    assert backup
    with closing(Store(path)) as store:
        store.acquire_lock()
        if store.read_only_reason:
            raise InputError(f'"{path.name}" can\'t be restored, because {store.read_only_reason}.')
        backups.restore_backup(backup, store.path)
    with closing(Store.open(path, password)) as store:
        store.restore_blobs()
    project = _load_project(path, user, password)
    with project.transaction():
        project.log_event(Event.RESTORED, {"at": f"{backup.timestamp:%Y-%m-%d %H:%M} UTC"})
    return project
