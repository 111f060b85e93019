"""`backplane profile`: its report and its trace. No test here compares times with a limit."""

import os
import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from command_test import CommandTest, parse, strict_json
from hostile_names import HOSTILE_NAMES, hostile_model
from whole_conformance import SIM

RUNS = 3
BRIEFLY = "--runs", str(RUNS), "--no-measure"
PRODUCT = """
product (float[64, 96] x, float[96, 80] w) => (float[64, 80] y) {
    [product] p = MatMul (x, w)
    [activation] y = Relu (p)
}"""


class ProfileTest(CommandTest):
    def trace(self, *words):
        self.call("profile", *words, *BRIEFLY, "--trace", "trace.json")
        return strict_json((self.folder / "trace.json").read_text("ascii"))["traceEvents"]

    def slices_by_device(self, events):
        names = {event["pid"]: event["args"]["name"] for event in events if event["name"] == "process_name"}
        slices = defaultdict(list)
        for event in events:
            if event["ph"] == "X":
                slices[names[event["pid"]]].append(event)
        return slices


class Report(ProfileTest):
    def test_a_fused_kernel_has_its_nodes_its_work_and_its_rates(self):
        report = self.report("profile", self.model(PRODUCT), *BRIEFLY)
        (fused,) = (each for each in report["operations"] if "activation" in each["nodes"])
        self.assertEqual((fused["nodes"], fused["device"]), (["product", "activation"], "cpu:0"))
        self.assertEqual((report["runs"], fused["calls"]), (RUNS, RUNS))
        self.assertEqual(fused["flops"], RUNS * 2 * 64 * 96 * 80)
        zero_of_relu = 1
        self.assertEqual(fused["moved_bytes"], RUNS * 4 * (64 * 96 + 96 * 80 + 64 * 80 + zero_of_relu))
        self.assertAlmostEqual(fused["gflops"] * fused["total_ms"] * 1e6 / fused["flops"], 1)
        self.assertAlmostEqual(sum(each["share"] for each in report["operations"]), 1)
        self.assertLessEqual(sum(each["total_ms"] for each in report["operations"]), report["run_ms"])

    def test_a_roof_is_measured_or_unknown_with_the_reason(self):
        report = self.report("profile", self.model(PRODUCT), *BRIEFLY)
        self.assertIsNone(report["operations"][0].get("of_roof"))
        self.assertIn("--measure", report["devices"][0]["unknown"]["roof"])
        report = self.report("profile", self.model(PRODUCT), "--runs", "3")
        roof, first = report["devices"][0]["roof"], report["operations"][0]
        expected = max(first["gflops"] / roof["gflops"], first["gb_per_s"] / roof["gb_per_s"])
        self.assertAlmostEqual(first["of_roof"], expected)

    def test_compiling_is_listed_and_the_cache_spares_it(self):
        def kinds():
            return {step["kind"] for step in self.report("profile", self.model(), *BRIEFLY)["compile"]}

        self.assertEqual(kinds(), {"import", "pass", "cache", "compile"})
        self.assertNotIn("compile", kinds())

    def test_the_text_has_the_table_and_says_what_is_unknown(self):
        self.environment["BACKPLANE_SYSFS"] = str(self.folder)
        text = self.call("profile", self.layer_case(), *BRIEFLY).stdout
        self.assertRegex(text, r"PER RUN +SHARE +GFLOP/S +GB/S +OF ROOF +DEVICE +OPERATION +NODES")
        self.assertRegex(text, r"100.0% .* unknown +cpu:0 .*product, bias, activation")
        self.assertRegex(text, r"energy +unknown: .*no RAPL counters")
        self.assertRegex(text, r"Peak memory of the process: \d")

    def test_copies_between_devices_are_counted(self):
        graph = """m (float[100] a) => (float[100] y) {
            [square] s = Mul (a, a)  [wave] w = Sin (s)  [sum] y = Add (w, w) }"""
        report = self.report("profile", self.model(graph), "--plugin-path", SIM, "--device", "sim", *BRIEFLY)
        placed = {node: each["device"] for each in report["operations"] for node in each["nodes"]}
        self.assertEqual(placed, {"square": "sim:0", "wave": "cpu:0", "sum": "sim:0"})
        self.assertEqual([each for each in report["operations"] if "flops" in each], [])
        moved = sum(copy.get("moved_bytes", 0) for copy in report["copies"])
        self.assertEqual(moved, RUNS * 4 * 400)

    def test_the_host_times_a_plugin_that_has_no_profiler(self):
        plugin = Path(os.environ["TEST_BUILD_FOLDER"], "plugins/c_example")
        model = self.model("m (float[9] a, float[9] b) => (float[9] y) { [sum] y = Add (a, b) }")
        report = self.report("profile", model, "--plugin-path", plugin, "--device", "c_example", *BRIEFLY)
        (whole,), (device,) = report["operations"], report["devices"]
        self.assertEqual((whole["nodes"], whole["calls"], device["timed_by_host"]), (["sum"], RUNS, True))

    def test_a_file_that_cannot_be_written_is_refused_first_and_nothing_is_lost(self):
        model = self.model()
        before = model.read_bytes()
        self.assert_error(["profile", model, "--trace", "absent/trace.json"], "absent/trace.json")
        self.assert_error(["profile", model, "--html", model], "would be overwritten")
        self.assert_error(["profile", model, "--html", "x", "--trace", "./x"], "the same file")
        self.assertEqual(model.read_bytes(), before)
        kept = self.write("kept.json", b"kept")
        self.assert_error(["profile", self.write("bad.onnx", b"\xff" * 9), "--trace", kept], "bad.onnx")
        self.assertEqual(kept.read_bytes(), b"kept")


class Trace(ProfileTest):
    def assert_nested(self, slices):
        """Perfetto drops a slice that overlaps another in part. Times have three decimals."""
        ends = []
        for each in sorted(slices, key=lambda each: (each["ts"], -each["dur"])):
            ends = [end for end in ends if end > each["ts"] + 1e-4]
            ends.append(each["ts"] + each["dur"])
            self.assertLessEqual(ends[-1], min(ends) + 1e-4, each)

    def check_timeline(self, device, *words):
        events = self.trace(self.model(PRODUCT), "--device", device, "--no-fallback", "--no-cache", *words)
        slices = self.slices_by_device(events)
        self.assertLessEqual({"import", "pass", "compile", "run"}, {each["cat"] for each in slices["host"]})
        runs = [each for each in slices["host"] if each["cat"] == "run"]
        products = [each for each in slices[device] if "activation" in each["args"].get("nodes", [])]
        self.assertGreater(len(runs), RUNS)
        self.assertEqual(len(products), len(runs))
        for run, product in zip(runs, products, strict=True):
            self.assertLessEqual(run["ts"], product["ts"] + product["dur"] / 2)
            self.assertLessEqual(product["ts"] + product["dur"] / 2, run["ts"] + run["dur"])
        for thread in {each["tid"] for each in events}:
            self.assert_nested([each for each in events if each["ph"] == "X" and each["tid"] == thread])
        self.assertIn("memory_bytes", {each["name"] for each in events if each["ph"] == "C"})
        return slices

    def test_cpu_and_reference(self):
        self.check_timeline("cpu:0")
        self.check_timeline("cpu:0", "--isolate")
        self.check_timeline("reference:0")

    def check_timeline_with_copies(self, device):
        self.assertIn("copy", {each["cat"] for each in self.check_timeline(device)["host"]})

    def test_vulkan(self):
        self.use_lavapipe()
        self.check_timeline("vulkan:0")

    def test_cuda_and_hip(self):
        for plugin in "cuda", "hip":
            self.use_gpu_stand_in(plugin)
            self.check_timeline_with_copies(f"{plugin}:0")

    def test_level_zero(self):
        self.use_level_zero()
        self.check_timeline_with_copies("level_zero:0")

    def test_tpu(self):
        self.use_xla()
        self.check_timeline("tpu:0")
        steps = self.report("profile", self.model(), "--device", "tpu", "--no-cache", *BRIEFLY)["compile"]
        self.assertIn("tpu:0", {step["device"] for step in steps})
        self.assertAlmostEqual(sum(step["share"] for step in steps if step["device"] == "host"), 1)


class Names(ProfileTest):
    def test_they_come_back_whole_from_the_report_and_the_trace(self):
        model = self.model(hostile_model())
        report = self.report("profile", model, *BRIEFLY)
        self.assertEqual({node for each in report["operations"] for node in each["nodes"]}, {*HOSTILE_NAMES})
        slices = self.slices_by_device(self.trace(model))["cpu:0"]
        self.assertEqual({node for each in slices for node in each["args"]["nodes"]}, {*HOSTILE_NAMES})

    def test_bytes_that_are_no_utf8_are_replaced(self):
        data = parse(PRODUCT).SerializeToString().replace(b"activation", b"activ\xff\xfeion")
        model = self.write("model.onnx", data)
        self.assertIn("activ", self.call("profile", model, *BRIEFLY, "--html", "page.html").stdout)
        self.assertIn("activ\ufffd", str(self.report("profile", model, *BRIEFLY)))
        self.assertIn("activ\ufffd", str(self.trace(model)))

    def test_they_cannot_steer_the_terminal(self):
        for command in ["profile", *BRIEFLY], ["explain"]:
            text = self.call(*command, self.model(hostile_model())).stdout
            self.assertNotRegex(text, "[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]")
            self.assertNotRegex(text, "(?m)^#error")

    def test_they_stay_inside_the_strings_of_a_drawing(self):
        text = self.call("explain", self.model(hostile_model()), "--dot").stdout
        self.assertIn("injected", text)
        self.assertNotIn("injected", re.sub(r'"(?:[^"\\]|\\.)*"', "", text))

    def check_generated_code(self, device):
        x = np.ones((4, 4), np.float32)
        expected = np.linalg.matrix_power(x, len(HOSTILE_NAMES) + 1)
        case = self.case("names", hostile_model(), ([x], [expected]))
        self.call("check", case, "--device", device, "--no-fallback", "--no-cache")

    def test_they_do_not_change_generated_code(self):
        self.use_lavapipe()
        self.use_gpu_stand_in("cuda")
        for device in "cpu", "vulkan", "cuda":
            self.check_generated_code(device)

    def test_they_do_not_change_opencl(self):
        self.use_level_zero()
        self.check_generated_code("level_zero")

    def test_they_do_not_change_stablehlo(self):
        self.use_xla()
        self.check_generated_code("tpu")
