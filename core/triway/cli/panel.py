"""The `triway select` commands that manage assessors and their reviews."""

from argparse import Namespace

import pandas as pd

from triway.cli.common import CommandResult, build_export_result, open_project_as
from triway.cli.identity_hints import format_identity_notices
from triway.cli.select import import_score_files, record_identity_options
from triway.common.errors import InputError
from triway.common.text_format import format_list
from triway.project.selection.assessors import panel, roster
from triway.project.selection.snapshot import SelectionSnapshot
from triway.reports.score_sheets import write_second_opinion_sheets
from triway.views.selection.panel import build_progress_table

_PROGRESS_JSON_KEYS = ["Assessor", "Capacity", "Dealt", "Returned", "Awaited", "Not yet sent", "Conflicts"]
"""The key of each column of `build_progress_table` in JSON output, which must not change with its header."""


def run_assessors(args: Namespace) -> CommandResult:
    with open_project_as(args, SelectionSnapshot) as project:
        find_candidate = project.state.find_candidate
        if any((args.names, args.conflict, args.give, args.take, args.drop)):
            with project.transaction():
                if args.names:
                    panel.set_assessors(project, dict(map(_parse_assessor, args.names)))
                for name, external_id in args.conflict:
                    panel.declare_conflicts(project, name, [find_candidate(external_id)])
                for pairs, is_assigned in ((args.take, False), (args.give, True)):
                    for name, external_id in pairs:
                        panel.assign_manually(project, find_candidate(external_id), name, is_assigned=is_assigned)
                for name in args.drop:
                    panel.deactivate_assessor(project, name)
        record_identity_options(project, args)
        return _build_progress_result(project.state, [])


def _parse_assessor(text: str) -> tuple[str, int | None]:
    """Parse NAME[=CAPACITY]."""
    name, separator, capacity = text.partition("=")
    if separator and not capacity.isdecimal():
        raise InputError(f'The capacity in "{text}" must be a whole number.')
    return name, int(capacity) if separator else None


def run_deal(args: Namespace) -> CommandResult:
    with open_project_as(args, SelectionSnapshot) as project:
        record_identity_options(project, args)
        unassigned = project.state.get_labels(panel.assign_candidates(project, args.each).index)
        messages = [f"No assessor was free for: {format_list(unassigned)}."] if len(unassigned) else []
        return _build_progress_result(project.state, messages)


def run_reviews(args: Namespace) -> CommandResult:
    with open_project_as(args, SelectionSnapshot) as project:
        record_identity_options(project, args)
        messages, errors = import_score_files(project, args)
        return _build_progress_result(project.state, messages + errors, exit_code=bool(errors))


def run_second_opinions(args: Namespace) -> CommandResult:
    with open_project_as(args, SelectionSnapshot) as project:
        paths = list(map(str, write_second_opinion_sheets(project, args.output_directory, review_count=args.count)))
    return build_export_result(project, {"sheets": paths}, "\n".join(paths))


def _build_progress_result(state: SelectionSnapshot, messages: list[str], exit_code: int = 0) -> CommandResult:
    messages = [*messages, *format_identity_notices(state)]
    table, pairs = build_progress_table(state), roster.get_review_pairs(state)
    pairs["candidate"] = state.get_labels(pd.Index(pairs["candidate"])).to_numpy()
    assessors = table.set_axis(_PROGRESS_JSON_KEYS, axis="columns").to_dict("records")
    data: dict[str, object] = {"assessors": assessors, "pairs": pairs.to_dict("records")}
    return CommandResult(data, table.to_string(index=False) if len(table) else "No assessors yet.", messages, exit_code)
