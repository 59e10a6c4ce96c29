"""Formats triage settings for the window, the audit log and the report."""

from collections.abc import Mapping
from dataclasses import astuple

from triway.common.number_format import format_significant
from triway.common.text_format import format_list
from triway.triage.policy import Costs, Policy
from triway.triage.safeguards import Mode, RedFlag, UnitConversion
from triway.triage.setup import Setting, TriageSetup

METHOD_LABELS = {
    "committee": "Recommended: a committee of 3WC-SGB models, which compare a case with groups of past cases",
    "published": "3WC-SGB as published, which compares a case with groups of past cases",
}
MODE_LABELS = {
    Mode.AUTOMATIC: "Decide the clear cases automatically",
    Mode.NEVER_CLEAR: "Never clear automatically",
    Mode.SHADOW: "Shadow mode: the model decides nothing",
}
SETTING_LABELS = {
    Setting.CLINICAL: "Patients",
    Setting.EMPLOYMENT: "Applicants or employees",
    Setting.OTHER: "Something else",
}
DEVICE_DISCLAIMER = "Triway is a tool for audit and review. It is not a certified medical device."


def format_costs(costs: Costs) -> str:
    return "a miss costs {}, a false alarm {} and a review {}".format(*map(format_significant, astuple(costs)))


def format_policy(policy: Policy) -> str:
    if policy.review_share is not None:
        return f"Review about {policy.review_share:.0%} of cases"
    if costs := policy.costs:
        return f"Least cost, where {format_costs(costs)}"
    if policy.max_miss_rate is not None:
        rate, confidence = format_significant(policy.max_miss_rate * 100), format_significant(policy.confidence * 100)
        return f"Miss at most {rate}% of true cases, with {confidence}% confidence"
    if policy.miss_bound is not None:
        return f"Miss at most {format_significant(policy.miss_bound * 100)}% of true cases, on average"
    return "Review the doubtful cases"


def format_red_flag(flag: RedFlag) -> str:
    value = f'"{flag.value}"' if isinstance(flag.value, str) else format_significant(flag.value)
    return f"{flag.column} {flag.comparison} {value}"


def format_conversions(conversions: Mapping[str, UnitConversion]) -> str:
    texts = []
    for name, conversion in conversions.items():
        offset_text = f" + {format_significant(conversion.offset)}" if conversion.offset else ""
        texts.append(f'"{name}" × {format_significant(conversion.factor)}{offset_text}')
    return format_list(texts, 100)


def describe_setup(setup: TriageSetup) -> dict[str, str]:
    """Map the label of each setting in `setup` to its value as text."""
    merges = [f"{old} as {new}" for old, new in setup.outcome_aliases.items()]
    return {
        "Outcome": setup.outcome or "not chosen",
        "Must not be missed": setup.must_not_miss or ("every outcome" if setup.protects_all else "not chosen"),
        "Protected": "every outcome" if setup.protects_all or not setup.must_not_miss else "that outcome alone",
        "Left unprotected": format_list(setup.unprotected, 30) or "none",
        "Outcomes, with no past cases": format_list(setup.outcome_names, 30) or "none",
        "Merged outcomes": format_list(merges, 100) or "none",
        **{f'Column "{name}"': "left out" for name in setup.ignored},
        "Known when a case arrives": format_list(setup.known_on_arrival, 100) or "not stated",
        "Patient column": setup.patient or "none",
        "Date column": setup.date or "none",
        "Subgroup columns": format_list(setup.subgroups, 100) or "none",
        **{f'Miss bound by "{name}"': "exempt" for name in setup.relaxed_subgroups},
        **({"The cases are": SETTING_LABELS[setup.setting]} if setup.setting else {}),
        "Method": METHOD_LABELS[setup.method],
        "Operating point": format_policy(setup.policy),
        "Automatic decisions checked at random": f"{format_significant(setup.check_share * 100)}%",
        "Mode": MODE_LABELS[setup.mode],
        "Always reviewed": format_list([format_red_flag(flag) for flag in setup.red_flags], 100) or "none",
        "Conversions": format_conversions(setup.conversions) or "none",
        "Intended use": setup.intended_use or "not stated",
    }
