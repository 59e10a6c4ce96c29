"""The panel that shows one candidate's details, scores and the explanation of each decision."""

import pandas as pd
from PySide6.QtWidgets import QWidget

from triway.charts import selection as charts
from triway.project.selection.snapshot import SelectionSnapshot
from triway.views.selection.card import build_card, format_reviews
from triway.views.selection.explanation import RoundExplanation, explain_rounds, format_candidate_events
from triway_desktop.steps.context import Context
from triway_desktop.tasks import LatestTaskRunner
from triway_desktop.widgets.chart import ChartView
from triway_desktop.widgets.controls import make_label
from triway_desktop.widgets.layouts import make_column, make_scroll_area
from triway_desktop.widgets.table import TableView
from triway_desktop.widgets.tiles import PropertyList

type CardData = tuple[dict[str, str], dict[str, str], list[RoundExplanation], list[str]]


def _load_card(state: SelectionSnapshot, candidate_id: int) -> CardData:
    details, reviews = build_card(state, candidate_id), format_reviews(state, candidate_id)
    return details, reviews, explain_rounds(state, candidate_id), format_candidate_events(state, candidate_id)


class CandidateCard(QWidget):
    """Shows the candidate in the current row of `table`, which is keyed by candidate ID."""

    def __init__(self, context: Context[SelectionSnapshot], table: TableView) -> None:
        super().__init__()
        self._context, self._table, self._card_runner = context, table, LatestTaskRunner(self)
        self.name, self.details, self.reasons = make_label(role="heading"), PropertyList(), PropertyList(stacked=True)
        self._chart = ChartView(self.tr("What helped and what held back"), 150)
        content = make_column(self.name, self.details, self.reasons, (self._chart, 1))
        self.setLayout(make_column(make_scroll_area(content)))
        table.row_changed.connect(self._on_row_changed)

    def _on_row_changed(self) -> None:
        state, candidate_id = self._context.state, self._table.current_key
        self._card_runner.discard()
        self.name.setText("" if candidate_id is None else state.get_display_names(pd.Index([candidate_id]))[0])
        self._show_card(({}, {}, [], []))  # The previous candidate's data must not appear under the new name.
        if candidate_id is not None:
            self._card_runner.start(lambda _: _load_card(state, int(candidate_id)), self._show_card)

    def _show_card(self, data: CardData) -> None:
        details, reviews, rounds, other_events = data
        self.details.show_properties(details)
        reasons = reviews | ({self.tr("Outside the rounds"): " ".join(other_events)} if other_events else {})
        for item in reversed(rounds):
            reasons[self.tr("Round {}").format(item.explanation.round_number)] = " ".join(item.sentences)
        self.reasons.show_properties(reasons)
        placeholder = "" if self.name.text() else self.tr("Click a candidate to see why they stand where they do.")
        self._chart.show_chart(charts.plot_factors(rounds[-1].explanation) if rounds else None, placeholder)
