"""Accuracy and speed of panel selection: `python -m tests.benchmarks.panel [DATA_DIRECTORY]`."""

import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import repeat
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gmean

import triway
from triway.selection import Criterion, Rules
from triway.selection.panel.aggregation import merge_reviews
from triway.selection.panel.assignment import Roster, assign_reviews
from triway.selection.panel.pooling import PAIR_COLUMNS
from triway.selection.panel.second_opinions import assign_second_opinions
from triway.selection.standing import Standing

ASSESSOR_COUNT, BASELINE_DRAW_COUNT, MAX_MEAN_REVIEW_COUNT = 8, 10, 2
METHODS = ["window", "by count", "plain 2"]


def simulate_panel(size, leniency, noise, rng, *, uneven=False):
    """Return scores, shape (`size`, assessors, 1), and true qualities. `uneven` violates the model's assumptions."""
    quality = rng.normal(size=size)
    spread, noise_scale = np.exp(rng.normal(0, 0.3 * uneven, (2, ASSESSOR_COUNT)))
    scores = spread * quality[:, None] + leniency * rng.normal(size=ASSESSOR_COUNT)
    scores += noise * noise_scale * rng.normal(size=scores.shape)
    return (np.round(3 + scores).clip(1, 5) if uneven else scores)[..., None], quality


def sample_essay_panel(scores, rng):
    """Sample `ASSESSOR_COUNT` columns of `scores` as the panel, with the mean of the others as the true quality."""
    raters = rng.permutation(scores.shape[1])
    return scores[:, raters[:ASSESSOR_COUNT]], scores[:, raters[ASSESSOR_COUNT:]].mean(axis=(1, 2))


def iterate_panels(directories):
    """Yield (name, whether it was used in development, sampling function, draw count) for each panel."""
    for directory in directories:
        for name in ("essays_a", "essays_b"):
            reviews = pd.read_csv(Path(directory) / "panels" / f"{name}.csv", index_col=["candidate", "assessor"])
            scores = np.dstack([reviews[criterion].unstack() for criterion in reviews])
            yield name, name == "essays_a", partial(sample_essay_panel, scores), 200
    yield "100, no leniency", True, partial(simulate_panel, 100, 0, 0.8), 100
    yield "100, leniency 0.7", True, partial(simulate_panel, 100, 0.7, 0.8), 100
    yield "200, no leniency, noisy", False, partial(simulate_panel, 200, 0, 1.2), 100
    yield "150, leniency 0.5, uneven", False, partial(simulate_panel, 150, 0.5, 0.7, uneven=True), 100


def add_scores(pairs, scores):
    """Join `pairs` with `scores`, shape (candidates, assessors, criteria). The criteria are named by index."""
    return pairs.join(pd.DataFrame(scores[pairs["candidate"], pairs["assessor"]], pairs.index).rename(columns=str))


def merge_scores(reviews, *, should_pool=True, is_randomized=True):
    criteria = tuple(map(Criterion, reviews.columns.drop(PAIR_COLUMNS)))
    return merge_reviews(reviews, criteria, should_pool=should_pool, is_randomized=is_randomized)


def propose_round(reviews, places):
    """Pool `reviews` and propose a round, as a project does after a random assignment."""
    values, pooled = merge_scores(reviews)
    rules = Rules(places, tuple(map(Criterion, values.columns)), rounds=1)
    return Standing(values.index).propose_next_round(rules, values, pooled.errors, pooled.correlation)


def run_panel(scores, places, seed, counts):
    """Assign one review each, then request second opinions for each of `counts`. Return the round and the costs.

    A count of None is the window's request. Requests stop at one that is empty or would exceed `MAX_MEAN_REVIEW_COUNT`.
    """
    roster = Roster(pd.RangeIndex(len(scores)), pd.RangeIndex(ASSESSOR_COUNT), seed=seed)
    pairs, request_count = assign_reviews(roster, 1).pairs, 0
    round_ = propose_round(add_scores(pairs, scores), places)
    for count in counts:
        roster = replace(roster, pairs=list(pairs.itertuples(index=False, name=None)))
        new_pairs = assign_second_opinions(round_, roster, count).pairs
        if not 0 < len(new_pairs) <= MAX_MEAN_REVIEW_COUNT * len(scores) - len(pairs):
            break
        pairs, request_count = pd.concat([pairs, new_pairs], ignore_index=True), request_count + 1
        round_ = propose_round(add_scores(pairs, scores), places)
    return round_, (len(pairs) / len(scores), request_count)


def measure_regrets(scores, true_scores, rng):
    """Return the regrets of `METHODS` and a mean of 4, and the window's costs and probabilities."""
    size, places, seed = len(true_scores), round(len(true_scores) / 5), int(rng.integers(2**31))

    def compute_regret(estimates):
        chosen = np.lexsort((rng.random(size), estimates))[-places:]
        return np.sort(true_scores)[-places:].mean() - true_scores[chosen].mean()

    def measure_baseline(review_count):
        draws = [rng.permuted(scores.mean(axis=2), axis=1)[:, :review_count] for _ in range(BASELINE_DRAW_COUNT)]
        return np.mean([compute_regret(draw.mean(axis=1)) for draw in draws])

    window, costs = run_panel(scores, places, seed, repeat(None))
    by_count, _ = run_panel(scores, places, seed, np.diff(size * np.arange(4) // 3))
    regrets = compute_regret(window.closeness), compute_regret(by_count.closeness), *map(measure_baseline, (2, 4))
    is_top = np.argsort(np.argsort(-true_scores)) < places
    return regrets, costs, np.array([window.probabilities, is_top])


def print_calibration(title, samples):
    predicted, actual = np.hstack(samples)
    bins = pd.cut(predicted, [-1, 0.1, 0.3, 0.5, 0.7, 0.9, 1])
    table = pd.DataFrame({"stated": predicted, "true": actual}).groupby(bins)
    print(f"Chances: {title}", table.mean().T.round(3).to_string(), sep="\n", end="\n\n")


def measure_panel(panel):
    name, is_development, sample, draw_count = panel
    rng = np.random.default_rng([2027, *name.encode()])
    draws = [measure_regrets(*sample(rng), rng) for _ in range(draw_count)]
    return name, is_development, *zip(*draws, strict=True)


def compare_with_means(directories):
    ratios, errors, held_out, samples = {}, {}, [], {"made-up panels": [], "essays": []}
    with ProcessPoolExecutor() as executor:
        results = list(executor.map(measure_panel, iterate_panels(directories)))
    for name, is_development, regrets, costs, predicted in results:
        regrets = pd.DataFrame(regrets, columns=[*METHODS, "plain 4"])
        baseline = regrets.pop("plain 4")
        ratios[name] = regrets.mean() / baseline.mean()
        errors[name] = (regrets - np.outer(baseline, ratios[name])).sem() / baseline.mean()
        held_out += [] if is_development else [name]
        samples["essays" if name.startswith("essays") else "made-up panels"] += predicted
        print(f"{name}: [reviews per candidate, requests] in the window: {np.mean(costs, axis=0).round(2)}")
    ratios, errors = pd.DataFrame(ratios).T, pd.DataFrame(errors).T
    print("Regret, over that of a plain average of 4")
    print(ratios.join(errors, rsuffix=" error").round(2).to_string())
    for title, names in (("all", ratios.index), ("held out", held_out)):
        means = gmean(ratios.loc[names])
        mean_errors = means * np.linalg.norm((errors / ratios).loc[names], axis=0) / len(names)
        print(f"Geometric means of {title}: {means.round(3)} ± {mean_errors.round(3)}")
    for title, predicted in samples.items():
        if predicted:
            print_calibration(title, predicted)


def measure_harsh_assessor(draw_count=200, size=150, assessors=6, places=12):
    """Print how many winners change when one assessor subtracts 2.5 from every score out of 10."""
    rng, changed = np.random.default_rng(2027), []
    option_sets = {"should_pool": False}, {}, {"is_randomized": False}
    for seed in range(draw_count):
        pairs = assign_reviews(Roster(pd.RangeIndex(size), pd.RangeIndex(assessors), seed=seed), 2).pairs
        scores = (rng.normal(5.5, 1.5, (size, 1)) + rng.normal(size=(size, assessors)))[..., None]
        harsh_scores = scores - 2.5 * (np.arange(assessors) == 0)[:, None]
        winners = [
            [set(merge_scores(reviews, **options).scores["0"].nlargest(places).index) for options in option_sets]
            for reviews in (add_scores(pairs, scores), add_scores(pairs, harsh_scores))
        ]
        changed.append([len(before - after) for before, after in zip(*winners, strict=True)])
    unadjusted, randomized, imported = np.mean(changed, axis=0)
    print(f"Winners changed, of {places}: plain {unadjusted:.2f}, dealt {randomized:.2f}, imported {imported:.2f}\n")


def measure_round_calibration(draw_count=100, size=100, assessors=6):
    """Print the calibration of probabilities on three correlated criteria, against the same round on true scores."""
    rng, names, samples = np.random.default_rng(2027), ["a", "b", "c"], {"places": [], "a budget": []}
    criteria = tuple(Criterion(name) for name in names)
    rule_sets = Rules(20, criteria, rounds=1), Rules(None, criteria, rounds=1, budget=1700, cost="cost")

    def sample_correlated(rows):
        return 0.7 * rng.normal(size=(rows, 1)) + 0.7 * rng.normal(size=(rows, len(names)))

    for seed in range(draw_count):
        quality = sample_correlated(size)
        pairs = assign_reviews(Roster(pd.RangeIndex(size), pd.RangeIndex(assessors), seed=seed), 2).pairs
        leniency = 0.5 * sample_correlated(assessors)
        pairs[names] = quality[pairs["candidate"]] + leniency[pairs["assessor"]] + 0.8 * sample_correlated(len(pairs))
        values, pooled = merge_scores(pairs)
        standing = Standing(pd.RangeIndex(size), costs=rng.uniform(20, 150, size))
        for results, rules in zip(samples.values(), rule_sets, strict=True):
            actual = standing.propose_next_round(rules, pd.DataFrame(quality, columns=names)).decided == 0
            round_ = standing.propose_next_round(rules, values, pooled.errors, pooled.correlation)
            results.append([round_.probabilities, actual])
    for title, predicted in samples.items():
        print_calibration(f"a round with {title}", predicted)


def time_call(function, *args):
    start = time.process_time()
    return function(*args), round(time.process_time() - start, 2)


def measure_speed(assessors=200):
    """Print CPU seconds for three reviews per candidate on three criteria."""
    rng = np.random.default_rng(2027)
    for size in (1000, 10_000, 100_000):
        assignment, assign_time = time_call(assign_reviews, Roster(pd.RangeIndex(size), pd.RangeIndex(assessors)), 3)
        reviews = assignment.pairs
        reviews[["a", "b", "c"]] = rng.normal(size=(size, 3))[reviews["candidate"]]
        reviews[["a", "b", "c"]] += rng.normal(size=(len(reviews), 3))
        _, pool_time = time_call(merge_scores, reviews)
        panel, tell_time = time_call(triway.Panel(range(size), range(assessors), size // 5).tell, reviews)
        _, ask_time = time_call(panel.ask, size // 3)
        print(f"{size} candidates: deal {assign_time}, pool {pool_time}, tell {tell_time}, ask {ask_time}")


if __name__ == "__main__":
    compare_with_means(sys.argv[1:])
    measure_harsh_assessor()
    measure_round_calibration()
    measure_speed()
