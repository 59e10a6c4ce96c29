"""The `triway` entry point. It dispatches to the window or the command line, and imports only that one."""

import io
import sys
from pathlib import Path

from triway.cli import COMMANDS, run_cli
lazy from triway_desktop.shell.app import run_window
lazy from triway_launcher.display import find_display_problem


def main() -> int:
    arguments = sys.argv[1:]
    if len(arguments) > 1 or (arguments and (arguments[0] in COMMANDS or arguments[0].startswith("-"))):
        if isinstance(sys.stdout, io.TextIOWrapper):  # A Windows pipe's code page cannot encode every name.
            sys.stdout.reconfigure(errors="backslashreplace")
        return run_cli(arguments)

    if problem := find_display_problem():
        print(f"triway: {problem}", file=sys.stderr)
        return 1

    return run_window(Path(arguments[0]) if arguments else None)
