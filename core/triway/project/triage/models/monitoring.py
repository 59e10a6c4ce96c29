"""Error rates in production, and the automatic stop when the miss rate exceeds its target."""

import numpy as np
import pandas as pd

from triway.common.arrays import BoolArray
from triway.common.errors import InputError
from triway.project.project import require_reason
from triway.project.triage.scored_cases import is_missed
from triway.project.triage.snapshot import TriageProject, TriageSnapshot
from triway.storage.events import Event
from triway.storage.records import ClearingChange
from triway.triage.monitoring import estimate_decided_share, exceeds_cusum_threshold
from triway.triage.proportions import Proportion


def get_missed_cases(state: TriageSnapshot) -> pd.DataFrame:
    """Return the cases with a watched true outcome whose decision, the model's or a reviewer's, is another outcome."""
    return state.scored_cases[is_missed(state.scored_cases, state.watched_outcomes)]


def filter_predicted(cases: pd.DataFrame) -> pd.DataFrame:
    """Return the `cases` that a model predicted outside held batches, whether or not it was allowed to decide them."""
    return cases[(cases["version"] > 0) & ~cases["held"]]


def filter_evaluable(cases: pd.DataFrame) -> pd.DataFrame:
    """Return the predicted `cases` of batches with a true outcome. One batch's outcomes do not represent another's."""
    cases = filter_predicted(cases)
    return cases[cases["batch"].isin(cases["batch"][cases["true_class"].notna()])]


def estimate_miss_rate(
    state: TriageSnapshot, cases: pd.DataFrame, outcome: str, subgroup_mask: BoolArray | None = None
) -> Proportion:
    """Estimate the model's miss rate for `outcome`, among all `cases` or those in `subgroup_mask`.

    A list of events is counted as it is, and never scaled up.
    """
    selected_ids, cases = cases.index if subgroup_mask is None else cases.index[subgroup_mask], filter_evaluable(cases)
    cases = cases[cases.index.isin(selected_ids)]
    is_known = cases["true_class"].notna() | cases["batch"].isin(state.event_list_batches)
    return _estimate_error_rate(cases, is_known, cases["true_class"] == outcome, cases["predicted_class"] == outcome)


def estimate_false_alarm_rate(state: TriageSnapshot, cases: pd.DataFrame, outcome: str) -> Proportion:
    """Estimate the model's false alarm rate for `outcome`, of which a list of events says nothing."""
    cases = filter_evaluable(cases[~cases["batch"].isin(state.event_list_batches)])
    is_known = cases["true_class"].notna()
    return _estimate_error_rate(cases, is_known, cases["true_class"] != outcome, cases["predicted_class"] != outcome)


def _estimate_error_rate(
    cases: pd.DataFrame, is_known: pd.Series[bool], is_actual: pd.Series[bool], is_predicted: pd.Series[bool]
) -> Proportion:
    """Estimate the fraction of the `is_actual` cases that the model would decide as something else."""
    return estimate_decided_share(
        is_positive=(is_known & is_actual).to_numpy(),
        is_known=is_known.to_numpy(),
        is_decided=(~is_predicted & ~cases["would_refer"]).to_numpy(),
        is_referred=cases["would_refer"].to_numpy(),
        is_checked=(cases["random_check"] | cases["referred"]).to_numpy(),
        probabilities=np.where(is_predicted, cases["probability"], 1 - cases["probability"]),
    )


def compute_reviewer_error_rates(cases: pd.DataFrame, outcome: str) -> tuple[Proportion, Proportion]:
    """Return the miss rate and false alarm rate for `outcome` among the reviewed `cases` with a true outcome."""
    cases = cases.dropna(subset=["confirmed", "true_class"])
    is_positive, is_flagged = cases["true_class"] == outcome, cases["confirmed"] == outcome
    miss_rate = Proportion(int((is_positive & ~is_flagged).sum()), int(is_positive.sum()))
    return miss_rate, Proportion(int((is_flagged & ~is_positive).sum()), int((~is_positive).sum()))


def get_target_miss_rate(state: TriageSnapshot) -> float:
    """Return the policy's miss rate bound or, if it has none, the upper confidence limit from validation."""
    bound = state.setup.policy.target_miss_rate
    return bound or state.evaluate_version(state.required_version).worst_miss_rate.interval[1]


def stop_clearing_if_over_target(project: TriageProject) -> None:
    """Stop automatic clearing if the miss rate significantly exceeds its target.

    Only outcomes recorded since the last resume count, and only for batches run with the current version and policy.
    """
    state = project.state
    if not state.active_version or state.is_clearing_stopped:
        return
    resumed_at = max((key for key, is_stopped in state.records.clearing_changes.values() if not is_stopped), default=0)
    recent_ids = state.true_outcomes.index[state.true_outcomes["entry_id"] > resumed_at]
    batch_numbers = [
        batch.number
        for batch in state.batches
        if batch.version is state.required_version and batch.metadata.policy == state.setup.policy
    ]
    cases = state.scored_cases[state.scored_cases["batch"].isin(batch_numbers)]
    cases = cases.assign(true_class=cases["true_class"].where(cases["case_id"].isin(recent_ids)))
    groups, target_rate = [group for _, group in cases.groupby("batch")], get_target_miss_rate(state)
    miss_rates = ([estimate_miss_rate(state, group, name) for group in groups] for name in state.watched_outcomes)
    if any(exceeds_cusum_threshold(rates, target_rate) for rates in miss_rates):
        entry_id = project.log_event(Event.CLEARING_STOPPED, {"version": state.required_version.number})
        project.put_records(ClearingChange(entry_id, is_stopped=True))


def revoke_stops_since(project: TriageProject, entry_id: int) -> None:
    """Remove the stops after `entry_id`, an import that was undone, unless the other outcomes warrant one."""
    was_stopped, changes = project.state.is_clearing_stopped, project.state.records.clearing_changes.values()
    project.remove_records(*(change for change in changes if change.is_stopped and change.entry_id > entry_id))
    stop_clearing_if_over_target(project)
    if was_stopped and not project.state.is_clearing_stopped:
        project.log_event(Event.CLEARING_RESUMED, note="The outcomes that caused the stop were undone")


def resume_clearing(project: TriageProject, reason: str) -> None:
    if not project.state.is_clearing_stopped:
        raise InputError("Automatic clearing is not stopped, so there is nothing to resume.")
    with project.transaction():
        entry_id = project.log_event(Event.CLEARING_RESUMED, note=require_reason(reason))
        project.put_records(ClearingChange(entry_id, is_stopped=False))
