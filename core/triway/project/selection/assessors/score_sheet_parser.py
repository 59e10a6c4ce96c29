"""Parsing of returned score sheets and review tables."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from triway.common.errors import AmbiguousInputError, InputError
from triway.common.text_format import format_list, format_quoted_list
from triway.project.selection.assessors import review_rows
from triway.project.selection.assessors.roster import create_name_normalizer
from triway.project.selection.assessors.score_sheets import COMMENT_HEADER, RECUSAL_HEADER, format_previous_score_header
from triway.project.selection.people import CODE_HEADER
from triway.project.selection.scores.conversion import convert_ratings, to_points
from triway.project.selection.scores.store import NewScores
from triway.project.selection.snapshot import SelectionSnapshot
from triway.project.sheet_metadata import read_sheet_metadata
from triway.schema import ColumnRole, ProjectType
from triway.selection import Criterion, Decision
from triway.tables import ColumnType, ReadOptions, Source, Table, normalize_text
from triway.tables.inference import match_schema


class AmbiguousSheetError(AmbiguousInputError):
    """A column is ambiguous in `source`, which is one of several imported sheets."""

    def __init__(self, error: AmbiguousInputError, source: Source) -> None:
        super().__init__(str(error), error.option)
        self.source = source


@dataclass(frozen=True)
class ParsedScoreSheet:
    """One assessor's part of an imported file."""

    table: Table
    assessor: str
    candidate_ids: pd.Index
    """The candidates who have a row, whether scored or not."""
    scores: NewScores
    comments: pd.Series[str]
    recused_ids: pd.Index
    warnings: list[str]
    """Messages that say what was not applied, and why."""


def build_read_options(state: SelectionSnapshot, options: ReadOptions | None = None) -> ReadOptions:
    """Return `options` with each criterion's column type set: text for ratings, otherwise number."""
    column_types = {
        criterion.name: ColumnType.TEXT if criterion.levels else ColumnType.NUMBER for criterion in state.rules.criteria
    }
    return state.table.layout.merge_read_options(options, column_types)


def parse_score_sheets(state: SelectionSnapshot, source: Source, options: ReadOptions | None) -> list[ParsedScoreSheet]:
    """Parse `source` into one sheet per assessor, matching rows by ID and columns by header, in any order."""
    stamp = read_sheet_metadata(source, state.metadata.token)
    if stamp and stamp.round_number != state.current_round_number:
        stage = stamp.review_stage.label.lower() if stamp.review_stage else f"round {stamp.round_number}"
        stages = f"{stage}, not round {state.current_round_number}"
        raise InputError(f'"{source.name}" is a sheet for {stages}. It was not applied.')
    criteria = state.rules.get_criteria(state.current_round_number)
    table = source.read(build_read_options(state, options))
    headers = {normalize_text(name): name for name in table.frame.columns}
    score_columns = {
        headers[key]: criterion for criterion in criteria if (key := normalize_text(criterion.name)) in headers
    }
    if not score_columns:
        expected = format_quoted_list([criterion.name for criterion in criteria], 20)
        raise InputError(f'"{source.name}" has none of the score columns: {expected}.')
    try:
        table.require_unambiguous(list(score_columns))
    except AmbiguousInputError as error:
        raise AmbiguousSheetError(error, source) from error
    schema = match_schema(state.setup.schema, table, ProjectType.SELECTION).schema
    assessor_column = None if stamp else schema.find_column(ColumnRole.ASSESSOR)
    other_columns = [name for name in table.frame.columns if name not in (*score_columns, assessor_column)]
    candidate_ids, warnings = _match_rows(state, table, other_columns, assessor_column)

    scores = {
        criterion.name: _parse_score_column(table, header, criterion, candidate_ids.index)
        for header, criterion in score_columns.items()
    }
    known_headers = *state.table.layout.column_letters, "ID", CODE_HEADER, *map(format_previous_score_header, criteria)
    known_keys = set(map(normalize_text, known_headers))
    numeric_columns = table.frame[other_columns].select_dtypes("number").dropna(axis="columns", how="all").columns
    if unexpected := [name for name in numeric_columns if normalize_text(name) not in known_keys]:
        warnings.append(f"Not a criterion in this round, so not applied: column {format_quoted_list(unexpected)}.")
    # An exported sheet may show the candidates' own notes, in one column or in several parts.
    shown_names = set(state.table.frame.columns) - {COMMENT_HEADER} if stamp else set()
    comment_columns = [
        name for name in schema.get_columns(ColumnRole.COMMENT) if name.partition(" (part ")[0] not in shown_names
    ]
    comments, recused_rows = review_rows.extract_comments(table, comment_columns), _find_recused_rows(table)
    names = (
        table.get_raw_text(assessor_column)
        if assessor_column
        else pd.Series(stamp.recipient if stamp else "", table.frame.index)
    )
    names = names.map(create_name_normalizer(state))
    if len(repeated := candidate_ids[pd.concat([candidate_ids, names], axis="columns", join="inner").duplicated()]):
        raise InputError(
            f'"{table.name}" has {state.quote_labels(repeated)} twice, under two spellings of an ID or an assessor. '
            "Leave out one of the rows."
        )

    def index_by_candidate(cells: pd.Series, rows: pd.Index) -> pd.Series:
        values = cells.loc[rows.intersection(cells.index)].dropna()
        return values.set_axis(pd.Index(candidate_ids.loc[values.index]))

    return [
        ParsedScoreSheet(
            table,
            str(name),
            pd.Index(candidate_ids.loc[rows]),
            {criterion: index_by_candidate(cells, rows) for criterion, cells in scores.items()},
            index_by_candidate(comments, rows),
            pd.Index(candidate_ids.loc[rows.intersection(recused_rows)]),
            warnings,
        )
        for name, group in names.groupby(names, sort=False)
        for rows in [group.index.intersection(candidate_ids.index)]
    ]


def _find_recused_rows(table: Table) -> pd.Index:
    raw_text = table.get_raw_text(RECUSAL_HEADER) if RECUSAL_HEADER in table.frame else pd.Series(dtype="str")
    answers = raw_text.map(normalize_text)
    for row in raw_text.index[~answers.isin(["", "no", "n", "yes", "y", "x"])][:1]:
        address = table.get_address(row, RECUSAL_HEADER)
        raise InputError(f'In "{table.name}", cell {address} holds "{raw_text[row]}", but it must be Yes, No or blank.')
    return raw_text.index[answers.isin(["yes", "y", "x"])]


def _match_rows(
    state: SelectionSnapshot, table: Table, other_columns: list[str], assessor_column: str | None
) -> tuple[pd.Series[int], list[str]]:
    """Return the candidate ID of each applicable row of `table`, and warnings about the other rows."""
    id_headers = {normalize_text(state.table.id_header), "id", normalize_text(CODE_HEADER)}
    columns = [name for name in other_columns if normalize_text(name) in id_headers] or other_columns
    matches = {
        name: state.match_candidates(table.get_raw_text(name), codes_first=name == CODE_HEADER or state.setup.is_blind)
        for name in columns
    }
    column = max(matches, key=lambda name: matches[name].count(), default=None)
    if column is None or not matches[column].count():
        raise InputError(f'"{table.name}" needs a column "{state.table.id_header}" with the candidates\' IDs.')
    if assessor_column:
        review_rows.check_pairs(table, column, assessor_column)
    external_ids = table.get_raw_text(column) if assessor_column else pd.Series(table.get_ids(column))
    candidate_ids, warnings = matches[column], []
    if len(unknown_ids := external_ids[candidate_ids.isna()].unique()):
        warnings.append(f"Not in this selection, so not applied: {format_quoted_list(unknown_ids, 10)}.")
    is_deferred = candidate_ids.isin(state.deferred_ids)
    decided_ids = candidate_ids[candidate_ids.notna() & ~is_deferred].astype(int)
    for decision in Decision:
        if len(group := state.get_candidates_by_decision(decision).intersection(pd.Index(decided_ids))):
            warnings.append(f"Already {decision.label.lower()}, so not applied: {state.quote_labels(group, 10)}.")
    return candidate_ids[is_deferred].astype(int), warnings


def _parse_score_column(table: Table, header: str, criterion: Criterion, rows: pd.Index) -> pd.Series[float]:
    cells = table.frame[header].loc[rows]
    is_percent = table.get_column(header).is_percent
    scores = convert_ratings(cells, criterion) if criterion.levels else to_points(cells, is_percent)
    unparsed_rows = [cell.row_index for cell in table.unparsed_cells if cell.column == header]
    is_unparsed = (cells.notna() & scores.isna()) | rows.isin(unparsed_rows)
    if len(invalid_rows := rows[is_unparsed | criterion.is_out_of_range(np.asarray(scores))]):
        raw_text = table.get_raw_text(header)
        descriptions = [f'cell {table.get_address(row, header)} holds "{raw_text[row]}"' for row in invalid_rows[:20]]
        raise InputError(
            f'In "{table.name}", {format_list(descriptions)}, but "{criterion.name}" must be '
            f"{criterion.range_description} or blank. Correct the sheet and bring it in again."
        )
    return scores
