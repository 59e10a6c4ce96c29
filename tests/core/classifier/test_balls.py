"""Each step of the paper, compared with a direct implementation of its formula."""

import numpy as np
import pytest
from scipy.stats import entropy
from sklearn.cluster import KMeans
from tests.core.classifier.synthetic_data import flip_labels, make_blobs

from triway.triage.assessment import Reason
from triway.triage.fitting.balls import BallTree, Pruning
from triway.triage.fitting.published import build_shadowed_space, fit_shadow_threshold
from triway.triage.predictor.kernels import LEAF
from triway.triage.predictor.published import CORE, OUTSIDE, SHADOW, ShadowedSpace


def grow_noisy_tree(seed, row_count=120, min_split_size=12):
    points, labels = make_blobs(row_count, separation=2, seed=seed)
    points, labels = points.astype(np.float32), flip_labels(labels, 0.2, seed)[0]
    return BallTree.fit(points, labels, 2, min_split_size), points, labels


def iter_spaces(tree, ball, min_split_size):
    yield [ball]
    if (child := tree.children[ball]) != LEAF and tree.sizes[ball] >= min_split_size:
        for left in iter_spaces(tree, child, min_split_size):
            yield from (left + right for right in iter_spaces(tree, child + 1, min_split_size))


def test_a_split_is_two_means_from_the_class_centroids():
    tree, points, labels = grow_noisy_tree(0)
    seeds = np.array([points[labels == label].mean(axis=0) for label in (0, 1)])
    clusters = KMeans(2, init=seeds, n_init=1, tol=0).fit_predict(points)
    assert set(tree.get_members(1)) in [set(np.flatnonzero(clusters == cluster)) for cluster in (0, 1)]


def test_balls_count_their_rows_and_respect_min_split_size():
    tree, _, labels = grow_noisy_tree(1)
    for ball, counts in enumerate(tree.counts):
        assert counts.tolist() == np.bincount(labels[tree.get_members(ball)], minlength=2).tolist()
    assert tree.sizes[tree.children != LEAF].min() >= 12


@pytest.mark.parametrize(("seed", "min_size", "theta"), [(0, 12, 0.05), (1, 12, 0.3), (2, 30, 0.1), (3, 12, 0.6)])
def test_pruning_minimizes_justifiable_granularity_over_all_spaces(seed, min_size, theta):
    tree, _, labels = grow_noisy_tree(seed)
    epsilon = np.log(len(labels)) / entropy(np.bincount(labels))
    shares, entropies = tree.sizes / len(labels), entropy(tree.counts, axis=1)
    terms = -theta * shares * np.log(shares) + epsilon * (1 - theta) * shares * entropies
    [chosen] = tree.select_balls([Pruning(min_size, theta)])
    assert tree.sizes[chosen].sum() == len(labels)
    assert terms[chosen].sum() == pytest.approx(min(terms[space].sum() for space in iter_spaces(tree, 0, min_size)))


def test_the_shadow_threshold_minimizes_variance_plus_fuzziness():
    mu = np.exp(-np.random.default_rng(0).chisquare(4, 2_000) / 8).astype(np.float32)
    alphas = np.linspace(0, 0.5, 101)
    variance = np.array([mu[mu <= alpha].sum() + (1 - mu[mu >= 1 - alpha]).sum() for alpha in alphas])
    fuzziness = np.array([(4 * mu * (1 - mu))[(mu > alpha) & (mu < 1 - alpha)].sum() for alpha in alphas])
    expected = alphas[(variance / variance.max() + fuzziness / fuzziness.max()).argmin()]
    assert fit_shadow_threshold(mu) == pytest.approx(expected)


def test_balls_use_mean_center_and_mean_distance_and_drop_zero_radius():
    points = np.array([[0, 0], [2, 0], [1, 3], [9, 9], [9, 9], [9, 9]], np.float32)
    tree = BallTree.fit(points, np.array([0, 0, 0, 1, 1, 1]), 2, min_split_size=2)
    space = build_shadowed_space(tree, np.array([1, 2]), points, np.arange(6))
    assert space.centers.tolist() == [[1, 1]]
    assert space.radii == pytest.approx([(2 * np.sqrt(2) + 2) / 3])


@pytest.mark.parametrize(
    ("position", "region", "reason", "winner"),
    [
        (-0.2, CORE, Reason.NONE, 0),
        (0.75, CORE, Reason.CONFLICTING, None),
        (2.6, SHADOW, Reason.NONE, 1),
        (11.25, SHADOW, Reason.BORDERLINE, None),
        (11.3, SHADOW, Reason.NONE, 1),
        (500, OUTSIDE, Reason.OUT_OF_DISTRIBUTION, 1),
    ],
)
def test_the_decision_rule(position, region, reason, winner):
    # With alpha at 0.3, a core reaches 0.84 radii and a shadow 1.55.
    centers = np.array([[0], [1.5], [10], [12.5]], np.float32)
    space = ShadowedSpace(centers, np.ones(4, np.float32), np.array([[9.0, 1], [1, 9], [9, 1], [1, 9]]), 0.3)
    vote = space.compute_vote(np.array([[position]], np.float32))
    assert vote.region[0] == region
    assert vote.reason[0] == reason
    assert winner in (None, vote.shares.argmax())
