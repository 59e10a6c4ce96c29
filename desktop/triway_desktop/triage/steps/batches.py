"""The step that runs batches of new cases and shows their results."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from triway.charts import triage as charts
from triway.common.errors import InputError
from triway.common.progress import Progress
from triway.common.text_format import truncate_middle
from triway.project.project import Project
from triway.project.samples import get_next_sample_tables
from triway.project.triage.batches import matching, processing
from triway.project.triage.models import lifecycle
from triway.project.triage.results import Batch
from triway.project.triage.snapshot import TriageSnapshot
from triway.storage.records import ReviewStage
from triway.tables import ReadOptions, Source
from triway.views.triage import attention, cases
from triway.views.triage.batches import (
    BatchCounts,
    build_drift_table,
    build_flow_table,
    collect_batch_warnings,
    count_batch_cases,
)
from triway_desktop.steps.context import Context, PreviewRequest, PreviewResult, StepKey, bind_arguments
from triway_desktop.steps.step import Step
from triway_desktop.triage.panels.notices import NoticePanel
from triway_desktop.widgets import files
from triway_desktop.widgets.banner import BannerActions
from triway_desktop.widgets.chart import ChartView
from triway_desktop.widgets.choices import ComboBox
from triway_desktop.widgets.controls import make_button, make_label
from triway_desktop.widgets.layouts import STRETCH, make_card, make_splitter, make_tabs
from triway_desktop.widgets.table import TableView
from triway_desktop.widgets.tiles import CountTiles

MAX_DECISION_TILES = 3
MAX_NOTICE_LENGTH = 600


class BatchOverview(NamedTuple):
    batch: Batch
    cases: pd.DataFrame
    flow: pd.DataFrame
    counts: BatchCounts
    warnings: list[str]


def _load_data(state: TriageSnapshot, batch_number: object) -> tuple[BatchOverview | None, list[attention.Notice]]:
    notices = attention.collect_notices(state, set(attention.NoticeType).difference(attention.MODEL_NOTICE_TYPES))
    if not state.batches:
        return None, notices
    batch = next((batch for batch in state.batches if batch.number == batch_number), state.batches[-1])
    table = cases.build_case_table(state, batch, for_reviewers=True)
    counts, warnings = count_batch_cases(state, batch), collect_batch_warnings(state, batch)
    overview = BatchOverview(batch, table, build_flow_table(state), counts, warnings)
    return overview, notices


class BatchesStep(Step[TriageSnapshot]):
    key = StepKey.BATCHES

    def __init__(self, context: Context[TriageSnapshot]) -> None:
        super().__init__(context)
        self.set_help(self.tr("Run a table of new cases. The clear ones are decided, and the rest wait for review."))
        self.batch_box = ComboBox(on_select=self.select_batch, name=self.tr("Batch"), min_chars=24)
        self.batch: Batch | None = None
        self.tiles, self._notice_panel, self._notes = CountTiles(), NoticePanel(self), make_label(role="muted")
        placeholder = self.tr("No new cases yet. Run a table with the same columns as the past cases.")
        self.table = TableView(self.tr("Cases"), placeholder, select_rows=True)
        self.table.activated.connect(self._open_case)
        self._flow_chart = ChartView(self.tr("Case flow"))
        self._drift_table = TableView(self.tr("Drift"), self.tr("Each batch is compared here with the past cases."))
        pages = {self.tr("Flow"): self._flow_chart, self.tr("Drift"): self._drift_table}
        side_tabs = make_tabs(self.tr("About the batches"), pages)
        self._run_button = make_button(self.tr("Run new cases…"), self._choose_file)
        self._sample_button = self.make_sample_button(self.tr("Run the sample's next month"), get_next_sample_tables)
        self._open_button = make_button(self.tr("Open this case"), self._open_case)
        self._exclude_button = make_button(self.tr("Set aside…"), self._ask_exclude)
        self.next_button = make_button("", self._on_next, "primary")
        body = make_splitter(self.table.make_search_panel(), make_card(side_tabs), (5, 3))
        safeguards = make_button(self.tr("Safeguards…"), self._notice_panel.safeguards.edit_safeguards)
        buttons = self._run_button, self._sample_button, self._open_button, self._exclude_button, safeguards
        items = self._notice_panel, self.tiles, (body, 1), self._notes
        self.build_layout(*items, toolbar=(self.batch_box,), footer=(*buttons, STRETCH, self.next_button))

    def select_batch(self, batch_number: int) -> None:
        self.context.save_view_state(batch=batch_number)
        self.refresh()

    def create_loader(self) -> Callable[[TriageSnapshot], tuple[BatchOverview | None, list[attention.Notice]]]:
        return bind_arguments(_load_data, self.context.view_state.get("batch"))

    def render_data(self, data: tuple[BatchOverview | None, list[attention.Notice]]) -> None:
        state, (overview, notices) = self.state, data
        self.batch = overview.batch if overview else None
        options = {batch.number: batch.title for batch in state.batches}
        self.batch_box.set_options(options, self.batch and self.batch.number)
        self._notice_panel.set_notices(notices)
        for widget in (self.batch_box, self.tiles, self._run_button, self._open_button, self._exclude_button):
            widget.setVisible(overview is not None)
        self._sample_button.setVisible(bool(get_next_sample_tables(state)))
        self._notes.setText(truncate_middle(" ".join(overview.warnings), MAX_NOTICE_LENGTH) if overview else "")
        self._notes.setVisible(bool(self._notes.text()))
        self.next_button.setText(self.tr("Review cases") if overview else self._run_button.text())
        percent_columns = overview.batch.table.layout.percent_columns if overview else ()
        self.table.set_frame(overview.cases if overview else pd.DataFrame(), percent_columns)
        self._drift_table.set_frame(build_drift_table(overview.batch) if overview else pd.DataFrame())
        chart = charts.plot_case_flow(overview.flow) if overview else None
        self._flow_chart.show_chart(chart, self.tr("What becomes of each batch will be shown here."))
        if overview:
            self._show_counts(overview.counts)
        if not state.can_run_batches:
            text = self.tr("Train one on the past cases first.")
            self.show_empty_state(self.tr("No model yet"), text, StepKey.PAST_CASES)
        elif lifecycle.has_untrained_settings(state):
            text = self.tr("The settings at Past cases apply once you train a new version and sign it off.")
            self.banner.show_warning(text)

    def _show_counts(self, counts: BatchCounts) -> None:
        tiles = {self.tr("Cases"): counts.case_count}
        if len(counts.decided_counts) <= MAX_DECISION_TILES:
            tiles |= {truncate_middle(label, 18): count for label, count in counts.decided_counts.items()}
        tiles |= {self.tr("Need review"): counts.pending_count, self.tr("Reviewed"): counts.reviewed_count}
        if counts.repeated_count:
            tiles[self.tr("In another batch")] = counts.repeated_count
        self.tiles.show_counts(tiles)

    def _on_next(self) -> None:
        if self.state.batches:
            self.context.go_to_step(StepKey.REVIEW)
        else:
            self._choose_file()

    def _choose_file(self) -> None:
        self.import_files(files.ask_open_paths(self, self.tr("Run new cases")))

    def _open_case(self) -> None:
        if self.table.current_key is None:
            self.banner.show_info(self.tr("First click the case's row."))
        else:
            self.context.save_view_state(stage=int(ReviewStage.FIRST))
            row_id = int(self.state.get_current_rows(pd.Index([self.table.current_key]))[0])
            self.context.go_to_step(StepKey.REVIEW, row_id=row_id)

    def import_files(self, paths: list[Path]) -> bool:
        if paths and self.state.can_run_batches:
            show_preview = partial(self.context.preview_file, paths[0], self._create_request)
            self._notice_panel.setup_commands.require_sign_off(show_preview)
        return self.state.can_run_batches

    def _create_request(self, source: Source) -> PreviewRequest:
        metadata = self.state.active_model_metadata
        read_table = partial(matching.read_batch, self.state, source)
        propose_id = partial(matching.propose_batch_id_column, metadata)
        return PreviewRequest(source, ReadOptions(), read_table, self._run_batch, propose_id)

    def _ask_exclude(self) -> None:
        text = self.tr(
            "For a table that was run by mistake. It leaves the queue and the report, and stays in the history."
        )
        if batch := self.batch:
            title, verb = batch.title, self.tr("Set aside")
            self.ask_reason(title, text, verb, lambda project, reason: processing.exclude_batch(project, batch, reason))

    def _run_batch(self, preview: PreviewResult, *, allow_missing: bool = False) -> None:
        def on_error(error: InputError) -> None:
            actions: BannerActions = {
                self.tr("Rename a column"): preview.show_columns,
                self.tr("Run with them blank"): partial(self._run_batch, preview, allow_missing=True),
            }
            preview.banner.show_error(error, actions if isinstance(error, matching.MissingColumnsError) else None)

        def on_success(batch: Batch) -> None:
            preview.close()
            self.select_batch(batch.number)

        def action(project: Project[TriageSnapshot], progress: Progress) -> Batch:
            table, id_column = preview.table, preview.id_column
            return processing.run_batch(project, table, id_column, allow_missing=allow_missing, progress=progress)

        self.context.run_action(self.tr("Deciding the cases…"), action, on_success, on_error)
