#pragma once

#include <atomic>
#include <chrono>
#include <map>
#include <memory>
#include <mutex>

#include "driver/simulator.hpp"

// The driver's interface. It is all that the plugin knows of the device, and where a vendor's own runtime
// library would take over.

namespace npu {

/// Names an allocation. It is a serial number, not an address.
enum class Handle : std::uintptr_t {};

struct Range {
    Handle handle;
    std::uint64_t offset;
    std::uint64_t size;
};

/// A binary that the driver has validated. Its weights stay where they are, in device memory.
struct Executable {
    Program program;
    Range weights;
};

/// Any thread may call any method. Calls return when their work has ended.
class Device {
public:
    static constexpr std::uint64_t memory_bytes = std::uint64_t{512} << 20U;

    /// Hears of each instruction that has ended, and of the time that the host took to simulate it.
    using Observer = std::function<void(std::size_t index, const Counters&, std::chrono::nanoseconds)>;

    Handle allocate(std::uint64_t size);
    void free(Handle handle) noexcept;
    [[nodiscard]] std::uint64_t free_bytes() const;

    void write(std::span<const std::byte> from, const Range& to);
    void read(const Range& from, std::span<std::byte> to) const;
    void copy(const Range& from, const Range& to);

    [[nodiscard]] Executable load(const Range& binary) const;
    /// `ranges` are the scratch memory, the inputs and the outputs. One program runs at a time.
    void run(const Executable& executable, std::span<const Range> ranges, const Observer& observer);

    /// A program that takes more simulated cycles is stopped. 0 means no limit.
    std::atomic<std::uint64_t> watchdog_cycles = 0;

private:
    struct Allocation {
        std::unique_ptr<std::byte[]> bytes;
        std::uint64_t size;
    };

    [[nodiscard]] std::span<std::byte> bytes_of(const Range& range) const;

    std::mutex engine_mutex_;
    mutable std::mutex memory_mutex_;
    std::map<Handle, Allocation> allocations_;
    std::uint64_t free_bytes_ = memory_bytes;
    std::uintptr_t last_handle_ = 0;
};

}  // namespace npu
