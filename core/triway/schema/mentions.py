"""Finding a person's names, IDs and contacts in free text, for erasure and for blind review alike."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import accumulate, pairwise, permutations

import regex

from triway.schema.identity import TITLES, fold_spelling, normalize_contact
from triway.schema.text_types import UNSPACED_SCRIPTS

type Span = tuple[int, int]

MIN_TERM_LENGTH = 3
"""A shorter term, such as the ID "7", would match unrelated text."""
MIN_DISTINCTIVE_LENGTH = 6
"""From this length on, a number matches however it is grouped, and a name matches with its words run together."""
MAX_PERMUTED_WORDS = 3

_UNSPACED = rf"(?:{UNSPACED_SCRIPTS}|\p{{Hangul}})"
# A token is a character of an unspaced script, a number or a word. "OkaforCV2" has three.
_TOKEN = regex.compile(
    rf"{_UNSPACED}\p{{M}}*|\p{{N}}+|(?:\p{{Lu}}\p{{M}}*)?[\p{{Ll}}\p{{M}}]+|(?:\p{{Lu}}\p{{M}}*+(?!\p{{Ll}}))+"
    rf"|(?:(?!{_UNSPACED})[\p{{L}}\p{{M}}])+"
)
_NAME_WORD = regex.compile(r"[\p{L}\p{M}'’]+")
_LOWERCASE_WORD = regex.compile(r"(?<![\w.@/])\p{Ll}+(?![\w@]|\.\w)")
PHONE_PATTERN = regex.compile(r"[+(]{0,2}\d(?:[ ().-]{0,2}\d){8,14}(?!\d)")


def get_name_variants(name: str) -> set[str]:
    """Return the ways to write all of `name`: in any order, and without its middle names."""
    words = [word for word in name.replace(",", " ").split() if word.rstrip(".").casefold() not in TITLES]
    if len(words) < 2:
        return set(words)
    rotations = [(*words[index:], *words[:index]) for index in range(len(words))]
    orders = permutations(words) if len(words) <= MAX_PERMUTED_WORDS else rotations
    ends = [(words[0], words[-1]), (words[-1], words[0])]
    return {" ".join(order) for order in (*orders, *ends)}


def get_initialed_names(name: str) -> set[str]:
    """Return the forms "C Willow" and "Willow C" of `name`, whose family name may come first or last."""
    words = get_name_words(name)
    pairs = [(words[0][0], words[-1]), (words[-1][0], words[0])] if len(words) > 1 else []
    return {" ".join(order) for pair in pairs for order in (pair, pair[::-1])}


def get_name_words(name: str) -> list[str]:
    return [word for word in _NAME_WORD.findall(name) if len(word) > 1 and word.casefold() not in TITLES]


def find_lowercase_words(text: str) -> set[str]:
    """Return the ordinary words of `text`, folded. A name that is one of them, such as Will, needs its capital."""
    return set(map(_fold_token, _LOWERCASE_WORD.findall(text)))


class MentionIndex:
    """Finds `terms` whatever their case, accents and punctuation, and `capitalized_terms` only with a capital."""

    def __init__(self, terms: Iterable[str], capitalized_terms: Iterable[str] = ()) -> None:
        self._entries: defaultdict[str, set[tuple[frozenset[int], bool]]] = defaultdict(set)
        self._phone_keys: set[str] = set()
        for needs_capital, group in ((False, terms), (True, capitalized_terms)):
            for term in group:
                tokens = list(map(_fold_token, _TOKEN.findall(term)))
                key = "".join(tokens)
                if len(key) >= MIN_TERM_LENGTH or (needs_capital and len(key) > 1) or _is_unspaced_name(term):
                    self._entries[key].add((frozenset(accumulate(map(len, tokens))), needs_capital))
                if PHONE_PATTERN.fullmatch(term) and (phone_key := normalize_contact(term)):
                    self._phone_keys.add(phone_key)
        self._keys = sorted(self._entries)

    def find_spans(self, text: str) -> Iterator[Span]:
        """Yield the start and the end of each mention in `text`. Mentions may overlap."""
        matches = list(_TOKEN.finditer(text))
        tokens = [_fold_token(match[0]) for match in matches]
        for first in range(len(tokens)):
            key = ""
            for last in range(first, len(tokens)):
                key += tokens[last]
                index = bisect_left(self._keys, key)
                if index == len(self._keys) or not self._keys[index].startswith(key):
                    break
                if self._keys[index] == key and self._is_mention(key, text, matches[first : last + 1]):
                    yield matches[first].start(), matches[last].end()
        if self._phone_keys:
            numbers = PHONE_PATTERN.finditer(text)
            yield from (match.span() for match in numbers if normalize_contact(match[0]) in self._phone_keys)

    def _is_mention(self, key: str, text: str, matches: list[regex.Match[str]]) -> bool:
        """Return whether `matches`, which spell `key`, are divided as one of its terms is: "as a" is not Asa."""
        start, end, is_short = matches[0].start(), matches[-1].end(), len(key) < MIN_DISTINCTIVE_LENGTH
        if key.isdecimal() and not is_short:
            return True
        if key.isdecimal() and (text[start - 1 : start] + text[end : end + 1]).strip(" .,;:()_-/").isalpha():
            return False  # Part of a code or a dose, such as "B120" or "120mg".
        offsets = list(accumulate(len(_fold_token(match[0])) for match in matches))
        gaps = {offset for offset, (a, b) in zip(offsets, pairwise(matches), strict=False) if a.end() < b.start()}
        return any(
            gaps <= boundaries
            and (not is_short or boundaries <= set(offsets))
            and not (needs_capital and any(match[0][0].islower() for match in matches))
            for boundaries, needs_capital in self._entries[key]
        )


def replace_spans(text: str, spans: Iterable[Span], replacement: str) -> str:
    """Return `text` with each of `spans` replaced. Spans that overlap or are one space apart are replaced as one."""
    parts, position = list[str](), 0
    for start, end in sorted(spans):
        if not parts or (start > position and text[position:start] != " "):
            parts += text[position:start], replacement
        position = max(position, end)
    return "".join(parts) + text[position:]


def _is_unspaced_name(term: str) -> bool:
    """Return whether `term` is in a script in which two characters make a name."""
    return len(term) > 1 and bool(regex.match(_UNSPACED, term))


_fold_token = lru_cache(1 << 16)(fold_spelling)
