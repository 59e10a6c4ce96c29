"""`triway triage`: commands that run, release and exclude batches."""

from argparse import Namespace

from triway.cli.common import (
    CommandResult,
    format_read_messages,
    open_project_as,
    open_table_source,
    parse_read_options,
)
from triway.cli.triage_service import format_notices
from triway.common.errors import InputError
from triway.project.triage.batches import matching, processing
from triway.project.triage.snapshot import TriageSnapshot
from triway.triage.safeguards import UnitConversion
from triway.views.triage.batches import collect_batch_warnings, format_batch_summary, format_drift
from triway.views.triage.cases import get_current_cases


def run_batch(options: Namespace) -> CommandResult:
    with open_project_as(options, TriageSnapshot) as project:
        metadata = project.state.active_model_metadata
        table = matching.read_batch(project.state, open_table_source(options.table), parse_read_options(options))
        id_column = options.id or matching.propose_batch_id_column(metadata, table)
        try:
            batch = processing.run_batch(project, table, id_column, allow_missing=options.allow_missing_columns)
        except matching.MissingColumnsError as error:
            raise InputError(
                f"{error} Add them, name them with --name, or count them as blank with --allow-missing-columns."
            ) from error
        return build_batch_result(project.state, batch.number, format_read_messages(table, ()))


def run_accept(options: Namespace) -> CommandResult:
    with open_project_as(options, TriageSnapshot) as project:
        processing.accept_batch(project, processing.get_batch(project.state, options.batch), options.reason)
        return build_batch_result(project.state, options.batch, [])


def run_convert(options: Namespace) -> CommandResult:
    with open_project_as(options, TriageSnapshot) as project:
        batch = processing.get_batch(project.state, options.batch)
        processing.convert_column(project, batch, options.column, UnitConversion(options.factor, options.add))
        return build_batch_result(project.state, options.batch, [])


def run_set_aside(options: Namespace) -> CommandResult:
    with open_project_as(options, TriageSnapshot) as project:
        processing.exclude_batch(project, processing.get_batch(project.state, options.batch), options.reason)
    return CommandResult({"set_aside": options.batch}, f"Batch {options.batch} is set aside.")


def build_batch_result(state: TriageSnapshot, batch_number: int, warnings: list[str]) -> CommandResult:
    batch = processing.get_batch(state, batch_number)
    cases, shifted = get_current_cases(state, batch), batch.metadata.shifted_columns if batch.is_held else ()
    decisions = cases["decision"].astype(object).where(cases["decision"].notna(), None)
    rows = zip(batch.table.external_ids.tolist(), decisions.tolist(), cases["reason"].tolist(), strict=True)
    data: dict[str, object] = {
        "batch": batch_number,
        "version": batch.stored.version,
        "held": batch.is_held,
        "shifted": shifted,
        "cases": [{"id": case_id, "decision": decision, "reason": reason} for case_id, decision, reason in rows],
    }
    drift_texts = [format_drift(state, batch, name) for name in shifted]
    messages = warnings + collect_batch_warnings(state, batch) + drift_texts + format_notices(state)
    return CommandResult(data, format_batch_summary(state, batch), messages)
