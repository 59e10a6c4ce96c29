"""The step that lists missed and flagged cases and imports true outcomes."""

from functools import partial
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from triway.common.number_format import format_number
from triway.common.text_format import format_count
from triway.project.samples import get_next_sample_outcomes
from triway.project.triage.reviews import follow_up
from triway.project.triage.snapshot import TriageSnapshot
from triway.views.triage import cases
from triway.views.triage.attention import Notice, NoticeType, collect_notices
from triway_desktop.steps.context import Context, StepKey, bind_arguments
from triway_desktop.steps.step import Step
from triway_desktop.triage.dialogs.outcome_import import OutcomeImporter
from triway_desktop.triage.panels.notices import NoticePanel
from triway_desktop.widgets.controls import make_button, make_field
from triway_desktop.widgets.layouts import STRETCH, make_tabs
from triway_desktop.widgets.table import TableView


class FollowUpData(NamedTuple):
    missed: pd.DataFrame
    flagged: pd.DataFrame
    open_counts: list[int]
    """The number of missed and of flagged cases that nobody has acted on."""
    notices: list[Notice]


def _load_data(state: TriageSnapshot) -> FollowUpData | None:
    if not state.batches:
        return None
    notices = collect_notices(state, [NoticeType.STOPPED, NoticeType.PROTECTION])
    listed = follow_up.list_missed_cases(state), follow_up.list_flagged_cases(state)
    open_counts = list(map(follow_up.count_open_cases, listed))
    return FollowUpData(cases.build_missed_table(state), cases.build_flagged_table(state), open_counts, notices)


class FollowUpStep(Step[TriageSnapshot]):
    key = StepKey.FOLLOW_UP

    def __init__(self, context: Context[TriageSnapshot]) -> None:
        super().__init__(context, _load_data)
        text = self.tr("The cases to act on. Bring in true outcomes as they arrive, to learn which were missed.")
        self.set_help(text)
        self._notice_panel, self._importer = NoticePanel(self), OutcomeImporter(self)
        self.missed = TableView(self.tr("Missed cases"), select_rows=True)
        self.flagged = TableView(self.tr("Flagged cases"), self.tr("No case is flagged."), select_rows=True)
        pages = {self.tr("Missed"): self.missed, self.tr("Flagged"): self.flagged}
        self.tabs = make_tabs(self.tr("Cases to act on"), pages)
        self._sample_button = self.make_sample_button(self.tr("Use the sample's outcomes"), get_next_sample_outcomes)
        mark_button = make_button(self.tr("Mark as acted on…"), self._ask_acted_on)
        monitoring_button = make_button(self.tr("Go to monitoring"), partial(context.go_to_step, StepKey.MONITORING))
        import_button = make_button(self.tr("Bring in true outcomes…"), self._importer.choose_file, "primary")
        self._undo_button = make_button(self.tr("Undo outcomes…"), self._importer.confirm_undo)
        footer = mark_button, monitoring_button, STRETCH, self._sample_button, import_button
        self.build_layout(self._notice_panel, (self.tabs, 1), toolbar=(self._undo_button,), footer=footer)

    def render_data(self, data: FollowUpData | None) -> None:
        if data is None:
            text = self.tr("Run a table of new cases, and the flagged ones will be listed here.")
            self.show_empty_state(self.tr("Nothing to act on yet"), text, StepKey.BATCHES)
            return
        self.missed.placeholder = self.tr("No true outcomes yet.")
        if len(self.state.records.true_outcomes):
            self.missed.placeholder = self.tr("No case is known to be missed.")
        self._undo_button.setVisible(bool(self.state.records.true_outcomes))
        self._notice_panel.set_notices(data.notices)
        self._sample_button.setVisible(bool(get_next_sample_outcomes(self.state)))
        titles = self.tr("Missed ({} to do)"), self.tr("Flagged ({} to do)")
        if len(data.missed) > len(self.missed.frame_model.frame) or not len(data.missed):
            self.tabs.setCurrentIndex(0 if data.open_counts[0] or not data.open_counts[1] else 1)
        for index, (table, frame) in enumerate(((self.missed, data.missed), (self.flagged, data.flagged))):
            table.set_frame(frame)
            self.tabs.setTabText(index, titles[index].format(format_number(data.open_counts[index])))

    def import_files(self, paths: list[Path]) -> bool:
        if self.state.batches:
            self._importer.import_files(paths)
        return bool(self.state.batches)

    def _ask_acted_on(self) -> None:
        table, note = (self.missed, self.flagged)[self.tabs.currentIndex()], make_field()
        if not (row_ids := table.selected_keys):
            self.banner.show_info(self.tr("First click the case's row. Shift and Ctrl select several."))
            return
        self.open_form(
            self.tr("Mark as acted on"),
            self.tr("For {}.").format(format_count(len(row_ids), "case")),
            {self.tr("What was done"): note},
            self.tr("Mark"),
            lambda: bind_arguments(follow_up.mark_acted_on, row_ids, note.text()),
        )
