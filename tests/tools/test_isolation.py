"""Plugins in child processes. The stand-ins crash and hang on purpose; the expected values are NumPy's."""

import json
import os
import re
import signal
import subprocess
import time
import unittest
from pathlib import Path

import numpy as np

from command_test import COMMAND, SANITIZER, CommandTest, floats, parse, strict_json
from random_graph import RandomGraph

BUILD = Path(os.environ["TEST_BUILD_FOLDER"])
STAND_INS = BUILD / "tests/stand_ins"
UNRULY = "--plugin-path", STAND_INS / "isolation/unruly"

SUM = "g (float[n] a, float[n] b) => (float[n] y) { y = Add (a, b) }"
TRIPLE = "g (float[n] x) => (float[n] y) { y = example.Triple (x) }"
DOUBLING = """g (int64 trips, bool twice, float[n] x) => (float[n] y, float[m] grown) {
    z = Loop (trips, "", x) <body = b (int64 i, bool c, float[n] v) => (bool d, float[n] w) {
        d = Identity (c)
        w = Add (v, v)
    }>
    y = If (twice) <then_branch = a () => (float[n] t) { t = Add (z, z) },
                    else_branch = b () => (float[n] e) { e = Mul (z, z) }>
    grown = Loop (trips, "", x) <body = b (int64 j, bool p, float[] u) => (bool q, float[] longer) {
        q = Identity (p)
        longer = Concat <axis = 0> (u, x)
    }>
}"""


def is_running(process):
    """An orphan may stay a zombie, in a container whose first process reaps none."""
    try:
        return "(zombie)" not in Path(f"/proc/{process}/status").read_text()
    except OSError:
        return False


class Listing(CommandTest):
    def devices(self, folder, *words):
        result = self.call("devices", "--json", "--plugin-path", STAND_INS / "isolation" / folder, *words)
        report = strict_json(result.stdout)
        reasons = {each["plugin"]: each["reason"] for each in report["unavailable"]}
        return {device["id"] for device in report["devices"]}, reasons, result.stderr

    def test_drivers_that_crash_or_chatter_do_not_spoil_the_list(self):
        ids, reasons, log = self.devices("crashing")
        self.assertLessEqual({"cpu:0", "reference:0", "chatters:0"}, ids)
        self.assertIn("'crashes_on_load' crashed in load with SIGSEGV", reasons["crashes_on_load"])
        self.assertIn("crashed in discover_devices with SIGABRT", reasons["crashes_in_discovery"])
        self.assertIn("exited with status 7 in discover_devices", reasons["exits_in_discovery"])
        self.assertEqual(log, "Welcome to the driver!\n")

    def test_drivers_that_hang_meet_the_hang_limit(self):
        settings = self.write("settings.json", b'{"hang_limit_seconds": 2}')
        ids, reasons, _ = self.devices("hanging", "--settings", settings)
        self.assertIn("cpu:0", ids)
        self.assertRegex(reasons["hangs_on_load"], "hung in load: .* 2 s")
        self.assertRegex(reasons["hangs_in_discovery"], "hung in discover_devices: .* 2 s")

    def test_plugins_are_probed_at_the_same_time(self):
        os.mkfifo(self.folder / "meeting_place")
        self.assertLessEqual({"meets_first:0", "meets_second:0"}, self.devices("meeting")[0])

    def test_children_find_what_the_host_itself_does(self):
        def listing():
            report = self.report(
                "devices", "--plugin-path", STAND_INS / "sim", "--plugin-path", STAND_INS / "faulty"
            )
            for device in report["devices"]:
                device.pop("free_memory_bytes", None)
            return report

        from_children = listing()
        self.environment["BACKPLANE_ISOLATION"] = "none"
        self.assertEqual(from_children, listing())
        self.call("devices", "--plugin-path", STAND_INS / "isolation/crashing", status=-signal.SIGABRT)


class Running(CommandTest):
    def sum_case(self):
        return self.case("sum", SUM, ([floats([1, 2]), floats([30, 40])], [floats([31, 42])]))

    def misbehaving(self, option):
        self.model(SUM)
        inputs = self.npy_input("a", floats([1])) + self.npy_input("b", floats([2]))
        return ["run", "model.onnx", *inputs, *UNRULY, "--device", "unruly", "--option", option]

    def test_random_graphs_give_the_right_answers(self):
        for seed in range(20):
            graph = RandomGraph(seed)
            self.case(f"cases/seed_{seed}", graph.model(), *graph.data_sets())
        for devices in "cpu", "sim:0,cpu", "sim:1,reference", "sim:2,reference":
            with self.subTest(devices):
                way = "--plugin-path", STAND_INS / "sim", "--device", devices, "--no-fallback"
                self.call("check", "cases", *way, "--isolate", "--rtol=1e-5")

    def test_control_flow_gives_the_right_answers(self):
        x = floats([1, -2, 3])
        data_sets = [
            ([np.array(3), np.array(True), x], [x * 16, np.tile(x, 4)]),
            ([np.array(1), np.array(False), x], [x * x * 4, np.tile(x, 2)]),
        ]
        case = self.case("flow", DOUBLING, *data_sets)
        for device in "cpu", "sim:0", "sim:2", "unruly:0", "unruly:1":
            with self.subTest(device):
                self.call(
                    "check",
                    case,
                    "--plugin-path",
                    STAND_INS / "sim",
                    *UNRULY,
                    "--device",
                    device,
                    "--isolate",
                )

    def test_a_plugin_in_c_runs_unchanged(self):
        way = "--plugin-path", BUILD / "plugins/c_example", "--device", "c_example", "--no-fallback"
        self.call("check", self.sum_case(), *way, "--isolate")

    def test_large_weights_and_several_threads(self):
        random = np.random.default_rng(0)
        x, w = (random.integers(-4, 5, shape).astype(np.float32) for shape in [(256, 512), (512, 384)])
        model = parse("g (float[n, 512] x) => (float[n, 384] y) { y = MatMul (x, w) }")
        model.graph.initializer.add(name="w", dims=w.shape, data_type=1, raw_data=w.tobytes())
        case = self.case("product", model, ([x], [x @ w]), ([x[:3]], [x[:3] @ w]))
        self.call("check", case, "--device", "cpu", "--no-fallback", "--isolate", "--threads=3", "--rtol=0")

    def test_nodes_are_placed_as_without_isolation(self):
        words = "explain", self.model(), "--plugin-path", STAND_INS / "sim", "--device", "sim:0"
        nodes = self.report(*words, "--isolate")["nodes"]
        self.assertIn("cpu:0", [node["device"] for node in nodes])
        self.assertEqual(nodes, self.report(*words)["nodes"])

    def test_operators_are_defined_in_a_child(self):
        x = floats([1, 2])
        way = *UNRULY, "--device", "unruly,cpu", "--isolate"
        self.call("check", self.case("triple", TRIPLE, ([x], [x * 3])), *way)
        model = parse(TRIPLE)
        model.opset_import[1].version = 2
        self.assert_error(["explain", self.model(model), *way], "crashed in define_operator with SIGSEGV")

    def test_a_crash_or_a_hang_is_an_error_that_names_the_call(self):
        for option, cause in [
            ("in_compile=crash", "crashed in compile with SIGSEGV"),
            ("in_execute=crash", "crashed in execute with SIGSEGV"),
            ("in_compile=hang", "hung in compile: it was silent for the hang limit of 2 s"),
            ("in_execute=hang", "hung in execute: it was silent for the hang limit of 2 s"),
            ("in_execute=scribble", "gave a malformed answer in execute"),
        ]:
            with self.subTest(option):
                log = self.call(*self.misbehaving(option), "--isolate", "--hang-limit=2", status=1).stderr
                self.assertRegex(log, rf"warning: unruly: about to .*\nerror: .*the plugin 'unruly' {cause}")

    def test_a_crash_while_closing_is_a_warning(self):
        self.environment["STAND_IN_FAULT"] = "crash_in_shutdown"
        way = "--plugin-path", STAND_INS / "flawed", "--device", "flawed", "--isolate"
        log = self.call("check", self.sum_case(), *way).stderr
        self.assertRegex(log, "warning: .*the plugin 'flawed' crashed in shutdown")

    def test_a_hung_child_ends_with_its_parent(self):
        words = COMMAND, *self.misbehaving("in_execute=hang"), "--isolate"
        with subprocess.Popen(words, cwd=self.folder, env=self.environment, stderr=subprocess.PIPE) as parent:
            try:
                child = int(re.search(rb"process (\d+)", parent.stderr.readline())[1])
                self.assertTrue(is_running(child))
            finally:
                parent.kill()
        for _ in range(6000):
            if not is_running(child):
                return
            time.sleep(0.01)
        self.fail("the child still runs")

    @unittest.skipIf(SANITIZER in ("address", "thread"), "the sanitizer reserves terabytes of address space")
    def test_it_works_with_closed_streams_and_small_limits(self):
        script = 'ulimit -v 4000000 -f 100000; exec "$@" <&- 2>&-'
        words = COMMAND, "check", self.layer_case(), "--device", "cpu", "--no-fallback", "--isolate"
        self.call("-c", script, "bash", *words, program="bash")

    def test_a_variable_or_the_settings_file_can_ask_for_it(self):
        for sanitizer in "ASAN", "TSAN", "UBSAN":
            self.environment[f"{sanitizer}_OPTIONS"] = (
                os.getenv(f"{sanitizer}_OPTIONS", "") + " handle_segv=0"
            )
        words = self.misbehaving("in_execute=crash")
        self.call(*words, status=-signal.SIGSEGV)
        words += "--settings", self.write("settings.json", b'{"isolation": "full"}')
        self.call(*words, status=1)
        self.environment["BACKPLANE_ISOLATION"] = "discovery"
        self.call(*words, status=-signal.SIGSEGV)
        self.call(*words, "--isolate", status=1)

    def test_wrong_settings_are_named(self):
        for content, fragment in [
            ({"isolation": "some"}, "none, discovery or full"),
            ({"hang_limit_seconds": 0}, "positive"),
            ({"hang_limit_seconds": "5"}, "must be a number"),
        ]:
            file = self.write("settings.json", json.dumps(content).encode())
            self.assert_error(["devices", "--settings", file], "settings.json", fragment)
        for value in "soon", "5s", "nan", "-1":
            self.environment["BACKPLANE_HANG_LIMIT"] = value
            self.assert_error(["devices"], "BACKPLANE_HANG_LIMIT", value)
