"""Element types by their names here, in ONNX and in NumPy, and NumPy's arrays as their bytes."""

import functools
import importlib
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from backplane.errors import UnsupportedError


class Element(NamedTuple):
    onnx: str
    numpy: str
    """Of NumPy itself, or else of ml_dtypes."""
    per_byte: int = 1
    """NumPy gives each element a byte of its own even so."""


ELEMENTS = {
    "bool": Element("bool", "bool"),
    "i8": Element("int8", "int8"),
    "i16": Element("int16", "int16"),
    "i32": Element("int32", "int32"),
    "i64": Element("int64", "int64"),
    "u8": Element("uint8", "uint8"),
    "u16": Element("uint16", "uint16"),
    "u32": Element("uint32", "uint32"),
    "u64": Element("uint64", "uint64"),
    "f16": Element("float16", "float16"),
    "bf16": Element("bfloat16", "bfloat16"),
    "f32": Element("float", "float32"),
    "f64": Element("double", "float64"),
    "f8e4m3fn": Element("float8e4m3fn", "float8_e4m3fn"),
    "f8e4m3fnuz": Element("float8e4m3fnuz", "float8_e4m3fnuz"),
    "f8e5m2": Element("float8e5m2", "float8_e5m2"),
    "f8e5m2fnuz": Element("float8e5m2fnuz", "float8_e5m2fnuz"),
    "f8e8m0": Element("float8e8m0", "float8_e8m0fnu"),
    "f4e2m1": Element("float4e2m1", "float4_e2m1fn", 2),
    "i4": Element("int4", "int4", 2),
    "u4": Element("uint4", "uint4", 2),
    "i2": Element("int2", "int2", 4),
    "u2": Element("uint2", "uint2", 4),
}


@functools.cache
def dtype_of(element: str) -> np.dtype[Any]:
    name = ELEMENTS[element].numpy
    scalar: type[np.generic] = getattr(
        np if hasattr(np, name) else importlib.import_module("ml_dtypes"), name
    )
    return np.dtype(scalar)


@functools.cache
def element_of(dtype: np.dtype[Any]) -> str:
    for name, element in ELEMENTS.items():
        if element.numpy == dtype.name:
            return name
    raise UnsupportedError(f"arrays of {dtype} are not supported")


def bytes_of(array: NDArray[Any]) -> NDArray[np.uint8]:
    """A view, unless the elements must be gathered, aligned, swapped or packed."""
    if not (array.flags.c_contiguous and array.flags.aligned and array.dtype.isnative):
        array = array.astype(array.dtype.newbyteorder("="), order="C")
    data = array.reshape(-1).view(np.uint8)
    per_byte = ELEMENTS[element_of(array.dtype)].per_byte
    if per_byte == 1:
        return data
    shifts, mask = _fields(per_byte)
    groups = np.pad(data & mask, (0, -data.size % per_byte)).reshape(-1, per_byte)
    return np.asarray(np.bitwise_or.reduce(groups << shifts, axis=1), np.uint8)


def array_of(data: NDArray[np.uint8], element: str, shape: Sequence[int]) -> NDArray[Any]:
    """A view, unless the elements must be unpacked."""
    per_byte = ELEMENTS[element].per_byte
    if per_byte > 1:
        shifts, mask = _fields(per_byte)
        data = ((data[:, None] >> shifts) & mask).reshape(-1)[: math.prod(shape)]
    return np.ndarray(shape, dtype_of(element), data)


def _fields(per_byte: int) -> tuple[NDArray[np.uint8], np.uint8]:
    bits = 8 // per_byte
    return np.arange(0, 8, bits, dtype=np.uint8), np.uint8((1 << bits) - 1)
