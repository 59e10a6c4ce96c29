"""The step that shows observed performance by month and exports the governance report."""

from datetime import date
from typing import NamedTuple

import pandas as pd

from triway.charts import monitoring as charts
from triway.project.triage.arrival_dates import get_arrival_dates
from triway.project.triage.snapshot import TriageSnapshot
from triway.reports.triage import write_report
from triway.views.triage import monitoring, subgroups
from triway.views.triage.attention import Notice, NoticeType, collect_notices
from triway.views.triage.governance import Period
from triway_desktop.steps.context import Context, StepKey
from triway_desktop.steps.step import Step
from triway_desktop.triage.panels.notices import NoticePanel
from triway_desktop.widgets.chart import ChartView
from triway_desktop.widgets.choices import ComboBox
from triway_desktop.widgets.controls import make_button, make_label
from triway_desktop.widgets.dialogs import Form
from triway_desktop.widgets.layouts import STRETCH, make_card, make_column, make_row, make_scroll_area
from triway_desktop.widgets.table import TableView
from triway_desktop.widgets.tiles import PropertyList


class MonitoringData(NamedTuple):
    headline: str
    periods: dict[str, monitoring.ServiceMetrics]
    target_rates: dict[str, float]
    review_stats: dict[str, str]
    subgroups: pd.DataFrame
    notices: list[Notice]


def _load_data(state: TriageSnapshot) -> MonitoringData | None:
    if not state.batches:
        return None
    return MonitoringData(
        monitoring.format_headline(state, state.cases),
        monitoring.compute_period_metrics(state, state.cases),
        monitoring.get_target_rates(state),
        monitoring.summarize_reviews(state, state.cases),
        subgroups.build_monitoring_table(state, state.cases),
        collect_notices(state, [NoticeType.STOPPED, NoticeType.MISSED, NoticeType.UNEQUAL_DECISIONS]),
    )


class MonitoringStep(Step[TriageSnapshot]):
    key = StepKey.MONITORING

    def __init__(self, context: Context[TriageSnapshot]) -> None:
        super().__init__(context, _load_data)
        self.set_help(self.tr("What really happened, against what validation promised. Ranges are 95% intervals."))
        self._notice_panel = NoticePanel(self)
        self.headline, self.review_stats = make_label(role="heading"), PropertyList()
        self._captions = {
            "missed": self.tr("True cases missed"),
            "false_alarms": self.tr("False alarms"),
            "load": self.tr("Sent to review"),
        }
        self._charts = {measure: ChartView(caption, 150) for measure, caption in self._captions.items()}
        self._backlog_chart, self.table = ChartView(self.tr("Still waiting"), 150), TableView(self.tr("By month"))
        self.table.setMinimumHeight(self.fontMetrics().height() * 9)
        self.subgroup_table = TableView(self.tr("Misses by subgroup"))
        self.subgroup_table.setMinimumHeight(self.table.minimumHeight())
        views = (*self._charts.values(), self._backlog_chart)
        for view in views:
            view.setMinimumWidth(140)
        chart_card = make_card(make_row(*((view, 1) for view in views)))
        body = make_scroll_area(
            make_column(self.headline, (chart_card, 1), (self.table, 1), self.subgroup_table, self.review_stats)
        )
        report_button = make_button(self.tr("Governance report…"), self._ask_period, "primary")
        self.build_layout(self._notice_panel, (body, 1), footer=(STRETCH, report_button))

    def render_data(self, data: MonitoringData | None) -> None:
        if data is None:
            text = self.tr("Run a table of new cases, and bring in their true outcomes once they are known.")
            self.show_empty_state(self.tr("Nothing to monitor yet"), text, StepKey.BATCHES)
            return
        self._notice_panel.set_notices(data.notices)
        self.headline.setText(data.headline)
        for measure, view in self._charts.items():
            target_rate = data.target_rates.get(measure)
            view.show_chart(charts.plot_rate_over_time(data.periods, measure, target_rate, self._captions[measure]))
        self._backlog_chart.show_chart(charts.plot_backlog(data.periods))
        self.table.set_frame(monitoring.build_period_table(data.periods, data.target_rates))
        self.subgroup_table.set_frame(data.subgroups)
        self.subgroup_table.setVisible(not data.subgroups.empty)
        self.review_stats.show_properties(data.review_stats)

    def _ask_period(self) -> None:
        months = sorted({*get_arrival_dates(self.state).dt.to_period("M"), pd.Period(date.today(), "M")})
        options = {month: month.strftime("%B %Y") for month in months}
        first, last = ComboBox(options), ComboBox(options, value=months[-1])
        report_types = {True: self.tr("Two pages that name nobody"), False: self.tr("The full report, with each case")}
        type_box = ComboBox(report_types)

        def on_submit(form: Form) -> None:
            period, anonymous = Period(first.value.start_time.date(), last.value.end_time.date()), type_box.value
            form.accept()
            self.exporter.export_workbook(
                self.tr("Governance report"),
                self.tr("Governance report, {} to {}").format(first.value, last.value),
                lambda project, path, progress: write_report(project, path, progress, period, anonymous=anonymous),
                is_for_others=anonymous,
            )

        text = self.tr("Volumes, misses, backlog, overrides, held batches and changes of version.")
        fields = {self.tr("From"): first, self.tr("To"): last, self.tr("With"): type_box}
        Form(self, self.tr("Governance report"), text, fields, self.tr("Save…"), on_submit)
