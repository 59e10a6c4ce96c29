"""Propose an order and merges for the categories of a text column, for the user to confirm."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from triway.common.text_normalization import normalize_text
from triway.schema.column_words import matches_topic
from triway.tables.keywords import is_missing_or_error
from triway.tables.values.annotated_numbers import split_rating

# Each scale is in ascending order. Words of equal rank are separated by "/".
_SCALES = [
    [step.split("/") for step in scale.split(" < ")]
    for scale in (
        "no/n/false/f/nein/non/nee/falsch/faux/нет/否 < maybe/partly/partial"
        " < yes/y/true/t/ja/oui/sí/si/sim/wahr/vrai/да/是",
        "unacceptable/terrible < very poor/very bad/very weak < poor/bad/weak/unsatisfactory/inadequate"
        " < below average/needs improvement/marginal < fair"
        " < average/satisfactory/adequate/acceptable/ok/okay < above average < good < strong"
        " < very good/very strong/great < excellent < outstanding/exceptional",
        "none < very low < low < medium/moderate/average/mid/normal < high < very high",
        "none/absent < mild < moderate < severe < very severe/critical",
        "strongly disagree < disagree < somewhat disagree < neutral/neither agree nor disagree/undecided"
        " < somewhat agree < agree < strongly agree",
        "very dissatisfied < dissatisfied < neutral < satisfied < very satisfied",
        "never < rarely/seldom < occasionally < sometimes < often/frequently < usually < always",
        "fail/failed < borderline < pass/passed < merit/credit < distinction < high distinction",
        "none < beginner/novice/basic < elementary < intermediate < upper intermediate < advanced"
        " < fluent/proficient < expert/native",
        "not met/does not meet/does not meet expectations/below expectations < partly met/partially met"
        " < met/meets/meets expectations < exceeded/exceeds/exceeds expectations < outstanding",
        "strong no/strong no hire < no/no hire < maybe < yes/hire < strong yes/strong hire",
        "none < primary < secondary/high school < diploma/associate"
        " < bachelor/bachelors/bachelor's/bsc/ba < master/masters/master's/msc/ma/mba < phd/doctorate",
        "intern < entry < junior < mid/mid level < senior < lead < principal",
        "negative/neg < positive/pos",
        "f < e < d- < d < d+ < c- < c < c+ < b- < b < b+ < a- < a < a+/a*",
        "a1 < a2 < b1 < b2 < c1 < c2",
    )
]
_SCALE_RANKS = [{word: rank for rank, step in enumerate(scale) for word in step} for scale in _SCALES]
_DEGREE_CLASSES = (
    "fail",
    "pass ordinary unclassified",
    "third 3rd 3 iii",
    "2:2 2.2 2/2 2:ii 2.ii 2ii ii.2 ii:2 lowersecond lower2nd secondlower lowersecond2:2 2:2lowersecond",
    "2:1 2.1 2/1 2:i 2.i 2i ii.1 ii:1 uppersecond upper2nd secondupper uppersecond2:1 2:1uppersecond",
    "first 1st 1 i 1:1 first1st",
)
_DEGREE_RANKS = {word: rank for rank, spellings in enumerate(_DEGREE_CLASSES) for word in spellings.split()}
"""UK degree classes, without spaces, brackets, "class" or "honours"."""
_RANGE = re.compile(r"(?P<from>\d+) ?(?P<to>(?:-|to) ?\d+|\+|or more)? ?(?P<unit>[^\W\d]*)")
_MAX_RATING_COUNT = 50
_ABBREVIATIONS = {
    "y": ("yes",),
    "n": ("no",),
    "t": ("true", "yes"),
    "f": ("female", "false", "no"),
    "m": ("male",),
    "true": ("yes",),
    "false": ("no",),
    "1": ("yes", "true"),
    "0": ("no", "false"),
    "pos": ("positive",),
    "neg": ("negative",),
}


def _normalize_category(value: str) -> str:
    """Normalize `value`, strip trailing punctuation, and replace hyphens and underscores between words with spaces."""
    return re.sub(r"(?<=[^\W\d])[-_ ]+(?=[^\W\d])", " ", normalize_text(value).rstrip(".!,; "))


def propose_order(values: Collection[str]) -> tuple[str, ...] | None:
    """Return `values` sorted from worst to best, or None if they match no known scale."""
    keys = {value: _normalize_category(value) for value in sorted(set(values))}
    if not keys:
        return None
    if ranks := _find_scale_ranks(keys.values()) or _find_degree_ranks(keys.values()):
        return tuple(sorted(keys, key=lambda value: ranks[keys[value]]))
    # Sort ratings by their numbers, in the direction that their labels imply: "1 - Excellent" ranks highest.
    ratings = {value: (int(key), "") if key.isdecimal() else split_rating(key) for value, key in keys.items()}
    if all(ratings.values()) and (direction := _infer_direction(ratings.values())):
        return tuple(sorted(keys, key=lambda value: direction * (ratings[value] or (0,))[0]))
    return _sort_ranges(keys)


def is_reversed_scale(values: Collection[str]) -> bool:
    """Return whether `values` give better labels lower numbers, as in "1 - Excellent" and "5 - Poor"."""
    return len(values) <= _MAX_RATING_COUNT and _infer_direction(map(split_rating, values)) < 0


def is_numbered_scale(name: str, values: Collection[str]) -> bool:
    """Return whether the column `name`, whose `values` have labels such as `4 Good`, should be read as its numbers.

    Other labeled values stay text: they may be outcomes or categories, and known labels give their own order.
    """
    values = [value for value in values if not is_missing_or_error(normalize_text(value)) and value]
    ratings = [rating for rating in map(split_rating, values) if rating] if len(values) <= _MAX_RATING_COUNT else []
    if 2 * len(ratings) <= len(values):
        return False
    is_known = all(_find_scale_ranks([_normalize_category(label)]) for _, label in ratings) or _infer_direction(ratings)
    is_score = matches_topic(name, "score")
    if any(re.match(r"[\d.,]+ \w", value) for value in values):  # Such a label would otherwise parse as a unit.
        return is_score or (bool(is_known) and not matches_topic(name, "outcome"))
    return any(score % 1 for score, _ in ratings) or (is_score and propose_order(values) is None)


def _find_scale_ranks(keys: Collection[str]) -> dict[str, int]:
    return next((ranks for ranks in _SCALE_RANKS if all(key in ranks for key in keys)), {})


def _find_degree_ranks(keys: Collection[str]) -> dict[str, int]:
    classes = {key: re.sub(r"\b(class|honou?rs|hons|degree|with)\b|[-\s()]", "", key) for key in keys}
    # "First", "Third" and bare numbers are ambiguous, so require a second-class degree or a keyword.
    is_degree = any(
        _DEGREE_RANKS.get(degree) in (3, 4) or "class" in key or "hon" in key for key, degree in classes.items()
    )
    ranks = {key: _DEGREE_RANKS[degree] for key, degree in classes.items() if degree in _DEGREE_RANKS}
    return ranks if is_degree and len(ranks) == len(classes) else {}


def _infer_direction(ratings: Iterable[tuple[float, str] | None]) -> int:
    """Return 1 if the known labels in `ratings` improve as the scores rise, -1 if they worsen, or 0 if unknown."""
    labeled = [(score, _normalize_category(label)) for score, label in sorted(filter(None, ratings))]
    steps = max(([ranks[label] for _, label in labeled if label in ranks] for ranks in _SCALE_RANKS), key=len)
    if len(set(steps)) < 2:
        return 0
    return 1 if steps == sorted(steps) else -1 if steps == sorted(steps, reverse=True) else 0


def _sort_ranges(keys: Mapping[str, str]) -> tuple[str, ...] | None:
    """Sort ranges that share a unit, such as "1-2 years" and "10+ years". Return None if `keys` has other values."""
    ranges = {value: match for value, key in keys.items() if (match := _RANGE.fullmatch(key))}
    starts = {value: int(match["from"]) for value, match in ranges.items()}
    units = {match["unit"].removesuffix("s") for match in ranges.values()}
    if len(set(starts.values())) == len(keys) and len(units) == 1 and any(match["to"] for match in ranges.values()):
        return tuple(sorted(keys, key=starts.__getitem__))
    return None


def propose_merges(values: Collection[str]) -> dict[str, str]:
    """Map each of `values` that is probably a variant spelling of another to that other value."""
    variants = defaultdict(list)
    for value in sorted(set(values), key=lambda value: (len(value), value.isupper(), value)):
        variants[_normalize_category(value)].append(value)
    merges: dict[str, str] = {}
    for key, spellings in variants.items():
        target = next((variants[word][0] for word in _ABBREVIATIONS.get(key, ()) if word in variants), spellings[0])
        merges |= {value: target for value in spellings if value != target}
    return {value: merges.get(target, target) for value, target in merges.items()}
