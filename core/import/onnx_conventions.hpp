#pragma once

#include "import/source_model.hpp"
#include "support/limits.hpp"

// What the readers of ONNX's binary and text forms share.

namespace backplane::core {

inline std::string domain_named(std::string_view name) {
    return std::string(canonical_domain(name));
}

struct DeclaredDimension {
    std::int64_t size = -1;
    std::string name;
};

/// Exporters also write -1, "?" or "None" for a dimension that they know nothing about. It is then named
/// after `owner`.
inline Shape declared_shape(const std::vector<DeclaredDimension>& dimensions, std::string_view owner) {
    expect_few_axes(dimensions.size());
    Shape shape;
    shape.reserve(dimensions.size());
    for (const auto& [size, name] : dimensions) {
        const bool is_placeholder = name.empty() || name == "?" || name == "None" || name == "-1";
        shape.push_back(size >= 0
                            ? Dim(size)
                            : Dim::symbol(is_placeholder ? concatenate(owner, "_dim", shape.size()) : name));
    }
    return shape;
}

inline constexpr std::string_view no_maps = "maps are not supported";
inline constexpr std::string_view no_sparse_values = "sparse tensors are supported only as constants";
inline constexpr std::string_view no_nested_values = "nested sequences and optionals are not supported";
inline constexpr std::string_view no_other_lists = "lists of tensors, graphs or types are not supported";

}  // namespace backplane::core
