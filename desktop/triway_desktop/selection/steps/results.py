"""The step that shows every candidate's result, and the waitlist."""

from functools import partial
from typing import NamedTuple

from triway.charts import selection as charts
from triway.project.selection.rounds import offers
from triway.project.selection.rounds.corrections import CorrectionImpact, find_correction_impact
from triway.project.selection.snapshot import SelectionSnapshot
from triway.views.selection import notices, tables
from triway_desktop.selection.dialogs.candidate import CandidateCommands, CorrectionNotice
from triway_desktop.selection.dialogs.letters import LetterCommands
from triway_desktop.selection.panels.candidate_card import CandidateCard
from triway_desktop.steps.context import Context, StepKey
from triway_desktop.steps.step import Step
from triway_desktop.widgets.chart import ChartView
from triway_desktop.widgets.controls import make_button
from triway_desktop.widgets.frame_model import FormattedCells
from triway_desktop.widgets.layouts import STRETCH, make_card, make_column, make_scroll_area, make_splitter, make_tabs
from triway_desktop.widgets.table import TableView
from triway_desktop.widgets.tiles import PropertyList


class ResultsData(NamedTuple):
    cells: FormattedCells
    totals: dict[str, int | str]
    vacancy_notice: str
    correction_impact: CorrectionImpact | None


def _load_data(state: SelectionSnapshot) -> ResultsData:
    cells = FormattedCells(tables.build_results_table(state), state.table.layout.percent_columns).warm_cache()
    totals, vacancy_notice = notices.compute_totals(state), notices.format_free_place_notice(state)
    return ResultsData(cells, totals, vacancy_notice, find_correction_impact(state))


class ResultsStep(Step[SelectionSnapshot]):
    key = StepKey.RESULTS
    has_report_button = True

    def __init__(self, context: Context[SelectionSnapshot]) -> None:
        super().__init__(context, _load_data)
        self.table = TableView(self.tr("Everyone's result"), select_rows=True)
        self._flow_chart, self._totals = ChartView(self.tr("Flow across the rounds")), PropertyList()
        self.candidate_card, commands = CandidateCard(context, self.table), CandidateCommands(self, self.table)
        self._correction_notice = CorrectionNotice(self)
        summary = make_scroll_area(make_column(self._totals, (self._flow_chart, 1)))
        pages = {self.tr("Summary"): summary, self.tr("Candidate"): self.candidate_card}
        side_tabs = make_tabs(self.tr("About the results"), pages)
        self.table.clicked.connect(lambda: side_tabs.setCurrentIndex(1))
        body = make_splitter(self.table.make_search_panel(), make_card(side_tabs))
        menus = commands.make_menu_button(), LetterCommands(self).make_menu_button()
        report_button = make_button(self.tr("Export report…"), context.export_report, "primary")
        self.build_layout((body, 1), footer=(*menus, STRETCH, report_button))

    def render_data(self, data: ResultsData) -> None:
        state = self.state
        self.set_help(notices.format_selection_status(state))
        self.table.set_cells(data.cells)
        self._totals.show_properties(data.totals)
        chart = charts.plot_round_counts(state.rounds) if state.rounds else None
        self._flow_chart.show_chart(chart, self.tr("No round is proposed yet."))
        offer_place = partial(self.run_action, self.tr("Saving…"), lambda project, _: offers.offer_place(project))
        can_offer = data.vacancy_notice and state.can_accept_all_leaders
        self.banner.show_warning(data.vacancy_notice, {self.tr("Offer the place"): offer_place} if can_offer else None)
        self._correction_notice.show_impact(data.correction_impact)
