"""The `wasm` device, in Wasmtime."""

import numpy as np
from onnx.reference import ReferenceEvaluator

from command_test import COMMAND
from gpu_models import transformer_and_friends
from resnet import resnet18
from sweep import SweepTest

ALONE = "--device", "wasm", "--no-fallback"


class Wasm(SweepTest):
    def setUp(self):
        super().setUp()
        self.use_wasmtime()

    def test_it_is_a_software_device_that_auto_passes_over(self):
        (device,) = (one for one in self.report("devices")["devices"] if one["id"] == "wasm:0")
        self.assertEqual((device["realization"], device["capability"]["memory_bytes"]), ("software", 4 << 30))
        self.assertEqual(self.report("explain", self.model())["nodes"][0]["device"], "cpu:0")

    def test_a_missing_engine_is_a_reason(self):
        self.environment["BACKPLANE_WASMTIME"] = str(self.folder / "absent")
        self.assert_error(["run", self.model(), *ALONE], "BACKPLANE_WASMTIME names a library")

    def test_a_transformer_and_resnet18_are_right(self):
        ways = [["--device", "wasm", *more] for more in ([], ["-O0"], ["--threads", "3"], ["--isolate"])]
        self.check(transformer_and_friends(self.normal, self.random), atol=3e-5, ways=ways)
        model, image = resnet18(size=32), self.normal(1, 3, 32, 32)
        resnet = self.case("resnet", model, ([image], ReferenceEvaluator(model).run(None, {"image": image})))
        self.call("check", resnet, *ALONE, "--atol=1e-5")

    def test_an_index_out_of_range_names_its_node(self):
        model = self.model("m (float[3] x, int64[1] i) => (float[1] y) { [pick] y = Gather (x, i) }")
        inputs = [*self.npy_input("x", self.normal(3)), *self.npy_input("i", np.array([1 << 28]))]
        self.assert_error(["run", model, *inputs, *ALONE], "'pick'", "index 268435456 is out of range")

    def test_a_limit_on_the_size_of_files_is_an_error_and_no_signal(self):
        words = "-c", 'ulimit -f 0 && exec "$@"', "sh", COMMAND, "run", self.model(), "--device", "wasm"
        self.assertIn("ulimit -f", self.call(*words, "--no-fallback", program="sh", status=1).stderr)

    def test_tensors_beyond_its_memory_are_refused(self):
        model = self.model("m (float[n, 1] a, float[1, n] b) => (float[n, n] y) { y = Add (a, b) }")
        self.assert_error(["run", model, "--dim", "n=40000", *ALONE], "ends at 4 GiB")

    def test_kernels_come_from_the_cache_and_from_a_compiled_file(self):
        def compilations(subject):
            return self.report("bench", subject, "--runs", "1", *ALONE)["compile"]["compilations"]

        for target in "wasm", "wasm:simd128":
            self.call("compile", self.model(), "--target", target, "-o", "model.bpc")
            self.assertEqual(compilations("model.bpc"), 0)
        self.assertEqual([compilations(self.model()), compilations(self.model())], [1, 0])
