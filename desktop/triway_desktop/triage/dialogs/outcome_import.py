"""The dialogs that import a table of true outcomes."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from triway.common.errors import InputError
from triway.common.number_format import format_number
from triway.project.triage.reviews import outcome_matching, true_outcomes
from triway.project.triage.reviews.outcome_matching import KeyType, MatchOptions, PatientCases
from triway.project.triage.snapshot import TriageSnapshot
from triway.tables import Source
from triway_desktop.steps.context import PreviewRequest, PreviewResult, bind_arguments
from triway_desktop.steps.step import StepCommands
from triway_desktop.widgets import files
from triway_desktop.widgets.choices import CheckBoxList, ComboBox, to_options
from triway_desktop.widgets.dialogs import Form


class OutcomeImporter(StepCommands[TriageSnapshot]):
    def choose_file(self) -> None:
        self.import_files(files.ask_open_paths(self._step, self.tr("Bring in true outcomes")))

    def import_files(self, paths: list[Path]) -> None:
        if paths:
            self._step.context.preview_file(paths[0], self._create_request)

    def _create_request(self, source: Source) -> PreviewRequest:
        propose_id = partial(outcome_matching.propose_id_column, self._step.state)
        options = true_outcomes.get_read_options(self._step.state)
        on_accept = partial(self._match_outcomes, options=MatchOptions())
        return PreviewRequest(source, options, source.read, on_accept, propose_id)

    def _match_outcomes(self, preview: PreviewResult, options: MatchOptions) -> None:
        def on_error(error: InputError) -> None:
            if not (question := self._get_question(error)):
                preview.banner.show_error(error)
                return
            field, label, choices = question

            def on_answer(answer: Any) -> None:
                self._match_outcomes(preview, replace(options, **{field: answer}))

            self._ask_choice(preview, self.tr("What does this table mean?"), str(error), label, choices, on_answer)

        def on_matched(match: true_outcomes.OutcomeMatch) -> None:
            if match.is_event_list:
                self._ask_unlisted(preview, match)
            else:
                self._record_outcomes(preview, match)

        query = bind_arguments(true_outcomes.match_outcomes, preview.table, preview.id_column, None, options)
        text = self.tr("Matching the outcomes…")
        self._step.context.run_query(text, lambda state, _: query(state), on_matched, on_error)

    def _get_question(self, error: InputError) -> tuple[str, str, Mapping[Any, str]] | None:
        """Return the field of `MatchOptions` that resolves `error`, with its label and its choices."""
        match error:
            case outcome_matching.AmbiguousBatchError():
                return "batch", self.tr("Batch"), {batch: batch.title for batch in reversed(self._step.state.batches)}
            case outcome_matching.AmbiguousKeyError():
                key_types = {KeyType.PATIENT: self.tr("Patient numbers"), KeyType.CASE: self.tr("Case IDs")}
                return "key_type", self.tr("It holds"), key_types
            case outcome_matching.AmbiguousPatientError():
                cases = {
                    PatientCases.NONE: self.tr("None: leave these patients out"),
                    PatientCases.LATEST: self.tr("The patient's latest case"),
                    PatientCases.EARLIEST: self.tr("The patient's earliest case"),
                    PatientCases.ALL: self.tr("All of the patient's cases"),
                }
                return "patient_cases", self.tr("The outcome is for"), cases
            case outcome_matching.MissingOutcomeColumnError():
                state = self._step.state
                outcomes = to_options([*state.watched_outcomes, *state.outcome_names])
                return "listed_outcome", self.tr("Every listed case is"), outcomes
        return None

    def _ask_unlisted(self, preview: PreviewResult, match: true_outcomes.OutcomeMatch) -> None:
        state = self._step.state
        labels = true_outcomes.describe_unlisted_batches(state, match)
        numbers = sorted(labels, key=lambda number: (number not in match.covered_batches, -number))
        covered_labels = {labels[number] for number in numbers if number in match.covered_batches}
        batch_list = CheckBoxList([labels[number] for number in numbers], covered_labels)
        outcome_box = ComboBox({None: self.tr("Not known yet")} | to_options(state.outcome_names))

        def on_submit(form: Form) -> None:
            form.accept()
            batch_numbers = [numbers[index] for index in batch_list.checked_indices]
            self._record_outcomes(preview, match, outcome_box.value, batch_numbers)

        title, text = self.tr("What are the unlisted cases?"), true_outcomes.format_unlisted_question(state, match)
        fields = {self.tr("Their outcome"): outcome_box, self.tr("In these batches"): batch_list}
        Form(preview.banner, title, text, fields, self.tr("Go on"), on_submit)

    def _ask_choice(
        self,
        preview: PreviewResult,
        title: str,
        text: str,
        label: str,
        choices: Mapping[Any, str],
        on_answer: Callable[[Any], object],
    ) -> None:
        box = ComboBox(choices)

        def on_submit(form: Form) -> None:
            form.accept()
            on_answer(box.value)

        Form(preview.banner, title, text, {label: box}, self.tr("Go on"), on_submit)

    def _record_outcomes(
        self,
        preview: PreviewResult,
        match: true_outcomes.OutcomeMatch,
        unlisted: str | None = None,
        batch_numbers: list[int] | None = None,
    ) -> None:
        def on_success(result: true_outcomes.OutcomeImportResult) -> None:
            preview.close()
            counts = map(format_number, (len(result.missed_ids), result.matched_count, result.corrected_count))
            summary = self.tr("Missed: {}. Matched: {}. Corrected: {}.").format(*counts)
            if result.unlisted_count:
                summary += self.tr(' Unlisted, and so "{}": {}.').format(unlisted, format_number(result.unlisted_count))
            self._step.show_import_result(summary, result.warnings)

        action, text = bind_arguments(true_outcomes.import_outcomes, match, unlisted, batch_numbers), self.tr("Saving…")
        self._step.context.run_action(text, lambda project, _: action(project), on_success, preview.banner.show_error)

    def confirm_undo(self) -> None:
        title, text = self.tr("Undo the last import of outcomes"), true_outcomes.describe_undo(self._step.state)
        self._step.open_form(title, text, {}, self.tr("Take them back"), lambda: true_outcomes.undo_import)
