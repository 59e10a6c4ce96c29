"""A runtime hook that replaces `numba.njit` with calls to the kernels precompiled by kernels.py."""

import sys
from functools import partial
from types import ModuleType

lazy import numpy as np
lazy import triway_kernels


def get_export_name(function, arrays):
    """Name the export of `function` after the types of `arrays`, since a compiled kernel does not check them."""
    return "_".join([function.__name__, *(f"{array.dtype}x{array.ndim}" for array in arrays)])


def call_compiled(function, *originals):
    arguments = [np.ascontiguousarray(value) if isinstance(value, np.ndarray) else value for value in originals]
    arrays = [value for value in arguments if isinstance(value, np.ndarray)]
    result = getattr(triway_kernels, get_export_name(function, arrays))(*arguments)
    for original, argument in zip(originals, arguments, strict=True):
        if argument is not original and original.flags.writeable:
            original[...] = argument
    return result


if getattr(sys, "frozen", False):
    sys.modules["numba"] = ModuleType("numba")
    sys.modules["numba"].njit = lambda **_: lambda function: partial(call_compiled, function)
