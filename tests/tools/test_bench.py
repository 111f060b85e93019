import numpy as np

from command_test import DEVICE, CommandTest, floats, identity

PAIR = """g (float[n] a, float[n] b) => (float[n] y, float[n] z) {
    y = Identity (a)
    z = Identity (b)
}"""


class Bench(CommandTest):
    def test_a_case_gives_times_memory_and_error(self):
        report = self.on_device("bench", self.layer_case(), "--runs", "7", "--threads", "1", "--no-cache")
        self.assertEqual((report["runs"], report["threads"], report["error"]), (7, 1, 0))
        self.assertEqual(report["devices"], [f"{DEVICE}:0"])
        self.assertTrue(0 < report["least_ms"] <= report["median_ms"] <= report["most_ms"])
        self.assertGreater(report["first_ms"], 0)

    def test_a_model_alone_has_no_error_figure(self):
        report = self.on_device("bench", self.model(), "--dim", "batch=4", "--seconds", "0")
        self.assertEqual(report["runs"], 3)
        self.assertNotIn("error", report)

    def test_the_error_is_the_worst_outputs_difference_over_its_largest_magnitude(self):
        data = [floats([100, 2]), floats([-8, 3])], [floats([100, 12]), floats([-8, 1])]
        self.assertEqual(self.on_device("bench", self.case("pair", PAIR, data), "--runs", "1")["error"], 0.25)

    def test_a_misplaced_nan_or_a_wrong_shape_cannot_pass_for_a_small_error(self):
        for actual, expected in ([np.nan, 1], [1, 1]), ([1, 1], [1, np.nan]), ([1, 1], [1]):
            with self.subTest(actual=actual, expected=expected):
                case = self.case("odd", identity("float"), ([floats(actual)], [floats(expected)]))
                report = self.on_device("bench", case, "--runs", "1", status=1)
                self.assertGreater(report["error"], 1e300)
                self.assertIn("output 'y'", report["mismatch"])

    def test_peak_memory_counts_the_tensors_and_not_the_parent_process(self):
        ballast = np.ones(400_000_000, np.uint8)
        model = self.model("g (float[n] x) => (float[n] y) { y = Neg (x) }")
        small, large = (
            self.on_device("bench", model, "--dim", f"n={n}", "--runs", "1")["rss_mb"]
            for n in (1, 10_000_000)
        )
        self.assertLess(small, ballast.nbytes / 1e6)
        self.assertGreater(large, small + 40)

    def test_the_text_has_every_figure(self):
        text = self.call("bench", self.layer_case(), "--device", DEVICE, "--runs", "2").stdout
        for line in r"first result +\S+ ms", r"median +\S+ ms \(2 runs", r"peak memory +\d+ MB", "error +0":
            self.assertRegex(text, f"(?m)^{line}")

    def test_verbose_lists_steps_by_the_users_node_names(self):
        words = ["bench", self.layer_case(), "--runs", "2", "--verbose"]
        steps = self.on_device(*words)["profile"]["operations"]
        self.assertIn("product", [node for step in steps for node in step["nodes"]])
        self.assertRegex(self.call(*words, "--device", DEVICE).stdout, r"% .*product")

    def test_it_takes_one_case_with_its_own_sizes(self):
        self.assert_error(["bench", self.layer_case("all/a"), "--dim", "batch=2"], "--dim", "model.onnx")
        self.layer_case("all/b")
        self.assert_error(["bench", "all"], "2 cases")
