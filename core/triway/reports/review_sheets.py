"""Review sheets, for a colleague to fill in."""

from pathlib import Path

from triway.common.files import delete_on_error, find_unused_path
from triway.common.progress import Progress, ignore_progress
from triway.project.export_passwords import issue_sheet_password
from triway.project.sheet_metadata import SheetMetadata
from triway.project.triage.reviews import review_sheets
from triway.project.triage.snapshot import TriageProject
from triway.reports.forms import FormField, write_form
from triway.storage.records import ReviewStage
from triway.views.triage.review_sheet import build_sheet_columns

INSTRUCTION = "Decide each case in the yellow cells, save and send back. Leave a case blank if you can't decide it."


def write_review_sheet(
    project: TriageProject,
    stage: ReviewStage,
    reviewer: str,
    output_directory: Path,
    progress: Progress = ignore_progress,
) -> Path:
    """Write the pending cases of `stage` for `reviewer`, without predictions or other reviewers' decisions."""
    state, reviewer = project.state, " ".join(reviewer.split())
    row_ids = review_sheets.get_reviewable_cases(state, stage, reviewer)
    classes = state.outcome_names
    fields = {
        review_sheets.DECISION_HEADER: FormField(f"Choose {' or '.join(classes)}.", classes),
        review_sheets.NOTE_HEADER: FormField("Optional."),
    }
    title = f"{stage.label} by {reviewer}"
    path = find_unused_path(output_directory, title, ".xlsx", prefix=state.title[:20])
    metadata = SheetMetadata(state.metadata.token, reviewer, review_stage=stage)
    labels, details = (
        state.get_labels(row_ids).to_frame(review_sheets.CASE_HEADER),
        build_sheet_columns(state, row_ids, stage),
    )
    with delete_on_error([path]), project.transaction():
        password = issue_sheet_password(project, path, reviewer)
        write_form(path, password, metadata, title, INSTRUCTION, labels, fields, details, progress)
        review_sheets.log_sheet_export(project, stage, reviewer, len(row_ids))
    return path
