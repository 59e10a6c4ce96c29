"""The dialog that breaks a tie for the last places."""

from enum import Enum, auto

from PySide6.QtCore import QObject

from triway.project.selection.rounds import overrides
from triway.project.selection.snapshot import SelectionSnapshot
from triway.selection import Round
from triway.selection.ties import get_tied_candidates
from triway.views.selection import notices
from triway_desktop.steps.context import Action, bind_arguments
from triway_desktop.steps.step import Step
from triway_desktop.widgets.choices import CheckBoxList, ComboBox, to_options
from triway_desktop.widgets.controls import make_field


class TieBreakMethod(Enum):
    LOTTERY = auto()
    CRITERION = auto()
    MANUAL = auto()


class TieBreakDialog(QObject):
    def __init__(self, step: Step[SelectionSnapshot], round_: Round) -> None:
        super().__init__()
        self._tied_ids = get_tied_candidates(round_)
        methods = {
            TieBreakMethod.LOTTERY: self.tr("By a recorded lottery"),
            TieBreakMethod.CRITERION: self.tr("By one criterion"),
            TieBreakMethod.MANUAL: self.tr("By hand"),
        }
        self._method = ComboBox(methods, self._show_method_fields)
        self._criterion = ComboBox(to_options(criterion.name for criterion in round_.criteria))
        self._winners, self._reason = CheckBoxList(step.state.get_display_names(self._tied_ids)), make_field()
        fields = {
            self.tr("Settle it"): self._method,
            self.tr("Criterion"): self._criterion,
            self.tr("Who gets a place"): self._winners,
            self.tr("Reason"): self._reason,
        }
        text = notices.format_tie_notice(round_)
        self._form = step.open_form(self.tr("Settle the tie"), text, fields, self.tr("Settle"), self._create_action)
        self.setParent(self._form)
        self._show_method_fields(self._method.value)

    def _show_method_fields(self, method: TieBreakMethod) -> None:
        is_manual, is_criterion = method is TieBreakMethod.MANUAL, method is TieBreakMethod.CRITERION
        self._form.show_fields({self._criterion: is_criterion, self._winners: is_manual, self._reason: is_manual})

    def _create_action(self) -> Action[SelectionSnapshot, None]:
        if self._method.value is TieBreakMethod.LOTTERY:
            return overrides.break_tie_by_lottery
        if self._method.value is TieBreakMethod.CRITERION:
            return bind_arguments(overrides.break_tie_by_criterion, self._criterion.value)
        winners = self._tied_ids[self._winners.checked_indices].tolist()
        return bind_arguments(overrides.break_tie_manually, winners, self._reason.text())
