"""What was made for version 1 works with today's build. See docs/compatibility.md."""

import hashlib
import os
import re
import shutil
import unittest
from itertools import product
from pathlib import Path

import numpy as np

from c_interface import breaks, read_interface
from command_test import ROOT, CommandTest, floats, layer

V1 = Path(__file__).parent / "v1"
BUILD = Path(os.environ["TEST_BUILD_FOLDER"])
BUILT = BUILD / "tests/compatibility"
PRINTED = {"program_c": "2 4\n", "program_cpp": "22 44\nx f32\nplus 1\n1 1\n2\n"}
DIGEST = "fd710fd547d43870b5ece489979ed9c1d595f162be66dc557fdbee5fe433f57b"


class Frozen(unittest.TestCase):
    def test_nothing_in_the_folder_was_edited(self):
        """If this fails, undo the edit. A break is mended in the product."""
        digest = hashlib.sha256()
        for file in sorted(filter(Path.is_file, V1.rglob("*"))):
            digest.update(bytes(file.relative_to(V1)) + file.read_bytes())
        self.assertEqual(digest.hexdigest(), DIGEST)


class Binaries(CommandTest):
    def test_each_program_runs_on_each_plugin(self):
        for program, built, plugins in product(PRINTED, ["frozen", "today"], ["frozen", "today"]):
            self.environment["BACKPLANE_PLUGIN_PATH"] = str(BUILT / plugins)
            for device in "v1_c", "v1_cpp", "cpu":
                with self.subTest(f"{built} {program} on {plugins} {device}"):
                    self.assertEqual(
                        self.call(device, program=BUILT / built / program).stdout, PRINTED[program]
                    )

    def test_the_plugins_conform_also_in_a_child_process(self):
        for device, words in product(["v1_c", "v1_cpp"], [[], ["--isolate"]]):
            with self.subTest(device=device, words=words):
                report = self.report("conform", "--plugin-path", BUILT / "frozen", "--device", device, *words)
                results = {check["name"]: check["result"] for check in report["checks"]}
                self.assertEqual(results["operations/add/f32"], "passed")


class Headers(CommandTest):
    @classmethod
    def setUpClass(cls):
        cls.frozen = read_interface(V1 / "include")

    def test_the_c_headers_have_only_grown(self):
        self.assertEqual(breaks(self.frozen, read_interface(ROOT / "include")), set())

    def test_that_comparison_sees_each_kind_of_break(self):
        for old, new, broken in (
            ("BP_CANCELLED = 10", "BP_CANCELLED = 99", {"BP_CANCELLED"}),
            (
                "bp_context* context, double seconds",
                "bp_context* context, float seconds",
                {"bp_context_set_timeout"},
            ),
            ('"backplane.streams"', '"streams"', {"BP_STREAMS_EXTENSION"}),
            ("double hang_limit_seconds;", "int64_t hang_limit_seconds;", {"bp_runtime_options"}),
            ("} bp_carry;", "void* more; } bp_carry;", {"bp_carry"}),
            ("} bp_monitor;", "void* more; } bp_monitor;", set()),
        ):
            with self.subTest(new):
                copy = shutil.copytree(V1 / "include", self.folder / "include", dirs_exist_ok=True)
                (file,) = (file for file in copy.rglob("*.h") if old in file.read_text())
                file.write_text(file.read_text().replace(old, new))
                self.assertEqual(breaks(self.frozen, read_interface(copy)), broken)

    def test_the_library_exports_every_function(self):
        words = "--wide", "--dyn-syms", BUILD / "lib/libbackplane.so.1"
        exported = re.findall(r"\d (bp_\w+)", self.call(*words, program=os.environ["TEST_READELF"]).stdout)
        self.assertGreater(len(self.frozen.functions()), 50)
        self.assertEqual(self.frozen.functions() - set(exported), set())

    def test_every_header_and_every_key_of_a_record_is_still_there(self):
        def keys(folder):
            texts = (file.read_text() for file in folder.rglob("*.hpp"))
            records = re.findall(r"describe_fields\(RecordOf<(\w+)>(.*?)\n}", "".join(texts), re.S)
            return {(record, key) for record, body in records for key in re.findall(r'field\("(\w+)"', body)}

        self.assertIn(("Port", "name"), keys(V1))
        self.assertEqual(keys(V1) - keys(ROOT / "include"), set())
        self.assertEqual(
            [file for file in V1.rglob("*.h*") if not (ROOT / file.relative_to(V1)).exists()], []
        )


class Command(CommandTest):
    def test_every_flag_is_still_there(self):
        for line in (V1 / "commands.txt").read_text().splitlines():
            command, _, flags = line.partition(": ")
            with self.subTest(command):
                offered = re.findall(
                    r"(?<![\w-])--?[a-zA-Z][\w-]*", self.call(*command.split(), "--help").stdout
                )
                self.assertEqual(set(flags.split()) - set(offered), set())


@unittest.skipUnless(os.uname().machine == "x86_64", "the files are for x86-64")
class CompiledFiles(CommandTest):
    def run_file(self, name, *inputs):
        warning = self.call("run", V1 / name, *inputs, "--output", "out", "--no-cache").stderr
        # A kernel's layout must not change without its version.
        self.assertTrue("cannot be restored" not in warning or "another version" in warning, warning)
        return np.load(self.folder / "out/y.npy")

    def test_a_layer_for_sse2(self):
        x = floats([[1, 2, 3], [4, 5, -6]])
        np.testing.assert_array_equal(self.run_file("layer.bpc", *self.npy_input("x", x)), layer(x))

    def test_a_file_with_external_data_state_and_options(self):
        """`present` is `past` and then `x * w`, where the external `w` is 2 and 3. `y` is its sum."""
        inputs = *self.npy_input("past", floats([[10, 20]])), *self.npy_input("x", floats([[1, 1]]))
        self.assertEqual(self.run_file("stateful.bpc", *inputs).tolist(), [[12, 23]])
