"""Compiles the numba kernels ahead of time, so that the standalone build needs neither numba nor LLVM."""

import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np
from numba import types
from numba.core.compiler import Flags
from numba.core.registry import cpu_target
from numba.extending import is_jitted
from numba.pycc import CC
from tools.standalone.without_numba import get_export_name

from triway.triage.classifier import ShadowedBallClassifier


def compile_kernels(output_directory: Path) -> None:
    """Write the extension module `triway_kernels` to `output_directory`, for any CPU of this architecture."""
    _call_every_kernel()
    modules = [module for name, module in list(sys.modules.items()) if name.startswith("triway.")]
    kernels = {value for module in modules for value in vars(module).values() if is_jitted(value)}
    referenced_names = {name for kernel in kernels for name in kernel.py_func.__code__.co_names}
    extension = CC("triway_kernels")
    extension.output_dir = str(output_directory)
    exports = {}
    for kernel in (kernel for kernel in kernels if kernel.__name__ not in referenced_names):
        if not kernel.signatures:
            raise SystemExit(f"The types of {kernel.__name__} are unknown. Call it from _call_every_kernel.")
        for call_signature in kernel.nopython_signatures:
            arguments = [_normalize_type(argument) for argument in call_signature.args]
            arrays = [argument for argument in arguments if isinstance(argument, types.Array)]
            exports[get_export_name(kernel, arrays)] = call_signature.return_type(*arguments), kernel.py_func
    for name, (signature, function) in exports.items():
        extension.export(name, signature)(function)
    # pycc takes no options, and would hold the GIL, which freezes the window.
    options = {"nopython": True, **kernel.targetoptions}
    with patch("numba.pycc.compiler.Flags", lambda: cpu_target.options.parse_as_flags(Flags(), options)):
        extension.compile()


def _normalize_type(numba_type: types.Type) -> types.Type:
    return numba_type.copy(layout="C", readonly=False) if isinstance(numba_type, types.Array) else numba_type


def _call_every_kernel() -> None:
    """Fit and run a model, so that numba records each kernel's signatures."""
    points = np.random.default_rng(0).normal(size=(200, 4))
    model = ShadowedBallClassifier().fit(points, points[:, 0] > points[:, 1])
    model.assess(points)
