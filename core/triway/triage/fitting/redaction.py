"""Removal of personal names from notes, before terms are selected."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import regex

from triway.triage.predictor.notes import SYLLABLE_PATTERN, TOKEN_PATTERN, normalize_token, tokenize_text

_TITLED_NAME = regex.compile(
    r"\b(?i:dr|dra|mr|mrs|ms|miss|mx|prof|herrn?|frau|mme|mlle|sra?)\b\.? *[\w'’-]+"
    r"|\b(?i:sir|doctor|nurse|sister) \p{Lu}[\w'’-]+"
    r"|\w{1,2}(?:先生|女士|小姐|太太|医生|醫生|大夫|医师|醫師|护士|主任|さん|様|氏)|\w{1,3} ?(?:씨|님)"
    r"|(?:นางสาว|นาง|นาย|คุณ|นพ\.|พญ\.) ?\X{1,6}|(?:السيدة?|الدكتورة?|श्रीमती|श्री|डॉ\.?) \w+"
)
_CONTACT = regex.compile(r"(?<!\S)[^\s@]++@\S+|https?://\S+|\d(?:[ -]?\d){4,}")
_GERMAN_WORD = regex.compile(r"\b(?:und|mit|keine?|nicht|seit|bei|ist)\b")
_SENTENCE_START = regex.compile(r"(?:^|[.!?:\n])[^\p{L}\n.!?:]*+(\p{L}[\p{L}\p{M}]*)")
_MAX_ABBREVIATION_LENGTH = 4


def redact_notes(notes: Sequence[str], row_names: Sequence[str], all_names: Sequence[str]) -> list[list[str]]:
    """Tokenize `notes`, replacing each possible name with a clause terminator.

    `row_names` holds the names on each note's row, and `all_names` those on any row.
    """
    name_tokens = {token for name in all_names for token in tokenize_text(name) if not SYLLABLE_PATTERN.match(token)}
    banned = name_tokens | _find_proper_nouns(notes, has_known_names=any(all_names))
    # One syllable of a name is often an ordinary word, so names from other rows are matched by syllable bigrams.
    pairs = {pair for name in all_names for pair in pairwise(tokenize_text(name)) if SYLLABLE_PATTERN.match(pair[0])}
    redacted = []
    for note, name in zip(notes, row_names, strict=True):
        tokens, row_tokens = tokenize_text(_TITLED_NAME.sub(".", _CONTACT.sub(".", note))), set(tokenize_text(name))
        pair_indices = {index + step for index, pair in enumerate(pairwise(tokens)) if pair in pairs for step in (0, 1)}
        indices = pair_indices | {index for index, token in enumerate(tokens) if token in banned or token in row_tokens}
        redacted.append(["" if index in indices else token for index, token in enumerate(tokens)])
    return redacted


def _find_proper_nouns(notes: Sequence[str], *, has_known_names: bool) -> set[str]:
    """Return the tokens that are capitalized in `notes` more often than not.

    Sentence-initial and all-uppercase words are not evidence. A word that occurs only in those forms is also returned,
    unless `has_known_names` or it is short enough to be an abbreviation.
    """
    word_counts, start_counts = Counter[str](), Counter[str]()
    for note in notes:
        if not note.isupper() and not _GERMAN_WORD.search(note):  # German capitalizes every noun.
            word_counts.update(TOKEN_PATTERN.findall(note))
            start_counts.update(_SENTENCE_START.findall(note))
    lowercase, capitalized, candidates = Counter[str](), Counter[str](), set()
    for word, count in word_counts.items():
        if not word[0].isupper():
            lowercase[normalize_token(word)] += count
        elif len(word) > _MAX_ABBREVIATION_LENGTH or not word[:2].isupper():
            capitalized[normalize_token(word)] += 0 if word.isupper() else count - start_counts[word]
            candidates.add(normalize_token(word))
    return {
        word for word in candidates if capitalized[word] > lowercase[word] or not (lowercase[word] or has_known_names)
    }
