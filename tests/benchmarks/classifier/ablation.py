"""Ablation study of the committee on the development datasets, with one component patched out at a time."""

import json
import zlib
from contextlib import ExitStack
from functools import partial
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.special import softmax
from tests.benchmarks.classifier.comparison import SUMMARY_NOISE_RATES
from tests.benchmarks.classifier.datasets import DEVELOPMENT_DATASETS, iterate_splits
from tests.benchmarks.classifier.trials import average_by_dataset, print_table, run_trial

from triway import ShadowedBallClassifier
from triway.triage import fitting
from triway.triage.fitting import calibration, committee, first_pass, ridge, trees
from triway.triage.predictor.calibration import Calibration
from triway.triage.predictor.committee import FoldModel

BASELINE = "nothing"


def patch_with_wrapper(owner, name, wrapper):
    """Patch the attribute `name` of `owner` to call `wrapper(original, *args)`."""
    original = getattr(owner, name)
    return patch.object(owner, name, lambda *args: wrapper(original, *args))


def disable_fits(*indices):
    def blend_fits(original, candidates, *rest):
        for index in indices:
            candidates[index] = candidates[index]._replace(penalty=np.inf)
        return original(candidates, *rest)

    return patch_with_wrapper(first_pass, "_blend_candidates", blend_fits)


def disable_style(style_index):
    kept = [style for index, style in enumerate(trees.STYLES) if index != style_index]
    total = sum(style.prior for style in kept)
    return patch.object(committee, "STYLES", [style._replace(prior=style.prior / total) for style in kept])


def patch_styles(**changes):
    return patch.object(committee, "STYLES", [style._replace(**changes) for style in trees.STYLES])


def fit_least_squares(fit, terms, targets):
    slopes = (fit.weights / (2 * fit.noise)).astype(np.float32)
    return slopes, (np.log(targets.mean(axis=0) + 1e-6) - slopes @ fit.means).astype(np.float32)


def compute_first_pass_votes(model, extended):
    shares = softmax(extended[:, -len(model.first_pass.biases) :], axis=1)
    return np.column_stack([shares, shares.max(axis=1)])


def make_identity_calibration(evidence, true_classes):
    return Calibration(1.0, np.zeros(evidence.shape[1]), noise=0.0, floor=1e-4)


FIRST_PASS_PATCHES = {
    "fit on steps": disable_fits(1),
    "fits on coarse balls": disable_fits(0, 3),
    "their second metric": disable_fits(3),
    "fit on plain features": disable_fits(2),
    "shapes of prior": patch_with_wrapper(ridge.Ridge, "fit", lambda fit, terms, targets, _: fit(terms, targets, (0,))),
    "blending the fits": patch.object(first_pass, "_TEMPERING", 1e3),
    "logistic refit": patch.object(ridge.Ridge, "fit_logistic", fit_least_squares),
}
PATCHES = FIRST_PASS_PATCHES | {
    "all balls": patch.object(FoldModel, "compute_votes", compute_first_pass_votes),
    "along": disable_style(0),
    "broad": disable_style(1),
    "sharp": disable_style(2),
    "several trees": patch_styles(tree_count=1),
    "shadows": patch_styles(sharpness=1e4),
    "shrinking to parents": patch.object(trees, "_SHRINKAGE", 0.0),
    "learned weights": patch.object(committee, "_PRIOR_STRENGTH", 1e9),
    "repeated folds": patch.object(committee, "_get_repeat_count", lambda rows: 1),
    "noise in calibration": patch.object(calibration, "_MAX_NOISE", 1e-6),
    "calibration": patch.object(committee, "fit_calibration", make_identity_calibration),
}


def run_benchmark(data_directory, cache_directory, ablations=(BASELINE, "another seed", *PATCHES)):
    """Print the results of `ablations`. Each names one of `PATCHES`, or several joined by " + "."""
    records = [
        record
        for noise in SUMMARY_NOISE_RATES
        for name in DEVELOPMENT_DATASETS
        for record in run_ablations(ablations, data_directory, name, noise, cache_directory)
    ]
    means = average_by_dataset(records).groupby(["method", "noise"], sort=False).mean()
    clean, errors = means.xs(0.0, level="noise"), 100 * means.error_at_20.unstack(sort=False)
    table = errors.assign(mean=errors.mean(axis=1))
    table["change %"] = 100 * (table["mean"] / table.loc[BASELINE, "mean"] - 1)
    clean_metrics = pd.DataFrame({"log loss": clean.log_loss, "cleared %": 100 * clean.cleared})
    title = "Without each part: error (%) at 20% review by noise, then two measures on clean labels"
    print_table(title, table.join(clean_metrics), 4)


def run_ablations(ablations, data_directory, name, noise, cache_directory):
    paths = {key: cache_directory / f"without {key} {name} {noise}.json" for key in ablations if cache_directory}
    records = {ablation: json.loads(path.read_text()) for ablation, path in paths.items() if path.exists()}
    pending = {ablation: [] for ablation in ablations if ablation not in records}
    for split in iterate_splits(data_directory, name, noise) if pending else ():
        memo = {}
        for ablation, results in pending.items():
            results.append({"method": ablation, "set": name, "noise": noise} | run_ablation(ablation, split, memo))
    for ablation, results in pending.items():
        if cache_directory:
            paths[ablation].write_text(json.dumps(results))
    return [record for ablation in ablations for record in (records | pending)[ablation]]


def run_ablation(ablation, split, memo):
    """Run `ablation` on `split`. Results that it does not affect are computed once per split and kept in `memo`."""
    parts = [part for part in ablation.split(" + ") if part in PATCHES]
    first_pass_parts = [part for part in parts if part in FIRST_PASS_PATCHES]

    def call_memoized(key, function, *args):
        if (memo_key := key(*args)) not in memo:
            memo[memo_key] = function(*args)
        return memo[memo_key]

    def hash_array(array):
        return zlib.crc32(np.ascontiguousarray(array[:50]))

    keys = [
        (committee, "fit_first_pass", lambda points, targets, groups: (*first_pass_parts, hash_array(points))),
        (ridge.Ridge, "fit", lambda terms, targets, powers: (hash_array(terms), powers)),
        (ridge.Ridge, "fit_logistic", lambda fit, terms, targets: (hash_array(terms), hash_array(fit.gains))),
        (fitting, "_compute_importance", lambda *_: "importance"),
    ]
    with ExitStack() as patches:
        for owner, name, key in keys:
            patches.enter_context(patch_with_wrapper(owner, name, partial(call_memoized, key)))
        for part in parts:
            patches.enter_context(PATCHES[part])
        return run_trial(ShadowedBallClassifier(random_state=int(ablation == "another seed")), split)
