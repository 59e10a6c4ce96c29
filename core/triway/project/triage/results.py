"""Model versions and the batches that they decided. Results are loaded from storage, never recomputed."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from triway.common.arrays import ArrayMap, BoolArray, FloatArray, IndexArray
from triway.project.imported_table import ImportedTable
from triway.storage.metadata import BatchMetadata
from triway.storage.records import StoredBatch, StoredModel
from triway.tables import ColumnType
from triway.triage.assessment import CodeArray
from triway.triage.operating import OperatingPoint
from triway.triage.policy import ReferralRule
from triway.triage.safeguards import UnitConversion
from triway.triage.subgroups import encode_subgroups
from triway.triage.validation import Validation
lazy from triway.triage.predictor import Predictor


class _StoredArrays:
    """The base of a dataclass of arrays. `STORED_KEYS` maps each field to its key in a project file."""

    STORED_KEYS: ClassVar[Mapping[str, str]]

    def to_arrays(self) -> ArrayMap:
        return {self.STORED_KEYS[name]: array for name, array in vars(self).items()}

    @classmethod
    def from_arrays(cls, arrays: ArrayMap) -> Self:
        if unknown := sorted(arrays.keys() - cls.STORED_KEYS.values()):
            raise ValueError(f"Stored {cls.__name__} have unknown keys: {unknown}")
        return cls(**{name: arrays[key] for name, key in cls.STORED_KEYS.items()})


@dataclass(frozen=True, eq=False)
class TrainingRows(_StoredArrays):
    """The rows that a version was trained on. Empty in an exported model."""

    row_ids: IndexArray
    true_class: IndexArray
    is_representative: BoolArray
    """Whether the row is from an unbiased sample of incoming cases, and so may be in a test fold."""
    suspect_indices: IndexArray
    """The indices of the rows whose label is probably wrong, most suspect first."""

    STORED_KEYS = frozendict(
        row_ids="people", true_class="truth", is_representative="representative", suspect_indices="suspects"
    )


@dataclass(frozen=True, eq=False)
class BatchResults(_StoredArrays):
    """The result for each row of a batch."""

    case_id: IndexArray
    """The ID of the case's first row."""
    revision_id: IndexArray
    """The ID of the case's first row with these values, or of the later row on which a red flag reopened it."""
    predicted_class: IndexArray
    probability: FloatArray
    """The probability of `predicted_class`."""
    risk: FloatArray
    """The probability of the outcome that must not be missed."""
    reason: np.ndarray
    """`Reason` codes."""
    referred: BoolArray
    would_refer: BoolArray
    """The value of `referred` if the model were allowed to decide."""
    random_check: BoolArray
    priority: FloatArray
    """The sort key in the review queue, highest first."""
    unseen: BoolArray
    """Of shape (rows, `BatchMetadata.unseen_columns`): the categories that few or no past cases had."""

    STORED_KEYS = frozendict(
        case_id="case",
        revision_id="revision",
        predicted_class="guess",
        probability="chance",
        risk="risk",
        reason="reason",
        referred="referred",
        would_refer="would_refer",
        random_check="checked",
        priority="priority",
        unseen="unseen",
    )

    def to_columns(self) -> dict[str, np.ndarray]:
        """Return the one-dimensional arrays by field name."""
        return {name: array for name, array in vars(self).items() if array.ndim == 1}


class ModelVersion:
    """A trained model with its metadata, training labels and validation results."""

    def __init__(self, stored: StoredModel) -> None:
        self.stored = stored
        self.number, self.metadata = stored.version, stored.metadata
        self.columns = list(self.metadata.columns)

    @cached_property
    def model(self) -> Predictor:
        return Predictor.from_arrays(self.stored.predictor)

    @cached_property
    def validation(self) -> Validation:
        return Validation.from_arrays(self.stored.validation)

    @cached_property
    def training(self) -> TrainingRows:
        return TrainingRows.from_arrays(self.stored.training)

    @property
    def held_out_ids(self) -> pd.Index:
        """The row ID of each case in `validation`."""
        return pd.Index(self.training.row_ids[self.validation.rows])

    def strip_extremes(self) -> StoredModel:
        """Return the stored model without the column minima and maxima of format 1, which are individuals' values."""
        return self.stored._replace(predictor=self.model.without_extremes().to_arrays())

    def get_operating_point(self, rule: ReferralRule) -> OperatingPoint:
        return self.validation.compute_final_point(rule)

    def encode_subgroups(self, frame: pd.DataFrame) -> CodeArray:
        return encode_subgroups(self.metadata.groupings, frame)


@dataclass(frozen=True, eq=False)
class Batch:
    """An imported table of new cases with its stored results. `version` is None if it was run without a model."""

    number: int
    version: ModelVersion | None
    stored: StoredBatch
    table: ImportedTable

    @property
    def metadata(self) -> BatchMetadata:
        return self.stored.metadata

    @property
    def is_held(self) -> bool:
        return bool(self.metadata.shifted_columns) and not self.metadata.is_accepted

    @cached_property
    def arrays(self) -> BatchResults:
        return BatchResults.from_arrays(self.stored.results)

    @cached_property
    def results(self) -> pd.DataFrame:
        return pd.DataFrame(self.arrays.to_columns(), self.table.rows.index)

    @cached_property
    def unseen_mask(self) -> pd.DataFrame:
        """A (row ID, column) mask of the categories that few or no past cases had."""
        return pd.DataFrame(self.arrays.unseen, self.results.index, list(self.metadata.unseen_columns))

    @property
    def title(self) -> str:
        return f"Batch {self.number}: {self.table.name}"

    @cached_property
    def frame(self) -> pd.DataFrame:
        """The batch's values, under the past cases' column names and in their units."""
        return apply_conversions(align_columns(self.table, self.metadata.headers), self.metadata.conversions)


def align_columns(table: ImportedTable, headers: Mapping[str, str]) -> pd.DataFrame:
    """Return the columns of `table`, including its ID and name, renamed from the values of `headers` to its keys."""
    columns = dict(table.frame.items())
    for header, values in table.identities.mask(table.rows["erased"], axis="index").items():
        is_numeric = table.layout.column_types.get(str(header)) is ColumnType.NUMBER  # A patient number may be its ID.
        columns[header] = pd.to_numeric(values, errors="coerce").astype(float) if is_numeric else values
    return pd.DataFrame({name: columns[header] for name, header in headers.items()}, table.frame.index, copy=False)


def apply_conversions(frame: pd.DataFrame, conversions: Mapping[str, UnitConversion]) -> pd.DataFrame:
    result = frame.copy(deep=False)
    for name, conversion in conversions.items():
        result[name] = conversion.convert_values(frame[name])
    return result


def load_versions(models: Mapping[int, StoredModel]) -> dict[int, ModelVersion]:
    return {number: ModelVersion(stored) for number, stored in models.items()}


def load_batches(
    stored: Mapping[int, StoredBatch], tables: Mapping[int, ImportedTable], versions: Mapping[int, ModelVersion]
) -> list[Batch]:
    return [
        Batch(number, versions[record.version] if record.version else None, record, tables[record.source_id])
        for number, record in enumerate(stored.values(), 1)
    ]
