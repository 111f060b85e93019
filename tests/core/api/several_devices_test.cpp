#include <array>

#include "core/api/support.hpp"

namespace backplane::testing {
namespace {

using Names = std::vector<std::string>;

constexpr std::int64_t length = 1024;
constexpr std::uint64_t vector_bytes = length * sizeof(float);
constexpr std::uint64_t weight_bytes = 16 * vector_bytes;

/// `newer_plugin` and `older_plugin` wrap `sim`, and so are other ways to the same hardware.
struct Machine {
    explicit Machine(std::map<std::string, std::uint64_t> caps = {}, std::optional<Isolation> isolation = {})
        : runtime({.plugin_paths = {BACKPLANE_STAND_INS "/sim", BACKPLANE_STAND_INS "/resized"},
                   .log_level = LogLevel::warning,
                   .log = [this](LogLevel, std::string_view message) { warnings.emplace_back(message); },
                   .isolation = isolation,
                   .no_cache = true,
                   .memory_caps = std::move(caps)}) {}

    [[nodiscard]] std::uint64_t counted(const std::string& device) const {
        return runtime.open(device).memory_info().counted_bytes.value();
    }

    Names warnings;
    Runtime runtime;
};

/// Multiplies `x: f32[16, length]` by 2, 3, 4 and 5, each of which is a weight of its size.
Model four_layers() {
    ModelBuilder builder(17);
    builder.input("x0", DataType::f32, {16, length});
    for (int layer = 0; layer < 4; ++layer) {
        const std::string weight = concatenate('w', layer);
        Floats elements(16 * length, static_cast<float>(layer + 2));
        elements.front() = 1;  // Equal elements would be kept as one.
        builder.constant(weight, Tensor::of({16, length}, std::move(elements)))
            .node({"Mul",
                   {concatenate('x', layer), weight},
                   {concatenate('x', layer + 1)},
                   {},
                   concatenate("layer", layer)});
    }
    return builder.output("x4").build();
}

float run_layers(Context& context) {
    context.bind_input("x0", Tensor::of({16, length}, Floats(16 * length, 1)));
    context.run();
    return floats_of(context.output("x4")).back();
}

Names devices_of(const CompiledModel& compiled) {
    Names devices;
    for (const NodePlacement& node : compiled.explain().nodes) devices.push_back(node.device);
    return devices;
}

Names copies_of(const CompiledModel& compiled) {
    Names copies;
    for (const CopyReport& copy : compiled.explain().copies) {
        copies.push_back(concatenate(copy.tensor, ' ', copy.from, '>', copy.to, ' ',
                                     copy.bytes ? concatenate(*copy.bytes) : copy.bytes_formula));
    }
    return copies;
}

ErrorCode code_of(const std::function<void()>& work) try {
    work();
    return ErrorCode::internal;
} catch (const Error& error) {
    return error.code();
}

TEST_CASE_METHOD(Machine, "the copies that are explained are those that a run is counted to make") {
    const CompiledModel compiled(runtime, sum_and_product(),
                                 {.devices = "sim:0", .pins = {{"times", "sim:2"}}});
    CHECK(copies_of(compiled).front() == "a host>sim:0 4*n");
    Context context(compiled);
    run_with(context, Floats(10, 1), Floats(10, 2));
    CHECK(copies_of(compiled) == Names{"a host>sim:0 40", "b host>sim:0 40", "sum sim:0>host 40",
                                       "sum host>sim:2 40", "a host>sim:2 40", "result sim:2>host 40"});
    const Explanation explanation = compiled.explain();
    for (const std::string device : {"sim:0", "sim:2"}) {
        std::uint64_t to = 0;
        std::uint64_t from = 0;
        for (const CopyReport& copy : explanation.copies) {
            to += copy.to == device ? copy.bytes.value() : 0;
            from += copy.from == device ? copy.bytes.value() : 0;
        }
        const ProviderStats statistics = runtime.open(device).statistics();
        CHECK(statistics.bytes_to_device == to);
        CHECK(statistics.bytes_from_device == from);
        CHECK(statistics.launches == 1);
    }
    REQUIRE(explanation.stages.size() == 2);
    CHECK(explanation.stages[1].nodes == Names{"times"});
    CHECK(explanation.stages[1].sources == std::vector<std::uint64_t>{0});
    CHECK(explanation.copies[3].from_stage == 0);
    CHECK(explanation.copies[3].to_stage == 1);
    CHECK_FALSE(explanation.copies[5].to_stage.has_value());

    context.bind_input("b", row(Floats(10, 2)).to(runtime.open("sim:0")));
    context.run();
    CHECK(std::ranges::count(copies_of(compiled), "b host>sim:0 40") == 0);
}

TEST_CASE("a device keeps the layers that fit under its cap, and the next gets the rest") {
    // The input and the output of a stage each take as much as one weight.
    const Machine machine({{"sim:0", (4 * weight_bytes) - 1}});
    {
        const CompiledModel compiled(machine.runtime, four_layers(),
                                     {.devices = "sim:0,sim:2", .no_fallback = true});
        Context context(compiled);
        CHECK(run_layers(context) == 120);
        CHECK(devices_of(compiled) == Names{"sim:0", "sim:2", "sim:2", "sim:2"});
        CHECK(machine.counted("sim:0") == 3 * weight_bytes);
        CHECK(compiled.statistics().compilations == 2);
        REQUIRE(machine.warnings.size() == 1);
        CHECK_THAT(machine.warnings[0],
                   ContainsSubstring("1 on sim:0, 3 on sim:2") && ContainsSubstring("cap of 262143 bytes"));
    }
    CHECK(machine.counted("sim:0") == 0);
    CHECK_FALSE(machine.runtime.open("sim:2").memory_info().cap_bytes.has_value());
    CHECK_THROWS_WITH(
        CompiledModel(machine.runtime, four_layers(), {.devices = "sim:0", .no_fallback = true}),
        ContainsSubstring("memory cap"));
}

TEST_CASE("weights that fit but leave no working memory make way at the first run") {
    const std::string device = GENERATE("sim:0", "sim:1", "sim:2");
    const Machine machine({{"sim", 5 * weight_bytes}}, GENERATE(Isolation::none, Isolation::full));
    const CompiledModel compiled(machine.runtime, four_layers(), {device});
    CHECK(devices_of(compiled) == Names(4, device));
    Context context(compiled);
    CHECK(run_layers(context) == 120);
    CHECK(devices_of(compiled).front() == device);
    CHECK(devices_of(compiled).back() == "cpu:0");
    REQUIRE(machine.warnings.size() == 1);
    CHECK_THAT(machine.warnings[0], ContainsSubstring("memory cap of 327680 bytes"));
}

TEST_CASE("a model that just fits stays") {
    const Machine machine({{"sim", 6 * weight_bytes}});
    Context context(CompiledModel(machine.runtime, four_layers(), {.devices = "sim", .no_fallback = true}));
    CHECK(run_layers(context) == 120);
    CHECK(machine.counted("sim") == 6 * weight_bytes);
}

TEST_CASE("two ways to one piece of hardware share its cap") {
    const Machine machine({{"sim:0", vector_bytes}});
    const Tensor vector = row(Floats(length));
    const Device twin = machine.runtime.open("newer_plugin:0");
    std::optional<Tensor> held = vector.to(machine.runtime.open("sim:0"));
    CHECK(twin.memory_info().cap_bytes == vector_bytes);
    CHECK_THROWS_WITH(row({1}).to(twin),
                      "newer_plugin:0 needs 4 bytes more, but its memory cap of 4096 bytes leaves only 0");
    CHECK(code_of([&] { std::ignore = vector.to(twin); }) == ErrorCode::out_of_memory);
    CHECK_NOTHROW(vector.to(machine.runtime.open("newer_plugin:1")));
    held.reset();
    CHECK_NOTHROW(vector.to(twin));
}

TEST_CASE("a state that outgrows the cap moves to the host") {
    const Machine machine({{"sim", 10 * vector_bytes}});
    const Model model = ModelBuilder(17)
                            .input("past", DataType::f32, {"n", length})
                            .input("step", DataType::f32, {1, length})
                            .node({"Add", {"step", "step"}, {"twice"}})
                            .node({"Concat", {"past", "twice"}, {"present"}, {{"axis", 0}}})
                            .output("present")
                            .build()
                            .carrying({{"present", "past"}});
    Context context(CompiledModel(machine.runtime, model, {"sim"}));
    for (const float value : {1.0F, 2.0F}) {
        context.bind_input("step", Tensor::of({1, length}, Floats(length, value)));
        context.run();
    }
    const Floats present = floats_of(context.output("present"));
    CHECK((present.size() == 2 * length && present.front() == 2 && present.back() == 4));
    CHECK_THAT(machine.warnings.back(), ContainsSubstring("a state moves to the host"));
}

TEST_CASE("a lost device fails its runs, and can be opened again while they are still held") {
    const Machine machine({}, GENERATE(Isolation::none, Isolation::full));
    const Device lost = machine.runtime.open("sim:0");
    Context before(CompiledModel(machine.runtime, sum_and_product(), {"sim:0"}));
    CHECK(run_with(before, {2}, {1}) == Floats{6});
    lost.set_setting("fail", "lost");
    CHECK(code_of([&] { before.run(); }) == ErrorCode::device_lost);

    Context after(
        CompiledModel(machine.runtime, sum_and_product(), {.devices = "sim:0", .no_fallback = true}));
    CHECK(run_with(after, {3}, {1}) == Floats{12});
    CHECK(machine.runtime.open("sim:0").statistics().operations == 1);
    CHECK(code_of([&] { before.run(); }) == ErrorCode::device_lost);
    CHECK(machine.warnings.empty());
}

struct Buffers {
    alignas(64) std::array<float, 2> a{1, 2};
    alignas(64) std::array<float, 2> sum{};
};

TEST_CASE("a device works in imported memory, which is not copied and counts for no cap") {
    const std::string name = GENERATE("sim:0", "newer_plugin:0", "cpu");
    const Machine machine({{"sim", 1000}});
    const Device device = machine.runtime.open(name);
    auto buffers = std::make_shared<Buffers>();
    {
        const Tensor a = Tensor::import_to(device, {2}, std::span<float>(buffers->a), buffers);
        CHECK(a.elements<float>().data() == buffers->a.data());
        CHECK(machine.counted("sim") == 0);
        const Model model = ModelBuilder(17)
                                .input("a", DataType::f32, {2})
                                .node({"Add", {"a", "a"}, {"sum"}})
                                .output("sum")
                                .build();
        Context context(CompiledModel(machine.runtime, model, {name}));
        context.bind_input("a", a);
        context.bind_output("sum", Tensor::import_to(device, {2}, std::span<float>(buffers->sum), buffers));
        buffers->a[1] = 5;
        context.run();
        CHECK(buffers->sum == std::array<float, 2>{2, 10});
        CHECK(device.statistics().bytes_to_device == 0);
        CHECK(device.statistics().bytes_from_device == 0);
        CHECK(buffers.use_count() == 3);
    }
    CHECK(buffers.use_count() == 1);
}

TEST_CASE_METHOD(Machine, "an import that cannot be is refused with the cause, and ends the loan") {
    const auto buffers = std::make_shared<Buffers>();
    const std::span<float> both(buffers->a);
    const auto expect_refusal = [&](const Device& device, std::span<float> memory, ErrorCode code,
                                    const char* cause) {
        const auto import_one = [&] { Tensor::import_to(device, {1}, memory, buffers); };
        CHECK_THROWS_WITH(import_one(), ContainsSubstring(cause));
        CHECK(code_of(import_one) == code);
    };
    expect_refusal(runtime.open("sim"), both, ErrorCode::invalid_argument, "takes 4 bytes");
    expect_refusal(runtime.open("sim"), both.last(1), ErrorCode::unsupported,
                   "importing memory to sim:0 failed: sim imports only at multiples of 64 bytes");
    expect_refusal(runtime.open("older_plugin"), both.first(1), ErrorCode::unsupported,
                   "cannot use the host's memory");
    const Machine isolated({}, Isolation::full);
    for (const char* name : {"sim", "cpu"})
        expect_refusal(isolated.runtime.open(name), both.first(1), ErrorCode::unsupported,
                       "an isolated device");
    CHECK(buffers.use_count() == 1);
}

}  // namespace
}  // namespace backplane::testing
