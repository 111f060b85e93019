#pragma once

#include <chrono>
#include <mutex>

#include "gpu_runtime/device.hpp"

namespace backplane::gpu_runtime {

/// Reads the times of a device's events. Any thread may use it.
class Clock {
public:
    using Time = std::chrono::steady_clock::time_point;

    explicit Clock(const Device& device) : device_(device) {}

    [[nodiscard]] std::chrono::nanoseconds between(Handle start, Handle end) const {
        float milliseconds = 0;
        device_.call("read its clock", &Functions::time_between, &milliseconds, start, end);
        return std::chrono::round<std::chrono::nanoseconds>(
            std::chrono::duration<double, std::milli>(milliseconds));
    }

    /// When an event that is done happened, by the host's clock. A driver tells only the time between two, so
    /// this records another on an idle stream, where it happens at once.
    [[nodiscard]] Time on_host(Handle event) {
        const std::scoped_lock lock(mutex_);
        if (!stream_) stream_ = device_.make_stream();
        if (!now_) now_ = device_.make_event(0);
        device_.call("record an event", &Functions::record_event, now_.get(), stream_.get());
        device_.call("finish its work", &Functions::wait_for_event, now_.get());
        const Time now = Time::clock::now();
        return now - between(event, now_.get());
    }

private:
    const Device& device_;
    std::mutex mutex_;
    Owned stream_;
    Owned now_;
};

}  // namespace backplane::gpu_runtime
