"""Referral guarantees: the miss rate bound, the review share, anomalous inputs and mislabeled rows."""

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split
from tests.benchmarks.classifier.datasets import REAL_DATASETS, flip_labels, iterate_splits, load_dataset
from tests.benchmarks.classifier.trials import print_table

from triway import ShadowedBallClassifier
from triway.triage.operating import operating_point
from triway.triage.policy import Policy

LARGE_DATASETS = ["adult", "online_shoppers", "elect_noleak"]
REPEAT_COUNT = 100
TRAIN_ROW_COUNT = 1_500
MISS_RATES = [0.05, 0.1]


def run_benchmark(data_directory, cache_directory):
    bounds = {name: measure_miss_rates(*load_dataset(data_directory, name)) for name in LARGE_DATASETS}
    draws = f"{REPEAT_COUNT} draws of {TRAIN_ROW_COUNT:,} training rows"
    print_table(f"Misses (%) under a 95% bound: {draws}, tested on the rest", pd.concat(bounds), 1)
    rates = {name: measure_anomaly_referrals(next(iterate_splits(data_directory, name, 0))) for name in REAL_DATASETS}
    print_percentages("Cases referred whatever the vote (%), as they came and altered", rates)
    rates = {name: measure_suspect_labels(*load_dataset(data_directory, name)) for name in REAL_DATASETS}
    print_percentages("Suspect labels (%), with a tenth of the labels flipped", rates)


def print_percentages(title, rates_by_dataset):
    table = 100 * pd.DataFrame(rates_by_dataset).T
    table.loc["mean"] = table.mean()
    print_table(title, table, 1)


def measure_miss_rates(table, true_classes):
    misses, loads, shares = [], [], []
    for seed in range(REPEAT_COUNT):
        train, test, labels, test_labels = train_test_split(
            table, true_classes, train_size=TRAIN_ROW_COUNT, random_state=seed
        )
        model = ShadowedBallClassifier(random_state=seed).fit(train, labels)
        assessment, positive = model.assess(test), model.must_not_miss_
        policies = [Policy(review_share=0.2), *(Policy(max_miss_rate=rate) for rate in MISS_RATES)]
        by_share, *bounded = (
            operating_point(policy, model.held_out_, model.held_out_truth_, positive).decide(assessment)
            for policy in policies
        )
        shares.append(by_share.is_referred.mean())
        is_cleared = np.array([~verdicts.is_referred & (verdicts.predicted_class != positive) for verdicts in bounded])
        misses.append(is_cleared[:, test_labels == positive].mean(axis=1))
        loads.append([decisions.is_referred.mean() for decisions in bounded])
    return 100 * pd.DataFrame(
        {
            "mean missed": np.mean(misses, axis=0),
            "draws over the bound": np.mean(np.array(misses) > MISS_RATES, axis=0),
            "review load": np.mean(loads, axis=0),
            "load when 20% is asked": np.mean(shares),
            "its deviation": np.std(shares),
        },
        MISS_RATES,
    )


def measure_anomaly_referrals(split):
    """Return the forced referral rate per corruption. Scaling alters a nonzero value in a column of over 20 values."""
    model = ShadowedBallClassifier().fit(split.train, split.train_labels)
    rng, test = np.random.default_rng(0), split.test
    measurements = [name for name in test.select_dtypes("number") if split.train[name].nunique() > 20]

    def scale_values(factor):
        tables = [test[test[name].abs() > 0].assign(**{name: test[name] * factor}) for name in measurements]
        return pd.concat([frame.dropna(subset=name) for frame, name in zip(tables, measurements, strict=True)])

    columns = np.tile(np.arange(test.shape[1]), (len(test), 1))
    tables = {
        "as they came": test,
        "one value x 10": scale_values(10),
        "x 1000": scale_values(1_000),
        "/ 10": scale_values(0.1),
        "/ 1000": scale_values(0.001),
        "all + 4 deviations": test.assign(**{name: test[name] + 4 * test[name].std() for name in measurements}),
        "80% blank": test.mask(rng.permuted(columns, axis=1) < 0.8 * test.shape[1]),
    }
    return {change: model.assess(table).is_forced.mean() for change, table in tables.items()}


def measure_suspect_labels(table, true_classes):
    labels = flip_labels(true_classes, 0.1, true_classes.max() + 1, np.random.default_rng(0))
    is_flipped = labels != true_classes
    suspects = ShadowedBallClassifier().fit(table, labels).suspect_labels_
    return {
        "listed that were flipped": is_flipped[suspects].mean(),
        "flipped that were listed": is_flipped[suspects].sum() / is_flipped.sum(),
    }
