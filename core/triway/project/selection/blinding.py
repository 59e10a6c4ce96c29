"""Masking of names, IDs and contacts in the columns that assessors read blind."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import permutations

import pandas as pd
import regex

from triway.project.imported_table import ImportedTable, get_person_names
from triway.schema import ColumnRole, TableSchema
from triway.schema.identity import fold_spelling, get_person_name_columns
from triway.schema.mentions import (
    MIN_DISTINCTIVE_LENGTH,
    PHONE_PATTERN,
    MentionIndex,
    find_lowercase_words,
    get_initialed_names,
    get_name_variants,
    get_name_words,
    replace_spans,
)

MASK_TEXT = "[hidden]"
MAX_OWN_VALUE_COUNT = 2
"""A value in more rows, such as the town "London", is no mention of the one candidate who is called London."""

_CONTACT = regex.compile(
    r"(?<![\w.+'-])[\w.+'-]*+@\w[\w.-]*(?<!\.)|(?i:https?://|www\.|\b[\w-]++\.(?:com|org|net|io|me)/)\S*[\w/]"
    rf"|(?<!\w)(?:(?=[+(0]){PHONE_PATTERN.pattern}|\d{{3}}[ .-]\d{{3}}[ .-]\d{{4}}\b)"
)


class Masker:
    """Masks what would identify the candidates in `table`."""

    def __init__(self, table: ImportedTable, schema: TableSchema) -> None:
        self._table, self._names = table, get_person_names(table, schema)
        self._name_columns = [name for name in get_person_name_columns(schema) if name in table.frame]
        self._contact_columns = [name for name in schema.get_columns(ColumnRole.CONTACT) if name in table.frame]
        self._hidden_columns = {*self._name_columns, *self._contact_columns, *schema.get_columns(ColumnRole.DOCUMENT)}

    def mask_column(self, name: str, row_ids: pd.Index) -> pd.Series:
        """Return the cells of column `name` for `row_ids`. Names, contacts and file names are hidden whole."""
        column = self._table.frame[name]
        cells = column.loc[row_ids]
        if name in self._hidden_columns:
            return pd.Series(MASK_TEXT, row_ids, dtype="str", name=name).where(cells.notna())
        if cells.dtype != "str":
            return cells
        counts, texts = column.value_counts().to_dict(), cells.dropna()
        masked = [
            self._mask_text(text, row_id, is_own=counts[text] <= MAX_OWN_VALUE_COUNT)
            for row_id, text in zip(texts.index, texts, strict=True)
        ]
        return pd.Series(masked, texts.index, dtype="str", name=name).reindex(row_ids)

    def _mask_text(self, text: str, row_id: int, *, is_own: bool) -> str:
        spans = [*self._shared_index.find_spans(text), *(match.span() for match in _CONTACT.finditer(text))]
        if is_own:
            spans += self._build_row_index(row_id).find_spans(text)
        return replace_spans(text, spans, MASK_TEXT)

    @cached_property
    def _shared_index(self) -> MentionIndex:
        """Finds any full name in the table and any ID, except a short number, which may well be a quantity."""
        ids = (text for text in self._table.external_ids if not text.isdecimal() or len(text) >= MIN_DISTINCTIVE_LENGTH)
        names = set(self._names).union(*(self._table.frame[name].dropna().astype(str) for name in self._name_columns))
        return MentionIndex(ids, (variant for name in names for variant in get_name_variants(name) if " " in variant))

    @cached_property
    def _word_row_counts(self) -> Counter[str]:
        """The number of rows that use each word in lowercase."""
        rows: list[list[str]] = self._table.frame.select_dtypes("str").fillna("").to_numpy().tolist()
        return Counter(word for cells in rows for word in find_lowercase_words(" ".join(cells)))

    def _build_row_index(self, row_id: int) -> MentionIndex:
        """Return an index of the ID, the contacts and each part of the names of `row_id`."""
        names = [self._names[row_id], *self._get_texts(row_id, self._name_columns)]
        words = {word for name in names for word in get_name_words(name)}
        terms = [
            self._table.external_ids[row_id],
            *self._get_texts(row_id, self._contact_columns),
            *(variant for name in names for variant in get_name_variants(name) if " " in variant),
            *map(" ".join, permutations(words, 2)),
            *(word for word in words if self._word_row_counts[fold_spelling(word)] <= 1),
        ]
        return MentionIndex(terms, words.union(*map(get_initialed_names, names)))

    def _get_texts(self, row_id: int, columns: Sequence[str]) -> list[str]:
        cells = (self._table.frame[name][row_id] for name in columns)
        return [str(cell).removesuffix(".0") for cell in cells if pd.notna(cell)]
