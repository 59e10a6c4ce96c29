"""Evaluation of one method on one fold, and aggregation of the results."""

import json
import time
from dataclasses import asdict

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss
from tests.benchmarks.classifier.datasets import iterate_splits

from triway.triage.measures import compute_calibration_error, compute_measures


def run_trial(model, split):
    started = time.process_time()
    model.fit(split.train, split.train_labels)
    trained = time.process_time()
    if hasattr(model, "assess"):
        assessment = model.assess(split.test)
        probabilities, referred = assessment.probabilities, model.operating_point_.decide(assessment).is_referred
        uncertainty = assessment.uncertainty + assessment.is_forced  # The ranking that `review_share` uses.
    else:
        probabilities = model.predict_proba(split.test)
        uncertainty, referred = 1 - probabilities.max(axis=1), np.zeros(len(split.test_labels), bool)
    times = {"training": trained - started, "scoring": time.process_time() - trained}
    return times | compute_metrics(split, probabilities, uncertainty, referred)


def compute_metrics(split, probabilities, uncertainty, referred):
    labels, positive = split.test_labels, split.positive_class
    predicted, row_count = probabilities.argmax(axis=1), len(uncertainty)
    order = np.lexsort([np.random.default_rng(0).random(row_count), uncertainty])
    rank = np.argsort(order)
    risk = np.cumsum((predicted != labels)[order]) / np.arange(1, row_count + 1)

    def evaluate(referred):
        return compute_measures(labels, predicted, referred, positive, split.class_count)

    is_least_certain = rank >= row_count - row_count // 10
    return asdict(evaluate(referred)) | {
        "error_at_20": evaluate(rank >= round(0.8 * row_count)).automatic_error,
        "risk_coverage": risk.mean(),
        "calibration": compute_calibration_error(probabilities, labels),
        "log_loss": log_loss(labels, probabilities, labels=range(split.class_count)),
        "cleared": compute_specificity(probabilities[:, positive], labels == positive),
        "cost_at_10": evaluate(is_least_certain).cost,
        "cost_within_10": evaluate(is_least_certain & referred).cost,
        "review_within_10": (is_least_certain & referred).mean(),
    }


def compute_specificity(risks, is_positive, miss_rate=0.05):
    """Return the fraction of negative cases below the threshold on `risks` that misses `miss_rate` of the positives."""
    return np.mean(risks[~is_positive] < np.quantile(risks[is_positive], miss_rate, method="lower"))


def average_by_dataset(records):
    """Average `records` over folds, so that every dataset has equal weight."""
    return pd.DataFrame(records).groupby(["method", "noise", "set"], sort=False).mean()


def print_table(title, table, decimals=2):
    print(f"\n### {title}\n\n{table.round(decimals).to_string()}", flush=True)


def run_trials(method, factory, data_directory, name, noise, cache_directory=None, **split_options):
    """Return one record per fold of the dataset `name`, reusing any results in `cache_directory`."""
    options = " ".join(map(str, split_options.values()))
    cache_file = cache_directory and cache_directory / f"{method} {name} {noise} {options}.json"
    if cache_file and cache_file.exists():
        return json.loads(cache_file.read_text())
    splits = iterate_splits(data_directory, name, noise, **split_options)
    records = [{"method": method, "set": name, "noise": noise} | run_trial(factory(), split) for split in splits]
    if cache_file:
        cache_file.write_text(json.dumps(records))
    return records
