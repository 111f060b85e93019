"""What docs/limits.md states, under a cap on memory, stack and processor time."""

import resource

import numpy as np
from onnx import TensorProto, helper

from command_test import CommandTest, floats, parse

MIB = 2**20
STEP = ("Add", "Mul", "Sub")


def chain(length):
    model = parse("g (float[n] v0, float[n] x) => (float[n] y) { y = Identity (last) }")
    nodes = [helper.make_node(STEP[at % 3], [f"v{at}", "x"], [f"v{at + 1}"]) for at in range(length)]
    model.graph.node[0].input[0] = f"v{length}"
    model.graph.node.extend(nodes)
    return model


def doubling_functions(levels, innermost="Neg"):
    """Each calls the one before twice."""
    model = parse(f"g (float[1] x) => (float[1] y) {{ y = example.F{levels} (x) }}")
    for level in range(levels + 1):
        op, domain = (f"F{level - 1}", "example") if level else (innermost, "")
        nodes = [helper.make_node(op, [given], [made], domain=domain) for given, made in ("xt", "ty")]
        function = helper.make_function("example", f"F{level}", ["x"], ["y"], nodes, model.opset_import)
        model.functions.append(function)
    return model


def nested_branches(depth):
    inner = "Neg (x)"
    for level in range(depth):
        inner = f"""If (c) <then_branch = t () => (float[1] t{level}) {{ t{level} = {inner} }},
            else_branch = e () => (float[1] e{level}) {{ e{level} = Identity (x) }}>"""
    text = (
        f'<ir_version: 9, opset_import: ["" : 18]> g (bool c, float[1] x) => (float[1] y) {{ y = {inner} }}'
    )
    return text.encode()


class Capped(CommandTest):
    memory_mib, seconds = 1024, 10

    def call(self, *words, status=0):
        def cap():
            limits = {resource.RLIMIT_AS: self.memory_mib * MIB, resource.RLIMIT_CPU: self.seconds}
            for kind, limit in (limits | {resource.RLIMIT_STACK: MIB}).items():
                resource.setrlimit(kind, (limit, limit))

        return super().call(*words, "--no-cache", "--threads=2", status=status, before_start=cap)


class Refusals(Capped):
    def refused(self, model, *fragments):
        self.assert_error(["run", self.model(model), "--device", "cpu"], *fragments)

    def test_rank(self):
        def of_rank(rank):
            return f"g (float[{', '.join('1' * rank)}] x) => (y) {{ y = Neg (x) }}"

        self.call("run", self.model(of_rank(32)), "--device", "cpu")
        self.refused(of_rank(33), "rank 33", "at most 32")
        axes = f"<int64[32] axes = {{{', '.join(map(str, range(32)))}}}>"
        self.refused(f"g (float[1] x) => (y) {axes} {{ y = Unsqueeze (x, axes) }}", "rank 33")

    def test_bytes_of_a_tensor(self):
        vast = f"{2**40}, {2**40}"
        for graph in (
            f"g (float[{vast}] x) => (y) {{ y = Neg (x) }}",
            f"g (float[0, {vast}] x) => (y) {{ y = Neg (x) }}",
            f"g (float[1] x) => (y) <int64[2] s = {{{vast}}}> {{ y = Expand (x, s) }}",
            f"g () => (y) <int64[2] s = {{{vast}}}> {{ y = ConstantOfShape (s) }}",
            f"g (float[4] x) => (y) <int64[1] r = {{{2**62}}}> {{ y = Tile (x, r) }}",
            f"g (float[4] x) => (y) <int64[2] p = {{{2**62}, {2**62}}}> {{ y = Pad (x, p) }}",
        ):
            with self.subTest(graph):
                result = self.call("run", self.model(graph), "--device", "cpu", status=1)
                self.assertRegex(result.stderr, r"\Aerror: .*(at most 2\^48 bytes|overflows).*\n\Z")

    def test_a_size_that_a_run_gives_is_checked_too(self):
        model = self.model("g (float[1] x, int64[2] s) => (y) { y = Expand (x, s) }")
        for size, cause in (2**40, "overflows|too large"), (2**20, "memory|allocate"):
            inputs = *self.npy_input("x", floats([1])), *self.npy_input("s", np.array([size, size]))
            self.assertRegex(self.call("run", model, *inputs, "--device", "cpu", status=1).stderr, cause)

    def test_what_an_endless_loop_collects_counts_towards_a_memory_cap(self):
        rows = """g (float[n] x) => (y) { last, rows = Loop ("", "", x) <body = step (int64 i, bool go, v)
            => (bool more, w, row) { more = Identity (go)  w = Neg (v)  row = Abs (v) }>
            y = ReduceMax (rows) }"""
        sequence = """g (float[n] x) => (y) { none = SequenceEmpty ()
            all = Loop ("", "", none) <body = step (int64 i, bool go, some) => (bool more, further) {
                more = Identity (go)  f = Cast <to = 1> (i)  item = Add (x, f)
                further = SequenceInsert (some, item) }>
            y = SequenceLength (all) }"""
        counted = rows.replace('("", ""', '(trips, ""').replace("{ last", "<int64 trips = {500}> { last")
        cases = [(rows, 100_000), (rows, 1), (sequence, 100_000), (counted, 100_000)]
        # What is collected need not be computed.
        cases += [(rows.replace("Abs (v)", f"Identity ({item})"), 1) for item in "ix"]
        cases.append((sequence.replace("(some, item)", "(some, x)"), 1))
        for graph, length in cases:
            with self.subTest(graph=graph, length=length):
                flags = "--device", "cpu", "--memory-cap", "cpu=4", "--dim", f"n={length}"
                self.assert_error(["run", self.model(graph), *flags], "memory cap of 4000000 bytes")

    def test_nodes_that_functions_multiply(self):
        self.call("run", self.model(doubling_functions(5)), "--device", "cpu")
        self.refused(doubling_functions(40), "more than 1048576 nodes")

    def test_nodes_in_the_file(self):
        model = parse("g (float[1] x) => (y) { y = Neg (x) }")
        more = type(model)(graph={"node": [{"op_type": "Neg"}]}).SerializeToString()
        file = self.write("many.onnx", model.SerializeToString() + more * 2**20)
        self.assert_error(["run", file], "more than 1048576 nodes")

    def test_nesting(self):
        self.call("run", self.write("deep.onnxtxt", nested_branches(31)), "--device", "cpu")
        for depth in 33, 1000:
            self.assert_error(
                ["run", self.write("deep.onnxtxt", nested_branches(depth))], "more than 32 deep"
            )

    def test_a_shape_that_takes_long_to_compute(self):
        self.refused(
            """g (float[1] x) => (y) <int64[2] s = {4096, 4096}, int64[1] one = {1}> {
                a = ConstantOfShape <value = int64[1] {1}> (s)  p = MatMul (a, a)
                most = ReduceMax <keepdims = 0> (p)  size = Reshape (most, one)  y = Expand (x, size) }""",
            "too many",
        )

    def test_many_shapes_that_each_take_a_while(self):
        steps = (
            f"""l{n} = Constant <value_int = {20_000_000 + n}> ()  r{n} = Range (zero, l{n}, one)
            m{n} = ReduceMin (r{n})  y{n + 1} = Expand (y{n}, m{n})"""
            for n in range(200)
        )
        graph = f"g (float[1] y0) => (y200) <int64 zero = {{0}}, int64 one = {{1}}> {{ {' '.join(steps)} }}"
        self.refused(graph, "take too long to compute")

    def test_names(self):
        model = parse("g (float[1] x) => (y) { y = Neg (x) }")
        model.graph.node[0].name = "n" * 4097
        self.refused(model, "more than 4096 bytes")
        model = doubling_functions(12)
        model.functions[0].node[0].attribute.append(helper.make_attribute("text", "t" * MIB))
        self.refused(model, "functions expand to more than")
        model = doubling_functions(13, "Asinh")
        for node in model.functions[0].node:
            node.name = "n" * 3900
        self.refused(model, "with a copy for each operation")

    def test_parts_of_a_split(self):
        graph = "g (float[8000000, 0] x) => (y) { s = SplitToSequence (x)  y = SequenceLength (s) }"
        self.refused(graph, "more than 1048576 parts")

    def test_sequences_that_grow_node_by_node(self):
        def inserts(count):
            steps = " ".join(f"s{n + 1} = SequenceInsert (s{n}, x)" for n in range(count))
            return (
                f"g (float[1] x) => (y) {{ s0 = SequenceEmpty ()  {steps}  y = SequenceLength (s{count}) }}"
            )

        self.assertIn("11000", self.call("run", self.model(inserts(11_000)), "--device", "cpu").stdout)
        self.refused(inserts(100_000), "more than 67108864 tensors")

    def test_a_tensor_file_cannot_name_another(self):
        self.write("secret", bytes(4))
        tensor = TensorProto(data_type=TensorProto.FLOAT, dims=[1], data_location=TensorProto.EXTERNAL)
        tensor.external_data.add(key="location", value="secret")
        model, file = (
            self.model("g (float[n] x) => (y) { y = Neg (x) }"),
            self.write("x.pb", tensor.SerializeToString()),
        )
        self.assert_error(["run", model, "--input", f"x={file}"], "in the file 'secret'")

    def test_isolation_fits_into_the_address_space(self):
        self.assertEqual(self.report("explain", self.model(), "--isolate")["nodes"][0]["device"], "cpu:0")

    def test_a_tensor_file_that_claims_more_than_it_has(self):
        model = self.model("g (float[n] x) => (y) { y = Neg (x) }")
        claim = TensorProto(data_type=TensorProto.FLOAT, dims=[2**36], float_data=[1])
        self.assert_error(
            ["run", model, "--input", f"x={self.write('x.pb', claim.SerializeToString())}"], "x.pb"
        )


class LargeGraphs(Capped):
    memory_mib, seconds = 4096, 300

    def test_steps_that_each_wait_for_a_size(self):
        def waits(count):
            steps = " ".join(f"v{n + 1} = Compress <axis = 0> (v{n}, v{n})" for n in range(count))
            return self.model(f"g (bool[3] v0) => (v{count}) {{ {steps} }}")

        self.call("run", waits(100), "--device", "reference")
        self.assert_error(["run", waits(1030), "--device", "reference"], "more than 1024 steps in a row")

    def test_operations_that_nodes_multiply(self):
        model = self.model(doubling_functions(16, "Asinh"))
        self.assert_error(["run", model, "--device", "reference"], "more than 2097152 operations")

    def test_a_chain_of_100000_nodes_runs_on_a_small_stack(self):
        length, x = 100_000, floats([-1, 1, 0])
        expected = floats([5, 6, 7])
        for at in range(length):
            expected = (np.add, np.multiply, np.subtract)[at % 3](expected, x)
        case = self.case("chain", chain(length), ([floats([5, 6, 7]), x], [expected]))
        for device in "reference", "cpu":
            with self.subTest(device):
                self.assertEqual(self.report("check", case, "--device", device, "--no-fallback")["passed"], 1)
