"""The form that edits the `ReadOptions` of a whole sheet."""

from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any

from PySide6.QtWidgets import QWidget

from triway.tables import ENCODINGS, ReadOptions, Source, Table
from triway_desktop.widgets.choices import ComboBox, to_options
from triway_desktop.widgets.controls import make_field, make_spin_box, set_value_silently
from triway_desktop.widgets.layouts import make_form

HIDDEN_CONTENT_OPTIONS = ("hidden_rows", "hidden_columns", "struck")


class ReadOptionsForm(QWidget):
    """Calls `on_change` with the changed fields of `ReadOptions` as keyword arguments."""

    def __init__(self, source: Source, on_change: Callable[..., object]) -> None:
        super().__init__()
        self._on_change, self._source = on_change, source
        self._choices: dict[str, ComboBox] = {}
        self._sheet = ComboBox(to_options(source.sheets), self._on_sheet_changed)
        self._header_row = make_spin_box(0, 9999, partial(self._set_option, "header_row"), self.tr("No header row"))
        self._missing_codes = make_field(placeholder=self.tr("Such as -200; ?"))
        self._missing_codes.editingFinished.connect(self._on_missing_codes_changed)
        separators = {".": self.tr("Point: 1,234.5"), ",": self.tr("Comma: 1.234,5")}
        date_orders = {True: self.tr("Day first"), False: self.tr("Month first")}
        is_workbook = bool(source.sheets) or source.is_locked
        fields: dict[str, QWidget] = {self.tr("Sheet"): self._sheet} if is_workbook else {}
        fields |= {
            self.tr("Header row"): self._header_row,
            self.tr("Codes that mean “no value”"): self._missing_codes,
            self.tr("Decimal mark"): self._create_choice("decimal", separators),
            self.tr("Dates"): self._create_choice("day_first", date_orders),
        }
        if not is_workbook:
            fields[self.tr("Language of the letters")] = self._create_choice("encoding", ENCODINGS)
        policies = {None: self.tr("Not decided"), "keep": self.tr("Count them"), "drop": self.tr("Leave them out")}
        labels = (self.tr("Hidden rows"), self.tr("Hidden columns"), self.tr("Struck-through rows and cells"))
        for option, label in zip(HIDDEN_CONTENT_OPTIONS, labels, strict=True):
            fields[label] = self._choices[option] = ComboBox(policies, partial(self._set_option, option))
        self._form = make_form(fields, stacked=True)
        self.setLayout(self._form)
        self._show_hidden_content_options(())

    def _show_hidden_content_options(self, applicable: Collection[str]) -> None:
        for option in HIDDEN_CONTENT_OPTIONS:
            self._form.setRowVisible(self._choices[option], option in applicable)

    def _create_choice(self, option: str, labels: Mapping[Any, str]) -> ComboBox:
        self._choices[option] = ComboBox({None: self.tr("Automatic"), **labels}, partial(self._set_option, option))
        return self._choices[option]

    def _set_option(self, option: str, value: object) -> None:
        self._on_change(**{option: value})

    def _on_missing_codes_changed(self) -> None:
        self._on_change(missing=tuple(filter(None, map(str.strip, self._missing_codes.text().split(";")))))

    def _on_sheet_changed(self, sheet: str) -> None:
        """Switch to `sheet`, and reset the options that refer to the previous sheet's rows, columns and cells."""
        rows = dict.fromkeys(("keep_rows", "drop_rows"), frozenset[int]())
        unset = dict.fromkeys(("header_row", *HIDDEN_CONTENT_OPTIONS))
        self._on_change(sheet=sheet, cells={}, names={}, **rows, **unset)

    def show_options(self, table: Table, options: ReadOptions) -> None:
        self._sheet.set_options(to_options(self._source.sheets), table.sheet)
        self._show_hidden_content_options(table.hidden_content_options)
        if not self._missing_codes.hasFocus():
            self._missing_codes.setText("; ".join(options.missing))
        set_value_silently(self._header_row, table.header_rows[0] if table.header_rows else 0)
        for option, widget in self._choices.items():
            widget.value = getattr(options, option)
