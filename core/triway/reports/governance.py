"""The two-page governance summary of a triage period. It contains no personal data."""

from triway.charts import monitoring as charts
from triway.project.triage.snapshot import TriageSnapshot
from triway.reports.page import Page
from triway.reports.workbook import WorkbookWriter
from triway.views.triage import governance, monitoring, subgroups
from triway.views.triage.governance import Period
from triway.views.triage.settings import DEVICE_DISCLAIMER

MAX_PERIOD_COUNT = 12


def write_governance(workbook: WorkbookWriter, state: TriageSnapshot, period: Period) -> None:
    cases = period.filter_cases(state)
    page = Page(workbook, "Governance", "Triage governance report")
    page.add_text(governance.format_period(state, period))
    page.add_heading("Missed cases")
    page.add_text(monitoring.format_headline(state, cases))
    page.add_key_values(governance.summarize_misses(state, cases))
    page.add_heading("Volumes")
    page.add_key_values(governance.summarize_volumes(state, cases))
    disparities = subgroups.describe_disparities(state, state.active_version) if state.active_version else []
    if warning := " ".join([subgroups.describe_unequal_decisions(state, cases), *disparities]).strip():
        page.add_heading("Protected groups")
        page.add_text(warning)
    page.add_heading("Controls")
    controls = governance.summarize_controls(state, period, cases)
    page.add_key_values(controls | monitoring.summarize_reviews(state, cases))
    if len(cases):
        periods = monitoring.compute_period_metrics(state, cases, MAX_PERIOD_COUNT)
        target_rates = monitoring.get_target_rates(state)
        page.add_page_break()
        page.add_heading("Against what was promised, with 95% intervals")
        if cases["true_class"].count():
            chart = charts.plot_rate_over_time(periods, "missed", target_rates.get("missed"), "True cases missed")
            page.add_chart(chart, "True cases missed", 220)
        table = monitoring.build_period_table(periods, target_rates)
        page.add_table(table[["Period", "Cases", "Outcome known", "Sent to review", "Still waiting"]])
        page.add_table(table[["Period", *(header for key, header in monitoring.RATE_HEADERS.items() if key != "load")]])
    page.add_text(DEVICE_DISCLAIMER)
