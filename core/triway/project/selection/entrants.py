"""Importing a selection's candidates, adding late entrants, and copying settings from another selection."""

from dataclasses import replace

import pandas as pd

from triway.common.errors import InputError
from triway.common.progress import Progress, ignore_progress
from triway.common.text_format import format_quoted_list
from triway.project.selection.assessors import review_rows
from triway.project.selection.rounds.proposals import invalidate_proposal, recompute_proposal
from triway.project.selection.rounds.recording import get_or_create_assessor_id, store_comments, store_scores
from triway.project.selection.settings import check_costs, update_setup
from triway.project.selection.snapshot import SelectionProject, SelectionSnapshot
from triway.schema import ColumnRole, ProjectType, TableSchema
from triway.schema.columns import UNIQUE_ROLES
from triway.selection import Rules
from triway.selection.setup import SelectionSetup
from triway.storage.events import Event
from triway.storage.records import SelectionSettings
from triway.tables import ReadOptions, Source, Table
from triway.tables.inference import match_schema


def import_candidates(project: SelectionProject, table: Table, schema: TableSchema, progress: Progress) -> None:
    """Import `table` as the first of the new `project`. Criteria and places are left for the user to choose."""
    table, reviews = review_rows.split_reviews(table, schema)
    project.import_table(
        table, schema.id_column, [name for name in schema.name_columns if name in table.frame], progress
    )
    review_roles = (ColumnRole.ASSESSOR, ColumnRole.COMMENT)
    schema = TableSchema(
        tuple(column for column in schema.columns if column.name in table.frame or column.role in review_roles)
    )
    rules = Rules(
        1, (), accept_from=None, stops_funding=True, pooled=True, pools_requirements=True, ties_equal_marks=True
    )
    project.put_records(SelectionSettings(0, SelectionSetup(rules, schema, has_places=False)))
    _store_reviews(project, reviews, first_candidate_id=0)


def _store_reviews(
    project: SelectionProject, reviews: list[review_rows.AssessorReviews], first_candidate_id: int
) -> None:
    round_number = project.state.current_round_number
    for assessor, scores, comments in reviews:
        score_count = sum(map(len, scores.values()))
        entry_id = project.log_event(Event.SCORED, {"round": round_number, "assessor": assessor, "count": score_count})
        scores = {name: values.set_axis(values.index + first_candidate_id) for name, values in scores.items()}
        store_scores(project, entry_id, round_number, assessor, scores)
        store_comments(project, assessor, comments.set_axis(comments.index + first_candidate_id))


def read_entrants(
    state: SelectionSnapshot, source: Source, options: ReadOptions, progress: Progress = ignore_progress
) -> Table:
    """Read `source` with the read options and column names of the project's first table."""
    first, *later = (table.layout for table in state.imported_tables.values())
    options = first.merge_read_options(options, first.column_types, later)
    table = source.read(options, progress)
    headers = match_schema(state.setup.schema, table, ProjectType.SELECTION).headers
    renames = {table.get_column(header).letter: name for name, header in headers.items() if header != name}
    return source.read(replace(options, names={**options.names, **renames}), progress) if renames else table


def add_entrants(project: SelectionProject, table: Table) -> pd.Index:
    """Add the candidates in `table` to the current round as deferred, and return their IDs. No decision changes."""
    state, layout = project.state, project.state.table.layout
    if state.is_finished:
        raise InputError("The selection is finished, so nobody can join it. Reopen the last round first.")
    if layout.id_column is None:
        raise InputError("These candidates are known only by their row numbers, so newcomers could not be told apart.")
    table.require_unambiguous([name for name in state.decision_columns if name in table.frame])
    id_column, reviews = table.resolve_name(layout.id_column), list[review_rows.AssessorReviews]()
    schema = match_schema(state.setup.schema, table, ProjectType.SELECTION).schema
    if state.setup.schema.find_column(ColumnRole.ASSESSOR) or not table.has_valid_ids(id_column):
        table, reviews = review_rows.split_reviews(table, schema)
    ids = pd.Series(table.get_ids(id_column))
    if len(repeated := ids[state.match_candidates(ids, codes_first=False, allow_fallback=False).notna()]):
        raise InputError(
            f"{format_quoted_list(repeated)} entered already. Leave those rows out, and add the table again."
        )
    if missing := _find_missing_columns(state, table.frame):
        raise InputError(f'"{table.name}" has no column {missing}. Add it, even if its cells are blank.')
    with project.transaction():
        project.import_table(
            table, id_column, [name for name in state.setup.schema.name_columns if name in table.frame]
        )
        check_costs(project.state, state.rules)
        had_proposal = invalidate_proposal(project)
        _store_reviews(project, reviews, first_candidate_id=state.candidate_count)
        if had_proposal:
            recompute_proposal(project)
    return pd.RangeIndex(state.candidate_count, project.state.candidate_count)


def copy_settings(project: SelectionProject, original: SelectionSnapshot) -> None:
    """Copy the settings, assessors and letter templates of `original`, but none of its candidate data."""
    state, setup = project.state, original.setup
    if missing := _find_missing_columns(original, state.table.frame):
        raise InputError(f'"{original.title}" used the column {missing}, which this table does not have.')
    # A column that both tables have keeps its earlier role, unless it identifies the rows of either.
    shared = {
        name: role
        for name, role in setup.schema.roles.items()
        if name in state.table.frame and role not in UNIQUE_ROLES
    }
    visible = tuple(name for name in setup.visible_columns if name in state.table.frame)
    setup = replace(setup, schema=state.setup.schema.with_roles(shared), visible_columns=visible, is_blind=False)
    if not setup.rules.stops_funding and setup.rules.accept_from == 1:  # Formats 1 and 2 stored 1 for "not set".
        setup = setup.with_rules(accept_from=None)
    names = {criterion.name for criterion in setup.rules.criteria}
    guidance = {name: text for name, text in setup.guidance.items() if name in names}
    setup = replace(setup, guidance=guidance).with_rules(
        capacity=None, stops_funding=True, pools_requirements=True, ties_equal_marks=True
    )
    if (setup.rules.places or 0) > state.candidate_count:
        setup = replace(setup.with_rules(places=1, reserves=()), has_places=False)
    with project.transaction():
        project.log_event(Event.SETTINGS_COPIED)
        update_setup(project, setup)
        project.put_records(*original.records.templates.values())
        for assessor in original.records.assessors.values():
            if assessor.capacity != 0:
                project.put_records(assessor._replace(assessor_id=get_or_create_assessor_id(project, assessor.name)))


def _find_missing_columns(state: SelectionSnapshot, frame: pd.DataFrame) -> str:
    """List the columns that `frame` lacks, among those whose values decide in `state`. Return "" if there are none."""
    return format_quoted_list(
        [name for name in state.decision_columns if state.table.frame[name].count() and name not in frame]
    )
