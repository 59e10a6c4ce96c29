"""Fitting of the committee: shadowed ball spaces, each in its own learned metric.

Each fold's model, including its metrics, is fitted to the other three quarters of the rows, so its votes on its own
quarter are out of sample. Those votes determine the member weights and the calibration.
"""

from dataclasses import replace

import numpy as np
from scipy.optimize import nnls

from triway.common.arrays import BoolArray, FloatArray, IndexArray
from triway.common.progress import Progress
from triway.triage.fitting.calibration import fit_calibration
from triway.triage.fitting.first_pass import fit_first_pass
from triway.triage.fitting.sample import Sample, make_fold_masks
from triway.triage.fitting.trees import STYLES, grow_trees
from triway.triage.parallel import map_parallel
from triway.triage.predictor.calibration import Prediction
from triway.triage.predictor.committee import Committee, FoldModel

_FOLD_COUNT = 4
_LARGE_ROW_COUNT = 30_000
"""The first pass's maximum sample. Above it, two fold models are nearly as accurate as four, and twice as fast."""
_PRIOR_STRENGTH = 20.0


def fit_committee(sample: Sample, progress: Progress) -> tuple[Committee, Prediction]:
    """Return the committee and its out-of-fold prediction for each row of `sample`."""
    labels, rng, repeat_count = sample.labels, sample.rng, _get_repeat_count(len(sample.labels))
    folds = [*make_fold_masks(labels, sample.groups, _FOLD_COUNT, rng) for _ in range(repeat_count)]
    jobs = list(zip(folds, rng.spawn(len(folds)), strict=True))
    results = map_parallel(lambda job: _fit_fold(sample, *job), jobs, progress)
    votes = np.zeros((len(STYLES), len(labels), sample.class_count + 1))
    for is_held_out, (_, fold_votes) in zip(folds, results, strict=True):
        votes[:, is_held_out] += fold_votes / repeat_count
    weights = _fit_member_weights(votes[..., :-1], labels)

    def apply_weights(model: FoldModel) -> FoldModel:
        pairs = zip(model.trees, weights.tolist(), strict=True)
        return replace(model, trees=tuple(replace(trees, votes=weight * trees.votes) for trees, weight in pairs))

    models = tuple(apply_weights(model) for model, _ in results)
    blended = np.tensordot(weights, votes, 1)
    calibration = fit_calibration(blended[:, :-1], labels)
    committee = Committee(models if len(labels) <= _LARGE_ROW_COUNT else models[:2], calibration)
    return committee, committee.calibrate_votes(blended)


def _get_repeat_count(row_count: int) -> int:
    return 3 if row_count <= 1_000 else 2 if row_count <= 4_000 else 1


def _fit_fold(sample: Sample, is_held_out: BoolArray, rng: np.random.Generator) -> tuple[FoldModel, FloatArray]:
    """Return the fold's model, and each style's separate votes on the `is_held_out` rows."""
    rows = rng.permutation(np.flatnonzero(~is_held_out))
    subset = rows[:_LARGE_ROW_COUNT]
    one_hot = np.eye(sample.class_count)[sample.labels[subset]]
    first_pass, relevance = fit_first_pass(sample.points[subset], one_hot, sample.groups[subset])
    extended = first_pass.append_log_odds(sample.points)
    train_points, test_points = extended[rows], extended[is_held_out]
    trees = tuple(grow_trees(train_points, sample.labels[rows], relevance, style, rng) for style in STYLES)
    model = FoldModel(first_pass, trees, tie_break_weight=1e-3, temperature=4.0)
    return model, np.array([replace(model, trees=(member,)).compute_votes(test_points) for member in trees], np.float64)


def _fit_member_weights(evidence: FloatArray, labels: IndexArray) -> FloatArray:
    """Return the style weights `w` that minimize the Brier score plus `strength * |w - prior|^2`.

    `evidence` has shape (styles, rows, classes). The prior is worth a few rows, which prevents overfitting a
    small table.
    """
    prior = np.array([style.prior for style in STYLES])
    residuals = (evidence - np.eye(evidence.shape[2])[labels]).reshape(len(prior), -1)
    brier = residuals @ residuals.T / len(labels) + 1e-12
    deviations = np.eye(len(prior)) - prior
    loss = brier / (prior @ brier @ prior) + _PRIOR_STRENGTH / len(labels) * deviations @ deviations.T
    # For `w` summing to 1, the minimizer of `w' loss w` is proportional to that of `w' loss w + (sum(w) - 1)^2`.
    root = np.linalg.cholesky(loss + 1e-9 * loss.max() * np.eye(len(prior))).T
    weights = nnls(np.vstack([root, np.ones(len(prior))]), np.append(np.zeros(len(prior)), 1))[0]
    return np.asarray(weights / weights.sum())
