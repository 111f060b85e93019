#pragma once

#include <cstdint>
#include <string_view>

namespace backplane::core {

/// An optional that is present is its content. In the order of `bp_value_kind`.
enum class ValueKind : std::uint8_t { tensor, sequence, nothing };

inline std::string_view kind_text(ValueKind kind) {
    if (kind == ValueKind::nothing) return "an optional without a value";
    return kind == ValueKind::tensor ? "a tensor" : "a sequence";
}

}  // namespace backplane::core
