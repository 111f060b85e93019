"""Inputs and outputs that are sequences or optionals."""

import zipfile

import numpy as np
import onnx
from onnx import numpy_helper

from command_test import DEVICE, CommandTest, floats

APPEND = "g (seq(float[n]) s, float[2] t) => (seq(float[]) y) { y = SequenceInsert (s, t) }"
PASS_ON = "g (optional({0}) x) => (optional({0}) y) {{ y = Identity (x) }}"
ONE, TWO = floats([1, 2]), floats([3, 4])


def lists(arrays):
    return [array.tolist() for array in arrays]


class Values(CommandTest):
    def message(self, name, message):
        return self.write(name, message.SerializeToString())

    def test_a_sequence_goes_in_and_comes_out_as_pb(self):
        self.message("s.pb", numpy_helper.from_list([ONE]))
        words = ["run", self.model(APPEND), "--input", "s=s.pb", *self.npy_input("t", TWO)]
        self.on_device(*words, "--output", "out", "--format", "pb")
        expected = numpy_helper.from_list([ONE, TWO], "y").SerializeToString()
        self.assertEqual((self.folder / "out/y.pb").read_bytes(), expected)

    def test_a_sequence_goes_in_and_comes_out_as_npz(self):
        np.savez(self.folder / "s.npz", ONE, -ONE)
        words = ["run", self.model(APPEND), "--input", "s=s.npz", *self.npy_input("t", TWO)]
        (y,) = self.on_device(*words, "--output", "out")["outputs"]
        self.assertEqual((y["file"], [each["max"] for each in y["tensors"]]), ("out/y.npz", [2, -1, 4]))
        with np.load(self.folder / y["file"]) as found, zipfile.ZipFile(self.folder / y["file"]) as archive:
            self.assertEqual(lists(found[f"arr_{i}"] for i in range(3)), lists([ONE, -ONE, TWO]))
            self.assertIsNone(archive.testzip())
        lines = self.call(*words, "--device", DEVICE).stdout.splitlines()
        self.assertEqual(lines[:3], ["y: a sequence of 3 tensors", "  0: f32[2]", "    1, 2"])

    def test_optionals_go_in_and_come_out(self):
        for type, content in ("float[2]", ONE), ("float[2]", None), ("seq(float[2])", [ONE, TWO]):
            with self.subTest(type=type, content=content):
                self.message("x.pb", numpy_helper.from_optional(content))
                model = self.model(PASS_ON.format(type))
                self.on_device("run", model, "--input", "x=x.pb", "--output", "out", "--format", "pb")
                expected = numpy_helper.from_optional(content, "y").SerializeToString()
                self.assertEqual((self.folder / "out/y.pb").read_bytes(), expected)

    def test_an_optional_may_be_a_plain_tensor_or_left_out(self):
        model = self.model("g (optional(float[2]) x, float[2] t) => (bool y) { y = OptionalHasElement (x) }")
        self.pb("x.pb", ONE)
        for words, present in ([], 0), (["--input", "x=x.pb"], 1), (self.npy_input("x", ONE), 1):
            report = self.on_device("run", model, *self.npy_input("t", TWO), *words)
            self.assertEqual(report["outputs"][0]["max"], present)
            self.assertEqual(report["inputs"][0].get("absent", False), not present)

    def test_a_random_sequence_has_two_tensors(self):
        (y,) = self.on_device("run", self.model(APPEND), "--dim", "n=5")["outputs"]
        self.assertEqual([each["shape"] for each in y["tensors"]], [[5], [5], [2]])

    def test_a_file_of_the_wrong_kind_is_refused(self):
        whole = numpy_helper.from_list([ONE, TWO]).SerializeToString()
        typed = onnx.helper.make_tensor("", onnx.TensorProto.FLOAT, [2], [1, 2])
        for content, fragment in [
            (numpy_helper.from_array(ONE).SerializeToString(), "holds a tensor, but a sequence is needed"),
            (typed.SerializeToString(), "holds a tensor, but a sequence is needed"),
            (whole[:-1], "whole ONNX sequence"),
            (numpy_helper.from_list([[ONE]]).SerializeToString(), "nested"),
            (numpy_helper.from_list([ONE, np.array([1])]).SerializeToString(), "tensor 1: it holds i64"),
        ]:
            with self.subTest(fragment):
                self.write("s.pb", content)
                words = ["run", self.model(APPEND), "--input", "s=s.pb", *self.npy_input("t", TWO)]
                self.assert_error(words, "s.pb", fragment)

    def test_check_compares_sequences_tensor_by_tensor(self):
        case = self.case("append", APPEND)
        self.message("append/test_data_set_0/input_0.pb", numpy_helper.from_list([ONE]))
        self.pb("append/test_data_set_0/input_1.pb", TWO)
        for expected, fragment in [
            ([ONE, TWO], ""),
            ([ONE, ONE], "has a tensor at position 1 that differs in 2 of 2 elements"),
            ([ONE], "is a sequence of 2 tensors, but a sequence of 1 tensor was expected"),
        ]:
            self.message("append/test_data_set_0/output_0.pb", numpy_helper.from_list(expected))
            (found,) = self.on_device("check", case, status=1 if fragment else 0)["cases"]
            self.assertEqual(found["result"], "wrong" if fragment else "passed")
            self.assertIn(fragment, found["message"])

    def test_check_tells_an_absent_optional_from_a_present_one(self):
        case = self.case("maybe", PASS_ON.format("float[2]"))
        self.message("maybe/test_data_set_0/input_0.pb", numpy_helper.from_optional(None))
        self.message("maybe/test_data_set_0/output_0.pb", numpy_helper.from_optional(None))
        self.on_device("check", case)
        self.message("maybe/test_data_set_0/output_0.pb", numpy_helper.from_optional(ONE))
        (found,) = self.on_device("check", case, status=1)["cases"]
        self.assertIn("is absent, but f32[2] was expected", found["message"])
