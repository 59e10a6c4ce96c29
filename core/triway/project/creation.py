"""Creating a project from a table. The window, the commands and the samples all come through here."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

from triway.common.progress import Progress, ignore_progress
from triway.project.project import Project, create_empty_project
from triway.project.selection.entrants import copy_settings, import_candidates
from triway.project.selection.snapshot import SelectionSnapshot
from triway.project.state import Snapshot
from triway.schema import ProjectType, TableSchema
from triway.storage.records import TriageSettings
from triway.tables import Table
from triway.triage.setup import TriageSetup


@contextmanager
def create_project[S: Snapshot](
    snapshot_type: type[S],
    path: Path,
    table: Table,
    schema: TableSchema,
    *,
    template: SelectionSnapshot | None = None,
    password: str = "",
    user: str = "",
    progress: Progress = ignore_progress,
) -> Iterator[Project[S]]:
    """Create a project at `path` from `table` and its `schema`, and yield it. It is saved only if the block succeeds.

    A selection copies the settings of `template`.
    """
    with create_empty_project(snapshot_type, path, user) as project:
        if snapshot_type.project_type is ProjectType.SELECTION:
            import_candidates(selection := cast(Project[Any], project), table, schema, progress)
            if template:
                copy_settings(selection, template)
        else:
            project.import_table(table, schema.id_column, schema.name_columns, progress)
            project.put_records(TriageSettings(0, TriageSetup.from_schema(schema)))
        yield project
        if password:
            project.set_password(password)
