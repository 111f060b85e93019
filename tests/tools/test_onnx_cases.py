"""Whole models on `cpu`, through the plugin as users load it."""

import os
from pathlib import Path

import onnx

from command_test import CommandTest, floats

OWN_CASES = Path(os.environ["TEST_BUILD_FOLDER"]) / "tests/cases"
NODE_CASES = Path(onnx.__file__).parent / "backend/test/data/node"
LEAST_NODE_CASES_PASSED = 1396


class OnnxCases(CommandTest):
    def test_cases_that_other_runtimes_got_wrong_pass_on_every_instruction_set_and_level(self):
        (cpu,) = (device for device in self.report("devices")["devices"] if device["id"] == "cpu:0")
        ways = [["--option", f"isa={name}"] for name in cpu["capability"]["features"]]
        self.assertTrue(ways)
        for flags in *ways, ["-O0"], ["-O1"], ["-O3"], ["--aggressive"]:
            with self.subTest(flags):
                report = self.on_device("check", OWN_CASES, *flags)
                self.assertEqual(report["passed"], len(list(OWN_CASES.iterdir())))

    def test_placeholder_names_do_not_tie_dimensions_together(self):
        x = floats([[1, -2, 3], [-4, 5, -6]])
        case = self.case(
            "loose", "loose (float[None, None] x) => (float[None, None] y) { y = Neg (x) }", ([x], [-x])
        )
        self.assertEqual(self.on_device("check", case)["passed"], 1)

    def test_no_operator_case_of_onnx_is_wrong(self):
        report = self.on_device("check", NODE_CASES, status=1)
        self.assertEqual([case for case in report["cases"] if case["result"] == "wrong"], [])
        self.assertGreaterEqual(report["passed"], LEAST_NODE_CASES_PASSED)
