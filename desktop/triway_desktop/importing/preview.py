"""The import preview: the parsed table, its columns and its problems, each with controls to correct it."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import pandas as pd
from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QMenu, QWidget

from triway.common.errors import InputError, WorkbookPasswordError
from triway.common.frames import concat_columns
from triway.common.number_format import format_number
from triway.common.progress import Progress
from triway.common.text_format import truncate_middle
from triway.tables import Column, ColumnType, ReadOptions, Source, Table
from triway_desktop.importing.read_options_form import ReadOptionsForm
from triway_desktop.widgets.banner import Banner, BannerActions
from triway_desktop.widgets.checklist import Cell, Checklist, EditableCell
from triway_desktop.widgets.controls import make_button, make_label
from triway_desktop.widgets.layouts import STRETCH, Pages, make_column, make_form, make_row, make_side_card, make_tabs
from triway_desktop.widgets.passwords import ask_password
from triway_desktop.widgets.runner import ActionRunner
from triway_desktop.widgets.tab_order import update_tab_order
from triway_desktop.widgets.table import TableView

MAX_LISTED_PROBLEMS = 500
EXAMPLE_ROW_COUNT = 20
NAME_COLUMN, TYPE_COLUMN, ROLE_COLUMN = 1, 3, 4
COLUMNS_TAB, PROBLEMS_TAB = 1, 2


class ImportPreview(QWidget):
    accepted, closed = Signal(), Signal()

    def __init__(self, runner: ActionRunner, source: Source, options: ReadOptions) -> None:
        super().__init__()
        self.runner, self.options, self._source = runner, options, source
        self.reader: Callable[[ReadOptions, Progress], Table] = source.read
        self.table: Table | None = None
        self.banner, self.summary = Banner(), make_label(role="muted")
        self._grid = TableView(self.tr("The table as read"), self.tr("No table was found with these settings."))
        headers = [
            self.tr("Column"),
            self.tr("Name"),
            self.tr("Example"),
            self.tr("Holds"),
            self.tr("Role"),
            self.tr("Notes"),
        ]
        self.columns = Checklist(self.tr("Columns"), headers, self._on_column_changed)
        headers = [self.tr("Where"), self.tr("Keep the row"), self.tr("Correct the cell"), self.tr("Why")]
        self.problems = Checklist(self.tr("Left out or not understood"), headers, self._on_problem_changed)
        exclude_button = make_button(self.tr("Leave out the selected rows"), self._exclude_selected_rows)
        pages: Pages = {
            self.tr("Table"): make_column((self._grid, 1), make_row(exclude_button, STRETCH)),
            self.tr("Columns"): self.columns,
            "": self.problems,
        }
        self.tabs = make_tabs(self.tr("Preview"), pages)
        self.fields = make_form({}, stacked=True)
        self.next_button = make_button(self.tr("Continue"), self.accepted.emit, "primary")
        self.footer = make_row(make_button(self.tr("Back"), self.closed.emit), STRETCH, self.next_button)
        self._options_form = ReadOptionsForm(source, self.update_options)
        settings = make_column(self.fields, make_label(self.tr("Reading"), "heading"), self._options_form, STRETCH)
        body = make_row((self.tabs, 1), make_side_card(settings, 290))
        title = make_label(self.tr("Check how {} was read").format(truncate_middle(source.name, 60)), "title")
        header = make_column(title, self.summary, spacing=2)
        self.setLayout(make_column(header, (body, 1), self.banner, self.footer, margin=16))

    def update_options(self, **changes: Any) -> None:
        if (options := replace(self.options, **changes)) != self.options:
            self.options = options
            self.reload_table()

    def reload_table(self) -> None:
        reader, options, analyze = self.reader, self.options, self.create_analyzer()

        def read_table(progress: Progress) -> tuple[Table, Any]:
            table = reader(options, progress)
            return table, analyze(table)

        self.next_button.setEnabled(False)
        self.runner.enqueue(
            self.tr("Reading…"), read_table, lambda result: self._render_table(*result), self._on_read_error
        )

    def create_analyzer(self) -> Callable[[Table], Any]:
        """Return a pure function of the table, to run on a worker. `render_analysis` receives its result."""
        return lambda table: None

    def render_analysis(self, analysis: Any) -> None:
        pass

    def build_column_cells(self, column: Column) -> tuple[Cell, Cell, str]:
        """Return the cells that show the type and the role of `column`, and a note on it."""
        return (
            EditableCell(column.column_type.value, [option.value for option in ColumnType]),
            self.get_role_cell(column.name),
            column.note,
        )

    def get_role_cell(self, name: str) -> Cell:
        return ""

    def on_type_changed(self, name: str, label: str) -> None:
        self.update_options(kinds={**self.options.kinds, name: ColumnType(label)})

    def on_role_changed(self, name: str, label: str) -> None:
        pass

    def _on_read_error(self, error: InputError) -> None:
        self._grid.set_frame(pd.DataFrame())
        if isinstance(error, WorkbookPasswordError):
            self.banner.show_warning(str(error), {self.tr("Give the password…"): self._ask_password})
            self._ask_password()
        else:
            self.banner.show_error(error)

    def _ask_password(self) -> None:
        text = self.tr("It is used to read the file now, and is not kept.")
        ask_password(self, self.runner, self._source.name, text, self._source.unlock, lambda _: self.reload_table())

    def _render_table(self, table: Table, analysis: Any) -> None:
        is_first, self.table = self.table is None, table
        self.render_analysis(analysis)
        self._options_form.show_options(table, self.options)
        summary = self.tr("Rows: {}, columns: {}. Your file is only read, never changed.")
        self.summary.setText(summary.format(*map(format_number, table.frame.shape)))
        row_numbers = pd.DataFrame({self.tr("Row"): table.row_numbers})
        percent_columns = [column.name for column in table.columns if column.is_percent]
        self._grid.set_frame(concat_columns(row_numbers, table.frame), percent_columns)
        self.columns.set_rows({column.name: self._build_column_row(table, column) for column in table.columns})
        self._list_problems(table)
        self._update_banner(table)
        update_tab_order(self)
        if is_first:
            (self.next_button if self.next_button.isEnabled() else self.tabs).setFocus()

    def _build_column_row(self, table: Table, column: Column) -> tuple[Cell, ...]:
        example = next(filter(None, table.get_raw_text(column.name, EXAMPLE_ROW_COUNT)), "")
        return column.letter, EditableCell(column.name), truncate_middle(example, 24), *self.build_column_cells(column)

    def _list_problems(self, table: Table) -> None:
        rows: dict[int | str, tuple[Cell, ...]] = {}
        for excluded in table.excluded_rows[:MAX_LISTED_PROBLEMS]:
            location = self.tr("Row {}").format(excluded.row_number)
            rows[excluded.row_number] = (location, False, "", f"{excluded.reason}: {excluded.text}")
        for cell in table.unparsed_cells[:MAX_LISTED_PROBLEMS]:
            rows[cell.address] = (f"{cell.address} ({cell.column})", "", EditableCell(cell.text), cell.reason)
        self.problems.set_rows(rows)
        problem_count = format_number(len(table.excluded_rows) + len(table.unparsed_cells))
        self.tabs.setTabText(PROBLEMS_TAB, self.tr("Left out or not understood ({})").format(problem_count))

    def _update_banner(self, table: Table) -> None:
        """Show the first open question of `table`, which disables Continue, or else a summary of its problems."""
        question = table.encoding_question or next(iter(table.questions), None)
        self.next_button.setEnabled(question is None)
        if question:
            answers: BannerActions = {
                text: partial(self._apply_answer, answer) for text, answer in question.answers.items()
            }
            if question is table.encoding_question:
                show_others = partial(self._show_answer_menu, dict(islice(answers.items(), 1, None)))
                answers = {**dict(islice(answers.items(), 1)), self.tr("Other spellings…"): show_others}
            self.banner.show_warning(question.text, answers)
            return
        counts = {
            self.tr("Rows left out: {}."): len(table.excluded_rows),
            self.tr("Cells not understood, which stay blank: {}."): len(table.unparsed_cells),
        }
        problems = [text.format(format_number(count)) for text, count in counts.items() if count]
        actions = {self.tr("Show them"): partial(self.tabs.setCurrentIndex, PROBLEMS_TAB)} if problems else None
        self.banner.show_warning(" ".join([*problems, *table.notes]), actions)

    def _apply_answer(self, answer: Mapping[str, Any]) -> None:
        self.options = self.options.apply_answer(answer)
        self.reload_table()

    def _show_answer_menu(self, answers: BannerActions) -> None:
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        for text, answer in answers.items():
            menu.addAction(text.replace("&", "&&"), answer)
        menu.popup(self.banner.mapToGlobal(self.banner.rect().topRight()))

    def _on_column_changed(self, name: str, column_index: int, value: str) -> None:
        if column_index == NAME_COLUMN and self.table:
            letter = self.table.get_column(name).letter
            self.update_options(names={**self.options.names, letter: " ".join(value.split())})
        elif column_index == TYPE_COLUMN:
            self.on_type_changed(name, value)
        elif column_index == ROLE_COLUMN:
            self.on_role_changed(name, value)

    def _on_problem_changed(self, location: int | str, _: int, value: Any) -> None:
        """Correct the cell to `value` if `location` is a cell address. If it is a row number, keep that row."""
        if isinstance(location, str):
            self.update_options(cells={**self.options.cells, location: value})
        else:
            rows = {location}
            self.update_options(keep_rows=self.options.keep_rows | rows, drop_rows=self.options.drop_rows - rows)

    def _exclude_selected_rows(self) -> None:
        if self.table:
            indices = self._grid.frame_model.row_indices[self._grid.get_selection_mask().any(axis=1)]
            rows = frozenset(self.table.row_numbers[indices].tolist())
            self.update_options(drop_rows=self.options.drop_rows | rows, keep_rows=self.options.keep_rows - rows)
