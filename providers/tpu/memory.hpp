#pragma once

#include <backplane/sdk/host_timer_profiler.hpp>

#include "common/allocations.hpp"
#include "tpu/client.hpp"

namespace backplane::tpu {

/// Bytes that never change: on the host, on a device, or on both. Any thread may use it.
class Content {
public:
    using Bytes = std::shared_ptr<const std::vector<std::byte>>;

    explicit Content(std::vector<std::byte> bytes);
    explicit Content(std::shared_ptr<Array> array) : size_(array->type.bytes()), array_(std::move(array)) {}

    [[nodiscard]] std::uint64_t size() const { return size_; }
    void read(const Client& client, std::uint64_t offset, std::span<std::byte> to);
    Bytes on_host(const Client& client);
    /// It is uploaded once, and then stays.
    std::shared_ptr<Array> on_device(const Client& client, const Type& type, PJRT_Device* device,
                                     Uploads& uploads);

private:
    void fetch(const Client& client);

    std::mutex mutex_;
    std::uint64_t size_;
    Bytes bytes_;
    std::shared_ptr<Array> array_;
};

/// PJRT's buffers are whole tensors that never change, where the host needs ranges of bytes. So a buffer here
/// is only a range of addresses, parts of which show some content. Bytes reach the device when a kernel says
/// their type.
class TpuMemory final : public DeviceMemory {
public:
    TpuMemory(const Client& client, std::uint32_t index, HostTimerProfiler& profiler);

    DeviceBuffer allocate(std::uint64_t size, std::uint64_t alignment) override;
    void free(const DeviceBuffer& buffer) noexcept override;
    void copy_to_device(std::span<const std::byte> from, const DeviceBuffer& to, Stream* stream) override;
    void copy_from_device(const DeviceBuffer& from, std::span<std::byte> to, Stream* stream) override;
    void copy_between(const DeviceBuffer& from, const DeviceBuffer& to, Stream* stream) override;
    [[nodiscard]] MemoryInfo info() const override;

    /// What the range holds, as one content. If it `expires`, it then holds nothing.
    std::shared_ptr<Content> content_of(const DeviceBuffer& range, bool expires);
    /// Has the range show the start of the content.
    void show(const DeviceBuffer& range, std::shared_ptr<Content> content);

private:
    struct View {
        std::uint64_t start;  ///< In the buffer.
        std::uint64_t size;
        std::shared_ptr<Content> content;
        std::uint64_t offset;  ///< In the content.
    };

    struct Allocation {
        std::uint64_t size;
        std::map<std::uint64_t, View> views;  ///< By start. They do not overlap.
    };

    /// Cut to the range, and counted from its start.
    [[nodiscard]] std::vector<View> views_in(const DeviceBuffer& range) const;
    void replace(const DeviceBuffer& range, std::vector<View> views);
    [[nodiscard]] Allocation& allocation_of(const DeviceBuffer& range) const;

    const Client& client_;
    std::uint32_t index_;
    HostTimerProfiler& profiler_;
    const KernelStep download_{.name = "download"};
    std::uint64_t largest_;
    mutable std::mutex mutex_;
    std::map<const void*, std::unique_ptr<Allocation>> allocations_;
    AllocatedBytes allocated_;
};

/// Part of a buffer.
inline DeviceBuffer range_of(DeviceBuffer buffer, std::uint64_t offset, std::uint64_t size) {
    expect_room_at(offset, size, buffer.size);
    buffer.offset += offset;
    buffer.size = size;
    return buffer;
}

}  // namespace backplane::tpu
