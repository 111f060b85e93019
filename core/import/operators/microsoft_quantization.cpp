#include "import/lowering/conversions.hpp"
#include "import/operators/pooling.hpp"
#include "import/operators/quantization.hpp"

namespace backplane::core::lowering {
namespace {

Tensor plus_bias(NodeContext& node, std::size_t index, Tensor x) {
    const std::optional<Tensor> bias = node.optional_input(index);
    return bias ? x + broadcast(cast(*bias, x.element()), x.shape()) : x;
}

// Weights that are quantised in blocks.

std::int64_t bits_of(NodeContext& node) {
    const std::int64_t bits = node.integer("bits", 4);
    expect(bits == 2 || bits == 4 || bits == 8, "attribute 'bits' is ", bits, ", not 2, 4 or 8");
    return bits;
}

/// The zero point of unsigned numbers where none is given.
double middle_of(std::int64_t bits) {
    return 1 << (bits - 1);
}

/// Rows that each start at a byte, and hold `count` numbers.
Tensor unpacked_rows(Tensor bytes, const Dim& rows, std::int64_t bits, const Dim& count) {
    return unpacked(reshape(bytes, {rows, ceil_div(count * bits, 8)}), bits, count);
}

/// It always computes in f32 or better, which is all that `accuracy_level` can ask for.
Tensors matmul_n_bits(NodeContext& node) {
    node.ignore({"accuracy_level"});
    if (node.flag("weight_prepacked")) refuse("a weight that is packed for a particular device");
    const std::int64_t depth = node.positive("K");
    const std::int64_t columns = node.positive("N");
    const std::int64_t block = node.positive("block_size");
    const std::int64_t bits = bits_of(node);
    const Dim blocks = ceil_div(Dim(depth), block);
    const Tensor x = widened(node.input(0));
    const std::optional<Tensor> groups = node.optional_input(4);

    const auto for_each_weight = [&](Tensor parameter) {
        parameter = reshape(cast(parameter, x.element()), {columns, blocks});
        if (!groups) return repeated_in_blocks(node, parameter, 1, depth, block);
        expect(groups->rank() == 1, "the group indices are ", groups->type(), ", not a vector");
        return take(parameter, 1, slice_axis(node.indices(4), 0, 0, depth), Indices::unchecked);
    };
    Tensor zero_point = scalar_like(x, middle_of(bits));
    if (const std::optional<Tensor> given = node.optional_input(3)) {
        const bool is_packed = !is_floating(given->element());
        zero_point = for_each_weight(is_packed ? unpacked_rows(*given, columns, bits, blocks) : *given);
    }
    const Tensor steps = slice_axis(unpacked_rows(node.input(1), columns, bits, blocks * block), 1, 0, depth);
    const Tensor weights = (cast(steps, x.element()) - zero_point) * for_each_weight(node.input(2));
    return {cast(plus_bias(node, 5, matrix_product(x, transpose(weights, {1, 0}))), node.input(0).element())};
}

/// The numbers that the codes of the bitsandbytes library stand for: FP4, and NF4.
constexpr std::array<std::array<float, 16>, 2> bnb4_numbers{{
    {0, 1.0F / 192, 2.0F / 3, 1, 1.0F / 3, 0.5, 1.0F / 6, 0.25, -0.0F, -1.0F / 192, -2.0F / 3, -1, -1.0F / 3,
     -0.5, -1.0F / 6, -0.25},
    {-1, -0.6961928F, -0.52507305F, -0.3949175F, -0.28444138F, -0.18477343F, -0.091050036F, 0, 0.0795803F,
     0.1609302F, 0.2461123F, 0.33791524F, 0.44070983F, 0.562617F, 0.72295684F, 1},
}};

Tensors matmul_bnb4(NodeContext& node) {
    node.ignore({"training_mode"});
    const std::int64_t kind = node.integer("quant_type");
    expect(kind == 0 || kind == 1, "attribute 'quant_type' is ", kind, ", not 0 or 1");
    const Shape shape{node.positive("N"), node.positive("K")};
    const Dim count = product(shape);
    const Tensor x = widened(node.input(0));

    // Here the first of a pair is in the high bits.
    const Dim size = ceil_div(count, 2);
    const Tensor pairs = flip(unpacked_rows(node.input(1), size, 4, 2), 1);
    const Tensor codes = cast(slice_axis(reshape(pairs, {size * 2}), 0, 0, count), x.element());
    // Unlike a gather from a table, this fuses with the unpacking.
    Tensor numbers = codes;
    for (std::uint8_t code = 0; const float number : bnb4_numbers.at(kind))
        numbers = select(equal(codes, code++), number, numbers);
    const Dim block = min(count, node.positive("block_size"));
    const Dim blocks = ceil_div(count, block);
    const Tensor scales = broadcast(reshape(cast(node.input(2), x.element()), {blocks, 1}), {blocks, block});
    const Tensor weights =
        reshape(numbers * slice_axis(reshape(scales, {blocks * block}), 0, 0, count), shape);
    const Tensor product =
        matrix_product(x, node.flag("transB", true) ? transpose(weights, {1, 0}) : weights);
    return {cast(product, node.input(0).element())};
}

/// Only what is gathered is dequantised. An index that is out of range gives zeros.
Tensors gather_block_quantized(NodeContext& node) {
    Tensor data = node.input(0);
    const Tensor scales = node.input(2);
    std::optional<Tensor> zero_points = node.optional_input(3);
    const std::size_t gathered_axis = resolve_axis(node.integer("gather_axis", 0), data.rank());
    const std::size_t blocked_axis = resolve_axis(node.integer("quantize_axis", 1), data.rank());
    const std::int64_t bits = bits_of(node);
    const bool is_packed = data.element() == DataType::u8;
    expect(scales.rank() == data.rank(), "the scales are ", scales.type(), ", but the data are ",
           data.type());
    if (is_packed) {
        const std::size_t last = data.rank() - 1;
        data = unpacked(data, bits, data.dim(last) * (8 / bits));
        if (zero_points) zero_points = unpacked(*zero_points, bits, scales.dim(last));
    }
    const Dim extent = data.dim(blocked_axis);
    const std::int64_t block = node.integer("block_size", 128) == 0 ? std::max<std::int64_t>(fixed(extent), 1)
                                                                    : node.positive("block_size", 128);

    const Tensor given = node.indices(1);
    const Tensor size = scalar_like(given, data.dim(gathered_axis));
    const Tensor is_inside = (given >= -size) & (given < size);
    const Tensor indices = select(is_inside, given, 0);
    const DataType wide = widened(scales).element();
    const auto gathered = [&](Tensor x) {
        return cast(take(broadcast(x, data.shape()), gathered_axis, indices, Indices::unchecked), wide);
    };
    const auto parameter = [&](Tensor x) {
        return gathered(repeated_in_blocks(node, x, blocked_axis, extent, block));
    };
    const Tensor zero_point =
        zero_points ? parameter(*zero_points) : node.scalar(wide, is_packed ? middle_of(bits) : 0);
    const Tensor values = (gathered(data) - zero_point) * parameter(scales);
    return {cast(select(placed(is_inside, gathered_axis, values.rank()), values, 0), scales.element())};
}

// Products of integers with a float result.

struct Factor {
    Tensor steps;
    Tensor scale;
    std::optional<Tensor> zero_point;
};

Tensor scaled_product(const Factor& left, const Factor& right, std::optional<Tensor> addend = {}) {
    Tensor sums = matrix_product(centered(left.steps, left.zero_point, Per::row),
                                 centered(right.steps, right.zero_point, Per::column));
    if (addend) sums = sums + broadcast(*addend, sums.shape());
    const Tensor scale = parameter_of(left.steps, widened(left.scale), Per::row) *
                         parameter_of(right.steps, widened(right.scale), Per::column);
    return cast(sums, scale.element()) * broadcast(scale, sums.shape());
}

Tensors matmul_integer_to_float(NodeContext& node) {
    const Tensor product = scaled_product({node.input(0), node.input(2), node.optional_input(4)},
                                          {node.input(1), node.input(3), node.optional_input(5)});
    return {cast(plus_bias(node, 6, product), node.input(2).element())};
}

Tensors dynamic_quantize_matmul(NodeContext& node) {
    const auto [steps, scale, zero_point] = dynamically_quantized(node.input(0));
    const Factor weights{node.input(1), node.input(2), node.optional_input(3)};
    return {plus_bias(node, 4, scaled_product({steps, scale, zero_point}, weights))};
}

// The QLinear operators: a float operator between dequantising and quantising.

/// Input `index`, whose scale and zero point follow it.
Tensor real_input(NodeContext& node, std::size_t index) {
    const Tensor scale = as_scalar(node.input(index + 1));
    const Tensor steps = cast(node.input(index), scale.element());
    const std::optional<Tensor> zero_point = node.optional_input(index + 2);
    return (zero_point ? steps - cast(as_scalar(*zero_point), scale.element()) : steps) * scale;
}

/// Input `index` is the scale, and the next the zero point. Without that, the type is the first input's.
Tensors quantized_output(NodeContext& node, std::size_t index, Tensor x) {
    const std::optional<Tensor> given = node.optional_input(index + 1);
    const Tensor zero_point = given ? as_scalar(*given) : scalar_like(node.input(0), 0.0);
    return {quantized(x / as_scalar(node.input(index)), zero_point)};
}

template <Tensor (*compute)(NodeContext& node, Tensor x)>
Tensors linear_unary(NodeContext& node) {
    return quantized_output(node, 3, compute(node, real_input(node, 0)));
}

template <Op op>
Tensors linear_binary(NodeContext& node) {
    return quantized_output(node, 6, binary(op, real_input(node, 0), real_input(node, 3)));
}

Tensors linear_where(NodeContext& node) {
    return quantized_output(node, 7, select(node.input(0), real_input(node, 1), real_input(node, 4)));
}

Tensors linear_concat(NodeContext& node) {
    Tensors parts{real_input(node, 2)};
    for (std::size_t index = 5; node.optional_input(index); index += 3)
        parts.push_back(real_input(node, index));
    return quantized_output(node, 0, concat(parts, node.axis(parts.front())));
}

Tensors linear_gemm(NodeContext& node) {
    const auto factor = [&](std::size_t index, std::string_view transposed) {
        const Tensor x = node.input_of_rank(index, 2);
        return Factor{node.flag(transposed) ? transpose(x, {1, 0}) : x, node.input(index + 1),
                      node.optional_input(index + 2)};
    };
    const Tensor result = scaled_product(factor(0, "transA"), factor(3, "transB"), node.optional_input(6)) *
                          node.real("alpha", 1);
    return node.optional_input(7) ? quantized_output(node, 7, result) : Tensors{result};
}

Tensor logistic(NodeContext&, Tensor x) {
    return sigmoid(x);
}

Tensor leaky_relu(NodeContext& node, Tensor x) {
    return select(x < 0, x * node.real("alpha", 0.01), x);
}

/// Before opset 13, Softmax took all the axes from `axis` on as one.
Tensor softmax(NodeContext& node, Tensor x) {
    const std::size_t axis = node.axis(x, -1);
    const Tensor rows =
        node.integer("opset") < 13 ? reshape(x, joined({x.dims(0, axis), {product(x.dims(axis))}})) : x;
    return reshape(apply(Op::softmax, {rows}, {{"axis", static_cast<std::int64_t>(axis)}}), x.shape());
}

Tensor global_average(NodeContext&, Tensor x) {
    return mean(x, axes_between(2, x.rank()));
}

template <Tensor (*pool)(NodeContext& node, Tensor x)>
Tensor in_either_layout(NodeContext& node, Tensor x) {
    expect(x.rank() >= 3, "the input is ", x.type(), ", which has no axis to pool");
    if (!node.flag("channels_last")) return pool(node, x);
    Axes channels_first = axes_between(0, x.rank());
    Axes channels_last = channels_first;
    std::rotate(channels_first.begin() + 1, channels_first.end() - 1, channels_first.end());
    std::rotate(channels_last.begin() + 1, channels_last.begin() + 2, channels_last.end());
    return transpose(pool(node, transpose(x, channels_first)), channels_last);
}

}  // namespace

Family microsoft_quantization_operators() {
    Family family{
        {"DequantizeLinear", dequantize_linear},
        {"DynamicQuantizeMatMul", dynamic_quantize_matmul},
        {"GatherBlockQuantized", gather_block_quantized},
        {"MatMulBnb4", matmul_bnb4},
        {"MatMulIntegerToFloat", matmul_integer_to_float},
        {"MatMulNBits", matmul_n_bits},
        {"QGemm", linear_gemm},
        {"QLinearAdd", linear_binary<Op::add>},
        {"QLinearAveragePool", linear_unary<in_either_layout<pooled_average>>},
        {"QLinearConcat", linear_concat},
        {"QLinearGlobalAveragePool", linear_unary<in_either_layout<global_average>>},
        {"QLinearLeakyRelu", linear_unary<leaky_relu>},
        {"QLinearMul", linear_binary<Op::mul>},
        {"QLinearSigmoid", linear_unary<logistic>},
        {"QLinearSoftmax", linear_unary<softmax>},
        {"QLinearWhere", linear_where},
        {"QuantizeLinear", quantize_linear},
    };
    for (Operator& entry : family) entry.domain = microsoft_domain;
    return family;
}

}  // namespace backplane::core::lowering
