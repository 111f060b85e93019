#pragma once

#include <backplane/boundary.hpp>
#include <backplane/sdk/discovery.hpp>

#include "plugins/connection.hpp"

// The SDK's interfaces over a plugin's C tables. Where an optional entry is null, a proxy falls back
// on the interface's own default. A provider keeps its connection alive, and outlives the rest.

namespace backplane::core {

/// Owns a plugin's handle, which may be null, as may the entry that destroys it. A proxy gets it in this
/// form, so that it is destroyed even if there is no memory for the proxy.
template <typename Handle>
class Owned {
public:
    Owned(Handle* handle, void (*destroy)(Handle*)) : handle_(handle), destroy_(destroy) {}
    Owned(Owned&& other) noexcept
        : handle_(other.handle_), destroy_(std::exchange(other.destroy_, nullptr)) {}
    Owned& operator=(Owned&&) = delete;
    ~Owned() {
        if (destroy_ != nullptr) destroy_(handle_);
    }

    [[nodiscard]] Handle* get() const { return handle_; }

private:
    Handle* handle_;
    void (*destroy_)(Handle*);
};

std::unique_ptr<HardwareDiscovery> make_discovery_proxy(std::shared_ptr<Connection> connection);

/// Takes over `handle`.
std::unique_ptr<CustomKernel> make_kernel_proxy(const Connection& connection, bp_kernel* handle);
/// Takes over `handle`.
std::unique_ptr<Stream> make_stream_proxy(const bp_streams_table& table, bp_stream* handle);
std::unique_ptr<DeviceMemory> make_memory_proxy(const bp_memory_table& table, bp_provider* handle);

/// The plugin's handle of a stream that it made, or null for null.
bp_stream* handle_of(Stream* stream);

inline bp_services to_c(const Services& services) {
    return {sizeof(bp_services), services.executor.table(), services.cancellation.table(),
            services.progress.table()};
}

/// Calls `entry(arguments..., &flag, error)`.
template <typename Entry, typename... Arguments>
bool receive_flag(const Entry& entry, Arguments... arguments) {
    std::int32_t flag = 0;
    call_checked(entry, arguments..., &flag);
    return flag != 0;
}

}  // namespace backplane::core
