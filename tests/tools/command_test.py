"""What the tests of the command share. ctest names the programs and folders in TEST_* variables."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

import numpy as np
import onnx
import onnx.parser

from lavapipe import lavapipe_environment

ROOT = Path(__file__).resolve().parents[2]
COMMAND = os.environ["TEST_COMMAND"]
DEVICE = os.environ.get("TEST_DEVICE", "cpu")
SANITIZER = (
    os.environ.get("TEST_CXX_FLAGS", "").partition("-fsanitize=")[2].replace(",", " ").partition(" ")[0]
)
# The variables that name a plugin's driver and its compiler.
GPU_LIBRARIES = {
    "cuda": ("BACKPLANE_CUDA_DRIVER", "BACKPLANE_NVRTC"),
    "hip": ("BACKPLANE_HIP_RUNTIME", "BACKPLANE_HIPRTC"),
}
XLA = f"{os.environ['TEST_BUILD_FOLDER']}/xla/xla_cpu_pjrt.so"
OPTIONAL_CUDA_LIBRARIES = "BACKPLANE_CUBLASLT", "BACKPLANE_NVML"

# y = relu(x @ w + b)
LAYER = """
layer (float[batch, 3] x) => (float[batch, 2] y)
<float[3, 2] w = {1, -2, 3, 4, -5, 6}, float[2] b = {0.5, -0.5}> {
    [product] p = MatMul (x, w)
    [bias] s = Add (p, b)
    [activation] y = Relu (s)
}"""


def layer(x):
    return np.maximum(x @ floats([[1, -2], [3, 4], [-5, 6]]) + floats([0.5, -0.5]), 0)


def identity(element):
    return f"identity ({element}[n] x) => ({element}[n] y) {{ y = Identity (x) }}"


def floats(values):
    return np.array(values, np.float32)


def parse(graph):
    return onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : 18, "example" : 1]> {graph}')


def read_pb(file):
    return onnx.numpy_helper.to_array(onnx.load_tensor(file))


def strict_json(text):
    def refuse(word):
        raise ValueError(f"{word} is not JSON")

    return json.loads(text, parse_constant=refuse)


class CommandTest(unittest.TestCase):
    """Runs the command in an empty folder, away from the user's own settings, plugins and GPUs."""

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="backplane tést ")))
        self.environment = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("BACKPLANE_", "XDG_", "VK_", "ZE_"))
        } | {"HOME": str(self.folder), "VK_DRIVER_FILES": os.devnull}
        self.environment |= {driver: os.devnull for driver, _ in GPU_LIBRARIES.values()}
        self.environment |= {"BACKPLANE_PJRT_LIBRARY": os.devnull, "BACKPLANE_LEVEL_ZERO_LOADER": os.devnull}
        self.environment["BACKPLANE_WASMTIME"] = os.devnull
        if DEVICE == "wasm":
            self.use_wasmtime()
        if DEVICE == "tpu":
            self.use_xla()
        if DEVICE == "vulkan":
            self.use_lavapipe()
        if DEVICE in GPU_LIBRARIES:
            self.use_gpu_stand_in(DEVICE)
        if DEVICE == "level_zero":
            self.use_level_zero()

    def use_gpu_stand_in(self, plugin, pretending=""):
        """`pretending` has words for stand_ins/gpu."""
        library = f"{os.environ['TEST_BUILD_FOLDER']}/tests/stand_ins/gpu/libstand_in_{plugin}.so"
        self.environment |= dict.fromkeys(GPU_LIBRARIES[plugin], library) | {"STAND_IN_GPU": pretending}
        if plugin == "cuda":
            self.environment |= dict.fromkeys(OPTIONAL_CUDA_LIBRARIES, library)

    def use_level_zero(self, pretending=""):
        """The real loader and its validation layer, on a stand-in driver that runs kernels on PoCL.
        `pretending` has words for stand_ins/level_zero."""
        build = Path(os.environ["TEST_BUILD_FOLDER"])
        driver = build / "tests/stand_ins/level_zero/libstand_in_level_zero.so"
        if not driver.exists():
            self.skipTest("the stand-in for Level Zero's driver needs Debian on x86-64")
        self.environment |= {
            "BACKPLANE_LEVEL_ZERO_LOADER": str(build / "vendors/pocl/lib/libze_loader.so.1"),
            "BACKPLANE_OCLOC": str(driver),
            "ZE_ENABLE_ALT_DRIVERS": str(driver),
            # Its check of handles takes every immediate command list for closed, so that stays off.
            "ZE_ENABLE_VALIDATION_LAYER": "1",
            "ZE_ENABLE_PARAMETER_VALIDATION": "1",
            "POCL_CACHE_DIR": str(build / "vendors/pocl-kernels"),
            "STAND_IN_LEVEL_ZERO": pretending,
        }

    def use_wasmtime(self):
        self.environment["BACKPLANE_WASMTIME"] = f"{os.environ['TEST_BUILD_FOLDER']}/vendors/libwasmtime.so"

    def use_xla(self, as_tpu=False):
        """OpenXLA's CPU plugin with four devices, perhaps behind a stand-in that poses as a TPU."""
        if os.uname().machine != "x86_64":
            self.skipTest("XLA's CPU plugin is packaged for x86-64 only")
        build = os.environ["TEST_BUILD_FOLDER"]
        self.environment |= {
            "BACKPLANE_PJRT_LIBRARY": f"{build}/tests/stand_ins/libstand_in_pjrt.so" if as_tpu else XLA,
            "BACKPLANE_PJRT_OPTIONS": "cpu_device_count=4",
            "STAND_IN_PJRT_LIBRARY": XLA,
            "TF_CPP_MIN_LOG_LEVEL": "2",
        }

    def use_lavapipe(self, subgroup=8, pretending=""):
        """With the validation layer, whose every message fails the test. `pretending` has words for
        stand_ins/vulkan_loader.cpp."""
        self.environment |= lavapipe_environment() | {"LP_NATIVE_VECTOR_WIDTH": str(32 * subgroup)}
        if pretending:
            folder = os.environ["TEST_BUILD_FOLDER"]
            self.environment |= {
                "STAND_IN_VULKAN": pretending,
                "STAND_IN_VULKAN_LOADER": self.environment["BACKPLANE_VULKAN_LOADER"],
                "BACKPLANE_VULKAN_LOADER": f"{folder}/tests/stand_ins/libstand_in_vulkan_loader.so",
            }

    def call(self, *words, status=0, program=COMMAND, before_start=None):
        result = subprocess.run(
            [program, *words],
            cwd=self.folder,
            env=self.environment,
            capture_output=True,
            encoding="utf-8",
            preexec_fn=before_start,
        )
        self.assertEqual(result.returncode, status, result.stdout + result.stderr)
        self.assert_validation_is_silent(result.stdout)
        return result

    def assert_validation_is_silent(self, output):
        self.assertNotRegex(output, r"(?m)^Validation (Error|Warning)")

    def report(self, *words, status=0):
        return strict_json(self.call(*words, "--json", status=status).stdout)

    def on_device(self, *words, status=0):
        return self.report(*words, "--device", DEVICE, "--no-fallback", status=status)

    def assert_error(self, words, *fragments, status=1):
        """The command prints nothing but one line of error, which has all of the fragments."""
        result = self.call(*words, status=status)
        self.assertEqual(result.stdout, "")
        self.assertRegex(result.stderr, r"\Aerror: [^\n]+\n\Z")
        for fragment in fragments:
            self.assertIn(fragment, result.stderr)

    def write(self, name, content):
        file = self.folder / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
        return file

    def model(self, graph=LAYER, name="model.onnx"):
        return self.write(name, (parse(graph) if isinstance(graph, str) else graph).SerializeToString())

    def pb(self, name, array, tensor_name=""):
        return self.write(name, onnx.numpy_helper.from_array(array, tensor_name).SerializeToString())

    def npy_input(self, name, array):
        np.save(self.folder / f"{name}.npy", array)
        return ["--input", f"{name}={name}.npy"]

    def case(self, name, graph, *data_sets):
        """Each data set is a list of inputs and a list of outputs."""
        self.model(graph, f"{name}/model.onnx")
        for number, data_set in enumerate(data_sets):
            for kind, arrays in zip(("input", "output"), data_set, strict=True):
                for position, array in enumerate(arrays):
                    self.pb(f"{name}/test_data_set_{number}/{kind}_{position}.pb", array)
        return self.folder / name

    def swap_model(self, case, compiled):
        (case / "model.onnx").unlink()
        (self.folder / compiled).replace(case / "model.bpc")

    def layer_case(self, name="layer"):
        x = floats([[1, 2, 3], [4, 5, -6]])
        return self.case(name, LAYER, ([x], [layer(x)]))
