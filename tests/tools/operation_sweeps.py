"""Models of Backplane's own operations, for one type each, whose inputs hold the values at the edges."""

import itertools

import ml_dtypes
import numpy as np
from onnx import AttributeProto, helper

from random_graph import COMPUTED, FLOATS, INTEGERS
from sweep import Sweep, int64s

DOMAIN = "ai.backplane"
COMBINERS = "add", "mul", "min", "max"


def type_name(dtype):
    return {"b": "bool", "V": "bf16"}.get(dtype.kind, f"{dtype.kind}{8 * dtype.itemsize}")


def edges(dtype):
    if dtype in FLOATS:
        large = float(ml_dtypes.finfo(dtype).max)
        sizes = [0, 0.5, 1, 2.5, 127.5, 256, 32768, 2.0**31, 2.0**32, 2.0**63, 2.0**64, large, np.inf]
        return np.array([*sizes, *(-float(size) for size in sizes), np.nan]).astype(dtype)
    if dtype in INTEGERS:
        limits, width = np.iinfo(dtype), 8 * dtype.itemsize
        values = [0, 1, 2, 7, width - 1, width, limits.max - 1, limits.max]
        return np.array(values + ([-1, -2, -7, limits.min + 1, limits.min] if limits.min else []), dtype)
    return np.array([False, True])


class Operations(Sweep):
    def __init__(self, dtype, symbolic):
        super().__init__()
        self.dtype, self.symbolic, self.used = dtype, symbolic, set()
        self.random = np.random.default_rng(0)
        for family in self.pointwise, self.movement, self.reductions, self.indexing, self.layers:
            family()

    def model(self):
        model = super().model()
        model.opset_import.append(helper.make_opsetid(DOMAIN, 1))
        return model

    def given(self, array):
        return self.input(array, self.symbolic)

    def small(self, *shape):
        """Whole numbers, whose sums no order changes."""
        return self.given(self.random.integers(-1, 3, shape).astype(self.dtype))

    def dims(self, *sizes):
        """As `given` names them."""
        return [f"size_{size}" for size in sizes] if self.symbolic else list(sizes)

    def own(self, op, *operands, outputs=1, **attributes):
        results = [f"{op}_{len(self.nodes)}_{number}" for number in range(outputs)]
        node = helper.make_node(op, list(map(self.name_of, operands)), results, results[0], domain=DOMAIN)
        for name, value in attributes.items():
            kind = AttributeProto.INTS if value == [] else None
            node.attribute.append(helper.make_attribute(name, value, attr_type=kind))
        self.nodes.append(node)
        self.outputs |= dict.fromkeys(results)
        self.used.add(op)
        return results[0]

    def pointwise(self):
        values = edges(self.dtype)
        left, right = (grid.ravel() for grid in np.meshgrid(values, values))
        x, y = self.given(left), self.given(right)
        unary, binary = [], ["min", "max"]
        if self.dtype != bool:
            unary += ["neg", "abs", "relu"]
            binary += ["add", "sub", "mul", "div", "rem"]
        if self.dtype in FLOATS:
            unary += ["floor", "round", "sqrt", "exp", "log", "tanh", "erf"]
            binary += ["pow", "atan2"]
        else:
            binary += ["and", "or", "xor"]
        if self.dtype in INTEGERS:
            binary += ["shift_left", "shift_right"]
            other_sign = {"i": "u", "u": "i"}[self.dtype.kind]
            self.own("bitcast", x, type=f"{other_sign}{8 * self.dtype.itemsize}")
            # A constant spares the guard, but only if it is harmless.
            for op, number in itertools.product(("div", "rem", "shift_left", "shift_right"), (3, 0, -1)):
                constant = int64s(number).astype(self.dtype)
                self.own(op, x, self.own("broadcast", constant, shape=self.dims(left.size)))
        for op in unary:
            self.own(op, x)
        for op in binary:
            self.own(op, x, y)
        for comparison in "equal", "not_equal", "less", "less_equal":
            self.own("select", self.own("compare", x, y, comparison=comparison), x, y)
        for to in COMPUTED:
            if to != self.dtype:
                self.own("cast", x, type=type_name(to))

    def movement(self):
        x, shape = self.small(4, 5), self.dims(4, 5)
        self.own("iota", shape=shape, axis=1)
        self.own("dim", shape=[2, 1], values=shape)
        self.own("reshape", x, shape=shape[::-1])
        self.own("transpose", x, order=[1, 0])
        self.own("broadcast", self.input(edges(self.dtype)[None, -1:]), shape=shape)
        for starts, steps in ([0, 1], [1, 2]), ([2, 4], [-1, -3]), ([2, 0], [-1, 1]):
            self.own("slice", x, starts=starts, steps=steps, shape=[3, 2])
        self.own("pad", x, self.input(edges(self.dtype)[-1]), low=[1, 0], high=shape)
        self.own("concat", x, self.small(0, 5), x, axis=0)

    def reductions(self):
        x, empty = self.small(3, 4, 2), self.small(3, 0)
        for combiner in COMBINERS:
            self.own("reduce", x, axes=[0, 2], combiner=combiner)
            self.own("reduce", empty, axes=[1], combiner=combiner)
            if combiner == "add" or self.dtype == bool:
                self.own("scan", x, axis=1, combiner=combiner)
        mixed = self.given(self.random.permutation(np.tile(edges(self.dtype), 6)).reshape(-1, 2))
        for descending in 0, 1:
            self.own("sort", mixed, axis=0, descending=descending, outputs=2)
        if self.dtype != bool:
            self.own("dot", x, self.small(2, 5))
            self.own("dot", x, self.small(3, 2, 5))

    def indexing(self):
        for data, sources, indices, shape in [
            ((3, 4), [-1, 1], [(6, 1)], (6, 4)),  # Rows
            ((3, 4, 2), [0, -1, 3], [(1, 5, 6, 1)], (3, 5, 6, 2)),  # Slices
            ((3, 4), [0, -1], [(3, 6)], (3, 6)),  # Elements
            ((3, 4, 2), [-1, -1, 2], [(5, 1, 1), (1, 6, 1)], (5, 6, 2)),  # Coordinates
            ((3, 4, 5), [1, -1, 1], [(6, 1)], (6, 2)),  # Part of a diagonal
            ((3, 4), [-1, 0], [(1,)], (4,)),  # One row
            ((), [], [], (3,)),
        ]:
            x, updates = self.small(*data), self.small(*shape)
            places = [
                self.input(self.random.integers(-3, 3, sizes), self.symbolic and 1 not in sizes)
                for sizes in indices
            ]
            self.own("gather", x, *places, sources=sources, shape=self.dims(*shape), in_range=0)
            for combiner in (*COMBINERS, "replace"):
                self.own("scatter", x, updates, *places, sources=sources, combiner=combiner)

    def layers(self):
        if self.dtype == bool:
            return
        x = self.small(2, 4, 5, 6)
        for low, high, dilations in [
            ([1, 0], [1, 1], [1, 2]),
            ([3, 0], [0, 4], [1, 1]),  # Some windows are only padding.
            (self.dims(2, 2), self.dims(2, 2), [2, 1]),
        ]:
            window = {"strides": [2, 1], "dilations": dilations, "low": low, "high": high}
            self.own(
                "convolution",
                x,
                self.input(np.ones((6, 2, 3, 2), self.dtype)),
                self.small(6),
                groups=2,
                **window,
            )
            self.own("max_pool", x, window=[3, 2], **window)
            for counted in [[0, 0], [1, 0], [9, 9]] if self.dtype in FLOATS else []:
                self.own(
                    "average_pool", x, window=[3, 2], counted_low=counted, counted_high=counted, **window
                )
        if self.dtype in FLOATS:
            for op in "sin", "cos", "sigmoid":
                self.own(op, x)
            for approximate in 0, 1:
                self.own("gelu", x, approximate=approximate)
            self.own("softmax", x, axis=1)
            self.own("layer_norm", x, self.small(5, 6), self.small(5, 6), axis=2, epsilon=0.25)
