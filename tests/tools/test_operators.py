"""Operators beyond ONNX's own cases of them."""

import itertools
import math

import numpy as np

from command_test import floats
from operator_test import Constant, OperatorTest, integers


def pairs(z):
    return np.stack([z.real, z.imag], -1)


class Detection(OperatorTest):
    def test_non_max_suppression(self):
        boxes = self.random.uniform(0, 10, (2, 60, 4)).astype(np.float32)
        scores = self.random.permutation(360).reshape(2, 3, 60).astype(np.float32) - 100
        for most, overlap, least, centered in (5, 0.3, 0, 0), (1000, 0.1, -200, 1), (60, 0.5, 240, 0):
            operands = [boxes, scores, integers([most]), floats([overlap]), floats([least])]
            names = {0: ["batch", "boxes"], 1: ["batch", "classes", "boxes"]} if centered else {}
            self.expect("NonMaxSuppression", operands, center_point_box=centered, symbolic=names)
        nothing = [np.zeros((0, 3), np.int64)]
        self.expect("NonMaxSuppression", [boxes, scores], nothing)
        self.expect("NonMaxSuppression", [boxes, scores, 9, floats(0.5), floats(1000)], nothing)
        for names in {}, {0: ["batch", "boxes"], 1: ["batch", "classes", "boxes"]}:
            self.expect("NonMaxSuppression", [boxes[:, :0], scores[..., :0], 9], nothing, symbolic=names)
        self.check()
        self.assert_refused("NonMaxSuppression", [boxes, scores[..., :7]], "number of boxes")

    def test_of_equal_scores_the_first_wins_and_boxes_without_area_overlap_nothing(self):
        boxes = floats([[[0, 0, 1, 1], [0, 0, 1, 1], [0, 0, 0, 0], [0, 0, 0, 0], [5, 5, 6, 6]]])
        operands = [boxes, floats([[[2, 2, 1, -np.inf, np.nan]]]), Constant(2**63 - 1)]
        self.expect("NonMaxSuppression", operands, [integers([[0, 0, 0], [0, 0, 2], [0, 0, 3]])])
        self.check()

    def test_roi_align(self):
        x = self.normal(2, 2, 7, 9)
        regions = floats([[1, 2, 13, 9], [-9, -7, 30, 5], [4, 4, 4, 4], [9, 9, 3, 2], [-170, -90, 150, 70]])
        operands = [x, regions, integers([0, 1, 1, 0, 1])]
        shape = {"output_height": 2, "output_width": 3, "spatial_scale": 0.45}
        for mode, ratio, origin in itertools.product(
            ["avg", "max"], [0, 2], ["half_pixel", "output_half_pixel"]
        ):
            names = {0: ["n", "c", "h", "w"], 1: ["regions"], 2: ["regions"]} if ratio == 0 else {}
            settings = {"mode": mode, "sampling_ratio": ratio, "coordinate_transformation_mode": origin}
            self.expect("RoiAlign", operands, symbolic=names, **shape, **settings)
        self.expect("RoiAlign", [x, regions[:0], integers([])], symbolic={1: ["regions"], 2: ["regions"]})
        # Before opset 16 there is no shift by half a pixel, so this samples the middle of four pixels.
        middle = x[:1, :, :2, :2].mean((2, 3), keepdims=True)
        self.expect("RoiAlign", [x, floats([[0, 0, 1, 1]]), [0]], [middle], opset=10)
        self.expect("RoiAlign", [x, floats([[-1e12, -1e12, 1e12, 1e12]]), [0]], [middle * 0])
        self.check(atol=1e-5)
        self.assert_refused("RoiAlign", [x, regions[:1], [2]], "out of range")

    def test_max_roi_pool(self):
        x = self.normal(2, 3, 7, 9)
        regions = integers([[0, 1, 2, 8, 6], [1, -3, -2, 20, 4], [1, 4, 4, 4, 4], [0, 30, 30, 40, 40]])
        y = np.zeros((4, 3, 2, 4), np.float32)
        for (r, (n, left, top, right, bottom)), i, j in itertools.product(
            enumerate(regions), range(2), range(4)
        ):
            rows, columns = (
                slice(max(low + math.floor(k * size), 0), max(low + math.ceil((k + 1) * size), 0))
                for low, k, size in ((top, i, (bottom - top + 1) / 2), (left, j, (right - left + 1) / 4))
            )
            if x[n, :, rows, columns].size:
                y[r, :, i, j] = x[n, :, rows, columns].max((1, 2))
        self.expect(
            "MaxRoiPool", [x, floats(regions * [1, 2, 2, 2, 2])], [y], pooled_shape=[2, 4], spatial_scale=0.5
        )
        self.check()


class Images(OperatorTest):
    def test_deform_conv(self):
        x, w = self.normal(2, 4, 5, 6), self.normal(6, 2, 2, 3)
        operands = [x, w, self.normal(2, 24, 3, 5) * 2, self.normal(6), self.normal(2, 12, 3, 5)]
        window = {"strides": [2, 1], "dilations": [1, 2], "pads": [1, 2, 0, 1], "kernel_shape": [2, 3]}
        self.expect(
            "DeformConv", operands, group=2, offset_group=2, symbolic={0: ["n"], 2: ["n"], 4: ["n"]}, **window
        )
        # In one dimension, a window of one is NumPy's interpolation.
        line, offsets = self.normal(6), self.normal(6) * 2
        y = np.interp(np.arange(6) + offsets, np.arange(-1, 7), np.pad(line, 1))
        self.expect("DeformConv", [floats([[line]]), floats([[[1]]]), floats([[offsets]])], [floats([[y]])])
        self.check(atol=1e-5)
        self.assert_refused("DeformConv", operands, "the offsets", group=2, offset_group=2)

    def test_max_unpool(self):
        x = self.normal(2, 3, 3, 2)
        indices = self.random.permutation(2 * 3 * 5 * 4)[: x.size].reshape(x.shape)
        window = {"kernel_shape": [3, 2], "strides": [2, 2], "pads": [1, 0, 1, 0]}
        self.expect("MaxUnpool", [x, indices], symbolic={0: ["n"], 1: ["n"]}, **window)
        self.expect("MaxUnpool", [x, indices, [2, 3, 6, 5]], **window)
        self.check()
        self.assert_refused("MaxUnpool", [x, indices + 100], "out of range", **window)
        self.assert_refused("MaxUnpool", [x, indices, [2, 3, 4, 4]], "at least [2, 3, 5, 4]", **window)


class Algebra(OperatorTest):
    def test_det(self):
        needs_pivots = floats([[[0, 1, 0], [0, 0, 2], [3, 0, 0]], [[1e-20, 1, 1], [1, 1, 2], [1, 3, 1]]])
        singular = floats([[0, 1, 2], [0, 3, 4], [0, 5, 6]])
        empty = np.zeros((2, 0, 0), np.float32)
        for x in (
            self.normal(2, 3, 5, 5),
            self.normal(40, 40, dtype=np.float64),
            needs_pivots,
            singular,
            empty,
        ):
            for names in [], ["a", "b", "c", "d"][: x.ndim]:
                self.expect("Det", [x], [np.linalg.det(x)], symbolic={0: names})
        self.check()
        self.assert_refused("Det", [self.normal(2, 3)], "number of columns")


class Signals(OperatorTest):
    def test_dft_of_short_composite_and_prime_lengths(self):
        for length in 1, 7, 400, 257, 2 * 263:
            z = self.normal(2, length, dtype=np.float64) + 1j * self.normal(2, length)
            real = z.real[..., None]
            self.expect(
                "DFT", [real], [pairs(np.fft.rfft(z.real))], onesided=1, symbolic={0: ["n", "length"]}
            )
            self.expect("DFT", [pairs(z)], [pairs(np.fft.ifft(z))], inverse=1)
        self.check(atol=1e-10)

    def test_dft_cuts_and_pads_any_axis(self):
        x = self.normal(6, 3, 2, 2)
        z = x[..., 0].astype(np.float64) + 1j * x[..., 1]
        for length in 4, 9, 14:
            self.expect("DFT", [x, length, 0], [floats(pairs(np.fft.fft(z, length, 0)))])
            signal = floats(np.fft.irfft(z, length, 0))[..., None]
            self.expect("DFT", [x, length], [signal], opset=17, axis=-4, inverse=1, onesided=1)
        self.check()
        self.assert_refused("DFT", [x, 0], "must be positive")
        self.assert_refused("DFT", [x, None, -1], "cannot be transformed")

    def test_a_long_dft_needs_no_matrix_of_its_size(self):
        x = self.normal(1, 160_000, dtype=np.float64)
        (y,) = self.results("DFT", [x[..., None]])
        np.testing.assert_allclose(y, pairs(np.fft.fft(x)), atol=1e-9)

    def test_mel_weight_matrix(self):
        for settings in (80, 400, 16000, 0, 8000), (5, 63, 22050, 120, 7600):
            self.expect("MelWeightMatrix", [*settings[:3], *floats(settings[3:])])
        self.check()


class Text(OperatorTest):
    def test_tf_idf_vectorizer(self):
        x = self.random.integers(-1, 4, (3, 30))
        grams = [[3], [-1], [0, 1], [1, 1], [2, 0], [7, 7], [0, 1, 2], [3, 3, 0]]
        places, weights = [1, 0, 9, 2, 3, 4, 6, 5], [0.5, 1, 1.5, 2, 2.5, 3, 3.5, 4.0]
        pool = {
            "pool_int64s": [*itertools.chain(*grams)],
            "ngram_counts": [0, 2, 10],
            "ngram_indexes": places,
        }
        for mode, shortest, longest, skips in ("TF", 1, 3, 2), ("IDF", 2, 2, 0), ("TFIDF", 2, 3, 50):
            y = np.zeros((3, 10), np.float32)
            for (r, row), (i, gram) in itertools.product(enumerate(x.tolist()), enumerate(grams)):
                gaps = range(1, skips + 2 if len(gram) > 1 else 2) if shortest <= len(gram) <= longest else []
                count = sum(row[start::gap][: len(gram)] == gram for gap in gaps for start in range(len(row)))
                y[r, places[i]] = (count > 0 if mode == "IDF" else count) * (
                    1 if mode == "TF" else weights[i]
                )
            lengths = {"min_gram_length": shortest, "max_gram_length": longest, "max_skip_count": skips}
            settings = pool | lengths | {"mode": mode, "weights": weights}
            self.expect("TfIdfVectorizer", [x], [y], symbolic={0: ["rows", "tokens"]}, **settings)
            self.expect("TfIdfVectorizer", [np.int32(x[0])], [y[0]], **settings)
        self.expect("TfIdfVectorizer", [x[:, :0]], [y * 0], **settings)
        self.check()
        self.assert_refused("TfIdfVectorizer", [x], "ngram_counts", **settings | {"ngram_counts": [0, 99]})
