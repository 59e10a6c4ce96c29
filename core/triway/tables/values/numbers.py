"""Parse numbers with regional separators, signs, currencies and units."""

import math
import re
from typing import NamedTuple

from triway.common.censored_values import SIGN_OFFSETS
from triway.common.errors import InputError
from triway.common.number_format import get_decimal_separator
from triway.common.text_normalization import normalize_characters

_CURRENCY = r"(?:[A-Z]{0,2}\$|[€£¥₹₩₽₺₪₫฿₦₱]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|Rs\.?|kr\.?|zł|Kč|円|元)"
_ATTACHED_UNIT = r"(?:[kmμ]?g|[kcm]m|m[lL]|lbs?|yrs?|hrs?|min|ms|pts|mmHg|bpm|°[CF]?|[a-zμ]+/[a-zA-Z]+)"
_OUT_OF = r"(?:\ ?/\ ?|\ (?:out\ )?of\ )(?P<maximum>[1-9][0-9]{0,2}|1000)(?:[.,]0+)?"
_NUMBER = re.compile(
    rf"""
    '?(?P<bound>[<>]=?|[≤≥])?\ ?
    (?P<open>\()?(?P<sign>[-+])?\ ?
    (?:(?P<before>{_CURRENCY}|%)\ ?(?P<inner_sign>[-(])?\ ?)?
    (?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?\.?)(?P<exponent>[eE][-+]?[0-9]{{1,3}})?
    (?:(?P<minus>-)|(?P<or_more>\+))?
    (?:{_OUT_OF}|\ ?(?P<after>{_CURRENCY}|%)|\ ?(?P<attached>{_ATTACHED_UNIT})|\ (?P<unit>[^\W\d_][^\s\d()]{{0,11}}2?))?
    (?P<close>\))?
    """,
    re.VERBOSE,
)


def _compile_digit_pattern(point: str, group: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?P<separator>[{group}' ])\d{{3}}(?:(?P=separator)\d{{3}})*"
    lakhs = rf"[1-9]\d?(?:[{group}]\d\d)+[{group}]\d{{3}}" if group == "," else "(?!)"
    return re.compile(rf"(?:\d*|{grouped}|{lakhs})(?:[{point}]\d*)?")


_DIGIT_PATTERNS = {".": _compile_digit_pattern(".", ","), ",": _compile_digit_pattern(",", ".")}
_TO_FLOAT = {".": str.maketrans("", "", ",' "), ",": str.maketrans(",", ".", ".' ")}


class ParsedNumber(NamedTuple):
    """A number's value under each decimal separator (NaN if invalid), and its affixes."""

    point: float
    comma: float
    is_percent: bool = False
    is_bound: bool = False
    """Whether the number is a limit, as in `<5` or `90+`. Its values then include the offset of its sign."""
    currency: str = ""
    unit: str = ""


def parse_number_text(text: str) -> ParsedNumber | None:
    """Parse `text` under both decimal separators, or return None if it is not a number."""
    match = _NUMBER.fullmatch(normalize_characters(text).strip())
    if not match:
        return None
    signs = [sign for sign in match.group("open", "sign", "inner_sign", "minus") if sign]
    if len(signs) > 1 or (signs == ["("]) != bool(match["close"]) or (match["before"] and match["after"]):
        return None
    symbol = match["before"] or match["after"] or ""
    # Adjusting the exponent gives the same float that a workbook stores. Dividing by 100 adds rounding error.
    exponent = int((match["exponent"] or "e0")[1:]) - 2 * (symbol == "%")
    sign = "" if signs in ([], ["+"]) else "-"
    point, comma = (_to_float(sign, match["digits"], exponent, separator) for separator in ".,")
    if math.isnan(point) and math.isnan(comma):
        return None
    if symbol and math.isfinite(point + comma):
        # Currency amounts rarely have three decimals, and percentages rarely exceed 1,000.
        point = comma = (min if symbol == "%" else max)(point, comma, key=abs)
    if maximum := match["maximum"]:
        # Bonus points may exceed the maximum by 25%. A zero-padded value such as `03/24` is a month.
        is_in_range = any(value <= 1.25 * int(maximum) for value in (point, comma))
        is_score = is_in_range and not re.match("0[0-9]", match["digits"])
        return ParsedNumber(point, comma, unit=f"/{maximum}") if is_score else None
    unit = (match["attached"] or match["unit"] or "").casefold()
    bound = "≥" if match["or_more"] else (match["bound"] or "").replace("<=", "≤").replace(">=", "≥")
    offset = SIGN_OFFSETS.get(bound, 0) / (100 if symbol == "%" else 1)
    return ParsedNumber(point + offset, comma + offset, symbol == "%", bool(bound), symbol.strip("%"), unit)


def _to_float(sign: str, digits: str, exponent: int, separator: str) -> float:
    if not _DIGIT_PATTERNS[separator].fullmatch(digits):
        return math.nan
    value = float(f"{sign}{digits.translate(_TO_FLOAT[separator])}e{exponent}")
    return value if math.isfinite(value) else math.nan


def parse_number(text: str) -> float:
    """Parse typed or pasted `text` with the user's decimal separator. A blank is NaN, and `85%` is 0.85."""
    if not normalize_characters(text).strip():
        return math.nan
    number = parse_number_text(text)
    if number is None or number.is_bound or number.unit:
        raise InputError(f'"{text.strip()}" is not a number.')
    value = number.comma if get_decimal_separator() == "," else number.point
    if math.isnan(value):
        raise InputError(f'"{text.strip()}" is not a number here. Write decimals like 72{get_decimal_separator()}5.')
    return value
