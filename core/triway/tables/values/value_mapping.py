"""Replace the values of one column before it is parsed, as `ReadOptions.mappings` specifies."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from triway.common.arrays import BoolArray
from triway.common.text_normalization import normalize_text
from triway.tables.grid import RawColumn


def map_values(cells: RawColumn, mapping: Mapping[str, str]) -> tuple[RawColumn, BoolArray]:
    """Return `cells` with each key of `mapping` replaced by its value, and the mask of the cells that matched."""
    if not mapping:
        return cells, np.zeros(len(cells.text), bool)
    replacements = {_normalize_value(old): new for old, new in mapping.items()}
    codes, texts = pd.factorize(cells.get_raw_text(np.arange(len(cells.text))))
    mapped, is_matched = cells.copy(), np.zeros(len(codes), bool)
    for code, key in enumerate(map(_normalize_value, texts)):
        if key in replacements:
            is_matched |= (mask := codes == code)
            if _normalize_value(replacements[key]) != key:
                mapped.text[mask], mapped.numbers[mask] = str(replacements[key]).strip(), np.nan
                mapped.is_percent[mask] = False
    return mapped, is_matched


def _normalize_value(value: object) -> str:
    """Normalize `value` so that `99`, `99.0` and `99,00` are equal."""
    return re.sub(r"(?<=\d)[.,]00?$", "", normalize_text(str(value)))
