#pragma once

#include <sys/mman.h>

#include <backplane/sdk/host_memory.hpp>

namespace backplane::cpu {

/// Small pages stall the prefetcher as it streams a tensor, and each costs a fault in the first run.
class HugePageMemory final : public HostMemory {
public:
    DeviceBuffer allocate(std::uint64_t size, std::uint64_t alignment) override {
        constexpr std::uint64_t huge_page = std::uint64_t{2} << 20U;
        if (size < huge_page || !std::has_single_bit(alignment)) return HostMemory::allocate(size, alignment);
        const DeviceBuffer buffer = HostMemory::allocate(size, std::max(alignment, huge_page));
        madvise(buffer.handle, size / huge_page * huge_page, MADV_HUGEPAGE);
        return buffer;
    }
};

}  // namespace backplane::cpu
