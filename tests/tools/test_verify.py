"""`verify` finds the faults that are planted in the stand-in `sim`, and blames no rounding."""

import os
import re
import shlex
from pathlib import Path

import numpy as np
import onnx

from command_test import CommandTest, floats, parse, read_pb

BUILD = Path(os.environ["TEST_BUILD_FOLDER"])

CHAIN = """
chain (float[batch, 3] x) => (float[batch, 3] y) <float[3] w = {2, 3, 4}, float one = {1}> {
    [first] a = Add (x, one)
    [second] b = Add (a, x)
    [scale] c = Mul (b, w)
    [aside] d = Add (a, b)
    [shift] e = Add (c, w)
    [join] f = Add (d, e)
    [square] y = Mul (f, f)
}"""
X = floats([[1, 2, 3], [4, 5, 6]])
B = 2 * X + 1
C = B * floats([2, 3, 4])


def with_weights(graph, **weights):
    model = parse(graph)
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(array, name) for name, array in weights.items()
    )
    return model


class PlantedFaults(CommandTest):
    def setUp(self):
        super().setUp()
        self.environment["BACKPLANE_PLUGIN_PATH"] = str(BUILD / "tests/stand_ins/sim")

    def words(self, fault, graph=CHAIN, x=X, device="sim"):
        return [self.model(graph), *self.npy_input("x", x), "--device", device, "--option", fault]

    def difference(self, *words):
        report = self.report("verify", *words, status=1)
        self.assertFalse(report["agrees"])
        self.assertEqual({"name": report["node"], "op": report["op"]}, report["difference"]["nodes"][0])
        return report["difference"]

    def test_a_sound_device_agrees(self):
        report = self.report("verify", self.model(CHAIN), "--device", "sim", "--dim", "batch=5")
        self.assertEqual((report["agrees"], report["checked"]), (True, {"sim:0": 1}))
        self.assertNotIn("difference", report)
        self.assertIn(
            "sim:0 agrees with reference", self.call("verify", "model.onnx", "--device", "sim").stdout
        )

    def test_the_first_wrong_node_is_named_on_every_kind_of_device(self):
        for device in "sim:0", "sim:1", "sim:2", "sim:3":
            with self.subTest(device):
                found = self.difference(*self.words("wrong_mul=0.25", device=device))
                self.assertEqual(found["nodes"], [{"name": "scale", "op": "Mul"}])
                self.assertEqual(
                    (found["device"], found["output"], found["type"]), (device, "c", "f32[2, 3]")
                )
                self.assertEqual((found["wrong_elements"], found["position"]), (1, [1, 2]))
                self.assertEqual((found["actual"], found["expected"], found["error"]), ("65", "52", 0.25))
                self.assertEqual((found["fused"], found["repeats"]), (False, True))

    def test_a_small_error_is_found_unless_the_tolerance_covers_it(self):
        found = self.difference(*self.words("wrong_mul=3e-5"))
        self.assertEqual(found["nodes"][0]["name"], "scale")
        self.assertAlmostEqual(found["error"], 3e-5, delta=2e-7)
        self.call("verify", *self.words("wrong_mul=3e-5"), "--tolerance", "4e-5")
        self.call("verify", *self.words("wrong_mul=1e-6"))
        self.difference(*self.words("wrong_mul=1e-6"), "--tolerance", "1e-7")

    def test_a_nan_is_traced_to_where_it_arises(self):
        found = self.difference(*self.words("wrong_mul=nan"))
        self.assertEqual(
            (found["nodes"][0]["name"], found["actual"], found["expected"]), ("scale", "nan", "52")
        )
        self.assertGreater(found["error"], 1e300)

    def test_nan_and_infinity_in_the_inputs_neither_alarm_nor_hide_a_fault(self):
        x = floats([[np.nan, np.inf, -np.inf], [4, 5, 6]])
        self.call("verify", *self.words("wrong_mul=0", x=x))
        self.assertEqual(self.difference(*self.words("wrong_mul=0.01", x=x))["position"], [1, 2])

    def test_a_fault_of_fusion_is_narrowed_to_the_nodes_that_it_needs(self):
        found = self.difference(*self.words("wrong_fused_add=0.001"))
        self.assertEqual([node["name"] for node in found["nodes"]], ["scale", "shift"])
        self.assertEqual((found["operations"], found["fused"], found["output"]), (["mul", "add"], True, "e"))

    def test_a_fault_that_does_not_come_back_is_reported_as_such(self):
        found = self.difference(*self.words("wrong_once=0.25"))
        self.assertEqual((found["repeats"], found["fused"], found["output"]), (False, False, "y"))

    def test_a_wrong_node_behind_large_values_is_found(self):
        graph = """masked (float[2] x) => (float[2] y) <float[2] up = {1e9, 0}, float[2] down = {-1e9, 0}> {
            [square] a = Mul (x, x)  b = Add (a, up)  c = Add (b, down)  y = Add (c, x) }"""
        found = self.difference(
            *self.words("wrong_mul=0.25", graph, floats([0, 1000])), "--tolerance", "1e-3"
        )
        self.assertEqual(found["nodes"], [{"name": "square", "op": "Mul"}])

    def test_an_error_within_the_tolerance_is_not_blamed_for_being_amplified(self):
        graph = """cancel (float[1] x) => (float[1] y) <float[1] k = {-1000000}> {
            a = Mul (x, x)  y = Add (a, k) }"""
        for error in "1.2e-7", "9e-6":
            with self.subTest(error):
                report = self.report("verify", *self.words(f"wrong_mul={error}", graph, floats([1000.001])))
                self.assertEqual(report["rounding_only"], 1)
                self.assertGreater(report["largest_error"], 0.01)

    def test_kernels_after_a_fallback_are_verified_too(self):
        graph = "mixed (float[2] x) => (float[2] y) { a = Exp (x)  [square] y = Mul (a, a) }"
        words = [*self.words("wrong_mul=0.25", graph, floats([1, 2])), "--pin", "square=sim"]
        report = self.report("verify", *words, status=1)
        self.assertEqual((report["node"], report["checked"]), ("square", {"cpu:0": 1, "sim:0": 1}))

    def test_a_wrong_node_is_found_in_the_body_of_a_loop(self):
        graph = """looped (float[2] x) => (float[2] y) <int64 trips = {3}, bool yes = {1}> {
            y = Loop (trips, yes, x) <body = body (int64 i, bool go, float[2] h) => (bool on, float[2] next) {
                on = Identity (go)  a = Add (h, x)  [inner] next = Mul (a, x) }> }"""
        found = self.difference(*self.words("wrong_mul=0.25", graph, floats([1, 2])))
        self.assertEqual((found["nodes"], found["expected"]), ([{"name": "inner", "op": "Mul"}], "8"))

    def test_the_option_fails_a_run_and_makes_a_case_wrong(self):
        words = self.words("wrong_mul=0.25")
        self.call("run", *words)
        self.assert_error(["run", *words, "--verify"], "node 'scale' (Mul)", "sim:0", "[1, 2]: 65, but 52")
        case = self.case("chain", CHAIN, ([X], [(X + 1 + B + C + floats([2, 3, 4])) ** 2]))
        words = ["check", case, "--device", "sim", "--option", "wrong_mul=1e-4"]
        self.call(*words)
        (result,) = self.report(*words, "--verify", status=1)["cases"]
        self.assertEqual(result["result"], "wrong")
        self.assertIn("node 'scale' (Mul)", result["message"])

    def test_every_data_set_of_a_case_is_tried(self):
        graph = "square (float[2] x) => (float[2] y) { y = Mul (x, x) }"
        case = self.case("square", graph, *(([x], [x * x]) for x in floats([[1, 0], [1, 2]])))
        report = self.report("verify", case, "--device", "sim", "--option", "wrong_mul=0.25", status=1)
        self.assertEqual(Path(report["inputs"]).name, "test_data_set_1")

    def test_a_saved_case_holds_only_the_wrong_node_and_replays(self):
        found = self.difference(*self.words("wrong_mul=0.25"), "--save", "bugs/one")
        self.assertEqual(found["saved"], "bugs/one")
        saved = self.folder / "bugs/one"
        model = onnx.load(saved / "model.onnx")
        onnx.checker.check_model(model)
        self.assertEqual([(node.name, node.op_type) for node in model.graph.node], [("scale", "mul")])
        self.assertEqual(model.graph.input[0].type.tensor_type.shape.dim[0].dim_param, "batch")
        np.testing.assert_array_equal(read_pb(saved / "test_data_set_0/input_0.pb"), B)
        np.testing.assert_array_equal(read_pb(saved / "test_data_set_0/output_0.pb"), C)
        faulty = self.report("check", saved, "--device", "sim", "--option", "wrong_mul=0.25", status=1)
        self.assertEqual(faulty["wrong"], 1)
        self.assertEqual(self.report("check", saved, "--device", "reference")["passed"], 1)

    def test_the_commands_in_the_readme_replay_even_a_small_error(self):
        for fault in "wrong_mul=3e-5", "wrong_mul=nan", "wrong_fused_add=1e-4":
            with self.subTest(fault):
                self.call("verify", *self.words(fault), "--save", fault, status=1)
                readme = (self.folder / fault / "README.md").read_text()
                on_device, on_reference = map(
                    shlex.split, re.findall(r"^backplane check \. (.*)", readme, re.M)
                )
                self.assertEqual(self.report("check", fault, *on_device, status=1)["wrong"], 1)
                self.assertEqual(self.report("check", fault, *on_reference)["passed"], 1)

    def test_saving_overwrites_nothing(self):
        mine = self.write("taken/model.onnx", b"mine")
        for folder in "taken", "taken/model.onnx":
            self.assert_error(["verify", *self.words("wrong_mul=1"), "--save", folder], "new or empty folder")
        found = self.difference(*self.words("wrong_mul=1"), "--save", "taken/model.onnx/below")
        self.assertIn("cannot use the folder", found["not_saved"])
        self.assertEqual(mine.read_bytes(), b"mine")
        self.call("verify", *self.words("wrong_mul=0"), "--save", "unused")
        self.assertFalse((self.folder / "unused").exists())


class NoFalseAlarms(CommandTest):
    def test_the_cases_that_other_runtimes_got_wrong(self):
        cases = BUILD / "tests/cases"
        self.assertEqual(self.on_device("check", cases, "--verify")["passed"], len(list(cases.iterdir())))

    def test_discontinuities_that_amplify_the_last_bit(self):
        # Sums of tenths land on or next to the boundaries, on either side according to their order.
        random = np.random.default_rng(0)
        x, w = floats(random.integers(-9, 10, (32, 64)) / 10), floats(random.integers(-3, 4, (64, 32)))
        ends = {
            "float[32, 32]": [
                "y = Floor (p)",
                "y = Sign (p)",
                "y = Reciprocal (p)",
                "y = Mod <fmod = 1> (p, one)",
            ],
            "bool[32, 32]": ["y = Greater (p, one)", "y = Equal (p, one)"],
            "int32[32, 32]": ["y = Cast <to = 6> (p)"],
            "uint8[32, 32]": ["y = QuantizeLinear (p, one)"],
        }
        amplified = 0
        for output, nodes in ends.items():
            for node in nodes:
                with self.subTest(node):
                    graph = f"edge (float[32, 64] x) => ({output} y) {{ p = MatMul (x, w)  {node} }}"
                    model = self.model(with_weights(graph, w=w, one=floats(1)))
                    amplified += self.on_device("verify", model, *self.npy_input("x", x))["rounding_only"]
        # Which sums cross a boundary depends on the instruction set.
        self.assertGreaterEqual(amplified, 4)

    def test_rounding_that_grows_through_a_deep_model(self):
        random = np.random.default_rng(0)
        layers = " ".join(f"p{i} = MatMul (h{i}, w) h{i + 1} = Tanh (p{i})" for i in range(16))
        w = floats(random.normal(size=(64, 64)))
        model = self.model(with_weights(f"deep (float[4, 64] h0) => (float[4, 64] h16) {{ {layers} }}", w=w))
        report = self.on_device("verify", model)
        self.assertEqual(report["rounding_only"], 1)
        self.assertGreater(report["largest_error"], 1e-4)

    def test_sixteen_bit_floats(self):
        random = np.random.default_rng(0)
        layers = " ".join(f"p{i} = MatMul (h{i}, w) h{i + 1} = Sin (p{i})" for i in range(8))
        for name, element in ("float16", onnx.TensorProto.FLOAT16), ("bfloat16", onnx.TensorProto.BFLOAT16):
            with self.subTest(name):
                w = random.normal(size=(256, 256)).astype(onnx.helper.tensor_dtype_to_np_dtype(element))
                graph = f"deep ({name}[128, 256] h0) => ({name}[128, 256] h8) {{ {layers} }}"
                self.assertEqual(
                    self.on_device("verify", self.model(with_weights(graph, w=w)))["rounding_only"], 1
                )

    def test_a_kernel_that_the_interpreter_cannot_compute_is_listed(self):
        # The interpreter also reads the element that the slice drops.
        graph = """unused (float[3] x, int64[2] i) => (float[1] y) <int64[1] from = {0}, int64[1] to = {1}> {
            picked = Gather (x, i)  y = Slice (picked, from, to) }"""
        inputs = [*self.npy_input("x", floats([1, 2, 3])), *self.npy_input("i", np.array([0, 7]))]
        report = self.on_device("verify", self.model(graph), *inputs)
        self.assertEqual(
            (report["checked"], [kernel["device"] for kernel in report["unchecked"]]), ({}, ["cpu:0"])
        )

    def test_reference_is_not_compared_with_itself(self):
        self.assertIn(
            "No kernel was compared", self.call("verify", self.model(), "--device", "reference").stdout
        )


class SavedOperations(CommandTest):
    def test_attributes_and_sizes_that_are_expressions_survive_saving(self):
        random = np.random.default_rng(0)
        graph = """windows (float[batch, 4, height, 9] x) => (float[batch, 8, ?, ?] y) {
            y = Conv <strides = [2, 1], dilations = [1, 2], pads = [1, 0, 2, 1]> (x, w) }"""
        model = self.model(with_weights(graph, w=floats(random.normal(size=(8, 4, 3, 3)))))
        # No f32 sum is this close, so the convolution counts as wrong.
        self.on_device(
            "verify", model, "--dim", "height=11", "--tolerance", "1e-12", "--save", "saved", status=1
        )
        dims = onnx.load(self.folder / "saved/model.onnx").graph.input[0].type.tensor_type.shape.dim
        self.assertEqual([dim.dim_param or dim.dim_value for dim in dims], ["batch", 4, 11, 9])
        self.call("check", "saved", "--device", "reference", "--rtol", "0", "--atol", "0")
