"""Terminal output. Cells and file names may contain control characters, which a terminal would execute."""

import os
import re
import sys
from typing import TextIO

_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
"""C0 and C1 controls other than tab and newline, bidirectional overrides, and the undecodable bytes of a file name."""


def escape_controls(text: str) -> str:
    """Replace each control character in `text` with its Python escape sequence."""
    return _CONTROL_CHARACTER.sub(lambda match: ascii(match[0])[1:-1], text)


def print_output(text: str) -> None:
    _print_line(text, sys.stdout)


def print_message(text: str) -> None:
    _print_line(text, sys.stderr)


def _print_line(text: str, stream: TextIO) -> None:
    """Print `text` to `stream`. If its reader has exited, as `head` does, discard this and all later output."""
    try:
        print(escape_controls(text), file=stream, flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
