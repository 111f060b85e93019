import json

from command_test import CommandTest


class Doctor(CommandTest):
    def plugin(self, name, status=0):
        report = self.report("doctor", name, status=status)
        (plugin,) = report["plugins"]
        return plugin, {trial["device"]: trial for trial in report["trials"]}

    def test_every_provider_is_reported_and_a_missing_driver_is_no_failure(self):
        report = self.report("doctor")
        providers = {"cpu", "cuda", "hip", "level_zero", "tpu", "vulkan", "wasm"}
        self.assertLessEqual(providers, {plugin["name"] for plugin in report["plugins"]})
        self.assertIn(("cpu:0", "passed"), [(trial["device"], trial["result"]) for trial in report["trials"]])

    def test_a_library_that_is_missing_has_its_places_its_cause_and_advice(self):
        for name, variable in (
            ("cuda", "BACKPLANE_CUDA_DRIVER"),
            ("hip", "BACKPLANE_HIP_RUNTIME"),
            ("level_zero", "BACKPLANE_LEVEL_ZERO_LOADER"),
            ("tpu", "BACKPLANE_PJRT_LIBRARY"),
            ("vulkan", "BACKPLANE_VULKAN_LOADER"),
        ):
            absent = self.environment[variable] = str(self.folder / "absent.so")
            plugin, _ = self.plugin(name, status=1)
            (lookup,) = (each for each in plugin["lookups"] if f"{variable}={absent}" in each["places"])
            self.assertIn("No such file", lookup["problem"])
            text = self.call("doctor", name, status=1).stdout
            self.assertRegex(text, f"{name}: unavailable\n")
            self.assertIn(f"looked for: {variable}={absent}\n", text)
            self.assertIn(f"to do: {lookup['advice']}\n", text)

    def test_devices_are_tried_and_a_broken_compiler_is_found_despite_the_cache(self):
        self.use_gpu_stand_in("cuda")
        plugin, trials = self.plugin("cuda")
        self.assertIn(
            self.environment["BACKPLANE_CUDA_DRIVER"], [each["found"] for each in plugin["lookups"]]
        )
        self.assertEqual([trial["result"] for trial in trials.values()], ["passed"] * 2)
        self.use_gpu_stand_in("cuda", "no_compiler")
        _, trials = self.plugin("cuda", status=1)
        self.assertEqual(trials["cuda:0"]["result"], "failed")
        self.assertIn("gave no code", trials["cuda:0"]["message"])

    def test_an_npu_is_skipped_with_its_reason(self):
        self.use_level_zero()
        _, trials = self.plugin("level_zero")
        self.assertEqual([trial["result"] for trial in trials.values()], ["passed", "skipped"])
        self.assertIn("takes no kernels", trials["level_zero:1"]["message"])
        self.assertEqual(trials["level_zero:0"]["unknown_sensors"], {})

    def test_a_lost_device_is_a_failure(self):
        self.use_level_zero("lost")
        self.assertRegex(self.call("doctor", status=1).stdout, "failed +level_zero:0.*the device was lost")

    def test_a_plugin_that_does_not_load_is_explained(self):
        manifest = {"name": "broken", "version": "1.0", "library": "backplane_broken.so"}
        self.write("plugins/backplane_broken.json", json.dumps(manifest).encode())
        library = self.write("plugins/backplane_broken.so", b"not a library")
        self.environment["BACKPLANE_PLUGIN_PATH"] = str(library.parent)
        self.assertRegex(self.call("doctor", "broken", status=1).stdout, r"failed .*backplane_broken[.]so")

    def test_a_name_that_no_plugin_has_is_an_error(self):
        self.assert_error(["doctor", "abacus"], "no plugin 'abacus'", "cpu")
