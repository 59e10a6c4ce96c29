"""Charts for triage projects."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from triway.charts import bars
from triway.charts.theme import Chart, Theme, Tooltips, add_legend
from triway.common.number_format import format_number, localize_numbers
from triway.common.text_format import truncate_middle
from triway.project.triage.normalization import normalize_features
from triway.project.triage.results import ModelVersion
from triway.project.triage.reviews.case_status import CaseStatus
from triway.triage.validation import ValidationResults
from triway.views.triage.batches import CLEARED, FLAGGED, TOTAL_COLUMNS
from triway.views.triage.statuses import STATUS_LABELS
from triway.views.triage.validation import count_per_hundred

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MARKERS = "os^Dv<>"
FLOW_COLORS = {
    CaseStatus.REVIEWED: "muted",
    CaseStatus.DISPUTED: "red",
    **dict.fromkeys((CaseStatus.NEEDS_REVIEW, CaseStatus.PARKED), "amber"),
    **dict.fromkeys((CaseStatus.ERASED, CaseStatus.REPEATED), "grey"),
}


def _set_percent_axes(axes: Axes) -> None:
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(lambda share, _: f"{format_number(share * 100, '.3g')}%")
    axes.locator_params(nbins=5)
    axes.grid()


def plot_icon_array(results: ValidationResults) -> Chart:
    """Plot the expected handling of 100 cases under `results`, with one marker per case."""
    counts = count_per_hundred(results)

    def draw_chart(axes: Axes, theme: Theme) -> None:
        rows, columns = np.divmod(np.arange(sum(counts.values())), 20)
        categories = np.repeat(list(counts), list(counts.values()))
        styles = {"flagged": (theme.blue, "^"), "to review": (theme.amber, "s"), "missed": (theme.red, "X")}
        for category, count in counts.items():
            color, marker = styles.get(category, (theme.green, "o"))
            count_label = "under 1" if category == "missed" and not count and results.worst_miss_rate.count else count
            x, y = columns[categories == category], -rows[categories == category]
            axes.scatter(x, y, 120, color, marker=marker, linewidths=0, label=f"{count_label} {category}")
        axes.set(xlim=(-0.6, 19.6), ylim=(-4.6, 0.6))
        axes.set_aspect("equal", anchor="W")
        axes.set_axis_off()
        add_legend(axes, theme)
        axes.figure.suptitle("Of 100 cases as they arrive", x=0.005, ha="left", color=theme.muted, fontsize="medium")

    return draw_chart


def plot_trade_off(curve: pd.DataFrame, results: ValidationResults) -> Chart:
    """Plot the miss rate against the review load from `curve`, and mark the operating point of `results`."""
    curve = curve.sort_values("load")

    def draw_chart(axes: Axes, theme: Theme) -> Tooltips:
        loads, low, high = curve["load"], curve["low"], curve["high"]
        axes.fill_between(loads, low, high, color=theme.blue, alpha=0.14, linewidth=0, label="95% interval")
        axes.plot(loads, curve["missed"], color=theme.blue)
        style: dict[str, Any] = {"color": theme.amber, "edgecolors": theme.text, "zorder": 3, "clip_on": False}
        axes.scatter([results.review_rate.share], [results.worst_miss_rate.share], 90, label="Your setting", **style)
        axes.set(xlabel="Cases sent to review", ylabel="True cases missed", ylim=(0, None))
        _set_percent_axes(axes)
        add_legend(axes, theme)
        format_point = "Review {load:.0%}, miss {missed:.1%}".format
        return Tooltips(loads, curve["missed"], lambda row: localize_numbers(format_point(**curve.iloc[row])))

    return draw_chart


def plot_calibration(bins: pd.DataFrame) -> Chart:
    def draw_chart(axes: Axes, theme: Theme) -> Tooltips:
        axes.plot([0, 1], [0, 1], color=theme.muted, linewidth=0.9, linestyle="--", label="Perfect")
        sizes = 20 + 160 * np.sqrt(bins["cases"] / bins["cases"].max())
        axes.scatter(bins["stated"], bins["observed"], sizes, theme.blue, linewidths=0, label="Held-out cases")
        axes.set(xlabel="Chance that the model stated", ylabel="How often it came true")
        _set_percent_axes(axes)
        add_legend(axes, theme)
        tooltips = [f"{format_number(count)} cases" for count in bins["cases"]]
        return Tooltips(bins["stated"], bins["observed"], tooltips.__getitem__)

    return draw_chart


def plot_decision_curve(net_benefit: pd.DataFrame) -> Chart:
    def draw_chart(axes: Axes, theme: Theme) -> None:
        axes.plot(net_benefit["model"], color=theme.blue, label="By the model")
        axes.plot(net_benefit["everyone"], color=theme.amber, linestyle="--", label="On everyone")
        axes.axhline(0, color=theme.muted, linestyle=":", label="On nobody")
        y_max = max(float(net_benefit.to_numpy().max()), 0.01)
        axes.set(xlabel="Chance from which you would act", ylabel="Net benefit", ylim=(-y_max / 10, 1.05 * y_max))
        _set_percent_axes(axes)
        add_legend(axes, theme)

    return draw_chart


def plot_ball_map(version: ModelVersion, case: pd.DataFrame | None = None) -> Chart:
    """Plot a 2D projection of the balls of `version`, with their cores and shadows, and the position of `case`."""

    def draw_chart(axes: Axes, theme: Theme) -> Tooltips:
        balls, classes = version.model.ball_map(), version.metadata.classes
        angles = np.linspace(0, 2 * np.pi, 48)
        circle = np.array([np.cos(angles), np.sin(angles)]).T
        for index, color in enumerate(map(theme.get_series_color, balls.labels)):
            for radii, fill_alpha, edge_alpha in ((balls.shadow_radii, 0.03, 0), (balls.core_radii, 0.07, 0.5)):
                x, y = (balls.centers[index] + radii[index] * circle).T
                axes.fill(x, y, linewidth=0.7, facecolor=(color, fill_alpha), edgecolor=(color, edge_alpha))
        for label in np.unique(balls.labels):
            x, y = balls.centers[balls.labels == label].T
            name, marker = truncate_middle(classes[label], 14), MARKERS[label % len(MARKERS)]
            axes.scatter(x, y, 18, theme.get_series_color(label), marker=marker, label=f" {name}")
        if case is not None:
            x, y = version.model.project(normalize_features(case)).T
            axes.scatter(x, y, 190, theme.text, marker="*", edgecolors=theme.surface, label="This case", zorder=3)
        caption = "A projection: distances are only a guide.\nEach ring is a core, and the pale rim its shadow."
        axes.set(xticks=[], yticks=[], xlabel=caption)
        axes.set_aspect("equal", adjustable="datalim")
        add_legend(axes, theme)
        return Tooltips(
            balls.centers[:, 0],
            balls.centers[:, 1],
            lambda index: f"{format_number(balls.sizes[index])} past cases, mostly {classes[balls.labels[index]]}",
        )

    return draw_chart


def plot_case_flow(flow: pd.DataFrame) -> Chart:
    counts = flow.drop(columns=list(TOTAL_COLUMNS)).set_axis([f"Batch {number}" for number in flow.index])
    counts = counts.loc[:, counts.any()]
    colors = {STATUS_LABELS[status]: color for status, color in FLOW_COLORS.items()}
    colors |= {FLAGGED: "blue", CLEARED: "green"}
    column_colors = [colors.get(name, ("blue", "green")[index % 2]) for index, name in enumerate(counts.columns)]
    return bars.plot_stacked_bars(counts, column_colors)


def plot_class_balance(classes: Sequence[str], counts: Sequence[int]) -> Chart:
    labels = [
        f"{truncate_middle(name, 16)} ({format_number(count)})" for name, count in zip(classes, counts, strict=True)
    ]
    return bars.plot_shares(pd.Series(counts, labels) / sum(counts), "Share of the past cases")
