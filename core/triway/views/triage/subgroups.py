"""Each subgroup's misses, in validation and in production, and what is known about protected characteristics."""

import math
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from triway.common.arrays import BoolArray
from triway.common.number_format import format_number
from triway.common.text_format import format_list, format_quoted_list
from triway.project.triage.models import monitoring
from triway.project.triage.results import ModelVersion
from triway.project.triage.snapshot import TriageSnapshot
from triway.schema.columns import DEMOGRAPHIC_ROLES
from triway.triage.disparities import OutcomeGap, find_outcome_gaps
from triway.triage.proportions import Proportion
from triway.triage.subgroups import fit_grouping
from triway.triage.validation import ValidationResults

MIN_SUBGROUP_POSITIVES = 20
MAX_LISTED_GAPS = 3


def _iter_subgroups(
    state: TriageSnapshot, version: ModelVersion | None, row_ids: pd.Index
) -> Iterator[tuple[str, str, BoolArray]]:
    """Yield the column, label and mask of each subgroup in `row_ids`, divided as `version` was trained if possible."""
    trained = {grouping.column: grouping for grouping in version.metadata.groupings} if version else {}
    for name, values in state.get_values(row_ids, list(dict.fromkeys([*trained, *state.setup.subgroups]))).items():
        grouping = trained.get(str(name)) or fit_grouping(values)
        codes = grouping.encode_values(values)
        for code in np.unique(codes[codes >= 0]):
            yield grouping.column, grouping.labels[code], codes == code


def _format_caution(state: TriageSnapshot, miss_rate: Proportion) -> str:
    if miss_rate.interval[0] > (state.setup.policy.target_miss_rate or 1):
        return "Over the bound"
    return "Few true cases" if miss_rate.total < MIN_SUBGROUP_POSITIVES else ""


def list_tightened_subgroups(state: TriageSnapshot, version: ModelVersion) -> list[tuple[str, str]]:
    """Return the column and label of each subgroup for which `version` has a stricter threshold."""
    thresholds, groupings = (
        version.get_operating_point(state.build_rule(version)).subgroup_thresholds,
        version.metadata.groupings,
    )
    keys = sorted({(threshold.grouping_index, threshold.code) for threshold in thresholds})
    return [(groupings[index].column, groupings[index].labels[code]) for index, code in keys]


def build_subgroup_table(state: TriageSnapshot, version: ModelVersion, results: ValidationResults) -> pd.DataFrame:
    if not state.has_past_cases:
        return pd.DataFrame()
    rows, tightened = [], list_tightened_subgroups(state, version)
    for column, label, mask in _iter_subgroups(state, version, version.held_out_ids):
        subset = results.select_rows(mask)
        miss_rate = subset.worst_miss_rate
        low, high = miss_rate.interval if miss_rate.total else (math.nan, math.nan)
        rows.append(
            {
                "By": column,
                "Group": label,
                "True cases": miss_rate.total,
                "Held-out cases": int(mask.sum()),
                "True cases missed": miss_rate.share,
                "Caution": _format_caution(state, miss_rate),
                "Threshold": "Tightened" if (column, label) in tightened else "",
                "Missed, at least": low,
                "Missed, at most": high,
                "False alarms": subset.false_alarm_rate.share,
                "Sent to review": subset.review_rate.share,
                "Wrong among automatic": subset.compute_measures().automatic_error,
            }
        )
    return pd.DataFrame(rows)


def build_monitoring_table(state: TriageSnapshot, cases: pd.DataFrame) -> pd.DataFrame:
    """Return each subgroup's estimated miss rate among `cases`. The table is empty until a true outcome is known."""
    if not cases["true_class"].count():
        return pd.DataFrame()
    rows, cases = [], state.scored_cases.loc[cases.index]
    for column, label, mask in _iter_subgroups(state, state.active_version, cases.index):
        rates = [monitoring.estimate_miss_rate(state, cases, name, mask) for name in state.watched_outcomes]
        miss_rate = max(rates, key=lambda rate: rate.share if rate.total else -1)
        row = {"By": column, "Group": label, "Cases": int(mask.sum()), "Missed by the model": miss_rate.short_text}
        rows.append(row | {"Caution": _format_caution(state, miss_rate)})
    return pd.DataFrame(rows)


def format_tightening(state: TriageSnapshot, version: ModelVersion) -> str:
    """Name the subgroups for which `version` has a stricter threshold, or return "" if there are none."""
    if not (names := [f'{column} "{label}"' for column, label in list_tightened_subgroups(state, version)]):
        return ""
    scope = "them" if state.setup.is_clinical else "everyone"
    return f"To keep misses within the bound for {format_list(names)}, the threshold is stricter for {scope}."


def format_excess_misses(state: TriageSnapshot, version: ModelVersion) -> str:
    """Name the subgroups that the validation of `version` still shows over the bound, or return ""."""
    if not state.has_past_cases or not (bound := state.setup.policy.target_miss_rate):
        return ""
    results, texts = state.evaluate_version(version), []
    for column, label, mask in _iter_subgroups(state, version, version.held_out_ids):
        rate = results.select_rows(mask).worst_miss_rate
        if rate.interval[0] > bound:
            texts.append(f'{column} "{label}" ({format_number(rate.count)} of {format_number(rate.total)})')
    return f"In validation, misses are over the bound for {format_list(texts)}." if texts else ""


def describe_disparities(state: TriageSnapshot, version: ModelVersion) -> list[str]:
    """Name what could make `version` discriminate. In a clinical project such differences are expected, so none is."""
    metadata = version.metadata
    if state.setup.is_clinical:
        return []
    proxies = [f'"{name}" for {format_quoted_list(others)}' for name, others in metadata.proxies.items()]
    gaps = _format_gaps(metadata.outcome_gaps)
    learned = metadata.setup.learned_protected
    texts = {
        f"The model learns from protected characteristics: {format_quoted_list(learned, 10)}.": learned,
        f"Columns can stand in for protected characteristics: {format_list(proxies)}.": proxies,
        f"Past outcomes were unequal, and a model can copy that: {gaps}.": gaps,
    }
    return [text for text, applies in texts.items() if applies]


def describe_unequal_decisions(state: TriageSnapshot, cases: pd.DataFrame) -> str:
    """Name the protected groups among `cases` that get an automatic decision at unequal rates, or return ""."""
    columns = list(state.setup.schema.get_columns(*DEMOGRAPHIC_ROLES))
    may_be_clinical = state.setup.is_clinical or state.setup.setting is None
    if may_be_clinical or not columns or (cases := monitoring.filter_predicted(cases)).empty:
        return ""
    protected, decisions = state.get_values(cases.index, columns), cases["predicted_class"].mask(cases["referred"])
    gaps = [
        gap
        for name in decisions.dropna().unique()
        for gap in find_outcome_gaps((decisions == name).map({True: name, False: f"not {name}"}), protected)
    ]
    return f"Automatic decisions are unequal: {_format_gaps(gaps)}." if gaps else ""


def _format_gaps(outcome_gaps: Iterable[OutcomeGap]) -> str:
    """List the widest of `outcome_gaps`."""
    gaps = [
        f'"{gap.outcome}" for {format_number(gap.low_rate, ".0%")} of {gap.column} "{gap.low_group}" against '
        f'{format_number(gap.high_rate, ".0%")} of "{gap.high_group}"'
        for gap in sorted(outcome_gaps, key=lambda gap: gap.low_rate / gap.high_rate)
    ]
    gaps[MAX_LISTED_GAPS:] = [f"and {len(gaps) - MAX_LISTED_GAPS} more"] if len(gaps) > MAX_LISTED_GAPS else []
    return "; ".join(gaps)
