"""Fitting of 3WC-SGB as published: one shadowed ball space, with its split size and theta cross-validated."""

from functools import partial
from itertools import product

import numpy as np

from triway.common.arrays import BoolArray, IndexArray
from triway.common.progress import Progress, scale_progress
from triway.triage.assessment import Reason
from triway.triage.fitting.balls import BallTree, Pruning, compute_ball_geometry
from triway.triage.fitting.calibration import fit_calibration
from triway.triage.fitting.sample import MIN_GROUP_COUNT, Sample, make_fold_masks
from triway.triage.parallel import make_row_slices, map_parallel
from triway.triage.predictor.calibration import Prediction
from triway.triage.predictor.published import PublishedModel, ShadowedSpace, Vote
from triway.triage.predictor.serialization import Float32Array, Int32Array

_FOLD_COUNT = 5
_MAX_TUNING_ROWS = 1_000  # Per fold.
_PARAMETER_GRID = list(product((4, 2, 1, 0.5, 0.25), (0.1, 0.05, 0.02)))
"""Pairs of minimum split size, in units of `sqrt(n)` rows, and theta. The coarsest are first, so they win ties."""
_ALPHAS = np.linspace(0, 0.5, 101)
_VOTE_WEIGHT, _WINNER_MARGIN = 0.1, 1e-3


def fit_published(sample: Sample, progress: Progress) -> tuple[PublishedModel, Prediction]:
    """Return the model and its out-of-fold prediction for each row of `sample`."""
    folds = make_fold_masks(sample.labels, sample.groups, _FOLD_COUNT, sample.rng)
    tuning_rows = [sample.rng.permutation(np.flatnonzero(is_held_out))[:_MAX_TUNING_ROWS] for is_held_out in folds]
    train_masks = [*(~is_held_out for is_held_out in folds), np.ones(len(sample.labels), bool)]

    def grow_tree(rows: BoolArray) -> BallTree:
        """Grow one tree that is deep enough for every setting."""
        min_size = min(_PARAMETER_GRID)[0] * np.sqrt(rows.sum())
        return BallTree.fit(sample.points[rows], sample.labels[rows], sample.class_count, min_size)

    def build_space(setting: tuple[float, float], index: int) -> ShadowedSpace:
        rows, tree = train_masks[index], trees[index]
        [balls] = tree.select_balls([Pruning(setting[0] * np.sqrt(rows.sum()), setting[1])])
        return build_shadowed_space(tree, balls, sample.points[rows], sample.groups[rows])

    def count_correct(job: tuple[tuple[float, float], int]) -> int:
        """Count correct automatic decisions. A referral does not count."""
        rows = tuning_rows[job[1]]
        vote = build_space(*job).compute_vote(sample.points[rows])
        return int(np.sum((vote.shares.argmax(axis=1) == sample.labels[rows]) & (vote.reason == Reason.NONE)))

    trees = map_parallel(grow_tree, train_masks, scale_progress(progress, 0, 0.2))
    trials = list(product(_PARAMETER_GRID, range(len(folds))))
    correct_counts = map_parallel(count_correct, trials, scale_progress(progress, 0.2, 0.8))
    best = _PARAMETER_GRID[np.reshape(correct_counts, (len(_PARAMETER_GRID), -1)).sum(axis=1).argmax()]
    *spaces, final = map_parallel(partial(build_space, best), range(len(trees)), scale_progress(progress, 0.8, 0.85))
    jobs = [
        (space, rows[chunk])
        for space, rows in zip(spaces, map(np.flatnonzero, folds), strict=True)
        for chunk in make_row_slices(len(rows), len(space.radii))
    ]
    vote_progress = scale_progress(progress, 0.85, 1)
    votes = map_parallel(lambda job: job[0].compute_vote(sample.points[job[1]]), jobs, vote_progress)
    order = np.argsort(np.concatenate([rows for _, rows in jobs]))
    vote = Vote(*(np.concatenate(arrays)[order] for arrays in zip(*votes, strict=True)))
    evidence = vote.compute_evidence(_VOTE_WEIGHT, _WINNER_MARGIN)
    calibration = fit_calibration(evidence, sample.labels, preserve_argmax=True)
    model = PublishedModel(final, _VOTE_WEIGHT, _WINNER_MARGIN, calibration)
    return model, model.calibrate_votes(vote)


def build_shadowed_space(tree: BallTree, balls: Int32Array, points: Float32Array, groups: IndexArray) -> ShadowedSpace:
    """Build a space from `balls`, dropping those of radius 0 (no membership) or small enough to identify a person."""
    geometries = {ball: compute_ball_geometry(points[tree.get_members(ball)]) for ball in balls}
    kept_balls = [
        ball
        for ball, (_, distances) in geometries.items()
        if distances.any() and len(np.unique(groups[tree.get_members(ball)])) >= MIN_GROUP_COUNT
    ]
    if not kept_balls:
        center, _ = compute_ball_geometry(points)
        return ShadowedSpace(center[None], np.ones(1, np.float32), tree.counts[:1].copy(), 0.5)
    centers, distances = zip(*(geometries[ball] for ball in kept_balls), strict=True)
    radii = np.array([distance.mean() for distance in distances], np.float32)
    relative_distances = np.square(np.concatenate(distances) / np.repeat(radii, list(map(len, distances))))
    alpha = fit_shadow_threshold(np.exp(-relative_distances / 2))
    return ShadowedSpace(np.array(centers), radii, tree.counts[kept_balls], alpha)


def fit_shadow_threshold(memberships: Float32Array) -> float:
    """Return the `alpha` in (0, 0.5] that minimizes uncertainty variance plus fuzziness, each scaled by its maximum.

    For `memberships` `mu`, variance is `sum(mu)` where `mu <= alpha` plus `sum(1 - mu)` where `mu >= 1 - alpha`.
    Fuzziness is `sum(4 mu (1 - mu))` in between.
    """
    distances = np.sort(np.minimum(memberships, 1 - memberships).astype(np.float64))
    crisp_counts = np.searchsorted(distances, _ALPHAS, "right")
    variance = np.concatenate([[0], np.cumsum(distances)])[crisp_counts]
    fuzziness = np.concatenate([[0], np.cumsum(4 * distances * (1 - distances))])
    fuzziness = fuzziness[-1] - fuzziness[crisp_counts]
    total = variance / (variance.max() or 1) + fuzziness / (fuzziness.max() or 1)
    return float(_ALPHAS[1:][total[1:].argmin()])
