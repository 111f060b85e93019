"""RNN, GRU and LSTM against the equations of the specification, one sequence at a time."""

import itertools

import numpy as np

from operator_test import Constant, OperatorTest

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


USUAL = {"RNN": [np.tanh], "GRU": [sigmoid, np.tanh], "LSTM": [sigmoid, np.tanh, np.tanh]}


def step(op, wx, r, rb, p, h, c, functions, settings):
    def gate(which, x):
        return functions[which](np.clip(x, -settings.get("clip", np.inf), settings.get("clip", np.inf)))

    sums = wx + r @ h + rb
    if op == "RNN":
        return gate(0, sums[0]), c
    if op == "GRU":
        z, reset = gate(0, sums[:2])
        past = (
            reset * (r[2] @ h + rb[2]) if settings.get("linear_before_reset") else r[2] @ (reset * h) + rb[2]
        )
        return (1 - z) * gate(1, wx[2] + past) + z * h, c
    i = gate(0, sums[0] + p[0] * c)
    c = (1 - i if settings.get("input_forget") else gate(0, sums[2] + p[2] * c)) * c + i * gate(1, sums[3])
    return gate(0, sums[1] + p[1] * c) * functions[2](c), c


def layer(op, x, w, r, b, lengths, h0, c0, p, functions, settings):
    directions, _, size = r.shape
    y, last_h, last_c = np.zeros((len(x), *h0.shape), x.dtype), np.zeros_like(h0), np.zeros_like(c0)
    for d, (n, length) in itertools.product(range(directions), enumerate(lengths)):
        h, c, (wb, rb) = h0[d, n], c0[d, n], b[d].reshape(2, -1, size)
        for t in range(length)[:: -1 if d or settings["direction"] == "reverse" else 1]:
            wx = (w[d] @ x[t, n]).reshape(-1, size) + wb
            own = functions[d * len(USUAL[op]) :]
            h, c = step(op, wx, r[d].reshape(-1, size, size), rb, p[d].reshape(3, size), h, c, own, settings)
            y[t, d, n], last_h[d, n], last_c[d, n] = h, h, c
    return y, last_h, last_c


class Recurrent(OperatorTest):
    def add(self, op, direction="forward", lengths=None, steps=5, bare=False, functions=None, **settings):
        """A bare layer has no optional input."""
        directions, batch, size = 2 if direction == "bidirectional" else 1, 3, 6
        width = GATES[op] * size
        x, w, r = (
            self.normal(steps, batch, 4),
            self.normal(directions, width, 4),
            self.normal(directions, width, size),
        )
        r /= 3
        state = (directions, batch, size)
        shapes = (directions, 2 * width), state, state, (directions, 3 * size)
        b, h, c, p = (self.normal(*shape) * (not bare) for shape in shapes)
        settings |= {"direction": direction, "hidden_size": size}
        functions = functions or USUAL[op] * 2
        y, last_h, last_c = layer(op, x, w, r, b, lengths or [steps] * batch, h, c, p, functions, settings)
        if settings.get("layout"):
            y = y.transpose(2, 0, 1, 3)
            x, h, c, last_h, last_c = (array.swapaxes(0, 1) for array in (x, h, c, last_h, last_c))
        operands = [x, Constant(w), Constant(r), Constant(b), lengths and np.int32(lengths), h, c, p]
        given = 3 if bare else 8 if op == "LSTM" else 6
        answers = [y, last_h, last_c][: 3 if op == "LSTM" else 2]
        self.expect(op, operands[:given], answers, symbolic={0: ["outer", "inner"]}, **settings)

    def test_directions_layouts_and_lengths(self):
        for op in GATES:
            self.add(op, bare=True, opset=7)
            self.add(op, "reverse", layout=1)
            self.add(op, "bidirectional", [2, 5, 0], clip=0.7)
            self.add(op, "bidirectional", [1, 3, 4], layout=1)
            self.add(op, "bidirectional", steps=0, bare=True)
        self.check(atol=1e-5)

    def test_variants_of_the_gates(self):
        self.add("GRU", "bidirectional", linear_before_reset=1)
        self.add("LSTM", input_forget=1)
        self.check(atol=1e-5)

    def test_activations_take_only_the_parameters_that_they_use(self):
        functions = {
            "HardSigmoid": lambda x: np.clip(0.3 * x + 0.4, 0, 1),
            "Softsign": lambda x: x / (1 + abs(x)),
            "LeakyRelu": lambda x: np.where(x < 0, 0.1 * x, x),
            "Sigmoid": sigmoid,
            "ScaledTanh": lambda x: 1.5 * np.tanh(0.6 * x),
            "Affine": lambda x: 0.5 * x + 0.2,
        }
        settings = {"activation_alpha": [0.3, 0.1, 1.5, 0.5], "activation_beta": [0.4, 0.6, 0.2]}
        self.add(
            "LSTM", "bidirectional", functions=[*functions.values()], activations=[*functions], **settings
        )
        others = {
            "Elu": lambda x: np.where(x < 0, np.expm1(x), x),
            "Relu": lambda x: np.maximum(x, 0),
            "Softplus": lambda x: np.logaddexp(x, 0),
            "ThresholdedRelu": lambda x: x * (x > 1),
        }
        for name, function in others.items():
            self.add("RNN", functions=[function], activations=[name])
        self.check(atol=1e-5)

    def test_operands_that_do_not_fit_are_refused(self):
        x, w, r = self.normal(2, 1, 3), self.normal(1, 4, 3), self.normal(1, 4, 4)
        self.assert_refused("GRU", [x, w, r], "axis 1 of W is 4, but must be 12")
        self.assert_refused("RNN", [x, w, r], "axis 0 of W", direction="bidirectional")
        self.assert_refused("RNN", [x, w, r, None, np.int32([1, 2])], "sequence_lens")
        self.assert_refused("RNN", [x, w, r], "'Swish' is not an activation", activations=["Swish"])
