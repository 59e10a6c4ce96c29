"""The input and output types of the column parsers."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from triway.common.arrays import BoolArray, FloatArray, IndexArray
from triway.common.text_format import format_count, format_quoted_list
from triway.tables.grid import RawColumn, TextArray
from triway.tables.keywords import STRUCK_MARKER, UNCALCULATED_MARKER
from triway.tables.options import ColumnType


@dataclass
class ParsedColumn:
    """A column parsed under two conventions: `primary` (decimal point, day first) and `alternate` (comma, month)."""

    column_type: ColumnType
    primary: NDArray[Any]
    alternate: NDArray[Any]
    unparsed_masks: dict[str, BoolArray] = field(default_factory=dict)
    """Masks of the unparsed cells, by reason."""
    notes: list[str] = field(default_factory=list)
    is_percent: BoolArray | None = None
    other_type: tuple[ColumnType, int] | None = None
    """Another plausible type for the column, and the row index of a cell that suggests it."""

    @cached_property
    def _missing_masks(self) -> tuple[BoolArray, BoolArray]:
        return pd.isna(self.primary), pd.isna(self.alternate)

    @property
    def evidence(self) -> set[bool]:
        """Contains True if some cell parses only as `primary`, and False if some cell parses only as `alternate`."""
        no_primary, no_alternate = self._missing_masks
        masks = {True: no_alternate & ~no_primary, False: no_primary & ~no_alternate}
        return {is_primary for is_primary, mask in masks.items() if mask.any()}

    @property
    def is_ambiguous(self) -> BoolArray:
        no_primary, no_alternate = self._missing_masks
        mask: BoolArray = (self.primary != self.alternate) & ~no_primary & ~no_alternate
        return mask

    def get_values(self, use_primary: bool) -> NDArray[Any]:
        """Return the values under the convention that `use_primary` selects, falling back to the other one."""
        no_primary, no_alternate = self._missing_masks
        return np.where(~no_primary if use_primary else no_alternate, self.primary, self.alternate)


class FactorizedColumn:
    """A column's cells as `codes` into distinct `texts`, so that each text is parsed only once."""

    def __init__(
        self, cells: RawColumn, indices: IndexArray, missing: frozenset[str], is_skipped: BoolArray, is_1904_epoch: bool
    ) -> None:
        self.numbers: FloatArray = np.where(is_skipped, np.nan, cells.numbers[indices])
        self.is_percent: BoolArray = cells.is_percent[indices]
        self.missing_codes, self.is_1904_epoch = missing, is_1904_epoch
        self._cells, self._indices, self._is_skipped = cells, indices, is_skipped
        self._factorize_strings(cells.get_strings(indices) if cells.has_text[indices].any() else None)

    def _factorize_strings(self, strings: TextArray | None) -> None:
        self.codes: IndexArray = np.zeros(len(self._indices), np.intp)
        self.texts: TextArray = np.array([""], object)
        if strings is not None:
            strings[self._is_skipped] = ""
            self.codes, self.texts = pd.factorize(strings)
        self.counts: IndexArray = np.bincount(self.codes, minlength=len(self.texts))

    def convert_numbers_to_text(self) -> None:
        if not np.isnan(self.numbers).all():
            self._factorize_strings(self._cells.get_raw_text(self._indices))

    def sample_texts(self) -> list[str]:
        filled = np.flatnonzero((self.texts != "")[self.codes])
        texts: list[str] = self.texts[self.codes[filled[:: len(filled) // 300 + 1]]].tolist()
        return texts


def classify_errors(column: FactorizedColumn, is_error: BoolArray) -> dict[str, BoolArray]:
    if not is_error.any():
        return {}
    is_formula = is_error & (column.texts == UNCALCULATED_MARKER)
    is_struck = is_error & (column.texts == STRUCK_MARKER)
    return {
        "It is struck through.": is_struck[column.codes],
        "It is a formula that was never calculated. Open the file in Excel and save it.": is_formula[column.codes],
        "It is a spreadsheet error.": (is_error & ~is_formula & ~is_struck)[column.codes],
    }


def add_missing_note(parsed: ParsedColumn, column: FactorizedColumn, is_blank: BoolArray) -> None:
    if (is_code := is_blank & (column.texts != "")).any():
        cells = format_count(int(column.counts[is_code].sum()), "cell")
        parsed.notes.append(f"{format_quoted_list(sorted(column.texts[is_code]))} read as blank in {cells}.")
