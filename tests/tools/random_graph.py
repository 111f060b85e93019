"""Seeded ONNX graphs in which every kind of operator, type and dimension meets the others.

NumPy computes each value as the graph grows. Floats hold small whole numbers until the last node, so that no
order of summing changes them, and a comparison or a cast cannot turn a rounding into a different answer.
"""

import math
import random
from dataclasses import dataclass

import ml_dtypes
import numpy as np
from onnx import helper

from sweep import Sweep, int64s, onnx_type

FLOATS = [np.dtype(name) for name in ("f4", "f8", "f2", ml_dtypes.bfloat16)]
INTEGERS = [np.dtype(name) for name in ("i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8")]
FLOAT8 = "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz", "float8_e8m0fnu"
STORED = [np.dtype(name) for name in (*FLOAT8, "float4_e2m1fn", "int4", "uint4", "int2", "uint2")]
NUMBERS = FLOATS + INTEGERS
COMPUTED = [*NUMBERS, np.dtype(bool)]

# A dimension is its size in each of the three data sets.
DATA_SETS = range(3)
ONE = 1, 1, 1
DIMENSIONS = (
    [(size,) * 3 for size in (1, 2, 3, 4, 5, 8, 16, 17, 33)] * 3 + [(19, 1, 0), (3, 0, 7)] * 4 + [(0, 0, 0)]
)
LARGEST_WHOLE = 256  # In bf16.
MOST_ELEMENTS = 20_000


class Unsuitable(Exception):
    """The step does not apply to the value."""


def require(condition):
    if not condition:
        raise Unsuitable


def is_fixed(dimension):
    return len(set(dimension)) == 1


@dataclass
class Value:
    name: str
    arrays: list

    @property
    def dtype(self):
        return self.arrays[0].dtype

    @property
    def shape(self):
        return list(zip(*(array.shape for array in self.arrays), strict=True))


class RandomGraph(Sweep):
    def __init__(self, seed):
        super().__init__()
        self.random = random.Random(seed)
        self.elements = np.random.default_rng(seed)
        shape = self.random.choices(DIMENSIONS, k=self.random.choice([0, 1, 2, 3, 3, 3, 4, 4]))
        while math.prod(map(max, shape)) > MOST_ELEMENTS:
            shape.pop()
        dtype, bounds = (
            (self.random.choice(STORED), (1, 5)) if self.chance(1 / 6) else (self.any_type(), (-3, 4))
        )
        self.values = [self.operand(shape, dtype, may_be_constant=False, bounds=bounds)]
        length = self.random.randint(3, 12)
        while len(self.values) < length:
            self.grow(self.random.choice(STEPS))
        self.grow(RandomGraph.rounded_off)
        for value in self.values[-1], *self.random.sample(self.values, 2):
            self.outputs[value.name] = value.arrays

    def data_sets(self):
        ports = self.inputs, self.outputs
        return [[[arrays[number] for arrays in port.values()] for port in ports] for number in DATA_SETS]

    def grow(self, step):
        """A step that gives up may leave nodes and inputs that nothing reads, as real models have them."""
        x = self.random.choice(self.values) if self.chance(1 / 4) else self.values[-1]
        try:
            self.values.append(step(self, x))
        except Unsuitable:
            return

    def chance(self, probability=1 / 2):
        return self.random.random() < probability

    def any_type(self):
        return FLOATS[0] if self.chance(1 / 3) else self.random.choice(COMPUTED)

    def any_axis(self, x):
        """Half of them count from the end."""
        require(x.shape)
        return self.random.randrange(-len(x.shape), len(x.shape))

    def operand(self, shape, dtype, may_be_constant=True, bounds=(-3, 4)):
        require(math.prod(map(max, shape)) <= MOST_ELEMENTS)
        shapes = [[dimension[number] for dimension in shape] for number in DATA_SETS]
        arrays = [
            self.elements.integers(*((0, 2) if dtype == "?" else bounds), sizes).astype(dtype)
            for sizes in shapes
        ]
        if may_be_constant and all(map(is_fixed, shape)) and self.chance():
            return Value(self.name_of(arrays[0]), [arrays[0]] * len(arrays))
        name = f"input_{len(self.inputs)}"
        self.inputs[name] = arrays
        declared = [sizes[0] if is_fixed(sizes) else "size_{}_{}_{}".format(*sizes) for sizes in shape]
        self.declarations.append(helper.make_tensor_value_info(name, onnx_type(dtype), declared))
        return Value(name, arrays)

    def partner(self, x, dtype):
        """An earlier value like `x`, or a new one that broadcasts against it."""
        alike = [value for value in self.values if value.shape == x.shape and value.dtype == dtype]
        if alike and self.chance():
            return self.random.choice(alike)
        shape = x.shape[self.random.randint(0, len(x.shape)) if self.chance() else 0 :]
        for axis, dimension in enumerate(shape):
            if self.chance(1 / 3):
                shape[axis] = self.random.choice(DIMENSIONS) if dimension == ONE else ONE
        return self.operand(shape, dtype)

    def apply(self, op, operands, function, dtype=None, **attributes):
        """`function` takes those of the operands that are a `Value`, with floats as f64."""
        values = [operand for operand in operands if isinstance(operand, Value)]
        dtype = values[-1].dtype if dtype is None else np.dtype(dtype)
        arrays = []
        for given in zip(*(value.arrays for value in values), strict=True):
            result = np.asarray(
                function(*(array.astype("f8") if array.dtype in FLOATS else array for array in given))
            )
            require(result.size <= MOST_ELEMENTS and result.ndim <= 5)
            require(dtype not in FLOATS or np.all(np.abs(result.astype("f8")) <= LARGEST_WHOLE))
            arrays.append(result.astype(dtype))
        names = [operand.name if isinstance(operand, Value) else operand for operand in operands]
        return Value(self.node(op, *names, **attributes), arrays)

    # The steps.

    def converted(self, x):
        to = self.random.choice(STORED) if self.chance(1 / 5) else self.any_type()
        if x.dtype in STORED or to in STORED or (x.dtype in FLOATS and to in INTEGERS):
            # Other tests cover what happens to numbers that do not fit.
            require(
                all(np.array_equal(a.astype("f8").astype(to).astype("f8"), a.astype("f8")) for a in x.arrays)
            )
            return self.apply("Cast", [x], lambda x: x.astype("f8"), to, to=onnx_type(to))
        return self.apply("Cast", [x], lambda x: x, to, to=onnx_type(to))

    def unary(self, x):
        require(x.dtype in NUMBERS)
        choices = {"Abs": np.abs, "Neg": np.negative, "Sign": np.sign, "Relu": lambda x: np.maximum(x, 0)}
        op = self.random.choice(list(choices))
        return self.apply(op, [x], choices[op])

    def binary(self, x):
        require(x.dtype in COMPUTED)
        choices = {"And": np.logical_and, "Or": np.logical_or, "Xor": np.logical_xor}
        if x.dtype in NUMBERS:
            choices = {
                "Add": np.add,
                "Sub": np.subtract,
                "Mul": np.multiply,
                "Min": np.minimum,
                "Max": np.maximum,
            }
        if x.dtype in INTEGERS:
            choices |= {"Mod": np.mod, "BitwiseAnd": np.bitwise_and, "BitwiseXor": np.bitwise_xor}
        op = self.random.choice(list(choices))
        return self.apply(op, self.random.sample([x, self.partner(x, x.dtype)], 2), choices[op])

    def scaled_and_shifted(self, x):
        """What the `sim` stand-in can run."""
        require(x.dtype == "f4")
        product = self.apply("Mul", [x, self.partner(x, x.dtype)], np.multiply)
        return self.apply("Add", [product, self.partner(product, x.dtype)], np.add)

    def selected(self, x):
        require(x.dtype in NUMBERS)
        other = self.partner(x, x.dtype)
        is_less = self.apply("Less", [x, other], np.less, bool)
        return self.apply("Where", [is_less, other, self.operand([], x.dtype)], np.where)

    def transposed(self, x):
        require(len(x.shape) > 1)
        order = self.random.sample(range(len(x.shape)), len(x.shape))
        return self.apply("Transpose", [x], lambda x: x.transpose(order), perm=order)

    def reshaped(self, x):
        """Merges an axis with the next or splits it, by arithmetic on the shape."""
        axis = self.any_axis(x) % len(x.shape)
        merged = min(self.random.randint(1, 2), len(x.shape) - axis)
        sizes = [math.prod(array.shape[axis : axis + merged]) for array in x.arrays]
        factor = self.random.choice(
            [factor for factor in range(1, 5) if not any(size % factor for size in sizes)]
        )
        size = self.node("ReduceProd", self.node("Shape", x.name, start=axis, end=axis + merged))
        middle = (
            [self.node("Div", size, int64s(factor)), int64s(factor)] if factor > 1 or merged == 1 else [size]
        )
        ends = self.node("Shape", x.name, end=axis), self.node("Shape", x.name, start=axis + merged)
        shape = self.node("Concat", ends[0], *middle, ends[1], axis=0)

        def function(x):
            parts = math.prod(x.shape[axis : axis + merged]) // factor, factor
            return x.reshape(x.shape[:axis] + parts[: len(middle)] + x.shape[axis + merged :])

        return self.apply("Reshape", [x, shape], function, allowzero=1)

    def sliced(self, x):
        axis, step = self.any_axis(x), self.random.choice([1, 1, 2, 3, -1, -2])
        start, end = self.random.choice([0, 0, 1, 2, -4]), self.random.choice([2**63 - 1, 2**63 - 1, -1, 7])
        if step < 0:
            start, end = self.random.choice([-1, 6]), self.random.choice([-(2**63), 0])
        lists = map(int64s, (start, end, axis, step))
        return self.apply(
            "Slice", [x, *lists], lambda x: x.swapaxes(0, axis)[start:end:step].swapaxes(0, axis)
        )

    def padded(self, x):
        require(x.shape)
        amounts = [[self.random.choice([0, 0, 0, 1, 2, 7]) for _ in range(2)] for _ in x.shape]
        pads = np.array(amounts).T.ravel()
        if self.chance(1 / 3) and all(array.size for array in x.arrays):
            mode = self.random.choice(["edge", "reflect", "wrap"])
            return self.apply("Pad", [x, pads], lambda x: np.pad(x, amounts, mode), mode=mode)
        operands = [x, pads, self.operand([], x.dtype, bounds=(1, 4))]
        return self.apply("Pad", operands, lambda x, value: np.pad(x, amounts, constant_values=value))

    def joined(self, x):
        axis, shape = self.any_axis(x), x.shape
        shape[axis] = self.random.choice(DIMENSIONS)
        parts = self.random.sample(
            [x, x, self.operand(shape, x.dtype, bounds=(1, 4))], self.random.randint(2, 3)
        )
        return self.apply("Concat", parts, lambda *parts: np.concatenate(parts, axis), axis=axis)

    def tiled(self, x):
        require(x.shape)
        repeats = self.random.choices([1, 1, 2, 3], k=len(x.shape))
        return self.apply("Tile", [x, int64s(*repeats)], lambda x: np.tile(x, repeats))

    def reduced(self, x):
        require(x.dtype in NUMBERS)
        axes = tuple({self.any_axis(x) % len(x.shape) for _ in range(self.random.randint(1, 2))})
        op, function = self.random.choice(
            [("ReduceSum", np.sum), ("ReduceMax", np.max), ("ReduceMin", np.min)]
        )
        require(op == "ReduceSum" or all(min(x.shape[axis]) for axis in axes))
        keep = self.chance()
        result = self.apply(op, [x, int64s(*axes)], lambda x: function(x, axes, keepdims=keep), keepdims=keep)
        return self.apply("Sub", [x, result], np.subtract) if keep and self.chance() else result

    def ranked(self, x):
        axis = self.any_axis(x)
        require(x.dtype in NUMBERS and min(x.shape[axis]))
        return self.apply("ArgMax", [x], lambda x: x.argmax(axis, keepdims=True), "i8", axis=axis)

    def scanned(self, x):
        require(x.dtype in NUMBERS)
        axis = self.any_axis(x)
        return self.apply("CumSum", [x, np.int64(axis)], lambda x: x.cumsum(axis))

    def multiplied(self, x):
        require(x.dtype in NUMBERS and x.shape)
        shape = [*(x.shape[:-2] if self.chance() else []), x.shape[-1], self.random.choice(DIMENSIONS)]
        return self.apply("MatMul", [x, self.operand(shape, x.dtype, bounds=(-1, 2))], np.matmul)

    def windowed(self, x):
        require(x.dtype in FLOATS and len(x.shape) > 2 and all(map(min, x.shape[1:])))
        axes = tuple(range(2, len(x.shape)))
        taps, stride = self.random.randint(2, 3), self.random.randint(1, 2)
        attributes = {
            "kernel_shape": [taps] * len(axes),
            "strides": [stride] * len(axes),
            "pads": [1, 1] * len(axes),
        }

        def windows(x, padding):
            x = np.pad(x, [(0, 0)] * 2 + [(1, 1)] * len(axes), constant_values=padding)
            views = np.lib.stride_tricks.sliding_window_view(x, [taps] * len(axes), axes)
            views = views[(slice(None),) * 2 + (slice(None, None, stride),) * len(axes)]
            return views.reshape(*views.shape[: x.ndim], taps ** len(axes))

        def convolve(x, filters):
            return np.einsum("bc...t,oct->bo...", windows(x, 0), filters.reshape(*filters.shape[:2], -1))

        if not is_fixed(x.shape[1]) or self.chance(1 / 3):
            return self.apply("MaxPool", [x], lambda x: windows(x, -np.inf).max(-1), **attributes)
        shape = [(self.random.randint(1, 20),) * 3, x.shape[1], *[(taps,) * 3] * len(axes)]
        return self.apply("Conv", [x, self.operand(shape, x.dtype, bounds=(-1, 2))], convolve, **attributes)

    def gathered(self, x):
        axis = self.any_axis(x)
        size = min(x.shape[axis])
        require(size)
        indices = self.operand(
            self.random.choices(DIMENSIONS, k=self.random.randint(0, 2)), "i8", bounds=(-size, size)
        )
        return self.apply(
            "Gather", [x, indices], lambda x, indices: x.take(indices, axis), x.dtype, axis=axis
        )

    def scattered(self, x):
        require(x.dtype in NUMBERS and x.shape and min(x.shape[0]))
        size, count = min(x.shape[0]), self.random.choice(DIMENSIONS)
        indices = self.operand([count, ONE], "i8", bounds=(-size, size))

        def function(x, indices, updates):
            x = x.copy()
            np.add.at(x, indices[:, 0], updates)
            return x

        operands = [x, indices, self.operand([count, *x.shape[1:]], x.dtype)]
        return self.apply("ScatterND", operands, function, reduction="add")

    def rounded_off(self, x):
        """The one step whose results are not whole, and so the last."""
        require(x.dtype in FLOATS[:2])
        if self.chance():
            return self.apply("Tanh", [x], np.tanh)
        axis = self.any_axis(x)
        return self.apply("Softmax", [x], lambda x: np.exp(x) / np.exp(x).sum(axis, keepdims=True), axis=axis)


STEPS = [
    *[RandomGraph.converted, RandomGraph.binary, RandomGraph.transposed, RandomGraph.reshaped] * 2,
    *[RandomGraph.scaled_and_shifted, RandomGraph.windowed, RandomGraph.windowed] * 2,
    RandomGraph.unary,
    RandomGraph.selected,
    RandomGraph.sliced,
    RandomGraph.padded,
    RandomGraph.joined,
    RandomGraph.tiled,
    RandomGraph.reduced,
    RandomGraph.ranked,
    RandomGraph.scanned,
    RandomGraph.multiplied,
    RandomGraph.gathered,
    RandomGraph.scattered,
]
