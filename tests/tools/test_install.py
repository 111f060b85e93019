import os
import re
from pathlib import Path

from command_test import ROOT, CommandTest, strict_json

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
        for file in self.command, *libraries:
            dynamic = self.call("--dynamic", file, program=os.environ["TEST_READELF"]).stdout
            for needed in re.findall(r"\(NEEDED\).*\[(.*)\]", dynamic):
                self.assertRegex(needed, rf"^(libbackplane\.so|{C_LIBRARY})", file)
            for search_path in re.findall(r"PATH\).*\[(.*)\]", dynamic):
                self.assertNotRegex(search_path, "(^|:)[^$]", file)

    def test_the_examples_build_on_it_and_their_plugin_takes_its_part_of_a_model(self):
        self.call("-S", ROOT / "examples", "-B", "out", f"-DCMAKE_PREFIX_PATH={self.prefix}", program=CMAKE)
        self.call("--build", "out", program=CMAKE)
        self.assertIn("compilations: 1", self.call(program=self.folder / "out/build_model").stdout)

        case = self.layer_case()
        flags = ["--plugin-path", "out/plugins", "--device", "relu,cpu", "--no-fallback"]
        self.call("check", case, *flags, program=self.command)
        explained = self.call("explain", case / "model.onnx", "--json", *flags, program=self.command).stdout
        self.assertEqual(
            [node["device"] for node in strict_json(explained)["nodes"]], ["cpu:0", "cpu:0", "relu:0"]
        )
