"""Step 1: criteria, the number of places, and a preview of the resulting round."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from triway.charts import selection as charts
from triway.common.errors import InputError
from triway.common.number_format import format_for_editing
from triway.project.selection import settings
from triway.project.selection.defaults import infer_rating_levels
from triway.project.selection.rounds import completeness, proposals, workflow
from triway.project.selection.snapshot import SelectionSnapshot
from triway.schema import ColumnRole
from triway.selection import Criterion, Round
from triway.selection.setup import SelectionSetup
from triway.tables import parse_number
from triway.views.events import format_decision_counts
from triway.views.selection import notices
from triway.views.selection.column_summaries import ColumnSummary, format_direction, summarize_columns
from triway.views.selection.settings import format_constraints
from triway_desktop.selection.dialogs.criterion import CriterionDialog
from triway_desktop.selection.dialogs.late_entrants import LateEntrantImporter
from triway_desktop.selection.dialogs.limits import LimitCommands
from triway_desktop.selection.panels.settings_panel import SettingsPanel
from triway_desktop.steps.context import Action, Context, StepKey, bind_arguments
from triway_desktop.steps.step import Step
from triway_desktop.tasks import LatestTaskRunner
from triway_desktop.widgets.chart import MIN_WIDE_SIZE, ChartView
from triway_desktop.widgets.checklist import Cell, Checklist, EditableCell, HistogramCell
from triway_desktop.widgets.controls import make_button, make_label
from triway_desktop.widgets.layouts import STRETCH, make_card, make_column, make_row, make_side_card

VALUES_COLUMN, HIGHER_COLUMN, LOWER_COLUMN, DEMOGRAPHIC_COLUMN, WEIGHT_COLUMN, RULES_COLUMN = range(1, 7)


class CriteriaStep(Step[SelectionSnapshot]):
    key = StepKey.CRITERIA

    def __init__(self, context: Context[SelectionSnapshot]) -> None:
        super().__init__(context)
        self.help_label.setText(
            self.tr("For each column that counts, tick which way is better. Then say how many places there are.")
        )
        headers = [
            self.tr("Column"),
            self.tr("Its values"),
            self.tr("Higher\nis better"),
            self.tr("Lower\nis better"),
            self.tr("Demographic"),
            self.tr("Weight"),
            self.tr("Counts as"),
        ]
        self.columns = Checklist(self.tr("Criteria"), headers, self._on_cell_changed)
        self.columns.cellDoubleClicked.connect(
            lambda _, column_index: self._edit_criterion() if column_index in (0, RULES_COLUMN) else None
        )
        self.settings_panel, self._preview_runner = (
            SettingsPanel(context, self._apply_change, LimitCommands(self)),
            LatestTaskRunner(self),
        )
        self.preview_label = make_label()
        self._distributions: dict[str, ColumnSummary] = {}
        self._ranking_chart, self._influence_chart = (
            ChartView(self.tr("Ranked scores"), min_render_size=MIN_WIDE_SIZE),
            ChartView(self.tr("Real influence of each criterion")),
        )
        self.next_button = make_button("", self._on_next, "primary")
        side_panel = make_side_card(make_column(self.settings_panel), 280)
        preview = make_card(self.preview_label, (make_row((self._ranking_chart, 3), (self._influence_chart, 2)), 1))
        buttons = (
            make_button(self.tr("Range and requirement…"), self._edit_criterion),
            make_button(self.tr("Add a criterion…"), self._add_criterion),
        )
        self.build_layout(
            (make_row((make_column((self.columns, 4), (preview, 3)), 1), side_panel), 1),
            footer=(
                *buttons,
                make_button(self.tr("Late entrants…"), LateEntrantImporter(self).choose_file),
                STRETCH,
                self.next_button,
            ),
        )

    def create_loader(self) -> Callable[[SelectionSnapshot], object]:
        return lambda state: (state.standing, summarize_columns(state))  # They are slow to work out the first time.

    def render_data(self, data: object = None) -> None:
        state, self._distributions = self.state, summarize_columns(self.state)
        criteria = {criterion.name: criterion for criterion in state.rules.criteria}
        self.columns.set_rows(
            {
                name: self._build_row(name, criteria.get(name))
                for name in dict.fromkeys([*state.table.frame.select_dtypes("number"), *state.table.frame, *criteria])
            }
        )
        self.settings_panel.show_setup()
        self.next_button.setText(
            self.tr("See the results")
            if state.is_finished
            else self.tr("Go to round {}").format(state.current_round_number)
        )
        if state.standing.rounds:
            self._preview_runner.discard()
            self._show_round(
                state.rounds[-1],
                self.tr("Confirmed rounds stay as they are: changes apply from the next one. Round {}: {}."),
            )
        else:
            self._preview_runner.start(
                lambda _: proposals.compute_next_round(state), self._show_round, self._show_preview_error
            )

    def _build_row(self, name: str, criterion: Criterion | None) -> tuple[Cell, ...]:
        """Return the checklist cells for column `name`. `criterion` is None if the column is not scored."""
        distribution = self._distributions.get(name)
        histogram = HistogramCell(distribution.bin_counts, distribution.text) if distribution else ""
        if criterion is None:
            return name, histogram, False, False, name in self.state.setup.demographics, "", ""
        is_lower_better, rules = (
            criterion.lower_is_better,
            [format_direction(criterion, distribution), *format_constraints(criterion)],
        )
        return (
            name,
            histogram,
            not is_lower_better,
            is_lower_better,
            False,
            EditableCell(format_for_editing(criterion.weight)),
            "; ".join(rules),
        )

    def _show_round(self, round_: Round, template: str = "") -> None:
        template = (template or self.tr("Round {} would give: {}.")).format(
            round_.number, format_decision_counts(round_.decision_counts)
        )
        self.preview_label.setText(" ".join([template, *notices.get_round_notices(self.state, round_)]))
        self._ranking_chart.show_chart(
            charts.plot_ranking(round_, self.state.get_labels(pd.RangeIndex(self.state.candidate_count)), show_all=True)
        )
        self._influence_chart.show_chart(charts.plot_influence(round_))
        self._influence_chart.show()

    def _show_preview_error(self, error: InputError) -> None:
        self.preview_label.clear()
        advice = self.tr("Assessors can give them, or you can type them or choose a rule for blanks.")
        self._ranking_chart.show_chart(
            None, f"{error} {advice}" if isinstance(error, completeness.InvalidScoresError) else str(error)
        )
        self._influence_chart.hide()

    def _apply_change(self, action: Action[SelectionSnapshot, object]) -> None:
        self.try_action(action)
        self.render_data()

    def _on_cell_changed(self, name: str, column_index: int, value: Any) -> None:
        try:
            self._apply_change(
                bind_arguments(settings.update_setup, self._build_edited_setup(name, column_index, value))
            )
        except InputError as error:
            self.context.show_error(error)
            self.render_data()

    def _build_edited_setup(self, name: str, column_index: int, value: Any) -> SelectionSetup:
        """Return the setup after setting cell (`name`, `column_index`) to `value`.

        For a column of ratings, open the criterion dialog instead and return the setup unchanged.
        """
        setup = self.state.setup
        if column_index == WEIGHT_COLUMN:
            setup = setup.with_criterion(replace(setup.rules.get_criterion(name), weight=parse_number(value)))
        elif column_index == DEMOGRAPHIC_COLUMN:
            setup = (
                setup.with_role(name, ColumnRole.PROTECTED if value else ColumnRole.DETAIL)
                if name in setup.schema.by_name
                else setup
            )
        elif not value:
            setup = setup.without_criterion(name)
        elif name in (criterion.name for criterion in setup.rules.criteria):
            setup = setup.with_criterion(
                replace(setup.rules.get_criterion(name), lower_is_better=column_index == LOWER_COLUMN)
            )
        else:
            categories, levels = infer_rating_levels(self.state.table.frame[name])
            if not categories:
                return setup.with_criterion(Criterion(name, lower_is_better=column_index == LOWER_COLUMN))
            criterion = Criterion(name, levels=levels[:: -1 if column_index == LOWER_COLUMN else 1])
            CriterionDialog(self, criterion, self._save_criterion, categories)
        return setup

    def _save_criterion(self, criterion: Criterion, guidance: str, *, is_new: bool = False) -> None:
        self.context.run_blocking(bind_arguments(settings.set_criterion, criterion, guidance, is_new=is_new))
        self.render_data()

    def _edit_criterion(self) -> None:
        criteria = {criterion.name: criterion for criterion in self.state.rules.criteria}
        if self.columns.current_key in criteria:
            CriterionDialog(
                self,
                criteria[self.columns.current_key],
                self._save_criterion,
                guidance=self.state.setup.guidance.get(self.columns.current_key, ""),
            )
        else:
            self.banner.show_info(self.tr("First click the row of a criterion that counts."))

    def _add_criterion(self) -> None:
        later_round = settings.propose_later_round(self.state)
        criterion = Criterion(self.tr("Interview") if later_round else self.tr("Quality"), first_round=later_round or 1)
        CriterionDialog(self, criterion, partial(self._save_criterion, is_new=True), is_new=True)

    def _on_next(self) -> None:
        def on_error(error: InputError) -> None:
            if isinstance(error, completeness.InvalidScoresError):
                is_unscored = completeness.has_unscored_criterion(self.state)
                self.context.go_to_step(
                    StepKey.ASSESSORS if is_unscored else StepKey.SCORES, warning="" if is_unscored else str(error)
                )
            else:
                self.context.show_error(error)

        self.next_button.setFocus()  # Commits a number that is still being typed.
        if self.state.standing.rounds:
            self.context.go_to_step(
                StepKey.RESULTS if self.state.is_finished else StepKey.ROUNDS if self.state.proposal else StepKey.SCORES
            )
        else:
            self.context.run_action(
                self.tr("Ranking…"),
                lambda project, _: workflow.propose_round(project),
                lambda _: self.context.go_to_step(StepKey.ROUNDS),
                on_error,
            )
