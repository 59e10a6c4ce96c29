"""Charts for selection projects."""

import math
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from triway.charts import bars
from triway.charts.theme import Chart, Theme, Tooltips, add_legend, get_label_box
from triway.common.arrays import FloatArray
from triway.common.number_format import format_number
from triway.selection import Decision, Round
from triway.selection.explanation import Explanation
from triway.selection.fairness import MIN_IMPACT_RATIO, Gap
from triway.selection.scoring.scorer import compute_influence

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_POINT_COUNT = 600
_STYLES = {Decision.ACCEPTED: ("blue", "^"), Decision.DEFERRED: ("amber", "o"), Decision.REJECTED: ("grey", "v")}


def plot_ranking(round_: Round, labels: pd.Series[str], *, show_all: bool = False) -> Chart:
    """Plot the ranked scores and both thresholds, near the last place or, with `show_all`, for all contenders.

    `labels` has the same index as `round_.values`.
    """

    def draw_chart(axes: Axes, theme: Theme) -> Tooltips:
        order = round_.order[: round_.is_contending.sum()]
        scores, decisions, ranks = round_.closeness[order], round_.decided[order], np.arange(1, len(order) + 1)
        visible = slice(None) if show_all else _get_cutoff_slice(round_, decisions)
        total = len(order)
        order, scores, decisions, ranks = order[visible], scores[visible], decisions[visible], ranks[visible]
        if round_.standard_errors is not None and len(order) <= MAX_POINT_COUNT:
            errors = round_.standard_errors[order]
            axes.vlines(ranks, scores - errors, scores + errors, theme.line, linewidth=1.5, zorder=0.7)
        for decision, (color, marker) in _STYLES.items():
            if len(rows := np.flatnonzero(decisions == decision)):
                rows = rows[np.linspace(0, len(rows) - 1, min(len(rows), MAX_POINT_COUNT)).astype(int)]
                label = f"{decision.label} ({format_number(round_.count_candidates(decision))})"
                size, fill = 36 if len(order) <= 60 else 14, getattr(theme, color)
                axes.scatter(ranks[rows], scores[rows], size, fill, marker=marker, linewidths=0, label=label)
        _draw_thresholds(axes, theme, round_, scores)
        axes.set(xlabel="Rank" if len(order) == total else f"Rank, of {format_number(total)}", ylabel="Overall score")
        axes.locator_params("x", integer=True, nbins=6)
        axes.margins(y=0.1)
        if len(order):
            add_legend(axes, theme)

        def format_tooltip(index: int) -> str:
            name = labels.loc[round_.values.index[order[index]]]
            return f"{name}: {Decision(decisions[index]).label}, {format_number(scores[index], '.3f')}"

        return Tooltips(ranks, scores, format_tooltip)

    return draw_chart


def _get_cutoff_slice(round_: Round, decisions: np.ndarray) -> slice:
    """Return the slice of the ranking that covers the deferred candidates and the last place, plus a margin."""
    deferred = np.flatnonzero(decisions == Decision.DEFERRED)
    # Exclude low-ranked candidates who are deferred only because of a low cost or a reserve.
    near_cutoff = deferred[deferred < round_.places + len(deferred)]
    band = np.append(near_cutoff, min(round_.places, len(decisions)))
    margin = max(8, len(band) // 3)
    return slice(max(band.min() - margin, 0), band.max() + margin)


def plot_leniency(leniency: pd.Series[float]) -> Chart:
    return bars.plot_effects(leniency, "harsher", "more generous")


def _draw_thresholds(axes: Axes, theme: Theme, round_: Round, scores: FloatArray) -> None:
    """Draw the threshold and last-place lines. Each threshold is labeled at the end further from `scores`."""
    thresholds = (
        (round_.alpha, theme.blue, "Accept from", "bottom", 2),
        (round_.beta, theme.muted, "Reject up to", "top", -3),
    )
    for score, color, label, vertical_align, offset in thresholds:
        if math.isfinite(score) and scores.min(initial=1) - 0.02 <= score:
            axes.axhline(score, color=color, linewidth=0.9, linestyle="--")
            x, align = (0.99, "right") if 2 * (scores > score).sum() < len(scores) else (0.01, "left")
            position = ((x, score), (0, offset), ("axes fraction", "data"), "offset points")
            text, box = f"{label} {format_number(score, '.3f')}", get_label_box(theme.surface)
            axes.annotate(text, *position, ha=align, va=vertical_align, color=color, bbox=box, zorder=0.9)
    axes.axvline(round_.places + 0.5, color=theme.text, linewidth=0.8, linestyle=":", zorder=0.8)
    cutoff_position = ((round_.places + 0.5, 0), (4, 4), ("data", "axes fraction"), "offset points")
    axes.annotate("Last place", *cutoff_position, color=theme.text)


def plot_round_counts(rounds: list[Round]) -> Chart:
    """Plot the number of candidates per decision in each of `rounds`."""
    columns = {decision.label: [round_.count_candidates(decision) for round_ in rounds] for decision in Decision}
    counts = pd.DataFrame(columns, [f"Round {round_.number}" for round_ in rounds])
    return bars.plot_stacked_bars(counts, ("blue", "amber", "grey", "red"))


def plot_influence(round_: Round) -> Chart:
    def draw_chart(axes: Axes, theme: Theme) -> Tooltips | None:
        if not round_.is_contending.any():
            return None
        shares = compute_influence(round_.scorer, round_.values[round_.is_contending])
        return bars.plot_shares(shares, "Real influence on the ranking")(axes, theme)

    return draw_chart


def plot_factors(explanation: Explanation) -> Chart:
    effects = pd.Series({factor.criterion.name: factor.effect for factor in explanation.factors})
    return bars.plot_effects(effects, "held back", "helped")


def plot_impact_ratios(rates: pd.DataFrame) -> Chart:
    """Plot the impact ratio of each known group in `rates` against the four-fifths threshold."""
    known_groups = rates.dropna(subset="impact_ratio")

    def draw_chart(axes: Axes, theme: Theme) -> Tooltips:
        visible = known_groups.head(bars.get_max_bar_count(axes))
        ratios, rows = visible["impact_ratio"], range(len(visible))
        is_significant = visible["gap"] == Gap.SIGNIFICANT
        container = axes.barh(rows, ratios, 0.62, color=np.where(is_significant, theme.red, theme.grey))
        labels = [format_number(ratio, ".2f") + " !" * flag for ratio, flag in zip(ratios, is_significant, strict=True)]
        axes.bar_label(container, labels, padding=4, color=theme.text, bbox=get_label_box(theme.surface))
        axes.vlines(MIN_IMPACT_RATIO, -0.6, len(visible) - 0.4, theme.muted, "dashed", linewidth=0.9, zorder=0)
        bars.set_row_labels(axes, theme, list(visible["group"]))
        axes.xaxis.set(ticks_position="top", label_position="top")
        suffix = f" (first {len(visible)} of {len(known_groups)})" if len(visible) < len(known_groups) else ""
        axes.set(xlim=(0, 1.15 * max([1, *ratios])), xlabel=f"Impact ratio{suffix}")
        axes.set_xticks([MIN_IMPACT_RATIO], ["four fifths"])
        template = "{group}: {selected_count:.0f} of {size:.0f} selected"
        return Tooltips(ratios, rows, lambda index: template.format(**visible.iloc[index]))

    return draw_chart
