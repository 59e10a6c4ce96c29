"""The menu bar, with its shortcuts and the Help dialogs."""

from collections.abc import Callable, Mapping
from typing import NamedTuple
lazy from importlib.metadata import version

from PySide6.QtCore import QObject, qVersion
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMainWindow

from triway_desktop.widgets.dialogs import Form
from triway_desktop.widgets.layouts import STRETCH, make_column, make_tabs
from triway_desktop.widgets.tiles import PropertyList


class MenuCommand(NamedTuple):
    text: str
    callback: Callable[[], object]
    shortcut: str = ""
    needs_project: bool = False


class MenuBar(QObject):
    """Adds `app_menus` (commands by menu title) to `window`, followed by the Help menu."""

    def __init__(self, window: QMainWindow, app_menus: Mapping[str, list[MenuCommand]]) -> None:
        super().__init__(window)
        self._window = window
        self._project_actions: list[QAction] = []
        help_commands = [
            MenuCommand(self.tr("&Keys"), self._show_shortcuts, "F1"),
            MenuCommand(self.tr("&About Triway"), self._show_about),
        ]
        for title, commands in {**app_menus, self.tr("&Help"): help_commands}.items():
            menu = window.menuBar().addMenu(title)
            for command in commands:
                action = menu.addAction(command.text, command.callback)
                action.setShortcut(QKeySequence(command.shortcut))
                if command.needs_project:
                    self._project_actions.append(action)

    def set_project_actions_enabled(self, is_enabled: bool) -> None:
        for action in self._project_actions:
            action.setEnabled(is_enabled)

    def _show_shortcuts(self) -> None:
        sections = {
            self.tr("Anywhere"): {
                self.tr("Ctrl+1, Ctrl+2, …"): self.tr("Go to a step"),
                self.tr("Ctrl+E"): self.tr("Export the report"),
                self.tr("Esc"): self.tr("Cancel long work"),
            },
            self.tr("In a table"): {
                self.tr("Ctrl+C, Ctrl+Shift+C"): self.tr("Copy the selection, or the whole table, to Excel"),
                self.tr("Alt+Up, Alt+Down"): self.tr("Sort by the current column"),
                self.tr("Space, F2"): self.tr("Tick a box, or change a setting"),
            },
            self.tr("In the score grid"): {
                self.tr("Enter, Tab, Delete"): self.tr("As in Excel"),
                self.tr("Ctrl+V, Ctrl+Z, Ctrl+Y"): self.tr("Paste, undo and redo"),
                self.tr("Ctrl+Tab"): self.tr("Leave the grid"),
            },
            self.tr("In the review queue"): {
                self.tr("1 to 9"): self.tr("Decide, and move on"),
                self.tr("P, N"): self.tr("Park the case, or write a note"),
                self.tr("S, G"): self.tr("Show similar cases, or the model's guess"),
                self.tr("Ctrl+Z"): self.tr("Undo"),
            },
        }
        pages = {}
        for title, shortcuts in sections.items():
            pages[title] = make_column(shortcut_list := PropertyList(), STRETCH)
            shortcut_list.show_properties(shortcuts)
        text = self.tr("Everything works from the keyboard. Tab moves from one control to the next.")
        Form(self._window, self.tr("Keys"), text, {"": make_tabs(self.tr("Keys"), pages)}, self.tr("Close"))

    def _show_about(self) -> None:
        text = self.tr(
            "The program recommends and a person decides. It never uses the network.\n\n"
            "It is a tool for audit and review, not a certified medical device.\n\n"
            "It uses Qt {} and Qt for Python, © The Qt Company Ltd. and others, under the GNU Lesser General Public "
            "License, version 3. Their source is at download.qt.io. In the standalone folder, its libraries' "
            "licences are in Licences."
        ).format(qVersion())
        Form(self._window, self.tr("Triway {}").format(version("triway")), text, {}, self.tr("Close"))
