"""Formatting of counts, lists and labels in user-facing text."""

from collections.abc import Collection
from itertools import islice

from triway.common.number_format import format_number


def format_count(count: int, singular: str, plural: str | None = None) -> str:
    """Format `count` with its noun, as in "1 place" or "1,200 places". `plural` defaults to `singular` + "s"."""
    return f"{format_number(count)} {singular if count == 1 else plural or singular + 's'}"


def format_list(items: Collection[object], max_items: int = 5) -> str:
    """Join `items` as "A, B and C". Items beyond `max_items` are counted, as in "A, B and 12 more"."""
    labels = [str(item) for item in islice(items, max_items)]
    if len(items) > max_items:
        labels.append(f"{format_number(len(items) - max_items)} more")
    return " and ".join(filter(None, [", ".join(labels[:-1]), *labels[-1:]]))


def format_quoted_list(items: Collection[object], max_items: int = 5) -> str:
    """Join `items` as `format_list` does, with each in double quotes."""
    return format_list([f'"{item}"' for item in items], max_items)


def truncate_middle(text: object, max_length: int = 26) -> str:
    """Fit `text` on one line of `max_length` characters. The end is kept, since similar names often differ there."""
    line = " ".join("".join(c if c.isprintable() else " " for c in str(text)).split())
    tail_length = max_length // 3
    return line if len(line) <= max_length else f"{line[: max_length - tail_length - 1]}…{line[-tail_length:]}"
