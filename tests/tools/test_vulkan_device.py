"""Finding, opening and sharing work with lavapipe, and with what a stand-in loader makes of it."""

import os
import subprocess
from pathlib import Path

import numpy as np
import onnx

from command_test import COMMAND, ROOT, CommandTest, floats, identity, parse, strict_json

BUILD = Path(os.environ["TEST_BUILD_FOLDER"])
NODE_CASES = Path(onnx.__file__).parent / "backend/test/data/node"
ONLY_VULKAN = "--device", "vulkan", "--no-fallback"


class VulkanTest(CommandTest):
    def setUp(self):
        super().setUp()
        self.use_lavapipe()

    def layers_case(self, size=64):
        """Three products, each by a permutation."""
        random = np.random.default_rng(0)
        nodes = "\n".join(f"[layer{i}] x{i + 1} = MatMul (x{i}, w{i})" for i in range(3))
        model = parse(f"g (float[8, {size}] x0) => (float[8, {size}] x3) {{ {nodes} }}")
        x = y = floats(random.standard_normal((8, size)))
        for i in range(3):
            w = random.permutation(np.eye(size, dtype=np.float32))
            model.graph.initializer.append(onnx.numpy_helper.from_array(w, f"w{i}"))
            y = y @ w
        return self.case("layers", model, ([x], [y]))


class Discovery(VulkanTest):
    def device(self):
        (device,) = (one for one in self.report("devices")["devices"] if one["id"] == "vulkan:0")
        return device

    def test_a_software_renderer_is_marked_and_never_chosen(self):
        device = self.device()
        self.assertEqual((device["realization"], device["status"]), ("software", "available"))
        self.assertRegex(device["uuid"], r"\A[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\Z")
        self.assertIn("Mesa", device["driver_version"])
        self.assertLessEqual(device["free_memory_bytes"], device["capability"]["memory_bytes"])
        self.assertEqual(self.report("explain", self.model())["nodes"][0]["device"], "cpu:0")

    def test_a_discrete_gpu_is_chosen_and_can_be_named_by_its_address(self):
        self.use_lavapipe(pretending="discrete")
        self.assertEqual(self.device()["pci_address"], "0000:2b:00.1")
        for flags in [], ["--device", "0000:2b:00.1"]:
            self.assertEqual(self.report("explain", self.model(), *flags)["nodes"][0]["device"], "vulkan:0")

    def test_what_is_missing_is_a_reason(self):
        for variable, cause in [
            ("BACKPLANE_VULKAN_LOADER", "BACKPLANE_VULKAN_LOADER names a library that cannot be loaded"),
            ("BACKPLANE_SHADERC", "BACKPLANE_SHADERC names a library that cannot be loaded"),
            ("VK_DRIVER_FILES", "Install the Vulkan driver"),
        ]:
            with self.subTest(variable):
                self.environment[variable] = str(self.folder / "absent")
                (entry,) = (one for one in self.report("devices")["unavailable"] if one["plugin"] == "vulkan")
                self.assertIn(cause, entry["reason"])
                self.assert_error(["run", self.model(), "--device", "vulkan"], cause)
                del self.environment[variable]
                self.use_lavapipe()

    def test_an_old_driver_is_listed_with_its_problem(self):
        self.use_lavapipe(pretending="old")
        self.assertEqual(self.device()["status"], "error")
        self.assert_error(["run", self.model(), "--device", "vulkan"], "Vulkan 1.2, and 1.3 is needed")

    def test_a_missing_feature_is_named(self):
        self.use_lavapipe(pretending="bare")
        for element, feature in (
            ("double", "64-bit floats"),
            ("int64", "64-bit integers"),
            ("float16", "16-bit storage"),
            ("int8", "8-bit storage"),
        ):
            model = self.model(identity(element).replace("Identity", "Neg"))
            (node,) = self.report("explain", model, "--device", "vulkan")["nodes"]
            self.assertEqual(node["device"], "cpu:0")
            self.assertIn(f"needs {feature}, which the device lacks", node["reason"])

    def test_options_take_only_their_values(self):
        words = ["explain", self.model(), "--device", "vulkan", "--option"]
        self.assert_error([*words, "indices=16"], "'16', not '32' or '64'")
        self.assert_error([*words, "subnormals=on"], "'on', not 'keep' or 'flush'")
        sizes = [
            self.report(*words, f"subnormals={way}")["kernels"][0]["info"]["code_bytes"]
            for way in ("flush", "keep")
        ]
        self.assertLess(*sizes)


class Running(VulkanTest):
    def test_every_operator_case_of_onnx_passes_but_those_that_no_device_does(self):
        lines = (ROOT / "tests/cases/not_passed.txt").read_text().splitlines()
        listed = [line.split()[0] for line in lines if line.startswith("test_")]
        report = self.report("check", NODE_CASES, *ONLY_VULKAN, status=1)
        others = {case["name"]: case["result"] for case in report["cases"] if case["result"] != "passed"}
        self.assertEqual(others, dict.fromkeys(listed, "refused"))

    def test_cases_that_other_runtimes_got_wrong_pass(self):
        for flags in [], ["-O0"], ["--isolate"]:
            self.call("check", BUILD / "tests/cases", *ONLY_VULKAN, *flags)

    def test_validation_notices_missing_barriers(self):
        self.use_lavapipe(pretending="careless")
        words = [COMMAND, "check", self.layers_case(), *ONLY_VULKAN]
        output = subprocess.run(words, env=self.environment, capture_output=True, text=True).stdout
        self.assertIn("previously written by another vkCmdDispatch", output)
        self.assertRaises(AssertionError, self.assert_validation_is_silent, output)

    def test_a_run_copies_only_its_inputs_and_outputs(self):
        report = self.report("bench", self.layers_case(), "--runs", "3", *ONLY_VULKAN)
        self.assertEqual(report["error"], 0)
        rows = 8 * 64 * 4
        self.assertEqual(
            report["per_run"],
            [{"device": "vulkan:0", "launches": 3, "bytes_to_device": rows, "bytes_from_device": rows}],
        )

    def test_each_dispatch_is_timed_by_the_device(self):
        text = self.call("bench", self.layers_case(), "--runs", "2", "--verbose", *ONLY_VULKAN).stdout
        for layer in range(3):
            self.assertRegex(text, rf"vulkan0\.{layer} .*layer{layer}")

    def test_the_pipeline_cache_is_kept_with_the_kernel(self):
        case = self.layers_case()
        self.use_lavapipe(pretending="needs_cache")
        self.call("check", case, *ONLY_VULKAN, status=1)
        for pretending in "", "needs_cache":
            self.use_lavapipe(pretending=pretending)
            self.call("check", case, *ONLY_VULKAN)

    def test_sizes_beyond_32_bits_name_the_option(self):
        graph = """g (float[n] x) => (float[1] y) <int64[1] flat = {-1}, int64[1] last = {1}> {
            n = Shape (x)
            square = Concat <axis = 0> (n, n)
            copies = Expand (x, square)
            line = Reshape (copies, flat)
            end = Shape (line)
            start = Sub (end, last)
            y = Slice (line, start, end)
        }"""
        x = np.arange(70_000, dtype=np.float32)
        case = self.case("large", graph, ([x], [x[-1:]]))
        self.assertIn("indices=64", self.call("check", case, *ONLY_VULKAN, status=1).stdout)
        self.call("check", case, *ONLY_VULKAN, "--option", "indices=64")


class Sharing(VulkanTest):
    def test_a_model_is_split_over_the_example_npu_vulkan_and_the_processor(self):
        self.environment["BACKPLANE_PLUGIN_PATH"] = str(BUILD / "plugins/npu_example")
        model = parse("""g (float[n, 64] x) => (float[n, 64] y) {
            [first] a = MatMul (x, w)
            [wave] b = Sin (a)
            [sum] c = CumSum (b, axis)
            [second] d = MatMul (c, w)
            [last] y = Atan (d)
        }""")
        random = np.random.default_rng(0)
        x, w = floats(random.standard_normal((40, 64))), floats(random.standard_normal((64, 64)) / 8)
        for name, array in ("w", w), ("axis", np.int64(1)):
            model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(array), name))
        case = self.case("split", model, ([x], [np.arctan(np.sin(x @ w).cumsum(1) @ w)]))
        way = (
            "--device",
            "npu_example,vulkan,cpu",
            "--no-fallback",
            "--precision",
            "fp16",
            "--pin",
            "sum=vulkan",
            "--pin",
            "last=cpu",
        )
        explanation = self.report("explain", case, "--run", *way)
        self.assertEqual(
            [stage["device"] for stage in explanation["stages"]],
            ["npu_example:0", "vulkan:0", "npu_example:0", "cpu:0"],
        )
        report = self.report("bench", case, "--runs", "1", *way)
        self.assertLess(report["error"], 1e-2)
        self.assertEqual(
            sum(copy["bytes"] for copy in explanation["copies"]),
            sum(device["bytes_to_device"] + device["bytes_from_device"] for device in report["per_run"]),
        )

    def test_nodes_move_on_when_the_driver_fails(self):
        case = self.layers_case()
        for pretending, cause in (
            ("no_compiler", "could not compile a shader"),
            ("no_memory", "out of memory"),
        ):
            with self.subTest(pretending):
                self.use_lavapipe(pretending=pretending)
                result = self.call("check", case, "--device", "vulkan", "--json")
                self.assertEqual(strict_json(result.stdout)["passed"], 1)
                self.assertRegex(result.stderr, f"warning: layers: moving nodes from vulkan:0 .*{cause}")
                self.assertIn(cause, self.call("check", case, *ONLY_VULKAN, status=1).stdout)

    def test_a_cap_leaves_the_device_the_weights_that_fit(self):
        case = self.layers_case(size=500)
        way = "--device", "vulkan,cpu", "--memory-cap", "vulkan=3"
        nodes = self.report("explain", case, "--run", *way)["nodes"]
        self.assertEqual([node["device"] for node in nodes], ["vulkan:0", "vulkan:0", "cpu:0"])
        self.call("check", case, *way)
