#pragma once

#include <cstdint>
#include <span>
#include <string>

#include <fmt/format.h>

namespace backplane {

/// Every API must spell it alike, for the host to see that two devices are one.
inline std::string uuid_text(std::span<const std::uint8_t> bytes) {
    std::string text;
    for (std::size_t i = 0; i < bytes.size(); ++i)
        text += fmt::format("{}{:02x}", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "", bytes[i]);
    return text;
}

}  // namespace backplane
