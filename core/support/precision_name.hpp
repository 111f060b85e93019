#pragma once

#include <array>
#include <string_view>

#include <backplane/options.hpp>

namespace backplane::core {

inline std::string_view precision_name(Precision precision) {
    constexpr std::array<std::string_view, 5> names{"model", "tf32", "bf16", "fp16", "int8"};
    return names.at(static_cast<std::size_t>(precision));
}

}  // namespace backplane::core
