"""The review step: one queue for all batches, in which one keystroke decides a case."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtGui import QKeySequence, QShortcut
from PySide6.QtWidgets import QStackedWidget

from triway.common.errors import InputError
from triway.common.text_format import truncate_middle
from triway.project.triage.reviews import reviewing
from triway.project.triage.snapshot import TriageSnapshot
from triway.storage.records import ReviewStage
from triway.views.triage import cases
from triway.views.triage.evidence import CaseLookup
from triway.views.triage.reasons import format_review_reason
from triway_desktop.steps.context import Context, StepKey, bind_arguments
from triway_desktop.steps.step import Step
from triway_desktop.triage.dialogs.review_sheets import ReviewSheetCommands
from triway_desktop.triage.panels.case import CasePanel
from triway_desktop.triage.panels.outcome_buttons import NUMBER_KEY_COUNT, OutcomeButtons
from triway_desktop.triage.panels.queue import QueuePanel
from triway_desktop.widgets.choices import ComboBox
from triway_desktop.widgets.controls import escape_mnemonics, make_button, make_field, make_label, make_menu_button
from triway_desktop.widgets.layouts import STRETCH, make_card, make_row, make_splitter


def _load_data(state: TriageSnapshot) -> CaseLookup | None:
    if not state.batches:
        return None
    cases.build_queue(state, ReviewStage.FIRST)  # Fills the snapshot's caches off the UI thread.
    return CaseLookup(state)


class ReviewStep(Step[TriageSnapshot]):
    key = StepKey.REVIEW

    def __init__(self, context: Context[TriageSnapshot]) -> None:
        super().__init__(context, _load_data)
        text = self.tr(
            "All batches, riskiest first. A few are random checks of automatic decisions, placed among the rest."
        )
        self.set_help(text)
        self.row_id: int | None = None
        self._stage = ReviewStage.FIRST
        self._lookup: CaseLookup | None = None
        stages = {
            ReviewStage.FIRST: self.tr("First review"),
            ReviewStage.SECOND: self.tr("Second, blind review"),
            ReviewStage.ADJUDICATION: self.tr("Disagreements"),
        }
        self.stage_box = ComboBox(stages, self._on_stage_selected, name=self.tr("Which review"), min_chars=17)
        self.queue, self.case, self._outcome_buttons = QueuePanel(), CasePanel(), OutcomeButtons(self._decide_case)
        self.queue.table.row_changed.connect(self._on_row_changed)
        self.case.prediction_shown.connect(self._on_prediction_shown)
        self.note = make_field(placeholder=self.tr("Note (N), saved with your decision"), name=self.tr("Note"))
        self.note.returnPressed.connect(self.queue.table.setFocus)
        self.note.editingFinished.connect(self.commit_pending_edits)
        decision_row = make_row((self._outcome_buttons, 1), make_button(self.tr("Park (P)"), self._park_case))
        self._empty_label, self._stack = make_label(role="heading", wrap=False), QStackedWidget()
        self._stack.addWidget(make_card(STRETCH, make_row(STRETCH, self._empty_label, STRETCH), STRETCH))
        self._stack.addWidget(make_card((self.case, 1), self.note, decision_row))
        self._sheet_commands, self._reviewer_button = ReviewSheetCommands(self), make_button("", context.ask_name)
        sheet_commands = {
            self.tr("Export for a colleague…"): lambda: self._sheet_commands.export_sheet(self._stage),
            self.tr("Bring one back in…"): self._sheet_commands.choose_file,
        }
        sheet_menu = make_menu_button(self.tr("Review sheets"), sheet_commands)
        undo_button = make_button(self.tr("Undo"), self._undo_review)
        next_button = make_button(self.tr("Go to follow-up"), partial(context.go_to_step, StepKey.FOLLOW_UP))
        footer = undo_button, sheet_menu, self._reviewer_button, STRETCH, next_button
        self.build_layout((make_splitter(self.queue, self._stack, (3, 9)), 1), toolbar=(self.stage_box,), footer=footer)
        shortcuts: dict[str, Callable[[], object]] = {
            "P": self._park_case,
            "N": self.note.setFocus,
            "G": self.case.show_prediction,
            "S": self.case.toggle_similar,
            "Esc": self.queue.table.setFocus,
            "Ctrl+Z": self._undo_review,
        }
        shortcuts |= {str(index + 1): partial(self._decide_case, index) for index in range(NUMBER_KEY_COUNT)}
        for key, command in shortcuts.items():
            QShortcut(QKeySequence(key), self, command, autoRepeat=False)

    def _on_row_changed(self) -> None:
        if (row_id := self.queue.table.current_key) is not None:
            self._show_case(int(row_id))

    def _on_prediction_shown(self) -> None:
        if self.row_id is not None:
            self.try_action(bind_arguments(reviewing.log_prediction_view, self.row_id))

    def import_files(self, paths: list[Path]) -> bool:
        self._sheet_commands.import_sheet(paths[0])
        return True

    def _on_stage_selected(self, stage: ReviewStage) -> None:
        self.context.save_view_state(stage=int(stage))
        self.refresh()

    def render_data(self, data: CaseLookup | None) -> None:
        """Show the queue of the stored stage. `_stage` changes only here, so that it always matches the queue."""
        self.commit_pending_edits()
        self._lookup, self.row_id, stored_stage = data, None, self.context.view_state.get("stage")
        self._stage = next((stage for stage in ReviewStage if stage == stored_stage), ReviewStage.FIRST)
        self.stage_box.value = self._stage
        reviewer = escape_mnemonics(truncate_middle(self.context.user))
        self._reviewer_button.setText(self.tr("Reviewer: {}…").format(reviewer))
        self.stage_box.setVisible(data is not None)
        if data is None:
            text = self.tr("Run a table of new cases, and the uncertain ones will wait here.")
            self.show_empty_state(self.tr("Nothing to review yet"), text, StepKey.BATCHES)
            return
        self._outcome_buttons.set_outcomes(self.state.outcome_names, self.state.must_not_miss)
        self.show_row(reviewing.find_next_case(self.state, reviewing.get_queue(self.state, self._stage), self._stage))

    def show_row(self, row_id: int | None) -> None:
        queue = cases.build_queue(self.state, self._stage)
        self._stack.setCurrentIndex(row_id is not None)
        self.queue.show_cases(queue, row_id)
        self._empty_label.setText(self.queue.empty_message)
        if row_id is not None:
            self._show_case(row_id)

    def _show_case(self, row_id: int) -> None:
        if row_id == self.row_id or not self._lookup:
            return
        self.commit_pending_edits()
        self.row_id = row_id
        review = self.state.reviews.get_current(row_id, self._stage)
        self.note.setText(review.note if review else "")
        self._stack.setCurrentIndex(1)
        self.case.show_case(self.state, row_id, self._lookup, format_review_reason(self.state, row_id, self._stage))

    def commit_pending_edits(self) -> None:
        if self.row_id is not None and self.note.isModified():
            self.note.setModified(False)
            self.try_action(bind_arguments(reviewing.annotate_case, self.row_id, self.note.text(), stage=self._stage))

    def _record_review(self, action: Callable[..., object], *outcome: str) -> None:
        if (row_id := self.row_id) is None:
            return
        if self.try_action(bind_arguments(action, row_id, *outcome, self.note.text(), stage=self._stage)):
            self.note.setModified(False)
            self.queue.search_box.clear()
            self.row_id = None
            next_id = reviewing.find_next_case(self.state, self.queue.ordered_row_ids, self._stage, after_id=row_id)
            self.show_row(next_id)

    def _decide_case(self, outcome_index: int) -> None:
        if self._lookup and outcome_index < len(self.state.outcome_names):
            self._record_review(reviewing.decide_case, self.state.outcome_names[outcome_index])

    def _park_case(self) -> None:
        self._record_review(reviewing.park_case)

    def _undo_review(self) -> None:
        if not self._lookup:
            return
        self.banner.hide()
        try:
            row_id = self.context.run_blocking(bind_arguments(reviewing.undo_review, self._stage))
        except InputError as error:
            self.context.show_error(error)
        else:
            self.row_id = None
            self.show_row(row_id)
