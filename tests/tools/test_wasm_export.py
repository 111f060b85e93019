"""`backplane compile --target wasm`: the module and its loader, in Node and Firefox, without Wasmtime."""

import functools
import json
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

from browser import ENVIRONMENT, headless_browser
from command_test import LAYER, layer, read_pb, strict_json
from gpu_models import transformer_and_friends, unpack_graph_networks
from hostile_names import HOSTILE_NAMES, hostile_model
from resnet import resnet18
from sweep import SweepTest

ARRAYS = {"f": "Float{}Array", "i": "Int{}Array", "u": "Uint{}Array", "b": "Uint{}Array"}
RELAXED_MULTIPLY_ADD = b"\xfd\x85\x02"  # f32x4.relaxed_madd
# Gives the outputs of each run in runs.json, or its error. Tensors travel as bytes.
CALLER = """
import { load } from "./model.mjs";
export async function call(runs) {
  const model = await load();
  const each = (tensors, change) =>
    Object.fromEntries(Object.entries(tensors).map(([name, one]) => [name, change(one)]));
  return JSON.stringify(runs.map((inputs) => {
    try {
      const given = each(inputs, ({ array, bytes, shape }) =>
        ({ data: new globalThis[array](new Uint8Array(bytes).buffer), shape }));
      return each(model.run(given), ({ data, shape }) =>
        ({ bytes: [...new Uint8Array(data.buffer)], shape }));
    } catch (error) {
      return error.message;
    }
  }));
}"""
IN_NODE = """
import { readFileSync } from "node:fs";
import { call } from "./caller.mjs";
console.log(await call(JSON.parse(readFileSync("runs.json"))));"""
IN_A_PAGE = """
const done = arguments[0];
Promise.all([import("/caller.mjs"), fetch("/runs.json").then((response) => response.json())])
  .then(([caller, runs]) => caller.call(runs)).then(done, (error) => done(JSON.stringify(String(error))));"""


def for_javascript(array):
    kind = "Uint16Array" if array.dtype == np.float16 else ARRAYS[array.dtype.kind].format(8 * array.itemsize)
    is_big = array.dtype.kind in "iu" and array.itemsize == 8
    return {"array": "Big" + kind if is_big else kind, "bytes": [*array.tobytes()], "shape": array.shape}


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


class Export(SweepTest):
    def export(self, model, *words, target="wasm"):
        return self.report("compile", self.model(model), "--target", target, "-o", "model.wasm", *words)

    def prepare(self, runs):
        self.write("caller.mjs", CALLER.encode())
        given = [{name: for_javascript(array) for name, array in inputs.items()} for inputs in runs]
        self.write("runs.json", json.dumps(given).encode())

    def in_node(self, *runs):
        self.prepare(runs)
        return strict_json(
            self.call(self.write("main.mjs", IN_NODE.encode()), program=ENVIRONMENT / "bin/node").stdout
        )

    def assert_outputs(self, actual, expected, atol=3e-5):
        self.assertIsInstance(actual, dict, actual)
        self.assertEqual([*actual], [*expected])
        for name, array in expected.items():
            got = np.frombuffer(bytes(actual[name]["bytes"]), array.dtype).reshape(actual[name]["shape"])
            np.testing.assert_allclose(got, array, rtol=0, atol=atol, strict=True, err_msg=name)

    def test_it_writes_two_files_whatever_names_them(self):
        (self.folder / "site").mkdir()
        for output, stem in ("a.wasm", "a"), ("b.mjs", "b"), ("c.v2", "c.v2"), ("site", "site/model"):
            report = self.report("compile", self.model(), "--target", "wasm", "-o", output)
            self.assertEqual(report["files"], [f"{stem}.mjs", f"{stem}.wasm"])
            self.assertEqual(
                sum((self.folder / name).stat().st_size for name in report["files"]), report["bytes"]
            )
        self.assert_error(
            ["compile", self.model(name="d.wasm"), "--target", "wasm", "-o", "d"], "the model itself"
        )

    def test_one_module_takes_all_sizes(self):
        for words in [], ["-O0"], ["--isolate"]:
            self.export(LAYER, *words)
            inputs = [self.normal(rows, 3) for rows in (1, 700, 0, 5)]
            for actual, x in zip(self.in_node(*({"x": x} for x in inputs)), inputs, strict=True):
                self.assert_outputs(actual, {"y": layer(x)})

    def test_a_transformer_and_a_graph_network_are_right(self):
        sweep = transformer_and_friends(self.normal, self.random)
        self.export(sweep.model())
        self.assert_outputs(self.in_node(sweep.inputs)[0], sweep.outputs)
        case = unpack_graph_networks(self.folder) / "GraphSAGE"
        model = onnx.load(case / "model.onnx")
        inputs, outputs = (
            {port.name: read_pb(case / f"test_data_set_0/{kind}_{at}.pb") for at, port in enumerate(ports)}
            for kind, ports in (("input", model.graph.input), ("output", model.graph.output))
        )
        self.export(model)
        self.assert_outputs(self.in_node(inputs)[0], outputs)

    def test_only_the_relaxed_target_fuses_and_it_is_right_too(self):
        sweep = transformer_and_friends(self.normal, self.random)
        for target, fuses in ("wasm", False), ("wasm:relaxed", True):
            self.export(sweep.model(), target=target)
            self.assertEqual(RELAXED_MULTIPLY_ADD in (self.folder / "model.wasm").read_bytes(), fuses)
        self.assert_outputs(self.in_node(sweep.inputs)[0], sweep.outputs)

    def test_outputs_may_be_inputs_constants_shapes_and_each_other(self):
        self.export("""m (float[n] x, float[2] unused)
            => (float[n] same, int64[2] fixed, int64[1] size, float[n] a, float[n] b) {
            same = Identity (x)  fixed = Constant <value_ints = [4, 5]> ()
            size = Shape (x)  a = Neg (x)  b = Neg (x) }""")
        x = self.normal(3)
        expected = {"same": x, "fixed": np.array([4, 5]), "size": np.array([3]), "a": -x, "b": -x}
        self.assert_outputs(self.in_node({"x": x, "unused": self.normal(2)})[0], expected)

    def test_bad_inputs_are_told_and_the_model_runs_on(self):
        graph = """m (float[n] x, float[m] z, int64[1] i) => (float[1] y) {
            s = Add (x, z)  [pick] y = Gather (s, i) }"""
        self.export(graph)
        x = self.normal(3)
        good = {"x": x, "z": x, "i": np.array([1])}
        changes = {"i": np.array([3])}, {"x": x.astype(np.float64)}, {"i": np.array([1, 1])}, {"z": x[:1]}
        *errors, last = self.in_node({}, *(good | change for change in changes), good)
        causes = (
            "'x' is missing",
            "'pick' (Gather): index 3 is out of",
            "Float32Array",
            "must be 1",
            "--dim n=3 --dim m=1",
        )
        for error, cause in zip(errors, causes, strict=True):
            self.assertIn(cause, error)
        self.assert_outputs(last, {"y": 2 * x[1:2]})
        self.assertEqual(self.in_node(good | {"w": x}), ["the model has no input 'w'"])
        self.export(graph, "--dim", "n=3", "--dim", "m=1")
        self.assert_outputs(self.in_node(good | {"z": x[:1]})[0], {"y": x[1:2] + x[0]})

    def test_what_needs_a_host_is_refused(self):
        for body, cause in (
            ("y = NonZero (x)", "(NonZero) depend on its data"),
            ("y = RandomUniformLike (x)", "random numbers"),
            ("y = Cast <to = 22> (x)", "narrower than a byte"),
        ):
            model = self.model(f"m (float[3] x) => (y) {{ {body} }}")
            self.assert_error(
                ["compile", model, "--target", "wasm", "-o", "model.wasm"], "cannot be exported", cause
            )
        self.assertFalse((self.folder / "model.wasm").exists())
        self.assert_error(
            ["compile", self.model(), "--target", "wasm:avx2", "-o", "x"], "simd128 and relaxed"
        )

    def test_names_stay_text(self):
        model, x = hostile_model(), np.ones((4, 4), np.float32)
        self.export(model)
        (actual,) = self.in_node({model.graph.input[0].name: x})
        self.assert_outputs(
            actual, {model.graph.output[0].name: np.linalg.matrix_power(x, len(HOSTILE_NAMES) + 1)}
        )

    def test_resnet18_is_right_in_firefox(self):
        model, image = resnet18(size=32), self.normal(2, 3, 32, 32)
        expected = {model.graph.output[0].name: ReferenceEvaluator(model).run(None, {"image": image})[0]}
        self.prepare([{"image": image}])
        server = self.enterContext(
            ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Quiet, directory=self.folder))
        )
        threading.Thread(target=server.serve_forever).start()
        self.addCleanup(server.shutdown)
        browser = self.enterContext(headless_browser(self.folder))
        browser.set_script_timeout(300)
        self.export(model)
        browser.get(f"http://127.0.0.1:{server.server_port}/")
        results = strict_json(browser.execute_async_script(IN_A_PAGE))
        self.assertIsInstance(results, list, results)
        self.assert_outputs(results[0], expected)
