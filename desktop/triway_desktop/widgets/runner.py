"""A queue of background actions that blocks the window and shows progress with a Cancel button."""

from collections import deque
from collections.abc import Callable
from typing import Any

from PySide6.QtCore import QEvent, Qt, QTimer
from PySide6.QtGui import QColor, QKeyEvent, QPainter, QPaintEvent, QPixmap
from PySide6.QtWidgets import QProgressBar, QWidget
from shiboken6 import isValid

from triway_desktop.tasks import ACTION_POOL, ErrorHandler, Task, Work
from triway_desktop.theme import get_theme
from triway_desktop.widgets.controls import make_button, make_label
from triway_desktop.widgets.dialogs import Form
from triway_desktop.widgets.layouts import STRETCH, make_card, make_column, make_row

PROGRESS_DELAY_MS = 500
DIMMED_OPACITY = 0.35
_KEY_EVENTS = (QEvent.Type.ShortcutOverride, QEvent.Type.KeyPress)


class ActionRunner(QWidget):
    """An overlay that captures all input while a task runs, and shows progress after `PROGRESS_DELAY_MS`.

    It paints a screenshot of the window, since tables are painted in Python, which is slow while a worker is busy.
    """

    def __init__(self, window: QWidget) -> None:
        super().__init__(window)
        self._task: Task[Any] | None = None
        self._queue: deque[Callable[[], None]] = deque()
        self._form: Form | None = None
        self._previous_focus: QWidget | None = None
        self._label, self._progress_bar = make_label(role="heading"), QProgressBar(textVisible=False)
        self._progress_bar.setAccessibleName(self.tr("Progress"))
        cancel_button = make_button(self.tr("Cancel"), self.cancel)
        self._card = make_card(self._label, self._progress_bar, make_row(STRETCH, cancel_button))
        self._card.setFixedWidth(380)
        self.setLayout(make_column(STRETCH, make_row(STRETCH, self._card, STRETCH), STRETCH))
        self._delay_timer = QTimer(self, singleShot=True, interval=PROGRESS_DELAY_MS)
        self._delay_timer.timeout.connect(self._show_card)
        self._screenshot = QPixmap()
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.hide()

    @property
    def is_busy(self) -> bool:
        return self._task is not None

    def enqueue[T](
        self,
        text: str,
        work: Work[T],
        on_success: Callable[[T], object],
        on_error: ErrorHandler,
        form: Form | None = None,
        on_finished: Callable[[], object] = lambda: None,
    ) -> None:
        """Queue `work`, which starts once the previous task's result has been handled.

        `on_finished` is called before `on_success` or `on_error`. `form` is disabled meanwhile, is hidden when the
        progress card appears so that Cancel is reachable, and closes on success or cancellation.
        """

        def accept_result(result: T) -> None:
            if form:
                form.accept()
            on_success(result)

        def finish_task(task: Task[T]) -> None:
            self._hide_overlay()
            try:
                on_finished()
                task.dispatch_result(accept_result, on_error, form.reject if form else None)
            finally:
                self._start_next()

        def start_task() -> None:
            self._label.setText(text)
            self._task, self._form = Task(ACTION_POOL, work, finish_task, self), form
            self._task.progressed.connect(self._show_progress)
            self._delay_timer.start()

        if form:
            form.block_input()
        self._show_overlay()  # Taking the focus commits a pending edit, whose task must be queued before `work`.
        self._queue.append(start_task)
        self._start_next()

    def _start_next(self) -> None:
        if self._queue and not self.is_busy:
            self._show_overlay()  # This can commit an edit and start its task, so the condition is checked again.
        if self._queue and not self.is_busy:
            self._queue.popleft()()

    def cancel(self) -> None:
        if self._task:
            self._task.cancel()

    def discard_all(self) -> None:
        """Discard the running and queued tasks, before the page that requested them is deleted."""
        self._queue.clear()
        if self._task:
            self._task.discard()
            self._hide_overlay()

    def _show_card(self) -> None:
        self._card.show()
        self.update()
        if self._form:
            self._form.hide()

    def _show_progress(self, fraction: float) -> None:
        self._progress_bar.setRange(0, 100)
        self._progress_bar.setValue(round(100 * fraction))

    def _show_overlay(self) -> None:
        if self.isHidden():
            self._previous_focus, self._screenshot = self.window().focusWidget(), self.window().grab()
            self._progress_bar.setRange(0, 0)
            self._card.hide()
            self.setGeometry(self.window().rect())
            self.show()
            self.raise_()
        self.setFocus()

    def _hide_overlay(self) -> None:
        self._delay_timer.stop()
        if self._previous_focus and isValid(self._previous_focus) and self._previous_focus.isVisible():
            self._previous_focus.setFocus()
        self._task, self._form, self._previous_focus, self._screenshot = None, None, None, QPixmap()
        self.hide()

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QKeyEvent) and event.type() in _KEY_EVENTS:
            if event.key() == Qt.Key.Key_Escape:
                self.cancel()
            event.accept()
            return True
        return super().event(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        background = QColor(get_theme().page)
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), background)
            painter.setOpacity(DIMMED_OPACITY if self._card.isVisible() else 1)
            painter.drawPixmap(0, 0, self._screenshot)
