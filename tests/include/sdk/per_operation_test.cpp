#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <backplane/graph/builder.hpp>
#include <backplane/sdk/per_operation.hpp>
#include <backplane/sdk/worker_stream.hpp>

#include "core/runtime/allocations.hpp"

using namespace backplane;
using Catch::Matchers::ContainsSubstring;

namespace {

using Floats = std::vector<float>;
using Names = std::vector<std::string>;

constexpr DataType f32 = DataType::f32;

/// A handle is the address of a vector, not of its elements, which start out as NaN.
struct OpaqueMemory final : DeviceMemory {
    static std::byte* bytes(const DeviceBuffer& buffer) {
        auto& storage = *static_cast<std::vector<std::byte>*>(buffer.handle);
        if (buffer.offset + buffer.size > storage.size()) fail(ErrorCode::internal, "out of bounds");
        return storage.data() + buffer.offset;
    }

    DeviceBuffer allocate(std::uint64_t size, std::uint64_t alignment) override {
        if (live == most_live) fail(ErrorCode::out_of_memory, "full");
        ++live;
        return {new std::vector(size, std::byte{0xff}), 0, size, alignment, 0, BP_MEMORY_DEVICE};
    }
    void free(const DeviceBuffer& buffer) noexcept override {
        --live;
        delete static_cast<std::vector<std::byte>*>(buffer.handle);
    }
    void copy_to_device(std::span<const std::byte> from, const DeviceBuffer& to, Stream*) override {
        std::ranges::copy(from, bytes(to));
    }
    void copy_from_device(const DeviceBuffer& from, std::span<std::byte> to, Stream*) override {
        std::copy_n(bytes(from), from.size, to.begin());
    }
    void copy_between(const DeviceBuffer& from, const DeviceBuffer& to, Stream* stream) override {
        WorkerStream::submit(stream, [=] { std::copy_n(bytes(from), from.size, bytes(to)); });
    }

    int live = 0;
    int most_live = 100;
};

float* floats_in(const DeviceBuffer& buffer) {
    return static_cast<float*>(
        static_cast<void*>(is_host_accessible(buffer) ? host_address(buffer) : OpaqueMemory::bytes(buffer)));
}

/// Repeats all of its second operand, which is as much broadcasting as these tests ask of it.
void sum(const OperationCall& call) {
    WorkerStream::submit(call.stream, [x = call.operands[0], y = call.operands[1], z = call.results[0]] {
        if (z.count == 0) fail(ErrorCode::internal, "called for an empty result");
        for (std::int64_t i = 0; i < z.count; ++i)
            floats_in(z.buffer)[i] = floats_in(x.buffer)[i] + floats_in(y.buffer)[i % y.count];
    });
}

struct Provider final : PerOperationProvider {
    explicit Provider(OperationKernel kernel = {"add", {f32}, sum}) : PerOperationProvider("test") {
        add(std::move(kernel));
    }
    DeviceMemory& memory() override { return is_opaque ? opaque : PerOperationProvider::memory(); }

    bool is_opaque = true;
    OpaqueMemory opaque;
};

/// A kernel of one input and one output, with its buffers.
struct Launch {
    Launch(Provider& provider, const Graph& graph, const Floats& x, std::size_t results, Integers sizes = {})
        : memory(provider.memory()),
          kernel(provider.compile(graph, {}, {})),
          symbols(std::move(sizes)),
          state(kernel->prepare(symbols, {})),
          input(memory.allocate(x.size() * sizeof(float), 256)),
          output(memory.allocate(results * sizeof(float), 256)),
          scratch(memory.allocate(state->scratch_bytes, 256)) {
        memory.copy_to_device(std::as_bytes(std::span(x)), input, nullptr);
    }
    ~Launch() {
        for (const DeviceBuffer& buffer : {input, output, scratch}) memory.free(buffer);
    }

    void execute(Stream* stream = nullptr, const Services& services = {}) {
        kernel->execute({symbols, {&input, 1}, {&output, 1}, scratch, state.get(), stream, services});
        if (stream != nullptr) stream->synchronize();
    }
    Floats run(Stream* stream = nullptr) {
        execute(stream);
        return {floats_in(output), floats_in(output) + (output.size / sizeof(float))};
    }
    [[nodiscard]] Names steps() const {
        Names descriptions;
        for (const KernelStep& step : kernel->info().steps) descriptions.push_back(step.description);
        return descriptions;
    }

    DeviceMemory& memory;
    std::unique_ptr<CustomKernel> kernel;
    Integers symbols;
    std::unique_ptr<KernelState> state;
    DeviceBuffer input;
    DeviceBuffer output;
    DeviceBuffer scratch;
};

struct UnalignedBias final : WeightStorage {
    UnalignedBias() { std::memcpy(&storage[1], std::array{10.F, 20.F}.data(), 8); }
    [[nodiscard]] std::span<const std::byte> bytes() const override { return std::span(storage).subspan(1); }

    alignas(4) std::array<std::byte, 9> storage{};
};

/// With s = x + [10, 20] for x of [n, 2], it gives (s + s) + s as one row.
Graph tripled_sum() {
    Graph graph;
    GraphBuilder builder(graph);
    builder.set_origins({{"bias", "Add"}});
    const Dim n = Dim::symbol("n");
    const ValueId x = builder.input("x", {f32, {n, 2}});
    const ValueId bias = builder.constant({f32, {2}}, std::make_shared<UnalignedBias>());
    const ValueId s = builder.reshape(builder.add(x, bias), {n * 2});
    graph.outputs = {builder.reshape(builder.add(builder.add(s, s), s), {1, n * 2})};
    return graph;
}

Support answer(const Provider& provider, Node node, DataType type) {
    Graph graph;
    node.inputs = node.outputs = {graph.add_value({type, {2}})};
    return provider.supports(graph, node, {});
}

}  // namespace

TEST_CASE("per-operation kernels run a subgraph in any memory, for any size, queued or not") {
    Provider provider;
    provider.is_opaque = GENERATE(false, true);
    WorkerStream held(WorkStart::when_awaited);
    Stream* stream = GENERATE(false, true) ? &held : nullptr;
    CHECK((Launch(provider, tripled_sum(), {1, 2, 3, 4, 5, 6}, 6, {3}).run(stream) ==
           Floats{33, 66, 39, 72, 45, 78}));
    CHECK(Launch(provider, tripled_sum(), {}, 0, {0}).run(stream).empty());
    CHECK(provider.memory().info().allocated_bytes.value_or(provider.opaque.live) == 0);
}

TEST_CASE("a steady run allocates nothing, and its steps are reported and profiled") {
    Provider provider;
    Launch launch(provider, tripled_sum(), {1, 2}, 2, {1});
    const std::size_t before = testing::allocations();
    launch.execute();
    const std::size_t after = testing::allocations();
    CHECK(after == before);
    CHECK((launch.steps() == Names{"broadcast by copying", "add", "add", "add", "reshape by copying"}));
    CHECK((launch.kernel->memory_use() == 8U && launch.state->scratch_bytes == 3U * 256));

    WorkerStream stream;
    provider.profiler()->start("all");
    launch.execute(&stream);
    const ProfileSummary summary = provider.profiler()->summary("all");
    REQUIRE(summary.operations.size() == 5);
    CHECK((summary.operations[0].calls == 1 && summary.operations[0].nodes == Names{"bias"}));
}

TEST_CASE("a kernel that broadcasts by itself gets the small operand") {
    Provider provider({.operation = "add", .types = {f32}, .run = sum, .broadcasts = true});
    Launch launch(provider, tripled_sum(), {1, 2, 3, 4}, 4, {2});
    CHECK((launch.run() == Floats{33, 66, 39, 72}));
    CHECK((launch.steps() == Names{"add", "add", "add", "reshape by copying"}));
}

TEST_CASE("copies broadcast along inner and outer axes") {
    Graph graph;
    GraphBuilder builder(graph);
    graph.outputs = {builder.broadcast(builder.input("x", {f32, {1, 2, 1}}), {3, 2, 3})};
    Provider provider;
    CHECK((Launch(provider, graph, {1, 2}, 18).run() ==
           Floats{1, 1, 1, 2, 2, 2, 1, 1, 1, 2, 2, 2, 1, 1, 1, 2, 2, 2}));
}

TEST_CASE("the answers and the capability follow from the kernels") {
    Provider provider;
    provider.add({"mul", {f32}, sum, [](const Graph&, const Node&) { return Support::no("too small"); }});
    provider.add({"mul", {DataType::i8}, sum});
    provider.add({"com.example.Own", {f32}, sum});
    CHECK(
        (provider.capability().operations == Names{"reshape", "broadcast", "add", "mul", "com.example.Own"}));
    CHECK((provider.capability().data_types == std::vector{f32, DataType::i8}));

    using enum Support::Kind;
    CHECK(answer(provider, {.op = Op::sub}, f32).reason == "it has no kernel for sub");
    CHECK(answer(provider, {.op = Op::add}, DataType::i8).reason == "it has no add for i8");
    CHECK(answer(provider, {.op = Op::mul}, f32).reason == "too small");
    CHECK((answer(provider, {.op = Op::mul}, DataType::i8).kind == native));
    CHECK((answer(provider, {.op = Op::reshape}, DataType::i8).kind == native));
    CHECK((answer(provider, {.op = Op::reshape}, DataType::f64).kind == no));
    CHECK((answer(provider, {.op = Op::softmax}, f32).kind == decompose));
    CHECK((answer(provider, {.other_name = "newer_composite"}, f32).kind == decompose));
    CHECK((answer(provider, {.other_name = "com.example.Own"}, f32).kind == native));
    CHECK((answer(provider, {.other_name = "com.example.Other"}, f32).kind == no));
    CHECK_THROWS_WITH(provider.add({"Relu", {f32}, sum}), ContainsSubstring("'Relu' cannot have a kernel"));
    CHECK_THROWS_WITH(provider.add({"relu", {}, sum}), ContainsSubstring("needs types"));
}

TEST_CASE("a failure names the user's node, a cancelled run stops, and a failed upload leaks nothing") {
    Provider provider({"add", {f32}, [](const OperationCall&) { fail(ErrorCode::device_lost, "lost"); }});
    Launch launch(provider, tripled_sum(), {1, 2}, 2, {1});
    CHECK_THROWS_WITH(launch.execute(), "node 'bias' (Add): lost");
    Provider foreign({"add", {f32}, [](const OperationCall&) { throw std::runtime_error("no"); }});
    CHECK_THROWS_WITH(Launch(foreign, tripled_sum(), {1, 2}, 2, {1}).execute(), "node 'bias' (Add): no");
    const bp_cancellation always{sizeof(bp_cancellation), nullptr, [](void*) { return 1; }};
    CHECK_THROWS_WITH(launch.execute(nullptr, {Executor(), Cancellation(&always)}), "the work was cancelled");

    Graph graph = tripled_sum();
    GraphBuilder builder(graph);
    graph.outputs = {builder.add(graph.outputs[0], builder.scalar(f32, 1))};
    const int live = provider.opaque.live;
    provider.opaque.most_live = live + 1;
    CHECK_THROWS_WITH(provider.compile(graph, {}, {}), "full");
    CHECK(provider.opaque.live == live);
}
