"""Made-up inputs, timers and memory measurements. Memory is read from Linux's /proc."""

import re
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd


def make_table(row_count, seed=0):
    """Return `row_count` made-up rows with 20 columns: ID, name, group, 16 measurements and outcome."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(row_count, 16)) + rng.normal(size=(row_count, 1))
    signal = values[:, 0] - values[:, 1] + values[:, 2] * values[:, 3] / 2 + rng.normal(size=row_count) / 2
    names = ["".join(letters).title() for letters in rng.choice(list("abdeiklmnorstu"), (min(row_count, 50_000), 7))]
    identity = {
        "ID": [f"R{seed}-{row:07}" for row in rng.permutation(row_count)],
        "Name": rng.choice(names, row_count),
        "Gender": rng.choice(["F", "M"], row_count),
    }
    scores = {f"Score {index + 1}": (50 + 10 * column).clip(0).round(1) for index, column in enumerate(values.T)}
    return pd.DataFrame(identity | scores | {"Outcome": np.where(signal > 1.5, "Yes", "No")})


def write_inputs(directory, row_count):
    directory.mkdir()
    (table := make_table(row_count)).to_csv(directory / "table.csv", index=False)
    make_table(row_count, 1).assign(ID=table["ID"]).drop(columns="Outcome").to_csv(directory / "new.csv", index=False)
    write_reviews(table, directory / "reviews.csv")
    return directory


def write_reviews(table, path):
    """Write two reviews on three criteria for each row of `table`, with one assessor per 50 rows and at most 200."""
    rng, assessor_count = np.random.default_rng(0), int(np.clip(len(table) // 50, 4, 200))
    first_ids = rng.integers(assessor_count, size=len(table))
    second_ids = (first_ids + rng.integers(1, assessor_count, len(table))) % assessor_count
    assessor_ids = np.concatenate([first_ids, second_ids])
    reviews = pd.concat([table[["ID", "Name", "Score 1", "Score 2", "Score 3"]]] * 2, ignore_index=True)
    noise = rng.normal(0, 5, assessor_count)[assessor_ids, None] + rng.normal(0, 5, (len(assessor_ids), 3))
    reviews.iloc[:, 2:] = (reviews.iloc[:, 2:] + noise).clip(0).round(1)
    reviews.assign(Assessor=[f"Assessor {assessor_id}" for assessor_id in assessor_ids]).to_csv(path, index=False)


def precompile_modules():
    window_modules = "triway_desktop.shell.app", "triway_desktop.shell.jobs"
    for module in (*window_modules, "triway.charts.render", "triway.triage.training"):
        import_module(module)


def run_in_subprocess(function, *args):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


class Timings(dict):
    @contextmanager
    def measure(self, name):
        start = time.perf_counter()
        yield
        self[name] = time.perf_counter() - start


def read_memory_gb(field="VmHWM"):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1e6


def measure_time_and_memory(function):
    """Call `function`, and return the elapsed seconds and the increase in peak memory in GB."""
    Path("/proc/self/clear_refs").write_text("5")  # Resets this process's peak resident set size.
    baseline_gb, start = read_memory_gb("VmRSS"), time.perf_counter()
    function()
    return time.perf_counter() - start, read_memory_gb() - baseline_gb
