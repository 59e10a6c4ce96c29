"""`triway triage`: commands for single cases, true outcomes and monitoring."""

import json
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager

import pandas as pd

from triway.cli.common import (
    CommandResult,
    format_read_messages,
    open_project_as,
    open_table_source,
    parse_read_options,
)
from triway.common.errors import InputError
from triway.common.text_format import format_count, format_list
from triway.project.triage.batches import processing
from triway.project.triage.models import monitoring
from triway.project.triage.reviews import follow_up, outcome_matching, reviewing, true_outcomes
from triway.project.triage.snapshot import TriageSnapshot
from triway.views.triage import attention, cases, subgroups, versions
from triway.views.triage import monitoring as monitoring_view
from triway.views.triage.attention import NoticeType

_HINTS = {
    NoticeType.STOPPED: "See `triway triage status`, then sign off a new version or use `triway triage resume`.",
    NoticeType.HELD: "Its cases go to review until you use `triway triage accept` or `triway triage convert`.",
    NoticeType.MISSED: "See `triway triage list P missed`.",
    NoticeType.PROTECTION: "Name it with `triway triage set P --must-not-miss OUTCOME`.",
    NoticeType.TOO_RARE: "Add cases, train with --merge, or use `triway triage set P --unprotected OUTCOME`.",
    NoticeType.FEATURE_AVAILABILITY: "Train with --ignore for any that is not, and --keep for those that are.",
    NoticeType.SUBGROUP_BOUNDS: "To exempt a column, use `triway triage set P --relax COL --reason TEXT`.",
    NoticeType.DISPARITY: "Train with --ignore to leave a column out.",
    NoticeType.UNEQUAL_DECISIONS: "To have a person decide every case, use `triway triage set P --mode shadow`.",
    NoticeType.VERSION_PENDING: "Sign it off with `triway triage use P VERSION --by NAME`.",
}


def format_notices(state: TriageSnapshot, *, after_training: bool = False) -> list[str]:
    """Return each notice with its command hint. Setup questions appear only `after_training`, not after every batch."""
    skipped = (
        ()
        if after_training
        else (NoticeType.PROTECTION, NoticeType.FEATURE_AVAILABILITY, *attention.MODEL_NOTICE_TYPES)
    )
    notices = attention.collect_notices(state, set(NoticeType).difference(skipped))
    return [f"{notice.text} {_HINTS.get(notice.notice_type, '')}".strip() for notice in notices]


def to_json_records(table: pd.DataFrame) -> object:
    keys = {header: str(header).lower().replace(" ", "_") for header in table.columns}
    return json.loads(table.rename(columns=keys).to_json(orient="records", date_format="iso"))


def run_outcomes(options: Namespace) -> CommandResult:
    with open_project_as(options, TriageSnapshot) as project:
        state = project.state
        read_options = true_outcomes.get_read_options(state, parse_read_options(options))
        table = open_table_source(options.table).read(read_options)
        batch = processing.get_batch(state, options.batch) if options.batch else None
        id_column = options.id or outcome_matching.propose_id_column(state, table)
        key_type = options.match_by and outcome_matching.KeyType(options.match_by)
        patient_cases = options.patient_cases and outcome_matching.PatientCases(options.patient_cases)
        match_options = outcome_matching.MatchOptions(batch, key_type, patient_cases, options.listed)
        if options.unlisted_batches and options.unlisted is None:
            raise InputError("--unlisted-batches needs --unlisted OUTCOME.")
        for number in options.unlisted_batches or ():
            processing.get_batch(state, number)
        with _hint_match_options(options):
            match = true_outcomes.match_outcomes(state, table, id_column, options.outcome, match_options)
        result = true_outcomes.import_outcomes(project, match, options.unlisted, options.unlisted_batches)
        missed = format_list(result.missed_ids, 1000) or "none"
        text = f"Missed: {missed}.\nMatched {format_count(result.matched_count, 'case')}."
        if result.unlisted_count:
            text += f' Recorded {format_count(result.unlisted_count, "unlisted case")} as "{options.unlisted}"'
            text += f", in {format_list([processing.get_batch(state, n).title for n in result.filled_batches], 40)}."
        messages = format_read_messages(table, ()) + result.warnings
        if match.is_event_list and options.unlisted is None and not options.unlisted_unknown:
            question = true_outcomes.format_unlisted_question(state, match)
            messages.append(
                f"{question} What are they? Run this again with --unlisted OUTCOME or --unlisted-unknown. "
                "To choose the batches, add --unlisted-batches and their numbers."
            )
        data: dict[str, object] = {
            "matched": result.matched_count,
            "corrected": result.corrected_count,
            "unlisted": result.unlisted_count,
            "missed": result.missed_ids,
            "unmatched": match.unmatched_ids,
            "stopped": project.state.is_clearing_stopped,
        }
        return CommandResult(data, text, messages + format_notices(project.state))


@contextmanager
def _hint_match_options(options: Namespace) -> Iterator[None]:
    """Add the option that resolves an ambiguous match to its error message."""
    hints = {
        outcome_matching.AmbiguousBatchError: "--batch N",
        outcome_matching.AmbiguousKeyError: "--match-by case or --match-by patient",
        outcome_matching.AmbiguousPatientError: "--patient-cases latest, earliest, all or none"
        + ("" if options.batch else ", or with --batch N"),
        outcome_matching.MissingOutcomeColumnError: "--listed OUTCOME, or name the column with --outcome COL",
    }
    try:
        yield
    except tuple(hints) as error:
        raise InputError(f"{error} Say which, with {hints[type(error)]}.") from error


def run_undo_outcomes(options: Namespace) -> CommandResult:
    with open_project_as(options, TriageSnapshot) as project:
        text, count = true_outcomes.describe_undo(project.state), true_outcomes.undo_import(project)
        data: dict[str, object] = {"undone": count, "stopped": project.state.is_clearing_stopped}
        return CommandResult(data, text, format_notices(project.state))


def run_status(options: Namespace) -> CommandResult:
    with open_project_as(options, TriageSnapshot) as project:
        state = project.state
        periods = monitoring_view.compute_period_metrics(state, state.cases)
        targets = monitoring_view.get_target_rates(state)
        table = monitoring_view.build_period_table(periods, targets)
        headline = monitoring_view.format_headline(state, state.cases) if state.versions else ""
        lines = [
            headline or versions.summarize_trial_model(state),
            table.to_string(index=False, na_rep="", float_format="{:.0f}".format),
            *(f"{label}: {text}" for label, text in monitoring_view.summarize_reviews(state, state.cases).items()),
        ]
        if len(subgroup_table := subgroups.build_monitoring_table(state, state.cases)):
            lines.append(subgroup_table.to_string(index=False))
        data: dict[str, object] = {
            "version": state.metadata.active_version,
            "stopped": state.is_clearing_stopped,
            "held": [batch.number for batch in attention.get_held_batches(state)],
            "promised": {name: None if pd.isna(rate) else rate for name, rate in targets.items()},
            "periods": [_period_to_json(name, metrics) for name, metrics in periods.items()],
            "subgroups": to_json_records(subgroup_table),
            "summary": lines[0],
        }
        return CommandResult(data, "\n".join(lines), format_notices(state))


def _period_to_json(name: str, metrics: monitoring_view.ServiceMetrics) -> dict[str, object]:
    rates = {key: {"count": rate.count, "of": rate.total} for key, rate in metrics.rates.items()}
    counts = {"cases": metrics.case_count, "known": metrics.known_count, "backlog": metrics.pending_count}
    return {"period": name, **counts, **rates}


def run_resume(options: Namespace) -> CommandResult:
    with open_project_as(options, TriageSnapshot) as project:
        monitoring.resume_clearing(project, options.reason)
    return CommandResult({"stopped": False}, "Automatic clearing is resumed.")


def run_list(options: Namespace) -> CommandResult:
    with open_project_as(options, TriageSnapshot) as project:
        state = project.state
        if options.which == "waiting":
            table = cases.build_waiting_table(state)
        else:
            table = cases.build_missed_table(state) if options.which == "missed" else cases.build_flagged_table(state)
    text = table.to_string(index=False, na_rep="") if len(table) else "None."
    return CommandResult({"cases": to_json_records(table)}, text)


def run_decide(options: Namespace) -> CommandResult:
    with open_project_as(options, TriageSnapshot) as project:
        outcome = reviewing.parse_outcome(project.state, options.outcome)
        reviewing.decide_case(project, _find_row_id(project.state, options), outcome, options.note)
    return CommandResult({"id": options.case, "decision": outcome}, f"{options.case}: {outcome}")


def run_acted_on(options: Namespace) -> CommandResult:
    with open_project_as(options, TriageSnapshot) as project:
        follow_up.mark_acted_on(project, [_find_row_id(project.state, options)], options.note)
    return CommandResult({"id": options.case}, f"{options.case} is marked as acted on.")


def _find_row_id(state: TriageSnapshot, options: Namespace) -> int:
    batch = processing.get_batch(state, options.batch) if options.batch else None
    with _hint_match_options(options):
        return outcome_matching.find_batch_case(state, options.case, batch)
