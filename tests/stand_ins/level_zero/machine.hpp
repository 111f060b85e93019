#pragma once

// Stands in for Intel's Level Zero driver, behind the real loader, with a GPU whose kernels run on PoCL and
// an NPU. It is strict where the real one is: commands wait until the host does, those between two barriers
// run in reverse, only its own allocations are valid addresses, and its clock wraps.
//
// STAND_IN_LEVEL_ZERO has words for what else it pretends: no_fp64, only_npu, lost, lost_in_a_launch,
// no_sysman, no_permission and no_compiler.

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <mutex>
#include <string>

#include <level_zero/ze_ddi.h>

#define STAND_IN_EXPORT extern "C" __attribute__((visibility("default")))

namespace stand_in {

inline constexpr std::uint64_t memory_bytes = std::uint64_t{2} << 30U;
inline constexpr std::uint64_t ticks_per_second = 19'200'000;
inline constexpr std::uint32_t timestamp_bits = 32;
inline constexpr std::uint32_t gpu_id = 0x7357;
/// Starts what the stand-in for ocloc gives. The device, the options and the source follow, on lines of their
/// own.
inline constexpr std::string_view binary_mark = "stand-in binary\n";

inline bool is(const std::string& word) {
    const char* words = std::getenv("STAND_IN_LEVEL_ZERO");
    return words != nullptr && (' ' + std::string(words) + ' ').find(' ' + word + ' ') != std::string::npos;
}

/// Held while anything is allocated, queued or run.
std::recursive_mutex& machine_mutex();

/// Gives what there is room for of a list, as the functions with a count do.
template <typename Item>
ze_result_t give_list(std::initializer_list<Item> items, std::uint32_t* count, Item* out) {
    if (*count == 0 || *count > items.size()) *count = static_cast<std::uint32_t>(items.size());
    if (out != nullptr) std::copy_n(items.begin(), *count, out);
    return ZE_RESULT_SUCCESS;
}

/// A handle that stands for nothing but its number.
template <typename Handle>
Handle numbered(std::size_t number) {
    static std::uint64_t objects[8];
    return reinterpret_cast<Handle>(&objects[number]);
}

ze_result_t list_devices(std::uint32_t* count, ze_device_handle_t* devices);
bool is_gpu(ze_device_handle_t device);
ze_result_t describe(ze_device_handle_t device, ze_device_properties_t* properties);

std::uint64_t used_bytes();
bool is_allocated(const void* start, std::size_t size);
/// Memory that PoCL's kernels reach.
void* allocate_shared(std::size_t size, std::size_t alignment);
void free_shared(void* memory);

/// The launch with the kernel's arguments as they are now. Empty if one is missing or invalid.
std::function<bool()> bind_launch(ze_kernel_handle_t kernel, const ze_group_count_t& groups);

}  // namespace stand_in
