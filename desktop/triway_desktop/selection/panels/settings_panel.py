"""The panel for selection settings that apply to all criteria."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from PySide6.QtWidgets import QCheckBox, QSpinBox, QWidget

from triway.common.number_format import format_number
from triway.project.selection import settings
from triway.project.selection.snapshot import SelectionSnapshot
from triway.selection import CombineMode, Imputation, Method
from triway_desktop.selection.dialogs.limits import LimitCommands, ThresholdsDialog
from triway_desktop.steps.context import Action, Context, bind_arguments
from triway_desktop.widgets.choices import ComboBox
from triway_desktop.widgets.controls import make_button, make_label, make_spin_box, set_value_silently
from triway_desktop.widgets.layouts import STRETCH, add_field, make_column, make_form, make_row

MAX_OFFERED_ROUNDS = 8


class SettingsPanel(QWidget):
    """Edits the rules through `apply_change`, which runs an action that may fail and then redisplays the setup."""

    def __init__(
        self,
        context: Context[SelectionSnapshot],
        apply_change: Callable[[Action[SelectionSnapshot, object]], object],
        limits: LimitCommands,
    ) -> None:
        super().__init__()
        self._context, self._apply_change, state = context, apply_change, context.state
        max_count, max_rounds = state.candidate_count, max(MAX_OFFERED_ROUNDS, state.rules.rounds or 0)
        self.places = make_spin_box(0, max_count, lambda places: self._set_rules(places=places or None), "?")
        self._limits_label = make_label(role="muted")
        budget_button = make_button(self.tr("Budget…"), limits.edit_budget)
        limit_buttons = make_row(budget_button, make_button(self.tr("Reserve…"), limits.edit_reserves), spacing=6)
        self.accept_from = make_spin_box(
            0, MAX_OFFERED_ROUNDS, lambda number: self._set_rules(accept_from=number or None), self.tr("Auto")
        )
        self.rounds = make_spin_box(0, max_rounds, self._set_rounds, self.tr("As needed"))
        self.capacities = [make_spin_box(0, max_count, lambda _: self._set_capacity()) for _ in range(1, max_rounds)]
        self._counts_form = make_form({self.tr("Places to fill"): self.places, self.tr("Rounds"): self.rounds})
        for number, spin_box in enumerate(self.capacities, 2):
            add_field(self._counts_form, self.tr("Reassess in round {}").format(number), spin_box)
        add_field(self._counts_form, self.tr("Accept from round"), self.accept_from)
        combine_options = {
            CombineMode.REPLACE: self.tr("Replaces the old one"),
            CombineMode.AVERAGE: self.tr("Is averaged with the old"),
        }
        blank_options = {
            Imputation.ASK: self.tr("Must be filled in"),
            Imputation.WORST: self.tr("Counts as the worst score"),
            Imputation.MEDIAN: self.tr("Counts as the middle score"),
        }
        method_options = {
            Method.PLANNED: self.tr("To fit my rounds (recommended)"),
            Method.PUBLISHED: self.tr("At the largest gaps (as published)"),
            Method.LOSSES: self.tr("At fixed thresholds"),
        }
        self.combine = ComboBox(combine_options, lambda combine: self._set_rules(combine=combine))
        self.blanks = ComboBox(blank_options, lambda blanks: self._set_rules(blanks=blanks))
        self.method = ComboBox(method_options, self._set_method)
        self._thresholds_button = make_button(self.tr("Thresholds…"), self._edit_thresholds)
        self.blind_checkbox = QCheckBox(self.tr("Blind mode: hide identities"))
        self.blind_checkbox.clicked.connect(self._set_blind)
        labels = self.tr("A new score"), self.tr("A blank score"), self.tr("Cut each round")
        rules_form = make_form(dict(zip(labels, (self.combine, self.blanks, self.method), strict=True)), stacked=True)
        plan = make_label(self.tr("Plan"), "heading"), self._counts_form, limit_buttons, self._limits_label
        self.setLayout(make_column(*plan, rules_form, self._thresholds_button, self.blind_checkbox, STRETCH))

    def _set_rules(self, **changes: Any) -> None:
        setup = self._context.state.setup
        self._apply_change(lambda project: settings.update_setup(project, setup.with_rules(**changes)))

    def _set_blind(self, is_blind: bool) -> None:
        self._apply_change(bind_arguments(settings.update_setup, replace(self._context.state.setup, is_blind=is_blind)))

    def _edit_thresholds(self) -> None:
        def save_rules(**changes: Any) -> None:
            replace(self._context.state.rules, **changes)  # Validates `changes`, so that the dialog shows any error.
            self._set_rules(**changes)

        ThresholdsDialog(self, self._context.state.rules, save_rules)

    def _set_method(self, method: Method) -> None:
        self._apply_change(bind_arguments(settings.set_method, method))

    def _set_rounds(self, round_count: int) -> None:
        self._apply_change(bind_arguments(settings.set_round_count, round_count or None))

    def _set_capacity(self) -> None:
        later_round_count = len(self._context.state.capacities)
        self._set_rules(capacity=tuple(spin_box.value() for spin_box in self.capacities[:later_round_count]))

    def show_setup(self) -> None:
        rules, has_places = self._context.state.rules, self._context.state.setup.has_places
        self.places.setSpecialValueText(self.tr("Any") if rules.budget else "?")
        limits = [self.tr("At least {} where {}.").format(reserve.count, reserve) for reserve in rules.reserves]
        limits += [self.tr("Budget: {}.").format(format_number(rules.budget, ",.10g"))] if rules.budget else []
        self._limits_label.setText(" ".join(limits))
        self._limits_label.setVisible(bool(limits))
        self.rounds.setSpecialValueText(self.tr("As needed") if rules.method is Method.PUBLISHED else "")
        values: dict[QSpinBox, int] = {
            self.places: (rules.places or 0) * has_places,
            self.rounds: rules.last_round or 0,
            self.accept_from: 0 if rules.accept_from is None else rules.first_acceptance_round,
        }
        capacities = self._context.state.capacities if rules.method is Method.PLANNED and has_places else ()
        for spin_box, value in (values | dict(zip(self.capacities, capacities, strict=False))).items():
            set_value_silently(spin_box, value)
        self.rounds.setMinimum(0 if rules.method is Method.PUBLISHED else 1)
        for index, spin_box in enumerate(self.capacities):
            self._counts_form.setRowVisible(spin_box, index < len(capacities))
        self.combine.value, self.blanks.value, self.method.value = rules.combine, rules.blanks, rules.method
        self.method.setEnabled(not self._context.state.standing.rounds)
        self._thresholds_button.setVisible(rules.method is Method.LOSSES)
        self.blind_checkbox.setChecked(self._context.state.setup.is_blind)
