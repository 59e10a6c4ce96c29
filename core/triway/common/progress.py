"""Progress reporting and cancellation for long operations."""

from collections.abc import Callable, Collection, Iterator

Progress = Callable[[float], None]
"""A callback that receives the completed fraction, from 0 to 1. It cancels the operation by raising `Cancelled`."""


class Cancelled(Exception):
    """The user cancelled the operation. Nothing was changed."""


def ignore_progress(fraction: float) -> None:
    """Discard `fraction`. This is the default `Progress` callback."""


def scale_progress(progress: Progress, start: float, end: float) -> Progress:
    """Return a callback that maps the range 0 to 1 onto the range `start` to `end` of `progress`."""
    return lambda fraction: progress(start + fraction * (end - start))


def iterate_with_progress[T](progress: Progress, items: Collection[T]) -> Iterator[tuple[T, Progress]]:
    """Yield each of `items` with a callback for an equal share of `progress`, after reporting that share's start."""
    for index, item in enumerate(items):
        progress(index / len(items))
        yield item, scale_progress(progress, index / len(items), (index + 1) / len(items))
