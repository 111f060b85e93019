"""Branches, loops, functions and sizes that only a run can tell. The expected values are NumPy's."""

import os

import numpy as np

from command_test import CommandTest, floats, parse

X = floats([[1, -2, 3], [-4, 5, -6]])
TRUE, FALSE = np.array(True), np.array(False)

SAME_TYPES = """g (bool c, float[n, 3] x) => (float[n, 3] y) {
    [choice] y = If (c) <then_branch = a () => (float[n, 3] t) { [negation] t = Neg (x) },
                         else_branch = b () => (float[n, 3] e) { [square] e = Mul (x, x) }>
}"""

OTHER_RANKS = """g (bool c, float[n, 3] x) => (float[] y) {
    [choice] z = If (c) <then_branch = a () => (float[] t) { [total] t = ReduceSum <keepdims = 0> (x) },
                         else_branch = b () => (float[] e) { e = Transpose (x) }>
    [negation] y = Neg (z)
}"""

GROWING = """g (int64 trips, float[n] x) => (float[m] y) {
    y = Loop (trips, "", x) <body = b (int64 i, bool c, float[] v) => (bool d, float[] w) {
        d = Identity (c)
        last = ReduceSum (v)
        w = Concat <axis = 0> (v, last)
    }>
}"""

HALVING = """g (float x) => (float rest, float[m] seen) {
    one = Constant <value_float = 1.0> ()
    large = Greater (x, one)
    rest, seen = Loop ("", large, x) <body = b (int64 i, bool c, float v) => (bool d, float w, float row) {
        half = Constant <value_float = 0.5> ()
        w = Mul (v, half)
        d = Greater (w, one)
        row = Identity (v)
    }>
}"""

COUNTED = """g (float[n] x) => (float[m] y) {
    total = ReduceSum (x)
    size = Cast <to = 7> (total)
    [ones] ones = ConstantOfShape <value = float[1] {1}> (size)
    y = Concat <axis = 0> (x, ones)
}"""


def integer(value):
    return np.array(value, np.int64)


def grown(trips, values):
    for _ in range(trips):
        values = [*values, sum(values)]
    return floats(values)


class ControlFlow(CommandTest):
    def agrees(self, graph, *data_sets):
        """One context sees all of the data sets, on each kind of device."""
        case = self.case("case", graph, *data_sets)
        self.environment["BACKPLANE_PLUGIN_PATH"] = f"{os.environ['TEST_BUILD_FOLDER']}/tests/stand_ins/sim"
        for device in ["cpu", "--no-fallback"], ["cpu", "-O0"], ["reference"], ["sim"]:
            with self.subTest(device[0]):
                self.assertEqual(self.report("check", case, "--device", *device)["passed"], 1)

    def refused(self, graph, inputs, *fragments):
        flags = [word for name, array in inputs.items() for word in self.npy_input(name, array)]
        self.assert_error(["run", self.model(graph), *flags], *fragments)

    def devices_of(self, graph):
        return {
            node["name"]: node["device"] for node in self.on_device("explain", self.model(graph))["nodes"]
        }

    def test_branches_of_one_type_are_compiled_before_any_run(self):
        self.agrees(SAME_TYPES, ([TRUE, X], [-X]), ([FALSE, X], [X * X]), ([FALSE, X[:0]], [X[:0]]))
        self.assertEqual(
            self.devices_of(SAME_TYPES), {"choice": "host", "negation": "cpu:0", "square": "cpu:0"}
        )

    def test_the_host_is_not_among_the_devices_that_ran_a_branch(self):
        report = self.on_device("bench", self.model(SAME_TYPES), "--runs", "1", "--verbose")
        self.assertEqual(report["devices"], ["cpu:0"])

    def test_branches_may_give_different_ranks(self):
        self.agrees(OTHER_RANKS, ([TRUE, X], [-X.sum()]), ([FALSE, X], [-X.T]), ([FALSE, X[:1]], [-X[:1].T]))
        self.assertEqual(self.devices_of(OTHER_RANKS)["total"], "")

    def test_a_branch_that_is_not_taken_may_not_fit_the_inputs(self):
        graph = """g (bool c, float[n] x, float[m] z) => (float[n] y) {
            y = If (c) <then_branch = a () => (float[n] t) { [sum] t = Add (x, z) },
                        else_branch = b () => (float[n] e) { e = Neg (x) }>
        }"""
        x, z = floats([1, 2, 3]), floats([4, 5])
        self.agrees(graph, ([FALSE, x, z], [-x]), ([TRUE, x, x], [x + x]), ([TRUE, x, z[:1]], [x + 4]))
        self.refused(graph, {"c": TRUE, "x": x, "z": z}, "node 'sum'", "do not broadcast")

    def test_a_squeeze_that_asks_whether_a_size_is_one(self):
        graph = """g (float[n, 3] x) => (float[] y) <int64[1] one = {1}, int64[1] first = {0}> {
            size = Shape <end = 1> (x)
            is_one = Equal (size, one)
            y = If (is_one) <then_branch = a () => (float[] t) { t = Squeeze (x, first) },
                             else_branch = b () => (float[] e) { e = Identity (x) }>
        }"""
        self.agrees(graph, ([X], [X]), ([X[:1]], [X[0]]), ([X[:0]], [X[:0]]))

    def test_a_model_may_fit_together_only_when_a_size_is_one(self):
        graph = """g (float[n, m, 3] x) => (float[3, m] y) {
            matrix = Squeeze (x)
            [turn] y = Transpose <perm = [1, 0]> (matrix)
        }"""
        self.agrees(graph, ([X[None]], [X.T]))
        self.refused(graph, {"x": np.stack([X, X])}, "node 'turn'")

    def test_sizes_that_count_from_the_end_compile_nothing_new(self):
        graph = """g (float[3] x, int64[1] start) => (float[m] y) <int64[1] end = {100}> {
            y = Slice (x, start, end)
        }"""
        self.agrees(graph, *(([X[0], integer([start])], [X[0, start:]]) for start in range(-5, 5)))
        x = floats(range(9))
        data_sets = (([x, integer([start])], [x[start:]]) for start in range(-8, -1))
        case = self.case("longer", graph.replace("[3]", "[9]"), *data_sets)
        self.assertEqual(self.on_device("check", case)["cases"][0]["compilations"], 1)

    def test_pinning_a_branch_pins_its_bodies(self):
        flags = "--pin", "choice=reference", "--pin", "square=cpu"
        nodes = self.report("explain", self.model(SAME_TYPES), "--device", "cpu", *flags)["nodes"]
        self.assertEqual([node["device"] for node in nodes], ["host", "cpu:0", "reference:0"])

    def test_what_a_loop_carries_may_grow(self):
        runs = [(3, [1, 2]), (0, [7]), (-1, []), (40, [0]), (2, [])]
        self.agrees(GROWING, *(([integer(n), floats(x)], [grown(n, x)]) for n, x in runs))

    def test_a_loop_stacks_only_the_rows_that_it_reached(self):
        self.agrees(
            HALVING,
            ([floats(6)], [floats(0.75), floats([6, 3, 1.5])]),
            ([floats(0.5)], [floats(0.5), floats([])]),
        )

    def test_loops_nest_and_read_the_names_around_them(self):
        graph = """g (int64 trips, float[n] x) => (float[n] y, float[trips, n] rows) {
            y, rows = Loop (trips, "", x) <body = o (int64 i, bool c, float[n] v) => (c, w, v) {
                w = Loop (i, "", v) <body = b (int64 j, bool d, float[n] u) => (d, s) { s = Add (u, x) }>
            }>
        }"""
        x = floats([1, -2])
        self.agrees(
            graph,
            ([integer(4), x], [7 * x, np.outer(floats([1, 1, 2, 4]), x)]),
            ([integer(0), x], [x, np.zeros((0, 2), np.float32)]),
        )

    def test_swapped_and_constant_loop_states(self):
        graph = """g (int64 trips, float a, float b) => (float p, float q, float r) {
            p, q, r = Loop (trips, "", a, b, a) <body = l (int64 i, bool c, float u, float v, float w)
                => (bool c, float v, float u, float nine) { nine = Constant <value_float = 9.0> () }>
        }"""
        one, two, nine = floats(1), floats(2), floats(9)
        self.agrees(
            graph, ([integer(3), one, two], [two, one, nine]), ([integer(0), one, two], [one, two, one])
        )

    def test_scans_along_any_axis_in_either_direction(self):
        graph = """g (float[n] s, float[n, m] x) => (float[n] total, float[n, m] sums) {
            [scan] total, sums = Scan (s, x) <num_scan_inputs = 1, scan_input_axes = [-1],
                scan_input_directions = [1], scan_output_axes = [1], scan_output_directions = [1],
                body = b (float[n] u, float[n] v) => (float[n] w, float[n] w) { w = Add (u, v) }>
        }"""
        start = floats([10, 20])
        sums = start[:, None] + np.cumsum(X[:, ::-1], axis=1)[:, ::-1]
        self.agrees(graph, ([start, X], [sums[:, 0], sums]), ([start, X[:, :0]], [start, X[:, :0]]))

    def test_scanned_inputs_must_be_equally_long(self):
        graph = """g (float[n] x, float[m] z) => (float[n] y) {
            [scan] y = Scan (x, z) <num_scan_inputs = 2, body = b (u, v) => (w) { w = Add (u, v) }>
        }"""
        self.refused(graph, {"x": floats([1, 2]), "z": floats([1, 2, 3])}, "node 'scan' (Scan)", "is 3")

    def test_a_scan_of_opset_8_pads_shorter_entries(self):
        model = parse(
            """g (int64[2] lengths, float[2, 1] s, float[2, 3, 1] x) => (float[2, 1] t, float[2, 3, 1] y) {
                t, y = Scan (lengths, s, x) <num_scan_inputs = 1, directions = [1],
                    body = b (float[1] u, float[1] v) => (float[1] w, float[1] w) { w = Add (u, v) }>
            }""",
        )
        model.opset_import[0].version = 8
        expected = [floats([[2], [1]]), floats([[3, 1, 2], [5, 1, 0]])[..., None]]
        self.agrees(model, ([integer([3, 2]), np.zeros((2, 1), np.float32), X[..., None]], expected))

    def test_a_size_that_is_computed_from_data(self):
        inputs = [floats([1, 2]), floats([0]), floats([2, 2, 3]), floats([1])]
        self.agrees(COUNTED, *(([x], [np.append(x, floats([1] * int(x.sum())))]) for x in inputs))
        self.refused(COUNTED, {"x": floats([-2])}, "node 'ones'", "at least 0")

    def test_a_sequence_whose_length_only_the_run_knows(self):
        graph = """g (float[n, 3] x, int64 at) => (float[3, m] y, int64 length) {
            rows = SplitToSequence <keepdims = 0> (x)
            [pick] row = SequenceAt (rows, at)
            fewer = SequenceErase (rows, at)
            twice = Add (row, row)
            all = SequenceInsert (fewer, twice)
            length = SequenceLength (all)
            y = ConcatFromSequence <axis = -1, new_axis = 1> (all)
        }"""
        self.agrees(
            graph,
            ([X, integer(0)], [np.stack([X[1], 2 * X[0]], 1), integer(2)]),
            ([X[:1], integer(-1)], [2 * X[:1].T, integer(1)]),
        )
        self.refused(graph, {"x": X, "at": integer(2)}, "position 2 is out of range for a sequence of 2")

    def test_a_loop_may_change_and_carry_a_sequence_from_outside_it(self):
        graph = """g (float[n, 3] x) => (float[n, 3] whole, float[m, 3] rest) <int64 trips = {2}> {
            rows = SplitToSequence (x)
            same, fewer = Loop (trips, "", rows, rows) <body = b (i, c, u, v) => (c, w, z) {
                w = Identity (rows)
                z = SequenceErase (rows, i)
            }>
            whole = ConcatFromSequence <axis = 0> (same)
            rest = ConcatFromSequence <axis = 0> (fewer)
        }"""
        self.agrees(graph, ([X], [X, X[:1]]))

    def test_a_sequence_of_known_length_costs_nothing(self):
        graph = """g (float[2, n] x) => (float[1, n] y) <int64 at = {-1}> {
            [split] rows = SplitToSequence (x)
            [pick] row = SequenceAt (rows, at)
            y = Neg (row)
        }"""
        self.agrees(graph, ([X], [-X[1:]]))
        self.assertNotIn("host", self.devices_of(graph).values())

    def test_functions_take_attributes_and_call_each_other(self):
        graph = """g (float[n, 3] x) => (float[n, 3] y, float[n, 3] same) {
            t = example.leak <slope = 0.5> (x)
            [outer] y, same = example.twice (t)
        }
        <domain: "example", opset_import: ["" : 18]>
        leak <slope: float = 0.25> (x) => (t) { [rectifier] t = LeakyRelu <alpha: float = @slope> (x) }
        <domain: "example", opset_import: ["" : 18, "example" : 1]>
        twice (x) => (y, x) { [first] t = example.leak (x)  y = example.leak (t) }"""
        self.agrees(graph, ([X], [np.where(X > 0, X, X / 32), np.where(X > 0, X, X / 2)]))
        self.assertEqual(self.devices_of(graph)["outer/first/rectifier"], "cpu:0")

    def test_a_function_may_not_call_itself(self):
        graph = """g (float x) => (float y) { y = example.f (x) }
        <domain: "example", opset_import: ["example" : 1]> f (x) => (y) { y = example.f (x) }"""
        self.refused(graph, {}, "may not call itself")

    def test_unknown_operators_are_found_in_bodies(self):
        self.refused(SAME_TYPES.replace("Neg", "Frob"), {}, "Frob (domain 'ai.onnx', node 'negation')")
