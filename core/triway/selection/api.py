"""`triway.select`: in-memory staged selection."""

import warnings
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from triway.common.errors import InputError
from triway.common.text_format import format_quoted_list
from triway.selection import ties
from triway.selection.allocation.decisions import Decision
from triway.selection.allocation.losses import Losses
from triway.selection.overrides import override_round
from triway.selection.rounds import Round
from triway.selection.rules import Method, Rules
from triway.selection.scoring.criteria import Criterion
from triway.selection.scoring.validation import build_criteria, check_labels, check_scores, to_numeric
from triway.selection.standing import Standing


@dataclass(frozen=True, repr=False)
class SelectionState:
    """The immutable state of a selection, as returned by `select`. `advance` and `settle` return a new state.

    Attributes
    ----------
    round : int
        The number of the latest round, from 1.
    accepted, deferred, rejected : list
        Candidate IDs over all rounds so far, best first.
    scores : Series
        The closeness in the latest round, from 0 to 1, by candidate ID.
    alpha, beta : float
        The latest round's thresholds. `alpha` is inf if it accepts nobody, and `beta` is -inf if it rejects nobody.
    costs : tuple of float, or None
        The decision costs of the accepted, deferred and rejected regions, if the thresholds come from losses.
    finished : bool
        Whether no candidate is still deferred.
    """

    rounds: tuple[Round, ...]

    @cached_property
    def _standing(self) -> Standing:
        return Standing(self.rounds[0].values.index, self.rounds)

    @property
    def round(self) -> int:
        return len(self.rounds)

    @property
    def accepted(self) -> list[Hashable]:
        return self._get_ids(Decision.ACCEPTED, self.rounds)

    @property
    def deferred(self) -> list[Hashable]:
        return self._get_ids(Decision.DEFERRED, self.rounds[-1:])

    @property
    def rejected(self) -> list[Hashable]:
        return self._get_ids(Decision.REJECTED, self.rounds[::-1])

    @property
    def scores(self) -> pd.Series[float]:
        return pd.Series(self.rounds[-1].closeness, index=self.rounds[-1].values.index, name="closeness")

    @property
    def alpha(self) -> float:
        return self.rounds[-1].alpha

    @property
    def beta(self) -> float:
        return self.rounds[-1].beta

    @property
    def costs(self) -> tuple[float, float, float] | None:
        return self.rounds[-1].decision_costs

    @property
    def finished(self) -> bool:
        return self._standing.is_finished

    def advance(
        self, new_scores: pd.DataFrame, *, new_criteria: Sequence[Criterion] = (), carry_forward: bool = False
    ) -> SelectionState:
        """Run the next round on the deferred candidates.

        Parameters
        ----------
        new_scores : DataFrame
            Indexed by candidate ID, with one column per rescored criterion. An omitted criterion keeps its scores.
            Rows of candidates who are not deferred are ignored with a warning.
        new_criteria : sequence of Criterion, default=()
            The criteria that are first scored in this round.
        carry_forward : bool, default=False
            Whether a missing value or row keeps the previous score, instead of raising `InputError`.

        Returns
        -------
        SelectionState
            The state after the round.
        """
        last_round = self.rounds[-1]
        self._standing.check_unfinished()
        added = tuple(replace(c, first_round=last_round.number + 1) for c in new_criteria)
        rules = replace(last_round.rules, criteria=last_round.rules.criteria + added)
        if any(c.required is not None for c in added) and self.accepted:
            raise InputError(
                f"{format_quoted_list(self.accepted)} would be accepted without meeting the new requirement. "
                f"Start with accept_from={last_round.number + 1}."
            )
        check_labels(new_scores)
        rescored = [rules.get_criterion(str(name)) for name in new_scores.columns]

        values = last_round.values.take(np.flatnonzero(last_round.decided == Decision.DEFERRED))
        rows = new_scores.index.get_indexer(values.index)
        if np.count_nonzero(rows >= 0) < len(new_scores):
            ignored = format_quoted_list(new_scores.index.delete(rows[rows >= 0]))
            warnings.warn(f"Rows of new_scores that are not deferred were not applied: {ignored}.", stacklevel=2)
        aligned = to_numeric(new_scores.reset_index(drop=True).reindex(rows).set_axis(values.index))
        values = values.reindex(columns=[c.name for c in rules.criteria])
        for criterion in rescored:
            scores = aligned[criterion.name]
            values[criterion.name] = scores.fillna(values[criterion.name]) if carry_forward else scores
        check_scores(values, rules.criteria)
        return SelectionState((*self.rounds, self._standing.propose_next_round(rules, values)))

    def settle(self, winners: Collection[Hashable]) -> SelectionState:
        """Resolve a tie for the last places.

        Parameters
        ----------
        winners : collection of hashable
            The IDs of the tied candidates to accept, one per remaining place.

        Returns
        -------
        SelectionState
            The state with `winners` accepted.
        """
        last_round = self.rounds[-1]
        ties.check_winners(last_round, winners, ties.get_tied_candidates(last_round))
        return SelectionState(
            (*self.rounds[:-1], override_round(last_round, dict.fromkeys(winners, Decision.ACCEPTED)))
        )

    @staticmethod
    def _get_ids(decision: Decision, rounds: Iterable[Round]) -> list[Hashable]:
        """Return the IDs that have `decision` in each of `rounds`, best first."""
        ids: list[Hashable] = []
        for round_ in rounds:
            ids += round_.values.index[round_.sort_rows(np.flatnonzero(round_.decided == decision))].tolist()
        return ids

    def __repr__(self) -> str:
        counts = f"{len(self.accepted)} accepted, {len(self.deferred)} deferred, {len(self.rejected)} rejected"
        return f"<Round {self.round}: {counts}>"


def select(
    scores: pd.DataFrame,
    places: int,
    method: str = "planned",
    rounds: int | None = None,
    capacity: int | Sequence[int] | None = None,
    weights: Mapping[str, float] | Sequence[float] | None = None,
    lower_is_better: Collection[str] = (),
    *,
    losses: Losses | None = None,
    thresholds: tuple[float, float] | None = None,
    accept_from: int = 1,
) -> SelectionState:
    """Start a staged selection by running its first round.

    Parameters
    ----------
    scores : DataFrame
        Indexed by candidate ID, with one numeric column per criterion.
    places : int
        The number of candidates to accept.
    method : {"planned", "published", "losses"}, default="planned"
        How each round's ranking is cut: by reassessment capacity, by density differences, or by fixed thresholds.
    rounds : int, optional
        The round count, including the first. The default is 3, or unlimited for "published".
    capacity : int or sequence of int, optional
        For "planned": how many candidates can be reassessed, as one value per later round or one for all.
    weights : mapping of str to float, or sequence of float, optional
        Criterion weights, by column name or in column order. Each defaults to 1.
    lower_is_better : collection of str, default=()
        The columns in which lower scores rank higher.
    losses : Losses, optional
        For "losses": the loss matrix from which the thresholds are derived.
    thresholds : (float, float), optional
        For "losses": explicit (alpha, beta), with 0 <= beta < alpha <= 1.
    accept_from : int, default=1
        The first round in which a candidate may be accepted.

    Returns
    -------
    SelectionState
        The state after round 1.

    Raises
    ------
    InputError
        If a score is missing or not numeric, or a parameter is invalid.
    """
    if method not in list(Method):
        raise InputError(f"method must be one of {format_quoted_list(list(Method))}, got {method!r}.")
    if (losses or thresholds) and method != Method.LOSSES:
        raise InputError(f'losses and thresholds require method="losses", got {method!r}.')
    check_labels(scores)
    values = to_numeric(scores)
    rules = Rules(
        places=places,
        criteria=build_criteria(list(values.columns), weights, lower_is_better),
        method=Method(method),
        rounds=rounds,
        losses=losses or Losses(),
        thresholds=thresholds,
        accept_from=accept_from,
    )
    rules.check_candidate_count(len(values))
    if capacity is not None:
        if not isinstance(capacity, Iterable):
            capacity = [capacity] * len(rules.compute_capacities(len(values)))
        rules = replace(rules, capacity=tuple(capacity))
    return SelectionState((Standing(values.index).propose_next_round(rules, values),))
