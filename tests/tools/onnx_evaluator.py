"""ONNX's reference implementation, made to refuse what the specification leaves undefined.

It also has NumPy's versions of the operators that onnx 1.22 rounds too coarsely, or gets wrong for some ranks
or for empty tensors.
"""

import math

import numpy as np
from onnx import helper
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun
from onnx.reference.ops import op_loop

COMBINERS = {"add": np.add, "mul": np.multiply, "min": np.minimum, "max": np.maximum}
REPLACEMENTS = []


def operator(name):
    def register(function):
        def run(_, *operands, **attributes):
            return (np.asarray(function(*operands, **attributes)),)

        REPLACEMENTS.append(type(name, (OpRun,), {"op_domain": "", "_run": run}))
        return function

    return register


def defined(condition, what):
    if not np.all(condition):
        raise ValueError(f"ONNX does not define {what}")


def is_integer(dtype):
    return dtype.kind in "iu"


def rounded_to_odd(x):
    """As f32, such that rounding it again gives what rounding `x` once would."""
    exact, near = x.astype(np.longdouble), x.astype("f4")
    other = np.nextafter(near, np.where(exact > near, np.inf, -np.inf).astype("f4"))
    return np.where((exact == near) | (near.view("u4") % 2 == 1), near, other)


@operator("Cast")
def cast(x, to, **_):
    dtype = helper.tensor_dtype_to_np_dtype(to)
    if is_integer(dtype) and x.dtype.kind not in "iub":
        whole, limits = np.trunc(x.astype("f8")), np.iinfo(dtype)
        defined((whole >= limits.min) & (whole < float(limits.max + 1)), "a cast out of range")
    return rounded_to_odd(x).astype(dtype) if dtype.name == "bfloat16" else x.astype(dtype)


@operator("Erf")
def erf(x):
    return np.vectorize(math.erf, otypes=["f8"])(x.astype("f8")).astype(x.dtype)


@operator("Gelu")
def gelu(x, approximate):
    wide = x.astype("f8")
    if approximate == "tanh":
        curve = np.tanh(math.sqrt(2 / math.pi) * (wide + 0.044715 * wide**3))
    else:
        curve = erf(wide / math.sqrt(2))
    return (wide * ((1 + curve) / 2)).astype(x.dtype)


@operator("Div")
def divide(x, y):
    if not is_integer(x.dtype):
        return x / y
    defined((y != 0) & ((y != -1) | (x != np.iinfo(x.dtype).min)), "this integer quotient")
    return (x - np.fmod(x, y)) // y


@operator("Mod")
def modulo(x, y, fmod):
    defined(bool(fmod) != is_integer(x.dtype) and (fmod or np.all(y != 0)), "this remainder")
    return np.fmod(x, y) if fmod else np.mod(x, y)


@operator("BitShift")
def shift(x, count, direction):
    defined(count < 8 * x.itemsize, "a shift by the width or more")
    return x << count if direction == "LEFT" else x >> count


@operator("Gather")
def gather(data, indices, axis):
    return np.take(data, indices, axis)


@operator("GatherElements")
def gather_elements(data, indices, axis):
    return np.take_along_axis(data, indices, axis)


@operator("GatherND")
def gather_coordinates(data, indices, **_):
    return data[tuple(np.moveaxis(indices, -1, 0))]


def scattered(data, places, updates, reduction):
    result = data.copy()
    if reduction in COMBINERS:
        COMBINERS[reduction].at(result, places, updates)
    else:
        result[places] = updates
        defined(np.asarray(result[places]).tobytes() == updates.tobytes(), "which replacement stays")
    return result


@operator("ScatterElements")
def scatter_elements(data, indices, updates, axis, reduction):
    places = list(np.indices(indices.shape))
    places[axis] = indices
    return scattered(data, tuple(places), updates, reduction)


@operator("ScatterND")
def scatter_coordinates(data, indices, updates, reduction):
    return scattered(data, tuple(np.moveaxis(indices, -1, 0)), updates, reduction)


def windows(x, padding, kernel_shape, strides, dilations, pads, **_):
    """The last axis holds each window's elements."""
    axes = len(kernel_shape)
    x = np.pad(x, [(0, 0)] * 2 + list(zip(pads[:axes], pads[axes:], strict=True)), constant_values=padding)
    reach = (np.array(kernel_shape) - 1) * dilations + 1
    views = np.lib.stride_tricks.sliding_window_view(x, reach, range(2, x.ndim))
    views = views[(..., *(slice(None, None, step) for step in (*strides, *dilations)))]
    return views.reshape(*views.shape[: x.ndim], np.prod(kernel_shape))


@operator("MatMul")
def product(x, y):
    return (x @ y).astype(x.dtype)


@operator("Conv")
def convolve(x, filters, bias=None, *, group, **window):
    taps = windows(x.astype("f8"), 0, **window | {"kernel_shape": filters.shape[2:]})
    parts = np.split(taps, group, 1), np.split(filters.astype("f8").reshape(*filters.shape[:2], -1), group)
    y = np.concatenate([np.einsum("bc...t,oct->b...o", *pair) for pair in zip(*parts, strict=True)], -1)
    return np.moveaxis(y if bias is None else y + bias.astype("f8"), -1, 1).astype(x.dtype)


def counts(x, padding, **window):
    inside = windows(np.ones(x.shape), 0, **window).sum(-1)
    defined(inside > 0, "a window of only padding")
    return windows(np.ones(x.shape), padding, **window).sum(-1)


@operator("MaxPool")
def max_pool(x, **window):
    counts(x, 0, **window)
    return windows(x.astype("f8"), -np.inf, **window).max(-1).astype(x.dtype)


@operator("AveragePool")
def average_pool(x, count_include_pad, **window):
    sums = windows(x.astype("f8"), 0, **window).sum(-1)
    return (sums / counts(x, count_include_pad, **window)).astype(x.dtype)


class Loop(op_loop.Loop):
    op_domain = ""

    def _run(self, trips, goes_on, *state, context, attributes=None, **_):
        rows = []
        while goes_on and len(rows) < trips:
            given = dict(zip(self.body.input_names, [np.array(len(rows)), goes_on, *state], strict=True))
            goes_on, *results = self._run_body(context | given, attributes=attributes)
            state, row = results[: self.N], results[self.N :]
            rows.append(row)
        types = [output.tensor_type.elem_type for output in self.body.output_types[1 + self.N :]]
        stacks = [
            np.array([row[k] for row in rows], helper.tensor_dtype_to_np_dtype(types[k]))
            for k in range(self.K)
        ]
        return *state, *stacks


def evaluator(model):
    return ReferenceEvaluator(model, new_ops=[*REPLACEMENTS, Loop])
