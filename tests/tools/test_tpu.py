"""The `tpu` plugin on XLA's CPU plugin, and on a stand-in for what that lacks. No TPU runs anything here."""

import json
import os
import re
import shutil

import numpy as np

from command_test import floats
from gpu_models import transformer_and_friends, unpack_graph_networks
from sweep import Sweep, SweepTest
from test_onnx_cases import NODE_CASES, NOT_PASSED
from test_vulkan_kernels import softmax
from xla_schema import compile_options_class

ON_TPU = "--device", "tpu", "--no-fallback"
ENCODER = """
encoder (int64[batch, tokens] ids, float[batch, 1, tokens] mask, float[20, 8] table, float[8, 12] w)
=> (float[batch, tokens, 12] y) {
    [embed] x = Gather (table, ids)
    keys = Transpose <perm = [0, 2, 1]> (x)
    scores = MatMul (x, keys)
    logits = Add (scores, mask)
    weights = Softmax (logits)
    mixed = MatMul (weights, x)
    y = MatMul (mixed, w)
}"""


def options(*pairs):
    return [word for pair in pairs for word in ("--option", pair)]


class OnXla(SweepTest):
    def setUp(self):
        super().setUp()
        self.use_xla()

    def encoder_case(self, *shapes, name="encoder"):
        table, w, data_sets = self.normal(20, 8), self.normal(8, 12), []
        for batch, tokens in shapes:
            ids, mask = self.random.integers(-20, 20, (batch, tokens)), self.normal(batch, 1, tokens)
            x = table[ids]
            data_sets.append(
                ([ids, mask, table, w], [floats(softmax(x @ x.transpose(0, 2, 1) + mask) @ x @ w)])
            )
        return self.case(name, ENCODER, *data_sets)

    def compilations(self, case, *words):
        (result,) = self.report("check", case, *ON_TPU, "--atol=2e-5", *words)["cases"]
        return result["compilations"]

    def step_of(self, case, *words):
        (kernel,) = self.report("explain", case / "model.onnx", *ON_TPU, "--dim", "tokens=8", *words)[
            "kernels"
        ]
        return kernel["info"]["steps"][0]


class Devices(OnXla):
    def tpus(self):
        return [one for one in self.report("devices")["devices"] if one["id"].startswith("tpu")]

    def reason(self):
        return next(one["reason"] for one in self.report("devices")["unavailable"] if one["plugin"] == "tpu")

    def test_the_cpu_plugin_is_shown_as_what_it_is_and_never_chosen(self):
        self.assertEqual(
            [(one["name"], one["type"], one["realization"]) for one in self.tpus()],
            [("XLA on cpu (no TPU)", "cpu", "software")] * 4,
        )
        self.assertEqual(self.report("explain", self.model())["nodes"][0]["device"], "cpu:0")

    def test_a_tpu_has_its_kind_memory_and_topology(self):
        self.use_xla(as_tpu=True)
        last = self.tpus()[-1]
        self.assertEqual(
            (last["name"], last["type"], last["realization"]), ("TPU stand-in", "tpu", "stand_in")
        )
        self.assertEqual(last["capability"]["memory_bytes"], 1 << 30)
        self.assertLessEqual(
            {"2x2x1 chips with 1 device each", "coords 1,1,0"}, set(last["capability"]["features"])
        )

    def test_libtpu_is_not_loaded_without_a_tpu(self):
        if os.path.exists("/dev/accel0") or os.path.exists("/dev/vfio/0"):
            self.skipTest("this machine may have a TPU")
        self.use_xla(as_tpu=True)
        libtpu = self.folder / "libtpu.so"
        shutil.copy(self.environment.pop("BACKPLANE_PJRT_LIBRARY"), libtpu)
        self.environment["TPU_LIBRARY_PATH"] = str(libtpu)
        self.environment.pop("TPU_SKIP_MDS_QUERY", None)
        self.assertIn("this machine has no TPU", self.reason())
        words = ["compile", self.layer_model(), "--target", "tpu:v5e:2x2", "-o", "model.bpc"]
        self.assert_error(words, "TPU_SKIP_MDS_QUERY=1")
        self.environment["TPU_SKIP_MDS_QUERY"] = "1"
        self.call(*words)
        del self.environment["TPU_SKIP_MDS_QUERY"]
        self.environment["BACKPLANE_PJRT_LIBRARY"] = str(libtpu)
        self.assertIn("TPU_SKIP_MDS_QUERY=1", self.reason())

    def layer_model(self):
        return self.model("double (float[3] x) => (float[3] y) { y = Add (x, x) }")


class Answers(OnXla):
    def test_models_are_right_whether_subnormals_are_kept_or_not(self):
        ways = [
            ["--device", "tpu"],
            ["--device", "tpu:3", "-O0", *options("subnormals=flush", "save=memory")],
        ]
        self.check(transformer_and_friends(self.normal, self.random), atol=3e-5, ways=ways)
        self.call("check", unpack_graph_networks(self.folder) / "GAT", *ON_TPU, "--atol=1e-5", "--isolate")

    def test_a_sample_of_onnxs_cases_passes(self):
        refused = NOT_PASSED.read_text().split()
        step = 1 if os.environ.get("TEST_ALL_CASES") else 7
        cases = [case for case in sorted(NODE_CASES.iterdir())[::step] if case.name not in refused]
        self.assertEqual(self.report("check", *cases, *ON_TPU, "--no-cache")["passed"], len(cases))

    def test_products_are_in_bf16_only_on_request(self):
        x = np.full((8, 8), 1 + 2.0**-12, np.float32)
        for expected, way in (x, []), (np.ones_like(x), ["--precision", "bf16"]):
            sweep = Sweep()
            sweep.add(expected, "MatMul", sweep.input(x), np.eye(8, dtype=np.float32))
            self.check(sweep, ways=[["--device", "tpu", *way]])

    def test_an_index_out_of_range_names_its_node(self):
        inputs = [
            np.array([[1, 2], [3, 4], [5, 20]]),
            self.normal(3, 1, 2),
            self.normal(20, 8),
            self.normal(8, 12),
        ]
        case = self.case("wrong", ENCODER, (inputs, [self.normal(3, 2, 12)]))
        for way in [], options("replicas=2"), options("partitions=2", "shard=table=0"):
            (result,) = self.report("check", case, *ON_TPU, *way, status=1)["cases"]
            self.assertIn(
                "node 'embed' (Gather): index 20 is out of range for an axis of size 20", result["message"]
            )

    def test_verify_compares_with_the_reference(self):
        self.call("verify", self.encoder_case((2, 5)), "--device", "tpu")


class SeveralDevices(OnXla):
    def test_replicas_split_any_batch_with_one_executable(self):
        case = self.encoder_case((8, 5), (1, 5), (19, 5), (0, 5), (3, 5))
        for way in (
            ["replicas=4"],
            ["replicas=2", "batch_per_core=3", "prefetch_depth=1"],
            ["batch_per_core=2"],
        ):
            with self.subTest(way):
                self.assertEqual(self.compilations(case, *options(*way)), 1)
        self.assertIn("4 x 1 of the batch", self.step_of(case, *options("replicas=4"))["description"])

    def test_a_model_that_mixes_its_batch_is_refused(self):
        model = self.model("total (float[batch, 3] x) => (float[1, 1] y) { y = ReduceSum (x) }")
        self.assert_error(["run", model, *ON_TPU, *options("replicas=2")], "replicas cannot join 'y'")
        model = self.model(
            "shares (float[batch, 3] x) => (float[batch, 3] y) { [across] y = Softmax <axis = 0> (x) }"
        )
        self.assert_error(
            ["run", model, *ON_TPU, *options("replicas=2")], "node 'across' (Softmax) works across"
        )

    def test_a_file_does_not_take_another_device_than_the_one_named(self):
        case = self.encoder_case((2, 3))
        self.call(
            "compile",
            case / "model.onnx",
            "--target",
            "tpu",
            "--dim",
            "batch=2",
            "--dim",
            "tokens=3",
            "-o",
            "x.bpc",
        )
        self.swap_model(case, "x.bpc")
        self.assertIn(
            "for other devices", self.call("check", case, "--device", "tpu:2", "--atol=2e-5").stderr
        )

    def test_partitions_hold_pieces_of_what_is_named(self):
        case = self.encoder_case((4, 8))
        whole = self.step_of(case)["resources"]["argument_bytes"]
        cut = self.step_of(case, *options("partitions=4", "shard=w=1"))["resources"]["argument_bytes"]
        self.assertEqual(whole - cut, 8 * 9 * 4)
        for way in (
            ["partitions=4", "shard=w=1,table=0"],
            ["partitions=4", "shard=*=0", "propagate_to_outputs=true"],
            ["partitions=4", "shard=ids=0", "propagate_to_parameters=true", "propagate_to_outputs=true"],
            ["partitions=4", "shard=w=1", "shardy=true", "propagate_to_outputs=true"],
            ["partitions=2", "replicas=2", "shard=w=0"],
        ):
            with self.subTest(way):
                self.assertEqual(self.compilations(case, *options(*way)), 1)
                self.assertEqual(self.compilations(case, *options(*way)), 0)

    def test_a_name_that_matches_nothing_is_a_warning(self):
        result = self.call(
            "check", self.encoder_case((2, 3)), *ON_TPU, "--atol=2e-5", *options("partitions=2", "shard=v=0")
        )
        self.assertIn("shard names none", result.stderr)


class Compiling(OnXla):
    def test_a_second_process_compiles_only_what_no_longer_loads(self):
        self.use_xla(as_tpu=True)
        case = self.encoder_case((2, 3), (2, 4))
        self.assertEqual([self.compilations(case), self.compilations(case)], [2, 0])
        self.environment["STAND_IN_PJRT"] = "stale"
        self.assertEqual(self.compilations(case), 2)

    def test_buckets_spare_compilations_on_a_device_with_fixed_shapes(self):
        case = self.encoder_case(*((2, tokens) for tokens in (1, 5, 16, 17, 30)))
        self.assertEqual(self.compilations(case, "--bucket", "tokens,mask,-inf"), 2)
        for bucket, cause in (
            ("length,mask,0", "no dimension 'length'"),
            ("tokens,table,0", "cannot mask"),
            ("tokens,ids,0.5", "holds i64"),
        ):
            self.assert_error(["run", case / "model.onnx", *ON_TPU, "--bucket", bucket], cause)

    def test_padding_follows_its_dimension_wherever_the_model_puts_that(self):
        x, mask, first = floats([1, 2, 3]), np.ones(3, np.uint8), floats([9])
        for name, parts, expected in ("before", "x, c", [1, 2, 3, 9]), ("after", "c, x", [9, 1, 2, 3]):
            graph = "join (float[s] x, uint8[s] m, float[1] c) => (float[n] y) "
            graph += f"{{ y = Concat <axis = 0> ({parts}) }}"
            case = self.case(name, graph, ([x, mask, first], [floats(expected)]))
            self.assertEqual(self.compilations(case, "--bucket", "s,m,0"), 1)
        self.assert_error(["run", case / "model.onnx", *ON_TPU, "--bucket", "s,m,300"], "holds u8")
        model = self.model(graph.replace("c, x", "c, x, c"))
        self.assert_error(["run", model, *ON_TPU, "--bucket", "s,m,0"], "cannot be told from the rest")

    def test_a_file_for_a_topology_is_loaded_later(self):
        case = self.encoder_case((6, 5))
        words = [
            "compile",
            case / "model.onnx",
            "-o",
            "model.bpc",
            "--dim",
            "batch=4",
            "--dim",
            "tokens=5",
            *options("replicas=4"),
        ]
        self.assert_error([*words, "--target", "tpu:v5e:2x2"], "no topology 'v5e:2x2'")
        self.use_xla(as_tpu=True)
        self.call(*words, "--target", "tpu:v5e:2x2")
        self.swap_model(case, "model.bpc")
        self.assertEqual(self.compilations(case, "--no-cache"), 0)
        self.use_xla()
        self.assertIn("this device is a cpu", self.call("check", case, status=1).stdout)

    def test_the_module_is_written_without_a_library_and_has_no_weights(self):
        self.environment["BACKPLANE_PJRT_LIBRARY"] = os.devnull
        sweep = Sweep()
        sweep.add(self.normal(2, 300), "MatMul", sweep.input(self.normal(2, 300)), self.normal(300, 300))
        sweep.nodes[0].name = "two\nlines"
        self.call(
            "compile",
            self.model(sweep.model()),
            "--target",
            "tpu:v5e:2x2",
            "--emit",
            "stablehlo",
            "-o",
            "model.mlir",
        )
        text = (self.folder / "model.mlir").read_text()
        self.assertRegex(
            text, r"(?s)\Amodule .*: tensor<300x300xf32>.*// dot of node 'two lines'.*dot_general.*HIGHEST"
        )
        self.assertLess(len(text), 2000)

    def test_options_mean_to_xla_what_they_say(self):
        file = self.write("options.json", json.dumps({
            "partitions": 2, "replicas": 4, "device_ordinal": 0, "auto_spmd": True,
            "mesh_shape": [1, 2], "mesh_ids": [1, 0],
            "deduplicate_hlo": True, "alias_passthrough": True, "backend_only": True, "save": "memory",
            "device_memory_size": 1 << 40, "debug_options": {"xla_a": True, "xla_b": 3, "xla_c": "text"},
            "environments": {"xla.Some": "0801"},
        }).encode())  # fmt: skip
        schema = compile_options_class()

        def as_xla_reads(*words):
            self.call(
                "compile",
                self.model(),
                "--dim",
                "batch=2",
                "--target",
                "tpu",
                "--emit",
                "stablehlo",
                "-o",
                "model.mlir",
                *words,
            )
            (digits,) = re.findall(r"CompileOptionsProto: (\w+)", (self.folder / "model.mlir").read_text())
            return schema.FromString(bytes.fromhex(digits))

        self.assertTrue(as_xla_reads(*options("shardy=true")).executable_build_options.use_shardy_partitioner)
        expected = schema(
            executable_build_options={
                "device_ordinal": 0,
                "num_replicas": 2,
                "num_partitions": 2,
                "use_spmd_partitioning": True,
                "use_auto_spmd_partitioning": True,
                "auto_spmd_partitioning_mesh_shape": [1, 2],
                "auto_spmd_partitioning_mesh_ids": [1, 0],
                "deduplicate_hlo": True,
                "alias_passthrough_params": True,
                "run_backend_only": True,
                "allow_spmd_sharding_propagation_to_parameters": [True],
                "allow_spmd_sharding_propagation_to_output": [True],
                "device_memory_size": 1 << 40,
                "optimization_level": "EFFORT_O1",
                "memory_fitting_level": "EFFORT_O3",
                "comp_envs": {
                    "environments": [{"type_url": "type.googleapis.com/xla.Some", "value": b"\x08\x01"}]
                },
                "device_assignment": {
                    "replica_count": 2,
                    "computation_count": 2,
                    "computation_devices": [{"replica_device_ids": [0, 2]}, {"replica_device_ids": [1, 3]}],
                },
            },
            env_option_overrides={
                "xla_allow_excess_precision": {"bool_field": False},
                "xla_a": {"bool_field": True},
                "xla_b": {"int_field": 3},
                "xla_c": {"string_field": "text"},
            },
        )
        self.assertEqual(as_xla_reads("-O1", *options("replicas=2"), "--options-file", file), expected)

    def test_bad_options_are_errors_and_abort_nothing(self):
        model = self.encoder_case((2, 3)) / "model.onnx"
        for way, cause in (
            (["backend_only=true"], "only with --emit"),
            (["replicas=0"], "a whole number from 1"),
            (["replicas=5"], "there are 4 in all"),
            (["device_ordinal=4"], "there are 4 in all"),
            (["partitions=2", "spmd=false"], "need spmd=true"),
            (["shard=w=0"], "need several partitions"),
            (["partitions=3", "shard=w=0"], "3 equal pieces"),
            (["partitions=2", "mesh_shape=2"], "need auto_spmd"),
            (["partitions=4", "auto_spmd=true", "mesh_shape=3,2"], "does not have 4"),
            (["partitions=2", "auto_spmd=true", "mesh_shape=2", "mesh_ids=1,1"], "once"),
            (["partitions=2", "auto_spmd=true", "shardy=true"], "exclude each other"),
            (["debug_options=xla_no_such_thing=1"], "xla_no_such_thing"),
            (["environments=xla.Some=zz"], "hexadecimal"),
            (["environments=xla.Some=00"], "xla.Some"),
        ):
            with self.subTest(way):
                result = self.call("run", model, *ON_TPU, *options(*way), status=1)
                self.assertIn(cause, result.stderr)
