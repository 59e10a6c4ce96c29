"""Matches the IDs of a table to cases, by case ID or by patient number."""

from dataclasses import dataclass
from enum import StrEnum, auto

import pandas as pd

from triway.common.errors import InputError
from triway.common.frames import map_distinct
from triway.common.text_format import format_quoted_list
from triway.project.triage.arrival_dates import get_arrival_dates
from triway.project.triage.results import Batch
from triway.project.triage.snapshot import TriageSnapshot
from triway.schema import ProjectType
from triway.schema.identity import normalize_ids
from triway.tables import Table, normalize_text
from triway.tables.inference import is_patient_header, match_schema
from triway.triage.setup import format_category


class KeyType(StrEnum):
    CASE = auto()
    PATIENT = auto()


class PatientCases(StrEnum):
    """Which cases an outcome applies to, when its patient has several."""

    LATEST = auto()
    EARLIEST = auto()
    ALL = auto()
    NONE = auto()


class AmbiguousBatchError(InputError):
    """An ID matches different cases in several batches. `MatchOptions.batch` resolves it."""


class AmbiguousKeyError(InputError):
    """A column may hold case IDs or patient numbers. `MatchOptions.key_type` resolves it."""


class AmbiguousPatientError(InputError):
    """A patient has several cases. `MatchOptions.patient_cases` or `batch` resolves it."""


class MissingOutcomeColumnError(InputError):
    """No column holds outcomes, as in a register of events. `MatchOptions.listed_outcome` resolves it."""


@dataclass(frozen=True)
class MatchOptions:
    """The user's answers to the errors above. None is no answer."""

    batch: Batch | None = None
    key_type: KeyType | None = None
    patient_cases: PatientCases | None = None
    listed_outcome: str | None = None


def propose_id_column(state: TriageSnapshot, table: Table) -> str | None:
    """Return the column of `table` that most likely holds case IDs or, failing that, patient numbers."""
    key_types = {name: _get_header_key_type(state, name) for name in table.frame.columns}
    headed = [name for key_type in KeyType for name in key_types if key_types[name] is key_type]
    if headed or (inferred := match_schema(state.setup.schema, table, ProjectType.TRIAGE).schema.id_column):
        return headed[0] if headed else inferred
    patients = _get_patient_keys(state, state.cases.index)
    return next((name for name in key_types if _to_patient_keys(table.get_raw_text(name)).isin(patients).all()), None)


def _get_header_key_type(state: TriageSnapshot, header: str) -> KeyType | None:
    if normalize_text(header) in {normalize_text(table.layout.id_column or "") for table in state.tables}:
        return KeyType.CASE
    patient = state.setup.patient
    is_patient = patient and (normalize_text(header) == normalize_text(patient) or is_patient_header(header))
    return KeyType.PATIENT if is_patient else None


def match_cases(state: TriageSnapshot, ids: pd.Series[str], header: str, options: MatchOptions) -> pd.DataFrame:
    """Return the `row_id` of each case that `ids`, a column headed `header`, refer to, under the index of its ID.

    `is_selected` is false for the cases of a patient that `options.patient_cases` passes over.
    """
    key_type = options.key_type or _get_header_key_type(state, header) or _infer_key_type(state, ids, header)
    if key_type is KeyType.CASE:
        return find_cases(state, ids, options.batch).dropna().astype(int).to_frame("row_id").assign(is_selected=True)
    if not state.setup.patient:
        raise InputError("This project has no patient column. Choose one at Past cases, or give the cases' own IDs.")
    row_ids = _find_patient_cases(state, ids, options.batch)
    has_several = row_ids.index.duplicated(keep=False)
    if has_several.any() and options.patient_cases is None:
        patients = format_quoted_list(ids[row_ids.index[has_several].unique()])
        raise AmbiguousPatientError(f"It is not clear which case is meant where a patient has several: {patients}.")
    masks = {
        PatientCases.LATEST: ~row_ids.index.duplicated(keep="last"),
        PatientCases.EARLIEST: ~row_ids.index.duplicated(keep="first"),
        PatientCases.NONE: ~has_several,
    }
    return row_ids.to_frame("row_id").assign(is_selected=masks.get(options.patient_cases or PatientCases.ALL, True))


def _infer_key_type(state: TriageSnapshot, ids: pd.Series[str], header: str) -> KeyType:
    """Return the only type of key that `ids` can be. Raise `AmbiguousKeyError` if both types are possible."""
    row_ids = pd.Index([row_id for table in state.tables for row_id in table.rows.index], dtype=int)
    keys = normalize_ids(ids)
    case_keys = keys[keys.isin(normalize_ids(state.get_labels(row_ids)))]
    has_patients = _to_patient_keys(ids).isin(_get_patient_keys(state, row_ids)).any()
    # Two series of plain numbers overlap by chance, even where the project does not hold the patients' series.
    is_foreign = is_patient_header(header) and not any(
        is_patient_header(table.layout.id_column or "") for table in state.tables
    )
    if len(case_keys) and (has_patients or (is_foreign and all(map(str.isdecimal, case_keys)))):
        raise AmbiguousKeyError(f'Column "{header}" may hold case IDs or patient numbers.')
    return KeyType.PATIENT if has_patients else KeyType.CASE


def _to_patient_keys(numbers: pd.Series[str]) -> pd.Series[str]:
    """Normalize `numbers` for matching. A long one is written both with and without separators, as in 943 476 5919."""
    return normalize_ids(numbers.str.replace(r"(?<=\d{3})[ -](?=\d{3})", "", regex=True))


def _get_patient_keys(state: TriageSnapshot, row_ids: pd.Index) -> pd.Series[str]:
    """Return the patient key of each of `row_ids` that has one."""
    if not (patient := state.setup.patient):
        return pd.Series(dtype=object)
    return _to_patient_keys(map_distinct(state.get_values(row_ids, [patient])[patient].dropna(), format_category))


def find_related_cases(state: TriageSnapshot, row_ids: pd.Index) -> pd.Index:
    """Return the current row ID of every case in a batch whose patient is the patient of one of `row_ids`."""
    patients = _get_patient_keys(state, state.cases.index)
    return patients.index[patients.isin(_get_patient_keys(state, row_ids.unique()))]


def _find_patient_cases(state: TriageSnapshot, ids: pd.Series[str], batch: Batch | None) -> pd.Series[int]:
    """Return the current row ID of each case of the patients `ids`, oldest first. Past cases are never matched."""
    row_ids = _get_searched_rows(state, batch)
    patients = _get_patient_keys(state, get_arrival_dates(state).loc[row_ids].sort_values(kind="stable").index)
    lookup = pd.DataFrame({"key": patients, "row_id": state.get_current_rows(patients.index)}).drop_duplicates()
    keys = pd.DataFrame({"key": _to_patient_keys(ids), "id_index": ids.index})
    return lookup.astype({"key": object}).merge(keys, on="key").set_index("id_index")["row_id"]


def _get_searched_rows(state: TriageSnapshot, batch: Batch | None) -> pd.Index:
    return batch.results.index if batch else state.batch_rows.index[~state.batch_rows["excluded"]]


def find_batch_case(state: TriageSnapshot, external_id: str, batch: Batch | None = None) -> int:
    """Return the current row ID of the case with `external_id`. Raise `InputError` if no batch has it."""
    (row_id,) = find_cases(state, pd.Series([external_id]), batch)
    if row_id not in state.batch_rows.index:
        raise InputError(f'No batch has a case with the ID "{external_id}".')
    return int(row_id)


def find_cases(state: TriageSnapshot, ids: pd.Series[str], batch: Batch | None = None) -> pd.Series[float]:
    """Return the current row ID of the case with each of `ids`, or NaN if there is none.

    Search `batch` if given. Otherwise search all batches, then the past cases.
    """
    row_ids = _get_searched_rows(state, batch)
    lookup = pd.DataFrame({"key": normalize_ids(state.get_labels(row_ids)), "row_id": state.get_current_rows(row_ids)})
    lookup, keys = lookup.drop_duplicates(), normalize_ids(ids)
    if (is_ambiguous := keys.isin(lookup["key"][lookup["key"].duplicated()])).any():
        raise AmbiguousBatchError(
            f"Different cases in several batches have the ID {format_quoted_list(ids[is_ambiguous])}."
        )
    if (past := state.past_table) and past.layout.id_column and not batch:
        past_lookup = pd.DataFrame({"key": normalize_ids(past.external_ids), "row_id": past.external_ids.index})
        lookup = pd.concat([lookup, past_lookup])
    return keys.map(lookup.drop_duplicates("key").set_index("key")["row_id"]).astype(float)
