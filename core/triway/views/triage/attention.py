"""One-line notices about what needs the user's attention in a triage project."""

from collections.abc import Collection
from enum import Enum, auto
from typing import NamedTuple

from triway.common.number_format import format_number
from triway.common.text_format import format_count, format_list, format_quoted_list
from triway.project.triage.batches.red_flags import count_cleared_matches
from triway.project.triage.models import lifecycle
from triway.project.triage.models.training_labels import count_missing_labels
from triway.project.triage.results import Batch
from triway.project.triage.reviews import follow_up
from triway.project.triage.snapshot import TriageSnapshot
from triway.triage.safeguards import Mode
from triway.views.triage import subgroups
from triway.views.triage.settings import MODE_LABELS

MAX_HELD_NOTICES = 2


class NoticeType(Enum):
    """The types of notice, in display order."""

    STOPPED = auto()
    HELD = auto()
    MISSED = auto()
    CLEARED_RED_FLAGS = auto()
    PROTECTION = auto()
    TOO_RARE = auto()
    FEATURE_AVAILABILITY = auto()
    VERSION_PENDING = auto()
    SUBGROUP_BOUNDS = auto()
    DISPARITY = auto()
    UNEQUAL_DECISIONS = auto()
    NO_MODEL = auto()
    MODE = auto()


class Notice(NamedTuple):
    notice_type: NoticeType
    text: str
    batch: Batch | None = None


MODEL_NOTICE_TYPES = (NoticeType.SUBGROUP_BOUNDS, NoticeType.DISPARITY)
"""Standing facts about a model, which are shown with its validation and not with each batch."""


def collect_notices(state: TriageSnapshot, notice_types: Collection[NoticeType] = tuple(NoticeType)) -> list[Notice]:
    """Return the notices of `notice_types` that apply to `state`, in display order."""
    if not state.can_run_batches:
        return []
    setup, pending_version = state.setup, lifecycle.find_pending_version(state)
    shortfalls = lifecycle.find_rare_outcomes(state)
    rare = [f'"{name}" ({format_number(count)} more needed)' for name, count in shortfalls.items()]
    missed_count = 0 if state.true_outcomes.empty else follow_up.count_open_cases(follow_up.list_missed_cases(state))
    unconfirmed = lifecycle.find_unconfirmed_columns(state)
    texts = {
        NoticeType.STOPPED: state.is_clearing_stopped
        and "Automatic clearing is stopped: more true cases are missed than promised.",
        NoticeType.MISSED: missed_count
        and f"{format_count(missed_count, 'missed case waits', 'missed cases wait')} for follow-up.",
        NoticeType.CLEARED_RED_FLAGS: _format_cleared_red_flags(state),
        NoticeType.PROTECTION: not setup.is_protection_chosen
        and "It is not confirmed which outcome must not be missed, so all are protected, which takes more review.",
        NoticeType.TOO_RARE: rare
        and f"Too few past cases to rule out {format_list(rare)}, so nothing else is decided.",
        NoticeType.FEATURE_AVAILABILITY: unconfirmed
        and f"The model leans on {format_quoted_list(unconfirmed)}. Known when the case arrives?",
        NoticeType.VERSION_PENDING: pending_version
        and f"Version {pending_version} is trained, and waits to be signed off.",
        NoticeType.UNEQUAL_DECISIONS: NoticeType.UNEQUAL_DECISIONS in notice_types
        and subgroups.describe_unequal_decisions(state, state.cases),
        NoticeType.NO_MODEL: not state.versions and format_readiness(state),
        NoticeType.MODE: state.active_version and setup.mode is not Mode.AUTOMATIC and f"{MODE_LABELS[setup.mode]}.",
    }
    notices = [Notice(notice_type, str(text)) for notice_type, text in texts.items() if text]
    if (version := state.active_version) and NoticeType.SUBGROUP_BOUNDS in notice_types:
        text = f"{subgroups.format_tightening(state, version)} {subgroups.format_excess_misses(state, version)}".strip()
        notices += [Notice(NoticeType.SUBGROUP_BOUNDS, text)] if text else []
    if version and (disparities := subgroups.describe_disparities(state, version)):
        notices.append(Notice(NoticeType.DISPARITY, " ".join(disparities)))
    for batch in get_held_batches(state)[-MAX_HELD_NOTICES:]:
        text = f"is held: unlike the past cases in {format_quoted_list(batch.metadata.shifted_columns)}."
        notices.append(Notice(NoticeType.HELD, f"Batch {batch.number} {text}", batch))
    notices = [notice for notice in notices if notice.notice_type in notice_types]
    return sorted(notices, key=lambda notice: notice.notice_type.value)


def _format_cleared_red_flags(state: TriageSnapshot) -> str:
    if not (counts := count_cleared_matches(state)):
        return ""
    total = format_count(sum(counts.values()), "case that was already cleared meets", "cases already cleared meet")
    files = format_list([f"{state.all_batches[number - 1].table.name} (batch {number})" for number in counts])
    return f"{total} a red flag. To send such cases to review, run {files} again."


def get_held_batches(state: TriageSnapshot) -> list[Batch]:
    """Return the held batches, except those whose cases have all been superseded by a later batch."""
    batch_numbers = set(state.batch_rows["batch"][state.batch_rows["current"] & state.batch_rows["held"]])
    return [batch for batch in state.batches if batch.number in batch_numbers]


def format_readiness(state: TriageSnapshot) -> str:
    shortfalls = [f'{format_number(count)} more "{name}"' for name, count in count_missing_labels(state).items()]
    if shortfalls:
        return f"There is no model yet, so every case goes to review. A first one needs {format_list(shortfalls)}."
    return "There are enough outcomes to try a first model."
