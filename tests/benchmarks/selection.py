"""Reassessments needed by each selection method: `python -m tests.benchmarks.selection [DATA_DIRECTORY]`."""

import sys
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

import triway
from triway.selection.allocation.cuts import Cut, clamp_cut, find_band_cut

POOL_SIZES, ACCEPTANCE_RATES, SCENARIOS = (60, 150, 400, 1000), (0.1, 0.2, 0.3, 0.4), ("retest", "training")
ROUND_COUNT, CRITERION_COUNT, TARGET_RECALL = 3, 4, 0.9


def simulate_closeness(scenario, size, rng):
    """Return the closeness of `size` candidates when all are reassessed, shape (rounds, candidates)."""
    ability = 0.7 * rng.normal(size=(size, 1)) + 0.7 * rng.normal(size=(size, CRITERION_COUNT))
    if scenario == "retest":
        readings = ability + rng.normal(size=(ROUND_COUNT, size, CRITERION_COUNT))
        scores = readings.cumsum(axis=0) / np.arange(1, ROUND_COUNT + 1)[:, None, None]
    else:
        gains = rng.gamma(2, 0.25, (ROUND_COUNT - 1, size, CRITERION_COUNT))
        scores = np.concatenate([[ability], ability + gains.cumsum(axis=0)])
    state = triway.select(pd.DataFrame(scores[0]), 1, capacity=size)
    for round_scores in scores[1:]:
        state = state.advance(pd.DataFrame(round_scores))
    return np.array([round_.closeness for round_ in state.rounds])


def find_funnel_cut(ranked, places, extra):
    return Cut(0, places + extra)


def evaluate_cut(closeness, places, widths, find_cut):
    """Return the recall of the final round's top `places`, and the number of reassessments, under `find_cut`."""
    reference = np.argsort(-closeness[-1])[:places]
    deferred, accepted, reassessed = np.arange(closeness.shape[1]), [], 0
    for scores, width in zip(closeness, (*widths, 0), strict=True):
        deferred = deferred[np.argsort(-scores[deferred])]
        ranked, remaining = scores[deferred], places - len(accepted)
        top, kept = clamp_cut(find_cut(ranked, remaining, width), ranked, remaining) if len(deferred) else (0, 0)
        accepted, deferred = [*accepted, *deferred[:top]], deferred[top:kept]
        reassessed += len(deferred)
    return np.isin(accepted, reference).sum() / places, reassessed


def find_min_reassessments(pools, places, find_cut):
    """Return the fewest reassessments with a mean recall of `TARGET_RECALL`, over the same grid for every method."""
    best = np.inf
    for second_share in (1, 0.5, 0):
        curve = []
        for width in (0, *np.unique(np.geomspace(2, pools[0].shape[1], 24).astype(int))):
            widths = (int(width), int(width * second_share))
            curve.append(np.mean([evaluate_cut(pool, places, widths, find_cut) for pool in pools], axis=0))
            if curve[-1][0] >= TARGET_RECALL:
                best = min(best, np.interp(TARGET_RECALL, *np.transpose(curve[-2:])))
                break
    return best


def compute_reassessment_ratio(pools, places):
    return find_min_reassessments(pools, places, find_funnel_cut) / find_min_reassessments(pools, places, find_band_cut)


def compare_with_funnel():
    rows = []
    for scenario, size in product(SCENARIOS, POOL_SIZES):
        rng = np.random.default_rng([2027, size])
        pools = [simulate_closeness(scenario, size, rng) for _ in range(40 + 12_000 // size)]
        for share in ACCEPTANCE_RATES:
            ratio = compute_reassessment_ratio(pools, round(share * size))
            rows.append({"scenario": scenario, "pool": size, "k/n": share, "ratio": ratio})
    results = pd.DataFrame(rows)
    print("Funnel's reassessments over planned's, to find 90% of the reference")
    print(results.pivot(index=["scenario", "pool"], columns="k/n", values="ratio").round(2))
    print(f"Geometric mean {np.exp(np.log(results['ratio']).mean()):.2f}, least {results['ratio'].min():.2f}\n")


def measure_worst_case(scenario="retest", size=60, places=6, seed_count=10):
    """Measure the setting with the lowest ratio on many more pools, since with few `places` it varies by seed."""
    batches = [
        [simulate_closeness(scenario, size, rng) for _ in range(240)]
        for rng in np.random.default_rng(1).spawn(seed_count)
    ]
    ratios = [compute_reassessment_ratio(pools, places) for pools in batches]
    overall = compute_reassessment_ratio([*pools for pools in batches], places)
    by_seed = f"{min(ratios):.2f} to {max(ratios):.2f} by seed"
    print(f"{places} of {size}, {scenario}: {overall:.2f} on all pools, {by_seed}\n")


def compare_methods(get_scores, true_scores, places, lower_is_better=()):
    """Yield the paper's metrics for each method. `get_scores(t)` returns all candidates' scores in round t."""
    size, top = len(true_scores), true_scores.index[true_scores >= true_scores.nlargest(places).min()]
    methods = {
        "one-shot": {"rounds": 1},
        "published": {"method": "published"},
        "planned": {},
        "everyone": {"capacity": size},
    }
    for name, options in methods.items():
        state = triway.select(get_scores(1), places, lower_is_better=lower_is_better, **options)
        reassessed = 0
        while not state.finished:
            if state.rounds[-1].has_unresolved_tie and (
                name == "published" or state.round >= options.get("rounds", ROUND_COUNT)
            ):
                shuffled = np.random.default_rng(0).permutation(state.deferred)
                state = state.settle(shuffled[: places - len(state.accepted)].tolist())
            else:
                reassessed += len(state.deferred)
                state = state.advance(get_scores(state.round + 1).loc[state.deferred])
        hit_count, s = top.isin(state.accepted).sum(), state.scores.clip(lower=1e-300)
        yield {
            "method": name,
            "Recall": hit_count / size,
            "found of k": hit_count / places,
            "UCR": reassessed / (size * max(state.round - 1, 1)),
            "UM": (np.arctan(-np.log2(s) / s) / (np.pi / 2)).mean(),
            "rounds": state.round,
            "reassessed / n": reassessed / size,
        }


def evaluate_public_dataset(path):
    """Simulate reassessments that each halve the gap between a score and the one that the true rank implies."""
    frame = pd.read_csv(path).select_dtypes("number")
    true_scores, initial = frame.pop("target"), frame.fillna(frame.median())
    lower = [name for name in initial if initial[name].corr(true_scores, method="spearman") < 0]
    rank = true_scores.rank(pct=True).to_numpy()
    implied = pd.DataFrame({name: np.quantile(initial[name], 1 - rank if name in lower else rank) for name in initial})
    for share in ACCEPTANCE_RATES:
        for row in compare_methods(
            lambda t: implied + (initial - implied) / 2 ** (t - 1), true_scores, round(share * len(true_scores)), lower
        ):
            yield {"set": path.stem, **row}


def evaluate_real_grades(path):
    grades = pd.read_csv(path)[["G1", "G2", "target"]]
    for share in ACCEPTANCE_RATES:
        places = round(share * len(grades))
        yield from compare_methods(
            lambda t: grades.iloc[:, min(t, ROUND_COUNT) - 1].to_frame("grade"), grades["target"], places
        )


if __name__ == "__main__":
    compare_with_funnel()
    measure_worst_case()
    for directory in (Path(name) / "select" for name in sys.argv[1:]):
        sets = pd.DataFrame([row for path in sorted(directory.glob("*.csv")) for row in evaluate_public_dataset(path)])
        print(sets.groupby(["set", "method"], sort=False).mean().round(3).to_string(), end="\n\nMean of the sets\n")
        print(sets.drop(columns="set").groupby("method", sort=False).mean().round(3), end="\n\nReal grades\n")
        grades = pd.DataFrame(evaluate_real_grades(directory / "student_mat.csv"))
        print(grades.groupby("method", sort=False).mean().round(3))
