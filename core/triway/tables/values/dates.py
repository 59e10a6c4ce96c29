"""Parse dates in common regional formats."""

import re
from datetime import datetime, timedelta
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from triway.common.arrays import FloatArray
from triway.common.text_normalization import normalize_text

_MONTH_NAMES = (
    "january januar janvier janv enero ene gennaio janeiro januari jan",
    "february februar février févr febrero febbraio fevereiro februari feb fev",
    "march märz mär mrz mars marzo março maart mrt mar",
    "april avril avr abril abr aprile apr",
    "may mai mayo maggio maio mei",
    "june juni juin junio giugno junho jun",
    "july juli juillet juil julio luglio julho jul",
    "august août agosto ago augustus aug",
    "september septembre septiembre settembre setembro sept sep set",
    "october oktober octobre octubre ottobre outubro oct okt out",
    "november novembre noviembre novembro nov",
    "december dezember décembre déc diciembre dicembre dezembro dec dez dic",
)
_MONTHS = {name: month for month, names in enumerate(_MONTH_NAMES, 1) for name in names.split()}

_ZONE = r"(?:z|(?:utc|gmt)?([-+]\d\d?(?::?\d\d)?)|utc|[a-z]{1,3}t)?(?: \([^()]*\))?"
_TIME = rf"(?:(?:,? | at |[t:])(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d{{1,9}}))?)? ?([ap]m)? ?{_ZONE})?"
_WORD = r"[^\W\d_]{3,10}"
_YEAR = r"\d{4}|\d\d"
_ISO = re.compile(r"[1-9]\d{3}-\d\d-\d\d(?: \d\d:\d\d:[0-5]\d)?", re.ASCII)
_ISO_LINES = re.compile(rf"(?:(?:{_ISO.pattern})?\n)*+", re.ASCII)
_YEAR_FIRST = re.compile(rf"(\d{{4}})[-/.年년] ?(\d\d?|{_WORD})[-/.月월] ?(\d\d?)[.日일]?{_TIME}")
_YEAR_LAST = re.compile(rf"(\d\d?)[-/.] ?(\d\d?)[-/.] ?({_YEAR}){_TIME}")
_DAY_NAME = re.compile(rf"(?:{_WORD},? )?(\d\d?)(?:st|nd|rd|th|\.)?[- /]?({_WORD})\.?,?[- /]?({_YEAR}){_TIME}")
_NAME_DAY = re.compile(rf"(?:{_WORD},? )?({_WORD})\.?[- ](\d\d?)(?:st|nd|rd|th)?,?[- ]({_YEAR}){_TIME}")

type DateArray = NDArray[np.datetime64]
type DateCandidates = tuple[datetime | None, datetime | None]


def parse_date(text: str) -> DateCandidates:
    """Parse `text` as (day-first, month-first) dates. Each is None if invalid."""
    text = normalize_text(text)
    if match := _YEAR_LAST.fullmatch(text):
        first, second, year, *time = match.groups()
        # Dot-separated dates are day-first in every locale.
        is_dotted = text[len(first)] == "."
        day_first, month_first = _build_datetime(year, second, first, time), _build_datetime(year, first, second, time)
        return day_first, (day_first if is_dotted else month_first)
    if match := _YEAR_FIRST.fullmatch(text):
        year, month, day, *time = match.groups()
    elif match := _DAY_NAME.fullmatch(text):
        day, month, year, *time = match.groups()
    elif match := _NAME_DAY.fullmatch(text):
        month, day, year, *time = match.groups()
    else:
        return None, None
    date = _build_datetime(year, month, day, time)
    return date, date


def parse_dates(texts: NDArray[Any]) -> tuple[DateArray, DateArray]:
    """Apply `parse_date` to `texts`. ISO dates, which workbooks produce in bulk, take a vectorized path."""
    is_all_iso = _ISO_LINES.fullmatch(lines := "\n".join([*texts, ""])) and lines.count("\n") == len(texts)
    iso_texts = texts if is_all_iso else np.where([bool(_ISO.fullmatch(text)) for text in texts], texts, "")
    day_first = pd.to_datetime(iso_texts, format="ISO8601", errors="coerce", cache=False).to_numpy("M8[us]", copy=True)
    month_first = day_first.copy()
    if len(rest := np.flatnonzero(np.isnat(day_first))):
        parsed = zip(*map(parse_date, texts[rest]), strict=True)
        day_first[rest], month_first[rest] = (pd.DatetimeIndex(dates, dtype="M8[us]").to_numpy() for dates in parsed)
    return day_first, month_first


def from_serial_dates(days: FloatArray, is_1904_epoch: bool = False) -> DateArray:
    """Convert Excel serial `days` to dates. Values outside 1927 to 2091 are unlikely to be dates, and give NaT."""
    days = days + 1462 * is_1904_epoch
    seconds = np.round(np.where((days >= 10_000) & (days < 70_000), days, np.nan) * 86_400)
    dates: DateArray = np.datetime64("1899-12-30", "us") + seconds.astype("m8[s]")
    return dates


def _build_datetime(year: str, month: str, day: str, time: list[str]) -> datetime | None:
    """Build a datetime, or return None if it is invalid. A `time` with an offset is converted to UTC."""
    hour, minute, second, fraction, meridiem, offset = time
    century = 0 if len(year) == 4 else 2000 if int(year) < 30 else 1900  # As in Excel.
    hours = int(hour or 0) if not meridiem else int(hour) % 12 + 12 * (meridiem == "pm")
    microseconds = int(fraction[:6].ljust(6, "0")) if fraction else 0
    try:
        result = datetime(century + int(year), _MONTHS.get(month) or int(month), int(day))
        result = result.replace(hour=hours, minute=int(minute or 0), second=int(second or 0), microsecond=microseconds)
        if offset:
            digits = offset[1:].replace(":", "")
            offset_hours, offset_minutes = divmod(int(digits), 100) if len(digits) > 2 else (int(digits), 0)
            result -= int(offset[0] + "1") * timedelta(hours=offset_hours, minutes=offset_minutes)
    except ValueError, OverflowError:
        return None
    return result
