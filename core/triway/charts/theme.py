"""Color themes, based on the colorblind-safe Okabe-Ito palette, and the `Chart` type."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from numpy.typing import ArrayLike

MARGIN_INCHES = 0.2


@dataclass(frozen=True)
class Theme:
    page: str
    surface: str
    line: str
    text: str
    muted: str
    blue: str
    amber: str
    grey: str
    red: str
    green: str

    def get_series_color(self, index: int) -> str:
        colors = (self.blue, self.amber, self.green, self.red, "#cc79a7", "#56b4e9", self.grey)
        return colors[index % len(colors)]


LIGHT = Theme(
    "#f4f5f7", "#ffffff", "#d9dde3", "#1c2330", "#596273", "#0072b2", "#d68f00", "#8b93a1", "#c04f00", "#008f68"
)
DARK = Theme(
    "#191c22", "#23272f", "#3a404b", "#e8eaee", "#a3abb9", "#56b4e9", "#f0b030", "#808998", "#ff8a4c", "#35c49a"
)


class Tooltips(NamedTuple):
    """Points in data coordinates, and a function from a point's index to its tooltip text."""

    x: ArrayLike
    y: ArrayLike
    get_text: Callable[[int], str]


Chart = Callable[["Axes", Theme], Tooltips | None]


def get_label_box(color: str) -> dict[str, object]:
    """Return a `bbox` style with the background `color`, which keeps a label legible over lines and hatching."""
    return {"facecolor": color, "linewidth": 0, "pad": 1}


def add_legend(axes: Axes, theme: Theme, max_columns: int = 4) -> None:
    """Add a legend above `axes`, in as many columns, up to `max_columns`, as fit beside the y-axis labels."""
    label_box = axes.yaxis.get_tightbbox()
    max_width = axes.figure.bbox.width - (label_box.width if label_box else 0) - MARGIN_INCHES * axes.figure.dpi
    for column_count in range(max_columns, 0, -1):
        legend = axes.legend(
            loc="lower left",
            bbox_to_anchor=(0, 1),
            ncols=column_count,
            frameon=False,
            labelcolor=theme.text,
            borderaxespad=0.2,
            borderpad=0,
            handlelength=1.2,
            handletextpad=0.4,
            columnspacing=1.1,
        )
        if legend.get_window_extent().width <= max_width:
            return
