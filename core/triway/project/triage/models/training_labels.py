"""Selects the outcomes to train on. The model's own decisions are never among them."""

import math

import pandas as pd

from triway.common.errors import InputError
from triway.common.frames import map_distinct
from triway.project.triage.models.lifecycle import NO_PAST_CASES_MESSAGE
from triway.project.triage.snapshot import TriageSnapshot
from triway.triage.data_checks import MIN_CLASS_SIZE
from triway.triage.monitoring import has_even_coverage
from triway.triage.operating import compute_min_rule_out_cases
from triway.triage.splits import FOLD_COUNT


def collect_training_labels(state: TriageSnapshot) -> pd.DataFrame:
    """Return one row per labeled case, indexed by row ID.

    The columns are the `outcome`, whether it is `from_review` or `from_follow_up`, and whether the case is
    `representative` of incoming cases. Reviews are used only if the project has no true outcome or no past cases.
    """
    if not state.has_past_cases:
        raise InputError(NO_PAST_CASES_MESSAGE)
    if not state.setup.outcome:
        raise InputError("Choose the column that holds the outcome.")
    cases = state.cases[~state.cases["held"] & ~state.cases["erased"]]
    use_reviews = state.true_outcomes.empty or not state.past_table
    outcomes = cases["true_class"].fillna(cases["confirmed"]) if use_reviews else cases["true_class"]
    # Events without the other cases of their batch would inflate every risk.
    is_in_event_list = state.scored_cases["batch"].loc[cases.index].isin(state.event_list_batches)
    is_listed_alone = is_in_event_list & ~(use_reviews & cases["confirmed"].notna())
    outcomes = outcomes.mask(is_listed_alone)
    biased_batches = [
        batch_number
        for batch_number, group in cases.assign(known=outcomes.notna()).groupby("batch")
        if not has_even_coverage(~group["referred"].to_numpy(), group["known"].to_numpy())
    ]
    labels = pd.DataFrame({"outcome": outcomes, "from_follow_up": cases["true_class"].notna()})
    labels = labels.assign(from_review=~labels["from_follow_up"], representative=~cases["batch"].isin(biased_batches))
    labels = labels.dropna(subset="outcome")
    if not (table := state.past_table):
        return labels
    corrected = map_distinct(state.true_outcomes["outcome"].reindex(table.frame.index), state.setup.resolve_outcome)
    past_labels = corrected.fillna(state.setup.get_outcomes(table.frame)).to_frame("outcome")
    past_labels = past_labels.assign(from_follow_up=corrected.notna(), from_review=False, representative=True)
    past_labels = past_labels[~table.rows["erased"]].dropna(subset="outcome")
    # A past case that was also run in a batch is still one case.
    return pd.concat([past_labels, labels[~cases["case_id"].loc[labels.index].isin(past_labels.index)]])


def count_new_labels(state: TriageSnapshot) -> int:
    """Count the training labels that were added or changed since the newest version was trained."""
    if not (state.has_past_cases and state.setup.outcome):
        return 0
    outcomes = collect_training_labels(state)["outcome"]
    if not state.versions:
        return len(outcomes)
    newest = state.versions[len(state.versions)]
    class_names = dict(enumerate(state.get_class_names(newest)))
    trained_labels = pd.Series(newest.training.true_class, newest.training.row_ids).map(class_names)
    return int((outcomes != trained_labels.reindex(outcomes.index)).sum())


def count_withheld_labels(state: TriageSnapshot) -> dict[int, int]:
    """Count, by batch number, the true outcomes that training omits until the unlisted cases have an outcome."""
    if not (state.has_past_cases and state.setup.outcome and state.event_list_batches):
        return {}
    cases = state.scored_cases.dropna(subset="true_class").query("not held and not erased")
    batch_numbers = cases["batch"].drop(collect_training_labels(state).index, errors="ignore")
    return {number: count for number in state.event_list_batches if (count := int((batch_numbers == number).sum()))}


def count_missing_labels(state: TriageSnapshot) -> dict[str, int]:
    """Return how many more cases of each outcome are required to validate a first model."""
    counts = collect_training_labels(state)["outcome"].value_counts()
    min_training_count = compute_min_rule_out_cases(state.setup.policy.miss_bound or 0.05) + 1
    min_counts = dict.fromkeys(state.outcome_names, MIN_CLASS_SIZE)
    min_counts |= dict.fromkeys(state.watched_outcomes, math.ceil(min_training_count * FOLD_COUNT / (FOLD_COUNT - 1)))
    return {name: count - int(counts.get(name, 0)) for name, count in min_counts.items() if counts.get(name, 0) < count}
