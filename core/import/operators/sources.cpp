#include <cmath>

#include "import/operators/operators.hpp"

namespace backplane::core::lowering {
namespace {

template <typename T>
ConstantTensor tensor_of(const std::vector<T>& values, Shape shape) {
    return {{data_type_of<T>(), std::move(shape)}, copy_to_weight<T>(values)};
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
    return {broadcast(as_scalar(value), dims_in(node.input(0)))};
}

Dim integer_range_size(NodeContext& node, Tensor start, Tensor limit, Tensor delta) {
    const Dim distance = dim_in(limit) - dim_in(start);
    const std::int64_t step = integer_in(delta);
    expect(step != 0, "the step is zero");
    Dim size = step > 0 ? ceil_div(distance, step) : ceil_div(-distance, -Dim(step));
    if (provably_at_most(size, 0)) return 0;
    node.assume_at_most(0, size);
    return size;
}

Dim real_range_size(Tensor start, Tensor limit, Tensor delta) {
    const double size = real_in(ceil((widened(limit) - widened(start)) / widened(delta)));
    expect(std::abs(size) < 0x1p62, "the range has no finite size");
    return std::max<std::int64_t>(static_cast<std::int64_t>(size), 0);
}

Tensors range(NodeContext& node) {
    node.ignore({"stash_type"});
    const Tensor start = as_scalar(node.input(0));
    const Tensor limit = as_scalar(node.input(1));
    const Tensor delta = as_scalar(node.input(2));
    if (is_floating(start.element())) {
        const Tensor steps = cast(node.iota(real_range_size(start, limit, delta)), widened(start).element());
        return {cast((steps * widened(delta)) + widened(start), start.element())};
    }
    Tensor values = node.iota(integer_range_size(node, start, limit, delta));
    if (dim_in(delta) != 1) values = values * cast(delta, DataType::i64);
    if (dim_in(start) != 0) values = values + cast(start, DataType::i64);
    return {cast(values, start.element())};
}

Tensors eye_like(NodeContext& node) {
    const Tensor x = node.input(0);
    expect(x.rank() == 2, "the input is ", x.type(), ", not a matrix");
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
