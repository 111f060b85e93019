"""Small models with the kernels that matter most on a GPU."""

import numpy as np

from sweep import Sweep, int64s
from test_vulkan_kernels import product, softmax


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
