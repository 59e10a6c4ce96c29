"""Random user actions neither crash the window nor corrupt the project."""

import subprocess
import sys

import pytest


@pytest.mark.parametrize(("project_type", "action_count"), [("selection", 250), ("triage", 100)])
def test_random_actions_do_not_crash_window(project_type, action_count, pytestconfig):
    command = [sys.executable, "-m", "tests.desktop.random_user", project_type, f"--count={action_count}"]
    result = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr
    assert result.stdout.startswith(f"Survived {action_count} actions")
