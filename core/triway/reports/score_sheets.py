"""Score sheets, for assessors to fill in."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from triway.common.files import create_directory, delete_on_error, find_unused_path
from triway.common.frames import concat_columns
from triway.common.progress import Progress, ignore_progress, iterate_with_progress
from triway.project.export_passwords import issue_sheet_password
from triway.project.selection.assessors import panel, score_sheets
from triway.project.selection.assessors.score_sheets import format_previous_score_header
from triway.project.selection.people import CODE_HEADER
from triway.project.selection.snapshot import SelectionProject
from triway.reports.forms import FormField, write_form
from triway.selection.scoring.criteria import Criterion

INSTRUCTION = "Fill in the yellow cells, save and send back. Leave a cell blank if you can't score it."


def write_score_sheets(
    project: SelectionProject,
    output_directory: Path,
    assessors: Sequence[str] = (),
    criteria: Sequence[str] = (),
    *,
    blind: bool = True,
    progress: Progress = ignore_progress,
) -> list[Path]:
    """Write one score sheet per assessor and return the paths. `blind` sheets show codes and no earlier scores."""
    state = project.state
    sheets = score_sheets.get_sheet_candidates(state, assessors)
    selected = [state.rules.get_criterion(name) for name in criteria] or score_sheets.get_criteria_to_score(state)
    fields = {criterion.name: _build_field(criterion, state.setup.guidance) for criterion in selected}
    instruction = "\n".join([INSTRUCTION, *(field.hint for field in fields.values())])
    fields |= {
        score_sheets.COMMENT_HEADER: FormField("Optional. The organiser sees it, and the candidate does not."),
        score_sheets.RECUSAL_HEADER: FormField("Choose Yes if you have a conflict of interest.", ("Yes", "No")),
    }
    paths: list[Path] = []
    create_directory(output_directory)
    with delete_on_error(paths), project.transaction():
        for (assessor, candidate_ids), sheet_progress in iterate_with_progress(progress, sheets.items()):
            if blind:
                identities = state.blind_codes.loc[candidate_ids].to_frame(CODE_HEADER)
            else:
                identities = state.get_identity_columns(candidate_ids)
            previous_round = 0 if blind else state.current_round_number - 1
            previous = state.scores.compute_values(previous_round, candidate_ids, state.rules)
            previous_columns = {
                format_previous_score_header(criterion): previous[criterion.name].map(criterion.format_score)
                for criterion in selected
                if criterion.name in previous
            }
            title = f"Round {state.current_round_number} scores" + (f" by {assessor}" if assessor else "")
            paths.append(find_unused_path(output_directory, title, ".xlsx", prefix=state.title[:30]))
            write_form(
                paths[-1],
                issue_sheet_password(project, paths[-1], assessor),
                score_sheets.create_sheet_stamp(state, assessor),
                title,
                instruction,
                concat_columns(
                    identities, state.get_detail_columns(candidate_ids, state.setup.visible_columns, blind=blind)
                ),
                fields,
                pd.DataFrame(previous_columns, candidate_ids),
                sheet_progress,
            )
        score_sheets.record_sheet_export(project, sheets, blind=blind)
    return paths


def _build_field(criterion: Criterion, guidance: Mapping[str, str]) -> FormField:
    hint = f"{criterion.name} must be {criterion.range_description}. {guidance.get(criterion.name, '')}"
    return FormField(hint.strip(), criterion.levels, criterion.bounds)


def write_second_opinion_sheets(
    project: SelectionProject,
    output_directory: Path,
    progress: Progress = ignore_progress,
    review_count: int | None = None,
) -> list[Path]:
    """Assign second opinions and write their sheets, with this round's scored criteria and the last blind setting."""
    state, round_number = project.state, project.state.current_round_number
    reviews = state.scores.get_reviews(round_number)
    scored = [criterion.name for criterion in state.rules.get_criteria(round_number) if criterion.name in reviews]
    with project.transaction():
        panel.request_second_opinions(project, review_count)
        return write_score_sheets(
            project, output_directory, criteria=scored, blind=state.was_last_export_blind, progress=progress
        )
