"""The dialog in which the user rules on disputed requirements."""

from triway.project.selection.rounds.rulings import record_rulings
from triway.project.selection.snapshot import SelectionSnapshot
from triway.views.selection.consequences import describe_disputes
from triway_desktop.steps.context import Action, bind_arguments
from triway_desktop.steps.step import StepCommands
from triway_desktop.widgets.choices import CheckBoxList
from triway_desktop.widgets.controls import make_field


class RequirementCommands(StepCommands[SelectionSnapshot]):
    def ask_rulings(self) -> None:
        self._step.context.run_query(self.tr("Loading…"), lambda state, _: describe_disputes(state), self._open_form)

    def _open_form(self, descriptions: dict[int, str]) -> None:
        def create_action() -> Action[SelectionSnapshot, None]:
            checked = set(candidates.checked_indices)
            is_met = {candidate_id: index in checked for index, candidate_id in enumerate(descriptions)}
            return bind_arguments(record_rulings, is_met, reason.text())

        candidates, reason = CheckBoxList(descriptions.values()), make_field()
        text = self.tr(
            "Their average falls short, but an assessor passed them, or they pass once harsh marking is allowed for. "
            "Or their score is only a limit, such as <5, which may or may not meet it. "
            "Those whom you tick are ranked with everyone else. The others are rejected."
        )
        fields = {self.tr("Meets it"): candidates, self.tr("Reason"): reason}
        form = self._step.open_form(
            self.tr("Who meets the requirement?"), text, fields, self.tr("Record"), create_action
        )
        form.resize(form.width() * 3 // 2, form.height())
