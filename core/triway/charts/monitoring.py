"""Charts of triage monitoring metrics over time."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from triway.charts.theme import Chart, Theme, add_legend
from triway.common.number_format import format_number
from triway.views.triage.monitoring import ServiceMetrics

if TYPE_CHECKING:
    from matplotlib.axes import Axes

CHARS_PER_INCH = 11


def _set_period_labels(axes: Axes, periods: list[str]) -> None:
    max_labels = axes.figure.bbox.width / axes.figure.dpi * CHARS_PER_INCH / (max(map(len, periods), default=0) + 4)
    ticks = range(len(periods) - 1, -1, -int(np.ceil(len(periods) / max(max_labels, 1)) or 1))
    axes.set_xticks(ticks, [periods[index] for index in ticks])
    axes.set_xlim(-0.6, len(periods) - 0.4)
    axes.locator_params("y", nbins=4)
    axes.grid(axis="y")


def plot_rate_over_time(
    periods: Mapping[str, ServiceMetrics], metric: str, target_rate: float | None, caption: str
) -> Chart:
    """Plot `metric` by period with 95% confidence intervals, for the model and, where available, the reviewers."""

    def draw_chart(axes: Axes, theme: Theme) -> None:
        series = ("Model", metric, theme.blue, "o", -0.1), ("Reviewers", f"reviewers_{metric}", theme.amber, "s", 0.1)
        y_max = 0.0 if target_rate is None or np.isnan(target_rate) else 1.5 * target_rate
        for name, key, color, marker, offset in series:
            rates = enumerate(metrics.rates.get(key) for metrics in periods.values())
            if points := [(index + offset, rate.share, *rate.interval) for index, rate in rates if rate and rate.total]:
                x, value, low, high = np.array(points).T
                # The reviewers' interval can be very wide, so it is clipped instead of extending the y-axis.
                y_max = max(y_max, 1.1 * (high if key == metric else value).max())
                axes.vlines(x, low, high, color, linewidth=1.2)
                axes.scatter(x, value, 26, color, marker=marker, label=name, zorder=3, clip_on=False)
        if target_rate is not None and not np.isnan(target_rate):
            axes.axhline(target_rate, color=theme.text, linestyle="--", linewidth=0.9, label="Promised")
        axes.set(ylabel=caption, ylim=(0, min(y_max, 1.05) or 1))
        axes.yaxis.set_major_formatter(lambda value, _: f"{format_number(value * 100, '.3g')}%")
        _set_period_labels(axes, list(periods))
        if axes.get_legend_handles_labels()[0]:
            add_legend(axes, theme)

    return draw_chart


def plot_backlog(periods: Mapping[str, ServiceMetrics]) -> Chart:
    def draw_chart(axes: Axes, theme: Theme) -> None:
        counts = [metrics.pending_count for metrics in periods.values()]
        axes.bar(range(len(counts)), counts, 0.6, color=theme.amber)
        axes.set(ylabel="Still waiting", ylim=(0, max([4, *counts]) * 1.05))
        _set_period_labels(axes, list(periods))
        axes.locator_params("y", integer=True)

    return draw_chart
