#pragma once

#include <cstdint>
#include <span>
#include <string>

#include <fmt/format.h>

// Every API must spell these alike, for the host to see that two devices are one.

namespace backplane {

inline std::string uuid_text(std::span<const std::uint8_t> bytes) {
    std::string text;
    for (std::size_t i = 0; i < bytes.size(); ++i)
        text += fmt::format("{}{:02x}", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "", bytes[i]);
    return text;
}

inline std::string pci_address_text(std::uint32_t domain, std::uint32_t bus, std::uint32_t device,
                                    std::uint32_t function) {
    return fmt::format("{:04x}:{:02x}:{:02x}.{:x}", domain, bus, device, function);
}

}  // namespace backplane
