"""Serialization of records to rows: scalars as they are, arrays in NumPy's pickle-free formats, the rest as JSON."""

import io
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum
from functools import cache, partial
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import ConfigDict, TypeAdapter

from triway.common.arrays import ArrayMap, FloatArray, IndexArray
from triway.selection import Round, Rules
from triway.selection.scoring.scorer import CriterionScale
from triway.storage.arrays import LazyArrays, deserialize_arrays, read_array, serialize_arrays
from triway.storage.records import Record
from triway.storage.stored_keys import register_stored_keys

type Row = tuple[Any, ...]


@cache
def _get_adapter(value_type: Any) -> TypeAdapter[Any]:
    # Only a container takes a config, which its content then inherits.
    return TypeAdapter(list[value_type], config=ConfigDict(ser_json_inf_nan="constants"))


def to_json(value_type: Any, value: object) -> str:
    return _get_adapter(value_type).dump_json([value], by_alias=True, fallback=np.generic.item).decode()[1:-1]


def _from_json(value_type: Any, text: str) -> Any:
    (value,) = _get_adapter(value_type).validate_json(f"[{text}]")
    return value


def normalize_details(details: dict[str, Any]) -> dict[str, Any]:
    """Round-trip `details` through JSON, so that enums, tuples and NumPy numbers become plain values."""
    return cast(dict[str, Any], json.loads(to_json(Any, details)))


def encode_text(text: str) -> NDArray[np.uint8]:
    return np.frombuffer(text.encode(), np.uint8)


def pack_columns(arrays: ArrayMap, categories: Mapping[str, list[str]]) -> bytes:
    """Write a line of JSON, then each of `arrays` in .npy format, which loads several times faster than .npz.

    The JSON maps each column name to its `categories` if the array holds codes into them, or else to null.
    """
    buffer = io.BytesIO()
    buffer.write(json.dumps({name: categories.get(name) for name in arrays}, ensure_ascii=False).encode() + b"\n")
    for array in arrays.values():
        np.save(buffer, array, allow_pickle=False)
    return buffer.getvalue()


def _unpack_columns(blob: bytes) -> dict[str, Any]:
    buffer, columns = io.BytesIO(blob), {}
    for name, categories in json.loads(buffer.readline()).items():
        array = read_array(buffer, len(blob))
        columns[name] = array if categories is None else pd.array(categories, dtype="str").take(array, allow_fill=True)
    return columns


def factorize_columns(frame: pd.DataFrame) -> tuple[dict[str, NDArray[Any]], dict[str, list[str]]]:
    """Return the array of each column of `frame`, with text as codes, and the categories of each text column."""
    arrays, categories = dict[str, NDArray[Any]](), dict[str, Any]()
    for name in frame.columns:
        if (cells := frame[name]).dtype.kind == "O":
            codes, values = cells.factorize()
            arrays[name], categories[name] = codes.astype(np.int32), values.tolist()
        else:
            arrays[name] = cells.to_numpy()
    return arrays, categories


def _serialize_frame(frame: pd.DataFrame) -> bytes:
    return pack_columns(*factorize_columns(frame))


def deserialize_series(blob: bytes) -> pd.Series:
    return pd.Series(_unpack_columns(blob)["cells"], name="cells", copy=False)


@dataclass(frozen=True)
class _RoundMetadata:
    number: int
    rules: Rules
    pool: int
    places: int
    scale: Mapping[str, CriterionScale]
    money: float | None = None
    expected_places: int | None = None
    reserved: tuple[int, ...] = ()


register_stored_keys(
    _RoundMetadata,
    number="number",
    rules="rules",
    pool="pool",
    places="places",
    scale="scale",
    money="money",
    expected_places="expected_places",
    reserved="reserved",
)


def _serialize_round(round_: Round) -> bytes:
    metadata = _RoundMetadata(
        round_.number,
        round_.rules,
        round_.candidate_count,
        round_.places,
        round_.scale,
        round_.budget,
        round_.expected_places,
        round_.reserved,
    )
    arrays = {
        "closeness": round_.closeness,
        "eligible": round_.is_eligible,
        "proposed": round_.proposed,
        "decided": round_.decided,
        "stood_in": round_.imputed_mask,
        "lapsed": round_.lapsed_mask,
        "unmet": round_.unmet_mask,
        "disputed": round_.disputed_mask,
        "uncertainty": round_.standard_errors,
        "amounts": round_.costs,
        "members": round_.members,
        "people": round_.values.index.to_numpy(),
        "values": round_.values.to_numpy(),
        "facts": encode_text(to_json(_RoundMetadata, metadata)),
    }
    return serialize_arrays({key: array for key, array in arrays.items() if array is not None})


def _deserialize_round(blob: bytes) -> Round:
    arrays = deserialize_arrays(blob)
    metadata: _RoundMetadata = _from_json(_RoundMetadata, arrays.pop("facts").tobytes().decode())
    names = [criterion.name for criterion in metadata.rules.get_criteria(metadata.number)]
    round_ = Round(
        number=metadata.number,
        rules=metadata.rules,
        candidate_count=metadata.pool,
        places=metadata.places,
        values=pd.DataFrame(arrays.pop("values"), arrays.pop("people"), names, copy=False),
        scale=metadata.scale,
        closeness=arrays.pop("closeness"),
        is_eligible=arrays.pop("eligible"),
        proposed=arrays.pop("proposed"),
        decided=arrays.pop("decided"),
        imputed_mask=arrays.pop("stood_in", None),
        lapsed_mask=arrays.pop("lapsed", None),
        unmet_mask=arrays.pop("unmet", None),
        disputed_mask=arrays.pop("disputed", None),
        standard_errors=arrays.pop("uncertainty", None),
        budget=metadata.money,
        costs=arrays.pop("amounts", None),
        expected_places=metadata.expected_places,
        reserved=metadata.reserved,
        members=arrays.pop("members", None),
    )
    if arrays:
        raise ValueError(f"A stored round has unknown keys: {sorted(arrays)}")
    return round_


class _Codec(NamedTuple):
    encode: Callable[[Any], object]
    decode: Callable[[Any], object]


def _create_array_codec(dtype: str) -> _Codec:
    return _Codec(lambda numbers: np.asarray(numbers, dtype).tobytes(), partial(np.frombuffer, dtype=dtype))


_CODECS: dict[object, _Codec] = {
    **dict.fromkeys((int, int | None), _Codec(int, int)),
    **dict.fromkeys((str, str | None), _Codec(str, str)),
    float: _Codec(float, float),
    bool: _Codec(int, bool),
    bytes: _Codec(bytes, bytes),
    IndexArray: _create_array_codec("<i8"),
    FloatArray: _create_array_codec("<f8"),
    ArrayMap: _Codec(serialize_arrays, LazyArrays),
    pd.DataFrame: _Codec(_serialize_frame, lambda blob: pd.DataFrame(_unpack_columns(blob), copy=False)),
    pd.Series: _Codec(lambda cells: _serialize_frame(cells.to_frame("cells")), deserialize_series),
    Round: _Codec(_serialize_round, _deserialize_round),
}


@cache
def _get_codecs(record_type: type) -> list[_Codec]:
    def get_codec(value_type: Any) -> _Codec:
        if isinstance(value_type, type) and issubclass(value_type, Enum):
            return _Codec(lambda member: member.value, value_type)
        return _CODECS.get(value_type) or _Codec(partial(to_json, value_type), partial(_from_json, value_type))

    return [get_codec(value_type) for value_type in record_type.__annotations__.values()]


def to_row(record: Record) -> Row:
    codecs = _get_codecs(type(record))
    return tuple(None if value is None else codec.encode(value) for codec, value in zip(codecs, record, strict=True))


def from_row(record_type: type, row: Row) -> Record:
    codecs = _get_codecs(record_type)
    values = [None if value is None else codec.decode(value) for codec, value in zip(codecs, row, strict=True)]
    return cast(Record, record_type(*values))
