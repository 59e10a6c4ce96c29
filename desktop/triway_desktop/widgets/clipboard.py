"""Copying of tables to the clipboard in Excel's format."""

import csv
import io
import re
from collections.abc import Callable, Iterable

from PySide6.QtCore import QCoreApplication, Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QTableView

_SIGNED_NUMBER = re.compile(r"[-+]\d[\d.,]*(e[-+]\d+)?%?")


def format_tsv(rows: Iterable[Iterable[str]]) -> str:
    writer = csv.writer(text := io.StringIO(), "excel-tab", lineterminator="\n")
    writer.writerows(map(_escape_formula, row) for row in rows)
    return text.getvalue()


def _escape_formula(text: str) -> str:
    """Prefix `text` with an apostrophe if Excel would evaluate it as a formula when pasted."""
    is_formula = text.startswith(("=", "@", "+", "-")) and not _SIGNED_NUMBER.fullmatch(text)
    return f"'{text}" if is_formula else text


def add_copy_actions(table: QTableView, copy_selection: Callable[[], object], copy_all: Callable[[], object]) -> None:
    """Bind `copy_selection` and `copy_all` to keyboard shortcuts and to the context menu of `table`."""
    table.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
    for text, shortcut, command in (
        (QCoreApplication.translate("Copying", "Copy"), "Ctrl+C", copy_selection),
        (QCoreApplication.translate("Copying", "Copy the whole table"), "Ctrl+Shift+C", copy_all),
    ):
        action = table.addAction(text, QKeySequence(shortcut))
        action.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
        action.triggered.connect(command)
