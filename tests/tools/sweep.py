"""Many small computations in one model, each with the answer that NumPy gives for it."""

import os
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from command_test import DEVICE, CommandTest

MICROSOFT = "com.microsoft"
WAYS = [["--device", "reference"], ["--device", DEVICE], ["--device", DEVICE, "-O0"]]


def onnx_type(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def int64s(*values):
    return np.array(values, np.int64)


class Sweep:
    """An operand is a value's name, None if it is left out, or an array, which becomes an initializer."""

    def __init__(self, opset=25):
        self.opset = opset
        self.nodes, self.constants, self.declarations = [], [], []
        self.inputs, self.outputs = {}, {}

    def input(self, array, symbolic=False):
        """Symbolic dimensions of one size share their name."""
        name = f"input_{len(self.inputs)}"
        array = self.inputs[name] = np.asarray(array)
        shape = [f"size_{size}" for size in array.shape] if symbolic else array.shape
        self.declarations.append(helper.make_tensor_value_info(name, onnx_type(array.dtype), shape))
        return name

    def forms(self, array):
        """The array in each form that is compiled differently: folded, of fixed size, and of any size."""
        return np.asarray(array), self.input(array), self.input(array, symbolic=True)

    def name_of(self, operand):
        if operand is None or isinstance(operand, str):
            return operand or ""
        self.constants.append(numpy_helper.from_array(np.asarray(operand), f"constant_{len(self.constants)}"))
        return self.constants[-1].name

    def node(self, op, *operands, outputs=1, **attributes):
        """The result's name describes the node, so that a failure does too."""
        names = [self.name_of(operand) for operand in operands]
        label = f"{op}#{len(self.nodes)} {attributes or ''}".strip()
        results = [label] if outputs == 1 else [f"{label} {number}" for number in range(outputs)]
        self.nodes.append(helper.make_node(op, names, results, f"{op}#{len(self.nodes)}", **attributes))
        return label if outputs == 1 else results

    def cast(self, operand, dtype, **attributes):
        return self.node("Cast", operand, to=onnx_type(dtype), **attributes)

    def expect(self, name, array):
        self.outputs[name] = np.asarray(array)

    def add(self, expected, op, *operands, **attributes):
        self.expect(self.node(op, *operands, **attributes), expected)

    def model(self):
        outputs = [helper.make_empty_tensor_value_info(name) for name in self.outputs]
        graph = helper.make_graph(self.nodes, "sweep", self.declarations, outputs, self.constants)
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid(MICROSOFT, 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=onnx.IR_VERSION)


class SweepTest(CommandTest):
    def setUp(self):
        super().setUp()
        self.checked = 0
        self.random = np.random.default_rng(0)
        self.enterContext(np.errstate(all="ignore"))
        if kept := os.environ.get("TEST_KEEP_SWEEPS"):
            self.folder = Path(kept) / self.id()

    def normal(self, *shape, dtype=np.float32):
        return self.random.standard_normal(shape).astype(dtype)

    def integers(self, dtype, *shape):
        """From the type's whole range."""
        limits = np.iinfo(dtype)
        return self.random.integers(limits.min, limits.max, shape, dtype, endpoint=True)

    def some_form(self, forms):
        """For sweeps that are too long to try each form of each case."""
        return forms[self.random.integers(len(forms))]

    def case_of(self, sweep, name):
        self.assertTrue(sweep.outputs)
        data_set = sweep.inputs.values(), sweep.outputs.values()
        return self.case(name, sweep.model(), data_set)

    def check(self, sweep, rtol=0.0, atol=0.0, ways=WAYS):
        self.checked += 1
        case = self.case_of(sweep, f"sweep_{self.checked}")
        for way in ways:
            with self.subTest(" ".join(way)):
                self.call("check", case, *way, "--no-fallback", f"--rtol={rtol}", f"--atol={atol}")
