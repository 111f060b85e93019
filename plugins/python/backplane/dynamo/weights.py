"""Compiles a translation with a module's weights as constants, and again when those have changed."""

import ctypes
import weakref
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import torch

from backplane.dynamo.corrections import DRAWS_RANDOM_NUMBERS
from backplane.errors import UnsupportedError
from backplane.session import Session

_SAMPLE_BYTES = 64
_FEWEST_RUNS_OF_A_CONSTANT = 3

_Stamp = tuple[int, int, bytes]


@dataclass
class Compiled:
    session: Session
    stamps: dict[str, _Stamp]
    """Of the weights that are its constants."""
    runs: int = 0
    watchers: list[object] = field(default_factory=list)
    """They end it when a weight is gone."""


class SessionsByWeights:
    """Dynamo uses one graph for all modules of a kind, so there is a session for each module."""

    def __init__(self, onnx: bytes, arguments: Mapping[str, Any]) -> None:
        self._onnx = onnx
        self._arguments = arguments
        self._compiled: dict[tuple[int, ...], Compiled] = {}

    def for_weights(self, weights: Mapping[str, torch.Tensor]) -> Compiled:
        key = tuple(map(id, weights.values()))
        compiled = self._compiled.get(key)
        if compiled is None:
            compiled = self._compiled[key] = self._compile(key, weights, weights)
        elif changed := {
            name for name, stamp in compiled.stamps.items() if stamp != _stamp_of(weights[name])
        }:
            # What changes all the time, as a cache does, is an input from now on.
            restless = changed if compiled.runs < _FEWEST_RUNS_OF_A_CONSTANT else set()
            constants = {name: weights[name] for name in compiled.stamps if name not in restless}
            compiled = self._compiled[key] = self._compile(key, weights, constants)
        compiled.runs += 1
        return compiled

    def _compile(
        self, key: tuple[int, ...], weights: Mapping[str, torch.Tensor], constants: Mapping[str, torch.Tensor]
    ) -> Compiled:
        on_the_host = {name: as_operand(weight).cpu() for name, weight in constants.items()}
        session = checked(Session(self._onnx, constants=on_the_host, **self._arguments))
        watchers: list[object] = [
            weakref.ref(each, lambda _: self._compiled.pop(key, None)) for each in weights.values()
        ]
        return Compiled(session, {name: _stamp_of(weight) for name, weight in constants.items()}, 0, watchers)


def checked(session: Session) -> Session:
    if session._draws_random_numbers:
        raise UnsupportedError(DRAWS_RANDOM_NUMBERS)
    return session


def may_be_constant(weight: torch.Tensor) -> bool:
    """A model writes to its own buffers, and under `inference_mode` nothing counts those writes."""
    return isinstance(weight, torch.nn.Parameter) or not weight.is_inference()


def as_operand(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.detach().resolve_neg().contiguous()


def _stamp_of(weight: torch.Tensor) -> _Stamp:
    """PyTorch counts no writes through `.data`, nor to running statistics. The first elements show most."""
    address = weight.data_ptr()
    length = min(weight.nbytes, _SAMPLE_BYTES if weight.is_contiguous() else weight.itemsize)
    sample = ctypes.string_at(address, length) if weight.is_cpu else b""
    return address, 0 if weight.is_inference() else weight._version, sample
