"""Detect numbers that probably stand for a missing value, such as 99 on a scale of 5."""

import numpy as np

from triway.common.arrays import FloatArray

_HIGH_CODES = (
    *(10**digit_count - distance for digit_count in range(2, 10) for distance in (1, 2, 3)),
    *(int(digit * digit_count) for digit_count in range(2, 7) for digit in "78"),
    *(99.9, 99.99, 999.9, 999.99, 9999.9, 9999.99),
)
_NEGATIVE_CODES = (-1, -7, -8, -9, -100, -200, -1000, *(-code for code in _HIGH_CODES))
_MIN_REFERENCE_COUNT, _LARGE_REFERENCE_COUNT = 3, 20
_SINGLE_DIGIT_CODE, _MAX_SHORT_SCALE = 9, 5


def find_missing_codes(values: FloatArray) -> list[float]:
    """Return the conventional codes among `values` that lie apart from all the others, however often they occur."""
    values = values[~np.isnan(values)]
    is_candidate = np.isin(values, (*_HIGH_CODES, *_NEGATIVE_CODES, _SINGLE_DIGIT_CODE))
    candidates, others = np.unique(values[is_candidate]).tolist(), values[~is_candidate]
    if len(others) < _MIN_REFERENCE_COUNT:
        return []
    return [code for code in candidates if _is_isolated(code, int(np.sum(values == code)), others)]


def _is_isolated(code: float, code_count: int, others: FloatArray) -> bool:
    low, high = float(others.min()), float(others.max())
    # A few values say little about the range, so they need a wider gap.
    min_gap = max(high - low, abs(high)) * (1 if len(others) >= _LARGE_REFERENCE_COUNT else 2)
    if code == _SINGLE_DIGIT_CODE:
        # A scale uses its top value often, where a count has a thin tail.
        is_scale = np.isin(others, range(_MAX_SHORT_SCALE + 1)).all() and np.mean(others == high) > 0.1
        return bool(is_scale) and len(others) >= _LARGE_REFERENCE_COUNT
    if code == -1:
        # Negative marking gives fewer values of -1 than of 0.
        return low >= 0 and high > 1 and code_count > int(np.sum(others == 0))
    return code > high + min_gap or code < (0 if low >= 0 else low - min_gap)
