"""File and directory dialogs."""

from pathlib import Path

from PySide6.QtCore import QCoreApplication
from PySide6.QtWidgets import QFileDialog, QWidget

from triway.common.files import find_unused_path
from triway_desktop import preferences

SPREADSHEET_PATTERNS = "*.xlsx *.xlsm *.xls *.xlsb *.ods *.csv *.tsv *.txt *.data"


def _format_filter(patterns: str) -> str:
    return QCoreApplication.translate("Files", "Usual files ({});;All files (*)").format(patterns)


def _remember_directory(names: list[str]) -> list[Path]:
    """Return the non-empty `names` as paths, and store the first one's directory for the next dialog."""
    paths = [Path(name) for name in names if name]
    if paths:
        preferences.set_last_directory(paths[0].parent)
    return paths


def ask_open_paths(
    parent: QWidget, title: str, patterns: str = SPREADSHEET_PATTERNS, *, multiple: bool = False
) -> list[Path]:
    arguments = (parent, title, str(preferences.get_last_directory()), _format_filter(patterns))
    names = QFileDialog.getOpenFileNames(*arguments)[0] if multiple else [QFileDialog.getOpenFileName(*arguments)[0]]
    return _remember_directory(names)


def ask_save_path(parent: QWidget, title: str, default_path: Path) -> Path | None:
    """Ask for a path with the suffix of `default_path`. If the suffix must be appended, the path is made unique."""
    name = QFileDialog.getSaveFileName(parent, title, str(default_path), _format_filter(f"*{default_path.suffix}"))[0]
    if not name:
        return None
    (path,) = _remember_directory([name])
    suffix = default_path.suffix
    return path if path.suffix.lower() == suffix else find_unused_path(path.parent, path.name, suffix)


def ask_directory(parent: QWidget, title: str, default_path: Path) -> Path | None:
    name = QFileDialog.getExistingDirectory(parent, title, str(default_path))
    return Path(name) if name else None
