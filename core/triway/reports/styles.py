"""Cell formats, column widths and row heights for Excel."""

import math
import re
from collections.abc import Sequence
from itertools import zip_longest
from textwrap import wrap

import numpy as np
import pandas as pd

from triway.charts.theme import LIGHT
from triway.common.frames import concat_columns, has_large_values, infer_decimals

ROW_BORDER = {"bottom": 1, "bottom_color": LIGHT.line}
MAX_COLUMN_WIDTH = 72
LINE_HEIGHT, MAX_ROW_HEIGHT = 15, 409
_LINE_LENGTH = MAX_COLUMN_WIDTH - 2
_WIDE_CHARACTER = re.compile("[\u1100-\u115f\u2e80-\ud7a3\uff00-\uff60]")
_WORD = re.compile(r"\S{1,40}|\s")


def get_alignment(cells: pd.Series) -> dict[str, object]:
    return {"align": "right" if cells.dtype.kind in "fi" else "left", "indent": 1}


def get_cell_style(cells: pd.Series, is_percent: bool = False) -> dict[str, object]:
    return {"num_format": _get_number_format(cells, is_percent), **get_alignment(cells)}


def _get_number_format(cells: pd.Series, is_percent: bool = False) -> str:
    sample = cells.iloc[:2000].dropna()
    if cells.dtype.kind == "M":
        return "yyyy-mm-dd" if (sample == sample.dt.normalize()).all() else "yyyy-mm-dd hh:mm:ss"
    if cells.dtype.kind not in "fi":
        return "General"
    if is_percent:
        return "0.0%"
    decimals = infer_decimals(cells)
    return "General" if decimals is None else f"{'#,##' * has_large_values(cells)}0.{'0' * decimals}".rstrip(".")


def _compute_width(header: str, cells: pd.Series) -> int:
    fixed_width = {"M": 19, "f": 9}.get(cells.dtype.kind)
    content_width = fixed_width or max(map(len, map(str, cells.dropna().unique().tolist())), default=0)
    max_word_length = max(map(len, header.split()), default=0)
    return min(MAX_COLUMN_WIDTH, max(content_width + 4, min(max_word_length, 28) + 5, min(len(header), 40) // 2 + 5))


def count_wrapped_lines(text: str, width: float) -> int:
    """Count the lines that `text` occupies in a wrapping cell about `width` characters wide."""
    return sum(max(1, len(wrap(line, int(width)))) for line in text.split("\n"))


def compute_header_height(frame: pd.DataFrame, widths: Sequence[int]) -> float:
    line_counts = (count_wrapped_lines(str(header), width - 3) for header, width in zip(frame, widths, strict=True))
    return min(max(line_counts, default=1) * LINE_HEIGHT + 6, MAX_ROW_HEIGHT)


def compute_row_heights(frame: pd.DataFrame, widths: Sequence[int]) -> list[float]:
    """Return each row's height in points, or 0 for a single line. Some spreadsheet programs do not autofit rows."""
    line_counts = np.ones(len(frame))
    for (_, cells), width in zip(frame.items(), widths, strict=True):
        if cells.dtype == "str":
            lengths = cells.map(_measure_text, na_action="ignore") if width == MAX_COLUMN_WIDTH else cells.str.len()
            line_counts = np.fmax(line_counts, np.ceil(lengths.to_numpy(float) / (width - 2)))
    return list(np.where(line_counts > 1, np.minimum(line_counts * LINE_HEIGHT, MAX_ROW_HEIGHT), 0).tolist())


def _measure_text(text: str) -> int:
    """Count the characters of space that `text` takes in a column of `MAX_COLUMN_WIDTH`. A line feed fills a line."""
    *lengths, last_length = map(len, (text if text.isascii() else _WIDE_CHARACTER.sub("  ", text)).split("\n"))
    return sum(max(1, math.ceil(length / _LINE_LENGTH)) * _LINE_LENGTH for length in lengths) + last_length


def _split_text(text: str) -> list[str]:
    """Split `text` between words into parts that each fit a cell of `MAX_COLUMN_WIDTH` and `MAX_ROW_HEIGHT`."""
    capacity = _LINE_LENGTH * (MAX_ROW_HEIGHT // LINE_HEIGHT - 1)
    if _measure_text(text) <= capacity:
        return [text]
    parts, size = [""], 0
    for word in _WORD.findall(text):
        if (size := size + _measure_text(word)) > capacity:
            parts.append("")
            size = _measure_text(word)
        parts[-1] += word
    return [part.strip() for part in parts]


def split_long_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """Continue each text of `frame` that exceeds Excel's tallest row in further columns, directly after its own."""
    frames = [frame.iloc[:, :0]]
    for header, cells in frame.items():
        if cells.dtype == "str" and len(cells):
            for number, parts in enumerate(zip_longest(*map(_split_text, cells.fillna(""))), 1):
                part_header = f"{header} (part {number})" if number > 1 else header
                frames.append(pd.DataFrame({part_header: parts}, frame.index, dtype="str"))
        else:
            frames.append(cells.to_frame())
    return concat_columns(*frames)


def compute_column_widths(frame: pd.DataFrame) -> list[int]:
    return [_compute_width(str(header), cells) for header, cells in frame.items()]
