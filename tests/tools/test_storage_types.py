"""The types that only store numbers. The answers come from ml_dtypes, which the onnx package brings."""

import itertools

import ml_dtypes
import numpy as np
from onnx import numpy_helper

from command_test import floats, read_pb
from sweep import WAYS, Sweep, SweepTest, int64s, onnx_type

FLOAT8 = [
    ml_dtypes.float8_e4m3fn,
    ml_dtypes.float8_e4m3fnuz,
    ml_dtypes.float8_e5m2,
    ml_dtypes.float8_e5m2fnuz,
]
FLOAT4 = ml_dtypes.float4_e2m1fn
EXPONENT = ml_dtypes.float8_e8m0fnu
INTEGERS = [ml_dtypes.int4, ml_dtypes.uint4, ml_dtypes.int2, ml_dtypes.uint2]
ALL = [*FLOAT8, FLOAT4, EXPONENT, *INTEGERS]


def limits(dtype):
    return (ml_dtypes.iinfo if dtype in INTEGERS else ml_dtypes.finfo)(dtype)


def every(dtype):
    bits = limits(dtype).bits
    return np.arange(2**bits, dtype=np.uint8 if bits <= 8 else np.uint16).view(dtype)


def around(points):
    return np.nextafter(points, -np.inf), points, np.nextafter(points, np.inf)


def hard_floats():
    """Each bf16, which includes every tie of the narrower floats, and its two neighbours in f32."""
    return np.concatenate(around(every(ml_dtypes.bfloat16).astype(np.float32)))


class StorageTypes(SweepTest):
    def expect_bits(self, sweep, name, array):
        """`check` takes minus zero for zero, so this compares the bits of the numbers as f32."""
        wide = sweep.cast(name, np.float32)
        numbers = sweep.node("Where", sweep.node("IsNaN", wide), np.float32(0.1), wide)
        expected = np.where(np.isnan(array.astype("f4")), np.float32(0.1), array.astype("f4"))
        sweep.expect(sweep.node("BitCast", numbers, to=onnx_type("u4")), expected.view("u4"))

    def test_every_code_is_read(self):
        sweep = Sweep(26)
        for dtype in ALL:
            for x in sweep.forms(every(dtype)):
                self.expect_bits(sweep, x, every(dtype))
            for wide in np.float16, ml_dtypes.bfloat16, np.float64:
                sweep.expect(sweep.cast(x, wide), every(dtype).astype("f4").astype(wide))
        self.check(sweep)

    def test_floats_round_to_even_and_overflow_or_saturate(self):
        sweep = Sweep(26)
        for values in hard_floats(), every(np.float16):
            x = sweep.input(values)
            for dtype, saturate in itertools.product([*FLOAT8, FLOAT4], (0, 1)):
                largest = float(limits(dtype).max) if saturate else np.inf
                expected = np.clip(values.astype("f4"), -largest, largest).astype(dtype)
                if dtype is FLOAT4:
                    expected[np.isnan(values)] = -0.0
                self.expect_bits(sweep, sweep.cast(x, dtype, saturate=saturate), expected)
        self.check(sweep)

    def test_doubles_are_rounded_once(self):
        sweep = Sweep()
        for dtype in *FLOAT8, FLOAT4:
            steps = np.unique(every(dtype).astype("f8"))
            steps = steps[np.isfinite(steps)]
            below, ties, above = around((steps[:-1] + steps[1:]) / 2)
            expected = np.concatenate([steps[:-1], ties, steps[1:]]).astype(dtype)
            sweep.expect(sweep.cast(sweep.input(np.concatenate([below, ties, above])), dtype), expected)
        self.check(sweep)

    def test_exponents_round_each_way(self):
        sweep = Sweep()
        values = hard_floats()
        values = values[(values >= 2.0**-126) & (values <= 2.0**127) | np.isnan(values)]
        x = sweep.input(values)
        for mode, saturate in itertools.product(("up", "down", "nearest"), (0, 1)):
            expected = numpy_helper.to_float8e8m0(values, saturate, mode)
            sweep.expect(sweep.cast(x, EXPONENT, saturate=saturate, round_mode=mode), expected)
        # The specification's table.
        least, greatest = 2.0**-127, 2.0**127
        x = sweep.input(np.float32([0, least / 2, least, greatest, greatest * 1.25, np.inf]))
        sweep.expect(sweep.cast(x, EXPONENT), np.array([least] * 3 + [greatest] * 3).astype(EXPONENT))
        expected = np.array([np.nan, np.nan, least, greatest, np.nan, np.nan]).astype(EXPONENT)
        sweep.expect(sweep.cast(x, EXPONENT, saturate=0, round_mode="nearest"), expected)
        self.check(sweep)

    def test_integers_wrap_in_casts_and_saturate_in_quantising(self):
        sweep = Sweep()
        values = np.arange(-40, 41, dtype=np.float32) / 2
        for dtype in INTEGERS:
            for source in values, values.astype("i8"), values > 0:
                sweep.expect(sweep.cast(sweep.input(source), dtype), source.astype("i4").astype(dtype))
            for other in *INTEGERS, *FLOAT8, np.int32, np.uint8, np.bool_:
                expected = every(dtype).astype("i4").astype(other)
                sweep.expect(sweep.cast(sweep.input(every(dtype)), other), expected)
            steps = np.clip(np.rint(values) + 1, limits(dtype).min, limits(dtype).max).astype(dtype)
            sweep.expect(sweep.node("QuantizeLinear", sweep.input(values), np.float32(1), dtype(1)), steps)
        self.check(sweep)

    def test_packed_elements_move_at_any_size(self):
        sweep = Sweep()
        for dtype, columns in itertools.product((ml_dtypes.int4, ml_dtypes.uint2, FLOAT8[0]), (0, 1, 3, 103)):
            values = self.random.choice(every(dtype), (3, columns))
            for x in sweep.forms(values):
                sweep.expect(sweep.node("Transpose", x), values.T)
                sweep.expect(sweep.node("Pad", x, int64s(0, 1, 0, 1)), np.pad(values, [(0, 0), (1, 1)]))
        self.check(sweep)

    def test_blocks_are_scaled_by_exponents(self):
        sweep = Sweep()
        steps = self.random.choice(every(FLOAT4), (5, 70))
        scales = (2.0 ** self.random.integers(-9, 9, (5, 3))).astype(EXPONENT)
        values = steps.astype("f4") * scales.astype("f4").repeat(32, 1)[:, :70]
        for x in sweep.forms(steps):
            y = sweep.node("DequantizeLinear", x, scales, block_size=32, output_dtype=onnx_type("f4"))
            sweep.expect(y, values)
        y = sweep.node(
            "QuantizeLinear", sweep.input(values), scales, block_size=32, output_dtype=onnx_type(FLOAT4)
        )
        sweep.expect(y, steps)
        self.check(sweep)

    def test_a_weight_reaches_the_device_as_it_is_stored(self):
        for dtype in ml_dtypes.int4, FLOAT8[0], np.int8:
            sweep = Sweep()
            weights = sweep.node("DequantizeLinear", np.ones((64, 64), dtype), np.float32(2))
            sweep.add(0, "MatMul", sweep.input(self.normal(1, 64)), weights)
            decoding = self.report("explain", self.model(sweep.model()), "--device", "reference")["nodes"][0]
            self.assertEqual((decoding["op"], decoding["device"]), ("DequantizeLinear", "reference:0"))

    def test_they_pass_through_branches_and_loops(self):
        graph = """flow (int4[3] x, bool wanted) => (int4[3] y, int4[2, 3] rows, float[3] z)
        <int4[3] w = {33, 3}, int64 two = {2}> {
            y, rows = Loop (two, , x) <body = step (int64 i, bool on, int4[3] now)
                => (bool still, int4[3] next, int4[3] row) {
                    still = Identity (on)  row = Identity (now)
                    wide = Cast <to = 6> (now)  twice = Add (wide, wide)  next = CastLike (twice, now) }>
            z = If (wanted) <then_branch = weight () => (float[3] a) { a = Cast <to = 1> (w) },
                             else_branch = given () => (float[3] b) { b = Cast <to = 1> (x) }> }"""
        x, y, rows = (
            np.array(v).astype(ml_dtypes.int4) for v in ([1, -2, 3], [4, -8, -4], [[1, -2, 3], [2, -4, 6]])
        )
        choices = (True, floats([1, 2, 3])), (False, floats([1, -2, 3]))
        case = self.case("flow", graph, *(([x, np.array(wanted)], [y, rows, z]) for wanted, z in choices))
        for way in WAYS:
            self.call("check", case, *way, "--no-fallback")

    def test_the_command_makes_up_shows_saves_and_compares_them(self):
        for name, dtype in ("int4", ml_dtypes.int4), ("float8e5m2", ml_dtypes.float8_e5m2):
            graph = f"same ({name}[3] x) => ({name}[3] y) {{ y = Identity (x) }}"
            values = np.array([-7, 0, 5]).astype(dtype)
            words = "run", self.model(graph), "--output", "out"
            self.assertIn("-7, 0, 5", self.call(*words, "--input", f"x={self.pb('x.pb', values)}").stdout)
            np.testing.assert_array_equal(read_pb(self.folder / "out/y.pb"), values, strict=True)
            self.call(*words)
            self.assertLessEqual(np.abs(read_pb(self.folder / "out/y.pb").astype("f4")).max(), 1)
            case = self.case(name, graph, ([values], [np.array([-7, 0, 6]).astype(dtype)]))
            self.assertIn("at [2]: 5, but 6 was expected", self.call("check", case, status=1).stdout)

    def test_arithmetic_on_them_is_refused(self):
        model = self.model("sum (int4[2] x) => (int4[2] y) { [twice] y = Add (x, x) }")
        self.assert_error(["run", model], "'twice'", "i4 only stores numbers")
