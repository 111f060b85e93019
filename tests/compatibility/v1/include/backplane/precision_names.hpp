#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include <backplane/error.hpp>
#include <backplane/options.hpp>
#include <backplane/suggestion.hpp>

namespace backplane {

inline constexpr std::array<std::string_view, 5> precision_names{"model", "tf32", "bf16", "fp16", "int8"};

inline std::string_view precision_name(Precision precision) {
    return precision_names.at(static_cast<std::size_t>(precision));
}

inline Precision precision_named(std::string_view name) {
    const auto* found = std::ranges::find(precision_names, name);
    if (found != precision_names.end()) return static_cast<Precision>(found - precision_names.begin());
    fail(ErrorCode::invalid_argument, "the precision is '", name,
         "', but must be model, tf32, bf16, fp16 or int8.", suggestion_for(name, precision_names));
}

}  // namespace backplane
