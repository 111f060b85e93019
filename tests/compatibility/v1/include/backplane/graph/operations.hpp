#pragma once

#include <backplane/graph/composite_rules.hpp>
#include <backplane/graph/control_rules.hpp>

namespace backplane {

enum class OpClass : std::uint8_t {
    source,     ///< Has no operands.
    pointwise,  ///< Operands have the result's shape; each element depends on its own position alone.
    movement,   ///< Rearranges elements.
    structured,
    composite,  ///< Has a decomposition, which a provider can ask for instead.
    control,    ///< Runs its regions. Unless a provider takes it whole, the host drives it.
};

/// The element types that the first operand may have.
enum class Accepts : std::uint8_t { any, numbers, floats, integers, bits };

struct OpInfo {
    Op op;
    std::string_view name;
    OpClass op_class;
    Accepts accepts;
    /// "x, y" or "x, bias?" or "x, more...".
    std::string_view operands;
    /// "name: type, ...", where a type is int, real, text, ints or dims. All are required.
    std::string_view attributes;
    std::string_view semantics;
};

struct OpDefinition : OpInfo {
    using Rule = rules::Types (*)(rules::Check&);

    constexpr OpDefinition(Op row, std::string_view spelling, OpClass row_class, Accepts types,
                           std::string_view operand_list, std::string_view attribute_list,
                           std::string_view meaning, Rule type_rule)
        : OpInfo{row, spelling, row_class, types, operand_list, attribute_list, meaning}, rule(type_rule) {}

    Rule rule;
};

namespace detail {

constexpr auto make_operation_table() {
    using enum OpClass;
    using enum Accepts;
    // clang-format off
    return std::to_array<OpDefinition>({
        {Op::constant, "constant", source, any, "", "type: text, shape: dims",
         "The elements of the node's weight.", rules::constant},
        {Op::iota, "iota", source, any, "", "shape: dims, axis: int",
         "Each element's position along `axis`, as i64.", rules::iota},
        {Op::dim, "dim", source, any, "", "shape: dims, values: dims",
         "The run-time values of dimension expressions, as i64.", rules::dim},

        {Op::cast, "cast", pointwise, any, "x", "type: text",
         "To a float: nearest, ties to even. Float to integer: towards zero, saturating, NaN gives 0. "
         "Integer to integer: wraps. To bool: `x != 0`.", rules::cast},
        {Op::bitcast, "bitcast", pointwise, numbers, "x", "type: text",
         "The same bits as another type of the same size.", rules::bitcast},
        {Op::floor, "floor", pointwise, floats, "x", "", "Rounds towards minus infinity.", rules::same},
        {Op::round, "round", pointwise, floats, "x", "", "Rounds to nearest, ties to even.", rules::same},
        {Op::sqrt, "sqrt", pointwise, floats, "x", "", "Square root; NaN below zero.", rules::same},
        {Op::exp, "exp", pointwise, floats, "x", "",
         "Exponential; exactly 0 at minus infinity.", rules::same},
        {Op::log, "log", pointwise, floats, "x", "",
         "Natural logarithm; minus infinity at zero, NaN below.", rules::same},
        {Op::sin, "sin", pointwise, floats, "x", "", "Sine of radians.", rules::same},
        {Op::cos, "cos", pointwise, floats, "x", "", "Cosine of radians.", rules::same},
        {Op::tanh, "tanh", pointwise, floats, "x", "",
         "Hyperbolic tangent; exactly 1 or -1 for large arguments.", rules::same},
        {Op::erf, "erf", pointwise, floats, "x", "",
         "Error function; exactly 1 or -1 for large arguments.", rules::same},

        {Op::add, "add", pointwise, numbers, "x, y", "", "Sum. Integers wrap.", rules::same},
        {Op::sub, "sub", pointwise, numbers, "x, y", "", "Difference. Integers wrap.", rules::same},
        {Op::mul, "mul", pointwise, numbers, "x, y", "",
         "Product. Integers wrap. A float product may be fused into a following sum without rounding.",
         rules::same},
        {Op::div, "div", pointwise, numbers, "x, y", "",
         "Quotient. Integers round towards zero and wrap; an integer divided by zero is 0.", rules::same},
        {Op::rem, "rem", pointwise, numbers, "x, y", "",
         "Remainder with the sign of `x`. An integer remainder by zero is 0.", rules::same},
        {Op::pow, "pow", pointwise, floats, "x, y", "", "`x` to the power `y`, as in C.", rules::same},
        {Op::min, "min", pointwise, any, "x, y", "",
         "The lesser; NaN if either is NaN. Of two zeros, either.", rules::same},
        {Op::max, "max", pointwise, any, "x, y", "",
         "The greater; NaN if either is NaN. Of two zeros, either.", rules::same},
        {Op::atan2, "atan2", pointwise, floats, "y, x", "", "The angle of (x, y), as in C.", rules::same},
        {Op::bit_and, "and", pointwise, bits, "x, y", "", "Bitwise or logical and.", rules::same},
        {Op::bit_or, "or", pointwise, bits, "x, y", "", "Bitwise or logical or.", rules::same},
        {Op::bit_xor, "xor", pointwise, bits, "x, y", "", "Bitwise or logical exclusive or.", rules::same},
        {Op::shift_left, "shift_left", pointwise, integers, "x, count", "",
         "`count` is taken as unsigned; the type's width or more gives 0.", rules::same},
        {Op::shift_right, "shift_right", pointwise, integers, "x, count", "",
         "Arithmetic for signed types. `count` is taken as unsigned; the width or more shifts every bit "
         "out.", rules::same},
        {Op::compare, "compare", pointwise, any, "x, y", "comparison: text",
         "`equal`, `not_equal`, `less` or `less_equal`, as bool. With a NaN only `not_equal` holds.",
         rules::compare},
        {Op::select, "select", pointwise, any, "condition, x, y", "",
         "`x` where the condition holds, else `y`.", rules::select},

        {Op::reshape, "reshape", movement, any, "x", "shape: dims",
         "The same elements in row-major order.", rules::reshape},
        {Op::transpose, "transpose", movement, any, "x", "order: ints",
         "Axis `i` of the result is axis `order[i]` of `x`.", rules::transpose},
        {Op::broadcast, "broadcast", movement, any, "x", "shape: dims",
         "Repeats the axes whose dimension is the constant 1. The rank stays.", rules::broadcast},
        {Op::slice, "slice", movement, any, "x", "starts: dims, steps: ints, shape: dims",
         "Position `p` is `x[starts + p * steps]`, always inside `x`. Steps may be negative.", rules::slice},
        {Op::pad, "pad", movement, any, "x, value", "low: dims, high: dims",
         "Surrounds `x` with a scalar. No amount is negative.", rules::pad},
        {Op::concat, "concat", movement, any, "x, more...", "axis: int",
         "Joins the operands along `axis`.", rules::concat},

        {Op::gather, "gather", structured, any, "data, indices...",
         "sources: ints, shape: dims, in_range: int",
         "For position `p`, axis `d` of `data` is read at `p[sources[d]]` or, where that is -1, at the next "
         "index operand's element at `p`. Index operands are i64 of the result's rank, and repeat their axes "
         "of 1. A negative index counts from the end; one still out of range fails the run, at least if "
         "its element is used. `in_range` = 1 promises that every index is from 0 to the axis's size - 1.",
         rules::gather},
        {Op::scatter, "scatter", structured, any, "data, updates, indices...",
         "sources: ints, combiner: text",
         "A copy of `data` into which each update, addressed as in `gather`, is combined by `add`, `mul`, "
         "`min`, `max` or `replace`. Of several replacements the last in row-major order stays.",
         rules::scatter},
        {Op::reduce, "reduce", structured, any, "x", "axes: ints, combiner: text",
         "Combines along `axes`, which stay with size 1, by `add`, `mul`, `min` or `max`, in any order and "
         "in at least f32 for floats. No elements give the combiner's identity. For bool, `add` and `max` "
         "are or, `mul` and `min` are and.", rules::reduce},
        {Op::scan, "scan", structured, any, "x", "axis: int, combiner: text",
         "Inclusive running `reduce` along `axis`.", rules::scan},
        {Op::sort, "sort", structured, any, "x", "axis: int, descending: int",
         "Stable sort along `axis`, with NaN greatest. Gives the elements and their former positions (i64).",
         rules::sort},
        {Op::dot, "dot", structured, numbers, "x, y", "",
         "Matrix product of `[..., m, k]` with `[..., k, n]` or `[k, n]`, summed as in `reduce`.",
         rules::dot},

        {Op::neg, "neg", composite, numbers, "x", "", "`-x`.", rules::same},
        {Op::abs, "abs", composite, numbers, "x", "", "The magnitude of `x`.", rules::same},
        {Op::relu, "relu", composite, numbers, "x", "", "`max(x, 0)`.", rules::same},
        {Op::sigmoid, "sigmoid", composite, floats, "x", "", "`1 / (1 + exp(-x))`.", rules::same},
        {Op::gelu, "gelu", composite, floats, "x", "approximate: int",
         "`x * (1 + erf(x / sqrt(2))) / 2`, or its tanh form if `approximate` is 1.", rules::same},
        {Op::softmax, "softmax", composite, floats, "x", "axis: int",
         "`exp(x - max) / sum` along `axis`.", rules::along_axis},
        {Op::layer_norm, "layer_norm", composite, floats, "x, scale, bias?", "axis: int, epsilon: real",
         "`(x - mean) / sqrt(variance + epsilon) * scale + bias` over the axes from `axis` on, which are the "
         "shape of `scale` and `bias`. The variance is that of the centred values.", rules::layer_norm},
        {Op::convolution, "convolution", composite, numbers, "x, filter, bias?",
         "strides: ints, dilations: ints, low: dims, high: dims, groups: int",
         "Cross-correlates `[batch, channels, ...]`, padded with zeros, with "
         "`[outputs, channels / groups, ...]`.", rules::convolution},
        {Op::max_pool, "max_pool", composite, numbers, "x",
         "window: ints, strides: ints, dilations: ints, low: dims, high: dims",
         "The maximum of each window over `[batch, channels, ...]`. Padding never wins; a window with "
         "nothing else gives the identity of `max`.", rules::max_pool},
        {Op::average_pool, "average_pool", composite, floats, "x",
         "window: ints, strides: ints, dilations: ints, low: dims, high: dims, counted_low: dims, "
         "counted_high: dims",
         "The sum of each window over its count of elements. Of the padding, only the `counted_low` and "
         "`counted_high` positions next to `x` count.", rules::average_pool},

        {Op::branch, "branch", control, any, "condition, operands...", "",
         "The outputs of the first region if the scalar condition holds, else those of the second. The "
         "operands are the inputs of both.", rules::branch},
        {Op::loop, "loop", control, any, "condition, operands...", "trips: dims, carried: int",
         "Runs its region while the scalar condition holds, at most `trips[0]` times. The region takes the "
         "iteration's number (i64) and the operands. It gives the next condition, the next values of the "
         "first `carried` operands, and rows. The results are the last carried values, then each row stacked "
         "along a new first axis of `trips[0]`, with zeros for the iterations that did not run.",
         rules::loop},
    });
    // clang-format on
}

}  // namespace detail

/// The one definition of every operation. docs/operations.md is generated from it.
inline constexpr auto operation_definitions = detail::make_operation_table();

/// The table without its rules, so that code which only looks operations up does not compile them all.
inline constexpr auto operations = [] {
    std::array<OpInfo, operation_definitions.size()> infos{};
    std::ranges::copy(operation_definitions, infos.begin());
    return infos;
}();

static_assert(operations.size() == static_cast<std::size_t>(Op::other) &&
                  std::ranges::adjacent_find(operations, std::greater_equal(), &OpInfo::op) ==
                      operations.end(),
              "the table must follow the enumeration");

inline const OpInfo& info(Op op) {
    if (op == Op::other) fail(ErrorCode::unsupported, "the operation is not a built-in one");
    return operations.at(static_cast<std::size_t>(op));
}

inline Op parse_op(std::string_view name) {
    const auto* found = std::ranges::find(operations, name, &OpInfo::name);
    return found == operations.end() ? Op::other : found->op;
}

inline std::string_view name_of(const Node& node) {
    return node.op == Op::other ? std::string_view(node.other_name) : info(node.op).name;
}

inline bool is_composite(Op op) {
    return op != Op::other && info(op).op_class == OpClass::composite;
}

inline bool is_control_flow(Op op) {
    return op != Op::other && info(op).op_class == OpClass::control;
}

inline bool is_primitive(Op op) {
    return op != Op::other && !is_composite(op) && !is_control_flow(op);
}

inline bool is_pointwise(Op op) {
    return op != Op::other && info(op).op_class == OpClass::pointwise;
}

}  // namespace backplane
