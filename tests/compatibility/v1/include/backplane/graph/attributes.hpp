#pragma once

#include <array>
#include <string_view>

#include <backplane/data_type.hpp>
#include <backplane/graph/dim.hpp>
#include <backplane/one_of.hpp>

namespace backplane {

using Integers = std::vector<std::int64_t>;
using AttributeValue =
    OneOf<std::int64_t, double, std::string, Integers, std::vector<double>, std::vector<Dim>>;

/// The compile-time parameters of a node. Data types, combiners and comparisons are stored by name.
using Attributes = std::map<std::string, AttributeValue, std::less<>>;

enum class Combiner : std::uint8_t { add, mul, min, max, replace };
enum class Comparison : std::uint8_t { equal, not_equal, less, less_equal };

inline constexpr std::array<std::string_view, 5> combiner_names{"add", "mul", "min", "max", "replace"};
inline constexpr std::array<std::string_view, 4> comparison_names{"equal", "not_equal", "less", "less_equal"};

inline AttributeValue to_attribute(Combiner combiner) {
    return std::string(combiner_names.at(static_cast<std::size_t>(combiner)));
}

inline AttributeValue to_attribute(Comparison comparison) {
    return std::string(comparison_names.at(static_cast<std::size_t>(comparison)));
}

inline AttributeValue to_attribute(DataType type) {
    return std::string(info(type).name);
}

/// `T` is one of the types in `AttributeValue`.
template <typename T>
const T& get_attribute(const Attributes& attributes, std::string_view name) {
    const auto found = attributes.find(name);
    if (found == attributes.end()) fail(ErrorCode::invalid_model, "attribute '", name, "' is missing");
    if (const T* value = std::get_if<T>(&found->second)) return *value;
    fail(ErrorCode::invalid_model, "attribute '", name, "' has the wrong type");
}

namespace detail {

inline std::size_t choice_of(const Attributes& attributes, std::string_view name,
                             std::span<const std::string_view> choices) {
    const auto& text = get_attribute<std::string>(attributes, name);
    const auto found = std::ranges::find(choices, text);
    if (found == choices.end()) fail(ErrorCode::invalid_model, "'", text, "' is not a ", name);
    return static_cast<std::size_t>(found - choices.begin());
}

}  // namespace detail

inline Combiner combiner_of(const Attributes& attributes) {
    return static_cast<Combiner>(detail::choice_of(attributes, "combiner", combiner_names));
}

inline Comparison comparison_of(const Attributes& attributes) {
    return static_cast<Comparison>(detail::choice_of(attributes, "comparison", comparison_names));
}

inline DataType data_type_in(const Attributes& attributes) {
    const auto& name = get_attribute<std::string>(attributes, "type");
    if (const auto type = parse_data_type(name)) return *type;
    fail(ErrorCode::invalid_model, "'", name, "' is not a data type");
}

}  // namespace backplane
