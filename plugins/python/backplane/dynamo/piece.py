"""One part of a graph, which is translated and compiled when it is first called."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import fx
from torch._dynamo.convert_frame import compile_lock
from torch.export import Dim

from backplane import errors
from backplane.dynamo.agreement import expect_agreement
from backplane.dynamo.division import Runner, divide, value_of
from backplane.dynamo.probing import Probe
from backplane.dynamo.translation import Translation, sizes_of
from backplane.dynamo.weights import SessionsByWeights, as_operand, may_be_constant
from backplane.errors import FallbackWarning, UnsupportedError

_MOST_TRANSLATIONS = 8
_MOST_REMEMBERED_SIZES = 4096
# These are about the graph. A lost device or a lack of memory is for the caller to hear of.
_REFUSALS = (UnsupportedError, errors.InvalidModelError, errors.InvalidArgumentError, errors.CompileError)

_Variant = tuple[tuple[Any, ...], Translation, SessionsByWeights]


def warn_of_fallback(subject: str, reason: object) -> None:
    warnings.warn(f"backplane: {subject} runs in PyTorch: {reason}", FallbackWarning, stacklevel=2)


class Piece(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, graph: fx.GraphModule, arguments: Mapping[str, Any], may_divide: bool) -> None:
        super().__init__()
        self.graph = graph
        self._arguments = arguments
        self._may_divide = may_divide
        self._operands = _Operands(graph)
        self._results = [value_of(node) for node in graph.graph.output_node().all_input_nodes]
        self._orders = [_memory_order(result) for result in self._results]
        self._variants: list[_Variant] = []
        self._by_sizes: dict[tuple[Any, ...], _Variant] = {}
        self._instead: Runner | None = None if self._results else graph.forward

    def forward(self, *values: Any) -> Any:
        if self._instead is not None:
            return self._instead(*values)
        try:
            return self._run(self._variant_for(values), values)
        except _REFUSALS as refusal:
            reason = str(refusal)
        with compile_lock:
            return self._fall_back(values, reason) if self._instead is None else self._instead(*values)

    def _run(self, variant: _Variant, values: Sequence[Any]) -> tuple[torch.Tensor, ...]:
        _, translation, sessions = variant
        pairs = zip(translation.input_names, self._operands.given, strict=True)
        named = {name: index for name, index in pairs if name}
        static = ((name, values[index]) for name, index in named.items() if index in self._operands.weights)
        compiled = sessions.for_weights({name: weight for name, weight in static if may_be_constant(weight)})
        feed = {
            name: _as_input(values[index]) for name, index in named.items() if name not in compiled.stamps
        }

        place = self._results[0].device
        device = "host" if place.type == "cpu" else f"{'hip' if torch.version.hip else 'cuda'}:{place.index}"
        tensors = map(torch.from_dlpack, compiled.session.run_tensors(None, feed, device=device))
        return tuple(map(_as_traced, tensors, self._results, self._orders))

    def _variant_for(self, values: Sequence[Any]) -> _Variant:
        fixed = tuple(values[index] for index in self._operands.fixed)
        key = (fixed, sizes_of([values[index] for index in self._operands.varying]))
        if variant := self._by_sizes.get(key):
            return variant
        sizes = sizes_of([values[index] for index in self._operands.given])
        with compile_lock:
            fitting = (each for each in self._variants if each[0] == fixed and each[1].holds_for(sizes))
            variant = next(fitting, None) or self._translate(values, fixed)
        if len(self._by_sizes) >= _MOST_REMEMBERED_SIZES:
            self._by_sizes = {}
        self._by_sizes[key] = variant
        return variant

    def _translate(self, values: Sequence[Any], fixed: tuple[Any, ...]) -> _Variant:
        if len(self._variants) == _MOST_TRANSLATIONS:
            raise UnsupportedError(
                f"it has needed {_MOST_TRANSLATIONS} translations, for other sizes or numbers"
            )
        for tensor in [*self._results, *(each for each in values if isinstance(each, torch.Tensor))]:
            if (
                tensor.layout != torch.strided
                or tensor.is_complex()
                or tensor.device.type not in ("cpu", "cuda")
            ):
                raise UnsupportedError(
                    f"it has a {tensor.layout} tensor of {tensor.dtype} on {tensor.device}"
                )
        operands = self._operands

        def traced(*given: Any) -> Any:
            return self.graph(*operands.completed(given, values))

        given = [values[index] for index in operands.given]
        examples = [each.detach() if isinstance(each, torch.Tensor) else each for each in given]
        translation = Translation(traced, examples, operands.dynamic_shapes)
        if translation.changed_operands:
            raise UnsupportedError("it changes one of its inputs in place")
        variant = fixed, translation, SessionsByWeights(translation.onnx, self._arguments)
        expect_agreement(self._run(variant, values), self.graph(*values), self._arguments)
        self._variants.append(variant)
        return variant

    def _fall_back(self, values: Sequence[Any], reason: str) -> Any:
        """PyTorch runs it this time. If that shows which nodes are to blame, the others are tried again."""
        probe = Probe(self.graph, self._arguments)
        results = probe.run(*values) if self._may_divide and probe.is_possible() else self.graph(*values)
        for subject, cause in dict.fromkeys(probe.refused.values()) or [("a graph", reason)]:
            warn_of_fallback(subject, cause)
        if probe.refused:
            self._instead = divide(
                self.graph, set(probe.refused), lambda part: Piece(part, self._arguments, False)
            )
        else:
            self._instead = self.graph.forward
        self._variants, self._by_sizes = [], {}
        return results


class _Operands:
    """What becomes of each of a graph's operands, by position."""

    def __init__(self, graph: fx.GraphModule) -> None:
        nodes = graph.graph.find_nodes(op="placeholder")
        values = [value_of(node) for node in nodes]
        axes = {
            size.node.expr: (index, axis)
            for index, value in enumerate(values)
            if isinstance(value, torch.Tensor)
            for axis, size in enumerate(value.shape)
            if isinstance(size, torch.SymInt)
        }
        integers = {
            index: value.node.expr for index, value in enumerate(values) if isinstance(value, torch.SymInt)
        }
        self.read_off = {
            index: axes[expression] for index, expression in integers.items() if expression in axes
        }
        """Integers that are the size of a tensor's axis."""
        self.given = [
            index
            for index, value in enumerate(values)
            if isinstance(value, torch.Tensor | torch.SymInt) and index not in self.read_off
        ]
        """What the translation takes."""
        self.fixed = sorted(set(range(len(values))).difference(self.given, self.read_off))
        """Other values, which a translation has built in."""
        self.weights = {index for index in self.given if _is_weight(nodes[index])}
        self.dynamic_shapes = [_dynamic_shape(values[index]) for index in self.given]
        self.varying = [index for index, shape in zip(self.given, self.dynamic_shapes, strict=True) if shape]

    def completed(self, given: Sequence[Any], examples: Sequence[Any]) -> list[Any]:
        values = list(examples)
        for index, value in zip(self.given, given, strict=True):
            values[index] = value
        for index, (tensor, axis) in self.read_off.items():
            values[index] = values[tensor].shape[axis]
        return values


def _is_weight(node: fx.Node) -> bool:
    """Dynamo marks parameters and buffers as static."""
    is_static = node.meta.get("tensor_dict", {}).get("_dynamo_static_input_type") is not None
    return is_static or isinstance(value_of(node), torch.nn.Parameter)


def _dynamic_shape(value: Any) -> Any:
    if isinstance(value, torch.SymInt):
        return Dim.AUTO
    return {axis: Dim.AUTO for axis, size in enumerate(value.shape) if isinstance(size, torch.SymInt)} or None


def _as_input(value: Any) -> object:
    return as_operand(value) if isinstance(value, torch.Tensor) else np.int64(value)


def _memory_order(traced: torch.Tensor) -> list[int] | None:
    """Its axes from the outermost, unless that is their own order."""
    strides = [each.node.hint if isinstance(each, torch.SymInt) else each for each in traced.stride()]
    if None in strides:
        return None
    order = sorted(range(len(strides)), key=lambda axis: -strides[axis])
    return None if order == sorted(order) else order


def _as_traced(tensor: torch.Tensor, traced: torch.Tensor, order: list[int] | None) -> torch.Tensor:
    """Later views rely on the strides that PyTorch would have chosen."""
    if tensor.dtype != traced.dtype or tensor.ndim != traced.ndim:
        found = f"{tensor.dtype} of rank {tensor.ndim}"
        raise UnsupportedError(f"its translation gives {found}, not {traced.dtype} of rank {traced.ndim}")
    if order is not None:
        tensor = torch.empty_permuted(tensor.shape, order, dtype=tensor.dtype, device=tensor.device).copy_(
            tensor
        )
    return tensor.to(traced.device)
