"""Divides a graph into parts for Backplane, and what PyTorch does between them.

A part only ever gives new tensors. PyTorch makes the views among its results, so that they share memory just
as they would have.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import fx
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils._pytree import tree_leaves

Runner = Callable[..., Any]
ModuleMaker = Callable[[fx.GraphModule], torch.nn.Module]


def value_of(node: fx.Node) -> Any:
    """What Dynamo has traced it to: a tensor without elements, a size, a tuple of those, or None."""
    return node.meta.get("example_value")


def tensors_in(value: object) -> list[torch.Tensor]:
    return [leaf for leaf in tree_leaves(value) if isinstance(leaf, torch.Tensor)]


def storages_of(value: object) -> set[StorageWeakRef]:
    dense = (tensor for tensor in tensors_in(value) if tensor.layout == torch.strided)
    return {StorageWeakRef(tensor.untyped_storage()) for tensor in dense}


def name_of(node: fx.Node) -> str:
    """Of what it calls, or else empty."""
    is_call = node.op in ("call_function", "call_method")
    return str(getattr(node.target, "__name__", node.target)) if is_call else ""


def divide(graph: fx.GraphModule, kept: set[fx.Node], runner_for: ModuleMaker) -> Runner:
    """Gives what computes the same, with a runner for each stretch of nodes between those that are `kept`."""
    return _Division(graph, runner_for).build(kept)


class _Division:
    def __init__(self, source: fx.GraphModule, runner_for: ModuleMaker) -> None:
        self._source = source
        self._runner_for = runner_for
        self._outer = fx.Graph()
        self._copies: dict[fx.Node, fx.Node] = {}
        self._inside_parts: set[fx.Node] = set()
        self._runners: dict[str, torch.nn.Module] = {}

    def build(self, kept: set[fx.Node]) -> Runner:
        stretch: list[fx.Node] = []
        # ONNX has no effects besides results, so PyTorch has these after the part.
        effects: list[fx.Node] = []
        for node in self._source.graph.nodes:
            if node.op == "placeholder" or _unwraps_a_float(node) or self._picks_from_outside(node):
                self._copy(node)
            elif node in kept or node.op == "output":
                self._add_part(stretch)
                for each in *effects, node:
                    self._copy(each)
                stretch, effects = [], []
            elif _is_assertion(node):
                effects.append(node)
            else:
                stretch.append(node)
                if name_of(node) == "_set_grad_enabled":
                    effects.append(node)
        attributes = {
            node.target: operator.attrgetter(node.target)(self._source)
            for node in self._outer.nodes
            if node.op in ("get_attr", "call_module") and node.target not in self._runners
        }
        return fx.GraphModule(attributes | self._runners, self._outer).forward  # type: ignore[no-any-return]

    def _picks_from_outside(self, node: fx.Node) -> bool:
        return _picks_from_a_tuple(node) and all(operand in self._copies for operand in node.all_input_nodes)

    def _copy(self, node: fx.Node) -> fx.Node:
        """Has PyTorch compute it, from the results of parts."""
        if node not in self._copies:
            same = _same_as(node) if node in self._inside_parts else None
            self._copies[node] = self._copy(same) if same else self._outer.node_copy(node, self._copy)
        return self._copies[node]

    def _add_part(self, nodes: Sequence[fx.Node]) -> None:
        if not nodes:
            return
        inside = set(nodes)
        escaping = [node for node in nodes if not inside.issuperset(node.users)]
        results = _new_tensors_behind(escaping, inside)
        operands = list(
            dict.fromkeys(each for node in nodes for each in node.all_input_nodes if each not in inside)
        )

        part = fx.Graph()
        copies = {operand: part.placeholder(operand.name) for operand in operands}
        for operand, placeholder in copies.items():
            placeholder.meta = dict(operand.meta)
        for node in nodes:
            copies[node] = part.node_copy(node, copies.__getitem__)
        part.output(tuple(copies[result] for result in results))

        name = f"backplane_{len(self._runners)}"
        self._runners[name] = self._runner_for(fx.GraphModule(self._source, part))
        call = self._outer.call_module(name, tuple(map(self._copy, operands)))
        for position, result in enumerate(results):
            self._copies[result] = self._outer.call_function(operator.getitem, (call, position))
        self._inside_parts |= inside
        for node in escaping:
            self._copy(node)


def _new_tensors_behind(nodes: Sequence[fx.Node], inside: set[fx.Node]) -> list[fx.Node]:
    """Those of a part from which PyTorch can get `nodes` without computing any element."""
    found: list[fx.Node] = []
    seen: set[fx.Node] = set()
    ahead = list(reversed(nodes))
    while ahead:
        node = ahead.pop()
        if node in seen or node not in inside:
            continue
        seen.add(node)
        if same := _same_as(node):
            ahead.append(same)
        elif isinstance(value_of(node), torch.Tensor) and not _is_view(node):
            found.append(node)
        else:
            ahead += node.all_input_nodes
    return found


def _same_as(node: fx.Node) -> fx.Node | None:
    """The operand that it gives back, after changing it in place or not at all."""
    value = value_of(node)
    if not isinstance(value, torch.Tensor):
        return None
    return next((operand for operand in node.all_input_nodes if value_of(operand) is value), None)


def _is_view(node: fx.Node) -> bool:
    if _picks_from_a_tuple(node):
        return _is_view(node.all_input_nodes[0])
    return any(
        storages_of(value_of(node)) & storages_of(value_of(operand)) for operand in node.all_input_nodes
    )


def _is_assertion(node: fx.Node) -> bool:
    return name_of(node).startswith(("_assert", "_check")) and not node.users


def _picks_from_a_tuple(node: fx.Node) -> bool:
    source = node.args[0] if node.target is operator.getitem else None
    return isinstance(source, fx.Node) and isinstance(value_of(source), tuple | list)


def _unwraps_a_float(node: fx.Node) -> bool:
    """Dynamo passes a float that may vary as a tensor. Most operators need the number."""
    if node.op != "call_method" or node.target != "item" or not isinstance(value_of(node), torch.SymFloat):
        return False
    source = node.all_input_nodes[0]
    return source.op == "placeholder" and all(user.target == "item" for user in source.users)
