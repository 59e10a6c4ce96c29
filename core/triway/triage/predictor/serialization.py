"""Predictor serialization: a JSON outline, and one flat array for each dtype.

A component is a frozen dataclass whose array fields name their dimensions: `Annotated[Float32Array, "balls features"]`.
Kernels check no bounds, so loading validates every shape against those names, and each component validates its indices.
"""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, get_args, get_origin

import numpy as np
from numpy.typing import NDArray

from triway.common.arrays import FloatArray
from triway.common.errors import InputError

Float32Array = NDArray[np.float32]
Int32Array = NDArray[np.int32]
HashArray = NDArray[np.uint64]
Arrays = Mapping[str, NDArray[Any]]

VERSION = 2
"""Increment this, and convert the previous version, whenever a stored key or its meaning changes."""
DAMAGED_MODEL_MESSAGE = "The stored model is damaged. Train it again, or use an earlier copy of the file."

_DTYPE_NAMES: dict[object, str] = {
    Float32Array: "float32",
    FloatArray: "float64",
    Int32Array: "int32",
    HashArray: "uint64",
}
_SHARED_DIMENSIONS = {"classes", "columns", "features"}
_STORED_KEYS: dict[type, dict[str, str]] = {}


@dataclass(frozen=True, eq=False)
class Component:
    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False

    def is_valid(self, sizes: Mapping[str, int]) -> bool:
        """Return whether the kernels can use the values safely, given the `sizes` of the named dimensions."""
        return True


def register_stored_keys(component_type: type[Component], /, **keys: str) -> None:
    """Map each field that `component_type` declares to its outline key. Arrays are stored in the order of `keys`."""
    _STORED_KEYS[component_type] = _STORED_KEYS.get(component_type.__mro__[1], {}) | keys


def are_valid_indices(indices: NDArray[np.integer], stop: int) -> bool:
    return bool(((indices >= 0) & (indices < stop)).all())


def serialize_component(root: Component) -> dict[str, NDArray[Any]]:
    buffers = {name: [np.empty(0, name)] for name in _DTYPE_NAMES.values()}

    def encode_value(value: Component | NDArray[Any]) -> object:
        if isinstance(value, Component):
            return {key: getattr(value, name) for name, key in _STORED_KEYS[type(value)].items()}
        buffers[value.dtype.name].append(value.ravel())
        return value.shape

    outline = json.dumps({"version": VERSION, "predictor": root}, default=encode_value, separators=(",", ":"))
    arrays = {name: np.concatenate(buffer) for name, buffer in buffers.items()}
    return {"outline": np.frombuffer(outline.encode(), np.uint8), **arrays}


def deserialize_component[P: Component](component_type: type[P], arrays: Arrays) -> P:
    try:
        outline = json.loads(arrays["outline"].tobytes())
        if outline["version"] == VERSION:
            buffers = {name: arrays[name].astype(name, casting="equiv") for name in _DTYPE_NAMES.values()}
            root: P = _read_value(component_type, outline["predictor"], buffers, {})
            _check_condition(set(outline) == {"version", "predictor"} and not any(map(len, buffers.values())))
            return root
        _check_condition(outline["version"] > VERSION)
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(DAMAGED_MODEL_MESSAGE) from error
    raise InputError("This model was saved by a newer Triway. Update Triway to use it.")


def _read_value(value_type: Any, outline: Any, buffers: dict[str, NDArray[Any]], sizes: dict[str, int]) -> Any:
    """Read a `value_type` from `outline`, consuming the front of `buffers` and adding new dimensions to `sizes`."""
    if value_type in (float, bool, str):
        _check_condition(type(outline) is value_type and (value_type is not float or math.isfinite(outline)))
        return outline
    if get_origin(value_type) is tuple:
        return tuple(_read_value(get_args(value_type)[0], item, buffers, sizes) for item in outline)
    if isinstance(value_type, type):
        local_sizes = {name: sizes[name] for name in _SHARED_DIMENSIONS & sizes.keys()}
        keys, types = _STORED_KEYS[value_type], {field.name: field.type for field in fields(value_type)}
        _check_condition(set(outline) == set(keys.values()))
        values = {name: _read_value(types[name], outline[key], buffers, local_sizes) for name, key in keys.items()}
        component = value_type(**values)
        _check_condition(component.is_valid(local_sizes))
        sizes |= {name: local_sizes[name] for name in _SHARED_DIMENSIONS & local_sizes.keys()}
        return component
    first, second = get_args(value_type)
    if not isinstance(second, str):  # A union of two component types, distinguished by their keys.
        component_type = first if set(outline) == set(_STORED_KEYS[first].values()) else second
        return _read_value(component_type, outline, buffers, sizes)
    array, buffers[_DTYPE_NAMES[first]] = np.split(buffers[_DTYPE_NAMES[first]], [math.prod(outline)])
    array = array.reshape(outline)
    for name, size in zip(second.split(), array.shape, strict=True):
        _check_condition(sizes.setdefault(name, size) == size)
    _check_condition(np.isfinite(array).all())
    return array


def _check_condition(condition: object) -> None:
    if not condition:
        raise ValueError
