"""Three-way decisions under a budget or reserved places, where two cuts through the ranking are not sufficient.

`scores` holds the contending candidates in any order, and `limits` covers the same candidates.
"""

import math
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from triway.common.arrays import BoolArray, FloatArray, IndexArray
from triway.selection.allocation.decisions import Decision, DecisionArray
from triway.selection.allocation.limits import Limits


class Allocation(NamedTuple):
    decisions: DecisionArray
    """Only candidates in a tie that affects the result, and those who depend on it, are deferred."""
    is_tied: BoolArray


def _to_decisions(accepted: BoolArray, kept: BoolArray) -> DecisionArray:
    return (~accepted).astype(np.int8) + ~(accepted | kept)


def sort_candidates(scores: FloatArray, limits: Limits) -> IndexArray:
    """Return indices by descending score. Ties are ordered by cost and group, so that row order has no effect."""
    return np.lexsort((*limits.members.T, limits.costs, -scores))


def count_leading_funded(scores: FloatArray, limits: Limits) -> int:
    """Count the funded candidates ranked above the first unfunded one, among those who are `limits.is_relevant`."""
    order = sort_candidates(scores, limits)
    return int(np.append(limits.allocate_places(order)[order[limits.is_relevant[order]]], False).argmin())


def allocate_final_round(scores: FloatArray, limits: Limits) -> Allocation:
    """Allocate all places and money in `limits` by descending score."""
    if limits.min_score is not None and not (mask := scores >= limits.min_score).all():
        allocation = Allocation(np.full(len(scores), Decision.REJECTED, np.int8), np.zeros(len(scores), dtype=bool))
        allocation.decisions[mask], allocation.is_tied[mask] = allocate_final_round(
            scores[mask], limits.restrict_to(mask)
        )
        return allocation
    funded, no_ties = limits.allocate_places(sort_candidates(scores, limits)), np.zeros(len(scores), dtype=bool)
    if not np.isin(scores[funded], scores[~funded]).any():
        return Allocation(_to_decisions(funded, funded), no_ties)

    # Try the orders of tied candidates that are best and worst for each reserve membership pattern.
    group_ids = np.unique(limits.members, axis=0, return_inverse=True)[1]
    rows, trials = np.arange(len(scores)), [funded]
    for group_id, priority, direction in product(np.unique(group_ids), (1, -1), (1, -1)):
        keys = direction * rows, direction * limits.costs, priority * (group_ids == group_id), -scores
        trials.append(limits.allocate_places(np.lexsort(keys)))
    class_ids = np.unique([scores, limits.costs, group_ids], axis=1, return_inverse=True)[1]
    always = ~np.isin(class_ids, class_ids[~np.all(trials, axis=0)])
    ever = np.isin(class_ids, class_ids[np.any(trials, axis=0)])
    uncertain = ever & ~always
    tied_scores = [scores[uncertain & trial][np.isin(scores[uncertain & trial], scores[~trial])] for trial in trials]
    if (tie_score := np.concatenate(tied_scores).max(initial=-math.inf)) == -math.inf:
        return Allocation(_to_decisions(funded, funded), no_ties)
    if limits.budget < math.inf:  # The budget left for lower ranks depends on who wins the tie.
        always &= scores > tie_score
        ever |= (scores == tie_score) & limits.deduct_accepted(always).is_feasible
    if not limits.skips_unaffordable and limits.count_affordable(np.flatnonzero(ever)) == ever.sum():
        return Allocation(_to_decisions(funded, funded), no_ties)  # One who cannot fit does not block an equal score.
    return Allocation(_to_decisions(always, ever), ever & ~always & (scores == tie_score))


def find_reserve_contenders(scores: FloatArray, limits: Limits, accepted: BoolArray) -> BoolArray:
    """Return a mask of the best members of each unfilled reserve: twice as many as it needs after `accepted`."""
    remaining, mask = limits.deduct_accepted(accepted), np.zeros(len(scores), dtype=bool)
    open_members = remaining.members.T & ~accepted & remaining.is_feasible
    for members, needed in zip(open_members, remaining.reserved, strict=True):
        mask |= members & (scores >= np.sort(scores[members])[::-1][: 2 * needed].min(initial=math.inf))
    return mask


def allocate_intermediate_round(
    desired: DecisionArray, scores: FloatArray, limits: Limits, accept_limits: Limits | None
) -> DecisionArray:
    """Return the decisions closest to `desired` that still let the final round allocate all of `limits`.

    Acceptances must fit `accept_limits`, which is given when part of `limits` is held back for other candidates.
    In that case nobody is accepted merely because no competitor remains.
    """
    final = allocate_final_round(scores, limits).decisions
    if accept_limits is None and Decision.DEFERRED not in desired:
        return final
    funded = final == Decision.ACCEPTED
    if accept_limits is not None:
        funded &= allocate_final_round(scores, accept_limits).decisions == Decision.ACCEPTED
    best_unfunded = scores[~funded & limits.is_feasible].max(initial=-math.inf)
    accepted = (desired == Decision.ACCEPTED) & funded & (scores > best_unfunded)

    remaining = limits.deduct_accepted(accepted)
    feasible = ~accepted & remaining.is_relevant
    for members, needed in zip(remaining.members.T, remaining.reserved, strict=True):
        if needed >= remaining.places and members[~accepted & (final != Decision.REJECTED)].all():
            feasible &= members  # This reserve needs all remaining places.
    ranked = np.flatnonzero(feasible)[sort_candidates(scores[feasible], remaining.restrict_to(feasible))]
    required = ranked[: int(min(remaining.places, replace(remaining, places=math.inf).count_affordable(ranked) + 1))]
    kept = feasible & ((desired != Decision.REJECTED) | (scores >= scores[required].min(initial=math.inf)))
    kept |= final != Decision.REJECTED
    has_choice = not funded[kept].all() and remaining.is_feasible[kept].any()
    return final if accept_limits is None and not has_choice else _to_decisions(accepted, kept)


def find_accepted_by_reserve(accepted: BoolArray, scores: FloatArray, limits: Limits) -> BoolArray:
    """Return a mask of the `accepted` candidates whom a reserve needs and whom rank alone would have excluded."""
    needed = limits.members[:, limits.members[accepted].sum(axis=0) <= limits.reserved].any(axis=1)
    on_merit = limits.fill_greedily(np.lexsort((limits.costs, ~accepted, -scores)))
    return accepted & needed & ~np.isin(np.arange(len(scores)), on_merit)
