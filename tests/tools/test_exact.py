"""The operators of plugins/exact against Python's integers, and asking for exact or deterministic results."""

import numpy as np
from onnx import helper

from command_test import CommandTest
from sweep import Sweep, SweepTest
from whole_conformance import SIM

DOMAIN = "backplane.exact"
# The largest modulus of all, the largest power of two, both sides of 2^24, and a small one.
RINGS = (4294967291, 1), (2, 31), (3, 20), (2, 24), (257, 3), (5, 3)


class ExactSweep(Sweep):
    def exact(self, op, *operands, **attributes):
        results = self.node(op, *operands, **attributes)
        self.nodes[-1].domain = DOMAIN
        return results

    def model(self):
        model = super().model()
        model.opset_import.append(helper.make_opsetid(DOMAIN, 1))
        return model


def valuation(x, p, k):
    return next((digits for digits in range(k) if x % p ** (digits + 1)), k)


def glued_by_python(sections, points):
    values = {}
    for point, row in zip(points, sections, strict=True):
        values.setdefault(point, row)
    return [*values.values()]


class ExactTest(SweepTest):
    def check_everywhere(self, sweep):
        self.use_lavapipe()
        self.use_wasmtime()
        for plugin in "cuda", "hip":
            self.use_gpu_stand_in(plugin)
        devices = "reference", "cpu", "vulkan", "cuda", "hip", "wasm"
        self.check(sweep, ways=[["--device", device, "--exact"] for device in devices])


class Padic(ExactTest):
    def add_product(self, sweep, x, y, p, k, symbolic=False):
        expected = (x.astype(object) @ y.astype(object)) % p**k
        name = sweep.exact("PadicMatMul", sweep.input(x, symbolic), sweep.input(y, symbolic), p=p, k=k)
        sweep.expect(name, expected.astype(x.dtype))

    def test_sums_products_and_valuations(self):
        sweep = ExactSweep()
        for (p, k), dtype in zip(
            RINGS, (np.uint32, np.int32, np.int64, np.uint64, np.int64, np.int8), strict=True
        ):
            x, y = self.integers(dtype, 3, 40), self.integers(dtype, 40)
            x[0, :6] = [0, p**k - 1, p ** (k - 1), p ** (k // 2), np.iinfo(dtype).min, np.iinfo(dtype).max]
            y[1] = p**k - 1
            left, right, wide = sweep.input(x), sweep.input(y), x.astype(object)
            for op, exact in ("PadicAdd", wide + y.astype(object)), ("PadicMul", wide * y.astype(object)):
                sweep.expect(sweep.exact(op, left, right, p=p, k=k), (exact % p**k).astype(dtype))
            digits = [[valuation(each, p, k) for each in row] for row in wide]
            sweep.expect(sweep.exact("PadicValuation", left, p=p, k=k), np.array(digits, np.int64))
        self.check_everywhere(sweep)

    def test_matrix_products(self):
        sweep = ExactSweep()
        for (p, k), left, right in zip(
            RINGS,
            ((9, 33), (2, 1, 3, 17), (5, 0), (3, 70), (2, 4, 6), (7, 7)),
            ((33, 20), (3, 17, 4), (0, 2), (2, 70, 5), (6, 3), (7, 7)),
            strict=True,
        ):
            self.add_product(sweep, self.integers(np.int64, *left), self.integers(np.int64, *right), p, k)
        self.add_product(
            sweep, self.integers(np.uint32, 4, 11), self.integers(np.uint32, 11, 3), 3, 20, symbolic=True
        )
        self.check_everywhere(sweep)

    def test_the_largest_terms_do_not_overflow_a_long_sum(self):
        sweep, length = ExactSweep(), 3 * 2**16 + 1
        for (p, k), symbolic in ((4294967291, 1), False), ((4294967291, 1), True), ((16777213, 1), False):
            x, y = np.full((2, length), p**k - 1, np.uint32), np.full((length, 2), p**k - 1, np.uint32)
            x[1], y[:, 1] = self.integers(np.uint32, 2, length)
            self.add_product(sweep, x, y, p, k, symbolic)
        self.check_everywhere(sweep)

    def test_what_is_no_ring_of_that_kind_is_an_error(self):
        for dtype, attributes, cause in (
            (np.int64, {"p": 9, "k": 2}, "p is 9, which is not prime"),
            (np.int64, {"p": 1, "k": 2}, "not prime"),
            (np.int64, {"p": -3, "k": 2}, "not prime"),
            (np.int64, {"p": 2, "k": 32}, "2^32 is too large"),
            (np.int64, {"p": 2**61 - 1, "k": 1}, "too large"),
            (np.int64, {"p": 3, "k": 2**62}, "too large"),
            (np.int64, {"p": 3, "k": 0}, "at least 1"),
            (np.int64, {"p": 3}, "'k' is missing"),
            (np.int32, {"p": 3, "k": 20}, "i32 cannot hold every residue"),
            (np.float32, {"p": 3, "k": 2}, "must be integers"),
        ):
            sweep = ExactSweep()
            x = sweep.input(np.zeros(2, dtype))
            sweep.expect(sweep.exact("PadicMul", x, x, **attributes), 0)
            self.assert_error(["run", self.model(sweep.model())], "PadicMul#0", cause)


class Sheaf(ExactTest):
    def add_cover(self, sweep, sections, points, symbolic=False):
        pairs = [(i, j) for j in range(len(points)) for i in range(j) if points[i] == points[j]]
        pairs = [self.random.permutation(pair) - len(points) * self.random.integers(2) for pair in pairs]
        conflicts = [at for at, (i, j) in enumerate(pairs) if sections[i].tolist() != sections[j].tolist()]
        rows = [] if conflicts else glued_by_python(sections, points)
        glued = np.zeros_like(sections)
        for place, row in enumerate(rows):
            glued[place] = row
        overlaps = np.array(pairs, np.int64).reshape(-1, 2)
        operands = sweep.input(sections, symbolic), sweep.input(overlaps)
        expected = (
            np.bool_(not conflicts),
            np.int64(conflicts[0] if conflicts else -1),
            glued,
            np.int64(len(rows)),
        )
        for op, outputs in ("SheafCheck", 2), ("SheafGlue", 4):
            for name, value in zip(sweep.exact(op, *operands, outputs=outputs), expected, strict=False):
                sweep.expect(name, value)

    def test_sections_are_checked_and_glued(self):
        sweep = ExactSweep()
        points = np.concatenate([self.random.permutation(12)[:7] for _ in range(4)])
        agreeing = self.integers(np.int64, 12, 3)[points]
        self.add_cover(sweep, agreeing, points)
        self.add_cover(sweep, agreeing[:, 0].astype(np.uint32), points, symbolic=True)
        differing = agreeing.copy()
        differing[-7:, 2] ^= 1
        self.add_cover(sweep, differing, points)
        self.add_cover(sweep, agreeing[:7], points[:7])
        self.check_everywhere(sweep)

    def test_a_pair_that_names_no_row_is_an_error(self):
        sweep = ExactSweep()
        operands = sweep.input(np.arange(3)), sweep.input(np.array([[0, 3]]))
        sweep.expect(sweep.exact("SheafCheck", *operands, outputs=2)[0], True)
        (case,) = self.report("check", self.case_of(sweep, "beyond"), status=1)["cases"]
        self.assertIn("index 3 is out of range", case["message"])


class Promises(CommandTest):
    def setUp(self):
        super().setUp()
        self.square = self.model("m (float[4] x) => (float[4] y) { [square] y = Mul (x, x) }")

    def placement(self, *words):
        (node,) = self.report("explain", self.square, "--plugin-path", SIM, *words)["nodes"]
        return node["device"], node["fallback"], node["reason"]

    def test_a_device_that_does_not_promise_it_is_passed_over_with_the_reason(self):
        self.assertEqual(self.placement("--device", "sim,cpu")[0], "sim:0")
        for promise in "exact", "deterministic":
            reason = f"sim:0: it does not promise {promise} results"
            self.assertEqual(self.placement("--device", "sim,cpu", f"--{promise}"), ("cpu:0", False, reason))
            self.assertEqual(self.placement("--device", "sim", f"--{promise}"), ("cpu:0", True, reason))

    def test_each_promise_counts_on_its_own(self):
        self.use_xla()
        self.assertEqual(self.placement("--device", "tpu,cpu", "--exact")[0], "tpu:0")
        self.assertEqual(self.placement("--device", "tpu,cpu", "--deterministic")[0], "cpu:0")

    def test_it_is_an_error_where_no_other_device_may_step_in(self):
        words = "run", self.square, "--plugin-path", SIM, "--exact"
        self.assert_error([*words, "--device", "sim", "--no-fallback"], "does not promise exact results")
        self.assert_error([*words, "--pin", "square=sim"], "cannot pin 'square' to sim:0", "exact")
