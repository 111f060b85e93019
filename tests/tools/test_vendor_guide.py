"""Follows docs/vendor-guide.md on an installation."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import unittest
from collections import Counter
from pathlib import Path

import numpy as np

from command_test import ROOT, CommandTest

CMAKE = os.environ["TEST_CMAKE"]
BLOCKS = re.findall(r"^```(\w*)\n(.*?)^```$", (ROOT / "docs/vendor-guide.md").read_text(), re.M | re.S)
END_OF_BLOCK = "@end of block@"
SYSTEM_PATH = "/usr/bin:/bin"


def system_version(program):
    file = shutil.which(program, path=SYSTEM_PATH)
    printed = subprocess.run([file, "--version"], capture_output=True, text=True).stdout if file else ""
    version = re.search(r"(\d+)\.(\d+)\.\d+", printed)
    return tuple(map(int, version.groups())) if version else ()


def operations_on(device, explanation):
    return Counter(re.findall(rf"^/\S+ +(\w+) +{device}:0 ", explanation, re.M))


class VendorGuide(CommandTest):
    def setUp(self):
        super().setUp()
        self.prefix = self.folder / ".local"
        self.call("--install", os.environ["TEST_BUILD_FOLDER"], "--prefix", self.prefix, program=CMAKE)
        self.environment.pop("CMAKE_PREFIX_PATH", None)
        (self.folder / "empty").mkdir()
        self.project = self.folder / "empty/my_npu"

    def follow(self, blocks):
        """Returns what each block of commands printed. C++ is pasted where the guide says."""
        script = ["cd empty"]
        for language, text in blocks:
            if language == "cpp":
                script += [f"""printf %s {shlex.quote(text)} | sed -i '/{{"dot"/r /dev/stdin' kernels.cpp"""]
            else:
                script += [text, f"echo {END_OF_BLOCK}"]
        return self.call("-euc", "\n".join(script), program="bash").stdout.split(END_OF_BLOCK)[:-1]

    def test_its_commands_give_a_conformant_plugin_that_runs_its_part_of_resnet18(self):
        folders = [str(Path(program).parent) for program in (sys.executable, CMAKE)]
        self.environment["PATH"] = os.pathsep.join([*folders, self.environment["PATH"]])
        built, generated, extended, _ = self.follow(BLOCKS)
        for printed in built, extended:
            self.assertRegex(printed, r"conform: my_npu \.+ +Passed")
        own = {"Relu": 17, "Add": 8, "Flatten": 1, "Gemm": 1}
        self.assertEqual(operations_on("my_npu", generated), own)
        self.assertEqual(operations_on("my_npu", extended), own | {"GlobalAveragePool": 1})
        self.assertEqual(operations_on("cpu", extended), {"Conv": 20, "MaxPool": 1})

        for device in "cpu", "my_npu":
            words = ["run", self.project / "resnet18.onnx", "--device", device, "--output", device]
            self.call(*words, program=self.prefix / "bin/backplane")
        expected = np.load(self.folder / "cpu/output.npy")
        for results in self.project / "results", self.folder / "my_npu":
            np.testing.assert_allclose(np.load(results / "output.npy"), expected, atol=1e-5 * expected.max())

    @unittest.skipUnless(
        system_version("g++") >= (12,)
        and system_version("cmake") >= (3, 25)
        and shutil.which("make", path=SYSTEM_PATH),
        "the system has no GCC 12, CMake 3.25 and Make of its own",
    )
    def test_the_systems_own_toolchain_builds_it_too(self):
        self.environment = {"HOME": str(self.folder), "PATH": SYSTEM_PATH}
        (built,) = self.follow(BLOCKS[:1])
        self.assertRegex(built, r"conform: my_npu \.+ +Passed")
