"""Actions on models that need no training: change settings, activate a version, or export it."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from triway.common.errors import InputError
from triway.common.text_format import format_count, format_quoted_list
from triway.project.project import require_reason
from triway.project.triage.models import monitoring
from triway.project.triage.normalization import match_name
from triway.project.triage.results import ModelVersion
from triway.project.triage.snapshot import TriageProject, TriageSnapshot
from triway.storage.events import Event
from triway.storage.records import SignOff, TriageSettings, get_last_key
from triway.triage.operating import compute_min_rule_out_cases
from triway.triage.policy import Policy
from triway.triage.setup import Setting, TriageSetup

NO_PAST_CASES_MESSAGE = (
    "This model was handed over without its past cases. So it can't show similar past cases, figures for "
    "subgroups or doubtful past outcomes, and it can't be stress-tested or retrained here."
)
MAX_COLUMNS_TO_CONFIRM = 5


def update_setup(
    project: TriageProject, setup: TriageSetup, details: Mapping[str, Any] = frozendict(), note: str = ""
) -> None:
    """Store `setup`. Earlier batches keep their settings, and training settings apply from the next training."""
    state = project.state
    if setup == state.setup:
        return
    if state.batches and setup.outcome != state.setup.outcome:
        raise InputError(
            f'Batches were already decided on "{state.setup.outcome}". Start a new project for "{setup.outcome}".'
        )
    if setup.policy.costs and not setup.must_not_miss:
        if setup.policy != state.setup.policy:
            raise InputError("To price a miss and a false alarm, name the outcome that must not be missed first.")
        setup = replace(setup, policy=Policy())  # The costs applied to an outcome that is no longer selected.
    if toggled := sorted(set(setup.features) ^ set(state.setup.features)):
        details = {**details, "toggled_features": toggled}
    with project.transaction():
        project.put_records(TriageSettings(project.log_event(Event.SETTINGS_CHANGED, details, note=note), setup))


def select_setting(project: TriageProject, setting: Setting) -> None:
    """Store `setting`. A project that was trained before it had one keeps the columns that it learns from."""
    setup = project.state.setup
    keeps_columns = setup.setting is None and project.state.versions
    update_setup(project, replace(setup, setting=setting) if keeps_columns else setup.with_setting(setting))


def needs_setting(state: TriageSnapshot) -> bool:
    """Return whether the setting is unknown, and would change the features or the subgroups' thresholds."""
    return state.setup.setting is None and bool(state.setup.subgroups or state.setup.usable_protected)


def relax_subgroups(project: TriageProject, columns: Collection[str], reason: str) -> None:
    """Exempt exactly the subgroup `columns` from the miss bound. A `reason` is required unless none is added."""
    setup = project.state.setup
    known = dict.fromkeys([*setup.subgroups, *project.state.active_model_metadata.setup.subgroups])
    if unknown := [name for name in columns if not match_name(name, known)]:
        options = format_quoted_list(known, 30) or "none"
        raise InputError(f"Not a subgroup column: {format_quoted_list(unknown)}. This project has {options}.")
    relaxed = tuple(name for name in known if match_name(name, columns))
    note = require_reason(reason) if set(relaxed) - set(setup.relaxed_subgroups) else reason
    update_setup(project, replace(setup, relaxed_subgroups=relaxed), note=note)


def get_version(state: TriageSnapshot, version_number: int) -> ModelVersion:
    if version_number not in state.versions:
        count = format_count(len(state.versions), "version")
        raise InputError(f"There is no version {version_number}. This project has {count}.")
    return state.versions[version_number]


def activate_version(
    project: TriageProject, version_number: int, reason: str = "", signed_by: str | None = None
) -> None:
    """Sign off `version_number` for new batches. Earlier batches keep the version that decided them."""
    state = project.state
    get_version(state, version_number)
    if state.is_clearing_stopped and version_number == state.metadata.active_version:
        raise InputError(
            f"Version {version_number} is the one whose misses stopped automatic clearing, so it cannot be signed off "
            "again. Resume clearing with a reason, or sign off another version."
        )
    if not (name := " ".join((project.user if signed_by is None else signed_by).split())):
        raise InputError(f"Give the name of the person who signs off version {version_number}.")
    with project.transaction():
        entry_id = project.log_event(
            Event.VERSION_ACTIVATED,
            {"version": version_number, "before": state.metadata.active_version, "signed_by": name},
            note=reason,
        )
        project.put_records(
            SignOff(entry_id, version_number, name), state.metadata._replace(active_version=version_number)
        )
        monitoring.stop_clearing_if_over_target(project)  # Returning to a stopped version does not lift its stop.


def needs_sign_off(state: TriageSnapshot) -> bool:
    """Return whether the active version is a first one that nobody has signed off. It may not decide a batch."""
    versions = {sign_off.version for sign_off in state.records.sign_offs.values()}
    return state.active_version is not None and state.active_version.number not in versions


def find_pending_version(state: TriageSnapshot) -> int | None:
    """Return the newest version's number if no version has been signed off since it was trained."""
    newest = state.records.models.get(len(state.versions))
    if newest is None or newest.version == state.metadata.active_version:
        return None
    return newest.version if newest.entry_id > get_last_key(state.records.sign_offs) else None


def find_unconfirmed_columns(state: TriageSnapshot) -> list[str]:
    """Return the most important columns that the user has not confirmed as known when a case arrives."""
    if not (state.active_version and state.past_table):
        return []
    importance = state.required_version.metadata.importance
    top_columns = sorted(importance, key=importance.__getitem__, reverse=True)[:MAX_COLUMNS_TO_CONFIRM]
    confirmed = (*state.setup.known_on_arrival, *state.setup.ignored)
    return [name for name in top_columns if importance[name] >= 1 / len(importance) and name not in confirmed]


def has_untrained_settings(state: TriageSnapshot) -> bool:
    """Return whether training settings differ from the active version's, with no version awaiting sign-off."""
    return state.setup != state.effective_setup and not find_pending_version(state)


def find_rare_outcomes(state: TriageSnapshot) -> dict[str, int]:
    """Map each protected outcome with too few cases to be ruled out to the number of further cases that it needs."""
    version, policy = state.active_version, state.setup.policy
    if not (version and policy.uses_miss_bound and policy.miss_bound):
        return {}
    tuning, names = version.validation.tuning_sets[-1], state.get_class_names(version)
    min_count = compute_min_rule_out_cases(policy.miss_bound)
    counts = {index: tuning.count_cases(index) for index in state.build_rule(version).protected_classes}
    return {names[index]: min_count - count for index, count in counts.items() if count < min_count}


def can_unprotect_rare_outcomes(state: TriageSnapshot) -> bool:
    """Return whether no single outcome is named as must-not-miss, and one that is not rare would stay protected."""
    return not state.setup.must_not_miss and bool(set(state.watched_outcomes) - set(find_rare_outcomes(state)))


def unprotect_rare_outcomes(project: TriageProject) -> None:
    unprotected = (*project.state.setup.unprotected, *find_rare_outcomes(project.state))
    update_setup(project, replace(project.state.setup, unprotected=unprotected, protects_all=True))
