"""The random operators: their distributions, and when they repeat themselves."""

import math

import numpy as np

from command_test import DEVICE, floats
from operator_test import OperatorTest, one_node

COUNT = 40_000
# The Kolmogorov-Smirnov distance that one true sample in a thousand exceeds.
DISTANCE = 1.95 / math.sqrt(COUNT)


def distance_from(cumulative, sample):
    return np.abs(cumulative(np.sort(sample, axis=None)) - (np.arange(sample.size) + 0.5) / sample.size).max()


def philox(counter, key):
    for _ in range(10):
        (a, b), (c, d) = divmod(counter[2] * 0xCD9E8D57, 2**32), divmod(counter[0] * 0xD2511F53, 2**32)
        counter = a ^ counter[1] ^ key[0], b, c ^ counter[3] ^ key[1], d
        key = (key[0] + 0x9E3779B9) % 2**32, (key[1] + 0xBB67AE85) % 2**32
    return counter


class Random(OperatorTest):
    def assert_share(self, events, chance):
        self.assertLessEqual(abs(events.mean() - chance), 4 * math.sqrt(chance * (1 - chance) / events.size))

    def test_the_generator_is_philox(self):
        # The authors' known answer for a counter and a key of zero is 6627e8d5 e169c58d bc57ac4c 9b00dbd8.
        (y,) = self.results("RandomUniform", [], shape=[1], seed=0.0, dtype=11)
        self.assertEqual(y[0], (0xE169C5 * 2**29 + (0x6627E8D5 >> 3)) / 2**53)

    def test_each_run_of_a_context_takes_the_next_counter(self):
        key = np.array([2.5]).view(np.uint32).tolist()
        runs = [floats([philox((i, 0, run, 0), key)[1] >> 8 for i in range(9)]) / 2**24 for run in range(3)]
        model, _ = one_node("RandomUniform", [], shape=[9], seed=2.5)
        case = self.case("runs", model, *(([], [y]) for y in runs))
        self.assertEqual(self.on_device("check", case, "--rtol=0", "--atol=0")["passed"], 1)

    def test_each_iteration_of_a_loop_draws_anew(self):
        self.model("""draws () => (float[50] y) <int64 trips = {50}, bool always = {1}> {
            y = Loop (trips, always) <body = each (int64 i, bool go) => (bool on, float u) {
                on = Identity (go)  u = RandomUniform <shape: ints = [], seed = 1.0> () }> }""")
        self.on_device("run", "model.onnx", "--output", "out")
        self.assertEqual(np.unique(np.load(self.folder / "out/y.npy")).size, 50)

    def test_uniform_numbers_are_uniform_and_independent(self):
        (y,) = self.results("RandomUniform", [], shape=[200, 200], low=-2.0, high=6.0, seed=1.0)
        self.assertEqual((y.dtype, y.shape), (np.float32, (200, 200)))
        self.assertLess(distance_from(lambda x: (x + 2) / 8, y), DISTANCE)
        self.assert_share((y[:, 1:] > 2) == (y[:, :-1] > 2), 0.5)
        self.assert_share((y[1:] > 2) == (y[:-1] > 2), 0.5)

    def test_rounding_does_not_reach_the_upper_bound(self):
        (y,) = self.results("RandomUniformLike", [np.zeros(COUNT, np.int32)], dtype=10, seed=2.0)
        self.assertEqual(y.dtype, np.float16)
        self.assertTrue(0 <= y.min() < 0.01 and 0.99 < y.max() < 1)

    def test_normal_numbers_are_normal(self):
        erf = np.vectorize(math.erf)
        for dtype in np.float32, np.float64:
            like = [np.zeros(COUNT, dtype)]
            (y,) = self.results("RandomNormalLike", like, symbolic={0: ["n"]}, mean=3.0, scale=2.0, seed=3.0)
            self.assertEqual(y.dtype, dtype)
            self.assertLess(distance_from(lambda x: (1 + erf((x - 3) / 2 / math.sqrt(2))) / 2, y), DISTANCE)

    def test_a_seed_gives_the_same_numbers_on_every_device_and_no_seed_gives_new_ones(self):
        def draw(**settings):
            return self.results("RandomUniform", [], shape=[3, 37], **settings)[0]

        np.testing.assert_array_equal(draw(seed=5.0, device="reference"), draw(seed=5.0, device=DEVICE))
        self.assertLess(np.mean(draw(seed=5.0) == draw(seed=6.0)), 0.1)
        self.assertLess(np.mean(draw() == draw()), 0.1)

    def test_nodes_without_a_seed_do_not_repeat_each_other(self):
        for name in "", "[twin]":
            draw = "RandomUniform <shape = [100]> ()"
            self.model(f"two () => (float[100] y) {{ {name} a = {draw} {name} b = {draw} y = Sub (a, b) }}")
            self.on_device("run", "model.onnx", "--output", "out")
            self.assertGreater(np.count_nonzero(np.load(self.folder / "out/y.npy")), 90)

    def test_bernoulli_follows_each_chance(self):
        chances = [0, 0.1, 0.75, 1]
        (y,) = self.results("Bernoulli", [np.tile(floats(chances), (COUNT, 1))], dtype=9, seed=7.0)
        self.assertEqual(y.dtype, bool)
        for column, chance in zip(y.T, chances, strict=True):
            self.assert_share(column, chance)

    def test_multinomial_follows_the_logits_of_each_row(self):
        logits = floats([[-np.inf, 1000, 1001, -np.inf], [0, 1, 2, -1]])
        (y,) = self.results("Multinomial", [logits], sample_size=COUNT, seed=8.0)
        self.assertEqual((y.dtype, y.shape), (np.int32, (2, COUNT)))
        weights = np.exp(logits - logits.max(1, keepdims=True), dtype=np.float64)
        for (row, outcome), chance in np.ndenumerate(weights / weights.sum(1, keepdims=True)):
            self.assert_share(y[row] == outcome, chance)

    def test_dropout_drops_and_rescales_only_in_training(self):
        x = self.normal(COUNT)
        for given, ratio in (floats(0.2), 0.2), (None, 0.5):
            y, mask = self.results("Dropout", [x, given, True], outputs=2, seed=9)
            self.assert_share(mask, 1 - ratio)
            np.testing.assert_allclose(y, x * mask / (1 - ratio), rtol=1e-6)
        self.expect("Dropout", [x, floats(0.9), False], [x, np.ones(COUNT, bool)])
        self.check()

    def test_nothing_can_be_drawn(self):
        self.expect("RandomNormal", [], [np.zeros((2, 0), np.float32)], shape=[2, 0])
        self.expect("Bernoulli", [floats([])], [floats([])], symbolic={0: ["n"]})
        self.check()

    def test_bad_requests_are_refused(self):
        self.assert_refused("RandomUniform", [], "floating-point", shape=[2], dtype=7)
        self.assert_refused("RandomNormal", [], "negative", shape=[-2])
        self.assert_refused("Multinomial", [floats([1, 2])], "[batch, classes]")
