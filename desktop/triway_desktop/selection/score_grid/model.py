"""The score grid's Qt table model, its cell cache, and the blocks of edited text that it emits."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from PySide6.QtCore import Qt, Signal

from triway.common.frames import concat_columns
from triway.common.number_format import format_score
from triway.common.text_format import truncate_middle
from triway.project.selection.scores.conversion import parse_score
from triway.project.selection.scores.store import NewScores
from triway.selection import Criterion
from triway_desktop.selection.score_grid.data import ScoreGridData
from triway_desktop.theme import blend_color, get_theme
from triway_desktop.widgets.controls import format_tooltip
from triway_desktop.widgets.frame_model import BACKGROUND, DISPLAY, TOOLTIP, FormattedCells, FrameModel, Index, Role


class CellBlock(NamedTuple):
    texts: Mapping[Criterion, pd.Series]
    """The cell text for each criterion, indexed by candidate ID."""

    @classmethod
    def from_cell(cls, candidate_id: int, criterion: Criterion, text: str) -> Self:
        return cls({criterion: pd.Series([text], [candidate_id])})

    @property
    def cell_count(self) -> int:
        return sum(map(len, self.texts.values()))

    @property
    def first_cell(self) -> tuple[int, str, str]:
        """The candidate ID, criterion name and text of the first cell."""
        criterion, texts = next(iter(self.texts.items()))
        return int(texts.index[0]), criterion.name, str(texts.iloc[0])

    def has_cell(self, candidate_id: int, criterion_name: str) -> bool:
        return any(c.name == criterion_name and candidate_id in texts.index for c, texts in self.texts.items())

    def parse_scores(self) -> NewScores:
        return {c.name: texts.map(cache(partial(parse_score, criterion=c))) for c, texts in self.texts.items()}


def format_score_cell(score: float, criterion: Criterion) -> str:
    return criterion.format_score(score) if criterion.levels else format_score(score)


class ScoreCells(FormattedCells):
    def __init__(self, scores: ScoreGridData) -> None:
        super().__init__(concat_columns(scores.identities, scores.current))
        self.scores, self.first_score_column = scores, scores.identities.shape[1]
        self.current, self.previous = scores.current.to_numpy(copy=True), scores.previous.to_numpy()
        self.disagreement_mask = scores.disagreement_mask.to_numpy(copy=True)
        self.rejected_texts: dict[tuple[int, str], str] = {}
        """Text that was typed but not saved, by (candidate ID, criterion name)."""

    def copy(self) -> ScoreCells:
        current = self.frame.iloc[:, self.first_score_column :].set_axis(self.scores.current.columns, axis=1)
        return ScoreCells(replace(self.scores, current=current))

    def get_criterion(self, column: int) -> Criterion | None:
        return self.scores.criteria[column - self.first_score_column] if column >= self.first_score_column else None

    def get_text(self, row: int, column: int) -> str:
        if criterion := self.get_criterion(column):
            return format_score_cell(self.current[row, column - self.first_score_column], criterion)
        return super().get_text(row, column)

    def update_scores(self, scores: pd.DataFrame) -> None:
        row_indices = self.frame.index.get_indexer(scores.index)
        self.current[row_indices] = scores.to_numpy()
        self.frame.iloc[row_indices, self.first_score_column :] = scores.to_numpy()

    def update_assessors(self, by_assessor: dict[str, pd.DataFrame], disagreement_mask: pd.DataFrame) -> None:
        self.scores = replace(self.scores, by_assessor=by_assessor)
        self.disagreement_mask[self.frame.index.get_indexer(disagreement_mask.index)] = disagreement_mask.to_numpy()


class ScoreModel(FrameModel):
    edited = Signal(object)

    def locate_score(self, index: Index) -> tuple[ScoreCells, Criterion, tuple[int, int]] | None:
        """Return the cells, criterion and (row, column) in the score arrays for `index`, or None if it is no score."""
        if isinstance(self.cells, ScoreCells) and (criterion := self.cells.get_criterion(index.column())):
            position = self.row_indices[index.row()], index.column() - self.cells.first_score_column
            return self.cells, criterion, position
        return None

    def get_min_width(self, column: int) -> int:
        criterion = self.cells.get_criterion(column) if isinstance(self.cells, ScoreCells) else None
        return 0 if criterion is None else 190 if criterion.levels else 130

    def flags(self, index: Index) -> Qt.ItemFlag:
        flags = super().flags(index)
        return flags | Qt.ItemFlag.ItemIsEditable if self.locate_score(index) else flags

    def data(self, index: Index, role: int = DISPLAY) -> Any:
        if role not in (Role.EditRole, BACKGROUND, TOOLTIP, Role.UserRole) or not (cell := self.locate_score(index)):
            return super().data(index, role)
        cells, criterion, position = cell
        candidate_id = self.get_key(index.row())
        rejected_text = cells.rejected_texts.get((candidate_id, criterion.name))
        if role == BACKGROUND:
            theme = get_theme()
            if rejected_text or cells.disagreement_mask[position]:
                return blend_color(theme.red, theme)
            return blend_color(theme.amber, theme, 0.1) if np.isnan(cells.current[position]) else None
        if role == TOOLTIP:
            scores = {name: sheet[criterion.name].iloc[position[0]] for name, sheet in cells.scores.by_assessor.items()}
            texts = {name: format_score_cell(score, criterion) for name, score in scores.items()}
            return format_tooltip("\n".join(f"{name}: {text}" for name, text in texts.items() if text))
        if role == Role.UserRole:
            if rejected_text:
                return self.tr("not saved: {}").format(rejected_text)
            invalid_text = cells.scores.invalid_texts[criterion.name].get(candidate_id)
            previous = format_score_cell(cells.previous[position], criterion) or invalid_text
            prefix = "≠  " if cells.disagreement_mask[position] else ""
            return prefix + (self.tr("was {}").format(previous) if previous else "")
        return self.get_text(index.row(), index.column())

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = DISPLAY) -> Any:
        if orientation == Qt.Orientation.Vertical and role == DISPLAY:
            return truncate_middle(self.get_text(section, 0))
        return super().headerData(section, orientation, role)

    def setData(self, index: Index, value: Any, role: int = Role.EditRole) -> bool:
        if cell := self.locate_score(index):
            (cells, criterion, _), candidate_id = cell, self.get_key(index.row())
            is_rejected = (candidate_id, criterion.name) in cells.rejected_texts
            if is_rejected or value != self.get_text(index.row(), index.column()):
                self.edited.emit(CellBlock.from_cell(candidate_id, criterion, value))
        return True
