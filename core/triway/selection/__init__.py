"""Staged selection (DDS3WD): fill the places over a few rounds, reassessing only the deferred."""

from triway.selection.allocation.decisions import Decision
from triway.selection.allocation.losses import Losses
from triway.selection.api import SelectionState, select
from triway.selection.rounds import Round
from triway.selection.rules import CombineMode, Imputation, Method, Reserve, Rules
from triway.selection.scoring.criteria import Criterion

__all__ = [
    "CombineMode",
    "Criterion",
    "Decision",
    "Imputation",
    "Losses",
    "Method",
    "Reserve",
    "Round",
    "Rules",
    "SelectionState",
    "select",
]
