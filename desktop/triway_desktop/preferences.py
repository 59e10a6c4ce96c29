"""User preferences, stored in `QSettings`. They contain no data about candidates or cases."""

from pathlib import Path
from typing import cast

from PySide6.QtCore import QByteArray, QSettings, QStandardPaths

MAX_RECENT_PROJECTS = 8


def get_user_name() -> str:
    return str(QSettings().value("name", ""))


def set_user_name(name: str) -> None:
    QSettings().setValue("name", name)


def get_geometry() -> QByteArray:
    return cast(QByteArray, QSettings().value("geometry", QByteArray()))


def set_geometry(geometry: QByteArray) -> None:
    QSettings().setValue("geometry", geometry)


def get_recent_projects() -> list[Path]:
    return [Path(line) for line in str(QSettings().value("recent", "")).splitlines()]


def add_recent_project(path: Path, *, is_protected: bool) -> None:
    """Move `path` to the top of the recent projects, or remove it if `is_protected`, since anyone can read the list."""
    others = [recent_path for recent_path in get_recent_projects() if recent_path != path]
    paths = others if is_protected else [path, *others]
    QSettings().setValue("recent", "\n".join(map(str, paths[:MAX_RECENT_PROJECTS])))


def get_projects_directory() -> Path:
    """Return the default directory for new projects."""
    documents = Path(QStandardPaths.writableLocation(QStandardPaths.StandardLocation.DocumentsLocation))
    return documents if documents.is_dir() else Path.home()


def get_last_directory() -> Path:
    return Path(str(QSettings().value("folder", str(get_projects_directory()))))


def set_last_directory(directory: Path) -> None:
    QSettings().setValue("folder", str(directory))
