"""Every way in which a window, a slice or a sample can meet the edge of a tensor."""

import math
from fractions import Fraction
from itertools import product

import numpy as np

from sweep import Sweep, SweepTest, int64s

LOWEST, HIGHEST = np.iinfo("i8").min, np.iinfo("i8").max
HALF = Fraction(1, 2)


def windows(size, taps, stride, dilation, low, high, ceil=0):
    """The positions that each window covers. None starts after the input's end."""
    room = low + size + high - (taps - 1) * dilation - 1
    count = (math.ceil if ceil else math.floor)(room / stride) + 1
    if ceil and (count - 1) * stride >= low + size:
        count -= 1
    return np.arange(count)[:, None] * stride - low + np.arange(taps) * dilation


def at(x, positions, outside):
    inside = (positions >= 0) & (positions < x.shape[-1])
    return np.where(inside, x[..., positions.clip(0, x.shape[-1] - 1)], x.dtype.type(outside))


def geometries():
    """Those in which each window sees the input."""
    for size, taps, stride, dilation, low, high in product(
        (1, 4, 5), (1, 2, 3), (1, 2, 3), (1, 2), *[range(3)] * 2
    ):
        fits = (
            low + size + high > (taps - 1) * dilation
            and max(low, high) < taps
            and dilation <= min(size, taps)
        )
        if fits:
            attributes = {
                "kernel_shape": [taps],
                "strides": [stride],
                "dilations": [dilation],
                "pads": [low, high],
            }
            yield (size, taps, stride, dilation, low, high), attributes


def source_position(mode, position, size, resized):
    scale = Fraction(resized, size)
    if mode == "asymmetric":
        return position / scale
    if mode == "align_corners":
        return Fraction(position * (size - 1), max(resized - 1, 1))
    return 0 if mode == "pytorch_half_pixel" and resized == 1 else (position + HALF) / scale - HALF


class WindowEdges(SweepTest):
    def signals(self, sweep):
        """By size: negative numbers, which a zero in the padding would beat, and their forms."""
        values = {size: -1 - self.random.random((1, 2, size), "f4") for size in (1, 4, 5)}
        return {size: (x, sweep.forms(x)) for size, x in values.items()}

    def test_pools(self):
        sweep = Sweep()
        signals = self.signals(sweep)
        for (geometry, attributes), ceil in product(geometries(), (0, 1)):
            size, *_, low, high = geometry
            x, forms = signals[size]
            positions = windows(*geometry, ceil)
            inside = (positions >= 0) & (positions < size)
            if ceil and len(positions) == len(windows(*geometry)) and high == 0:
                continue
            attributes = attributes | {"ceil_mode": ceil}
            sweep.add(at(x, positions, -np.inf).max(-1), "MaxPool", self.some_form(forms), **attributes)
            for padding, counted in enumerate([inside, (positions >= -low) & (positions < size + high)]):
                means = at(x, positions, 0).sum(-1) / counted.sum(-1, "f4")
                sweep.add(
                    means, "AveragePool", self.some_form(forms), count_include_pad=padding, **attributes
                )
        self.check(sweep, 1e-6)

    def test_convolutions(self):
        sweep = Sweep()
        signals = self.signals(sweep)
        for geometry, attributes in geometries():
            size, taps, stride, dilation, low, high = geometry
            x, forms = signals[size]
            filters = self.normal(2, 2, taps)
            y = np.einsum("bcpt,oct->bop", at(x, windows(*geometry), 0), filters)
            sweep.add(y, "Conv", self.some_form(forms), filters, **attributes)

            full = np.zeros((1, 2, (size - 1) * stride + (taps - 1) * dilation + 1), "f4")
            for position, tap in product(range(size), range(taps)):
                full[..., position * stride + tap * dilation] += x[..., position] @ filters[..., tap]
            if full.shape[-1] > low + high:
                y = full[..., low : full.shape[-1] - high]
                sweep.add(y, "ConvTranspose", self.some_form(forms), filters, **attributes)
        self.check(sweep, 1e-5, 1e-5)

    def test_automatic_padding(self):
        sweep = Sweep()
        for (size, (x, forms)), taps, stride in product(self.signals(sweep).items(), (1, 2, 3, 4), (1, 2, 3)):
            total = max((math.ceil(size / stride) - 1) * stride + taps - size, 0)
            for mode, low in ("SAME_UPPER", total // 2), ("SAME_LOWER", total - total // 2):
                y = at(x, windows(size, taps, stride, 1, low, total - low), -np.inf).max(-1)
                sweep.add(
                    y, "MaxPool", self.some_form(forms), kernel_shape=[taps], strides=[stride], auto_pad=mode
                )
        self.check(sweep)

    def test_pads(self):
        sweep = Sweep()
        modes = "constant", "edge", "reflect", "wrap"
        for (x, forms), mode, amounts in product(
            self.signals(sweep).values(), modes, product((0, 2, 9), (0, 3))
        ):
            y = np.pad(x, [(0, 0), (0, 0), amounts], mode)
            sweep.add(y, "Pad", self.some_form(forms), int64s(*amounts), None, int64s(-1), mode=mode)
        self.check(sweep)

    def test_slices(self):
        sweep = Sweep()
        x = np.arange(5, dtype="f4")
        forms = sweep.forms(x)
        bounds = LOWEST, -6, -5, -1, 0, 2, 5, HIGHEST
        for start, end, step in product(bounds, bounds, (-3, -1, 1, 2)):
            # Going backwards, ONNX moves a start that is before the first element onto it. Python does not.
            y = x[max(start, -5) : end : step]
            sweep.add(y, "Slice", self.some_form(forms), int64s(start), int64s(end), int64s(0), int64s(step))
        self.check(sweep)

    def test_resizing(self):
        sweep = Sweep()
        modes = "asymmetric", "align_corners", "half_pixel", "pytorch_half_pixel"
        roundings = {
            "floor": math.floor,
            "ceil": math.ceil,
            "round_prefer_floor": lambda position: math.ceil(position - HALF),
            "round_prefer_ceil": lambda position: math.floor(position + HALF),
        }
        for (size, (x, forms)), resized, mode in product(self.signals(sweep).items(), (1, 2, 8), modes):
            sources = [source_position(mode, position, size, resized) for position in range(resized)]
            ways = [
                (
                    {"mode": "linear"},
                    np.array([[np.interp(np.array(sources, float), range(size), row) for row in x[0]]], "f4"),
                )
            ]
            ways += [
                ({"nearest_mode": name}, x.take([*map(rounded, sources)], -1, mode="clip"))
                for name, rounded in roundings.items()
            ]
            for attributes, y in ways:
                operands = self.some_form(forms), None, None, int64s(resized)
                sweep.add(y, "Resize", *operands, axes=[2], coordinate_transformation_mode=mode, **attributes)
        self.check(sweep, 1e-6)
