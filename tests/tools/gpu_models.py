"""Small models with the kernels that matter most on a GPU."""

import zipfile

import numpy as np

from command_test import ROOT
from sweep import Sweep, int64s
from test_vulkan_kernels import product, softmax


def unpack_graph_networks(folder):
    """Gives the folder of PyTorch Geometric's networks."""
    with zipfile.ZipFile(ROOT / "tests/cases/graph_networks.zip") as archive:
        archive.extractall(folder)
    return folder / "exported"


def transformer_and_friends(normal, random):
    """An embedding, a norm, attention, GELU, products in f32 and f16, a convolution and a scatter."""
    sweep = Sweep()
    table, tokens = normal(50, 64), random.integers(0, 50, (2, 37))
    x, name = table[tokens], sweep.node("Gather", table, sweep.input(tokens, symbolic=True))
    x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + np.float32(1e-5))
    name = sweep.node("LayerNormalization", name, np.ones(64, np.float32))
    scores = sweep.node("MatMul", name, sweep.node("Transpose", name, perm=[0, 2, 1]))
    weights = sweep.node("Softmax", sweep.node("Mul", scores, np.float32(0.02)))
    x, name = (
        product(softmax(product(x, x.transpose(0, 2, 1)) * np.float32(0.02)), x),
        sweep.node("MatMul", weights, name),
    )
    w = normal(64, 300) / 8
    x = product(x, w)
    expected = x * (1 + np.tanh(np.float32(0.7978845608) * (x + np.float32(0.044715) * x**3))) / 2
    sweep.add(expected, "Gelu", sweep.node("MatMul", name, w), approximate="tanh")

    left, right = (random.integers(-3, 4, shape).astype(np.float16) for shape in ((40, 33), (33, 20)))
    sweep.add(product(left, right), "MatMul", sweep.input(left), right)
    left, right = normal(1600, 8), normal(8, 1030)
    sweep.add(product(left, right), "MatMul", sweep.input(left), right)
    logits = normal(3, 700)
    sweep.add(softmax(logits), "Softmax", sweep.input(logits))

    image, taps = normal(1, 8, 12, 12), normal(16, 8, 3, 3)
    windows = np.lib.stride_tricks.sliding_window_view(image, (3, 3), (2, 3))
    sweep.add(np.einsum("ncyxij,ocij->noyx", windows, taps), "Conv", sweep.input(image), taps)

    nodes, messages, targets = normal(30, 16), normal(500, 16), random.integers(0, 30, 500)
    sums = nodes.copy()
    np.add.at(sums, targets, messages)
    rows = sweep.node("Unsqueeze", sweep.input(targets), int64s(1))
    sweep.add(sums, "ScatterND", sweep.input(nodes), rows, sweep.input(messages), reduction="add")
    return sweep


def small_integers(random, *shape, dtype=np.float32):
    """Their products and sums are exact in every precision."""
    return random.integers(-3, 4, shape).astype(dtype)


def exact_products(random):
    """For matrix units: sizes that fill no tile, a batch, an epilogue, f16 and a large weight."""
    sweep = Sweep()
    left, right, bias = (small_integers(random, *shape) for shape in ((70, 130), (130, 131), (131,)))
    sweep.add(left @ right + bias, "Add", sweep.node("MatMul", sweep.input(left, symbolic=True), right), bias)
    left, right = small_integers(random, 2, 33, 9), small_integers(random, 2, 9, 20)
    sweep.add(left @ right, "MatMul", sweep.input(left), sweep.input(right))
    left, right = (small_integers(random, *shape, dtype=np.float16) for shape in ((40, 33), (33, 20)))
    sweep.add(left @ right, "MatMul", sweep.input(left), right)
    return sweep


def large_products(random):
    """Each is large enough for a vendor's library. Their names say what the library can do of them."""
    sweep = Sweep()

    def operands(*shapes, dtype=np.float32):
        return (small_integers(random, *shape, dtype=dtype) for shape in shapes)

    def multiply(name, *inputs, op="MatMul", **attributes):
        result = sweep.node(op, *inputs, **attributes)
        sweep.nodes[-1].name = name
        return result

    x, w, bias, residual = operands((2, 200, 192), (192, 256), (256,), (2, 200, 256))
    sums = sweep.node("Add", bias, multiply("all", sweep.input(x), w))
    sweep.add(x @ w + bias + residual, "Add", sums, sweep.input(residual))
    sweep.add(x @ w + bias, "Add", multiply("symbolic", sweep.input(x, symbolic=True), w), bias)

    x, w, bias = operands((192, 400), (256, 192), (256,))
    sums = multiply("relu", sweep.input(x), sweep.input(w), bias, op="Gemm", transA=1, transB=1)
    sweep.add(np.maximum(x.T @ w.T + bias, 0), "Relu", sums)

    x, w = operands((3, 200, 160), (3, 160, 180))
    sums = multiply("transposed result", sweep.input(x), sweep.input(w))
    sweep.add((x @ w).transpose(0, 2, 1), "Transpose", sums, perm=[0, 2, 1])

    x, w = operands((400, 300), (192, 256))
    part = sweep.node("Slice", sweep.input(x), int64s(7), int64s(199), int64s(1))
    sweep.expect(multiply("slice", part, w), x[:, 7:199] @ w)

    x, w = operands((400, 384), (192, 256))
    part = sweep.node("Slice", sweep.input(x), int64s(0), int64s(384), int64s(1), int64s(2))
    sweep.expect(multiply("strided", part, w), x[:, ::2] @ w)

    x, w = operands((400, 192), (192, 256), dtype=np.float16)
    sweep.expect(multiply("halves", sweep.input(x), w), product(x, w))
    return sweep
