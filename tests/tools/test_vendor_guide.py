"""Follows docs/vendor-guide.md on an installation."""

import os
import re
import shlex
import shutil
import subprocess
import sys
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
    version = re.search(r"(\d+)\.(\d+)", printed)
    return tuple(map(int, version.groups())) if version else ()


def has_system_toolchain():
    is_recent = system_version("g++") >= (12,) and system_version("cmake") >= (3, 25)
    return is_recent and system_version("make") != ()


def operations_on(device, explanation):
    return Counter(re.findall(rf"^/\S+ +(\w+) +{device}:0 ", explanation, re.M))


class VendorGuide(CommandTest):
    def setUp(self):
        super().setUp()
        self.prefix = self.folder / ".local"
        self.call("--install", os.environ["TEST_BUILD_FOLDER"], "--prefix", self.prefix, program=CMAKE)
        self.choose_tools()
        (self.folder / "empty").mkdir()
        self.project = self.folder / "empty/my_npu"

    def choose_tools(self):
        """Vendors have their distribution's tools, and the tree's own build already tries the pinned ones."""
        links = self.folder / "links"
        links.mkdir()
        (links / "python3").symlink_to(sys.executable)
        if has_system_toolchain():
            self.environment = {"HOME": str(self.folder), "PATH": f"{links}:{SYSTEM_PATH}"}
            return
        print("The system lacks GCC 12, CMake 3.25 or Make, so the pinned tools are used.", file=sys.stderr)
        self.environment.pop("CMAKE_PREFIX_PATH", None)
        self.environment["PATH"] = f"{links}:{Path(CMAKE).parent}:{self.environment['PATH']}"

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
        built, generated, extended, _ = self.follow(BLOCKS)
        for printed in built, extended:
            self.assertRegex(printed, r"conform: my_npu \.+ +Passed")
        own = {"Relu": 17, "Add": 8, "Flatten": 1, "Gemm": 1}
        self.assertEqual(operations_on("my_npu", generated), own)
        self.assertEqual(operations_on("my_npu", extended), own | {"GlobalAveragePool": 1})
        self.assertEqual(operations_on("cpu", extended), {"Conv": 20, "MaxPool": 1})
        self.assertIn("it has no kernel for convolution, and in pieces, ", generated)

        self.call("run", self.project / "resnet18.onnx", "--device", "cpu", "--output", "cpu")
        expected = np.load(self.folder / "cpu/output.npy")
        for results in self.project / "results", self.project / "installed":
            np.testing.assert_allclose(np.load(results / "output.npy"), expected, atol=1e-5 * expected.max())
