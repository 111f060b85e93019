"""Tensors on the host and on devices, and the arrays of other libraries as such tensors."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from backplane import _native
from backplane.elements import ELEMENTS, array_of, bytes_of, dtype_of, element_of
from backplane.errors import InvalidArgumentError, UnsupportedError
from backplane.runtime import Runtime, shared_runtime

# DLPack's numbers. The host can address pinned memory too.
_HOST = 1
_ON_THE_HOST = (_HOST, 3, 11)
_PLUGINS = {2: "cuda", 10: "hip"}


class Tensor:
    """Dense elements that stay where they are between runs. `backplane.tensor` makes one."""

    def __init__(
        self, native: _native.Tensor, runtime: Runtime, device: _native.Device | None = None
    ) -> None:
        self._native = native
        self._runtime = runtime
        self._device = device
        self._is_foreign = False
        self._is_writable = True

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._native.shape())

    @property
    def dtype(self) -> np.dtype[Any]:
        return dtype_of(self._native.element())

    @property
    def device(self) -> str:
        """Such as "cuda:0", or "host"."""
        return "host" if self._device is None else str(self._device.details()["id"])

    def to(self, device: str) -> "Tensor":
        """A copy on that device, or on the "host"."""
        if device == "host":
            return Tensor(self._native.to_host(), self._runtime)
        opened = self._runtime._native.open(device)
        return Tensor(self._native.to(opened), self._runtime, opened)

    def numpy(self) -> NDArray[Any]:
        """It shares elements that are on the host, and copies others."""
        array = numpy_of(self._native if self._device is None else self._native.to_host())
        array.flags.writeable = self._is_writable
        return array

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False and self._device is not None:
            raise InvalidArgumentError(f"the tensor is on {self.device}, so NumPy needs a copy")
        return np.array(self.numpy(), dtype, copy=copy)

    def __dlpack_device__(self) -> tuple[int, int]:
        details = None if self._device is None else self._device.details()
        if details is None or details["type"] == "cpu":
            return _HOST, 0
        for number, plugin in _PLUGINS.items():
            if details["id"].startswith(f"{plugin}:") and details["capability"]["handles_are_addresses"]:
                return number, details["index"]
        raise BufferError(f"DLPack cannot describe the memory of {self.device}. Use .to('host') first")

    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        """A run is complete when it returns, so no stream has to wait."""
        if ELEMENTS[self._native.element()].per_byte > 1:
            raise BufferError(f"{self.dtype} is packed. Use .numpy()")
        device = self.__dlpack_device__()
        if dl_device is not None and tuple(dl_device) != device:
            raise BufferError(f"the tensor is on {self.device}. Use .to() first")
        source = self.to(self.device) if copy else self
        return source._native.dlpack(device[0]).__dlpack__(max_version=max_version)

    def __reduce__(self) -> tuple[Any, ...]:
        """It is restored on the host."""
        return tensor, (self.numpy(),)

    def __repr__(self) -> str:
        return f"backplane.Tensor({self.dtype}{list(self.shape)} on {self.device})"


def tensor(value: object, device: str | None = None, *, runtime: Runtime | None = None) -> Tensor:
    """Shares the elements of a NumPy array or of any DLPack tensor. With `device`, copies them there."""
    borrowed = borrow(value, runtime or shared_runtime())
    return borrowed if device is None else borrowed.to(device)


def numpy_of(native: _native.Tensor) -> NDArray[Any]:
    return array_of(native.bytes(), native.element(), native.shape())


def borrow(value: object, runtime: Runtime, element: str | None = None) -> Tensor:
    """`element` is for Python's own numbers and lists, which have none."""
    if isinstance(value, Tensor):
        return value
    if isinstance(value, np.ndarray | np.generic):
        array = np.asarray(value)
    elif hasattr(value, "__dlpack__"):
        return _borrow_by_dlpack(value, runtime, writes=False)
    else:
        array = _from_numbers(value, element)
    data = bytes_of(array)
    borrowed = Tensor(_native.Tensor.borrow_bytes(data, element_of(array.dtype), array.shape), runtime)
    borrowed._is_writable = data.flags.writeable
    return borrowed


def borrow_to_write(value: object, runtime: Runtime) -> Tensor:
    if isinstance(value, Tensor):
        if not value._is_writable:
            raise InvalidArgumentError("the tensor is read-only")
        return value
    if not isinstance(value, np.ndarray):
        return _borrow_by_dlpack(value, runtime, writes=True)
    is_packed = ELEMENTS[element_of(value.dtype)].per_byte > 1
    if is_packed or not (value.flags.carray and value.dtype.isnative):
        raise InvalidArgumentError("an array to write to must be writable, contiguous and of whole bytes")
    return borrow(value, runtime)


def _borrow_by_dlpack(value: Any, runtime: Runtime, writes: bool) -> Tensor:
    if not hasattr(value, "__dlpack_device__"):
        raise InvalidArgumentError(f"a {type(value).__name__} is neither a NumPy array nor a DLPack tensor")
    kind, index = value.__dlpack_device__()
    if kind not in _ON_THE_HOST and kind not in _PLUGINS:
        raise UnsupportedError(
            f"DLPack's device type {int(kind)} is not supported. Copy the tensor to the host"
        )
    device = runtime._native.open(f"{_PLUGINS[kind]}:{index}") if kind in _PLUGINS else None
    try:
        native = (_native.Tensor.borrow_to_write if writes else _native.Tensor.borrow)(value, device)
    except TypeError:
        needs = "writable and contiguous" if writes else "dense and contiguous"
        raise InvalidArgumentError(f"the {type(value).__name__} must be {needs}") from None
    borrowed = Tensor(native, runtime, device)
    borrowed._is_foreign = device is not None
    return borrowed


def _from_numbers(value: Any, element: str | None) -> NDArray[Any]:
    try:
        numbers = np.asarray(value)
        if numbers.dtype.kind not in "biuf":
            raise ValueError("it does not consist of numbers")
        if element is None:
            return numbers
        if numbers.dtype.kind == "f" and numbers.size > 0 and not element.startswith(("f", "bf")):
            raise ValueError(f"it has floats, but {dtype_of(element)} is wanted")
        return np.asarray(value, dtype_of(element))
    except (ValueError, OverflowError) as error:
        raise InvalidArgumentError(f"the {type(value).__name__} is no tensor: {error}") from None
