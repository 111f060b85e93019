"""Plugins and hosts of other releases, as tests/stand_ins/resized.c shows them."""

import os
from pathlib import Path

import numpy as np

from command_test import CommandTest, floats

RESIZED = Path(os.environ["TEST_BUILD_FOLDER"]) / "tests/stand_ins/resized"
SUM = "sum (float[n] x, float[n] y) => (float[n] z) { z = Add (x, y) }"


class StructSizes(CommandTest):
    def check(self, case, device, *words):
        report = self.report(
            "check", case, "--plugin-path", RESIZED, "--device", device, "--no-fallback", *words
        )
        self.assertEqual(report["passed"], 1)

    def test_plugins_with_smaller_and_larger_tables_run(self):
        case = self.case("sum", SUM, ([floats([1, 2]), floats([10, 20])], [floats([11, 22])]))
        for device in "oldest_plugin", "older_plugin", "newer_plugin":
            for words in [], ["--isolate"]:
                with self.subTest(device=device, words=words):
                    self.check(case, device, *words)

    def test_their_memory_and_extensions_conform(self):
        groups = {"memory", "queues", "serialization", "profiler"}
        filters = [word for group in groups for word in ("--filter", group)]
        for device in "older_plugin", "newer_plugin":
            with self.subTest(device=device):
                report = self.report("conform", "--plugin-path", RESIZED, "--device", device, *filters)
                passed = [check["name"] for check in report["checks"] if check["result"] == "passed"]
                self.assertEqual({name.partition("/")[0] for name in passed}, groups)

    def test_their_tables_of_operators_are_read(self):
        # The search for the operator reads the smaller table of `older_plugin` too.
        graph = "swish (float[2] x) => (float[2] y) { y = example.Swish (x) }"
        x = floats([1, -2])
        self.check(self.case("swish", graph, ([x], [x / (1 + np.exp(-x))])), "older_plugin,cpu")

    def test_an_sdk_plugin_runs_in_a_host_with_smaller_or_larger_structs(self):
        for device in "older_host", "newer_host":
            with self.subTest(device=device):
                self.check(self.layer_case(), device, "--threads", "2")
