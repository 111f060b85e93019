import os
import re
from pathlib import Path

from command_test import ROOT, CommandTest, floats, strict_json

CMAKE = os.environ["TEST_CMAKE"]
BUILD = os.environ["TEST_BUILD_FOLDER"]
C_LIBRARY = r"lib(c|m|dl|rt|pthread)\.so|ld-linux"


class Installation(CommandTest):
    def setUp(self):
        super().setUp()
        self.call("--install", BUILD, "--prefix", self.folder / "first", program=CMAKE)
        self.prefix = (self.folder / "first").rename(self.folder / "moved").resolve()
        self.command = self.prefix / "bin/backplane"

    def devices(self, *words):
        return strict_json(self.call("devices", "--json", *words, program=self.command).stdout)

    def test_the_command_runs_a_model_on_the_installed_plugin(self):
        paths = {plugin["name"]: Path(plugin["path"]) for plugin in self.devices()["plugins"]}
        self.assertTrue(paths["cpu"].is_relative_to(self.prefix), paths)
        self.call("check", self.layer_case(), "--device", "cpu", "--no-fallback", program=self.command)

    def test_nothing_refers_to_the_build_or_its_environment(self):
        libraries = list(self.prefix.rglob("*.so"))
        self.assertLessEqual({"libbackplane.so", "backplane_cpu.so"}, {file.name for file in libraries})
        for file in self.command, *self.prefix.rglob("kernel-server"), *libraries:
            dynamic = self.call("--dynamic", file, program=os.environ["TEST_READELF"]).stdout
            for needed in re.findall(r"\(NEEDED\).*\[(.*)\]", dynamic):
                self.assertRegex(needed, rf"^(libbackplane\.so|{C_LIBRARY})", file)
            for search_path in re.findall(r"PATH\).*\[(.*)\]", dynamic):
                self.assertNotRegex(search_path, "(^|:)[^$]", file)

    def build(self, source):
        self.call("-S", source, "-B", "out", f"-DCMAKE_PREFIX_PATH={self.prefix}", program=CMAKE)
        self.call("--build", "out", program=CMAKE)

    def test_the_examples_build_on_it(self):
        self.build(ROOT / "examples")
        self.assertIn("compilations: 1", self.call(program=self.folder / "out/build_model").stdout)

    def test_the_c_plugin_builds_without_cpp_and_takes_its_part_of_a_model(self):
        self.environment["CXX"] = "absent"
        self.build(ROOT / "plugins/c_example")
        library = self.folder / "out/backplane_c_example.so"
        listing = self.call(
            "--wide", "--dynamic", "--syms", library, program=os.environ["TEST_READELF"]
        ).stdout
        self.assertIn("backplane_plugin_negotiate", listing)
        self.assertNotRegex(listing, r"stdc\+\+| _Z|__gxx")

        # The sums read a constant, one value twice, and another sum.
        graph = """sums (float[2] x) => (float[2] y) <float[2] c = {10, 20}> {
            a = Add (c, x)  b = Add (a, a)  d = Add (b, x)  y = Neg (d)
        }"""
        case = self.case("sums", graph, ([floats([1, 2])], [floats([-23, -46])]))
        flags = ["--plugin-path", library, "--device", "c_example,cpu", "--no-fallback"]
        self.call("check", case, *flags, program=self.command)
        explained = self.call("explain", case / "model.onnx", "--json", *flags, program=self.command).stdout
        devices = [node["device"] for node in strict_json(explained)["nodes"]]
        self.assertEqual(devices, ["c_example:0"] * 3 + ["cpu:0"])

    def test_the_package_serves_requests_for_older_versions_only(self):
        for version, status in ("0.0.1", 0), ("999", 1):
            project = f"""cmake_minimum_required(VERSION 3.25)
                project(Old NONE)
                find_package(Backplane {version} CONFIG REQUIRED)"""
            source = self.write(f"{version}/CMakeLists.txt", project.encode()).parent
            words = ["-S", source, "-B", source / "out", f"-DCMAKE_PREFIX_PATH={self.prefix}"]
            self.call(*words, status=status, program=CMAKE)
