#pragma once

#include <backplane/graph/tensor_type.hpp>
#include <backplane/half.hpp>

#include "arguments.hpp"

namespace backplane::cli {

/// Such as "f32[2, 3]".
inline std::string type_text(const Tensor& tensor) {
    return concatenate(tensor.element(), list_text(tensor.shape()));
}

/// The tensor itself, or a copy as f32 or i8 if its type only stores numbers.
Tensor decoded(const Tensor& tensor);

/// Calls `visit` with a span of the elements of the `decoded` tensor. Booleans are bytes.
template <typename Visit>
auto visit_elements(const Tensor& given, const Visit& visit) {
    const Tensor tensor = decoded(given);
    const auto as = [&]<typename T>(T) {
        return visit(
            std::span(static_cast<T*>(static_cast<void*>(tensor.bytes().data())), tensor.element_count()));
    };
    switch (tensor.element()) {
        case DataType::i8: return as(std::int8_t{});
        case DataType::i16: return as(std::int16_t{});
        case DataType::i32: return as(std::int32_t{});
        case DataType::i64: return as(std::int64_t{});
        case DataType::boolean:
        case DataType::u8: return as(std::uint8_t{});
        case DataType::u16: return as(std::uint16_t{});
        case DataType::u32: return as(std::uint32_t{});
        case DataType::u64: return as(std::uint64_t{});
        case DataType::f16: return as(Half{});
        case DataType::bf16: return as(BrainHalf{});
        case DataType::f32: return as(float{});
        case DataType::f64: return as(double{});
        default: fail(ErrorCode::unsupported, tensor.element(), " is not supported");
    }
}

/// One element, with as many digits as tell it from its neighbours, or at most `digits`.
std::string element_text(const Tensor& tensor, std::size_t index, std::optional<int> digits = {});

struct Comparison {
    /// The largest difference over the largest finite expected magnitude, or over 1 if that is zero.
    /// Infinite if the types, the shapes, or the places of NaN and infinities differ.
    double error = 0;
    /// Says what is out of tolerance. Empty if nothing is.
    std::string mismatch;
};

/// NaN equals NaN. Infinities, integers and booleans must be equal whatever the tolerance.
Comparison compare(const Tensor& actual, const Tensor& expected, Tolerance tolerance);

}  // namespace backplane::cli
