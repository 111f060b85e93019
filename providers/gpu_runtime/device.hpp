#pragma once

#include <atomic>

#include "common/device_loss.hpp"
#include "gpu_runtime/vendor.hpp"

namespace backplane::gpu_runtime {

/// An object of a device, which it destroys.
using Owned = std::unique_ptr<void, std::function<void(Handle)>>;

/// An opened device. It is current only during its own calls, so the host's threads keep theirs.
class Device {
public:
    Device(const Driver& its_driver, int its_number)
        : driver(its_driver),
          number(its_number),
          facts(driver.facts_of(number)),
          enter_(driver.open(number)) {}

    /// Gives the result of `work`.
    template <typename Work>
    auto while_current(const Work& work) const {
        const struct Stay {
            std::function<void()> leave;
            ~Stay() { leave(); }
        } stay{enter_()};
        return work();
    }

    /// Calls one of the driver's functions, and gives its result.
    template <typename Function, typename... Arguments>
    Result attempt(Function function, Arguments... arguments) const {
        const Result result = while_current([&] { return (driver.*function)(arguments...); });
        if (is_fatal(result)) is_lost_ = true;
        return result;
    }

    /// Throws instead. `action` completes "could not".
    template <typename Function, typename... Arguments>
    void call(std::string_view action, Function function, Arguments... arguments) const {
        if (is_lost_) fail_as_lost("the driver can no longer ", action);
        driver.check(attempt(function, arguments...), action);
    }

    using Destroy = Result (*Functions::*)(Handle);

    [[nodiscard]] Owned own(Handle object, Destroy destroy) const {
        return {object, [this, destroy](Handle owned) { attempt(destroy, owned); }};
    }

    /// For a function that gives a new object in its first parameter.
    template <typename Function, typename... Arguments>
    Owned make(std::string_view action, Function Functions::* create, Destroy destroy,
               Arguments... arguments) const {
        Handle object = nullptr;
        call(action, create, &object, arguments...);
        return own(object, destroy);
    }

    [[nodiscard]] Owned make_stream() const {
        return make("create a stream", &Functions::create_stream, &Functions::destroy_stream,
                    non_blocking_stream);
    }
    [[nodiscard]] Owned make_event(unsigned flags) const {
        return make("create an event", &Functions::create_event, &Functions::destroy_event, flags);
    }
    /// Host memory that the device reaches directly.
    [[nodiscard]] Owned make_pinned(Size size) const {
        return make("pin host memory", &Functions::allocate_pinned, &Functions::free_pinned, size,
                    mapped_memory);
    }

    [[nodiscard]] bool is_lost() const { return is_lost_; }

    const Driver& driver;
    const int number;
    const DeviceFacts facts;

private:
    Entrance enter_;
    mutable std::atomic<bool> is_lost_ = false;
};

}  // namespace backplane::gpu_runtime
