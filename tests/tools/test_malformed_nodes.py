"""A node that is malformed, or that asks for far more than its model's size, is refused with its cause."""

import onnx.parser

from command_test import CommandTest

INPUTS = """float scalar, float[4] row, float[2, 4] matrix, float[2, 3, 4] cube, float[1, 4, 6, 6] image,
    float[4, 4, 3, 3] filter, int64[1, 4, 6, 6] places, int64[2] labels, float[1, 4] box, int64[1] first"""
CONSTANTS = f"""float[1, 1, 1] one = {{1}}, int64[1] minus = {{-2}}, int64[2] pair = {{6, -2}},
    int64[4] sizes = {{1, 4, -2, 6}}, int32 length = {{1}}, float[2] off_on = {{0, 1}},
    int64[1] many = {{{2**26}}}, int64[1] vast = {{{2**40}}}, double[1] growth = {{{2**30 + 2**-12}}}"""
# Each describes 67 million elements or more.
EXPANDED = """ones = ConstantOfShape <value = int64[1] {1}> (many)
    zeros = ConstantOfShape (many)
    long = ConstantOfShape (vast)"""
WIDE_WINDOW = f"strides = [1], dilations = [1], low = [{2**29}], high = [{2**29}], window = [{2**30 + 1}]"

WRONG_OPERANDS = {
    "AffineGrid (matrix, sizes)": "input 0 is f32[2, 4], but must have 3 axes",
    "Col2Im (matrix, pair, pair)": "input 0 is f32[2, 4], but must have 3 axes",
    "Conv (image)": "input 1 is missing",
    "Conv (image, row)": "f32[4] has too few axes",
    "Det (row)": "not a matrix",
    "Gather (scalar, labels)": "axis 0 is out of range for rank 0",
    "Gemm (cube, matrix)": "input 0 is f32[2, 3, 4], but must have 2 axes",
    "LSTM (matrix, cube, cube)": "input 0 is f32[2, 4], but must have 3 axes",
    "NegativeLogLikelihoodLoss (row, labels)": "f32[4] has too few axes",
    "NegativeLogLikelihoodLoss (matrix, labels, matrix)": "input 2 is f32[2, 4], but must have 1 axis",
    "NonMaxSuppression (cube, matrix)": "input 1 is f32[2, 4], but must have 3 axes",
    "Sum ()": "input 0 is missing",
    "com.microsoft.MultiHeadAttention <num_heads = 2> (cube, cube, cube, , , , row, row, length)": (
        "f32[4] has too few axes"
    ),
}
WRONG_ATTRIBUTES = {
    "Conv <group = 0> (image, filter)": "'group' must be positive",
    "Conv <strides = [1, 0]> (image, filter)": "'strides' is [1, 0], but needs 2 entries of at least 1",
    "Conv <pads = [1]> (image, filter)": "'pads' is [1], but needs 4 entries",
    "ConvTranspose <output_padding = [-1, 0]> (image, filter)": "'output_padding' is [-1, 0]",
    "DepthToSpace <blocksize = 0> (image)": "'blocksize' must be positive",
    'Einsum <equation = "ij,jk"> (matrix)': "does not describe 1 inputs",
    "GatherND <batch_dims = -1> (matrix, labels)": "-1 batch axes",
    "GlobalLpPool <p = 0> (image)": "'p' must be positive",
    "MaxPool (image)": "'kernel_shape' is missing",
    "MaxPool <kernel_shape = [2]> (image)": "'kernel_shape' is [2], but needs 2 entries",
    "MaxUnpool <kernel_shape = [-1, -1]> (image, places)": "'kernel_shape' is [-1, -1]",
    "Transpose <perm = [0, 0]> (matrix)": "axis 0 is listed twice",
}
NEGATIVE_SIZES = [
    "CenterCropPad (matrix, pair)",
    "Col2Im (cube, pair, pair)",
    "ConstantOfShape (minus)",
    "ConvTranspose <output_shape = [8, -2]> (image, filter)",
    "Expand (scalar, pair)",
    "HannWindow (minus)",
    "OneHot (labels, minus, off_on)",
    "Resize (image, , , sizes)",
    "SplitToSequence (row, pair)",
    "Tile (matrix, pair)",
    "TopK (row, minus)",
]
OVERFLOWING = {
    f"Conv <dilations = [1, {2**63 - 1}]> (image, filter)": "an entry of 'dilations' above",
    f"LRN <size = {2**63 - 1}> (image)": "'size' above",
    f"Multinomial <sample_size = {2**62}> (matrix)": "'sample_size' above",
    f"RoiAlign <sampling_ratio = {2**62}> (image, box, first)": "'sampling_ratio' above",
    f"SpaceToDepth <blocksize = {2**32}> (image)": "'blocksize' above",
    f"com.microsoft.MultiHeadAttention <num_heads = {2**62}> (cube, cube, cube)": "'num_heads' above",
    "Resize (long, , growth)": "which is too many",
}
LONG_LISTS = [
    "ConstantOfShape (ones)",
    "Pad (row, ones)",
    "ReduceSum (row, ones)",
    "Reshape (row, ones)",
    "Resize (row, , zeros)",
    "Slice (row, ones, ones)",
    "Split (row, ones)",
    "Unsqueeze (row, ones)",
]
VAST_WINDOWS = [
    f"AveragePool <kernel_shape = [{2**30 + 1}], pads = [{2**29}, {2**29}]> (one)",
    f"LRN <size = {2**30}> (one)",
    f"MaxPool <kernel_shape = [{2**30 + 1}], pads = [{2**29}, {2**29}]> (one)",
    f"ai.backplane.max_pool <{WIDE_WINDOW}> (one)",
]


def model_of(graph):
    opsets = '["" : 21, "com.microsoft" : 1, "ai.backplane" : 1]'
    return onnx.parser.parse_model(f"<ir_version: 10, opset_import: {opsets}> {graph}")


def model_around(call):
    return model_of(f"g ({INPUTS}) => (y) <{CONSTANTS}> {{ {EXPANDED} [subject] y = {call} }}")


class MalformedNodes(CommandTest):
    def assert_refused(self, causes):
        for call, cause in causes.items():
            with self.subTest(call[:100]):
                words = ["explain", self.model(model_around(call)), "--device", "reference"]
                self.assert_error(words, "'subject'", cause)

    def test_operands_that_are_missing_or_of_the_wrong_rank(self):
        self.assert_refused(WRONG_OPERANDS)

    def test_attributes_that_are_missing_or_out_of_range(self):
        self.assert_refused(WRONG_ATTRIBUTES)

    def test_negative_sizes(self):
        self.assert_refused(dict.fromkeys(NEGATIVE_SIZES, "a size is -2, but must be at least 0"))

    def test_numbers_that_would_overflow(self):
        self.assert_refused(OVERFLOWING)

    def test_lists_that_no_shape_could_need(self):
        self.assert_refused(dict.fromkeys(LONG_LISTS, f"cannot have {2**26} entries"))

    def test_windows_that_are_nearly_all_padding(self):
        self.assert_refused(dict.fromkeys(VAST_WINDOWS, "far larger than what it slides over"))

    def test_a_setting_of_many_elements(self):
        self.assert_refused({"Dropout (row, scalar, zeros)": "a single value is needed"})

    def test_n_grams_of_great_length(self):
        call = f"""TfIdfVectorizer <min_gram_length = 1, max_gram_length = 1000, max_skip_count = 0,
            mode = "TF", pool_int64s = [7], ngram_indexes = [0], ngram_counts = {[0] + [1] * 999}> (labels)"""
        self.assert_refused({call: "an n-gram of more than 64 tokens"})


class DemandingNodes(CommandTest):
    """These are valid, and are imported in a time that follows from their size."""

    def operators_in(self, graph):
        report = self.report("explain", self.model(model_of(graph)), "--device", "reference")
        return {node["op"] for node in report["nodes"]}

    def test_a_condition_with_very_many_paths_to_its_input(self):
        chain = " ".join(f"c{i + 1} = Xor (c{i}, c{i})" for i in range(100))
        branches = "then_branch = a () => (p) { p = Neg (x) }, else_branch = b () => (q) { q = Abs (x) }"
        graph = f"g (bool c0, float[2] x) => (y) {{ {chain} y = If <{branches}> (c100) }}"
        self.assertIn("If", self.operators_in(graph))

    def test_a_resize_to_a_great_length(self):
        graph = (
            f'g (float[2] x) => (y) <int64[1] n = {{{2**27}}}> {{ y = Resize <mode = "cubic"> (x, , , n) }}'
        )
        self.assertIn("Resize", self.operators_in(graph))

    def test_a_split_into_more_parts_than_a_shape_has_axes(self):
        parts = ", ".join(f"y{i}" for i in range(300))
        sizes = f"int64[300] sizes = {{{', '.join('1' * 300)}}}"
        graph = f"g (float[300] x) => (y299) <{sizes}> {{ {parts} = Split (x, sizes) }}"
        self.assertIn("Split", self.operators_in(graph))
