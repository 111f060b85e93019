#pragma once

#include <backplane/data_type.hpp>
#include <backplane/options.hpp>

namespace backplane::core::conformance {

/// The numbers in which a device may compute a float type.
struct Format {
    double epsilon;  ///< The distance from 1 to the next number: a unit in the last place.
    double least_normal;
    double greatest;
    /// Operands are drawn from this type's values, so that the device has no reason to round them.
    DataType operands;
    bool is_reduced = false;    ///< The `precision` option allows less than the type has.
    bool is_quantized = false;  ///< It has one scale for a whole tensor, and neither infinities nor NaN.
};

inline Format format_of(DataType type, Precision precision) {
    constexpr Format f64{0x1p-52, 0x1p-1022, 0x1.fffffffffffffp1023, DataType::f64};
    constexpr Format f32{0x1p-23, 0x1p-126, 0x1.fffffep127, DataType::f32};
    constexpr Format bf16{0x1p-7, 0x1p-126, 0x1.fep127, DataType::bf16};
    constexpr Format f16{0x1p-10, 0x1p-14, 0x1.ffcp15, DataType::f16};
    constexpr std::array f32_by_precision{
        f32, Format{f16.epsilon, f32.least_normal, 0x1.ffcp127, DataType::f16, true},
        Format{bf16.epsilon, bf16.least_normal, bf16.greatest, DataType::bf16, true},
        Format{f16.epsilon, f16.least_normal, f16.greatest, DataType::f16, true},
        Format{0x1p-6, f32.least_normal, f32.greatest, DataType::bf16, true, true}};
    switch (type) {
        case DataType::f64: return f64;
        case DataType::bf16: return bf16;
        case DataType::f16: return f16;
        default: return f32_by_precision.at(static_cast<std::size_t>(precision));
    }
}

}  // namespace backplane::core::conformance
