"""A model version's validation results as tables and text, shared by the window and the report."""

from collections.abc import Iterable, Mapping
from dataclasses import astuple

import numpy as np
import pandas as pd

from triway.common.arrays import FloatArray
from triway.common.number_format import format_number, format_significant
from triway.common.text_format import format_count, format_list, format_quoted_list
from triway.project.triage.models.lifecycle import NO_PAST_CASES_MESSAGE
from triway.project.triage.results import ModelVersion
from triway.project.triage.snapshot import TriageSnapshot
from triway.storage.metadata import ModelMetadata, ValidationRates
from triway.triage import discrimination
from triway.triage.policy import Costs
from triway.triage.proportions import Proportion
from triway.triage.validation import ValidationResults
from triway.views.triage.settings import DEVICE_DISCLAIMER, METHOD_LABELS, format_costs, format_policy
from triway.views.triage.subgroups import describe_disparities, format_excess_misses, format_tightening

MIN_AUTOMATION_RATE = 0.1
PERCENT_COLUMNS = (
    *("True cases missed", "Missed, at least", "Missed, at most", "False alarms", "Sent to review"),
    *("Wrong among automatic", "Accuracy", "Precision", "Recall", "F1", "Influence", "Blank"),
)
"""The columns of these tables that are formatted as percentages."""


def round_percentages(proportions: Iterable[Proportion]) -> list[int]:
    """Round `proportions` to integer percentages by the largest remainder method, which preserves their sum."""
    exact = np.nan_to_num([100 * proportion.share for proportion in proportions])
    rounded = np.floor(exact).astype(int)
    rounded[np.argsort(rounded - exact, kind="stable")[: round(exact.sum()) - rounded.sum()]] += 1
    return [int(count) for count in rounded]


def count_per_hundred(results: ValidationResults) -> dict[str, int]:
    """Return how many of 100 incoming cases have each disposition under `results`."""
    total, review_count = len(results.true_class), results.review_rate.count
    if len(results.monitored_classes) > 1:
        missed_count = sum(rate.count for rate in results.miss_rates.values())
        counts = {"decided": total - review_count - missed_count, "to review": review_count, "missed": missed_count}
    else:
        cleared = results.false_omission_rate
        flagged_count = sum(results.get_decision_rates(is_positive=value)[0].count for value in (True, False))
        counts = {"flagged": flagged_count, "to review": review_count}
        counts |= {"cleared rightly": cleared.total - cleared.count, "missed": cleared.count}
    return dict(zip(counts, round_percentages(Proportion(count, total) for count in counts.values()), strict=True))


def format_headline(state: TriageSnapshot, version: ModelVersion, results: ValidationResults) -> str:
    """State the miss rate and the review rate in `results`, per 100 cases."""
    class_names = state.get_class_names(version)
    review_count = count_per_hundred(results)["to review"]
    check_count = round(100 * compute_review_load(state, results)) - review_count
    check_text = (
        f", and about {check_count} more as random checks" if state.setup.check_share and check_count > 0 else ""
    )
    review_text = f"{review_count} of every 100 cases go to review{check_text}."
    if not results.worst_miss_rate.total:
        return f"None of the held-out cases was a true case, so misses could not be counted. {review_text}"
    worst_class = next(index for index, missed in results.miss_rates.items() if missed == results.worst_miss_rate)
    (count,) = round_percentages([results.worst_miss_rate])
    missed = format_count(count, "is missed", "are missed") if count else "fewer than 1 is missed"
    missed = missed if results.worst_miss_rate.count else "none was missed"
    cleared, cleared_text = results.false_omission_rate, ""
    if len(results.monitored_classes) == 1 and cleared.count:
        (cleared_count,) = round_percentages([cleared])
        cleared_text = f" Of every 100 cleared, {cleared_count or 'fewer than 1'} would be true cases."
    others_text = ", and no more of any other outcome" if len(results.monitored_classes) > 1 else ""
    outcome = f'{version.metadata.setup.outcome} "{class_names[worst_class]}"'
    excess_text = _explain_excess(state, results)
    return f"Of 100 true cases ({outcome}), {missed}{others_text}.{excess_text} {review_text}{cleared_text}"


def _explain_excess(state: TriageSnapshot, results: ValidationResults) -> str:
    """Say whether chance explains a held-out miss rate over the policy's bound, or return "" if it is not over."""
    rate, bound = results.worst_miss_rate, state.setup.policy.target_miss_rate
    if not bound or rate.share <= bound:
        return ""
    limit = f"the {format_significant(100 * bound)}% limit"
    if rate.interval[0] > bound:
        return f" That is over {limit} by more than chance."
    return f" With {format_count(rate.total, 'true case')} to test on, that is within chance of {limit}."


def compute_review_load(state: TriageSnapshot, results: ValidationResults) -> float:
    """Return the expected fraction of cases that are referred or drawn as a random check."""
    return results.review_rate.share + (1 - results.review_rate.share) * state.setup.check_share


def format_weakness(results: ValidationResults) -> str:
    """Return a warning if `results` show that the model saves too little work, or else ""."""
    cleared_rate = results.false_omission_rate.total / len(results.true_class)
    if 1 - results.review_rate.share < MIN_AUTOMATION_RATE:
        return "This model saves almost no work: to keep misses this low, nearly every case needs a person."
    if len(results.monitored_classes) == 1 and cleared_rate < MIN_AUTOMATION_RATE / 2:
        return "This model clears almost nobody: to keep misses this low, it flags or refers nearly every case."
    return ""


def summarize_rates(state: TriageSnapshot, version: ModelVersion, results: ValidationResults) -> dict[str, str]:
    class_names = state.get_class_names(version)
    if len(results.monitored_classes) > 1:
        miss_texts = {f'"{class_names[index]}" missed': str(rate) for index, rate in results.miss_rates.items()}
        return miss_texts | {"All cases sent to review": str(results.review_rate)}
    flagged, referred, missed = results.get_decision_rates(is_positive=True)
    return {
        "True cases missed": str(missed),
        "Cleared, but true cases": str(results.false_omission_rate),
        "All cases sent to review": str(results.review_rate),
        "True cases sent to review": str(referred),
        "True cases flagged": str(flagged),
        "Other cases flagged wrongly": str(results.false_alarm_rate),
    }


def get_held_out_risks(version: ModelVersion, results: ValidationResults) -> tuple[FloatArray, np.ndarray]:
    """Return the held-out probabilities of the class that must not be missed, and the mask of its true cases."""
    class_index = results.must_not_miss
    return version.validation.assessment.probabilities[:, class_index], version.validation.true_class == class_index


def compute_probability_metrics(version: ModelVersion, results: ValidationResults) -> dict[str, float]:
    """Compute the discrimination and calibration metrics that TRIPOD+AI requires."""
    risk, is_positive = get_held_out_risks(version, results)
    bins = discrimination.compute_calibration_bins(risk, is_positive)
    slope, intercept = discrimination.fit_calibration_line(risk, is_positive)
    return dict(zip(("auc", "auc_low", "auc_high"), discrimination.compute_auc(risk, is_positive), strict=True)) | {
        "npv": 1 - results.false_omission_rate.share,
        "brier": discrimination.compute_brier_score(risk, is_positive),
        "calibration_slope": slope,
        "calibration_intercept": intercept,
        "calibration_error": discrimination.compute_calibration_gap(bins),
    }


def format_probability_metrics(version: ModelVersion, results: ValidationResults) -> dict[str, str]:
    metrics = compute_probability_metrics(version, results)
    texts = {name: format_number(value, ".3f") or "not defined" for name, value in metrics.items()}
    cleared = results.false_omission_rate
    return {
        "AUC": "{auc} (95% interval {auc_low} to {auc_high}). Chance gives a half".format_map(texts),
        "NPV of the cleared": str(Proportion(cleared.total - cleared.count, cleared.total)),
        "Brier score": f"{texts['brier']}. Lower is better",
        "Calibration slope": f"{texts['calibration_slope']} (best is 1)",
        "Calibration intercept": f"{texts['calibration_intercept']} (best is 0)",
        "Calibration error": f"{format_number(metrics['calibration_error'], '.1%')}, as in the chart",
    }


def build_confusion_table(version: ModelVersion, results: ValidationResults) -> pd.DataFrame:
    classes = version.metadata.classes
    headers = [*(f"Decided {name}" for name in classes), "Needs review"]
    return pd.DataFrame(results.confusion_matrix, pd.Index(classes, name="True outcome"), headers).reset_index()


def build_metrics_table(version: ModelVersion, results: ValidationResults, costs: Costs | None) -> pd.DataFrame:
    """Return the paper's metrics for the model, and for a logistic regression baseline with the same review rate."""
    methods = {
        "This model": results,
        "Logistic regression, as a baseline": version.validation.evaluate_baseline(results),
    }
    rows = {}
    for name, result in methods.items():
        metrics = result.compute_measures(costs)
        rows[name] = {
            "Accuracy": metrics.accuracy,
            "Precision": metrics.precision,
            "Recall": metrics.recall,
            "F1": metrics.f1,
            "Sent to review": metrics.review_rate,
            "Cost per case": metrics.cost,
            "Wrong among automatic": metrics.automatic_error,
            "True cases missed": result.worst_miss_rate.share,
        }
    return _build_table(rows, "Method")


def format_metrics_note(state: TriageSnapshot, version: ModelVersion, results: ValidationResults) -> str:
    name = state.get_class_names(version)[results.must_not_miss]
    return (
        f'These measures are for "{name}" against the rest. Accuracy and recall count a case sent to review as not '
        f"correct. Here {format_costs(state.setup.policy.costs or Costs())}."
    )


def _rates_to_row(rates: ValidationRates) -> dict[str, float]:
    headers = ("Held-out cases", "True cases missed", "False alarms", "Sent to review", "Wrong among automatic")
    return dict(zip(headers, astuple(rates), strict=True))


def build_comparison_table(version: ModelVersion) -> pd.DataFrame:
    """Return the stored comparison of `version` with the version then active. Empty for the first version."""
    rows = {f"Version {number}": _rates_to_row(rates) for number, rates in version.metadata.comparison.items()}
    return _build_table(rows, "Model")


def build_stress_table(version: ModelVersion) -> pd.DataFrame:
    """Return the stress test results of `version`. Empty until the test is run."""
    results = version.metadata.stress_test.items()
    rows = {f"{noise:.0%} of past outcomes wrong": _rates_to_row(rates) for noise, rates in results}
    return _build_table(rows, "Model")


def format_validation_split(version: ModelVersion) -> str:
    setup = version.metadata.setup
    text = "each fifth of the cases in turn" if version.validation.fold.any() else "a fifth of the cases, at random"
    text = f'the latest quarter of the cases by "{setup.date}"' if setup.date else text
    return text + (f', with all rows of one "{setup.patient}" kept together' if setup.patient else "")


def _build_table(rows: Mapping[str, Mapping[str, float]], index_header: str) -> pd.DataFrame:
    return pd.DataFrame.from_dict(dict(rows), orient="index").rename_axis(index_header).reset_index()


def build_column_table(version: ModelVersion) -> pd.DataFrame:
    metadata = version.metadata
    rows = [
        {"Column": name, "Influence": metadata.importance[name], "Blank": profile.blank_share}
        | {
            f"Usual for {outcome}": profile.format_summary(typical)
            for outcome, typical in zip(metadata.classes, profile.class_summaries, strict=True)
        }
        for name, profile in metadata.profiles.items()
    ]
    return pd.DataFrame(rows).sort_values("Influence", ascending=False, ignore_index=True)


def build_suspect_label_table(state: TriageSnapshot, version: ModelVersion) -> pd.DataFrame:
    """Return the past cases whose recorded outcome is probably wrong, most suspect first."""
    suspects = version.training.suspect_indices
    row_ids = pd.Index(version.training.row_ids[suspects])
    recorded = np.array(version.metadata.classes)[version.training.true_class[suspects]]
    return pd.DataFrame({"Past case": state.get_labels(row_ids), "Recorded outcome": recorded})


def _format_training_data(metadata: ModelMetadata) -> str:
    class_counts = zip(metadata.classes, metadata.class_counts, strict=True)
    balance = format_list([f'{format_number(count)} "{name}"' for name, count in class_counts], 30)
    return (
        f"{format_count(sum(metadata.class_counts), 'case')} ({balance}), "
        f"{format_number(metadata.reviewed_case_count)} of them decided in review and "
        f"{format_number(metadata.true_outcome_count)} with a later true outcome. "
        f"{format_count(len(metadata.columns), 'column')}. "
        f"Left out: {format_list(metadata.setup.ignored, 30) or 'none'}."
    )


def _format_blank_rates(metadata: ModelMetadata) -> str:
    rates = {name: profile.blank_share for name, profile in metadata.profiles.items() if profile.blank_share}
    texts = [f"{name} ({rates[name]:.0%})" for name in sorted(rates, key=rates.__getitem__, reverse=True)]
    return f"Blanks in {format_list(texts, 10)}." if texts else "No past case had a blank."


def _format_limitations(metadata: ModelMetadata, results: ValidationResults) -> str:
    positive_count, flagged = results.worst_miss_rate.total, metadata.flagged_columns
    limitations = {
        "The figures hold for cases like the past ones, and only as far as the past outcomes were right.": True,
        "The model finds resemblance, not causes. A person remains responsible for each decision.": True,
        "Some of its outcomes are reviewers' decisions, and share their errors.": metadata.reviewed_case_count,
        format_weakness(results): format_weakness(results),
        f"Only {positive_count} true cases were held out, so the miss rate is rough.": positive_count < 100,
        f"It learned from {format_quoted_list(flagged)}, which may give the outcome away or identify a case. "
        "They were kept by choice, or most columns tell the outcomes apart.": flagged,
        NO_PAST_CASES_MESSAGE: metadata.is_exported,
        DEVICE_DISCLAIMER: True,
    }
    return " ".join(text for text, applies in limitations.items() if applies)


def build_model_card(state: TriageSnapshot, version: ModelVersion) -> dict[str, str]:
    metadata, setup, results = version.metadata, state.setup, state.evaluate_version(version)
    point, split = version.get_operating_point(state.build_rule(version)), format_validation_split(version)
    subgroups = format_list(setup.subgroups, 30) if state.has_past_cases else ""
    findings = [
        format_tightening(state, version),
        format_excess_misses(state, version),
        *describe_disparities(state, version),
    ]
    return {
        "Model": f"Version {version.number}. {METHOD_LABELS[metadata.setup.method]}.",
        "Intended use": setup.intended_use
        or f'To sort new cases by their likely "{metadata.setup.outcome}", and put the uncertain ones before a person.',
        "Data": _format_training_data(metadata),
        "Missing values": f"{_format_blank_rates(metadata)} A case without its key values goes to review.",
        "Validation": f"Held out from learning, tuning and the choice of threshold: {split}. "
        + format_headline(state, version, results),
        **summarize_rates(state, version, results),
        "Operating point": f"{format_policy(setup.policy)}. {point.note}".strip(),
        "Subgroups": " ".join([f"Checked by {subgroups}." if subgroups else "Not checked.", *filter(None, findings)]),
        "Limits": _format_limitations(metadata, results),
    }
