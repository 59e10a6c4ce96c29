"""Cancellable parallel execution on a thread pool."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextvars import ContextVar
from threading import Event

from triway.common.progress import Cancelled, Progress

_POLL_SECONDS = 0.05
_MAX_THREAD_COUNT = 8
_stop_event = ContextVar[Event | None]("stop", default=None)


def map_parallel[Job, Result](
    function: Callable[[Job], Result], jobs: Sequence[Job], progress: Progress
) -> list[Result]:
    """Apply `function` to `jobs` in order. `progress` is called only on the calling thread, and may raise to cancel."""
    if len(jobs) == 1:
        progress(0)
        return [function(jobs[0])]
    stop_event, thread_count = Event(), min(os.cpu_count() or 1, _MAX_THREAD_COUNT)
    pool = ThreadPoolExecutor(thread_count, initializer=_stop_event.set, initargs=(stop_event,))
    try:
        pending = set(futures := [pool.submit(function, job) for job in jobs])
        while pending:
            progress(1 - len(pending) / len(jobs))
            pending = wait(pending, _POLL_SECONDS).not_done
        return [future.result() for future in futures]
    finally:
        stop_event.set()
        pool.shutdown(cancel_futures=True)


def raise_if_cancelled() -> None:
    """Raise `Cancelled` if the `map_parallel` call that runs this job has been cancelled."""
    if (stop_event := _stop_event.get()) and stop_event.is_set():
        raise Cancelled


def make_row_slices(row_count: int, column_count: int, max_cells: int = 400_000) -> list[slice]:
    """Split `row_count` rows of `column_count` values into slices of about `max_cells`, to fit the CPU cache."""
    step = max(max_cells // max(column_count, 1), 1_000)
    return [slice(start, start + step) for start in range(0, max(row_count, 1), step)]
