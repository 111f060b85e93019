"""Runs the Python examples of the README and the manual, each page in a process of its own."""

import sys

import onnx

from host_test import ROOT, HostTest, layer_model, write_entry_point

sys.path.append(str(ROOT / "tests/docs"))
from examples import examples_in

GIVEN = """
import os, sys, numpy, backplane
from host_test import layer, rows
os.chdir(sys.argv[1])
sys.path.append(sys.argv[1])
x = rows(2)
"""
WITH_TORCH = "import torch\nmodel = torch.nn.ReLU()\n"
IS_THE_LAYER = "numpy.testing.assert_allclose(y, layer(x), atol=1e-4)"
# For each page: what it takes for granted, and what must hold afterwards.
AROUND = {
    "README": (WITH_TORCH, f"{IS_THE_LAYER}\nassert model(torch.tensor([-1.0, 2.0])).tolist() == [0, 2]"),
    "python": ("", IS_THE_LAYER),
    "profiling": ("session = backplane.Session('model.onnx')", "assert os.path.getsize('trace.json') > 100"),
    "torch-compile": (f"{WITH_TORCH}x = torch.tensor([-1.0, 2.0])", "assert y.tolist() == [0, 2]"),
    "onnxruntime": (
        "array = numpy.ones((8, 128), numpy.float32)",
        "assert session.get_providers()[0] == backplane.ONNXRUNTIME_PROVIDER and x.shape() == [8, 128]",
    ),
}


class Manual(HostTest):
    def test_every_example_runs(self):
        write_entry_point(self.folder)
        onnx.save(layer_model(), self.folder / "model.onnx")
        self.assertEqual({example.page for example in examples_in("python")}, set(AROUND))
        for page, (before, after) in AROUND.items():
            with self.subTest(page):
                examples = (example.text for example in examples_in("python", page))
                self.python("\n".join([GIVEN, before, *examples, after]), self.folder)
