import os
import shutil
import signal
import stat
import subprocess
import unittest
from pathlib import Path
from unittest import mock

import numpy as np
import onnx

from command_test import COMMAND, LAYER, SANITIZER, CommandTest, floats, layer, parse, strict_json

SIM = Path(os.environ["TEST_BUILD_FOLDER"]) / "tests/stand_ins/sim"
X = floats([[1, 2, 3], [4, 5, -6]])
SCALED = "g (float[4] x) => (float[4] y) <float[{}] w = {{{}}}> {{ y = Mul (x, w) }}"


class Cache(CommandTest):
    def setUp(self):
        super().setUp()
        self.kernels = self.folder / ".cache/backplane/kernels"

    def bench(self, case, *words):
        """How often it compiled, and how often the cache served. The answer must be right."""
        report = self.report("bench", case, "--runs", "1", *words)
        self.assertLess(report["error"], 1e-6)
        return report["compile"]["compilations"], report["compile"]["cache_hits"]

    def scaled_case(self, *factors):
        graph = SCALED.format(len(factors), ", ".join(map(str, factors)))
        x = floats([1, 2, 3, 4])
        return self.case("scaled", graph, ([x], [x * floats(factors)]))

    def entries(self):
        return sorted(self.kernels.glob("*/*"))

    def test_a_second_process_compiles_nothing_until_the_cache_is_cleared(self):
        case = self.layer_case()
        self.assertEqual([self.bench(case), self.bench(case)], [(1, 0), (0, 1)])
        self.assertEqual(self.bench(case, "--isolate"), (0, 1))
        self.assertEqual(self.bench(case, "--no-cache"), (1, 0))
        stats = self.report("cache", "stats")
        counts = [stats[key] for key in ("entries", "cache_hits", "cache_misses", "compilations", "clears")]
        self.assertEqual(counts, [1, 2, 1, 1, 0])
        self.assertEqual(stats["bytes"], self.entries()[0].stat().st_size)
        for key in "kernels_generated", "passes_run", "code_bytes", "code_generation_us":
            self.assertGreater(stats[key], 0, key)

        self.assertRegex(self.call("cache", "clear").stdout, r"entries +0, .*(?s:.*)clears +1")
        self.assertEqual(self.bench(case), (1, 0))

    def test_options_are_in_the_key(self):
        case = self.layer_case()
        for words in [], ["-O1"], ["--aggressive"], ["--precision", "bf16"], ["--option", "winograd=off"]:
            self.assertEqual([self.bench(case, *words), self.bench(case, *words)], [(1, 0), (0, 1)], words)

    def test_weights_are_in_the_key_if_they_may_be_baked_in(self):
        self.assertEqual([self.bench(self.scaled_case(2)), self.bench(self.scaled_case(3))], [(1, 0)] * 2)
        self.assertEqual(self.bench(self.scaled_case(1, 2, 3, 4)), (1, 0))
        self.assertEqual(self.bench(self.scaled_case(5, 6, 7, 8)), (0, 1))
        on_sim = ["--plugin-path", SIM, "--device", "sim", "--no-fallback"]
        self.assertEqual(self.bench(self.scaled_case(1, 2, 3, 4), *on_sim), (1, 0))
        self.assertEqual(self.bench(self.scaled_case(1, 2, 3, 4), *on_sim), (0, 1))
        self.assertEqual(self.bench(self.scaled_case(5, 6, 7, 8), *on_sim), (1, 0))

    def test_another_device_or_a_rebuilt_plugin_compiles_anew(self):
        plugin = shutil.copytree(SIM, self.folder / "plugin")
        words = [self.scaled_case(1, 2, 3, 4), "--plugin-path", plugin, "--no-fallback", "--device"]
        self.assertEqual([self.bench(*words, "sim:0"), self.bench(*words, "sim:1")], [(1, 0)] * 2)
        (plugin / "backplane_sim.so").touch()
        self.assertEqual(self.bench(*words, "sim:0"), (1, 0))

    def test_a_damaged_entry_is_compiled_again(self):
        case = self.layer_case()
        self.bench(case)
        (entry,) = self.entries()
        whole = entry.read_bytes()
        flipped = whole[:200] + bytes([whole[200] ^ 1]) + whole[201:]
        for count, damaged in enumerate([flipped, whole[:-1], whole[:5], b""], 1):
            entry.write_bytes(damaged)
            self.assertEqual([self.bench(case), self.bench(case)], [(1, 0), (0, 1)])
            self.assertEqual(self.report("cache", "stats")["damaged_entries"], count)

    def test_it_is_private_and_a_folder_that_others_can_write_is_not_used(self):
        case = self.layer_case()
        self.bench(case)
        for path in self.kernels, *self.kernels.rglob("*"):
            self.assertEqual(stat.S_IMODE(path.stat().st_mode) & 0o077, 0, path)
        for path in self.entries()[0], self.kernels / "cpu", self.kernels:
            path.chmod(0o777)
            self.assertEqual(self.call("check", case).stderr.count("others can write"), 1)
            path.chmod(0o777)
            self.assertEqual(self.bench(case), (1, 0))
            path.chmod(0o700)

    def test_a_folder_that_cannot_be_made_costs_one_warning(self):
        blocked = self.write("file", b"") / "cache"
        warnings = self.call("check", self.layer_case(), "--cache-dir", blocked).stderr
        self.assertRegex(warnings, r"\Awarning: .*cached only in memory.*\n\Z")

    def test_beyond_the_limit_what_was_used_longest_ago_goes(self):
        self.environment["BACKPLANE_CACHE_LIMIT_MB"] = "1"
        case = self.layer_case()
        self.bench(case)
        (used,) = self.entries()
        os.utime(used, (1, 1))
        for age in 3, 2:
            os.utime(self.write(used.with_name(str(age)), bytes(600_000)), (age, age))
        self.assertEqual([self.bench(case), self.bench(case, "-O1")], [(0, 1), (1, 0)])
        self.assertLessEqual({used.name, "3"}, {entry.name for entry in self.entries()})
        self.assertEqual(len(self.entries()), 3)
        self.environment["BACKPLANE_CACHE_LIMIT_MB"] = "-1"
        self.assert_error(["cache", "stats"], "BACKPLANE_CACHE_LIMIT_MB", "whole number")

    def with_disk(self, condition):
        preloaded = f"{os.environ['TEST_BUILD_FOLDER']}/tests/stand_ins/libstand_in_failing_disk.so"
        return mock.patch.dict(self.environment, LD_PRELOAD=preloaded, STAND_IN_DISK=condition)

    def test_a_full_or_read_only_disk_costs_one_warning_and_is_still_read(self):
        case = self.layer_case()
        self.bench(case)
        kept = self.entries()
        for condition, cause in ("full", "No space left"), ("read_only", "Read-only"):
            with self.subTest(condition), self.with_disk(condition):
                self.assertEqual(self.bench(case), (0, 1))
                warnings = self.call("check", case, "-O1").stderr
                self.assertRegex(warnings, r"\Awarning: .*cached only in memory.*\n\Z")
                self.assertIn(cause, warnings)
                self.assertEqual(self.entries(), kept)

    @unittest.skipIf(SANITIZER == "thread", "the thread sanitizer writes a file of its own")
    def test_a_limit_on_the_size_of_files_ends_no_process(self):
        words = ["-c", 'ulimit -f 0 && exec "$@"', "sh", COMMAND, "check", self.layer_case()]
        self.assertIn("cached only in memory", self.call(*words, program="sh").stderr)
        words[-2:] = "run", self.model(), "--output", "out"
        self.call(*words[4:])
        earlier = {file: file.read_bytes() for file in (self.folder / "out").iterdir()}
        self.assertIn("File too large", self.call(*words, program="sh", status=1).stderr)
        self.assertEqual({file: file.read_bytes() for file in (self.folder / "out").iterdir()}, earlier)

    def test_what_a_killed_process_has_half_written_is_not_read(self):
        case = self.layer_case()
        with self.with_disk("kill"):
            self.call("check", case, status=-signal.SIGKILL)
        self.assertEqual(len(self.entries()), 1)
        self.assertEqual([self.bench(case), self.bench(case)], [(1, 0), (0, 1)])
        self.assertEqual(self.report("cache", "stats")["damaged_entries"], 0)
        self.call("cache", "clear")
        self.assertEqual(self.entries(), [])

    def test_eight_processes_fill_it_beyond_its_limit(self):
        """Each goes through the same models from another start, and evicts while the others read."""
        self.environment["BACKPLANE_CACHE_LIMIT_MB"] = "1"
        x = floats([1, 2, 3, 4])
        cases = [self.case(f"by {n}", SCALED.format(1, n), ([x], [x * n])) for n in range(2, 18)]
        self.call("check", cases[0])
        for number in range(100):
            self.write(self.entries()[0].with_name(f"old {number}"), bytes(10_000))
        orders = [cases[start:] + cases[:start] for start in range(0, 16, 2)]
        pipes = {"env": self.environment, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        runs = [subprocess.Popen([COMMAND, "check", *order, "--json"], **pipes) for order in orders]
        self.assertEqual([strict_json(run.communicate()[0])["passed"] for run in runs], [16] * 8)
        stats = self.report("cache", "stats")
        self.assertEqual(stats["damaged_entries"], 0)
        self.assertLessEqual(stats["bytes"], stats["limit_bytes"])

    def test_many_processes_share_it(self):
        words = [COMMAND, "check", self.layer_case(), "--json"]
        runs = [subprocess.Popen(words, env=self.environment, stdout=subprocess.PIPE) for _ in range(8)]
        self.assertEqual([strict_json(run.communicate()[0])["passed"] for run in runs], [1] * 8)
        stats = self.report("cache", "stats")
        self.assertEqual((stats["entries"], stats["damaged_entries"]), (1, 0))
        self.assertEqual(stats["cache_hits"] + stats["cache_misses"], 8)


class CompiledFiles(CommandTest):
    def compile(self, model, *words, target="cpu"):
        self.call("compile", model, "--target", target, "-o", "model.bpc", *words)
        return self.folder / "model.bpc"

    def compilations(self, file, *words):
        return self.report("bench", file, "--runs", "1", "--no-cache", *words)["compile"]["compilations"]

    def assert_runs_the_layer(self, file):
        self.call("run", file, *self.npy_input("x", X), "--output", "out")
        np.testing.assert_array_equal(np.load(self.folder / "out/y.npy"), layer(X))

    def test_it_runs_without_compiling_and_remembers_its_options(self):
        file = self.compile(self.model(), "-O1", "--option", "winograd=off")
        (self.folder / "model.onnx").unlink()
        self.assert_runs_the_layer(file)
        self.assertEqual([self.compilations(file), self.compilations(file, "--dim", "batch=9")], [0, 0])
        self.assertIn("compiling anew", self.call("run", file, "-O2").stderr)
        self.assertEqual(self.compilations(file, "--device", "reference"), 1)

    def test_it_can_carry_state(self):
        graph = """g (float[past, 2] old, float[1, 2] x) => (float[total, 2] all) {
            new = Neg (x) all = Concat <axis = 0> (old, new) }"""
        file = self.compile(self.model(graph), "--carry")
        self.assertEqual(self.compilations(file, "--dim", "past=7"), 0)
        self.assertIn("capacity of old", self.call("explain", file, "--graph").stdout)
        inputs = [*self.npy_input("old", floats([[1, 2]])), *self.npy_input("x", floats([[3, 4]]))]
        self.call("run", file, *inputs, "--output", "out")
        np.testing.assert_array_equal(np.load(self.folder / "out/all.npy"), [[1, 2], [-3, -4]])

    def test_bench_sets_carried_state_back_for_each_run(self):
        graph = """g (float[past, 2] old, float[1, 2] x) => (float[total, 2] all) {
            all = Concat <axis = 0> (old, x) }"""
        case = self.case("grows", graph, ([floats([[1, 2]]), floats([[3, 4]])], [floats([[1, 2], [3, 4]])]))
        self.swap_model(case, self.compile(case / "model.onnx", "--carry"))
        self.assertEqual(self.report("bench", case, "--runs", "5")["error"], 0)

    def test_it_holds_external_data(self):
        model = parse(LAYER)
        for weight in model.graph.initializer:
            weight.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(weight), weight.name))
        (self.folder / "source").mkdir()
        onnx.save(model, self.folder / "source/m.onnx", save_as_external_data=True, size_threshold=0)
        self.assertEqual(len(list((self.folder / "source").iterdir())), 2)
        file = self.compile("source/m.onnx")
        shutil.rmtree(self.folder / "source")
        self.assert_runs_the_layer(file)

    def test_each_architecture_runs_here_or_is_refused(self):
        (cpu,) = (one for one in self.report("devices")["devices"] if one["id"] == "cpu:0")
        for name in ["sse2", "avx2", "avx512"] if os.uname().machine == "x86_64" else ["neon"]:
            with self.subTest(name):
                file = self.compile(self.model(), target=f"cpu:{name}")
                if name in cpu["capability"]["features"]:
                    self.assert_runs_the_layer(file)
                    self.assertEqual(self.compilations(file), 0)
                else:
                    self.assert_error(["run", file], f"compiled for cpu:{name}", "this processor lacks")

    def test_a_device_for_fixed_shapes_gets_the_sizes_that_are_named(self):
        plugin = ["--plugin-path", SIM, "--deny", "sim:0"]
        model = self.model("g (float[n] x) => (float[n] y) { y = Mul (x, x) }")
        file = self.compile(model, *plugin, "--dim", "n=5", target="sim")
        self.assertEqual([self.compilations(file, *plugin, "--dim", f"n={n}") for n in (5, 6)], [0, 1])
        self.assert_error(["run", file], "no device 'sim'")

    def test_a_file_is_not_taken_for_a_compiled_one_by_its_content(self):
        disguised = self.compile(self.model()).rename(self.folder / "harmless.onnx")
        self.assert_error(["run", disguised], "may hold machine code", "must end in .bpc")
        self.assert_error(["run", self.model(name="plain.bpc")], "is not a compiled file")

    def test_a_bad_file_says_what_is_wrong(self):
        whole = self.compile(self.model()).read_bytes()
        place = whole.index(b"kernel/") + 300
        for content, message in [
            (whole[:-10], "cut short"),
            (whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :], "damaged"),
            (whole[:8] + b"\x02" + whole[9:], "format 2"),
        ]:
            self.assert_error(["run", self.write("bad.bpc", content)], "bad.bpc", message)

    def test_bad_usage_writes_nothing(self):
        words = ["compile", self.model(), "-o", "model.bpc", "--target"]
        self.assert_error([*words, "cpu:z80"], "no architecture 'z80'")
        self.assert_error(
            [*words, f"cpu:{'sse2' if os.uname().machine == 'x86_64' else 'neon'}", "--option", "isa=x"],
            "leave out",
        )
        self.assert_error([*words, "gpu:large"], "no plugin 'gpu'")
        self.assert_error([*words, "gpu"], "no device 'gpu'")
        self.assert_error([*words, "reference"], "cannot serialise")
        self.assert_error([*words, "sim:big", "--plugin-path", SIM], "only for its own device")
        self.assert_error(
            ["compile", "model.onnx", "--target", "cpu", "-o", "model.onnx"], "must end in .bpc"
        )
        self.assert_error(["compile", "model.onnx", "--target", "cpu", "-o", "absent/m.bpc"], "cannot write")
        self.assertEqual(list(self.folder.glob("model.bpc*")), [])
