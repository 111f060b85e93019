"""Each GPU schedule on lavapipe, at sizes on both sides of its tiles, teams and blocks."""

import math

import numpy as np

from sweep import Sweep, SweepTest, int64s

VULKAN = ["--device", "vulkan"]
# A subgroup's size, and what the driver pretends to be.
DRIVERS = [(4, ""), (16, ""), (8, "tight")]


def softmax(x):
    weights = np.exp(x - x.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def product(x, y):
    return (x.astype(np.float64) @ y).astype(x.dtype)


class KernelTest(SweepTest):
    def setUp(self):
        super().setUp()
        self.use_lavapipe()

    def check_everywhere(self, sweep, **tolerances):
        for subgroup, pretending in DRIVERS:
            with self.subTest(subgroup=subgroup, pretending=pretending):
                self.use_lavapipe(subgroup, pretending)
                self.check(sweep, ways=[VULKAN], **tolerances)
        self.use_lavapipe()
        self.check(sweep, ways=[[*VULKAN, "--option", "indices=64"]], **tolerances)

    def steps_of(self, sweep, *flags):
        (kernel,) = self.report("explain", self.model(sweep.model()), *VULKAN, *flags)["kernels"]
        return [step["description"] for step in kernel["info"]["steps"]]


class Products(KernelTest):
    def test_tiles_and_few_rows_of_any_size(self):
        sweep = Sweep()
        for rows, depth, columns in (1, 300, 70), (4, 33, 5), (5, 17, 33), (130, 40, 67), (1601, 5, 1030):
            x, w, bias = self.normal(rows, depth), self.normal(depth, columns), self.normal(columns)
            for symbolic in False, True:
                sums = sweep.node("MatMul", sweep.input(x, symbolic), w)
                sweep.add(np.maximum(product(x, w) + bias, 0), "Relu", sweep.node("Add", sums, bias))
        x, y = self.normal(3, 20, 9), self.normal(3, 40, 20)
        sweep.add(
            product(y, x).transpose(0, 2, 1),
            "Einsum",
            sweep.input(x),
            sweep.input(y),
            equation="bki,bjk->bij",
        )
        self.check_everywhere(sweep, rtol=1e-5, atol=2e-5)

    def test_bytes_and_great_depths_are_exact(self):
        sweep = Sweep()
        for depth in 50, 100_000:
            x, w = self.integers(np.int8, 6, depth), self.integers(np.int8, depth, 7)
            sweep.add(x.astype(np.int32) @ w.astype(np.int32), "MatMulInteger", sweep.input(x), w)
        self.check(sweep, ways=[VULKAN])

    def test_a_deep_product_is_cut_into_pieces(self):
        x, w = np.full((2, 4, 100_001), 0.1, np.float32), np.ones((100_001, 8), np.float32)
        sweep = Sweep()
        sweep.add(product(x, w), "MatMul", sweep.input(x), sweep.input(w))
        self.check(sweep, rtol=2e-5, ways=[VULKAN])

    def test_a_convolution_and_its_epilogue_are_one_dispatch(self):
        image, taps, bias = self.normal(2, 5, 9, 11), self.normal(7, 5, 3, 3), self.normal(7)
        padded = np.pad(image, [(0, 0), (0, 0), (1, 1), (1, 1)])
        windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))[:, :, ::2, ::2]
        expected = np.einsum("ncyxij,ocij->noyx", windows, taps) + bias[:, None, None]
        sweep = Sweep()
        sums = sweep.node("Conv", sweep.input(image), taps, bias, pads=[1] * 4, strides=[2, 2])
        sweep.add(np.maximum(expected, 0), "Relu", sums)
        self.check_everywhere(sweep, atol=1e-5)
        (step,) = self.steps_of(sweep)
        self.assertIn("product, tiles of", step)

    def test_fp16_is_used_only_when_it_is_allowed(self):
        x, w = self.normal(70, 130), self.normal(130, 150)
        sweep = Sweep()
        halved = product(*(array.astype(np.float16).astype(np.float32) for array in (x, w)))
        sweep.add(halved, "MatMul", sweep.input(x), w)
        self.assertGreater(np.abs(halved - product(x, w)).max(), 1e-3)
        self.check(sweep, atol=1e-4, ways=[[*VULKAN, "--precision", "fp16"]])
        self.assertIn("matrix units", self.steps_of(sweep, "--precision", "fp16")[0])
        self.assertNotIn("matrix units", self.steps_of(sweep)[0])


class Attention(KernelTest):
    def attend(self, sweep, rows, keys, size, symbolic=False):
        q, k, v = self.normal(2, 3, rows, size), self.normal(2, 3, size, keys), self.normal(2, 3, keys, size)
        mask = np.where(self.random.random((rows, keys)) < 0.3, -np.inf, 0).astype(np.float32)
        # One row sees nothing in its first tiles, and one nothing at all.
        mask[0, :-1], mask[0, -1], mask[1] = -np.inf, 0, -np.inf
        scale = np.float32(size**-0.5)
        scores = sweep.node("MatMul", sweep.input(q, symbolic), sweep.input(k, symbolic))
        logits = sweep.node("Add", sweep.node("Mul", scores, scale), sweep.input(mask, symbolic))
        expected = product(softmax(product(q, k) * scale + mask), v)
        sweep.add(expected, "MatMul", sweep.node("Softmax", logits), sweep.input(v, symbolic))

    def test_any_size_with_keys_that_are_masked(self):
        sweep = Sweep()
        for sizes in (
            (5, 7, 8),
            (33, 200, 40),
            (40, 64, 150),
            (70, 130, 20, True),
            (2, 600, 24, True),
            (4, 9, 140, True),
        ):
            self.attend(sweep, *sizes)
        self.check_everywhere(sweep, atol=2e-5)

    def test_the_logits_never_reach_memory(self):
        sweep = Sweep()
        self.attend(sweep, 50, 70, 32)
        (step,) = self.steps_of(sweep)
        self.assertIn("attention", step)

    def test_scores_that_only_some_heads_have_are_computed_apart(self):
        q, k, v = self.normal(2, 9, 8), self.normal(2, 8, 20), self.normal(3, 20, 8)
        others = self.normal(1, 9, 20)
        sweep = Sweep()
        scores = sweep.node("MatMul", sweep.input(q), sweep.input(k))
        weights = sweep.node("Softmax", sweep.node("Concat", sweep.input(others), scores, axis=0))
        sweep.add(product(softmax(np.concatenate([others, product(q, k)])), v), "MatMul", weights, v)
        self.check_everywhere(sweep, atol=2e-5)
        self.assertEqual([step.split(",")[0] for step in self.steps_of(sweep)], ["product", "attention"])

    def test_logits_that_are_an_input(self):
        logits, v = self.normal(9, 100) * 30, self.normal(100, 6)
        sweep = Sweep()
        sweep.add(product(softmax(logits), v), "MatMul", sweep.node("Softmax", sweep.input(logits)), v)
        self.check(sweep, atol=2e-5, ways=[VULKAN])


class Rows(KernelTest):
    def test_reductions_along_and_across_memory(self):
        sweep = Sweep()
        for shape, axes in [
            ((70, 17), [1]),
            ((3, 1000), [1]),
            ((1000, 3), [0]),
            ((5, 300, 41), [0, 1]),
            ((2, 70_001), [1]),
            ((40_000, 2), [0]),
        ]:
            x = self.random.integers(-9, 10, shape).astype(np.float32)
            for symbolic in False, True:
                name = sweep.input(x, symbolic)
                sweep.add(x.sum(tuple(axes), keepdims=True), "ReduceSum", name, int64s(*axes))
            sweep.add(x.max(tuple(axes), keepdims=True), "ReduceMax", name, int64s(*axes))
        self.check_everywhere(sweep)

    def test_a_long_sum_keeps_its_accuracy(self):
        x = np.full((70, 300_000), 0.1, np.float32)
        sweep = Sweep()
        sweep.add(np.full((70, 1), 30_000, np.float32), "ReduceSum", sweep.input(x, symbolic=True), int64s(1))
        self.check(sweep, rtol=3e-6, ways=[VULKAN])

    def test_softmax_is_one_dispatch_along_any_axis(self):
        sweep = Sweep()
        for shape, axis in ((9, 3), 1), ((9, 700), 1), ((2, 5000), 1), ((3, 90, 13), 1):
            x = self.normal(*shape)
            sweep.add(softmax(x.swapaxes(axis, -1)).swapaxes(axis, -1), "Softmax", sweep.input(x), axis=axis)
        self.check_everywhere(sweep, rtol=1e-5)
        self.assertEqual(len(self.steps_of(sweep)), 4)

    def test_scans(self):
        sweep = Sweep()
        for shape, axis in ((7, 9), 1), ((3, 777), 1), ((500, 5), 0), ((40_001, 2), 0), ((100_000,), 0):
            x = self.integers(np.int32, *shape)
            for symbolic in False, True:
                sweep.add(x.cumsum(axis, np.int32), "CumSum", sweep.input(x, symbolic), np.int64(axis))
        self.check_everywhere(sweep)

    def test_sorts_are_stable_for_any_number_of_rounds(self):
        sweep = Sweep()
        for length in 5, 128, 129, 300, 700, 5000:
            x = self.random.integers(-20, 20, (length, 3)).astype(np.float32)
            _, positions = sweep.node(
                "TopK", sweep.input(x, length in (5, 700)), int64s(length), axis=0, outputs=2
            )
            sweep.expect(positions, np.argsort(-x, 0, kind="stable"))
        self.check_everywhere(sweep)

    def test_scatters_keep_the_order_of_their_updates(self):
        data, updates = self.integers(np.int32, 50, 4), self.integers(np.int32, 90_000, 4) | 1
        rows = np.where(self.random.random(90_000) < 0.9, 7, self.random.integers(-50, 40, 90_000))
        sweep = Sweep()
        operands = sweep.input(data), sweep.input(rows[:, None]), sweep.input(updates)
        for reduction, combine in ("add", np.add), ("max", np.maximum):
            expected = data.copy()
            combine.at(expected, rows, updates)
            sweep.add(expected, "ScatterND", *operands, reduction=reduction)
        expected = data.copy()
        for row, update in zip(rows, updates, strict=True):
            expected[row] = update
        sweep.add(expected, "ScatterND", *operands)
        self.check_everywhere(sweep)


class Arithmetic(KernelTest):
    def test_halves_of_wide_integers_with_sixteen_lanes(self):
        x = self.integers(np.uint64, 100)
        sweep = Sweep()
        for mask in np.uint64(0xFFFF_FFFF), np.uint64(0xFFFF_FFFF << 32), np.uint64(1 << 63):
            sweep.add(x & mask, "BitwiseAnd", sweep.input(x), mask)
        sweep.add(x << np.uint64(32), "BitShift", sweep.input(x), np.uint64(32), direction="LEFT")
        self.check_everywhere(sweep)

    def of_any_exponent(self, dtype, count=200_000):
        """Half of them are subnormal or nearly so."""
        unsigned = np.dtype(f"u{np.dtype(dtype).itemsize}").type
        x = self.integers(unsigned, count)
        x[::2] &= ~(unsigned(0x7F) << unsigned(8 * x.itemsize - 8))
        return self.random.permutation(x).view(dtype)

    def test_subnormal_numbers_are_rounded_as_on_a_processor(self):
        sweep = Sweep()
        for dtype in np.float32, np.float64:
            x, y = self.of_any_exponent(dtype), self.of_any_exponent(dtype)
            near_one = self.normal(len(x), dtype=dtype)
            left, right = sweep.input(x), sweep.input(y)
            for op, function in (
                ("Add", np.add),
                ("Sub", np.subtract),
                ("Mul", np.multiply),
                ("Less", np.less),
            ):
                sweep.add(function(x, y), op, left, right)
            sweep.add(x * near_one, "Mul", left, sweep.input(near_one))
            squares = np.arange(4096, dtype=dtype) ** 2
            sweep.add(np.sqrt(squares), "Sqrt", sweep.input(squares))
            sweep.add(np.fmod(x, y), "Mod", left, right, fmod=1)
            for other in np.float16, np.float32, np.float64:
                sweep.expect(sweep.cast(left, other), x.astype(other))
        self.check(sweep, ways=[VULKAN])

    def test_functions_are_accurate_over_their_whole_range(self):
        for dtype in np.float32, np.float64:
            limits = np.finfo(dtype)
            wide = self.of_any_exponent(dtype)
            wide = np.concatenate([wide[np.isfinite(wide)], self.normal(100_000, dtype=dtype) * 4])
            precise = wide.astype(np.longdouble)
            sweep, waves = Sweep(), Sweep()
            x = sweep.input(wide)
            for op, function in ("Exp", np.exp), ("Log", np.log), ("Tanh", np.tanh), ("Atan", np.arctan):
                sweep.add(function(precise).astype(dtype), op, x)
            sweep.add(np.array([math.erf(number) for number in wide], dtype), "Erf", x)
            # The results have any exponent.
            base = np.abs(wide) + limits.tiny
            power = (self.random.uniform(-1, 1, len(base)) * limits.maxexp / np.log2(base)).astype(dtype)
            sweep.add(
                (base.astype(np.longdouble) ** power).astype(dtype),
                "Pow",
                sweep.input(base),
                sweep.input(power),
            )
            self.check(sweep, rtol=16 * limits.eps, atol=2 * limits.tiny, ways=[VULKAN])
            for op, function in ("Sin", np.sin), ("Cos", np.cos):
                waves.add(function(precise).astype(dtype), op, waves.input(wide))
            self.check(waves, atol=2 * limits.eps, ways=[VULKAN])
