"""Commands that write decision letters, and export and import their templates."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QPushButton

from triway.common.progress import Progress
from triway.project.selection import settings
from triway.project.selection.snapshot import SelectionProject, SelectionSnapshot
from triway.reports.letters import OUTDATED_DIRECTORY, import_templates, write_letters, write_templates
from triway.views.selection.letters import get_optional_merge_columns
from triway_desktop.steps.exports import WriteSheets
from triway_desktop.steps.step import StepCommands
from triway_desktop.widgets import files
from triway_desktop.widgets.choices import CheckBoxList
from triway_desktop.widgets.controls import make_field, make_menu_button, make_spin_box


class LetterCommands(StepCommands[SelectionSnapshot]):
    def make_menu_button(self) -> QPushButton:
        commands = {
            self.tr("Write everyone's letter…"): self._write_letters,
            self.tr("Save the templates, to edit in Word…"): self._export_templates,
            self.tr("Use edited templates…"): self._import_templates,
        }
        return make_menu_button(self.tr("Letters"), commands)

    def _write_letters(self) -> None:
        state = self._step.state
        call_field = make_field(state.setup.title, self.tr("Such as: the 2027 graduate scheme"))
        waitlist_spin = make_spin_box(0, state.candidate_count, None, self.tr("Nobody"), state.setup.waitlist_size or 0)
        merge_columns = CheckBoxList(get_optional_merge_columns(state), state.setup.merge_columns)

        def create_writer() -> WriteSheets[SelectionSnapshot]:
            title = " ".join(call_field.text().split())
            setup = replace(state.setup, title=title, waitlist_size=waitlist_spin.value() or None)
            setup = replace(setup, merge_columns=tuple(merge_columns.checked_names))

            def write_files(project: SelectionProject, directory: Path, progress: Progress) -> list[Path]:
                with project.transaction():
                    settings.update_setup(project, setup)
                    return write_letters(project, directory, progress)

            return write_files

        text = self.tr(
            "One Word document for each candidate, signed with your name, and a sheet for a mail merge with their "
            'contact details. Their earlier letters in the same folder are moved to "{}".'
        ).format(OUTDATED_DIRECTORY)
        fields = {
            self.tr("They applied to"): call_field,
            self.tr("Told that they are on the waitlist"): waitlist_spin,
            self.tr("Also in the mail-merge sheet"): merge_columns,
        }
        self._step.exporter.export_sheets(self.tr("Write the letters"), text, fields, create_writer)

    def _export_templates(self) -> None:
        def write_files(project: SelectionProject, directory: Path, _: Progress) -> list[Path]:
            return write_templates(project.state, directory)

        text = self.tr("Change any words, and keep the fields in {{ braces }}. Then choose Use edited templates.")
        self._step.exporter.export_sheets(
            self.tr("Save the templates"), text, {}, lambda: write_files, is_confidential=False
        )

    def _import_templates(self) -> None:
        if paths := files.ask_open_paths(self._step, self.tr("Use edited templates"), "*.docx", multiple=True):
            on_done = partial(self._step.banner.show_info, self.tr("The project keeps this wording for its letters."))
            self._step.run_action(self.tr("Reading…"), lambda project, _: import_templates(project, paths), on_done)
