"""Quantised operators, ONNX's and ONNX Runtime's, against their formulas in NumPy."""

import itertools

import ml_dtypes
import numpy as np

from sweep import MICROSOFT, Sweep, SweepTest, int64s

BYTES = np.uint8, np.int8
FP4 = np.array([0, 0.0625, 8, 12, 4, 6, 2, 3]) / 12
NF4_BELOW_ZERO = [-1, -0.6961928, -0.5250731, -0.3949175, -0.2844414, -0.1847734, -0.09105]
NF4_ABOVE_ZERO = [0.0795803, 0.1609302, 0.2461123, 0.3379152, 0.4407098, 0.562617, 0.7229568, 1]
BITSANDBYTES = np.array([[*FP4, *-FP4], [*NF4_BELOW_ZERO, 0, *NF4_ABOVE_ZERO]])


def packed(codes, bits):
    """Along the last axis, the first in the lowest bits."""
    fields = np.unpackbits(codes.astype("u1")[..., None], axis=-1, count=bits, bitorder="little")
    return np.packbits(fields.reshape(*codes.shape[:-1], -1), axis=-1, bitorder="little")


def quantize(x, scale, zero):
    limits = np.iinfo(zero.dtype)
    return np.clip(np.rint(x / scale) + zero, limits.min, limits.max).astype(zero.dtype)


def dequantize(steps, scale, zero):
    return (steps.astype("f4") - np.asarray(zero).astype("f4")) * scale


def softmax(x, axes):
    return np.exp(x) / np.exp(x).sum(axes, keepdims=True)


class Quantization(SweepTest):
    def scales(self, *shape):
        return self.random.uniform(0.01, 0.03, shape).astype("f4")

    def quantized(self, dtype, *shape):
        """The steps, a scale and a zero point."""
        zero = (np.iinfo(dtype).min + self.random.integers(100, 150, ())).astype(dtype)
        return self.integers(dtype, *shape), self.scales(), zero

    def test_matmul_n_bits(self):
        sweep = Sweep(21)
        kinds = "none", "packed", "float"
        for bits, (depth, block), zeros in itertools.product((2, 4, 8), ((64, 32), (40, 16), (7, 16)), kinds):
            blocks = -(-depth // block)
            x, scales, bias = self.normal(2, 3, depth), self.scales(9, blocks), self.normal(9)
            steps = self.random.integers(0, 2**bits, (9, blocks, block))
            points = self.random.integers(0, 2**bits, scales.shape)
            given = {"none": None, "packed": packed(points, bits), "float": points.astype("f4")}[zeros]
            if given is None:
                points[:] = 2 ** (bits - 1)
            in_order = np.arange(depth, dtype="i4") // block
            shuffled = [self.random.permutation(in_order)] if bits == 4 and depth == 64 else []
            for groups in None, *shuffled:
                order = in_order if groups is None else groups
                weights = dequantize(steps.reshape(9, -1)[:, :depth], scales[:, order], points[:, order])
                operands = sweep.input(x), packed(steps, bits), scales, given, groups, bias
                attributes = {"K": depth, "N": 9, "bits": bits, "block_size": block}
                sweep.expect(
                    sweep.node("MatMulNBits", *operands, domain=MICROSOFT, **attributes), x @ weights.T + bias
                )
        self.check(sweep, 1e-5, 1e-5)

    def test_matmul_bnb4(self):
        sweep = Sweep(21)
        for kind, (columns, depth) in itertools.product((0, 1), ((16, 32), (9, 35))):
            count = columns * depth
            pairs, scales = self.integers("u1", (count + 1) // 2), self.scales(-(-count // 16)) * 50
            codes = np.stack([pairs >> 4, pairs & 15], 1).ravel()[:count]
            weights = (BITSANDBYTES[kind][codes] * scales.repeat(16)[:count]).reshape(columns, depth)
            x = self.normal(3, depth)
            attributes = {"K": depth, "N": columns, "block_size": 16, "quant_type": kind}
            y = sweep.node("MatMulBnb4", sweep.input(x), pairs, scales, domain=MICROSOFT, **attributes)
            sweep.expect(y, (x @ weights.T).astype("f4"))
        self.check(sweep, 1e-5, 1e-5)

    def test_gather_block_quantized(self):
        sweep = Sweep(21)
        indices = int64s(3, -1, 0, 3).reshape(2, 2)

        def add(values, axis, data, scales, zeros, **attributes):
            attributes |= {"block_size": 16, "gather_axis": axis, "domain": MICROSOFT}
            y = sweep.node("GatherBlockQuantized", data, sweep.input(indices), scales, zeros, **attributes)
            sweep.expect(y, values.take(indices, axis))

        scales = self.scales(7, 3)
        for has_zeros in False, True:
            for bits in 2, 4, 8:
                steps, points = (self.random.integers(0, 2**bits, (7, size)) for size in (48, 3))
                values = dequantize(
                    steps, scales.repeat(16, 1), points.repeat(16, 1) if has_zeros else 2**bits / 2
                )
                add(
                    values,
                    0,
                    packed(steps, bits),
                    scales,
                    packed(points, bits) if has_zeros else None,
                    bits=bits,
                )
            for dtype, axis in itertools.product((ml_dtypes.int4, ml_dtypes.uint4), (0, 1)):
                steps, points = (self.integers("i1", 7, size).astype(dtype) for size in (41, 3))
                zeros = points.repeat(16, 1)[:, :41] if has_zeros else 0
                values = dequantize(steps, scales.repeat(16, 1)[:, :41], zeros)
                add(values, axis, steps, scales, points if has_zeros else None)
        operands = packed(np.full((7, 48), 9), 4), sweep.input(int64s(7, -8)), scales
        y = sweep.node("GatherBlockQuantized", *operands, block_size=16, domain=MICROSOFT)
        sweep.expect(y, np.zeros((2, 48), "f4"))
        self.check(sweep)

    def test_integer_products_with_float_results(self):
        sweep = Sweep(21)
        for dtype, per_column in itertools.product(BYTES, ((), (5,))):
            a, a_scale, a_zero = self.quantized(np.uint8, 2, 3, 19)
            b, b_scale, b_zero = (
                self.integers(dtype, 19, 5) // 2,
                self.scales(*per_column),
                self.integers(dtype, *per_column),
            )
            weights, bias = dequantize(b, b_scale, b_zero), self.normal(5)
            operands = sweep.input(a), b, a_scale, b_scale, a_zero, b_zero, bias
            y = sweep.node("MatMulIntegerToFloat", *operands, domain=MICROSOFT)
            sweep.expect(y, dequantize(a, a_scale, a_zero) @ weights + bias)

            x = self.normal(2, 3, 19)
            scale = (x.max() - x.min()) / np.float32(255)
            zero = np.rint(-x.min() / scale).astype("u1")
            expected = dequantize(quantize(x, scale, zero), scale, zero) @ weights + bias
            x = sweep.input(x, symbolic=True)
            sweep.expect(
                sweep.node("DynamicQuantizeMatMul", x, b, b_scale, b_zero, bias, domain=MICROSOFT), expected
            )
            # The same, as ONNX's own operators spell it.
            steps, scale, zero = sweep.node("DynamicQuantizeLinear", x, outputs=3)
            sums = sweep.cast(sweep.node("MatMulInteger", steps, b, zero, b_zero), "f4")
            sweep.expect(
                sweep.node("Add", sweep.node("Mul", sums, sweep.node("Mul", scale, b_scale)), bias), expected
            )

            addend = self.integers("i2", 5).astype("i4")
            expected = (
                dequantize(a[0], a_scale, a_zero) @ weights + addend.astype("f4") * a_scale * b_scale
            ) / 2
            operands = sweep.input(a[0].T), a_scale, a_zero, b.T, b_scale, b_zero, addend
            attributes = {"transA": 1, "transB": 1, "alpha": 0.5, "domain": MICROSOFT}
            sweep.expect(sweep.node("QGemm", *operands, **attributes), expected)
            output = np.float32(0.1), np.uint8(120)
            sweep.expect(sweep.node("QGemm", *operands, *output, **attributes), quantize(expected, *output))
        self.check(sweep, 1e-5, 1e-5)

    def test_float_operators_between_dequantising_and_quantising(self):
        sweep = Sweep(21)
        for dtype in BYTES:
            first, second, row = (
                self.quantized(dtype, *shape) for shape in ((2, 3, 4, 6), (2, 3, 4, 6), (6,))
            )
            x, y, z = (dequantize(*operand) for operand in (first, second, row))
            a, b, c = ((sweep.input(steps), *rest) for steps, *rest in (first, second, row))
            wide = np.float32(0.0313), first[2]
            unit = np.float32(1 / 256), dtype(np.iinfo(dtype).min)
            windows = x.reshape(2, 3, 2, 2, 3, 2).mean((3, 5))
            last_windows = x.reshape(2, 3, 2, 2, 6).mean(3)
            for op, operands, output, attributes, expected in [
                ("Add", a + c, wide, {}, x + z),
                ("Mul", a + c, wide, {}, x * z),
                ("Where", (x > y, *a, *b), wide, {}, np.maximum(x, y)),
                ("Sigmoid", a, unit, {}, 1 / (1 + np.exp(-x))),
                ("LeakyRelu", a, wide, {"alpha": 0.3}, np.where(x < 0, x * 0.3, x)),
                ("Softmax", a, unit, {"axis": 2, "opset": 13}, softmax(x, 2)),
                ("Softmax", a, unit, {"axis": 2, "opset": 11}, softmax(x, (2, 3))),
                ("GlobalAveragePool", a, wide, {}, x.mean((2, 3), keepdims=True)),
                ("GlobalAveragePool", a, wide, {"channels_last": 1}, x.mean((1, 2), keepdims=True)),
                ("AveragePool", a, wide, {"kernel_shape": [2, 2], "strides": [2, 2]}, windows),
                (
                    "AveragePool",
                    a,
                    wide,
                    {"kernel_shape": [1, 2], "strides": [1, 2], "channels_last": 1},
                    last_windows,
                ),
            ]:
                result = sweep.node(f"QLinear{op}", *operands, *output, domain=MICROSOFT, **attributes)
                sweep.expect(result, quantize(expected, *output))
            joined = sweep.node("QLinearConcat", *wide, *a, *b, axis=-2, domain=MICROSOFT)
            sweep.expect(joined, quantize(np.concatenate([x, y], -2), *wide))
        self.check(sweep)

    def test_both_forms_of_a_convolution_agree(self):
        sweep = Sweep(21)
        for dtype in BYTES:
            steps, scale, zero = self.quantized(dtype, 2, 6, 5)
            filters, scales = self.integers("i1", 4, 6, 3) // 2, self.scales(4)
            bias, zeros, output = (
                self.integers("i2", 4).astype("i4"),
                np.zeros(4, "i1"),
                (np.float32(0.1), zero),
            )
            # The padding is the zero point, not the step 0.
            padded = np.pad(dequantize(steps, scale, zero), [(0, 0), (0, 0), (1, 1)])
            windows = np.lib.stride_tricks.sliding_window_view(padded, 3, 2)
            sums = np.einsum("bcpt,oct->bpo", windows, filters) * scales + bias * scale * scales
            expected = quantize(sums.transpose(0, 2, 1), *output)
            x = sweep.input(steps), scale, zero
            sweep.expect(
                sweep.node("QLinearConv", *x, filters, scales, zeros, *output, bias, pads=[1, 1]), expected
            )
            for domain in "", MICROSOFT:
                parts = x, (filters, scales, zeros), (bias, scale * scales)
                reals = [sweep.node("DequantizeLinear", *part, axis=0, domain=domain) for part in parts]
                y = sweep.node("Conv", *reals, pads=[1, 1])
                sweep.expect(sweep.node("QuantizeLinear", y, *output, domain=domain), expected)
        self.check(sweep)

    def test_weights_that_do_not_fit_their_attributes_are_refused(self):
        sweep = Sweep(21)
        operands = sweep.input(self.normal(1, 32)), self.integers("u1", 4, 1, 8), self.scales(4, 2)
        sweep.expect(sweep.node("MatMulNBits", *operands, K=32, N=4, block_size=16, domain=MICROSOFT), 0)
        self.assert_error(["run", self.model(sweep.model())], "MatMulNBits#0", "u8[4, 1, 8]")
