from command_test import COMMAND, CommandTest, floats

LOOP = """Loop ("", "", x) <body = step (int64 i, bool go, float[2] v) => (bool more, float[2] next) {
    more = Identity (go)  next = Neg (v) }>"""
ENDLESS = f"endless (float[2] x) => (float[2] y) {{ y = {LOOP} }}"
# Only a run tells the size of its output, so warming up runs it too.
ENDLESS_WARM_UP = f"endless (float[2] x) => (int64[1, k] y) {{ last = {LOOP}  y = NonZero (last) }}"
LIMIT = "--timeout", "0.2"


class Timeout(CommandTest):
    def call(self, *words, status=0):
        """A limit that is not kept fails the test, rather than hang it."""
        return super().call("120", COMMAND, *words, status=status, program="timeout")

    def test_every_command_that_runs_a_model_ends_an_endless_loop(self):
        for graph in ENDLESS, ENDLESS_WARM_UP:
            for command in ["run"], ["bench"], ["profile"], ["verify"], ["explain", "--run"]:
                with self.subTest(command=command, graph=graph):
                    self.assert_error(
                        [*command, self.model(graph), "--device", "cpu", *LIMIT], "longer than its timeout"
                    )

    def test_check_refuses_the_case_and_goes_on(self):
        x = floats([1, 2])
        self.case("all/endless", ENDLESS, ([x], [x]))
        self.layer_case("all/layer")
        endless, layer = self.report("check", "all", "--timeout", "1", status=1)["cases"]
        self.assertEqual((endless["result"], layer["result"]), ("refused", "passed"))
        self.assertIn("longer than its timeout", endless["message"])

    def test_the_limit_is_for_each_run_and_not_for_all(self):
        words = "bench", self.model(), "--dim", "batch=100000", "--seconds", "2", "--timeout", "1"
        report = self.report(*words)
        self.assertGreater(report["runs"] / report["runs_per_second"], 1)

    def test_it_must_be_positive_and_have_a_run_to_limit(self):
        self.assert_error(["run", "model.onnx", "--timeout", "0"], "--timeout", "'0'", status=2)
        self.assert_error(["explain", "model.onnx", *LIMIT], "--timeout", "--run", status=2)
