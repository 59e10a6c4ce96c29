"""Detection of borderline candidates, and assignment of further reviews to them."""

import numpy as np
import pandas as pd

from triway.selection.allocation.probabilities import compute_error_probabilities, prioritize_reviews
from triway.selection.panel.assignment import Assignment, Roster, assign_extra_reviews
from triway.selection.rounds import Round

MIN_CONFIDENCE = 0.8
"""A candidate is borderline until the probability of either acceptance or rejection reaches this value."""


def find_borderline(round_: Round) -> pd.Index:
    """Return the borderline candidates of `round_`, least certain first. Empty if it has no standard errors."""
    if round_.probabilities is None:
        return round_.values.index[:0]
    confidence = np.maximum(round_.probabilities, 1 - round_.probabilities)
    order = np.argsort(confidence, kind="stable")
    return round_.values.index.take(order[confidence[order] < MIN_CONFIDENCE])


def assign_second_opinions(round_: Round, roster: Roster, count: int | None = None) -> Assignment:
    """Assign the `count` most valuable reviews or, if `count` is None, one more per borderline candidate."""
    if count is None or round_.standard_errors is None:
        indices = roster.candidates.get_indexer(find_borderline(round_))
        return assign_extra_reviews(roster, indices[indices >= 0])
    rows = round_.is_contending
    limits = round_.limits.restrict_to(rows)
    probabilities = compute_error_probabilities(round_.closeness[rows], round_.standard_errors[rows], limits)
    uncertainty = np.asarray(pd.Series(probabilities, round_.values.index[rows]).reindex(roster.candidates))
    max_counts = roster.available_counts * ~np.isnan(uncertainty)
    return assign_extra_reviews(roster, prioritize_reviews(uncertainty, roster.review_counts, max_counts, count))
