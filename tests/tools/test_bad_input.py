import json
import struct

import numpy as np
import onnx

from command_test import DEVICE, LAYER, CommandTest, floats, parse

COMMANDS = ["devices", "run", "check", "bench", "explain"]


class BadModels(CommandTest):
    def assert_refused(self, model, *fragments):
        for command in "run", "bench", "explain":
            with self.subTest(command):
                self.assert_error([command, model, "--device", DEVICE], *fragments)

    def test_a_missing_file(self):
        self.assert_refused("absent.onnx", "absent.onnx")

    def test_an_empty_file(self):
        self.assert_refused(self.write("model.onnx", b""), "model.onnx", "empty")

    def test_a_truncated_file(self):
        whole = self.model().read_bytes()
        self.assert_refused(self.write("model.onnx", whole[: len(whole) // 2]), "model.onnx", "truncated")

    def test_a_git_lfs_pointer(self):
        pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 90387606\n"
        self.assert_refused(self.write("model.onnx", pointer.encode()), "model.onnx", "Git LFS")

    def test_a_safetensors_file(self):
        header = json.dumps({"w": {"dtype": "F32", "shape": [1], "data_offsets": [0, 4]}}).encode()
        content = struct.pack("<Q", len(header)) + header + bytes(4)
        self.assert_refused(self.write("model.onnx", content), "model.onnx", "safetensors")

    def test_missing_external_data(self):
        model = parse(LAYER)
        model.graph.initializer[0].CopyFrom(onnx.numpy_helper.from_array(np.ones((3, 2), np.float32), "w"))
        file = self.folder / "model.onnx"
        onnx.save(model, file, save_as_external_data=True, location="weights.bin", size_threshold=0)
        self.on_device("run", file)
        (self.folder / "weights.bin").unlink()
        self.assert_refused(file, "weights.bin")

    def test_an_unknown_operator(self):
        graph = "g (float[1] x) => (float[1] y) { [mystery] y = example.Frobnicate (x) }"
        self.assert_refused(self.model(graph), "Frobnicate", "mystery")


class BadArguments(CommandTest):
    def assert_run_fails(self, words, *fragments):
        self.assert_error(["run", self.model(), "--device", DEVICE, *words], *fragments)

    def test_an_input_with_the_wrong_name(self):
        self.assert_run_fails(self.npy_input("image", floats([[1, 2, 3]])), "'image'", "It has: x")

    def test_an_input_with_the_wrong_type(self):
        self.assert_run_fails(self.npy_input("x", np.full((1, 3), 1e300)), "'x'", "f64", "f32")

    def test_an_input_with_the_wrong_shape(self):
        self.assert_run_fails(self.npy_input("x", floats([[1, 2]])), "'x'", "[1, 2]", "3")
        self.assert_run_fails(self.npy_input("x", floats([1, 2, 3])), "'x'", "[3]")

    def test_an_input_file_that_is_missing_or_no_tensor(self):
        self.assert_run_fails(["--input", "x=absent.npy"], "absent.npy")
        self.assert_run_fails(["--input", f"x={self.write('x.npy', b'1, 2, 3')}"], "x.npy")

    def test_inputs_that_are_incomplete_or_disagree(self):
        model = self.model("g (float[n] a, float[n] b) => (float[n] y) { y = Add (a, b) }")
        words = ["run", model, "--device", DEVICE, *self.npy_input("a", floats([1, 2]))]
        self.assert_error(words, "'b'", "--input b=FILE")
        self.assert_error([*words, *self.npy_input("b", floats([1, 2, 3]))], "'a'", "'b'", "'n'")

    def test_an_unknown_dimension(self):
        self.assert_run_fails(["--dim", "tokens=4"], "'tokens'", "It has: batch")

    def test_a_dimension_too_large_for_any_memory(self):
        for size in 2**56, 2**63 - 1:
            self.assert_run_fails(["--dim", f"batch={size}"])

    def test_an_output_folder_that_is_a_file(self):
        self.assert_run_fails(["--output", "model.onnx"], "model.onnx")

    def test_an_unknown_pinned_node(self):
        self.assert_run_fails(["--pin", "nobody=reference"], "nobody")

    def test_an_option_that_the_device_lacks(self):
        self.assert_run_fails(["--option", "colour=blue"], "colour")
        self.assert_run_fails(["--precision", "tf32"], "precision=tf32")

    def test_a_damaged_settings_file(self):
        self.assert_run_fails(["--settings", self.write("settings.json", b"{")], "settings.json")

    def test_an_unknown_device(self):
        model, case = self.model(), self.layer_case()
        for words in ["run", model], ["check", case], ["bench", case], ["explain", model]:
            with self.subTest(words[0]):
                self.assert_error([*words, "--device", "abacus"], "'abacus'", "reference")


class Usage(CommandTest):
    def test_help_names_every_command_and_each_has_its_own(self):
        text = self.call("--help").stdout
        for command in COMMANDS:
            self.assertIn(command, text)
            self.assertIn("--json", self.call(command, "--help").stdout)

    def test_version(self):
        self.assertRegex(self.call("--version").stdout, r"\Abackplane \d+\.\d+\.\d+\n\Z")

    def test_wrong_usage_has_status_two_and_names_the_mistake(self):
        mistakes = {
            "": "command",
            "dance": "dance",
            "run": "MODEL",
            "check": "CASE",
            "devices --colour": "--colour",
            "run m -O4": "'4'",
            "run m --threads 0": "--threads",
            "run m --threads -1": "--threads",
            "run m --precision fp3": "fp3",
            "run m --log-level loud": "loud",
            "run m --output o --format csv": "csv",
            "run m --format pb": "--output",
            "run m --input x": "NAME=FILE",
            "run m --input x=a --input x=b": "twice",
            "run m --input x=a --dim n=1": "--dim",
            "run m --dim n=-1": "'-1'",
            "run m --dim n=2x": "'2x'",
            "check c --rtol nan": "--rtol",
            "bench m --runs 0": "--runs",
            "bench m --runs 1 --seconds 1": "--seconds",
        }
        for line, fragment in mistakes.items():
            with self.subTest(line):
                self.assert_error(line.split(), fragment, "--help", status=2)
