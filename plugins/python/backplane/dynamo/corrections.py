"""Where the exporter's ONNX does not compute what PyTorch does: the operator is spelt anew, or refused."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, fx
from torch.export import ExportedProgram

from backplane.errors import UnsupportedError

aten = torch.ops.aten

DRAWS_RANDOM_NUMBERS = "it draws random numbers, which must come from PyTorch's generator"

_Condition = Callable[[dict[str, Any]], object]


def corrected(program: ExportedProgram) -> ExportedProgram:
    respelt = {}
    for module in program.graph_module.modules():
        for node in module.graph.nodes if isinstance(module, fx.GraphModule) else ():
            if not hasattr(node.target, "_schema"):
                continue
            arguments = _arguments_of(node)
            if objection := _objection_to(node, arguments):
                raise UnsupportedError(objection)
            condition, spelling = _RESPELT.get(node.target, (None, None))
            if condition and condition(arguments):
                respelt[node.target] = spelling
    return program.run_decompositions(respelt) if respelt else program


def _arguments_of(node: fx.Node) -> dict[str, Any]:
    """Without those that are left at their defaults."""
    names = (argument.name for argument in node.target._schema.arguments)
    return {**dict(zip(names, node.args, strict=False)), **node.kwargs}


def _objection_to(node: fx.Node, arguments: dict[str, Any]) -> str | None:
    name = node.target.overloadpacket.__name__.removesuffix("_")
    element = getattr(node.meta.get("val"), "dtype", None)
    if arguments.get("dropout_p"):
        return DRAWS_RANDOM_NUMBERS
    if name in _INEXACT:
        return f"the exporter's {name} is wrong for some values"
    if ignored := next((each for each in _IGNORED if arguments.get(each)), None):
        return f"the exporter ignores its {ignored}"
    rounds_a_quotient = name == "floor_divide" or arguments.get("rounding_mode") == "floor"
    if rounds_a_quotient and element is not None and element.is_floating_point:
        return "the exporter rounds a quotient of floats differently"
    numbers = (each for each in arguments.values() if isinstance(each, float) and not math.isnan(each))
    if element == torch.float64 and any(float(np.float32(each)) != each for each in numbers):
        return "the exporter rounds its numbers to float32"
    return None


def _attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """A row that sees no key gives zeros."""
    if enable_gqa:
        key, value = (each.repeat_interleave(query.shape[-3] // each.shape[-3], -3) for each in (key, value))
    wide = torch.promote_types(query.dtype, torch.float32)
    scores = (
        query.to(wide)
        @ key.to(wide).transpose(-2, -1)
        * (query.shape[-1] ** -0.5 if scale is None else scale)
    )
    if is_causal:
        queries, keys = (torch.arange(each.shape[-2], device=query.device) for each in (query, key))
        attn_mask = queries[:, None] >= keys
    if attn_mask is None:
        return (scores.softmax(-1) @ value.to(wide)).to(query.dtype)
    bias = torch.where(attn_mask, 0.0, -math.inf) if attn_mask.dtype == torch.bool else attn_mask
    mixed = (scores + bias.to(wide)).softmax(-1) @ value.to(wide)
    return torch.where(bias.amax(-1, keepdim=True) == -math.inf, 0.0, mixed).to(query.dtype)


def _scaled_product(
    addend: Tensor, left: Tensor, right: Tensor, *, beta: float = 1, alpha: float = 1
) -> Tensor:
    """With a beta of 0, the addend may hold anything."""
    product = left @ right * alpha
    return product if beta == 0 else product + addend * beta


def _log1p(x: Tensor) -> Tensor:
    """The quotient undoes the rounding of the sum."""
    total = 1 + x
    return torch.where((total == 1) | (total == math.inf), x, total.log() * (x / (total - 1)))


def _expm1(x: Tensor) -> Tensor:
    half = (x / 2).tanh()
    return torch.where(x.abs() < 0.5, 2 * half / (1 - half), x.exp() - 1)


def _log_sigmoid(x: Tensor) -> Tensor:
    return x.clamp(max=0) - _log1p((-x.abs()).exp())


_INEXACT = {
    "as_strided",
    "atan2",
    "arctan2",
    "binary_cross_entropy_with_logits",
    "logaddexp",
    "logaddexp2",
    "logcumsumexp",
}
_IGNORED = ("divisor_override", "label_smoothing")
_RESPELT: dict[Any, tuple[_Condition, Callable[..., Tensor]]] = {
    aten.scaled_dot_product_attention.default: (lambda given: given.get("attn_mask"), _attention),
    aten.addmm.default: (lambda given: given.get("beta") == 0, _scaled_product),
    aten.baddbmm.default: (lambda given: given.get("beta") == 0, _scaled_product),
    aten.expm1.default: (bool, _expm1),
    aten.log1p.default: (bool, _log1p),
    aten.log_sigmoid.default: (bool, _log_sigmoid),
}
