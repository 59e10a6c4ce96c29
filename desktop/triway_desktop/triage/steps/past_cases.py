"""The step that selects the outcome and the feature columns, and starts training."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from typing import Any

import pandas as pd

from triway.charts import triage as charts
from triway.common.frames import concat_columns
from triway.common.number_format import format_number
from triway.common.text_format import format_quoted_list
from triway.project.triage.configuration import add_merges, are_outcomes_coded, protect_outcome, select_outcome
from triway.project.triage.models import learning, lifecycle
from triway.project.triage.models.training_labels import collect_training_labels
from triway.project.triage.snapshot import TriageSnapshot
from triway.schema import ColumnRole
from triway.tables import ColumnType, propose_merges
from triway.triage.data_checks import MAX_CLASS_COUNT, describe_duplicates
from triway.triage.setup import Setting, TriageSetup
from triway.views.schema import CAVEAT_MESSAGES
from triway_desktop.steps.context import Context, StepKey, bind_arguments
from triway_desktop.steps.step import Step
from triway_desktop.tasks import LatestTaskRunner
from triway_desktop.triage.dialogs.setup import UNANSWERED, SetupCommands
from triway_desktop.widgets.chart import ChartView
from triway_desktop.widgets.checklist import Cell, Checklist
from triway_desktop.widgets.choices import ComboBox, to_options
from triway_desktop.widgets.controls import make_button, make_label
from triway_desktop.widgets.layouts import STRETCH, make_column, make_form, make_row, make_side_card

LEARN_COLUMN = 1


@dataclass(frozen=True)
class PastCaseChecks:
    missing_rates: pd.Series[float]
    class_counts: pd.Series[int]
    duplicates: str


def _check_past_cases(state: TriageSnapshot) -> PastCaseChecks | None:
    if not state.has_past_cases:
        return None
    frame, setup = state.table.frame, state.setup
    if not setup.outcome:
        return PastCaseChecks(frame.isna().mean(), pd.Series(dtype=int), "")
    if setup.outcome_names:
        counts = collect_training_labels(state)["outcome"].value_counts().reindex(state.outcome_names, fill_value=0)
        return PastCaseChecks(frame.isna().mean(), counts, "")
    outcomes = setup.get_outcomes(frame)
    values = concat_columns(state.table.rows[["name"]], frame.drop(columns=setup.outcome, errors="ignore"))
    duplicates = describe_duplicates(values[~state.table.rows["erased"]], outcomes)
    return PastCaseChecks(frame.isna().mean(), outcomes.value_counts(), duplicates)


class PastCasesStep(Step[TriageSnapshot]):
    key = StepKey.PAST_CASES

    def __init__(self, context: Context[TriageSnapshot]) -> None:
        super().__init__(context)
        self.help_label.setText(
            self.tr("Choose the outcome, and learn only from what is known at the time a case is decided.")
        )
        self._checks: PastCaseChecks | None = None
        self._preloader = LatestTaskRunner(self)  # The classifier loads while the user looks over the columns.
        headers = [self.tr("Column"), self.tr("Learn from"), self.tr("Subgroup"), self.tr("Blank"), self.tr("Check")]
        self.columns = Checklist(self.tr("Columns"), headers, self._on_column_toggled)
        self.outcome_box = ComboBox(on_select=self._on_outcome_selected)
        self._questions, self.must_not_miss_box = SetupCommands(self), ComboBox(on_select=self._on_protection_selected)
        self.patient_box = ComboBox(
            on_select=lambda name: self._save_setup(lambda: self.state.setup.with_patient(name))
        )
        self.date_box = ComboBox(on_select=lambda name: self._save_setup(lambda: self.state.setup.with_date(name)))
        self.method_box = ComboBox(
            on_select=lambda name: self._save_setup(lambda: replace(self.state.setup, method=name))
        )
        self.setting_box = ComboBox(on_select=self._on_setting_selected)
        self._balance_chart, self.summary = ChartView(self.tr("Outcomes of the past cases"), 130), make_label()
        fields = {
            self.tr("The cases are"): self.setting_box,
            self.tr("Outcome column"): self.outcome_box,
            self.tr("The outcome that must not be missed"): self.must_not_miss_box,
            self.tr("Patient column, if one has several rows"): self.patient_box,
            self.tr("Date column, to test on the latest cases"): self.date_box,
            self.tr("Method"): self.method_box,
        }
        self._side_card = make_side_card(make_column(make_form(fields, stacked=True), (self._balance_chart, 1)), 330)
        self._merge_button = make_button(self.tr("Merge outcomes…"), lambda: self._questions.ask_merge(self._outcomes))
        self._name_button = make_button(
            self.tr("Name the codes…"), lambda: self._questions.ask_protected_outcome(self._outcomes)
        )
        self._no_outcomes_button = make_button(self.tr("We have no past outcomes…"), self._questions.ask_outcome_names)
        self.next_button = make_button("", self._train_model, "primary")
        self.build_layout(
            (make_row((make_column((self.columns, 1), self.summary), 1), self._side_card), 1),
            footer=(self._merge_button, self._name_button, self._no_outcomes_button, STRETCH, self.next_button),
        )

    @property
    def _outcomes(self) -> list[str]:
        return list(self._checks.class_counts.index[:MAX_CLASS_COUNT]) if self._checks else []

    def create_loader(self) -> Callable[[TriageSnapshot], PastCaseChecks | None]:
        return _check_past_cases

    def render_data(self, data: PastCaseChecks | None) -> None:
        self._checks = data
        self.next_button.setText(self.tr("Train a new version") if self.state.versions else self.tr("Train"))
        self._no_outcomes_button.setVisible(not self.state.can_run_batches)
        self._name_button.setVisible(bool(self._outcomes) and are_outcomes_coded(self._outcomes))
        if data is None:
            for widget in (self.columns, self._side_card, self._merge_button, self.next_button):
                widget.setEnabled(False)
            self.banner.show_info(lifecycle.NO_PAST_CASES_MESSAGE)
            return
        self._show_setup(data)
        self._preloader.start(lambda _: import_module("triway.triage.training"), lambda _: None)
        counts, row_count = data.class_counts, len(self.state.table.frame)
        self._balance_chart.show_chart(
            charts.plot_class_balance(list(counts.index), counts.tolist()) if counts.sum() else None,
            self.tr("No outcome is known yet.") if len(counts) else self.tr("Choose the outcome column."),
        )
        summary = [self.tr("{} past cases.").format(format_number(row_count))]
        if 0 < counts.sum() < row_count and self.state.past_table:
            summary.append(
                self.tr("With no outcome, and so not learned from: {}.").format(format_number(row_count - counts.sum()))
            )
        self.summary.setText(" ".join([*summary, data.duplicates]))
        setup = self.state.setup
        if late_columns := setup.schema.get_columns(ColumnRole.KNOWN_AFTERWARDS):
            text = self.tr(
                "Left out, as they may only be known afterwards: {}. Tick any that is known when a case arrives."
            )
            self.banner.show_info(text.format(format_quoted_list(late_columns)))
        if merges := propose_merges(list(counts.index)) if len(counts) <= MAX_CLASS_COUNT else {}:
            pairs = ", ".join(self.tr("“{}” may mean “{}”").format(*pair) for pair in merges.items())
            self.banner.show_warning(f"{pairs}.", {self.tr("Count them as one"): partial(self._merge_outcomes, merges)})

    def _show_setup(self, checks: PastCaseChecks) -> None:
        setup, names, none_option = self.state.setup, list(self.state.table.frame.columns), {"": self.tr("None")}
        date_columns = [name for name in names if self.state.table.layout.column_types[name] is not ColumnType.TEXT]
        placeholder = (
            {} if setup.outcome in names else {"": self.tr("None") if setup.outcome_names else self.tr("Choose…")}
        )
        self.outcome_box.set_options(placeholder | to_options(names), setup.outcome)
        self.outcome_box.setEnabled(not setup.outcome_names)
        protected = (setup.must_not_miss or None) if setup.is_protection_chosen else UNANSWERED
        self.must_not_miss_box.set_options(self._questions.get_protection_options(self._outcomes), protected)
        self.setting_box.set_options(self._questions.get_setting_options(), setup.setting)
        self.patient_box.set_options(none_option | to_options(names), setup.patient)
        self.date_box.set_options(none_option | to_options(date_columns), setup.date)
        self.method_box.set_options(
            {"committee": self.tr("Recommended"), "published": self.tr("As published, for comparison")}, setup.method
        )
        role_notes = {
            setup.patient: self.tr("The patient column."),
            setup.date: self.tr("The date column."),
            setup.outcome: self.tr("The outcome."),
        }

        def get_cells(name: str) -> tuple[Cell, ...]:
            missing = format_number(checks.missing_rates[name], ".1%") if checks.missing_rates[name] else ""
            if name in role_notes:
                return name, "", "", missing, role_notes[name]
            is_protected = name in setup.usable_protected and not setup.is_clinical
            note = self.tr("A protected characteristic.") if is_protected else CAVEAT_MESSAGES[columns[name].caveat]
            return name, name in setup.features, name in setup.subgroups, missing, note

        columns = setup.schema.by_name
        self.columns.set_rows(
            {name: get_cells(name) for name in sorted(names, key=lambda name: not columns[name].caveat)}
        )

    def _save_setup(self, create_setup: Callable[[], TriageSetup]) -> None:
        """Store the result of `create_setup`, which is called inside the action so that its `InputError` is shown."""
        self.try_action(lambda project: lifecycle.update_setup(project, create_setup()))
        if self._checks:
            self._show_setup(self._checks)

    def _on_protection_selected(self, outcome: Any) -> None:
        if outcome is not UNANSWERED:
            self.try_action(bind_arguments(lifecycle.update_setup, protect_outcome(self.state.setup, outcome)))
        if self._checks:
            self._show_setup(self._checks)

    def _on_setting_selected(self, setting: Setting | None) -> None:
        if setting:
            self.try_action(bind_arguments(lifecycle.select_setting, setting))
        if self._checks:
            self._show_setup(self._checks)

    def _on_column_toggled(self, name: str, column: int, is_checked: bool) -> None:
        setup = self.state.setup
        if column == LEARN_COLUMN:
            self._save_setup(lambda: setup.with_feature(name, is_learned=is_checked))
        else:
            others = tuple(other for other in setup.subgroups if other != name)
            self._save_setup(lambda: replace(setup, subgroups=(*others, name) if is_checked else others))

    def _on_outcome_selected(self, outcome: str) -> None:
        state = self.state
        self.outcome_box.value = state.setup.outcome
        if outcome:
            self.run_action(
                self.tr("Checking the columns…"),
                lambda project, _: lifecycle.update_setup(
                    project, select_outcome(state.setup, state.table.frame, outcome)
                ),
            )

    def _merge_outcomes(self, merges: dict[str, str]) -> None:
        setup = self.state.setup
        self.run_action(
            self.tr("Saving…"), lambda project, _: lifecycle.update_setup(project, add_merges(setup, merges))
        )

    def _train_model(self) -> None:
        def on_trained() -> None:
            self.context.go_to_step(
                StepKey.VERSIONS if lifecycle.find_pending_version(self.state) else StepKey.VALIDATION
            )

        if len(self._outcomes) > 1 and not self.state.setup.is_protection_chosen:
            self._questions.ask_protected_outcome(self._outcomes, on_done=partial(self.refresh, self._train_model))
        elif len(self._outcomes) > 1 and lifecycle.needs_setting(self.state):
            self._questions.ask_setting(on_done=partial(self.refresh, self._train_model))
        else:
            self.run_action(self.tr("Learning from the past cases…"), learning.train_version, on_trained)
