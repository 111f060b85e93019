#include "conformance/variants.hpp"

#include <backplane/graph/check.hpp>

#include "passes/elementwise.hpp"

namespace backplane::core::conformance {
namespace {

struct Row {
    Op op;
    Variants (*variants)(DataType);
};

constexpr auto rows = std::to_array<Row>({
    {Op::constant, constant_variants},
    {Op::iota, iota_variants},
    {Op::dim, dim_variants},
    {Op::reshape, reshape_variants},
    {Op::transpose, transpose_variants},
    {Op::broadcast, broadcast_variants},
    {Op::slice, slice_variants},
    {Op::pad, pad_variants},
    {Op::concat, concat_variants},
    {Op::gather, gather_variants},
    {Op::scatter, scatter_variants},
    {Op::reduce, reduce_variants},
    {Op::scan, scan_variants},
    {Op::sort, sort_variants},
    {Op::dot, dot_variants},
    {Op::softmax, softmax_variants},
    {Op::layer_norm, layer_norm_variants},
    {Op::convolution, convolution_variants},
    {Op::max_pool, max_pool_variants},
    {Op::average_pool, average_pool_variants},
    {Op::branch, branch_variants},
    {Op::loop, loop_variants},
});

static_assert(rows.size() + elementwise_composites.size() +
                      std::ranges::count(operations, OpClass::pointwise, &OpInfo::op_class) ==
                  operations.size(),
              "every operation has variants");

}  // namespace

Source input(Shape shape, Fill fill, std::optional<DataType> type) {
    return {Source::Kind::input, std::move(shape), fill, type};
}

Source constant(Shape shape, Fill fill, std::optional<DataType> type) {
    return {Source::Kind::constant, std::move(shape), fill, type};
}

Variants variants_of(Op op, DataType type) {
    if (!detail::is_accepted(info(op).accepts, type)) return {};
    return is_elementwise(op) ? elementwise_variants(op, type)
                              : std::ranges::find(rows, op, &Row::op)->variants(type);
}

Attributes sliding(std::size_t axes, std::int64_t stride, std::int64_t padding) {
    return {{"strides", Integers(axes, stride)},
            {"dilations", Integers(axes, 1)},
            {"low", Shape(axes, padding)},
            {"high", Shape(axes, padding)}};
}

Attributes with(Attributes base, const Attributes& changes) {
    for (const auto& [name, value] : changes) base.insert_or_assign(name, value);
    return base;
}

}  // namespace backplane::core::conformance
