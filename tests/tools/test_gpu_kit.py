"""The folder for a machine with a GPU, tried on a stand-in and on lavapipe."""

import json
import os
import shutil
import sys

from command_test import ROOT, CommandTest


class Kit(CommandTest):
    def test_it_is_small_and_works_wherever_it_is_moved(self):
        maker = ROOT / "tools/benchmark/make_gpu_kit.py"
        self.call(maker, os.environ["TEST_BUILD_FOLDER"], sys.prefix, "made", program=sys.executable)
        kit = (self.folder / "made").rename(self.folder / "the kit")
        self.assertLess(sum(file.lstat().st_size for file in kit.rglob("*")), 60e6)
        run = kit / "run"
        self.assertIn("no GPU was found", self.call(program=run, status=1).stderr)

        self.use_gpu_stand_in("cuda")
        self.use_lavapipe()
        del self.environment["BACKPLANE_VULKAN_LOADER"]
        shutil.copytree(self.layer_case(), kit / "workloads/layer")
        words = "--device", "cuda", "--device", "vulkan", "--filter", "operations/exp/f32", "--cases", "hard"
        self.call(*words, "--workload", "layer", "--rounds", "1", "--seconds", "0", program=run)
        results = json.loads((self.folder / "results.json").read_text())
        for device in "cuda", "vulkan":
            self.assertGreater(results[f"conform on {device}"]["passed"], 0)
            self.assertEqual(results[f"hard cases on {device}"]["others"], [])
            self.assertEqual(results["bench layer"][f"Backplane {device}"]["error"], 0)

        self.use_gpu_stand_in("cuda", "no_launches")
        result = self.call(
            "--device", "cuda", "--only", "conform", "--filter", "operations/exp/f32", program=run, status=1
        )
        self.assertIn("FAILED conform on cuda", result.stdout)
        self.use_gpu_stand_in("cuda", "no_compiler")
        result = self.call("--device", "cuda", "--only", "cases", "--cases", "onnx", program=run, status=1)
        self.assertIn("FAILED onnx cases on cuda: test_abs:", result.stdout)
        self.assertNotIn("test_ai_onnx_ml_binarizer", result.stdout)
