"""The step that enters or imports new scores for the deferred candidates."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd
from PySide6.QtWidgets import QCheckBox

from triway.common.errors import InputError
from triway.common.number_format import format_number
from triway.project.samples import get_next_sample_tables
from triway.project.selection.assessors import roster
from triway.project.selection.rounds import completeness, workflow
from triway.project.selection.scores.store import ORGANIZER
from triway.project.selection.snapshot import SelectionSnapshot
from triway.views.selection import notices
from triway.views.selection.panel import find_disagreements
from triway_desktop.selection.dialogs.score_sheets import ScoreSheetCommands
from triway_desktop.selection.score_grid.data import get_assessor_scores, get_scores_by_assessor, load_grid_data
from triway_desktop.selection.score_grid.edit_controller import ScoreEditController
from triway_desktop.selection.score_grid.model import ScoreCells
from triway_desktop.steps.context import Context, StepKey, bind_arguments
from triway_desktop.steps.step import Step
from triway_desktop.widgets.choices import ComboBox, to_options
from triway_desktop.widgets.controls import make_button, make_label
from triway_desktop.widgets.layouts import STRETCH, make_row


class ScoresStep(Step[SelectionSnapshot]):
    key = StepKey.SCORES

    def __init__(self, context: Context[SelectionSnapshot]) -> None:
        super().__init__(context)
        text = self.tr("Type or paste scores as in Excel, or send score sheets to assessors and bring them back in.")
        self.set_help(text)
        self._editor, self._sheet_commands = ScoreEditController(self), ScoreSheetCommands(self)
        self._editor.saved.connect(self._on_scores_saved)
        self.grid = self._editor.grid
        self.grid.placeholder = self.tr("No score is missing.")
        self._pending_notice, self._is_filtered = "", False
        self._status_label = make_label()
        self._assessor_box = ComboBox(None, self._on_filter_changed, name=self.tr("Whose scores to show"), min_chars=22)
        self._missing_checkbox = QCheckBox(self.tr("Only those with scores missing"))
        self._missing_checkbox.clicked.connect(self._on_filter_changed)
        self._sample_button = self.make_sample_button(self.tr("Use the made-up scores"), get_next_sample_tables)
        export_button = make_button(self.tr("Export score sheets…"), self._sheet_commands.export_sheets)
        import_button = make_button(self.tr("Bring in score sheets…"), self._sheet_commands.choose_files)
        self.next_button = make_button("", self._propose_round, "primary")
        filters = make_row(self.grid.make_search_box(), self._assessor_box, self._missing_checkbox, STRETCH)
        footer = export_button, import_button, self._sample_button, STRETCH, self.next_button
        self.build_layout(filters, (self.grid, 1), self._status_label, footer=footer)

    def import_files(self, paths: list[Path]) -> bool:
        self._sheet_commands.import_files(paths)
        return True

    def _on_filter_changed(self, _: object) -> None:
        self._editor.assessor, self._is_filtered = self._assessor_box.value, self._missing_checkbox.isChecked()
        self.refresh()

    def create_loader(self) -> Callable[[SelectionSnapshot], tuple[ScoreCells, str]]:
        if self.state.current_round_number != self._editor.round_number:
            self._is_filtered = False
        self._editor.discard_stale_edits()
        load_grid = bind_arguments(load_grid_data, self._editor.assessor, self._is_filtered)
        return lambda state: (ScoreCells(load_grid(state)), notices.format_pending_reviews(state))

    def render_data(self, data: tuple[ScoreCells, str]) -> None:
        state, (cells, self._pending_notice) = self.state, data
        round_title = self.tr("Scores for round {}").format(state.current_round_number)
        self.title_label.setText(self.key.label if state.is_finished else round_title)
        options = {ORGANIZER: self.tr("All assessors together")} | to_options(names := roster.get_assessors(state))
        self._assessor_box.set_options(options, self._editor.assessor)
        self._assessor_box.setVisible(bool(names))
        self._missing_checkbox.setChecked(self._is_filtered)
        self.grid.set_cells(cells)
        self.grid.setColumnHidden(0, True)
        row = max(self.grid.currentIndex().row(), 0)
        self.grid.setCurrentIndex(self.grid.score_model.index(row, cells.first_score_column))
        self.grid.setFocus()
        self._editor.show_rejected_edits()
        self.next_button.setText(self.tr("Propose round {}").format(state.current_round_number))
        self._sample_button.setVisible(bool(get_next_sample_tables(state)))
        self._show_status()
        if state.is_finished:
            text = self.tr("Nobody is waiting for scores.")
            self.show_empty_state(self.tr("The rounds are over"), text, StepKey.RESULTS)
        elif not state.rules.criteria:
            self.show_empty_state(self.tr("Nothing to score yet"), self.tr("Say what counts first."), StepKey.CRITERIA)

    def _on_scores_saved(self, candidate_ids: pd.Index) -> None:
        state, cells = self.state, self.grid.cells
        candidate_ids = candidate_ids[candidate_ids.isin(cells.frame.index)]
        cells.update_scores(get_assessor_scores(state, self._editor.assessor, candidate_ids))
        if self._editor.assessor != ORGANIZER:
            mask = find_disagreements(state, state.current_round_number, candidate_ids)[cells.scores.current.columns]
            cells.update_assessors(get_scores_by_assessor(state, cells.frame.index), mask)
            self._pending_notice = notices.format_pending_reviews(state)
        self.grid.viewport().update()
        self._show_status()

    def _show_status(self) -> None:
        scores = pd.DataFrame(self.grid.cells.current, columns=self.grid.cells.scores.current.columns)
        is_missing = completeness.compute_missing_mask(self.state, scores)
        counts = (~is_missing.any(axis="columns")).sum(), len(is_missing)
        summary = self.tr("Candidates scored: {} of {}.").format(*map(format_number, counts))
        self._status_label.setText(f"{summary} {self._pending_notice}" if len(is_missing) else self._pending_notice)

    def _propose_round(self, *, carry_forward: bool = False) -> None:
        def on_error(error: InputError) -> None:
            if isinstance(error, completeness.MissingScoresError):
                retry = partial(self._propose_round, carry_forward=True)
                self.banner.show_warning(str(error), {self.tr("Keep their earlier scores"): retry})
            elif isinstance(error, completeness.InvalidScoresError):
                actions = {self.tr("Choose a rule…"): partial(self.context.go_to_step, StepKey.CRITERIA)}
                self.banner.show_error(error, actions)
            else:
                self.context.show_error(error)

        self.commit_pending_edits()
        if self._editor.rejected_edits:
            self._editor.show_rejected_edits()
        elif self.state.proposal:
            self.context.go_to_step(StepKey.ROUNDS)
        else:
            action = bind_arguments(workflow.propose_round, carry_forward=carry_forward)
            text, on_success = self.tr("Ranking…"), lambda _: self.context.go_to_step(StepKey.ROUNDS)
            self.context.run_action(text, lambda project, _: action(project), on_success, on_error)

    def commit_pending_edits(self) -> None:
        self.next_button.setFocus()  # Commits a score that is still being typed.
