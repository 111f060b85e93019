"""ONNX's backend interface: `backplane.backend.prepare(model).run(inputs)`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx.backend import base

from backplane.errors import InvalidArgumentError
from backplane.runtime import devices
from backplane.session import Session


class BackendRep(base.BackendRep):
    def __init__(self, session: Session) -> None:
        self.session = session

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """`inputs` is a mapping by name, a list in the model's order, or the only array."""
        if not isinstance(inputs, Mapping):
            names = [port.name for port in self.session.get_inputs()]
            values = inputs if isinstance(inputs, list | tuple) else [inputs]
            if len(values) != len(names):
                raise InvalidArgumentError(f"the model has {len(names)} inputs, but {len(values)} were given")
            inputs = dict(zip(names, values, strict=True))
        outputs = base.namedtupledict("Outputs", [port.name for port in self.session.get_outputs()])
        return outputs(*self.session.run(None, inputs))


class Backend(base.Backend):
    """A device is ONNX's "CPU" or "CUDA:0", or any other that Backplane has."""

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> BackendRep:
        """It takes the arguments of `Session`."""
        # ONNX's test runner passes on a case's tolerances.
        arguments = {key: value for key, value in kwargs.items() if key not in ("rtol", "atol")}
        return BackendRep(Session(model, device.lower(), **arguments))

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Sequence[tuple[np.dtype[Any], tuple[int, ...]]] | None = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        names = [name for name in node.input if name]
        given = inputs if isinstance(inputs, Mapping) else dict(zip(names, inputs, strict=True))
        arrays = {name: np.asarray(value) for name, value in given.items()}
        helper = onnx.helper
        declared = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
            for name, array in arrays.items()
        ]
        results = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
        opsets = {"": kwargs.pop("opset_version", onnx.defs.onnx_opset_version())}
        opsets.setdefault(node.domain, 1)
        model = helper.make_model(
            helper.make_graph([node], "node", declared, results),
            opset_imports=[helper.make_opsetid(*opset) for opset in opsets.items()],
        )
        return cls.prepare(model, device, **kwargs).run(arrays)

    @classmethod
    def supports_device(cls, device: str) -> bool:
        name = device.lower()
        return any(name in (each.id, each.id.partition(":")[0]) for each in devices())


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
