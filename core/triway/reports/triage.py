"""The Excel report of a triage project."""

from pathlib import Path

import pandas as pd

from triway.charts import triage as charts
from triway.common.errors import InputError
from triway.common.progress import Progress, ignore_progress, iterate_with_progress, scale_progress
from triway.project.export_passwords import issue_password, issue_report_password
from triway.project.triage.arrival_dates import get_arrival_dates
from triway.project.triage.results import Batch, ModelVersion
from triway.project.triage.snapshot import TriageProject, TriageSnapshot
from triway.reports.governance import write_governance
from triway.reports.page import Page
from triway.reports.workbook import WorkbookWriter, create_workbook
from triway.triage import discrimination
from triway.views.audit_log import build_audit_log_table
from triway.views.triage import attention, batches, cases, subgroups
from triway.views.triage import validation as model
from triway.views.triage.governance import Period, format_period
from triway.views.triage.settings import DEVICE_DISCLAIMER, describe_setup, format_policy

ALL_TIME = Period()


def write_report(
    project: TriageProject,
    path: Path,
    progress: Progress = ignore_progress,
    period: Period = ALL_TIME,
    *,
    anonymous: bool = False,
) -> None:
    """Write the report on the cases in `period` to `path`. If `anonymous`, write only the governance pages."""
    state = project.get_export_state(path)
    if not state.can_run_batches:
        raise InputError("No model is trained yet. Train one on the past cases first.")
    title = "Governance report" if anonymous else state.title
    password = issue_password(project, path, "governance") if anonymous else issue_report_password(project, path)
    with create_workbook(path, title, password, scale_progress(progress, 0.3, 1)) as workbook:
        if anonymous:
            write_governance(workbook, state, period)
            return
        row_ids = state.batch_rows.index[period.contains(get_arrival_dates(state))]
        batch_numbers = set(state.batch_rows["batch"].loc[row_ids])
        period_batches = [batch for batch in state.batches if batch.number in batch_numbers]
        _write_summary(workbook, state, period_batches, period)
        if period_batches:
            write_governance(workbook, state, period)
            if len(table := subgroups.build_monitoring_table(state, period.filter_cases(state))):
                workbook.add_table("Misses by subgroup", table)
            _write_case_sheets(workbook, state, period_batches, row_ids, scale_progress(progress, 0.1, 0.3))
        progress(0.3)
        if state.active_version:
            _write_model_sheets(workbook, state, state.active_version)
        settings = describe_setup(state.effective_setup)
        workbook.add_table("Settings", pd.DataFrame(settings.items(), columns=["Setting", "Value"]))
        workbook.add_table("Audit trail", build_audit_log_table(state))


def _write_case_sheets(
    workbook: WorkbookWriter, state: TriageSnapshot, period_batches: list[Batch], row_ids: pd.Index, progress: Progress
) -> None:
    def filter_rows(table: pd.DataFrame) -> pd.DataFrame:
        return table[table.index.isin(row_ids)]

    tables = {"Missed cases": cases.build_missed_table(state), "Flagged cases": cases.build_flagged_table(state)}
    for name, table in tables.items():
        if len(table := filter_rows(table)):
            workbook.add_table(name, table)
    for batch, _ in iterate_with_progress(progress, period_batches):
        percent_columns = (*batch.table.layout.percent_columns, "Chance of that")
        workbook.add_table(f"Batch {batch.number}", filter_rows(cases.build_case_table(state, batch)), percent_columns)
    workbook.add_table("Review log", filter_rows(cases.build_review_log(state)))
    drift = pd.concat({batch.number: batches.build_drift_table(batch) for batch in period_batches}, names=["Batch"])
    workbook.add_table("Drift", drift.reset_index(level="Batch"))


def _write_model_sheets(workbook: WorkbookWriter, state: TriageSnapshot, version: ModelVersion) -> None:
    Page(workbook, "Model card", f"Model card: {state.title}").add_key_values(model.build_model_card(state, version))
    _write_validation(workbook, state, version)
    if len(table := subgroups.build_subgroup_table(state, version, state.evaluate_version(version))):
        workbook.add_table("Subgroups", table, model.PERCENT_COLUMNS)
    workbook.add_table("Columns", model.build_column_table(version), model.PERCENT_COLUMNS)
    if len(suspects := model.build_suspect_label_table(state, version)):
        workbook.add_table("Doubtful outcomes", suspects)


def _write_summary(
    workbook: WorkbookWriter, state: TriageSnapshot, period_batches: list[Batch], period: Period
) -> None:
    page = Page(workbook, "Summary", f"Triage report: {state.title}")
    if period != ALL_TIME:
        page.add_text(f"{format_period(state, period)} The case flow counts the whole of each batch that has any.")
    for notice in attention.collect_notices(state):
        page.add_text(notice.text)
    if period_batches:
        page.add_heading("Case flow")
        flow = batches.build_flow_table(state).loc[[batch.number for batch in period_batches]]
        page.add_table(flow.loc[:, flow.any() | flow.columns.isin(batches.TOTAL_COLUMNS)])
        page.add_chart(charts.plot_case_flow(flow), "What became of each batch's cases", 110 + 30 * min(len(flow), 12))
        page.add_text(
            "The random checks joined the referred cases in the queue, and are not counted as flagged or cleared."
        )
        for batch in period_batches:
            version, policy = batch.version, batch.metadata.policy
            rule = version and f"Decided by version {version.number}. {format_policy(policy)}."
            messages = [rule or "There was no model.", *batches.collect_batch_warnings(state, batch)]
            if excluded_count := batch.table.layout.excluded_row_count:
                messages.append(f"Rows left out as not cases: {excluded_count}.")
            page.add_key_values({batch.title: " ".join(messages)})
    if version := state.active_version:
        results = state.evaluate_version(version)
        page.add_heading(f"What to expect of version {version.number}", 320)
        page.add_text(f"{model.format_headline(state, version, results)} {model.format_weakness(results)}")
        page.add_chart(charts.plot_icon_array(results), "What becomes of 100 cases", 175, 520)
        page.add_key_values(model.summarize_rates(state, version, results))
    page.add_text(DEVICE_DISCLAIMER)


def _write_validation(workbook: WorkbookWriter, state: TriageSnapshot, version: ModelVersion) -> None:
    results = state.evaluate_version(version)
    page = Page(workbook, "Validation", f"Validation of version {version.number}")
    page.add_text(f"Held out: {model.format_validation_split(version)}.")
    page.add_heading("Decisions against the truth")
    page.add_table(model.build_confusion_table(version, results))
    page.add_heading("Measures")
    page.add_table(model.build_metrics_table(version, results, state.setup.policy.costs), model.PERCENT_COLUMNS)
    page.add_key_values(model.format_probability_metrics(version, results))
    page.add_text(model.format_metrics_note(state, version, results))
    for heading, table in (
        ("Against the version before, when it was trained", model.build_comparison_table(version)),
        ("Stress test", model.build_stress_table(version)),
    ):
        if len(table):
            page.add_heading(heading)
            page.add_table(table, model.PERCENT_COLUMNS)
    risks = model.get_held_out_risks(version, results)
    tradeoff_curve = version.validation.compute_tradeoff_curve(state.build_rule(version))
    charts_by_heading = {
        "Missed cases against review load": charts.plot_trade_off(tradeoff_curve, results),
        "Calibration": charts.plot_calibration(discrimination.compute_calibration_bins(*risks)),
        "Decision curve": charts.plot_decision_curve(discrimination.compute_net_benefit(*risks)),
        "Map of the balls": charts.plot_ball_map(version),
    }
    for heading, chart in charts_by_heading.items():
        page.add_heading(heading, 280)
        page.add_chart(chart, heading)
