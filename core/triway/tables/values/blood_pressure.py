"""Split blood pressures such as `152/95` into systolic and diastolic columns."""

import re
from collections.abc import Collection

import numpy as np

from triway.common.arrays import IndexArray
from triway.common.text_normalization import normalize_text
from triway.schema.column_words import matches_topic
from triway.tables.grid import STRING_DTYPE, RawColumn

PRESSURE_SUFFIXES = (" (systolic)", " (diastolic)")
_PRESSURE = re.compile(r"(?i)(\d{2,3}) ?/ ?(\d{1,3})(?: ?mm ?hg)?(?: ?(?:[HL*!]+|\([HL]\)))?")


def strip_pressure_suffix(name: str) -> str:
    return name.removesuffix(PRESSURE_SUFFIXES[0]).removesuffix(PRESSURE_SUFFIXES[1])


def split_blood_pressure(
    name: str, cells: RawColumn, data_indices: IndexArray, typed_names: Collection[str]
) -> dict[str, RawColumn]:
    """Return `cells` by name, as two columns if they are pressures. `typed_names` (normalized) have explicit types."""
    is_typed = any(normalize_text(name + suffix) in typed_names for suffix in PRESSURE_SUFFIXES)
    if normalize_text(name) in typed_names or not (is_typed or _is_blood_pressure(name, cells, data_indices)):
        return {name: cells}
    texts = cells.text.tolist()
    parts = {text: match.groups() if (match := _PRESSURE.fullmatch(text)) else (text, "") for text in set(texts)}
    systolic, diastolic = (np.array([parts[text][index] for text in texts], STRING_DTYPE) for index in (0, 1))
    return {
        name + PRESSURE_SUFFIXES[0]: RawColumn(systolic, cells.numbers, cells.is_percent),
        name + PRESSURE_SUFFIXES[1]: RawColumn(diastolic, np.full(len(texts), np.nan), cells.is_percent),
    }


def _is_blood_pressure(name: str, cells: RawColumn, data_indices: IndexArray) -> bool:
    filled = data_indices[cells.has_text[data_indices]]
    sample = [text for text in cells.get_strings(filled[:: len(filled) // 100 + 1]) if text[0].isdigit()]
    pairs = np.array([match.groups() for match in map(_PRESSURE.fullmatch, sample) if match], float)
    if not len(pairs) or 2 * len(pairs) < len(sample) or matches_topic(name, "id"):
        return False
    systolic, diastolic = np.median(pairs, axis=0)
    is_plausible = 80 <= systolic <= 220 and 40 <= diastolic <= systolic - 15 and np.ptp(pairs[:, 1]) > 0
    return bool(is_plausible or matches_topic(name, "blood_pressure"))
