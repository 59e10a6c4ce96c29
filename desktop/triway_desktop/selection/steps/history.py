"""The audit log step for selection, with verification by replay and erasure of unsuccessful candidates."""

from collections.abc import Sized
from functools import partial

from triway.common.text_format import format_count
from triway.project.selection import erasure
from triway.project.selection.rounds.verification import VERIFIED_MESSAGE, verify_rounds
from triway.project.selection.snapshot import SelectionSnapshot
from triway_desktop.steps.history import HistoryStep
from triway_desktop.widgets.controls import make_button
from triway_desktop.widgets.layouts import LayoutItem


class SelectionHistoryStep(HistoryStep[SelectionSnapshot]):
    def make_buttons(self) -> tuple[LayoutItem, ...]:
        verify = partial(self.context.run_query, self.tr("Replaying…"), verify_rounds, self._show_verification)
        erase_button = make_button(self.tr("Erase the unsuccessful…"), self._erase_unsuccessful)
        return make_button(self.tr("Verify"), verify), erase_button

    def _erase_unsuccessful(self) -> None:
        def confirm_erasure(candidate_ids: Sized) -> None:
            text = self.tr(
                "This erases {}: everyone without a place, the waitlist too. Send the letters, and wait for appeals, "
                "first. Their scores stay with no name, and their demographics leave the fairness table."
            ).format(format_count(len(candidate_ids), "candidate"))
            self.confirm_erasure(self.tr("Erase the unsuccessful"), text, {}, lambda: erasure.erase_unsuccessful)

        text = self.tr("Searching…")
        self.context.run_query(text, lambda state, _: erasure.get_unsuccessful_candidates(state), confirm_erasure)

    def _show_verification(self, differences: list[str]) -> None:
        if differences:
            self.banner.show_error(" ".join(differences))
        else:
            self.banner.show_info(VERIFIED_MESSAGE)
