"""Horizontal bar charts shared by selection and triage."""

from collections.abc import Sequence
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from triway.charts.theme import Chart, Theme, Tooltips, add_legend, get_label_box
from triway.common.number_format import format_number
from triway.common.text_format import truncate_middle

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_BAR_COUNT = 14
ROWS_PER_INCH = 2.2
LABEL_CHARS_PER_INCH = 7
MIN_ROW_INCHES, CAPTION_INCHES = 0.2, 0.35
HATCHES = ("", "///", "", "...", "xx", "")


def set_row_labels(axes: Axes, theme: Theme, labels: Sequence[object]) -> None:
    max_length = int(np.clip(axes.figure.bbox.width / axes.figure.dpi * LABEL_CHARS_PER_INCH, 8, 40))
    axes.set_yticks(range(len(labels)), [truncate_middle(label, max_length) for label in labels], color=theme.text)
    empty_rows = max(axes.bbox.height / axes.figure.dpi * ROWS_PER_INCH - len(labels), 0)
    axes.set_ylim(len(labels) + empty_rows - 0.4, -0.6)
    axes.tick_params(length=0)
    axes.spines[["left", "bottom"]].set_visible(False)


def get_max_bar_count(axes: Axes) -> int:
    """Return how many bars fit in `axes` without their labels overlapping."""
    inches = axes.figure.bbox.height / axes.figure.dpi - CAPTION_INCHES
    return int(np.clip(inches / MIN_ROW_INCHES, 1, MAX_BAR_COUNT))


def _select_largest(values: pd.Series[float], axes: Axes) -> pd.Series[float]:
    return values[values.abs().rank(method="first", ascending=False) <= get_max_bar_count(axes)]


def plot_shares(values: pd.Series[float], caption: str) -> Chart:
    """Plot the largest of `values`, which are fractions, in their original order."""

    def draw_chart(axes: Axes, theme: Theme) -> Tooltips:
        visible = _select_largest(values, axes)
        bars = axes.barh(range(len(visible)), visible, 0.62, color=theme.blue)
        axes.bar_label(bars, [f"{share:.0%}" for share in visible], padding=4, color=theme.text)
        set_row_labels(axes, theme, list(visible.index))
        axes.set_xticks([])
        axes.set_xlim(0, 1.22 * visible.max() or 1)
        suffix = f" (top {len(visible)} of {len(values)})" if len(visible) < len(values) else ""
        axes.figure.suptitle(caption + suffix, color=theme.muted, fontsize="medium", wrap=True)
        tooltips = [f"{name}: {format_number(share, '.1%')}" for name, share in visible.items()]
        return Tooltips(visible, range(len(visible)), tooltips.__getitem__)

    return draw_chart


def plot_effects(values: pd.Series[float], left_label: str, right_label: str) -> Chart:
    """Plot `values` as diverging bars: negative toward `left_label` and positive toward `right_label`."""

    def draw_chart(axes: Axes, theme: Theme) -> Tooltips:
        visible = _select_largest(values, axes).sort_values(ascending=False)
        axes.barh(range(len(visible)), visible, 0.62, color=np.where(visible > 0, theme.blue, theme.amber))
        axes.vlines(0, -0.6, len(visible) - 0.4, theme.muted, linewidth=0.8)
        set_row_labels(axes, theme, list(visible.index))
        limit = 1.1 * visible.abs().max() or 1
        axes.set_xlim(-limit, limit)
        axes.xaxis.set_ticks_position("top")
        axes.set_xticks([-limit / 2, limit / 2], [f"← {left_label}", f"{right_label} →"])
        tooltips = [f"{name}: {right_label if effect > 0 else left_label}" for name, effect in visible.items()]
        return Tooltips(visible, range(len(visible)), tooltips.__getitem__)

    return draw_chart


def plot_stacked_bars(counts: pd.DataFrame, colors: Sequence[str]) -> Chart:
    """Plot one bar per row of `counts`, with one segment per column. `colors` are `Theme` field names."""

    def draw_chart(axes: Axes, theme: Theme) -> Tooltips:
        visible = counts.tail(get_max_bar_count(axes))
        starts, max_total = visible.cumsum(axis="columns") - visible, visible.sum(axis="columns").max()
        for name, color, hatch in zip(visible.columns, colors, cycle(HATCHES), strict=False):
            if visible[name].any():
                style = {"color": getattr(theme, color), "hatch": hatch, "hatchcolor": (1, 1, 1, 0.35)}
                bars = axes.barh(range(len(visible)), visible[name], 0.62, starts[name], label=name, **style)
                texts = visible[name].map(format_number)
                labels = texts.where(visible[name] > 0.02 * max_total * texts.str.len(), "").tolist()
                box = get_label_box(style["color"])
                axes.bar_label(bars, labels, label_type="center", color=theme.surface, fontweight="bold", bbox=box)
        set_row_labels(axes, theme, list(visible.index))
        axes.set_xticks([])
        add_legend(axes, theme, 3 if visible.any().sum() > 4 else 4)
        centers = (starts + visible / 2).to_numpy().ravel()
        tooltips = [
            f"{row}: {format_number(count)} {str(name).lower()}"
            for row, row_counts in visible.iterrows()
            for name, count in row_counts.items()
        ]
        return Tooltips(centers, np.repeat(range(len(visible)), visible.shape[1]), tooltips.__getitem__)

    return draw_chart
