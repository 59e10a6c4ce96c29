"""Properties of every method, on small tables with many ties."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import triway
from triway.selection import Decision
from triway.selection.overrides import override_round
from triway.selection.scoring.scorer import to_score_matrix

METHODS = st.sampled_from(["planned", "published", "losses"])


@st.composite
def selection_problems(draw):
    shape = draw(st.integers(1, 25)), draw(st.integers(1, 3))
    cells = st.integers(-2, draw(st.sampled_from([0, 3, 100])))
    scores = pd.DataFrame(draw(arrays(int, shape, elements=cells, fill=st.nothing()))).rename(columns=str)
    return scores, draw(st.integers(1, shape[0]))


def assert_invariants(state, scores, places):
    assert sorted(state.accepted + state.deferred + state.rejected) == sorted(scores.index)
    assert len(state.accepted) <= places <= len(state.accepted) + len(state.deferred)
    assert state.scores.between(0, 1).all()
    last_round = state.rounds[-1]
    assert set(pd.Series(last_round.decided).groupby(last_round.closeness).nunique()) == {1}
    assert (np.diff(last_round.decided[last_round.order]) >= 0).all(), "decisions must be monotonic in score"


@given(selection_problems(), METHODS, st.booleans())
def test_every_selection_ends_with_exactly_the_places_filled(problem, method, should_perturb):
    scores, places = problem
    rng, state = np.random.default_rng(0), triway.select(scores, places, method)
    for _ in range(len(scores) + 3):
        assert_invariants(state, scores, places)
        if state.finished or state.rounds[-1].has_unresolved_tie:
            break
        new_scores = scores.loc[state.deferred]
        state = state.advance(new_scores + should_perturb * rng.integers(-3, 4, new_scores.shape))
    if not state.finished:
        state = state.settle(state.deferred[: places - len(state.accepted)])
    assert state.finished
    assert len(state.accepted) == places
    assert method == "published" or state.round <= 3


@given(selection_problems(), METHODS, st.randoms())
def test_row_order_is_irrelevant(problem, method, rng):
    scores, places = problem
    shuffled = scores.loc[rng.sample(list(scores.index), len(scores))]
    original, reordered = (triway.select(frame, places, method) for frame in (scores, shuffled))
    assert set(reordered.accepted) == set(original.accepted)
    assert set(reordered.deferred) == set(original.deferred)


@given(selection_problems(), st.sampled_from([0.001, 7, 1000]), st.integers(-50, 50))
def test_units_do_not_matter_to_the_planned_method(problem, factor, shift):
    scores, places = problem
    converted = scores.assign(**{"0": scores["0"] * factor + shift})
    expected = triway.select(scores, places).scores
    assert triway.select(converted, places).scores.to_numpy() == pytest.approx(expected, abs=1e-9)


@given(selection_problems(), st.data())
def test_decisions_are_monotonic_in_score_on_a_fixed_scale(problem, data):
    scores, places = problem
    round_ = triway.select(scores, places).rounds[0]
    row, name = data.draw(st.sampled_from(scores.index.tolist())), data.draw(st.sampled_from(scores.columns.tolist()))
    improved = round_.values.copy()
    improved.loc[row, name] = data.draw(st.integers(scores.loc[row, name], scores[name].max()))

    closeness = round_.scorer.compute_overall(to_score_matrix(improved))
    assert closeness[row] >= round_.closeness[row]
    assert np.delete(closeness, row).tolist() == np.delete(round_.closeness, row).tolist()
    assert round_.decide(closeness)[row] <= round_.proposed[row]


@given(st.integers(2, 200), st.data())
def test_without_ties_the_deferred_fit_the_capacity(size, data):
    places, capacity = data.draw(st.integers(1, size)), data.draw(st.integers(0, size))
    scores = pd.DataFrame({"a": np.random.default_rng(size).normal(size=size)})
    assert len(triway.select(scores, places, rounds=2, capacity=[capacity]).deferred) <= capacity


@given(selection_problems(), METHODS, st.data())
def test_overrides_are_applied_within_the_places(problem, method, data):
    scores, places = problem
    round_ = triway.select(scores, places, method, rounds=data.draw(st.integers(1, 2))).rounds[0]
    overrides = data.draw(
        st.dictionaries(st.sampled_from(scores.index.tolist()), st.sampled_from(list(Decision)[:3]), max_size=3)
    )
    with suppress(triway.InputError):
        overridden = override_round(round_, overrides)
        assert all(overridden.decided[row] == decision for row, decision in overrides.items())
        available = len(scores) - list(overrides.values()).count(Decision.REJECTED)
        assert overridden.count_candidates(Decision.ACCEPTED) <= places
        assert len(scores) - overridden.count_candidates(Decision.REJECTED) >= min(places, available)
