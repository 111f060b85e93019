// The manual's examples for vendors, each with what it takes for granted around it.

#include <catch2/catch_test_macros.hpp>

#include <backplane/graph/builder.hpp>
#include <backplane/sdk.hpp>
#include <backplane/sdk/onnx.hpp>

#include "export/extension.hpp"

namespace backplane::testing {
namespace {

struct Kernel final : CustomKernel {
    explicit Kernel(std::string compiled) : binary(std::move(compiled)) {}
    void execute(const Execution& /*execution*/) override {}

    std::string binary;
};

std::string vendor_compile(std::string model) {
    return model;
}

#include "subgraph_as_onnx_1.inc"

using DriverMemory = HostMemory;

struct WithMemoryAndStreams final : CustomHardwareProvider {
#include "sdk_1.inc"
#include "sdk_2.inc"

    [[nodiscard]] std::string name() const override { return "example"; }
    [[nodiscard]] HardwareCapability capability() const override { return {}; }
    [[nodiscard]] Support supports(const Graph&, const Node&, const CompilationOptions&) const override {
        return Support::no("it is an example");
    }
    std::unique_ptr<CustomKernel> compile(const Graph&, const CompilationOptions&, const Services&) override {
        return nullptr;
    }
};

int relus = 0;

void driver_relu(int /*x*/, int /*y*/) {
    ++relus;
}

TEST_CASE("a provider's compiler is given ONNX") {
    const bp_host host{.struct_size = sizeof(bp_host),
                       .find_extension = core::exporting::find_onnx_extension};
    Graph graph;
    GraphBuilder builder(graph);
    graph.outputs = {builder.apply(Op::relu, {builder.input("x", {DataType::f32, {2}})})};
    Provider provider{Host(host)};
    CHECK(provider.supports_each(graph, {}).at(0).kind == Support::Kind::native);
    CHECK(dynamic_cast<Kernel&>(*provider.compile(graph, {}, {})).binary.find("Relu") != std::string::npos);
}

TEST_CASE("freed buffers are cached until shutdown") {
    WithMemoryAndStreams provider;
    provider.memory().free(provider.memory().allocate(4096, 64));
    CHECK(provider.memory_.cached_bytes() == 4096);
    provider.shutdown();
    CHECK(provider.memory_.cached_bytes() == 0);
}

TEST_CASE("work on a stream is done once it is waited for") {
    WithMemoryAndStreams provider;
    const std::unique_ptr<Stream> stream = provider.create_stream();
    struct {
        Stream* stream;
        std::array<int, 1> operands{};
        std::array<int, 1> results{};
    } call{stream.get()};
#include "sdk_3.inc"
    provider.streams_.wait_until_idle();
    CHECK(relus == 1);
}

TEST_CASE("a step is timed, and another recorded") {
    HostTimerProfiler profiler_;
    profiler_.start("session");
    const KernelStep step{.name = "timed"};
    const auto began = std::chrono::steady_clock::now();
    {
#include "sdk_4.inc"
    }
    CHECK(profiler_.summary("session").operations.size() == 2);
}

}  // namespace
}  // namespace backplane::testing
