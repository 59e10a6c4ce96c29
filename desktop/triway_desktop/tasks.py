"""Background tasks. The UI thread polls each task, so worker threads never access a Qt object."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from PySide6.QtCore import QObject, QTimer, Signal

from triway.common.errors import InputError
from triway.common.progress import Cancelled, Progress

type Work[T] = Callable[[Progress], T]
type ErrorHandler = Callable[[InputError], object]

ACTION_POOL = ThreadPoolExecutor(1, "action")
"""The only thread that accesses an open project."""
VIEW_POOL = ThreadPoolExecutor(2, "view")
"""Runs pure functions of immutable arguments: charts, previews and sorting."""
POLL_INTERVAL_MS = 4


class _TaskProgress:
    """The state shared by the worker and the UI thread. Each field has one writer."""

    fraction, is_cancelled = 0.0, False

    def report(self, fraction: float) -> None:
        if self.is_cancelled:
            raise Cancelled
        self.fraction = fraction

    def cancel(self) -> None:
        self.is_cancelled = True


class Task[T](QTimer):
    """Runs `work` in `pool`, then calls `on_finished` on the UI thread, unless `owner` has been deleted."""

    progressed = Signal(float)

    def __init__(
        self, pool: ThreadPoolExecutor, work: Work[T], on_finished: Callable[[Task[T]], object], owner: QObject
    ) -> None:
        super().__init__(owner)
        self._progress, self._on_finished = _TaskProgress(), on_finished
        self._future = pool.submit(work, self._progress.report)
        self.timeout.connect(self._poll_future)
        self.start(POLL_INTERVAL_MS)

    def cancel(self) -> None:
        self._progress.cancel()

    def discard(self) -> None:
        """Cancel the task without calling `on_finished`."""
        self.cancel()
        self._future.cancel()
        self.stop()
        self.deleteLater()

    def _poll_future(self) -> None:
        if self._future.done():
            self.discard()
            self._on_finished(self)
        elif self._progress.fraction:
            self.progressed.emit(self._progress.fraction)

    def dispatch_result(
        self, on_success: Callable[[T], object], on_error: ErrorHandler, on_cancel: Callable[[], object] | None
    ) -> None:
        """Call the handler for the task's result. Errors other than `InputError` propagate to the crash handler."""
        match self._future.exception():
            case InputError() as error:
                on_error(error)
            case Cancelled():
                if on_cancel:
                    on_cancel()
            case _:
                on_success(self._future.result())


class LatestTaskRunner(QObject):
    """Runs tasks in `VIEW_POOL`. Starting a task discards the previous one."""

    def start[T](
        self, work: Work[T], on_success: Callable[[T], object], on_error: ErrorHandler = lambda error: None
    ) -> None:
        self.discard()
        Task(VIEW_POOL, work, lambda task: task.dispatch_result(on_success, on_error, None), self)

    def discard(self) -> None:
        discard_tasks(self)


def discard_tasks(owner: QObject) -> None:
    for task in owner.findChildren(Task):
        task.discard()
