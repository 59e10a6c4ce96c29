"""Triage under its defaults: `python -m tests.benchmarks.service DIRECTORY [PART ...]`."""

import argparse
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.stats import binomtest
from sklearn.model_selection import StratifiedKFold, train_test_split
from tests.benchmarks.classifier.datasets import REAL_DATASETS, load_dataset
from tests.benchmarks.classifier.trials import print_table
from tests.tables import create_triage_project, make_patients, run_batch, to_source

from triway import ShadowedBallClassifier
from triway.project.opening import open_project
from triway.project.triage.batches import matching, processing
from triway.project.triage.batches.drift_check import is_important, measure_column_drift
from triway.project.triage.normalization import normalize_features
from triway.project.triage.reviews import reviewing
from triway.schema import ColumnRole
from triway.storage.metadata import ModelMetadata
from triway.storage.records import ReviewStage
from triway.tables import ReadOptions
from triway.triage.monitoring import estimate_decided_share, exceeds_cusum_threshold
from triway.triage.operating import operating_point
from triway.triage.policy import Policy
from triway.triage.profiles import build_profile
from triway.triage.setup import Setting, TriageSetup
from triway.views.triage.attention import collect_notices
from triway.views.triage.batches import build_flow_table
from triway.views.triage.cases import build_case_table

# The index of the class that must not be missed, for data sets where it is not the rarest.
CRITICAL_CLASSES = {"chronic_kidney": 0, "indian_liver": 0}
EMPLOYMENT_DATASETS = ("adult", "campus_placement", "ibm_attrition")
MAX_ROW_COUNT = 5_000
BATCH_SIZE, SAMPLE_COUNT = 100, 20


def _load_datasets(data_directory):
    for name in REAL_DATASETS:
        table, true_class = load_dataset(data_directory, name)
        yield name, table[:MAX_ROW_COUNT], true_class[:MAX_ROW_COUNT]


def measure_miss_rates(data_directory):
    """Run 5-fold cross-validation twice. Each model sets its own thresholds without seeing its test fold."""
    rows = {}
    for name, table, true_class in _load_datasets(data_directory):
        critical_class, parts = CRITICAL_CLASSES.get(name, int(np.bincount(true_class).argmin())), []
        for seed in range(2):
            for train, test in StratifiedKFold(5, shuffle=True, random_state=seed).split(table, true_class):
                model = ShadowedBallClassifier().fit(table.iloc[train], true_class[train])
                tuning = model.held_out_, model.held_out_truth_, critical_class
                assessment = model.assess(table.iloc[test])
                points = {
                    "unasked": model.operating_point_,
                    "named": operating_point(Policy(), *tuning),
                    "doubt alone": operating_point(Policy(miss_bound=None), *tuning),
                }
                for rule, point in points.items():
                    verdicts = point.decide(assessment)
                    is_wrong = ~verdicts.is_referred & (verdicts.predicted_class != true_class[test])
                    columns = {"true_class": true_class[test], "wrong": is_wrong, "referred": verdicts.is_referred}
                    parts.append(pd.DataFrame(columns).assign(rule=rule))
        cases, positive_count = pd.concat(parts), int((true_class == critical_class).sum())
        row = rows[name] = {"true cases": positive_count}
        for rule, group in cases.groupby("rule", sort=False):
            miss_rates = group.groupby("true_class")["wrong"].mean()
            row[f"{rule}: missed"] = 100 * miss_rates[critical_class]
            row[f"{rule}: load"] = 100 * group["referred"].mean()
            row |= {"unasked: worst outcome": 100 * miss_rates.max()} if rule == "unasked" else {}
        row["p, over 5%"] = binomtest(
            round(row["named: missed"] * positive_count / 100), positive_count, 0.05, "greater"
        ).pvalue
    table = pd.DataFrame(rows).T
    table.loc["mean"] = table.mean()
    print_table("True cases missed, and cases sent to review (%)", table)


def measure_project_miss_rates(data_directory):
    """Run 5-fold cross-validation through projects, which find the protected characteristics and bound subgroups."""
    rows = {}
    for name, table, true_class in _load_datasets(data_directory):
        critical_class = CRITICAL_CLASSES.get(name, int(np.bincount(true_class).argmin()))
        setting = Setting.EMPLOYMENT if name in EMPLOYMENT_DATASETS else Setting.CLINICAL
        cases = table.rename(columns=lambda header: f"x{header}" if header.isdecimal() else header)
        cases = cases.assign(ID=[f"C{index}" for index in range(len(cases))], Outcome=[f"c{c}" for c in true_class])
        is_referred, predicted_class = np.zeros(len(cases), bool), np.zeros(len(cases), int)
        for train, test in StratifiedKFold(5, shuffle=True, random_state=0).split(table, true_class):
            with TemporaryDirectory() as directory:
                setup = {
                    "setting": setting,
                    "must_not_miss": f"c{critical_class}",
                    "roles": {"Outcome": ColumnRole.OUTCOME},
                }
                path = create_triage_project(Path(directory) / "cases.triway", cases.iloc[train], **setup).path
                with open_project(path) as project:
                    source = to_source(cases.iloc[test].drop(columns="Outcome"))
                    batch = matching.read_batch(project.state, source, ReadOptions(allow_outliers=True))
                    results = processing.run_batch(project, batch, "ID").arrays
                    subgroup_count = len(project.state.setup.subgroups)
            is_referred[test], predicted_class[test] = results.would_refer, results.predicted_class
        is_missed = (~is_referred & (predicted_class != true_class))[true_class == critical_class]
        rows[name] = {"subgroups": subgroup_count, "missed": 100 * is_missed.mean(), "load": 100 * is_referred.mean()}
    table = pd.DataFrame(rows).T
    table.loc["mean"] = table.mean()
    print_table("True cases missed, and cases sent to review, in a project (%)", table)


def measure_hold_rates(data_directory):
    """Sample batches from held-out rows in five splits, both unchanged and with one continuous column rescaled."""
    rows = {}
    for name, table, true_class in _load_datasets(data_directory):
        is_held = {"ordinary": [], "x 2 or / 2": [], "x 10 or / 10": []}
        for seed in range(5):
            past, new, labels, _ = train_test_split(
                table, true_class, test_size=max(BATCH_SIZE, len(table) // 3), random_state=seed
            )
            past, new = (frame.astype(dict.fromkeys(frame.select_dtypes("number"), float)) for frame in (past, new))
            metadata, rng = _build_metadata(past, labels), np.random.default_rng(seed)
            continuous = [
                header
                for header in past.select_dtypes("number")
                if past[header].nunique() > 10 and metadata.importance[header] >= 0.05
            ]
            for sample_index in range(SAMPLE_COUNT):
                batch = new.sample(BATCH_SIZE, random_state=rng)
                is_held["ordinary"].append(_is_held(metadata, batch))
                for key, factor in (("x 2 or / 2", 2.0), ("x 10 or / 10", 10.0)) if continuous else ():
                    column = continuous[sample_index // 2 % len(continuous)]
                    is_held[key].append(_is_held(metadata, batch[[column]] * factor ** (-1) ** sample_index))
        rows[name] = {key: 100 * np.mean(flags) if flags else np.nan for key, flags in is_held.items()}
    table = pd.DataFrame(rows).T
    table.loc["mean"] = table.mean()
    print_table(f"Batches of {BATCH_SIZE} that are held (%)", table, 1)


def _build_metadata(past, labels):
    importance = dict(zip(past, ShadowedBallClassifier().fit(past, labels).column_importance_, strict=True))
    profiles = {
        name: build_profile(values, normalize_features(values.to_frame())[name], pd.Series(labels, past.index))
        for name, values in past.items()
    }
    return ModelMetadata(TriageSetup(), None, tuple(past), (), (), 0, profiles, importance, ())


def _is_held(metadata, batch):
    return any(
        measure_column_drift(metadata, values).is_shifted and is_important(metadata, values)
        for _, values in batch.items()
    )


def measure_stop_rates(_, year_count=400):
    """Simulate months of 150 cases, 60 cleared and the rest referred, against a target miss rate of 5%."""
    rng, rows = np.random.default_rng(0), {}
    is_cleared = np.arange(150) < 60
    for coverage in ("all", "reviewed and checked"):
        for positive_count in (25, 75):
            for rate in (0.05, 0.1, 0.15, 0.25):
                probability, stop_months = np.where(is_cleared, rate / 60, (1 - rate) / 90) * positive_count, []
                for _ in range(year_count):
                    months = []
                    for is_positive, draws in zip(
                        rng.random((12, 150)) < probability, rng.random((12, 150)), strict=True
                    ):
                        is_checked = is_cleared & (draws < 0.08)
                        is_known = is_checked | ~is_cleared | (coverage == "all")
                        months.append(
                            estimate_decided_share(
                                is_positive & is_known, is_known, is_cleared, ~is_cleared, is_checked, probability
                            )
                        )
                    is_stopped = exceeds_cusum_threshold(months, 0.05)
                    stop_months.append(
                        next(month for month in range(1, 13) if exceeds_cusum_threshold(months[:month], 0.05))
                        if is_stopped
                        else np.inf
                    )
                rows[coverage, positive_count, 100 * rate] = {
                    "stopped within a year, %": 100 * np.isfinite(stop_months).mean(),
                    "median months": np.median(stop_months),
                }
    print_table("The stop, by outcomes known, true cases a month and true miss rate", pd.DataFrame(rows).T, 1)


def measure_open_times(_):
    """Time opening a project with 150 made-up cases a month, all outcomes known and all referrals reviewed."""
    with TemporaryDirectory() as directory, create_triage_project(Path(directory) / "service.triway") as project:
        paths = {count: Path(directory) / f"{count}.triway" for count in (10, 100)}
        for month in range(1, 101):
            run_batch(project, make_patients(150, month))
            with project.transaction():
                state = project.state
                for row_id in reviewing.get_pending(state):
                    reviewing.store_decision(project, state, row_id, "Ill", "", ReviewStage.FIRST, "Reviewer")
            if month in paths:
                project.copy_to(paths[month])
        print_table(
            "Processor seconds, the least of five",
            pd.DataFrame({month_count: _time_opening(path) for month_count, path in paths.items()}).T,
        )


def _time_opening(path):
    def open_in_subprocess():
        code = f"import pathlib, triway.project.opening as o; o.open_project(pathlib.Path({str(path)!r})).close()"
        subprocess.run([sys.executable, "-c", code], check=True)

    def open_and_build_views():
        with open_project(path) as project:
            state = project.state
            return build_case_table(state, state.batches[-1]), build_flow_table(state), collect_notices(state)

    def measure_cpu_seconds(function):
        start = sum(os.times()[:4])
        function()
        return sum(os.times()[:4]) - start

    scenarios = {
        "start and open": open_in_subprocess,
        "open": lambda: open_project(path).close(),
        "and show": open_and_build_views,
    }
    return {name: min(measure_cpu_seconds(function) for _ in range(5)) for name, function in scenarios.items()}


BENCHMARKS = {
    "misses": measure_miss_rates,
    "projects": measure_project_miss_rates,
    "holds": measure_hold_rates,
    "stops": measure_stop_rates,
    "opening": measure_open_times,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path, help="the directory that contains real/")
    parser.add_argument("parts", nargs="*", choices=BENCHMARKS, help="all by default")
    arguments = parser.parse_args()
    for part in arguments.parts or BENCHMARKS:
        BENCHMARKS[part](arguments.data_directory)
