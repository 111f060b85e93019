import os
from pathlib import Path

import numpy as np
import onnx.parser
from onnx.reference import ReferenceEvaluator

from command_test import CommandTest
from operator_test import Constant, one_node
from random_graph import RandomGraph
from resnet import resnet18

PLUGIN = Path(os.environ["TEST_BUILD_FOLDER"]) / "plugins/npu_example"
NPU = ["--device", "npu_example"]
ALONE = [*NPU, "--no-fallback"]
FP16 = ["--precision", "fp16"]
# The largest difference over the largest magnitude, as `verify` allows it for fp16.
FP16_TOLERANCE = 2e-3

SWISH_BY_NAME = "g (float[n, 5] x) => (float[n, 5] y) { [swish] y = com.example.npu.Swish (x) }"
SWISH_SPELT_OUT = "g (float[n, 5] x) => (float[n, 5] y) { [gate] s = Sigmoid (x)\n [gated] y = Mul (s, x) }"


def parse(graph):
    return onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : 18, "com.example.npu" : 1]> {graph}')


def swish(x):
    return x / (1 + np.exp(-x))


def steps_of(explanation):
    return [step for kernel in explanation["kernels"] for step in kernel["info"]["steps"]]


class NpuTest(CommandTest):
    def setUp(self):
        super().setUp()
        self.environment["BACKPLANE_PLUGIN_PATH"] = str(PLUGIN)
        self.random = np.random.default_rng(0)

    def normal(self, *shape, dtype=np.float32):
        return self.random.standard_normal(shape).astype(dtype)

    def bytes(self, dtype, *shape):
        return self.random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)

    def answer(self, model, inputs, *flags):
        files = [word for name, array in inputs.items() for word in self.npy_input(name, array)]
        self.call("run", self.model(model), *files, *flags, "--output", "out")
        return np.load(self.folder / f"out/{model.graph.output[0].name}.npy")

    def explain(self, model, *flags):
        return self.report("explain", self.model(model), *flags)

    def assert_within_fp16(self, actual, expected):
        self.assertEqual((actual.dtype, actual.shape), (expected.dtype, expected.shape))
        self.assertLessEqual(np.abs(actual - expected).max(), FP16_TOLERANCE * np.abs(expected).max())


class Listing(NpuTest):
    def test_it_says_that_it_is_simulated_and_auto_passes_it_over(self):
        (device,) = [each for each in self.report("devices")["devices"] if each["id"] == "npu_example:0"]
        self.assertIn("simulated", device["name"])
        self.assertEqual(device["realization"], "software")
        model, _ = one_node("Relu", [self.normal(4, dtype=np.float16)])
        self.assertEqual(self.explain(model)["nodes"][0]["device"], "cpu:0")
        self.assertEqual(self.explain(model, *NPU)["nodes"][0]["device"], "npu_example:0")

    def test_it_is_not_listed_unless_it_is_asked_for(self):
        del self.environment["BACKPLANE_PLUGIN_PATH"]
        self.assertNotIn("npu_example", self.call("devices").stdout)

    def test_it_conforms_in_a_child_process_and_not_by_refusing(self):
        checks = self.report("conform", *NPU, *FP16, "--isolate")["checks"]
        passed = {check["name"] for check in checks if check["result"] == "passed"}
        for operation in "convolution", "dot", "max_pool", "add", "relu":
            self.assertLessEqual({f"operations/{operation}/{each}" for each in ("f32", "f16", "i8")}, passed)
        groups = {name.split("/")[0] for name in passed}
        self.assertLessEqual({"graphs", "memory", "queues", "serialization", "claims", "profiler"}, groups)

    def test_f32_is_declined_with_the_option_that_allows_it(self):
        self.assert_error(["explain", self.model(), *ALONE], "'product'", "precision=fp16")

    def test_bad_options_are_errors(self):
        self.assert_error(["explain", self.model(), *NPU, "--precision", "int8"], "precision=int8")
        self.assert_error(["explain", self.model(), *NPU, *FP16, "--option", "most_nodes=33"], "from 1 to 32")


class ResNet(NpuTest):
    @classmethod
    def setUpClass(cls):
        cls.network = resnet18(size=64)

    def test_every_node_runs_on_it_within_the_tolerance_also_in_a_child_process(self):
        inputs = {"image": self.normal(2, 3, 64, 64)}
        actual = self.answer(self.network, inputs, *ALONE, *FP16)
        self.assert_within_fp16(actual, self.answer(self.network, inputs, "--device", "cpu"))
        np.testing.assert_array_equal(self.answer(self.network, inputs, *ALONE, *FP16, "--isolate"), actual)

    def test_no_limit_parts_a_convolution_from_its_epilogue(self):
        operator_of = {node.name: node.op_type for node in self.network.graph.node}
        for limit in 32, 7:
            explained = self.explain(
                self.network, *NPU, *FP16, "--dim=batch=1", f"--option=most_nodes={limit}"
            )
            self.assertEqual({node["device"] for node in explained["nodes"]}, {"npu_example:0"})
            for kernel in explained["kernels"]:
                self.assertLessEqual(sum(len(step["nodes"]) for step in kernel["info"]["steps"]), limit)
            steps = [[operator_of[name] for name in step["nodes"]] for step in steps_of(explained)]
            self.assertEqual(steps.count(["Conv", "Relu"]), 9)
            self.assertEqual(steps.count(["Conv", "Add", "Relu"]), 8)
            self.assertEqual(steps.count(["Conv"]), 3)
            self.assertEqual(steps.count(["Gemm"]), 1)


class Compiling(NpuTest):
    def test_a_fused_step_names_its_nodes_its_rule_and_the_traffic_saved(self):
        words = ["explain", self.model(), *ALONE, *FP16, "--dim=batch=5"]
        (step,) = steps_of(self.report(*words))
        self.assertEqual((step["nodes"], step["rule"]), (["product", "bias", "activation"], "fused_matmul"))
        # Two tensors of 5 x 2 in fp16 are neither written nor read.
        self.assertEqual(step["saved_bytes"], 2 * (5 * 2 * 2) * 2)
        self.assertEqual(len(steps_of(self.report(*words, "-O0"))), 3)
        self.assertNotIn("matmul.relu", self.call(*words).stdout)
        self.assertIn("0: matmul.relu", self.call(*words, "--source").stdout)

    def test_each_shape_gets_a_binary_of_its_own(self):
        model = parse("g (float16[n, 3] x) => (float16[3, n] y) { r = Relu (x)\n y = Transpose (r) }")
        inputs = [self.normal(n, 3, dtype=np.float16) for n in (1, 4, 0, 4)]
        case = self.case("case", model, *[([x], [np.maximum(x, 0).T]) for x in inputs])
        self.assertEqual(self.report("check", case, *ALONE)["passed"], 1)
        self.assertEqual(self.explain(model, *ALONE)["kernels"], [])
        for n in 1, 4:
            (kernel,) = self.explain(model, *ALONE, f"--dim=n={n}")["kernels"]
            self.assertEqual(kernel["info"]["inputs"], [f"f16[{n}, 3]"])

    def test_it_rounds_to_fp16_and_sums_in_f32(self):
        model, inputs = one_node("Relu", [np.float32([1 + 2**-12, 0.1, 70000])])
        np.testing.assert_array_equal(self.answer(model, inputs, *ALONE, *FP16), np.float16([1, 0.1, np.inf]))
        # A sum in fp16 would stop at 2048.
        model, inputs = one_node("MatMul", [np.ones((1, 3000), np.float16), np.ones((3000, 1), np.float16)])
        self.assertEqual(self.answer(model, inputs, *ALONE).item(), 3000)

    def test_argmax_is_not_given_a_rounded_maximum_to_look_for(self):
        x = self.normal(6, 50)
        model, inputs = one_node("ArgMax", [x], axis=1, keepdims=0)
        np.testing.assert_array_equal(self.answer(model, inputs, *NPU, *FP16), x.argmax(1))

    def test_random_graphs_give_numpys_answers_wherever_they_are_split(self):
        self.enterContext(np.errstate(all="ignore"))
        for seed in range(40):
            graph = RandomGraph(seed)
            self.case(f"cases/seed_{seed}", graph.model(), *graph.data_sets())
        for flag in "-O0", "-O2", "--option=most_nodes=2":
            self.call(
                "check", "cases", "--device", "npu_example,reference", "--no-fallback", flag, "--rtol=1e-5"
            )


class Integers(NpuTest):
    def assert_exact(self, op, operands, *flags, **attributes):
        """The product is on the device, and the answer is that of ONNX's reference implementation."""
        model, inputs = one_node(op, operands, **attributes)
        (expected,) = ReferenceEvaluator(model).run(None, inputs)
        np.testing.assert_array_equal(self.answer(model, inputs, *flags), expected, strict=True)
        kernels = [each for each in self.explain(model, *flags)["kernels"] if "npu" in each["device"]]
        self.assertRegex(str([kernel["info"]["operations"] for kernel in kernels]), "'dot'|'convolution'")

    def test_products_of_bytes_are_exact_in_32_bits(self):
        for left, right in (np.int8, np.int8), (np.uint8, np.int8), (np.uint8, np.uint8):
            # The host widens small weights itself.
            for depth in 3, 700:
                x, w = self.bytes(left, 2, 4, depth), Constant(self.bytes(right, depth, 5))
                with self.subTest(left=left, right=right, depth=depth):
                    self.assert_exact("MatMulInteger", [x, w], *ALONE)
                    zero_points = [self.bytes(left), Constant(self.bytes(right, 5))]
                    self.assert_exact("MatMulInteger", [x, w, *zero_points], *ALONE)

    def test_the_padding_of_a_quantised_convolution_is_its_zero_point(self):
        operands = [
            self.bytes(np.uint8, 2, 8, 9, 7),
            Constant(self.bytes(np.int8, 12, 4, 3, 3)),
            np.uint8(100),
        ]
        self.assert_exact("ConvInteger", operands, *ALONE, pads=[1, 2, 0, 1], strides=[2, 1], group=2)

    def test_sums_too_large_for_fp16_are_rescaled_on_the_host(self):
        x, w = self.bytes(np.uint8, 1, 32, 8, 8), Constant(self.bytes(np.int8, 16, 32, 3, 3))
        scales = [Constant(np.float32(scale)) for scale in (2**-6, 2**-6, 1)]
        zeros = [Constant(zero) for zero in (np.uint8(120), np.int8(0), np.uint8(128))]
        bias = Constant(self.random.integers(-50000, 50000, 16, np.int32))
        operands = [x, scales[0], zeros[0], w, scales[1], zeros[1], scales[2], zeros[2], bias]
        for flags in NPU, [*NPU, *FP16]:
            self.assert_exact("QLinearConv", operands, *flags)
        operands[0], operands[3] = self.bytes(np.uint8, 9, 300), Constant(self.bytes(np.int8, 300, 16))
        self.assert_exact("QLinearMatMul", operands[:-1], *NPU, *FP16)

    def test_dequantised_operands_are_multiplied_in_fp16(self):
        model = parse("""g (uint8[4, 40] x, int8[40, 8] w) => (float[4, 8] y)
            <float scale = {0.02}, uint8 zero = {120}> {
            a = DequantizeLinear (x, scale, zero)\n b = DequantizeLinear (w, scale)\n y = MatMul (a, b) }""")
        x, w = self.bytes(np.uint8, 4, 40), self.bytes(np.int8, 40, 8)
        expected = np.float32((x - 120.0) @ w * 0.02**2)
        self.assert_within_fp16(self.answer(model, {"x": x, "w": w}, *ALONE, *FP16), expected)

    def test_other_i32_arithmetic_is_declined(self):
        model, _ = one_node("MatMul", [np.ones((2, 2), np.int32)] * 2)
        self.assert_error(["explain", self.model(model), *ALONE], "only for products of 8-bit tensors")

    def test_i8_wraps_before_a_fused_activation(self):
        model = parse("g (int8[99] a, int8[99] b) => (int8[99] y) { p = Mul (a, b)\n y = Relu (p) }")
        a, b = self.bytes(np.int8, 2, 99)
        self.assertEqual(len(steps_of(self.explain(model, *ALONE))), 1)
        np.testing.assert_array_equal(self.answer(model, {"a": a, "b": b}, *ALONE), np.maximum(a * b, 0))


class Swish(NpuTest):
    def test_it_is_one_instruction_by_name_and_through_the_rule(self):
        x = 3 * self.normal(4, 5)
        for graph, nodes in (SWISH_BY_NAME, ["swish"]), (SWISH_SPELT_OUT, ["gate", "gated"]):
            for flags in [*ALONE, *FP16], [*ALONE, *FP16, "--isolate"]:
                with self.subTest(nodes=nodes, flags=flags):
                    self.assert_within_fp16(self.answer(parse(graph), {"x": x}, *flags), swish(x))
                    (step,) = steps_of(self.explain(parse(graph), *flags, "--dim=n=4"))
                    self.assertEqual((step["description"], step["nodes"]), ("com.example.npu.Swish", nodes))
                    self.assertEqual(step.get("rule", ""), "npu_swish" if len(nodes) > 1 else "")

    def test_other_devices_run_its_decomposition(self):
        x = 3 * self.normal(4, 5)
        actual = self.answer(parse(SWISH_BY_NAME), {"x": x}, "--device", "cpu", "--no-fallback")
        np.testing.assert_allclose(actual, swish(x), rtol=1e-5)

    def test_it_fuses_into_a_convolution(self):
        model = parse("""g (float16[1, 3, 9] x, float16[4, 3, 2] w) => (float16[1, 4, 8] y) {
            [conv] c = Conv (x, w)\n [gate] s = Sigmoid (c)\n [gated] y = Mul (c, s) }""")
        inputs = {"x": self.normal(1, 3, 9, dtype=np.float16), "w": self.normal(4, 3, 2, dtype=np.float16)}
        windows = np.lib.stride_tricks.sliding_window_view(inputs["x"], 2, axis=2)
        expected = swish(np.einsum("ncpk,ock->nop", windows, inputs["w"], dtype=np.float64))
        self.assert_within_fp16(self.answer(model, inputs, *ALONE), expected.astype(np.float16))
        (step,) = steps_of(self.explain(model, *ALONE))
        self.assertEqual(step["nodes"], ["conv", "gate", "gated"])

    def test_its_shape_rule_refuses_integers(self):
        model = self.model(parse(SWISH_BY_NAME.replace("float", "int32")))
        self.assert_error(["explain", model, *NPU], "'swish'", "must be a float")
