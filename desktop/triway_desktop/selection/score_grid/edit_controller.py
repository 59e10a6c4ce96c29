"""Validation, saving, undo and redo of score grid edits."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import pandas as pd
from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QKeySequence, QShortcut

from triway.common.errors import InputError, OutlierScoreError, SaveError
from triway.project.selection.rounds import recording
from triway.project.selection.scores.store import ORGANIZER, NewScores
from triway.project.selection.snapshot import SelectionProject, SelectionSnapshot
from triway.selection import Decision
from triway_desktop.selection.score_grid.model import CellBlock
from triway_desktop.selection.score_grid.view import ScoreGrid
from triway_desktop.steps.context import Action, bind_arguments
from triway_desktop.steps.step import Step
from triway_desktop.tasks import ErrorHandler


class UndoRecord(NamedTuple):
    """The `scores` to record for `assessor` in order to revert one edit."""

    assessor: str
    scores: NewScores


class RejectedEdit(NamedTuple):
    assessor: str
    block: CellBlock
    error: InputError


class ScoreEditController(QObject):
    saved = Signal(object)
    """Emitted with the IDs of the candidates whose scores changed."""

    def __init__(self, step: Step[SelectionSnapshot]) -> None:
        super().__init__(step)
        self._step, self.assessor = step, ORGANIZER
        self.grid = ScoreGrid(self.tr("Scores"), self._on_edited, step.banner.show_error)
        self.rejected_edits: dict[tuple[int, str], RejectedEdit] = {}
        self._undo_stack: list[UndoRecord] = []
        self._redo_stack: list[UndoRecord] = []
        self.round_number = self._last_entry_id = 0
        redo = partial(self._revert_edit, self._redo_stack, self._undo_stack)
        for shortcut, command in (("Ctrl+Z", self._undo_last_edit), ("Ctrl+Y", redo), ("Ctrl+Shift+Z", redo)):
            QShortcut(QKeySequence(shortcut), self.grid, command, context=Qt.ShortcutContext.WidgetShortcut)

    def discard_stale_edits(self) -> None:
        """Drop stale undo records and rejected edits. Undoing past scores from another source would overwrite them."""
        state = self._step.state
        if (state.current_round_number, state.scores.last_entry_id) != (self.round_number, self._last_entry_id):
            self._undo_stack.clear()
            self._redo_stack.clear()
        if state.current_round_number != self.round_number:
            self.assessor, self.rejected_edits = ORGANIZER, {}
        self.round_number, self._last_entry_id = state.current_round_number, state.scores.last_entry_id
        candidate_ids = state.get_candidates_by_decision(Decision.DEFERRED)
        names = [criterion.name for criterion in state.rules.get_criteria(self.round_number)]
        self.rejected_edits = {
            cell: edit for cell, edit in self.rejected_edits.items() if cell[0] in candidate_ids and cell[1] in names
        }

    def _on_edited(self, block: CellBlock) -> None:
        self._submit_edit(self.assessor, block)

    def _submit_edit(self, assessor: str, block: CellBlock, *, allow_outliers: bool = False) -> None:
        """Save `block` for `assessor`. A rejected cell keeps its highlight and message until retyped or undone."""

        def save_block(project: SelectionProject) -> NewScores:
            return recording.update_scores(project, block.parse_scores(), assessor, allow_outliers=allow_outliers)

        def on_success(previous: NewScores) -> None:
            self._redo_stack.clear()
            self._push_record(UndoRecord(assessor, previous), self._undo_stack)
            self.show_rejected_edits()

        def on_error(error: InputError) -> None:
            if block.cell_count > 1 or isinstance(error, SaveError):
                self._show_rejection(RejectedEdit(assessor, block, error))
            else:
                self.rejected_edits[block.first_cell[:2]] = RejectedEdit(assessor, block, error)
                self.show_rejected_edits()

        self.rejected_edits = {cell: edit for cell, edit in self.rejected_edits.items() if not block.has_cell(*cell)}
        self._run_save(save_block, block.cell_count, on_success, on_error)

    def _undo_last_edit(self) -> None:
        if self.rejected_edits:
            self.rejected_edits.popitem()
            self.show_rejected_edits()
        else:
            self._revert_edit(self._undo_stack, self._redo_stack)

    def _revert_edit(self, source_stack: list[UndoRecord], target_stack: list[UndoRecord]) -> None:
        """Apply the top record of `source_stack`, and push its inverse onto `target_stack`."""

        def on_success(previous: NewScores) -> None:
            self._push_record(source_stack.pop()._replace(scores=previous), target_stack)

        if source_stack:
            assessor, values = source_stack[-1]
            action = bind_arguments(recording.update_scores, values, assessor, allow_outliers=True)
            self._run_save(action, sum(map(len, values.values())), on_success, self._step.context.show_error)

    def _run_save(
        self,
        action: Action[SelectionSnapshot, NewScores],
        cell_count: int,
        on_success: Callable[[NewScores], None],
        on_error: ErrorHandler,
    ) -> None:
        """Run `action`: synchronously for one cell, so that no later keystroke is lost, otherwise in the background."""
        if cell_count > 1:
            self._step.context.run_action(self.tr("Saving…"), lambda project, _: action(project), on_success, on_error)
            return
        try:
            previous = self._step.context.run_blocking(action)
        except InputError as error:
            on_error(error)
        else:
            on_success(previous)

    def _push_record(self, record: UndoRecord, stack: list[UndoRecord]) -> None:
        self._last_entry_id = self._step.state.scores.last_entry_id
        if record.scores:
            stack.append(record)
            self.saved.emit(pd.concat(record.scores.values()).index.unique())

    def show_rejected_edits(self) -> None:
        self.grid.cells.rejected_texts = {cell: edit.block.first_cell[2] for cell, edit in self.rejected_edits.items()}
        self.grid.viewport().update()
        self._step.banner.hide()
        if self.rejected_edits:
            (candidate_id, name), edit = next(iter(self.rejected_edits.items()))
            label = self._step.state.get_labels(pd.Index([candidate_id])).iloc[0]
            self._show_rejection(edit, self.tr("Not saved for {}, in {}: ").format(label, name))

    def _show_rejection(self, edit: RejectedEdit, prefix: str = "") -> None:
        def accept_outlier() -> None:
            self.grid.setFocus()
            self._submit_edit(edit.assessor, edit.block, allow_outliers=True)

        if isinstance(edit.error, OutlierScoreError):
            self._step.banner.show_warning(str(edit.error), {self.tr("It is right: keep it"): accept_outlier})
        elif isinstance(edit.error, SaveError):
            self._step.context.show_error(edit.error)
        else:
            self._step.banner.show_error(f"{prefix}{edit.error}")
