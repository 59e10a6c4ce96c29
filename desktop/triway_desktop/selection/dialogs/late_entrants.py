"""The command that imports candidates who applied late."""

from functools import partial

from triway.common.number_format import format_number
from triway.project.selection import entrants
from triway.project.selection.snapshot import SelectionProject, SelectionSnapshot
from triway.tables import ReadOptions, Source
from triway_desktop.steps.context import PreviewRequest, PreviewResult
from triway_desktop.steps.step import StepCommands
from triway_desktop.widgets import files


class LateEntrantImporter(StepCommands[SelectionSnapshot]):
    def choose_file(self) -> None:
        for path in files.ask_open_paths(self._step, self.tr("Open the late entrants")):
            self._step.context.preview_file(path, self._create_request)

    def _create_request(self, source: Source) -> PreviewRequest:
        read_table = partial(entrants.read_entrants, self._step.state, source)
        return PreviewRequest(source, ReadOptions(), read_table, self._add_entrants)

    def _add_entrants(self, preview: PreviewResult) -> None:
        def add_entrants(project: SelectionProject, _: object) -> int:
            return len(entrants.add_entrants(project, preview.table))

        def on_success(entrant_count: int) -> None:
            preview.close()
            text, round_number = self.tr("Late entrants who join round {}: {}."), self._step.state.current_round_number
            self._step.show_import_result(text.format(round_number, format_number(entrant_count)), ())

        self._step.context.run_action(self.tr("Adding…"), add_entrants, on_success, preview.banner.show_error)
