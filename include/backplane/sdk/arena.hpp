#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

#include <backplane/error.hpp>

namespace backplane {

/// A buffer that is in use from step `first` to step `last`, both included.
struct Lifetime {
    std::uint64_t size;
    std::size_t first;
    std::size_t last;
};

struct ArenaPlan {
    std::vector<std::uint64_t> offsets;
    std::uint64_t size = 0;
};

/// Places buffers in one arena so that two live at the same time never overlap.
/// Largest first, each in the tightest gap: optimal packing is NP-hard, and this comes close.
inline ArenaPlan plan_arena(std::span<const Lifetime> buffers, std::uint64_t alignment) {
    constexpr std::uint64_t largest_arena = std::uint64_t{1} << 62U;
    std::vector<std::size_t> by_size(buffers.size());
    std::iota(by_size.begin(), by_size.end(), 0);
    std::ranges::stable_sort(by_size, std::greater(), [&](std::size_t index) { return buffers[index].size; });

    ArenaPlan plan{std::vector<std::uint64_t>(buffers.size(), 0), 0};
    const auto offset_of = [&](std::size_t index) { return plan.offsets[index]; };
    const auto padded_size = [&](std::size_t index) {
        return (buffers[index].size + alignment - 1) / alignment * alignment;
    };
    std::vector<std::size_t> by_offset;
    for (const std::size_t index : by_size) {
        const Lifetime& buffer = buffers[index];
        if (buffer.size > largest_arena || plan.size > largest_arena) {
            fail(ErrorCode::out_of_memory, "the tensors need more memory than can be addressed");
        }
        std::uint64_t free_from = 0;
        std::uint64_t tightest = UINT64_MAX;
        for (const std::size_t placed : by_offset) {
            if (buffers[placed].last < buffer.first || buffer.last < buffers[placed].first) continue;
            const std::uint64_t gap = offset_of(placed) - std::min(free_from, offset_of(placed));
            if (gap >= padded_size(index) && gap < tightest) {
                tightest = gap;
                plan.offsets[index] = free_from;
            }
            free_from = std::max(free_from, offset_of(placed) + padded_size(placed));
        }
        if (tightest == UINT64_MAX) plan.offsets[index] = free_from;
        plan.size = std::max(plan.size, offset_of(index) + padded_size(index));
        by_offset.insert(std::ranges::upper_bound(by_offset, offset_of(index), {}, offset_of), index);
    }
    return plan;
}

}  // namespace backplane
