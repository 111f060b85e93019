"""ONNX Runtime's transformer operators, against formulas that tools/compare-models checks against it."""

import subprocess
import sys

import numpy as np
import onnx.parser

from command_test import DEVICE, ROOT, CommandTest

ONE_STEP = """step (float[1, 1, 8] x, float[1, 1, 3, 8] past, int32[1] last, int32[1] total)
    => (float[1, 1, 8] y) {
    [subject] y = com.microsoft.GroupQueryAttention <num_heads = 1, kv_num_heads = 1 %s>
        (x, x, x, past, past, last, total) }"""

# A step as published language models have it: the lengths come from the mask.
DECODER = """decoder (float[1, tokens, 8] x, float[1, 1, length, 8] past, int64[1, total] mask)
    => (float[1, tokens, 8] y, float[1, 1, total, 8] present) <int64[1] one = {1}, int64 second = {1}> {
    count = ReduceSum (mask, one)
    before = Sub (count, one)
    last = Cast <to = 6> (before)
    shape = Shape (mask)
    size = Gather (shape, second)
    longest = Cast <to = 6> (size)
    y, present, values = com.microsoft.GroupQueryAttention <num_heads = 1, kv_num_heads = 1>
        (x, x, x, past, past, last, longest) }"""


def parse(graph):
    return onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : 18, "com.microsoft" : 1]> {graph}')


class Microsoft(CommandTest):
    def test_every_form_agrees_with_its_formula(self):
        subprocess.run(
            [sys.executable, ROOT / "tests/cases/make_microsoft_cases.py", self.folder], check=True
        )
        # Results are of the order of 1, and are sums of such terms. Some in float16 are rounded twice.
        for kind, tolerance in ("float", "1e-5"), ("specified", "1e-5"), ("float16", "2e-3"):
            for device in "reference", DEVICE:
                with self.subTest(kind=kind, device=device):
                    flags = "--device", device, "--no-fallback", "--rtol", tolerance, "--atol", tolerance
                    report = self.report("check", kind, *flags)
                    self.assertEqual(report["passed"], len(list((self.folder / kind).iterdir())))

    def test_a_prompt_and_the_steps_after_it_share_one_compilation(self):
        x = np.random.default_rng(0).standard_normal((1, 7, 8), np.float32)
        powers = np.tril(np.exp(x @ x.mT / np.float32(8**0.5)))
        y = powers / powers.sum(-1, keepdims=True) @ x
        steps = [
            (
                [x[:, start:end], x[None, :, :start], np.ones((1, end), np.int64)],
                [y[:, start:end], x[None, :, :end]],
            )
            for start, end in ((0, 3), (3, 4), (4, 5), (5, 7))
        ]
        (case,) = self.on_device("check", self.case("decoder", parse(DECODER), *steps), "--atol", "1e-5")[
            "cases"
        ]
        self.assertEqual((case["result"], case["data_sets"], case["compilations"]), ("passed", 4, 1))

    def one_step(self, last, total, attributes=""):
        inputs = {"x": np.ones((1, 1, 8), np.float32), "past": np.ones((1, 1, 3, 8), np.float32)}
        inputs |= {"last": np.array([last], np.int32), "total": np.array([total], np.int32)}
        flags = [word for name, array in inputs.items() for word in self.npy_input(name, array)]
        return ["run", self.model(parse(ONE_STEP % attributes)), *flags]

    def test_a_position_beyond_the_cache_is_an_error_that_names_the_node(self):
        self.assert_error(self.one_step(last=4, total=4), "subject", "out of range")

    def test_a_sequence_of_no_tokens_gives_zeros(self):
        (y,) = self.on_device(*self.one_step(last=-1, total=4))["outputs"]
        self.assertEqual((y["min"], y["max"], y["not_finite"]), (0, 0, 0))

    def test_caches_of_other_layouts_are_refused(self):
        self.assert_error(
            self.one_step(3, 4, ", sliding_window_cache = 1"), "subject", "sliding_window_cache"
        )
        self.assert_error(self.one_step(3, 4, ', k_quant_type = "PER_TENSOR"'), "subject", "quantised cache")

    def test_shapes_that_do_not_fit_are_errors_that_say_why(self):
        inputs = "float[2, 3, 8] x, float[8, 25] weights, float[5] five, int32[3] three"
        for call, cause in {
            "MultiHeadAttention <num_heads = 3> (x, x, x)": "does not split into 3 heads",
            "MultiHeadAttention <num_heads = 0> (x, x, x)": "'num_heads' must be positive",
            "MultiHeadAttention <num_heads = 2> (x, x, x, five)": "the length of the bias is 5",
            "MultiHeadAttention <num_heads = 2> (x, x, x, , three)": "the length of the mask is 3",
            "Attention <num_heads = 2> (x, weights)": "the 25 columns of the weights do not split",
            "SkipLayerNormalization (x, x, five)": "the length of input 2 is 5, but must be 8",
        }.items():
            with self.subTest(call):
                graph = f"bad ({inputs}) => (float[2, 3, 8] y) {{ [subject] y = com.microsoft.{call} }}"
                self.assert_error(["run", self.model(parse(graph))], "subject", cause)
