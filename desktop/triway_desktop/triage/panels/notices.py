"""The notices that need attention, each with the button that resolves it."""

from collections.abc import Callable, Sequence
from functools import partial

from triway.project.triage.models import lifecycle, monitoring
from triway.project.triage.snapshot import TriageSnapshot
from triway.views.triage.attention import Notice, NoticeType
from triway_desktop.steps.context import StepKey
from triway_desktop.steps.step import Step
from triway_desktop.triage.dialogs.safeguards import SafeguardCommands
from triway_desktop.triage.dialogs.setup import SetupCommands
from triway_desktop.widgets.banner import BannerActions, NoticeList

MAX_NOTICE_COUNT = 3
INFO_TYPES = (NoticeType.NO_MODEL, NoticeType.MODE, NoticeType.VERSION_PENDING)


class NoticePanel(NoticeList):
    def __init__(self, step: Step[TriageSnapshot]) -> None:
        super().__init__()
        self._step = step
        self.setup_commands, self.safeguards = SetupCommands(step), SafeguardCommands(step)

    def set_notices(self, notices: Sequence[Notice]) -> None:
        """Show the first `MAX_NOTICE_COUNT` of `notices`, which are ordered by priority."""
        actions = {notice.text: self._get_actions(notice) for notice in notices[:MAX_NOTICE_COUNT]}
        self.show_notices(actions, [notice.text for notice in notices if notice.notice_type in INFO_TYPES])

    def _get_actions(self, notice: Notice) -> BannerActions:
        state, go_to_step = self._step.state, self._step.context.go_to_step
        if batch := notice.batch:
            return {self.tr("Accept or convert…"): partial(self.safeguards.release_batch, batch)}
        actions: dict[NoticeType, dict[str, Callable[[], object]]] = {
            NoticeType.STOPPED: {self.tr("Resume…"): self._ask_resume},
            NoticeType.MISSED: {self.tr("See them"): partial(go_to_step, StepKey.FOLLOW_UP)},
            NoticeType.PROTECTION: {self.tr("Say which…"): self._ask_protected_outcome},
            NoticeType.TOO_RARE: {self.tr("Merge outcomes"): partial(go_to_step, StepKey.PAST_CASES)},
            NoticeType.FEATURE_AVAILABILITY: {self.tr("Answer…"): self.setup_commands.ask_feature_availability},
            NoticeType.VERSION_PENDING: {self.tr("Compare"): partial(go_to_step, StepKey.VERSIONS)},
            NoticeType.SUBGROUP_BOUNDS: {self.tr("Relax…"): self.setup_commands.ask_subgroup_bounds},
            NoticeType.DISPARITY: {self.tr("Choose columns"): partial(go_to_step, StepKey.PAST_CASES)},
            NoticeType.UNEQUAL_DECISIONS: {self.tr("Change the mode…"): self.safeguards.edit_safeguards},
            NoticeType.NO_MODEL: {self.tr("What would it save?"): partial(go_to_step, StepKey.VERSIONS)},
            NoticeType.MODE: {self.tr("Change…"): self.safeguards.edit_safeguards},
        }
        if notice.notice_type is NoticeType.TOO_RARE and lifecycle.can_unprotect_rare_outcomes(state):
            actions[notice.notice_type][self.tr("Leave unprotected")] = self._unprotect_rare_outcomes
        if notice.notice_type is NoticeType.SUBGROUP_BOUNDS and not state.required_version.metadata.groupings:
            return {self.tr("Retrain to bound them"): partial(go_to_step, StepKey.VERSIONS)}
        return actions.get(notice.notice_type, {})

    def _ask_protected_outcome(self) -> None:
        self.setup_commands.ask_protected_outcome(self._step.state.outcome_names)

    def _unprotect_rare_outcomes(self) -> None:
        if self._step.try_action(lifecycle.unprotect_rare_outcomes):
            self._step.refresh()

    def _ask_resume(self) -> None:
        text = self.tr(
            "Resume only once the cause of the misses is put right. Signing off another version resumes too."
        )
        self._step.ask_reason(self.tr("Resume automatic clearing"), text, self.tr("Resume"), monitoring.resume_clearing)
