"""The unchanged `cuda` and `hip` plugins on stand-ins for their drivers. No GPU runs anything here."""

import shutil

import numpy as np
from onnx.reference import ReferenceEvaluator

from command_test import GPU_LIBRARIES, OPTIONAL_CUDA_LIBRARIES, strict_json
from gpu_models import exact_products, large_products, transformer_and_friends, unpack_graph_networks
from resnet import resnet18
from sweep import Sweep, SweepTest


class OnStandIns(SweepTest):
    def each_plugin(self, pretending=""):
        for plugin in GPU_LIBRARIES:
            self.use_gpu_stand_in(plugin, pretending)
            yield plugin

    def test_models_are_right_with_warps_of_either_size_and_without_pools(self):
        sweep = transformer_and_friends(self.normal, self.random)
        for plugin, pretending in ("cuda", ""), ("hip", ""), ("hip", "wave32 no_pools"):
            self.use_gpu_stand_in(plugin, pretending)
            self.check(sweep, atol=3e-5, ways=[["--device", f"{plugin}:1", "--no-cache"]])

    def test_a_small_resnet_and_graph_networks_are_right(self):
        model, image = resnet18(size=32), self.normal(1, 3, 32, 32)
        resnet = self.case("resnet", model, ([image], ReferenceEvaluator(model).run(None, {"image": image})))
        networks = unpack_graph_networks(self.folder)
        for plugin in self.each_plugin():
            way = "--device", plugin, "--no-fallback", "--atol=1e-5"
            self.assertEqual(
                self.report("check", resnet, networks / "GCN", networks / "GAT", *way)["passed"], 3
            )

    def test_a_stand_in_is_marked_and_never_chosen(self):
        for plugin in self.each_plugin():
            devices = [one for one in self.report("devices")["devices"] if one["id"].startswith(plugin)]
            self.assertEqual([one["realization"] for one in devices], ["stand_in"] * 2)
            self.assertEqual(self.report("explain", self.model())["nodes"][0]["device"], "cpu:0")

    def test_what_is_missing_is_a_reason(self):
        def reason_for(plugin):
            return next(
                one["reason"] for one in self.report("devices")["unavailable"] if one["plugin"] == plugin
            )

        for plugin in self.each_plugin("no_device"):
            self.assertIn("found no GPU", reason_for(plugin))
        for plugin in self.each_plugin():
            for variable in reversed(GPU_LIBRARIES[plugin]):
                self.environment[variable] = str(self.folder / "absent")
                self.assertIn(f"{variable} names a library that cannot be loaded", reason_for(plugin))

    def first_cuda_device(self):
        return next(one for one in self.report("devices")["devices"] if one["id"] == "cuda:0")

    def test_nvml_adds_to_what_the_driver_tells(self):
        self.use_gpu_stand_in("cuda")
        device = self.first_cuda_device()
        self.assertEqual(device["firmware_version"], "stand-in firmware")
        self.assertEqual(device["free_memory_bytes"], 8 << 30)
        self.assertEqual(device["capability"]["power"]["tdp_watts"], 2.5)

    def test_it_does_without_cublas_and_nvml_and_says_so(self):
        self.use_gpu_stand_in("cuda")
        self.environment |= dict.fromkeys(OPTIONAL_CUDA_LIBRARIES, str(self.folder / "absent"))
        device = self.first_cuda_device()
        self.assertIsNone(device.get("free_memory_bytes"))
        self.assertRegex(
            " ".join(device["capability"]["features"]), r"no cuBLASLt \(.*absent.* no NVML \(.*absent"
        )

    def test_the_instances_of_one_gpu_are_devices_of_their_own(self):
        self.use_gpu_stand_in("cuda", "mig")
        device = self.first_cuda_device()
        self.assertFalse(device.get("pci_address"))
        self.assertEqual(device["free_memory_bytes"], 8 << 30)
        self.assertIsNone(device["capability"]["power"].get("tdp_watts"))
        self.call("check", self.layer_case(), "--device", device["uuid"], "--no-fallback")

    def test_resident_tensors_are_not_copied(self):
        self.use_gpu_stand_in("cuda")
        report = self.report("bench", self.layer_case(), "--runs", "3", "--device", "cuda", "--resident")
        self.assertEqual(report["error"], 0)
        (work,) = report["per_run"]
        self.assertEqual((work["launches"], work["bytes_to_device"], work["bytes_from_device"]), (1, 0, 0))

    def test_replayed_graphs_give_the_same_answers(self):
        case = self.case_of(transformer_and_friends(self.normal, self.random), "models")
        for plugin in self.each_plugin():
            report = self.report("bench", case, "--runs", "3", "--device", plugin, "--no-fallback")
            self.assertLess(report["error"], 1e-5)
            self.assertGreater(report["per_run"][0]["launches"], 10)

    def test_failures_move_nodes_or_are_told(self):
        case = self.layer_case()
        for pretending, cause in ("no_compiler", "gave no code"), ("no_memory", "out of memory"):
            for plugin in self.each_plugin(pretending):
                result = self.call("check", case, "--device", plugin, "--no-cache", "--json")
                self.assertEqual(strict_json(result.stdout)["passed"], 1)
                self.assertRegex(result.stderr, f"moving nodes from {plugin}:0 .*{cause}")
        for plugin in self.each_plugin("lost"):
            self.assert_error(["run", self.model(), "--device", plugin], "the stand-in reports a failure")

    def test_a_failed_launch_is_an_error(self):
        for plugin in self.each_plugin("no_launches"):
            self.assertIn(
                "could not launch a kernel",
                self.call("run", self.model(), "--device", plugin, status=1).stderr,
            )

    def test_a_file_is_compiled_without_a_driver_and_runs_only_on_its_architecture(self):
        self.use_gpu_stand_in("cuda")
        self.environment["BACKPLANE_CUDA_DRIVER"] = str(self.folder / "absent")
        for target, flags in ("sm_80", []), ("sm_90", ["--isolate"]):
            self.call("compile", self.model(), "--target", f"cuda:{target}", "-o", f"{target}.bpc", *flags)
        self.use_gpu_stand_in("cuda", "no_compiler")
        self.call("run", "sm_90.bpc", "--no-fallback")
        self.assertIn(
            "compiled for cuda:sm_80: this device is sm_90", self.call("run", "sm_80.bpc", status=1).stderr
        )
        self.assert_error(
            ["compile", self.model(), "--target", "cuda:hopper", "-o", "x.bpc"], "such as sm_90"
        )

    def test_a_file_has_the_kernels_that_follow_a_size_computed_from_data(self):
        case = unpack_graph_networks(self.folder) / "GCN"
        self.use_gpu_stand_in("hip")
        result = self.call("compile", case / "model.onnx", "--target", "hip:gfx90a", "-o", "gcn.bpc")
        self.assertEqual(result.stderr, "")
        for degenerate in sorted(case.glob("test_data_set_*"))[1:]:
            shutil.rmtree(degenerate)
        self.swap_model(case, "gcn.bpc")
        self.use_gpu_stand_in("hip", "no_compiler")
        self.assertEqual(
            self.report("check", case, "--no-fallback", "--no-cache", "--atol=1e-5")["passed"], 1
        )


class Products(SweepTest):
    def test_matrix_units_are_right_and_need_the_precision_option(self):
        sweep = exact_products(self.random)
        model = self.model(sweep.model())
        for plugin, pretending, precisions in (
            ("cuda", "", ["tf32", "bf16", "fp16"]),
            ("hip", "", ["bf16", "fp16"]),
            ("hip", "wave32", ["bf16", "fp16"]),
        ):
            self.use_gpu_stand_in(plugin, pretending)
            for precision in precisions:
                way = ["--device", plugin, "--precision", precision]
                self.check(sweep, ways=[way])
                self.assertIn(
                    f"product in {precision} on matrix units", self.call("explain", model, *way).stdout
                )
            self.assertNotIn("matrix units", self.call("explain", model, "--device", plugin).stdout)

    def test_matrix_units_round_to_the_nearest(self):
        for plugin, precision, bits in ("cuda", "tf32", 10), ("cuda", "bf16", 7), ("hip", "bf16", 7):
            sweep = Sweep()
            x = np.full((8, 8), 1 + 0.75 * 2.0**-bits, np.float32)
            sweep.add(np.full_like(x, 1 + 2.0**-bits), "MatMul", sweep.input(x), np.eye(8, dtype=np.float32))
            self.use_gpu_stand_in(plugin)
            self.check(sweep, ways=[["--device", plugin, "--precision", precision]])

    def steps_run(self, *way):
        """By product, the first words of the steps that a run launches for it."""
        case = self.case_of(large_products(self.random), f"products_{self.random.integers(1 << 30)}")
        way = "--device", "cuda", "--no-fallback", *way
        report = self.report("bench", case, "--runs", "2", "--verbose", *way)
        self.assertEqual(report["error"], 0)
        launched = {step["name"] for step in report["profile"]["operations"]}
        (kernel,) = self.report("explain", case / "model.onnx", *way)["kernels"]
        steps = {}
        for step in kernel["info"]["steps"]:
            for node in step["nodes"]:
                if step["name"] in launched and "#" not in node:
                    steps.setdefault(node, []).append(step["description"].split(" (")[0])
        return steps

    def test_the_library_takes_large_products_with_what_it_can_of_their_epilogues(self):
        self.use_gpu_stand_in("cuda")
        product, before, after = (
            "product in the library",
            "left factor for the library",
            "epilogue after the library",
        )
        steps = self.steps_run()
        self.assertRegex(steps.pop("halves")[0], "without the library|^product, tiles")
        expected = {
            "all": [f"{product}, bias, addend"],
            "symbolic": [f"{product}, bias"],
            "relu": [product, after],
            "transposed result": [product, after],
            "slice": [product],
            "strided": [before, product],
        }
        self.assertEqual(steps, expected)
        self.assertEqual(self.steps_run("--aggressive")["relu"], [f"{product}, bias, ReLU"])
        steps = self.steps_run("--precision", "fp16")
        self.assertEqual(steps["halves"], [product, after])
        self.assertEqual(steps["slice"], [before, product])

    def test_generated_tiles_serve_where_the_library_does_not(self):
        def assert_all_are_generated(steps):
            self.assertEqual(len(steps), 7)
            for descriptions in steps.values():
                self.assertRegex("\n".join(descriptions), r"\Aproduct, tiles of .*\Z")

        self.use_gpu_stand_in("cuda", "no_algorithm")
        assert_all_are_generated(self.steps_run())
        self.use_gpu_stand_in("cuda")
        assert_all_are_generated(self.steps_run("--option", "products=generated"))
        self.environment["BACKPLANE_CUBLASLT"] = str(self.folder / "absent")
        assert_all_are_generated(self.steps_run())
