#include "codegen/cpu/direct_convolution.hpp"

#include <numeric>

#include "codegen/cpu/narrow_products.hpp"
#include "codegen/value_facts.hpp"

namespace backplane::codegen::cpu {
namespace {

/// Each element holds `terms` channels, and the image has `border` around it.
ValueId convolve_words(ProductBuilder& build, const Node& node, ValueId image, ValueId weights,
                       std::int64_t terms, ValueId border) {
    const Shape filter = build.shape(weights);
    const std::size_t rank = filter.size();
    const std::int64_t groups = node.integer("groups");
    const ValueId windows = windows_of(build, node, image, border, filter);
    // [groups, outputs, channels, taps...] becomes [groups, taps..., channels, outputs].
    weights =
        build.reshape(weights, joined({groups, floor_div(filter[0], groups)}, std::span(filter).subspan(1)));
    weights = build.transpose(weights, moving_axis(rank + 1, 2, rank));
    weights = build.transpose(weights, moving_axis(rank + 1, 1, rank));

    return as_image(build, node, build.contract(windows, weights, {1, terms}));
}

/// The sum of (x - a) w is that of x w, with a as the border, less a times that of w.
std::optional<ValueId> convolve_bytes(ProductBuilder& build, const Node& node, ValueId image,
                                      ValueId filter) {
    const auto bytes = as_bytes(build, build.machine().byte_products, image, 1, filter, 1);
    if (!bytes || bytes->right.zero_point) return std::nullopt;
    ValueId zero_point = bytes->left.zero_point ? *bytes->left.zero_point : build.scalar(DataType::i32, 0);
    const bool is_one_byte =
        build.type(zero_point).element_count() == 1 &&
        left_bytes(build.machine().byte_products.value()).contains(range_of(build, zero_point));
    if (!is_one_byte) return std::nullopt;
    zero_point = build.reshape(zero_point, {});
    const ValueId border =
        build.with_number(Op::mul, build.with_number(Op::bit_and, zero_point, 255), 0x0101'0101);
    const ValueId quads = fold_terms(build, bytes->left.bytes, 1, 4);
    const ValueId sums = convolve_words(build, node, quads, fold_terms(build, filter, 1, 4), 4, border);
    if (!bytes->left.zero_point) return sums;
    const ValueId totals = build.reduce(filter, inner_axes(build.rank(filter)), Combiner::add);
    return build.sub(sums, build.mul(zero_point, per_channel(build, node, totals)));
}

}  // namespace

ValueId convolve_directly(ProductBuilder& build, const Node& node, ValueId image, ValueId filter) {
    const ValueId zero = build.scalar(build.element(image), 0);
    if (node.integer("groups") != 1 || !can_pair(build, image, 1) || !can_pair(build, filter, 1))
        return convolve_words(build, node, image, filter, 1, zero);
    if (const std::optional<ValueId> sums = convolve_bytes(build, node, image, filter)) return *sums;
    const ValueId pairs = fold_terms(build, image, 1, 2);
    return convolve_words(build, node, pairs, fold_terms(build, filter, 1, 2), 2, zero);
}

Integers inner_axes(std::size_t rank) {
    Integers axes(rank - 1);
    std::iota(axes.begin(), axes.end(), 1);
    return axes;
}

}  // namespace backplane::codegen::cpu
