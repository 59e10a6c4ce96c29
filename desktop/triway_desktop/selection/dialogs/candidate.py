"""Commands on one candidate, and the notice that a score correction changes a confirmed round."""

from collections.abc import Callable
from functools import partial

import pandas as pd
from PySide6.QtWidgets import QPushButton

from triway.common.text_format import format_list
from triway.project.project import Project
from triway.project.selection import erasure
from triway.project.selection.rounds import candidates, offers, overrides, workflow
from triway.project.selection.rounds.corrections import CorrectionImpact
from triway.project.selection.scores.conversion import parse_score
from triway.project.selection.scores.store import Score
from triway.project.selection.snapshot import SelectionSnapshot
from triway.reports.feedback import write_feedback
from triway.selection import Decision
from triway.storage.records import OfferStatus
from triway.views.selection.consequences import format_override_preview, format_reopening_preview
from triway.views.selection.notices import format_correction_impact
from triway_desktop.steps.context import Action, bind_arguments
from triway_desktop.steps.step import Step, StepCommands
from triway_desktop.widgets.choices import ComboBox
from triway_desktop.widgets.controls import make_button, make_field, make_menu_button, make_spin_box
from triway_desktop.widgets.table import TableView


class CandidateCommands(StepCommands[SelectionSnapshot]):
    """Acts on the current row of `table`, which is keyed by candidate ID."""

    def __init__(self, step: Step[SelectionSnapshot], table: TableView) -> None:
        super().__init__(step)
        self._table = table

    def make_override_button(self) -> QPushButton:
        return make_button(self.tr("Override…"), partial(self._run_on_current, self._override_decision))

    def make_menu_button(self) -> QPushButton:
        commands = {
            self.tr("Export their feedback page…"): self._export_feedback,
            self.tr("Correct a score…"): self._correct_score,
            self.tr("Withdraw, or undo a withdrawal…"): self._toggle_withdrawal,
            self.tr("Bring back into the next round…"): self._reinstate_candidate,
            self.tr("Offer them a free place…"): self._offer_place,
            self.tr("Record the answer to their offer…"): self._record_offer_response,
            self.tr("Erase their identity…"): self._erase_candidate,
        }
        callbacks = {text: partial(self._run_on_current, command) for text, command in commands.items()}
        return make_menu_button(self.tr("This candidate"), callbacks)

    def _run_on_current(self, command: Callable[[int], object]) -> None:
        if self._table.current_key is None:
            self._step.banner.show_info(self.tr("First click the candidate's row."))
        else:
            command(int(self._table.current_key))

    def _get_name(self, candidate_id: int) -> str:
        return self._step.state.get_display_names(pd.Index([candidate_id]))[0]

    def _format_names(self, candidate_ids: list[int]) -> str:
        if len(candidate_ids) == 1:
            return self._get_name(candidate_ids[0])
        return format_list(self._step.state.get_labels(pd.Index(candidate_ids)), 3)

    def _ask_reason(
        self, verb: str, text: str, action: Callable[[Project[SelectionSnapshot], int, str], object], candidate_id: int
    ) -> None:
        title = f"{verb}: {self._get_name(candidate_id)}"
        self._step.ask_reason(title, text, verb, lambda project, reason: action(project, candidate_id, reason))

    def _override_decision(self, candidate_id: int) -> None:
        options: dict[Decision | None, str] = {
            Decision.ACCEPTED: self.tr("Accept"),
            Decision.DEFERRED: self.tr("Defer"),
            Decision.REJECTED: self.tr("Reject"),
        }
        if candidate_id in self._step.state.get_overrides(self._step.state.current_round_number):
            options[None] = self.tr("Go back to the proposal")
        candidate_ids = self._table.selected_keys or [candidate_id]

        def show_consequences(_: object = None) -> None:
            form.show_warning(format_override_preview(self._step.state, candidate_ids, decision.value))

        decision, reason = ComboBox(options, show_consequences, value=Decision.ACCEPTED), make_field()
        form = self._step.open_form(
            self.tr("Override: {}").format(self._format_names(candidate_ids)),
            self.tr("The record keeps both the proposal and your decision. Others move only if the places demand it."),
            {self.tr("Decision"): decision, self.tr("Reason"): reason},
            self.tr("Override"),
            lambda: bind_arguments(overrides.override_decision, candidate_ids, decision.value, reason.text()),
        )
        show_consequences()

    def _toggle_withdrawal(self, candidate_id: int) -> None:
        if candidate_id in self._step.state.get_candidates_by_decision(Decision.WITHDRAWN):
            text = self.tr("They return to where they stood.")
            self._ask_reason(self.tr("Undo the withdrawal"), text, candidates.undo_withdrawal, candidate_id)
        else:
            text = self.tr("They leave the selection. If they held a place, it becomes free. No other offer changes.")
            self._ask_reason(self.tr("Withdraw"), text, candidates.withdraw_candidate, candidate_id)

    def _reinstate_candidate(self, candidate_id: int) -> None:
        text = self.tr("They will be assessed again in the next round, with the deferred.")
        self._ask_reason(self.tr("Bring back"), text, candidates.reinstate_candidate, candidate_id)

    def _offer_place(self, candidate_id: int) -> None:
        text = self.tr("A reason is needed unless they are first on the waitlist.")
        self._ask_reason(self.tr("Offer a place"), text, offers.offer_place, candidate_id)

    def _record_offer_response(self, candidate_id: int) -> None:
        candidate_ids = self._table.selected_keys or [candidate_id]
        responses = {
            OfferStatus.ACCEPTED: self.tr("Accepted"),
            OfferStatus.DECLINED: self.tr("Declined"),
            OfferStatus.MADE: self.tr("Made, with no answer yet"),
        }
        response = ComboBox(responses)
        self._step.open_form(
            self.tr("Offer to {}").format(self._format_names(candidate_ids)),
            self.tr("Declining frees the place for the waitlist."),
            {self.tr("The offer was"): response},
            self.tr("Record"),
            lambda: bind_arguments(offers.record_offers, candidate_ids, response.value),
        )

    def _correct_score(self, candidate_id: int) -> None:
        state = self._step.state
        last_round = max(1, int(state.provisional_standing.table["round"].iloc[candidate_id]))
        if not (criteria := state.rules.get_criteria(last_round)):
            self._step.banner.show_info(self.tr("They have not been scored on any criterion yet."))
            return

        def show_current_score(_: object = None) -> None:
            scores = state.scores.get_round_scores(round_spin.value(), pd.Index([candidate_id]), state.rules)
            stored = scores.get(criterion.value.name)
            current = "" if stored is None else criterion.value.format_score(stored.iloc[0])
            score.setPlaceholderText(self.tr("It is now {}").format(current or self.tr("blank")))

        def create_action() -> Action[SelectionSnapshot, None]:
            corrected = Score(candidate_id, criterion.value.name, parse_score(score.text(), criterion.value))
            return bind_arguments(candidates.correct_score, round_spin.value(), corrected, reason.text())

        criterion = ComboBox({c: c.name for c in criteria}, show_current_score)
        round_spin = make_spin_box(1, last_round, show_current_score, value=last_round)
        score, reason = make_field(), make_field()
        show_current_score()
        title = self.tr("Correct a score: {}").format(self._get_name(candidate_id))
        text = self.tr("A proposal is worked out again. If a confirmed round would change, you choose what to do.")
        labels = self.tr("Criterion"), self.tr("Given in round"), self.tr("Right score"), self.tr("Reason")
        fields = dict(zip(labels, (criterion, round_spin, score, reason), strict=True))
        self._step.open_form(title, text, fields, self.tr("Correct"), create_action)

    def _erase_candidate(self, candidate_id: int) -> None:
        text = self.tr(
            "Their ID, name, details and notes are removed from the project for good. Their scores stay, with no name, "
            "so that the counts add up."
        )
        title = self.tr("Erase {}").format(self._get_name(candidate_id))
        self._step.confirm_erasure(title, text, {}, lambda: bind_arguments(erasure.erase_candidate, candidate_id))

    def _export_feedback(self, candidate_id: int) -> None:
        stem = self.tr("Feedback for {}").format(self._get_name(candidate_id))
        self._step.exporter.export_workbook(
            self.tr("Export feedback"), stem, lambda project, path, _: write_feedback(project, candidate_id, path)
        )


class CorrectionNotice(StepCommands[SelectionSnapshot]):
    def show_impact(self, impact: CorrectionImpact | None) -> None:
        if not (impact and impact.is_unresolved):
            return
        reopen_label, keep_label = self.tr("Reopen round {}").format(impact.round_number), self.tr("Let it stand")
        reopen_text = self.tr("That round and any after it become open again. Their scores are kept.")
        reopen_text += f" {format_reopening_preview(self._step.state, impact.round_number)}"
        keep_text = self.tr("The decisions stay. The report and the feedback say what the corrected scores would give.")
        ask = self._step.ask_reason
        actions = {
            f"{reopen_label}…": partial(ask, reopen_label, reopen_text, reopen_label, workflow.reopen_corrected_round),
            f"{keep_label}…": partial(ask, keep_label, keep_text, keep_label, workflow.uphold_round),
        }
        self._step.banner.show_warning(format_correction_impact(self._step.state, impact), actions)
