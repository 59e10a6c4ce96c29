"""Writing DataFrame rows to a worksheet, within Excel's limits."""

from collections.abc import Mapping, Sequence
from inspect import unwrap
from typing import Any

import numpy as np
import pandas as pd

from triway.common.censored_values import find_censored
from triway.common.number_format import format_censored
from triway.common.progress import Progress

CHUNK_CELL_COUNT = 10_000
EXCEL_EPOCH = pd.Timestamp("1899-12-30")
MIN_DATE_SERIAL = 61
"""1 March 1900. Excel's earlier date serials are off by one or cannot be displayed, so those are written as text."""
MAX_LINE_FEEDS = 253
_INFINITIES = frozendict({np.inf: "∞", -np.inf: "-∞"})


def write_rows(
    sheet: Any,
    first_row: int,
    frame: pd.DataFrame,
    heights: Sequence[float],
    styles: Mapping[int, Any],
    progress: Progress,
) -> None:
    """Write `frame` from the zero-based `first_row`. Text is never interpreted as a formula or a link.

    `heights` is in points per row, with 0 for the default. `styles` is keyed by column index.
    """
    chunk_size = CHUNK_CELL_COUNT // max(frame.shape[1], 1) + 1
    write_number = unwrap(type(sheet).write_number)  # Bypasses the wrapper that parses A1 notation on every call.
    for start in range(0, len(frame), chunk_size):
        progress(start / len(frame))
        chunk = frame.iloc[start : start + chunk_size]
        columns = [_to_cell_values(cells, styles.get(index)) for index, (_, cells) in enumerate(chunk.items())]
        for index, values in enumerate(zip(*columns, strict=True), start):
            row = first_row + index
            if heights[index]:
                sheet.set_row(row, heights[index])
            for column, value in enumerate(values):
                if not isinstance(value, str):
                    write_number(sheet, row, column, value, styles.get(column))
                elif value:
                    sheet.write_string(row, column, limit_line_feeds(value), styles.get(column))
                else:
                    sheet.write_blank(row, column, None, styles.get(column))


def limit_line_feeds(text: str) -> str:
    """Replace line feeds in `text` beyond `MAX_LINE_FEEDS` with spaces. XlsxWriter enforces only the length limit."""
    if len(text) <= MAX_LINE_FEEDS:
        return text
    *lines, rest = text.split("\n", MAX_LINE_FEEDS)
    return "\n".join([*lines, rest.replace("\n", " ")])


def _to_cell_values(cells: pd.Series, style: Any) -> list[float | str]:
    """Convert `cells` to finite numbers and strings, with "" for a missing value and text for a censored one."""
    values = np.where(cells.isna(), "", cells.to_numpy(object)).tolist()
    if cells.dtype.kind == "M":
        serials = (cells - EXCEL_EPOCH) / pd.Timedelta(days=1)
        return [serial if serial >= MIN_DATE_SERIAL else str(raw) for serial, raw in zip(serials, values, strict=True)]
    if cells.dtype.kind == "f":
        for index in np.flatnonzero(find_censored(cells.to_numpy(float))):
            values[index] = format_censored(values[index], is_percent=bool(style) and "%" in style.num_format)
    return [_INFINITIES.get(value, value) for value in values]
