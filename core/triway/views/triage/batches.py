"""Summaries of each batch's results and of its drift from the past cases."""

from typing import NamedTuple

import pandas as pd

from triway.common.frames import map_distinct
from triway.common.number_format import format_number, format_significant
from triway.common.text_format import format_count, format_list, format_quoted_list
from triway.project.triage.normalization import normalize_features
from triway.project.triage.results import Batch
from triway.project.triage.reviews.case_status import PENDING_STATUSES, CaseStatus, get_statuses
from triway.project.triage.snapshot import TriageSnapshot
from triway.triage.drift import Drift, estimate_conversion_factor, find_largest_shift
from triway.triage.profiles import ColumnProfile
from triway.views.triage.settings import format_conversions
from triway.views.triage.statuses import STATUS_LABELS, format_statuses

FLAGGED, CLEARED = "Flagged", "Cleared"
TOTAL_COLUMNS = ("Batch", "Cases", "Referred", "Random checks")
"""The columns of `build_flow_table` that are not dispositions."""


class BatchCounts(NamedTuple):
    case_count: int
    """The batch's rows, less the `repeated_count` whose case is counted in another batch."""
    decided_counts: dict[str, int]
    """The automatic decisions that are in effect, by decision label."""
    pending_count: int
    reviewed_count: int
    repeated_count: int


def get_decision_labels(state: TriageSnapshot) -> dict[str, str]:
    """Map each outcome to the label of an automatic decision for it, such as "Flagged" or "Cleared"."""
    if critical_outcome := state.must_not_miss:
        return {critical_outcome: FLAGGED} | {name: CLEARED for name in state.outcome_names if name != critical_outcome}
    return {outcome: f"Decided {outcome}" for outcome in state.outcome_names}


def get_dispositions(state: TriageSnapshot, row_ids: pd.Index) -> pd.Series:
    """Return the status label of each of `row_ids`, with "Decided" replaced by the label of the automatic decision."""
    statuses, labels = get_statuses(state, row_ids), get_decision_labels(state)
    predictions = state.batch_rows["predicted_class"].loc[row_ids]
    decided = map_distinct(predictions, lambda name: labels.get(state.setup.resolve_outcome(name), CLEARED))
    dispositions = format_statuses(statuses).astype("str").mask(statuses == CaseStatus.DECIDED, decided)
    status_labels = [label for status, label in STATUS_LABELS.items() if status != CaseStatus.DECIDED]
    categories = dict.fromkeys([*labels.values(), *status_labels, *dispositions.unique()])
    return dispositions.astype(pd.CategoricalDtype(list(categories)))


def build_flow_table(state: TriageSnapshot) -> pd.DataFrame:
    """Return the totals and the count of each disposition, indexed by batch number."""
    rows = state.batch_rows[~state.batch_rows["excluded"]]
    by_batch = (rows[["current", "referred", "random_check"]].mul(rows["current"], axis="index")).groupby(rows["batch"])
    totals = pd.DataFrame({"Batch": {batch.number: batch.title for batch in state.batches}})
    totals[["Cases", "Referred", "Random checks"]] = by_batch.sum().astype(int)
    return totals.join(pd.get_dummies(get_dispositions(state, rows.index)).groupby(rows["batch"]).sum())


def count_automatic_decisions(state: TriageSnapshot, cases: pd.DataFrame) -> dict[str, int]:
    """Count the `cases` that the model alone decided, by decision label. A random check is not one of them."""
    counts = get_dispositions(state, cases.index).value_counts()
    return {label: int(counts[label]) for label in get_decision_labels(state).values()}


def count_batch_cases(state: TriageSnapshot, batch: Batch) -> BatchCounts:
    statuses = get_statuses(state, batch.results.index)
    counts = statuses.value_counts()
    decided = count_automatic_decisions(state, batch.results)
    pending_count = int(statuses.isin(PENDING_STATUSES).sum())
    repeat_count = counts[CaseStatus.REPEATED]
    return BatchCounts(len(statuses) - repeat_count, decided, pending_count, counts[CaseStatus.REVIEWED], repeat_count)


def format_batch_summary(state: TriageSnapshot, batch: Batch) -> str:
    counts = count_batch_cases(state, batch)
    parts = [f"{format_number(count)} {label[0].lower()}{label[1:]}" for label, count in counts.decided_counts.items()]
    parts.append(f"{format_number(counts.pending_count)} to review")
    others = {"reviewed": counts.reviewed_count, "counted in another batch": counts.repeated_count}
    parts += [f"{format_number(count)} {label}" for label, count in others.items() if count]
    summary = f"{batch.title}: {format_list(parts, 40)}."
    if check_count := int(state.cases["random_check"][state.cases["batch"] == batch.number].sum()):
        summary += f" The review includes {format_count(check_count, 'random check')}."
    return summary


def _format_summaries(drift: Drift, profile: ColumnProfile | None) -> list[str]:
    """Return the typical past and new values of `drift` as text."""
    return [profile.format_summary(text) if profile else text for text in (drift.past_summary, drift.new_summary)]


def build_drift_table(batch: Batch) -> pd.DataFrame:
    profiles, rows = batch.version.metadata.profiles if batch.version else {}, []
    for drift in sorted(batch.metadata.drift, key=lambda drift: (not drift.is_shifted, -drift.stability_index)):
        status = "Missing" if drift.column in batch.metadata.missing_columns else "Yes" if drift.is_shifted else "No"
        rows.append(
            (drift.column, status, *_format_summaries(drift, profiles.get(drift.column)), drift.stability_index)
        )
    headers = ["Column", "Shifted", "Usual in past cases", "Usual in this batch", "Size of shift (PSI)"]
    return pd.DataFrame(rows, columns=headers)


def format_drift(state: TriageSnapshot, batch: Batch, column: str) -> str:
    drift = next(item for item in batch.metadata.drift if item.column == column)
    profile = state.active_model_metadata.profiles.get(column)
    past, new = _format_summaries(drift, profile)
    if profile and (not profile.edges or past == new):
        return _format_share_shift(profile, batch.frame[column])
    factor = profile and estimate_conversion_factor(profile, batch.frame[column])
    hint = f" Multiplying by about {format_significant(factor)} would match them." if factor else ""
    return f'"{column}" is usually {past}, but here {new}.{hint}'


def _format_share_shift(profile: ColumnProfile, cells: pd.Series) -> str:
    """Name the category or range whose share of `cells` differs most from its share in `profile`."""
    keys = normalize_features(cells.to_frame()).iloc[:, 0]
    index, *shares = find_largest_shift(profile, keys)
    if profile.edges:
        group = f"at most {format_significant(profile.edges[index])}"
    elif index < len(profile.categories):
        group = f'"{next(iter(cells[keys == profile.categories[index]]), profile.categories[index])}"'
    else:
        group = "a rare or new value"
    past, new = (format_number(share, ".0%") for share in shares)
    return f'"{cells.name}" is {group} in {new} of this batch, but in {past} of the past cases.'


def collect_batch_warnings(state: TriageSnapshot, batch: Batch) -> list[str]:
    """Return a message for each non-obvious way in which `batch` was processed."""
    metadata = batch.metadata
    shifted, missing, unseen = metadata.shifted_columns, metadata.missing_columns, metadata.unseen_columns
    minor = [drift.column for drift in metadata.drift if drift.is_shifted and drift.column not in shifted + missing]
    accepted, unknown_count = shifted if metadata.is_accepted else (), metadata.unknown_outcome_count
    cells = batch.table.unparsed_cells["address"].tolist()
    same_file = [other.number for other in state.batches if other.table.sha256 == batch.table.sha256]
    duplicates = [number for number in same_file if number != batch.number]
    warnings = {
        f"The same file was also run as batch {format_list(duplicates)}.": duplicates,
        f"Missing, and counted as blank: {format_quoted_list(missing)}.": missing,
        f"Converted: {format_conversions(metadata.conversions)}.": metadata.conversions,
        f"Accepted, though unlike the past cases in {format_quoted_list(accepted)}.": accepted,
        f"Not held, but unlike the past cases in {format_quoted_list(minor)}.": minor,
        f"New cases, under IDs that others had before: {metadata.reused_id_count}.": metadata.reused_id_count,
        f"Values that few or no past cases had appear in {format_quoted_list(unseen)}.": unseen,
        f"Not understood: cell {format_quoted_list(cells)}. Where its column is used, the case goes to review.": cells,
        f"Outcome cells not understood, and so not recorded: {unknown_count}.": unknown_count,
    }
    return [text for text, applies in warnings.items() if applies]
