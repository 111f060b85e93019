"""`torch.compile(model, backend="backplane")`, for inference."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import fx

from backplane import _native
from backplane.dynamo.division import divide, name_of, tensors_in, value_of
from backplane.dynamo.piece import Piece, warn_of_fallback
from backplane.errors import InvalidArgumentError
from backplane.session import Session

_NO_WORK = b'<ir_version: 9, opset_import: ["" : 18]> none (float x) => (float y) { y = Identity (x) }'
_OPTIONS = [name for name in inspect.signature(Session).parameters if name not in ("model", "constants")]


def backend(
    graph: fx.GraphModule,
    example_inputs: Sequence[object],
    *,
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
) -> Callable[..., Any]:
    """`options` are the arguments of `backplane.Session`."""
    if mode not in (None, "default"):
        raise InvalidArgumentError(f"the mode {mode!r} is Inductor's. Backplane takes `options`")
    arguments = dict(options or {})
    for name in arguments:
        if name not in _OPTIONS:
            suggestion = _native.suggestion_for(name, _OPTIONS)
            raise InvalidArgumentError(f"the backend has no option {name!r}.{suggestion}")
    if "runtime" not in arguments:
        arguments.setdefault("threads", torch.get_num_threads())
    # A wrong option or a missing device is an error, and no reason to fall back.
    Session(_NO_WORK, **arguments)

    if objection := _objection_to(graph):
        warn_of_fallback("a graph", objection)
        return graph.forward  # type: ignore[no-any-return]
    return divide(graph, set(), lambda part: Piece(part, arguments, may_divide=True))


def _objection_to(graph: fx.GraphModule) -> str | None:
    results = graph.graph.output_node().all_input_nodes
    if any(tensor.requires_grad for node in results for tensor in tensors_in(value_of(node))):
        return "its results need gradients, and Backplane is for inference. Call it under torch.no_grad()"
    if torch.is_autocast_enabled("cpu") or torch.is_autocast_enabled("cuda"):
        return 'autocast is on. Pass options={"precision": "bf16"} instead'
    # Dynamo's records of such a tensor have only its final shape.
    if name := next((name for name in map(name_of, graph.graph.nodes) if _reshapes_in_place(name)), None):
        return f"{name} changes a tensor's shape in place"
    return None


def _reshapes_in_place(name: str) -> bool:
    packet = getattr(torch.ops.aten, name, None) if name.endswith("_") and name != "detach_" else None
    overloads = packet.overloads() if hasattr(packet, "overloads") and packet else []
    return any(torch.Tag.inplace_view in getattr(packet, each).tags for each in overloads)
