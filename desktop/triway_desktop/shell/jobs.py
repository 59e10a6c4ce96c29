"""The steps and samples of both project types: everything that the main window imports after the start page."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from PySide6.QtCore import QCoreApplication

from triway.project.project import Project
from triway.project.samples import create_grant_sample, create_selection_sample, create_triage_sample
from triway.project.selection.snapshot import SelectionSnapshot
from triway.tables import open_pasted_text, open_source
from triway_desktop.importing.id_column_preview import create_preview
from triway_desktop.importing.new_project import NewProjectPreview
from triway_desktop.selection.steps.assessors import AssessorsStep
from triway_desktop.selection.steps.criteria import CriteriaStep
from triway_desktop.selection.steps.fairness import FairnessStep
from triway_desktop.selection.steps.history import SelectionHistoryStep
from triway_desktop.selection.steps.results import ResultsStep
from triway_desktop.selection.steps.rounds import RoundsStep
from triway_desktop.selection.steps.scores import ScoresStep
from triway_desktop.steps.step import Step
from triway_desktop.triage.steps.batches import BatchesStep
from triway_desktop.triage.steps.follow_up import FollowUpStep
from triway_desktop.triage.steps.history import TriageHistoryStep
from triway_desktop.triage.steps.monitoring import MonitoringStep
from triway_desktop.triage.steps.past_cases import PastCasesStep
from triway_desktop.triage.steps.review import ReviewStep
from triway_desktop.triage.steps.validation import ValidationStep
from triway_desktop.triage.steps.versions import VersionsStep

__all__ = ["NewProjectPreview", "create_preview", "get_steps", "open_pasted_text", "open_sample", "open_source"]


def open_sample(sample_name: str, directory: Path, user: str) -> Project[Any]:
    factories: dict[str, Callable[[Path, str], Project[Any]]] = {
        SelectionSnapshot.project_type: create_selection_sample,
        "grants": create_grant_sample,
    }
    return factories.get(sample_name, create_triage_sample)(directory, user)


def get_steps(project_type: str) -> tuple[str, list[type[Step[Any]]]]:
    """Return the display name of `project_type`, and its step classes in order."""
    if project_type == SelectionSnapshot.project_type:
        steps = CriteriaStep, AssessorsStep, ScoresStep, RoundsStep, ResultsStep, FairnessStep, SelectionHistoryStep
        return QCoreApplication.translate("Steps", "Select candidates"), [*steps]
    service_steps = BatchesStep, ReviewStep, FollowUpStep, MonitoringStep, VersionsStep, TriageHistoryStep
    return QCoreApplication.translate("Steps", "Triage cases"), [PastCasesStep, ValidationStep, *service_steps]
