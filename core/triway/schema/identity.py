"""Whether two IDs, two spellings or two rows mean one person. Both jobs compare identities through this module.

IDs with one key are the same ID. A likeness of names or contacts is only grounds for a question to the user.
"""

import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import pandas as pd
import regex

from triway.common.text_normalization import normalize_texts
from triway.schema.column_words import matches_topic
from triway.schema.columns import NAME_ROLES, ColumnRole, DataType, TableSchema

MAX_CHANCE_NAMESAKES = 0.5
"""A name alone is no evidence in a table where more pairs than this are expected to share one by chance."""
MAX_SHARED_CONTACT_SHARE = 0.02
"""If more of a column's values repeat, it holds the contacts of agencies or referees, and needs equal names too."""
MIN_MISSPELLED_LENGTH = 4
MIN_PHONE_DIGITS = 9
"""The number of trailing digits that identify a phone number, with or without its country code."""

_BASE_LETTERS = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ı": "i", "ħ": "h", "æ": "ae", "œ": "oe", "þ": "th"}
    | dict.fromkeys(map(chr, range(0x300, 0x370)))
)
TITLES = frozenset({"dr", "prof", "professor", "mr", "mrs", "ms", "miss", "mx", "phd"})
# The "e" that stands for an umlaut. A short word keeps it, so that Doe is not "do".
_UMLAUT_SUFFIX = regex.compile(r"e(?<=[aou]e)(?:(?=\p{L}{2})|(?<=\p{L}{4})(?=\p{L}))")
_NAME_SEPARATOR = regex.compile(r"[^\p{L}\p{M}\p{N}\0']+")
_PHONE_NUMBER, _NON_DIGIT = regex.compile(r"\+?[\d\s().-]+"), regex.compile(r"\D")


class LikelyDuplicate(NamedTuple):
    row_ids: tuple[int, ...]
    evidence: tuple[str, ...]
    """What the rows have in common: "ID", "name" or the names of columns."""


def normalize_ids(ids: pd.Series[str]) -> pd.Series[str]:
    """Return the comparison key of each of `ids`. A number loses its leading zeros and ".0", as it does in Excel."""
    keys = [
        (digits.lstrip("0") or "0") if (digits := key.removesuffix(".0")).isdecimal() else key
        for key in normalize_texts(ids.tolist())
    ]
    return pd.Series(keys, ids.index, dtype=object)


def match_ids(ids: pd.Series[str], known_ids: pd.Series[str]) -> pd.Series[float]:
    """Map each of `ids` to its label in the index of `known_ids`, or to NaN if none matches or several do."""
    lookup = dict(zip(normalize_texts(known_ids.tolist()), known_ids.index, strict=True))
    matches = pd.Series(map(lookup.get, normalize_texts(ids.tolist())), ids.index, dtype=float)
    if matches.hasnans:
        keys = normalize_ids(known_ids).drop_duplicates(keep=False)
        matches = matches.fillna(normalize_ids(ids).map(dict(zip(keys, keys.index, strict=True))).astype(float))
    return matches


def fold_spelling(text: str, *, folds_umlauts: bool = True) -> str:
    """Remove the case and the accents of `text`. With `folds_umlauts`, "Mueller" gives "muller" as "Müller" does."""
    if not (text := text.casefold()).isascii():
        text = unicodedata.normalize("NFC", unicodedata.normalize("NFKD", text).translate(_BASE_LETTERS))
    return _UMLAUT_SUFFIX.sub("", text) if folds_umlauts else text


def split_names(names: Sequence[str], *, folds_umlauts: bool = True) -> list[list[str]]:
    """Return the folded words of each of `names`, in their written order, without titles or punctuation."""
    text = "\0".join(normalize_texts([name.replace("\0", " ") for name in names]))
    text = fold_spelling(text, folds_umlauts=folds_umlauts)
    parts = _NAME_SEPARATOR.sub(" ", text).replace("'", "").split("\0")[: len(names)]
    return [[word for word in part.split() if word not in TITLES] for part in parts]


def normalize_names(names: Sequence[str]) -> list[str]:
    """Return the comparison key of each of `names`, which ignores accents, titles, punctuation and word order."""
    return [" ".join(sorted(words)) for words in split_names(names)]


def normalize_contact(text: str) -> str | None:
    """Return the comparison key of the e-mail address or phone number `text`, or None if it is neither."""
    if "@" in text:
        return text.strip().casefold()
    digits = _NON_DIGIT.sub("", text.removesuffix(".0")) if _PHONE_NUMBER.fullmatch(text) else ""
    return digits[-MIN_PHONE_DIGITS:] if len(digits) >= MIN_PHONE_DIGITS else None


def is_similar_name(words: Sequence[str], other_words: Sequence[str], *, allow_typo: bool = False) -> bool:
    """Return whether two results of `split_names` may be one name: in another order, shortened, or with initials.

    With `allow_typo`, a word may also differ by one letter. Labels such as "Reviewer 1" and "Reviewer 2" never match.
    """
    if "".join(words) == "".join(other_words):
        return bool(words)
    shorter, longer = sorted((words, other_words), key=len)
    missing, extra = [word for word in shorter if word not in longer], [word for word in longer if word not in shorter]
    if all(len(word) == 1 for word in shorter if word in longer) or any(map(str.isdecimal, (*missing, *extra))):
        return sorted(words) == sorted(other_words)
    return all(any(_is_similar_word(word, other, allow_typo) for other in extra) for word in missing)


@lru_cache(4096)
def _is_similar_word(word: str, other: str, allow_typo: bool) -> bool:
    shorter, longer = sorted((word, other), key=len)
    if len(shorter) == 1:
        return longer.startswith(shorter)
    if not (allow_typo and len(longer) >= MIN_MISSPELLED_LENGTH and (word + other).isalpha()):
        return False
    return sorted(word) == sorted(other) or bool(regex.fullmatch(f"(?:{word}){{e<=1}}", other))


def get_own_name_columns(schema: TableSchema) -> list[str]:
    """Return the columns that name a row's own people: the parts of its name, and others such as its authors."""
    return [
        column.name
        for column in schema.columns
        if column.role in NAME_ROLES
        or (column.data_type.is_text and matches_topic(column.name, "own_name"))
        or (column.data_type is DataType.PERSON_NAME and matches_topic(column.name, "lead_name"))
    ]


def get_person_name_columns(schema: TableSchema) -> list[str]:
    """Return `get_own_name_columns`, and every other column of people's names except the assessors'."""
    names = dict.fromkeys([*get_own_name_columns(schema), *schema.get_columns_of_type(DataType.PERSON_NAME)])
    return [name for name in names if schema.by_name[name].role is not ColumnRole.ASSESSOR]


def find_likely_duplicates(
    ids: pd.Series[str], names: pd.Series[str], frame: pd.DataFrame, schema: TableSchema
) -> list[LikelyDuplicate]:
    """Return the groups of rows that are likely to be one person. `ids`, `names` and `frame` share one index."""
    groups: dict[tuple[int, ...], dict[str, None]] = {}
    for keys in _iterate_identity_keys(ids, names, frame, schema):
        keys = keys.dropna()
        repeated = keys[keys.duplicated(keep=False)]
        for _, rows in repeated.groupby(list(keys.columns), sort=False):
            groups.setdefault(tuple(rows.index.tolist()), {}).update(dict.fromkeys(keys.columns))
    return [LikelyDuplicate(row_ids, tuple(evidence)) for row_ids, evidence in sorted(groups.items())]


def _iterate_identity_keys(
    ids: pd.Series[str], names: pd.Series[str], frame: pd.DataFrame, schema: TableSchema
) -> Iterator[pd.DataFrame]:
    """Yield each combination of keys on which two rows of different people would hardly ever agree."""
    name_words = split_names(names.tolist(), folds_umlauts=bool(names.str.contains("[äöüÄÖÜ]").any()))
    name_keys = pd.Series([" ".join(sorted(words)) or None for words in name_words], names.index, object, "name")
    known_name = [name_keys] if name_keys.count() else []
    birth_dates = [frame[name] for name in schema.get_columns(ColumnRole.BIRTH_DATE) if name in frame]
    if name_keys.nunique() > name_keys.count() / 2 and _estimate_chance_namesakes(name_words) <= MAX_CHANCE_NAMESAKES:
        # Two birth dates tell namesakes apart, and a blank one does not.
        is_undated = pd.concat([ids, *birth_dates], axis="columns").isna().any(axis="columns")
        is_full_name = name_keys.str.contains("[^a-z0-9]", na=False)  # One Latin word is only part of a name.
        yield name_keys.where(is_full_name & (name_keys.isin(name_keys[is_undated]) | (not birth_dates))).to_frame()
    if known_name and birth_dates:
        yield pd.concat([name_keys, *birth_dates], axis="columns")
    if known_name:
        yield pd.concat([name_keys, normalize_ids(ids).rename("ID")], axis="columns")
    for name in (name for name in schema.get_columns(ColumnRole.CONTACT) if name in frame):
        contacts = frame[name].dropna().astype(str).map(normalize_contact).dropna()
        if contacts.duplicated().sum() <= max(MAX_SHARED_CONTACT_SHARE * len(contacts), 2 * (len(contacts) > 3), 1):
            yield contacts.to_frame()
        elif known_name or contacts.nunique() > len(contacts) / 2:
            yield pd.concat([*known_name, contacts], axis="columns")


def _estimate_chance_namesakes(name_words: Sequence[Sequence[str]]) -> float:
    """Return the expected number of pairs with one name, if first and last words were combined at random.

    A name of one word is split after its first character, which is the family name in Chinese.
    """
    names = pd.DataFrame(
        {(words[0], words[-1]) if words[1:] else (words[0][0], words[0][1:]) for words in name_words if words}
    )
    first_pairs, last_pairs = ((counts * (counts - 1) / 2).sum() for counts in (names[i].value_counts() for i in names))
    return float(first_pairs * last_pairs / max(len(names) * (len(names) - 1) / 2, 1))
