"""The DDS3WD paper's worked example, and independent references."""

import numpy as np
import pandas as pd
import pytest
from pymcdm.methods import TOPSIS
from pymcdm.normalizations import vector_normalization

import triway
from triway.selection import Losses
from triway.selection.allocation.density import compute_densities, compute_density_differences

TABLE_1 = pd.DataFrame(
    [
        [96, 90, 83, 82],
        [70, 70, 73, 75],
        [98, 92, 87, 92],
        [70, 87, 82, 60],
        [76, 94, 70, 68],
        [75, 74, 66, 68],
        [67, 55, 60, 45],
        [40, 45, 50, 60],
    ],
    index=[f"o{number}" for number in range(1, 9)],
    columns=["English", "Math", "Chinese", "Sports"],
)
RANKED = ["o3", "o1", "o5", "o4", "o2", "o6", "o7", "o8"]


def test_every_cell_of_table_2():
    state = triway.select(TABLE_1, 4, method="published")
    scores = state.scores[RANKED].to_numpy()
    parts = (scores[:4], scores[4:])

    assert scores == pytest.approx([0.98043, 0.87721, 0.63933, 0.58135, 0.56304, 0.54317, 0.28632, 0.15090], abs=5e-6)
    rho = [1, 0.99867, 0.98988, 0.98656, 1, 0.99995, 0.99211, 0.98499]
    assert np.concatenate([compute_densities(part) for part in parts]) == pytest.approx(rho, abs=5e-6)
    delta = [0, 0.00133, 0.00879, 0.00332, 0, 0.00005, 0.00785, 0.00712]
    assert np.concatenate([compute_density_differences(part) for part in parts]) == pytest.approx(delta, abs=5e-6)
    assert state.accepted == RANKED[:2]
    assert state.deferred == RANKED[2:6]
    assert state.rejected == RANKED[6:]
    assert state.alpha == pytest.approx(0.877, abs=5e-4)
    assert state.beta == pytest.approx(0.286, abs=5e-4)


@pytest.mark.parametrize(
    ("thresholds", "accepted", "kept"), [((0.9, 0.1), 1, 8), ((0.8, 0.2), 2, 7), ((0.6, 0.3), 3, 6)]
)
def test_the_three_fixed_threshold_examples(thresholds, accepted, kept):
    state = triway.select(TABLE_1, 4, method="losses", thresholds=thresholds)
    assert state.accepted == RANKED[:accepted]
    assert state.deferred == RANKED[accepted:kept]
    assert state.rejected == RANKED[kept:]
    assert (state.alpha, state.beta) == thresholds


def test_losses_give_the_thresholds_and_each_regions_cost():
    state = triway.select(TABLE_1, 4, method="losses", losses=Losses(0, 2, 8, 10, 2, 0))
    s = state.scores
    assert state.alpha == pytest.approx(8 / 10)
    assert state.beta == pytest.approx(2 / 8)
    expected = (10 * (1 - s[state.accepted]).sum(), 2 * len(state.deferred), 8 * s[state.rejected].sum())
    assert state.costs == pytest.approx(expected)


def test_thresholds_never_overfill_or_underfill_the_places():
    assert triway.select(TABLE_1, 2, method="losses", thresholds=(0.5, 0.1)).accepted == RANKED[:2]
    assert triway.select(TABLE_1, 7, method="losses", thresholds=(0.9, 0.7)).rejected == RANKED[7:]


@pytest.mark.parametrize("seed", range(3))
def test_topsis_agrees_with_pymcdm(seed):
    rng = np.random.default_rng(seed)
    scores, weights = rng.uniform(1, 100, (40, 5)), rng.dirichlet(np.ones(5))
    reversed_first = np.column_stack([scores[:, 0].max() - scores[:, 0], scores[:, 1:]])
    expected = TOPSIS(vector_normalization)(reversed_first, weights, np.ones(5), validation=False)

    state = triway.select(
        pd.DataFrame(scores, columns=list("abcde")), 5, "published", weights=weights, lower_is_better=["a"]
    )
    assert state.scores.to_numpy() == pytest.approx(expected, abs=1e-11)


@pytest.mark.parametrize("size", [1, 2, 500])
def test_densities_match_the_direct_formula(size):
    scores = np.sort(np.random.default_rng(size).random(size))[::-1]
    expected = [np.exp(-((scores[:i] - scores[:i].mean()) ** 2) / 2).mean() for i in range(1, size + 1)]
    assert compute_densities(scores) == pytest.approx(expected, abs=1e-13)
