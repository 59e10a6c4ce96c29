"""Comparison of all methods on the same folds of every dataset, at five levels of label noise."""

from itertools import product

import numpy as np
import pandas as pd
from scipy import stats
from tests.benchmarks.classifier.baselines import MARGIN_METHODS, METHODS
from tests.benchmarks.classifier.datasets import (
    ALL_DATASETS,
    DEVELOPMENT_DATASETS,
    HELD_OUT_DATASETS,
    LEAK_FREE_DATASETS,
    PAPER_DATASETS,
    REAL_DATASETS,
)
from tests.benchmarks.classifier.trials import average_by_dataset, print_table, run_trials
from threadpoolctl import threadpool_limits

NOISE_RATES = [0.0, 0.1, 0.2, 0.3, 0.4]
SUMMARY_NOISE_RATES = [0.0, 0.2, 0.4]
DATASET_GROUPS = {
    "all sets": ALL_DATASETS,
    "development sets": DEVELOPMENT_DATASETS,
    "sets set aside": HELD_OUT_DATASETS,
    "the paper's sets and variants": [*PAPER_DATASETS, *LEAK_FREE_DATASETS],
    "HR and clinical sets": list(REAL_DATASETS),
}


def run_benchmark(data_directory, cache_directory):
    # Timings are CPU seconds, which would include a library's busy-waiting threads.
    with threadpool_limits(1):
        results = average_by_dataset(
            record
            for method, name, noise in product(METHODS, ALL_DATASETS, NOISE_RATES)
            for record in run_trials(method, METHODS[method], data_directory, name, noise, cache_directory)
        )
    shares = 100 * results.cleared.xs(0.0, level="noise").unstack("set", sort=False)
    summary = pd.DataFrame({group: shares[names].mean(axis=1) for group, names in DATASET_GROUPS.items()})
    summary.loc["committee over best peer"] = summary.loc["committee"] / summary.drop("committee").max()
    print_table("Other cases cleared (%) at 5% missed, clean labels", summary)
    errors = 100 * results.error_at_20
    for group, names in DATASET_GROUPS.items():
        print_table(f"Error (%) at 20% review: {group}", tabulate_by_noise(errors.loc[:, :, names]))
    print_table("Area under the risk-coverage curve (%)", tabulate_by_noise(100 * results.risk_coverage))
    for noise in SUMMARY_NOISE_RATES:
        errors_by_dataset = errors.xs(noise, level="noise").unstack("method", sort=False)
        print_table(f"Error (%) at 20% review by set, noise {noise}", errors_by_dataset, 1)
        measures = ["accuracy", "precision", "recall", "f1", "review_rate", "cost", "training", "scoring"]
        means = results.xs(noise, level="noise")[measures].groupby("method", sort=False).mean()
        print_table(f"The paper's measures with default referral, and seconds, noise {noise}", means, 3)
    clean = results.xs(0.0, level="noise")
    held_out = clean.loc[:, HELD_OUT_DATASETS, :].groupby("method", sort=False).mean().drop(MARGIN_METHODS)
    print_table("Sets set aside, clean labels", held_out[["log_loss", "cleared", "calibration"]], 3)
    calibration = 100 * clean.calibration.groupby("method", sort=False).mean().drop(MARGIN_METHODS)
    print_table("Calibration error (%), clean labels", calibration)
    loads = 100 * results.review_rate.loc["committee"].unstack("noise")
    print_table("The committee's default review load (%)", loads.sort_values(0.0), 1)
    print_significance(errors)


def tabulate_by_noise(values):
    table = values.groupby(["method", "noise"], sort=False).mean().unstack(sort=False)
    table["0, 0.2, 0.4"] = table[SUMMARY_NOISE_RATES].mean(axis=1)
    table["committee's ratio"] = table.loc["committee", "0, 0.2, 0.4"] / table["0, 0.2, 0.4"]
    return table


def print_significance(errors):
    """Print Demsar's tests on `errors`, as in the paper: each dataset is one observation."""
    wilcoxon, ranks = {}, {}
    for noise in NOISE_RATES:
        table = errors.xs(noise, level="noise").unstack("method", sort=False)
        dataset_count, method_count = table.shape
        peers = table.drop(columns="committee")
        wilcoxon[noise] = peers.apply(lambda peer, committee=table.committee: stats.wilcoxon(committee, peer).pvalue)
        q = stats.studentized_range.ppf(0.95, method_count, np.inf) / np.sqrt(2)
        ranks[noise] = table.rank(axis=1).mean().to_dict() | {
            "Nemenyi's critical difference": q * np.sqrt(method_count * (method_count + 1) / (6 * dataset_count)),
            "log10 of Friedman's p": np.log10(stats.friedmanchisquare(*table.to_numpy().T).pvalue),
        }
    print_table("Wilcoxon's p, two-sided: the committee's error against each peer's", pd.DataFrame(wilcoxon), 4)
    print_table("Mean rank by error at 20% review", pd.DataFrame(ranks))
