"""Review assignment, checked against a maximum flow."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_flow

from triway import InputError
from triway.selection.panel.assignment import Roster, assign_reviews
from triway.selection.panel.leniency import find_connected_groups


def make_roster(candidate_count, assessor_count, **options):
    return Roster(pd.RangeIndex(candidate_count), pd.RangeIndex(assessor_count), **options)


def to_tuples(pairs):
    return list(pairs.itertuples(index=False, name=None))


def compute_max_flow(allowed, review_count, capacities):
    candidate_count, assessor_count = allowed.shape
    graph = np.zeros((candidate_count + assessor_count + 2,) * 2, dtype=np.int32)
    graph[-2, :candidate_count] = review_count
    graph[:candidate_count, candidate_count:-2] = allowed
    graph[candidate_count:-2, -1] = capacities
    return maximum_flow(csr_array(graph), len(graph) - 2, len(graph) - 1).flow_value


@pytest.mark.parametrize("seed", range(60))
def test_assignment_is_maximal_and_minimizes_the_highest_load(seed):
    rng = np.random.default_rng(seed)
    candidate_count, assessor_count, review_count = rng.integers(1, [25, 7, 4]).tolist()
    allowed = rng.random((candidate_count, assessor_count)) > rng.random() * 0.7
    capacities = rng.integers(0, 20, assessor_count)
    conflicts = [tuple(pair) for pair in np.argwhere(~allowed).tolist()]
    roster = make_roster(
        candidate_count, assessor_count, conflicts=conflicts, capacities=dict(enumerate(capacities)), seed=seed
    )
    pairs, shortfall = assign_reviews(roster, review_count)

    loads = np.bincount(pairs["assessor"], minlength=assessor_count)
    assert not pairs.duplicated().any()
    assert allowed[pairs["candidate"], pairs["assessor"]].all()
    assert (loads <= capacities).all()
    assert len(pairs) == compute_max_flow(allowed, review_count, capacities)
    assert shortfall.sum() == candidate_count * review_count - len(pairs)
    assert pairs["candidate"].nunique() == compute_max_flow(allowed, 1, capacities)
    counts = np.bincount(pairs["candidate"], minlength=candidate_count)
    assert not len(pairs) or compute_max_flow(allowed, counts, capacities.clip(max=loads.max() - 1)) < len(pairs)


@pytest.mark.parametrize(
    ("candidate_count", "assessor_count", "review_count"), [(150, 6, 2), (12, 12, 2), (60, 40, 2), (9, 8, 3), (3, 4, 2)]
)
@pytest.mark.parametrize("seed", range(5))
def test_assessors_have_equal_loads_and_are_connected(candidate_count, assessor_count, review_count, seed):
    pairs = assign_reviews(make_roster(candidate_count, assessor_count, seed=seed), review_count).pairs
    assert np.ptp(np.bincount(pairs["assessor"])) <= 1
    assert not find_connected_groups(*pairs.to_numpy().T, assessor_count).any()


def test_seed_determines_the_assignment():
    first, repeated, other = (assign_reviews(make_roster(30, 5, seed=seed), 2).pairs for seed in (1, 1, 2))
    assert first.equals(repeated)
    assert set(to_tuples(first)) != set(to_tuples(other))


def test_recusal_and_dropout_are_reassigned_without_changing_other_pairs():
    roster = Roster(pd.Index([f"C{n}" for n in range(30)]), pd.Index(list("ABCDE")))
    initial = to_tuples(assign_reviews(roster, 2).pairs)
    recused = next(pair for pair in initial if pair[1] == "A")
    kept = [pair for pair in initial if pair != recused and pair[1] != "E"]
    pairs, shortfall = assign_reviews(replace(roster, pairs=kept, conflicts=[recused], capacities={"E": 0}), 2)
    all_pairs = pd.DataFrame(kept + to_tuples(pairs))
    assert shortfall.empty
    assert recused not in to_tuples(pairs)
    assert not all_pairs.duplicated().any()
    assert set(all_pairs[0].value_counts()) == {2}
    assert all_pairs[1].value_counts().to_dict() == dict.fromkeys("ABCD", 15)


def test_unassignable_reviews_are_reported():
    assert assign_reviews(make_roster(2, 2, conflicts=[(1, 0)]), 3).shortfall.to_dict() == {0: 1, 1: 2}
    assert assign_reviews(make_roster(2, 0), 1).shortfall.to_dict() == {0: 1, 1: 1}
    assert assign_reviews(make_roster(0, 2), 1).pairs.empty
    with pytest.raises(InputError, match="whole number"):
        assign_reviews(make_roster(2, 2), 0)
    with pytest.raises(InputError, match="capacity"):
        make_roster(2, 2, capacities={0: -1})


def test_many_conflicts_rule_out_random_sampling():
    assert make_roster(10, 2, conflicts=[(0, 0)]).allows_random_sampling
    assert not make_roster(10, 2, conflicts=[(c, c % 2) for c in range(10)]).allows_random_sampling
