"""`triway.select` on small edge cases."""

import numpy as np
import pandas as pd
import pytest

import triway
from triway.selection import Criterion, Decision
from triway.selection.explanation import explain_decision
from triway.selection.fairness import Gap, compute_selection_rates
from triway.selection.overrides import override_round
from triway.selection.robustness import compute_robustness
from triway.selection.scoring import topsis
from triway.selection.scoring.scorer import compute_influence, to_score_matrix

METHODS = pytest.mark.parametrize("method", ["planned", "published", "losses"])


def make_scores(**columns):
    frame = pd.DataFrame(columns)
    return frame.set_axis(list("ABCDEFGHIJ")[: len(frame)])


def make_random_scores(size=60):
    return pd.DataFrame(np.random.default_rng(0).normal(50, [1, 10, 100], (size, 3)), columns=list("xyz"))


@METHODS
def test_equal_rows_are_a_tie_for_a_person_to_settle(method):
    state = triway.select(make_scores(a=[3, 3, 3], b=[0, 0, 0]), 1, method)
    assert state.scores.tolist() == [0.5] * 3
    assert state.deferred == ["A", "B", "C"]
    assert not state.finished
    assert state.settle(["B"]).accepted == ["B"]


@METHODS
@pytest.mark.parametrize("order", ["ABC", "BAC"])
def test_two_equal_top_rows_and_one_place(method, order):
    state = triway.select(make_scores(a=[9, 9, 1]).loc[list(order)], 1, method, rounds=1)
    assert set(state.deferred) == {"A", "B"}
    assert state.rejected == ["C"]
    assert not state.finished
    with pytest.raises(triway.InputError, match="Choose 1 of the tied"):
        state.settle(["C"])


@METHODS
@pytest.mark.parametrize("scores", [[5], [5, 1, 3]])
def test_as_many_places_as_candidates_accepts_everyone(method, scores):
    state = triway.select(make_scores(a=scores), len(scores), method)
    assert len(state.accepted) == len(scores)
    assert state.finished


@METHODS
def test_small_and_negative_scores_rank_correctly(method):
    first = triway.select(make_scores(a=[0.014, 0.61, 0.27, 0.013, 0.99]), 2, method).rounds[0]
    assert first.ranks.tolist() == [4, 2, 3, 5, 1]
    assert triway.select(make_scores(a=[-5, -1, -9], b=[-2, 0, -7]), 1, method, rounds=1).accepted == ["B"]
    assert triway.select(make_scores(a=[-5, -1, -9]), 1, method, rounds=1, lower_is_better=["a"]).accepted == ["C"]


@pytest.mark.parametrize(
    ("scores", "options", "message"),
    [
        (make_scores(a=[1, 2]), {"places": 0}, "1 or more"),
        (make_scores(a=[1, 2]), {"places": 3}, "3 places but only 2 candidates"),
        (make_scores(a=[1, None]), {}, 'no "a" score for "B"'),
        (make_scores(a=[1, np.inf]), {}, '"a" for "B" is inf'),
        (make_scores(a=[1, "absent"]), {}, '"a" for "B" is "absent"'),
        (make_scores(a=[1, 2]).set_axis(["A", "A"]), {}, 'the ID "A"'),
        (make_scores(a=[1, 2]), {"weights": {"b": 2}}, 'no column "b"'),
        (make_scores(a=[1, 2]), {"weights": [0]}, "weight above zero"),
        (make_scores(a=[1, 2]), {"capacity": [2]}, "2 whole numbers"),
        (make_scores(a=[1, 2]), {"method": "best"}, "method must be one of .*, got 'best'"),
    ],
)
def test_error_message_names_the_invalid_input(scores, options, message):
    with pytest.raises(triway.InputError, match=message):
        triway.select(scores, **{"places": 1} | options)


def test_unchanged_scores_keep_their_closeness_when_others_leave():
    scores = make_scores(a=[9, 6, 10, 2], b=[7, 10, 3, 9])
    first = triway.select(scores, 1, capacity=[3, 2])
    second = first.advance(scores.loc[first.deferred])
    assert second.scores.equals(first.scores[second.scores.index])
    assert len(second.scores) == 3


def test_influence_follows_the_weights_whatever_the_units():
    first = triway.select(make_random_scores(2000), 200, weights={"z": 2}).rounds[0]
    assert compute_influence(first.scorer, first.values).tolist() == pytest.approx([0.25, 0.25, 0.5], abs=0.04)


@pytest.mark.parametrize(("size", "places", "deferred"), [(8, 4, range(2, 5)), (10_000, 1000, range(1400, 1801))])
def test_the_default_capacity_suits_small_and_large_pools(size, places, deferred):
    assert len(triway.select(make_random_scores(size), places).deferred) in deferred


def test_advance_reports_missing_and_unexpected_scores():
    state = triway.select(make_random_scores(), 6)
    incomplete = make_random_scores().loc[state.deferred[1:]]
    with pytest.raises(triway.InputError, match=f'score for "{state.deferred[0]}"'):
        state.advance(incomplete)
    assert state.advance(incomplete, carry_forward=True).round == 2
    with pytest.warns(UserWarning, match="not applied"):
        assert set(state.accepted) <= set(state.advance(make_random_scores() - 100).accepted)
    assert state.round == 1


def test_a_criterion_can_first_be_scored_in_a_later_round():
    state = triway.select(make_scores(test=[5, 6, 7, 1]), 1, rounds=2, capacity=[3])
    interview = pd.DataFrame({"interview": [9, 2, 1]}, list("ABC"))
    with pytest.raises(triway.InputError, match="not a criterion"):
        state.advance(interview)
    assert state.advance(interview, new_criteria=[Criterion("interview", weight=3)]).accepted == ["A"]


def test_counterfactual_score_reaches_the_adjacent_decision():
    first = triway.select(make_random_scores(), 6).rounds[0]
    row = first.order[first.count_candidates(Decision.ACCEPTED) + first.count_candidates(Decision.DEFERRED)]
    target = first.closeness[first.proposed == Decision.DEFERRED].min()
    explanation = explain_decision(first, row)
    counterfactuals = {
        f.criterion.name: (f.score, f.counterfactual_score) for f in explanation.factors if f.counterfactual_score
    }

    assert explanation.adjacent_decision is Decision.DEFERRED
    assert counterfactuals
    for name, (score, counterfactual) in counterfactuals.items():
        for trial, expected in ((counterfactual, True), (score, False)):
            values = first.values.copy()
            values.loc[row, name] = trial
            assert (first.scorer.compute_overall(to_score_matrix(values))[row] >= target) == expected
    assert all((f.effect > 0) == (f.score > f.average) for f in explanation.factors)


def test_robustness_finds_decisions_that_depend_on_the_weights():
    shares = compute_robustness(triway.select(make_scores(a=[10, 8, 2.1, 0], b=[10, 2, 8, 0]), 2, rounds=1).rounds[0])
    assert shares["Changed"][["A", "D"]].tolist() == [0, 0]
    assert shares["Changed"][["B", "C"]].between(0.2, 0.6).all()


def test_robustness_moves_no_weight_by_more_than_a_fifth():
    scores = make_scores(a=[10, 8, 2, 0], b=[10, 2, 8, 0])
    round_ = triway.select(scores, 2, rounds=1, weights={"a": 1.55}).rounds[0]  # 0.8 x 1.55 is still above 1.2 x 1.
    assert compute_robustness(round_)["Changed"].tolist() == [0, 0, 0, 0]


def test_impact_ratios_with_intersections_and_unknowns():
    groups = pd.DataFrame({"Sex": ["F"] * 40 + ["M"] * 40 + ["Unknown"] * 2, "Age": ["Young", "Old"] * 41})
    selected = pd.Series([True] * 6 + [False] * 34 + [True] * 10 + [False] * 30 + [True] * 2)
    rates = compute_selection_rates(groups, {"Overall": selected}).set_index("group")

    assert rates.loc["F", "rate"] == 0.15
    assert rates.loc["F", "impact_ratio"] == 0.6
    assert rates.loc["F", "gap"] == Gap.NOT_SIGNIFICANT
    assert rates.loc["M", "impact_ratio"] == 1
    assert np.isnan(rates.loc["Unknown", "impact_ratio"])
    assert rates.loc["F, Old", "size"] == 20


def test_round_is_independent_of_block_size(monkeypatch):
    scores = pd.DataFrame(np.random.default_rng(0).normal(2020, 2, (50, 3)).round())
    for method in ("planned", "published"):
        expected = triway.select(scores, 10, method, lower_is_better=[1])
        with monkeypatch.context() as patched:
            patched.setattr(topsis, "BLOCK_SIZE", 7)
            actual = triway.select(scores, 10, method, lower_is_better=[1])
        assert actual.scores.tolist() == pytest.approx(expected.scores.tolist(), abs=1e-11)
        assert actual.accepted == expected.accepted
        assert actual.deferred == expected.deferred


def test_counterfactual_scores_are_integers_on_an_integer_scale():
    scores = pd.DataFrame(np.random.default_rng(0).integers(1, 5, (40, 3)))
    first = triway.select(scores, 10).rounds[0]
    counterfactuals = {
        factor.counterfactual_score for row in range(40) for factor in explain_decision(first, row).factors
    } - {None}
    assert counterfactuals
    assert counterfactuals <= {1, 2, 3, 4}


def test_counterfactual_scores_are_independent_of_row_order():
    rng = np.random.default_rng(0)
    scores = pd.DataFrame(np.vstack([rng.integers(1, 6, (2000, 2)), rng.uniform(1, 5, (1000, 2))]))

    def get_counterfactuals(rows):
        explanation = explain_decision(triway.select(rows, 600).rounds[0], rows.index.get_loc(2001))
        return {factor.counterfactual_score for factor in explanation.factors} - {None}

    assert get_counterfactuals(scores)
    assert get_counterfactuals(scores[::-1]) == get_counterfactuals(scores)


def test_unusual_frames_give_a_result_or_input_error():
    scores = pd.DataFrame([[1.0, 2], [2, 1], [3, 3]], columns=pd.MultiIndex.from_product([["Panel"], ["A", "B"]]))
    assert triway.select(scores, 1, rounds=1).accepted == [2]
    for frame, message in (
        (pd.DataFrame({"Test": [1, pd.NA, 2]}, dtype=object), 'no "Test" score for "1"'),
        (scores * 1e200, "'A'.* too large"),
        (scores * 1e-170, "'A'.* too small"),
    ):
        with pytest.raises(triway.InputError, match=message):
            triway.select(frame, 1)


@METHODS
def test_nobody_is_accepted_before_a_requirement_is_tested(method):
    scores = pd.DataFrame({"Test": np.random.default_rng(0).uniform(0, 100, 60)})
    interview = Criterion("Interview", weight=0, required=5)
    state = triway.select(scores, 6, method, rounds=2, accept_from=2)
    assert state.accepted == []
    assert state.deferred[:6] == scores["Test"].nlargest(6).index.tolist()

    best, *others = state.deferred
    new_scores = pd.DataFrame({"Interview": [1, *[9] * len(others)]}, state.deferred)
    assert state.advance(new_scores, new_criteria=[interview]).accepted == others[:6]
    with pytest.raises(triway.InputError, match="Nobody can be accepted before round 2"):
        override_round(state.rounds[0], {best: Decision.ACCEPTED})


def test_a_requirement_that_comes_after_an_acceptance_is_refused():
    state = triway.select(pd.DataFrame({"Test": range(60)}), 20, capacity=6)
    with pytest.raises(triway.InputError, match="accept_from=2"):
        state.advance(pd.DataFrame({"Talk": 9}, state.deferred), new_criteria=[Criterion("Talk", required=5)])
