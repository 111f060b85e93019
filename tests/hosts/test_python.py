import gc
import itertools
import json
import logging
import os
import pickle
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import onnx
import torch

import backplane
import backplane.backend
from backplane import Session
from host_test import (
    BUILD,
    NODE_CASES,
    ROOT,
    HostTest,
    agree,
    floats,
    layer,
    layer_model,
    parse,
    read_values,
    rows,
)

TWICE = "twice (float[n] x) => (float[n] y) { y = Add (x, x) }"
HISTORY = """m (float[n] past, float[1] x) => (float[m] present, float[1] sum) {
    present = Concat <axis = 0> (past, x)  sum = ReduceSum (present) }"""


class Sessions(HostTest):
    def test_devices_are_listed_with_what_they_are(self):
        found = {device.id: device for device in backplane.devices()}
        self.assertEqual((found["cpu:0"].realization, found["cuda:0"].realization), ("hardware", "stand_in"))
        self.assertIn("f32", found["cpu:0"].capability["data_types"])
        self.assertNotIn("cpu:0", [device.id for device in backplane.Runtime(deny=["cpu"]).devices()])

    def test_a_model_is_a_path_bytes_or_a_proto(self):
        path, x = self.folder / "é.onnx", rows(3)
        onnx.save(layer_model(), path)
        for source in path, str(path), path.read_bytes(), layer_model():
            self.assert_close(Session(source).run(None, {"x": x})[0], layer(x))

    def test_a_runtimes_folders_may_have_any_name(self):
        for name in "mes données", os.fsdecode(b"caf\xe9"):
            folder = self.folder / name
            Session(layer_model(), "cpu", runtime=backplane.Runtime(cache_folder=folder))
            self.assertTrue(any(folder.iterdir()))

    def test_a_misspelt_input_suggests_the_right_one(self):
        session = Session(parse("m (float[1] image) => (float[1] y) { y = Neg (image) }"))
        with self.assertRaisesRegex(backplane.NotFoundError, "Did you mean 'image'"):
            session.run(None, {"images": [1]})

    def test_a_list_among_the_options_stands_for_its_items(self):
        runtime = backplane.Runtime(plugin_paths=[BUILD / "plugins/npu_example"])
        with self.assertRaisesRegex(backplane.Error, "not '1,2'"):
            model = parse("m (float16[2] x) => (float16[2] y) { y = Relu (x) }")
            Session(model, "npu_example", runtime=runtime, fallback=False, options={"most_nodes": [1, 2]})

    def test_ports_look_as_in_onnx_runtime(self):
        session = Session(layer_model())
        ports = [(port.name, port.type, port.shape) for port in session.get_inputs() + session.get_outputs()]
        self.assertEqual(
            ports, [("x", "tensor(float)", ["batch", 48]), ("y", "tensor(float)", ["batch", 32])]
        )

    def test_outputs_come_in_the_order_asked_and_outlive_later_runs(self):
        session = Session(parse("m (float[n] x) => (float[n] a, float[n] b) { a = Neg (x)  b = Abs (x) }"))
        results = [session.run(["b", "a"], {"x": [-value]}) for value in range(5)]
        del session
        self.assertEqual(np.ravel(results).tolist(), [value for value in range(5) for _ in "ba"])

    def test_each_fault_has_its_class_and_names_its_cause(self):
        session, x = Session(layer_model()), rows(1)
        session.run(None, {"x": x})
        for kind, cause, call in [
            (backplane.InvalidArgumentError, "'x' has not been given", lambda: session.run(None, {})),
            (ValueError, "'x' has type f64", lambda: session.run(None, {"x": x.astype(float)})),
            (ValueError, "input 'x'.*no tensor", lambda: session.run(None, {"x": "text"})),
            (LookupError, "no input 'z'. It has 'x'", lambda: session.run(None, {"z": x})),
            (backplane.NotFoundError, "no output 'z'", lambda: session.run(["z"], {"x": x})),
            (ValueError, "list of outputs", lambda: session.run({"x": x}, None)),
            (backplane.NotFoundError, "absent.onnx", lambda: Session("absent.onnx")),
            (ValueError, "has a NUL", lambda: Session("a\0.onnx")),
            (ValueError, "has a NUL", lambda: session.save("a\0.bpc", "cpu")),
            (ValueError, "has a NUL", lambda: backplane.Runtime(cache_folder="a\0")),
            (ValueError, "has a NUL", lambda: backplane.Runtime(plugin_paths="a\0")),
            (ValueError, "has a NUL", lambda: backplane.Runtime(deny="cpu\0")),
            (ValueError, "has a NUL", lambda: Session(layer_model(), "cpu\0")),
            (ValueError, "cap of 'cpu' is -1", lambda: backplane.Runtime(memory_caps={"cpu": -1})),
            (backplane.InvalidModelError, "not an ONNX model", lambda: Session(b"\xff\xff")),
            (backplane.NotFoundError, "abacus", lambda: Session(layer_model(), "abacus")),
            (ValueError, "precision is 'half'", lambda: Session(layer_model(), precision="half")),
            (
                backplane.UnsupportedError,
                "Sin",
                lambda: Session(parse(TWICE.replace("Add (x, x)", "Sin (x)")), "my_plugin", fallback=False),
            ),
        ]:
            with self.subTest(cause), self.assertRaisesRegex(kind, cause) as raised:
                call()
            self.assertIsInstance(pickle.loads(pickle.dumps(raised.exception)), backplane.Error)

    def test_fallback_is_logged_and_explained(self):
        model = parse("m (float[n] x) => (float[n] y) { [sum] a = Add (x, x)  [wave] y = Sin (a) }")
        with self.assertLogs("backplane", logging.WARNING) as logs:
            explanation = backplane.explain(model, "my_plugin")
        self.assertIn("falling back for 1 of 2 nodes", logs.output[0])
        placed = [(node.name, node.device, node.fallback) for node in explanation.nodes]
        self.assertEqual(placed, [("sum", "my_plugin:0", False), ("wave", "cpu:0", True)])
        self.assertRegex(str(explanation), r"(?m)^wave +Sin +cpu:0 ")

    def test_a_profile_counts_the_runs_in_its_block(self):
        session, feed = Session(layer_model(), "cpu"), {"x": rows(64)}
        for runs in 3, 2:
            session.run(None, feed)
            with session.profile() as profile:
                for _ in range(runs):
                    session.run(None, feed)
            (product,) = (each for each in profile.operations if "product" in each.nodes)
            self.assertEqual((product.calls, product.device), (runs, "cpu:0"))
            self.assertGreater(profile.total_ms, 0)

    def test_a_profile_is_resumed_saved_and_reset(self):
        runtime = backplane.Runtime()
        with runtime.profile() as profile:
            session = Session(layer_model(), "cpu", runtime=runtime)
            session.run(None, {"x": rows(4)})
        session.run(None, {"x": rows(4)})
        profile.start()
        session.run(None, {"x": rows(4)})
        summary = profile.summary()
        self.assertEqual((summary.runs, summary.devices[0].device), (2, "cpu:0"))
        self.assertIn("import", {step.kind for step in summary.compile})
        self.assertIn("product", str(profile))
        profile.save_trace(self.folder / "trace.json")
        profile.save_html(self.folder / "page.html")
        events = json.loads((self.folder / "trace.json").read_text())["traceEvents"]
        self.assertEqual(sum(event.get("cat") == "run" for event in events), 2)
        self.assertIn("product", (self.folder / "page.html").read_text())
        profile.reset()
        self.assertEqual(profile.summary().runs, 0)

    def test_sensors_are_read_and_a_roof_is_used_once_it_is_measured(self):
        runtime = backplane.Runtime()
        reading = runtime.telemetry("cuda:0")
        self.assertEqual((reading.power_watts, reading.temperature_celsius), (1.5, 7))
        roof = runtime.measure("cpu")
        with runtime.profile() as profile:
            Session(layer_model(), "cpu", runtime=runtime).run(None, {"x": rows(4)})
        self.assertEqual(profile.summary().devices[0].roof, roof)

    def test_threads_share_a_session(self):
        session, inputs = Session(layer_model()), [rows(count % 90) for count in range(400)]
        with ThreadPoolExecutor(6) as pool:
            for x, [y] in zip(inputs, pool.map(lambda x: session.run(None, {"x": x}), inputs), strict=True):
                self.assert_close(y, layer(x))

    def test_python_goes_on_during_a_run(self):
        # Only this thread can end the loop, by changing the input that each iteration reads.
        session = Session(
            parse("""m (bool flag, bool started) => (bool y) {
            y = Loop ("", flag, started) <body = step (int64 i, bool go, bool v) => (bool more, bool next) {
                more = And (flag, go)  next = Identity (v) }> }"""),
            "cpu",
        )
        flag = np.array(True)
        runner = threading.Thread(
            target=session.run, args=(None, {"flag": flag, "started": True}), daemon=True
        )
        runner.start()
        runner.join(0.5)
        self.assertTrue(runner.is_alive())
        flag[...] = False
        runner.join(30)
        self.assertFalse(runner.is_alive())

    def test_state_is_carried_and_reset(self):
        session = Session(parse(HISTORY), carry=True)
        self.assertEqual([session.run(None, {"x": [x]})[0].item() for x in (1, 2, 3)], [1, 3, 6])
        self.assertEqual(session.run(["present"], {"x": [4]})[0].tolist(), [1, 2, 3, 4])
        session.reset_state()
        self.assertEqual(session.run(None, {"x": [5]})[0].item(), 5)

    def test_a_saved_session_restores_its_kernels(self):
        Session(layer_model()).save(self.folder / "layer.bpc", "cpu")
        session, x = Session(self.folder / "layer.bpc", runtime=backplane.Runtime(cache=False)), rows(2)
        self.assert_close(session.run(None, {"x": x})[0], layer(x))
        self.assertEqual(session.statistics().compilations, 0)

    def test_warming_up_compiles_each_size_for_a_device_with_fixed_shapes(self):
        session = Session(parse(TWICE), "sim:1", runtime=backplane.Runtime(cache=False))
        session.warm_up({"n": range(2, 7, 2)})
        session.run(None, {"x": [1, 2, 3, 4, 5, 6]})
        self.assertEqual(session.statistics().compilations, 3)


class Tensors(HostTest):
    def test_numpy_and_dlpack_share_their_elements(self):
        array, other = floats([1, 2]), torch.ones(2, dtype=torch.bfloat16)
        self.assertTrue(np.shares_memory(backplane.tensor(array).numpy(), array))
        self.assertTrue(np.shares_memory(np.from_dlpack(backplane.tensor(array)), array))
        back = torch.from_dlpack(backplane.tensor(other))
        self.assertEqual((back.data_ptr(), back.dtype), (other.data_ptr(), torch.bfloat16))
        self.assertEqual(backplane.tensor(other).numpy().dtype, ml_dtypes.bfloat16)
        self.assertFalse(np.shares_memory(np.from_dlpack(backplane.tensor(array), copy=True), array))

    def test_outputs_are_written_in_place(self):
        session = Session(parse(TWICE))
        for x in floats([1, 2]), torch.tensor([1.0, 2.0]):
            self.assertIs(session.run(None, {"x": x}, out={"y": x})[0], x)
            self.assertEqual(x.tolist(), [2, 4])
        for unfit in (
            np.zeros(4, np.float32)[::2],
            torch.zeros(4)[::2],
            np.frombuffer(bytes(8), np.float32),
            [0, 0],
        ):
            with self.assertRaisesRegex(backplane.InvalidArgumentError, "output 'y'"):
                session.run(None, {"x": [1, 2]}, out={"y": unfit})

    def test_any_layout_is_read(self):
        session, x = Session(parse(TWICE)), floats([1, 2, 3, 4])
        unaligned = np.frombuffer(b"0" + x.tobytes(), np.float32, offset=1)
        for given in (
            x[::-2],
            x.astype(">f4"),
            unaligned,
            torch.from_numpy(x)[::2],
            np.broadcast_to(x[:1], 3),
            x[:0],
        ):
            self.assertEqual(
                session.run(None, {"x": given})[0].tolist(), [2 * each for each in given.tolist()]
            )

    def test_a_session_does_not_keep_its_inputs(self):
        session, x = Session(parse(TWICE)), np.ones(3, np.float32)
        alive = weakref.ref(x)
        session.run(None, {"x": x})
        del x
        gc.collect()
        self.assertIsNone(alive())

    def test_tensors_stay_on_a_device_between_runs(self):
        for device in "vulkan:0", "cuda:0", "cpu:0":
            with self.subTest(device):
                session, value = (
                    Session(parse(TWICE), device, fallback=False),
                    backplane.tensor(floats([1, 2]), device),
                )
                for _ in range(3):
                    [value] = session.run_tensors(None, {"x": value}, device=device)
                self.assertEqual(
                    (value.device, value.shape, np.asarray(value).tolist()), (device, (2,), [8, 16])
                )

    def test_a_gpus_tensor_crosses_by_dlpack(self):
        class Foreign:
            own = backplane.tensor(floats([1, 2]), "cuda:0")

            def __dlpack__(self, **arguments):
                return self.own.__dlpack__(**arguments)

            def __dlpack_device__(self):
                return self.own.__dlpack_device__()

        self.assertEqual(Foreign().__dlpack_device__(), (2, 0))
        Session(parse(TWICE), "cuda").run(None, {"x": Foreign()}, out={"y": Foreign()})
        self.assertEqual(Foreign.own.numpy().tolist(), [2, 4])
        with self.assertRaisesRegex(BufferError, "vulkan:0"):
            np.from_dlpack(backplane.tensor(floats([1]), "vulkan"))


class OnnxBackend(HostTest):
    def test_the_operator_cases_pass_with_every_type_and_kind_of_value(self):
        listing = (ROOT / "tests/cases/not_passed.txt").read_text().splitlines()
        listed = {line.split()[0] for line in listing if line.startswith("test_")}
        wrong = []
        for case in (case for case in NODE_CASES.iterdir() if case.name not in listed):
            model, data_set = onnx.load(case / "model.onnx"), case / "test_data_set_0"
            inputs = list(read_values(data_set, "input", model.graph.input).values())
            outputs = backplane.backend.prepare(model, "reference").run(inputs)
            if not agree(list(outputs), list(read_values(data_set, "output", model.graph.output).values())):
                wrong.append(case.name)
        self.assertEqual(wrong, [])

    def test_its_other_entries(self):
        backend = backplane.backend
        self.assertEqual(backend.run_model(parse(TWICE), floats([1]))["y"].tolist(), [2])
        node = onnx.helper.make_node("Clip", ["x", "", "most"], ["y"])
        self.assertEqual(backend.run_node(node, [floats([1, 5]), floats(3)])[0].tolist(), [1, 3])
        self.assertEqual(
            [backend.supports_device(name) for name in ("CPU", "CUDA:0", "abacus")], [True, True, False]
        )


class Neighbours(HostTest):
    def test_the_packages_load_in_any_order(self):
        # NumPy is first because conda's PyTorch cannot load after the system's libstdc++, which PyPI's
        # ONNX Runtime would bring in.
        work = """
            import numpy, sys
            for name in sys.argv[1:]:
                globals()[name] = __import__(name)
            from host_test import layer, layer_model, rows
            x, model = rows(2), layer_model()
            onnx.checker.check_model(model)
            backplane.register_onnxruntime()
            sessions = [backplane.Session(model)]
            for provider in "CPUExecutionProvider", backplane.ONNXRUNTIME_PROVIDER:
                sessions.append(onnxruntime.InferenceSession(model.SerializeToString(), providers=[provider]))
            for session in sessions:
                [y] = session.run(None, {"x": x})
                torch.testing.assert_close(torch.from_numpy(y), torch.from_numpy(layer(x)))
            """
        for order in itertools.permutations(["onnx", "onnxruntime", "torch", "backplane"]):
            with self.subTest(order):
                self.python(work, *order)

    def test_the_command_runs_as_a_module(self):
        self.assertIn(backplane.__version__, self.python("", "-m", "backplane", "--version"))
