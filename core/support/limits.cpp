#include "support/limits.hpp"

namespace backplane::core {
namespace {

constexpr std::int64_t most_bytes = std::int64_t{1} << tensor_size_bits;

std::int64_t fixed_size(std::int64_t size) {
    return size;
}

std::int64_t fixed_size(const Dim& dim) {
    return dim.is_constant() ? dim.offset() : 0;
}

void expect_few_bytes(DataType element, const auto& shape) {
    auto bytes = static_cast<std::int64_t>(size_of(element));
    for (const auto& dim : shape) {
        const std::int64_t size = fixed_size(dim);
        if (size <= 0) continue;
        if (!__builtin_mul_overflow(bytes, size, &bytes) && bytes <= most_bytes) continue;
        fail(ErrorCode::unsupported, element, list_text(shape), " is too large: a tensor has at most 2^",
             tensor_size_bits, " bytes");
    }
}

}  // namespace

void expect_few_nodes(std::size_t count) {
    if (count <= most_nodes) return;
    fail(ErrorCode::unsupported, "the model has more than ", most_nodes,
         " nodes, with those of its bodies and of each call of a function");
}

void expect_few_axes(std::size_t rank) {
    if (rank > most_axes)
        fail(ErrorCode::unsupported, "a tensor has rank ", rank, ", but at most ", most_axes,
             " is supported");
}

void expect_addressable(const TensorType& type) {
    expect_few_bytes(type.element, type.shape);
}

void expect_addressable(DataType element, std::span<const std::int64_t> sizes) {
    expect_few_bytes(element, sizes);
}

void refuse_nesting() {
    fail(ErrorCode::unsupported, "it is nested more than ", deepest_graph, " deep");
}

}  // namespace backplane::core
