#include "import/operators/operators.hpp"

namespace backplane::core::lowering {
namespace {

template <Tensor (*compare)(Operand, Operand)>
Tensors comparison(NodeContext& node) {
    return {compare(node.input(0), second_operand(node))};
}

Tensors logical_not(NodeContext& node) {
    const Tensor x = node.input(0);
    return {binary(Op::bit_xor, x, node.scalar(DataType::boolean, 1))};
}

Tensors bitwise_not(NodeContext& node) {
    const Tensor x = node.input(0);
    return {binary(Op::bit_xor, x, scalar_like(x, Dim(-1)))};
}

Tensors bit_shift(NodeContext& node) {
    expect(node.attribute("direction") != nullptr, "attribute 'direction' is missing");
    const bool left = node.choice("direction", {"LEFT", "RIGHT"}) == "LEFT";
    return {binary(left ? Op::shift_left : Op::shift_right, node.input(0), node.input(1))};
}

Tensors is_nan(NodeContext& node) {
    return {not_equal(node.input(0), node.input(0))};
}

Tensors is_infinite(NodeContext& node) {
    const Tensor x = node.input(0);
    const auto detected = [&](std::string_view attribute, double value) {
        return node.flag(attribute, true) ? equal(x, value)
                                          : broadcast(node.scalar(DataType::boolean, 0), x.shape());
    };
    constexpr double infinity = std::numeric_limits<double>::infinity();
    return {detected("detect_negative", -infinity) | detected("detect_positive", infinity)};
}

Tensors where(NodeContext& node) {
    return {select(node.input(0), node.input(1), node.input(2))};
}

}  // namespace

Family logic_operators() {
    return {
        {"And", binary_primitive<Op::bit_and>},
        {"BitShift", bit_shift},
        {"BitwiseAnd", binary_primitive<Op::bit_and>},
        {"BitwiseNot", bitwise_not},
        {"BitwiseOr", binary_primitive<Op::bit_or>},
        {"BitwiseXor", binary_primitive<Op::bit_xor>},
        {"Equal", comparison<equal>},
        {"Greater", comparison<(operator>)>},
        {"GreaterOrEqual", comparison<(operator>=)>},
        {"IsInf", is_infinite},
        {"IsNaN", is_nan},
        {"Less", comparison<(operator<)>},
        {"LessOrEqual", comparison<(operator<=)>},
        {"Not", logical_not, 1},
        {"Or", binary_primitive<Op::bit_or>},
        {"Where", where},
        {"Xor", binary_primitive<Op::bit_xor>},
    };
}

}  // namespace backplane::core::lowering
