#include <atomic>
#include <future>

#include <catch2/catch_test_macros.hpp>

#include <backplane/sdk/host_memory.hpp>

#include "profiler/profiler.hpp"

namespace backplane::core {
namespace {

constexpr std::chrono::seconds patience{20};

/// Its sensor answers the thread that made it at once, and any other only when it is let go.
class SlowSensor final : public ProfiledDevice {
public:
    [[nodiscard]] const HardwareDevice& details() const override { return details_; }
    [[nodiscard]] DeviceMemory& memory() const override { return memory_; }
    [[nodiscard]] HardwareProfiler* own_profiler() const override { return nullptr; }

    [[nodiscard]] Telemetry telemetry() const override {
        if (std::this_thread::get_id() == maker_) {
            ++prompt_readings;
        } else if (!was_held_.exchange(true)) {
            holding_.set_value();
            gave_up = released_.wait_for(patience) == std::future_status::timeout;
        }
        return {};
    }

    [[nodiscard]] bool holds_a_reader() const {
        return held_.wait_for(patience) == std::future_status::ready;
    }
    void let_go() { release_.set_value(); }

    mutable std::atomic<int> prompt_readings = 0;
    mutable std::atomic<bool> gave_up = false;

private:
    HardwareDevice details_{.id = "slow:0"};
    mutable HostMemory memory_;
    std::thread::id maker_ = std::this_thread::get_id();
    mutable std::atomic<bool> was_held_ = false;
    mutable std::promise<void> holding_;
    std::future<void> held_ = holding_.get_future();
    std::promise<void> release_;
    std::future<void> released_ = release_.get_future();
};

TEST_CASE("sessions start, stop and are summarised while the sampler waits for a sensor") {
    const auto device = std::make_shared<SlowSensor>();
    Profiler profiler([](const HardwareDevice&, DeviceProfile&) {});
    profiler.attach(device);
    profiler.start("long");
    REQUIRE(device->holds_a_reader());

    const int readings = device->prompt_readings;
    CHECK(profiler.recording("long", true).wall_ms > 0);
    CHECK(device->prompt_readings == readings);
    profiler.start("brief");
    profiler.stop("brief");
    CHECK(device->prompt_readings == readings + 2);
    profiler.forget("brief");

    CHECK_FALSE(device->gave_up);
    device->let_go();
}

}  // namespace
}  // namespace backplane::core
