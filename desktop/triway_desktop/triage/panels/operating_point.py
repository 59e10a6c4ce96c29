"""The control for the trade-off between miss rate and review load."""

from collections.abc import Callable

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QSlider, QWidget

from triway.common.number_format import format_for_editing
from triway.tables import parse_number
from triway.triage.policy import Costs, Policy
from triway.triage.validation import MISS_BOUNDS
from triway_desktop.widgets.controls import make_field, make_label, make_menu_button
from triway_desktop.widgets.dialogs import Form
from triway_desktop.widgets.layouts import make_column, make_row


class OperatingPointPanel(QWidget):
    """Calls `on_preview` with each policy while the slider is dragged, and `on_select` with the final one."""

    def __init__(self, on_preview: Callable[[Policy], object], on_select: Callable[[Policy], object]) -> None:
        super().__init__()
        self._on_preview, self._on_select, self._policy = on_preview, on_select, Policy()
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.slider.setMaximum(len(MISS_BOUNDS) - 1)
        self.slider.setPageStep(1)
        self.slider.setAccessibleName(self.tr("Misses against review load"))
        self.slider.valueChanged.connect(self._on_slider_moved)
        self.slider.sliderReleased.connect(self._on_slider_moved)
        self.description = make_label()
        commands = {
            self.tr("As recommended"): lambda: on_select(Policy()),
            self.tr("By the share to review…"): self._ask_review_share,
            self.tr("By the highest acceptable miss rate…"): self._ask_miss_rate,
            self.tr("By costs…"): self._ask_costs,
        }
        low_label = make_label(self.tr("Fewer misses"), "muted", wrap=False)
        slider_row = make_row(low_label, (self.slider, 1), make_label(self.tr("Less review"), "muted", wrap=False))
        menu_button = make_menu_button(self.tr("Set another way"), commands)
        self.setLayout(make_column(slider_row, make_row((self.description, 1), menu_button)))

    def show_policy(self, policy: Policy, description: str, miss_rate: float) -> None:
        self._policy = policy
        self.description.setText(description)
        with QSignalBlocker(self.slider):
            bound = policy.miss_bound if policy.uses_miss_bound and policy.miss_bound else miss_rate
            self.slider.setValue(min(range(len(MISS_BOUNDS)), key=lambda index: abs(MISS_BOUNDS[index] - bound)))

    def _on_slider_moved(self) -> None:
        callback = self._on_preview if self.slider.isSliderDown() else self._on_select
        callback(Policy(miss_bound=MISS_BOUNDS[self.slider.value()]))

    def _ask_policy(self, title: str, text: str, defaults: dict[str, float], create: Callable[..., Policy]) -> None:
        """Ask for a number for each label in `defaults`, and select the policy that `create` builds from them."""
        fields = {name: make_field(format_for_editing(value)) for name, value in defaults.items()}

        def on_submit(form: Form) -> None:
            self._on_select(create(*(parse_number(field.text().replace("%", "")) for field in fields.values())))
            form.accept()

        Form(self, title, text, fields, self.tr("Apply"), on_submit)

    def _ask_review_share(self) -> None:
        text = self.tr("The most doubtful cases go to review. Nothing then limits how many true cases are missed.")
        defaults = {self.tr("Review (%)"): 100 * (self._policy.review_share or 0.2)}
        self._ask_policy(self.tr("Share to review"), text, defaults, lambda share: Policy(review_share=share / 100))

    def _ask_miss_rate(self) -> None:
        rate, confidence = self._policy.max_miss_rate or 0.05, self._policy.confidence
        self._ask_policy(
            self.tr("Highest acceptable miss rate"),
            self.tr("Enough cases go to review to keep within this rate, on cases like the past ones."),
            {self.tr("Miss at most (%)"): 100 * rate, self.tr("With confidence (%)"): 100 * confidence},
            lambda rate, confidence: Policy(max_miss_rate=rate / 100, confidence=confidence / 100),
        )

    def _ask_costs(self) -> None:
        costs = self._policy.costs or Costs()
        labels = self.tr("A missed case"), self.tr("A false alarm"), self.tr("A review")
        defaults = dict(zip(labels, (costs.miss, costs.false_alarm, costs.review), strict=True))
        text = self.tr("Each case gets whichever is expected to cost least. Use any unit, the same for all three.")
        self._ask_policy(self.tr("Costs"), text, defaults, lambda *values: Policy(costs=Costs(*values)))
