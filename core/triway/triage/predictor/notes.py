"""Linear scoring of free text by its words and short phrases, which are stored only as hashes."""

import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from hashlib import blake2b
from typing import Annotated, NamedTuple

import numpy as np
import pandas as pd
import regex

from triway.common.arrays import FloatArray, IndexArray
from triway.schema.text_types import UNSPACED_SCRIPTS
from triway.triage.predictor.serialization import Component, Float32Array, HashArray, register_stored_keys

# Stored hashes depend on this tokenization. To change it, increment `serialization.VERSION`.
_SYLLABIC = rf"[{UNSPACED_SCRIPTS}\p{{Hangul}}]"
_LETTER = rf"[[\p{{L}}\p{{N}}]--{_SYLLABIC}]"
TOKEN_PATTERN = regex.compile(
    rf"[\p{{Terminal_Punctuation}}…]|{_SYLLABIC}[\p{{M}}ﾞﾟ]*[ำาຳາ]?|{_LETTER}[{_LETTER}\p{{M}}\p{{Cf}}]*", regex.V1
)
"""Matches a clause terminator, one character of a script without word spacing, or a word."""
SYLLABLE_PATTERN = regex.compile(_SYLLABIC, regex.V1)
_STEM_LENGTH = 5
_MIN_SPAN_WEIGHT, _MAX_SPAN_COUNT = 0.02, 6


class WeightedSpan(NamedTuple):
    """A character range of a note, with its weight for (+) or against (-) a class."""

    start: int
    stop: int
    weight: float


@dataclass(frozen=True, eq=False)
class Vocabulary(Component):
    """One column's terms. A note's score is the sum of its terms' `weights` divided by the L2 norm of their `idf`."""

    hashes: Annotated[HashArray, "terms"]
    idf: Annotated[Float32Array, "terms"]
    weights: Annotated[Float32Array, "terms scores"]
    """One column per class or, with two classes, one for the second class."""
    biases: Annotated[Float32Array, "scores"]

    def is_valid(self, sizes: Mapping[str, int]) -> bool:
        return sizes["terms"] > 0 and bool((self.hashes[1:] > self.hashes[:-1]).all() and (self.idf > 0).all())

    def score_notes(self, cells: pd.Series) -> FloatArray:
        notes = [dict.fromkeys(extract_terms(text)) for text in to_strings(cells)]
        indices = self._find_indices([term for note in notes for term in note])
        rows = np.repeat(np.arange(len(notes)), [len(note) for note in notes])[indices >= 0]
        indices = indices[indices >= 0]
        norms = np.sqrt(np.bincount(rows, np.square(self.idf[indices]), len(notes)))
        sums = np.column_stack([np.bincount(rows, weights, len(notes)) for weights in self.weights[indices].T])
        return np.asarray(self.biases + sums / np.where(norms, norms, 1)[:, None])

    def compute_spans(self, text: str, class_index: int) -> list[WeightedSpan]:
        """Return each token's contribution to the score of `class_index`. A term's tokens share its weight equally."""
        tokens = list(TOKEN_PATTERN.finditer(text))
        terms = list(iter_terms([normalize_token(token[0]) for token in tokens]))
        indices = self._find_indices([term for term, _, _ in terms])
        term_indices, counts = np.unique(indices[indices >= 0], return_counts=True)
        column, sign = (class_index, 1) if len(self.biases) > 1 else (0, 2 * class_index - 1)
        weights = sign * self.weights[term_indices, column]
        shares = dict(zip(term_indices, weights / counts / np.linalg.norm(self.idf[term_indices]), strict=True))
        contributions = np.zeros(len(tokens))
        for (_, start, stop), index in zip(terms, indices, strict=True):
            contributions[start:stop] += shares.get(index, 0) / (stop - start)
        indices = np.flatnonzero(contributions)
        return [WeightedSpan(*tokens[index].span(), float(contributions[index])) for index in indices]

    def _find_indices(self, terms: Sequence[str]) -> IndexArray:
        """Return the index of each of `terms` in `hashes`, or -1 if it is unknown."""
        codes, uniques = pd.factorize(np.array(terms, object))
        hashes = hash_terms(uniques)
        indices = np.searchsorted(self.hashes, hashes).clip(max=len(self.hashes) - 1)
        return np.where(self.hashes[indices] == hashes, indices, -1)[codes]


register_stored_keys(Vocabulary, hashes="hashes", idf="rarities", weights="weights", biases="biases")


def select_top_spans(spans: Sequence[WeightedSpan]) -> list[WeightedSpan]:
    """Return the heaviest `spans` in text order, merging adjacent spans of the same sign into phrases."""
    min_weight = max(_MIN_SPAN_WEIGHT, max((abs(span.weight) for span in spans), default=0) / 3)
    phrases: list[WeightedSpan] = []
    for span in (span for span in spans if abs(span.weight) >= min_weight):
        if phrases and span.start - phrases[-1].stop <= 1 and span.weight * phrases[-1].weight > 0:
            previous = phrases.pop()
            span = WeightedSpan(previous.start, span.stop, previous.weight + span.weight)
        phrases.append(span)
    return sorted(sorted(phrases, key=lambda phrase: -abs(phrase.weight))[:_MAX_SPAN_COUNT])


def to_strings(cells: pd.Series) -> list[str]:
    return [str(cell) for cell in cells.astype(object).where(cells.notna(), "")]


@lru_cache(100_000)
def normalize_token(token: str) -> str:
    """Return `token` case-folded and NFKC-normalized, with ASCII digits. A clause terminator becomes empty."""
    normalized = unicodedata.normalize("NFKC", token).casefold()
    chars = (char for char in normalized if unicodedata.category(char)[0] in "LMN")
    return "".join(str(unicodedata.decimal(char, char)) for char in chars)


def tokenize_text(text: str) -> list[str]:
    return list(map(normalize_token, TOKEN_PATTERN.findall(text)))


def iter_terms(tokens: Sequence[str]) -> Iterator[tuple[str, int, int]]:
    """Yield (term, start, stop) for each of `tokens`, its stem, and each bigram or syllable trigram within a clause."""
    second_last = last = ""
    for index, token in enumerate(tokens):
        if token:
            yield token, index, index + 1
            if len(token) >= _STEM_LENGTH:
                yield f"{token[:_STEM_LENGTH]}-", index, index + 1
            if last:
                yield f"{last} {token}", index - 1, index + 1
                if second_last and not token.isascii() and SYLLABLE_PATTERN.match(token):
                    yield f"{second_last} {last} {token}", index - 2, index + 1
        second_last, last = last, token


def extract_terms(text: str) -> list[str]:
    return [term for term, _, _ in iter_terms(tokenize_text(text))]


def hash_terms(terms: Iterable[str]) -> HashArray:
    digests = b"".join(blake2b(term.encode(errors="replace"), digest_size=8).digest() for term in terms)
    return np.frombuffer(digests, "<u8").astype(np.uint64)
