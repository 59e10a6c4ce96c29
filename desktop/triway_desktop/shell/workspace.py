"""The page of an open project: a sidebar that lists its steps, and the current step."""

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtCore import QSignalBlocker, QSize, Qt, Signal
from PySide6.QtWidgets import QListWidget, QListWidgetItem, QWidget

from triway.common.errors import InputError, SaveError
from triway.project.project import Project
from triway.project.state import Snapshot
from triway.reports.report import write_report
from triway.views.copies import BACKUP_FAILED_MESSAGE, DivergedCopy, format_copy_notice
from triway_desktop.steps.context import Context, StepKey
from triway_desktop.steps.step import Step
from triway_desktop.widgets.banner import BannerActions, NoticeList
from triway_desktop.widgets.controls import format_tooltip, make_button, make_label
from triway_desktop.widgets.layouts import PageStack, make_column, make_panel, make_row
from triway_desktop.widgets.runner import ActionRunner

SIDEBAR_WIDTH = 180
MAX_COPY_NOTICES = 2


class Workspace[S: Snapshot](QWidget):
    preview_requested, file_requested = Signal(object), Signal(object)
    copy_requested, name_requested = Signal(), Signal()

    def __init__(
        self, project: Project[S], runner: ActionRunner, type_label: str, steps: Sequence[type[Step[S]]]
    ) -> None:
        super().__init__()
        self.context: Context[S] = Context(
            project,
            runner,
            go_to_step=self.go_to_step,
            show_error=self._show_error,
            show_preview=self.preview_requested.emit,
            export_report=self.export_report,
            ask_name=self.name_requested.emit,
        )
        context = self.context
        self._pages, self._step_list, self._notices = PageStack(), QListWidget(), NoticeList()
        self._copies: list[DivergedCopy] = []
        self._step_classes = {step.key: step for step in steps}
        self._steps: dict[StepKey, Step[S]] = {}
        self._step_list.setProperty("role", "steps")
        self._step_list.setAccessibleName(self.tr("Steps"))
        self._step_list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        for number, key in enumerate(self._step_classes, 1):
            item = QListWidgetItem(f"{number}   {key.label}", self._step_list)
            item.setSizeHint(QSize(0, self.fontMetrics().height() + 18))
        self._report_button = make_button(self.tr("Export report…"), self.export_report)
        content = make_column(self._notices, (self._pages, 1), spacing=0)
        self.setLayout(make_row(self._make_sidebar(type_label), (content, 1), spacing=0))
        context.run_action(self.tr("Loading…"), lambda project, _: project.find_diverged_copies(), self._show_copies)
        stored_key = next((key for key in self._step_classes if key == context.view_state.get("step")), steps[0].key)
        self.step = self._get_or_create_step(stored_key)
        # A list with no current row selects its first on gaining focus, which would navigate away from `stored_key`.
        self._step_list.setCurrentRow(list(self._step_classes).index(self.step.key))
        self._step_list.currentRowChanged.connect(self.go_to_index)

    def _make_sidebar(self, type_label: str) -> QWidget:
        context, name_label = self.context, make_label(role="strong", wrap=False)
        name_label.ensurePolished()
        metrics = name_label.fontMetrics()
        name_label.setText(metrics.elidedText(context.state.title, Qt.TextElideMode.ElideMiddle, SIDEBAR_WIDTH - 30))
        name_label.setToolTip(format_tooltip(str(context.path)))
        heading = make_column(make_label(type_label, "muted"), name_label, spacing=0)
        status = make_label(self.tr("Read-only") if context.read_only_reason else self.tr("Saved as you work"), "muted")
        layout = make_column(heading, (self._step_list, 1), self._report_button, status, margin=12)
        sidebar = make_panel(layout, "sidebar")
        sidebar.setFixedWidth(SIDEBAR_WIDTH)
        return sidebar

    def _show_copies(self, copies: list[DivergedCopy]) -> None:
        self._copies = copies
        self._show_notices()

    def _show_notices(self) -> None:
        notices: dict[str, BannerActions | None] = {}
        if reason := self.context.read_only_reason:
            notices[self.tr("This project is read-only here, because {}.").format(reason)] = self._get_copy_action()
        if self.context.lacks_backup:
            notices[BACKUP_FAILED_MESSAGE] = self._get_copy_action()
        for copy in self._copies[:MAX_COPY_NOTICES]:
            notices[format_copy_notice(copy)] = {self.tr("Open that one"): partial(self.file_requested.emit, copy.path)}
        self._notices.show_notices(notices)

    def _get_or_create_step(self, key: StepKey) -> Step[S]:
        """Return the step for `key`. Steps are built on first use, so that a project opens without a pause."""
        if key not in self._steps:
            self._steps[key] = step = self._step_classes[key](self.context)
            step.loaded.connect(partial(self._show_step, step))
            self._pages.addWidget(step)
        return self._steps[key]

    def go_to_step(self, key: StepKey, *, row_id: int | None = None, warning: str = "") -> None:
        def on_loaded() -> None:
            if row_id is not None:
                step.show_row(row_id)
            if warning:
                step.banner.show_warning(warning)

        self.step.commit_pending_edits()
        step = self._get_or_create_step(key)
        step.refresh(on_loaded)

    def go_to_index(self, index: int) -> None:
        if index < len(self._step_classes):
            self.go_to_step(list(self._step_classes)[index])

    def _show_step(self, step: Step[S]) -> None:
        if step is not self.step:
            self.step = step
            self._pages.setCurrentWidget(step)
            self._step_list.setFocus()
        self._report_button.setHidden(step.has_report_button)
        self._show_notices()
        with QSignalBlocker(self._step_list):
            self._step_list.setCurrentRow(list(self._step_classes).index(step.key))
        self.context.save_view_state(step=step.key.value)

    def _show_error(self, error: InputError) -> None:
        self.step.banner.show_error(error, self._get_copy_action() if isinstance(error, SaveError) else None)

    def _get_copy_action(self) -> dict[str, Callable[[], None]]:
        return {self.tr("Work on a copy…"): self.copy_requested.emit}

    def export_report(self) -> None:
        self.step.commit_pending_edits()
        stem = self.tr("{} report").format(self.context.state.title)
        self.step.exporter.export_workbook(self.tr("Export report"), stem, write_report, is_for_others=False)
