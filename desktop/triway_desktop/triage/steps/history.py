"""The audit log step for triage, with erasure by person or by date."""

from collections.abc import Callable
from datetime import date
from functools import partial

import pandas as pd

from triway.common.errors import InputError
from triway.common.text_format import format_count
from triway.project.triage import case_erasure
from triway.project.triage.snapshot import TriageSnapshot
from triway_desktop.steps.context import bind_arguments
from triway_desktop.steps.history import HistoryStep
from triway_desktop.widgets.choices import ComboBox, to_options
from triway_desktop.widgets.controls import make_button, make_field
from triway_desktop.widgets.dialogs import Form
from triway_desktop.widgets.layouts import LayoutItem


class TriageHistoryStep(HistoryStep[TriageSnapshot]):
    def make_buttons(self) -> tuple[LayoutItem, ...]:
        person_button = make_button(self.tr("Erase a person…"), self._ask_person)
        return person_button, make_button(self.tr("Erase old cases…"), self._ask_cutoff_date)

    def _ask_cutoff_date(self) -> None:
        title = self.tr("Erase old cases")
        date_field = make_field(placeholder=self.tr("Year, month and day, as 2026-01-31"))

        def confirm_rows(cutoff: date, row_ids: pd.Index) -> None:
            text = self.tr(
                "This erases the identities, values and notes in {} from before {}. The decisions stay, so that the "
                "counts add up. The model in use stays too, and later ones can't learn from these cases."
            ).format(format_count(len(row_ids), "row"), cutoff)
            self.confirm_erasure(title, text, {}, lambda: bind_arguments(case_erasure.erase_cases_before, cutoff))

        def find_rows(form: Form) -> None:
            try:
                cutoff = date.fromisoformat(date_field.text().strip())
            except ValueError:
                raise InputError(self.tr("Type the day as 2026-01-31, with the year first.")) from None
            self._run_search(form, bind_arguments(case_erasure.find_rows_before, cutoff), partial(confirm_rows, cutoff))

        text = self.tr(
            "A case with no date counts from the day that it was brought in, and one that waits for review stays. "
            "You will see how many there are before anything is erased."
        )
        Form(self, title, text, {self.tr("From before"): date_field}, self.tr("Find"), find_rows)

    def _run_search[T](self, form: Form, find: Callable[[TriageSnapshot], T], on_found: Callable[[T], object]) -> None:
        self.context.run_query(self.tr("Searching…"), lambda state, _: find(state), on_found, form=form)

    def _ask_person(self) -> None:
        query_field = make_field()

        def find_matches(form: Form) -> None:
            search = bind_arguments(case_erasure.find_person_rows, query_field.text())
            self._run_search(form, search, self._confirm_match)

        text = self.tr(
            "Type a case's ID, a name or a patient number. You will see who matches before anything is erased."
        )
        Form(self, self.tr("Erase a person"), text, {self.tr("Who"): query_field}, self.tr("Find"), find_matches)

    def _confirm_match(self, matches: dict[str, pd.Index]) -> None:
        box = ComboBox(to_options(matches))
        text = self.tr(
            "Their identity, values and notes are removed for good. The decisions stay, so that the counts add up."
        )
        title, fields = self.tr("Erase a person"), {self.tr("{} found").format(len(matches)): box}
        self.confirm_erasure(title, text, fields, lambda: bind_arguments(case_erasure.erase_cases, matches[box.value]))
