"""The unchanged `cuda` and `hip` plugins on stand-ins for their drivers. No GPU runs anything here."""

from command_test import GPU_LIBRARIES, strict_json
from gpu_models import transformer_and_friends
from sweep import SweepTest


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
            for variable in reversed(GPU_LIBRARIES[plugin]):
                self.environment[variable] = str(self.folder / "absent")
                self.assertIn(f"{variable} names a library that cannot be loaded", reason_for(plugin))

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

    def test_a_file_for_another_architecture_is_refused(self):
        self.use_gpu_stand_in("cuda")
        for target in "sm_80", "sm_90":
            self.call("compile", self.model(), "--target", f"cuda:{target}", "-o", f"{target}.bpc")
        self.call("run", "sm_90.bpc", "--no-fallback")
        self.assertIn(
            "compiled for cuda:sm_80: this device is sm_90", self.call("run", "sm_80.bpc", status=1).stderr
        )
        self.assert_error(
            ["compile", self.model(), "--target", "cuda:hopper", "-o", "x.bpc"], "such as sm_90"
        )
