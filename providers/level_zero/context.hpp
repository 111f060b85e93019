#pragma once

#include <deque>
#include <mutex>

#include "level_zero/sysman.hpp"

namespace backplane::level_zero {

struct PooledEvent {
    ze::Handle handle;
    ze::u64* timestamp;  ///< In host memory that the device writes.
    bool is_timed = false;
};

/// An opened device. Any thread may use it. Its methods give Level Zero's results.
class Context {
public:
    /// Fails with `ErrorCode::unavailable`.
    explicit Context(const PhysicalDevice& its_device);
    Context(const Context&) = delete;
    Context& operator=(const Context&) = delete;
    ~Context();

    [[nodiscard]] ze::Handle handle() const { return handle_; }

    ze::Result allocate_on_device(std::size_t size, void** memory) const;
    ze::Result allocate_on_host(std::size_t size, void** memory) const;

    /// Events come from pools of a fixed size, so they are used again rather than destroyed.
    ze::Result take_event(PooledEvent*& event);
    void give_back(PooledEvent* event);

    const PhysicalDevice& device;
    const Sysman sysman{device};

private:
    struct Pool {
        ze::Handle handle = nullptr;
        void* timestamps = nullptr;
    };

    /// Only while no event is idle. It succeeds if at least one then is.
    ze::Result add_pool();
    void destroy(const Pool& pool) const;

    ze::Handle handle_ = nullptr;
    std::mutex mutex_;
    std::vector<Pool> pools_;
    std::deque<PooledEvent> events_;
    std::vector<PooledEvent*> idle_;
};

/// An immediate command list, whose commands may overlap unless a barrier is between them. So one follows
/// each.
class OrderedList {
public:
    explicit OrderedList(ze::Handle handle) : handle_(handle) {}

    [[nodiscard]] ze::Handle handle() const { return handle_; }

    /// Calls one of the `append_` functions, without an event.
    template <typename Append, typename... Arguments>
    ze::Result append(Append command, Arguments... arguments) {
        const std::scoped_lock lock(mutex_);
        const ze::Result result = command(handle_, arguments..., nullptr, 0, nullptr);
        return result != ze::success ? result : loader().append_barrier(handle_, nullptr, 0, nullptr);
    }

    /// The event is done once the commands so far are.
    ze::Result record(const PooledEvent& event);

private:
    ze::Handle handle_;
    std::mutex mutex_;
};

}  // namespace backplane::level_zero
