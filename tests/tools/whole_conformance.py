"""All of `backplane conform` on the project's own devices. ctest runs each test on its own."""

import os
import subprocess

from command_test import COMMAND, CommandTest, strict_json

SIM = f"{os.environ['TEST_BUILD_FOLDER']}/tests/stand_ins/sim"
GROUPS = "memory", "queues", "threads", "lifecycle", "serialization", "claims", "profiler", "graphs/*/f32"
PATTERNS = *GROUPS, *(f"operations/*/{element}" for element in ("f32", "i32", "i64", "bool"))
# XLA and PoCL compile slowly, so only `tools/test --full` tries every type on them.
SAMPLE = [] if os.environ.get("TEST_ALL_CASES") else [f"--filter={pattern}" for pattern in PATTERNS]


class Devices(CommandTest):
    def conform(self, *words):
        result = subprocess.run(
            [COMMAND, "conform", *words, "--json"], env=self.environment, stdout=subprocess.PIPE, text=True
        )
        self.assert_validation_is_silent(result.stdout)
        report = strict_json(result.stdout)
        wrong = [
            f"{one['message']}\n  {one['replay']}" for one in report["checks"] if one["result"] == "wrong"
        ]
        self.assertEqual((result.returncode, report["wrong"]), (0, 0), "\n".join(["", *wrong]))
        return report

    def assert_complete(self, report):
        for element in "f32", "i32", "i64", "bool":
            self.assertIs(report["every_primitive"][element], True, element)

    def assert_sim_was_checked(self, report):
        self.assertLessEqual({"add", "mul", "broadcast", "reshape"}, set(report["operations"]["claimed"]))
        passed = {check["name"].split("/")[0] for check in report["checks"] if check["result"] == "passed"}
        self.assertLessEqual(
            {"memory", "queues", "threads", "lifecycle", "serialization", "profiler"}, passed
        )

    def test_reference(self):
        self.assert_complete(self.conform("--device", "reference"))

    def test_cpu(self):
        self.assert_complete(self.conform("--device", "cpu"))

    def conform_on_lavapipe(self, subgroup):
        self.use_lavapipe(subgroup)
        (device,) = (one for one in self.report("devices")["devices"] if one["id"] == "vulkan:0")
        self.assertIn(f"subgroups of {subgroup}", device["capability"]["features"])
        report = self.conform("--device", "vulkan")
        self.assertTrue(all(report["every_primitive"].values()), report["every_primitive"])
        for operation in "dot", "convolution":
            self.conform(
                "--device", "vulkan", "--precision", "fp16", "--filter", f"operations/{operation}/f32"
            )

    def test_vulkan_4(self):
        self.conform_on_lavapipe(4)

    def test_vulkan_8(self):
        self.conform_on_lavapipe(8)

    def test_vulkan_16(self):
        self.conform_on_lavapipe(16)

    def test_bare_vulkan(self):
        self.use_lavapipe(pretending="bare tight")
        self.assertIn("dot", self.conform("--device", "vulkan")["operations"]["claimed"])

    def conform_on_gpu_stand_in(self, plugin, precisions):
        self.use_gpu_stand_in(plugin)
        self.assert_complete(self.conform("--device", plugin))
        for precision in precisions:
            self.conform("--device", plugin, "--precision", precision, "--filter", "operations/dot/f32")

    def test_cuda(self):
        self.conform_on_gpu_stand_in("cuda", ["tf32", "bf16", "fp16"])

    def test_hip(self):
        self.conform_on_gpu_stand_in("hip", ["bf16", "fp16"])

    def test_level_zero(self):
        self.use_level_zero()
        self.assert_complete(self.conform("--device", "level_zero:0", *SAMPLE))

    def test_wasm(self):
        self.use_wasmtime()
        report = self.conform("--device", "wasm")
        self.assertTrue(all(report["every_primitive"].values()), report["every_primitive"])

    def test_tpu(self):
        self.use_xla()
        self.assert_complete(self.conform("--device", "tpu", *SAMPLE))
        for operation in "dot", "convolution":
            self.conform("--device", "tpu", "--precision", "bf16", "--filter", f"operations/{operation}/f32")

    def test_sim(self):
        for index in range(4):
            with self.subTest(index):
                self.assert_sim_was_checked(self.conform("--plugin-path", SIM, "--device", f"sim:{index}"))

    def test_isolated_sim(self):
        self.assert_sim_was_checked(self.conform("--plugin", SIM, "--isolate"))
