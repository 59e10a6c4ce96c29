"""The `triway select` commands that run rounds. Each confirms its round unless a question is open or with --propose."""

import math
from argparse import Namespace

from triway.cli.common import (
    CommandResult,
    add_recovery_key,
    build_export_result,
    format_read_messages,
    infer_table_schema,
    open_project_as,
    open_table_source,
    parse_read_options,
)
from triway.cli.hints import RULING_HINT, format_error
from triway.cli.identity_hints import format_identity_notices
from triway.cli.passwords import read_new_password
from triway.cli.select_setup import parse_setup
from triway.common.errors import InputError
from triway.common.text_format import format_list, format_quoted_list
from triway.project.creation import create_project
from triway.project.selection import entrants, settings
from triway.project.selection.assessors import identity_answers, score_sheet_import
from triway.project.selection.pool import get_decision_columns
from triway.project.selection.rounds import overrides, rulings, workflow
from triway.project.selection.rounds.completeness import InvalidScoresError, MissingScoresError, has_unscored_criterion
from triway.project.selection.snapshot import SelectionProject, SelectionSnapshot
from triway.reports.score_sheets import write_score_sheets
from triway.schema import ColumnRole, ProjectType
from triway.selection import Decision
from triway.views.selection import notices, tables
from triway.views.selection.column_summaries import format_direction, summarize_columns


def run_start(args: Namespace) -> CommandResult:
    password = read_new_password() if args.protect else ""
    table = open_table_source(args.table).read(parse_read_options(args))
    roles = dict.fromkeys(args.criteria, ColumnRole.SCORE) | {
        args.assessor: ColumnRole.ASSESSOR,
        args.id: ColumnRole.ID,
    }
    schema = infer_table_schema(table, ProjectType.SELECTION, roles)
    template = None
    if args.like:
        with open_project_as(Namespace(project=args.like, by=args.by), SelectionSnapshot) as original:
            template = original.state
    with create_project(
        SelectionSnapshot, args.project, table, schema, template=template, password=password, user=args.by
    ) as project:
        setup = parse_setup(project.state, table, args)
        names = [criterion.name for criterion in setup.rules.criteria]
        table.require_unambiguous([name for name in get_decision_columns(setup.rules) if name in table.frame])
        if schema.find_column(ColumnRole.ASSESSOR):
            for cell in (cell for cell in table.unparsed_cells if cell.column in names):
                raise InputError(
                    f'Cell {cell.address} holds "{cell.text}", which is not a mark. Correct it with --cell.'
                )
        settings.update_setup(project, setup)
        setup.check_complete()
        record_identity_options(project, args)
        if not has_unscored_criterion(project.state):
            _run_round(project, args)
    with project:
        summaries = summarize_columns(project.state)
        directions = [format_direction(criterion, summaries.get(criterion.name)) for criterion in setup.rules.criteria]
        messages = [*format_read_messages(table, names), f"Scored: {format_list(directions, 50)}."]
        if not args.criteria and (unscored := [name for name in project.state.table.frame if name not in names]):
            messages.append(f"Not scored: {format_quoted_list(unscored, 10)}. To choose the criteria, use --criteria.")
        return add_recovery_key(build_status_result(project.state, messages), project)


def run_add(args: Namespace) -> CommandResult:
    with open_project_as(args, SelectionSnapshot) as project:
        table = entrants.read_entrants(project.state, open_table_source(args.table), parse_read_options(args))
        entrants.add_entrants(project, table)
        return build_status_result(project.state, format_read_messages(table, project.state.decision_columns))


def record_identity_options(project: SelectionProject, args: Namespace) -> None:
    """Store the answers in the options --same-person, --different-people and --keep-duplicates."""
    for labels in args.same_person:
        identity_answers.record_same_person(project, identity_answers.parse_question(project.state, labels))
    for labels in args.different_people:
        identity_answers.record_different_people(project, identity_answers.parse_question(project.state, labels))
    if args.keep_duplicates:
        identity_answers.keep_duplicates(project)


def import_score_files(project: SelectionProject, args: Namespace) -> tuple[list[str], list[str]]:
    """Import the files in `args.scores`. Return the messages for those applied and the errors for those rejected."""
    sources = [open_table_source(path, project) for path in args.scores]
    result = score_sheet_import.import_score_sheets(
        project, sources, parse_read_options(args), allow_outliers=args.allow_unusual, overlap=args.overlap
    )
    criterion_names = [criterion.name for criterion in project.state.rules.criteria]
    messages = (
        text for sheet in result.applied for text in format_read_messages(sheet.table, criterion_names) + sheet.warnings
    )
    return list(dict.fromkeys(messages)), [format_error(error) for _, error in result.failures]


def run_next(args: Namespace) -> CommandResult:
    with open_project_as(args, SelectionSnapshot) as project:
        with project.transaction():
            record_identity_options(project, args)
            if args.scores:
                workflow.confirm_if_any_deferred(project, allow_outliers=args.allow_unusual)
            messages, errors = import_score_files(project, args)
            if errors:
                raise InputError(errors[0])
            _run_round(project, args)
        return build_status_result(project.state, messages)


def _run_round(project: SelectionProject, args: Namespace) -> None:
    try:
        workflow.propose_round(project, carry_forward=getattr(args, "carry_forward", False))
    except MissingScoresError as error:
        raise InputError(f"{error} Fill them in, or keep their earlier scores with --carry-forward.") from error
    except InvalidScoresError as error:
        hint = " The option is --blanks." if project.state.current_round_number == 1 else ""
        raise InputError(f"{error}{hint}") from error
    if not args.propose:
        workflow.confirm_if_settled(project, allow_outliers=args.allow_unusual)


def run_sheets(args: Namespace) -> CommandResult:
    with open_project_as(args, SelectionSnapshot) as project:
        paths = list(
            map(str, write_score_sheets(project, args.output_directory, args.assessors, blind=not args.not_blind))
        )
    return build_export_result(project, {"sheets": paths}, "\n".join(paths))


def run_settle(args: Namespace) -> CommandResult:
    with open_project_as(args, SelectionSnapshot) as project:
        with project.transaction():
            record_identity_options(project, args)
            if args.lottery:
                overrides.break_tie_by_lottery(project)
            elif args.criterion:
                overrides.break_tie_by_criterion(project, args.criterion)
            else:
                overrides.break_tie_manually(project, list(map(project.state.find_candidate, args.choose)), args.reason)
            workflow.confirm_if_settled(project, allow_outliers=args.allow_unusual)
        return build_status_result(project.state, [])


def build_status_result(state: SelectionSnapshot, messages: list[str]) -> CommandResult:
    """Summarize the decisions in `state`, with its notices appended to `messages`."""
    standing, ranked = state.provisional_standing, tables.rank_candidates(state)
    labels, decisions = state.get_labels(ranked), standing.table["decision"].loc[ranked]
    groups = {decision: labels[decisions == decision].tolist() for decision in Decision}
    thresholds = (state.rounds[-1].alpha, state.rounds[-1].beta) if state.rounds else (math.inf, math.inf)
    alpha, beta = (value if math.isfinite(value) else None for value in thresholds)
    is_tied = bool(state.proposal and state.proposal.has_unresolved_tie)
    data: dict[str, object] = {"round": len(state.rounds)}
    data |= zip(("accepted", "deferred", "rejected", "withdrawn"), groups.values(), strict=True)
    data |= {
        "finished": state.is_finished,
        "alpha": alpha,
        "beta": beta,
        "tie": is_tied,
        "confirmed": not state.proposal,
    }
    if state.is_finished:
        data["waitlist"] = state.get_labels(state.waitlist.index).tolist()
    if len(disputed_ids := rulings.get_disputed_ids(state)):
        data["disputed"] = state.get_labels(disputed_ids).tolist()
    if state.rules.budget:
        data["spent"] = state.rules.budget - standing.get_remaining_limits(state.rules).budget
    lines = [
        f"Round {len(state.rounds) or 1}",
        *(f"{decision.label} ({len(ids):,}): {format_list(ids, 20)}" for decision, ids in groups.items() if ids),
        'Settle it with "triway select settle".' if is_tied else notices.format_selection_status(state),
    ]
    if len(disputed_ids):
        lines.append(f"A requirement is in doubt for {state.quote_labels(disputed_ids, 20)}. {RULING_HINT}")
    messages = [*filter(None, messages), *notices.collect_status_notices(state), *format_identity_notices(state)]
    return CommandResult(data, "\n".join(lines), messages)
