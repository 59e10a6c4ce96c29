"""The notices and buttons with which the user says whether two entries are one person."""

from collections.abc import Callable
from functools import partial

from triway.common.errors import InputError
from triway.project.selection.assessors import identity_answers
from triway.project.selection.rounds.identity_questions import IdentityQuestion, format_question
from triway.project.selection.snapshot import SelectionSnapshot
from triway.views.selection.duplicates import are_entries_identical, describe_entries
from triway_desktop.steps.context import Action, bind_arguments
from triway_desktop.steps.step import StepCommands
from triway_desktop.widgets.banner import BannerActions
from triway_desktop.widgets.choices import ComboBox
from triway_desktop.widgets.tiles import PropertyList


class IdentityCommands(StepCommands[SelectionSnapshot]):
    def build_notices(self, questions: list[IdentityQuestion]) -> dict[str, BannerActions | None]:
        """Return a notice for the first of `questions`. The next one appears once it is answered."""
        if not questions:
            return {}
        text, actions = format_question(self._step.state, questions[0]), self.build_actions(questions[0])
        if len(questions) > 1:
            text = self.tr("{} (1 of {})").format(text, len(questions))
        if sum(not question.assessors for question in questions) > 1:
            actions = {
                **actions,
                self.tr("Keep all of them"): partial(self._save_answer, identity_answers.keep_duplicates),
            }
        return {text: actions}

    def build_actions(self, question: IdentityQuestion, on_done: Callable[[], object] | None = None) -> BannerActions:
        """Return the two answers to `question`. `on_done` follows either, and defaults to refreshing the step."""
        record_different = partial(
            self._save_answer, bind_arguments(identity_answers.record_different_people, question), on_done
        )
        if not question.assessors:
            return {
                self.tr("One person…"): partial(self._compare_entries, question),
                self.tr("Keep both") if len(question.candidate_ids) == 2 else self.tr("Keep these"): record_different,
            }
        record_same = partial(self._save_answer, bind_arguments(identity_answers.record_same_person, question), on_done)
        return {self.tr("One person"): record_same, self.tr("Two people"): record_different}

    def _save_answer(
        self, action: Action[SelectionSnapshot, None], on_done: Callable[[], object] | None = None
    ) -> None:
        self._step.run_action(self.tr("Saving…"), lambda project, _: action(project), on_done)

    def _compare_entries(self, question: IdentityQuestion) -> None:
        self._step.context.run_query(
            self.tr("Comparing…"),
            lambda state, _: describe_entries(state, question.candidate_ids),
            partial(self._ask_kept_entry, question),
        )

    def _ask_kept_entry(self, question: IdentityQuestion, descriptions: dict[str, str]) -> None:
        options = dict(zip(question.candidate_ids, descriptions, strict=True))
        is_identical = are_entries_identical(self._step.state, question.candidate_ids)
        kept = ComboBox(options if is_identical else {None: self.tr("Choose an entry")} | options)
        entries = PropertyList(stacked=True)
        entries.show_properties(descriptions)

        def create_action() -> Action[SelectionSnapshot, None]:
            if kept.value is None:
                raise InputError(self.tr("The entries differ. Choose the one to keep."))
            ordered_ids = tuple(dict.fromkeys([kept.value, *question.candidate_ids]))
            return bind_arguments(identity_answers.record_same_person, question._replace(candidate_ids=ordered_ids))

        text = self.tr("One entry stays in the selection. Any other is withdrawn, which can be undone.")
        fields = {self.tr("Entries"): entries, self.tr("Entry to keep"): kept}
        self._step.open_form(self.tr("One person"), text, fields, self.tr("Keep this entry"), create_action)
