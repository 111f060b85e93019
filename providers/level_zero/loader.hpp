#pragma once

#include <string_view>

#include "common/shared_library.hpp"
#include "level_zero/api.hpp"

namespace backplane::level_zero {

/// A device as its driver describes it.
struct PhysicalDevice {
    ze::Handle driver = nullptr;
    ze::Handle handle = nullptr;
    ze::DeviceProperties properties{};
    std::string driver_version;
    std::string pci_address;
    std::uint64_t memory_bytes = 0;
    bool has_fp64 = false;
    ze::u32 compute_queues = 0;  ///< Their group.
    std::string problem;         ///< Why it cannot run kernels.
};

/// Level Zero's loader, and the devices of all its drivers. It starts once in a process, and stays.
struct Loader : ze::Functions {
    std::vector<PhysicalDevice> physical_devices;
};

WantedLibrary wanted_loader();
/// Fails with `ErrorCode::unavailable`. Any thread may call it.
const Loader& loader();

std::string text_of(ze::Result result);
/// Throws `ErrorCode::unavailable`. `action` completes "could not".
void check(ze::Result result, std::string_view action);

/// Calls `list(arguments..., count, items)` for the count and then for the items.
template <typename Item = ze::Handle, typename List, typename... Arguments>
std::vector<Item> enumerate(std::string_view action, List list, Arguments... arguments) {
    ze::u32 count = 0;
    check(list(arguments..., &count, nullptr), action);
    std::vector<Item> items(count);
    if (count != 0) check(list(arguments..., &count, items.data()), action);
    items.resize(std::min<std::size_t>(count, items.size()));
    return items;
}

/// A driver need not end a text that fills its field.
template <std::size_t size>
std::string text_in(const std::array<char, size>& field) {
    const std::string_view whole(field.data(), size);
    return std::string(whole.substr(0, whole.find('\0')));
}

}  // namespace backplane::level_zero
