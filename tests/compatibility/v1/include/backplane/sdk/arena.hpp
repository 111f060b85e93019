#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <numeric>
#include <set>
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

namespace detail {

/// Throws long before a sum of such sizes could overflow.
inline std::uint64_t addressable(std::uint64_t size) {
    if (size <= std::uint64_t{1} << 62U) return size;
    fail(ErrorCode::out_of_memory, "the tensors need more memory than can be addressed");
}

/// The positions of `buffers`, in the order of one of their fields.
template <typename Order, typename Field>
std::vector<std::size_t> ordered(std::span<const Lifetime> buffers, Order order, Field Lifetime::* field) {
    std::vector<std::size_t> positions(buffers.size());
    std::iota(positions.begin(), positions.end(), 0);
    std::ranges::stable_sort(positions, order, [&](std::size_t index) { return buffers[index].*field; });
    return positions;
}

/// Optimal packing is NP-hard, and this comes close. It compares every two buffers.
inline ArenaPlan pack_largest_first(std::span<const Lifetime> buffers) {
    ArenaPlan plan{std::vector<std::uint64_t>(buffers.size(), 0), 0};
    const auto offset_of = [&](std::size_t index) { return plan.offsets[index]; };
    std::vector<std::size_t> by_offset;
    for (const std::size_t index : ordered(buffers, std::greater(), &Lifetime::size)) {
        const Lifetime& buffer = buffers[index];
        std::uint64_t free_from = 0;
        std::uint64_t tightest = UINT64_MAX;
        for (const std::size_t placed : by_offset) {
            if (buffers[placed].last < buffer.first || buffer.last < buffers[placed].first) continue;
            const std::uint64_t gap = offset_of(placed) - std::min(free_from, offset_of(placed));
            if (gap >= buffer.size && gap < tightest) {
                tightest = gap;
                plan.offsets[index] = free_from;
            }
            free_from = std::max(free_from, offset_of(placed) + buffers[placed].size);
        }
        if (tightest == UINT64_MAX) plan.offsets[index] = free_from;
        plan.size = addressable(std::max(plan.size, offset_of(index) + buffer.size));
        by_offset.insert(std::ranges::upper_bound(by_offset, offset_of(index), {}, offset_of), index);
    }
    return plan;
}

/// The free ranges of an arena that has no end.
class Gaps {
public:
    Gaps() { add(0, UINT64_MAX); }

    /// From the tightest gap. Gives the offset.
    std::uint64_t take(std::uint64_t size) {
        const auto [room, offset] = *by_size_.lower_bound({size, 0});
        remove(by_offset_.find(offset));
        if (room > size) add(offset + size, room - size);
        return offset;
    }

    void give_back(std::uint64_t offset, std::uint64_t size) {
        if (const auto next = by_offset_.find(offset + size); next != by_offset_.end()) size += remove(next);
        if (auto before = by_offset_.lower_bound(offset); before != by_offset_.begin()) {
            --before;
            if (before->first + before->second == offset) {
                offset = before->first;
                size += remove(before);
            }
        }
        add(offset, size);
    }

private:
    void add(std::uint64_t offset, std::uint64_t size) {
        by_offset_.emplace(offset, size);
        by_size_.emplace(size, offset);
    }

    /// Gives its size.
    std::uint64_t remove(std::map<std::uint64_t, std::uint64_t>::iterator gap) {
        by_size_.erase({gap->second, gap->first});
        return by_offset_.extract(gap).mapped();
    }

    std::map<std::uint64_t, std::uint64_t> by_offset_;
    std::set<std::pair<std::uint64_t, std::uint64_t>> by_size_;
};

/// As an allocator would during a run.
inline ArenaPlan pack_earliest_first(std::span<const Lifetime> buffers) {
    ArenaPlan plan{std::vector<std::uint64_t>(buffers.size(), 0), 0};
    const std::vector<std::size_t> by_end = ordered(buffers, std::less(), &Lifetime::last);
    auto ending = by_end.begin();
    Gaps gaps;
    for (const std::size_t index : ordered(buffers, std::less(), &Lifetime::first)) {
        const Lifetime& buffer = buffers[index];
        for (; ending != by_end.end() && buffers[*ending].last < buffer.first; ++ending) {
            if (buffers[*ending].size > 0) gaps.give_back(plan.offsets[*ending], buffers[*ending].size);
        }
        if (buffer.size == 0) continue;
        plan.offsets[index] = gaps.take(buffer.size);
        plan.size = addressable(std::max(plan.size, plan.offsets[index] + buffer.size));
    }
    return plan;
}

}  // namespace detail

/// Places buffers in one arena so that two live at the same time never overlap. Each goes in the tightest
/// gap: the largest first, or the earliest first if there are so many that this would take too long.
inline ArenaPlan plan_arena(std::span<const Lifetime> buffers, std::uint64_t alignment) {
    constexpr std::size_t most_packed_by_size = 4096;
    std::vector<Lifetime> padded(buffers.begin(), buffers.end());
    for (Lifetime& buffer : padded)
        buffer.size = (detail::addressable(buffer.size) + alignment - 1) / alignment * alignment;
    return padded.size() <= most_packed_by_size ? detail::pack_largest_first(padded)
                                                : detail::pack_earliest_first(padded);
}

}  // namespace backplane
