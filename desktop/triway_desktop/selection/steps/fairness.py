"""The step that shows selection rates by demographic group."""

import pandas as pd

from triway.charts import selection as charts
from triway.project.selection.snapshot import SelectionSnapshot
from triway.selection.fairness import FAIRNESS_NOTE
from triway.views.selection import tables
from triway.views.selection.fairness import build_fairness_table, compute_group_rates, format_fairness_headline
from triway_desktop.steps.context import Context, StepKey
from triway_desktop.steps.step import Step
from triway_desktop.widgets.chart import ChartView
from triway_desktop.widgets.choices import ComboBox, to_options
from triway_desktop.widgets.controls import make_label
from triway_desktop.widgets.layouts import make_card, make_splitter
from triway_desktop.widgets.table import TableView


class FairnessStep(Step[SelectionSnapshot]):
    key = StepKey.FAIRNESS

    def __init__(self, context: Context[SelectionSnapshot]) -> None:
        super().__init__(context, compute_group_rates)
        self.set_help(self.tr("How often each group was selected. Demographic columns never enter the score."))
        self._rates = pd.DataFrame()
        self.stage_box = ComboBox(on_select=self._show_stage, name=self.tr("Stage"), min_chars=22)
        self.table, self._chart = TableView(self.tr("Selection rates")), ChartView(self.tr("Impact ratios"))
        self.headline = make_label(role="heading")
        body = make_splitter(self.table, make_card(self._chart), (2, 1))
        self.build_layout(self.headline, (body, 1), make_label(FAIRNESS_NOTE, "muted"), toolbar=(self.stage_box,))

    def render_data(self, data: pd.DataFrame) -> None:
        self._rates = data
        self.headline.setText(format_fairness_headline(data) if len(data) else "")
        self.stage_box.set_options(to_options(data["stage"].unique() if len(data) else ()), self.stage_box.value)
        self.stage_box.setVisible(len(data) > 0)
        self._show_stage(self.stage_box.value)
        if not self.state.setup.demographics:
            text = self.tr("Tick a column, such as gender or age, as Demographic.")
            self.show_empty_state(self.tr("No groups to compare"), text, StepKey.CRITERIA)
        elif data.empty:
            text = self.tr("Groups are compared once a round is proposed.")
            self.show_empty_state(self.tr("No round yet"), text, StepKey.CRITERIA)

    def _show_stage(self, stage: str | None) -> None:
        rates = self._rates
        if len(rates):
            rates = rates[rates["stage"] == stage].drop(columns="stage")
        self.table.set_frame(build_fairness_table(rates), tables.PERCENT_HEADERS)
        chart = charts.plot_impact_ratios(rates) if len(rates) and rates["impact_ratio"].count() else None
        self._chart.show_chart(chart, self.tr("No ratio can be shown for this stage."))
