"""A table delegate that plots a case's value against the typical range of each outcome."""

import html
import math
from collections.abc import Sequence

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen
from PySide6.QtWidgets import QStyledItemDelegate, QStyleOptionViewItem

from triway.common.text_format import truncate_middle
from triway.views.triage.evidence import ValueScale
from triway_desktop.theme import get_theme
from triway_desktop.widgets.frame_model import Index
from triway_desktop.widgets.table import TableView

LOG_SCALE_RATIO = 5
MARGIN = 0.2
"""The padding on each side of the ranges, as a fraction of their span. Values beyond it are clamped."""


def get_outcome_colors(outcomes: Sequence[str], must_not_miss: str | None) -> list[str]:
    """Return a color for each of `outcomes`, matching the decision buttons."""
    theme = get_theme()
    if must_not_miss in outcomes and len(outcomes) == 2:
        return [theme.red if outcome == must_not_miss else theme.green for outcome in outcomes]
    return [theme.get_series_color(index) for index in range(len(outcomes))]


def format_legend(outcomes: Sequence[str], colors: Sequence[str]) -> str:
    """Return an HTML legend for `outcomes`, in the order of their ranges from the top."""
    labels = [html.escape(truncate_middle(outcome)) for outcome in outcomes]
    pairs = zip(labels, colors, strict=True)
    return " &nbsp; ".join(f'<span style="color:{color}">▬</span> {label}' for label, color in pairs)


class ScaleDelegate(QStyledItemDelegate):
    """Paints each row's entry in `scales`, or the cell's text where the entry is None."""

    def __init__(self, table: TableView) -> None:
        super().__init__(table)
        self._model = table.frame_model
        self.scales: Sequence[ValueScale | None] = ()
        self.colors: Sequence[str] = ()

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        if (scale := self.scales[self._model.get_key(index.row())]) is None:
            super().paint(painter, option, index)
            return
        bounds = [bound for interval in scale.ranges if interval for bound in interval]
        rect = QRectF(option.rect).adjusted(10, 6, -10, -6)
        # Most laboratory values are right-skewed, so a linear scale would shrink the healthy range to a point.
        is_log_scale = 0 < LOG_SCALE_RATIO * min(bounds) < max(bounds)
        transform = (lambda value: math.log(max(value, 1e-300))) if is_log_scale else float
        low, high = transform(min(bounds)), transform(max(bounds))

        def to_x(value: float) -> float:
            fraction = ((transform(value) - low) / (high - low or 1) + MARGIN) / (1 + 2 * MARGIN)
            return rect.left() + min(max(fraction, 0), 1) * rect.width()

        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        band_height = rect.height() / len(scale.ranges)
        for band, (interval, color) in enumerate(zip(scale.ranges, self.colors, strict=True)):
            if interval:
                left, right = map(to_x, interval)
                painter.setBrush(QColor(color))
                top = rect.top() + band * band_height
                painter.drawRoundedRect(QRectF(left - 1, top, right - left + 2, 0.7 * band_height), 2, 2)
        if not math.isnan(scale.value):
            painter.setPen(QPen(QColor(get_theme().surface), 1.5))
            painter.setBrush(QColor(get_theme().text))
            painter.drawEllipse(QPointF(to_x(scale.value), rect.center().y() - 0.15 * band_height), 5.5, 5.5)
        painter.restore()
