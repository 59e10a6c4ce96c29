"""Run commands, and compare their output with what released code printed."""

import io
import json
import math
import shlex
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple

from triway.cli import run_cli

FIXTURE_DIRECTORY = Path(__file__).parent / "fixtures"
PASSWORD = "made-up password"


class CommandResult(NamedTuple):
    output: dict
    warnings: list[str]


def run_command(command):
    """Run `command` with `--json`, and fail unless it exits with 0."""
    with redirect_stdout(io.StringIO()) as stdout, redirect_stderr(io.StringIO()) as stderr:
        exit_code = run_cli([*shlex.split(command), "--json"])
    assert exit_code == 0, f"{command}: {stderr.getvalue()}"
    return CommandResult(json.loads(stdout.getvalue()), stderr.getvalue().splitlines())


def disable_charts(monkeypatch):
    """Leave the charts out of reports. They take most of the time, and these tests read only cells."""
    monkeypatch.setattr("triway.reports.page.Page.add_chart", lambda *_, **__: None)


def load_json(path):
    return json.loads(path.read_text(encoding="utf-8"))


def find_differences(expected, actual, path="$", *, tolerance=1e-6, random_keys=()):
    """Yield a message for each value in `expected` that is missing or different in `actual`, which may have more keys.

    Floats may differ by `tolerance`, absolute or relative. Values under `random_keys` are compared by type alone.
    """
    options = {"tolerance": tolerance, "random_keys": random_keys}
    match expected, actual:
        case dict(), dict():
            for key, value in expected.items():
                if key not in actual:
                    yield f"{path}.{key}: missing"
                elif key in random_keys:
                    yield from find_differences(_get_types(value), _get_types(actual[key]), f"{path}.{key}")
                else:
                    yield from find_differences(value, actual[key], f"{path}.{key}", **options)
        case list(), list() if len(expected) == len(actual):
            for index, pair in enumerate(zip(expected, actual, strict=True)):
                yield from find_differences(*pair, f"{path}[{index}]", **options)
        case _ if not _is_equal(expected, actual, tolerance):
            yield f"{path}: expected {expected!r}, got {actual!r}"


def _is_equal(expected, actual, tolerance):
    if {type(expected), type(actual)} in ({float}, {float, int}):
        both_nan = math.isnan(expected) and math.isnan(actual)
        return both_nan or math.isclose(expected, actual, rel_tol=tolerance, abs_tol=tolerance)
    return type(expected) is type(actual) and expected == actual


def _get_types(value):
    """Return the type name of `value`. For a list, describe its first item; for a record, list its keys."""
    if isinstance(value, list):
        return [_get_types(item) for item in value[:1]]
    return dict.fromkeys(value) if isinstance(value, dict) else type(value).__name__
