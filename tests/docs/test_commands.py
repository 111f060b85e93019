"""Runs the manual's commands and files as they stand, and checks that no example is left out."""

import os
import re
import shutil
from pathlib import Path

import numpy as np
import onnx.parser

from browser import ENVIRONMENT
from command_test import COMMAND, ROOT, CommandTest, floats
from examples import PAGES, all_examples, examples_in
from gpu_models import unpack_graph_networks
from resnet import resnet18

BUILD = Path(os.environ["TEST_BUILD_FOLDER"])
CMAKE = os.environ["TEST_CMAKE"]
# These install, download or benchmark. `tools/package check` runs those of pip.
NOT_RUN = r"tools/(bench|compare-models|gpu-kit)\b|tools/test *(#|$)|kit/run|pip |bash -c |cmake --preset"
# What the reader would put in the place of the manual's words.
IN_PRACTICE = {
    "tools/test && ": "",
    "--device my_npu": "--device sim:0",
    "my_gpu": "sim:1",
    "edge_index": "edges",
    "/path/to/libwasmtime.so": "$BACKPLANE_WASMTIME",
    "=PREFIX": "=$TEST_BUILD_FOLDER",
    "dot -Tsvg": "grep digraph",
    "--watch ": "--watch --count 1 --device cpu ",
    "--measure ": "--measure --device cpu ",
    # Other tests run the whole of these.
    "run conform ": "run conform --filter operations/max/f32 ",
    "--plugin build/plugins ": "--plugin build/plugins/template --filter memory ",
}
WITH_IMAGES = "g (float[batch, tokens] image) => (float[batch, tokens] y) { y = Neg (image) }"
PRODUCT = """g (float[batch, 4] x) => (float[batch, 4] y)
    <float[4, 4] "onnx::MatMul_1" = {1, 0, 0, 0, 0, 2, 0, 0, 0, 0, 3, 0, 0, 0, 0, 4}> {
    y = MatMul (x, "onnx::MatMul_1") }"""


def commands_of(page):
    return [line for example in examples_in("sh", page) for line in example.text.splitlines() if line]


class Commands(CommandTest):
    def enter_checkout(self, page):
        """A folder like the root of a built checkout, with the files that the pages name."""
        self.folder = self.folder / page / "checkout"
        self.write("tools/run", b'#!/bin/sh\nexec backplane "${@:-devices}"\n').chmod(0o755)
        (self.folder / "build").symlink_to(BUILD)
        (self.folder / "plugins").symlink_to(ROOT / "plugins")
        self.model(WITH_IMAGES) if page == "command-line" else self.model()
        np.save(self.folder / "cat.npy", floats([[1]]))
        np.savez(self.folder / "inputs.npz", image=floats([[1]]))
        x = np.ones((4, 4), np.float32)
        self.case("minilm", PRODUCT, ([x], [x * floats([1, 2, 3, 4])]))
        if page == "npu-example":
            self.model(resnet18(), "resnet18.onnx")
        if page == "graph-networks":
            shutil.copytree(unpack_graph_networks(self.folder) / "GCN", self.folder / "gcn")

    def follow(self, page):
        self.enter_checkout(page)
        script = ['. "$TEST_BUILD_FOLDER/test-devices.env"']
        for line in commands_of(page):
            if not re.match(NOT_RUN, line):
                for word, replacement in IN_PRACTICE.items():
                    line = line.replace(word, replacement)
                # A planted fault must be found.
                script.append(f"if {line}; then false; fi" if "STAND_IN_FAULT" in line else line)
        self.call("-exo", "pipefail", "-c", "\n".join(script), program="bash")

    def test_every_command_succeeds(self):
        if not (BUILD / "vendors/intel").exists():
            self.skipTest("the stand-in for Level Zero's driver needs Debian on x86-64")
        tools = Path(COMMAND).parent, Path(CMAKE).parent, self.environment["PATH"]
        self.environment["PATH"] = ":".join(map(str, tools))
        home = self.folder
        for page in sorted({example.page for example in examples_in("sh")} - {"vendor-guide"}):
            with self.subTest(page):
                self.folder = home
                self.follow(page)

    def test_the_scripts_that_are_not_run_have_the_flags_that_are_shown(self):
        sources = [*ROOT.glob("tools/benchmark/*.py"), ROOT / "tools/bench", ROOT / "tools/gpu-kit"]
        known = set(re.findall(r"--[a-z-]+", "".join(map(Path.read_text, sources))))
        for line in commands_of(""):
            if re.match(NOT_RUN, line) and line.startswith(("tools/", "kit/")):
                with self.subTest(line):
                    self.assertTrue(line.startswith("kit/") or os.access(ROOT / line.split()[0], os.X_OK))
                    self.assertLessEqual(set(re.findall(r"--[a-z-]+", line.split(" -- ")[0])), known)


class Files(CommandTest):
    def test_the_manifest_is_read(self):
        (manifest,) = examples_in("json")
        self.write("plugins/backplane_my_npu.json", manifest.text.encode())
        missing = self.report("devices", "--plugin-path", "plugins")["unavailable"]
        (reason,) = (each["reason"] for each in missing if each["plugin"] == "my_npu")
        self.assertIn("backplane_my_npu.so' was not found", reason)

    def test_the_model_of_p_adic_integers_runs(self):
        (model,) = examples_in("onnx")
        x, y = np.full((1, 3), 3**19), np.full((3, 2), 2)
        case = self.case("product", onnx.parser.parse_model(model.text), ([x, y], [x @ y % 3**20]))
        self.assertEqual(self.report("check", case)["passed"], 1)

    def test_the_script_runs_an_exported_model(self):
        (script,) = examples_in("js")
        self.call("compile", self.model(), "--target", "wasm", "-o", "model.wasm")
        printed = self.call(
            self.write("main.mjs", script.text.encode()), program=ENVIRONMENT / "bin/node"
        ).stdout
        self.assertRegex(printed, r"\A\[ 2, 2 \] Float32Array\(4\) \[ 0, 23.5, 0, 47.5 \]")

    def test_the_lines_of_cmake_build_a_program(self):
        """What is fetched only finds this build. `tools/package check` fetches the real thing."""
        self.write("fetched/CMakeLists.txt", b"find_package(Backplane CONFIG REQUIRED GLOBAL)")
        for example in examples_in("cmake"):
            with self.subTest(example.page):
                project = f"""cmake_minimum_required(VERSION 3.25)
                    project(App C)
                    add_executable(app "{ROOT}/examples/run_model.c")
                    {example.text.replace(" URL ", " unused ")}"""
                source = self.write(f"{example.page}/CMakeLists.txt", project.encode()).parent
                places = (
                    f"-DCMAKE_PREFIX_PATH={BUILD}",
                    f"-DFETCHCONTENT_SOURCE_DIR_BACKPLANE={self.folder}/fetched",
                )
                self.call("-S", source, "-B", source / "out", *places, program=CMAKE)
                self.call("--build", source / "out", program=CMAKE)
                self.call(
                    self.model(),
                    "x",
                    self.pb("x.pb", floats([[1, 2, 3]])),
                    "y",
                    "y.npy",
                    program=source / "out/app",
                )


class Pages(CommandTest):
    def test_each_example_has_a_test(self):
        """Those in Python are run by tests/hosts/test_manual.py, and the vendor guide has its own test."""
        languages = {example.language for example in all_examples()}
        self.assertEqual(languages, {"sh", "cpp", "python", "json", "onnx", "js", "cmake"})
        tests = "".join(map(Path.read_text, Path(__file__).parent.glob("*.cpp")))
        operators = "".join(map(Path.read_text, ROOT.glob("core/import/operators/*.cpp")))
        for example in examples_in("cpp"):
            with self.subTest(example.name):
                if example.page == "onnx":
                    self.assertTrue(example.text.partition("//")[0] in operators, "it is no quotation")
                elif example.page != "vendor-guide":
                    self.assertTrue(f'#include "{example.name}.inc"' in tests, "no test includes it")

    def test_each_link_leads_somewhere(self):
        def anchors(page):
            headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
            return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

        for page in *PAGES, ROOT / "SECURITY.md":
            prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.S)
            for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
                with self.subTest(page=page.name, link=f"{file}#{anchor}"):
                    target = page.parent / file if file else page
                    self.assertTrue(target.exists() and (not anchor or anchor in anchors(target)))
