"""Classifier benchmarks: `python -m tests.benchmarks.classifier DATA_DIRECTORY [PART ...]`."""

import argparse
from pathlib import Path

from tests.benchmarks.classifier import ablation, comparison, paper, speed, text, trust

PARTS = {
    "comparison": comparison.run_benchmark,
    "ablation": ablation.run_benchmark,
    "paper": paper.run_benchmark,
    "text": text.run_benchmark,
    "trust": trust.run_benchmark,
    "speed": speed.run_benchmark,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path, help="holds classify/, real/ and text/")
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; all by default")
    parser.add_argument("--cache", type=Path, help="directory in which results are stored and reused")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"unknown parts: {', '.join(unknown)}")
    if arguments.cache:
        arguments.cache.mkdir(parents=True, exist_ok=True)
    for part in arguments.parts or PARTS:
        print(f"\n## {part}")
        PARTS[part](arguments.data_directory, arguments.cache)
