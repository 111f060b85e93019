#include "import/lowering/conversions.hpp"

#include <backplane/storage_codes.hpp>

#include "passes/folding_builder.hpp"
#include "passes/storage_types.hpp"

namespace backplane::core::lowering {
namespace {

Tensor within_range(Tensor x, DataType type) {
    const auto [least, greatest] = finite_range(type);
    return clamp(x, least, greatest);
}

Tensor to_power_of_two(Tensor x, bool saturate, std::string_view rounding) {
    x = cast(x, DataType::f64);
    if (saturate) x = within_range(x, DataType::f8e8m0);
    if (rounding != "nearest") {
        // This makes a zero or an infinity of NaN. Both are out of range, and so become NaN again.
        constexpr double exponent_unit = 0x1p52;
        const Tensor bits = bitcast(x, DataType::i64) + (rounding == "up" ? exponent_unit - 1 : 0);
        x = bitcast(bits & -exponent_unit, DataType::f64);
    }
    return cast(x, DataType::f8e8m0);
}

}  // namespace

Tensor saturating_cast(Tensor x, DataType to) {
    if (!is_storage_only(to) || !is_floating(to)) return cast(x, to);
    return cast(within_range(x.element() == DataType::f64 ? x : cast(x, DataType::f32), to), to);
}

Tensor converted(NodeContext& node, Tensor x, DataType to) {
    const bool saturate = node.flag("saturate", true);
    const std::string_view rounding = node.choice("round_mode", {"up", "down", "nearest"});
    if (!is_storage_only(to)) return cast(x, to);
    if (to == DataType::f8e8m0) return to_power_of_two(x, saturate, rounding);
    // The specification leaves floats that are out of range open. In ONNX's test cases they wrap.
    if (is_integer(to)) return cast(is_floating(x.element()) ? cast(x, DataType::i32) : x, to);
    return saturate ? saturating_cast(x, to) : cast(x, to);
}

Tensor bitcast(Tensor x, DataType to) {
    return apply(Op::bitcast, {x}, {{"type", to_attribute(to)}});
}

Tensor unpacked(Tensor bytes, std::int64_t bits, const Dim& count) {
    expect(bytes.element() == DataType::u8 && bytes.rank() > 0, "packed numbers must be a tensor of u8, not ",
           bytes.type());
    return {bytes.builder(), unpack_bits(bytes.builder(), bytes.id(), bits, count)};
}

}  // namespace backplane::core::lowering
