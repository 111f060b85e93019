"""Write the bundled model, a small image classifier with seeded weights, and one input for it.

make_model.py FOLDER
"""

import sys
from pathlib import Path

import numpy as np
import onnx
import onnx.parser

MODEL = """
<ir_version: 8, opset_import: ["" : 18]>
classifier (float[batch, 3, 32, 32] image) => (float[batch, 10] probabilities) {
    [stem] stem = Conv <pads = [1, 1, 1, 1]> (image, stem_weight, stem_bias)
    [stem_relu] edges = Relu (stem)
    [pool] pooled = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (edges)
    [block] block = Conv <pads = [1, 1, 1, 1]> (pooled, block_weight, block_bias)
    [shortcut] sum = Add (block, pooled)
    [block_relu] shapes = Relu (sum)
    [average] averages = GlobalAveragePool (shapes)
    [flatten] features = Flatten (averages)
    [head] logits = Gemm <transB = 1> (features, head_weight, head_bias)
    [softmax] probabilities = Softmax (logits)
}
"""
LAYERS = {"stem": (16, 3, 3, 3), "block": (16, 16, 3, 3), "head": (10, 16)}


def main(folder: Path) -> None:
    random = np.random.default_rng(0)

    def tensor(name: str, shape: tuple[int, ...], scale: float) -> onnx.TensorProto:
        return onnx.numpy_helper.from_array(random.normal(0, scale, shape).astype(np.float32), name)

    model = onnx.parser.parse_model(MODEL)
    for name, shape in LAYERS.items():
        model.graph.initializer.append(tensor(f"{name}_weight", shape, float(np.prod(shape[1:])) ** -0.5))
        model.graph.initializer.append(tensor(f"{name}_bias", shape[:1], 0.1))
    onnx.checker.check_model(model, full_check=True)
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save_tensor(tensor("image", (2, 3, 32, 32), 1), folder / "image.pb")
    onnx.save(model, folder / "model.onnx")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
