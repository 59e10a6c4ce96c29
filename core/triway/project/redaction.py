"""Redaction of free text that mentions erased people."""

import re
from collections.abc import Collection

import pandas as pd

from triway.project.imported_table import ImportedTable, get_person_names
from triway.schema import ColumnRole, TableSchema
from triway.schema.identity import fold_spelling, get_person_name_columns, normalize_names
from triway.schema.mentions import (
    MIN_DISTINCTIVE_LENGTH,
    MentionIndex,
    find_lowercase_words,
    get_initialed_names,
    get_name_variants,
    get_name_words,
    replace_spans,
)

REDACTION_TEXT = "[erased]"


class Redactor:
    """Redacts the IDs, names and other identifying values of `row_ids`.

    Among thousands of rows, someone is called White and someone has the ID 120. So `in_bulk` skips short numbers and
    words that occur in lowercase in the remaining rows, which keeps "white cells" and "120/80" in their notes.
    """

    def __init__(
        self,
        tables: Collection[ImportedTable],
        schema: TableSchema,
        row_ids: pd.Index,
        *,
        in_bulk: bool = False,
        aligned_frames: Collection[pd.DataFrame] = (),
    ) -> None:
        """`aligned_frames` are the values of any `tables` whose headers may differ, under the names in `schema`."""
        names = pd.concat([get_person_names(table, schema) for table in tables])
        erased_names, remaining_names = set(names.loc[row_ids]), set(names.drop(index=row_ids))
        unique_values = {cell for table in tables for cell in _find_identifying_values(table, row_ids)}
        other_names, other_words = _find_other_names(tables, schema, row_ids, remaining_names)
        full_terms = {
            *(variant for name in other_names for variant in get_name_variants(name) if " " in variant),
            *pd.concat([table.external_ids for table in tables]).loc[row_ids],
            *(variant for name in erased_names for variant in get_name_variants(name)),
            *(cell for cell in unique_values if "@" in cell),
            *_find_identifiers([*(table.frame for table in tables), *aligned_frames], schema, row_ids),
        }
        shared_words = set(map(fold_spelling, get_name_words(" ".join(remaining_names))))
        name_words = {
            word for word in get_name_words(" ".join(erased_names)) if fold_spelling(word) not in shared_words
        }
        partial_terms = unique_values | name_words
        capitalized_terms = {form for name in erased_names | other_names for form in get_initialed_names(name)}
        capitalized_terms |= other_words
        if in_bulk:
            common_words = {word for table in tables for word in _find_common_words(table, row_ids)}
            full_terms = {term for term in full_terms if not term.isdecimal() or len(term) >= MIN_DISTINCTIVE_LENGTH}
            words_by_term = {term: re.findall(r"[^\W\d]+|\d{6}", fold_spelling(term)) for term in partial_terms}
            partial_terms = {term for term, words in words_by_term.items() if not common_words.issuperset(words)}
        else:
            capitalized_terms |= name_words
        self._full_terms = MentionIndex(full_terms)
        self._all_terms = MentionIndex(full_terms | partial_terms, capitalized_terms)

    def redact_text(self, text: str) -> str:
        return replace_spans(text, self._all_terms.find_spans(text), REDACTION_TEXT)

    def redact_cell(self, text: str) -> str:
        """Redact `text`, unless it is just part of a name: that is another row's value, like the rating "Good"."""
        spans, whole_span = list(self._all_terms.find_spans(text)), (0, len(text))
        is_partial = spans == [whole_span] and whole_span not in self._full_terms.find_spans(text)
        return text if is_partial else replace_spans(text, spans, REDACTION_TEXT)


def _find_other_names(
    tables: Collection[ImportedTable], schema: TableSchema, row_ids: pd.Index, remaining_names: set[str]
) -> tuple[set[str], set[str]]:
    """Return the names that only `row_ids` have in a column of people's names, and their distinctive words.

    A word is not distinctive if a remaining row has it in a name or in lowercase.
    """
    names, shared_names = set[str](), set(remaining_names)
    for column in get_person_name_columns(schema):
        parts = [table.frame[column].dropna().astype(str) for table in tables if column in table.frame]
        if parts and column not in schema.name_columns:
            cells = pd.concat(parts)
            erased, remaining = list(set(cells[cells.index.isin(row_ids)])), set(cells[~cells.index.isin(row_ids)])
            shared_keys = set(normalize_names([*remaining, *remaining_names]))
            names |= {name for name, key in zip(erased, normalize_names(erased), strict=True) if key not in shared_keys}
            shared_names |= remaining
    if not names:
        return names, set()
    shared_words = set(map(fold_spelling, get_name_words(" ".join(shared_names))))
    shared_words.update(*(_find_common_words(table, row_ids) for table in tables))
    return names, {word for word in get_name_words(" ".join(names)) if fold_spelling(word) not in shared_words}


def _find_identifiers(frames: Collection[pd.DataFrame], schema: TableSchema, row_ids: pd.Index) -> set[str]:
    """Return the patient IDs and contacts that only `row_ids` have, whether stored as text or as numbers."""
    names = schema.get_columns(ColumnRole.PATIENT_ID, ColumnRole.CONTACT)
    erased, remaining = set[str](), set[str]()
    for cells in (frame[name].dropna() for frame in frames for name in names if name in frame):
        texts, is_erased = cells.astype(str).str.removesuffix(".0"), cells.index.isin(row_ids)
        erased.update(texts[is_erased])
        remaining.update(texts[~is_erased])
    return erased - remaining


def _find_identifying_values(table: ImportedTable, row_ids: pd.Index) -> set[str]:
    """Return the strings that only `row_ids` have, in mostly unique columns such as e-mail addresses."""
    is_erased, values = table.frame.index.isin(row_ids), set[str]()
    for _, cells in table.frame.items():
        if is_erased.any() and cells.dtype == "str" and cells.nunique() > cells.count() / 2:
            values |= set(cells[is_erased].dropna()) - set(cells[~is_erased])
    return values


def _find_common_words(table: ImportedTable, row_ids: pd.Index) -> set[str]:
    """Return the lowercase words in the rows of `table` other than `row_ids`."""
    frame = table.frame[~table.frame.index.isin(row_ids)]
    texts = (" ".join(cells.dropna().unique()) for _, cells in frame.items() if cells.dtype == "str")
    return find_lowercase_words(" ".join(texts))
