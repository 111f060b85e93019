"""A PyTorch function as ONNX, through PyTorch's own exporter, and the sizes for which that holds."""

import contextlib
import logging
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch._dynamo.convert_frame import compile_lock
from torch.export.graph_signature import InputKind, OutputKind

from backplane.dynamo.corrections import corrected
from backplane.errors import UnsupportedError


class Translation:
    """Its operands are tensors and integers. `dynamic_shapes` is as for `torch.export.export`."""

    def __init__(
        self,
        function: Callable[..., Any],
        operands: Sequence[Any],
        dynamic_shapes: Sequence[Any] | None = None,
    ) -> None:
        try:
            # The exporter changes settings of the whole process, as Dynamo does while it traces.
            with compile_lock, _quietly():
                shapes = (tuple(dynamic_shapes),) if dynamic_shapes else None
                traced = torch.export.export(
                    _Module(function), tuple(operands), dynamic_shapes=shapes, strict=False
                )
                program = torch.onnx.export(corrected(traced), dynamo=True, optimize=False, verbose=False)
                self.onnx: bytes = program.model_proto.SerializeToString()
        except UnsupportedError:
            raise
        except Exception as error:
            raise UnsupportedError(f"PyTorch cannot translate it to ONNX: {_first_cause(error)}") from error

        signature = program.exported_program.graph_signature
        placeholders = {
            node.name: node for node in program.exported_program.graph.find_nodes(op="placeholder")
        }
        own = [spec.arg.name for spec in signature.input_specs if spec.kind == InputKind.USER_INPUT]
        changed = {spec.target for spec in signature.output_specs if spec.kind != OutputKind.USER_OUTPUT}
        self.changed_operands = [index for index, name in enumerate(own) if name in changed]
        declared = {value.name for value in program.model.graph.inputs}
        self.input_names: list[str | None] = [name if name in declared else None for name in own]
        """By operand. None for one that ONNX does not get."""
        self._sizes = sizes_of([placeholders[name].meta["val"] for name in own])

    def holds_for(self, sizes: Sequence[int]) -> bool:
        """The exporter may have assumed more about the sizes than Dynamo has."""
        traced = list(zip(self._sizes, sizes, strict=True))
        if any(isinstance(each, int) and each != size for each, size in traced):
            return False
        symbolic = [(each.node, size) for each, size in traced if isinstance(each, torch.SymInt)]
        if not symbolic:
            return True
        environment = symbolic[0][0].shape_env
        values = {node.expr: size for node, size in symbolic if node.expr.is_symbol}
        conditions = [guard.expr for guard in environment.guards]
        conditions += [each.expr for group in environment.deferred_runtime_asserts.values() for each in group]
        outcomes = [environment.replace(condition).subs(values) for condition in conditions]
        return (
            all(node.expr.subs(values) == size for node, size in symbolic)
            and all(size in environment.var_to_range[symbol] for symbol, size in values.items())
            and all(outcome for outcome in outcomes if not outcome.free_symbols)
        )


def sizes_of(operands: Sequence[Any]) -> tuple[Any, ...]:
    return tuple(
        size for each in operands for size in (each.shape if isinstance(each, torch.Tensor) else [each])
    )


class _Module(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self.function = function
        self.training = False

    def forward(self, *operands: Any) -> Any:
        return self.function(*operands)


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """The exporter's advice is for those who call it."""
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        logger.setLevel(level)


def _first_cause(error: BaseException) -> str:
    while error.__cause__ is not None:
        error = error.__cause__
    return str(error).strip().partition("\n")[0] or type(error).__name__
