#pragma once

#include <backplane/data_type.hpp>
#include <backplane/graph/dim_algebra.hpp>

namespace backplane {

using Shape = std::vector<Dim>;

/// Tensors are dense and row-major wherever two parties meet.
struct TensorType {
    DataType element = DataType::f32;
    Shape shape;

    [[nodiscard]] std::size_t rank() const { return shape.size(); }
    [[nodiscard]] Dim element_count() const { return product(shape); }
    [[nodiscard]] Dim byte_size() const {
        if (elements_per_byte(element) > 1) return ceil_div(element_count(), elements_per_byte(element));
        return element_count() * static_cast<std::int64_t>(size_of(element));
    }
    [[nodiscard]] bool is_static() const { return std::ranges::all_of(shape, &Dim::is_constant); }

    bool operator==(const TensorType&) const = default;
};

inline std::vector<std::int64_t> evaluate(const Shape& shape, const SymbolValues& values) {
    std::vector<std::int64_t> sizes;
    sizes.reserve(shape.size());
    for (const Dim& dim : shape) sizes.push_back(evaluate(dim, values));
    return sizes;
}

/// Formats a range as "[a, b, c]".
template <typename Range>
std::string list_text(const Range& items) {
    std::string text;
    for (const auto& item : items) text += concatenate(text.empty() ? "" : ", ", item);
    return "[" + text + "]";
}

inline std::ostream& operator<<(std::ostream& out, const TensorType& type) {
    return out << type.element << list_text(type.shape);
}

}  // namespace backplane
