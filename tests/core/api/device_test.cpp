#include "core/api/support.hpp"

namespace backplane::testing {
namespace {

/// The `sim` stand-in has opaque memory, and does queued work only when it is waited for.
struct Simulated {
    std::vector<std::string> warnings;
    Runtime runtime{{.plugin_paths = {BACKPLANE_STAND_INS "/sim"},
                     .denied = {"cpu"},
                     .log_level = LogLevel::warning,
                     .log = [this](LogLevel, std::string_view message) { warnings.emplace_back(message); }}};
};

/// `result = (a * a - b) * a`, of which sim cannot do the subtraction.
Model with_a_detour() {
    return ModelBuilder(17)
        .input("a", DataType::f32, {"n"})
        .input("b", DataType::f32, {"n"})
        .node({"Mul", {"a", "a"}, {"square"}, {}, "first"})
        .node({"Sub", {"square", "b"}, {"difference"}, {}, "minus"})
        .node({"Mul", {"difference", "a"}, {"result"}, {}, "last"})
        .output("result")
        .build();
}

TEST_CASE_METHOD(Simulated,
                 "each kind of device gives the right answers around a fallback, and leaks nothing") {
    const std::string device = GENERATE("sim:0", "sim:1", "sim:2", "sim:3");
    {
        const CompiledModel compiled(runtime, with_a_detour(), {device});
        Context context(compiled);
        CHECK(run_with(context, {2, 3}, {1, 1}) == Floats{6, 24});
        CHECK(run_with(context, Floats(100, 4), Floats(100, 6)) == Floats(100, 40));
        CHECK(run_with(context, {1, 5}, {0, 5}) == Floats{1, 100});
        CHECK(compiled.statistics().compilations == (device == "sim:1" ? 5 : 3));
        const Explanation explanation = compiled.explain();
        CHECK(explanation.kernels.size() == 3);
        CHECK(explanation.nodes.at(0).device == device);
        CHECK(explanation.nodes.at(1).reason == device + ": sim has no sub");
        CHECK(warnings.size() == 1);
    }
    CHECK(runtime.open(device).memory_info().allocated_bytes == 0);
    CHECK_THROWS_WITH(CompiledModel(runtime, with_a_detour(), {.devices = device, .no_fallback = true}),
                      ContainsSubstring("node 'minus' (Sub)") && ContainsSubstring("sim has no sub"));
}

TEST_CASE_METHOD(Simulated, "tensors on any device can be bound, and updated in place") {
    Context context(CompiledModel(runtime, sum_and_product(), {GENERATE("sim:0", "sim:2", "reference")}));
    const Tensor state = row({1, 2}).to(runtime.open("sim:0"));
    CHECK_THROWS_WITH(state.bytes(), ContainsSubstring("on a device"));
    context.bind_input("a", state);
    context.bind_input("b", row({1, 1}));
    context.bind_output("sum", state);
    context.run();
    context.run();
    CHECK(floats_of(state.to(runtime.open("sim:1"))) == Floats{3, 4});
    CHECK(floats_of(context.output("result")) == Floats{6, 12});
}

TEST_CASE_METHOD(Simulated, "pins split a model between two devices") {
    const CompiledModel compiled(runtime, sum_and_product(),
                                 {.devices = "sim:0", .pins = {{"times", "sim:2"}}});
    Context context(compiled);
    CHECK(run_with(context, {1, 2}, {3, 4}) == Floats{4, 12});
    CHECK(compiled.explain().nodes.at(1).device == "sim:2");
    CHECK(warnings.empty());
}

TEST_CASE_METHOD(Simulated, "a failure of queued work ends the run, and the context recovers") {
    const Device device = runtime.open("sim:2");
    Context context(CompiledModel(runtime, with_a_detour(), {"sim:2"}));
    CHECK(run_with(context, {2}, {1}) == Floats{6});
    const auto in_use = device.memory_info().allocated_bytes;
    device.set_setting("fail", "1");
    CHECK(device.settings() == Settings{{"fail", "1"}});
    CHECK_THROWS_WITH(context.run(), "sim was told to fail");
    CHECK(device.memory_info().allocated_bytes == in_use);
    device.set_setting("fail", "0");
    CHECK(run_with(context, {3}, {1}) == Floats{24});
}

TEST_CASE_METHOD(Simulated, "a device is listed, resolved, counted and profiled") {
    CHECK(std::ranges::count(runtime.inventory().plugins, "sim", &PluginRecord::name) == 1);
    CHECK(runtime.resolve("0000:a3:00.0").id == "sim:3");
    const Device device = runtime.open("sim");
    Context context(CompiledModel(runtime, sum_and_product(), {"sim:0"}));
    device.start_profile("once");
    run_with(context, {1}, {1});
    device.stop_profile("once");
    context.run();
    CHECK(device.profile("once").operations.at(0).calls == 1);
    CHECK(device.statistics().operations == 2);
    CHECK_FALSE(device.statistics().mean_ms.has_value());
    device.reset_profiles();
    CHECK_THROWS_WITH(device.profile("once"), ContainsSubstring("no profiling session 'once'"));
}

}  // namespace
}  // namespace backplane::testing
