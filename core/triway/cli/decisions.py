"""The `triway select` commands that record manual decisions and write letters."""

from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from triway.cli.common import CommandResult, build_export_result, open_project_as
from triway.cli.select import build_status_result, record_identity_options
from triway.cli.select_setup import apply_limit_options
from triway.common.errors import InputError
from triway.project.selection import settings
from triway.project.selection.rounds import candidates, offers, overrides, rulings, workflow
from triway.project.selection.scores.conversion import parse_score
from triway.project.selection.scores.store import Score
from triway.project.selection.snapshot import SelectionProject, SelectionSnapshot
from triway.reports.letters import import_templates, write_letters, write_templates
from triway.selection import Decision
from triway.storage.records import OfferStatus
from triway.views.selection.consequences import format_ended_offers, format_reopening_preview

type Command = Callable[[Namespace], CommandResult]

_OVERRIDE_CHOICES = {
    "accepted": Decision.ACCEPTED,
    "deferred": Decision.DEFERRED,
    "rejected": Decision.REJECTED,
    "proposal": None,
}


def _wrap_action(action: Callable[[SelectionProject, Namespace], object]) -> Command:
    """Wrap `action` as a command that runs it in one transaction and returns the selection's status."""

    def run_command(args: Namespace) -> CommandResult:
        with open_project_as(args, SelectionSnapshot) as project:
            with project.transaction():
                action(project, args)
            return build_status_result(project.state, [])

    return run_command


def _find_candidate_ids(project: SelectionProject, args: Namespace) -> list[int]:
    return [project.state.find_candidate(external_id) for external_id in args.ids]


def run_status(args: Namespace) -> CommandResult:
    with open_project_as(args, SelectionSnapshot) as project:
        return build_status_result(project.state, [])


@_wrap_action
def run_set(project: SelectionProject, args: Namespace) -> None:
    settings.update_setup(project, apply_limit_options(project.state.setup, args, str))


@_wrap_action
def run_confirm(project: SelectionProject, args: Namespace) -> None:
    record_identity_options(project, args)
    try:
        workflow.confirm_round(project, allow_outliers=args.allow_unusual, reassess_tie=args.reassess_tie)
    except workflow.UnsettledTieError as error:
        hint = 'Settle it with "triway select settle", or add --reassess-tie to assess them again in an extra round.'
        raise InputError(f"{error} {hint}") from error


def run_reopen(args: Namespace) -> CommandResult:
    with open_project_as(args, SelectionSnapshot) as project:
        message = format_reopening_preview(project.state, len(project.state.standing.rounds))
        workflow.reopen_round(project, args.reason)
        return build_status_result(project.state, [message])


@_wrap_action
def run_let_stand(project: SelectionProject, args: Namespace) -> None:
    workflow.uphold_round(project, args.reason)


def run_override(args: Namespace) -> CommandResult:
    with open_project_as(args, SelectionSnapshot) as project:
        candidate_ids, decision = _find_candidate_ids(project, args), _OVERRIDE_CHOICES[args.to]
        message = format_ended_offers(project.state, candidate_ids, decision)
        overrides.override_decision(project, candidate_ids, decision, args.reason)
        return build_status_result(project.state, [message])


@_wrap_action
def run_requirement(project: SelectionProject, args: Namespace) -> None:
    met_ids, unmet_ids = (list(map(project.state.find_candidate, labels)) for labels in (args.met, args.not_met))
    if both_ids := set(met_ids) & set(unmet_ids):
        raise InputError(f"{project.state.quote_labels(both_ids)} is given to both --met and --not-met.")
    rulings.record_rulings(project, dict.fromkeys(met_ids, True) | dict.fromkeys(unmet_ids, False), args.reason)


@_wrap_action
def run_withdraw(project: SelectionProject, args: Namespace) -> None:
    for candidate_id in _find_candidate_ids(project, args):
        (candidates.undo_withdrawal if args.undo else candidates.withdraw_candidate)(project, candidate_id, args.reason)


@_wrap_action
def run_bring_back(project: SelectionProject, args: Namespace) -> None:
    for candidate_id in _find_candidate_ids(project, args):
        candidates.reinstate_candidate(project, candidate_id, args.reason)


@_wrap_action
def run_offer(project: SelectionProject, args: Namespace) -> None:
    offers.offer_place(project, args.ids and project.state.find_candidate(args.ids), args.reason)


@_wrap_action
def run_answer(project: SelectionProject, args: Namespace) -> None:
    offers.record_offers(project, _find_candidate_ids(project, args), OfferStatus(args.offer))


@_wrap_action
def run_correct(project: SelectionProject, args: Namespace) -> None:
    state, (criterion_name, score_text) = project.state, args.score
    candidate_id, criterion = state.find_candidate(args.id), state.rules.get_criterion(criterion_name)
    score = Score(candidate_id, criterion_name, parse_score(score_text, criterion))
    candidates.correct_score(project, args.round, score, args.reason)


def run_letters(args: Namespace) -> CommandResult:
    with open_project_as(args, SelectionSnapshot) as project, project.transaction():
        if args.call:
            settings.update_setup(project, replace(project.state.setup, title=args.call))
        if args.columns is not None:
            settings.set_merge_columns(project, args.columns)
        import_templates(project, args.templates)
        return _build_paths_result(project, "letters", write_letters(project, args.output_directory))


def run_templates(args: Namespace) -> CommandResult:
    with open_project_as(args, SelectionSnapshot) as project:
        return _build_paths_result(project, "templates", write_templates(project.state, args.output_directory))


def _build_paths_result(project: SelectionProject, key: str, paths: list[Path]) -> CommandResult:
    return build_export_result(project, {key: list(map(str, paths))}, "\n".join(map(str, paths)))
