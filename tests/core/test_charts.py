"""Charts at small sizes and with non-Latin scripts."""

import pandas as pd
import pytest
from matplotlib.font_manager import fontManager, get_font

from triway.charts import bars
from triway.charts.render import render_chart


@pytest.mark.parametrize("width", [220, 320, 700])
def test_a_legend_stays_inside_its_chart(width):
    counts = pd.DataFrame([[5, 6, 7, 1]], ["Round 1"], ["Accepted", "Deferred", "Rejected", "Withdrawn"])
    captured_axes = []

    def draw(axes, theme):
        captured_axes.append(axes)
        return bars.plot_stacked_bars(counts, ("blue", "amber", "grey", "red"))(axes, theme)

    render_chart(draw, width, 200)
    assert captured_axes[0].get_legend().get_window_extent().x1 <= captured_axes[0].figure.bbox.x1


def test_chinese_and_japanese_are_drawn_where_the_system_has_a_font():
    if not any(
        get_font(font.fname).get_char_index(ord("試")) for font in fontManager.ttflist if "Last" not in font.name
    ):
        pytest.skip("No installed font has CJK glyphs")
    # Missing glyphs of one script all render as the same placeholder, so the images would be equal.
    first, second = (
        render_chart(bars.plot_shares(pd.Series({name: 1.0}), ""), 200, 80).rgba for name in ("筆記の", "試験は")
    )
    assert (first != second).any()
