"""Budgets, reserved places and late entrants."""

from contextlib import suppress
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest

from triway import InputError
from triway.selection import Criterion, Decision, Method, Reserve, Rules, ties
from triway.selection.overrides import override_round
from triway.selection.standing import DecisionChange, Standing

ACCEPTED, DEFERRED, REJECTED, WITHDRAWN = Decision
CRITERIA = (Criterion("mark"),)


def make_selection(size, places=None, budget=None, costs=None, reserves=(), **rules):
    """Return a standing and its rules. Each of `reserves` is (count, member indices)."""
    groups = tuple(Reserve(f"group {n}", "Yes", count) for n, (count, _) in enumerate(reserves))
    members = np.array([np.isin(range(size), indices) for _, indices in reserves], dtype=bool).reshape(-1, size).T
    standing = Standing(pd.RangeIndex(size), costs=np.array(costs or [0] * size, dtype=float), members=members)
    return standing, Rules(places, CRITERIA, budget=budget, cost=budget and "cost", reserves=groups, **rules)


def propose_round(standing, rules, scores=None):
    scores = -np.arange(len(standing.candidates)) if scores is None else scores
    return standing.propose_next_round(
        rules, pd.DataFrame({"mark": scores}, dtype=float).loc[standing.next_round_candidates]
    )


def confirm_round(standing, round_):
    return replace(standing, rounds=(*standing.rounds, round_))


def to_indices(mask):
    return np.flatnonzero(mask).tolist()


def test_budget_is_spent_in_rank_order_skipping_unaffordable_candidates():
    round_ = propose_round(*make_selection(6, budget=100, costs=[500, 40, 35, 30, 20, 10], rounds=1))
    assert round_.get_candidates(ACCEPTED).tolist() == [1, 2, 4]
    assert to_indices(round_.is_rejected_for_cost) == [0, 3]
    assert round_.remaining_limits.budget == 5


@pytest.mark.parametrize(
    ("costs", "min_score", "expected"),
    [
        ([40, 35, 30, 20, 5], None, [0, 1]),
        ([500, 35, 30, 20, 5], None, []),
        ([40, 35, 30, 20, 5], 0.2, [0, 1, 3]),
        ([40, 35, 30, 20, 5], 0, [0, 1, 3, 4]),
        ([10, 10, 10, 10, 10], 0.5, [0, 1, 2]),
    ],
)
@pytest.mark.parametrize("round_count", [1, 3])
def test_funding_stops_at_the_first_unaffordable_candidate_or_at_min_score(costs, min_score, expected, round_count):
    standing, rules = make_selection(5, None, 100, costs, rounds=round_count, stops_funding=True, min_score=min_score)
    while not standing.is_finished:
        standing = confirm_round(standing, propose_round(standing, rules))
    assert standing.get_candidates(ACCEPTED).tolist() == expected


def test_funding_stops_at_the_loser_of_a_tie():
    standing, rules = make_selection(4, None, 100, [60, 30, 30, 5], rounds=1, stops_funding=True)
    round_ = override_round(propose_round(standing, rules, [3, 2, 2, 1]), {1: ACCEPTED, 2: REJECTED}, tie_losers=[2])
    assert round_.get_candidates(ACCEPTED).tolist() == [0, 1]


def test_a_tied_candidate_who_cannot_fit_does_not_block_one_who_can():
    standing, rules = make_selection(4, None, 100, [60, 90, 30, 5], rounds=1, stops_funding=True)
    assert propose_round(standing, rules, [3, 2, 2, 1]).decided.tolist() == [ACCEPTED, REJECTED, ACCEPTED, REJECTED]


def test_places_and_budget_both_apply_and_tolerate_rounding_error():
    assert propose_round(*make_selection(4, 2, 100, [10] * 4, rounds=1)).get_candidates(ACCEPTED).tolist() == [0, 1]
    round_ = propose_round(*make_selection(3, None, 0.3, [0.1, 0.2, 0.1], rounds=1))
    assert round_.get_candidates(ACCEPTED).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("options", "accepted", "by_reserve"),
    [
        ({"places": 3, "reserves": [(1, [1, 7])]}, [0, 1, 2], []),
        ({"places": 3, "reserves": [(2, [1, 5, 7])]}, [0, 1, 5], [5]),
        ({"places": 3, "reserves": [(3, [7])]}, [0, 1, 7], [7]),
        ({"places": 1, "reserves": [(1, [2, 7]), (1, [3, 7])]}, [7], [7]),
        ({"places": 3, "reserves": [(1, [4, 7]), (1, [7])]}, [0, 1, 7], [7]),
        ({"budget": 10, "costs": [5, 5, 5, 9, 3, 2, 1, 1], "reserves": [(2, [3, 4, 5])]}, [0, 4, 5], [4, 5]),
    ],
)
def test_reserved_places_go_to_the_best_members_who_let_every_reserve_be_met(options, accepted, by_reserve):
    round_ = propose_round(*make_selection(8, rounds=1, **options))
    assert round_.get_candidates(ACCEPTED).tolist() == accepted
    assert to_indices(round_.is_accepted_by_reserve) == by_reserve
    assert round_.closeness.tolist() == propose_round(*make_selection(8, 3)).closeness.tolist()


def test_intermediate_round_defers_reserve_contenders_within_its_capacity():
    round_ = propose_round(*make_selection(60, 10, reserves=[(2, [40, 45, 50, 55, 58])], capacity=(12, 6)))
    assert {40, 45, 50, 55} < set(round_.get_candidates(DEFERRED))
    assert round_.count_candidates(DEFERRED) <= 12


def test_tie_at_the_budget_limit_defers_dependent_candidates():
    round_ = propose_round(*make_selection(5, budget=10, costs=[4, 6, 4, 2, 9], rounds=1), [9, 5, 5, 2, 1])
    assert round_.get_candidates(DEFERRED).tolist() == [1, 2, 3]
    assert ties.get_tied_candidates(round_).tolist() == [1, 2]
    assert override_round(round_, {1: ACCEPTED}).get_candidates(ACCEPTED).tolist() == [0, 1]
    assert override_round(round_, {2: ACCEPTED}).get_candidates(ACCEPTED).tolist() == [0, 2, 3]
    ties.check_winners(round_, [2], [])
    for invalid in ([], [1, 2], [3]):
        with pytest.raises(InputError, match="as many of the tied"):
            ties.check_winners(round_, invalid, [])


def test_tie_at_the_budget_limit_does_not_defer_all_lower_ranks():
    costs = np.random.default_rng(0).integers(20, 150, 150).tolist()
    round_ = propose_round(*make_selection(150, budget=2500, costs=costs, capacity=(30, 15)), -(np.arange(150) // 4))
    assert round_.count_candidates(DEFERRED) < 45


def test_an_override_can_neither_overspend_nor_take_a_reserved_place():
    round_ = propose_round(*make_selection(5, 2, 10, [4, 4, 11, 4, 4], [(1, [4])], rounds=1))
    assert override_round(round_, {3: ACCEPTED}).get_candidates(ACCEPTED).tolist() == [3, 4]
    with pytest.raises(InputError, match="over the budget by 1"):
        override_round(round_, {2: ACCEPTED})
    with pytest.raises(InputError, match="reserved places"):
        override_round(round_, {0: ACCEPTED, 1: ACCEPTED})


def test_a_freed_place_goes_to_the_first_on_the_waitlist_who_fits():
    standing, rules = make_selection(7, 2, 10, [5, 9, 5, 5, 5, 5, 5], [(1, [4, 6])], rounds=1)
    standing = confirm_round(standing, propose_round(standing, rules))
    assert standing.get_candidates(ACCEPTED).tolist() == [0, 4]
    assert standing.find_offer_blocker(rules, 2) == "No place is free."
    general, reserved = (
        replace(standing, changes=(DecisionChange(1, 1, candidate_id, WITHDRAWN),)) for candidate_id in (0, 4)
    )
    assert general.find_next_on_waitlist(rules).tolist() == [2]
    assert reserved.find_next_on_waitlist(rules).tolist() == [6]
    assert general.find_offer_blocker(rules, 1) == "They need 9, and 5 of the budget is left."
    assert "reserved" in reserved.find_offer_blocker(rules, 2)
    assert reserved.find_next_on_waitlist(rules, excluded_ids=[6]).tolist() == [2]


def make_random_selection(rng):
    size = int(rng.integers(2, 11))
    budget = int(rng.integers(1, 30)) if rng.random() < 0.6 else None
    places = int(rng.integers(1, size + 1)) if budget is None or rng.random() < 0.5 else None
    groups = range(rng.integers(budget is None, 4))
    reserves = [(min(int(rng.integers(1, 4)), places or 9), to_indices(rng.random(size) < 0.4)) for _ in groups]
    options = {"method": rng.choice(np.array(Method, dtype=object)), "accept_from": int(rng.choice([1, 1, 2]))}
    options["stops_funding"] = bool(size % 2)
    return make_selection(size, places, budget, rng.integers(0, 10, size).tolist(), reserves, **options)


def brute_force_shortfall(limits):
    subsets = np.array(list(product([0, 1], repeat=len(limits.costs))))
    allowed = (subsets.sum(axis=1) <= limits.places) & (subsets @ limits.costs <= limits.budget)
    return (limits.reserved - subsets[allowed] @ limits.members).clip(min=0).sum(axis=1).min()


def break_ties(round_, overrides):
    while round_.has_unresolved_tie and (round_.is_last or round_.rules.last_round is None):
        winners, losers = ties.break_by_lottery(round_, ties.get_tied_candidates(round_), "seed")
        assert len(winners) or len(losers)
        overrides |= dict.fromkeys(winners, ACCEPTED) | dict.fromkeys(losers, REJECTED)
        round_ = override_round(round_, overrides, [key for key in overrides if overrides[key] == REJECTED])
    return round_


@pytest.mark.parametrize("seed", range(100))
def test_selection_ends_within_its_limits_with_minimal_reserve_shortfall(seed):
    rng = np.random.default_rng(seed)
    standing, rules = make_random_selection(rng)
    size, initial = len(standing.candidates), standing.get_remaining_limits(rules)
    score_range = rng.choice([2, 5, 10**6])
    scores, should_rescore = rng.integers(0, score_range, size), seed % 2
    while not standing.is_finished:
        round_ = propose_round(standing, rules, scores)
        equivalent = pd.Series(round_.decided).groupby(
            [round_.closeness, round_.limits.costs, *round_.limits.members.T]
        )
        assert (equivalent.nunique() == 1).all()
        standing = confirm_round(standing, break_ties(round_, {}))
        assert len(standing.rounds) <= (rules.last_round or size + 2)
        scores = rng.integers(0, score_range, size) if should_rescore else scores
    remaining = standing.get_remaining_limits(rules)
    assert remaining.places >= 0
    assert remaining.budget >= 0
    assert remaining.reserved.sum() == brute_force_shortfall(initial)
    if not should_rescore and score_range > 5 and rules.skips_unaffordable:
        assert not remaining.is_feasible[standing.decisions == REJECTED].any()


@pytest.mark.parametrize("seed", range(40))
def test_overrides_are_applied_and_row_order_is_irrelevant(seed):
    rng = np.random.default_rng(seed)
    standing, rules = make_random_selection(rng)
    rules = replace(rules, rounds=max(rules.accept_from, 1 + seed % 2))
    scores, order = rng.integers(0, 5, len(standing.candidates)), rng.permutation(len(standing.candidates))
    round_ = propose_round(standing, rules, scores)
    shuffled = replace(standing, costs=standing.costs[order], members=standing.members[order])
    assert propose_round(shuffled, rules, scores[order]).decided.tolist() == round_.decided[order].tolist()
    overrides = {candidate_id: Decision(rng.integers(3)) for candidate_id in order[:2].tolist()}
    with suppress(InputError):
        overridden = override_round(round_, overrides)
        assert all(overridden.decided[candidate_id] == decision for candidate_id, decision in overrides.items())
        assert overridden.remaining_limits.places >= 0
        assert overridden.remaining_limits.budget >= 0
        available = [candidate_id for candidate_id in order if overrides.get(candidate_id) != REJECTED]
        remaining = overridden.remaining_limits.restrict_to(overridden.decided == DEFERRED)
        assert brute_force_shortfall(remaining) == brute_force_shortfall(round_.limits.restrict_to(available))


def test_late_entrants_are_deferred_and_leave_earlier_rounds_unchanged():
    initial, rules = make_selection(20, 5)
    scores = np.append(-np.arange(20), [3, -30])
    first = propose_round(initial, rules, scores)
    extended = Standing(pd.RangeIndex(22), joined_after=np.array([0] * 20 + [1, 1]))
    replayed = propose_round(extended, rules, scores)
    assert replayed.candidate_count == 20
    assert replayed.decided.tolist() == first.decided.tolist()
    assert replayed.closeness.tolist() == first.closeness.tolist()

    standing = confirm_round(extended, first)
    assert standing.decisions.tolist() == [*first.decided, DEFERRED, DEFERRED]
    while not standing.is_finished:
        standing = confirm_round(standing, propose_round(standing, rules, scores))
    assert standing.get_candidates(ACCEPTED).tolist() == [0, 1, 2, 3, 20]
    assert standing.decisions[21] == REJECTED


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Rules(None, CRITERIA), "places, a budget, or both"),
        (lambda: Rules(3, CRITERIA, budget=10), "go together"),
        (lambda: Rules(3, CRITERIA, budget=np.nan, cost="cost"), "above zero"),
        (lambda: Rules(3, CRITERIA, reserves=(Reserve("a", "x", 2), Reserve("a", "y", 2))), "out of only 3"),
        (lambda: Rules(3, CRITERIA, reserves=(Reserve("a", "x", 1),) * 2), "more than once"),
        (lambda: Reserve("a", "x", 0), "1 or more"),
        (lambda: propose_round(*make_selection(2, budget=5, costs=[1, np.nan])), 'zero or more, for "1"'),
    ],
)
def test_invalid_limits_raise_input_error(make, message):
    with pytest.raises(InputError, match=message):
        make()
