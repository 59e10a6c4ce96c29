"""The dialogs for settings of outcomes and columns that cannot be inferred from the data."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from PySide6.QtWidgets import QWidget

from triway.common.errors import InputError
from triway.common.progress import Progress
from triway.common.text_format import format_quoted_list, truncate_middle
from triway.project.project import Project
from triway.project.triage.batches import processing
from triway.project.triage.configuration import add_merges, are_outcomes_coded, protect_outcome
from triway.project.triage.models import learning, lifecycle
from triway.project.triage.snapshot import TriageSnapshot
from triway.views.triage import validation
from triway.views.triage.settings import SETTING_LABELS
from triway_desktop.steps.context import Action, StepKey, bind_arguments
from triway_desktop.steps.step import StepCommands
from triway_desktop.widgets.choices import CheckBoxList, ComboBox, to_options
from triway_desktop.widgets.controls import make_field
from triway_desktop.widgets.dialogs import Form

UNANSWERED = object()
MAX_NAME_FIELDS = 8


class SetupCommands(StepCommands[TriageSnapshot]):
    def get_protection_options(self, outcomes: Sequence[str]) -> dict[object, str]:
        setup = self._step.state.setup
        options = to_options(outcomes) | {None: self.tr("Every outcome alike")}
        return options if setup.is_protection_chosen else {UNANSWERED: self.tr("Choose…")} | options

    def ask_protected_outcome(self, outcomes: Sequence[str], on_done: Callable[[], object] | None = None) -> None:
        step, setup = self._step, self._step.state.setup
        protected = (setup.must_not_miss or None) if setup.is_protection_chosen else UNANSWERED
        outcome_box = ComboBox(self.get_protection_options(outcomes), value=protected)
        codes = outcomes if are_outcomes_coded(outcomes) else ()
        name_fields = {code: make_field(placeholder=self.tr("Optional")) for code in codes}

        def on_submit(form: Form) -> None:
            if outcome_box.value is UNANSWERED:
                raise InputError(self.tr("Choose the outcome that must not be missed."))
            names = {code: name for code, field in name_fields.items() if (name := field.text().strip())}
            updated = add_merges(protect_outcome(setup, outcome_box.value), names)
            step.context.run_blocking(bind_arguments(lifecycle.update_setup, updated))
            form.accept()
            (on_done or step.refresh)()

        text = self.tr(
            "Cases are cleared only where that outcome can be ruled out. Protecting every outcome takes more review."
        )
        if step.state.past_table:  # The outcome column may be only a suggestion, and the dialog covers its control.
            text = f"{self.tr('The outcomes are in the column “{}”.').format(setup.outcome)} {text}"
        fields: dict[str, QWidget] = {self.tr("Must not be missed"): outcome_box}
        fields |= {self.tr("“{}” means").format(code): name_fields[code] for code in codes[:MAX_NAME_FIELDS]}
        Form(step, self.tr("Which outcome must not be missed?"), text, fields, self.tr("Protect it"), on_submit)

    def get_setting_options(self) -> dict[object, str]:
        options: dict[object, str] = {} if self._step.state.setup.setting else {None: self.tr("Choose…")}
        return options | SETTING_LABELS

    def ask_setting(self, on_done: Callable[[], object]) -> None:
        step, setting_box = self._step, ComboBox(self.get_setting_options())

        def on_submit(form: Form) -> None:
            if setting_box.value is None:
                raise InputError(self.tr("Choose what the cases are."))
            step.context.run_blocking(bind_arguments(lifecycle.select_setting, setting_box.value))
            form.accept()
            on_done()

        text = self.tr(
            "This table has {}. Sex, age and the like can rightly bear on a patient's risk. For any other cases "
            "they are left out of learning unless you tick them, and every group is held to the same threshold."
        ).format(format_quoted_list(step.state.setup.usable_protected or step.state.setup.subgroups))
        fields = {self.tr("The cases are"): setting_box}
        Form(step, self.tr("Patients or applicants?"), text, fields, self.tr("Continue"), on_submit)

    def ask_subgroup_bounds(self) -> None:
        state, reason = self._step.state, make_field()
        columns = [grouping.column for grouping in state.required_version.metadata.groupings]
        exempt = CheckBoxList(columns, state.setup.relaxed_subgroups)
        text = self.tr(
            "Exempting a column lowers the review load, but its groups may then be missed more often than the bound "
            "allows. The choice and its reason go into the history."
        )

        def create_action() -> Action[TriageSnapshot, None]:
            return bind_arguments(lifecycle.relax_subgroups, exempt.checked_names, reason.text())

        fields = {self.tr("Exempt"): exempt, self.tr("Reason"): reason}
        self._step.open_form(self.tr("The miss bound in subgroups"), text, fields, self.tr("Save"), create_action)

    def ask_merge(self, outcomes: Sequence[str]) -> None:
        setup, options = self._step.state.setup, to_options(outcomes)
        undo_option = {None: self.tr("(undo every merge)")} if setup.outcome_aliases else {}
        source, target = ComboBox(options | undo_option), ComboBox(options)
        source.setCurrentIndex(len(options) - 1)

        def create_action() -> Action[TriageSnapshot, None]:
            if not source.value:
                return bind_arguments(lifecycle.update_setup, replace(setup, outcome_aliases={}, must_not_miss=""))
            return bind_arguments(lifecycle.update_setup, add_merges(setup, {source.value: target.value}))

        text = self.tr("Use this for two spellings of one outcome, or to join a rare outcome to another.")
        fields = {self.tr("Count"): source, self.tr("As"): target}
        self._step.open_form(self.tr("Merge outcomes"), text, fields, self.tr("Merge"), create_action)

    def ask_outcome_names(self) -> None:
        step, protected = self._step, make_field()
        setting_box = ComboBox(self.get_setting_options(), value=step.state.setup.setting)
        other_names = make_field(placeholder=self.tr("If several, put ; between them"))

        def on_submit(form: Form) -> None:
            if not (name := protected.text().strip()):
                raise InputError(self.tr("Name the outcome that must not be missed."))
            if setting_box.value:
                step.context.run_blocking(bind_arguments(lifecycle.select_setting, setting_box.value))
            elif lifecycle.needs_setting(step.state):
                raise InputError(self.tr("Choose what the cases are."))
            action = bind_arguments(processing.start_without_outcomes, [name, *other_names.text().split(";")], name)
            text, on_success = self.tr("Starting…"), lambda _: step.context.go_to_step(StepKey.BATCHES)
            step.context.run_action(text, lambda project, _: action(project), on_success, form=form)

        text = self.tr(
            "These cases become the first batch, and all go to review. Triway says when there are enough outcomes "
            "for a model."
        )
        fields = {self.tr("The outcome that must not be missed"): protected, self.tr("The other outcome"): other_names}
        setting_field = {self.tr("The cases are"): setting_box}
        Form(
            step, self.tr("Start with no past outcomes"), text, {**fields, **setting_field}, self.tr("Start"), on_submit
        )

    def require_sign_off(self, on_done: Callable[[], object]) -> None:
        """Call `on_done`, after asking for a sign-off if the active version has none."""
        step = self._step
        if not lifecycle.needs_sign_off(step.state):
            on_done()
            return
        version, name = step.state.required_version, make_field(step.context.user)

        def on_submit(form: Form) -> None:
            action = bind_arguments(lifecycle.activate_version, version.number, signed_by=name.text())
            step.context.run_action(title, lambda project, _: action(project), lambda _: on_done(), form=form)

        title = self.tr("Sign off version {}").format(version.number)
        headline = validation.format_headline(step.state, version, step.state.evaluate_version(version))
        text = self.tr("{} A named person must accept this before the model decides any case.").format(headline)
        Form(step, title, text, {self.tr("Signed off by"): name}, self.tr("Sign off"), on_submit)

    def ask_feature_availability(self, on_done: Callable[[], object] | None = None) -> None:
        step, labels = (
            self._step,
            (self.tr("Choose…"), self.tr("Yes, it is known by then"), self.tr("No, leave it out")),
        )
        options = dict(zip((None, True, False), labels, strict=True))
        boxes = {name: ComboBox(options) for name in lifecycle.find_unconfirmed_columns(step.state)}

        def on_submit(form: Form) -> None:
            def save_answers(project: Project[TriageSnapshot], progress: Progress) -> None:
                learning.set_feature_availability(project, answers, progress)

            def on_success(_: object) -> None:
                on_done() if on_done and all(answers.values()) else step.context.go_to_step(StepKey.VALIDATION)

            if None in (answers := {name: box.value for name, box in boxes.items()}).values():
                raise InputError(self.tr("Answer for each column."))
            step.context.run_action(self.tr("Learning from the past cases…"), save_answers, on_success, form=form)

        text = self.tr(
            "The model leans most on these columns. One that is filled in afterwards makes it look far safer than it "
            "is, so Triway trains again without any that you leave out."
        )
        fields = {f"{number}. {truncate_middle(name, 36)}": box for number, (name, box) in enumerate(boxes.items(), 1)}
        Form(step, self.tr("Known when the case arrives?"), text, fields, self.tr("Go on"), on_submit)
