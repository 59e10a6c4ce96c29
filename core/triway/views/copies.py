"""Messages about a failed backup, and about a copy with actions that the open project lacks."""

from datetime import datetime

from triway.common.text_format import format_count
from triway.storage.backup_index import BACKUP_DIRECTORY, is_backup
from triway.storage.copies import DivergedCopy

__all__ = ["BACKUP_FAILED_MESSAGE", "DivergedCopy", "format_copy_notice"]

BACKUP_FAILED_MESSAGE = (
    f'Your work is saved, but no backup could be made in the folder "{BACKUP_DIRECTORY}" beside the project. '
    "Check that you may write there and that the disk has room, or work on a copy somewhere else."
)


def format_copy_notice(copy: DivergedCopy) -> str:
    name = f'The backup "{copy.path.name}"' if is_backup(copy.path) else f'"{copy.path.name}"'
    last_time = datetime.fromisoformat(copy.last_timestamp).astimezone()
    last_action = f"the last by {copy.last_user} on {last_time:%Y-%m-%d at %H:%M}"
    extra_actions = f"{format_count(copy.ahead_count, 'action')} that this file lacks, {last_action}"
    if not copy.behind_count:
        return f"{name} is a later copy of this project. It has {extra_actions}."
    return (
        f"{name} is a copy of this project, and the two went separate ways. It has {extra_actions}, and lacks "
        f"{format_count(copy.behind_count, 'action')} made here. Both are kept: choose one, and move the other away."
    )
