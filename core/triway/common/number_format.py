"""Locale-aware number formatting. The format is 1,234.5 until `set_separators` is called."""

import math
import re

from triway.common.censored_values import LIMIT_DECIMALS, get_limit_sign

_DEFAULT_SEPARATORS = {".": ".", ",": ","}
_separators = dict(_DEFAULT_SEPARATORS)
_SEPARATOR_PATTERN = re.compile(r"(?<=\d)[.,](?=\d)")


def set_separators(decimal: str, thousands: str) -> None:
    _separators.update({".": decimal, ",": thousands})


def get_decimal_separator() -> str:
    return _separators["."]


def localize_numbers(text: str) -> str:
    """Apply the user's separators to the numbers in `text`. Never pass user text: an ID "1.5" must not change."""
    if _separators == _DEFAULT_SEPARATORS:
        return text
    return _SEPARATOR_PATTERN.sub(lambda match: _separators[match[0]], text)


def format_censored(value: float, *, is_percent: bool = False) -> str:
    """Return a censored `value` as its sign and limit, such as ">6", or "" if it is exact."""
    if not (sign := get_limit_sign(value)):
        return ""
    limit = round(value, LIMIT_DECIMALS) * (100 if is_percent else 1) or 0.0
    return localize_numbers(f"{sign}{limit:.10g}{'%' * is_percent}")


def format_number(value: float, spec: str = ",") -> str:
    """Return `format(value, spec)` with the user's separators, or "" for NaN. A censored value keeps its sign."""
    if math.isnan(value):
        return ""
    return format_censored(value, is_percent=spec.endswith("%")) or localize_numbers(format(value, spec))


def format_invariant(value: float) -> str:
    """Format `value` independently of the locale, to six significant digits, or as an integer from 1e6."""
    return f"{value:.0f}" if abs(value) >= 1e6 else f"{value:.6g}"


def format_significant(value: float) -> str:
    return format_censored(value) or localize_numbers(format_invariant(value))


def format_score(value: float) -> str:
    """Format `value` in full if it has at most five decimals, else to two decimals (three digits if below 1)."""
    if text := format_censored(value):
        return text
    if abs(value - round(value, 5)) > 1e-9:
        value = round(value, 2) if abs(value) >= 1 else float(f"{value:.3g}")
    return format_for_editing(value)


def format_for_editing(value: float | None) -> str:
    """Format `value` for an input field, precisely enough to be parsed back unchanged. None gives ""."""
    return "" if value is None else format_number(value, ".10g")
