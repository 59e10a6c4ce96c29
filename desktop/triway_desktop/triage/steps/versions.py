"""The step that retrains, compares, signs off and exports model versions."""

from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from triway.common.files import PROJECT_SUFFIX, find_unused_path
from triway.common.number_format import format_number
from triway.project.triage.models import handover, learning, lifecycle
from triway.project.triage.snapshot import TriageSnapshot
from triway.views.triage import versions
from triway_desktop.steps.context import Action, Context, StepKey, bind_arguments
from triway_desktop.steps.exports import bind_export
from triway_desktop.steps.step import Step
from triway_desktop.tasks import LatestTaskRunner
from triway_desktop.widgets import files
from triway_desktop.widgets.choices import CheckBoxList
from triway_desktop.widgets.controls import make_button, make_field, make_label
from triway_desktop.widgets.dialogs import Form
from triway_desktop.widgets.layouts import STRETCH, make_form
from triway_desktop.widgets.table import TableView


class VersionsData(NamedTuple):
    versions: pd.DataFrame
    new_outcome_summary: str
    trial_summary: str


def _load_data(state: TriageSnapshot) -> VersionsData:
    trial = versions.summarize_trial_model(state) if state.can_run_batches and not state.versions else ""
    return VersionsData(versions.build_version_table(state), versions.summarize_new_outcomes(state), trial)


class VersionsStep(Step[TriageSnapshot]):
    key = StepKey.VERSIONS

    def __init__(self, context: Context[TriageSnapshot]) -> None:
        super().__init__(context, _load_data)
        text = self.tr(
            "Retraining adds the outcomes that are now known. A new version is used once someone signs it off."
        )
        self.set_help(text)
        self.table = TableView(self.tr("Versions"), select_rows=True)
        self.comparison, self.verdict = TableView(self.tr("Comparison")), make_label(role="heading")
        self.table.row_changed.connect(self._compare_versions)
        self._comparison_runner, self._new_outcomes_label = LatestTaskRunner(self), make_label()
        self._caption = make_label(self.tr("On the same held-out cases, with 95% intervals:"), "muted")
        self._intended_use = make_field(placeholder=self.tr("What the model is for. It goes on the model card."))
        self._intended_use.editingFinished.connect(self.commit_pending_edits)
        self._sign_off_button = make_button(self.tr("Sign off the selected version…"), self._ask_sign_off, "primary")
        self._export_button = make_button(self.tr("Hand over the model…"), self._export_model)
        self.train_button = make_button("", lambda: self.run_action(self.tr("Learning…"), learning.train_version))
        items = (self.table, 30), self.verdict, self._caption, (self.comparison, 20), STRETCH
        footer = self._export_button, STRETCH, self.train_button, self._sign_off_button
        use_form = make_form({self.tr("Intended use"): self._intended_use})
        self.build_layout(*items, use_form, self._new_outcomes_label, footer=footer)

    def render_data(self, data: VersionsData) -> None:
        state = self.state
        self.verdict.setText(data.trial_summary)
        self.table.set_frame(data.versions)
        self.table.select_key(lifecycle.find_pending_version(state) or state.metadata.active_version)
        self._compare_versions()
        self._intended_use.setText(state.setup.intended_use)
        self._new_outcomes_label.setText(data.new_outcome_summary)
        self.train_button.setText(self.tr("Retrain") if state.versions else self.tr("Train"))
        self.train_button.setEnabled(state.has_past_cases)
        self._export_button.setVisible(state.active_version is not None)
        for widget in (self.table, self._caption, self.comparison, self._sign_off_button):
            widget.setVisible(bool(state.versions))
        if not state.can_run_batches:
            text = self.tr("Each training makes a version, which is kept.")
            self.show_empty_state(self.tr("No model yet"), text, StepKey.PAST_CASES)

    def _compare_versions(self) -> None:
        """Load the selected version's comparison. Sign-off is disabled until it is displayed."""

        def on_loaded(result: tuple[pd.DataFrame, str]) -> None:
            self.comparison.set_frame(result[0])
            self.verdict.setText(result[1])
            self._sign_off_button.setEnabled(True)

        state, version = self.state, self.state.versions.get(self.table.current_key)
        self._sign_off_button.setEnabled(False)
        self._comparison_runner.discard()
        if version:
            self._comparison_runner.start(lambda _: versions.compare_with_active(state, version), on_loaded)

    def commit_pending_edits(self) -> None:
        if self._intended_use.isModified():
            self._intended_use.setModified(False)
            setup = replace(self.state.setup, intended_use=self._intended_use.text().strip())
            self.try_action(bind_arguments(lifecycle.update_setup, setup))

    def _ask_sign_off(self) -> None:
        number = int(self.table.current_key)
        name, reason = make_field(self.context.user), make_field(placeholder=self.tr("Optional"))

        def create_action() -> Action[TriageSnapshot, None]:
            return bind_arguments(lifecycle.activate_version, number, reason.text(), signed_by=name.text())

        text = self.tr("It will decide new batches. Batches already run keep the version that decided them.")
        fields = {self.tr("Signed off by"): name, self.tr("Reason"): reason}
        title = self.tr("Use version {}").format(number)
        self.open_form(title, f"{self.verdict.text()} {text}", fields, title, create_action)

    def _export_model(self) -> None:
        self.context.run_query(self.tr("Loading…"), handover.list_note_terms, self._ask_terms)

    def _ask_terms(self, terms: list[str]) -> None:
        if not terms:
            self._save_model(terms)
            return
        term_list = CheckBoxList(terms, set(terms))

        def on_submit(form: Form) -> None:
            approved = handover.exclude_terms(terms, set(terms).difference(term_list.checked_names))
            form.accept()
            self._save_model(approved)

        text = self.tr(
            "The model learned these {} words and phrases from notes. Whoever has it can confirm a guess at any of "
            "them. Untick each name: the phrases that hold it go too."
        ).format(format_number(len(terms)))
        fields = {self.tr("Words"): term_list}
        form = Form(self, self.tr("Hand over words from notes?"), text, fields, self.tr("Hand over"), on_submit)
        form.cancel_button.setDefault(True)

    def _save_model(self, terms: list[str]) -> None:
        stem = self.tr("{} model").format(self.state.title)
        default_path = find_unused_path(self.context.path.parent, stem, PROJECT_SUFFIX)
        if path := files.ask_save_path(self, self.tr("Hand over the model"), default_path):
            text = self.tr('"{}" is a new project with the model and no case. ').format(path.name)

            def on_success(result: tuple[object, dict[str, str]]) -> None:
                self.banner.show_info(text + lifecycle.NO_PAST_CASES_MESSAGE)
                self.exporter.show_passwords(result[1])

            action = bind_export(lambda project, target, _: handover.export_model(project, target, terms), path)
            self.context.run_action(self.tr("Saving…"), action, on_success)
