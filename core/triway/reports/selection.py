"""The Excel report of a selection project."""

from pathlib import Path

import pandas as pd

from triway.charts import selection as charts
from triway.common.progress import Progress, ignore_progress, iterate_with_progress, scale_progress
from triway.project.export_passwords import issue_report_password
from triway.project.selection.rounds.corrections import find_correction_impacts
from triway.project.selection.snapshot import SelectionProject, SelectionSnapshot
from triway.reports.page import Page
from triway.reports.workbook import WorkbookWriter, create_workbook
from triway.selection import fairness
from triway.selection.robustness import ROBUSTNESS_NOTE
from triway.views.audit_log import build_audit_log_table
from triway.views.selection import notices, panel, tables
from triway.views.selection.fairness import build_fairness_table, compute_group_rates, format_fairness_headline

MAX_CHARTED_ROUNDS = 5
MAX_SUMMARY_ROWS = 40
MAX_PRINTED_TEXT_LENGTH = 200


def write_report(project: SelectionProject, path: Path, progress: Progress = ignore_progress) -> None:
    state = project.get_export_state(path)
    password = issue_report_password(project, path)
    with create_workbook(path, state.title, password, scale_progress(progress, 0.3, 1)) as workbook:
        _write_summary(workbook, state, scale_progress(progress, 0, 0.1))
        progress(0.1)
        results = tables.build_results_table(state)
        workbook.add_table("Results", results, state.table.layout.percent_columns, _find_long_columns(state, results))
        for round_ in state.rounds:
            progress(0.1)
            table = tables.build_round_table(state, round_)
            workbook.add_table(f"Round {round_.number}", table, tables.PERCENT_HEADERS)
        if len(assessors := panel.build_assessor_table(state)):
            workbook.add_table("Assessors", assessors)
            _write_leniency(workbook, state)
        if state.rounds:
            steps = iterate_with_progress(scale_progress(progress, 0.1, 0.3), state.rounds)
            robustness = [tables.build_robustness_table(state, *step) for step in steps]
            workbook.add_table("Robustness", pd.concat(robustness), tables.PERCENT_HEADERS)
        if len(rates := compute_group_rates(state)):
            workbook.add_table("Fairness", build_fairness_table(rates), tables.PERCENT_HEADERS)
        workbook.add_table("Settings", tables.build_settings_table(state))
        workbook.add_table("Audit trail", build_audit_log_table(state))


def _find_long_columns(state: SelectionSnapshot, results: pd.DataFrame) -> list[str]:
    """Return the imported columns of `results`, such as statements, that would take a page for every few candidates."""
    texts: pd.DataFrame = results.loc[:, results.columns.isin(state.table.frame.columns)].select_dtypes("str")
    return [str(name) for name, cells in texts.items() if cells.str.len().max() > MAX_PRINTED_TEXT_LENGTH]


def _write_summary(workbook: WorkbookWriter, state: SelectionSnapshot, progress: Progress) -> None:
    page = Page(workbook, "Summary", f"Selection report: {state.title}")
    page.add_heading("Result")
    page.add_text(notices.format_selection_status(state))
    for impact in find_correction_impacts(state):
        page.add_text(notices.format_correction_impact(state, impact))
    if len(winners := tables.build_accepted_table(state)):
        page.add_table(winners.head(MAX_SUMMARY_ROWS))
        if len(winners) > MAX_SUMMARY_ROWS:
            page.add_text("The others are in Results.")
    page.add_key_values(notices.compute_totals(state))
    if len(rates := compute_group_rates(state)):
        page.add_heading("Fairness")
        page.add_text(format_fairness_headline(rates))
    if state.rounds:
        page.add_heading("Round by round", 260)
        page.add_table(flow := tables.build_flow_table(state))
        height = 70 + 36 * min(len(flow), 8)
        description = "The accepted, deferred and rejected in each round"
        page.add_chart(charts.plot_round_counts(state.rounds), description, height)
        for round_, _ in iterate_with_progress(progress, state.rounds[:MAX_CHARTED_ROUNDS]):
            page.add_heading(f"Round {round_.number}: the ranked scores", 280)
            chart = charts.plot_ranking(round_, state.get_labels(round_.values.index))
            page.add_chart(chart, f"Ranked scores in round {round_.number}")
        progress(1)
        page.add_heading("What counted in round 1", 220)
        page.add_chart(charts.plot_influence(state.rounds[0]), "Each criterion's real influence", 220)
    page.add_heading("How to read this report")
    notes = {
        "Overall score": "From 0 to 1: how near a candidate's weighted scores are to the best, rather than the worst.",
        "Proposed and Result": "The program proposes and a person decides. Each round's sheet shows both.",
        "Robustness": ROBUSTNESS_NOTE,
    }
    page.add_key_values(notes | ({"Fairness": fairness.FAIRNESS_NOTE} if state.setup.demographics else {}))


def _write_leniency(workbook: WorkbookWriter, state: SelectionSnapshot) -> None:
    by_round = {
        round_number: leniency
        for round_number in range(1, state.current_round_number + 1)
        if len(leniency := panel.compute_leniency(state, round_number))
    }
    if not by_round:
        return
    page = Page(workbook, "Leniency", "How the assessors compare")
    for round_number, table in by_round.items():
        page.add_heading(f"Round {round_number}", 260)
        page.add_text(panel.format_pooling_status(state, round_number))
        page.add_table(panel.build_leniency_table(table))
        height = 70 + 22 * min(len(table), 14)
        page.add_chart(charts.plot_leniency(table["leniency"]), "How much higher each assessor marks", height, 520)
    if state.rules.pooled:
        page.add_heading("Who moved in or out of the places because of it")
        moved = panel.build_leniency_impact_table(state)
        page.add_table(moved) if len(moved) else page.add_text("Nobody.")
