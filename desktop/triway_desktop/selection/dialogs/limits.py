"""The dialogs for the limits on acceptance: a budget, reserved places and fixed thresholds."""

from collections.abc import Callable
from dataclasses import astuple

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QWidget

from triway.common.number_format import format_for_editing, format_invariant
from triway.project.selection import settings
from triway.project.selection.snapshot import SelectionSnapshot
from triway.selection import Losses, Rules
from triway.tables import parse_number
from triway_desktop.steps.context import Action, bind_arguments
from triway_desktop.steps.step import StepCommands
from triway_desktop.widgets.choices import ComboBox, to_options
from triway_desktop.widgets.controls import make_field, make_spin_box
from triway_desktop.widgets.dialogs import Form

MAX_CATEGORY_COUNT = 50


class LimitCommands(StepCommands[SelectionSnapshot]):
    def edit_budget(self) -> None:
        state = self._step.state
        budget_field = make_field(format_for_editing(state.rules.budget), self.tr("No budget"))
        cost_options = {None: self.tr("Choose…")} | to_options(map(str, state.table.frame.select_dtypes("number")))
        cost_box = ComboBox(cost_options, value=state.rules.cost)
        score_field = make_field(format_for_editing(state.rules.min_score), self.tr("None"))

        def create_action() -> Action[SelectionSnapshot, None]:
            texts = budget_field.text().strip(), score_field.text().strip()
            budget, min_score = (parse_number(text) if text else None for text in texts)
            return bind_arguments(settings.update_setup, state.setup.with_budget(budget, cost_box.value, min_score))

        text = self.tr("Candidates are funded in rank order. One who costs more than is left is passed over.")
        if state.rules.stops_funding:
            text = self.tr(
                "Candidates are funded in rank order, until one costs more than is left. To pass over them and go on, "
                "give the lowest overall score that deserves funding."
            )
        fields = {self.tr("Budget"): budget_field, self.tr("Each one's cost is in"): cost_box}
        fields[self.tr("Minimum score, from 0 to 1")] = score_field
        self._step.open_form(self.tr("Budget"), text, fields, self.tr("Apply"), create_action)

    def edit_reserves(self) -> None:
        state = self._step.state
        frame, reserves = state.table.frame, state.rules.reserves

        def show_values(_: object = None) -> None:
            cells = frame[column.value].value_counts().index[:MAX_CATEGORY_COUNT] if column.value else ()
            texts = [format_invariant(cell) if isinstance(cell, float) else str(cell) for cell in cells]
            value.set_options(to_options(texts))

        def create_action() -> Action[SelectionSnapshot, None]:
            return bind_arguments(settings.set_reserve, column.value, value.value, count_spin.value())

        names = [name for name in frame.columns if 2 <= frame[name].head(5000).nunique() <= MAX_CATEGORY_COUNT]
        column, value = ComboBox(to_options(names), show_values), ComboBox()
        count_spin = make_spin_box(0, state.candidate_count, minimum_text=self.tr("None"))
        show_values()
        lines = [self.tr("No score is changed, and the report says who got in by one. Choose None to remove one.")]
        lines += [self.tr("Now: at least {} where {}.").format(reserve.count, reserve) for reserve in reserves]
        fields = {self.tr("At least"): count_spin, self.tr("Where"): column, self.tr("Is"): value}
        self._step.open_form(self.tr("Reserved places"), "\n".join(lines), fields, self.tr("Apply"), create_action)


class ThresholdsDialog(QObject):
    """Calls `save` with the changed fields of `rules` as keyword arguments."""

    def __init__(self, parent: QWidget, rules: Rules, save: Callable[..., object]) -> None:
        super().__init__()
        self._save = save
        modes = {False: self.tr("What each decision costs"), True: self.tr("Two overall scores, from 0 to 1")}
        self._mode_box = ComboBox(modes, self._show_mode_fields, value=rules.thresholds is not None)
        thresholds = rules.thresholds or (rules.losses.alpha, rules.losses.beta)
        self._threshold_fields = [make_field(format_for_editing(round(threshold, 4))) for threshold in thresholds]
        self._loss_fields = [make_field(format_for_editing(loss)) for loss in astuple(rules.losses)]
        labels = (
            self.tr("Set them by"),
            self.tr("Accept from"),
            self.tr("Reject up to"),
            self.tr("Accepting a good candidate"),
            self.tr("Deferring a good candidate"),
            self.tr("Rejecting a good candidate"),
            self.tr("Accepting a weak candidate"),
            self.tr("Deferring a weak candidate"),
            self.tr("Rejecting a weak candidate"),
        )
        fields = dict(zip(labels, (self._mode_box, *self._threshold_fields, *self._loss_fields), strict=True))
        text = self.tr("Every round but the last accepts and rejects at the same two overall scores.")
        self._form = Form(parent, self.tr("Thresholds"), text, fields, self.tr("Apply"), self._on_submit)
        self.setParent(self._form)
        self._show_mode_fields(self._mode_box.value)

    def _show_mode_fields(self, is_direct: bool) -> None:
        self._form.show_fields(dict.fromkeys(self._threshold_fields, is_direct))
        self._form.show_fields(dict.fromkeys(self._loss_fields, not is_direct))

    def _on_submit(self, form: Form) -> None:
        if self._mode_box.value:
            self._save(thresholds=tuple(parse_number(field.text()) for field in self._threshold_fields))
        else:
            self._save(thresholds=None, losses=Losses(*(parse_number(field.text()) for field in self._loss_fields)))
        form.accept()
