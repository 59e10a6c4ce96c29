"""The roles of the columns of past cases: the outcome, the patient, and which of the rest are fit to learn from."""

from collections.abc import Collection
from dataclasses import replace

import pandas as pd

from triway.schema import Caveat, ColumnRole, DataType, TableSchema
from triway.schema.column_words import matches_topic
from triway.schema.columns import NAME_ROLES
from triway.tables.inference.leakage import MAX_CATEGORY_COUNT, MAX_SAMPLE_SIZE, MIN_GROUP_SIZE, find_leaks

MAX_TYPICAL_CLASS_COUNT = 8
MAX_ROWS_PER_PERSON = 20
"""A person has a few rows, where a ward or a diagnosis has many."""
_PERSON_NUMBER = r"[A-Za-z -]*\d{4}[\d -]*[A-Za-z]?"


def find_outcome_column(frame: pd.DataFrame) -> str | None:
    """Return the likeliest outcome column: one with a telling header, or else the last or the first, of few values."""
    by_header = [name for name in frame.columns[::-1] if matches_topic(name, "outcome")]
    counts = {name: frame[name].nunique() for name in (*by_header, *frame.columns[-1:], *frame.columns[:1])}
    categorical = [name for name, count in counts.items() if 2 <= count <= MAX_CATEGORY_COUNT]
    return min(categorical, key=lambda name: counts[name] > MAX_TYPICAL_CLASS_COUNT, default=None)


def is_patient_header(header: str) -> bool:
    return matches_topic(header, "patient_id")


def is_person_number(cells: pd.Series) -> bool:
    """Return whether `cells` identify people, judged by many distinct long codes that repeat, or by the header."""
    is_headed = is_patient_header(str(cells.name))
    if not is_headed and cells.dtype.kind != "O":
        return False
    values = cells.dropna().drop_duplicates()
    if len(values) <= max(MIN_GROUP_SIZE, len(cells) / MAX_ROWS_PER_PERSON):
        return False
    return is_headed or (
        len(values) < len(cells) and bool(values.iloc[:MAX_SAMPLE_SIZE].str.fullmatch(_PERSON_NUMBER).all())
    )


def replace_outcome(schema: TableSchema, frame: pd.DataFrame, outcome: str) -> TableSchema:
    """Return `schema` with `outcome` as its outcome column, and with the leaks in `frame` looked for afresh.

    An `outcome` that the table lacks is added.
    """
    reopened = schema.get_columns(ColumnRole.OUTCOME, ColumnRole.KNOWN_AFTERWARDS)
    schema = schema.with_roles(dict.fromkeys(reopened, ColumnRole.FEATURE))
    return assess_features(schema.with_outcome(outcome), frame)


def assess_features(schema: TableSchema, frame: pd.DataFrame, chosen: Collection[str] = ()) -> TableSchema:
    """Return `schema` with each column's caveat. An unfit feature takes another role, unless it is among `chosen`."""
    skipped = (ColumnRole.ID, *NAME_ROLES, ColumnRole.OUTCOME)
    columns = [column for column in schema.columns if column.role not in skipped and column.name in frame]
    caveats = {column.name: _find_caveat(frame[column.name], column.data_type) for column in columns}
    usable = [name for name, caveat in caveats.items() if caveat is None]
    roles = {name: _get_unusable_role(frame[name]) for name, caveat in caveats.items() if caveat}
    outcome = schema.find_column(ColumnRole.OUTCOME)
    leaks, near_leaks = find_leaks(frame[usable], frame[outcome]) if outcome in frame else (set(), set())
    headed = {name for name in usable if matches_topic(name, "known_afterwards")}
    for names, caveat in ((near_leaks, Caveat.POSSIBLE_LEAK), (leaks, Caveat.LEAK), (headed, Caveat.LEAK_BY_HEADER)):
        # Where most columns tell the outcomes apart, the outcomes are simply far apart.
        is_suspect = caveat is Caveat.LEAK_BY_HEADER or len(names) <= len(usable) / 2
        caveats |= dict.fromkeys(names, caveat)
        roles |= dict.fromkeys(names, ColumnRole.KNOWN_AFTERWARDS if is_suspect else ColumnRole.FEATURE)
    roles = {
        name: role
        for name, role in roles.items()
        if name not in chosen and schema.by_name[name].role is ColumnRole.FEATURE
    }
    return schema.with_columns(replace(column, caveat=caveats[column.name]) for column in columns).with_roles(roles)


def _get_unusable_role(cells: pd.Series) -> ColumnRole:
    is_event_date = cells.dtype.kind == "M" and matches_topic(str(cells.name), "event_date")
    return ColumnRole.EVENT_DATE if is_event_date else ColumnRole.IGNORED


def _find_caveat(cells: pd.Series, data_type: DataType) -> Caveat | None:
    """Return why `cells` cannot be a feature whatever the outcome, or None if they can."""
    values = cells.array.dropna()
    distinct_count = len(values.unique())
    if distinct_count == 0:
        return Caveat.EMPTY
    if distinct_count == 1 and len(values) == len(cells):
        return Caveat.CONSTANT
    if data_type is DataType.DATE:
        return Caveat.DATE
    if is_person_number(cells):
        return Caveat.PERSON_NUMBER
    if data_type.is_text:
        is_mostly_unique = distinct_count > max(len(values) / 2, 10) and data_type is not DataType.FREE_TEXT
        return Caveat.UNIQUE_TEXT if is_mostly_unique else None
    if (values.to_numpy() % 1).any():
        return None
    is_sequence = distinct_count == len(cells) and (
        cells.is_monotonic_increasing or cells.is_monotonic_decreasing or cells.max() - cells.min() == len(cells) - 1
    )
    is_headed = distinct_count > len(values) / 10 and matches_topic(str(cells.name), "serial")
    return Caveat.ROW_NUMBER if is_sequence or is_headed else None
