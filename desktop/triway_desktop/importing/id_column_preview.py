"""An import preview in which the user also selects the ID column."""

from collections.abc import Callable
from functools import partial
from typing import Any

from triway.tables import ReadOptions, Source, Table
from triway_desktop.importing.preview import COLUMNS_TAB, ImportPreview
from triway_desktop.steps.context import PreviewRequest, PreviewResult
from triway_desktop.widgets.checklist import Cell
from triway_desktop.widgets.choices import ComboBox, to_options
from triway_desktop.widgets.layouts import add_field
from triway_desktop.widgets.runner import ActionRunner

type ColumnFinder = Callable[[Table], str | None]


class IdColumnPreview(ImportPreview):
    def __init__(self, runner: ActionRunner, source: Source, options: ReadOptions, propose_id: ColumnFinder) -> None:
        super().__init__(runner, source, options)
        self._propose_id = propose_id
        self.id_column = ComboBox(on_select=self._on_id_selected)
        add_field(self.fields, self.tr("ID column"), self.id_column)

    def _on_id_selected(self, name: str | None) -> None:
        fallback = self._propose_id
        self._propose_id = lambda table: name if name in (None, *table.frame.columns) else fallback(table)
        self.reload_table()

    def create_analyzer(self) -> Callable[[Table], Any]:
        return self._propose_id

    def render_analysis(self, analysis: Any) -> None:
        assert self.table
        self.id_column.set_options(
            {None: self.tr("None: use the row numbers")} | to_options(self.table.frame.columns), analysis
        )

    def get_role_cell(self, name: str) -> Cell:
        return self.tr("ID") if name == self.id_column.value else ""


def create_preview(runner: ActionRunner, request: PreviewRequest) -> ImportPreview:
    def on_accepted() -> None:
        assert preview.table
        id_column = preview.id_column.value if isinstance(preview, IdColumnPreview) else None
        show_columns = partial(preview.tabs.setCurrentIndex, COLUMNS_TAB)
        request.on_accept(
            PreviewResult(preview.options, preview.table, id_column, preview.banner, show_columns, preview.closed.emit)
        )

    arguments = runner, request.source, request.options
    preview = IdColumnPreview(*arguments, request.propose_id) if request.propose_id else ImportPreview(*arguments)
    preview.reader = request.read_table
    preview.accepted.connect(on_accepted)
    return preview
