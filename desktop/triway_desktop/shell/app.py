"""Application setup and the window's entry point."""

import gc
import os
import sys
import time
from importlib import import_module
from itertools import cycle
from pathlib import Path

from PySide6.QtCore import QLocale, QMessageLogContext, QObject, QTimer, QtMsgType, qInstallMessageHandler
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QApplication

from triway.common.number_format import set_separators
from triway_desktop.shell.window import MainWindow
from triway_desktop.tasks import ACTION_POOL
from triway_desktop.theme import follow_system_theme
from triway_resources import ICON_DIRECTORY

GC_INTERVAL_MS = 50
MAX_GC_PAUSE_SECONDS = 0.02


def start_gc_timer(owner: QObject) -> None:
    """Replace automatic collection, which would destroy Qt objects on worker threads, with a timer on `owner`."""
    generations = cycle((0, 0, 0, 2))

    def collect_garbage() -> None:
        if gc.get_count()[0] < gc.get_threshold()[0]:
            return
        start_time = time.thread_time()
        gc.collect(generation := next(generations))
        # Scanning the libraries' objects would block the UI thread for 200 ms, so they are frozen as they load.
        if generation == 2 and time.thread_time() - start_time > MAX_GC_PAUSE_SECONDS:
            gc.freeze()

    gc.disable()
    gc.freeze()
    timer = QTimer(owner)
    timer.timeout.connect(collect_garbage)
    timer.start(GC_INTERVAL_MS)


def apply_locale(locale: QLocale) -> None:
    """Use the number separators of `locale`, unless it has its own digits: digits are always shown as 0 to 9."""
    if locale.zeroDigit() == "0" and locale.decimalPoint() in ".,":
        set_separators(locale.decimalPoint(), locale.groupSeparator())


def configure_application(app: QApplication) -> None:
    app.setApplicationName("Triway")
    app.setOrganizationName("Triway")
    app.setWindowIcon(QIcon(str(ICON_DIRECTORY / "triway.svg")))
    follow_system_theme(app)
    apply_locale(QLocale())
    start_gc_timer(app)
    sys.setswitchinterval(0.001)  # Each cell is painted in Python, and waits this many seconds for a worker's GIL.


def _exit_if_fatal(message_type: QtMsgType, _: QMessageLogContext, __: str) -> None:
    """Exit with advice on a fatal Qt message. Qt itself would abort and blame a library that may be installed."""
    if message_type == QtMsgType.QtFatalMsg:
        advice = 'Start Triway from a desktop session, or use the command line: see "triway --help".'
        print(f"triway: the display could not be opened. {advice}", file=sys.stderr, flush=True)
        os._exit(1)


def run_window(path: Path | None) -> int:
    qInstallMessageHandler(_exit_if_fatal)
    app = QApplication(sys.argv[:1])
    qInstallMessageHandler(None)
    configure_application(app)
    window = MainWindow()
    sys.excepthook = lambda _type, error, _traceback: window.report_crash(error)
    window.show()
    if path:
        QTimer.singleShot(0, lambda: window.open_file(path))
    else:  # Load the core while the user reads the start page.
        QTimer.singleShot(200, lambda: ACTION_POOL.submit(import_module, "triway_desktop.shell.jobs"))
    return app.exec()
