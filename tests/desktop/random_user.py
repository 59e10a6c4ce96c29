"""A monkey test on the real event loop: `python -m tests.desktop.random_user triage --count 20000`.

Controls are found by Qt class, so any reachable screen is covered. Events are sent to the window, as the system sends
them, so covered or disabled controls receive none. The seed fixes the choices, but the timing of background tasks
varies, so two runs can diverge. A failure prints the most recent actions.
"""

import argparse
import faulthandler
import gc
import os
import random
import sys
import tempfile
import threading
import time
import traceback
from collections import Counter, deque
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

from PySide6.QtCore import QPoint, Qt, QTimer, qInstallMessageHandler
from PySide6.QtGui import QDesktopServices, QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractItemView,
    QAbstractSlider,
    QAbstractSpinBox,
    QApplication,
    QComboBox,
    QFileDialog,
    QLineEdit,
    QMenuBar,
    QTabBar,
    QWidget,
)
from tests import tables
from tests.desktop.user import LEFT_BUTTON, TIMEOUT_SECONDS, isolate_settings

from triway.common.errors import InputError
from triway.project.opening import open_project
from triway.project.selection.rounds.verification import verify_rounds
from triway.reports.report import write_report
from triway_desktop.shell.window import MainWindow
from triway_desktop.tasks import ACTION_POOL

CONTROL_TYPES = (
    QAbstractButton,
    QAbstractItemView,
    QAbstractSlider,
    QAbstractSpinBox,
    QComboBox,
    QLineEdit,
    QMenuBar,
    QTabBar,
)
KEYS = (
    *("Tab", "Shift+Tab", "Ctrl+Tab", "Return", "Return", "Esc", "Space", "Del", "Backspace", "F1", "F2"),
    *("Up", "Down", "Down", "Left", "Right", "Home", "End", "PgDown", "Shift+Down", "Alt+Up", "Alt+Down"),
    *("Ctrl+A", "Ctrl+C", "Ctrl+Shift+C", "Ctrl+V", "Ctrl+Z", "Ctrl+Z", "Ctrl+Y", "Ctrl+E"),
    *("1", "2", "P", "N", "G", "S"),
)
TEXTS = (
    *("1", "2", "7", "55", "61.5", "72", "850", "-3", "0"),
    *("7o", "=1+1", "<b>", "Ann; Bo", "Why not", "C003", "P1-003"),
)
CLIPBOARD_TEXTS = ("61\t62\n63\t\n", "55", "a\tb\tc\td\te\tf", "ID\tTest\tTask\nA\t1\t5\nB\t2\t4\nC\t4\t4\n", "")
SAMPLES = {"selection": ("selection", "grants"), "triage": ("triage",)}
PASSWORD = "a long password"
IGNORED_WARNINGS = ("This plugin does not support", "edit: editing failed")
"""Emitted by the offscreen platform, and on a request for an editor that is already open."""
TIMEOUT_WEIGHTS = {0: 1, 0.6: 6, TIMEOUT_SECONDS: 3}
"""Maps the seconds to wait for a busy window to their sampling weight."""


class RandomUser:
    def __init__(self, project_type, seed, action_count, directory):
        self.project_type, self.remaining_count, self.directory = project_type, action_count, directory
        self.rng, self.log, self.page_counts = random.Random(seed), deque(maxlen=30), Counter()
        self._last_action_time, self._timeout = time.monotonic(), TIMEOUT_SECONDS
        (directory / "letter.xlsx").write_text("%PDF")
        if project_type == "selection":
            past, new = tables.make_applicants(), tables.make_applicants(seed=1)
            tables.create_selection_project(directory / "first.triway").close()
        else:
            past, new = tables.make_patients(), tables.make_patients(40, seed=2).drop(columns="Outcome")
            with tables.create_triage_project(directory / "first.triway") as project:
                tables.run_batch(project)
                shifted = tables.make_patients(60, seed=3).drop(columns="Outcome")
                tables.run_batch(project, shifted.assign(Marker=shifted["Marker"] * 2))
            outcomes = tables.make_patients(80, seed=1)[["ID"]].assign(Outcome="Ill")
            outcomes.to_csv(directory / "outcomes.csv", index=False)
        past.to_csv(directory / "table.csv", index=False)
        new.to_csv(directory / "new.csv", index=False)
        self.open_window()
        self.window.open_file(directory / "first.triway")

    def open_window(self):
        self.window = MainWindow()
        self.window.resize(1200, 720)
        self.window.show()

    @property
    def active_window(self):
        """The window that receives input. A reference is kept, since freeing a popup's wrapper frees its children's."""
        self._active_window = QApplication.activePopupWidget() or QApplication.activeModalWidget() or self.window
        return self._active_window

    def on_timer(self):
        is_busy, elapsed = self.window.runner.is_busy, time.monotonic() - self._last_action_time
        assert elapsed < TIMEOUT_SECONDS or not is_busy, "the window is still busy"
        if not self.remaining_count:
            self.window.close()
            QApplication.exit()
            return
        if not is_busy or elapsed >= self._timeout:
            self.remaining_count -= 1
            self.perform_action()
            self._last_action_time, self._timeout = time.monotonic(), self.choose_weighted(TIMEOUT_WEIGHTS)
        QTimer.singleShot(2, self.on_timer)

    def perform_action(self):
        window = self.window
        if not QApplication.activePopupWidget() and not self.active_window.isActiveWindow():
            self.active_window.activateWindow()  # A window manager does this when a dialog opens or closes.
            QApplication.processEvents()
        page = window.preview or (window.workspace.step if window.workspace else window.start_page)
        self.page_counts[type(page).__name__] += 1
        if not window.isVisible():
            window.deleteLater()
            self.open_window()
        elif page is window.start_page and self.active_window is window and not window.runner.is_busy:
            self.open_random_input()
        elif self.rng.random() < 0.3 and (fields := self.find_password_fields()):
            self.log_action("give the password")
            for widget in fields:
                widget.setText(PASSWORD)
            self.click_primary_button()
        else:
            weights = {
                self.click_control: 45,
                self.press_keys: 22,
                self.type_text: 14,
                self.click_primary_button: 9,
                self.switch_step: 8,
                self.paste_text: 2,
            }
            weights[self.close_window] = 0.3
            if window.runner.is_busy:
                weights |= {self.close_window: 5, self.press_escape: 80}
            self.choose_weighted(weights)()

    def choose_weighted(self, weights):
        return self.rng.choices(list(weights), list(weights.values()))[0]

    def log_action(self, *parts):
        action = " ".join(map(str, parts))
        self.log.append(f"{self.remaining_count} left, in {type(self.active_window).__name__}: {action}")

    def open_random_input(self):
        self.log_action("open", input_type := self.rng.choice(("project", "project", "project", "sample", "table")))
        if input_type == "sample":
            self.window.start_page.sample_requested.emit(self.rng.choice(SAMPLES[self.project_type]))
        else:
            path = self.directory / "table.csv" if input_type == "table" else self.choose_file("*.triway")
            self.window.open_file(path, self.project_type)

    def find_controls(self):
        return [
            widget
            for widget in self.active_window.findChildren(QWidget)
            if isinstance(widget, CONTROL_TYPES) and widget.isEnabled() and not widget.visibleRegion().isEmpty()
        ]

    def find_password_fields(self):
        fields = [widget for widget in self.find_controls() if isinstance(widget, QLineEdit)]
        return [field for field in fields if field.echoMode() == QLineEdit.EchoMode.Password]

    def click_control(self, control=None):
        window = self.active_window
        control = control or self.rng.choice(self.find_controls() or [window])
        area = control.visibleRegion().boundingRect()
        y_fraction = self.rng.random() ** 2  # Rows fill a table from the top.
        point = area.topLeft() + QPoint(int(self.rng.random() * area.width()), int(y_fraction * area.height()))
        is_double = self.rng.random() < 0.1
        name = control.text() if isinstance(control, QAbstractButton) else control.accessibleName()
        self.log_action("double-click" if is_double else "click", type(control).__name__, repr(name), point.toTuple())
        send = QTest.mouseDClick if is_double else QTest.mouseClick
        send(window.windowHandle(), LEFT_BUTTON, Qt.KeyboardModifier.NoModifier, control.mapTo(window, point))

    def click_primary_button(self):
        """Click a primary button, so that projects reach their later steps."""
        buttons = [widget for widget in self.find_controls() if widget.property("role") == "primary"]
        self.click_control(self.rng.choice(buttons) if buttons else None)

    def press_keys(self, keys=None):
        self.log_action("press", keys := keys or self.rng.choice(KEYS))
        combination = QKeySequence(keys)[0]
        self._send_key(combination.key(), combination.keyboardModifiers())

    def type_text(self):
        self.log_action("type", repr(text := self.rng.choice(TEXTS)))
        for character in text:
            self._send_key(character)
        if final_key := self.rng.choice(("Return", "Tab", None)):
            self.press_keys(final_key)

    def _send_key(self, *key):
        QTest.keyClick(self.active_window.windowHandle(), *key)

    def switch_step(self):
        self.press_keys(f"Ctrl+{self.rng.randint(1, 8)}" if self.active_window is self.window else "Esc")

    def press_escape(self):
        self.press_keys("Esc")

    def paste_text(self):
        QApplication.clipboard().setText(self.rng.choice(CLIPBOARD_TEXTS))
        self.press_keys("Ctrl+V")

    def close_window(self):
        """Close the active window, or close the project with Ctrl+W."""
        if self.rng.random() < 0.4:
            self.press_keys("Ctrl+W")
        else:
            self.log_action("close")
            self.active_window.close()

    def choose_file(self, *patterns):
        return self.rng.choice(sorted(path for pattern in patterns for path in self.directory.glob(pattern)))

    def patch_file_dialogs(self):
        def accept_or_cancel(path):
            self.log_action("answer", answer := "" if self.rng.random() < 0.15 else str(path))
            return answer

        def choose_open_path(*_):
            return accept_or_cancel(self.choose_file(self.rng.choice(("new.csv", "*.csv", "*.xlsx"))))

        return patch.multiple(
            QFileDialog,
            getOpenFileName=lambda *_: (choose_open_path(), ""),
            getOpenFileNames=lambda *_: ([choose_open_path()], ""),
            getSaveFileName=lambda _parent, _title, default_path, _filter: (accept_or_cancel(default_path), ""),
            getExistingDirectory=lambda *_: accept_or_cancel(self.directory),
        )

    def fail(self, reason):
        print(*self.log, reason, sep="\n", file=sys.stderr, flush=True)
        os._exit(1)


def install_failure_hooks(user):
    def on_qt_message(_kind, _context, message):
        if not message.startswith(IGNORED_WARNINGS):
            user.fail(f"{''.join(traceback.format_stack())}Qt warned: {message}")

    faulthandler.enable()
    sys.excepthook = lambda _kind, error, _trace: user.fail("".join(traceback.format_exception(error)))
    sys.unraisablehook = threading.excepthook = lambda args: sys.excepthook(None, args.exc_value, None)
    qInstallMessageHandler(on_qt_message)


def check_projects(directory):
    """Check that each project in `directory` is unlocked, opens and exports, and that selections verify."""
    for path in (paths := sorted(directory.glob("*.triway"))):
        with open_project(path, password=PASSWORD) as project:
            assert not project.read_only_reason, f"{path.name} is still locked"
            if project.state.project_type == "selection":
                assert (differences := verify_rounds(project.state)) == [], differences
            with suppress(InputError):  # It may have nothing to report yet.
                write_report(project, directory / "last report.xlsx")
    return len(paths)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project_type", choices=("selection", "triage"))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=2000, help="how many actions")
    options, app = parser.parse_args(), QApplication([])
    app.setQuitOnLastWindowClosed(False)
    with tempfile.TemporaryDirectory() as temp_directory, isolate_settings(app, directory := Path(temp_directory)):
        user = RandomUser(options.project_type, options.seed, options.count, directory)
        install_failure_hooks(user)
        with user.patch_file_dialogs(), patch.object(QDesktopServices, "openUrl", lambda url: True):
            QTimer.singleShot(0, user.on_timer)
            app.exec()
        ACTION_POOL.submit(int).result()  # Waits for discarded tasks, so that their projects can be collected.
        gc.unfreeze()
        gc.collect()
        counts, project_count = user.page_counts, check_projects(directory)
        print(f"Survived {counts.total()} actions: {dict(counts)}. Projects checked: {project_count}.")


if __name__ == "__main__":
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    main()
