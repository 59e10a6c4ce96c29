"""The dialogs that export a review sheet for a colleague and import it again."""

from pathlib import Path

from triway.common.number_format import format_number
from triway.project.triage.reviews import review_sheets
from triway.project.triage.snapshot import TriageSnapshot
from triway.reports.review_sheets import write_review_sheet
from triway.storage.records import ReviewStage
from triway.tables import Source
from triway_desktop.steps.context import bind_arguments
from triway_desktop.steps.exports import WriteSheets
from triway_desktop.steps.step import StepCommands
from triway_desktop.widgets import files
from triway_desktop.widgets.controls import make_field


class ReviewSheetCommands(StepCommands[TriageSnapshot]):
    def export_sheet(self, stage: ReviewStage) -> None:
        name_field = make_field()

        def create_writer() -> WriteSheets[TriageSnapshot]:
            name = name_field.text()
            return lambda project, directory, progress: [write_review_sheet(project, stage, name, directory, progress)]

        text = self.tr(
            "The sheet holds the cases still waiting for this review. "
            "It shows neither the model's guess nor anyone's decision."
        )
        fields = {self.tr("Reviewer"): name_field}
        self._step.exporter.export_sheets(self.tr("Export a review sheet"), text, fields, create_writer)

    def choose_file(self) -> None:
        for path in files.ask_open_paths(self._step, self.tr("Bring in a review sheet")):
            self.import_sheet(path)

    def import_sheet(self, path: Path) -> None:
        step = self._step

        def on_success(result: review_sheets.SheetImportResult) -> None:
            summary = self.tr("Decisions brought in: {}.").format(format_number(result.decision_count))
            step.show_import_result(summary, result.warnings)

        def on_opened(sources: list[Source]) -> None:
            action = bind_arguments(review_sheets.import_review_sheet, sources[0])
            step.context.run_action(self.tr("Reading…"), lambda project, _: action(project), on_success)

        step.context.open_sources(step, [path], on_opened)
