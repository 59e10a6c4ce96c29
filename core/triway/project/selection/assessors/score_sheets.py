"""The recipients and contents of exported score sheets."""

from collections.abc import Mapping, Sequence

import pandas as pd

from triway.common.errors import InputError
from triway.project.selection.assessors.panel import update_assignment
from triway.project.selection.assessors.roster import create_name_normalizer, get_review_pairs
from triway.project.selection.rounds.identity_questions import find_spelling_questions
from triway.project.selection.snapshot import SelectionProject, SelectionSnapshot
from triway.project.sheet_metadata import SheetMetadata
from triway.selection import Criterion
from triway.storage.events import Event
from triway.storage.records import SheetExport

COMMENT_HEADER, RECUSAL_HEADER = "Your comment", "Step aside?"


def get_criteria_to_score(state: SelectionSnapshot) -> list[Criterion]:
    """Return a score sheet's default criteria: the new ones with blanks in the table, or else all."""
    criteria, frame = state.rules.get_criteria(state.current_round_number), state.table.frame.loc[state.deferred_ids]
    new = (criterion for criterion in criteria if criterion.first_round == state.current_round_number)
    unscored = [criterion for criterion in new if criterion.name not in frame or frame[criterion.name].hasnans]
    return unscored or list(criteria)


def format_previous_score_header(criterion: Criterion) -> str:
    return f"Earlier {criterion.name}"


def get_sheet_candidates(state: SelectionSnapshot, names: Sequence[str] = ()) -> dict[str, pd.Index]:
    """Return the candidate IDs on the sheet of each assessor in `names`, sorted by blind code.

    An assessor with assignments gets the unscored ones, and any other gets all candidates except conflicts.
    `names` defaults to the assessors with pending reviews, unsent ones first, or else to one unnamed sheet.
    """
    state.require_unfinished()
    pairs, normalize_name = get_review_pairs(state), create_name_normalizer(state)
    deferred_ids = state.blind_codes.loc[state.deferred_ids].sort_values().index
    names = [normalize_name(name) for name in names if name.strip()]
    for known, new in (question.assessors for question in find_spelling_questions(state, names)):
        if state.match_assessor(known) and not state.match_assessor(new):
            raise InputError(f'"{new}" may be the assessor "{known}". Use that spelling, or add the new assessor.')
    pending = pairs[~pairs["returned"]]
    names = names or sorted(set(pending.loc[~pending["sent"], "assessor"]) or set(pending["assessor"]))
    sheets = {}
    for name in names or [""]:
        assigned = pairs[pairs["assessor"] == name]
        if not assigned["returned"].all():  # A finished assessor gets all assigned candidates again, for corrections.
            assigned = assigned[~assigned["returned"]]
        is_allowed = ~deferred_ids.isin(state.get_conflict_ids(name))
        sheets[name] = deferred_ids[deferred_ids.isin(assigned["candidate"]) if len(assigned) else is_allowed]
    if not any(len(candidate_ids) for candidate_ids in sheets.values()):
        raise InputError("These assessors have nobody to score.")
    return {name: candidate_ids for name, candidate_ids in sheets.items() if len(candidate_ids)}


def create_sheet_stamp(state: SelectionSnapshot, assessor: str) -> SheetMetadata:
    return SheetMetadata(state.metadata.token, assessor, round_number=state.current_round_number)


def record_sheet_export(project: SelectionProject, sheets: Mapping[str, pd.Index], *, blind: bool) -> None:
    assessors, round_number = list(filter(None, sheets)), project.state.current_round_number
    with project.transaction():
        for name in assessors:
            update_assignment(project, name, add=sheets[name], is_sent=True)
        entry_id = project.log_event(
            Event.SCORE_SHEETS_EXPORTED, {"round": round_number, "assessors": assessors, "blind": blind}
        )
        project.put_records(SheetExport(entry_id, blind))
