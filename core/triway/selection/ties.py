"""Tie-breaking: manual, by one criterion, or by lottery."""

import hashlib
from collections.abc import Collection, Hashable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from triway.common.arrays import FloatArray
from triway.common.errors import InputError
from triway.common.text_format import format_quoted_list
from triway.selection.allocation import constrained
from triway.selection.allocation.decisions import Decision
from triway.selection.rounds import Round
from triway.selection.scoring.criteria import Criterion


def get_tied_candidates(round_: Round) -> pd.Index:
    """Return the tied candidates of `round_`. With a budget or reserves, others may be deferred pending the tie."""
    if not round_.has_unresolved_tie:
        raise InputError("There is no tie to settle.")
    rows = np.flatnonzero(round_.decided == Decision.DEFERRED)
    scores = round_.closeness[rows]
    is_tied = constrained.allocate_final_round(scores, round_.remaining_limits.restrict_to(rows)).is_tied
    return round_.values.index.take(rows[is_tied if is_tied.any() else scores == scores.max()])


def _break_by_priority(round_: Round, priorities: FloatArray) -> tuple[pd.Index, pd.Index]:
    """Return (winners, losers) given `priorities`, one per tied candidate, highest first. The others stay tied."""
    rows = np.flatnonzero(round_.decided == Decision.DEFERRED)
    candidates = round_.values.index.take(rows)
    aligned = pd.Series(priorities, get_tied_candidates(round_)).reindex(candidates)
    ranks = np.unique([round_.closeness[rows], aligned.fillna(0).to_numpy()], axis=1, return_inverse=True)[1]
    is_tied, limits = aligned.notna().to_numpy(), replace(round_.remaining_limits.restrict_to(rows), min_score=None)
    if aligned.dropna().is_unique:  # Distinct priorities resolve this tie, even if another remains.
        funded = limits.allocate_places(constrained.sort_candidates(ranks.astype(float), limits))
        return candidates[is_tied & funded], candidates[is_tied & ~funded]
    decisions = constrained.allocate_final_round(ranks.astype(float), limits).decisions
    winners, losers = (candidates[is_tied & (decisions == d)] for d in (Decision.ACCEPTED, Decision.REJECTED))
    return winners, losers


def check_winners(round_: Round, winners: Collection[Hashable], labels: Collection[object]) -> None:
    """Raise `InputError`, listing `labels`, unless `winners` are tied and exactly fill what remains if ranked first."""
    tied, chosen, choices = get_tied_candidates(round_), set(winners), format_quoted_list(labels, 20)
    if round_.rules.is_rank_only:
        if len(chosen) != round_.remaining_places or not chosen <= set(tied):
            raise InputError(f"Choose {round_.remaining_places} of the tied candidates: {choices}.")
    elif set(_break_by_priority(round_, tied.isin(chosen) - np.linspace(0, 0.5, len(tied)))[0]) != chosen:
        raise InputError(f"Choose as many of the tied candidates as what is left allows, and no more: {choices}.")


def break_by_criterion(round_: Round, criterion: Criterion) -> tuple[pd.Index, pd.Index]:
    """Return (winners, losers) by their scores on `criterion`. The others stay tied."""
    scores = round_.values.loc[get_tied_candidates(round_), criterion.name].to_numpy()
    return _break_by_priority(round_, -scores if criterion.lower_is_better else scores)


def break_by_lottery(round_: Round, tickets: Sequence[int], seed: str) -> tuple[pd.Index, pd.Index]:
    """Return (winners, losers) by the SHA-256 digest of "seed:ticket", lowest first, so anyone can repeat the draw."""
    digests = [hashlib.sha256(f"{seed}:{ticket}".encode()).hexdigest() for ticket in tickets]
    return _break_by_priority(round_, -np.argsort(np.argsort(digests)).astype(np.float64))
