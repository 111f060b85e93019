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

    def test_another_project_builds_a_program_and_a_plugin_on_it(self):
        source = ROOT / "tests/tools/outsider"
        self.call("-S", source, "-B", "outsider", f"-DCMAKE_PREFIX_PATH={self.prefix}", program=CMAKE)
        self.call("--build", "outsider", program=CMAKE)
        self.assertEqual(
            self.call(program=self.folder / "outsider/program").stdout, self.call("--version").stdout
        )
        devices = self.devices("--plugin-path", "outsider/lib/backplane/plugins")["devices"]
        self.assertIn(("outsider:0", "offline"), [(device["id"], device["status"]) for device in devices])
