"""The keys under which headers, IDs and categories are compared."""

import re
import unicodedata
from collections.abc import Sequence

_TO_ASCII = str.maketrans(
    "‘’“”‐‑–—−٫٠١٢٣٤٥٦٧٨٩۰۱۲۳۴۵۶۷۸۹",
    "''\"\"-----." + "0123456789" * 2,
    "\u00ad\u200b\u200e\u200f\u202a\u202c\u2060\ufeff",
)
_BATCH_SIZE = 5_000
_TYPOGRAPHIC = re.compile(f"[{''.join(map(chr, _TO_ASCII))}]")


def normalize_characters(text: str) -> str:
    """Replace full-width forms, Arabic digits and typographic punctuation in `text`, and remove invisible marks."""
    if text.isascii():
        return text
    text = unicodedata.normalize("NFKC", text)
    return text.translate(_TO_ASCII) if _TYPOGRAPHIC.search(text) else text


def normalize_text(text: str) -> str:
    """Return the comparison key of `text`, which ignores case and spacing. Used for headers, IDs and categories."""
    return " ".join(normalize_characters(text).casefold().split())


def normalize_texts(texts: Sequence[str]) -> list[str]:
    """Apply `normalize_text` to each of `texts`, in batches for speed."""
    keys: list[str] = []
    for start in range(0, len(texts), _BATCH_SIZE):
        batch = texts[start : start + _BATCH_SIZE]
        parts = normalize_text("\0".join(batch)).split("\0")
        keys += map(str.strip, parts) if len(parts) == len(batch) else map(normalize_text, batch)
    return keys
