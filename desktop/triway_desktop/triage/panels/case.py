"""The case under review: its ID, referral reason, notes, values, similar cases and prediction."""

import pandas as pd
from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QWidget

from triway.charts import bars
from triway.charts import triage as charts
from triway.common.text_format import truncate_middle
from triway.project.triage.models.lifecycle import NO_PAST_CASES_MESSAGE
from triway.project.triage.snapshot import TriageSnapshot
from triway.views.triage.evidence import CaseCard, CaseLookup, build_case_card
from triway_desktop.tasks import LatestTaskRunner
from triway_desktop.triage.panels.scales import ScaleDelegate, format_legend, get_outcome_colors
from triway_desktop.widgets.chart import ChartView
from triway_desktop.widgets.controls import make_label
from triway_desktop.widgets.layouts import STRETCH, Pages, make_column, make_row, make_scroll_area, make_tabs
from triway_desktop.widgets.table import TableView

SIMILAR_TAB, PREDICTION_TAB = 1, 3
SCALE_COLUMN, SCALE_WIDTH = 3, 190
NOTE_LINE_COUNT = 4


class CasePanel(QWidget):
    prediction_shown = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.card: CaseCard | None = None
        self._card_runner = LatestTaskRunner(self)
        self._must_not_miss: str | None = None
        self.id_label, self.reason = make_label(role="title", wrap=False), make_label(role="muted")
        self.details, self.notes = make_label(role="strong"), make_label()
        self._summary, self._legend = make_label(), make_label(role="muted")
        self.prediction, self.terms = make_label(role="heading"), make_label()
        for label in (self._legend, self.notes):
            label.setTextFormat(Qt.TextFormat.RichText)
        self._notes_area = make_scroll_area(make_column(self.details, self.notes, STRETCH, spacing=2))
        self.value_table = TableView(self.tr("Its values"))
        self.similar_table = TableView(self.tr("Similar past cases"))
        self.value_table.max_column_width, self._delegate = SCALE_WIDTH, ScaleDelegate(self.value_table)
        self.value_table.setItemDelegateForColumn(SCALE_COLUMN, self._delegate)
        self.value_table.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 7)
        self._map_chart = ChartView(self.tr("The case among the past cases"))
        self._effects_chart = ChartView(self.tr("What led to the guess"), 80)
        pages: Pages = {
            self.tr("Values"): make_column((self.value_table, 1), self._legend, self._summary, spacing=2),
            self.tr("Similar past cases (S)"): self.similar_table,
            self.tr("Map"): self._map_chart,
            self.tr("Model's guess (G)"): make_column(self.prediction, self.terms, (self._effects_chart, 1)),
        }
        self.tabs = make_tabs(self.tr("About this case"), pages)
        self.tabs.currentChanged.connect(lambda tab: self.prediction_shown.emit() if tab == PREDICTION_TAB else None)
        header = make_row(self.id_label, (self.reason, 1), spacing=16)
        self.setLayout(make_column(header, self._notes_area, (self.tabs, 1), spacing=2))

    def toggle_similar(self) -> None:
        self.tabs.setCurrentIndex(0 if self.tabs.currentIndex() == SIMILAR_TAB else SIMILAR_TAB)

    def show_prediction(self) -> None:
        self.tabs.setCurrentIndex(PREDICTION_TAB)

    def show_case(self, state: TriageSnapshot, row_id: int, lookup: CaseLookup, reason: str) -> None:
        if self.tabs.currentIndex() == PREDICTION_TAB:
            self.tabs.setCurrentIndex(0)
        self._clear_content()
        batch, self._must_not_miss = state.get_row_batch(row_id), state.must_not_miss
        self.id_label.setText(truncate_middle(batch.table.external_ids.loc[row_id]))
        self.reason.setText(reason)
        no_model_text = self.tr("There is no model to find them.")
        self.similar_table.placeholder = no_model_text if state.has_past_cases else NO_PAST_CASES_MESSAGE
        if version := batch.version:
            features = batch.frame.loc[[row_id]].reindex(columns=version.columns)
            self._map_chart.show_chart(charts.plot_ball_map(version, features))
        self._card_runner.start(lambda _: build_case_card(state, row_id, lookup), self._show_card, self._show_error)

    def _show_error(self, error: object) -> None:
        self.reason.setText(str(error))

    def _clear_content(self) -> None:
        """Clear the previous case, so that none of its data appears beside the next case's ID."""
        self.card = None
        for label in (self._summary, self.details, self.notes, self.prediction, self.terms):
            label.setText(" ")
        self._effects_chart.show_chart(None)
        self._map_chart.show_chart(None)
        for table in (self.value_table, self.similar_table):
            table.set_frame(pd.DataFrame())

    def _show_card(self, card: CaseCard) -> None:
        self.card, colors = card, get_outcome_colors(card.class_labels, self._must_not_miss)
        self._delegate.scales, self._delegate.colors = card.scales, colors
        self.value_table.set_frame(card.values)
        for column, width in ((2, 90), (SCALE_COLUMN, SCALE_WIDTH)):  # Keeps the scales from shifting between cases.
            self.value_table.setColumnWidth(column, max(width, self.value_table.columnWidth(column)))
        self.similar_table.set_frame(card.similar_cases)
        legend = format_legend(card.class_labels, colors)
        self._legend.setText(self.tr("● This case. Usual ranges, from the top: {}").format(legend))
        texts = {self.prediction: card.prediction, self.terms: card.word_evidence, self._summary: card.summary}
        for label, text in (texts | {self.details: card.details, self.notes: card.notes_html}).items():
            label.setText(text)
            label.setVisible(bool(text))
        line_count = NOTE_LINE_COUNT if card.notes_html else 1
        self._notes_area.setFixedHeight(line_count * self.fontMetrics().lineSpacing() + 10)
        self._notes_area.setVisible(bool(card.notes_html or card.details))
        if len(card.contributions):
            chart = bars.plot_effects(card.contributions, self.tr("against this guess"), self.tr("for this guess"))
            self._effects_chart.show_chart(chart)
