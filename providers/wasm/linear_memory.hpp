#pragma once

#include <map>
#include <mutex>

#include <backplane/sdk/host_memory.hpp>

#include "wasm/engine.hpp"

namespace backplane::wasm {

/// The one memory that all of a device's modules import, and all that their code can reach. It grows, but
/// never moves, so a buffer's handle is the host's address of it.
class LinearMemory final : public HostMemory {
public:
    explicit LinearMemory(const Engine& engine);

    [[nodiscard]] bp_memory_space space() const override { return BP_MEMORY_DEVICE; }
    DeviceBuffer allocate(std::uint64_t size, std::uint64_t alignment) override;
    void free(const DeviceBuffer& buffer) noexcept override;
    [[nodiscard]] MemoryInfo info() const override;

    [[nodiscard]] Handle handle() const { return handle_.get(); }
    /// What the modules call that place.
    [[nodiscard]] std::uint32_t offset_of(const void* address) const {
        return address != nullptr ? static_cast<std::uint32_t>(static_cast<const std::byte*>(address) - base_)
                                  : 0;
    }

private:
    void grow_to(std::uint64_t end);

    const Engine& engine_;
    Owned handle_{nullptr, engine_.delete_memory};
    std::byte* base_ = nullptr;
    mutable std::mutex mutex_;
    std::map<std::uint64_t, std::uint64_t> taken_;  ///< From the start of each buffer to its end.
    std::uint64_t pages_;
    std::uint64_t allocated_ = 0;
    std::uint64_t peak_ = 0;
};

}  // namespace backplane::wasm
