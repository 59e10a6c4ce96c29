"""Parse a column as numbers."""

import re
from collections import Counter

import numpy as np

from triway.common.arrays import BoolArray, FloatArray
from triway.common.text_format import format_count, format_quoted_list
from triway.tables.options import ColumnType
from triway.tables.values.annotated_numbers import convert_to_minutes, split_rating, strip_flags, strip_labels
from triway.tables.values.categories import is_numbered_scale, is_reversed_scale
from triway.tables.values.numbers import ParsedNumber, parse_number_text
from triway.tables.values.parsed_column import FactorizedColumn, ParsedColumn

_SIMPLE = re.compile(r"-?[0-9]{1,15}(?:[.,][0-9]{1,30})?")
_SIMPLE_LINES = re.compile(rf"(?:(?:{_SIMPLE.pattern})?\n)*+")
_CODE = re.compile(r"^(?:0[0-9]+|[0-9]{16,}|\+[0-9]{9,})$", re.MULTILINE)
_MAX_CATEGORY_COUNT = 50
_NAN_NUMBER = ParsedNumber(np.nan, np.nan)


def mask_missing_numbers(parsed: ParsedColumn, column: FactorizedColumn) -> None:
    """Set numeric missing codes to NaN in `parsed`. The code `-200` also matches `-200,0` and a native -200."""
    for code in sorted(column.missing_codes):
        number = parse_number_text(code)
        if number and (is_missing := np.isin(parsed.primary, number[:2]) | np.isin(parsed.alternate, number[:2])).any():
            parsed.primary[is_missing] = parsed.alternate[is_missing] = np.nan
            parsed.notes.append(f'"{code}" read as blank in {format_count(int(is_missing.sum()), "cell")}.')


def parse_number_column(
    name: str, column: FactorizedColumn, *, is_forced: bool
) -> tuple[ParsedColumn, BoolArray, bool]:
    """Return the parsed column, a mask of the distinct texts that parsed, and whether `column` is categorical.

    Categorical means codes, ranges, or a reversed scale such as "1 - Excellent", which the numbers would invert.
    """
    texts = column.texts
    is_all_simple = _SIMPLE_LINES.fullmatch(lines := "\n".join([*texts, ""])) and lines.count("\n") == len(texts)
    is_simple = texts != "" if is_all_simple else np.array([bool(_SIMPLE.fullmatch(text)) for text in texts], bool)
    point, comma = np.full(len(texts), np.nan), np.full(len(texts), np.nan)
    point[is_simple], comma[is_simple] = _parse_simple_numbers(texts[is_simple].tolist())
    rest = np.flatnonzero(~is_simple)
    plain_count = int(column.counts[is_simple].sum() + np.count_nonzero(~np.isnan(column.numbers)))
    complex_texts: list[str] = texts[rest].tolist()
    stripped: dict[str, str] = {}
    notes: list[str] = []
    if any(complex_texts):
        plain_values = np.concatenate([np.fmin(point, comma)[is_simple], column.numbers[~np.isnan(column.numbers)]])
        stripped, notes = _strip_annotations(name, complex_texts, plain_values, is_forced)
    numbers = [parse_number_text(stripped.get(text, text)) or _NAN_NUMBER for text in complex_texts]
    numbers, unit_notes = _keep_dominant_unit(numbers, column.counts[rest].tolist(), plain_count)
    notes += unit_notes
    point[rest], comma[rest] = [number.point for number in numbers], [number.comma for number in numbers]
    is_percent, is_bound = np.zeros(len(texts), bool), np.zeros(len(texts), bool)
    is_percent[rest] = [number.is_percent for number in numbers]
    is_bound[rest] = [number.is_bound for number in numbers]
    if is_bound.any():
        cells = format_count(int(column.counts[is_bound].sum()), "cell")
        examples = format_quoted_list(sorted(texts[is_bound]), 3)
        notes.append(f"{examples} read as just beyond the limit in {cells}.")
    is_native = ~np.isnan(column.numbers)
    primary, alternate = (np.where(is_native, column.numbers, values[column.codes]) for values in (point, comma))
    parsed = ParsedColumn(ColumnType.NUMBER, primary, alternate, notes=notes)
    parsed.is_percent = column.is_percent | is_percent[column.codes]
    is_parsed = ~(np.isnan(point) & np.isnan(comma))
    digits = "\n".join(texts[is_parsed])
    has_codes = "." not in digits and "," not in digits and bool(_CODE.search(digits))
    has_ranges = is_bound.any() and not plain_count and not (is_parsed & ~is_bound).any()
    has_labels = not (plain_count or stripped) and _has_category_labels(complex_texts)
    return parsed, is_parsed, has_codes or bool(has_ranges) or has_labels or is_reversed_scale(complex_texts)


def _has_category_labels(texts: list[str]) -> bool:
    """Return whether `texts` pair each number with a word of its own, as `1 Urgent` and `2 Routine` do."""
    ratings = set(filter(None, map(split_rating, texts[:_MAX_CATEGORY_COUNT])))
    return 1 < len(ratings) == len(dict(ratings)) == len({label.removesuffix("s") for _, label in ratings})


def _strip_annotations(
    name: str, texts: list[str], plain_values: FloatArray, is_forced: bool
) -> tuple[dict[str, str], list[str]]:
    """Map annotated `texts` to plain numeric strings, with notes. `plain_values` are the column's other numbers."""
    if not plain_values.any() and (minutes := convert_to_minutes(name, texts, is_forced=is_forced)):
        example = next(iter(minutes))
        # Exponent notation prevents the dot in `1.125` from being parsed as a thousands separator.
        exact = {text: f"{round(float(digits) * 10_000)}e-4" for text, digits in minutes.items()}
        return exact, [f'Read in minutes: "{example}" is {minutes[example]}.']
    stripped = strip_flags(texts)
    if (is_scale := is_numbered_scale(name, texts)) or is_forced or len(plain_values):
        stripped |= strip_labels(texts, set(np.unique(plain_values).tolist()), is_scale=is_scale)
    stripped = {text: digits for text, digits in stripped.items() if parse_number_text(digits)}
    return stripped, [f"{format_quoted_list(sorted(stripped), 3)} read as the number alone."] if stripped else []


def _parse_simple_numbers(texts: list[str]) -> tuple[FloatArray, FloatArray]:
    """Vectorize `parse_number_text` for `texts` of plain digits. Return the decimal-point and decimal-comma values."""
    lines = "\n".join([*texts, ""]).encode()
    values = np.fromstring(lines.replace(b",", b"."), sep="\n")
    chars = np.frombuffer(lines, np.uint8)
    ends = np.flatnonzero(chars == ord("\n"))
    separator_offsets = np.flatnonzero((chars == ord(".")) | (chars == ord(",")))
    text_indices = np.searchsorted(ends, separator_offsets)
    separator, decimals = np.zeros(len(texts), np.uint8), np.zeros(len(texts), np.intp)
    separator[text_indices] = chars[separator_offsets]
    decimals[text_indices] = ends[text_indices] - separator_offsets - 1
    magnitude, length = np.abs(values), np.diff(ends, prepend=-1) - 1 - (values < 0)
    # `1.200` is ambiguous, but `0.200`, `01.200` and `1000.200` are not.
    is_unpadded = length == 5 + (magnitude >= 10) + (magnitude >= 100)
    is_ambiguous = (decimals == 3) & (magnitude >= 1) & (magnitude < 1000) & is_unpadded
    thousands = np.where(is_ambiguous, np.round(values * 1000), np.nan)
    return np.where(separator == ord(","), thousands, values), np.where(separator == ord("."), thousands, values)


def _keep_dominant_unit(
    numbers: list[ParsedNumber], counts: list[int], plain_count: int
) -> tuple[list[ParsedNumber], list[str]]:
    """Blank the `numbers` that are not in the most frequent unit and currency: `5 months` among years is not 5."""
    units: Counter[str] = Counter({"": plain_count})
    currencies: Counter[str] = Counter()
    for number, count in zip(numbers, counts, strict=True):
        if number is not _NAN_NUMBER:
            units[number.unit.removesuffix("s")] += count
            currencies[number.currency] += count if number.currency else 0
    unit, currency = (max(sorted(counter), key=counter.__getitem__, default="") for counter in (units, currencies))
    kept = [
        number if number.unit.removesuffix("s") in ("", unit) and number.currency in ("", currency) else _NAN_NUMBER
        for number in numbers
    ]
    symbols = sorted({symbol for number in kept for symbol in (number.unit, number.currency) if symbol})
    return kept, [f"Read without the {format_quoted_list(symbols)}."] if symbols else []
