"""Time opening and saving with and without documents: `python -m tests.benchmarks.documents`."""

import random
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
from tests.tables import create_selection_project, make_applicants

from triway.project.opening import open_project
from triway.storage.events import Event

CANDIDATE_COUNT = 400
REPEAT_COUNT = 30


def create_project_with_documents(path, megabytes, password):
    with create_selection_project(path, make_applicants(CANDIDATE_COUNT)) as project, project.transaction():
        for row_id in range(CANDIDATE_COUNT if megabytes else 0):
            content = random.Random(row_id).randbytes(megabytes * 10**6 // CANDIDATE_COUNT)
            project.put_document(row_id, f"CV {row_id}.pdf", content)
        if password:
            project.set_password(password)
        project.log_event(Event.SETTINGS_COPIED)


def measure_durations(paths, password):
    """Return the median milliseconds of each operation by project. Interleaving evens out the noise."""
    durations = []

    @contextmanager
    def measure(path, operation):
        start = time.perf_counter()
        yield
        durations.append((path.stem, operation, 1000 * (time.perf_counter() - start)))

    for path in paths * REPEAT_COUNT:
        with measure(path, "open"):
            project = open_project(path, password=password)
        with project:
            for operation in ("save and back up", "save"):  # The first save after opening also writes a backup.
                with measure(path, operation), project.transaction():
                    project.log_event(Event.SETTINGS_COPIED)
    return pd.DataFrame(durations, columns=["size", "operation", "ms"]).pivot_table("ms", "size", "operation", "median")


if __name__ == "__main__":
    for password in ("", "a long password"):
        with tempfile.TemporaryDirectory() as directory:
            paths = {size: Path(directory) / f"{size} MB.triway" for size in (0, 1, 200)}
            for megabytes, path in paths.items():
                create_project_with_documents(path, megabytes, password)
            print(f"Protected: {bool(password)}", measure_durations([*paths.values()], password).round(1), sep="\n")
