"""Reads a batch with the past cases' read options, and matches its columns to theirs."""

from collections.abc import Mapping
from dataclasses import replace
from difflib import get_close_matches

from triway.common.errors import InputError
from triway.common.progress import Progress, ignore_progress
from triway.common.text_format import format_count, format_list, format_quoted_list
from triway.project.triage.batches.recoding import iter_recoding_questions
from triway.project.triage.snapshot import TriageSnapshot
from triway.schema import ProjectType, TableSchema
from triway.storage.metadata import ModelMetadata
from triway.tables import ReadOptions, Source, Table, normalize_text
from triway.tables.grid import to_column_index, to_column_letter
from triway.tables.inference import SchemaMatch, match_schema
from triway.tables.options import merge_mappings

MIN_EMPTY_COLUMN_ROWS = 20
"""In a batch of this size, a column that is usually filled in is not wholly blank by chance."""


class MissingColumnsError(InputError):
    """The table lacks some model columns. It can still be run with `allow_missing`, which treats them as blank."""


def read_batch(
    state: TriageSnapshot, source: Source, options: ReadOptions | None = None, progress: Progress = ignore_progress
) -> Table:
    """Read `source` with the past cases' column types and missing codes, and their column names if it has no header."""
    metadata, batch_layouts = state.active_model_metadata, (batch.table.layout for batch in state.batches)
    options = metadata.layout.merge_read_options(options, metadata.layout.column_types, batch_layouts)
    table = source.read(options, progress)
    if not table.header_rows:
        table = source.read(replace(options, names={**_match_by_position(metadata, table), **options.names}), progress)
    mappings = merge_mappings(options.saved.mappings, options.mappings)
    questions = iter_recoding_questions(metadata, table, match_batch(metadata, table).headers, mappings)
    return replace(table, questions=(*table.questions, *questions))


def _match_by_position(metadata: ModelMetadata, table: Table) -> dict[str, str]:
    """Map column letters to names, assuming `table` has the past table's column order, with or without the outcome."""
    letters = metadata.layout.column_letters
    past_names = {to_column_index(letter): name for name, letter in letters.items()}
    new_names = {to_column_index(column.letter): column.name for column in table.columns}
    past_count, new_count = max(past_names) + 1, max(new_names) + 1
    if new_count not in (past_count, past_count - 1):
        raise InputError(
            f'"{table.name}" has no header row, and {format_count(new_count, "column")} where the past cases had '
            f"{past_count}, so its columns can't be matched. Add a header row."
        )
    if new_count < past_count and metadata.setup.outcome in letters:
        outcome_index = to_column_index(letters[metadata.setup.outcome])
        cells = table.get_raw_text(new_names[outcome_index]) if outcome_index in new_names else ()
        outcomes = {"", *map(normalize_text, (*metadata.classes, *metadata.setup.outcome_aliases))}
        if not outcomes.issuperset(map(normalize_text, cells)):
            del past_names[outcome_index]
            past_names = {index - (index > outcome_index): name for index, name in past_names.items()}
    return {to_column_letter(index): name for index, name in past_names.items()}


def match_batch(metadata: ModelMetadata, table: Table) -> SchemaMatch:
    """Match `table` to the columns of the past cases, as the model that `metadata` describes knows them."""
    columns = (column for column in metadata.setup.schema.columns if column.name in metadata.layout.column_types)
    return match_schema(TableSchema(tuple(columns)), table, ProjectType.TRIAGE)


def propose_batch_id_column(metadata: ModelMetadata, table: Table) -> str | None:
    return match_batch(metadata, table).schema.id_column


def find_missing_columns(
    metadata: ModelMetadata, table: Table, headers: Mapping[str, str], id_column: str | None, *, allow_missing: bool
) -> tuple[str, ...]:
    """Return the model columns that are absent or empty in `table`. Raise `InputError` if it cannot be run."""
    column_types = {headers[name]: metadata.layout.column_types[name] for name in metadata.columns if name in headers}
    if not column_types:
        names = format_quoted_list(metadata.columns)
        raise InputError(f'"{table.name}" has none of the columns that the model learned from: {names}.')
    if id_column and table.resolve_name(id_column) in column_types:
        raise InputError(f'The model learned from "{id_column}", so it can\'t also be the ID.')
    for column in table.columns:
        if (expected := column_types.get(column.name, column.column_type)) != column.column_type:
            raise InputError(
                f'Column "{column.name}" is read as {column.column_type}, but the past cases had {expected}.'
            )
    table.require_unambiguous(list(column_types))

    def is_empty(name: str) -> bool:
        values = table.frame[headers[name]]
        return len(values) >= MIN_EMPTY_COLUMN_ROWS and metadata.profiles[name].blank_share < 0.5 and not values.count()

    missing = tuple(name for name in metadata.columns if name not in headers or is_empty(name))
    if missing and not allow_missing:
        unmatched = [name for name in table.frame.columns if name not in headers.values()]
        suggestions = {name: get_close_matches(name, unmatched, 1) for name in missing}
        labels = [
            f'"{name}"' + (f' (is it "{suggestions[name][0]}"?)' if suggestions[name] else "") for name in missing
        ]
        for cell in (cell for cell in table.unparsed_cells if cell.column in map(headers.get, missing)):
            raise MissingColumnsError(
                f'Column "{cell.column}" holds "{cell.text}" in cell {cell.address} and no '
                f"{table.get_column(cell.column).column_type}s, which the past cases held."
            )
        raise MissingColumnsError(
            f'"{table.name}" has no values for {format_list(labels, 20)}, which the model learned from.'
        )
    return missing


def align_percentages(metadata: ModelMetadata, table: Table, headers: Mapping[str, str]) -> Table:
    """Rescale columns of `table` that have a percent sign where the past cases had none, or the reverse.

    85% equals 85 only if the unsigned side has values above 1, and so is not in fractions.
    """
    frame, columns = table.frame.copy(deep=False), {column.name: column for column in table.columns}
    for name in headers.keys() & metadata.columns:
        match, was_percent = columns[headers[name]], name in metadata.layout.percent_columns
        if was_percent and not match.is_percent and frame[match.name].abs().max() > 1:
            frame[match.name] /= 100
        elif match.is_percent and not was_percent and max(metadata.profiles[name].edges, default=0) > 1:
            frame[match.name] = (100 * frame[match.name]).round(10)
        else:
            continue
        columns[match.name] = replace(match, is_percent=was_percent)
    return replace(table, frame=frame, columns=tuple(columns.values()))
