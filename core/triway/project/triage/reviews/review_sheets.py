"""Export records and import of review sheets, on which colleagues review cases offline."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from triway.common.errors import InputError
from triway.common.text_format import format_list, format_quoted_list
from triway.project.sheet_metadata import read_sheet_metadata
from triway.project.triage.reviews.reviewing import (
    get_pending,
    is_first_reviewer,
    merge_notes,
    store_decision,
    store_note,
)
from triway.project.triage.snapshot import TriageProject, TriageSnapshot
from triway.schema.identity import normalize_ids
from triway.storage.events import Event
from triway.storage.records import ReviewStage
from triway.tables import ColumnType, ReadOptions, Source, Table, normalize_text
from triway.tables.keywords import STRUCK_MARKER

CASE_HEADER, BATCH_HEADER, DECISION_HEADER, NOTE_HEADER = "Case", "Batch", "Your decision", "Your note"


def get_reviewable_cases(state: TriageSnapshot, stage: ReviewStage, reviewer: str) -> pd.Index:
    """Return the row IDs pending at `stage` that `reviewer` may decide. Raise `InputError` if there are none."""
    row_ids = get_pending(state, stage)
    if not reviewer:
        raise InputError("Give the reviewer's name, so that the record shows who decided.")
    if stage is ReviewStage.SECOND:
        row_ids = row_ids[np.logical_not(is_first_reviewer(state, row_ids, reviewer))]
    if row_ids.empty:
        raise InputError(f"No case is waiting for a {stage.label.lower()} that {reviewer} could make.")
    return row_ids


def log_sheet_export(project: TriageProject, stage: ReviewStage, reviewer: str, case_count: int) -> None:
    with project.transaction():
        project.log_event(Event.REVIEW_SHEET_EXPORTED, {"stage": stage, "reviewer": reviewer, "cases": case_count})


@dataclass(frozen=True)
class SheetImportResult:
    decision_count: int
    warnings: list[str]
    """One message for each reason that rows need attention."""


def import_review_sheet(project: TriageProject, source: Source) -> SheetImportResult:
    """Import the review sheet `source`. Rows are matched by ID.

    A decision on a case that is decided already is kept beside it, as its second review or as a further opinion.
    """
    state = project.state
    stamp = read_sheet_metadata(source, state.metadata.token)
    if stamp is None or (stage := stamp.review_stage) is None:
        raise InputError(f'"{source.name}" is not one of this project\'s review sheets, saved as an Excel workbook.')
    headers = (CASE_HEADER, DECISION_HEADER, NOTE_HEADER, *(() if stamp.batch_number else (BATCH_HEADER,)))
    # Rows hidden by a filter still hold decisions, and struck-through decisions are withdrawn.
    column_types = dict.fromkeys(headers, ColumnType.TEXT)
    table = source.read(ReadOptions(kinds=column_types, hidden_rows="keep", hidden_columns="keep", struck="drop"))
    ids = table.get_raw_text(CASE_HEADER)
    batch_numbers = str(stamp.batch_number) if stamp.batch_number else table.get_raw_text(BATCH_HEADER)
    row_ids, outcomes = _match_row_ids(state, batch_numbers, ids), _parse_decisions(table, state.outcome_names)
    notes = table.get_raw_text(NOTE_HEADER).replace(STRUCK_MARKER, "")

    is_case = row_ids.isin(state.batch_rows.index[~state.batch_rows["excluded"]])
    is_pending, decision_count = row_ids.isin(get_pending(state, stage)), 0
    with project.transaction():
        details = {"stage": stage, "reviewer": stamp.recipient}
        project.log_event(Event.REVIEW_SHEET_RETURNED, details, source_id=project.register_file(table))
        # The latest disagreement heads its queue, so the sheet's riskiest rows are stored last.
        for row in (*ids.index[is_pending], *ids.index[is_case & ~is_pending][::-1]):
            outcome = None if pd.isna(outcomes[row]) else outcomes[row]
            decision_count += _store_row(project, state, int(row_ids[row]), stage, stamp.recipient, outcome, notes[row])
    reviews = project.state.reviews
    is_disputed = row_ids.isin(reviews.disagreements.difference(reviews.confirmed.index))
    is_outdated = is_case & ~row_ids.isin(state.cases.index)
    remarks = {
        "Not one of the cases, so not applied": ~is_case,
        "Reviewers disagree, so each decision is kept and the case is under Disagreements": is_disputed
        & outcomes.notna(),
        "Kept, but the case has come again with other values": is_outdated & outcomes.notna(),
        "Left blank, so still pending": is_pending & outcomes.isna(),
    }
    warnings = [f"{text}: {format_quoted_list(ids[mask], 10)}." for text, mask in remarks.items() if mask.any()]
    warnings += [
        f"Row {row.row_number} was not applied. {row.reason}"
        for row in table.excluded_rows
        if row.row_number > max(table.header_rows)
    ]
    return SheetImportResult(decision_count, warnings)


def _store_row(
    project: TriageProject,
    state: TriageSnapshot,
    row_id: int,
    stage: ReviewStage,
    reviewer: str,
    outcome: str | None,
    note: str,
) -> bool:
    """Store what a sheet's row adds to the reviews of `row_id`, and return whether that includes a decision."""
    opinions = state.reviews.list_opinions(row_id)
    own = [review for review in opinions if normalize_text(review.reviewer) == normalize_text(reviewer)]
    is_new_decision = outcome is not None and all(review.outcome != outcome for review in own)
    is_new_note = note.strip() and all(note.strip() not in review.note for review in opinions)
    if not (is_new_decision or is_new_note):
        return False
    decided_stages = {review.stage for review in opinions if review.outcome}
    is_second = outcome and ReviewStage.FIRST in decided_stages and not any(review.outcome for review in own)
    if stage is ReviewStage.FIRST and is_second:
        stage = ReviewStage.SECOND
    is_open = {
        ReviewStage.FIRST: True,
        ReviewStage.SECOND: is_second or outcome is None,
        ReviewStage.ADJUDICATION: row_id in state.reviews.disagreements,
    }
    if is_open[stage] and not decided_stages & {stage, ReviewStage.ADJUDICATION}:
        note = merge_notes(state.reviews.get_note(row_id, stage), note)
    else:
        stage = ReviewStage.EXTRA
    if outcome:
        store_decision(project, state, row_id, outcome, note, stage, reviewer)
    else:
        store_note(project, state, row_id, note, stage, reviewer)
    return outcome is not None


def _match_row_ids(state: TriageSnapshot, batch_numbers: pd.Series[str] | str, ids: pd.Series[str]) -> pd.Series[float]:
    row_ids = state.batch_rows.index
    known_ids = normalize_ids(state.get_labels(row_ids)).astype(str)
    lookup = pd.Series(row_ids, state.batch_rows["batch"].astype(str) + " " + known_ids)
    keys = batch_numbers + " " + normalize_ids(ids).astype(str)
    if len(duplicates := ids[keys.duplicated()]):
        raise InputError(f"The sheet has {format_quoted_list(duplicates)} twice. Keep one row for each case.")
    return keys.map(lookup[~lookup.index.duplicated()]).astype(float)


def _parse_decisions(table: Table, classes: list[str]) -> pd.Series[str]:
    column = table.resolve_name(DECISION_HEADER)
    texts = table.get_raw_text(column).replace(STRUCK_MARKER, "")
    outcomes = texts.map(normalize_text).map({normalize_text(name): name for name in classes})
    if len(invalid := texts[(texts != "") & outcomes.isna()]):
        problems = [f'cell {table.get_address(row, column)} holds "{invalid[row]}"' for row in invalid.index[:20]]
        raise InputError(f'In "{table.name}", {format_list(problems)}, but a decision must be {" or ".join(classes)}.')
    return outcomes
