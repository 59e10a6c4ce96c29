"""The schema of a table. The values of these enums are stored in projects."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property


class ProjectType(StrEnum):
    SELECTION = "selection"
    TRIAGE = "triage"


class ColumnRole(StrEnum):
    ID = "id"
    PATIENT_ID = "patient_id"
    """Identifies the person where one person can have several cases."""
    NAME = "name"
    GIVEN_NAME = "given_name"
    FAMILY_NAME = "family_name"
    CONTACT = "contact"
    BIRTH_DATE = "birth_date"
    EVENT_DATE = "event_date"
    PROTECTED = "protected"
    SCORE = "score"
    ASSESSOR = "assessor"
    """Present only where each row is one review."""
    COMMENT = "comment"
    COST = "cost"
    DOCUMENT = "document"
    DETAIL = "detail"
    """Any other fact about a candidate. It is scored only if the user chooses it."""
    FEATURE = "feature"
    OUTCOME = "outcome"
    KNOWN_AFTERWARDS = "known_afterwards"
    IGNORED = "ignored"


NAME_ROLES = (ColumnRole.NAME, ColumnRole.GIVEN_NAME, ColumnRole.FAMILY_NAME)
DEMOGRAPHIC_ROLES = (ColumnRole.PROTECTED, ColumnRole.BIRTH_DATE)
UNIQUE_ROLES = (ColumnRole.ID, ColumnRole.PATIENT_ID, *NAME_ROLES, ColumnRole.ASSESSOR, ColumnRole.OUTCOME)
"""The roles that at most one column can have."""
_SELECTION_ROLES = (ColumnRole.SCORE, ColumnRole.DETAIL, ColumnRole.COST, ColumnRole.DOCUMENT)
_TRIAGE_ROLES = (ColumnRole.FEATURE, ColumnRole.OUTCOME, ColumnRole.KNOWN_AFTERWARDS, ColumnRole.EVENT_DATE)
_COMMON_ROLES = (*DEMOGRAPHIC_ROLES, ColumnRole.ID, *NAME_ROLES, ColumnRole.CONTACT)
ALLOWED_ROLES = frozendict(
    {
        ProjectType.SELECTION: (
            *_SELECTION_ROLES,
            *_COMMON_ROLES,
            ColumnRole.ASSESSOR,
            ColumnRole.COMMENT,
            ColumnRole.IGNORED,
        ),
        ProjectType.TRIAGE: (*_TRIAGE_ROLES, *_COMMON_ROLES, ColumnRole.PATIENT_ID, ColumnRole.IGNORED),
    }
)


class DataType(StrEnum):
    NUMBER = "number"
    DATE = "date"
    CATEGORY = "category"
    ORDERED_CATEGORY = "ordered_category"
    CODE_LIST = "code_list"
    FREE_TEXT = "free_text"
    PERSON_NAME = "person_name"

    @property
    def is_text(self) -> bool:
        return self not in (DataType.NUMBER, DataType.DATE)


class Caveat(StrEnum):
    """Why a column may be unfit to learn from. It stays on the column if the user learns from it anyway."""

    EMPTY = "empty"
    CONSTANT = "constant"
    DATE = "date"
    PERSON_NUMBER = "person_number"
    UNIQUE_TEXT = "unique_text"
    ROW_NUMBER = "row_number"
    LEAK_BY_HEADER = "leak_by_header"
    POSSIBLE_LEAK = "possible_leak"
    LEAK = "leak"


@dataclass(frozen=True)
class ColumnSchema:
    name: str
    role: ColumnRole
    data_type: DataType
    levels: tuple[str, ...] = ()
    """The values of an ordered category, lowest first, if they are on a known scale."""
    caveat: Caveat | None = None


@dataclass(frozen=True)
class TableSchema:
    columns: tuple[ColumnSchema, ...] = ()

    @cached_property
    def by_name(self) -> Mapping[str, ColumnSchema]:
        return {column.name: column for column in self.columns}

    @property
    def roles(self) -> dict[str, ColumnRole]:
        return {column.name: column.role for column in self.columns}

    @property
    def id_column(self) -> str | None:
        return self.find_column(ColumnRole.ID)

    @property
    def name_columns(self) -> list[str]:
        """The columns that make up each row's name, in reading order. The ID column is one if it holds names."""
        if name := self.find_column(ColumnRole.NAME):
            return [name]
        named_id = [
            name for name in self.get_columns(ColumnRole.ID) if self.by_name[name].data_type is DataType.PERSON_NAME
        ]
        return [*self.get_columns(ColumnRole.GIVEN_NAME), *named_id, *self.get_columns(ColumnRole.FAMILY_NAME)]

    def get_columns(self, *roles: ColumnRole) -> tuple[str, ...]:
        """Return the names of the columns that have any of `roles`, in table order."""
        return tuple(column.name for column in self.columns if column.role in roles)

    def get_columns_of_type(self, data_type: DataType) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns if column.data_type is data_type)

    def find_column(self, role: ColumnRole) -> str | None:
        """Return the name of the first column that has `role`, or None."""
        return next(iter(self.get_columns(role)), None)

    def with_columns(self, columns: Iterable[ColumnSchema]) -> TableSchema:
        """Return a copy in which `columns` replace their namesakes, or else come last."""
        return TableSchema(tuple({**self.by_name, **{column.name: column for column in columns}}.values()))

    def with_outcome(self, name: str) -> TableSchema:
        """Return a copy whose outcome is the column `name`, if there is one. A column that it lacks is added."""
        column = self.by_name.get(name) or ColumnSchema(name, ColumnRole.OUTCOME, DataType.CATEGORY)
        return (
            self.with_columns([replace(column, caveat=None)]).with_roles({name: ColumnRole.OUTCOME}) if name else self
        )

    def with_roles(self, roles: Mapping[str, ColumnRole]) -> TableSchema:
        """Return a copy with `roles`, by column name. A column that loses one of `UNIQUE_ROLES` is ignored."""
        displaced = self.get_columns(*(role for role in roles.values() if role in UNIQUE_ROLES))
        roles = {**dict.fromkeys(displaced, ColumnRole.IGNORED), **roles}
        return self.with_columns(replace(self.by_name[name], role=role) for name, role in roles.items())
