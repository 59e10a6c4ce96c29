"""Renders a case's free text with the words that influenced the prediction."""

from collections.abc import Mapping, Sequence
from html import escape

from triway.common.text_format import format_quoted_list
lazy from triway.triage.predictor.notes import WeightedSpan


def highlight_notes(notes: Mapping[str, str], word_spans: Mapping[str, Sequence[WeightedSpan]]) -> str:
    """Render `notes` as HTML with `word_spans` highlighted. Their signs would reveal the prediction, so are omitted."""
    paragraphs = []
    for name, text in notes.items():
        parts, offset = [escape(f"{name}: ")], 0
        for start, stop, _ in word_spans.get(name, ()):
            parts.append(f"{escape(text[offset:start])}<b><u>{escape(text[start:stop])}</u></b>")
            offset = stop
        paragraphs.append(f"<div style='white-space: pre-wrap'>{''.join(parts)}{escape(text[offset:])}</div>")
    return "".join(paragraphs)


def format_word_evidence(notes: Mapping[str, str], word_spans: Mapping[str, Sequence[WeightedSpan]]) -> str:
    """List the words of `notes` that count for and against the prediction, strongest first in each note."""
    sides: dict[str, list[str]] = {"for": [], "against": []}
    for name, spans in word_spans.items():
        for start, stop, weight in sorted(spans, key=lambda span: -abs(span.weight)):
            sides["for" if weight > 0 else "against"].append(notes[name][start:stop])
    return " ".join(
        f"Words {side} this guess: {format_quoted_list(words, len(words))}." for side, words in sides.items() if words
    )
