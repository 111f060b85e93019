#include <numbers>

#include "import/operators/fourier.hpp"
#include "import/operators/operators.hpp"

namespace backplane::core::lowering {
namespace {

constexpr double full_turn = 2 * std::numbers::pi;

Tensor counting(NodeContext& node, const Dim& count) {
    return cast(node.iota(count), DataType::f64);
}

/// `weights[0] - weights[1] * cos(angle) + weights[2] * cos(2 * angle)`.
Tensors cosine_window(NodeContext& node, const std::array<double, 3>& weights) {
    const Dim size = size_in(node.input(0));
    const Tensor position = counting(node, size);
    const Tensor angle =
        position * full_turn / scalar_like(position, node.flag("periodic", true) ? size : size - 1);
    const Tensor window =
        weights[0] - (weights[1] * apply(Op::cos, {angle})) + (weights[2] * apply(Op::cos, {angle * 2}));
    return {cast(window, node.element_type("output_datatype", DataType::f32))};
}

/// A real signal is transformed in f64, so that the parts which its symmetry makes zero show no noise. A
/// complex one keeps its precision.
Tensor complex_numbers(Tensor x) {
    const std::int64_t parts = fixed(x.dim(x.rank() - 1));
    expect(parts == 1 || parts == 2, "the last axis of ", x.type(), " must have 1 or 2 elements");
    return parts == 1 ? cast(x, DataType::f64) : widened(x);
}

/// The frequencies that determine the spectrum of a real signal.
Dim one_side(const Dim& samples) {
    return floor_div(samples, 2) + 1;
}

/// Cuts `[..., samples, parts]` short, or adds zeros.
Tensor with_length(Tensor x, const Dim& length) {
    const std::size_t axis = x.rank() - 2;
    const Dim missing = max(length - x.dim(axis), 0);
    return slice_axis(pad(x, 0, Shape(x.rank(), 0), only_at(axis, missing, x.rank(), 0)), axis, 0, length);
}

Tensor inverse_transform(NodeContext& node, Tensor x, const Dim& length) {
    return conjugate(fourier_transform(node, conjugate(with_length(x, length)), length)) /
           scalar_like(x, length);
}

/// The real signal of one side of a spectrum. A frequency whose mirror image is missing counts twice.
Tensor real_inverse_transform(NodeContext& node, Tensor x, const Dim& length) {
    const Tensor side = with_length(x, one_side(length));
    const Tensor frequency = positions(side, x.rank() - 2);
    const Tensor mirrored = (frequency > 0) & (frequency * 2 < scalar_like(frequency, length));
    return slice_axis(inverse_transform(node, select(mirrored, side * 2, side), length), x.rank() - 1, 0, 1);
}

Tensors dft(NodeContext& node) {
    const Tensor given = node.input(0);
    expect(given.rank() >= 2, "the input is ", given.type(), ", not [..., samples, 1 or 2]");
    std::int64_t asked = node.opset() < 20 ? node.integer("axis", 1) : -2;
    if (node.opset() >= 20 && node.optional_input(2)) asked = integer_in(node.input(2));
    const std::size_t axis = resolve_axis(asked, given.rank());
    expect(axis + 1 < given.rank(),
           "the last axis holds the parts of complex numbers, and cannot be transformed");
    Axes swapped = axes_between(0, given.rank());
    std::swap(swapped[axis], swapped[given.rank() - 2]);
    const Tensor x = transpose(complex_numbers(given), swapped);

    const bool inverse = node.flag("inverse");
    const bool onesided = node.flag("onesided");
    Dim length = inverse && onesided ? (given.dim(axis) - 1) * 2 : given.dim(axis);
    if (node.optional_input(1)) length = dim_in(node.input(1));
    expect(!provably_less(length, 1), "the length of the transform is ", length, ", but must be positive");
    node.assume_at_most(1, length);
    const auto transformed = [&] {
        if (inverse)
            return onesided ? real_inverse_transform(node, x, length) : inverse_transform(node, x, length);
        return fourier_transform(node, with_length(x, length), onesided ? one_side(length) : length);
    };
    return {cast(transpose(transformed(), swapped), given.element())};
}

Tensors short_time_dft(NodeContext& node) {
    // PyTorch's exporter leaves out the last axis of a real signal, and ONNX Runtime accepts that.
    const Tensor signal = node.input(0).rank() == 2 ? placed(node.input(0), 0, 3) : node.input(0);
    expect(signal.rank() == 3, "the signal ", signal.type(), " must have 2 or 3 axes");
    const std::int64_t step = integer_in(node.input(1));
    expect(step > 0, "the step between frames must be positive");
    const auto window = node.optional_input(2) ? std::optional(node.input_of_rank(2, 1)) : std::nullopt;
    const std::optional<Tensor> given_length = node.optional_input(3);
    Dim length = window ? window->dim(0) : signal.dim(1);
    if (given_length) length = dim_in(*given_length);
    expect(!provably_less(length, 1), "the length of a frame must be positive");
    if (window) node.require_equal(window->dim(0), length, "the length of the window");
    expect(!provably_less(signal.dim(1), length), "a frame of ", length, " is longer than ", signal.type());
    node.assume_at_most(length, signal.dim(1));

    const Tensor frame = placed(node.iota(floor_div(signal.dim(1) - length, step) + 1), 0, 2);
    Tensor frames =
        take(signal, 1, (frame * scalar_like(frame, Dim(step))) + node.iota(length), Indices::in_range);
    if (window) frames = frames * broadcast(placed(*window, 2, 4), frames.shape());
    const Dim frequencies = node.flag("onesided", true) ? one_side(length) : length;
    return {cast(fourier_transform(node, complex_numbers(frames), frequencies), signal.element())};
}

/// Triangles between whole frequency bins, whose corners are evenly spaced on the mel scale.
Tensors mel_weight_matrix(NodeContext& node) {
    const Dim bands = dim_in(node.input(0));
    const Dim length = dim_in(node.input(1));
    expect(!provably_less(bands, 0) && !provably_less(length, 0),
           "the number of bands or the length is negative");
    const auto real = [&](std::size_t index) { return cast(as_scalar(node.input(index)), DataType::f64); };
    // The mel scale is this times a constant, which cancels.
    const auto pitch = [](Tensor hertz) { return log(1 + (hertz / 700)); };
    const Tensor lowest = pitch(real(3));
    const Tensor step = (pitch(real(4)) - lowest) / scalar_like(lowest, bands + 2);
    const Tensor hertz = (exp(lowest + (counting(node, bands + 2) * step)) - 1) * 700;
    const Tensor corners = floor(hertz * scalar_like(hertz, length + 1) / real(2));

    const Tensor bin = placed(counting(node, one_side(length)), 0, 2);
    const Tensor peak = slice_axis(corners, 0, 1, bands);
    const Tensor foot =
        select(bin < peak, slice_axis(corners, 0, 0, bands), slice_axis(corners, 0, 2, bands));
    const Tensor weights = select(equal(bin, peak), 1, maximum(1 - (abs(bin - peak) / abs(foot - peak)), 0));
    return {cast(weights, node.element_type("output_datatype", DataType::f32))};
}

}  // namespace

Family signal_operators() {
    return {
        {"BlackmanWindow", [](NodeContext& node) { return cosine_window(node, {0.42, 0.5, 0.08}); }},
        {"DFT", dft},
        {"HammingWindow", [](NodeContext& node) { return cosine_window(node, {25.0 / 46, 21.0 / 46, 0}); }},
        {"HannWindow", [](NodeContext& node) { return cosine_window(node, {0.5, 0.5, 0}); }},
        {"MelWeightMatrix", mel_weight_matrix},
        {"STFT", short_time_dft},
    };
}

}  // namespace backplane::core::lowering
