"""The dialog that edits a criterion's range, required score, rating levels and first round."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QListWidget, QListWidgetItem, QWidget

from triway.common.errors import InputError
from triway.common.number_format import format_for_editing
from triway.project.selection.scores.conversion import parse_score
from triway.selection import Criterion
from triway.selection.rules import MAX_ROUND_COUNT
from triway_desktop.widgets.choices import ComboBox, to_options
from triway_desktop.widgets.controls import make_button, make_field, make_spin_box
from triway_desktop.widgets.dialogs import Form
from triway_desktop.widgets.layouts import STRETCH, make_column, make_panel, make_row


class CriterionDialog(QObject):
    """Edits `criterion`, and passes the result and its guidance text to `save`.

    With `is_new`, the criterion is not a table column and the user names it. `categories` are a column's distinct
    values: those that are not among `criterion.levels` stay unranked until the user ranks them.
    """

    def __init__(
        self,
        parent: QWidget,
        criterion: Criterion,
        save: Callable[[Criterion, str], object],
        categories: Sequence[str] = (),
        *,
        guidance: str = "",
        is_new: bool = False,
    ) -> None:
        super().__init__()
        self._criterion, self._save = criterion, save
        self.name_field = make_field(criterion.name)
        self.levels_field = make_field(placeholder=self.tr("Optional, worst first: Poor; Good; Excellent"))
        self.low_field, self.high_field, self.required_field = (
            make_field(format_for_editing(value), self.tr("None"))
            for value in (criterion.low, criterion.high, criterion.required)
        )
        self.level_list = QListWidget()
        self.level_list.setAccessibleName(self.tr("Ratings, best first"))
        for level in criterion.levels[:: 1 if criterion.lower_is_better else -1]:
            QListWidgetItem(level, self.level_list)
        self.level_list.setCurrentRow(0)
        self.level_list.setDragDropMode(QListWidget.DragDropMode.InternalMove)
        self.required_level = ComboBox({"": self.tr("None")} | to_options(categories or criterion.levels))
        self._categories, self.unranked_box = categories or criterion.levels, ComboBox(on_select=self._append_level)
        self._update_unranked()
        self.required_level.value = criterion.format_score(criterion.required or math.nan)
        self.guidance_field = make_field(guidance, self.tr("Optional. It goes on their sheets."))
        self.first_round = make_spin_box(1, MAX_ROUND_COUNT, value=criterion.first_round)

        requirement_label = self.tr("Reject anyone worse than")
        fields: dict[str, QWidget] = {}
        if is_new:
            fields |= {self.tr("Name"): self.name_field, self.tr("Worded ratings"): self.levels_field}
        if self._categories:
            order_buttons = make_column(
                make_button(self.tr("Move up"), lambda: self._move_level(-1)),
                make_button(self.tr("Move down"), lambda: self._move_level(1)),
                make_button(self.tr("Not a rating"), self._remove_level),
                STRETCH,
            )
            fields |= {
                self.tr("Ratings, best first"): make_panel(make_row(self.level_list, order_buttons)),
                self.tr("Next best"): self.unranked_box,
                requirement_label: self.required_level,
            }
            text = self.tr(
                "Put the ratings in order. Each step up counts the same, and a word that is not listed counts as blank."
            )
        else:
            fields |= {
                self.tr("Lowest allowed score"): self.low_field,
                self.tr("Highest allowed score"): self.high_field,
                requirement_label: self.required_field,
            }
            text = self.tr("Scores outside the allowed range are refused, which catches typing slips.")
        fields[self.tr("First scored in round")] = self.first_round
        fields[self.tr("Guidance for assessors")] = self.guidance_field
        title = self.tr("Add a criterion") if is_new else self.tr("Criterion: {}").format(criterion.name)
        self.setParent(Form(parent, title, text, fields, self.tr("Apply"), self._on_submit))

    def _get_ranked_levels(self) -> tuple[str, ...]:
        return tuple(self.level_list.item(index).text() for index in range(self.level_list.count()))

    def _update_unranked(self) -> None:
        unranked = [level for level in self._categories if level not in self._get_ranked_levels()]
        placeholder = self.tr("Choose…") if unranked else self.tr("All are placed")
        self.unranked_box.set_options({None: placeholder} | to_options(unranked))

    def _append_level(self, level: str | None) -> None:
        if level:
            QListWidgetItem(level, self.level_list)
        self._update_unranked()

    def _remove_level(self) -> None:
        self.level_list.takeItem(self.level_list.currentRow())
        self._update_unranked()

    def _move_level(self, offset: int) -> None:
        index = self.level_list.currentRow()
        if index >= 0 and 0 <= index + offset < self.level_list.count():
            self.level_list.insertItem(index + offset, self.level_list.takeItem(index))
            self.level_list.setCurrentRow(index + offset)

    def _on_submit(self, form: Form) -> None:
        levels = self._get_ranked_levels()[:: 1 if self._criterion.lower_is_better else -1]
        if self._categories and not levels:
            raise InputError(self.tr("Only you know the order of these ratings. Choose them, from the best down."))
        levels = levels or tuple(filter(None, map(str.strip, self.levels_field.text().split(";"))))
        draft = Criterion(" ".join(self.name_field.text().split()), levels=levels)
        bounds = ("", "") if levels else (self.low_field.text(), self.high_field.text())
        texts = *bounds, self.required_level.value or self.required_field.text()
        low, high, required = (parse_score(text, draft) if text.strip() else None for text in texts)
        edited = replace(
            self._criterion,
            name=draft.name,
            levels=levels,
            low=low,
            high=high,
            required=required,
            first_round=self.first_round.value(),
        )
        self._save(edited, self.guidance_field.text())
        form.accept()
