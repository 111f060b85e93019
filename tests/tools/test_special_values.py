"""Signs, extremes, NaN, empty tensors and indices, both folded and computed in the run."""

import math
from itertools import product

import numpy as np

from sweep import WAYS, Sweep, SweepTest, int64s

INTEGERS = "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"
FLOATS = "f2", "f4", "f8"
SPECIAL = [np.nan, -np.inf, -6e4, -900, -50, -2.5, -1, -0.5, -0.0, 0, 1e-3, 0.5, 1, 1.5, 50, 900, 6e4, np.inf]
TOLERANCES = {"f2": (2e-3, 1e-7), "f4": (1e-5, 1e-7), "f8": (1e-7, 1e-12)}

erf = np.vectorize(math.erf)
UNARY = {
    "Abs": np.abs,
    "Acos": np.arccos,
    "Acosh": np.arccosh,
    "Asin": np.arcsin,
    "Asinh": np.arcsinh,
    "Atan": np.arctan,
    "Atanh": np.arctanh,
    "Ceil": np.ceil,
    "Cos": np.cos,
    "Cosh": np.cosh,
    "Elu": lambda x: np.where(x < 0, np.expm1(x), x),
    "Erf": erf,
    "Exp": np.exp,
    "Floor": np.floor,
    "Gelu": lambda x: x * (1 + erf(x / math.sqrt(2))) / 2,
    "HardSigmoid": lambda x: np.clip(0.2 * x + 0.5, 0, 1),
    "LeakyRelu": lambda x: np.where(x < 0, x / 100, x),
    "Log": np.log,
    "Mish": lambda x: x * np.tanh(np.logaddexp(x, 0)),
    "Neg": np.negative,
    "Reciprocal": np.reciprocal,
    "Relu": lambda x: np.maximum(x, 0),
    "Round": np.rint,
    "Sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "Sign": np.sign,
    "Sin": np.sin,
    "Sinh": np.sinh,
    "Softplus": lambda x: np.logaddexp(x, 0),
    "Softsign": lambda x: x / (1 + np.abs(x)),
    "Sqrt": np.sqrt,
    "Tan": np.tan,
    "Tanh": np.tanh,
}
BINARY = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Min": np.minimum, "Max": np.maximum}
COMPARISONS = {"Equal": np.equal, "Less": np.less, "GreaterOrEqual": np.greater_equal}
REDUCTIONS = {
    "ReduceSum": np.sum,
    "ReduceProd": np.prod,
    "ReduceMin": lambda x, axis: np.min(x, axis, initial=np.inf),
    "ReduceMax": lambda x, axis: np.max(x, axis, initial=-np.inf),
    "ReduceL1": lambda x, axis: np.abs(x).sum(axis),
    "ReduceL2": lambda x, axis: np.sqrt(np.square(x).sum(axis)),
    "ReduceLogSumExp": lambda x, axis: np.logaddexp.reduce(x, axis),
}


def truncated_quotient(x, y):
    return 0 if y == 0 else abs(x) // abs(y) * (-1 if (x < 0) != (y < 0) else 1)


def exactly(function, x, y):
    """Computes with Python's unbounded integers, and then wraps."""
    wide = np.frompyfunc(function, 2, 1)(x.astype(object), y.astype(object))
    return (wide % 2**64).astype("u8").astype(x.dtype)


def extremes(dtype):
    limits = np.iinfo(dtype)
    numbers = {limits.min, limits.min + 1, -7, -4, -1, 0, 1, 4, 7, limits.max}
    return np.array(sorted(number for number in numbers if number >= limits.min), dtype)


def pairs_of_forms(sweep, x, y):
    """Both constant, only the second, and neither."""
    given = sweep.input(x)
    return (x, y), (given, y), (given, sweep.input(y))


class Signs(SweepTest):
    def test_integers_wrap_and_division_by_zero_gives_zero(self):
        sweep = Sweep()
        for dtype in INTEGERS:
            x, y = np.meshgrid(extremes(dtype), extremes(dtype))
            quotients = exactly(truncated_quotient, x, y)
            for operands in pairs_of_forms(sweep, x, y):
                sweep.add(quotients, "Div", *operands)
                sweep.add(np.where(y == 0, y, x - quotients * y), "Mod", *operands, fmod=1)
                sweep.add(exactly(lambda x, y: x % y if y else 0, x, y), "Mod", *operands)
                for op, function in (BINARY | COMPARISONS).items():
                    sweep.add(function(x, y), op, *operands)
            for op in "Abs", "Sign":
                sweep.add(UNARY[op](x), op, operands[0])
            # A compiler has rules of its own for a divisor that it knows.
            for divisor in np.intersect1d(extremes(dtype).astype(object), [-4, -1, 0, 4]).astype(dtype):
                sweep.add(exactly(truncated_quotient, x, np.array(divisor)), "Div", operands[0], divisor)
        self.check(sweep)

    def test_arithmetic_on_shapes_follows_the_same_rules(self):
        for divisor in -4, -1, 0, 4:
            sweep = Sweep()
            size = sweep.node("Shape", sweep.input(np.zeros(7, "f4"), symbolic=True))
            x, y = int64s(-13, -4, 0, 7), int64s(divisor)
            shifted = sweep.node("Add", size, x - 7)
            for operand in y, sweep.node("Add", size, y - 7):
                sweep.add(exactly(truncated_quotient, x, y), "Div", shifted, operand)
                sweep.add(x % y, "Mod", shifted, operand)
                sweep.add(np.fmod(x, y), "Mod", shifted, operand, fmod=1)
            self.check(sweep)

    def test_shifts_by_the_width_or_more_give_zero(self):
        sweep = Sweep()
        for dtype in "u1", "u2", "u4", "u8":
            x, y = np.meshgrid(extremes(dtype), np.array([0, 1, 7, 8, 15, 16, 31, 32, 63, 64, 255], dtype))
            for operands in pairs_of_forms(sweep, x, y):
                sweep.add(exactly(int.__lshift__, x, y), "BitShift", *operands, direction="LEFT")
                sweep.add(exactly(int.__rshift__, x, y), "BitShift", *operands, direction="RIGHT")
        self.check(sweep)

    def test_floats_saturate_as_integers(self):
        sweep = Sweep()
        for source, target in product(FLOATS, INTEGERS):
            x, limits = np.array([*SPECIAL, 2.0**31, 2.0**63, -1e30]).astype(source), np.iinfo(target)
            y = [
                0 if math.isnan(value) else int(min(max(value, limits.min), limits.max))
                for value in x.tolist()
            ]
            for operand in x, sweep.input(x):
                sweep.expect(sweep.cast(operand, target), np.array(y, target))
        self.check(sweep)


class NotFinite(SweepTest):
    def test_functions(self):
        for dtype in FLOATS:
            sweep = Sweep()
            x = np.array(SPECIAL, dtype)
            for operand, (op, function) in product((x, sweep.input(x)), UNARY.items()):
                sweep.add(function(x.astype("f8")).astype(dtype), op, operand)
            self.check(sweep, *TOLERANCES[dtype])

    def test_pairs(self):
        for dtype in FLOATS:
            sweep = Sweep()
            x, y = np.meshgrid(*[np.array(SPECIAL, dtype)] * 2)
            for operands in pairs_of_forms(sweep, x, y):
                for op, function in (BINARY | COMPARISONS | {"Div": np.divide, "Pow": np.power}).items():
                    sweep.add(function(x, y), op, *operands)
                sweep.add(np.fmod(x, y), "Mod", *operands, fmod=1)
            for exponent in np.array([-2, -1, -0.5, 0, 0.5, 1, 2, 3], dtype):
                sweep.add(np.power(x, np.full_like(x, exponent)), "Pow", operands[0], exponent)
            sweep.add(np.clip(x, -1, 1), "Clip", operands[0], *np.array([-1, 1], dtype))
            self.check(sweep, *TOLERANCES[dtype])

    def test_each_place_in_a_row(self):
        """Rows of 37 have whole vectors and a remainder."""
        sweep = Sweep()
        for special in np.nan, np.inf, -np.inf:
            x = self.normal(37, 37)
            np.fill_diagonal(x, special)
            given = sweep.input(x)
            for axis in 0, 1:
                for op, function in REDUCTIONS.items():
                    sweep.add(function(x, axis), op, given, int64s(axis), keepdims=0)
                sweep.add(x.argmax(axis), "ArgMax", given, axis=axis, keepdims=0)
                sweep.add(x.argmin(axis), "ArgMin", given, axis=axis, keepdims=0)
                sweep.add(x.cumsum(axis), "CumSum", given, np.int64(axis))
                powers = np.exp(x - x.max(axis, keepdims=True))
                sweep.add(powers / powers.sum(axis, keepdims=True), "Softmax", given, axis=axis)
            pooled = np.maximum(x[None, :, 1:], x[None, :, :-1])
            sweep.add(pooled, "MaxPool", sweep.input(x[None]), kernel_shape=[2])
            weights = np.triu(self.normal(37, 37))
            sweep.add((x[..., None] * weights).sum(1), "MatMul", given, weights)
        self.check(sweep, 1e-4, 1e-5)


class EmptyTensors(SweepTest):
    def test_each_axis_may_be_empty(self):
        for shape, form in product([(0, 2, 3), (2, 0, 3), (2, 3, 0), (0, 0, 0)], range(3)):
            sweep = Sweep()
            x = np.zeros(shape, "f4")
            empty = sweep.forms(x)[form]
            sweep.add(x, "Add", empty, np.float32(1))
            sweep.add(x.T, "Transpose", empty)
            sweep.add(x.ravel(), "Reshape", empty, int64s(0), allowzero=1)
            sweep.add(np.tile(x, (2, 1, 2)), "Tile", empty, int64s(2, 1, 2))
            sweep.add(np.pad(x, 1, constant_values=7), "Pad", empty, int64s(*[1] * 6), np.float32(7))
            sweep.add(x, "Trilu", empty)
            sweep.add(x @ x.swapaxes(1, 2), "MatMul", empty, sweep.node("Transpose", empty, perm=[0, 2, 1]))
            weights = self.normal(shape[2], 17)
            sweep.add(x @ weights, "MatMul", empty, weights)
            sweep.add(np.einsum("abc,abd->cd", x, x), "Einsum", empty, empty, equation="abc,abd->cd")
            sweep.add(x, "LayerNormalization", empty, np.ones(shape[2], "f4"))
            sweep.add(x, "Gather", np.float32([1, 2]), sweep.cast(empty, "i8"))
            table = self.normal(2, 3, 3)
            sweep.add(table, "ScatterElements", table, sweep.cast(empty, "i8"), empty, axis=1)
            for axis in range(3):
                for op, function in REDUCTIONS.items():
                    sweep.add(function(x, axis), op, empty, int64s(axis), keepdims=0)
                for op in "Softmax", "LogSoftmax":
                    sweep.add(x, op, empty, axis=axis)
                sweep.add(x, "CumSum", empty, np.int64(axis), exclusive=1, reverse=1)
                sweep.add(x.take([], axis), "Gather", empty, int64s(), axis=axis)
                sweep.add(np.flip(x, axis), "Slice", empty, int64s(-1), int64s(-9), int64s(axis), int64s(-1))
                other = self.normal(*shape[:axis], 2, *shape[axis + 1 :])
                sweep.add(np.concatenate([x, other, x], axis), "Concat", empty, other, empty, axis=axis)
                sweep.expect(sweep.node("TopK", empty, int64s(0), axis=axis, outputs=2)[0], x.take([], axis))
            if shape[0] == 0 < shape[1]:
                sweep.add(np.zeros((0, 4, 2), "f4"), "Conv", empty, self.normal(4, 2, 2))
                sweep.add(np.zeros((0, 2, 2), "f4"), "MaxPool", empty, kernel_shape=[2])
            with self.subTest(shape=shape, form=form):
                self.check(sweep, ways=WAYS[:2])


def indexings(x, indices):
    """Each operator that takes indices into the first axis of `x`, with its operands and attributes."""
    updates = np.full((len(indices), x.shape[1]), 9, x.dtype)
    columns = indices[:, None].repeat(x.shape[1], 1)
    yield "Gather", [indices], {}
    yield "GatherElements", [columns], {}
    yield "GatherND", [indices[:, None]], {}
    for reduction in "none", "add":
        yield "ScatterElements", [columns, updates], {"reduction": reduction}
        yield "ScatterND", [indices[:, None], updates], {"reduction": reduction}


class Indices(SweepTest):
    def test_they_count_from_the_end_and_may_repeat(self):
        sweep = Sweep()
        x, indices = self.normal(4, 3), int64s(-4, 3, -1, 0, 3)
        replaced, added = x.copy(), x.copy()
        replaced[indices] = 9
        np.add.at(added, indices, 9)
        for data, (op, (positions, *updates), attributes) in product(sweep.forms(x), indexings(x, indices)):
            y = {None: x[indices], "none": replaced, "add": added}[attributes.get("reduction")]
            for given in positions, sweep.input(positions):
                sweep.add(y, op, data, given, *updates, **attributes)
        self.check(sweep, 1e-6)

    def test_one_out_of_range_is_an_error_that_names_the_node(self):
        names = []
        for rows, index in (4, 4), (4, -5), (4, 2**32), (4, 2**63 - 1), (4, -(2**63)), (0, 0):
            x = self.normal(rows, 3)
            for (op, (positions, *updates), attributes), is_constant in product(
                indexings(x, int64s(0, index)), (0, 1)
            ):
                sweep = Sweep()
                data = sweep.input(x, symbolic=not is_constant)
                sweep.add(
                    0, op, data, positions if is_constant else sweep.input(positions), *updates, **attributes
                )
                self.case_of(sweep, f"cases/{len(names):03}")
                names.append(f"'{op}#0'")
        for way in WAYS:
            report = self.report("check", "cases", *way, "--no-fallback", status=1)
            for name, case in zip(names, report["cases"], strict=True):
                self.assertEqual(case["result"], "refused", case)
                self.assertRegex(case["message"], f"{name}.*(index|range)", case)

    def test_wild_positions_give_every_device_the_same_answer_or_an_error(self):
        x, box = self.normal(2, 2, 3, 4), np.float32([[0, 0, 2, 2]])
        uses = []
        for wild in map(np.int64, (-(2**63), -(2**31), -5, 50, 2**31, 2**63 - 1)):
            uses += [
                ("OneHot", [int64s(wild), np.int64(3), np.float32([0, 1])], 0, {}),
                ("ReverseSequence", [x, int64s(1, wild)], 1, {}),
                ("NegativeLogLikelihoodLoss", [x[0, 0], int64s(0, wild, 1)], 1, {}),
                ("TensorScatter", [x, x[:, :, :1], int64s(0, wild)], 2, {}),
                ("TensorScatter", [x, x[:, :, :1], int64s(0, wild)], 2, {"mode": "circular"}),
                ("RotaryEmbedding", [x, *x[0, :, :, :2], np.full((2, 3), wild)], 3, {}),
                ("MaxUnpool", [x, np.full(x.shape, wild)], 1, {"kernel_shape": [2, 2]}),
                ("RoiAlign", [x, box, int64s(wild)], 2, {"sampling_ratio": 1}),
                ("Trilu", [x, wild], 1, {}),
            ]
        for wild in np.float32([np.nan, np.inf, -np.inf, -3e38, 1e19]):
            uses.append(("RoiAlign", [x, box + wild, int64s(0)], 1, {"sampling_ratio": 1}))
            uses.append(("DeformConv", [x, x[..., :1, :1], np.full(x.shape, wild)], 2, {}))
            for mode, padding in product(("nearest", "cubic"), ("zeros", "border", "reflection")):
                attributes = {"mode": mode, "padding_mode": padding}
                uses.append(("GridSample", [x, np.full((2, 1, 1, 2), wild)], 1, attributes))
        for number, (op, operands, position, attributes) in enumerate(uses):
            sweep = Sweep()
            operands[position] = sweep.input(operands[position])
            sweep.add(0, op, *operands, **attributes)
            self.case_of(sweep, f"cases/{number:03}_{op}")
        expected = {}
        for case in self.report("check", "cases", "--device", "reference", status=1)["cases"]:
            name, folder = case["name"], self.folder / "cases" / case["name"]
            expected[name] = "refused" if case["result"] == "refused" else "passed"
            if case["result"] == "refused":
                self.assertRegex(case["message"], f"'{name[4:]}#0'.*(index|range)")
                continue
            files = "--input", f"input_0={folder}/test_data_set_0/input_0.pb", "--output", folder / "out"
            self.call("run", folder / "model.onnx", *files, "--format", "pb", "--device", "reference")
            next((folder / "out").iterdir()).replace(folder / "test_data_set_0/output_0.pb")
        for case in self.on_device("check", "cases", "--atol=1e-5", status=1)["cases"]:
            with self.subTest(case["name"]):
                self.assertEqual(case["result"], expected[case["name"]], case["message"])
