import numpy as np
import onnx

from command_test import CommandTest, floats, parse


class LargeModels(CommandTest):
    """The data files are nearly all holes, so they take neither time nor space."""

    def model_with_external_weight(self, graph, shape, offset, known_rows):
        model = parse(graph)
        weight = model.graph.initializer.add(name="w", data_type=onnx.TensorProto.FLOAT, dims=shape)
        weight.data_location = onnx.TensorProto.EXTERNAL
        row_size = 4 * shape[1]
        for key, value in {"location": "w.bin", "offset": offset, "length": shape[0] * row_size}.items():
            weight.external_data.add(key=key, value=str(value))
        with open(self.folder / "w.bin", "wb") as file:
            file.truncate(offset + shape[0] * row_size)
            for row, elements in known_rows.items():
                file.seek(offset + row * row_size)
                file.write(floats(elements).tobytes())
        return self.model(model)

    def output(self, model, x):
        self.on_device("run", model, *self.npy_input("x", x), "--output", "out")
        return np.load(self.folder / "out/y.npy").tolist()

    def test_a_weight_at_an_offset_beyond_32_bits(self):
        graph = "g (float[1, 2] x) => (y) { y = MatMul (x, w) }"
        model = self.model_with_external_weight(graph, [2, 2], 2**32 + 5, {0: [1, 2], 1: [3, 4]})
        self.assertEqual(self.output(model, floats([[1, 10]])), [[31, 42]])

    def test_a_model_file_over_2_gib_is_sent_to_external_data(self):
        with open(self.model(), "ab") as file:
            file.truncate(2**31)
        self.assert_error(["run", "model.onnx"], "over 2 GiB", "external data")

    def test_a_table_with_more_elements_than_32_bits_count(self):
        graph = "g (int64[n] x) => (y) { y = Gather (w, x) }"
        rows = {0: [1, 2], 2**28: [3, 4], 2**30: [5, 6], 2**31 + 1: [7, 8]}
        model = self.model_with_external_weight(graph, [2**31 + 2, 2], 4096, rows)
        self.assertEqual(self.output(model, np.array([*rows, -1, 9])), [*rows.values(), [7, 8], [0, 0]])
