"""The step that shows review assignments, each assessor's progress, and leniency."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from PySide6.QtWidgets import QCheckBox

from triway.charts import selection as charts
from triway.project.samples import get_next_sample_tables
from triway.project.selection import settings
from triway.project.selection.assessors import roster
from triway.project.selection.rounds.identity_questions import IdentityQuestion, find_open_questions
from triway.project.selection.snapshot import SelectionSnapshot
from triway.views.selection import panel
from triway_desktop.selection.dialogs.assessors import AssessorCommands
from triway_desktop.selection.dialogs.identities import IdentityCommands
from triway_desktop.selection.dialogs.score_sheets import ScoreSheetCommands
from triway_desktop.steps.context import Context, StepKey
from triway_desktop.steps.step import Step
from triway_desktop.widgets.banner import NoticeList
from triway_desktop.widgets.chart import ChartView
from triway_desktop.widgets.controls import make_button, make_label, make_menu_button
from triway_desktop.widgets.layouts import STRETCH, make_card, make_splitter, make_tabs
from triway_desktop.widgets.table import TableView


class AssessorsData(NamedTuple):
    review_counts: pd.DataFrame
    progress: pd.DataFrame
    assignments: pd.DataFrame
    leniency: pd.DataFrame
    pooling_summary: str
    questions: list[IdentityQuestion]


def _load_data(state: SelectionSnapshot) -> AssessorsData:
    """Build the step's tables. Leniency is computed for the latest round that has assessors' scores."""
    round_number = roster.get_last_reviewed_round(state)
    comparison = panel.compute_leniency(state, round_number), panel.format_pooling_status(state, round_number)
    tables = panel.build_progress_table(state), panel.build_assignment_table(state)
    return AssessorsData(roster.count_reviews(state), *tables, *comparison, find_open_questions(state))


class AssessorsStep(Step[SelectionSnapshot]):
    key = StepKey.ASSESSORS

    def __init__(self, context: Context[SelectionSnapshot]) -> None:
        super().__init__(context, _load_data)
        self.set_help(self.tr("Share the candidates out, send each assessor a sheet, and bring the sheets back in."))
        placeholder = self.tr("No assessors yet. If you have the scores already, skip this step.")
        self.progress = TableView(self.tr("Progress"), placeholder, select_rows=True)
        self.assignment_table = TableView(self.tr("Who reviews whom"), select_rows=True)
        self._chart, self._pooling_label = ChartView(self.tr("How the assessors compare")), make_label(role="muted")
        self.pooling_checkbox = QCheckBox(self.tr("Allow for leniency"))
        self.pooling_checkbox.clicked.connect(self._set_pooled)
        self._sheet_commands, self._identity_commands = ScoreSheetCommands(self), IdentityCommands(self)
        self.notices = NoticeList()
        self._commands = AssessorCommands(self, self.progress, self.assignment_table)
        self.assignment_table.activated.connect(self._commands.edit_assignments)
        assignment_page = self.assignment_table.make_search_panel()
        pages = {self.tr("Progress"): self.progress, self.tr("Who reviews whom"): assignment_page}
        self.tabs = make_tabs(self.tr("Assessors"), pages)
        assessor_commands = {
            self.tr("Add assessors…"): self._commands.add_assessors,
            self.tr("Change a capacity…"): self._commands.change_capacity,
            self.tr("Change a pair, or declare a conflict…"): self._edit_assignments,
            self.tr("Someone dropped out…"): self._commands.deactivate_assessor,
            self.tr("Deal the candidates out…"): self._commands.assign_reviews,
        }
        sheet_commands = {
            self.tr("Export score sheets…"): self._sheet_commands.export_sheets,
            self.tr("Bring in sheets or reviews…"): self._sheet_commands.choose_files,
        }
        self._sample_button = self.make_sample_button(self.tr("Use the made-up reviews"), get_next_sample_tables)
        self._next_action: Callable[[], object] = self._commands.add_assessors
        self.next_button = make_button("", lambda: self._next_action(), "primary")
        heading = make_label(self.tr("How they compare"), "heading")
        comparison = make_card(heading, (self._chart, 1), self._pooling_label, self.pooling_checkbox)
        assessor_menu = make_menu_button(self.tr("Assessors"), assessor_commands)
        sheet_menu = make_menu_button(self.tr("Sheets"), sheet_commands)
        footer = assessor_menu, sheet_menu, self._sample_button, STRETCH, self.next_button
        self.build_layout((make_splitter(self.tabs, comparison, (5, 3)), 1), self.notices, footer=footer)

    def render_data(self, data: AssessorsData) -> None:
        state = self.state
        round_title = self.tr("Assessors for round {}").format(state.current_round_number)
        self.title_label.setText(self.key.label if state.is_finished else round_title)
        self.progress.set_frame(data.progress if len(data.progress) else pd.DataFrame())
        self.assignment_table.set_frame(data.assignments)
        self.notices.show_notices(self._identity_commands.build_notices(data.questions))
        chart = charts.plot_leniency(data.leniency["leniency"]) if len(data.leniency) else None
        self._chart.show_chart(chart, data.pooling_summary)
        self._pooling_label.setText(data.pooling_summary if len(data.leniency) else "")
        self.pooling_checkbox.setChecked(state.rules.pooled)
        has_sample_reviews = state.setup.visible_columns and get_next_sample_tables(state)
        self._sample_button.setVisible(bool(has_sample_reviews) and not state.is_finished)
        text, self._next_action = self._get_next_action(data.review_counts)
        self.next_button.setText(text)

    def _get_next_action(self, review_counts: pd.DataFrame) -> tuple[str, Callable[[], object]]:
        """Return the label and callback of the primary button, given the assessors' `review_counts`."""
        if self.state.is_finished:
            return self.tr("See the results"), partial(self.context.go_to_step, StepKey.RESULTS)
        if review_counts.empty:
            return self.tr("Add assessors…"), self._commands.add_assessors
        if not review_counts["assigned"].any():
            return self.tr("Deal the candidates out…"), self._commands.assign_reviews
        if review_counts["unsent"].any():
            return self.tr("Export score sheets…"), self._sheet_commands.export_sheets
        if review_counts["pending"].any():
            return self.tr("Bring in score sheets…"), self._sheet_commands.choose_files
        return self.tr("Go to the scores"), partial(self.context.go_to_step, StepKey.SCORES)

    def import_files(self, paths: list[Path]) -> bool:
        self._sheet_commands.import_files(paths)
        return True

    def _edit_assignments(self) -> None:
        self.tabs.setCurrentIndex(1)
        self._commands.edit_assignments()

    def _set_pooled(self, is_pooled: bool) -> None:
        setup = self.state.setup.with_rules(pooled=is_pooled)
        self.pooling_checkbox.setChecked(not is_pooled)  # `render_data` sets the new state once it is saved.
        self.run_action(self.tr("Saving…"), lambda project, _: settings.update_setup(project, setup))
