"""Erasure of one person's rows, or of all cases before a date."""

from datetime import date

import numpy as np
import pandas as pd

from triway.common.errors import InputError
from triway.project.erasure import erase_rows
from triway.project.triage.arrival_dates import get_arrival_dates, get_past_arrival_dates
from triway.project.triage.batch_rows import get_case_ids
from triway.project.triage.snapshot import TriageProject, TriageSnapshot
from triway.schema.identity import normalize_ids, normalize_names


def find_person_rows(state: TriageSnapshot, query: str) -> dict[str, pd.Index]:
    """Return the row IDs of each person whose ID, name or patient number equals `query`, keyed by a description.

    The same ID in two tables may be two people, so rows are grouped only if they share a case or a patient.
    """
    if not state.tables:
        raise InputError("This project holds only a model, and no cases yet.")
    identities = pd.concat([table.rows for table in state.tables]).query("not erased")
    id_key, (name_key,) = normalize_ids(pd.Series([query])).iloc[0], normalize_names([query])
    names = np.array(normalize_names(identities["name"].tolist()), object)
    is_match = (normalize_ids(identities["external_id"]) == id_key).to_numpy() | ((names == name_key) & (names != ""))
    patients = pd.Series(index=identities.index, dtype=object)
    if state.setup.patient:
        numbers = state.get_values(identities.index, [state.setup.patient])[state.setup.patient]
        patients = normalize_ids(numbers.dropna().astype(str)).reindex(identities.index)
        is_match |= (patients == id_key).to_numpy()
    if not is_match.any():
        raise InputError(f'No case has the ID, name or patient number "{query}".')

    groups: dict[str, pd.Index] = {}
    case_ids = get_case_ids(identities.index, state.batch_rows)
    for row_id in identities.index[is_match]:
        if not any(row_id in row_ids for row_ids in groups.values()):
            is_same_person = (patients == patients[row_id]) | (identities.index == row_id)
            row_ids = identities.index[case_ids.isin(case_ids[is_same_person])]
            location = "the past cases" if row_id not in state.batch_rows.index else state.get_row_batch(row_id).title
            suffix = f", and {len(row_ids) - 1} more of their rows" if len(row_ids) > 1 else ""
            groups[f"{identities['external_id'][row_id]} in {location}{suffix}"] = row_ids
    return groups


def find_rows_before(state: TriageSnapshot, cutoff: date) -> pd.Index:
    """Return the row IDs of the cases last seen before `cutoff`, except those still awaiting a decision."""
    dates = pd.concat([get_past_arrival_dates(state), *([get_arrival_dates(state)] if state.all_batches else [])])
    case_ids = get_case_ids(dates.index, state.batch_rows)
    pending_ids = state.cases.loc[state.cases["decision"].isna(), "case_id"]
    is_expired = (dates.groupby(case_ids).transform("max") < pd.Timestamp(cutoff)) & ~case_ids.isin(pending_ids)
    row_ids = dates.index[is_expired]
    row_ids = row_ids[~state.get_identities(row_ids)["erased"].astype(bool)]
    if row_ids.empty:
        raise InputError(f"There is no decided case from before {cutoff} left to erase. Choose a later date.")
    return row_ids


def erase_cases_before(project: TriageProject, cutoff: date) -> int:
    """Erase the decided cases last seen before `cutoff`, and return the number of rows erased."""
    erase_cases(project, row_ids := find_rows_before(project.state, cutoff), in_bulk=True)
    return len(row_ids)


def erase_cases(project: TriageProject, row_ids: pd.Index, *, in_bulk: bool = False) -> None:
    """Erase the identities, values and notes of `row_ids`. Their decisions are kept for the statistics."""
    state = project.state
    with project.transaction(erasing=True):
        frames = [batch.frame for batch in state.all_batches]
        erase_rows(project, row_ids, kept_columns=[state.setup.outcome], in_bulk=in_bulk, aligned_frames=frames)
        for version in project.state.versions.values():
            stored = version.strip_extremes()
            if (is_erased := np.isin(version.training.row_ids, row_ids)).any():
                # Erasing all old cases must not loosen a threshold, so it freezes those that are in force.
                rule = state.build_rule(version) if in_bulk else None
                validation = version.validation.remove_subgroup_codes(is_erased, rule)
                stored = stored._replace(validation=validation.to_arrays())
            project.put_records(stored)
