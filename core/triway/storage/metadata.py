"""The record fields that are stored as JSON. Adding a field with a default needs no migration."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from triway.tables import ColumnType, ReadOptions, SavedReadOptions
from triway.tables.options import merge_mappings
from triway.triage.disparities import OutcomeGap
from triway.triage.drift import Drift
from triway.triage.operating import OperatingPoint
from triway.triage.policy import Policy
from triway.triage.profiles import ColumnProfile
from triway.triage.safeguards import RedFlag, UnitConversion
from triway.triage.setup import TriageSetup
from triway.triage.subgroups import Grouping
from triway.triage.validation import ValidationResults


@dataclass(frozen=True)
class TableLayout:
    """The structure of an imported table, and the options that it was read with."""

    first_row_id: int
    row_count: int
    excluded_row_count: int
    sheet: str | None
    id_column: str | None
    name_column: str | None
    column_letters: dict[str, str]
    column_types: dict[str, ColumnType]
    percent_columns: tuple[str, ...]
    missing_codes: tuple[str, ...]
    saved_options: SavedReadOptions = field(default_factory=SavedReadOptions)

    def merge_read_options(
        self, options: ReadOptions | None, column_types: Mapping[str, ColumnType], later: Iterable[TableLayout] = ()
    ) -> ReadOptions:
        """Return the options for a new table: explicit `options`, then the value mappings of `later`, then these."""
        mappings = merge_mappings(*(layout.saved_options.mappings for layout in (self, *later)))
        options = options or ReadOptions()
        return replace(
            options,
            kinds={**column_types, **options.kinds},
            missing=(*self.missing_codes, *options.missing),
            saved=replace(self.saved_options, mappings=mappings),
        )


@dataclass(frozen=True)
class ValidationRates:
    """A model's rates on `case_count` held-out cases."""

    case_count: int
    miss_rate: float
    false_alarm_rate: float
    review_rate: float
    automatic_error_rate: float

    @classmethod
    def from_results(cls, results: ValidationResults) -> ValidationRates:
        rates = (results.worst_miss_rate.share, results.false_alarm_rate.share, results.review_rate.share)
        return cls(len(results.true_class), *(*rates, results.compute_measures().automatic_error))


@dataclass(frozen=True)
class ModelMetadata:
    setup: TriageSetup
    layout: TableLayout
    """The layout of the training table."""
    columns: tuple[str, ...]
    classes: tuple[str, ...]
    class_counts: tuple[int, ...]
    reviewed_case_count: int
    """The number of training labels that are reviewers' decisions."""
    profiles: dict[str, ColumnProfile]
    importance: dict[str, float]
    flagged_columns: tuple[str, ...]
    """The features that were used although the column checks flagged them."""
    comparison: dict[int, ValidationRates] = field(default_factory=dict)
    """Rates by version number, for the version that was active at training and for this one."""
    stress_test: dict[float, ValidationRates] = field(default_factory=dict)
    """Rates by the fraction of training labels that were corrupted."""
    is_exported: bool = False
    true_outcome_count: int = 0
    """The number of training labels that are true outcomes recorded after a batch."""
    groupings: tuple[Grouping, ...] = ()
    """The subgroups in which the miss bound can be tightened, in the order of `Validation.subgroup_codes`."""
    proxies: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """Maps a feature to the protected characteristics that it is strongly associated with."""
    outcome_gaps: tuple[OutcomeGap, ...] = ()


@dataclass(frozen=True)
class BatchMetadata:
    policy: Policy
    operating_point: OperatingPoint | None
    headers: dict[str, str]
    """Maps each training column that the batch has to its header in the batch."""
    missing_columns: tuple[str, ...]
    drift: tuple[Drift, ...]
    unseen_columns: tuple[str, ...]
    shifted_columns: tuple[str, ...] = ()
    """The columns whose drift holds the batch, unless `is_accepted`."""
    is_accepted: bool = False
    conversions: dict[str, UnitConversion] = field(default_factory=dict)
    red_flags: tuple[RedFlag, ...] = ()
    reused_id_count: int = 0
    """The number of its external IDs that other cases already had."""
    unknown_outcome_count: int = 0
    """The number of cells in its outcome column that match no class."""
