"""Reduce cells to patterns, which distinguish headers and notes from the data in a column."""

import re

from triway.common.text_normalization import normalize_text
from triway.tables.keywords import is_missing_or_error
from triway.tables.values.dates import parse_date
from triway.tables.values.numbers import parse_number_text

VALUE_PATTERN, BLANK_PATTERN = "9", ""
_PLAIN_NUMBER = re.compile(r"[0-9]{1,15}(\.[0-9]+)?")


def to_pattern(text: str) -> str:
    """Return `VALUE_PATTERN` for a number or date, `BLANK_PATTERN` if missing, or `text` with digit runs as 9."""
    if _PLAIN_NUMBER.fullmatch(text):
        return VALUE_PATTERN
    key = normalize_text(text)
    if not key or is_missing_or_error(key):
        return BLANK_PATTERN
    if ((number := parse_number_text(text)) and not number.unit) or any(parse_date(key)):
        return VALUE_PATTERN
    return re.sub(r"\d+", "9", key)
