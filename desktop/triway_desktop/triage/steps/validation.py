"""The step that shows the model's held-out performance and sets the operating point."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import pandas as pd

from triway.charts import triage as charts
from triway.project.triage.models import learning, lifecycle
from triway.project.triage.snapshot import TriageSnapshot
from triway.triage import discrimination
from triway.triage.policy import Policy
from triway.views.triage import subgroups, validation
from triway.views.triage.attention import MODEL_NOTICE_TYPES, Notice, NoticeType, collect_notices
from triway.views.triage.settings import format_policy
from triway_desktop.steps.context import Context, StepKey, bind_arguments
from triway_desktop.steps.step import Step
from triway_desktop.triage.panels.notices import NoticePanel
from triway_desktop.triage.panels.operating_point import OperatingPointPanel
from triway_desktop.widgets.chart import ChartView
from triway_desktop.widgets.controls import make_button, make_label
from triway_desktop.widgets.layouts import STRETCH, Pages, make_card, make_column, make_row, make_scroll_area, make_tabs
from triway_desktop.widgets.table import TableView
from triway_desktop.widgets.tiles import PropertyList


class ValidationTables(NamedTuple):
    measures: pd.DataFrame
    confusion: pd.DataFrame
    subgroups: pd.DataFrame
    columns: pd.DataFrame
    suspects: pd.DataFrame
    stress: pd.DataFrame


class ValidationData(NamedTuple):
    tables: ValidationTables
    curve: pd.DataFrame
    probability_metrics: dict[str, str]
    notices: list[Notice]


def _collect_model_notices(state: TriageSnapshot) -> list[Notice]:
    types = NoticeType.PROTECTION, NoticeType.TOO_RARE, NoticeType.FEATURE_AVAILABILITY, NoticeType.VERSION_PENDING
    return collect_notices(state, (*types, *MODEL_NOTICE_TYPES))


def _load_data(state: TriageSnapshot) -> ValidationData | None:
    if not (version := state.active_version):
        return None
    policy, results = state.setup.policy, state.evaluate_version(version)
    tables = ValidationTables(
        validation.build_metrics_table(version, results, policy.costs),
        validation.build_confusion_table(version, results),
        subgroups.build_subgroup_table(state, version, results),
        validation.build_column_table(version),
        validation.build_suspect_label_table(state, version),
        validation.build_stress_table(version),
    )
    curve = version.validation.compute_tradeoff_curve(state.build_rule(version))
    metrics = validation.format_probability_metrics(version, results)
    return ValidationData(tables, curve, metrics, _collect_model_notices(state))


class ValidationStep(Step[TriageSnapshot]):
    key = StepKey.VALIDATION

    def __init__(self, context: Context[TriageSnapshot]) -> None:
        super().__init__(context, _load_data)
        self.set_help(self.tr("What to expect of the model, and how many cases to review."))
        self.headline, self.counts, self._note = make_label(role="heading"), PropertyList(), make_label(role="muted")
        self.operating_point = OperatingPointPanel(self._show_policy, self._save_policy)
        self._icon_array = ChartView(self.tr("What becomes of 100 cases"))
        self._trade_off_chart = ChartView(self.tr("Missed cases against review load"), 190)
        self._calibration = ChartView(self.tr("Calibration"), 190)
        self._map_chart = ChartView(self.tr("Map of the balls"))
        self.measures = TableView(self.tr("Measures"))
        self._confusion = TableView(self.tr("Decisions against the truth"))
        placeholder = self.tr("Tick a column as Subgroup at Past cases to compare groups here.")
        self._subgroups = TableView(self.tr("Subgroups"), placeholder)
        self._columns = TableView(self.tr("Columns"))
        self._suspects = TableView(self.tr("Doubtful past outcomes"), self.tr("No recorded outcome looks wrong."))
        placeholder = self.tr("Not run yet. It trains four more models, so it takes a while.")
        self.stress_table = TableView(self.tr("Stress test"), placeholder)
        self._model_card, self.probabilities, self._notice_panel = PropertyList(), PropertyList(), NoticePanel(self)
        self._decision_curve, self._weakness = ChartView(self.tr("Decision curve"), 190), make_label(role="strong")
        self._trade_off = pd.DataFrame()
        stress_label = make_label(self.tr("How would the model fare had some past outcomes been recorded wrongly?"))
        run_stress_test = partial(self.run_action, self.tr("Stress-testing…"), learning.run_stress_test)
        stress_row = make_row((stress_label, 1), make_button(self.tr("Run the stress test"), run_stress_test))
        self.measures.setMinimumHeight(self.fontMetrics().height() * 7)
        overview = make_column(self.headline, self._weakness, (self._icon_array, 1), self.operating_point, self.counts)
        error_row = make_row((self._confusion, 1), (make_card(self._trade_off_chart), 1))
        probability_charts = make_row((make_card(self._calibration), 1), (make_card(self._decision_curve), 1))
        suspects_label = make_label(self.tr("Past cases whose recorded outcome is worth checking:"))
        suspects = make_column(suspects_label, (self._suspects, 1))
        self._bounds_button = make_button(
            self.tr("Bound in subgroups…"), self._notice_panel.setup_commands.ask_subgroup_bounds
        )
        pages: Pages = {
            self.tr("What to expect"): make_card(make_scroll_area(overview)),
            self.tr("Measures"): make_scroll_area(make_column((self.measures, 2), self._note, (error_row, 5))),
            self.tr("Chances"): make_scroll_area(make_column(self.probabilities, (probability_charts, 1))),
            self.tr("Subgroups"): make_column((self._subgroups, 1), make_row(STRETCH, self._bounds_button)),
            self.tr("Columns and map"): make_row((self._columns, 1), (make_card(self._map_chart), 1)),
            self.tr("Wrong outcomes"): make_row((make_column(stress_row, (self.stress_table, 1)), 2), (suspects, 1)),
            self.tr("Model card"): make_card(make_scroll_area(make_column(self._model_card, STRETCH))),
        }
        self.tabs = make_tabs(self.tr("Validation"), pages)
        self.tabs.currentChanged.connect(lambda index: self.refresh() if index else None)
        self.next_button = make_button(self.tr("Go to new cases"), self._on_next, "primary")
        self.build_layout(self._notice_panel, (self.tabs, 1), footer=(STRETCH, self.next_button))

    def render_data(self, data: ValidationData | None) -> None:
        if not data:
            text = self.tr("Train one, and it is tested on past cases that it did not see.")
            next_step = StepKey.VERSIONS if self.state.can_run_batches else StepKey.PAST_CASES
            self.show_empty_state(self.tr("No model in use yet"), text, next_step)
            return
        version, policy = self.state.required_version, self.state.setup.policy
        self.title_label.setText(self.tr("Validation of version {}").format(version.number))
        split = validation.format_validation_split(version)
        self.set_help(self.tr("Measured on past cases that were held out from learning: {}.").format(split))
        tables = self.measures, self._confusion, self._subgroups, self._columns, self._suspects, self.stress_table
        for table, frame in zip(tables, data.tables, strict=True):
            table.set_frame(frame, validation.PERCENT_COLUMNS)
        results, self._trade_off = self.state.evaluate_version(version), data.curve
        self._notice_panel.set_notices(data.notices)
        self._bounds_button.setVisible(bool(version.metadata.groupings))
        self._note.setText(validation.format_metrics_note(self.state, version, results))
        self.probabilities.show_properties(data.probability_metrics)
        self._model_card.show_properties(validation.build_model_card(self.state, version))
        risks = validation.get_held_out_risks(version, results)
        self._calibration.show_chart(charts.plot_calibration(discrimination.compute_calibration_bins(*risks)))
        self._decision_curve.show_chart(charts.plot_decision_curve(discrimination.compute_net_benefit(*risks)))
        self._map_chart.show_chart(charts.plot_ball_map(version))
        self._show_policy(policy)

    def _show_policy(self, policy: Policy) -> None:
        state, version = self.state, self.state.required_version
        results = state.evaluate_version(version, policy)
        self.headline.setText(validation.format_headline(state, version, results))
        self._weakness.setText(validation.format_weakness(results))
        self._weakness.setVisible(bool(self._weakness.text()))
        self.counts.show_properties(validation.summarize_rates(state, version, results))
        self.operating_point.show_policy(policy, format_policy(policy), results.worst_miss_rate.share)
        self._trade_off_chart.show_chart(charts.plot_trade_off(self._trade_off, results))
        self._icon_array.show_chart(charts.plot_icon_array(results))
        if not policy.uses_miss_bound and (note := version.get_operating_point(state.build_rule(version, policy)).note):
            self.banner.show_warning(note)

    def _on_next(self) -> None:
        dialogs = self._notice_panel.setup_commands
        go_to_batches = partial(dialogs.require_sign_off, partial(self.context.go_to_step, StepKey.BATCHES))
        if lifecycle.find_unconfirmed_columns(self.state):
            dialogs.ask_feature_availability(on_done=go_to_batches)
        else:
            go_to_batches()

    def _save_policy(self, policy: Policy) -> None:
        self.try_action(bind_arguments(lifecycle.update_setup, replace(self.state.setup, policy=policy)))
        self._show_policy(self.state.setup.policy)
        self._notice_panel.set_notices(_collect_model_notices(self.state))
