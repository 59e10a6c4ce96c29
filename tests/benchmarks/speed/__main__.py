"""Time every feature through the API, the command line and the window: `python -m tests.benchmarks.speed`."""

import argparse
import os
import tempfile
from pathlib import Path

import pandas as pd
from tests.benchmarks.speed import core, peers, window
from tests.benchmarks.speed.harness import precompile_modules, run_in_subprocess, write_inputs

BENCHMARKS = {
    "api": core.benchmark_api,
    "cli": core.benchmark_cli,
    "protected": core.benchmark_protected_cli,
    "window": window.benchmark_window,
}


def print_table(table):
    print(table.to_string(float_format="{:.3f}".format), end="\n\n", flush=True)


def run_benchmarks(names, row_counts, directory):
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed program starts from compiled modules.
    os.environ["PYTHONPYCACHEPREFIX"] = str(directory / "compiled")
    run_in_subprocess(precompile_modules)
    if "peers" in names:
        print_table(peers.compare_with_peers(directory))
    inputs = {count: run_in_subprocess(write_inputs, directory / str(count), count) for count in row_counts}
    for name in filter(BENCHMARKS.get, names):
        timings = pd.DataFrame({count: run_in_subprocess(BENCHMARKS[name], path) for count, path in inputs.items()})
        print_table(timings.rename_axis(f"{name}, seconds"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="*", default=[200, 2000, 100_000])
    parser.add_argument("--parts", nargs="+", choices=[*BENCHMARKS, "peers"], default=[*BENCHMARKS, "peers"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temp_directory:
        run_benchmarks(options.parts, options.rows, Path(temp_directory))
