import os
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort

import backplane
from host_test import BUILD, floats, layer, layer_model, parse, rows
from ort_test import DEVICES, OrtTest, open_session, options_for

WITH_OWN_MEMORY = "vulkan:0", "cuda:0", "hip:0", "sim:0", "my_plugin:0"
# Backplane lacks ai.onnx.ml, so the Binarizer lies on a path between two nodes that it takes.
AROUND = """around (float[n, 48] x) => (float[n, 48] y) {
    a = Add (x, x)  b = ai.onnx.ml.Binarizer (a)  c = Add (a, x)  d = Add (c, b)  y = Add (d, d) }"""


def around(x):
    return 2 * (3 * x + (x > 0))


class Devices(OrtTest):
    def test_every_device_is_listed_with_the_best_first(self):
        self.assertEqual(set(DEVICES), {one.id for one in backplane.devices() if one.status == "available"})
        self.assertGreater(len(DEVICES), 8, "one factory lists only eight")
        self.assertEqual(next(iter(DEVICES)), "cpu:0")
        self.assertEqual(list(backplane.register_onnxruntime()), list(DEVICES))

    def test_each_kind_runs_a_model_at_several_sizes(self):
        for device in "cpu:0", "reference:0", "my_plugin:0", "vulkan:0", "tpu:0", "cuda:0", "hip:0":
            with self.subTest(device):
                if device == "tpu:0" and os.uname().machine != "x86_64":
                    self.skipTest("XLA's CPU plugin is packaged for x86-64 only")
                session = open_session(layer_model(), device, {"no_fallback": "1"})
                for x in rows(3), rows(1), rows(40), rows(0):
                    self.assert_close(session.run(None, {"x": x})[0], layer(x))

    def test_naming_the_provider_is_enough(self):
        providers = [(backplane.ONNXRUNTIME_PROVIDER, {"optimization_level": "1"})]
        session = ort.InferenceSession(layer_model().SerializeToString(), providers=providers)
        self.assertEqual(session.get_providers()[0], backplane.ONNXRUNTIME_PROVIDER)
        x = rows(2)
        self.assert_close(session.run(None, {"x": x})[0], layer(x))

    def test_bound_tensors_stay_on_the_device(self):
        model = parse("twice (float[n, 48] x) => (float[n, 48] y) { y = Add (x, x) }")
        for device in WITH_OWN_MEMORY:
            with self.subTest(device):
                memory = DEVICES[device].memory_info(ort.OrtDeviceMemoryType.DEFAULT)
                session, x = open_session(model, device), rows(5)
                values = [
                    ort.OrtValue.ortvalue_from_shape_and_type(x.shape, np.float32, memory_info=memory)
                    for _ in "ab"
                ]
                ort.copy_tensors([ort.OrtValue.ortvalue_from_numpy(x)], values[:1])
                for source, target in values, values[::-1], values:
                    binding = session.io_binding()
                    binding.bind_ortvalue_input("x", source)
                    binding.bind_ortvalue_output("y", target)
                    session.run_with_iobinding(binding)
                self.assertNotEqual(values[1].device_name(), "cpu")
                result = ort.OrtValue.ortvalue_from_numpy(np.zeros_like(x))
                ort.copy_tensors(values[1:], [result])
                self.assert_close(result.numpy(), 8 * x)

    def test_a_tpus_memory_serves_between_groups_and_for_binding(self):
        if os.uname().machine != "x86_64":
            self.skipTest("XLA's CPU plugin is packaged for x86-64 only")
        self.python(f"""
            import os, unittest
            os.environ["STAND_IN_PJRT_LIBRARY"] = os.environ["BACKPLANE_PJRT_LIBRARY"]
            os.environ["BACKPLANE_PJRT_LIBRARY"] = "{BUILD}/tests/stand_ins/libstand_in_pjrt.so"
            import test_onnxruntime as tests
            tests.WITH_OWN_MEMORY = ["tpu:0"]
            unittest.main(tests, argv=["tpu", "-k", "bound_tensors", "-k", "between_groups_share"])""")

    def test_the_library_needs_only_backplane_and_the_c_library(self):
        file = BUILD / "lib/libbackplane_onnxruntime.so"
        listing = subprocess.run(
            ["readelf", "--wide", "--dynamic", "--dyn-syms", file], capture_output=True, text=True
        ).stdout
        self.assertIn("CreateEpFactories", listing)
        self.assertNotRegex(listing, "protobuf|OrtGetApiBase")
        for needed in re.findall(r"\(NEEDED\).*\[(.*)\]", listing):
            self.assertRegex(needed, r"^(lib(backplane|c|m|dl|rt|pthread)\.so|ld-linux)")


class Claims(OrtTest):
    def test_groups_end_where_a_path_leaves_them(self):
        x = rows(6)
        for device in "cpu:0", *WITH_OWN_MEMORY:
            with self.subTest(device):
                [y], ran = self.providers_in_a_run(parse(AROUND), {"x": x}, device)
                self.assertEqual(ran, ["Backplane", "Binarizer", "Backplane"])
                self.assert_close(y, around(x))

    def test_values_between_groups_share_one_allocation_from_the_second_run_on(self):
        for device in WITH_OWN_MEMORY:
            with self.subTest(device):
                session = open_session(parse(AROUND), device, alone=False)
                for x in rows(7), rows(7), rows(7):
                    self.assert_close(session.run(None, {"x": x})[0], around(x))

    def test_what_the_device_declines_is_left_to_the_host_and_logged(self):
        model = parse("m (float[n] x) => (float[n] y) { a = Add (x, x)  [wave] y = Sin (a) }")
        [y], ran = self.providers_in_a_run(model, {"x": floats([1, 2])}, "my_plugin:0")
        self.assertEqual(ran, ["Backplane", "Sin"])
        self.assert_close(y, np.sin(floats([2, 4])))
        for level, count in (1, 1), (2, 0):
            with self.native_log() as lines:
                open_session(model, "my_plugin:0", alone=False, log_severity_level=level, logid="mine")
            told = {
                line.partition("] ")[2]
                for line in lines
                if re.search(r":mine,.*node 'wave' \(Sin\).*my_plugin", line)
            }
            self.assertEqual(len(told), count, lines)

    def test_strings_and_sequences_at_the_edge_stay_with_the_host(self):
        model = parse("""m (string[n] text, float[n] x) => (seq(float[n]) both) {
            number = Cast <to = 1> (text)  sum = Add (number, x)  both = SequenceConstruct (sum, x) }""")
        [both], ran = self.providers_in_a_run(model, {"text": np.array(["1", "2.5"]), "x": floats([10, 20])})
        self.assertEqual(ran, ["Cast", "Backplane", "SequenceConstruct"])
        self.assert_close(np.stack(both), floats([[11, 22.5], [10, 20]]))

    def test_control_flow_is_taken_whole_with_what_its_bodies_read(self):
        graph = """m (float[48] x, int64 trips) => (float[48] y) {
            y = Loop (trips, "", x) <
                body = step (int64 i, bool go, float[48] v) => (bool more, float[48] next) {
                more = Identity (go)  scaled = Mul (v, factor)  next = Add (scaled, x) }> }"""
        x, factor = rows(2)
        session = open_session(parse(graph, factor=factor))
        [y] = session.run(None, {"x": x, "trips": np.array(2)})
        self.assert_close(y, (x * factor + x) * factor + x)

    def test_a_body_that_cannot_be_taken_whole_is_divided(self):
        model = parse("""m (float[n] x, bool c) => (float[n] y) { y = If (c) <
            then_branch = t () => (float[n] a) {
                s = Add (x, x)  a = ai.onnx.ml.Binarizer <threshold = 3.0> (s) },
            else_branch = e () => (float[n] b) { b = Neg (x) }> }""")
        [y], ran = self.providers_in_a_run(model, {"x": floats([1, 2]), "c": np.array(True)})
        self.assertEqual(sorted(ran), ["Backplane", "Binarizer", "If"])
        self.assert_close(y, floats([0, 1]))

    def test_a_function_with_a_body_is_taken_whole_or_left_for_the_host_to_inline(self):
        mapping = """q = SequenceConstruct (x, x)
            z = SequenceMap (q) <body = b (float[n] i) => (float[n] o) { o = Add (i, i) }>"""
        joined = parse(
            f"m (float[n] x) => (float[k] y) {{ {mapping}  y = ConcatFromSequence <axis = 0> (z) }}"
        )
        self.assert_close(open_session(joined).run(None, {"x": floats([1])})[0], floats([2, 2]))
        apart = open_session(parse(f"m (float[n] x) => (seq(float[n]) z) {{ {mapping} }}"), alone=False)
        self.assert_close(np.stack(apart.run(None, {"x": floats([1])})[0]), floats([[2], [2]]))

    def test_an_output_whose_size_depends_on_data(self):
        model = parse("m (float[n] x) => (int64[1, k] at, float[n] y) { at = NonZero (x)  y = Neg (x) }")
        for device in "cpu:0", "vulkan:0":
            session = open_session(model, device)
            for x in floats([0, 3, 0, 4]), floats([0, 0]):
                at, y = session.run(None, {"x": x})
                self.assertEqual((at.tolist(), y.tolist()), ([x.nonzero()[0].tolist()], (-x).tolist()))

    def test_an_initializer_that_is_also_an_input_can_be_replaced(self):
        model = parse("m (float[2] x, float[2] c) => (float[2] y) { y = Add (x, c) }", c=floats([1, 2]))
        session = open_session(model)
        self.assert_close(session.run(None, {"x": floats([0, 0])})[0], floats([1, 2]))
        self.assert_close(session.run(None, {"x": floats([0, 0]), "c": floats([5, 6])})[0], floats([5, 6]))

    def test_inputs_may_contradict_their_symbols_as_on_the_hosts_own_provider(self):
        session = open_session(
            parse("m (float[n] a, float[n] b) => (float[m] y) { y = Concat <axis = 0> (a, b) }")
        )
        for b in [2], [2, 3], [4]:
            self.assert_close(session.run(None, {"a": floats([1]), "b": floats(b)})[0], floats([1, *b]))


class Running(OrtTest):
    def test_new_sizes_compile_nothing(self):
        with self.native_log() as lines:
            session = open_session(layer_model(), log_severity_level=1)
            cached = set(Path.home().rglob("*"))
            for count in 2, 9, 33:
                session.run(None, {"x": rows(count)})
        self.assertEqual(sum("a subgraph is ready" in line for line in lines), 1)
        self.assertTrue(cached)
        self.assertEqual(set(Path.home().rglob("*")), cached)

    def test_threads_share_a_session(self):
        for device in "cpu:0", "vulkan:0":
            session = open_session(layer_model(), device)
            inputs = [rows(1 + count % 300) for count in range(0, 1400, 7)]
            with ThreadPoolExecutor(6) as pool:
                results = list(pool.map(lambda x, session=session: session.run(None, {"x": x})[0], inputs))
            for x, y in zip(inputs, results, strict=True):
                self.assert_close(y, layer(x))

    def test_only_the_hosts_threads_work(self):
        def ticks():
            stats = {
                task.name: (task / "stat").read_text().rpartition(")")[2].split()
                for task in Path("/proc/self/task").iterdir()
            }
            return {name: int(fields[11]) for name, fields in stats.items()}

        def helpers_in_runs(threads):
            model = parse("m (float[n, n] x) => (float[n, n] y) { y = MatMul (x, x) }")
            options = options_for(
                "cpu:0",
                {"threads": "2"},
                {"session.intra_op.allow_spinning": "0"},
                intra_op_num_threads=threads,
            )
            open_session(model)  # Compiling may start threads of Backplane's own.
            others = set(ticks())
            session = ort.InferenceSession(model.SerializeToString(), options)
            x, before = np.eye(1024, dtype=np.float32), ticks()
            for _ in range(40):
                session.run(None, {"x": x})
            busy = {name for name, now in ticks().items() if now > before.get(name, 0) + 2} - {
                str(os.getpid())
            }
            self.assertFalse(busy & others)
            return len(busy)

        self.assertEqual((helpers_in_runs(1), helpers_in_runs(2)), (0, 1))

    def test_options_reach_the_device(self):
        x, weight = rows(16), np.tile(rows(48), 64)
        wide = parse("m (float[n, 48] x) => (float[n, 3072] y) { y = MatMul (x, w) }", w=weight)
        [rough] = open_session(wide, "cpu:0", {"precision": "bf16"}).run(None, {"x": x})
        self.assertTrue(1e-3 < np.abs(rough - x @ weight).max() < 0.3)
        [y] = open_session(layer_model(), "cpu:0", {"device": "vulkan", "verify": "1"}).run(None, {"x": x})
        self.assert_close(y, layer(x))

    def test_a_wrong_option_is_an_error(self):
        wrong = {
            "precision": "half",
            "optimization_level": "9",
            "aggressive": "perhaps",
            "device": "abacus",
            "timeout": "soon",
            "isaa": "sse2",
        }
        for key, value in wrong.items():
            with self.subTest(key), self.assertRaisesRegex(Exception, f"Backplane: .*({key}|{value})"):
                open_session(layer_model(), "cpu:0", {key: value}, alone=False, log_severity_level=4)

    def test_a_misspelt_option_suggests_the_right_one(self):
        for key, meant in ("precison", "precision"), ("devices", "device"), ("time_out", "timeout"):
            with self.subTest(key), self.assertRaisesRegex(Exception, f"'{key}'.*Did you mean '{meant}'"):
                open_session(layer_model(), "cpu:0", {key: "1"}, log_severity_level=4)

    def test_a_failed_run_is_an_error_and_the_next_one_works(self):
        session = open_session(
            parse("m (float[a] x, float[b] z) => (float[c] y) { [sum] y = Add (x, z) }"), log_severity_level=4
        )
        with self.assertRaisesRegex(Exception, "Backplane: .*'sum'"):
            session.run(None, {"x": floats([1, 2]), "z": floats([1, 2, 3])})
        self.assert_close(session.run(None, {"x": floats([1, 2]), "z": floats([1])})[0], floats([2, 3]))


class ContextModels(OrtTest):
    def write(self, model, embed, device="cpu:0", provider_options=None):
        path = self.folder / f"first {embed} {device[:-2]}" / "model_ctx.onnx"
        path.parent.mkdir()
        config = {"ep.context_enable": "1", "ep.context_file_path": str(path), "ep.context_embed_mode": embed}
        open_session(model, device, provider_options, config, alone=False)
        return Path(shutil.move(path.parent, self.folder / f"moved {embed} {device[:-2]}")) / path.name

    def test_they_move_and_run_without_compiling(self):
        x = rows(5)
        for device in "cpu:0", "vulkan:0":
            for embed, files in ("0", 2), ("1", 1):
                with self.subTest(device=device, embed=embed):
                    path = self.write(layer_model(), embed, device)
                    self.assertEqual([node.op_type for node in onnx.load(path).graph.node], ["EPContext"])
                    self.assertEqual(len(list(path.parent.iterdir())), files)
                    code = f"""
                        import os, sys, numpy as np
                        from ort_test import open_session
                        os.dup2(1, 2)
                        session = open_session(sys.argv[1], {device!r}, log_severity_level=1)
                        x = np.array({x.tolist()}, np.float32)
                        np.save(sys.argv[1], session.run(None, {{"x": x}})[0])"""
                    os.environ["BACKPLANE_CACHE_LIMIT_MB"] = "0"
                    self.addCleanup(os.environ.pop, "BACKPLANE_CACHE_LIMIT_MB", None)
                    self.assertIn("Compiled: 0, restored: 1", self.python(code, path))
                    self.assert_close(np.load(f"{path}.npy"), layer(x))

    def test_each_group_has_a_node_beside_those_of_the_host(self):
        path, x = self.write(parse(AROUND), "0"), rows(3)
        self.assertEqual(
            [node.op_type for node in onnx.load(path).graph.node], ["EPContext", "Binarizer", "EPContext"]
        )
        self.assert_close(open_session(path, alone=False).run(None, {"x": x})[0], around(x))

    def test_the_hosts_model_compiler_writes_them_too(self):
        source, path, x = self.folder / "model.onnx", self.folder / "compiled.onnx", rows(3)
        onnx.save(layer_model(), source)
        ort.ModelCompiler(options_for(), source, embed_compiled_data_into_model=False).compile_to_file(
            str(path)
        )
        self.assert_close(open_session(path).run(None, {"x": x})[0], layer(x))

    def test_a_compiled_file_that_is_missing_or_elsewhere_is_an_error(self):
        path = self.write(layer_model(), "0")
        for location, cause in ("absent.bpc", "absent.bpc"), ("../other.bpc", "outside the model's folder"):
            model = onnx.load(path)
            (attribute,) = (each for each in model.graph.node[0].attribute if each.name == "ep_cache_context")
            attribute.s = location.encode()
            onnx.save(model, path)
            with self.assertRaisesRegex(Exception, cause):
                open_session(path, log_severity_level=4)
