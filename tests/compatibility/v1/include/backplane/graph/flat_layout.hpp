#pragma once

#include <cstdint>
#include <string_view>

#include <backplane/c/graph_format.h>

namespace backplane::detail {

/// Ties a section of the flat form to the type of its entries.
template <typename Entry>
struct FlatSection {
    std::uint32_t index;
    std::string_view name;
};

namespace flat {

inline constexpr FlatSection<char> text{BP_SECTION_TEXT, "text"};
inline constexpr FlatSection<std::uint32_t> indices{BP_SECTION_INDICES, "indices"};
inline constexpr FlatSection<std::int64_t> integers{BP_SECTION_INTEGERS, "integers"};
inline constexpr FlatSection<double> reals{BP_SECTION_REALS, "reals"};
inline constexpr FlatSection<bp_flat_range> symbols{BP_SECTION_SYMBOLS, "symbols"};
inline constexpr FlatSection<bp_flat_expression> expressions{BP_SECTION_EXPRESSIONS, "expressions"};
inline constexpr FlatSection<std::uint64_t> weight_sizes{BP_SECTION_WEIGHT_SIZES, "weight sizes"};
inline constexpr FlatSection<bp_flat_quantization> quantizations{BP_SECTION_QUANTIZATIONS, "quantizations"};
inline constexpr FlatSection<bp_flat_value> values{BP_SECTION_VALUES, "values"};
inline constexpr FlatSection<bp_flat_attribute> attributes{BP_SECTION_ATTRIBUTES, "attributes"};
inline constexpr FlatSection<bp_flat_origin> origins{BP_SECTION_ORIGINS, "origins"};
inline constexpr FlatSection<bp_flat_node> nodes{BP_SECTION_NODES, "nodes"};
inline constexpr FlatSection<bp_flat_region> regions{BP_SECTION_REGIONS, "regions"};

/// Calls `visit` on each section, in the order of their indices.
void for_each_section(const auto& visit) {
    [&](const auto&... section) {
        static_assert(sizeof...(section) == BP_SECTION_COUNT);
        (visit(section), ...);
    }(text, indices, integers, reals, symbols, expressions, weight_sizes, quantizations, values, attributes,
      origins, nodes, regions);
}

}  // namespace flat

}  // namespace backplane::detail
