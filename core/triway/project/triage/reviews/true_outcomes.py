"""Imports the true outcomes of cases, and undoes an import."""

from collections.abc import Collection
from dataclasses import dataclass

import pandas as pd

from triway.common.errors import InputError
from triway.common.frames import map_distinct
from triway.common.text_format import format_count, format_list, format_quoted_list
from triway.project.triage.models import monitoring
from triway.project.triage.results import Batch
from triway.project.triage.reviews.list_coverage import find_covered_batches
from triway.project.triage.reviews.outcome_matching import (
    MatchOptions,
    MissingOutcomeColumnError,
    find_related_cases,
    match_cases,
)
from triway.project.triage.reviews.reviewing import parse_outcome
from triway.project.triage.snapshot import TriageProject, TriageSnapshot
from triway.storage.events import Event
from triway.storage.records import TrueOutcomes
from triway.tables import ReadOptions, Table, normalize_text
from triway.triage.setup import format_category


@dataclass(frozen=True)
class OutcomeMatch:
    """The outcomes of `table` by row ID, before they are recorded."""

    table: Table
    outcomes: pd.Series[str]
    unmatched_ids: list[str]
    skipped_ids: list[str]
    """The patients whose outcome is not recorded, because they have several cases."""
    unlisted_batches: pd.Series[int]
    """The batch number, by row ID, of each case that has no outcome and whose patient `table` does not list."""
    covered_batches: list[int]
    """The numbers of the batches that `table` is about."""
    related_batches: pd.Series[int]
    """Like `unlisted_batches`, for the other cases of the listed patients. These are never filled in."""
    blank_row_ids: pd.Index
    """The cases that `table` names with a blank outcome."""
    is_event_list: bool
    """Whether `table` leaves out cases because of their outcome, so that the user must say what those are."""


@dataclass(frozen=True)
class OutcomeImportResult:
    matched_count: int
    corrected_count: int
    unlisted_count: int
    """The number of cases that were given the outcome for unlisted cases."""
    filled_batches: list[int]
    missed_ids: list[str]
    warnings: list[str]


def match_outcomes(
    state: TriageSnapshot, table: Table, id_column: str | None, column: str | None, options: MatchOptions
) -> OutcomeMatch:
    """Match the outcomes in `column` of `table` to cases by `id_column`. A blank is an outcome not yet known."""
    if id_column is None:
        raise InputError(f'Say which column of "{table.name}" holds the IDs, since outcomes are matched by them.')
    rows = _read_outcomes(state, table, id_column, column, options.listed_outcome)
    cases = match_cases(state, rows["id"], table.resolve_name(id_column), options).join(rows)
    listed = cases.dropna(subset="outcome").sort_index(kind="stable")
    selected = listed[listed["is_selected"]].drop_duplicates(["row_id", "outcome"])
    if len(conflicts := selected["id"][selected["row_id"].duplicated()].unique()):
        raise InputError(
            f'"{table.name}" gives two different outcomes for {format_quoted_list(conflicts)}. Keep the right one, '
            "or list each case under its own ID."
        )
    if selected.empty:
        raise InputError(f'No row of "{table.name}" has both an outcome and the ID of one of this project\'s cases.')
    outcomes, given = selected.set_index("row_id")["outcome"], rows.dropna(subset="outcome")
    skipped = listed[~listed["is_selected"].groupby(level=0).transform("any")]
    listed_ids, batch_numbers = pd.Index(listed["row_id"]), _get_arrival_batches(state, options.batch)
    covered_batches = find_covered_batches(batch_numbers, listed)
    open_ids = state.cases.query("true_class.isna() and not erased").index.difference(
        [*outcomes.index, *skipped["row_id"]]
    )
    open_batches = batch_numbers[batch_numbers.index.isin(open_ids)]
    is_related = open_batches.index.isin([*listed_ids, *find_related_cases(state, listed_ids)])
    return OutcomeMatch(
        table,
        outcomes,
        unmatched_ids=given["id"].drop(listed.index).unique().tolist(),
        skipped_ids=skipped["id"].unique().tolist(),
        unlisted_batches=open_batches[~is_related],
        covered_batches=covered_batches,
        related_batches=open_batches[is_related],
        blank_row_ids=pd.Index(cases["row_id"][cases["outcome"].isna()]),
        is_event_list=bool(open_batches[~is_related].isin(covered_batches).any()) and state.is_event_list(outcomes),
    )


def _read_outcomes(
    state: TriageSnapshot, table: Table, id_column: str, column: str | None, listed_outcome: str | None
) -> pd.DataFrame:
    """Return the `id` and `outcome` of each row of `table`. Raise `InputError` if a cell is not an outcome."""
    ids = table.get_raw_text(id_column)
    column = table.resolve_name(column) if column else _find_outcome_column(state, table, id_column)
    if column is None:
        if listed_outcome is None:
            raise MissingOutcomeColumnError(
                f'No column of "{table.name}" holds the outcomes {format_quoted_list(state.outcome_names)}. '
                "If it is a register of events, all of its cases have one outcome."
            )
        return pd.DataFrame({"id": ids, "outcome": _parse_answer(state, listed_outcome)})
    if listed_outcome is not None:
        raise InputError(f'Column "{column}" of "{table.name}" holds outcomes, so its rows can\'t all be given one.')
    table.require_unambiguous([column])
    outcomes = _parse_outcomes(state, table.frame[column]).set_axis(ids.index)
    texts = table.get_raw_text(column)
    if len(invalid := texts[table.frame[column].notna().to_numpy() & outcomes.isna()]):
        problems = [f'cell {table.get_address(row, column)} holds "{invalid[row]}"' for row in invalid.index[:20]]
        known = format_quoted_list(state.outcome_names, 30)
        raise InputError(f'In "{table.name}", {format_list(problems)}, but the outcomes are {known}.')
    return pd.DataFrame({"id": ids, "outcome": outcomes})


def _get_arrival_batches(state: TriageSnapshot, batch: Batch | None) -> pd.Series[int]:
    """Return the number of the batch in which each case first arrived, by row ID, or only the cases of `batch`."""
    if batch:
        return pd.Series(batch.number, state.get_current_rows(batch.results.index).unique())
    return state.cases["case_id"].map(state.batch_rows.query("not excluded").groupby("case_id")["batch"].min())


def describe_unlisted_batches(state: TriageSnapshot, match: OutcomeMatch) -> dict[int, str]:
    """Return the title and the unlisted case count of each batch that has such cases, by batch number."""
    counts = match.unlisted_batches.value_counts().to_dict()
    return {
        batch.number: f"{batch.title} ({format_count(counts[batch.number], 'case')})"
        for batch in state.batches
        if batch.number in counts
    }


def format_unlisted_question(state: TriageSnapshot, match: OutcomeMatch) -> str:
    labels = [
        text for number, text in describe_unlisted_batches(state, match).items() if number in match.covered_batches
    ]
    outcomes = format_quoted_list(match.outcomes.unique())
    return (
        f'"{match.table.name}" lists {outcomes} cases, and leaves others with no outcome in {format_list(labels, 40)}.'
    )


def _parse_answer(state: TriageSnapshot, text: str) -> str:
    """Return the outcome that `text` spells, or is an alias of. Raise `InputError` if there is none."""
    outcome = _parse_outcomes(state, pd.Series([text])).item()
    return parse_outcome(state, text) if pd.isna(outcome) else str(outcome)


def import_outcomes(
    project: TriageProject,
    match: OutcomeMatch,
    unlisted_outcome: str | None = None,
    batch_numbers: Collection[int] | None = None,
) -> OutcomeImportResult:
    """Record the outcomes of `match`, and `unlisted_outcome` for its unlisted cases. None leaves those unknown.

    Only the cases of `batch_numbers` are filled in, which defaults to `match.covered_batches`.
    """
    outcomes, related_ids = match.outcomes, []
    filled_batches: list[int] = []
    if unlisted_outcome is not None:
        outcome = _parse_answer(project.state, unlisted_outcome)
        numbers = list(match.covered_batches if batch_numbers is None else batch_numbers)
        unlisted, related = (cases[cases.isin(numbers)] for cases in (match.unlisted_batches, match.related_batches))
        related_ids = project.state.get_labels(related.index).tolist()
        # In a table that spells this outcome out, a blank means "not known yet".
        is_blank_unknown = not match.is_event_list and (outcomes == outcome).any()
        row_ids = unlisted.index.difference(match.blank_row_ids if is_blank_unknown else [])
        filled_batches = sorted(set(unlisted.loc[row_ids]))
        outcomes = pd.concat([outcomes, pd.Series(outcome, row_ids, dtype="str")])
    with project.transaction():
        corrected_count = record_outcomes(project, outcomes, project.register_file(match.table))
    missed = outcomes.index.intersection(monitoring.get_missed_cases(project.state).index, sort=False)
    problems = {
        "No case has the ID": match.unmatched_ids,
        "Left out, for having several cases:": match.skipped_ids,
        "Left with no outcome, since the patient is on the list: case": related_ids,
    }
    return OutcomeImportResult(
        matched_count=len(match.outcomes),
        corrected_count=corrected_count,
        unlisted_count=len(outcomes) - len(match.outcomes),
        filled_batches=filled_batches,
        missed_ids=project.state.get_labels(missed).tolist(),
        warnings=[f"{problem} {format_quoted_list(ids, 10)}." for problem, ids in problems.items() if ids],
    )


def get_latest_import(state: TriageSnapshot) -> TrueOutcomes:
    if not (recorded := state.records.true_outcomes):
        raise InputError("No import of true outcomes is left to undo.")
    return recorded[max(recorded)]


def describe_undo(state: TriageSnapshot) -> str:
    """Say which outcomes `undo_import` takes back, and name the versions that were trained since they came."""
    latest = get_latest_import(state)
    source = state.records.sources[state.records.audit_log[latest.entry_id].source_id or 0]
    text = f'This takes back {format_count(len(latest.outcomes), "true outcome")} from "{source.name}".'
    if versions := [model.version for model in state.records.models.values() if model.entry_id > latest.entry_id]:
        text += f" Version {format_list(versions)} learned from them, so retrain."
    return text


def undo_import(project: TriageProject) -> int:
    """Undo the latest import of outcomes that is in effect, with any stop that it caused. Return its outcome count."""
    latest = get_latest_import(project.state)
    with project.transaction():
        source_id = project.state.records.audit_log[latest.entry_id].source_id
        project.log_event(Event.OUTCOMES_UNDONE, {"count": len(latest.outcomes)}, source_id=source_id)
        project.remove_records(latest)
        monitoring.revoke_stops_since(project, latest.entry_id)
    return len(latest.outcomes)


def get_read_options(state: TriageSnapshot, options: ReadOptions | None = None) -> ReadOptions:
    """Return the options for reading a table of true outcomes: the past cases', overridden by `options`."""
    return state.active_model_metadata.layout.merge_read_options(options, {})


def _find_outcome_column(state: TriageSnapshot, table: Table, id_column: str) -> str | None:
    columns = [name for name in table.frame.columns if name != table.resolve_name(id_column)]
    header_matches = [name for name in columns if normalize_text(name) == normalize_text(state.setup.outcome)]
    # Numeric codes such as 0 and 1 could mean anything, so only a text column is matched by its values.
    text_columns = [name for name in columns if table.frame[name].dtype == "str"]
    value_matches = [name for name in text_columns if _parse_outcomes(state, table.frame[name]).count()]
    if len(columns) == 1 and _parse_outcomes(state, table.frame[columns[0]]).count():
        value_matches = columns
    if len(matches := header_matches or value_matches) > 1:
        raise InputError(
            f'It is not clear which column of "{table.name}" holds the outcomes. Head it "{state.setup.outcome}".'
        )
    return str(matches[0]) if matches else None


def _parse_outcomes(state: TriageSnapshot, values: pd.Series) -> pd.Series[str]:
    setup, outcomes = state.setup, state.outcome_names
    names = {normalize_text(label): setup.resolve_outcome(label) for label in (*setup.outcome_aliases, *outcomes)}
    parsed = map_distinct(values, lambda value: names.get(normalize_text(format_category(value)), ""))
    return parsed.where(parsed.isin(outcomes))


def extract_outcomes(state: TriageSnapshot, table: Table) -> tuple[pd.Series[str], int]:
    """Return the outcomes in the outcome column of `table`, by row position, and the count of unrecognized cells."""
    for name, values in table.frame.reset_index(drop=True).items():
        if normalize_text(str(name)) == normalize_text(state.setup.outcome):
            outcomes = _parse_outcomes(state, values).dropna()
            return outcomes, int(values.count()) - len(outcomes)
    return pd.Series(dtype="str"), 0


def record_outcomes(project: TriageProject, outcomes: pd.Series[str], source_id: int) -> int:
    """Store the new or changed `outcomes`, stop clearing if the miss rate is over target, and count the corrections."""
    state = project.state
    previous = state.get_true_outcomes(outcomes.index)
    updates = outcomes[outcomes != map_distinct(previous, state.setup.resolve_outcome)]
    corrected_count = int(previous.loc[updates.index].count())
    entry_id = project.log_event(
        Event.OUTCOMES_RECORDED,
        {"new": len(updates) - corrected_count, "corrected": corrected_count},
        source_id=source_id,
    )
    project.put_records(TrueOutcomes(entry_id, updates.index.to_numpy(), updates.tolist()))
    monitoring.stop_clearing_if_over_target(project)
    return corrected_count
