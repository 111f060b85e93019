"""What the tests of Backplane's hosts share. They run under the script `python` beside them."""

import contextlib
import os
import subprocess
import sys
import tempfile
import textwrap
import tomllib
import unittest
from pathlib import Path

import numpy as np
import onnx
import onnx.parser

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["TEST_BUILD_FOLDER"])
NODE_CASES = Path(onnx.__file__).parent / "backend/test/data/node"

random = np.random.default_rng(0)
WEIGHT = random.normal(size=(48, 32)).astype(np.float32)
BIAS = random.normal(size=32).astype(np.float32)


def parse(graph, **weights):
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : 18, "ai.onnx.ml" : 3]> {graph}')
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(value, name) for name, value in weights.items()
    )
    return model


def layer_model():
    graph = """layer (float[batch, 48] x) => (float[batch, 32] y) {
        [product] p = MatMul (x, w)  [bias] s = Add (p, b)  [activation] y = Relu (s) }"""
    return parse(graph, w=WEIGHT, b=BIAS)


def endless_model():
    """It gives `x` if `goes_on` is false, and otherwise never ends."""
    return parse("""endless (bool goes_on, float[2] x) => (float[2] y) {
        y = Loop ("", goes_on, x) <body = step (int64 i, bool go, float[2] v) => (bool more, float[2] next) {
            more = Identity (go)  next = Neg (v) }> }""")


def layer(x):
    return np.maximum(x @ WEIGHT + BIAS, 0)


def rows(count):
    return random.normal(size=(count, 48)).astype(np.float32)


def floats(values):
    return np.array(values, np.float32)


def read_values(data_set, kind, declared):
    """A case's inputs or outputs. The files do not say which message they hold."""
    readers = {
        "sequence_type": (onnx.SequenceProto, onnx.numpy_helper.to_list),
        "optional_type": (onnx.OptionalProto, onnx.numpy_helper.to_optional),
        "tensor_type": (onnx.TensorProto, onnx.numpy_helper.to_array),
    }
    values = {}
    for position, port in enumerate(declared):
        message, convert = readers[port.type.WhichOneof("value")]
        values[port.name] = convert(message.FromString((data_set / f"{kind}_{position}.pb").read_bytes()))
    return values


def agree(actual, expected):
    """Within ONNX's own tolerances."""
    if isinstance(expected, list):
        return len(actual) == len(expected) and all(map(agree, actual, expected))
    if expected is None or actual is None:
        return actual is expected
    if actual.shape != expected.shape or actual.dtype != expected.dtype:
        return False
    if expected.dtype.kind in "biuO":
        return np.array_equal(actual, expected)
    rtol = 2**-6 if expected.dtype.name == "bfloat16" else 1e-3
    return np.allclose(actual.astype(np.float64), expected.astype(np.float64), rtol, 1e-7, equal_nan=True)


def write_entry_point(site):
    """With `site` on its path, the build tree has the backend for PyTorch that an installed package has."""
    group = "torch_dynamo_backends"
    entries = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["entry-points"][group]
    (folder := site / "backplane-0.dist-info").mkdir()
    (folder / "METADATA").write_text("Name: backplane\nVersion: 0\n")
    (folder / "entry_points.txt").write_text(f"[{group}]\nbackplane = {entries['backplane']}\n")


class HostTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="backplane test ")))

    def assert_close(self, actual, expected):
        np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5, strict=True)

    def python(self, code, *words):
        """Gives what it printed. A hang fails the test."""
        command = [sys.executable, *(["-c", textwrap.dedent(code)] if code else []), *words]
        result = subprocess.run(command, capture_output=True, text=True, timeout=300)
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
        return result.stdout

    @contextlib.contextmanager
    def native_log(self):
        """Gives a list that holds, afterwards, what was written to standard error."""
        lines = []
        before = os.dup(2)
        with tempfile.TemporaryFile("w+") as file:
            os.dup2(file.fileno(), 2)
            try:
                yield lines
            finally:
                os.dup2(before, 2)
                os.close(before)
                file.seek(0)
                lines += file.read().splitlines()
