"""Rounds, explanations, robustness, influence and probabilities, with a `Scorer` other than TOPSIS."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from triway.selection import Criterion, Decision, Rules
from triway.selection.explanation import explain_decision
from triway.selection.panel.aggregation import merge_reviews
from triway.selection.robustness import compute_robustness
from triway.selection.scoring.scorer import SCORE_DECIMALS, CriterionScale, compute_influence, sum_correlated_errors
from triway.selection.standing import Standing

CRITERIA = (Criterion("a", low=0, high=10), Criterion("b", low=0, high=10))
SCORES = pd.DataFrame({"a": [10, 6, 2, 1], "b": [3, 6, 8, 1]}, list("ABCD"), dtype=float)


class SumScorer:
    """The weighted total as a fraction of the highest possible total."""

    def __init__(self, criteria, scale):
        _, highs, _, weights = np.transpose([scale[criterion.name] for criterion in criteria])
        self.weights = weights / (weights @ highs)

    @staticmethod
    def fit_scale(scores, criteria, previous_scale):
        return {criterion.name: CriterionScale(*criterion.bounds, 1, criterion.weight) for criterion in criteria}

    def compute_overall(self, scores):
        return (self.weights @ scores).round(SCORE_DECIMALS)

    def propagate_errors(self, scores, errors, correlation):
        return sum_correlated_errors(self.weights[:, None] * errors, correlation)

    def vary_criterion(self, scores):
        totals = self.weights @ scores
        return lambda index, row: (totals + self.weights[index] * (row - scores[index])).round(SCORE_DECIMALS)

    def vary_weights(self, scores, is_fixed_scale):
        return lambda factors: (factors * self.weights) @ scores


class SumRules(Rules):
    scorer_type = SumScorer


def propose_round(values=SCORES, errors=None, correlation=None, rules_type=SumRules):
    return Standing(values.index).propose_next_round(rules_type(1, CRITERIA, rounds=1), values, errors, correlation)


def test_the_scorer_determines_scores_and_decisions():
    assert propose_round().closeness.tolist() == [0.65, 0.6, 0.5, 0.1]
    assert propose_round().get_candidates(Decision.ACCEPTED).tolist() == ["A"]
    assert propose_round(rules_type=Rules).get_candidates(Decision.ACCEPTED).tolist() == ["B"]


def test_explanation_uses_the_scorer():
    factors = {factor.criterion.name: factor for factor in explain_decision(propose_round(), 2).factors}
    assert factors["a"].effect == pytest.approx((2 - 4.75) / 20)
    assert factors["b"].effect == pytest.approx((8 - 4.5) / 20)
    assert factors["a"].counterfactual_score == 5
    assert factors["b"].counterfactual_score is None


def test_influence_uses_the_scorer():
    expected = SCORES.std() / SCORES.std().sum()
    assert compute_influence(propose_round().scorer, SCORES).to_dict() == pytest.approx(expected.to_dict())


def test_robustness_uses_the_scorer():
    # B overtakes A if the factor for "b" exceeds 4/3 of that for "a", which has probability 1/24.
    shares = compute_robustness(propose_round())["Accepted"]
    assert 0 < shares["B"] < 0.1
    assert shares["A"] == pytest.approx(1 - shares["B"])


def test_probabilities_use_the_scorer():
    round_ = propose_round(SCORES[:2], pd.DataFrame({"a": 0.6, "b": 0.8}, SCORES.index))
    assert round_.standard_errors == pytest.approx([0.05, 0.05])
    assert round_.probabilities == pytest.approx(norm.cdf([0.5, -0.5]))


def test_pooled_reviews_use_the_scorer():
    scores = SCORES.reset_index(drop=True).rename_axis("candidate")
    reviews = pd.concat({"Ann": scores, "Bo": scores - 1}, names=["assessor"]).reset_index()
    values, pooled = merge_reviews(reviews, CRITERIA, should_pool=True, is_randomized=True)
    round_ = propose_round(values, pooled.errors, pooled.correlation)
    assert round_.closeness.tolist() == [0.6, 0.55, 0.45, 0.05]
    assert round_.probabilities.sum() == pytest.approx(1)
