"""Extract numbers from laboratory results with flags, ratings with labels, and durations.

The converters take a column's distinct texts, and map those that they recognize to plain numeric strings.
"""

import re
from collections import Counter
from collections.abc import Sequence

from triway.common.text_normalization import normalize_characters, normalize_text
from triway.schema.column_words import matches_topic
from triway.tables.grid import format_raw_number

_FLAG = r"HH?|LL?|(?i:high|low|hi|lo|abn(?:ormal)?|crit(?:ical)?)"
_FLAG_SYMBOL = r"[*!†↑↓▲▼]"
_ANNOTATION = r"N|[A-F][-+]?|[\d.,]+ ?%|[\d.,]+ ?- ?[\d.,]+"
"""Bracketed text after a number: a letter grade, a percentage or a reference range."""
_FLAGGED = re.compile(
    rf"(?:{_FLAG_SYMBOL}+ ?|\((?:{_FLAG})\) ?|(?:{_FLAG}) (?=[<>]?\d+[.,]))?(.*?\d.*?)"
    rf"(?: ?{_FLAG_SYMBOL}+|(?: |(?<=\d))(?:{_FLAG})| [AN]| ?[(\[](?:{_FLAG}|{_ANNOTATION})[)\]])*"
)
_SMALL_VOLUME = re.compile(r"(?i)\d ?[mdc]l\b")

_LABEL = r"[^\W\d_]{2}[^\d()]+?"
_SCORE = r"(?P<score>10|-?\d(?:[.,]\d)?)"
_RATING_PATTERNS = (
    re.compile(rf"{_SCORE}(?: ?[-=:.)] ?| (?=\S{{4}}|bad|ok|not )| ?\()(?P<label>{_LABEL}|ok)\)?"),
    re.compile(rf"{_SCORE}(?: ?[=:] ?| [-–] )(?P<label>[^\W\d_]{{2}}.*)"),
    re.compile(rf"(?P<label>{_LABEL})(?: ?[-=:(] ?| )?(?P<score>10|\d)\)?"),
)
_QUANTITY_WORD = re.compile(r"(sec(ond)?|min(ute)?|hour|hr|day|week|wk|month|mth|year|yr|hundred|thousand|million)s?")

_CLOCK = re.compile(r"(\d{1,4}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?")
_MINUTES_PER_UNIT = frozendict(
    {"d(?:ays?)?": 1440, "h(?:ours?|rs?)?": 60, "m(?:in(?:ute)?s?)?": 1, "s(?:ec(?:ond)?s?)?": 1 / 60}
)
_UNIT_DURATION = re.compile("".join(rf"(?:(\d+(?:\.\d+)?) ?{unit},? ?)?" for unit in _MINUTES_PER_UNIT))


def strip_flags(texts: Sequence[str]) -> dict[str, str]:
    """Strip flags from `texts` such as `5.5 H` and `11.2*`. If any text is in milliliters, `2 L` is a volume."""
    has_volumes = any(map(_SMALL_VOLUME.search, texts))
    candidates = (text for text in texts if len(text) < 40 and not (has_volumes and text.endswith("L")))
    matches = ((text, _FLAGGED.fullmatch(normalize_characters(text))) for text in candidates)
    return {text: match[1] for text, match in matches if match and match[1] != match[0]}


def split_rating(text: str) -> tuple[float, str] | None:
    """Split `text` such as `1 - Poor`, `5 (high)` or `Excellent 5` into (score, label), or return None."""
    for pattern in _RATING_PATTERNS if len(text) < 200 else ():
        match = pattern.fullmatch(normalize_text(text))
        if match and not _QUANTITY_WORD.fullmatch(match["label"].split()[0]):
            return float(match["score"].replace(",", ".")), match["label"].strip()
    return None


def strip_labels(texts: Sequence[str], scores: set[float], *, is_scale: bool) -> dict[str, str]:
    """Strip labels from the `texts` of a rating scale, whose unlabeled values are `scores`.

    Unless `is_scale`, the word in `4 tablets` is a unit if the column also has a plain 4.
    """
    ratings = {text: rating for text in texts if (rating := split_rating(text))}
    labels = dict(pairs := set(ratings.values()))
    if len(pairs) > len(set(labels.values())) or not all(0 <= score <= 10 and not score % 0.5 for score in scores):
        return {}
    return {
        text: format_raw_number(score)
        for text, (score, _) in ratings.items()
        if is_scale or score not in scores or re.match(r"[\d.,]+ ?[-=:(]", text)
    }


def convert_to_minutes(name: str, texts: Sequence[str], *, is_forced: bool) -> dict[str, str]:
    """Convert durations to minutes. `09:15` is a time of day unless `name`, `texts` or `is_forced` says otherwise."""
    clocks = {text: match.groups() for text in texts if (match := _CLOCK.fullmatch(text))}
    durations = {text: match.groups() for text in texts if text and (match := _UNIT_DURATION.fullmatch(text.lower()))}
    part_counts = Counter(len(list(filter(None, parts))) for parts in clocks.values())
    hours = [int(parts[0]) for parts in clocks.values()]
    is_compound = any(len(list(filter(None, parts))) > 1 for parts in durations.values())
    is_duration = clocks and (max(hours) > 24 or (not any(hours) and part_counts[3] > 1))
    if not (is_compound or is_duration or (clocks and (is_forced or matches_topic(name, "duration")))):
        return {}
    # In a column that has h:mm:ss values such as 1:02:10, the value 59:30 is mm:ss.
    padding = 2 if part_counts[3] or matches_topic(name, "minutes_and_seconds") else 1
    durations |= {
        text: (0, *parts) if parts[2] else (*[0] * padding, *parts[:2], 0)[:4] for text, parts in clocks.items()
    }
    return {text: format_raw_number(round(_sum_minutes(parts), 4)) for text, parts in durations.items()}


def _sum_minutes(parts: Sequence[str | int | None]) -> float:
    """Convert `parts`, which are (days, hours, minutes, seconds), to minutes."""
    return sum(float(part or 0) * factor for part, factor in zip(parts, _MINUTES_PER_UNIT.values(), strict=True))
