#pragma once

#include <bit>

#include "import/messages.hpp"
#include "support/limits.hpp"

// What the readers of ONNX's and NumPy's tensors share.

namespace backplane::core {

static_assert(std::endian::native == std::endian::little, "stored tensors are used without conversion");

/// Checks sizes that were read from a file.
inline TensorType stored_type(DataType element, std::span<const std::int64_t> sizes) {
    expect_few_axes(sizes.size());
    expect(std::ranges::all_of(sizes, [](std::int64_t size) { return size >= 0; }), "its shape ",
           list_text(sizes), " has a negative dimension");
    expect_addressable(element, sizes);
    return {element, {sizes.begin(), sizes.end()}};
}

/// Checks the number of bytes, and turns any true bool into the 1 that kernels rely on.
inline ConstantTensor stored_tensor(TensorType type, Weight elements) {
    const std::span<const std::byte> bytes = elements->bytes();
    expect(type.byte_size() == std::ssize(bytes), type, " takes ", type.byte_size(), " bytes, but ",
           bytes.size(), " are stored");
    const auto is_odd_truth = [](std::byte byte) { return byte > std::byte{1}; };
    if (type.element == DataType::boolean && std::ranges::any_of(bytes, is_odd_truth)) {
        std::vector<std::byte> truths(bytes.begin(), bytes.end());
        std::ranges::replace_if(truths, is_odd_truth, std::byte{1});
        elements = make_weight(std::move(truths));
    }
    return {std::move(type), std::move(elements)};
}

}  // namespace backplane::core
