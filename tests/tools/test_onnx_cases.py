"""Whole models on `cpu`, through the plugin as users load it."""

import os
from pathlib import Path

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

from command_test import DEVICE, ROOT, CommandTest, floats

OWN_CASES = Path(os.environ["TEST_BUILD_FOLDER"]) / "tests/cases"
NODE_CASES = Path(onnx.__file__).parent / "backend/test/data/node"
NOT_PASSED = ROOT / "tests/cases/not_passed.txt"


class OnnxCases(CommandTest):
    def test_cases_that_other_runtimes_got_wrong_pass_on_every_instruction_set_and_level(self):
        (cpu,) = (device for device in self.report("devices")["devices"] if device["id"] == "cpu:0")
        ways = [["--option", f"isa={name}"] for name in cpu["capability"]["features"]]
        self.assertTrue(ways)
        for flags in *ways, ["-O0"], ["-O1"], ["-O3"], ["--aggressive"]:
            with self.subTest(flags):
                report = self.on_device("check", OWN_CASES, *flags)
                self.assertEqual(report["passed"], len(list(OWN_CASES.iterdir())))
        self.assertEqual(self.report("check", OWN_CASES, "--device", "reference")["passed"], report["passed"])

    def test_linear_attention_takes_any_number_of_tokens(self):
        model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["" : 27]>
            recurrence (float[b, t, 12] q, float[b, t, 6] k, float[b, 2, 3, 3] past, float[b, t, 2] gate)
            => (float[b, t, 12] y, float[b, 2, 3, 3] state) {
            y, state = LinearAttention <q_num_heads = 4, kv_num_heads = 2> (q, k, k, past, gate, gate) }""")
        random, data_sets = np.random.default_rng(0), []
        for batch, tokens in (2, 9), (1, 1), (3, 0):
            shapes = {"q": (tokens, 12), "k": (tokens, 6), "past": (2, 3, 3), "gate": (tokens, 2)}
            inputs = {name: floats(random.uniform(-0.5, 0.5, (batch, *shapes[name]))) for name in shapes}
            data_sets.append((inputs.values(), ReferenceEvaluator(model).run(None, inputs)))
        report = self.on_device("check", self.case("recurrence", model, *data_sets), "--atol", "1e-6")
        self.assertEqual(report["passed"], 1)

    def test_placeholder_names_do_not_tie_dimensions_together(self):
        x = floats([[1, -2, 3], [-4, 5, -6]])
        case = self.case(
            "loose", "loose (float[None, None] x) => (float[None, None] y) { y = Neg (x) }", ([x], [-x])
        )
        self.assertEqual(self.on_device("check", case)["passed"], 1)

    def test_every_operator_case_of_onnx_passes_but_those_that_are_listed(self):
        listed = [line.split()[0] for line in NOT_PASSED.read_text().splitlines() if line.startswith("test_")]
        for device in "reference", DEVICE:
            with self.subTest(device):
                report = self.report("check", NODE_CASES, "--device", device, "--no-fallback", status=1)
                others = {
                    case["name"]: case["result"] for case in report["cases"] if case["result"] != "passed"
                }
                self.assertEqual(others, dict.fromkeys(listed, "refused"))
                self.assertEqual(report["passed"], 1765 - len(listed))
