#include <cmath>

#include "import/operators/operators.hpp"
#include "passes/folding_builder.hpp"

namespace backplane::core::lowering {
namespace {

template <typename T>
ConstantTensor tensor_of(const std::vector<T>& values, Shape shape) {
    return {TensorType{data_type_of<T>(), std::move(shape)}, copy_to_weight<T>(values)};
}

Tensors constant(NodeContext& node) {
    if (node.attribute("value_int"))
        return {node.constant(tensor_of(Integers{node.integer("value_int")}, {}))};
    if (node.attribute("value_float")) return {node.scalar(DataType::f32, node.real("value_float"))};
    if (node.attribute("value_ints")) {
        const Integers values = node.integers("value_ints");
        return {node.constant(tensor_of(values, {std::ssize(values)}))};
    }
    if (node.attribute("value_floats")) {
        const auto values = node.get<std::vector<double>>("value_floats");
        return {
            node.constant(tensor_of(std::vector<float>(values.begin(), values.end()), {std::ssize(values)}))};
    }
    if (node.attribute("value_string") || node.attribute("value_strings")) refuse("element type string");
    return {node.constant(node.get<ConstantTensor>("value"))};
}

Tensors constant_of_shape(NodeContext& node) {
    const Tensor value = node.constant(node.get<ConstantTensor>("value", tensor_of(std::vector{0.0F}, {})));
    return {broadcast(as_scalar(value), sizes_in(node.input(0)))};
}

/// The value of an i64, f32 or f64 scalar, if it is a whole number that depends on symbols at most. Exporters
/// convert a size to a float for a range of floats, so this looks through that.
std::optional<Dim> known_whole(NodeContext& node, Tensor x) {
    if (!is_floating(x.element())) return x.known_dim();
    constexpr std::int64_t exact_in_f32 = std::int64_t{1} << 23;  // Differences are exact too.
    if (const std::optional<double> value = x.known_real()) {
        const bool whole = *value == std::trunc(*value) && std::abs(*value) <= exact_in_f32;
        return whole ? std::optional<Dim>(std::llround(*value)) : std::nullopt;
    }
    const Node* producer = x.builder().producer(x.id());
    if (producer == nullptr || producer->op != Op::cast) return std::nullopt;
    const Tensor source(x.builder(), producer->inputs.front());
    std::optional<Dim> size = is_floating(source.element()) ? std::nullopt : known_whole(node, source);
    if (size) node.assume_at_most(max(*size, -*size), exact_in_f32);
    return size;
}

Dim symbolic_range_size(NodeContext& node, const Dim& distance, std::int64_t step) {
    expect(step != 0, "the step is zero");
    Dim size = step > 0 ? ceil_div(distance, step) : ceil_div(-distance, -Dim(step));
    if (provably_at_most(size, 0)) return 0;
    node.assume_at_most(0, size);
    return size;
}

/// As i64, with -1 for a range that has no end.
Tensor computed_range_size(Tensor start, Tensor limit, Tensor delta) {
    const Tensor distance = limit - start;
    if (is_floating(distance.element())) {
        const Tensor size = ceil(distance / delta);
        return select(abs(size) < 0x1p62, cast(maximum(size, 0), DataType::i64), -1);
    }
    const Tensor rest = binary(Op::rem, distance, delta);
    const Tensor one_more = select(delta > 0, rest > 0, rest < 0);
    return select(equal(delta, 0), -1, maximum((distance / delta) + cast(one_more, DataType::i64), 0));
}

Dim range_size(NodeContext& node, Tensor start, Tensor limit, Tensor delta) {
    const std::optional<Dim> first = known_whole(node, start);
    const std::optional<Dim> step = known_whole(node, delta);
    if (first && step && step->is_constant()) {
        // An integer limit becomes a symbol, which other shapes that are made from it can share.
        const std::optional<Dim> end =
            is_floating(limit.element()) ? known_whole(node, limit) : dim_in(limit);
        if (end) return symbolic_range_size(node, *end - *first, step->offset());
    }
    Dim size = dim_in(node.keep({computed_range_size(start, limit, delta)}).front());
    expect(size != -1, "the range has no finite size: the step is zero, or a bound is not finite");
    return size;
}

Tensors range(NodeContext& node) {
    const bool in_f64 = node.element_type("stash_type", DataType::f32) == DataType::f64;
    const auto operand = [&](std::size_t index) {
        const Tensor x = as_scalar(node.input(index));
        if (!is_floating(x.element())) return cast(x, DataType::i64);
        return in_f64 && x.element() != DataType::f32 ? cast(x, DataType::f64) : widened(x);
    };
    const Tensor start = operand(0);
    const Tensor delta = operand(2);
    Tensor values = cast(node.iota(range_size(node, start, operand(1), delta)), start.element());
    if (known_whole(node, delta) != 1) values = values * delta;
    if (known_whole(node, start) != 0) values = values + start;
    return {cast(values, node.input(0).element())};
}

Tensors eye_like(NodeContext& node) {
    const Tensor x = node.input_of_rank(0, 2);
    const Tensor diagonal = positions(x, 1) - positions(x, 0);
    const Tensor chosen = equal(diagonal, scalar_like(diagonal, Dim(node.integer("k", 0))));
    return {cast(chosen, node.element_type("dtype", x.element()))};
}

}  // namespace

Family source_operators() {
    return {
        {"Constant", constant, 1},
        {"ConstantOfShape", constant_of_shape},
        {"EyeLike", eye_like},
        {"Range", range},
    };
}

}  // namespace backplane::core::lowering
