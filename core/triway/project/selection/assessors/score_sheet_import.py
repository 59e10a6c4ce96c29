"""The action that imports returned score sheets and review tables."""

from collections.abc import Iterator, Sequence
from itertools import chain, count
from typing import Literal, NamedTuple

import pandas as pd

from triway.common.errors import InputError, SaveError, ScoreOverlapError
from triway.common.text_format import format_list
from triway.project.selection.assessors.panel import declare_conflicts
from triway.project.selection.assessors.score_sheet_parser import ParsedScoreSheet, parse_score_sheets
from triway.project.selection.rounds.identity_questions import check_sheet_identities
from triway.project.selection.rounds.recording import record_scores, store_comments
from triway.project.selection.scores.store import ORGANIZER
from triway.project.selection.snapshot import SelectionProject, SelectionSnapshot
from triway.tables import ReadOptions, Source


class SheetImportResult(NamedTuple):
    applied: list[ParsedScoreSheet]
    failures: list[tuple[Source, InputError]]


def import_score_sheets(
    project: SelectionProject,
    sources: Sequence[Source],
    options: ReadOptions | None = None,
    *,
    allow_outliers: bool = False,
    overlap: Literal["replace", "average"] | None = None,
) -> SheetImportResult:
    """Import each of `sources` atomically. Files imported together count as different assessors' sheets.

    `overlap` says whether scores that differ from an earlier sheet's replace them or are averaged with them.
    """
    project.state.require_unfinished()
    result = SheetImportResult([], [])
    previous_assessors = project.state.scores.get_assessors(project.state.current_round_number)
    for source in sources:
        try:
            sheets = parse_score_sheets(project.state, source, options)
            with project.transaction():
                for sheet in sheets:
                    if sheet.assessor:
                        check_sheet_identities(project.state, sheet.assessor, pd.concat(sheet.scores.values()).index)
                    assessor = _resolve_assessor(project.state, sheet, previous_assessors, overlap)
                    previous_assessors = [name for name in previous_assessors if name != assessor]
                    _apply_sheet(project, sheet, assessor, allow_outliers=allow_outliers)
        except SaveError:
            raise
        except InputError as error:
            result.failures.append((source, error))
        else:
            result.applied.extend(sheets)
    return result


def _apply_sheet(project: SelectionProject, sheet: ParsedScoreSheet, assessor: str, *, allow_outliers: bool) -> None:
    recused_ids = sheet.candidate_ids.intersection(project.state.get_conflict_ids(assessor).union(sheet.recused_ids))
    scores = {name: cells.drop(recused_ids, errors="ignore") for name, cells in sheet.scores.items()}
    record_scores(project, scores, assessor, allow_outliers=allow_outliers, table=sheet.table)
    store_comments(project, assessor, sheet.comments)
    if len(recused_ids):
        declare_conflicts(project, assessor, recused_ids)
        sheet.warnings.append(f"{assessor} steps aside from {project.state.quote_labels(recused_ids, 10)}.")
    if len(retained_ids := _find_retained_scores(project.state, sheet, assessor)):
        sheet.warnings.append(
            f"Now blank, so the earlier score from {assessor} stays: {project.state.quote_labels(retained_ids, 10)}. "
            "To take one back, show that assessor's scores and delete it."
        )
    if _has_different_scores(project.state, sheet, ORGANIZER):
        sheet.warnings.append("Scores that were typed here stay in force. Delete them to use the sheet's.")


def _resolve_assessor(
    state: SelectionSnapshot, sheet: ParsedScoreSheet, previous_assessors: list[str], overlap: str | None
) -> str:
    possible_names = [name for name in previous_assessors if sheet.assessor in (name, "")]
    if not sheet.assessor and (duplicates := [name for name in possible_names if _is_duplicate(state, sheet, name)]):
        return duplicates[0]
    conflicting = [name for name in possible_names if _has_different_scores(state, sheet, name)]
    if conflicting and overlap is None:
        raise ScoreOverlapError(
            f'"{sheet.table.name}" has other scores than those already in from {format_list(conflicting)}. '
            "Is it a correction of those, or another assessor's sheet?"
        )
    if conflicting and overlap == "replace":
        return conflicting[-1]
    if sheet.assessor in previous_assessors and not conflicting:
        return sheet.assessor
    names = (f"{sheet.assessor or 'Sheet'} {number}" for number in count(2 if sheet.assessor else 1))
    used_names = "", *state.scores.get_assessors(state.current_round_number)
    return next(name for name in chain([sheet.assessor], names) if name not in used_names)


def _zip_with_stored(
    state: SelectionSnapshot, sheet: ParsedScoreSheet, assessor: str
) -> Iterator[tuple[pd.Series, pd.Series]]:
    """Yield each score column of `sheet` with the scores stored for `assessor` in the same cells."""
    for name, cells in sheet.scores.items():
        yield cells, state.scores.get_column(state.current_round_number, assessor, name, cells.index)


def _has_different_scores(state: SelectionSnapshot, sheet: ParsedScoreSheet, assessor: str) -> bool:
    return any((stored.notna() & (stored != cells)).any() for cells, stored in _zip_with_stored(state, sheet, assessor))


def _find_retained_scores(state: SelectionSnapshot, sheet: ParsedScoreSheet, assessor: str) -> pd.Index:
    """Return the candidates with a stored score from `assessor` that is blank in `sheet`, which may be partial."""
    stored = (
        state.scores.get_column(state.current_round_number, assessor, name, sheet.candidate_ids.difference(cells.index))
        for name, cells in sheet.scores.items()
    )
    return pd.concat(stored).dropna().index.unique()


def _is_duplicate(state: SelectionSnapshot, sheet: ParsedScoreSheet, assessor: str) -> bool:
    return all((stored == cells).all() for cells, stored in _zip_with_stored(state, sheet, assessor))
