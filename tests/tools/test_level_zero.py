"""The `level_zero` plugin behind the real loader, on a stand-in driver. No GPU runs anything here."""

import numpy as np
from onnx.reference import ReferenceEvaluator

from command_test import strict_json
from gpu_models import transformer_and_friends, unpack_graph_networks
from resnet import resnet18
from sweep import Sweep, SweepTest

ALONE = "--device", "level_zero", "--no-fallback"


class LevelZero(SweepTest):
    def setUp(self):
        super().setUp()
        self.use_level_zero()

    def devices(self):
        return [one for one in self.report("devices")["devices"] if one["id"].startswith("level_zero")]

    def test_a_gpu_is_described_and_never_chosen_as_a_stand_in(self):
        gpu, _ = self.devices()
        self.assertEqual((gpu["type"], gpu["vendor"], gpu["status"]), ("gpu", "Intel", "available"))
        self.assertEqual(gpu["driver_version"], "9.8.765 (Level Zero 1.3)")
        self.assertEqual(gpu["firmware_version"], "GSC stand-in")
        self.assertEqual((gpu["capability"]["memory_bytes"], gpu["free_memory_bytes"]), (2 << 30, 2 << 30))
        self.assertEqual(gpu["realization"], "stand_in")
        self.assertEqual(self.report("explain", self.model())["nodes"][0]["device"], "cpu:0")
        self.call("check", self.layer_case(), "--device", gpu["pci_address"], "--no-fallback")

    def test_an_npu_is_listed_with_the_reason_why_it_runs_nothing(self):
        for pretending in "", "only_npu":
            self.use_level_zero(pretending)
            npu = self.devices()[-1]
            self.assertEqual((npu["type"], npu["vendor"]), ("npu", "Intel"))
            self.assertNotEqual(npu["status"], "available")
            self.assertIn("takes no kernels", npu["status_reason"])
            self.assertTrue(npu["driver_version"])
            self.assert_error(["run", self.model(), "--device", npu["id"]], "takes no kernels")

    def test_what_is_missing_is_a_reason(self):
        for variable, cause in (
            ("BACKPLANE_OCLOC", "BACKPLANE_OCLOC names a library that cannot be loaded"),
            ("ZE_ENABLE_ALT_DRIVERS", "found no driver with a device"),
            ("BACKPLANE_LEVEL_ZERO_LOADER", "BACKPLANE_LEVEL_ZERO_LOADER names a library"),
        ):
            self.environment[variable] = str(self.folder / "absent")
            self.assert_error(["run", self.model(), "--device", "level_zero"], cause)

    def test_without_a_compiler_the_npu_is_still_listed(self):
        self.environment["BACKPLANE_OCLOC"] = str(self.folder / "absent")
        gpu, npu = self.devices()
        self.assertIn("BACKPLANE_OCLOC", gpu["status_reason"])
        self.assertIn("takes no kernels", npu["status_reason"])

    def test_the_gpu_works_without_sysman(self):
        self.use_level_zero("no_sysman")
        gpu, _ = self.devices()
        self.assertFalse(gpu.get("firmware_version"))
        self.assertIsNone(gpu.get("free_memory_bytes"))
        self.call("check", self.layer_case(), *ALONE)

    def test_the_kernels_of_a_transformer_and_others_are_right(self):
        sweep = transformer_and_friends(self.normal, self.random)
        self.check(sweep, atol=3e-5, ways=[["--device", "level_zero"]])

    def test_resnet18_and_graph_networks_are_right(self):
        model, image = resnet18(size=32), self.normal(1, 3, 32, 32)
        resnet = self.case("resnet", model, ([image], ReferenceEvaluator(model).run(None, {"image": image})))
        networks = unpack_graph_networks(self.folder)
        report = self.report("check", resnet, networks / "GCN", networks / "GAT", *ALONE, "--atol=1e-5")
        self.assertEqual(report["passed"], 3)

    def test_a_gpu_without_fp64_declines_it(self):
        sweep, x = Sweep(), self.normal(5, dtype=np.float64)
        sweep.add(x * x, "Mul", sweep.input(x), x)
        case = self.case_of(sweep, "doubles")
        self.call("check", case, *ALONE)
        self.use_level_zero("no_fp64")
        self.assertEqual(self.report("check", case, *ALONE, status=1)["refused"], 1)
        self.call("check", self.layer_case(), *ALONE)

    def test_native_binaries_come_from_the_cache(self):
        case = self.layer_case()
        self.call("check", case, *ALONE)
        self.use_level_zero("no_compiler")
        self.call("check", case, *ALONE)
        result = self.call("check", case, "--device", "level_zero", "--no-cache", "--json")
        self.assertEqual(strict_json(result.stdout)["passed"], 1)
        self.assertRegex(result.stderr, "moving nodes from level_zero:0 .*the stand-in's compilation failed")

    def test_the_validation_layer_finds_nothing_left_behind(self):
        self.environment["ZEL_ENABLE_BASIC_LEAK_CHECKER"] = "1"
        result = self.call("profile", self.layer_case(), *ALONE, "--runs", "2", "--no-measure")
        self.assertRegex(result.stderr, "zeModuleCreate = [1-9]")
        self.assertNotIn("LEAK", result.stderr)

    def test_a_lost_device_is_told(self):
        self.use_level_zero("lost")
        self.assertIn("the device was lost", self.devices()[0]["status_reason"])
        self.use_level_zero("lost_in_a_launch")
        self.assertIn("the device was lost", self.call("run", self.model(), *ALONE, status=1).stderr)

    def test_a_file_is_compiled_without_a_driver_and_runs_only_on_its_gpu(self):
        self.environment["BACKPLANE_LEVEL_ZERO_LOADER"] = str(self.folder / "absent")
        for target in "0x7357", "0x56a0":
            self.call("compile", self.model(), "--target", f"level_zero:{target}", "-o", f"{target}.bpc")
        self.use_level_zero("no_compiler")
        self.call("run", "0x7357.bpc", "--no-fallback")
        result = self.call("run", "0x56a0.bpc", "--no-fallback", status=1)
        self.assertIn("not for this device", result.stderr)
        self.assert_error(
            ["compile", self.model(), "--target", "level_zero:a b", "-o", "x.bpc"], "such as dg2"
        )
