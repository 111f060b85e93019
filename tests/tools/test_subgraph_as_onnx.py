"""What a plugin gets when it asks for its subgraph as ONNX.

The `reads_onnx` stand-in hands each model to a service here, which has `onnx.checker` check it and ONNX's
reference implementation run it. Those runs are then repeated by importing the models on `reference`.
"""

import os
import re
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import onnx

from command_test import ROOT, floats, parse
from onnx_evaluator import evaluator
from onnx_service import OnnxService, operators_in
from operation_sweeps import Operations
from random_graph import COMPUTED, RandomGraph
from sweep import SweepTest

BUILD = Path(os.environ["TEST_BUILD_FOLDER"])
NODE_CASES = Path(onnx.__file__).parent / "backend/test/data/node"
DEVICE = "--device", "reads_onnx"
TOLERANCES = {"float64": 1e-6, "float32": 1e-5, "float16": 4e-3, "bfloat16": 3e-2}

NETWORK = """network (float[1, 2, 8, 8] image) => (float[1, 3] scores, float[1, 16] features)
    <float[4, 2, 1, 1] filter = {1, 2, 3, 4, 5, 6, 7, 8}, float[4] bias = {1, 2, 3, 4},
     int64[2] flat = {1, 16}, float[3] shift = {1, 2, 3}> {
    [first] convolved = Conv (image, filter, bias)
    active = Relu (convolved)
    pooled = MaxPool <kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1]> (active)
    smooth = AveragePool <kernel_shape = [2, 2], strides = [2, 2]> (pooled)
    features = Reshape (smooth, flat)
    logits = Gemm (features, weights, shift)
    scores = Softmax (logits)
}"""

BRANCH = """g (bool c, float[n, 3] x) => (float[n, 3] y, float[n, 3] z) {
    y, z = If (c) <then_branch = a () => (float[n, 3] t, float[n, 3] u) { t = Neg (x)  u = Identity (t) },
                   else_branch = b () => (float[n, 3] e, float[n, 3] f) { e = Mul (x, x)  f = Identity (x) }>
}"""

HALVING = """g (float[n] x, float limit) => (float[n] rest) {
    total = ReduceSum <keepdims = 0> (x)
    large = Greater (total, limit)
    rest = Loop ("", large, x) <body = b (int64 i, bool c, float[n] v) => (bool d, float[n] w) {
        half = Constant <value_float = 0.5> ()
        w = Mul (v, half)
        left = ReduceSum <keepdims = 0> (w)
        d = Greater (left, limit)
    }>
}"""

RUNNING_SUMS = """g (float[2] start, float[n, 2] x) => (float[2] total, float[n, 2] sums) {
    total, sums = Scan <num_scan_inputs = 1, body = b (float[2] s, float[2] row) => (float[2] t, float[2] u) {
        t = Add (s, row)
        u = Identity (t)
    }> (start, x)
}"""


def doublings(count):
    return onnx.parser.parse_model(f"""<ir_version: 10, opset_import: ["" : 21, "com.example" : 1]>
        g (float[n] x) => (float[4, n] y) {{ y = com.example.Doublings <count = {count}> (x) }}""")


class SubgraphAsOnnx(SweepTest):
    def setUp(self):
        super().setUp()
        self.folder.mkdir(parents=True, exist_ok=True)
        socket = Path(self.enterContext(tempfile.TemporaryDirectory())) / "socket"
        self.service = self.enterContext(OnnxService(socket, evaluator))
        self.environment["READS_ONNX_SOCKET"] = str(socket)
        self.environment["BACKPLANE_PLUGIN_PATH"] = str(BUILD / "tests/stand_ins/reads_onnx")

    def models(self):
        return [compiled.model for compiled in self.service.compiled.values()]

    def assert_passes(self, *words, devices="reads_onnx"):
        """`words` are cases, and then tolerances."""
        self.service.compiled.clear()
        self.call("check", *words, "--device", devices, "--no-fallback")
        self.checked += 1
        for number, compiled in enumerate(self.service.compiled.values()):
            if compiled.data_sets:
                self.case(f"written_{self.checked}/model_{number}", compiled.model, *compiled.data_sets)
        tolerances = [word for word in words if str(word).startswith("--")]
        self.call("check", f"written_{self.checked}", "--device", "reference", *tolerances)

    def placements(self, model, *words):
        return {
            node["name"]: node for node in self.report("explain", self.model(model), *DEVICE, *words)["nodes"]
        }

    def answered_case(self, sweep, name):
        """The expected values are those of `reference`."""
        model = self.model(sweep.model())
        inputs = [f"--input={port}={self.pb(f'{port}.pb', array)}" for port, array in sweep.inputs.items()]
        self.call("run", model, *inputs, "--device=reference", "--output=out", "--format=pb")
        outputs = [
            onnx.numpy_helper.to_array(onnx.load_tensor(self.folder / f"out/{y}.pb")) for y in sweep.outputs
        ]
        return self.case(name, sweep.model(), (sweep.inputs.values(), outputs))

    def test_every_operation_keeps_its_meaning_at_the_edges_of_every_type(self):
        used = {"constant", "branch", "loop"}
        for dtype in COMPUTED:
            with self.subTest(dtype.name):
                sweeps = [Operations(dtype, symbolic) for symbolic in (False, True)]
                cases = [self.answered_case(sweep, f"{dtype}_{sweep.symbolic}") for sweep in sweeps]
                used |= sweeps[0].used
                tolerance = TOLERANCES.get(dtype.name, 0)
                self.assert_passes(*cases, f"--rtol={tolerance}", f"--atol={tolerance}")
        documented = re.findall(r"^\| `(\w+)` \|", (ROOT / "docs/operations.md").read_text(), re.MULTILINE)
        self.assertEqual(used, set(documented))

    def test_a_plugin_that_is_built_on_it_conforms(self):
        """Only the parts in which the models differ most from the graph, because the whole suite is slow."""
        parts = (
            "cast/f*",
            "div/i*",
            "shift*/i32",
            "s[co]*/f16",
            "reduce/*16",
            "gather/f32",
            "branch/*32",
            "loop/*32",
        )
        report = self.report("conform", *DEVICE, *(f"--filter=operations/{part}" for part in parts))
        self.assertEqual(report["passed"], len(report["checks"]))

    def test_random_graphs_give_numpys_answers(self):
        for seed in range(80):
            graph = RandomGraph(seed)
            self.case(f"cases/seed_{seed}", graph.model(), *graph.data_sets())
        # `reference` takes the bitcasts that decode 8-bit floats.
        self.assert_passes("cases", "--rtol=1e-5", devices="reads_onnx,reference")

    def test_cases_that_other_runtimes_got_wrong_pass(self):
        self.assert_passes(BUILD / "tests/cases", devices="reads_onnx,reference")

    def test_a_selection_of_onnxs_cases_passes(self):
        families = (
            "gather scatter top_k if loop11 scan9 resize_up lstm gru convtranspose unique nonzero einsum"
        )
        cases = [case for family in families.split() for case in NODE_CASES.glob(f"test_{family}*")]
        self.assert_passes(*(case for case in cases if not case.name.endswith(("_seq", "_opt"))))

    def test_a_branch_is_an_if(self):
        x = floats([[1, -2, 3], [-4, 5, -6]])
        data_sets = ([np.array(True), x], [-x, -x]), ([np.array(False), x], [x * x, x])
        self.assert_passes(self.case("branch", BRANCH, *data_sets))
        self.assertIn("If", operators_in(*self.models()))

    def test_a_loop_may_stop_early_or_never_start(self):
        x = floats([8, 24])
        trips = {2: 4, 10: 2, 40: 0}
        data_sets = [([x, floats(limit)], [x / 2**count]) for limit, count in trips.items()]
        self.assert_passes(self.case("loop", HALVING, *data_sets))
        self.assertIn("Loop", operators_in(*self.models()))

    def test_a_loop_stacks_any_number_of_rows(self):
        start, rows = floats([1, 2]), [self.normal(count, 2) for count in (3, 0)]
        data_sets = [([start, x], [start + x.sum(0), start + x.cumsum(0)]) for x in rows]
        self.assert_passes(self.case("sums", RUNNING_SUMS, *data_sets))
        self.assertIn("Loop", operators_in(*self.models()))

    def test_the_rows_of_iterations_that_did_not_run_are_zero(self):
        x = floats([1, -3, 5])
        for count in 0, 2, 4:
            y = floats([x * 2**row * (row < count) for row in range(4)])
            self.assert_passes(self.case(f"doublings_{count}", doublings(count), ([x], [y])))
            self.assertIn("Loop", operators_in(*self.models()))

    def test_a_listed_custom_operator_stays_in_its_domain(self):
        self.service.known |= {"com.example.Doublings", "com.example.Swish"}
        self.service.engine = lambda model: None
        swish = "g (float[n] x) => (float[n] y) { s = Sigmoid (x)  y = Mul (x, s) }"
        for given, name, attributes in (doublings(2), "Doublings", {"count": 2}), (swish, "Swish", {}):
            self.service.compiled.clear()
            self.placements(given)
            (model,) = self.models()
            self.assertEqual(operators_in(model), [f"com.example.{name}"])
            self.assertEqual({entry.name: entry.i for entry in model.graph.node[0].attribute}, attributes)

    def test_a_network_comes_back_in_its_own_operators_and_names(self):
        expected = ["Conv", "Relu", "MaxPool", "AveragePool", "Reshape", "MatMul", "Add", "Softmax"]
        self.service.known = set(expected)
        model = parse(NETWORK)
        model.graph.initializer.append(onnx.numpy_helper.from_array(self.normal(16, 3), "weights"))
        self.call("run", self.model(model), *DEVICE, "--no-fallback")
        (model,) = self.models()
        self.assertEqual(operators_in(model), expected)
        self.assertEqual([(opset.domain, opset.version) for opset in model.opset_import], [("", 21)])
        self.assertEqual([port.name for port in model.graph.input], ["image"])
        self.assertEqual([port.name for port in model.graph.output], ["features", "scores"])
        self.assertEqual(
            (model.graph.node[0].name, model.graph.node[0].input), ("first", ["image", "filter", "bias"])
        )
        shapes = {tensor.name: tensor.dims for tensor in model.graph.initializer}
        self.assertEqual(shapes[model.graph.node[expected.index("Add")].input[1]], [3])

    def test_common_indexing_is_one_operator(self):
        for op, signature in [
            ("Gather", "(float[9, 4] x, int64[n, 3] i) => (float[n, 3, 4] y)"),
            ("GatherElements", "(float[9, 4] x, int64[n, 4] i) => (float[n, 4] y)"),
        ]:
            self.service.compiled.clear()
            self.placements(f"g {signature} {{ y = {op} (x, i) }}")
            self.assertEqual(operators_in(*self.models()), [op])

    def test_a_harmless_constant_needs_no_guard(self):
        self.placements("g (int32[n] x) => (int32[n] y) <int32 three = {3}> { y = Div (x, three) }")
        self.assertEqual(operators_in(*self.models()), ["Div"])

    def test_a_symbol_that_no_input_shows_is_an_input(self):
        self.service.known.remove("Concat")
        x = floats([1, 2, 3])
        graph = """g (float[n] x) => (float[n] y) <int64[1] first = {0}> {
            twice = Concat <axis = 0> (x, x)
            negated = Neg (twice)
            length = Shape (x)
            y = Slice (negated, first, length)
        }"""
        self.assert_passes(self.case("halves", graph, ([x], [-x])), devices="reads_onnx,reference")
        (model,) = self.models()
        ports = [(port.name, onnx.helper.printable_type(port.type)) for port in model.graph.input]
        self.assertEqual(ports, [("twice", "FLOAT, 2*n"), ("n", "INT64, scalar")])

    def test_a_composite_whose_operator_is_not_listed_comes_in_pieces(self):
        self.service.known.remove("Softmax")
        self.assert_passes(NODE_CASES / "test_softmax_axis_1")
        pieces = ["ReduceMax", "Sub", "Exp", "ReduceSum", "Div", "Mul"]
        self.assertEqual(Counter(operators_in(*self.models())), Counter(pieces))

    def test_declined_nodes_say_why(self):
        self.service.known.remove("Tanh")
        model = parse("""g (float[4] x) => (float[4] a, int32[4] b, float[4] c) <int64 axis = {0}> {
            [unlisted] a = Tanh (x)
            [bits] b = BitCast <to = 6> (x)
            [products] c = CumProd (x, axis)
        }""")
        model.opset_import[0].version = 26
        nodes = self.placements(model)
        self.assertIn("lacks the ONNX operator Tanh", nodes["unlisted"]["reason"])
        self.assertIn("opset 21 has no bitcast from f32 to i32", nodes["bits"]["reason"])
        self.assertIn("opset 21 has no scan by mul", nodes["products"]["reason"])

    def test_more_than_2_gib_of_weights_is_an_error(self):
        model = parse("g (uint8[1] x) => (uint8[2147483648] y) { y = Add (x, w) }")
        weight = model.graph.initializer.add(name="w", data_type=onnx.TensorProto.UINT8, dims=[2**31])
        weight.data_location = onnx.TensorProto.EXTERNAL
        weight.external_data.add(key="location", value="weights")
        os.truncate(self.write("weights", b""), 2**31)
        self.assert_error(["explain", self.model(model), *DEVICE], "cannot be written as ONNX", "2 GiB")
