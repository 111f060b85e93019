import os

import numpy as np
import onnx

from command_test import DEVICE, CommandTest, floats, identity, layer, parse, read_pb

X = floats([[1, 2, 3], [4, 5, -6]])


class Run(CommandTest):
    def output(self, *words, name="y"):
        self.on_device("run", *words, "--output", "out")
        return np.load(self.folder / "out" / f"{name}.npy")

    def test_npy_files_go_in_and_come_out(self):
        y = self.output(self.model(), *self.npy_input("x", X))
        np.testing.assert_array_equal(y, layer(X), strict=True)

    def test_pb_files_go_in_and_come_out(self):
        self.pb("x.pb", X)
        self.on_device("run", "--input", "x=x.pb", self.model(), "--output", "new/folder", "--format", "pb")
        np.testing.assert_array_equal(read_pb(self.folder / "new/folder/y.pb"), layer(X), strict=True)
        self.assertEqual(onnx.load_tensor(self.folder / "new/folder/y.pb").name, "y")

    def test_every_optimisation_level_gives_the_answer(self):
        for flags in ["-O0"], ["-O", "1"], ["--opt-level=2"], ["-O3", "--aggressive", "--threads", "1"]:
            with self.subTest(flags):
                y = self.output(self.model(), *self.npy_input("x", X), *flags)
                np.testing.assert_array_equal(y, layer(X))

    def test_the_summary_describes_each_output(self):
        x = floats([1, -3, np.nan, 8, np.inf, 0, 0, 0, 0, 0])
        words = ["run", self.model(identity("float")), *self.npy_input("x", x)]
        summary = {"name": "y", "element": "f32", "shape": [10], "min": -3, "max": 8, "mean": 0.75}
        self.assertEqual(self.on_device(*words)["outputs"], [summary | {"not_finite": 2}])
        lines = self.call(*words, "--device", DEVICE).stdout.splitlines()
        self.assertEqual(lines[:2], ["y: f32[10]", "  1, -3, nan, 8, inf, 0, 0, 0, ..."])
        self.assertEqual(lines[2:4], ["  min -3, max 8, mean 0.75", "  NaN or infinite: 2 elements"])

    def test_an_empty_output_has_no_statistics(self):
        (y,) = self.on_device("run", self.model(), "--dim", "batch=0")["outputs"]
        self.assertEqual(y, {"name": "y", "element": "f32", "shape": [0, 2], "not_finite": 0})

    def test_random_inputs_follow_the_seed(self):
        words = [self.model(identity("float")), "--dim", "n=1000"]
        first = self.output(*words)
        np.testing.assert_array_equal(self.output(*words, "--seed", "0"), first)
        self.assertFalse(np.array_equal(self.output(*words, "--seed", "1"), first))
        self.assertTrue(-1 <= first.min() < -0.9 and 0.9 < first.max() < 1)

    def test_a_dimension_that_is_not_given_is_one_and_the_report_says_so(self):
        text = self.call("run", self.model(), "--device", DEVICE).stdout
        self.assertIn("--dim batch=1\ny: f32[1, 2]\n", text)

    def test_random_integers_are_small_indices_and_masks_hide_nothing(self):
        graph = """g (int64[n] ids, int64[n] attention_mask) => (int64[n] y, int64[n] z) {
            y = Identity (ids)
            z = Identity (attention_mask)
        }"""
        self.assertEqual(set(self.output(self.model(graph), "--dim", "n=100")), {0, 1})
        self.assertEqual(set(np.load(self.folder / "out/z.npy")), {1})

    def test_bf16_is_written_as_pb_because_numpy_lacks_it(self):
        (y,) = self.on_device("run", self.model(identity("bfloat16")), "--output", "out")["outputs"]
        self.assertEqual(y["file"], "out/y.pb")
        self.assertEqual(onnx.load_tensor(self.folder / y["file"]).data_type, onnx.TensorProto.BFLOAT16)

    def test_an_output_is_written_through_a_link_and_keeps_its_permissions(self):
        private = self.folder / "private.npy"
        private.touch(0o600)
        (self.folder / "out").mkdir()
        (self.folder / "out/y.npy").symlink_to("../private.npy")
        self.on_device("run", self.model(), *self.npy_input("x", X), "--output", "out")
        np.testing.assert_array_equal(np.load(private), layer(X))
        self.assertEqual(private.stat().st_mode & 0o777, 0o600)
        private.unlink()
        self.on_device("run", self.model(), *self.npy_input("x", X), "--output", "out")
        np.testing.assert_array_equal(np.load(private), layer(X))

    def test_an_output_does_not_replace_what_is_no_regular_file(self):
        pipe = self.folder / "y.npy"
        os.mkfifo(pipe)
        error = self.call("run", self.model(), "--device", DEVICE, "--output", ".", status=1).stderr
        self.assertIn("not a regular file", error)
        self.assertEqual(error.count("y.npy"), 1)
        self.assertTrue(pipe.is_fifo())

    def test_output_names_become_distinct_files_inside_the_folder(self):
        names = ["../up", "a/b", "a:b", "a_b_2", "-rf", "x" * 300]
        model = parse("g (float[1] x) => () {}")
        for previous, name in zip(["x", *names], names, strict=False):
            model.graph.node.append(onnx.helper.make_node("Add", [previous, previous], [name]))
            model.graph.output.append(onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1]))
        report = self.on_device(
            "run", self.model(model), *self.npy_input("x", floats([1])), "--output", "out"
        )
        stems = ["_._up", "a_b", "a_b_2", "a_b_2_2", "_rf", "x" * 200]
        self.assertEqual([each["file"] for each in report["outputs"]], [f"out/{stem}.npy" for stem in stems])
        values = [np.load(self.folder / each["file"])[0] for each in report["outputs"]]
        self.assertEqual(values, [2, 4, 8, 16, 32, 64])

    def test_without_a_device_the_cpu_is_chosen(self):
        self.assertEqual(self.report("run", self.model())["devices"], ["cpu:0"])
