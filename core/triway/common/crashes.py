"""Logging and reporting of unexpected exceptions."""

import traceback
from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from platformdirs import user_log_path


def get_log_path() -> Path:
    return user_log_path("Triway", appauthor=False) / "errors.log"


def record_crash(error: BaseException) -> str:
    """Log the stack trace of `error` and return a message for the user.

    The exception message and full paths are omitted, since they may contain a cell value or a person's name.
    """
    lines = [f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S} UTC, Triway {version('triway')}: {type(error).__name__}"]
    for frame, line_number in traceback.walk_tb(error.__traceback__):
        lines.append(f"  {frame.f_globals.get('__name__')}, line {line_number}, in {frame.f_code.co_name}")
    with suppress(OSError):
        get_log_path().parent.mkdir(parents=True, exist_ok=True)
        with get_log_path().open("a", encoding="utf-8") as log_file:
            log_file.write("\n".join(lines) + "\n")
    cause = "There was not enough memory" if isinstance(error, MemoryError) else "Something went wrong in Triway"
    return (
        f"{cause}, so the last action was not finished. Everything before it is saved. "
        f"The details, with no personal data, are in {get_log_path()}."
    )
