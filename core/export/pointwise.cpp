#include <cmath>
#include <cstring>
#include <numbers>

#include <backplane/c/onnx_export.h>

#include "export/translation.hpp"

// ONNX leaves some results undefined that the operations define. Those are guarded, unless a constant operand
// rules them out.

namespace backplane::core::exporting {
namespace {

using enum DataType;

constexpr double infinity = std::numeric_limits<double>::infinity();

/// The operations that are one operator with the same operands.
struct Spelling {
    Op op;
    std::string_view name;
    std::string_view for_bool = {};
};

constexpr auto spellings = std::to_array<Spelling>({
    {Op::floor, "Floor"},
    {Op::round, "Round"},
    {Op::sqrt, "Sqrt"},
    {Op::exp, "Exp"},
    {Op::log, "Log"},
    {Op::sin, "Sin"},
    {Op::cos, "Cos"},
    {Op::tanh, "Tanh"},
    {Op::erf, "Erf"},
    {Op::add, "Add"},
    {Op::sub, "Sub"},
    {Op::mul, "Mul"},
    {Op::pow, "Pow"},
    {Op::min, "Min", "And"},
    {Op::max, "Max", "Or"},
    {Op::bit_and, "BitwiseAnd", "And"},
    {Op::bit_or, "BitwiseOr", "Or"},
    {Op::bit_xor, "BitwiseXor", "Xor"},
    {Op::select, "Where", "Where"},
    {Op::abs, "Abs"},
    {Op::sigmoid, "Sigmoid"},
});

Tensors spelt(const Call& call) {
    const Spelling& spelling = *std::ranges::find(spellings, call.node.op, &Spelling::op);
    return {call.emit.apply(call.element(0) == boolean ? spelling.for_bool : spelling.name, call.inputs())};
}

bool is_unsigned(DataType type) {
    return info(type).kind == NumberKind::unsigned_integer;
}

/// Whether the second operand is a constant, and `holds` for the bits of each of its elements.
bool constant_second(const Call& call, const std::function<bool(std::uint64_t)>& holds) {
    if (!call.constant(1)) return false;
    const std::span<const std::byte> bytes = call.constant(1)->bytes();
    const std::size_t size = size_of(call.element(1));
    for (std::size_t offset = 0; offset < bytes.size(); offset += size) {
        std::uint64_t bits = 0;
        std::memcpy(&bits, bytes.data() + offset, size);
        if (!holds(bits)) return false;
    }
    return true;
}

Tensor saturated(Emitter& emit, Tensor x, DataType to) {
    x = emit.cast(x, at_least_f32(x.element));
    const auto number = [&](double value) { return emit.scalar(x.element, value); };
    const int digits = static_cast<int>(info(to).bits) - (is_unsigned(to) ? 0 : 1);
    const int precision =
        x.element == f32 ? std::numeric_limits<float>::digits : std::numeric_limits<double>::digits;
    const double limit = std::ldexp(1, digits);
    const double greatest = limit - std::ldexp(1, std::max(digits - precision, 0));
    x = emit.apply("Where", {emit.apply("IsNaN", {x}), number(0), x});
    const Tensor whole =
        emit.cast(emit.apply("Clip", {x, number(is_unsigned(to) ? 0 : -limit), number(greatest)}), to);
    // No float may equal the greatest integer.
    return digits <= precision ? whole
                               : emit.apply("Where", {emit.apply("Less", {x, number(limit)}), whole,
                                                      emit.scalar(to, infinity)});
}

Tensors cast(const Call& call) {
    const DataType to = call.result().element;
    const Tensor x = call.input(0);
    return {is_floating(x.element) && is_integer(to) ? saturated(call.emit, x, to) : call.emit.cast(x, to)};
}

Tensors bitcast(const Call& call) {
    const DataType from = call.element(0);
    const DataType to = call.result().element;
    if (from != to && (is_floating(from) || is_floating(to))) {
        fail(ErrorCode::unsupported, "ONNX opset ", BP_ONNX_OPSET, " has no bitcast from ", from, " to ", to);
    }
    return {call.emit.cast(call.input(0), to)};
}

/// An integer divisor that cannot trap: 1 takes the place of 0 and of -1.
struct Divisor {
    Tensor safe;
    std::optional<Tensor> is_replaced;
};

Divisor divisor_of(const Call& call) {
    Emitter& emit = call.emit;
    const Tensor y = call.input(1);
    const bool is_signed = is_signed_integer(y.element);
    const std::uint64_t minus_one = UINT64_MAX >> (64 - info(y.element).bits);
    if (constant_second(call, [&](std::uint64_t bits) { return bits != 0 && bits != minus_one; })) return {y};
    Tensor traps = emit.apply("Equal", {y, emit.scalar(y.element, 0)});
    if (is_signed) traps = emit.apply("Or", {traps, emit.apply("Equal", {y, emit.scalar(y.element, -1)})});
    return {emit.apply("Where", {traps, emit.scalar(y.element, 1), y}), traps};
}

Tensors divide(const Call& call) {
    Emitter& emit = call.emit;
    if (is_floating(call.element(0))) return {emit.apply("Div", call.inputs())};
    const Divisor divisor = divisor_of(call);
    const Tensor quotient = emit.apply("Div", {call.input(0), divisor.safe});
    if (!divisor.is_replaced) return {quotient};
    // By 0 and by -1, the quotient is the product.
    return {emit.apply("Where", {*divisor.is_replaced, emit.apply("Mul", call.inputs()), quotient})};
}

Tensors remainder(const Call& call) {
    Emitter& emit = call.emit;
    if (is_floating(call.element(0))) return {emit.apply("Mod", call.inputs(), {{"fmod", std::int64_t{1}}})};
    const Tensor x = call.input(0);
    const Tensor y = divisor_of(call).safe;
    if (is_unsigned(x.element)) return {emit.apply("Mod", {x, y})};
    // For integers, Mod has only the remainder with the divisor's sign.
    return {emit.apply("Sub", {x, emit.apply("Mul", {emit.apply("Div", {x, y}), y})})};
}

/// BitShift takes only unsigned types, and says nothing of large counts.
Tensor shifted(const Call& call, const Tensor& x, const std::string& direction) {
    Emitter& emit = call.emit;
    const std::size_t width = info(x.element).bits;
    const DataType bits = *parse_data_type(concatenate('u', width));
    const Tensor count = emit.cast(call.input(1), bits);
    const auto by = [&](const Tensor& places) {
        return emit.cast(emit.apply("BitShift", {emit.cast(x, bits), places}, {{"direction", direction}}),
                         x.element);
    };
    if (constant_second(call, [&](std::uint64_t places) { return places < width; })) return by(count);
    const Tensor most = emit.scalar(bits, static_cast<double>(width - 1));
    return emit.apply("Where", {emit.apply("LessOrEqual", {count, most}),
                                by(emit.apply("BitwiseAnd", {count, most})), emit.scalar(x.element, 0)});
}

Tensors shift_left(const Call& call) {
    return {shifted(call, call.input(0), "LEFT")};
}

Tensors shift_right(const Call& call) {
    Emitter& emit = call.emit;
    const Tensor x = call.input(0);
    if (is_unsigned(x.element)) return {shifted(call, x, "RIGHT")};
    // A negative number is inverted before and after, which shifts ones in.
    const Tensor is_negative = emit.apply("Less", {x, emit.scalar(x.element, 0)});
    const Tensor mask = emit.apply("Neg", {emit.cast(is_negative, x.element)});
    return {emit.apply("BitwiseXor", {shifted(call, emit.apply("BitwiseXor", {x, mask}), "RIGHT"), mask})};
}

Tensors angle(const Call& call) {
    Emitter& emit = call.emit;
    const DataType type = at_least_f32(call.element(0));
    const Tensor y = emit.cast(call.input(0), type);
    const Tensor x = emit.cast(call.input(1), type);
    const auto number = [&](double value) { return emit.scalar(type, value); };
    // The reciprocal tells the sign of a zero.
    const auto has_minus = [&](const Tensor& value) {
        return emit.apply("Less",
                          {emit.apply("Add", {value, emit.apply("Div", {number(1), value})}), number(0)});
    };
    const Tensor rise = emit.apply("Abs", {y});
    const Tensor run = emit.apply("Abs", {x});
    // Two zeros have the slope 0, and two infinities the slope 1.
    const Tensor slope = emit.apply("Where", {emit.apply("Equal", {rise, run}), emit.apply("Sign", {rise}),
                                              emit.apply("Div", {rise, run})});
    const Tensor acute = emit.apply("Atan", {slope});
    const Tensor size =
        emit.apply("Where", {has_minus(x), emit.apply("Sub", {number(std::numbers::pi), acute}), acute});
    const Tensor sign = emit.apply("Where", {has_minus(y), number(-1), number(1)});
    return {emit.cast(emit.apply("Mul", {size, sign}), call.element(0))};
}

Tensors compare(const Call& call) {
    constexpr std::array<std::string_view, comparison_names.size()> names{"Equal", "Equal", "Less",
                                                                          "LessOrEqual"};
    const Comparison comparison = comparison_of(call.node.attributes);
    const Tensor truth = call.emit.apply(names.at(static_cast<std::size_t>(comparison)), call.inputs());
    return {comparison == Comparison::not_equal ? call.emit.apply("Not", {truth}) : truth};
}

Tensors negate(const Call& call) {
    const Tensor x = call.input(0);
    if (is_unsigned(x.element)) return {call.emit.apply("Sub", {call.emit.scalar(x.element, 0), x})};
    return {call.emit.apply("Neg", {x})};
}

Tensors relu(const Call& call) {
    const Tensor x = call.input(0);
    if (is_unsigned(x.element)) return {x};
    if (x.element == i64) return {call.emit.apply("Max", {x, call.emit.scalar(i64, 0)})};
    return {call.emit.apply("Relu", {x})};
}

Tensors gelu(const Call& call) {
    const std::string form = call.node.integer("approximate") != 0 ? "tanh" : "none";
    return {call.emit.apply("Gelu", call.inputs(), {{"approximate", form}})};
}

}  // namespace

Translations pointwise_translations() {
    Translations translations{
        {Op::cast, cast},
        {Op::bitcast, bitcast},
        {Op::div, divide},
        {Op::rem, remainder},
        {Op::shift_left, shift_left},
        {Op::shift_right, shift_right},
        {Op::atan2, angle},
        {Op::compare, compare},
        {Op::neg, negate},
        {Op::relu, relu},
        {Op::gelu, gelu},
    };
    for (const Spelling& spelling : spellings) translations.push_back({spelling.op, spelt});
    return translations;
}

}  // namespace backplane::core::exporting
