"""A chart widget that renders on a worker thread."""

from PySide6.QtCore import QEvent, QSize, QTimer
from PySide6.QtGui import QImage, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QSizePolicy, QToolTip, QWidget

from triway.charts.theme import Chart
from triway_desktop.tasks import LatestTaskRunner
from triway_desktop.theme import get_theme
from triway_desktop.widgets.controls import format_tooltip, paint_placeholder
lazy from triway.charts.render import ChartImage, render_chart  # matplotlib is first imported off the UI thread.

MIN_SIZE, MIN_WIDE_SIZE = QSize(300, 150), QSize(390, 190)
"""Below its `min_render_size` a chart is scaled down as a whole, so that its labels do not crowd out the plot."""
_REDRAW_EVENTS = (QEvent.Type.Resize, QEvent.Type.Show, QEvent.Type.StyleChange, QEvent.Type.DevicePixelRatioChange)


class ChartView(QWidget):
    def __init__(self, name: str, min_height: int = 120, *, min_render_size: QSize = MIN_SIZE) -> None:
        super().__init__()
        self.rendered: ChartImage | None = None
        self._min_render_size = min_render_size
        self._chart: Chart | None = None
        self._image, self._placeholder, self._renderer = QImage(), "", LatestTaskRunner(self)
        self._redraw_timer = QTimer(self, singleShot=True, interval=0)
        self._redraw_timer.timeout.connect(self._start_render)
        self.setAccessibleName(name)
        self.setMouseTracking(True)
        self.setMinimumSize(200, min_height)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)

    def sizeHint(self) -> QSize:
        return QSize(300, self.minimumHeight())

    def show_chart(self, chart: Chart | None, placeholder: str = "") -> None:
        """Display `chart`, or the text `placeholder` if `chart` is None."""
        self._chart, self._placeholder = chart, self.tr("Drawing…") if chart else placeholder
        self._renderer.discard()
        if chart is None:
            self.rendered, self._image = None, QImage()
        self._redraw_timer.start()
        self.update()

    def _start_render(self) -> None:
        chart, theme = self._chart, get_theme()
        if chart is None or not self.isVisible():
            return
        zoom = min(1, self.width() / self._min_render_size.width(), self.height() / self._min_render_size.height())
        arguments = round(self.width() / zoom), round(self.height() / zoom), theme, self.devicePixelRatioF() * zoom
        self._renderer.start(lambda _: render_chart(chart, *arguments), self._on_rendered, self._show_error)

    def _show_error(self, error: object) -> None:
        self.show_chart(None, str(error))

    def _on_rendered(self, rendered: ChartImage) -> None:
        height, width, _ = rendered.rgba.shape
        image_view = QImage(rendered.rgba.data, width, height, QImage.Format.Format_RGBA8888)
        self.rendered, self._image = rendered, image_view.copy()  # Qt may hold the image after the array is freed.
        self.update()

    def event(self, event: QEvent) -> bool:
        if event.type() in _REDRAW_EVENTS:
            self._redraw_timer.start()
        return super().event(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self.rendered:
            paint_placeholder(self, self._placeholder)
            return
        with QPainter(self) as painter:
            painter.drawImage(self.rect(), self._image)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        text = ""
        if self.rendered:
            point = event.position() * (self._image.width() / self.rendered.scale / self.width())
            text = self.rendered.find_tooltip(point.x(), point.y())
        QToolTip.showText(event.globalPosition().toPoint(), format_tooltip(text), self)
