"""Models that are split over the stand-in `sim`, the example NPU and `cpu`."""

import os
from pathlib import Path

import numpy as np
import onnx

from command_test import CommandTest, floats, parse, strict_json

BUILD = Path(os.environ["TEST_BUILD_FOLDER"])
THREE = ["--device", "sim,npu_example,cpu", "--no-fallback", "--precision", "fp16"]
SIZE = 64
MATRIX_BYTES = SIZE * SIZE * 4

# `sim` has only sums and products of elements, and the NPU has no square root.
CHAIN = f"""g (float[n, {SIZE}] x, float[{SIZE}, {SIZE}] w) => (float[n, {SIZE}] y) {{
    [square] squares = Mul (x, x)
    [product] products = MatMul (squares, w)
    [root] y = Sqrt (products)
}}"""


class SeveralDevices(CommandTest):
    def setUp(self):
        super().setUp()
        self.environment["BACKPLANE_PLUGIN_PATH"] = f"{BUILD}/tests/stand_ins/sim:{BUILD}/plugins/npu_example"

    def chain_case(self):
        # These numbers are exact in fp16.
        x, w = np.full((8, SIZE), 2, np.float32), np.ones((SIZE, SIZE), np.float32)
        return self.case("chain", CHAIN, ([x, w], [np.full((8, SIZE), 16, np.float32)]))

    def layers_case(self):
        """Six matrix products, each by a permutation."""
        random = np.random.default_rng(0)
        nodes = "\n".join(f"[layer{i}] x{i + 1} = MatMul (x{i}, w{i})" for i in range(6))
        model = parse(f"g (float[1, {SIZE}] x0) => (float[1, {SIZE}] x6) {{ {nodes} }}")
        x = y = floats([range(SIZE)])
        for i in range(6):
            w = random.permutation(np.eye(SIZE, dtype=np.float32))
            model.graph.initializer.append(onnx.numpy_helper.from_array(w, f"w{i}"))
            y = y @ w
        return self.case("layers", model, ([x], [y]))

    def devices_of(self, *words):
        return [node["device"] for node in self.report("explain", *words)["nodes"]]

    def test_explain_lists_the_bytes_that_bench_counts(self):
        case = self.chain_case()
        explanation = self.report("explain", case, "--run", *THREE)
        self.assertEqual(
            [(stage["device"], stage["nodes"]) for stage in explanation["stages"]],
            [("sim:0", ["square"]), ("npu_example:0", ["product"]), ("cpu:0", ["root"])],
        )
        rows = 8 * SIZE * 4
        self.assertEqual(
            [(copy["tensor"], copy["from"], copy["to"], copy["bytes"]) for copy in explanation["copies"]],
            [
                ("x", "host", "sim:0", rows),
                ("squares", "sim:0", "host", rows),
                ("squares", "host", "npu_example:0", rows),
                ("w", "host", "npu_example:0", MATRIX_BYTES),
                ("products", "npu_example:0", "host", rows),
            ],
        )
        report = self.report("bench", case, "--runs", "3", *THREE)
        self.assertEqual(report["error"], 0)
        self.assertEqual(
            report["per_run"],
            [
                {"device": "sim:0", "launches": 1, "bytes_to_device": rows, "bytes_from_device": rows},
                {
                    "device": "npu_example:0",
                    "bytes_to_device": rows + MATRIX_BYTES,
                    "bytes_from_device": rows,
                },
                {"device": "cpu:0", "bytes_to_device": 0, "bytes_from_device": 0},
            ],
        )
        text = self.call("bench", case, "--runs", "1", *THREE).stdout
        self.assertRegex(text, r"each run +1 launch, 2.0 KiB copied to sim:0 and 2.0 KiB from it\n")

    def test_the_text_has_sizes_or_formulas(self):
        text = self.call("explain", self.model(CHAIN), "--dim", "n=8", *THREE).stdout
        self.assertRegex(text, r"\n1 +npu_example:0 +product\n")
        self.assertRegex(text, r"\nsquares +sim:0 +host +2.0 KiB +stage 1\n")
        self.assertIn("In each run 24.0 KiB are copied.", text)
        text = self.call("explain", self.model(CHAIN), *THREE).stdout
        self.assertRegex(text, r"\nsquares +sim:0 +host +256\*n bytes")
        self.assertNotIn("STAGE", self.call("explain", self.model(CHAIN), "--device", "cpu").stdout)

    def test_the_body_of_a_loop_is_a_graph_of_its_own(self):
        graph = """g (float[4] x) => (float[4] y) <int64 trips = {100}, bool yes = {1}> {
            [repeat] y = Loop (trips, yes, x)
            <body = b (int64 i, bool c, float[4] v) => (bool d, float[4] r) {
                d = Identity (c)
                [square] s = Mul (v, v)
                [root] r = Sqrt (s)
            }>
        }"""
        report = self.report("explain", self.model(graph), "--device", "sim,cpu", "--run")
        inner = [(copy["from"], copy["to"], copy["bytes"]) for copy in report["copies"] if copy["graph"] == 1]
        self.assertEqual(inner, [("sim:0", "host", 16), ("host", "sim:0", 16)])

    def test_dot_draws_the_copies_and_keeps_names_as_text(self):
        model = parse(CHAIN)
        model.graph.node[1].name = 'a"];\\N&lt;\n\x1b'
        text = self.call("explain", self.model(model), "--dim", "n=8", "--dot", *THREE).stdout
        self.assertRegex(text, r"\Adigraph model \{\n(  .*;\n)+\}\n\Z")
        self.assertIn(r'stage1 [label="stage 1 on npu_example:0\na\"];\\N&amp;lt;\\n\\x1b",', text)
        self.assertIn(
            r'stage0 -> stage1 [label="squares: sim:0 to host, 2.0 KiB\n'
            r'squares: host to npu_example:0, 2.0 KiB"',
            text,
        )
        self.assertIn("stage2 -> outputs0;", text)
        self.assert_error(["explain", "model.onnx", "--dot", "--json"], "excludes", status=2)

    def test_a_flag_a_variable_and_the_settings_file_can_each_cap_a_device(self):
        words = [self.layers_case(), "--device", "npu_example", "--precision", "fp16"]
        self.assertEqual(self.devices_of(*words), ["npu_example:0"] * 6)

        def expect_layers_on_the_npu(count, *flags):
            self.assertEqual(
                self.devices_of(*words, *flags), ["npu_example:0"] * count + ["cpu:0"] * (6 - count)
            )

        # A layer's weights are 0.016 MB.
        self.environment["BACKPLANE_SETTINGS"] = str(
            self.write("s.json", b'{"memory_cap_mb": {"npu_example": 0.02}}')
        )
        expect_layers_on_the_npu(1)
        self.environment["BACKPLANE_MEMORY_CAP_MB"] = "sim=1, npu_example=0.04"
        expect_layers_on_the_npu(2)
        expect_layers_on_the_npu(4, "--memory-cap", "npu_example=0.07")
        expect_layers_on_the_npu(0, "--memory-cap", "npu_example=0")

        result = self.call("check", *words, "--json")
        self.assertEqual(strict_json(result.stdout)["passed"], 1)
        self.assertRegex(
            result.stderr, r"\Awarning: layers: moving nodes from npu_example:0 .*cap of 40000 bytes\)\n\Z"
        )

    def test_a_cap_on_the_processor_is_an_error_when_it_is_exceeded(self):
        words = ["run", self.layers_case() / "model.onnx", "--device", "cpu", "--memory-cap"]
        self.call(*words, "cpu=10")
        self.assert_error([*words, "cpu=0.01"], "memory cap of 10000 bytes")

    def test_a_bad_cap_is_named(self):
        words = ["explain", self.model()]
        for cap, cause in (
            ("sim", "DEVICE=MB"),
            ("sim=-1", "'-1'"),
            ("sim=nan", "'nan'"),
            ("sim=1GB", "'1GB'"),
        ):
            self.assert_error([*words, "--memory-cap", cap], "--memory-cap", cause, status=2)
        self.assert_error([*words, "--memory-cap", "sim=1", "--memory-cap", "sim=2"], "twice", status=2)
        self.assert_error([*words, "--memory-cap", "auto=1"], "needs the name of a device")
        self.assertIn("names 'abacus'", self.call(*words, "--memory-cap", "abacus=1").stderr)
        for flag in "--memory-cap=cpuu=1", "--deny=cpuu":
            self.assertIn("Did you mean 'cpu'", self.call(*words, flag).stderr)
        self.assert_error(
            [*words, "--settings", self.write("s.json", b'{"memory_cap_mb": 5}')], "memory_cap_mb"
        )
        self.environment["BACKPLANE_MEMORY_CAP_MB"] = "512"
        self.assert_error(words, "BACKPLANE_MEMORY_CAP_MB", "DEVICE=MEGABYTES")

    def test_a_failed_compilation_moves_the_nodes_to_the_next_device(self):
        words = [self.chain_case(), "--device", "sim:0,sim:2,cpu", "--option", "broken_compiler=0"]
        for isolation in [], ["--isolate"]:
            with self.subTest(isolation=isolation):
                result = self.call("check", *words, *isolation)
                self.assertRegex(result.stderr, r"\Awarning: .*from sim:0 .*no instruction matches mul\)\n\Z")
                self.assertEqual(self.devices_of(*words, *isolation), ["sim:2", "cpu:0", "cpu:0"])
        self.assert_error(
            [
                "compile",
                "chain/model.onnx",
                "--target",
                "sim",
                "-o",
                "x.bpc",
                "--option",
                "broken_compiler=0",
            ],
            "no instruction matches mul",
        )

    def test_hardware_that_two_plugins_reach_is_listed_once(self):
        # This plugin wraps `sim`, and so gives the same UUIDs.
        search = ["--plugin-path", BUILD / "tests/stand_ins/resized/backplane_newer_plugin.json"]
        twins = [twin["ids"] for twin in self.report("devices", *search)["twins"]]
        self.assertEqual(twins, [[f"newer_plugin:{index}", f"sim:{index}"] for index in range(4)])
        rows = [
            row for row in self.call("devices", *search).stdout.splitlines() if "Simulated accelerator" in row
        ]
        self.assertEqual([row.split("  ")[0] for row in rows], [" = ".join(ids) for ids in twins])
        self.assertEqual(self.report("devices")["twins"], [])
