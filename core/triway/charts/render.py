"""Rasterization of charts. It needs no display, so it can run on any thread."""

import io
import logging
import threading
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import matplotlib
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import get_font_names
from matplotlib.image import imsave
from numpy.typing import NDArray

from triway.charts.theme import LIGHT, Chart, Theme
from triway.common.arrays import FloatArray
from triway.common.number_format import format_number

DPI = 96
# Fallback order: each glyph is drawn with the first font that has it.
_FONTS = (
    *("Segoe UI", "Helvetica Neue", "Noto Sans", "DejaVu Sans"),
    *("Nirmala UI", "Leelawadee UI", "Ebrima", "Microsoft YaHei", "Yu Gothic", "Malgun Gothic", "SimSun"),  # Windows
    *("Hiragino Sans GB", "Hiragino Sans", "Apple SD Gothic Neo", "Arial Unicode MS"),  # macOS
    *("Noto Sans Devanagari", "Noto Sans Thai", "Noto Sans CJK JP", "WenQuanYi Micro Hei", "Droid Sans Fallback"),
)
_render_lock = threading.Lock()

matplotlib.rcParams["text.parse_math"] = False  # User text such as "$x$" must not be parsed as mathtext.
matplotlib.rcParams["font.family"] = [name for name in _FONTS if name in get_font_names()]
matplotlib.rcParams["font.size"] = 9
warnings.filterwarnings("ignore", "Glyph .* missing from font|constrained_layout not applied")
logging.getLogger("matplotlib.font_manager").setLevel(logging.ERROR)  # Some of those fonts have no bold.


@dataclass(frozen=True)
class ChartImage:
    rgba: NDArray[np.uint8]
    scale: float
    tooltip_points: FloatArray
    """Shape (n, 2), in unscaled pixels from the top left."""
    get_tooltip: Callable[[int], str]

    def find_tooltip(self, x: float, y: float, max_distance: float = 12) -> str:
        distances = np.hypot(*(self.tooltip_points - (x, y)).T)
        return self.get_tooltip(int(distances.argmin())) if distances.min(initial=np.inf) <= max_distance else ""

    def to_png(self) -> io.BytesIO:
        buffer = io.BytesIO()
        imsave(buffer, self.rgba, format="png", dpi=DPI * self.scale)
        return buffer


def render_chart(chart: Chart, width: int, height: int, theme: Theme = LIGHT, scale: float = 2) -> ChartImage:
    with _render_lock:
        figure = Figure((width / DPI, height / DPI), DPI * scale, facecolor=theme.surface, layout="constrained")
        canvas = FigureCanvasAgg(figure)
        axes = figure.add_subplot(facecolor=theme.surface, axisbelow=True)
        axes.spines[["top", "right"]].set_visible(False)
        axes.spines[["left", "bottom"]].set_color(theme.line)
        axes.tick_params(color=theme.line, labelcolor=theme.muted, grid_color=theme.line, grid_linewidth=0.5)
        axes.xaxis.label.set_color(theme.muted)
        axes.yaxis.label.set_color(theme.muted)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(lambda value, _: format_number(round(value, 9), ",.10g"))
        tooltips = chart(axes, theme)
        canvas.draw()
        rgba = np.array(canvas.buffer_rgba())
    if tooltips is None:
        return ChartImage(rgba, scale, np.empty((0, 2)), str)
    x, y = axes.transData.transform(np.column_stack([tooltips.x, tooltips.y])).T
    return ChartImage(rgba, scale, np.column_stack([x, len(rgba) - y]) / scale, tooltips.get_text)
