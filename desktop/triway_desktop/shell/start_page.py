"""The start page: the two project types, their samples, and recent projects."""

from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QFrame, QListWidget, QListWidgetItem, QSizePolicy, QWidget

from triway_desktop import preferences
from triway_desktop.widgets.banner import Banner
from triway_desktop.widgets.controls import make_button, make_label, make_logo
from triway_desktop.widgets.layouts import (
    STRETCH,
    LayoutItem,
    make_card,
    make_column,
    make_panel,
    make_row,
    make_scroll_area,
)


def _make_job_card(title: str, text: str, button_rows: list[LayoutItem]) -> QFrame:
    layout = make_column(make_label(title, "title"), make_label(text, "muted"), STRETCH, *button_rows, margin=20)
    return make_panel(layout, "card")


class StartPage(QWidget):
    table_requested, sample_requested = Signal(str), Signal(str)
    """Emitted with the project type and with the sample name, respectively."""
    project_requested, recent_selected = Signal(), Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.banner = Banner()
        tagline = make_label(self.tr("Settle the clear cases, and spend your time on the uncertain ones."), "muted")
        selection_text = self.tr(
            "Fill a number of places over a few rounds. "
            "Each round accepts, defers or rejects, and only the deferred are assessed again."
        )
        triage_text = self.tr(
            "Learn from past cases whose outcome is known. "
            "Clear new cases are decided, and uncertain ones go to a reviewer."
        )
        samples = {"selection": self.tr("Try made-up applicants"), "grants": self.tr("Try a grant call")}
        buttons = self._make_buttons("selection", self.tr("Open a list of candidates…"), samples)
        selection_card = _make_job_card(self.tr("Select candidates"), selection_text, buttons)
        samples = {"triage": self.tr("Try a clinical sample")}
        buttons = self._make_buttons("triage", self.tr("Open past cases…"), samples)
        triage_card = _make_job_card(self.tr("Triage cases"), triage_text, buttons)
        self._recent_list = QListWidget()
        self._recent_list.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Ignored)
        self._recent_list.setMinimumHeight(60)
        self._recent_list.setProperty("role", "steps")
        self._recent_list.setAccessibleName(self.tr("Recent projects"))
        self._recent_list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._recent_list.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        for signal in (self._recent_list.itemClicked, self._recent_list.itemActivated):
            signal.connect(lambda item: self.recent_selected.emit(item.data(Qt.ItemDataRole.UserRole)))
        open_button = make_button(self.tr("Open a project…"), self.project_requested.emit)
        heading = make_row((make_label(self.tr("Recent projects"), "heading"), 1), open_button)
        recent_card = make_card(heading, (self._recent_list, 1))
        recent_card.setMaximumHeight(360)
        note = self.tr(
            "You can also drop a file here, or paste a table from Excel. Your data never leaves this computer."
        )
        title = make_row(make_logo(60), (make_column(make_label("Triway", "hero"), tagline, spacing=0), 1), spacing=16)
        job_cards = make_row((selection_card, 1), (triage_card, 1), spacing=16)
        items = title, self.banner, job_cards, (recent_card, 100), make_label(note, "muted")
        page = make_panel(make_column(STRETCH, *items, STRETCH, spacing=16, margin=24))
        page.setMaximumWidth(1000)
        self.setLayout(make_column(make_scroll_area(make_row(STRETCH, (page, 100), STRETCH))))

    def _make_buttons(self, project_type: str, open_label: str, samples: dict[str, str]) -> list[LayoutItem]:
        """Create a row that opens a table as `project_type`, and a row for `samples` (labels by sample name)."""
        open_button = make_button(open_label, partial(self.table_requested.emit, project_type), "primary")
        buttons = [make_button(text, partial(self.sample_requested.emit, name)) for name, text in samples.items()]
        return [make_row(open_button, STRETCH), make_row(*buttons, STRETCH)]

    def refresh_recent_projects(self) -> None:
        self._recent_list.clear()
        for path in preferences.get_recent_projects():
            item = QListWidgetItem(f"{path.stem}   —   {path.parent}", self._recent_list)
            item.setData(Qt.ItemDataRole.UserRole, path)
        if not self._recent_list.count():
            text = self.tr("None yet. Projects that you open are listed here, unless they have a password.")
            QListWidgetItem(text, self._recent_list).setFlags(Qt.ItemFlag.NoItemFlags)
