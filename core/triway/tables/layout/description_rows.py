"""Detect rows under the header that describe the columns: question text, import codes, types or maximum scores."""

import re

from triway.common.text_normalization import normalize_text
from triway.schema.column_words import matches_topic, normalize_header
from triway.tables.keywords import SURVEY_SUBHEADER
from triway.tables.layout.cell_patterns import VALUE_PATTERN, to_pattern
from triway.tables.layout.header_detection import HeaderDetector, is_mostly_values

DESCRIPTION_REASON = "Describes the columns"
MAYBE_DESCRIPTION_REASON = "May describe the columns"
UNITS_REASON = "Units"

_MAX_DESCRIPTION_ROWS = 5
_MAX_SCORE_LABEL = re.compile(
    r"((max(imum|\.)?|total|full|possible|available) (scores?|marks?|points|grades?)|"
    r"(marks?|points) (possible|available)|out of|maximum)\W*"
)
_ROLE_NAMES = frozenset({"class", "target", "meta", "ignore"})
_IMPORT_CODE = re.compile(r"\{.*:.*\}")
TYPE_NAME = re.compile(
    rf"{SURVEY_SUBHEADER}|string|text|str|(var)?char(acter)?|int(eger)?|float|double|decimal|num(ber|eric)?|date(time)?|"
    rf"bool(ean)?|categor(y|ical)|factor|continuous|discrete|nominal|ordinal|required|optional|{_IMPORT_CODE.pattern}"
)


def find_description_rows(detector: HeaderDetector, header_index: int) -> dict[int, str]:
    """Return the exclusion reason for each description row below `header_index`, by index into `detector.rows`."""
    reasons = {}
    for index in range(header_index + 1, min(header_index + 1 + _MAX_DESCRIPTION_ROWS, len(detector.rows) - 1)):
        if not (reason := _classify_row(detector, header_index, index)):
            break
        reasons[index] = reason
    return reasons


def _classify_row(detector: HeaderDetector, header_index: int, index: int) -> str | None:
    row, patterns, below = detector.rows[index], detector.patterns[index], detector.get_patterns_below(index)
    keys = [normalize_text(text) for text in row if text]
    if keys == [normalize_text(text) for text in detector.rows[header_index] if text]:
        return None
    next_row = detector.rows[index + 1]
    is_above_description = _is_role_row(next_row) or all(map(_IMPORT_CODE.fullmatch, next_row))
    if _is_role_row(row) or (index == header_index + 1 and VALUE_PATTERN not in patterns and is_above_description):
        return DESCRIPTION_REASON
    if _MAX_SCORE_LABEL.fullmatch(keys[0]) or all(map(TYPE_NAME.fullmatch, keys)):
        recurs = any(pattern in column for pattern, column in zip(patterns, below, strict=True))
        is_data = recurs and VALUE_PATTERN not in patterns and index + 2 < len(detector.rows)
        return None if is_data else DESCRIPTION_REASON
    if detector.is_units_row(index):
        return UNITS_REASON
    key_column = next((column for column, column_patterns in enumerate(below) if column_patterns), 0)
    key, key_pattern, key_below = row[key_column], patterns[key_column], below[key_column]
    has_codes = 2 * sum(VALUE_PATTERN in pattern for pattern in key_below) > len(key_below)
    if has_codes and VALUE_PATTERN in key_pattern and (" " not in key_pattern or key_pattern in key_below):
        return None  # The row has an ID.
    words = normalize_header(key)
    is_id_header = words != "no" and (matches_topic(words, "id", "name"))
    repeats_header = words == normalize_header(detector.rows[header_index][key_column])
    has_questions = 2 * sum(text.endswith("?") and len(text) > 8 for text in keys) > len(keys)
    if has_questions or (is_id_header and key_pattern not in key_below and (has_codes or repeats_header)):
        return DESCRIPTION_REASON
    if VALUE_PATTERN in patterns:
        is_unnamed = set(patterns) <= {"", VALUE_PATTERN} and not key and len(key_below) == max(map(len, below))
        has_maximums = (is_unnamed or keys[0] == "max") and _has_max_scores(detector, index)
        return MAYBE_DESCRIPTION_REASON if has_maximums else None
    return _classify_text_row(detector, header_index, index, lacks_id=has_codes, key=key)


def _is_role_row(row: list[str]) -> bool:
    """Return whether `row` only marks some columns' roles, as data-mining tools do under a row of types."""
    return not all(row) and {normalize_text(text) for text in row if text} <= _ROLE_NAMES


def _classify_text_row(
    detector: HeaderDetector, header_index: int, index: int, *, lacks_id: bool, key: str
) -> str | None:
    """Classify a row of words above numeric columns.

    A data row may have a word in place of a score, but rarely several different words, or words from the header.
    """
    row = detector.rows[index]
    cells = zip(row, detector.get_patterns_below(index), strict=True)
    over_values = [normalize_text(text) for text, patterns in cells if is_mostly_values(patterns)]
    words = {text for text in over_values if to_pattern(text) and text[0].isalpha()}
    if 2 * sum(text in words for text in over_values) <= len(over_values) or detector.has_no_result_word(index):
        return None
    pairs = zip(detector.rows[header_index], row, strict=True)
    repeats_header = any(
        {*re.findall(r"\w{4,}", normalize_header(name))} & {*normalize_header(text).split()} for name, text in pairs
    )
    signal_count = sum((len(words) > 1, repeats_header, bool(lacks_id and key)))
    if len(words) > 3 or signal_count > 1:
        return DESCRIPTION_REASON
    return MAYBE_DESCRIPTION_REASON if lacks_id or len(words) > 1 else None


def _has_max_scores(detector: HeaderDetector, index: int) -> bool:
    """Return whether row `index` holds round numbers that no later row exceeds, as maximum scores do."""
    for column, text in enumerate(detector.rows[index]):
        if detector.patterns[index][column] == VALUE_PATTERN:
            values = (row[column].replace(",", ".") for row in detector.rows[index + 1 :])
            maximum = max((float(value) for value in values if re.fullmatch(r"[0-9]+(\.[0-9]+)?", value)), default=0)
            if not (match := re.fullmatch(r"([0-9]*[05])([.,]0+)?", text)) or int(match[1]) < maximum:
                return False
    return True
