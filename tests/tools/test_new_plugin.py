import os
import shlex
import unittest

from command_test import ROOT, CommandTest

TEMPLATE = ROOT / "plugins/template"


class NewPlugin(CommandTest):
    def test_it_writes_the_template_under_the_new_name_in_less_than_200_lines(self):
        report = self.report("new-plugin", "acme_2", "deep/project")
        written = {file.name: file.read_text() for file in (self.folder / "deep/project").iterdir()}
        expected = {file.name: file.read_text().replace("my_plugin", "acme_2") for file in TEMPLATE.iterdir()}
        self.assertEqual(written, expected)
        self.assertEqual((report["name"], report["folder"]), ("acme_2", "deep/project"))
        self.assertCountEqual(report["files"], written)
        self.assertLess(sum(text.count("\n") for text in written.values()), 200)

    def test_it_takes_an_empty_folder_and_prints_the_next_steps(self):
        printed = self.call("new-plugin", "acme", ".").stdout
        for step in "cmake -B build", "cmake --build build", "ctest", "--device acme":
            self.assertIn(step, printed)
        self.assertTrue((self.folder / "plugin.cpp").exists())

    def test_the_next_steps_keep_a_folders_name_one_word(self):
        folder = "it's $(here); really"
        steps = self.report("new-plugin", "acme", folder)["next_steps"]
        self.assertEqual(shlex.split(steps[0]), ["cd", folder])

    def test_names_that_cpp_and_cmake_reserve_configure_against_the_build_tree(self):
        for name in "class", "install":
            with self.subTest(name):
                steps = self.report("new-plugin", name, name)["next_steps"]
                self.assertNotIn(f'"{name}', (self.folder / name / "plugin.cpp").read_text())
                self.call("-S", name, *shlex.split(steps[1])[1:], "--fresh", program=os.environ["TEST_CMAKE"])
                self.assertTrue((self.folder / f"build/plugins/backplane_{name}.json").exists())

    def test_a_bad_name_is_refused_before_anything_is_written(self):
        form = ["", "Acme", "2fast", "_x", "my-npu", "a b", "a/b", "a:0", "é", 'a"b', "a" * 65]
        reasons = dict.fromkeys(form, "lower-case letter")
        reasons |= {"auto": "best device", "cpu": "has a plugin", "reference": "has a plugin"}
        for name, reason in reasons.items():
            with self.subTest(name):
                self.assert_error(["new-plugin", name, "project"], f"'{name}'", reason)
                self.assertEqual(list(self.folder.iterdir()), [])

    def test_nothing_is_overwritten(self):
        mine = self.write("project/plugin.cpp", b"mine")
        (self.folder / "link").symlink_to("nowhere")
        self.assert_error(["new-plugin", "acme", "project"], "'project' is not empty")
        self.assert_error(["new-plugin", "acme", "project/plugin.cpp"], "is not a folder")
        self.assert_error(["new-plugin", "acme", "link"], "is not a folder")
        self.assert_error(["new-plugin", "acme", "project/plugin.cpp/below"], "cannot write to")
        self.assert_error(["new-plugin", "acme", ""], "name is empty")
        self.assertEqual((list(mine.parent.iterdir()), mine.read_bytes()), ([mine], b"mine"))

    @unittest.skipIf(os.geteuid() == 0, "root may write to any folder")
    def test_a_folder_that_cannot_be_written_is_named(self):
        (self.folder / "locked").mkdir(0o555)
        self.assert_error(["new-plugin", "acme", "locked"], "cannot write to 'locked'", "Permission denied")
