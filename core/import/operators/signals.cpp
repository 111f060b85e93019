#include <numbers>

#include "import/operators/operators.hpp"

namespace backplane::core::lowering {
namespace {

constexpr double full_turn = 2 * std::numbers::pi;

Tensor counting(NodeContext& node, const Dim& count) {
    return cast(node.iota(count), DataType::f64);
}

/// `weights[0] - weights[1] * cos(angle) + weights[2] * cos(2 * angle)`.
Tensors cosine_window(NodeContext& node, const std::array<double, 3>& weights) {
    const Dim size = dim_in(node.input(0));
    const Tensor position = counting(node, size);
    const Tensor angle =
        position * full_turn / scalar_like(position, node.flag("periodic", true) ? size : size - 1);
    const Tensor window =
        weights[0] - (weights[1] * apply(Op::cos, {angle})) + (weights[2] * apply(Op::cos, {angle * 2}));
    return {cast(window, node.element_type("output_datatype", DataType::f32))};
}

/// Transforms `[..., samples, 1 or 2]` by a product with the Fourier basis, in f64.
Tensor fourier(NodeContext& node, Tensor x, bool onesided) {
    const std::size_t last = x.rank() - 1;
    const std::int64_t parts = fixed(x.dim(last));
    expect(parts == 1 || parts == 2, "the last axis of ", x.type(), " must have 1 or 2 elements");
    const Dim samples = x.dim(last - 1);
    const Dim frequencies = onesided ? floor_div(samples, 2) + 1 : samples;

    const Tensor time = placed(counting(node, samples), 0, 4);
    const Tensor length = scalar_like(time, samples);
    const Tensor angle =
        binary(Op::rem, time * placed(counting(node, frequencies), 2, 4), length) * -full_turn / length;
    const Tensor cosine = apply(Op::cos, {angle});
    const Tensor sine = apply(Op::sin, {angle});
    // [sample, its part, frequency, its part]
    const Tensor basis =
        slice_axis(concat({concat({cosine, sine}, 3), concat({-sine, cosine}, 3)}, 1), 1, 0, parts);
    const Shape outer = x.dims(0, last - 1);
    const Tensor rows = reshape(cast(x, DataType::f64), {product(outer), samples * parts});
    const Tensor sums = apply(Op::dot, {rows, reshape(basis, {samples * parts, frequencies * 2})});
    return cast(reshape(sums, joined({outer, {frequencies, 2}})), x.element());
}

Tensors short_time_dft(NodeContext& node) {
    const Tensor signal = node.input(0);
    expect(signal.rank() == 3, "the signal ", signal.type(), " must have 3 axes");
    const std::int64_t step = integer_in(node.input(1));
    expect(step > 0, "the step between frames must be positive");
    const std::optional<Tensor> window = node.optional_input(2);
    const std::optional<Tensor> given_length = node.optional_input(3);
    Dim length = window ? window->dim(0) : signal.dim(1);
    if (given_length) length = dim_in(*given_length);
    expect(!provably_less(length, 1), "the length of a frame must be positive");
    if (window) {
        expect(window->rank() == 1, "the window ", window->type(), " must have one axis");
        node.require_equal(window->dim(0), length, "the length of the window");
    }
    expect(!provably_less(signal.dim(1), length), "a frame of ", length, " is longer than ", signal.type());
    node.assume_at_most(length, signal.dim(1));

    const Tensor frame = placed(node.iota(floor_div(signal.dim(1) - length, step) + 1), 0, 2);
    Tensor frames =
        take(signal, 1, (frame * scalar_like(frame, Dim(step))) + node.iota(length), Indices::in_range);
    if (window) frames = frames * broadcast(placed(*window, 2, 4), frames.shape());
    return {fourier(node, frames, node.flag("onesided", true))};
}

}  // namespace

Family signal_operators() {
    return {
        {"BlackmanWindow", [](NodeContext& node) { return cosine_window(node, {0.42, 0.5, 0.08}); }},
        {"HammingWindow", [](NodeContext& node) { return cosine_window(node, {25.0 / 46, 21.0 / 46, 0}); }},
        {"HannWindow", [](NodeContext& node) { return cosine_window(node, {0.5, 0.5, 0}); }},
        {"STFT", short_time_dft},
    };
}

}  // namespace backplane::core::lowering
