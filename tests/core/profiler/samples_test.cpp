#include <cmath>

#include <catch2/catch_test_macros.hpp>

#include "plugins/meter.hpp"
#include "profiler/recording.hpp"

namespace backplane::core {
namespace {

SampleTime at_second(int second) {
    return SampleTime(std::chrono::seconds(second));
}

TEST_CASE("a meter gives the rate of a counter, and counts on when that is reset") {
    Meter meter;
    const Telemetry first = meter.complete({.energy_joules = 500, .busy_seconds = 9}, at_second(1));
    CHECK(first.energy_joules == 0);
    CHECK(first.unknown.at("power") == "it takes a second reading");
    const Telemetry second = meter.complete({.energy_joules = 530, .busy_seconds = 10}, at_second(3));
    CHECK(second.power_watts == 15);
    CHECK(second.utilization == 0.5);
    CHECK_FALSE(second.unknown.contains("power"));
    CHECK(meter.complete({.energy_joules = 2}, at_second(4)).energy_joules == 30);
    CHECK(meter.complete({.energy_joules = 12}, at_second(5)).power_watts == 10);
}

TEST_CASE("a reading that is not a number is unknown") {
    const Telemetry reading = Meter().complete({.power_watts = NAN}, at_second(1));
    CHECK_FALSE(reading.power_watts.has_value());
    CHECK(reading.unknown.contains("power"));
}

TEST_CASE("energy is the integral of power, without the time for which a session was stopped") {
    DeviceHistory history;
    const auto add = [&](int second, double watts) {
        history.add({at_second(second), {}, Telemetry{.power_watts = watts}});
    };
    add(0, 10);
    add(2, 30);
    history.pause();
    add(100, 5);
    add(102, 5);
    DeviceProfile profile;
    history.summarize(profile);
    CHECK(profile.energy_joules == 50);
    CHECK(profile.power_watts == 12.5);
    CHECK(profile.unknown.contains("temperature"));
}

TEST_CASE("a counter bridges a time without readings, and without one the energy is unknown") {
    const auto profile_of = [](std::optional<double> Telemetry::* sensor) {
        DeviceHistory history;
        for (int second = 0; second <= 4; ++second) {
            Telemetry reading;
            if (second != 2) reading.*sensor = 10 * second;
            history.add({at_second(second), {}, reading});
        }
        DeviceProfile profile;
        history.summarize(profile);
        return profile;
    };
    CHECK(profile_of(&Telemetry::energy_joules).energy_joules == 40);
    const DeviceProfile sampled = profile_of(&Telemetry::power_watts);
    CHECK(sampled.power_watts == 20);
    CHECK_FALSE(sampled.energy_joules.has_value());
    CHECK(sampled.unknown.at("energy") == "its sensor could not be read for some of the time");
}

TEST_CASE("a reading that arrives after a later one changes no figure, and no curve goes back in time") {
    DeviceHistory history;
    const auto add = [&](int second, double joules) {
        history.add({at_second(second), {.allocated_bytes = 1}, Telemetry{.energy_joules = joules}});
    };
    add(0, 0);
    add(4, 40);
    add(3, 30);
    DeviceProfile profile;
    history.summarize(profile);
    CHECK(profile.energy_joules == 40);
    CHECK(std::ranges::is_sorted(history.memory_bytes.points(), {}, &Series::Point::time));
}

TEST_CASE("a long series is bounded, and keeps its peak where it was") {
    Series series;
    for (int second = 0; second < 100'000; ++second) series.add(at_second(second), second == 77'777 ? 9 : 1);
    CHECK(series.points().size() <= Series::most_points);
    const Series::Point peak = std::ranges::max(series.points(), {}, &Series::Point::value);
    CHECK(peak.value == 9);
    CHECK(peak.time <= at_second(77'777));
    CHECK(peak.time > at_second(77'500));
}

TEST_CASE("slices that overlap in part are made to nest, whatever times a plugin gives") {
    Track track;
    track.summary.operations = {{.name = "step"}};
    track.timeline.events = {
        {"step", 0, 10}, {"step", 2, 3}, {"step", 8, 6}, {"absent", 1, 1}, {"step", INT64_MAX, INT64_MAX, 1}};
    const auto lanes = lanes_of(track, at_second(0));
    REQUIRE(lanes.size() == 2);
    std::vector<std::array<std::int64_t, 3>> found;
    for (const Slice& slice : lanes[0])
        found.push_back({slice.start_ns, slice.end_ns, static_cast<std::int64_t>(slice.depth)});
    CHECK(found == decltype(found){{0, 8, 0}, {2, 5, 1}, {8, 14, 0}});
    CHECK(lanes[1].at(0).end_ns >= lanes[1].at(0).start_ns);
}

}  // namespace
}  // namespace backplane::core
