"""Kill a writer process at random times and verify its projects: `python -m tests.benchmarks.kills [KILL_COUNT]`."""

import json
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from tests.tables import (
    create_selection_project,
    create_triage_project,
    enter_scores,
    make_applicants,
    make_patients,
    run_batch,
    run_round,
)

from triway import InputError
from triway.project.opening import open_project
from triway.project.selection import erasure
from triway.project.selection.rounds.verification import verify_rounds
from triway.project.selection.scores.store import Score
from triway.project.triage.models import learning, lifecycle
from triway.project.triage.reviews import reviewing
from triway.selection import Decision
from triway.storage.database import read_salt, transaction
from triway.storage.keys import EncryptionKey

MAX_LIFETIME_SECONDS = {"selection": 0.6, "triage": 2.5, "migration": 0.6}
PASSWORD = "a long password"
FORMAT_1_PATH = Path(__file__).parents[1] / "fixtures" / "format-1/selection.triway"


def count_rows(project):
    records = project.state.records
    return {
        "audit_log": len(records.audit_log),
        "scores": len(records.scores),
        "reviews": len(records.reviews),
        "models": len(records.models),
        "batches": len(records.batches),
    }


def run_selection_actions(path, protect):
    """Run a selection at `path`, yielding (action name, project) before each action."""
    yield "import", None
    with create_selection_project(path, make_applicants(3000), places=10) as project:
        yield from protect(project)
        while not project.state.is_finished:
            yield "round", project
            run_round(project)
            for candidate_id in project.state.get_candidates_by_decision(Decision.DEFERRED)[:10]:
                yield "edit", project
                enter_scores(project, [Score(candidate_id, "Test", 50 + candidate_id / 100)])
        yield "erasure", project
        erasure.erase_candidate(project, 0)


def run_triage_actions(path, protect):
    yield "import", None
    with create_triage_project(path, make_patients(120), should_train=False) as project:
        yield from protect(project)
        yield "training", project
        with project.transaction():
            lifecycle.activate_version(project, learning.train_version(project).number)
        yield "import", project
        for row_id in run_batch(project, make_patients(200, seed=1)).results.index:
            yield "review", project
            reviewing.decide_case(project, row_id, "Ill", "A note")


def run_migration_actions(path, protect):
    shutil.copy(FORMAT_1_PATH, temporary_path := path.with_suffix(".copying"))
    with open_project(temporary_path.rename(path)) as project:
        yield "migration", project
        yield from protect(project)
        erasure.erase_candidate(project, 0)


def protect_project(project):
    yield "protection", project
    project.set_password(PASSWORD)


def run_worker(directory, scenario, is_protected):
    """Run `scenario` in a loop until killed. Each printed line acknowledges all earlier actions."""
    run_actions = {
        "selection": run_selection_actions,
        "triage": run_triage_actions,
        "migration": run_migration_actions,
    }[scenario]
    protect = protect_project if is_protected else lambda _: ()
    for _ in run_actions(directory / "warm-up.triway", protect):
        pass
    for index in count():
        for action, project in run_actions(path := directory / f"{index}.triway", protect):
            print(json.dumps([action, str(path), project and count_rows(project)]), flush=True)


@dataclass
class KillReport:
    kills_by_action: Counter = field(default_factory=Counter)
    faults: list = field(default_factory=list)


def find_faults(path, acknowledged_counts):
    """Return the faults of the project at `path`, including tables with fewer rows than `acknowledged_counts`."""
    try:
        with open_project(path, password=PASSWORD) as project:
            actual_counts = count_rows(project)
            differences = verify_rounds(project.state) if project.state.project_type == "selection" else []
            differences += [project.read_only_reason] if project.read_only_reason else []
            key = EncryptionKey.from_recovery_key(project.recovery_key, read_salt(path))
            with transaction(path, key, writing=False) as connection:
                differences += [text for (text,) in connection.execute("PRAGMA integrity_check") if text != "ok"]
    except InputError as error:
        return [str(error)]
    return differences + [
        f"{table} lost rows" for table, row_count in acknowledged_counts.items() if actual_counts[table] < row_count
    ]


def run_kill_trials(directory, kill_count, seed=0):
    rng, report = random.Random(seed), KillReport()
    for trial in range(kill_count):
        scenario, trial_directory = ("selection", "migration", "triage")[trial % 3], directory / str(trial)
        trial_directory.mkdir()
        call = f"{run_worker.__name__}(Path({str(trial_directory)!r}), {scenario!r}, {trial % 2})"
        command = [sys.executable, "-c", f"from {__spec__.name} import *; {call}"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=Path(__file__).parents[2]) as process:
            first_line = process.stdout.readline()
            time.sleep(rng.uniform(0, MAX_LIFETIME_SECONDS[scenario] * (1 + trial % 2)))
            process.kill()
            lines = [json.loads(line) for line in [first_line, *process.stdout] if line.endswith("\n")]
        report.kills_by_action[lines[-1][0]] += 1
        acknowledged = {Path(path): row_counts for _, path, row_counts in lines if row_counts}
        for path in {*acknowledged, *trial_directory.glob("*.triway")}:
            report.faults += [
                f"kill {trial}, {path.name}: {fault}" for fault in find_faults(path, acknowledged.get(path, {}))
            ]
    return report


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        result = run_kill_trials(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 200)
    print(f"Killed during: {dict(result.kills_by_action)}. Faults: {len(result.faults)}.", *result.faults, sep="\n")
    sys.exit(bool(result.faults))
