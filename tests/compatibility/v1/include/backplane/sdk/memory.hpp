#pragma once

#include <cstddef>
#include <span>

#include <backplane/error.hpp>
#include <backplane/records.hpp>
#include <backplane/sdk/stream.hpp>

namespace backplane {

using DeviceBuffer = bp_buffer;

inline bool is_host_accessible(const DeviceBuffer& buffer) {
    return buffer.space == BP_MEMORY_HOST || buffer.space == BP_MEMORY_SHARED;
}

/// The first element of a buffer for which `is_host_accessible` holds.
template <typename T = std::byte>
T* host_address(const DeviceBuffer& buffer) {
    return static_cast<T*>(static_cast<void*>(static_cast<std::byte*>(buffer.handle) + buffer.offset));
}

/// For copies: throws unless `size` bytes fit into `room`.
inline void expect_room(std::uint64_t size, std::uint64_t room) {
    if (size > room) fail(ErrorCode::invalid_argument, "cannot copy ", size, " bytes into ", room);
}

/// One device's memory. Any thread may call any method, also at the same time.
///
/// A copy with a stream is queued on it; without one, it is complete on return.
class DeviceMemory {
public:
    virtual ~DeviceMemory() = default;

    /// Where `allocate` puts buffers. A device in `BP_MEMORY_HOST` is also handed the caller's own
    /// memory, aligned only to its elements.
    [[nodiscard]] virtual bp_memory_space space() const { return BP_MEMORY_DEVICE; }
    /// `alignment` is a power of two; `size` may be 0. The host passes ranges of the result to
    /// kernels, at multiples of 256 bytes.
    virtual DeviceBuffer allocate(std::uint64_t size, std::uint64_t alignment) = 0;
    /// Lets kernels use the caller's own memory without a copy. The result is in `BP_MEMORY_SHARED`.
    /// The memory stays the caller's, and valid until the result is freed.
    virtual DeviceBuffer import_host_memory(std::span<std::byte> /*memory*/) {
        fail(ErrorCode::unsupported, "this device cannot use the host's memory in place");
    }
    /// Takes a buffer as `allocate` or `import_host_memory` returned it.
    virtual void free(const DeviceBuffer& buffer) noexcept = 0;

    virtual void copy_to_device(std::span<const std::byte> from, const DeviceBuffer& to, Stream* stream) = 0;
    virtual void copy_from_device(const DeviceBuffer& from, std::span<std::byte> to, Stream* stream) = 0;
    /// Copies between two buffers that `are_compatible`. By default it goes through the host.
    virtual void copy_between(const DeviceBuffer& from, const DeviceBuffer& to, Stream* stream) {
        if (stream != nullptr) stream->synchronize();
        std::vector<std::byte> staging(from.size);
        copy_from_device(from, staging, nullptr);
        copy_to_device(staging, to, nullptr);
    }

    /// Whether `copy_between` takes these buffers, which may be of two of the plugin's devices. The host asks
    /// once for each two, and has the receiving one copy.
    [[nodiscard]] virtual bool are_compatible(const DeviceBuffer& first, const DeviceBuffer& second) const {
        return first.device == second.device;
    }
    /// Waits for all of the device's queued work.
    virtual void synchronize() {}
    [[nodiscard]] virtual MemoryInfo info() const { return {}; }
};

/// For a provider from `HardwareDiscovery::create_compiler` whose devices have memory of their own.
class AbsentMemory final : public DeviceMemory {
public:
    DeviceBuffer allocate(std::uint64_t /*size*/, std::uint64_t /*alignment*/) override { refuse(); }
    void free(const DeviceBuffer& /*buffer*/) noexcept override {}
    void copy_to_device(std::span<const std::byte> /*from*/, const DeviceBuffer& /*to*/,
                        Stream* /*stream*/) override {
        refuse();
    }
    void copy_from_device(const DeviceBuffer& /*from*/, std::span<std::byte> /*to*/,
                          Stream* /*stream*/) override {
        refuse();
    }

private:
    [[noreturn]] static void refuse() { fail(ErrorCode::unsupported, "a target has no memory"); }
};

}  // namespace backplane
