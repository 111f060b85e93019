#pragma once

#include "isolation/link.hpp"
#include "isolation/shared_weights.hpp"

// The SDK's interfaces over a kernel server. A provider keeps its link alive, and outlives the rest.

namespace backplane::core::isolation {

/// Owns an object in the server.
class Remote {
public:
    Remote(Link& link, Id id) : link_(link), id_(id) {}
    Remote(const Remote&) = delete;
    Remote& operator=(const Remote&) = delete;
    ~Remote() { destroy(); }

    [[nodiscard]] Link& link() const { return link_; }
    [[nodiscard]] Id id() const { return id_; }

protected:
    void destroy() noexcept {
        if (id_ != 0) link_.call_quietly(calls::destroy, std::exchange(id_, 0));
    }

private:
    Link& link_;
    Id id_;
};

/// Null stays null. Catches a caller who mixes up the objects of two providers.
template <typename Derived, typename Interface>
Derived* remote_behind(Interface* object, const Link& link, const char* what) {
    auto* remote = dynamic_cast<Derived*>(object);
    if (object != nullptr && (remote == nullptr || &remote->link() != &link)) {
        fail(ErrorCode::invalid_argument, "the ", what, " belongs to another provider");
    }
    return remote;
}

inline Id id_of(const Remote* remote) {
    return remote != nullptr ? remote->id() : 0;
}

class RemoteStream final : public Stream, public Remote {
public:
    using Remote::Remote;
    /// The queue goes first, since it may still read what is kept for it.
    ~RemoteStream() override { destroy(); }

    std::unique_ptr<Event> record() override;
    void wait_for(Event& event) override;
    void synchronize() override;

    /// Holds on to memory that queued work reads, until the queue is next emptied.
    void keep(std::shared_ptr<void> memory) { kept_.push_back(std::move(memory)); }

private:
    std::vector<std::shared_ptr<void>> kept_;
};

/// Addresses in the server mean nothing here, so to the host all of a device's own memory is opaque.
inline DeviceBuffer as_opaque(DeviceBuffer buffer) {
    buffer.space = BP_MEMORY_DEVICE;
    return buffer;
}

/// The provider must be initialised.
std::unique_ptr<DeviceMemory> make_remote_memory(Link& link, std::uint32_t device);
std::unique_ptr<CustomKernel> make_remote_kernel(Link& link, Id id, SharedWeights& weights);

}  // namespace backplane::core::isolation
