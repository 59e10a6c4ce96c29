"""Matching headers and values against the word lists in `column_words.toml`."""

import tomllib
from functools import cache, lru_cache

import regex

from triway.common.text_normalization import normalize_text
from triway_resources import COLUMN_WORDS_PATH

_CAMEL_CASE_BOUNDARY, _WORD = regex.compile(r"(?<=[a-z])(?=[A-Z])"), regex.compile(r"[^\W_]+|#")


@lru_cache(4096)
def normalize_header(header: str) -> str:
    """Split `header` into lowercase words: `EmployeeID` and `employee_id` both give `employee id`."""
    return " ".join(_WORD.findall(normalize_text(_CAMEL_CASE_BOUNDARY.sub(" ", header))))


def matches_topic(text: str, *topics: str) -> bool:
    """Return whether `text`, a header or a value, matches any of `topics`, which name the file's tables."""
    return any(_compile_topic(topic).search(normalize_header(text)) for topic in topics)


@cache
def _load_word_lists() -> dict[str, dict[str, list[str]]]:
    return tomllib.loads(COLUMN_WORDS_PATH.read_text(encoding="utf-8"))


@cache
def _compile_topic(topic: str) -> regex.Pattern[str]:
    templates = {"whole": "^(?:{})$", "words": r"\b(?:{})\b"}
    return regex.compile(
        "|".join(templates[key].format("|".join(entries)) for key, entries in _load_word_lists()[topic].items())
    )
