"""Values that are known only by a limit, such as `<5`.

Each is stored as its limit plus a tiny offset. Every comparison and ranking therefore puts it on the correct side of
the limit, and its sign can be recovered.
"""

import math

lazy import numpy as np
lazy import pandas as pd

lazy from triway.common.arrays import BoolArray, FloatArray

_INCLUSIVE_OFFSET, _STRICT_OFFSET = math.sqrt(2) * 1e-8, math.sqrt(6) * 1e-8
SIGN_OFFSETS = frozendict({"<": -_STRICT_OFFSET, "≤": -_INCLUSIVE_OFFSET, "≥": _INCLUSIVE_OFFSET, ">": _STRICT_OFFSET})
"""The offsets are irrational, so that a typed value such as 0.12345001 is not taken as censored."""
LIMIT_DECIMALS = 5
MAX_ERROR_ULPS = 16
"""The tolerance of an offset. It is tight, so that a computed value such as a probability is not taken as censored."""
# A percentage is stored as a fraction, which scales its offset too.
_SIGNS = frozendict({offset / scale: sign for sign, offset in SIGN_OFFSETS.items() for scale in (1, 100)})


def get_limit_sign(value: float) -> str:
    """Return the key of `SIGN_OFFSETS` that `value` is censored by, or "" if it is exact."""
    value = float(value)  # NumPy's scalars round ten times as slowly.
    if not math.isfinite(value) or not (offset := value - round(value, LIMIT_DECIMALS)):
        return ""
    tolerance = MAX_ERROR_ULPS * math.ulp(value)
    # An offset under 4 tolerances cannot be told from the rounding error of a large value.
    return next((sign for nominal, sign in _SIGNS.items() if abs(offset - nominal) <= tolerance < abs(nominal) / 4), "")


def find_censored(values: FloatArray) -> BoolArray:
    """Return the mask of the `values` that have a `get_limit_sign`."""
    with np.errstate(invalid="ignore", over="ignore"):
        offsets = np.abs(values - values.round(LIMIT_DECIMALS))
    mask = (offsets > 0) & (offsets < 2 * SIGN_OFFSETS[">"])
    mask[mask] = [bool(get_limit_sign(value)) for value in values[mask].tolist()]
    return mask


def round_exact[T: (float, pd.Series[float], pd.DataFrame)](values: T, decimals: int) -> T:
    """Round `values` to `decimals`, except those that are censored, which would lose their sign."""
    if isinstance(values, pd.Series | pd.DataFrame):
        return values.round(decimals).mask(find_censored(np.asarray(values, np.float64)), values)
    return values if get_limit_sign(values) else round(values, decimals)
