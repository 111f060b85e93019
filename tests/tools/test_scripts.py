"""The scripts of tools/, with stand-ins for whatever would download."""

import subprocess
import sys

from command_test import COMMAND, ROOT, CommandTest

# Logs each call. If the file "interrupt" exists, it ends half-way.
MAKER = """
make() {
    echo called >>calls
    mkdir "$1"
    [[ ! -e interrupt ]] || kill "$BASHPID"
    sleep 0.2
    cp "$2" "$1/content"
}
cached thing make recipe
"""


class SetUp(CommandTest):
    def setUp(self):
        super().setUp()
        self.write("recipe", b"first")

    def start(self, script):
        command = ["bash", "-c", f'source "$0"\n{script}', ROOT / "tools/setup/common.sh"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(command, cwd=self.folder, env=self.environment, text=True, **pipes)

    def folder_from(self, process):
        output, errors = process.communicate()
        self.assertEqual(process.returncode, 0, errors)
        return self.folder / output.removesuffix("\n")

    def calls(self):
        return len((self.folder / "calls").read_text().split())

    def test_simultaneous_calls_set_up_once_in_the_users_cache(self):
        (folder,) = {self.folder_from(process) for process in [self.start(MAKER) for _ in range(3)]}
        self.assertEqual(folder.parent, self.folder.resolve() / ".cache/backplane-tools")
        self.assertEqual(((folder / "content").read_text(), self.calls()), ("first", 1))

    def test_new_content_gets_a_new_folder_and_keeps_the_old(self):
        first = self.folder_from(self.start(MAKER))
        self.write("recipe", b"second")
        second = self.folder_from(self.start(MAKER))
        self.assertEqual([(each / "content").read_text() for each in (first, second)], ["first", "second"])

    def test_an_interrupted_set_up_starts_over(self):
        interrupt = self.write("interrupt", b"")
        with self.start(MAKER) as process:
            self.assertNotEqual(process.wait(), 0)
        interrupt.unlink()
        self.assertEqual((self.folder_from(self.start(MAKER)) / "content").read_text(), "first")

    def test_the_installer_gets_every_package_pinned_and_only_one_channel(self):
        self.write("bin/micromamba", b'#!/bin/sh\nprintf "%s\\n" "$@"\n').chmod(0o755)
        self.environment["PATH"] = f"{self.folder / 'bin'}:{self.environment['PATH']}"
        for file in "environment.yml", "tools/benchmark/workloads.yml":
            words = self.start(f'make_conda_environment "a b" "$root/{file}"').communicate()[0].splitlines()
            self.assertEqual(
                words[2:7], ["--prefix", "a b", "--override-channels", "--channel", "conda-forge"]
            )
            listed = (ROOT / file).read_text().partition("dependencies:")[2].count("\n  - ")
            self.assertEqual(len(words[7:]), listed)
            for package in words[7:]:
                self.assertRegex(package, r"^[\w-]+=[\d.]+$")


class Demonstration(CommandTest):
    def test_the_bundled_model_agrees_on_every_device(self):
        self.call(ROOT / "tools/demo/make_model.py", "demo", program=sys.executable)
        text = self.call(ROOT / "tools/demo/show.py", COMMAND, "demo", program=sys.executable).stdout
        for device in "cpu:0", "reference:0":
            self.assertRegex(text, rf"\n{device} .* available\n")
            self.assertRegex(text, rf"\n{device} .* ms .* ms  agrees ")
