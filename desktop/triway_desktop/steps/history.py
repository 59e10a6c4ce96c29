"""The step that shows the audit log, in both selection and triage."""

import pandas as pd

from triway.project.state import Snapshot
from triway.views.audit_log import build_audit_log_table
from triway_desktop.steps.context import Context, StepKey
from triway_desktop.steps.step import Step
from triway_desktop.widgets.layouts import STRETCH, LayoutItem
from triway_desktop.widgets.table import TableView


class HistoryStep[S: Snapshot](Step[S]):
    key = StepKey.HISTORY

    def __init__(self, context: Context[S]) -> None:
        super().__init__(context, lambda state: build_audit_log_table(state).iloc[::-1])
        self.help_label.setText(self.tr("Every action, newest first. Nothing here can be changed or removed."))
        self.table = TableView(self.tr("History"), select_rows=True)
        self.table.max_column_width = 520
        footer = *self.make_buttons(), STRETCH
        self.build_layout((self.table, 1), toolbar=(self.table.make_search_box(),), footer=footer)

    def make_buttons(self) -> tuple[LayoutItem, ...]:
        return ()

    def render_data(self, data: pd.DataFrame) -> None:
        self.table.set_frame(data)
