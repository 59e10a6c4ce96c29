"""Parse a column as text."""

import unicodedata

import numpy as np
import pandas as pd

from triway.common.text_format import format_quoted_list
from triway.common.text_normalization import normalize_texts
from triway.tables.grid import TextArray
from triway.tables.keywords import ALWAYS_MISSING_CODES, EXCEL_ERROR, MISSING_CODES
from triway.tables.options import ColumnType
from triway.tables.values.categories import propose_merges
from triway.tables.values.parsed_column import FactorizedColumn, ParsedColumn, add_missing_note, classify_errors

_MAX_MERGE_CATEGORIES = 100


def parse_text_column(column: FactorizedColumn) -> ParsedColumn:
    column.convert_numbers_to_text()
    keys = normalize_texts(column.texts.tolist())
    is_blank = np.fromiter(map({"", *ALWAYS_MISSING_CODES, *column.missing_codes}.__contains__, keys), bool)
    is_error = np.zeros(len(keys), bool)
    if "#" in "".join(keys):
        is_error = np.array([key[:1] == "#" and bool(EXCEL_ERROR.fullmatch(key)) for key in keys], bool) & ~is_blank
    spellings, notes = _unify_spellings(column, keys)
    spellings[is_blank | is_error] = np.nan
    values = spellings[column.codes]
    parsed = ParsedColumn(ColumnType.TEXT, values, values, classify_errors(column, is_error), notes)
    add_missing_note(parsed, column, is_blank)
    if kept := sorted(MISSING_CODES.intersection(keys) - ALWAYS_MISSING_CODES - column.missing_codes):
        examples = format_quoted_list([spellings[keys.index(key)] for key in kept])
        parsed.notes.append(f"{examples} kept as text. If it means a blank, add it to the missing codes.")
    if len(keys) <= _MAX_MERGE_CATEGORIES and (merges := propose_merges(spellings[~(is_blank | is_error)])):
        value = min(merges)
        parsed.notes.append(f'"{value}" was kept apart from "{merges[value]}", but may mean the same.')
    return parsed


def _unify_spellings(column: FactorizedColumn, keys: list[str]) -> tuple[TextArray, list[str]]:
    spellings: TextArray = np.array(column.texts, object)
    joined = "\n".join(column.texts)
    if "\xa0" in joined or not unicodedata.is_normalized("NFC", joined):
        spellings[:] = [unicodedata.normalize("NFC", text).replace("\xa0", " ") for text in column.texts]
    if len(set(keys)) == len(keys):
        return spellings, []
    duplicates = np.flatnonzero(pd.Index(keys, dtype=object).duplicated(keep=False)).tolist()
    canonical: dict[str, str] = {}
    # Among equally common spellings, `Yes` comes before `YES` and `yes`.
    duplicates.sort(key=lambda index: (-column.counts[index], str(spellings[index]).isupper(), spellings[index]))
    unified = [canonical.setdefault(keys[index], spellings[index]) for index in duplicates]
    changes = sorted((old, new) for old, new in zip(spellings[duplicates], unified, strict=True) if old != new)
    spellings[duplicates] = unified
    note = 'Spellings that differ only in case or spacing are one value: "{}" was read as "{}".'
    return spellings, [note.format(*changes[0])] if changes else []
