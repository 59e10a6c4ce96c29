"""Infer the type of a column and parse its cells."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from triway.common.arrays import BoolArray
from triway.common.text_normalization import normalize_text, normalize_texts
from triway.schema.column_words import matches_topic
from triway.tables.keywords import EXCEL_ERROR, MISSING_CODES, NO_RESULT_WORDS, is_missing_or_error
from triway.tables.options import ColumnType
from triway.tables.values.annotated_numbers import convert_to_minutes, strip_flags
from triway.tables.values.categories import is_numbered_scale
from triway.tables.values.dates import from_serial_dates, parse_date, parse_dates
from triway.tables.values.number_column import mask_missing_numbers, parse_number_column
from triway.tables.values.numbers import parse_number_text
from triway.tables.values.parsed_column import FactorizedColumn, ParsedColumn, add_missing_note, classify_errors
from triway.tables.values.text_column import parse_text_column

_CHOICE_LIST = re.compile(r"[1-9][0-9]?(?:(?:, ?|[;|] ?)[1-9][0-9]?)+")
_SERIAL_DATE = re.compile(r"[0-9]{5}(\.[0-9]+)?")


def parse_column(name: str, column: FactorizedColumn, column_type: ColumnType | None) -> ParsedColumn:
    """Parse `column` as `column_type` or, if that is None, as the type of at least half of its cells."""
    if column_type is None:
        for candidate in _iter_candidate_types(name, column):
            parsed, is_match = _parse_as_type(candidate, name, column)
            if is_match:
                if candidate == ColumnType.NUMBER:
                    parsed.other_type = _detect_choice_lists(column, parsed) or _detect_serial_dates(name, parsed)
                return parsed
    elif column_type != ColumnType.TEXT:
        return _parse_as_type(ColumnType(column_type), name, column, is_forced=True)[0]
    return parse_text_column(column)


def _iter_candidate_types(name: str, column: FactorizedColumn) -> Iterator[ColumnType]:
    """Yield the types that are worth trying on all of `column`, based on its `name` and a sample."""
    sample = [text for text in dict.fromkeys(column.sample_texts()) if not _is_blank_or_error(text, column)]
    has_numbers = not np.isnan(column.numbers).all()
    if (sample or has_numbers) and matches_topic(name, "date"):
        yield ColumnType.DATE
    if has_numbers or not sample or any(map(parse_number_text, sample)) or _has_annotated_numbers(name, sample):
        yield ColumnType.NUMBER
    if any(any(parse_date(text)) for text in sample):
        yield ColumnType.DATE


def _has_annotated_numbers(name: str, sample: list[str]) -> bool:
    has_durations = bool(convert_to_minutes(name, sample, is_forced=False))
    return has_durations or is_numbered_scale(name, sample) or any(map(parse_number_text, strip_flags(sample).values()))


def _detect_choice_lists(column: FactorizedColumn, parsed: ParsedColumn) -> tuple[ColumnType, int] | None:
    """Detect multiple-choice answers. A form exports choices 1 and 3 as `1,3`, which is also a decimal number."""
    if len(column.texts) > 500 or not (lists := [text for text in column.texts if _CHOICE_LIST.fullmatch(text)]):
        return None
    choices = [list(map(int, re.findall("[0-9]+", text))) for text in lists]
    is_list = np.isin(column.texts, lists)[column.codes]
    singles = np.fmin(parsed.primary, parsed.alternate)[~is_list]
    singles = singles[~np.isnan(singles)]
    is_ordered = all(choice == sorted(set(choice)) for choice in choices) or any(len(choice) > 2 for choice in choices)
    if is_ordered and max(map(max, choices)) <= 30 and np.isin(singles, range(1, 31)).all():
        return ColumnType.TEXT, int(is_list.argmax())
    return None


def _detect_serial_dates(name: str, parsed: ParsedColumn) -> tuple[ColumnType, int] | None:
    """Detect serial dates: numbers such as 46095 under a `name` like "Applied", or all within 2020 to 2032."""
    filled = np.flatnonzero(~np.isnan(parsed.primary))
    days = parsed.primary[filled]
    if not len(days) or np.isnat(from_serial_dates(days)).any() or matches_topic(name, "id"):
        return None
    is_recent = len(days) > 4 and 43_831 <= days.min() < days.max() < 48_580 and (days % 10).any()
    is_likely = matches_topic(name, "event") or (is_recent and (np.diff(days) != 1).any())
    return (ColumnType.DATE, int(filled[0])) if is_likely else None


def _is_blank_or_error(text: str, column: FactorizedColumn) -> bool:
    return is_missing_or_error(key := normalize_text(text)) or key in column.missing_codes


def _parse_as_type(
    column_type: ColumnType, name: str, column: FactorizedColumn, is_forced: bool = False
) -> tuple[ParsedColumn, bool]:
    """Parse `column` as numbers or dates, and also return whether `column_type` fits it."""
    if column_type == ColumnType.NUMBER:
        parsed, is_parsed, has_codes = parse_number_column(name, column, is_forced=is_forced)
    else:
        parsed, is_parsed, has_codes = _parse_date_column(column)
    rest = np.flatnonzero(~is_parsed)
    keys = [normalize_text(text) for text in column.texts[rest]]
    is_blank, is_error, is_no_result = (np.zeros(len(column.texts), bool) for _ in range(3))
    is_blank[rest] = [not key or key in MISSING_CODES or key in column.missing_codes for key in keys]
    is_error[rest] = [key[:1] in "#e" and bool(EXCEL_ERROR.fullmatch(key)) for key in keys]
    is_no_result[rest] = [key in NO_RESULT_WORDS for key in keys]
    is_error &= ~is_blank
    has_value = ~(pd.isna(parsed.primary) & pd.isna(parsed.alternate))
    is_unparsed = ~has_value & ((~is_blank & ~is_error)[column.codes] | ~np.isnan(column.numbers))
    parsed.unparsed_masks = {f"It is not a {column_type}.": is_unparsed, **classify_errors(column, is_error)}
    add_missing_note(parsed, column, is_blank)
    if column_type == ColumnType.NUMBER:
        mask_missing_numbers(parsed, column)
    mismatch_count = np.count_nonzero(is_unparsed & ~is_no_result[column.codes])
    if has_codes or (is_unparsed.any() and matches_topic(name, "id")):
        return parsed, False
    return parsed, bool(has_value.sum() >= mismatch_count and (has_value.any() or not is_unparsed.any()))


def _parse_date_column(column: FactorizedColumn) -> tuple[ParsedColumn, BoolArray, bool]:
    day_first, month_first = parse_dates(column.texts)
    if column.missing_codes:
        is_missing = [key in column.missing_codes for key in normalize_texts(column.texts.tolist())]
        day_first[is_missing] = month_first[is_missing] = np.datetime64("NaT", "us")
    is_parsed = ~(np.isnat(day_first) & np.isnat(month_first))
    parsed = ParsedColumn(ColumnType.DATE, day_first[column.codes], month_first[column.codes])
    serials = np.full(len(column.texts), np.nan)
    serials[~is_parsed] = [float(text) if _SERIAL_DATE.fullmatch(text) else np.nan for text in column.texts[~is_parsed]]
    dates = from_serial_dates(np.fmax(column.numbers, serials[column.codes]), column.is_1904_epoch)
    if (is_serial := ~np.isnat(dates)).any():
        parsed.primary[is_serial] = parsed.alternate[is_serial] = dates[is_serial]
        parsed.notes.append("Plain numbers were read as Excel's day numbers.")
    return parsed, is_parsed, False
