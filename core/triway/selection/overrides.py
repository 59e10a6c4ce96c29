"""Manual decisions in a round, and their effect on the other candidates."""

import math
from collections.abc import Collection, Hashable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from triway.common.arrays import BoolArray
from triway.common.errors import InputError
from triway.common.number_format import format_significant
from triway.common.text_format import format_count
from triway.selection.allocation import constrained, cuts
from triway.selection.allocation.decisions import Decision, DecisionArray
from triway.selection.rounds import Round


def override_round(
    round_: Round, overrides: Mapping[Hashable, Decision], tie_losers: Collection[Hashable] = ()
) -> Round:
    """Return `round_` with `overrides` applied. Other decisions change only as far as the limits require.

    `tie_losers` are those in `overrides` whom a tie-break rejected. Funding stops at them, as if they did not fit.
    """
    if not overrides:
        return replace(round_, decided=round_.proposed)
    manual = pd.Series(overrides, dtype=float).reindex(round_.values.index).to_numpy()
    is_manual = ~np.isnan(manual) & (round_.proposed != Decision.WITHDRAWN)
    decided = np.where(is_manual, manual, round_.proposed).astype(np.int8)
    places = round_.places - int(np.count_nonzero(decided[is_manual] == Decision.ACCEPTED))
    deferred_count = int(np.count_nonzero(decided[is_manual] == Decision.DEFERRED))
    if places < round_.places and not round_.can_accept:
        first_round = round_.rules.first_acceptance_round
        raise InputError(f"Nobody can be accepted before round {first_round}. Defer them instead.")
    if round_.rules.places is None:
        places = len(decided) + 1
    if places < 0:
        raise InputError(f"This round has only {format_count(round_.places, 'place')} to give.")
    if deferred_count and (round_.is_last or places == 0):
        raise InputError("Nobody can be deferred, since no round or no place would be left for them.")

    others = round_.is_contending & ~is_manual
    if not round_.rules.is_rank_only:
        is_stop = round_.values.index.isin(tie_losers) & round_.is_contending & (not round_.rules.skips_unaffordable)
        manual_decisions = np.where(is_manual, decided, Decision.REJECTED)
        decided[others | is_stop] = _decide_others(round_, manual_decisions, others | is_stop, is_stop)
        decided[is_stop] = Decision.REJECTED
        return replace(round_, decided=decided)
    ranked = np.sort(round_.closeness[others])[::-1]
    cut = cuts.Cut(*(int((round_.proposed[others] <= d).sum()) for d in (Decision.ACCEPTED, Decision.DEFERRED)))
    if not round_.can_accept:
        cut = cuts.find_shortlist_cut(ranked, max(cut.kept_count, places - deferred_count))
    elif deferred_count:
        max_accepted = cuts.find_final_cut(ranked, places - 1).accepted_count
        min_kept = cuts.find_final_cut(ranked, places).kept_count
        cut = cuts.Cut(min(cut.accepted_count, max_accepted), max(cut.kept_count, min_kept))
    else:
        cut = cuts.find_final_cut(ranked, places) if round_.is_last else cuts.clamp_cut(cut, ranked, places)
    decided[others] = cuts.apply_cut(cut, ranked, round_.closeness[others])
    return replace(round_, decided=decided)


def _decide_others(round_: Round, manual: DecisionArray, others: BoolArray, is_stop: BoolArray) -> DecisionArray:
    """Decide for the candidates in the mask `others`, with the resources that the `manual` decisions leave."""
    accepted, deferred = manual == Decision.ACCEPTED, manual == Decision.DEFERRED
    limits = replace(round_.limits, costs=np.where(is_stop, math.inf, round_.limits.costs))
    is_open = deferred | (others & (round_.closeness >= (limits.min_score or 0)))
    remaining, open_rows = limits.deduct_accepted(accepted), np.flatnonzero(is_open)
    if remaining.budget < 0:
        raise InputError(f"That would go over the budget by {format_significant(-remaining.budget)}.")
    min_shortfall = limits.compute_shortfall(np.flatnonzero(is_open | accepted))
    if remaining.compute_shortfall(open_rows) > min_shortfall:
        raise InputError("That would leave too little for the reserved places.")
    if not remaining.is_feasible[deferred].all():
        raise InputError("Nobody can be deferred who costs more than is left of the budget.")
    scores, limits = round_.closeness[others], remaining.restrict_to(others)
    if round_.is_last:
        return constrained.allocate_final_round(scores, limits).decisions
    costliest = np.flatnonzero(deferred)[np.argsort(-remaining.costs[deferred], kind="stable")[:1]]
    is_held_back = deferred.any() or not round_.can_accept
    accept_limits = remaining.deduct_accepted(costliest).restrict_to(others) if is_held_back else None
    return constrained.allocate_intermediate_round(round_.proposed[others], scores, limits, accept_limits)
