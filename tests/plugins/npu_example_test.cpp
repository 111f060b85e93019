// What the command cannot show of the example plugin. tests/tools/test_npu_example.py has the rest.

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <backplane/graph/builder.hpp>

#include "plugins/registry.hpp"

using namespace backplane;
using Catch::Matchers::ContainsSubstring;

namespace {

using Floats = std::vector<float>;

/// relu(x @ w) * x, for a row `x` of two elements.
Graph gated_layer() {
    Graph graph;
    GraphBuilder builder(graph);
    const ValueId x = builder.input("x", {DataType::f32, {1, 2}});
    const ValueId w = builder.constant({DataType::f32, {2, 2}}, copy_to_weight<float>(Floats{1, 2, 3, -4}));
    builder.set_origins({{"layer", "MatMul"}});
    const ValueId gate = builder.apply(Op::relu, {builder.apply(Op::dot, {x, w})});
    builder.set_origins({{"gate", "Mul"}});
    graph.outputs = {builder.mul(gate, x)};
    return graph;
}

struct Npu {
    Npu() {
        core::Registry registry({{NPU_EXAMPLE_FOLDER}}, {}, {});
        provider = registry.open(registry.find("npu_example"));
        kernel = provider->compile(graph, options, {});
        stream = provider->create_stream();
    }

    /// Queues a run on x = {2, 3}. The event is done when `result` is there.
    std::unique_ptr<Event> start() {
        DeviceMemory& memory = provider->memory();
        state = kernel->prepare({}, {});
        for (const std::uint64_t size : {std::uint64_t{8}, std::uint64_t{8}, state->scratch_bytes})
            buffers.push_back(memory.allocate(size, 256));
        const auto latest = std::span(buffers).last(3);
        memory.copy_to_device(std::as_bytes(std::span(input)), latest[0], stream.get());
        kernel->execute({{}, latest.first(1), latest.subspan(1, 1), latest[2], state.get(), stream.get()});
        memory.copy_from_device(latest[1], std::as_writable_bytes(std::span(result)), stream.get());
        return stream->record();
    }

    ~Npu() {
        for (const DeviceBuffer& buffer : buffers) provider->memory().free(buffer);
    }

    const Graph graph = gated_layer();
    const CompilationOptions options{.precision = Precision::fp16};
    const Floats input{2, 3};
    const Floats expected{22, 0};
    Floats result{-1, -1};
    std::shared_ptr<CustomHardwareProvider> provider;
    std::unique_ptr<CustomKernel> kernel;
    std::unique_ptr<KernelState> state;
    std::unique_ptr<Stream> stream;
    std::vector<DeviceBuffer> buffers;
};

}  // namespace

TEST_CASE_METHOD(Npu, "a saved binary runs without the subgraph, and still names the user's nodes") {
    kernel = provider->deserialize(kernel->serialize(), Graph(), options, {});
    start()->wait();
    CHECK(result == expected);
    CHECK(kernel->info().steps.at(1).nodes == std::vector<std::string>{"gate"});
}

TEST_CASE_METHOD(Npu, "a binary with any byte changed or missing is refused, and leaks no memory") {
    const std::vector<std::byte> binary = kernel->serialize();
    const auto allocated = provider->memory().info().allocated_bytes;
    for (std::size_t at = 0; at < binary.size(); ++at) {
        std::vector<std::byte> changed = binary;
        changed[at] ^= std::byte{2};
        const char* cause = at < 4 ? "is not one" : (at < 8 ? "runs version 1" : "is damaged");
        REQUIRE_THROWS_WITH(provider->deserialize(changed, graph, options, {}), ContainsSubstring(cause));
        REQUIRE_THROWS_AS(provider->deserialize(std::span(binary).first(at), graph, options, {}), Error);
    }
    CHECK(provider->memory().info().allocated_bytes == allocated);
}

TEST_CASE_METHOD(Npu, "the profiler counts each instruction's work, and invents no power") {
    provider->profiler()->start("two runs");
    start();
    start()->wait();
    const ProfileSummary summary = provider->profiler()->summary("two runs");
    REQUIRE(summary.operations.size() == 2);
    const auto layer =
        std::ranges::find(summary.operations, std::vector<std::string>{"layer"}, &OperationProfile::nodes);
    REQUIRE(layer != summary.operations.end());
    CHECK(layer->calls == 2);
    // Each run reads two f32 and four packed weights, and writes two fp16.
    const std::map<std::string, double> metrics{{"simulated_multiply_accumulates", 2 * 4},
                                                {"simulated_bytes_moved", 2 * (8 + 8 + 4)},
                                                {"simulated_cycles", 2}};
    CHECK(layer->vendor_metrics == metrics);
    CHECK_FALSE(layer->power_watts);
    CHECK(kernel->statistics()->runs == 2);
    CHECK(provider->statistics().operations == 2);
}

TEST_CASE_METHOD(Npu, "the watchdog's failure arrives with the event, and the queue then works again") {
    provider->set_setting("watchdog_cycles", "1");
    const std::unique_ptr<Event> stopped = start();
    CHECK_THROWS_WITH(stopped->wait(), ContainsSubstring("watchdog stopped the program at instruction 1"));
    CHECK_THROWS(stream->synchronize());
    CHECK(result == Floats{-1, -1});

    CHECK_THROWS_WITH(provider->set_setting("watchdog_cycles", "-1"), ContainsSubstring("whole number"));
    provider->set_setting("watchdog_cycles", "2");
    CHECK(provider->settings() == Settings{{"watchdog_cycles", "2"}});
    start()->wait();
    CHECK(result == expected);
}

TEST_CASE_METHOD(Npu, "compiling reports each instruction, and stops when it is cancelled") {
    using Reports = std::vector<std::pair<std::size_t, std::size_t>>;
    Reports reports;
    const bp_progress progress{sizeof(bp_progress), &reports,
                               [](void* seen, const char*, std::size_t done, std::size_t total) {
                                   static_cast<Reports*>(seen)->emplace_back(done, total);
                               }};
    provider->compile(graph, options, {.progress = ProgressReporter(&progress)});
    CHECK(reports == Reports{{0, 2}, {1, 2}, {2, 2}});

    reports.clear();
    int polls = 0;
    const bp_cancellation soon{sizeof(bp_cancellation), &polls,
                               [](void* count) -> std::int32_t { return ++*static_cast<int*>(count) > 5; }};
    CHECK_THROWS_WITH(provider->compile(graph, {.provider_options = {{"compile_delay_ms", "60000"}}},
                                        {Executor(), Cancellation(&soon), ProgressReporter(&progress)}),
                      ContainsSubstring("cancelled"));
    CHECK(reports == Reports{{0, 2}});
}
