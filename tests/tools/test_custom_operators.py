import os
import signal
from pathlib import Path

import numpy as np
import onnx

from command_test import LAYER, CommandTest, floats, parse
from terminal_test import TerminalTest

BUILD = Path(os.environ["TEST_BUILD_FOLDER"])
X = floats([-2, -0.5, 0, 1, 3])
SPELT_OUT = """
g (float[5] x) => (float[5] y) {
    [gate] s = Sigmoid (x)
    [product] y = Mul (s, x)
}"""


def swish(x, beta=1):
    return x / (1 + np.exp(-beta * x))


class WithPlugin(CommandTest):
    def setUp(self):
        super().setUp()
        self.environment["BACKPLANE_PLUGIN_PATH"] = str(BUILD / "tests/stand_ins/custom")

    def assert_gives(self, graph, inputs, outputs, *words):
        case = self.case("case", graph, (inputs, outputs))
        self.assertEqual(self.report("check", case, "--atol", "1e-6", *words)["passed"], 1)

    def explain(self, graph, *words):
        return self.report("explain", self.model(graph), *words)

    def devices_of(self, graph, *words):
        return [node["device"] for node in self.explain(graph, *words)["nodes"]]


class CustomOperators(WithPlugin):
    SWISH = "g (float[n] x) => (float[n] y) { [act] y = example.Swish <beta = 2.0> (x) }"
    INNER = "g (float[n] a, float[m] b) => (float y) { [dot] p = example.Inner (a, b) y = Neg (p) }"

    def test_a_device_runs_its_kernel_and_others_the_decomposition(self):
        for device, operation in ("custom", "example.Swish"), ("cpu", "exp"), ("reference", "sigmoid"):
            with self.subTest(device):
                words = ["--device", device, "--no-fallback"]
                self.assert_gives(self.SWISH, [X], [swish(X, 2)], *words)
                report = self.explain(self.SWISH, *words)
                self.assertEqual(report["nodes"][0]["device"], f"{device}:0")
                self.assertIn(operation, report["kernels"][0]["info"]["operations"])

    def test_what_the_kernel_declines_falls_back_to_the_decomposition(self):
        graph = self.SWISH.replace("float[", "double[")
        self.assert_gives(graph, [X.astype(float)], [swish(X.astype(float), 2)], "--device", "custom")
        self.assertEqual(self.devices_of(graph, "--device", "custom"), ["cpu:0"])

    def test_an_operator_without_a_decomposition_goes_to_its_own_device(self):
        self.assert_gives(self.INNER, [X, X + 1], [-X @ (X + 1)], "--device", "cpu")
        self.assertEqual(self.devices_of(self.INNER, "--device", "cpu"), ["custom:0", "cpu:0"])
        self.assert_error(["run", self.model(self.INNER), "--device", "cpu", "--no-fallback"], "node 'dot'")
        doubles = self.model(self.INNER.replace("float", "double"))
        self.assert_error(["run", doubles, "--device", "cpu"], "node 'dot'", "it has only f32")

    def test_the_shape_rule_is_checked_in_each_run(self):
        words = ["run", self.model(self.INNER), "--device", "custom,cpu", "--dim", "n=3", "--dim", "m=4"]
        self.assert_error(words, "node 'dot'", "the lengths must be equal, but are 3 and 4")

    def test_a_decomposition_sees_constants_and_gives_several_results(self):
        graph = """g (float[n] x) => (float[] a, float[] b) <int64 two = {2}> {
            a, b = example.Cut (x, two) }"""
        self.assert_gives(graph, [X], [X[:2], X[2:]], "--device", "cpu", "--no-fallback")
        shapes = [output["shape"] for output in self.explain(graph)["outputs"]]
        self.assertEqual([shapes[0][0]["size"], shapes[1][0]["symbol"]], [2, "n - 2"])

    def test_an_operator_can_wait_for_fixed_shapes_and_knows_its_version(self):
        model = parse("g (float[n] x) => (float[n] y) { y = example.Scale (x) }")
        model.opset_import[1].version = 3
        case = self.case("case", model, ([X], [X * 15]), ([X[:2]], [X[:2] * 6]))
        self.assertEqual(self.on_device("check", case)["passed"], 1)

    def test_operators_work_in_loops_and_after_sizes_that_depend_on_data(self):
        loop = """g (float[5] x) => (float[5] y) <int64 trips = {3}> {
            y = Loop <body = b (int64 i, bool go, float[5] v) => (bool on, float[5] w) {
                on = Identity (go) w = example.Swish (v) }> (trips, "", x) }"""
        found = """g (float[n] x) => (float[1, m] y) {
            at = NonZero (x) f = Cast <to = 1> (at) y = example.Swish (f) }"""
        for device in "custom", "cpu", "reference":
            with self.subTest(device):
                self.assert_gives(loop, [X], [swish(swish(swish(X)))], "--device", device)
                self.assert_gives(found, [X], [swish(floats([[0, 1, 3, 4]]))], "--device", device)

    def test_verify_holds_the_kernel_to_the_decomposition(self):
        words = ["verify", self.model(self.SWISH), "--device", "custom", "--dim", "n=9"]
        report = self.report(*words)
        self.assertEqual((report["checked"], report["unchecked"]), ({"custom:0": 1}, []))
        wrong = self.report(*words, "--option", "error=0.25", "--save", "saved", status=1)
        self.assertIn("'act'", wrong["difference"]["message"])
        self.call("check", "saved", "--device", "reference")

    def test_a_saved_case_of_a_fused_node_holds_its_pieces(self):
        device = ["--device", "custom", "--option", "error=0.25"]
        self.call("verify", self.model(SPELT_OUT), *device, "--save", "saved", status=1)
        self.call("check", "saved", "--device", "reference", "--deny", "custom")
        self.assertEqual(self.report("check", "saved", *device, status=1)["wrong"], 1)

    def test_misuse_names_the_node_and_the_cause(self):
        for node, cause in [
            ("example.Swish (i)", "it takes only floats"),
            ("example.Swish (x, x)", "it has 2 inputs, but takes at most 1"),
            ("example.Inner (x)", "it has 1 inputs, but needs at least 2"),
            ('example.Inner ("", x)', "omitting input 0"),
            ("example.Cut (x, i)", "the position must be a constant"),
            ('example.Swish <beta = "much"> (x)', "attribute 'beta' has the wrong type"),
            ("example.Swish <beta = float {1}> (x)", "attribute 'beta' must be a number"),
            ("example.Inconsistent (x)", "gives [f32[5]], but its shape rule [i32[7]]"),
            ("example.Unbound (x)", "in plugin 'custom' is faulty: it uses the dimension 'who'"),
        ]:
            with self.subTest(node):
                model = self.model(f"g (float[5] x, int64 i) => (float[] y) {{ [culprit] y = {node} }}")
                self.assert_error(["run", model], "node 'culprit'", cause)

    def test_without_its_plugin_an_operator_is_named(self):
        self.assert_error(["run", self.model(self.SWISH), "--deny", "custom"], "Swish", "needs its plugin")

    def test_a_plugin_without_devices_serves_every_device(self):
        self.environment["BACKPLANE_PLUGIN_PATH"] = str(next(BUILD.glob("tests/**/operator_plugins")))
        model = parse("g (float[n] x) => (float[n] y) { y = com.example.SquaredRelu (x) }")
        model.opset_import.append(onnx.helper.make_opsetid("com.example", 1))
        self.assert_gives(model, [X], [np.maximum(X, 0) ** 2], "--device", "cpu", "--no-fallback")
        self.assertEqual([rule["name"] for rule in self.explain(LAYER)["rules"]], ["squared relu"])
        report = self.report("devices")
        own = {plugin["name"] for plugin in report["plugins"] if "operator_plugins" in plugin["path"]}
        self.assertTrue(own)
        self.assertFalse(own & {entry["plugin"] for entry in report["unavailable"]})


class FusionRules(WithPlugin):
    def steps_of(self, report):
        return [step for kernel in report["kernels"] for step in kernel["info"]["steps"]]

    def test_explain_shows_the_rule_and_the_traffic_that_it_saves(self):
        words = ["--device", "custom", "--no-fallback"]
        self.assert_gives(SPELT_OUT, [X], [swish(X)], *words)
        report = self.explain(SPELT_OUT, *words)
        (step,) = self.steps_of(report)
        # The five gates are neither written nor read back.
        self.assertEqual(
            (step["rule"], step["nodes"], step["saved_bytes"]), ("swish", ["gate", "product"], 40)
        )
        self.assertEqual([(rule["matches"], rule["fused"]) for rule in report["rules"]], [(1, 1)])
        self.assertIn("swish, saves 40 B", self.call("explain", self.model(SPELT_OUT), *words).stdout)
        (step,) = self.steps_of(self.explain(SPELT_OUT.replace("[5]", "[n]"), *words))
        self.assertEqual(step["saved_bytes_formula"].replace(" ", ""), "8*n")

    def test_a_match_that_no_device_takes_stays_apart_and_says_why(self):
        for graph, words, reason in [
            (SPELT_OUT.replace("float", "double"), ["--device", "custom"], "it has only f32"),
            (SPELT_OUT, ["--device", "cpu,custom"], "another device"),
            (SPELT_OUT, ["--device", "custom", "--pin", "gate=reference"], "is pinned"),
            (SPELT_OUT, ["--device", "custom", "-O0"], "level 0"),
        ]:
            with self.subTest(reason):
                x = X.astype(float) if "double" in graph else X
                self.assert_gives(graph, [x], [swish(x)], *words)
                (rule,) = self.explain(graph, *words)["rules"]
                self.assertEqual(rule["fused"], 0)
                self.assertIn(reason, rule["reason"])

    def test_a_value_that_others_read_is_not_fused_away(self):
        graph = SPELT_OUT.replace("(float[5] y)", "(float[5] y, float[5] s)")
        self.assert_gives(graph, [X], [swish(X), 1 / (1 + np.exp(-X))], "--device", "custom")
        self.assertEqual(self.explain(graph, "--device", "custom")["rules"][0]["matches"], 0)

    def test_a_user_maps_a_pattern_onto_a_devices_operator(self):
        graph = """g (float[5] x) => (float[5] y) <float one = {1}> {
            n = Neg (x) e = Exp (n) d = Add (one, e) y = Div (x, d) }"""
        words = ["--device", "custom", "--no-fallback", "--fuse", "example.Swish=div(x, add(exp(neg(x)), 1))"]
        self.assert_gives(graph, [X], [swish(X)], *words)
        (step,) = self.steps_of(self.explain(graph, *words))
        self.assertEqual((step["rule"], step["saved_bytes"]), ("example.Swish", 120))

    def test_a_rule_whose_operator_does_not_fit_is_not_applied(self):
        words = ["--device", "custom", "--fuse", "example.Inner=mul(a, b)"]
        rule = self.explain(SPELT_OUT, *words)["rules"][0]
        self.assertIn("example.Inner gives [f32[]], but the pattern f32[5]", rule["reason"])
        self.assert_gives(SPELT_OUT, [X], [swish(X)], *words)

    def test_an_absent_operand_does_not_shift_the_later_ones(self):
        graph = "g (float[5] x, float[5] b) => (float[5] y) { y = Add (x, b) }"
        words = ["--device", "custom", "--fuse", "example.Affine=add?(mul?(x, scale), bias)"]
        self.assertIn("the match lacks 'scale'", self.explain(graph, *words)["rules"][0]["reason"])

    def test_a_rule_adds_no_requirement_to_a_loop(self):
        loop = """g (float[n] x, int64 trips) => (float[n] y) {
            y = Loop <body = b (int64 i, bool go, float[n] v) => (bool on, float[n] w) {
                on = Identity (go) w = Tanh (v) }> (trips, "", x) }"""
        words = ["--device", "custom", "--fuse", "example.Short=tanh(x)"]
        self.assertIn("takes only some sizes", self.explain(loop, *words)["rules"][0]["reason"])

    def test_malformed_rules_are_refused(self):
        words = ["explain", self.model(), "--fuse"]
        self.assert_error([*words, "a.B=Relu(x)"], "'Relu' is neither", status=2)
        self.assert_error([*words, "a.B=relu(x"], "character 7", status=2)
        self.assert_error([*words, "B=relu(x)"], "'B' is not an operator's full name")

    def test_cpu_names_its_own_rules(self):
        graph = "g (float[n, 6] x) => (float[n, 6] y) { e = Exp (x) s = Sqrt (e) y = Tanh (s) }"
        (step,) = self.steps_of(self.explain(graph, "--device", "cpu"))
        self.assertEqual(step["rule"], "pointwise chain")
        self.assertEqual(step["saved_bytes_formula"].replace(" ", ""), f"{2 * 2 * 6 * 4}*n")
        unfused = self.steps_of(self.explain(graph, "--device", "cpu", "-O0"))
        self.assertEqual([step["rule"] for step in unfused], [""] * 3)


class Conformance(WithPlugin):
    def results(self, *words, status):
        report = self.report("conform", "--device", "custom", "--filter", "custom", *words, status=status)
        return {check["name"]: check for check in report["checks"]}

    def test_kernels_are_held_to_their_decompositions_and_patterns(self):
        right = self.results(status=0)
        self.assertEqual([check["result"] for check in right.values()], ["passed", "passed"])
        self.assertIn("example.Inner", right["custom/operators"]["message"])
        wrong = self.results("--option", "error=0.01", status=1)
        self.assertEqual([check["result"] for check in wrong.values()], ["wrong", "wrong"])
        self.assertIn("fused by rule swish", wrong["custom/rules"]["message"])

    def test_each_form_of_a_pattern_is_checked(self):
        self.environment["STAND_IN_FAULT"] = "ignores_alternative"
        self.assertEqual(self.results(status=1)["custom/rules"]["result"], "wrong")

    def test_attributes_are_varied(self):
        self.environment["STAND_IN_FAULT"] = "ignores_beta"
        self.assertIn("other attributes", self.results(status=1)["custom/operators"]["message"])

    def test_a_kernel_for_no_operator_is_named(self):
        text = self.call("conform", "--device", "custom", "--filter", "custom").stdout
        self.assertIn("no definition, for [example.swish]", text)

    def test_operators_that_cannot_be_listed_are_wrong_and_a_warning(self):
        self.environment["STAND_IN_FAULT"] = "unlistable"
        self.assertIn("table of operators", self.results(status=1)["custom/operators"]["message"])
        self.assertIn("table of operators", self.call("run", self.model(), "--device", "custom").stderr)

    def test_a_listed_operation_that_is_never_taken_is_named(self):
        words = ["conform", "--device", "custom", "--filter", "custom", "--filter", "operations/dot"]
        self.assertEqual(self.report(*words)["unchecked"], ["dot"])
        self.assertIn("not checked, since it takes no variant: dot", self.call(*words).stdout)


class SlowCompilation(WithPlugin, TerminalTest):
    def assert_shows_progress_and_is_cancelled(self, *more):
        words = ["run", self.model(SPELT_OUT), "--device", "custom", "--option", "compile_forever=1", *more]
        process, screen = self.start_on_terminal(words, columns=80)
        self.assertIn("25%", self.read_until(screen, "routing wires").rpartition("\r")[2])
        process.send_signal(signal.SIGINT)
        self.read_until(screen, "error: cancelled")
        self.assertEqual(process.wait(), -signal.SIGINT)

    def test_it_shows_progress_and_can_be_cancelled(self):
        self.assert_shows_progress_and_is_cancelled()

    def test_the_same_holds_under_isolation(self):
        self.assert_shows_progress_and_is_cancelled("--isolate")


class IsolatedOperators(CustomOperators):
    def setUp(self):
        super().setUp()
        self.environment["BACKPLANE_ISOLATION"] = "full"
