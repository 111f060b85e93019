import shutil
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import onnx.printer

from command_test import LAYER, CommandTest, floats, layer, read_pb

NODE_CASES = Path(onnx.__file__).parent / "backend/test/data/node"
HEADER = '<ir_version: 10, opset_import: ["" : 21]>\n'


class TextForm(CommandTest):
    def outputs(self, model, *words):
        report = self.report(
            "run", model, "--device", "reference", "--output", "out", "--format", "pb", *words
        )
        return {each["name"]: read_pb(self.folder / each["file"]) for each in report["outputs"]}

    def assert_read_as_onnx_reads_it(self, text):
        found = self.outputs(self.write("model.onnxtxt", text.encode()))
        expected = self.outputs(self.model(onnx.parser.parse_model(text)))
        self.assertEqual(list(found), list(expected))
        for name, array in expected.items():
            self.assertEqual((found[name].dtype, found[name].shape), (array.dtype, array.shape), name)
            self.assertEqual(found[name].tobytes(), array.tobytes(), name)

    def assert_printed_cases_pass(self, *names):
        for name in names:
            case = shutil.copytree(NODE_CASES / f"test_{name}", self.folder / "cases" / name)
            (case / "model.onnx").write_text(onnx.printer.to_text(onnx.load(case / "model.onnx")))
        self.assertEqual(self.report("check", "cases", "--device", "reference")["passed"], len(names))

    def test_text_is_known_by_its_content(self):
        x = floats([[1, 2, 3]])
        for name, start in ("model.onnxtxt", ""), ("model.onnx", "\ufeff# A comment\r\n"):
            model = self.write(name, (start + HEADER + LAYER).encode())
            np.testing.assert_array_equal(self.outputs(model, *self.npy_input("x", x))["y"], layer(x))

    def test_printed_cases_with_every_kind_of_attribute(self):
        self.assert_printed_cases_pass(
            "constant", "conv_with_autopad_same", "clip_default_max", "upsample_nearest", "einsum_transpose",
            "gemm_all_attributes", "layer_normalization_2d_axis0_expanded",
        )  # fmt: skip

    def test_printed_cases_with_bodies_sequences_and_optionals(self):
        self.assert_printed_cases_pass("if", "if_opt", "loop11", "loop13_seq", "scan9_sum", "identity_opt")

    def test_functions_with_defaults_references_and_overloads(self):
        model = self.write("model.onnxtxt", b"""
            <ir_version: 10, opset_import: ["" : 21, "my.own" : 1]>
            g (float[2] x) => (a, b, c) {
                a = my.own.leak (x)
                b = my.own.leak <slope = 3.0> (x)
                c = my.own.leak:flipped (x)
            }
            <domain: "my.own", opset_import: ["" : 21], doc_string: "Leaks">
            leak <slope: float = 0.5> (float[n] v) => (w) <float[n] w> {
                w = LeakyRelu <alpha: float = @slope> (v)
            }
            <domain: "my.own", overload: "flipped", opset_import: ["" : 21]>
            leak (v) => (w) { w = Neg (v) }""")  # fmt: skip
        found = self.outputs(model, *self.npy_input("x", floats([-2, 4])))
        self.assertEqual([each.tolist() for each in found.values()], [[-1, 4], [-6, 4], [2, -4]])

    def test_constants_of_every_type(self):
        constants = {
            "float[7]": "1, -2.5, 1e+06, 3.E-2, inf, -Infinity, nan",
            "double[2]": "0.1, 1.7976931348623157e308",
            "float16[2]": "15360, 49152",
            "bfloat16[1]": "16256",
            "bool[2]": "1, 0",
            "int8[2]": "-128, 127",
            "uint8[1]": "255",
            "int16[1]": "-32768",
            "uint16[1]": "65535",
            "int32[2, 1]": "-2147483648, 2147483647",
            "uint32[1]": "4294967295",
            "int64": "-9223372036854775808",
            "uint64[1]": "18446744073709551615",
            "float8e4m3fn[2]": "56, 192",
            "int4[3]": "247, 1",
            "float[0]": "",
        }
        names = ", ".join(f"c{i}" for i in range(len(constants)))
        values = ", ".join(f"{type} c{i} = {{{text}}}" for i, (type, text) in enumerate(constants.items()))
        self.assert_read_as_onnx_reads_it(f"{HEADER} g () => ({names}) <{values}> {{}}")

    def test_the_corners_of_the_syntax(self):
        self.assert_read_as_onnx_reads_it(r"""
            <ir_version: 10, opset_import: ["" : 21], producer_name: "a \"b\" # c", producer_version: "1",
             domain: "d", model_version: 1, doc_string: "", metadata_props: ["k": "v", "l": "w"]>
            "a graph" (float[?, "a b", n] "in/put\\", float top = {0.25}) => (float[] y, z, w)
            <map(int64, seq(string)) unused, int64[1] one = {1}> {  # A comment
                ["a node"] clipped = Clip ("in/put\\", , top)
                floored = Clip (clipped, "", top,)
                y = LeakyRelu (floored) <alpha: float = 2>
                scales = Constant <value_floats = [0.5, 2.0]> ()
                named = Constant <value = float[2] name = {3, 4}> ()
                z = Mul (scales, named)
                w = Transpose <perm = [2, 0, 1]> (y)
            }""")

    def test_external_data(self):
        self.write("folder/weights.bin", floats([1, 2, 3]).tobytes())
        text = 'g () => (y) <float[2] w = ["location": "weights.bin", "offset": "4"]> { y = Neg (w) }'
        model = self.write("folder/model.onnxtxt", (HEADER + text).encode())
        np.testing.assert_array_equal(self.outputs(model)["y"], floats([-2, -3]))

    def test_a_mistake_is_reported_with_its_line_and_column(self):
        """The caret marks the place, and is not part of the text."""
        mistakes = {
            "g (^flot[2] x) => (y) {}": "expected a type",
            "g (float[2 ^x) => (y) {}": "expected ',' or ']', but found 'x'",
            "g () ^-> (y) {}": "expected '=>'",
            'g () => ("é") { "é" = Neg (x ^}': "expected ',' or ')'",
            "g () => (y) { y = Neg (x) ^": "the end of the text",
            'g () => (y) { y = Neg (^"x) }': "never closed",
            "g () => (y) { y = Op <a = ^[]> () }": "must say its type",
            "g () => (y) { y = Op <a: int = ^1.5> () }": "expected an integer",
            "g () => (y) { y = Op <a = ^9223372036854775808> () }": "out of range",
            "g () => (y) { y = Op <a = [^float[1] {1}]> () }": "lists of tensors",
            "g () => (y) <float[1] y = {^1e39}> {}": "out of range",
            "g () => (y) <uint8[1] y = {^256}> {}": "out of range for u8",
            "g () => (y) <uint64[1] y = {^-1}> {}": "out of range",
            "g () => (y) <float16[1] y = {^0.5}> {}": "their bits",
            "g () => (y) <float[3] y = ^{1, 2}> {}": "3 numbers, but there are 2",
            "g () => (y) <^float[n] y = {1}> {}": "fixed shape",
            "g () => (y) <^float[4294967296, 4294967296] y = {}> {}": "too large",
            "g () => (y) <int8[2] y = ^...> {}": "onnx.printer leaves some out",
            'g () => (y) <float[1] y = ^["location": "../up"]> {}': "outside the model's folder",
            "g (^string[1] x) => (x) {}": "string is not supported",
            "g (^seq(seq(float)) x) => (x) {}": "nested",
        }
        for text, fragment in mistakes.items():
            with self.subTest(text):
                model = self.write("model.onnxtxt", (HEADER + text.replace("^", "")).encode())
                self.assert_error(["run", model], f"line 2, column {text.index('^') + 1}: ", fragment)

    def test_text_that_is_no_whole_model(self):
        self.assert_error(["run", self.write("model.onnx", LAYER.encode())], "names no opset")
        self.assert_error(["run", self.write("model.onnxtxt", b"<opsets: 1>")], "model.onnxtxt")
        self.assert_error(["run", self.write("model.onnxtxt", b"")], "is empty")
        self.assert_error(["run", self.write("model.txtpb", b"ir_version: 10\n")], "protobuf's text format")
