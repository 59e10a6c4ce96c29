"""Settings of a triage project."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from typing import Self

import pandas as pd

from triway.common.errors import InputError
from triway.common.frames import map_distinct
from triway.common.number_format import format_invariant
from triway.common.text_format import format_list
from triway.schema import ColumnRole, DataType, TableSchema
from triway.schema.columns import DEMOGRAPHIC_ROLES, NAME_ROLES
from triway.triage.policy import Policy
from triway.triage.safeguards import Mode, RedFlag, UnitConversion

METHODS = ("committee", "published")


class Setting(StrEnum):
    """What the cases are: patients, applicants or employees, or anything else."""

    CLINICAL = "clinical"
    EMPLOYMENT = "employment"
    OTHER = "other"


@dataclass(frozen=True)
class TriageSetup:
    schema: TableSchema = field(default_factory=TableSchema)
    outcome_names: tuple[str, ...] = ()
    """Set only if the project was created without past outcomes."""
    must_not_miss: str = ""
    protects_all: bool = False
    """Protect every class: chosen instead of `must_not_miss`, or added to one that the user never confirmed."""
    unprotected: tuple[str, ...] = ()
    outcome_aliases: dict[str, str] = field(default_factory=dict)
    """Maps each code or alternative spelling of an outcome to its canonical name."""
    learned_protected: tuple[str, ...] = ()
    """The protected characteristics that are features too."""
    known_on_arrival: tuple[str, ...] = ()
    """Columns that the user confirmed are available when a case arrives."""
    date: str = ""
    """The column by which the latest cases are held out for validation."""
    subgroups: tuple[str, ...] = ()
    relaxed_subgroups: tuple[str, ...] = ()
    """The subgroup columns that the user exempted from the miss bound."""
    setting: Setting | None = None
    """None until the user is asked. It then has the effect of `Setting.OTHER`."""
    method: str = "committee"
    policy: Policy = Policy()  # noqa: RUF009 (frozen)
    check_share: float = 0.05
    """The fraction of automatic decisions that are queued for review as a random check."""
    mode: Mode = Mode.AUTOMATIC
    red_flags: tuple[RedFlag, ...] = ()
    conversions: dict[str, UnitConversion] = field(default_factory=dict)
    intended_use: str = ""

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise InputError(f"method must be one of {format_list(METHODS)}, got {self.method!r}.")
        if not 0 <= self.check_share <= 1:
            raise InputError(f"The share of decisions to check must be from 0 to 1, got {self.check_share}.")

    @classmethod
    def from_schema(cls, schema: TableSchema) -> Self:
        """Return the initial setup for a table with `schema`. Its protected characteristics are the subgroups."""
        return cls(schema, subgroups=schema.get_columns(*DEMOGRAPHIC_ROLES))

    @property
    def is_clinical(self) -> bool:
        return self.setting is Setting.CLINICAL

    @property
    def usable_protected(self) -> tuple[str, ...]:
        """The protected characteristics that have no caveat, and so could be features."""
        schema = self.schema
        return tuple(name for name in schema.get_columns(ColumnRole.PROTECTED) if not schema.by_name[name].caveat)

    @cached_property
    def outcome(self) -> str:
        return self.schema.find_column(ColumnRole.OUTCOME) or ""

    @property
    def patient(self) -> str:
        return self.schema.find_column(ColumnRole.PATIENT_ID) or ""

    @cached_property
    def features(self) -> list[str]:
        """The columns to learn from."""
        return [c.name for c in self.schema.columns if c.role is ColumnRole.FEATURE or c.name in self.learned_protected]

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """The features that are free text."""
        return tuple(name for name in self.schema.get_columns_of_type(DataType.FREE_TEXT) if name in self.features)

    @cached_property
    def ignored(self) -> tuple[str, ...]:
        """The columns that are left out of learning, other than those that say what a case is."""
        keys = {*self.features, *self.schema.get_columns(ColumnRole.ID, *NAME_ROLES, ColumnRole.OUTCOME)}
        return tuple(
            column.name
            for column in self.schema.columns
            if column.name not in keys and (column.caveat or column.name not in (self.patient, self.date))
        )

    @property
    def is_protection_chosen(self) -> bool:
        return bool(self.must_not_miss) != self.protects_all

    def with_role(self, name: str, role: ColumnRole) -> TriageSetup:
        """Return a copy in which the column `name` has `role`. A protected characteristic becomes a subgroup."""
        if name == self.outcome:
            raise InputError(
                f'Column "{name}" is the outcome, so it cannot have another role. Choose the outcome first.'
            )
        return replace(
            self,
            schema=self.schema.with_roles({name: role}),
            learned_protected=tuple(other for other in self.learned_protected if other != name),
            date="" if name == self.date and role is not ColumnRole.EVENT_DATE else self.date,
            subgroups=tuple(dict.fromkeys([*self.subgroups, name])) if role in DEMOGRAPHIC_ROLES else self.subgroups,
        )

    def with_feature(self, name: str, *, is_learned: bool, role: ColumnRole = ColumnRole.IGNORED) -> TriageSetup:
        """Return a copy that learns from the column `name`, or else gives it `role`. A protected one keeps its role."""
        if is_learned == (name in self.features):
            return self
        if self.schema.by_name[name].role is not ColumnRole.PROTECTED:
            return self.with_role(name, ColumnRole.FEATURE if is_learned else role)
        return replace(self, learned_protected=tuple(sorted({*self.learned_protected} ^ {name})))

    def with_setting(self, setting: Setting) -> TriageSetup:
        """Return a copy with `setting`. Protected characteristics are added or left out if `is_clinical` changes."""
        updated = replace(self, setting=setting)
        if updated.is_clinical == self.is_clinical:
            return updated
        return replace(updated, learned_protected=self.usable_protected if updated.is_clinical else ())

    def with_patient(self, name: str) -> TriageSetup:
        """Return a copy whose patient column is `name`, or that has none if `name` is empty."""
        if name:
            return self.with_role(name, ColumnRole.PATIENT_ID)
        return self.with_role(self.patient, ColumnRole.IGNORED) if self.patient else self

    def with_date(self, name: str) -> TriageSetup:
        """Return a copy that validates on the latest cases by the column `name`, or at random if `name` is empty."""
        return replace(self.with_role(name, ColumnRole.EVENT_DATE) if name else self, date=name)

    def resolve_outcome(self, outcome: str) -> str:
        return self.outcome_aliases.get(outcome, outcome)

    def get_outcomes(self, frame: pd.DataFrame) -> pd.Series[str]:
        """Return the canonical outcome name of each row of `frame`, or NaN where it has none."""
        cells = frame[self.outcome] if self.outcome in frame else pd.Series(index=frame.index, dtype="str")
        return map_distinct(cells, lambda cell: self.resolve_outcome(format_category(cell)))

    def get_monitored_outcomes(self, outcomes: Sequence[str]) -> list[str]:
        """Return the `outcomes` whose misses are counted: `must_not_miss` if set, or else all but `unprotected`."""
        matches = [name for name in outcomes if self.resolve_outcome(name) == self.must_not_miss]
        return (
            matches
            or [name for name in outcomes if self.resolve_outcome(name) not in self.unprotected]
            or list(outcomes)
        )


def format_category(cell: object) -> str:
    return format_invariant(cell) if isinstance(cell, float) else str(cell)
