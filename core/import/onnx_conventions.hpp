#pragma once

#include "import/source_model.hpp"

// What the readers of ONNX's binary and text forms share.

namespace backplane::core {

/// Bounds the recursion of all that walks a model's bodies.
inline constexpr int deepest_graph = 32;

[[noreturn]] inline void refuse_nesting() {
    fail(ErrorCode::unsupported, "it is nested more than ", deepest_graph, " deep");
}

inline std::string domain_named(std::string_view name) {
    return std::string(name == "ai.onnx" ? "" : name);
}

struct DeclaredDimension {
    std::int64_t size = -1;
    std::string name;
};

/// Exporters also write -1, "?" or "None" for a dimension that they know nothing about. It is then named
/// after `owner`.
inline Shape declared_shape(const std::vector<DeclaredDimension>& dimensions, std::string_view owner) {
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
