#include <fmt/format.h>
#include <fmt/ranges.h>

#include "codegen/halves.hpp"
#include "tpu/stablehlo/context.hpp"

namespace backplane::tpu::stablehlo {
namespace {

/// The first two operands as they are multiplied.
struct Factors {
    Factors(Context& context, const Call& call) : sums(call.result) {
        const DataType element = call.x().element;
        const bool is_mixed = element == DataType::f32 && context.style.multiplies_in_bf16;
        if (codegen::is_half(element)) sums.element = DataType::f32;
        if (is_integer(element) && size_of(element) < 4) sums.element = DataType::i32;
        const DataType factors = is_mixed || element == DataType::bf16 ? DataType::bf16 : sums.element;
        pair = {context.write.convert(call.operands[0], factors),
                context.write.convert(call.operands[1], factors)};
        // Unless it is told otherwise, a TPU rounds f32 to bf16.
        precision = fmt::format("precision_config = [#stablehlo<precision {0}>, #stablehlo<precision {0}>]",
                                factors == DataType::bf16 ? "DEFAULT" : "HIGHEST");
    }

    Type sums;
    Tensors pair;
    std::string precision;
};

}  // namespace

Tensor lower_dot(Context& context, const Call& call) {
    const Factors factors(context, call);
    const std::size_t batch_axes = call.operands[1].shape.size() - 2;
    const std::string axes = fmt::format(
        "dot_dimension_numbers = #stablehlo.dot<lhs_batching_dimensions = [{0}], rhs_batching_dimensions = "
        "[{0}], "
        "lhs_contracting_dimensions = [{1}], rhs_contracting_dimensions = [{2}]>, ",
        fmt::join(counting(batch_axes), ", "), call.x().shape.size() - 1, batch_axes);
    return context.write.convert(
        context.write.apply("dot_general", factors.pair, factors.sums, axes + factors.precision),
        call.result.element);
}

Tensor lower_convolution(Context& context, const Call& call) {
    Writer& write = context.write;
    const Factors factors(context, call);
    const std::size_t spatial_axes = call.x().shape.size() - 2;
    std::string spatial;
    for (const std::int64_t axis : counting(spatial_axes)) spatial += fmt::format(", {}", axis);
    const std::string attributes = fmt::format(
        "dimension_numbers = #stablehlo.conv<[b, f{0}]x[o, i{0}]->[b, f{0}]>, window_strides = {1}, "
        "rhs_dilation = {2}, "
        "{3}, feature_group_count = {4} : i64, batch_group_count = 1 : i64, {5}",
        spatial, array_of(call.node.integers("strides")), array_of(call.node.integers("dilations")),
        padding_attribute(0, call.sizes("low"), call.sizes("high")), call.node.integer("groups"),
        factors.precision);
    Tensor sums = write.apply("convolution", factors.pair, factors.sums, attributes);
    if (call.operands.size() > 2) {
        Integers per_channel(spatial_axes + 1, 1);
        per_channel.front() = sums.shape[1];
        const Tensor bias = write.reshape(write.convert(call.operands[2], sums.element), per_channel);
        sums = write.map("add", {sums, write.broadcast(bias, sums.shape)});
    }
    return write.convert(sums, call.result.element);
}

}  // namespace backplane::tpu::stablehlo
