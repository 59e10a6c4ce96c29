"""Commands that export and import score sheets."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from PySide6.QtWidgets import QCheckBox

from triway.common.errors import InputError, OutlierScoreError, ScoreOverlapError
from triway.common.number_format import format_number
from triway.common.progress import Progress
from triway.common.text_format import format_quoted_list
from triway.project.selection import settings
from triway.project.selection.assessors import roster, score_sheet_import, score_sheets
from triway.project.selection.assessors.score_sheet_parser import AmbiguousSheetError, build_read_options
from triway.project.selection.rounds.identity_questions import IdentityError
from triway.project.selection.snapshot import SelectionProject, SelectionSnapshot
from triway.reports.score_sheets import write_score_sheets
from triway.tables import ReadOptions, Source
from triway_desktop.selection.dialogs.identities import IdentityCommands
from triway_desktop.steps.context import PreviewRequest, PreviewResult
from triway_desktop.steps.exports import WriteSheets
from triway_desktop.steps.step import StepCommands
from triway_desktop.widgets import files
from triway_desktop.widgets.banner import BannerActions
from triway_desktop.widgets.choices import CheckBoxList
from triway_desktop.widgets.controls import make_field


class ScoreSheetCommands(StepCommands[SelectionSnapshot]):
    def export_sheets(self) -> None:
        context = self._step.context
        context.run_query(self.tr("Loading…"), lambda state, _: roster.get_review_pairs(state), self._ask_export)

    def _ask_export(self, assignments: pd.DataFrame) -> None:
        state = self._step.state
        if assignments.empty:
            active = roster.get_active_names(state)
            names = make_field("; ".join(active), self.tr("Names, with a semicolon between them"))
        else:
            names = make_field(placeholder=self.tr("Those who were dealt candidates"))
        column_names = [name for name in state.table.frame.columns if name not in state.setup.demographics]
        visible_columns = CheckBoxList(column_names, state.setup.visible_columns)
        blind_checkbox = QCheckBox(self.tr("Blind: show codes, and no names or earlier scores"))
        blind_checkbox.setChecked(True)
        criterion_names = [c.name for c in state.rules.get_criteria(state.current_round_number)]
        criteria = CheckBoxList(criterion_names, [c.name for c in score_sheets.get_criteria_to_score(state)])

        def create_writer() -> WriteSheets[SelectionSnapshot]:
            if not (selected := criteria.checked_names):
                raise InputError(self.tr("Tick at least one criterion."))
            assessors, blind = names.text().split(";"), blind_checkbox.isChecked()
            setup = replace(state.setup, visible_columns=tuple(visible_columns.checked_names))

            def write_files(project: SelectionProject, directory: Path, progress: Progress) -> list[Path]:
                with project.transaction():
                    settings.update_setup(project, setup)
                    return write_score_sheets(project, directory, assessors, selected, blind=blind, progress=progress)

            return write_files

        text = self.tr("Each assessor gets a sheet with their own candidates, and a cell for a comment.")
        fields = {
            self.tr("Assessors"): names,
            self.tr("To be scored"): criteria,
            self.tr("For them to read"): visible_columns,
            "": blind_checkbox,
        }
        self._step.exporter.export_sheets(self.tr("Export score sheets"), text, fields, create_writer)

    def choose_files(self) -> None:
        if paths := files.ask_open_paths(self._step, self.tr("Bring in score sheets"), multiple=True):
            self.import_files(paths)

    def import_files(self, paths: list[Path]) -> None:
        self._step.context.open_sources(self._step, paths, self._import_sources)

    def _import_sources(self, sources: list[Source], options: ReadOptions | None = None, **overrides: Any) -> None:
        step = self._step

        def show_rejection(summary: str, rejected: list[tuple[Source, InputError]]) -> None:
            """Show the first error in `rejected`, with actions that retry the rejected sources."""
            source, error = rejected[0]
            retry = partial(self._import_sources, [sheet for sheet, _ in rejected], options, **overrides)
            actions: BannerActions = {self.tr("Check how it was read…"): partial(self._show_preview, source)}
            if isinstance(error, OutlierScoreError):
                actions = {self.tr("It is right: keep it"): partial(retry, allow_outliers=True)}
            elif isinstance(error, ScoreOverlapError):
                overlap_modes = {self.tr("A correction"): "replace", self.tr("Another assessor"): "average"}
                actions = {text: partial(retry, overlap=mode) for text, mode in overlap_modes.items()}
            elif isinstance(error, IdentityError):
                actions = IdentityCommands(step).build_actions(error.question, retry)
            elif isinstance(error, AmbiguousSheetError) and len(sources) == 1:
                self._show_preview(source)
                return
            names = format_quoted_list([sheet.name for sheet, _ in rejected], 2)
            step.banner.show_warning(f"{self.tr('Not brought in: {}.').format(names)} {error} {summary}", actions)

        def on_success(result: score_sheet_import.SheetImportResult) -> None:
            score_count = sum(len(cells) for sheet in result.applied for cells in sheet.scores.values())
            summary = self.tr("Scores brought in: {}.").format(format_number(score_count))
            warnings = [warning for sheet in result.applied for warning in (*sheet.table.warnings, *sheet.warnings)]
            if result.failures:
                step.refresh(partial(show_rejection, " ".join([summary, *dict.fromkeys(warnings)]), result.failures))
            else:
                step.show_import_result(summary, warnings)

        step.context.run_action(
            self.tr("Reading…"),
            lambda project, _: score_sheet_import.import_score_sheets(project, sources, options, **overrides),
            on_success,
        )

    def _show_preview(self, source: Source) -> None:
        def on_accepted(result: PreviewResult) -> None:
            result.close()
            self._import_sources([source], result.options)

        options = build_read_options(self._step.state)
        self._step.context.show_preview(PreviewRequest(source, options, source.read, on_accepted))
