"""Graphs that look as if they could be simplified, and outputs that are not values of their own."""

import math
from itertools import permutations, product

import numpy as np

from sweep import WAYS, Sweep, SweepTest, int64s

LEVELS = [WAYS[0], *([*WAYS[1], f"-O{level}"] for level in range(4))]


class Rewrites(SweepTest):
    def test_a_cast_and_its_reverse_lose_what_they_must(self):
        sweep = Sweep()
        sources = (
            np.float32([0, 0.3, 2.9, 100.01]),
            np.float64([0, 1e-50, 1 + 2**-30]),
            int64s(0, -3, 300, 2**24 + 1),
        )
        for x, between in product(sources, ("?", "u1", "i1", "i4", "f2", "f4", "f8")):
            if between == "f2" and x.dtype == "i8":
                x = x[:3]
            for operand in sweep.forms(x):
                sweep.expect(
                    sweep.cast(sweep.cast(operand, between), x.dtype), x.astype(between).astype(x.dtype)
                )
        size = sweep.node("Shape", sweep.input(np.zeros(300, "f4"), symbolic=True))
        for between in "?", "u1", "i1", "i4":
            sweep.expect(
                sweep.cast(sweep.cast(size, between), "i8"), int64s(300).astype(between).astype("i8")
            )
        self.check(sweep, ways=LEVELS)

    def test_the_laws_of_real_numbers_do_not_hold(self):
        sweep = Sweep()
        x = np.float32([np.nan, np.inf, -np.inf, 0, -0.0, -2, 1e-3, 3e38, 200])
        given, node = sweep.input(x), sweep.node
        zero, one, large = np.float32([0, 1, 1e30])
        sweep.add(x * zero, "Mul", given, zero)
        sweep.add(x - x, "Sub", given, given)
        sweep.add(x / x, "Div", given, given)
        sweep.add(zero / x, "Div", zero, given)
        sweep.add(x == x, "Equal", given, given)
        sweep.add(~(x < 0), "Not", node("Less", given, zero))
        sweep.add(one / (x + zero), "Div", one, node("Add", given, zero))
        sweep.add(one / (zero - x), "Div", one, node("Sub", zero, given))
        sweep.add(x + large - large, "Sub", node("Add", given, large), large)
        sweep.add(x * large / large, "Div", node("Mul", given, large), large)
        sweep.add(np.sqrt(x * x), "Sqrt", node("Mul", given, given))
        sweep.add(np.log(np.exp(x)), "Log", node("Exp", given))
        sweep.add(np.where(x > 0, x, zero), "Where", node("Greater", given, zero), given, zero)
        whole = np.int32([-7, 7, 2**30])
        sweep.add(np.int32([-4, 4, 2**30]), "Mul", node("Div", sweep.input(whole), np.int32(4)), np.int32(4))
        sweep.add(np.int32([-7, 7, 0]), "Div", node("Mul", sweep.input(whole), np.int32(4)), np.int32(4))
        self.check(sweep, 1e-6, 1e-7, LEVELS)

    def test_views_compose_even_where_shapes_cannot_tell_them_apart(self):
        sweep = Sweep()
        x = self.normal(3, 3, 3)
        forms = sweep.forms(x)
        for first, second in product(permutations(range(3)), repeat=2):
            turned = sweep.node("Transpose", self.some_form(forms), perm=first)
            sweep.add(x.transpose(first).transpose(second), "Transpose", turned, perm=second)
        for operand in forms:
            sweep.add(x[::-1], "Slice", operand, int64s(2), int64s(-4), int64s(0), int64s(-1))
            sweep.add(np.pad(x[1:], [(0, 1), (0, 0), (0, 0)]), "Pad", operand, int64s(-1, 0, 0, 1, 0, 0))
            turned = sweep.node("Transpose", sweep.node("Reshape", operand, int64s(9, 3)))
            sweep.add(x.reshape(9, 3).T.reshape(x.shape), "Reshape", turned, int64s(3, 3, 3))
        self.check(sweep, ways=LEVELS)

    def test_a_pad_is_not_the_padding_of_the_window_after_it(self):
        sweep = Sweep()
        x = -1 - self.random.random((1, 2, 5), "f4")
        given, filters = sweep.input(x), self.normal(3, 2, 3)
        for mode, value in ("constant", 0), ("constant", 2), ("edge", None), ("reflect", None):
            constant = {} if value is None else {"constant_values": value}
            padded = np.pad(x, [(0, 0), (0, 0), (1, 2)], mode, **constant)
            windows = np.lib.stride_tricks.sliding_window_view(padded, 3, 2)
            operand = sweep.node(
                "Pad", given, int64s(0, 0, 1, 0, 0, 2), *map(np.float32, constant.values()), mode=mode
            )
            sweep.add(windows.max(-1), "MaxPool", operand, kernel_shape=[3])
            sweep.add(windows.mean(-1), "AveragePool", operand, kernel_shape=[3])
            sweep.add(np.einsum("bcpt,oct->bop", windows, filters), "Conv", operand, filters)
            sweep.add(np.exp(padded), "Exp", operand)
        self.check(sweep, 1e-5, 1e-5, LEVELS)

    def test_what_only_resembles_a_composite_keeps_its_meaning(self):
        sweep = Sweep()
        x, other, scale = self.normal(4, 4), self.normal(4, 4), self.normal(4)
        given, node = sweep.input(x), sweep.node
        twins = (x, given), (other, sweep.input(other))
        for first, second, (y, twin) in product((0, 1), (0, 1), twins):
            powers = np.exp(x - y.max(first, keepdims=True))
            exponential = node("Exp", node("Sub", given, node("ReduceMax", twin, int64s(first))))
            total = node("ReduceSum", exponential, int64s(second))
            sweep.add(powers / powers.sum(second, keepdims=True), "Div", exponential, total)

            centred = x - y.mean(first, keepdims=True)
            expected = centred / np.sqrt(np.square(centred).mean(second, keepdims=True) + 0.25)
            difference = node("Sub", given, node("ReduceMean", twin, int64s(first)))
            variance = node("ReduceMean", node("Pow", difference, np.float32(2)), int64s(second))
            normal = node("Div", difference, node("Sqrt", node("Add", variance, np.float32(0.25))))
            for factor in scale, scale[:, None]:
                sweep.add(expected * factor + factor, "Add", node("Mul", normal, factor), factor)
        for root, one, half, (y, twin) in product((math.sqrt(2), 1.41), (1, 1.01), (0.5, 0.501), twins):
            gate = node("Add", node("Erf", node("Div", twin, np.float32(root))), np.float32(one))
            expected = x * (np.vectorize(math.erf)(y / root) + one) * half
            sweep.add(expected.astype("f4"), "Mul", node("Mul", given, gate), np.float32(half))
        self.check(sweep, 1e-5, 1e-6, LEVELS)

    def test_statistics_survive_a_large_mean(self):
        sweep = Sweep()
        for size in 4, 64, 1024:
            x = (30000 + np.arange(size) % 4).reshape(1, 1, size).astype("f4")
            centred = x - np.float32(30001.5)
            given, ones, zeros = sweep.input(x), np.ones(1, "f4"), np.zeros(1, "f4")
            normal = centred / np.sqrt(np.float32(1.25 + 1e-5))
            sweep.add(normal, "LayerNormalization", given, np.ones(size, "f4"))
            sweep.add(normal, "InstanceNormalization", given, ones, zeros)
            sweep.add(normal, "GroupNormalization", given, ones, zeros, num_groups=1)
            sweep.add(np.exp(centred) / np.exp(centred).sum(), "Softmax", given)
            sweep.add(centred - np.log(np.exp(centred).sum()), "LogSoftmax", given)
        self.check(sweep, 1e-4, 1e-6, LEVELS)

    def test_an_operator_means_what_it_did_in_the_opset_of_the_model(self):
        x = self.normal(2, 3, 4)
        for opset in 7, 11, 12, 13:
            sweep = Sweep(opset)
            for axis in None, 0, 1, 2:
                attributes = {} if axis is None else {"axis": axis}
                axes = (
                    attributes.get("axis", 2) if opset == 13 else tuple(range(attributes.get("axis", 1), 3))
                )
                shares = np.exp(x) / np.exp(x).sum(axes, keepdims=True)
                largest = (x == x.max(axes, keepdims=True)).astype("f4")
                for op, y in ("Softmax", shares), ("LogSoftmax", np.log(shares)), ("Hardmax", largest):
                    sweep.add(y, op, sweep.input(x), **attributes)
            self.check(sweep, 1e-5, 1e-6)


class AliasedOutputs(SweepTest):
    def test_outputs_may_be_inputs_constants_views_and_each_other(self):
        sweep = Sweep()
        x = self.normal(2, 3)
        for operand in sweep.forms(x):
            source = sweep.name_of(operand)
            computed, again = sweep.node("Neg", source), sweep.node("Neg", source)
            for name, y in (source, x), (computed, -x), (again, -x):
                sweep.expect(name, y)
                sweep.add(y, "Identity", name)
                sweep.add(y, "Dropout", name)
                sweep.add(y, "Concat", name, axis=0)
                sweep.add(y, "Transpose", sweep.node("Transpose", name))
                sweep.add(y.ravel(), "Reshape", name, int64s(-1))
                sweep.add(y[:1], "Slice", name, int64s(0), int64s(1))
                sweep.expect(sweep.cast(name, "f4"), y)
                # An update in place would spoil all of the above.
                sweep.add(np.stack([y[0], x[0]]), "ScatterND", name, int64s(1)[None], x[:1])
                sweep.add(y + y, "Add", name, name)
        self.check(sweep, ways=LEVELS)
