"""Pooled scores, checked against a dense implementation of the same model."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize

from triway import InputError
from triway.selection.panel import leniency
from triway.selection.panel.pooling import pool_reviews


def make_reviews(seed, size=30, assessors=5, review_counts=(1, 2, 3), leniency_std=1.0):
    rng = np.random.default_rng(seed)
    quality, biases = rng.normal(5, 1.5, size), rng.normal(0, leniency_std, assessors)
    pairs = [(c, a) for c in range(size) for a in rng.permutation(assessors)[: rng.choice(review_counts)]]
    reviews = pd.DataFrame(pairs, columns=["candidate", "assessor"])
    scores = quality[reviews["candidate"]] + biases[reviews["assessor"]] + rng.normal(size=len(reviews))
    return reviews.assign(mark=scores)


def fit_dense_model(reviews):
    """Maximize the restricted likelihood times the prior with a generic optimizer, and return the exact posterior."""
    y = reviews["mark"].to_numpy()
    designs = [pd.get_dummies(reviews[name]).to_numpy(float) for name in ("candidate", "assessor")]
    kernels = [*(design @ design.T for design in designs), np.eye(len(y))]

    def compute_projection(variances):
        inverse = np.linalg.inv(np.tensordot(variances, kernels, 1))
        return inverse - np.outer(inverse.sum(0), inverse.sum(0)) / inverse.sum(), inverse

    def compute_loss(log_variances):
        projected, inverse = compute_projection(np.exp(log_variances))
        prior = leniency.PRIOR_WEIGHTS @ (log_variances + leniency.PRIOR_SHARES * y.var() / np.exp(log_variances))
        return y @ projected @ y - np.linalg.slogdet(inverse)[1] + np.log(inverse.sum()) + prior

    variances = np.exp(minimize(compute_loss, np.zeros(3)).x)
    projected, inverse = compute_projection(variances)
    quality, biases = (v * design.T @ projected @ y for v, design in zip(variances, designs, strict=False))

    def compute_centered_errors(variance, design):
        identity = np.eye(design.shape[1])
        centering = identity - 1 / len(identity)
        return np.sqrt(
            (centering @ (variance * identity - variance**2 * design.T @ projected @ design) @ centering).diagonal()
        )

    errors, bias_errors = map(compute_centered_errors, variances[:2], designs, strict=True)
    max_count = designs[0].sum(0).max()
    scale = 1 + variances[2] / variances[0] / max_count
    scores = (inverse @ y).sum() / inverse.sum() + scale * quality
    return scores, scale * errors, biases, bias_errors


@pytest.mark.parametrize("seed", range(4))
def test_randomized_assignment_matches_the_dense_posterior(seed):
    reviews = make_reviews(seed, size=60)
    pooled, (scores, errors, biases, bias_errors) = pool_reviews(reviews, is_randomized=True), fit_dense_model(reviews)
    assert pooled.scores["mark"].to_numpy() == pytest.approx(scores, abs=0.005)
    assert pooled.leniency["mark"].to_numpy() == pytest.approx(biases, abs=0.005)
    assert pooled.leniency_errors["mark"].to_numpy() == pytest.approx(bias_errors, rel=0.005)
    assert pooled.errors["mark"].to_numpy() == pytest.approx(errors, rel=0.02)


def test_nonrandom_assignment_estimates_leniency_within_candidates():
    reviews = make_reviews(0, size=400, leniency_std=2)
    designs = np.hstack([pd.get_dummies(reviews[name]).to_numpy(float) for name in ("candidate", "assessor")])
    least_squares = np.linalg.lstsq(designs, reviews["mark"])[0][-5:]
    actual = pool_reviews(reviews).leniency["mark"].to_numpy()
    assert actual == pytest.approx(least_squares - least_squares.mean(), abs=0.03)
    is_boosted = reviews["candidate"].isin(reviews.query("assessor == 0")["candidate"])
    boosted = pool_reviews(reviews.assign(mark=reviews["mark"] + 3 * is_boosted))
    assert boosted.leniency["mark"].to_numpy() == pytest.approx(actual, abs=0.02)


@pytest.mark.parametrize("is_randomized", [False, True])
@pytest.mark.parametrize("assessors", [1, 2, 5])
def test_complete_design_gives_unadjusted_means(assessors, is_randomized):
    reviews = make_reviews(1, 80, assessors, review_counts=[assessors]).round()
    scores = pool_reviews(reviews, is_randomized=is_randomized).scores["mark"]
    expected = reviews.groupby("candidate")["mark"].mean()
    assert scores.to_numpy() == pytest.approx(expected, abs=1e-9)
    assert scores.rank().tolist() == expected.rank().tolist()


@pytest.mark.parametrize("is_randomized", [False, True])
def test_equal_reviews_give_equal_scores_in_any_order(is_randomized):
    reviews = make_reviews(2)
    duplicated = pd.concat([reviews, reviews.assign(candidate=reviews["candidate"] + 100)])
    pooled = pool_reviews(duplicated.sample(frac=1, random_state=0), is_randomized=is_randomized)
    assert pooled.scores["mark"][:30].tolist() == pooled.scores["mark"][30:].tolist()
    assert pooled.errors["mark"][:30].tolist() == pooled.errors["mark"][30:].tolist()
    assert pooled.scores.equals(pool_reviews(duplicated, is_randomized=is_randomized).scores)


def test_single_reviews_are_adjusted_only_if_randomized():
    reviews = make_reviews(3, 200, review_counts=[1], leniency_std=0)
    reviews["mark"] -= 3 * (reviews["assessor"] == 0)
    nonrandom, randomized = pool_reviews(reviews), pool_reviews(reviews, is_randomized=True)
    assert not nonrandom.is_adjusted
    assert not nonrandom.is_connected
    assert randomized.is_adjusted
    assert randomized.is_connected
    assert nonrandom.scores["mark"].to_numpy() == pytest.approx(reviews["mark"])
    assert (nonrandom.leniency["mark"] == 0).all()
    assert randomized.leniency["mark"][0] == pytest.approx(-2.4, abs=0.5)


def test_disconnected_panels_are_adjusted_separately():
    first = make_reviews(4, review_counts=[2])
    second = first.assign(candidate=first["candidate"] + 100, assessor=first["assessor"] + 100, mark=first["mark"] + 2)
    pooled = pool_reviews(pd.concat([first, second]))
    assert pooled.is_adjusted
    assert not pooled.is_connected
    assert pooled.groups.tolist() == [0] * 5 + [1] * 5
    assert np.diff(pooled.scores["mark"].to_numpy().reshape(2, -1), axis=0) == pytest.approx(2)


def test_each_criterion_keeps_its_scale_and_its_blanks():
    reviews = make_reviews(5)
    reviews = reviews.assign(percent=10 * reviews["mark"] + 7, same=0.1, empty=np.nan)
    pooled = pool_reviews(reviews.assign(some=reviews["mark"].where(reviews["candidate"] > 0)))
    assert pooled.scores["percent"].to_numpy() == pytest.approx(10 * pooled.scores["mark"] + 7)
    assert pooled.errors["percent"].to_numpy() == pytest.approx(10 * pooled.errors["mark"])
    assert pooled.correlation.loc["mark", ["percent", "same", "empty"]].tolist() == pytest.approx([1, 0, 0], abs=1e-6)
    assert (pooled.scores["same"] == 0.1).all()
    assert (pooled.errors["same"] == 0).all()
    assert pooled.scores["empty"].isna().all()
    assert pooled.scores["some"].isna().tolist() == [True] + [False] * 29
    assert pool_reviews(reviews[:0]).scores.empty


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda r: r.drop(columns="assessor"), "must be a DataFrame"),
        (lambda r: r.drop(columns="mark"), "one for each criterion"),
        (lambda r: pd.concat([r, r[:1]]), "more than once"),
        (lambda r: r.assign(mark="good"), "not a number"),
        (lambda r: r.assign(mark=np.inf), "too large"),
        (lambda r: r.assign(assessor=None), "needs a candidate and an assessor"),
    ],
)
def test_invalid_reviews_raise_input_error(change, message):
    with pytest.raises(InputError, match=message):
        pool_reviews(change(make_reviews(6)))
