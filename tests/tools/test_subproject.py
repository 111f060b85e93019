"""Backplane as an ordinary part of another project. It is only configured, since building takes long."""

import os
import unittest
from pathlib import Path

from command_test import ROOT, CommandTest

PARENT = f"""cmake_minimum_required(VERSION 3.25)
project(Parent CXX)
set(BACKPLANE_PINNED_TOOLCHAIN OFF)
add_subdirectory("{ROOT}" backplane)
file(GENERATE OUTPUT facts.txt CONTENT "\\
prefix=${{Backplane_PREFIX}}
plugin_folder=${{Backplane_PLUGIN_FOLDER}}
library=$<TARGET_FILE_DIR:Backplane::backplane>
command=$<TARGET_FILE_DIR:Backplane::command>
onnxruntime=$<TARGET_FILE_DIR:Backplane::onnxruntime>
cpu=$<TARGET_FILE_DIR:backplane_cpu>
exact=$<TARGET_FILE_DIR:backplane_exact>")
get_target_property(cpu_link_options backplane_cpu LINK_OPTIONS)
file(WRITE ${{PROJECT_BINARY_DIR}}/link_options.txt "${{cpu_link_options}}")"""


@unittest.skipUnless("TOOLCHAIN_PREFIX" in os.environ, "the parent finds libraries in the pinned environment")
class Subproject(CommandTest):
    def test_the_parent_gets_what_find_package_gives_and_the_library_finds_its_plugins(self):
        self.write("CMakeLists.txt", PARENT.encode())
        self.call("-S", ".", "-B", "out", "-DCMAKE_INSTALL_LIBDIR=lib", program=os.environ["TEST_CMAKE"])
        facts = dict(line.split("=", 1) for line in (self.folder / "out/facts.txt").read_text().splitlines())

        prefix = Path(facts["prefix"])
        self.assertTrue(prefix.samefile(self.folder / "out/backplane"))
        self.assertEqual(facts["plugin_folder"], "lib/backplane/plugins")
        folders = {"library": "lib", "onnxruntime": "lib", "command": "bin"}
        for target, folder in (folders | dict.fromkeys(("cpu", "exact"), "lib/backplane/plugins")).items():
            self.assertEqual(Path(facts[target]), prefix / folder, target)
        self.assertIn("-fuse-ld=lld", (self.folder / "out/link_options.txt").read_text())
