#include "import/operators/fourier.hpp"

#include <bit>
#include <numbers>

// The functions here transform `[rows, samples, 1 or 2]`.

namespace backplane::core::lowering {
namespace {

/// Up to here, one matrix product is the transform. The size of its matrix is the square of this.
constexpr std::int64_t longest_direct = 256;
/// In f32 the rounding of long sums would show, so a length is factored for as long as that pays.
constexpr std::int64_t longest_unfactored_f32 = 8;
/// Keeps the squares of positions inside i64.
constexpr std::int64_t longest = std::int64_t{1} << 30;

Tensor part(Tensor x, std::int64_t which) {
    return slice_axis(x, x.rank() - 1, which, 1);
}

bool is_real(Tensor x) {
    return x.dim(x.rank() - 1) == 1;
}

Tensor complex_product(Tensor x, Tensor y) {
    if (is_real(x)) return x * y;
    const Tensor real = (part(x, 0) * part(y, 0)) - (part(x, 1) * part(y, 1));
    return concat({real, (part(x, 0) * part(y, 1)) + (part(x, 1) * part(y, 0))}, real.rank() - 1);
}

/// `exp(-2 pi i steps / period)`, for i64 `steps` whose last axis has one element.
Tensor rotation(Tensor steps, const Dim& period, DataType type) {
    const Tensor within = cast(binary(Op::rem, steps, scalar_like(steps, period)), DataType::f64);
    const Tensor angle = within * (-2 * std::numbers::pi) / scalar_like(within, period);
    return cast(concat({apply(Op::cos, {angle}), apply(Op::sin, {angle})}, angle.rank() - 1), type);
}

Tensor by_matrix(NodeContext& node, Tensor x, const Dim& frequencies) {
    const Dim samples = x.dim(1);
    const Tensor of_real = rotation(placed(node.iota(samples), 0, 4) * placed(node.iota(frequencies), 2, 4),
                                    samples, x.element());
    // [sample, its part, frequency, its part]
    const Tensor basis =
        is_real(x) ? of_real : concat({of_real, concat({-part(of_real, 1), part(of_real, 0)}, 3)}, 1);
    const Dim depth = samples * x.dim(2);
    const Tensor sums =
        apply(Op::dot, {reshape(x, {x.dim(0), depth}), reshape(basis, {depth, frequencies * 2})});
    return reshape(sums, {x.dim(0), frequencies, 2});
}

Tensor whole_transform(NodeContext& node, Tensor x) {
    return fourier_transform(node, x, x.dim(x.rank() - 2));
}

/// Cooley and Tukey: the samples form a table, which is transformed along each of its axes.
Tensor by_factors(NodeContext& node, Tensor x, const Dim& first, const Dim& second) {
    const auto turned = [](Tensor table) { return transpose(table, {0, 2, 1, 3}); };
    const Tensor half_done = whole_transform(node, turned(reshape(x, {x.dim(0), first, second, x.dim(2)})));
    const Tensor twiddles =
        rotation(positions(half_done, 1) * positions(half_done, 2), x.dim(1), x.element());
    const Tensor done = whole_transform(node, turned(complex_product(half_done, twiddles)));
    return reshape(turned(done), {x.dim(0), x.dim(1), 2});
}

/// Bluestein: for a prime length, a convolution with a chirp, which is computed at a length that has factors.
Tensor by_chirp(NodeContext& node, Tensor x, std::int64_t samples) {
    const auto padded = static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(2 * samples)));
    const Tensor position = placed(node.iota(padded), 1, 3);
    const Tensor distance = minimum(position, scalar_like(position, Dim(padded)) - position);
    const Tensor circular = rotation(distance * distance, 2 * samples, x.element());
    const Tensor chirp = slice_axis(circular, 1, 0, samples);
    const Tensor signal = pad(complex_product(x, chirp), 0, {0, 0, 0}, {0, padded - samples, 0});
    const Tensor spectrum =
        complex_product(whole_transform(node, signal), whole_transform(node, conjugate(circular)));
    const Tensor convolved = conjugate(fourier_transform(node, conjugate(spectrum), samples));
    return complex_product(convolved / static_cast<double>(padded), chirp);
}

Tensor transform_rows(NodeContext& node, Tensor x, const Dim& frequencies) {
    if (!x.dim(1).is_constant()) {
        node.assume_at_most(x.dim(1), longest_direct);
        return by_matrix(node, x, frequencies);
    }
    const std::int64_t samples = x.dim(1).offset();
    if (samples > longest) refuse("a Fourier transform of ", samples, " samples");
    std::int64_t factor = 1;
    for (std::int64_t candidate = 2; candidate * candidate <= samples; ++candidate) {
        if (samples % candidate == 0) factor = candidate;
    }
    const bool prefers_factors = factor > 1 && x.element() == DataType::f32;
    if (samples <= (prefers_factors ? longest_unfactored_f32 : longest_direct))
        return by_matrix(node, x, frequencies);
    const Tensor all =
        factor > 1 ? by_factors(node, x, factor, samples / factor) : by_chirp(node, x, samples);
    return slice_axis(all, 1, 0, frequencies);
}

}  // namespace

Tensor fourier_transform(NodeContext& node, Tensor x, const Dim& frequencies) {
    const Shape outer = x.dims(0, x.rank() - 2);
    const Tensor rows = reshape(x, joined({{product(outer)}, x.dims(outer.size())}));
    return reshape(transform_rows(node, rows, frequencies), joined({outer, {frequencies, 2}}));
}

Tensor conjugate(Tensor x) {
    return is_real(x) ? x : select(positions(x, x.rank() - 1) > 0, -x, x);
}

}  // namespace backplane::core::lowering
