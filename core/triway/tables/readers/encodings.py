"""Decode a text file, and state its encoding if it is not Unicode."""

import codecs
import re
from itertools import islice
from typing import NamedTuple

lazy import chardet

from triway.common.errors import AmbiguousInputError
from triway.common.text_format import format_quoted_list, truncate_middle
from triway.tables.options import Question, ReadOptions

ENCODINGS = {
    "utf_8": "Unicode (UTF-8)",
    "utf_16": "Unicode (UTF-16)",
    "cp1252": "Western European",
    "mac_roman": "Western European (Mac)",
    "cp850": "Western European (DOS)",
    "cp1250": "Central European",
    "cp1257": "Baltic",
    "cp1254": "Turkish",
    "cp1251": "Cyrillic",
    "cp1253": "Greek",
    "cp1255": "Hebrew",
    "cp1256": "Arabic",
    "cp874": "Thai",
    "cp932": "Japanese",
    "gb18030": "Simplified Chinese",
    "cp950": "Traditional Chinese",
    "cp949": "Korean",
}
"""Display names of the encodings that Excel saves, by codec name."""

_UNICODE = ("ascii", "utf_8", "utf_8_sig", "utf_16", "utf_16_le", "utf_16_be", "utf_32")
_CANDIDATES = (*_UNICODE, *(name for name in ENCODINGS if name not in ("mac_roman", "cp850", "cp1250", "cp1257")))
"""With the other Latin code pages as candidates, chardet misreads ordinary Western European lists."""
_CHARDET_ALIASES = frozendict({"big5hkscs": "cp950"})
_NON_ASCII = re.compile(rb"[\x80-\xff][^\0-/:-?]*")


class DecodedText(NamedTuple):
    text: str
    warnings: tuple[str, ...] = ()
    question: Question | None = None


def decode_text(data: bytes, options: ReadOptions) -> DecodedText:
    """Decode `data` as `options.encoding`, or else as detected. A saved code page replaces a detected one."""
    if options.encoding:
        return DecodedText(_decode_bytes(data, options.encoding))
    detected = chardet.detect(data, max_bytes=len(data), include_encodings=_CANDIDATES, compat_names=False)["encoding"]
    if not detected:
        raise AmbiguousInputError("The file is not a spreadsheet, or its text is in an unknown encoding.", "encoding")
    if _is_unicode(detected):
        return DecodedText(_decode_bytes(data, detected))
    saved = options.saved.encoding
    encoding = saved if saved and not _is_unicode(saved) else _CHARDET_ALIASES.get(detected, detected)
    text, words = _decode_bytes(data, encoding), _sample_words(data)
    examples = format_quoted_list([truncate_middle(word.decode(encoding, "replace")) for word in words], 8)
    label = ENCODINGS.get(encoding, "the saved encoding")
    statement = f"The file is not Unicode. It was read as {label} ({encoding}), which gives {examples}."
    if encoding == saved:
        return DecodedText(text, (statement,))
    question = Question(None, f"{statement} Is that spelled right?", "encoding", _build_answers(words, encoding))
    advice = 'If that is misspelled, give the encoding, or save the file from Excel as "CSV UTF-8".'
    return DecodedText(text, (f"{statement} {advice}",), question)


def _is_unicode(encoding: str) -> bool:
    return codecs.lookup(encoding).name.startswith(("ascii", "utf"))


def _decode_bytes(data: bytes, encoding: str) -> str:
    try:
        return data.decode(encoding).removeprefix("\ufeff")
    except LookupError, ValueError:
        message = f'The file is not text in the encoding "{encoding}", so another must be chosen.'
        raise AmbiguousInputError(message, "encoding") from None


def _sample_words(data: bytes) -> list[bytes]:
    """Return the first word of `data` that contains each non-ASCII byte value, for the user to check."""
    words: dict[int, bytes] = {}
    for match in islice(_NON_ASCII.finditer(data), 2000):
        word = re.split(rb"[^A-Za-z]", data[max(match.start() - 20, 0) : match.start()])[-1] + match[0]
        words = {byte: word for byte in match[0] if byte > 127} | words
    return sorted(set(words.values()), key=data.find)


def _build_answers(words: list[bytes], assumed: str) -> dict[str, dict[str, str]]:
    """Return an answer for `assumed` and for each code page that spells `words` differently, labelled by example."""
    answers = {"Yes": {"encoding": assumed}}
    for encoding, label in ENCODINGS.items():
        spellings = [word.decode(encoding, "replace") for word in words]
        changed = [new for word, new in zip(words, spellings, strict=True) if new != word.decode(assumed, "replace")]
        if changed and not _is_unicode(encoding) and "\ufffd" not in "".join(spellings):
            answers[f"{truncate_middle(', '.join(changed[:2]))} ({label})"] = {"encoding": encoding}
    return answers
