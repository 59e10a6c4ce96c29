"""CPU time and memory on synthetic data, compared with a default random forest on the same cores."""

import multiprocessing
import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from tests.benchmarks.classifier.trials import print_table

from triway.triage.classifier import ShadowedBallClassifier, nearest
from triway.triage.operating import operating_point
from triway.triage.policy import Policy

TEST_ROW_COUNT = 100_000
# (row count, column count, informative column count, fraction of random labels)
DATASET_SPECS = [
    (3_000, 30, 10, 0.01),
    (10_000, 20, 10, 0.01),
    (100_000, 20, 10, 0.01),
    (100_000, 20, 3, 0.01),
    (100_000, 20, 10, 0.4),
]


def run_benchmark(data_directory, cache_directory):
    ShadowedBallClassifier().fit(*make_dataset(200, 20)[:2])
    timings = pd.DataFrame({str(spec): compare_with_forest(*spec) for spec in DATASET_SPECS})
    print_table("Seconds to train, and to score 100,000 rows", timings.T)
    wide = make_classification(1_000, 2_000, n_informative=10, random_state=1)
    print_table("Seconds to train on 1,000 x 2,000", pd.Series([measure_seconds(ShadowedBallClassifier().fit, *wide)]))
    with tempfile.TemporaryDirectory() as numba_directory, patch.dict(os.environ, NUMBA_CACHE_DIR=numba_directory):
        startup_times = {
            "first training ever, s": run_in_subprocess(time_first_fit),
            "first in a later run, s": run_in_subprocess(time_first_fit),
        }
    costs = startup_times | run_in_subprocess(measure_resources)
    print_table("Other costs, at 100,000 x 20 unless said", pd.Series(costs))


def make_dataset(row_count, column_count, informative=10, noise=0.01):
    points, labels = make_classification(
        row_count + TEST_ROW_COUNT, column_count, n_informative=informative, flip_y=noise, random_state=1
    )
    return points[:row_count], labels[:row_count], points[row_count:], labels[row_count:]


def measure_seconds(function, *args, repeats=1):
    """Return the minimum CPU time of `repeats` calls of `function`, since other load on the machine only adds time."""
    times = []
    for _ in range(repeats):
        started = time.process_time()
        function(*args)
        times.append(time.process_time() - started)
    return min(times)


def compare_with_forest(*spec):
    points, labels, test_points, test_labels = make_dataset(*spec)
    committee, forest = models = ShadowedBallClassifier(), RandomForestClassifier(n_jobs=-1, random_state=0)
    training = [measure_seconds(model.fit, points, labels, repeats=2) for model in models]
    scoring = np.min([[measure_seconds(model.predict_proba, test_points) for model in models] for _ in range(5)], 0)
    return {
        "train": training[0],
        "forest trains": training[1],
        "ratio": training[0] / training[1],
        "score": scoring[0],
        "forest scores": scoring[1],
        "scoring ratio": scoring[0] / scoring[1],
        "error %": 100 * (1 - committee.score(test_points, test_labels)),
        "forest's": 100 * (1 - forest.score(test_points, test_labels)),
    }


def run_in_subprocess(function):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        return executor.submit(function).result()


def time_first_fit():
    return measure_seconds(ShadowedBallClassifier().fit, *make_dataset(200, 20)[:2])


def measure_resources():
    points, labels, test_points, _ = make_dataset(100_000, 20)
    timestamps = []
    model = ShadowedBallClassifier().fit(points, labels, progress=lambda _: timestamps.append(time.perf_counter()))
    embeddings, held_out = model.embed(points), (model.held_out_, model.held_out_truth_, 0)
    search_seconds = measure_seconds(lambda: nearest(model.embed(test_points[:1]), embeddings), repeats=5)
    metrics = {
        "longest wait for Cancel, s": np.diff(timestamps).max(),
        "stored arrays, MB": sum(array.nbytes for array in model.predictor_.to_arrays().values()) / 1e6,
        "explain one case, ms": 1e3 * measure_seconds(model.explain, test_points[:1], repeats=5),
        "find similar cases, ms": 1e3 * search_seconds,
        "set the review share, ms": 1e3 * measure_seconds(operating_point, Policy(0.2), *held_out, repeats=5),
        "peak memory in training, MB": get_peak_megabytes(),
    }
    model.assess(np.tile(test_points, (10, 1)))
    return metrics | {"and after scoring a million rows, MB": get_peak_megabytes()}


def get_peak_megabytes():
    """Return the peak resident memory of the process in MB, or NaN outside Linux."""
    status = Path("/proc/self/status")
    return int(status.read_text().split("VmHWM:")[1].split()[0]) / 1e3 if status.exists() else np.nan
