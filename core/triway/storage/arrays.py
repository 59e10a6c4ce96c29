"""NumPy's pickle-free formats. Reading never allocates more than the stored bytes can fill."""

import io
import math
import zipfile
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from triway.common.arrays import ArrayMap
from triway.common.errors import InputError

_DAMAGED_MESSAGE = (
    "A stored model or batch is damaged, or was changed outside Triway. Open one of the project's backups."
)


class _MissingArrayError(InputError, KeyError):
    def __str__(self) -> str:
        return _DAMAGED_MESSAGE


class LazyArrays(Mapping[str, NDArray[Any]]):
    """The arrays of the .npz `blob`. Its directory is validated now, and its arrays are decoded on first use."""

    def __init__(self, blob: bytes) -> None:
        _open_archive(blob).close()
        self.blob = blob

    @cached_property
    def _arrays(self) -> dict[str, NDArray[Any]]:
        try:
            return deserialize_arrays(self.blob)
        except MemoryError:
            raise
        except Exception as error:
            raise InputError(_DAMAGED_MESSAGE) from error

    def __getitem__(self, key: str) -> NDArray[Any]:
        if key not in self._arrays:
            raise _MissingArrayError(key)
        return self._arrays[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def __len__(self) -> int:
        return len(self._arrays)


def serialize_arrays(arrays: ArrayMap) -> bytes:
    if isinstance(arrays, LazyArrays):
        return arrays.blob
    np.savez(buffer := io.BytesIO(), allow_pickle=False, **arrays)
    return buffer.getvalue()


def deserialize_arrays(blob: bytes) -> dict[str, NDArray[Any]]:
    with _open_archive(blob) as archive:
        return {
            member.filename.removesuffix(".npy"): read_array(io.BytesIO(archive.read(member)), len(blob))
            for member in archive.infolist()
        }


def _open_archive(blob: bytes) -> zipfile.ZipFile:
    """Open the .npz `blob`. Raise `ValueError` if its members are compressed or overlap, which no format's are."""
    archive = zipfile.ZipFile(io.BytesIO(blob))
    members = archive.infolist()
    is_compressed = any(member.compress_type != zipfile.ZIP_STORED for member in members)
    if is_compressed or sum(max(member.file_size, member.compress_size) for member in members) > len(blob):
        raise ValueError(f"An archive of {len(blob)} bytes is compressed, or declares more than that")
    return archive


def read_array(buffer: io.BytesIO, max_bytes: int) -> NDArray[Any]:
    """Read the next .npy array of `buffer`. Raise `ValueError` if its size or a dimension exceeds `max_bytes`."""
    np.lib.format.read_magic(buffer)
    shape, is_fortran_order, dtype = np.lib.format.read_array_header_1_0(buffer)
    item_count = math.prod(shape)
    if not all(0 <= size <= max_bytes for size in (*shape, item_count, item_count * dtype.itemsize)):
        raise ValueError(f"An array of shape {shape} and dtype {dtype} does not fit in {max_bytes} bytes")
    array = np.frombuffer(buffer.read(item_count * dtype.itemsize), dtype)
    return array.reshape(shape, order="F" if is_fortran_order else "C").copy(order="K")
