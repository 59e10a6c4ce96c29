"""Detects a batch column that codes its values differently from the past cases, such as Yes and No for 1 and 0."""

from collections.abc import Iterator, Mapping

import numpy as np

from triway.common.text_format import format_list, format_quoted_list
from triway.storage.metadata import ModelMetadata
from triway.tables import Question, Table, normalize_text, propose_merges, propose_order
from triway.tables.grid import format_raw_number
from triway.tables.keywords import is_missing_or_error
from triway.tables.options import ValueMappings
from triway.triage.profiles import ColumnProfile

MAX_LEVEL_COUNT = 6


def iter_recoding_questions(
    metadata: ModelMetadata, table: Table, headers: Mapping[str, str], mappings: ValueMappings
) -> Iterator[Question]:
    """Yield a question for each model column of `table` whose values must be mapped to those of the past cases.

    A value in `mappings`, which has normalized column names, has been asked about already.
    """
    for name in (name for name in metadata.columns if name in headers and name in metadata.profiles):
        header, profile = headers[name], metadata.profiles[name]
        if not 2 <= len(levels := _get_levels(profile)) <= MAX_LEVEL_COUNT:
            continue
        values = _find_recoded_words(table, header) if profile.edges else _find_recoded_levels(table, header, levels)
        answered = set(map(normalize_text, mappings.get(normalize_text(header), ())))
        values = [value for value in values if normalize_text(value) not in answered]
        if 0 < len(values) <= MAX_LEVEL_COUNT:
            yield _build_question(header, values, levels)


def _get_levels(profile: ColumnProfile) -> list[str]:
    """Return the past values, lowest first, if `profile` is of categories or of a few whole numbers."""
    if not profile.edges:
        return list(propose_order(profile.categories) or sorted(profile.categories))
    # The edges are deciles, so they omit a rare top value and may fall between two values.
    low, high = np.floor(profile.edges[0]), np.floor(profile.edges[-1]) + bool(profile.counts[-2])
    is_discrete = high - low < MAX_LEVEL_COUNT and sum(edge % 1 > 0 for edge in profile.edges) <= high - low
    return [format_raw_number(level) for level in np.arange(low, high + 1)] if is_discrete else []


def _find_recoded_words(table: Table, header: str) -> list[str]:
    """Return the distinct words in the numeric column `header`, if they outnumber its numbers or form a scale."""
    cells = [cell.text for cell in table.unparsed_cells if cell.column == header]
    words = [text for text in cells if any(map(str.isalpha, text)) and not is_missing_or_error(normalize_text(text))]
    distinct = list({normalize_text(word): word for word in words}.values())
    return distinct if len(words) > table.frame[header].count() or propose_order(distinct) else []


def _find_recoded_levels(table: Table, header: str, levels: list[str]) -> list[str]:
    """Return the new values in the text column `header`, if they are numbers for words or synonyms of `levels`."""
    values = table.frame[header].dropna().astype(str).unique().tolist()
    unseen = [value for value in values if normalize_text(value) not in levels]
    if len(unseen) > MAX_LEVEL_COUNT:
        return []
    merges = propose_merges([*levels, *unseen])
    known = {merges.get(level, level) for level in levels}
    synonyms = [value for value in unseen if merges.get(value, value) in known]
    has_other_type = all(map(str.isdecimal, unseen)) != all(map(str.isdecimal, levels))
    is_recoded = has_other_type or (unseen == values and len(unseen) == len(levels) == 2)
    return unseen if is_recoded else synonyms


def _build_question(header: str, values: list[str], levels: list[str]) -> Question:
    """Ask about both of two `values` at once, and otherwise about the first."""
    values = list(propose_order(values) or sorted(values))
    if len(values) == len(levels) == 2:
        choices = [dict(zip(values, order, strict=True)) for order in (levels, levels[::-1])]
    else:
        choices = [{values[0]: level} for level in levels]
    answers = {
        ", ".join(f"{old} is {new}" for old, new in choice.items()): {"mappings": {header: choice}}
        for choice in choices
    }
    answers["None of these"] = {"mappings": {header: {value: value for value in choices[0]}}}
    text = (
        f'Column "{header}" holds {format_quoted_list(values, MAX_LEVEL_COUNT)} where the past cases held '
        f"{format_list(levels, MAX_LEVEL_COUNT)}. What does each mean?"
    )
    return Question(header, text, "mappings", answers)
