"""The bundled sample projects."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from triway.common.files import PROJECT_SUFFIX, find_unused_path
from triway.project.creation import create_project
from triway.project.project import Project
from triway.project.selection import settings
from triway.project.selection.assessors import panel
from triway.project.selection.defaults import infer_rating_levels
from triway.project.selection.snapshot import SelectionProject, SelectionSnapshot
from triway.project.state import Snapshot
from triway.project.triage.models import lifecycle
from triway.project.triage.snapshot import TriageProject, TriageSnapshot
from triway.selection import Criterion
from triway.selection.rules import Reserve
from triway.tables import open_source
from triway.tables.inference import infer_schema
from triway.triage.setup import Setting
from triway_resources import SAMPLE_DIRECTORY

PROPOSALS_FILE = "made-up proposals.csv"
CREDIT = (
    "A sample, to try Triway. Data: Breast Cancer Wisconsin (Diagnostic), by Wolberg, Street and Mangasarian, "
    "UCI Machine Learning Repository, CC BY 4.0."
)
OUTCOME_FILES = {
    "Wisconsin new cases.csv": "Wisconsin outcomes.csv",
    "made-up second month.csv": "made-up second month's outcomes.csv",
}
"""Maps each batch file of the triage sample to its file of true outcomes."""


@contextmanager
def _create_sample[S: Snapshot](
    snapshot_type: type[S], file_name: str, directory: Path, title: str, user: str
) -> Iterator[Project[S]]:
    table = open_source(SAMPLE_DIRECTORY / file_name).read()
    path, schema = (
        find_unused_path(directory, title, PROJECT_SUFFIX),
        infer_schema(table.frame, snapshot_type.project_type),
    )
    with create_project(snapshot_type, path, table, schema, user=user) as project:
        yield project
        project.put_records(project.state.metadata._replace(is_sample=True))


def create_selection_sample(directory: Path, user: str = "") -> SelectionProject:
    with _create_sample(SelectionSnapshot, "made-up applicants.csv", directory, "Made-up applicants", user) as project:
        criteria = (
            Criterion("Years of experience", weight=0.5),
            Criterion("Reference", weight=0.5, levels=infer_rating_levels(project.state.table.frame["Reference"])[1]),
            *(
                Criterion(name, low=0, high=high)
                for name, high in (("Written test", 100), ("Work sample", 10), ("Interview", 20))
            ),
        )
        settings.update_setup(project, project.state.setup.with_rules(places=12, criteria=criteria))
    return project


def create_grant_sample(directory: Path, user: str = "") -> SelectionProject:
    with _create_sample(SelectionSnapshot, PROPOSALS_FILE, directory, "Made-up grant call", user) as project:
        setup = project.state.setup.with_rules(
            places=None,
            budget=900_000,
            cost="Amount requested",
            reserves=(Reserve("Early career", "Yes", 3),),
            criteria=tuple(Criterion(name, low=1, high=10) for name in ("Quality", "Impact", "Feasibility")),
            rounds=2,
        )
        settings.update_setup(
            project, replace(setup, visible_columns=("Title",), waitlist_size=3, title="the made-up grant call")
        )
        panel.set_assessors(project, {f"Reviewer {letter}": None for letter in "ABCDEF"})
    return project


def create_triage_sample(directory: Path, user: str = "") -> TriageProject:
    with _create_sample(TriageSnapshot, "Wisconsin past cases.csv", directory, "Biopsy sample", user) as project:
        setup = project.state.setup.with_setting(Setting.CLINICAL)
        features = tuple(setup.features)
        lifecycle.update_setup(
            project, replace(setup, must_not_miss="Malignant", known_on_arrival=features, intended_use=CREDIT)
        )
    return project


def get_next_sample_tables(state: Snapshot) -> list[Path]:
    """Return the next input of a sample project: a round's scores, or a batch. Return [] for any other project."""
    if isinstance(state, SelectionSnapshot):
        file_type = "reviews" if state.table.name == PROPOSALS_FILE else "scores"
        path = SAMPLE_DIRECTORY / f"made-up {file_type} for round {state.current_round_number}.csv"
        return [path] if state.metadata.is_sample and path.exists() else []
    return _find_unimported(state, OUTCOME_FILES)[:1]


def get_next_sample_outcomes(state: Snapshot) -> list[Path]:
    """Return the next file of true outcomes for a batch that the triage sample has run, or []."""
    pending_batches = _find_unimported(state, OUTCOME_FILES)
    names = [name for batch_file, name in OUTCOME_FILES.items() if SAMPLE_DIRECTORY / batch_file not in pending_batches]
    return _find_unimported(state, names)[:1]


def _find_unimported(state: Snapshot, names: Iterable[str]) -> list[Path]:
    imported_names = {file.name for file in state.records.sources.values()}
    return [SAMPLE_DIRECTORY / name for name in names if state.metadata.is_sample and name not in imported_names]
