"""Finds the nodes that keep a graph from Backplane, by trying each kind alone."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import fx
from torch.utils._pytree import tree_flatten, tree_unflatten

from backplane.dynamo.division import tensors_in, value_of
from backplane.dynamo.translation import Translation
from backplane.dynamo.weights import checked
from backplane.errors import Error
from backplane.session import Session


class Probe(fx.Interpreter):  # type: ignore[misc]
    """Runs the graph in PyTorch, which gives it real operands to try each node with."""

    def __init__(self, graph: fx.GraphModule, arguments: Mapping[str, Any]) -> None:
        super().__init__(graph)
        self.extra_traceback = False
        self.refused: dict[fx.Node, tuple[str, str]] = {}
        """Each with what the user calls it, and the reason."""
        self._arguments = arguments
        self._objections: dict[str, str | None] = {}
        self._inputs: list[torch.Tensor] = []

    def is_possible(self) -> bool:
        """A stretch under its own autocast or gradient mode cannot be cut."""
        return not any(_name_of(node).startswith(("_enter_", "_set_")) for node in self.graph.nodes)

    def run_node(self, node: fx.Node) -> Any:
        if node.op not in ("call_function", "call_method"):
            result = super().run_node(node)
            if node.op == "placeholder":
                self._inputs += [tensor for tensor in tensors_in(result) if not tensor.is_inference()]
            return result
        objection = self._objection_to(node) if tensors_in(value_of(node)) else None
        versions = [tensor._version for tensor in self._inputs]
        result = super().run_node(node)
        if versions != [tensor._version for tensor in self._inputs]:
            objection = "it changes an input in place"
        if objection is not None:
            self.refused[node] = (_name_of(node), objection)
        return result

    def _objection_to(self, node: fx.Node) -> str | None:
        leaves, structure = tree_flatten(self.fetch_args_kwargs_from_env(node))
        kinds = [
            each.dtype if isinstance(each, torch.Tensor) else each for each in leaves if type(each) is not int
        ]
        kind = repr((node.target, kinds))
        if kind in self._objections:
            return self._objections[kind]

        def alone(*tensors: torch.Tensor) -> list[torch.Tensor]:
            # Copies, since only the whole graph tells whether changing an operand matters.
            supply = (tensor.clone() for tensor in tensors)
            filled = [next(supply) if isinstance(each, torch.Tensor) else each for each in leaves]
            return tensors_in(getattr(self, node.op)(node.target, *tree_unflatten(filled, structure)))

        try:
            operands = [tensor.detach() for tensor in tensors_in(leaves)]
            if any(tensor.is_complex() for tensor in [*operands, *tensors_in(value_of(node))]):
                return "it has complex numbers"
            checked(Session(Translation(alone, operands).onnx, **self._arguments))
            self._objections[kind] = None
        except Error as error:
            self._objections[kind] = str(error)
        return self._objections[kind]


def _name_of(node: fx.Node) -> str:
    return str(getattr(node.target, "__name__", node.target)) if node.op.startswith("call") else ""
