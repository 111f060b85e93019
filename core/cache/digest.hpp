#pragma once

#include <cstddef>
#include <span>
#include <string>

namespace backplane::core {

inline constexpr std::size_t digest_length = 32;

/// 128 bits of XXH3, in hexadecimal. It finds accidents, not forgeries.
std::string digest_of(std::span<const std::byte> bytes);

inline std::span<const std::byte> bytes_of_text(std::string_view text) {
    return std::as_bytes(std::span(text));
}

}  // namespace backplane::core
