"""Finds the nodes that keep a graph from Backplane, by trying each kind alone."""

import operator
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import fx
from torch.utils._pytree import tree_flatten, tree_unflatten

from backplane.dynamo.agreement import expect_agreement
from backplane.dynamo.division import name_of, storages_of, tensors_in, value_of
from backplane.dynamo.translation import Translation
from backplane.dynamo.weights import as_operand, checked
from backplane.errors import Error
from backplane.session import Session


@dataclass
class _Verdict:
    objection: str | None = None
    changed_operands: list[int] = field(default_factory=list)


class Probe(fx.Interpreter):  # type: ignore[misc]
    """Runs the graph in PyTorch, which gives it real operands to try each node with."""

    def __init__(self, graph: fx.GraphModule, arguments: Mapping[str, Any]) -> None:
        super().__init__(graph)
        self.extra_traceback = False
        self.refused: dict[fx.Node, tuple[str, str]] = {}
        """Each with what the user calls it, and the reason."""
        self._arguments = arguments
        self._verdicts: dict[str, _Verdict] = {}
        self._inputs: list[Any] = []

    def is_possible(self) -> bool:
        """A stretch under its own autocast or gradient mode cannot be cut."""
        return not any(name_of(node).startswith(("_enter_", "_set_")) for node in self.graph.nodes)

    def placeholder(self, *arguments: Any) -> Any:
        self._inputs.append(super().placeholder(*arguments))
        return self._inputs[-1]

    def run_node(self, node: fx.Node) -> Any:
        works_on_elements = tensors_in(value_of(node)) or node.target is operator.setitem
        if name_of(node) and works_on_elements and (objection := self._objection_to(node)):
            self.refused[node] = (name_of(node), objection)
        return super().run_node(node)

    def _objection_to(self, node: fx.Node) -> str | None:
        arguments = self.fetch_args_kwargs_from_env(node)
        operands = tensors_in(arguments)
        if any(tensor.is_complex() for tensor in [*operands, *tensors_in(value_of(node))]):
            return "it has complex numbers"
        leaves, _ = tree_flatten(arguments)
        kind = repr(
            (node.target, [each.dtype if isinstance(each, torch.Tensor) else each for each in leaves])
        )
        if kind not in self._verdicts:
            self._verdicts[kind] = self._try_alone(node, arguments)
        verdict = self._verdicts[kind]
        if storages_of([operands[index] for index in verdict.changed_operands]) & storages_of(self._inputs):
            return "it changes an input in place"
        return verdict.objection

    def _try_alone(self, node: fx.Node, arguments: Any) -> _Verdict:
        leaves, structure = tree_flatten(arguments)

        def alone(*tensors: torch.Tensor) -> list[torch.Tensor]:
            supply = iter(tensors)
            filled = [next(supply) if isinstance(each, torch.Tensor) else each for each in leaves]
            result = getattr(self, node.op)(node.target, *tree_unflatten(filled, structure))
            return [each.clone() for each in tensors_in(result) or tensors[:1]]

        operands = [tensor.detach() for tensor in tensors_in(leaves)]
        try:
            translation = Translation(alone, operands)
            session = checked(Session(translation.onnx, **self._arguments))
            if translation.changed_operands:
                return _Verdict(changed_operands=translation.changed_operands)
            named = zip(translation.input_names, operands, strict=True)
            results = session.run_tensors(None, {name: as_operand(each) for name, each in named if name})
            expect_agreement(list(map(torch.from_dlpack, results)), alone(*operands), self._arguments)
        except Error as error:
            return _Verdict(str(error))
        return _Verdict()
