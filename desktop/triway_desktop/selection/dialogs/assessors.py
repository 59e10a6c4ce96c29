"""Commands that edit the assessors and their review assignments."""

import pandas as pd

from triway.project.selection.assessors import panel, roster
from triway.project.selection.snapshot import SelectionSnapshot
from triway_desktop.steps.context import Action, bind_arguments
from triway_desktop.steps.step import Step, StepCommands
from triway_desktop.widgets.choices import CheckBoxList, ComboBox, to_options
from triway_desktop.widgets.controls import make_field, make_spin_box
from triway_desktop.widgets.table import TableView

MAX_CAPACITY = 1_000_000


class AssessorCommands(StepCommands[SelectionSnapshot]):
    """Acts on the current rows of `assessor_table` (keyed by name) and `candidate_table` (keyed by candidate ID)."""

    def __init__(self, step: Step[SelectionSnapshot], assessor_table: TableView, candidate_table: TableView) -> None:
        super().__init__(step)
        self._assessor_table, self._candidate_table = assessor_table, candidate_table

    def _make_assessor_box(self) -> ComboBox:
        return ComboBox(to_options(roster.get_assessors(self._step.state)), value=self._assessor_table.current_key)

    def add_assessors(self) -> None:
        names = make_field(placeholder=self.tr("With a semicolon between them"))
        capacity = make_spin_box(0, MAX_CAPACITY, minimum_text=self.tr("No limit"))

        def create_action() -> Action[SelectionSnapshot, None]:
            return bind_arguments(panel.set_assessors, dict.fromkeys(names.text().split(";"), capacity.value() or None))

        text = self.tr("You can change each one's capacity later, and say whom they must not review.")
        fields = {self.tr("Names"): names, self.tr("Most reviews each, in a round"): capacity}
        self._step.open_form(self.tr("Add assessors"), text, fields, self.tr("Add"), create_action)

    def change_capacity(self) -> None:
        assessor, capacity = self._make_assessor_box(), make_spin_box(0, MAX_CAPACITY, minimum_text=self.tr("No limit"))
        self._step.open_form(
            self.tr("Change a capacity"),
            self.tr("It applies to what is dealt from now on."),
            {self.tr("Assessor"): assessor, self.tr("Most reviews in a round"): capacity},
            self.tr("Change"),
            lambda: bind_arguments(panel.set_assessors, {assessor.value or "": capacity.value() or None}),
        )

    def deactivate_assessor(self) -> None:
        assessor = self._make_assessor_box()
        self._step.open_form(
            self.tr("Someone dropped out"),
            self.tr("The marks that they gave stay. Their other candidates are dealt to the rest."),
            {self.tr("Assessor"): assessor},
            self.tr("Deal again"),
            lambda: bind_arguments(panel.deactivate_assessor, assessor.value or ""),
        )

    def assign_reviews(self) -> None:
        review_count = make_spin_box(1, max(len(roster.get_assessors(self._step.state)), 1), value=2)
        self._step.open_form(
            self.tr("Deal the candidates out"),
            self.tr("They are dealt evenly and at random, never to a conflict, and so that assessors can be compared."),
            {self.tr("Reviews of each candidate"): review_count},
            self.tr("Deal"),
            lambda: bind_arguments(panel.assign_candidates, review_count.value()),
        )

    def edit_assignments(self) -> None:
        state, candidate_id = self._step.state, self._candidate_table.current_key
        if candidate_id is None:
            self._step.banner.show_info(self.tr("First click the candidate's row."))
            return
        names, groups = list(roster.get_assessors(state)), roster.get_candidate_assessors(state, int(candidate_id))
        assigned, conflicted = (CheckBoxList(names, checked) for checked in groups)

        def create_action() -> Action[SelectionSnapshot, None]:
            checked = set(assigned.checked_names), set(conflicted.checked_names)
            return bind_arguments(panel.set_candidate_assessors, int(candidate_id), *checked)

        title = self.tr("Assessors of {}").format(state.get_display_names(pd.Index([candidate_id]))[0])
        text = self.tr("Where a conflict takes a review away, someone else is dealt it.")
        fields = {self.tr("Reviewed by"): assigned, self.tr("Conflict of interest"): conflicted}
        self._step.open_form(title, text, fields, self.tr("Change"), create_action)
