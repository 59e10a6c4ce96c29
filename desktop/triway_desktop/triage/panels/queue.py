"""The review queue, with its status filter and progress bar."""

import pandas as pd
from PySide6.QtCore import QModelIndex, QSignalBlocker
from PySide6.QtWidgets import QProgressBar, QWidget

from triway.common.number_format import format_number
from triway.common.text_format import format_count
from triway.project.triage.reviews.case_status import CaseStatus
from triway.views.triage.cases import ReviewQueue
from triway_desktop.widgets.choices import ComboBox
from triway_desktop.widgets.controls import make_button, make_label
from triway_desktop.widgets.layouts import make_column, make_row
from triway_desktop.widgets.table import TableView

EMPTY_QUEUE = ReviewQueue(pd.DataFrame(), pd.Series(dtype="str"), pd.Series(dtype=float))


class QueuePanel(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._queue = EMPTY_QUEUE
        self.table = TableView(self.tr("Queue"), self.tr("No case is waiting here."), select_rows=True)
        self.search_box = self.table.make_search_box()
        statuses = {
            None: self.tr("All"),
            CaseStatus.NEEDS_REVIEW: self.tr("To do"),
            CaseStatus.PARKED: self.tr("Parked"),
            CaseStatus.REVIEWED: self.tr("Done"),
        }
        self._status_box = ComboBox(statuses, self._filter_cases, name=self.tr("Which cases to list"), min_chars=6)
        self._progress_bar, self._progress_label = QProgressBar(textVisible=False), make_label(role="muted")
        self._progress_bar.setAccessibleName(self.tr("Progress through the queue"))
        self.oldest_button = make_button("", lambda: self.table.select_key(self._oldest_row_id))
        self._oldest_row_id: int | None = None
        filters = make_row((self.search_box, 1), self._status_box)
        progress = self.oldest_button, self._progress_bar, self._progress_label
        self.setLayout(make_column(filters, (self.table, 1), *progress, spacing=6))

    def show_cases(self, queue: ReviewQueue, current_row_id: int | None) -> None:
        self._queue, reviewed_count = queue, int((queue.statuses == CaseStatus.REVIEWED).sum())
        self._progress_bar.setRange(0, max(len(queue.table), 1))
        self._progress_bar.setValue(reviewed_count)
        counts = format_number(reviewed_count), format_number(len(queue.table))
        self._progress_label.setText(self.tr("{} of {} reviewed").format(*counts))
        wait_days = queue.days_waited.dropna()
        max_days = int(wait_days.max()) if len(wait_days) else 0
        self._oldest_row_id = int(wait_days.nlargest(1).index[0]) if max_days else None
        self.oldest_button.setVisible(self._oldest_row_id is not None)
        self.oldest_button.setText(self.tr("Longest waiting: {}").format(format_count(max_days, "day")))
        self._filter_cases(self._status_box.value)
        self.table.setFocus()
        with QSignalBlocker(self.table):
            self.table.setCurrentIndex(QModelIndex())
            self.table.select_key(current_row_id)

    def _filter_cases(self, status: CaseStatus | None) -> None:
        table = self._queue.table
        with QSignalBlocker(self.table):
            self.table.set_frame(table[self._queue.statuses == status] if status else table)

    @property
    def ordered_row_ids(self) -> pd.Index:
        """The row IDs in display order, followed by those that are filtered out."""
        visible = self.table.frame_model.keys
        return visible.append(self._queue.table.index.difference(visible, sort=False))

    @property
    def empty_message(self) -> str:
        if (self._queue.statuses == CaseStatus.PARKED).any():
            return self.tr("Only parked cases are left. Click one to decide it.")
        return self.tr("Every case here is reviewed.") if len(self._queue.table) else self.table.placeholder
