"""User options that control how a table is read."""

import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

from triway.common.errors import InputError
from triway.common.text_normalization import normalize_text


class ColumnType(StrEnum):
    NUMBER = "number"
    TEXT = "text"
    DATE = "date"


type ValueMappings = Mapping[str, Mapping[str, str]]


def merge_mappings(*layers: ValueMappings) -> dict[str, dict[str, str]]:
    """Merge `layers` by normalized column name. A later layer takes precedence."""
    merged: dict[str, dict[str, str]] = {}
    for layer in layers:
        for column, mapping in layer.items():
            merged.setdefault(normalize_text(column), {}).update({str(old): str(new) for old, new in mapping.items()})
    return merged


def compute_digest(cells: Iterable[str]) -> int:
    """Return a CRC-32 of the normalized `cells`, which identifies a row or name without storing its text."""
    return zlib.crc32("\0".join(map(normalize_text, filter(None, cells))).encode(errors="replace"))


@dataclass(frozen=True)
class Question:
    """An ambiguity that the user must resolve. Until then, `Table.frame` reflects the first answer."""

    column: str | None
    """The affected column, or None if the question applies to the whole table."""
    text: str
    option: str
    """The field of `ReadOptions` that resolves it."""
    answers: Mapping[str, Mapping[str, Any]]
    """The argument for `ReadOptions.apply_answer`, by answer label."""


@dataclass(frozen=True)
class SavedReadOptions:
    """Options saved from an earlier import. Each applies to a later file only where that file is ambiguous."""

    separator: str | None = None
    sheet: int | None = None
    header: int | None = None
    rows_under_header: tuple[int, ...] = ()
    """This field, `sheet` and `header` hold digests, because row numbers vary between files."""
    decimal: str | None = None
    day_first: bool | None = None
    encoding: str | None = None
    row_names: bool | None = None
    hidden_columns: dict[str, bool] = field(default_factory=dict)
    """Whether to keep each hidden column, by name."""
    names: dict[str, str] = field(default_factory=dict)
    """New column names, by original header."""
    mappings: dict[str, dict[str, str]] = field(default_factory=dict)
    """The value mappings that were given for this table, by normalized column name."""

    def adapt_to_separator(self, separator: str | None) -> SavedReadOptions:
        """Reset the locale options if `separator` differs, since that implies another program or locale."""
        return self if separator == self.separator else replace(self, decimal=None, day_first=None, row_names=None)


@dataclass(frozen=True)
class ReadOptions:
    """Overrides of automatic detection. Rows and cells are numbered as in Excel."""

    sheet: str | None = None
    header_row: int | None = None
    """0 means that there is no header."""
    missing: tuple[str, ...] = ()
    """Additional missing-value codes, such as "-200"."""
    mappings: ValueMappings = field(default_factory=dict)
    """Replacement values by column name: {"Interview": {"99": ""}}. A code that maps to itself is a real value."""
    allow_outliers: bool = False
    """Whether numbers that look like missing-value codes are real values, in every column."""
    kinds: Mapping[str, ColumnType] = field(default_factory=dict)
    """Column types, by column name. Names that are not in the table are ignored."""
    decimal: str | None = None
    """The decimal separator, "." or ",", for columns whose cells are ambiguous."""
    day_first: bool | None = None
    encoding: str | None = None
    keep_rows: frozenset[int] = frozenset()
    drop_rows: frozenset[int] = frozenset()
    cells: Mapping[str, str] = field(default_factory=dict)
    """Replacement text by cell address: {"C7": "72"}."""
    names: Mapping[str, str] = field(default_factory=dict)
    """New column names by column letter: {"C": "Age"}."""
    hidden_rows: str | None = None
    hidden_columns: str | None = None
    struck: str | None = None
    """This field, `hidden_rows` and `hidden_columns` take "keep" or "drop"."""
    row_names: bool | None = None
    """Whether the header starts at the second column, as R writes it."""
    saved: SavedReadOptions = field(default_factory=SavedReadOptions)

    def apply_answer(self, answer: Mapping[str, Any]) -> ReadOptions:
        """Return a copy updated with `answer`, a value of `Question.answers`. Collections are merged."""
        merged = {
            option: getattr(self, option) | value if isinstance(value, set | dict) else value
            for option, value in answer.items()
        }
        merged["mappings"] = merge_mappings(self.mappings, answer.get("mappings", {}))
        merged["missing"] = (*self.missing, *answer.get("missing", ()))
        return replace(self, **merged)

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f'decimal must be "." or ",", got "{self.decimal}".')
        if self.header_row is not None and self.header_row < 0:
            raise InputError(f"header_row must be a row number, or 0 for no header, got {self.header_row}.")
        for option in ("hidden_rows", "hidden_columns", "struck"):
            if (value := getattr(self, option)) not in (None, "keep", "drop"):
                raise InputError(f'{option} must be "keep" or "drop", got "{value}".')
        for name, column_type in self.kinds.items():
            if column_type not in tuple(ColumnType):
                raise InputError(f'kinds["{name}"] must be "number", "text" or "date", got "{column_type}".')
