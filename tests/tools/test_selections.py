"""Operators whose results have sizes that depend on the data."""

import itertools

import numpy as np

from command_test import floats
from operator_test import Constant, OperatorTest, integers


def unique(x, axis, ordered):
    values, firsts, labels, counts = np.unique(x, True, True, True, axis)
    order = np.arange(len(firsts)) if ordered else np.argsort(firsts)
    return [values.take(order, axis or 0), firsts[order], np.argsort(order)[labels.ravel()], counts[order]]


class Selections(OperatorTest):
    def test_non_zero(self):
        sparse = self.random.integers(-1, 2, (3, 5, 41))
        special = floats([0, -0.0, np.nan, 1e-30, -np.inf])
        for x in sparse, sparse > 0, special, np.zeros((2, 3), np.float16), np.ones((2, 0), np.uint8):
            for operand, names in (x, []), (x, ["a", "b", "c"][: x.ndim]), (Constant(x), []):
                self.expect("NonZero", [operand], [integers(np.nonzero(x))], symbolic={0: names})
        for value in 0, 1:
            self.expect("NonZero", [floats(value)], [np.zeros((0, value), np.int64)])
        self.check()

    def test_one_model_serves_every_count(self):
        graph = """positive (float[n] x) => (float[m] y, float total) <float zero = {0}> {
            mask = Greater (x, zero)  found = NonZero (mask)  places = Transpose (found)
            y = GatherND (x, places)  total = ReduceSum <keepdims = 0> (y) }"""
        inputs = [floats(x) for x in ([1, -2, 3], [-1, -2, -3], [], [4], range(-5, 400))]
        case = self.case("positive", graph, *(([x], [x[x > 0], np.array(x[x > 0].sum())]) for x in inputs))
        self.assertEqual(self.on_device("check", case)["passed"], 1)

    def test_compress(self):
        x = self.normal(4, 3, 5)
        for axis, condition in itertools.product(
            [0, -1, None], ([1, 0, 1], [0, 0], [], [0, 1, 0, 0, 0, 0, 0])
        ):
            condition = np.array(condition, bool)
            self.expect("Compress", [x, condition], [np.compress(condition, x, axis)], axis=axis)
        self.check()
        self.assert_refused("Compress", [x, np.ones(5, bool)], "out of range", axis=0)

    def test_unique(self):
        table = self.random.integers(-1, 1, (9, 2, 2))
        many = self.random.integers(0, 50, 700).astype(np.uint8)
        special = floats([np.nan, 2, np.inf, np.nan, 2, -np.inf])
        cases = [(table, 0), (table.T, -1), (table, None), (many, None), (special, None), (floats([]), None)]
        for (x, axis), ordered in itertools.product(cases, [0, 1]):
            names = {0: ["n"] if ordered else []}
            self.expect("Unique", [x], unique(x, axis, ordered), axis=axis, sorted=ordered, symbolic=names)
        self.check()

    def test_range(self):
        whole = [(3, 10, 3), (10, 3, -3), (-7, -1, 2), (5, 5, 1), (5, 0, 2), (0, 5, -2)]
        for bounds, dtype in itertools.product(whole, [np.int16, np.float32]):
            self.expect("Range", list(np.array(bounds, dtype)), [np.arange(*bounds, dtype=dtype)])
        self.expect("Range", [0.25, 1.3, 0.5], [[0.25, 0.75, 1.25]])
        for limit in 4, 0, -4:
            self.expect("Range", [Constant(-2), limit, Constant(2)], [np.arange(-2, limit, 2)])
        self.check()
        for bounds in [0, 5, 0], [0.0, 5.0, 0.0]:
            self.assert_refused("Range", bounds, "the step is zero")
        for bounds in [0.0, np.inf, 1.0], [np.nan, 1.0, 1.0]:
            self.assert_refused("Range", bounds, "no finite size")

    def test_a_range_of_floats_up_to_a_size_keeps_its_symbol(self):
        graph = """count (float[n] x) => (float[n] y) <float zero = {0}, float one = {1}> {
            size = Size (x)  limit = Cast <to = 1> (size)  steps = Range (zero, limit, one)
            y = Add (x, steps) }"""
        inputs = [self.normal(n) for n in (1, 7)]
        case = self.case("count", graph, *(([x], [x + floats(range(x.size))]) for x in inputs))
        self.assertEqual(self.on_device("check", case)["passed"], 1)
