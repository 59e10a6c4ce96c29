"""Tables and text that compare model versions."""

import pandas as pd

from triway.common.number_format import format_number
from triway.common.progress import Progress, ignore_progress
from triway.common.text_format import format_count, format_list
from triway.project.triage.models import learning
from triway.project.triage.models.comparison import compare_versions
from triway.project.triage.models.training_labels import count_missing_labels, count_new_labels, count_withheld_labels
from triway.project.triage.results import ModelVersion
from triway.project.triage.snapshot import TriageSnapshot
from triway.triage.proportions import Proportion
from triway.triage.validation import ValidationResults
from triway.views.triage import attention, validation


def _format_rates(results: ValidationResults) -> dict[str, str]:
    rates = {
        "True cases missed": results.worst_miss_rate,
        "False alarms": results.false_alarm_rate,
        "Sent to review": results.review_rate,
    }
    return {header: rate.short_text for header, rate in rates.items()}


def build_version_table(state: TriageSnapshot) -> pd.DataFrame:
    """Return a row for each version with its own validation results under the current rule."""
    signers = {sign_off.version: sign_off.signed_by or "" for sign_off in state.records.sign_offs.values()}
    rows = {
        number: {"Version": number, "In use": "Yes" if version is state.active_version else ""}
        | {"Signed off by": signers.get(number, ""), "Learned from": sum(version.metadata.class_counts)}
        | {
            "Later true outcomes": version.metadata.true_outcome_count,
            "Reviewers' decisions": version.metadata.reviewed_case_count,
        }
        | _format_rates(state.evaluate_version(version))
        for number, version in state.versions.items()
    }
    return pd.DataFrame.from_dict(rows, orient="index")


def summarize_new_outcomes(state: TriageSnapshot) -> str:
    """Count the outcomes that no version was trained on, and say how to make the withheld ones usable."""
    withheld = count_withheld_labels(state)
    withheld_count = sum(withheld.values())
    text = f"Outcomes that no version has learned from: {format_number(count_new_labels(state) + withheld_count)}."
    if not withheld:
        return text
    return (
        f"{text} Retraining leaves out {format_count(withheld_count, 'outcome')}, since only the events are known for "
        f"{'batches' if len(withheld) > 1 else 'batch'} {format_list(list(withheld))}. At Follow-up, bring in the "
        "list again, and say what the unlisted cases are."
    )


def compare_with_active(state: TriageSnapshot, version: ModelVersion) -> tuple[pd.DataFrame, str]:
    """Compare `version` with the active one on shared held-out cases, and return a table and a summary sentence."""
    by_version = compare_versions(state, version, state.active_version)
    rows = [
        {"Model": f"Version {version_number}", "Cases": len(result.true_class)} | _format_rates(result)
        for version_number, result in by_version.items()
    ]
    results = by_version.pop(version.number)
    if not by_version:
        headline = validation.format_headline(state, version, results)
        return pd.DataFrame(rows), f"{headline} {validation.format_weakness(results)}".strip()
    ((number, other),) = by_version.items()

    def compare_rates(rate: Proportion, other_rate: Proportion) -> str:
        (low, high), (other_low, other_high) = rate.interval, other_rate.interval
        return "more" if low > other_high else "fewer" if high < other_low else "about as many"

    misses = compare_rates(results.worst_miss_rate, other.worst_miss_rate)
    verdict = f"misses {misses} true cases and sends {compare_rates(results.review_rate, other.review_rate)} to review"
    return pd.DataFrame(rows), f"Beside version {number}, version {version.number} {verdict}."


def summarize_trial_model(state: TriageSnapshot, progress: Progress = ignore_progress) -> str:
    """Fit a model without storing it and summarize its results, for a project that has no model yet."""
    if count_missing_labels(state):
        return attention.format_readiness(state)
    results = state.evaluate_version(version := learning.fit_version(state, progress))
    savings_text = f"A model trained now would save {1 - results.review_rate.share:.0%} of the reviews."
    advice = validation.format_weakness(results) or "That is enough to begin: train it, and sign it off."
    return f"{savings_text} {validation.format_headline(state, version, results)} {advice}"
