"""Detection of free text and of personal names, in a project's table or in a classifier's input."""

import numpy as np
import pandas as pd
import regex

from triway.schema.column_words import matches_topic
from triway.schema.identity import TITLES

UNSPACED_SCRIPTS = r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Line_Break=Complex_Context}\p{Tibetan}]"
"""Character class of scripts without spaces between words. `Complex_Context` is Thai, Lao, Khmer and Burmese."""

_SAMPLE_SIZE = 300
_MAX_CATEGORY_COUNT = 30
_MIN_MEAN_WORDS, _MIN_MEAN_WORDS_WITH_HEADER = 2.5, 1.0
_FULL_NAME = regex.compile(r"\p{Lu}[\p{L}\p{M}.,'’-]*(?: \p{Lu}[\p{L}\p{M}.,'’-]*){1,4}|\p{Han}{1,3} ?\p{Han}{1,2}")
_NAME_PARTICLE = regex.compile(r"\b(?:van|von|de[nrl]?|d[aiou]s?|l[ae]|bint?|ibn|al|el|te[nr])[ -]")
_MIN_FULL_NAME_SHARE, _MIN_RECOGNIZED_SHARE, _MAX_ORGANIZATION_SHARE = 0.7, 0.2, 0.2
# The weight of each match, in words of prose. A capitalized word, a code or an e-mail address has none.
_WORD_WEIGHTS = {
    regex.compile(rf"(?<!\S)(?:(?!{UNSPACED_SCRIPTS})[\p{{Ll}}\p{{Lo}}\p{{M}}'’-])++[.,;:!?]?(?!\S)"): 1,
    regex.compile(r"(?<!\S)\p{Lu}{2,}+[.,;:!?]?(?!\S)"): 1 / 2,
    regex.compile(r"\p{Han}"): 1 / 2,
    regex.compile(rf"(?!\p{{Han}}|\p{{M}}){UNSPACED_SCRIPTS}"): 1 / 6,
}


def is_free_text(column: pd.Series) -> bool:
    """Return whether `column` holds prose, with too many distinct values to be categorical."""
    if column.dtype.kind != "O":
        return False
    distinct_values, header = column.dropna().unique(), str(column.name)
    if len(distinct_values) <= np.clip(column.count() / 2, 10, _MAX_CATEGORY_COUNT):
        return False
    has_text_header = matches_topic(header, "free_text")
    if not has_text_header and matches_topic(header, "any_name", "contact"):
        return False
    sample = [str(cell) for cell in distinct_values[:: 1 + len(distinct_values) // _SAMPLE_SIZE]]
    word_count = sum(weight * len(pattern.findall("\n".join(sample))) for pattern, weight in _WORD_WEIGHTS.items())
    return word_count / len(sample) >= (_MIN_MEAN_WORDS_WITH_HEADER if has_text_header else _MIN_MEAN_WORDS)


def has_person_names(column: pd.Series) -> bool:
    """Return whether `column` holds personal names, judged by its header or by how its cells are written."""
    if column.dtype.kind != "O" or matches_topic(str(column.name), "thing", "free_text"):
        return False
    sample = column.dropna().iloc[:_SAMPLE_SIZE]
    full_name_count = sum(bool(_FULL_NAME.fullmatch(str(cell).strip())) for cell in sample.unique())
    return matches_topic(str(column.name), "any_name") or full_name_count > len(sample) / 2


def has_recognized_names(column: pd.Series) -> bool:
    """Return whether the values of `column` are full names, of which some have a title or a frequent given name.

    This is stricter than `has_person_names`, which any capitalized phrases satisfy, and it ignores the header.
    """
    if column.dtype.kind != "O":
        return False
    sample = [" ".join(str(cell).split()) for cell in column.dropna().iloc[:_SAMPLE_SIZE].unique()]
    names = [text for text in sample if _FULL_NAME.fullmatch(_NAME_PARTICLE.sub("", text))]
    if len(names) < max(_MIN_FULL_NAME_SHARE * len(sample), 2) or has_organization_names(column):
        return False
    recognized_count = sum(
        name.split()[0].rstrip(".").casefold() in TITLES or matches_topic(name, "given_name_value") for name in names
    )
    return recognized_count >= _MIN_RECOGNIZED_SHARE * len(names)


def has_organization_names(column: pd.Series) -> bool:
    sample = column.dropna().iloc[:_SAMPLE_SIZE].unique()
    organization_count = sum(matches_topic(str(cell), "organization_value") for cell in sample)
    return organization_count > _MAX_ORGANIZATION_SHARE * len(sample)
