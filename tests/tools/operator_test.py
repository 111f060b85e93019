"""What the tests of single operators share: a model of one node, and its comparison with a known answer."""

import numpy as np
import onnx
from onnx import helper
from onnx.reference import ReferenceEvaluator

from command_test import DEVICE, CommandTest


def integers(values):
    return np.array(values, np.int64)


class Constant:
    """An operand that is stored in the model."""

    def __init__(self, value):
        self.value = np.asarray(value)


def one_node(op, operands, outputs=1, opset=21, symbolic=(), **attributes):
    """The model and its inputs. `None` omits an operand. `symbolic` maps an operand's position to the names
    of its leading dimensions."""
    names = ["" if operand is None else f"x{i}" for i, operand in enumerate(operands)]
    results = [f"y{i}" for i in range(outputs)]
    graph = helper.make_graph([helper.make_node(op, names, results, "subject", **attributes)], op, [], [])
    graph.output.extend(onnx.ValueInfoProto(name=name) for name in results)
    inputs = {}
    for i, (name, operand) in enumerate(zip(names, operands, strict=True)):
        if isinstance(operand, Constant):
            graph.initializer.append(onnx.numpy_helper.from_array(operand.value, name))
        elif name:
            array = inputs[name] = np.asarray(operand)
            named = dict(symbolic).get(i, [])
            element = helper.np_dtype_to_tensor_dtype(array.dtype)
            graph.input.append(
                helper.make_tensor_value_info(name, element, [*named, *array.shape[len(named) :]])
            )
    return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", opset)]), inputs


class OperatorTest(CommandTest):
    """`expect` collects cases, and `check` runs them all on `reference` and on the device."""

    def setUp(self):
        super().setUp()
        self.random = np.random.default_rng(0)
        self.count = 0

    def normal(self, *shape, dtype=np.float32):
        return self.random.standard_normal(shape).astype(dtype)

    def expect(self, op, operands, answers=None, **settings):
        """Without answers, those of ONNX's reference implementation count."""
        if answers is not None:
            settings["outputs"] = len(answers)
        model, inputs = one_node(op, operands, **settings)
        if answers is None:
            answers = ReferenceEvaluator(model).run(None, inputs)
        self.case(f"cases/{self.count:03}_{op}", model, (inputs.values(), map(np.asarray, answers)))
        self.count += 1

    def check(self, atol=1e-7):
        for device in "reference", DEVICE:
            with self.subTest(device):
                report = self.report("check", "cases", "--device", device, "--no-fallback", f"--atol={atol}")
                self.assertEqual(report["passed"], self.count)

    def command_for(self, op, operands, device=DEVICE, **settings):
        model, inputs = one_node(op, operands, **settings)
        flags = [word for name, array in inputs.items() for word in self.npy_input(name, array)]
        return ["run", self.model(model), *flags, "--device", device, "--no-fallback"]

    def results(self, op, operands, outputs=1, **settings):
        self.call(*self.command_for(op, operands, outputs=outputs, **settings), "--output", "out")
        return [np.load(self.folder / f"out/y{i}.npy") for i in range(outputs)]

    def assert_refused(self, op, operands, cause, **settings):
        with self.subTest(op=op, cause=cause):
            self.assert_error(self.command_for(op, operands, **settings), "'subject'", cause)
