#include "interpreter/reference.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "core/interpreter/running.hpp"

namespace backplane::testing {
namespace {

using Catch::Matchers::ContainsSubstring;

/// Adds 1000 floats to themselves ten times over.
class Doubling {
public:
    Doubling() {
        GraphBuilder builder(graph);
        ValueId x = builder.input("x", {DataType::f32, {1000}});
        for (int i = 0; i < 10; ++i) x = builder.add(x, x);
        graph.outputs = {x};
    }

    void execute(const Services& services = Services()) {
        const DeviceBuffer from{input.data(), 0, input.size() * sizeof(float), 4, 0, BP_MEMORY_HOST};
        DeviceBuffer to{output.data(), 0, output.size() * sizeof(float), 4, 0, BP_MEMORY_HOST};
        provider->compile(graph, {}, Services())
            ->execute({{}, {&from, 1}, {&to, 1}, {}, nullptr, nullptr, services});
    }

    Graph graph;
    std::unique_ptr<CustomHardwareProvider> provider = core::make_reference_discovery()->create_provider(0);
    std::vector<float> input = std::vector<float>(1000, 1);
    std::vector<float> output = std::vector<float>(1000, 0);
};

TEST_CASE("there is one reference device, and it is software") {
    const auto discovery = core::make_reference_discovery();
    const std::vector<HardwareDevice> devices = discovery->discover_devices();
    REQUIRE(devices.size() == 1);
    CHECK(devices[0].realization == Realization::software);
    CHECK_FALSE(devices[0].capability.peak_tops.has_value());
    CHECK_THROWS_AS(discovery->create_provider(1), Error);
}

TEST_CASE_METHOD(Doubling, "the reference device declines only what is not built in") {
    CHECK(provider->supports(graph, {.op = Op::convolution}, {}).kind == Support::Kind::native);
    const Support answer = provider->supports(graph, {.other_name = "Sparkle"}, {});
    CHECK(answer.kind == Support::Kind::no);
    CHECK_THAT(answer.reason, ContainsSubstring("'Sparkle'"));
}

TEST_CASE_METHOD(Doubling, "intermediate tensors are freed after their last use") {
    execute();
    CHECK(output == std::vector<float>(1000, 1024));
    CHECK(provider->memory().info().peak_allocated_bytes == 2 * 1000 * sizeof(float));
    CHECK(provider->memory().info().allocated_bytes == 0);
}

TEST_CASE_METHOD(Doubling, "a cancelled run stops and frees its memory") {
    int polls = 0;
    const bp_cancellation table{sizeof table, &polls,
                                [](void* count) -> std::int32_t { return ++*static_cast<int*>(count) > 5; }};
    CHECK_THROWS_WITH(execute({Executor(), Cancellation(&table)}), ContainsSubstring("cancelled"));
    CHECK(output.back() == 0);
    CHECK(provider->memory().info().allocated_bytes == 0);
}

TEST_CASE_METHOD(Doubling, "a buffer that is too small is refused") {
    output.pop_back();
    CHECK_THROWS_WITH(execute(), "a buffer of 3996 bytes cannot hold f32[1000]");
}

TEST_CASE("weights are read in place even when they are unaligned") {
    class Unaligned final : public WeightStorage {
    public:
        explicit Unaligned(const Tensor& tensor) : bytes_(1 + tensor.bytes.size()) {
            std::ranges::copy(tensor.bytes, bytes_.begin() + 1);
        }
        [[nodiscard]] std::span<const std::byte> bytes() const override {
            return std::span(bytes_).subspan(1);
        }

    private:
        std::vector<std::byte> bytes_;
    };
    Graph graph;
    GraphBuilder builder(graph);
    const Tensor swap = tensor(DataType::i64, {2, 2}, {0, 1, 1, 0});
    const ValueId x = builder.constant(swap.type, std::make_shared<Unaligned>(swap));
    graph.outputs = {
        builder.apply(Op::dot, {x, x}),
        builder.apply(Op::gather, {x, x},
                      {{"sources", Integers{0, -1}}, {"shape", Shape{2, 2}}, {"in_range", std::int64_t{1}}})};
    const std::vector<Tensor> outputs = run(graph, {});
    CHECK(outputs[0].numbers() == Numbers{1, 0, 0, 1});
    CHECK(outputs[1].numbers() == Numbers{0, 1, 0, 1});
}

}  // namespace
}  // namespace backplane::testing
