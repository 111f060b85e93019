"""The gradient operators against PyTorch's autograd, on every device that generates code."""

import functools
import os
import tempfile
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper

import backplane
from host_test import HostTest, random

DEVICES = "reference", "cpu", "vulkan", "cuda", "hip", "tpu", "wasm", "level_zero"
PRODUCTS = (
    ((5, 7), (7, 3)),
    ((2, 3, 5, 40), (40, 6)),
    ((4, 7), (3, 7, 2)),
    ((2, 1, 3, 4), (5, 4, 2)),
    ((3, 2, 4), (1, 4, 5)),
    ((7,), (2, 7, 3)),
    ((2, 4, 7), (7,)),
    ((7,), (7,)),
    ((0, 3), (3, 2)),
)


class Problems:
    """One model of many nodes, with what autograd gives for each in double precision."""

    def __init__(self, dtype):
        self.dtype, self.nodes, self.ports, self.inputs, self.expected = dtype, [], [], {}, {}

    def add(self, op, forward, *operands, symbolic=False, **attributes):
        operands = [operand.astype(self.dtype) for operand in operands]
        leaves = [torch.tensor(operand, dtype=torch.float64, requires_grad=True) for operand in operands]
        result = forward(*leaves)
        above = np.asarray(random.normal(size=tuple(result.shape))).astype(self.dtype)
        gradients = torch.autograd.grad(result, leaves, torch.tensor(above, dtype=torch.float64))
        inputs = {f"input {len(self.inputs) + at}": array for at, array in enumerate([above, *operands])}
        outputs = {f"{op} {len(self.expected) + at}": one.numpy() for at, one in enumerate(gradients)}
        for name, array in inputs.items():
            shape = [f"size {size}" for size in array.shape] if symbolic else array.shape
            self.ports.append(
                helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), shape)
            )
        self.nodes.append(helper.make_node(op, [*inputs], [*outputs], domain="ai.backplane", **attributes))
        self.inputs |= inputs
        self.expected |= outputs

    def model(self):
        graph = helper.make_graph(
            self.nodes, "gradients", self.ports, [*map(helper.make_empty_tensor_value_info, self.expected)]
        )
        return helper.make_model(
            graph, opset_imports=[helper.make_opsetid("", 20), helper.make_opsetid("ai.backplane", 1)]
        )


class Gradients(HostTest):
    def check(self, problems, devices=DEVICES):
        """Each device has a process of its own, since the LLVMs of lavapipe and PoCL clash."""
        case = Path(tempfile.mkdtemp(dir=self.folder))
        (case / "test_data_set_0").mkdir()
        onnx.save(problems.model(), case / "model.onnx")
        for kind, arrays in ("input", problems.inputs), ("output", problems.expected):
            for at, (name, array) in enumerate(arrays.items()):
                tensor = onnx.numpy_helper.from_array(array.astype(problems.dtype), name)
                onnx.save_tensor(tensor, case / f"test_data_set_0/{kind}_{at}.pb")
        # Half precision rounds once, at the end.
        limits = f"--rtol={1e-3 if problems.dtype == np.float16 else 1e-5}", "--atol=1e-5"
        for device in devices:
            with self.subTest(device=device, dtype=problems.dtype):
                if device == "level_zero" and "ZE_ENABLE_ALT_DRIVERS" not in os.environ:
                    self.skipTest("its stand-in needs Debian on x86-64")
                self.python(
                    "", "-m", "backplane", "check", case, "--device", device, "--no-fallback", *limits
                )

    def test_gelu(self):
        x = np.concatenate([np.linspace(-8, 8, 161), [-60000, -50, 50, 60000]]).reshape(5, 33)
        for dtype in np.float32, np.float16:
            problems = Problems(dtype)
            for form in "none", "tanh":
                problems.add(
                    "GeluGradient",
                    functools.partial(torch.nn.functional.gelu, approximate=form),
                    x,
                    approximate=form,
                )
            self.check(problems)

    def test_both_operands_of_a_product(self):
        for dtype in np.float32, np.float16:
            problems = Problems(dtype)
            for left, right in PRODUCTS:
                problems.add(
                    "MatMulGradient", torch.matmul, random.normal(size=left), random.normal(size=right)
                )
            self.check(problems)

    def test_symbolic_sizes_that_may_turn_out_to_broadcast(self):
        for left, right in PRODUCTS:
            problems = Problems(np.float32)
            problems.add(
                "MatMulGradient",
                torch.matmul,
                random.normal(size=left),
                random.normal(size=right),
                symbolic=True,
            )
            self.check(problems, ["cpu"])

    def test_a_gradient_of_another_shape_is_an_error(self):
        problems = Problems(np.float32)
        problems.add("MatMulGradient", lambda x, y: (x @ y).T, np.ones((2, 3)), np.ones((3, 4)))
        with self.assertRaisesRegex(backplane.Error, "the gradient"):
            backplane.Session(problems.model(), "cpu")
