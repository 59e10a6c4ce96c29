"""Benchmarks of selection and triage through the API and the command line."""

import os
import resource
import subprocess
import sys

from tests.benchmarks.speed.harness import Timings, make_table, read_memory_gb

import triway

MAX_LETTER_COUNT = 2000


def benchmark_api(directory):
    timings, sample = Timings(), make_table(200).iloc[:, 2:]
    triway.ShadowedBallClassifier().fit(sample.iloc[:, :-1], sample["Outcome"]).refer(sample.iloc[:, :-1])
    read_table, select = triway.read_table, triway.select
    with timings.measure("read_table"):
        table = read_table(directory / "table.csv").set_index("ID")
    scores, features = table.select_dtypes("number"), table.drop(columns=["Name", "Outcome"])
    with timings.measure("select"):
        state = select(scores, len(scores) // 10)
    with timings.measure("list the deferred"):
        deferred = state.deferred
    new_scores = scores.loc[deferred] + 1
    with timings.measure("advance"):
        state.advance(new_scores)
    with timings.measure("select, published"):
        select(scores, len(scores) // 10, "published")
    with timings.measure("fit"):
        model = triway.ShadowedBallClassifier().fit(features, table["Outcome"])
    with timings.measure("refer"):
        model.refer(features)
    return timings | {"peak GB": read_memory_gb()}


def build_commands(row_count, protect_flag=""):
    options = f"--places {row_count // 10} {protect_flag}"
    training_options = f"--outcome Outcome --must-not-miss Yes {protect_flag}"
    has_letters = row_count <= MAX_LETTER_COUNT and not protect_flag
    return {
        "select start": f"select start table.csv --project s.triway {options} --rounds 2 --json",
        "select next": "select next s.triway new.csv --json",
        "verify": "verify s.triway",
        "report, selection": "report s.triway s.xlsx",
        **({"letters": "select letters s.triway letters"} if has_letters else {}),
        "erase the unsuccessful": "erase s.triway --unsuccessful",
        "pool a panel's reviews": f"select start reviews.csv --project p.triway {options} --assessor Assessor --json",
        "deal": "select deal p.triway",
        "triage train": f"triage train table.csv --project t.triway {training_options}",
        "triage run": "triage run t.triway new.csv --json",
        "triage outcomes": "triage outcomes t.triway table.csv --json",
        "report, triage": "report t.triway t.xlsx",
        "erase old cases": "erase t.triway --before 2999-01-01",
    }


def benchmark_cli(directory, protect_flag=""):
    timings = Timings()
    for project in directory.glob("?.triway"):
        project.unlink()
    for name, command in build_commands(int(directory.name), protect_flag).items():
        with timings.measure(name):
            subprocess.run(
                [sys.executable, "-m", "triway_launcher", *command.split()],
                cwd=directory,
                env=os.environ | {"TRIWAY_PASSWORD": "a long password"},
                check=True,
                capture_output=True,
            )
    return timings | {"peak GB": resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6}


def benchmark_protected_cli(directory):
    """Run `benchmark_cli` on protected projects, where every command derives the key again."""
    return benchmark_cli(directory, "--protect")
