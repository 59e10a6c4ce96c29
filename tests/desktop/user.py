"""A UI test driver that finds widgets by their visible text and sends them mouse and keyboard events."""

import time
from pathlib import Path
from unittest.mock import patch

from PySide6.QtCore import QEvent, QPoint, QSettings, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import (
    QAbstractButton,
    QApplication,
    QComboBox,
    QFileDialog,
    QLabel,
    QListWidget,
    QTabBar,
    QWidget,
)

from triway_desktop import preferences
from triway_desktop.shell.app import configure_application
from triway_desktop.shell.window import MainWindow
from triway_desktop.tasks import Task
from triway_desktop.widgets.dialogs import Form
lazy from triway_desktop.selection.steps.criteria import HIGHER_COLUMN

TIMEOUT_SECONDS = 180
LEFT_BUTTON = Qt.MouseButton.LeftButton


class User:
    def __init__(self, size=(1366, 738)):
        self.window = MainWindow()
        self.window.resize(*size)
        self.window.show()
        self.wait_until_idle()

    @property
    def step(self):
        return self.window.workspace.step

    @property
    def state(self):
        return self.window.workspace.context.state

    @property
    def active_window(self):
        """The open dialog, or the main window if there is none."""
        return next((form for form in self.window.findChildren(Form) if form.isVisible()), self.window)

    def wait_until_idle(self):
        deadline, idle_count = time.monotonic() + TIMEOUT_SECONDS, 0
        while idle_count < 3:
            QApplication.processEvents()
            QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
            idle_count = 0 if self.window.findChildren(Task) else idle_count + 1
            time.sleep(0.002)
            assert time.monotonic() < deadline, "the window is still busy"
        if QApplication.activeWindow() is not self.active_window and self.active_window.isVisible():
            self.active_window.activateWindow()
            QTest.qWaitForWindowActive(self.active_window)

    def find_visible(self, widget_type):
        return [widget for widget in self.active_window.findChildren(widget_type) if widget.isVisible()]

    def get_text(self):
        return "\n".join(label.text() for label in self.find_visible(QLabel))

    def find_widget(self, name):
        widgets = self.find_visible(QWidget)
        matches = [widget for widget in widgets if widget.accessibleName() == name and widget.focusPolicy()]
        assert matches, f"nothing on screen is called {name!r}"
        return matches[0]

    def find_button(self, text):
        buttons = self.find_visible(QAbstractButton)
        matches = [button for button in buttons if button.text().startswith(text)]
        assert matches, f"no button {text!r} among {[button.text() for button in buttons]}\n{self.get_text()}"
        return matches[-1]

    def click(self, text, *files, wait=True):
        """Click the button whose label starts with `text`. A file dialog that it opens returns `files`."""
        button = self.find_button(text)
        with self.patch_file_dialogs(*files):
            QTest.mouseClick(button, LEFT_BUTTON, pos=QPoint(8, button.height() // 2))
        if wait:
            self.wait_until_idle()

    def click_menu_item(self, button_text, text, *files):
        actions = self.find_button(button_text).menu().actions()
        (action,) = [action for action in actions if action.text().startswith(text)]
        with self.patch_file_dialogs(*files):
            action.trigger()
        self.wait_until_idle()

    @staticmethod
    def patch_file_dialogs(*files):
        names = [str(file) for file in files] or [""]
        return patch.multiple(
            QFileDialog,
            getOpenFileName=lambda *_: (names[0], ""),
            getOpenFileNames=lambda *_: (names, ""),
            getSaveFileName=lambda *_: (names[0], ""),
            getExistingDirectory=lambda *_: names[0],
        )

    def go_to_step(self, step):
        steps = self.find_widget("Steps")
        assert isinstance(steps, QListWidget)
        (item,) = steps.findItems(step, Qt.MatchFlag.MatchEndsWith)
        QTest.mouseClick(steps.viewport(), LEFT_BUTTON, pos=steps.visualItemRect(item).center())
        self.wait_until_idle()

    def select_tab(self, text):
        ((bar, index),) = [
            (bar, index)
            for bar in self.find_visible(QTabBar)
            for index in range(bar.count())
            if bar.tabText(index).startswith(text)
        ]
        QTest.mouseClick(bar, LEFT_BUTTON, pos=bar.tabRect(index).center())
        self.wait_until_idle()

    def type_text(self, text):
        """Type `text` into the focused widget, sending Return for a newline."""
        for character in text:
            special_keys = {"\n": Qt.Key.Key_Return, "\t": Qt.Key.Key_Tab}
            self.press_key(special_keys.get(character, character), wait=character in special_keys)
        self.wait_until_idle()

    def press_key(self, key, modifier=Qt.KeyboardModifier.NoModifier, wait=True):
        target = QApplication.focusWidget() or self.active_window.focusWidget() or self.active_window
        QTest.keyClick(target, key, modifier)
        if wait:
            self.wait_until_idle()

    def press_ctrl(self, key):
        self.press_key(key, Qt.KeyboardModifier.ControlModifier)

    def fill_field(self, name, text):
        self.find_widget(name).setFocus()
        self.press_ctrl("a")
        self.type_text(f"{text}\t")

    def select_option(self, name, text):
        box = self.find_widget(name)
        option_index = box.findText(text, Qt.MatchFlag.MatchStartsWith)
        assert option_index >= 0, f"{text!r} is not among {[box.itemText(index) for index in range(box.count())]}"
        box.setCurrentIndex(option_index)
        box.activated.emit(option_index)
        self.wait_until_idle()

    def select_in_all_boxes(self, text):
        for box in self.find_visible(QComboBox):
            self.select_option(box.accessibleName(), text)

    def click_cell(self, table, row, column):
        index = table.model().index(row, column)
        table.scrollTo(index)
        table.setFocus()
        QTest.mouseClick(table.viewport(), LEFT_BUTTON, pos=table.visualRect(index).center())
        self.wait_until_idle()

    def toggle_checkbox(self, checklist, key, column):
        checklist.setFocus()
        checklist.setCurrentItem(checklist.get_item(key, column))
        self.press_key(Qt.Key.Key_Space)

    def select_criteria(self, *names, places):
        for name in names:
            self.toggle_checkbox(self.step.columns, name, HIGHER_COLUMN)
        self.fill_field("Places to fill", places)

    def open_file(self, path):
        self.window.open_file(Path(path))
        self.wait_until_idle()

    def save_screenshot(self, path):
        self.wait_until_idle()
        self.active_window.grab().save(str(path))

    def close_window(self):
        self.window.close()
        self.wait_until_idle()
        self.window.deleteLater()
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


def isolate_settings(app, directory):
    """Redirect `QSettings` to `directory`, and return a patch that makes it the default for new projects."""
    if app.applicationName() != "Triway":
        configure_application(app)
    QSettings.setDefaultFormat(QSettings.Format.IniFormat)
    QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, str(directory / "settings"))
    preferences.set_user_name("Organiser")
    return patch.object(preferences, "get_projects_directory", lambda: directory)
