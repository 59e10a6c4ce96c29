"""Dispatch to the selection report or the triage report."""

from pathlib import Path
from typing import Any

from triway.common.progress import Progress, ignore_progress
from triway.project.project import Project
from triway.project.selection.snapshot import SelectionSnapshot
from triway.reports import selection, triage


def write_report(project: Project[Any], path: Path, progress: Progress = ignore_progress) -> None:
    (selection if isinstance(project.state, SelectionSnapshot) else triage).write_report(project, path, progress)
