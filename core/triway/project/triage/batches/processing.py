"""Actions on batches: run one, release one that is held, or exclude one."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from triway.common.errors import InputError
from triway.common.progress import Progress, ignore_progress, scale_progress
from triway.common.text_format import format_quoted_list
from triway.project.project import require_reason
from triway.project.triage.batches import matching
from triway.project.triage.batches.decision_pipeline import decide_batch
from triway.project.triage.batches.drift_check import select_conversions
from triway.project.triage.models import lifecycle
from triway.project.triage.normalization import match_name
from triway.project.triage.results import Batch, align_columns
from triway.project.triage.reviews import true_outcomes
from triway.project.triage.snapshot import TriageProject, TriageSnapshot
from triway.storage.events import Event
from triway.storage.metadata import BatchMetadata
from triway.storage.records import ReviewStage, StoredBatch
from triway.tables import ColumnType, Table, normalize_text
from triway.tables.inference import replace_outcome
from triway.triage.data_checks import MAX_CLASS_COUNT
from triway.triage.safeguards import UnitConversion


def run_batch(
    project: TriageProject,
    table: Table,
    id_column: str | None,
    *,
    allow_missing: bool = False,
    progress: Progress = ignore_progress,
) -> Batch:
    """Import and decide `table`, as returned by `read_batch`, then record any true outcomes that it contains.

    Model columns that `table` lacks raise `MissingColumnsError`, or count as blank if `allow_missing` is set.
    """
    model_metadata, setup = project.state.active_model_metadata, project.state.setup
    if (trained := model_metadata.setup.outcome) != setup.outcome:
        raise InputError(f'The version in use was trained on "{trained}", not "{setup.outcome}". Train a new one.')
    if lifecycle.needs_sign_off(project.state):
        raise InputError(f"Version {project.state.metadata.active_version} must be signed off before it decides cases.")
    headers, schema = matching.match_batch(model_metadata, table)
    missing = matching.find_missing_columns(model_metadata, table, headers, id_column, allow_missing=allow_missing)
    table = matching.align_percentages(model_metadata, table, headers)
    name_columns = [headers[name] for name in setup.schema.name_columns if name in headers] or schema.name_columns
    outcomes, unknown_count = true_outcomes.extract_outcomes(project.state, table)
    with project.transaction():
        source_id = project.import_table(table, id_column, name_columns, scale_progress(progress, 0, 0.3))
        imported = project.state.imported_tables[source_id]
        conversions = select_conversions(project.state, align_columns(imported, headers))
        metadata = BatchMetadata(
            setup.policy, None, headers, missing, (), (), conversions=conversions, unknown_outcome_count=unknown_count
        )
        _decide_and_store(project, Event.BATCH_RUN, source_id, metadata, scale_progress(progress, 0.3, 1))
        if len(outcomes):
            row_ids = outcomes.index + imported.layout.first_row_id
            true_outcomes.record_outcomes(project, outcomes.set_axis(row_ids), source_id)
    return project.state.batches[-1]


def _decide_and_store(
    project: TriageProject,
    event: Event,
    source_id: int,
    metadata: BatchMetadata,
    progress: Progress,
    details: Mapping[str, Any] = frozendict(),
    note: str = "",
) -> None:
    state = project.state
    table, version = state.imported_tables[source_id], state.metadata.active_version
    metadata, results = decide_batch(state, table, metadata, progress)
    is_new, classes = results.revision_id == table.rows.index, state.active_model_metadata.classes
    is_automatic = is_new & ~results.referred & ~results.random_check
    summary = {
        "version": version,
        "missing": metadata.missing_columns,
        "shifted": () if metadata.is_accepted else metadata.shifted_columns,
        "decided": Counter(classes[index] for index in results.predicted_class[is_automatic]),
        "checks": int(results.random_check.sum()),
        "referred": int((is_new & results.referred).sum()),
    }
    entry_id = project.log_event(event, {**summary, **details}, source_id=source_id, note=note)
    if first_run := state.records.batches.get(source_id):
        entry_id = first_run.entry_id
    project.put_records(StoredBatch(source_id, entry_id, version, metadata, results.to_arrays(), is_excluded=False))


def start_without_outcomes(project: TriageProject, outcome_names: list[str], must_not_miss: str = "") -> None:
    """Start a project that has no past outcomes. Its table becomes the first batch, and every case goes to review."""
    state = project.state
    names = tuple({normalize_text(name): " ".join(name.split()) for name in outcome_names if name.strip()}.values())
    if state.can_run_batches:
        raise InputError(f"This project already has its outcomes: {format_quoted_list(state.outcome_names, 30)}.")
    if not 2 <= len(names) <= MAX_CLASS_COUNT:
        raise InputError(f"Name from 2 to {MAX_CLASS_COUNT} different outcomes, not {len(names)}.")
    critical_outcome = match_name(must_not_miss, names) or ""
    if must_not_miss.strip() and not critical_outcome:
        raise InputError(f'"{must_not_miss}" is not one of the outcomes, which are {format_quoted_list(names, 30)}.')
    frame = state.table.frame
    header = next(
        name for name in ("Outcome", "True outcome", "Outcome (Triway)") if name not in state.setup.schema.by_name
    )
    setup = replace(state.setup, schema=replace_outcome(state.setup.schema, frame, header), outcome_aliases={})
    setup = replace(setup, outcome_names=names, must_not_miss=critical_outcome)
    if not setup.features:
        raise InputError("Every column is left out, so there would be nothing to learn from. Put at least one back.")
    metadata = BatchMetadata(setup.policy, None, {name: name for name in state.table.layout.column_types}, (), (), ())
    with project.transaction():
        lifecycle.update_setup(project, setup)
        _decide_and_store(project, Event.BATCH_RUN, state.table.source_id, metadata, ignore_progress)


def accept_batch(project: TriageProject, batch: Batch, reason: str, progress: Progress = ignore_progress) -> None:
    """Let the model decide the held `batch` despite its drift. Decisions that reviewers have already made are kept."""
    metadata, note = replace(_require_held(project.state, batch), is_accepted=True), require_reason(reason)
    source_id = batch.table.source_id
    with project.transaction():
        _decide_and_store(project, Event.BATCH_ACCEPTED, source_id, metadata, progress, {"batch": batch.number}, note)


def get_convertible_columns(state: TriageSnapshot, batch: Batch) -> list[str]:
    column_types = state.active_model_metadata.layout.column_types
    return [name for name in batch.metadata.headers if column_types[name] is ColumnType.NUMBER]


def convert_column(
    project: TriageProject, batch: Batch, column: str, conversion: UnitConversion, progress: Progress = ignore_progress
) -> None:
    """Apply `conversion` to `column` in the held `batch` and in later batches, then decide `batch` again."""
    state, metadata = project.state, _require_held(project.state, batch)
    columns = get_convertible_columns(state, batch)
    if (name := match_name(column, columns)) is None:
        raise InputError(
            f'"{column}" is not one of the batch\'s columns of numbers: {format_quoted_list(columns, 20)}.'
        )

    def add_conversion(conversions: dict[str, UnitConversion]) -> dict[str, UnitConversion]:
        return {key: value for key, value in (conversions | {name: conversion}).items() if value != UnitConversion(1)}

    with project.transaction():
        lifecycle.update_setup(project, replace(state.setup, conversions=add_conversion(state.setup.conversions)))
        metadata = replace(metadata, conversions=add_conversion(metadata.conversions))
        details = {"batch": batch.number, "column": name}
        _decide_and_store(project, Event.BATCH_CONVERTED, batch.table.source_id, metadata, progress, details)
        if name in project.state.all_batches[batch.number - 1].metadata.shifted_columns:
            raise InputError(f'"{name}" would still be unlike the past cases. Check the factor, or accept the batch.')


def _require_held(state: TriageSnapshot, batch: Batch) -> BatchMetadata:
    """Return the metadata of `batch` with its missing columns updated. Raise `InputError` if it is not held."""
    batch = state.all_batches[batch.number - 1]
    if not batch.is_held or batch.stored.is_excluded:
        raise InputError(f"Batch {batch.number} is not held, so it needs no acceptance or conversion.")
    absent = tuple(name for name in state.active_model_metadata.columns if name not in batch.metadata.headers)
    return replace(batch.metadata, missing_columns=tuple(dict.fromkeys(batch.metadata.missing_columns + absent)))


def exclude_batch(project: TriageProject, batch: Batch, reason: str) -> None:
    """Exclude `batch`, which was run by mistake, from the queue and the report. It stays in the audit log."""
    for stage in ReviewStage:
        if project.state.reviews.get_outcomes(stage).index.isin(batch.results.index).any():
            raise InputError(f"Batch {batch.number} has cases that were reviewed. Undo those reviews first.")
    source_id = batch.table.source_id
    with project.transaction():
        project.log_event(
            Event.BATCH_EXCLUDED, {"batch": batch.number}, source_id=source_id, note=require_reason(reason)
        )
        project.put_records(project.state.records.batches[source_id]._replace(is_excluded=True))


def get_batch(state: TriageSnapshot, batch_number: int) -> Batch:
    for batch in state.batches:
        if batch.number == batch_number:
            return batch
    raise InputError(f"There is no batch {batch_number}, or it was set aside.")
