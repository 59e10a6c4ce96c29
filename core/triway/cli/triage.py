"""`triway triage`: commands that train, configure and activate models."""

import math
from argparse import Namespace
from contextlib import AbstractContextManager
from dataclasses import replace

from triway.cli.common import (
    CommandResult,
    add_recovery_key,
    format_read_messages,
    infer_table_schema,
    open_project_as,
    open_table_source,
    parse_read_options,
)
from triway.cli.passwords import read_new_password
from triway.cli.triage_batches import build_batch_result
from triway.cli.triage_service import format_notices, to_json_records
from triway.common.errors import InputError
from triway.common.text_format import format_count, format_quoted_list
from triway.project.creation import create_project
from triway.project.triage.batches import processing
from triway.project.triage.batches.red_flags import parse_red_flag
from triway.project.triage.configuration import protect_outcome
from triway.project.triage.models import learning, lifecycle
from triway.project.triage.results import ModelVersion
from triway.project.triage.snapshot import TriageProject, TriageSnapshot
from triway.schema import ColumnRole, ProjectType, TableSchema
from triway.storage.metadata import TableLayout
from triway.tables import Table, normalize_text, propose_merges
from triway.triage.policy import Costs, Policy
from triway.triage.safeguards import Mode
from triway.triage.setup import Setting, TriageSetup
from triway.views.schema import CAVEAT_MESSAGES
from triway.views.triage import subgroups, validation, versions
from triway.views.triage.settings import describe_setup


def _create_project(options: Namespace, table: Table, schema: TableSchema) -> AbstractContextManager[TriageProject]:
    password = read_new_password() if options.protect else ""
    return create_project(TriageSnapshot, options.project, table, schema, password=password, user=options.by)


def run_train(options: Namespace) -> CommandResult:
    table = open_table_source(options.table).read(parse_read_options(options))
    outcome = table.resolve_name(options.outcome)
    if outcome in map(table.resolve_name, filter(None, (options.id, options.patient, options.date))):
        raise InputError(f'"{outcome}" is the outcome, so it cannot also be the --id, --patient or --date column.')
    roles = {options.date: ColumnRole.EVENT_DATE, options.patient: ColumnRole.PATIENT_ID, options.id: ColumnRole.ID}
    schema = infer_table_schema(table, ProjectType.TRIAGE, roles | {outcome: ColumnRole.OUTCOME})
    with _create_project(options, table, schema) as project:
        setup = _build_setup(project.state, table, options)
        used_columns = [setup.outcome, *setup.features, *filter(None, [setup.date])]
        table.require_unambiguous(used_columns)
        lifecycle.update_setup(project, setup)
        lifecycle.activate_version(project, learning.train_version(project).number)
    with project:
        state = project.state
        warnings = format_read_messages(table, used_columns) + _collect_data_warnings(state)
        return add_recovery_key(_build_validation_result(state, state.required_version, warnings), project)


def _build_setup(state: TriageSnapshot, table: Table, options: Namespace) -> TriageSetup:
    frame, kept = state.table.frame, _find_columns(state, table, options.keep)
    setup = state.setup.with_setting(Setting(options.setting or Setting.OTHER))
    setup = setup.with_date(table.resolve_name(options.date) if options.date else "")
    for name in (*_find_columns(state, table, options.ignore), *kept):
        if name not in (setup.outcome, setup.patient, setup.date):
            setup = setup.with_feature(name, is_learned=name in kept)
    outcomes = list(setup.get_outcomes(frame).dropna().unique())
    spellings = {normalize_text(label): label for label in outcomes}
    aliases = {
        _find_outcome(old, outcomes): spellings.get(normalize_text(new), new.strip() or old)
        for old, new in options.merge
    }
    subgroups = tuple(dict.fromkeys([*_find_columns(state, table, options.subgroups), *setup.subgroups]))
    setup = replace(setup, outcome_aliases=aliases, known_on_arrival=kept, subgroups=subgroups, method=options.method)
    return _apply_rule_options(setup, options, list(setup.get_outcomes(frame).dropna().unique()), state.table.layout)


def _find_columns(state: TriageSnapshot, table: Table, names: list[str]) -> tuple[str, ...]:
    """Return the columns of `table` that `names` refer to, other than its ID and name."""
    return tuple(name for name in map(table.resolve_name, names) if name in state.table.frame)


def _find_outcome(text: str, outcomes: list[str]) -> str:
    for outcome in outcomes:
        if normalize_text(outcome) == normalize_text(text):
            return outcome
    raise InputError(f'No case has the outcome "{text}". The outcomes are {format_quoted_list(outcomes, 30)}.')


def _apply_rule_options(
    setup: TriageSetup, options: Namespace, outcomes: list[str], layout: TableLayout
) -> TriageSetup:
    """Return `setup` with the rule and safeguard `options` applied. Omitted options leave their settings unchanged."""
    merges = {normalize_text(old): new for old, new in setup.outcome_aliases.items()}
    if text := options.must_not_miss:
        setup = protect_outcome(setup, _find_outcome(merges.get(normalize_text(text), text), outcomes))
    if options.unprotected:
        unprotected = tuple(
            _find_outcome(merges.get(normalize_text(name), name), outcomes) for name in options.unprotected
        )
        setup = replace(setup, unprotected=unprotected, protects_all=not setup.must_not_miss)
    if options.miss_bound is not None:
        setup = replace(setup, policy=Policy(miss_bound=options.miss_bound))
    elif (
        policy := Policy(options.review_share, options.costs and Costs(*options.costs), options.max_miss_rate)
    ) != Policy():
        setup = replace(setup, policy=policy)
    flags = dict.fromkeys([*setup.red_flags, *(parse_red_flag(layout, rule) for rule in options.red_flag)])
    check_rate = setup.check_share if options.check_share is None else options.check_share
    return replace(setup, mode=Mode(options.mode or setup.mode), red_flags=tuple(flags), check_share=check_rate)


def _collect_data_warnings(state: TriageSnapshot) -> list[str]:
    setup, frame = state.setup, state.table.frame
    outcomes = setup.get_outcomes(frame)
    warnings = [
        f'{"Kept" if column.name in setup.features else "Left out"} "{column.name}". {CAVEAT_MESSAGES[column.caveat]}'
        for column in setup.schema.columns
        if column.caveat and column.name not in (setup.patient, setup.date)
    ]
    warnings += [
        f'If "{old}" means "{new}", add --merge "{old}={new}".'
        for old, new in propose_merges(outcomes.dropna().unique()).items()
    ]
    if outcomes.hasnans:
        warnings.append(f"Not learned from: {format_count(int(outcomes.isna().sum()), 'row')} with no outcome.")
    return warnings + _format_protected(setup)


def _format_protected(setup: TriageSetup) -> list[str]:
    """Name the protected characteristics that `setup` leaves out or learns from, with the option that changes it."""
    if setup.is_clinical:
        names = format_quoted_list(setup.learned_protected, 30)
        return [f"Learned from {names}, as the setting is clinical. --ignore COL leaves one out."] if names else []
    names = format_quoted_list([name for name in setup.usable_protected if name not in setup.features], 30)
    hint = "If the cases are patients, use --setting clinical. With `train`, --keep COL keeps one."
    return [f"Left out as protected characteristics: {names}. {hint}"] if names else []


def run_start(options: Namespace) -> CommandResult:
    table = open_table_source(options.table).read(parse_read_options(options))
    table.require_unambiguous()
    schema = infer_table_schema(table, ProjectType.TRIAGE, {options.id: ColumnRole.ID}, [ColumnRole.OUTCOME])
    with _create_project(options, table, schema) as project:
        setup = project.state.setup.with_setting(Setting(options.setting or Setting.OTHER))
        for name in _find_columns(project.state, table, options.ignore):
            setup = setup.with_feature(name, is_learned=False)
        setup = _apply_rule_options(setup, options, options.outcomes, project.state.table.layout)
        lifecycle.update_setup(project, setup)
        processing.start_without_outcomes(project, options.outcomes, setup.must_not_miss)
    with project:
        return add_recovery_key(
            build_batch_result(project.state, 1, format_read_messages(table, ()) + _format_protected(setup)), project
        )


def run_set(options: Namespace) -> CommandResult:
    with open_project_as(options, TriageSnapshot) as project:
        with project.transaction():
            if options.setting:
                lifecycle.select_setting(project, Setting(options.setting))
            if options.relax or options.no_relax:
                relaxed = [*project.state.setup.relaxed_subgroups, *options.relax] if options.relax else []
                lifecycle.relax_subgroups(project, relaxed, options.reason)
            state = project.state
            setup = replace(state.setup, red_flags=()) if options.no_red_flags else state.setup
            lifecycle.update_setup(
                project, _apply_rule_options(setup, options, state.outcome_names, state.active_model_metadata.layout)
            )
        messages = format_notices(project.state)
        if options.setting and lifecycle.has_untrained_settings(project.state):
            messages.append("The columns that are learned from change at the next `triway triage retrain`.")
        settings = describe_setup(project.state.effective_setup)
        text = "\n".join(f"{name}: {value}" for name, value in settings.items())
        return CommandResult({"settings": settings}, text, messages)


def run_retrain(options: Namespace) -> CommandResult:
    with open_project_as(options, TriageSnapshot) as project:
        version = learning.train_version(project)
        result, comparison = (
            _build_validation_result(project.state, version, []),
            _build_comparison_result(project.state, version),
        )
        return CommandResult(comparison.data | result.data, f"{result.text}\n{comparison.text}", result.messages)


def run_compare(options: Namespace) -> CommandResult:
    with open_project_as(options, TriageSnapshot) as project:
        return _build_comparison_result(project.state, lifecycle.get_version(project.state, options.number))


def run_use(options: Namespace) -> CommandResult:
    with open_project_as(options, TriageSnapshot) as project:
        comparison = _build_comparison_result(project.state, lifecycle.get_version(project.state, options.number))
        lifecycle.activate_version(project, options.number, options.reason)
        text = f"{comparison.text}\nVersion {options.number} is in use, signed off by {project.user}."
        return CommandResult(comparison.data | {"in_use": options.number, "signed_off_by": project.user}, text)


def _build_comparison_result(state: TriageSnapshot, version: ModelVersion) -> CommandResult:
    table, verdict = versions.compare_with_active(state, version)
    data = {"version": version.number, "in_use": state.metadata.active_version, "comparison": to_json_records(table)}
    return CommandResult(dict(data), f"{table.to_string(index=False)}\n{verdict}")


def _build_validation_result(state: TriageSnapshot, version: ModelVersion, warnings: list[str]) -> CommandResult:
    results = state.evaluate_version(version)
    metrics = results.compute_measures(state.setup.policy.costs)
    values = {
        "accuracy": metrics.accuracy,
        "automatic_error": metrics.automatic_error,
        "precision": metrics.precision,
        "recall": metrics.recall,
        "f1": metrics.f1,
        "review_rate": metrics.review_rate,
        "cost": metrics.cost,
        "miss_rate": results.worst_miss_rate.share,
    } | validation.compute_probability_metrics(version, results)
    class_names = state.get_class_names(version)
    data: dict[str, object] = {
        "version": version.number,
        "cases": sum(version.metadata.class_counts),
        "classes": version.metadata.classes,
        "must_not_miss": state.setup.must_not_miss or None,
        "protected": [class_names[index] for index in state.build_rule(version).protected_classes],
        "columns": version.columns,
        "setting": state.setup.setting,
        "subgroups": to_json_records(subgroups.build_subgroup_table(state, version, results)),
        "left_out": version.metadata.setup.ignored,
        **{name: None if math.isnan(value) else value for name, value in values.items()},
    }
    lines = [
        validation.format_headline(state, version, results),
        validation.format_weakness(results),
        *(f"{label}: {text}" for label, text in validation.summarize_rates(state, version, results).items()),
        validation.format_metrics_note(state, version, results),
        ", ".join(
            f"{name.replace('_', ' ')} {value:.3f}" for name, value in values.items() if not math.isnan(value)
        ).capitalize(),
    ]
    note = "" if state.setup.policy.uses_miss_bound else version.get_operating_point(state.build_rule(version)).note
    return CommandResult(
        data,
        "\n".join(filter(None, lines)),
        [*warnings, *filter(None, [note]), *format_notices(state, after_training=True)],
    )
