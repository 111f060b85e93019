"""ResNet-18 with seeded random weights, as PyTorch exports it: batch normalisation is folded into the
convolutions, and the batch size is a symbol."""

import argparse
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper, save

STAGE_CHANNELS = [64, 128, 256, 512]
CLASSES = 1000


class Network:
    def __init__(self, seed: int) -> None:
        self.random = np.random.default_rng(seed)
        self.nodes: list[NodeProto] = []
        self.weights: list[TensorProto] = []

    def weight(self, name: str, shape: int | tuple[int, ...], deviation: float) -> str:
        values = self.random.standard_normal(shape, np.float32) * np.float32(deviation)
        self.weights.append(numpy_helper.from_array(values, name))
        return name

    def node(self, scope: str, op: str, *inputs: str, output: str = "", **attributes: Any) -> str:
        output = output or f"{scope}/{op}_output_0"
        self.nodes.append(helper.make_node(op, inputs, [output], f"{scope}/{op}", **attributes))
        return output

    def convolution(self, scope: str, x: str, inputs: int, outputs: int, window: int, stride: int = 1) -> str:
        # This deviation keeps the activations of every layer near 1.
        weight = self.weight(f"{scope}.weight", (outputs, inputs, window, window), inputs**-0.5 / window)
        bias = self.weight(f"{scope}.bias", outputs, 0.1)
        return self.node(scope, "Conv", x, weight, bias, group=1, **sliding(window, stride))

    def block(self, scope: str, x: str, inputs: int, outputs: int) -> str:
        stride = 1 if inputs == outputs else 2
        y = self.convolution(f"{scope}/conv1", x, inputs, outputs, 3, stride)
        y = self.node(f"{scope}/relu", "Relu", y)
        y = self.convolution(f"{scope}/conv2", y, outputs, outputs, 3)
        if stride == 2:
            x = self.convolution(f"{scope}/downsample/downsample.0", x, inputs, outputs, 1, stride)
        return self.node(f"{scope}/relu_1", "Relu", self.node(scope, "Add", y, x))


def sliding(window: int, stride: int) -> dict[str, Any]:
    return {
        "kernel_shape": [window] * 2,
        "strides": [stride] * 2,
        "pads": [window // 2] * 4,
        "dilations": [1, 1],
    }


def resnet18(size: int = 224, seed: int = 0) -> ModelProto:
    """From `image`, f32[batch, 3, size, size], to `output`, f32[batch, 1000]."""
    network = Network(seed)
    channels = STAGE_CHANNELS[0]
    x = network.node("/relu", "Relu", network.convolution("/conv1", "image", 3, channels, 7, 2))
    x = network.node("/maxpool", "MaxPool", x, ceil_mode=0, **sliding(3, 2))
    for stage, outputs in enumerate(STAGE_CHANNELS, 1):
        for block in range(2):
            x = network.block(f"/layer{stage}/layer{stage}.{block}", x, channels, outputs)
            channels = outputs
    x = network.node("", "Flatten", network.node("/avgpool", "GlobalAveragePool", x), axis=1)
    weight = network.weight("fc.weight", (CLASSES, channels), channels**-0.5)
    bias = network.weight("fc.bias", CLASSES, 0.1)
    network.node("/fc", "Gemm", x, weight, bias, output="output", alpha=1.0, beta=1.0, transB=1)

    image = helper.make_tensor_value_info("image", TensorProto.FLOAT, ["batch", 3, size, size])
    output = helper.make_tensor_value_info("output", TensorProto.FLOAT, ["batch", CLASSES])
    graph = helper.make_graph(network.nodes, "resnet18", [image], [output], network.weights)
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])


# An installation has this file, for the vendor guide.
if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", help="the ONNX file to write")
    save(resnet18(), parser.parse_args().file)
