"""An immutable snapshot of a project, which any thread may read during a transaction."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, Self, cast

import pandas as pd

from triway.project.imported_table import ImportedTable, build_imported_tables
from triway.schema import ProjectType
from triway.storage.records import ProjectMetadata, Records


class Snapshot(ABC):
    project_type: ClassVar[ProjectType]

    def __init__(self, title: str, records: Records) -> None:
        self.title = title
        self.records = records
        self._cache: dict[object, tuple[tuple[object, ...], object]] = {}

    def with_records(self, records: Records) -> Self:
        """Return a snapshot of `records` that starts with a copy of this one's cache."""
        snapshot = type(self)(self.title, records)
        snapshot._cache = self._cache.copy()
        return snapshot

    def get_or_compute[T](self, compute: Callable[..., T], *inputs: Any) -> T:
        """Return `compute(*inputs)`, cached across snapshots for as long as `inputs` are the identical objects."""
        cached = self._cache.get(compute)
        if cached is None or list(map(id, cached[0])) != list(map(id, inputs)):
            cached = self._cache[compute] = inputs, compute(*inputs)
        return cast(T, cached[1])

    @abstractmethod
    def warm_cache(self) -> None:
        """Precompute the values that displaying the project needs."""

    @abstractmethod
    def get_labels(self, row_ids: pd.Index) -> pd.Series[str]:
        """Return the label of each of `row_ids`, for the screen and for exports."""

    @property
    def metadata(self) -> ProjectMetadata:
        return self.records.project[1]

    @property
    def imported_tables(self) -> dict[int, ImportedTable]:
        """The imported tables by source ID. Another source, such as a score sheet, does not invalidate them."""
        files = [self.records.sources[source_id] for source_id in self.records.imports]
        return self.get_or_compute(build_imported_tables, self.records.imports, self.records.columns, *files)

    @property
    def table(self) -> ImportedTable:
        """The table that the project was created from."""
        return next(iter(self.imported_tables.values()))
