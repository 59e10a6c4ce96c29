"""Production metrics per period, compared with the targets from validation."""

from dataclasses import dataclass

import pandas as pd

from triway.common.number_format import format_number, format_significant
from triway.common.text_format import format_count
from triway.project.triage.arrival_dates import find_date_column, get_arrival_dates
from triway.project.triage.models import monitoring
from triway.project.triage.reviews.case_status import PENDING_STATUSES, get_statuses
from triway.project.triage.snapshot import TriageSnapshot
from triway.triage.monitoring import has_even_coverage
from triway.triage.proportions import Proportion, compute_kappa
from triway.views.triage.validation import compute_review_load

NO_CASES = Proportion(0, 0)
RATE_HEADERS = {
    "missed": "Missed by the model",
    "false_alarms": "Its false alarms",
    "load": "Sent to review",
    "reviewers_missed": "Missed by reviewers",
    "reviewers_false_alarms": "Their false alarms",
}
TARGET_TEMPLATES = {"missed": "At most {}", "false_alarms": "About {}", "load": "About {} with random checks"}


@dataclass(frozen=True)
class ServiceMetrics:
    """Metrics for a set of cases. If several outcomes are watched, each miss rate is the highest among them."""

    case_count: int
    known_count: int
    miss_rate: Proportion
    false_alarm_rate: Proportion
    review_rate: Proportion
    pending_count: int
    reviewer_miss_rate: Proportion
    reviewer_false_alarm_rate: Proportion

    @property
    def rates(self) -> dict[str, Proportion]:
        """The proportions under their `--json` keys."""
        return {
            "missed": self.miss_rate,
            "false_alarms": self.false_alarm_rate,
            "load": self.review_rate,
            "reviewers_missed": self.reviewer_miss_rate,
            "reviewers_false_alarms": self.reviewer_false_alarm_rate,
        }


def compute_metrics(state: TriageSnapshot, cases: pd.DataFrame) -> ServiceMetrics:
    def find_highest(rates: list[Proportion]) -> Proportion:
        return max(rates, key=lambda rate: rate.share if rate.total else -1)

    scored = state.scored_cases.loc[cases.index]
    reviewer_rates = {name: monitoring.compute_reviewer_error_rates(scored, name) for name in state.watched_outcomes}
    critical = state.must_not_miss
    return ServiceMetrics(
        case_count=len(cases),
        known_count=int(cases["true_class"].count()),
        miss_rate=find_highest([monitoring.estimate_miss_rate(state, scored, name) for name in state.watched_outcomes]),
        false_alarm_rate=monitoring.estimate_false_alarm_rate(state, scored, critical) if critical else NO_CASES,
        review_rate=Proportion(int((cases["referred"] | cases["random_check"]).sum()), len(cases)),
        pending_count=int(get_statuses(state, cases.index).isin(PENDING_STATUSES).sum()),
        reviewer_miss_rate=find_highest([miss_rate for miss_rate, _ in reviewer_rates.values()]),
        reviewer_false_alarm_rate=reviewer_rates[critical][1] if critical else NO_CASES,
    )


def compute_period_metrics(
    state: TriageSnapshot, cases: pd.DataFrame, max_periods: int = 1200
) -> dict[str, ServiceMetrics]:
    """Compute metrics by month, or by quarter or year if there would be more than `max_periods`.

    Undated `cases` from a single month are grouped by batch instead.
    """
    dates = get_arrival_dates(state).loc[cases.index]
    formats = {"M": "%b %Y", "Q": "%Y Q%q", "Y": "%Y"}
    frequency = next((option for option in formats if dates.dt.to_period(option).nunique() <= max_periods), "Y")
    periods = dates.dt.to_period(frequency)
    if periods.nunique() == 1 and not find_date_column(state) and cases["batch"].nunique() <= max_periods:
        groups = cases.groupby(state.scored_cases["batch"].loc[cases.index])
        return {f"Batch {number}": compute_metrics(state, group) for number, group in groups}
    return {
        pd.Period(str(key)).strftime(formats[frequency]): compute_metrics(state, group)
        for key, group in cases.groupby(periods)
    }


def get_target_rates(state: TriageSnapshot) -> dict[str, float]:
    """Return the active version's target rates, keyed like `ServiceMetrics.rates`. Empty if there is no model."""
    if not state.active_version:
        return {}
    results = state.evaluate_version(state.required_version)
    rates = {"false_alarms": results.false_alarm_rate.share, "load": compute_review_load(state, results)}
    return {"missed": monitoring.get_target_miss_rate(state)} | rates


def build_period_table(periods: dict[str, ServiceMetrics], targets: dict[str, float]) -> pd.DataFrame:
    """Return a row of `targets`, then a row for each of `periods` that gives each rate with its 95% interval."""
    target_texts = {
        RATE_HEADERS[key]: TARGET_TEMPLATES[key].format(format_number(rate, ".0%"))
        for key, rate in targets.items()
        if not pd.isna(rate)
    }
    rows: list[dict[str, object]] = [{"Period": "Promised", **target_texts}] if target_texts else []
    for name, metrics in periods.items():
        rates = {header: metrics.rates[key].short_text for key, header in RATE_HEADERS.items()}
        counts = {"Cases": metrics.case_count, "Outcome known": metrics.known_count}
        rows.append({"Period": name, **counts, "Still waiting": metrics.pending_count, **rates})
    headers = list(RATE_HEADERS.values())
    table = pd.DataFrame(
        rows, columns=["Period", "Cases", "Outcome known", *headers[:3], "Still waiting", *headers[3:]]
    )
    return table.astype(dict.fromkeys(RATE_HEADERS.values(), "str"))


def format_headline(state: TriageSnapshot, cases: pd.DataFrame) -> str:
    known_count = int(cases["true_class"].count())
    if not known_count:
        return "No true outcome is recorded yet, so it is not known how many true cases were missed."
    scored = state.scored_cases.loc[cases.index]
    miss_rate, evaluable = compute_metrics(state, cases).miss_rate, monitoring.filter_evaluable(scored)
    coverage = f"Outcomes are known for {format_number(known_count)} of {format_count(len(cases), 'case')}"
    if has_event_lists := scored["batch"].isin(state.event_list_batches).any():
        coverage += ", from a list of events, so the unlisted cases may hold more misses"
    elif not has_even_coverage(~evaluable["would_refer"].to_numpy(), evaluable["true_class"].notna().to_numpy()):
        coverage += ", mostly reviewed ones, so the random checks stand for the rest"
    if not (miss_rate.total and state.active_version):
        return f"{coverage}. They do not yet show how many the model misses."
    target, (low, high) = monitoring.get_target_miss_rate(state), miss_rate.interval
    population = "the known true cases" if has_event_lists else "true cases"
    is_within = high <= target and not has_event_lists
    verdict = "more than" if low > target else "within" if is_within else "so far consistent with"
    estimate, low_text, high_text = (format_number(rate, ".1%") for rate in (miss_rate.share, low, high))
    return (
        f"The model missed {estimate} of {population} (95% interval {low_text} to {high_text}), "
        f"{verdict} the {format_significant(round(100 * target, 1))}% promised. {coverage}."
    )


def summarize_reviews(state: TriageSnapshot, cases: pd.DataFrame) -> dict[str, str]:
    """Describe how often reviewers agreed with the model and with each other on `cases`."""
    summary = {}
    if len(checks := cases[cases["random_check"]]):
        reviewed = checks.dropna(subset="confirmed")
        summary["Reviewers disagreed with the random checks"] = (
            f"{_compute_disagreement_rate(reviewed) if len(reviewed) else 'Not known yet'}. "
            f"{format_number(len(reviewed))} of {format_count(len(checks), 'check')} reviewed."
        )
    shadowed = monitoring.filter_predicted(cases).query("referred and not would_refer").dropna(subset="confirmed")
    if len(shadowed):
        disagreement_rate = _compute_disagreement_rate(shadowed)
        summary["Reviewers disagreed with what the model would have decided"] = f"{disagreement_rate}."
        if critical_outcome := state.must_not_miss:
            cleared = shadowed[shadowed["predicted_class"] != critical_outcome]
            flagged = Proportion(int((cleared["confirmed"] == critical_outcome).sum()), len(cleared))
            summary["Reviewers flagged, of those that it would have cleared"] = f"{flagged}."
    if len(pairs := state.reviews.pairs[state.reviews.pairs.index.isin(cases.index)]):
        disputed = state.reviews.disagreements.intersection(cases.index)
        agreement = compute_kappa(pairs["first"], pairs["second"])
        summary["Agreement between first and second reviews"] = (
            f"{Proportion(int((pairs['first'] == pairs['second']).sum()), len(pairs))}. "
            f"Kappa {format_number(agreement, '.2f') or 'is not defined, as all got one outcome'}. "
            f"{format_count(len(disputed.difference(state.reviews.confirmed.index)), 'disagreement')} to settle."
        )
    return summary


def _compute_disagreement_rate(cases: pd.DataFrame) -> Proportion:
    return Proportion(int((cases["predicted_class"] != cases["confirmed"]).sum()), len(cases))
