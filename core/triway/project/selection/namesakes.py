"""Lookup of the candidates who have an assessor's name, and of those who are likely to have entered twice."""

from collections import defaultdict
from collections.abc import Iterable

import pandas as pd

from triway.project.imported_table import ImportedTable, get_person_names
from triway.schema import ColumnRole, TableSchema
from triway.schema.columns import NAME_ROLES
from triway.schema.identity import (
    LikelyDuplicate,
    find_likely_duplicates,
    get_own_name_columns,
    is_similar_name,
    split_names,
)


def find_duplicate_candidates(table: ImportedTable, schema: TableSchema) -> list[LikelyDuplicate]:
    return find_likely_duplicates(table.external_ids, get_person_names(table, schema), table.frame, schema)


class NamesakeIndex:
    """Finds the rows of `table` that may be a given person's own, by their names, IDs and e-mail addresses."""

    def __init__(self, table: ImportedTable, schema: TableSchema) -> None:
        other_names = [name for name in get_own_name_columns(schema) if schema.roles[name] not in NAME_ROLES]
        contacts = [table.frame[name] for name in schema.get_columns(ColumnRole.CONTACT) if name in table.frame]
        addresses = pd.concat([table.external_ids, *contacts]).dropna().astype(str)
        texts = pd.concat(
            [
                get_person_names(table, schema),
                *(table.frame[name].dropna() for name in other_names if name in table.frame),
                addresses[addresses.str.contains("@", regex=False)],
            ]
        )
        self._entries: defaultdict[str, list[tuple[int, list[str], bool]]] = defaultdict(list)
        for row_id, text, words in zip(texts.index.tolist(), texts, split_names(texts.tolist()), strict=True):
            for word in set(words):
                self._entries[word].append((row_id, words, "@" in text))

    def find_rows(self, name: str) -> set[int]:
        """Return the IDs of the rows that match `name`. A single word or an address must match in full."""
        (words,) = split_names([name])
        entries: Iterable[tuple[int, list[str], bool]] = (
            entry for word in words for entry in self._entries.get(word, ())
        )
        return {
            row_id
            for row_id, other, is_address in entries
            if words == other or (not is_address and min(len(words), len(other)) > 1 and is_similar_name(words, other))
        }
