"""What operators meant in older opsets."""

from pathlib import Path

import numpy as np
import onnx

from command_test import DEVICE, floats
from operator_test import OperatorTest, integers

DATA = Path(onnx.__file__).parent / "backend/test/data"


class Opsets(OperatorTest):
    def test_the_models_that_pytorch_exported_for_onnx_pass(self):
        for folder in DATA / "pytorch-converted", DATA / "pytorch-operator":
            for device in "reference", DEVICE:
                with self.subTest(folder=folder.name, device=device):
                    report = self.report("check", folder, "--device", device, "--no-fallback")
                    self.assertEqual(report["passed"], len(list(folder.iterdir())))

    def test_opset_6_lines_operands_up_by_attributes(self):
        x, y = self.normal(3, 3, 3), self.normal(3)
        self.expect("Sub", [x, y], [x - y[:, None]], opset=6, broadcast=1, axis=1)
        self.expect("Less", [x, y], [x < y[:, None, None]], opset=6, broadcast=1, axis=0)
        self.expect("Pow", [abs(x), y], [abs(x) ** y], opset=6, broadcast=1)
        self.expect("PRelu", [x, y], [np.where(x < 0, x * y[:, None], x)], opset=6)
        self.expect("PRelu", [x, y], [np.where(x < 0, x * y, x)], opset=7)
        self.expect("Dropout", [x], [x], opset=6, is_test=1)
        self.check()
        self.assert_refused("Dropout", [x], "training in opset 6", opset=6)
        self.assert_refused("Add", [x, y], "attribute 'broadcast' in opset 7", opset=7, broadcast=1)

    def test_attributes_that_became_inputs(self):
        x = self.normal(4, 1, 5)
        largest = np.finfo(np.float32).max
        self.expect("Clip", [floats([-3, 1, np.inf])], [floats([-2, 1, largest])], opset=10, min=-2.0)
        padded = np.pad(x, [(1, 0), (0, 0), (0, 2)], constant_values=7)
        self.expect("Pad", [x], [padded], opset=10, pads=[1, 0, 0, 0, 0, 2], value=7.0)
        self.expect("Slice", [x], [x[1:, :, -3:-1]], opset=9, starts=[-3, 1], ends=[-1, 99], axes=[2, 0])
        self.expect("Split", [x], np.split(x, [2], -1), opset=12, split=[2, 3], axis=-1)
        self.expect("Squeeze", [x], [x[:, 0]], opset=12, axes=[-2])
        self.expect("Unsqueeze", [x], [x[None, ..., None]], opset=12, axes=[4, 0])
        self.expect("TopK", [x], [-np.sort(-x)[..., :2], np.argsort(-x)[..., :2]], opset=9, k=2)
        self.expect("ReduceSum", [x], [x.sum((0, 2))], opset=12, axes=[0, -1], keepdims=0)
        self.expect("ReduceMax", [x], [x.max(2, keepdims=True)], opset=17, axes=[2])
        self.expect("Dropout", [x], [x, np.ones_like(x)], opset=9, ratio=0.5)
        self.check()

    def test_meanings_that_changed(self):
        x = self.normal(2, 3, 4)
        for opset, axes in (12, (1, 2)), (13, 2):
            shares = np.exp(x) / np.exp(x).sum(axes, keepdims=True)
            self.expect("Softmax", [x], [shares], opset=opset)
            self.expect("LogSoftmax", [x], [np.log(shares)], opset=opset)
            self.expect("Hardmax", [x], [floats(x == x.max(axes, keepdims=True))], opset=opset)
        for opset, last in (9, 0), (11, 1):
            self.expect("OneHot", [[0, -1], 2, [0, 1]], [integers([[1, 0], [0, last]])], opset=opset)
        self.expect("Scatter", [floats([1, 2, 3]), [2, 0], floats([8, 9])], [floats([9, 2, 8])], opset=9)
        self.check()

    def test_upsampling_puts_the_origin_at_the_first_pixel(self):
        x, scales = floats([[[[0, 4, 12]]]]), [1.0, 1.0, 1.0, 2.0]
        for mode, row in ("nearest", [0, 0, 4, 4, 12, 12]), ("linear", [0, 2, 4, 8, 12, 12]):
            y = [floats([[[row]]])]
            self.expect("Upsample", [x], y, opset=7, mode=mode, scales=scales)
            self.expect("Upsample", [x, floats(scales)], y, opset=9, mode=mode)
            self.expect("Resize", [x, floats(scales)], y, opset=10, mode=mode)
        self.check()

    def test_batch_normalization_before_opset_14(self):
        x = self.normal(5, 3, 4)
        scale, bias, mean, variance = abs(self.normal(4, 3, 4))
        y = (x - mean) / np.sqrt(variance + 1e-5) * scale + bias
        self.expect("BatchNormalization", [x, scale, bias, mean, variance], [y], opset=7, spatial=0)
        # A node trains if it has outputs for the statistics.
        scale, bias, mean, variance = abs(self.normal(4, 3))
        center, spread = x.mean((0, 2)), x.var((0, 2))
        y = ((x.swapaxes(1, 2) - center) / np.sqrt(spread + 1e-5) * scale + bias).swapaxes(1, 2)
        answers = [y, mean * 0.9 + center * 0.1, variance * 0.9 + spread * 0.1, center, spread]
        self.expect("BatchNormalization", [x, scale, bias, mean, variance], answers, opset=9)
        self.check(atol=1e-6)
