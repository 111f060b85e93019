#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "providers/cpu/harness.hpp"

namespace backplane::cpu::testing {
namespace {

using Catch::Matchers::ContainsSubstring;

Graph dense_layer() {
    Sketch sketch;
    sketch.set_origins({{"layer", "Gemm"}});
    const ValueId x = sketch.tensor({23, 40});
    const ValueId product = sketch.apply(Op::dot, {x, sketch.weight({40, 70})});
    sketch.give(sketch.apply(Op::erf, {sketch.apply(Op::exp, {product})}));
    return sketch.graph();
}

/// Asks for cancellation once it has been polled `patience` times.
struct Polls {
    int patience;
    int count = 0;
    bp_cancellation table{sizeof(bp_cancellation), this, [](void* self) -> std::int32_t {
                              auto& polls = *static_cast<Polls*>(self);
                              return ++polls.count > polls.patience ? 1 : 0;
                          }};
};

}  // namespace

TEST_CASE("each optimisation level generates different code") {
    CpuProvider provider;
    // Levels 2 and 3 differ only in what LLVM does.
    std::set<std::pair<std::string, std::optional<std::uint64_t>>> sources;
    for (const int level : {0, 1, 2, 3}) {
        CompilationOptions options = at_level(level);
        options.debug = true;
        const KernelInfo info = Compiled(provider, dense_layer(), options).info();
        sources.emplace(info.source, info.code_bytes);
        CHECK((info.source.find(" x float>") != std::string::npos) == (level >= 1));
        CHECK(info.steps.front().description.starts_with("contraction") == (level >= 2));
    }
    CHECK(sources.size() == 4);
}

TEST_CASE("aggressive arithmetic is allowed only on request, and stays close") {
    CpuProvider provider;
    CompilationOptions options;
    options.debug = true;
    CHECK_THAT(Compiled(provider, dense_layer(), options).info().source, !ContainsSubstring("reassoc"));
    options.aggressive = true;
    const Compiled aggressive(provider, dense_layer(), options);
    CHECK_THAT(aggressive.info().source, ContainsSubstring("reassoc"));
    const std::vector<Bytes> inputs = random_inputs(aggressive.graph, {});
    const auto actual = numbers_in(aggressive.run(inputs)[0], DataType::f32);
    const auto expected = numbers_in(run_reference(aggressive.graph, inputs)[0], DataType::f32);
    CHECK(std::ranges::equal(actual, expected, [](double x, double y) { return std::abs(x - y) < 1e-5; }));
}

TEST_CASE("an index out of range is an error that names the node") {
    const bool scatters = GENERATE(false, true);
    Sketch sketch;
    sketch.set_origins({{"lookup", "Gather"}});
    const ValueId table = sketch.tensor({5});
    const ValueId indices = sketch.tensor({19}, DataType::i64);
    sketch.give(scatters
                    ? sketch.apply(Op::scatter,
                                   {table, sketch.cast(sketch.iota({19}, 0), DataType::f32), indices},
                                   {{"sources", Integers{-1}}, {"combiner", to_attribute(Combiner::add)}})
                    : sketch.apply(Op::gather, {table, indices},
                                   {{"sources", Integers{-1}}, {"shape", Shape{19}}, {"in_range", 0}}));
    const Bytes data = bytes_of(std::vector<float>{1, 2, 3, 4, 5});
    for (const auto& [instruction_set, level] : configurations()) {
        CpuProvider provider(instruction_set);
        const Compiled compiled(provider, sketch.graph(), at_level(level));
        Integers positions(19, -5);
        const bool agrees = compiled.run({data, bytes_of(positions)}) ==
                            run_reference(sketch.graph(), {data, bytes_of(positions)});
        CHECK(agrees);
        for (const std::int64_t wild : {std::int64_t{5}, std::int64_t{-6}, INT64_MAX, INT64_MIN}) {
            positions.back() = wild;
            CHECK_THROWS_WITH(compiled.run({data, bytes_of(positions)}),
                              concatenate("node 'lookup' (Gather): index ", wild,
                                          " is out of range for an axis of size 5"));
        }
    }
}

TEST_CASE("packed weights are released, and their memory is freed with the kernel") {
    class Watched final : public WeightStorage {
    public:
        [[nodiscard]] std::span<const std::byte> bytes() const override {
            return std::span(elements).subspan(1);
        }
        void release_pages() const override { released = true; }

        Bytes elements = Bytes(1 + (32 * 32 * sizeof(float)));  // Unaligned, as in a file.
        mutable bool released = false;
    };
    const auto weight = std::make_shared<Watched>();
    CpuProvider provider;
    std::unique_ptr<CustomKernel> kernel;
    {
        Sketch sketch;
        sketch.give(sketch.apply(
            Op::dot, {sketch.tensor({8, 32}), sketch.constant({DataType::f32, {32, 32}}, weight)}));
        kernel = provider.compile(sketch.graph(), {}, Services());
    }
    CHECK(weight->released);
    CHECK(weight.use_count() == 1);
    CHECK(provider.memory().info().allocated_bytes >= 32 * 32 * sizeof(float));
    kernel.reset();
    CHECK(provider.memory().info().allocated_bytes == 0);
}

TEST_CASE("an instruction set that the processor lacks is refused, with those that it has") {
    CpuProvider provider;
    CHECK_THROWS_WITH(provider.compile(dense_layer(), {.provider_options = {{"isa", "mmx"}}}, {}),
                      ContainsSubstring("'mmx'"));
    CHECK_THROWS_WITH(provider.set_setting("isa", "mmx"),
                      ContainsSubstring(host_instruction_sets().back().name));
}

TEST_CASE("compiling can be cancelled") {
    const bp_cancellation requested{sizeof(bp_cancellation), nullptr, [](void*) { return 1; }};
    CpuProvider provider;
    CHECK_THROWS_WITH(provider.compile(dense_layer(), {}, {Executor(), Cancellation(&requested)}),
                      ContainsSubstring("cancelled"));
}

TEST_CASE("a run can be cancelled in the middle of a long step") {
    Sketch sketch;
    sketch.give(sketch.apply(Op::dot, {sketch.tensor({1024, 512}), sketch.weight({512, 512})}));
    CpuProvider provider;
    const Compiled compiled(provider, sketch.graph());
    REQUIRE(compiled.info().steps.size() == 1);
    Polls polls{.patience = 3};
    CHECK_THROWS_WITH(compiled.run(random_inputs(compiled.graph, {}), {}, Cancellation(&polls.table)),
                      ContainsSubstring("cancelled"));
}

TEST_CASE("a run of small steps looks for cancellation once") {
    Sketch sketch;
    ValueId x = sketch.tensor({4});
    for (int step = 0; step < 20; ++step) x = sketch.add(x, x);
    sketch.give(x);
    CpuProvider provider;
    const Compiled compiled(provider, sketch.graph(), at_level(0));
    REQUIRE(compiled.info().steps.size() == 20);
    Polls polls{.patience = 100};
    std::ignore = compiled.run(random_inputs(compiled.graph, {}), {}, Cancellation(&polls.table));
    CHECK(polls.count == 1);
}

TEST_CASE("overlapping profiling sessions each count the runs that they saw") {
    CpuProvider provider;
    const Compiled compiled(provider, dense_layer());
    const auto run = [&] { return compiled.run(random_inputs(compiled.graph, {})); };
    HardwareProfiler& profiler = *provider.profiler();
    profiler.start("both");
    run();
    profiler.start("second");
    run();
    profiler.stop("both");
    profiler.stop("second");
    run();
    CHECK(profiler.summary("both").operations.at(0).calls == 2);
    CHECK(profiler.summary("second").operations.at(0).calls == 1);
    CHECK(profiler.summary("second").operations.at(0).nodes == std::vector<std::string>{"layer"});
    profiler.reset();
    CHECK_THROWS_WITH(profiler.summary("both"), ContainsSubstring("'both'"));
}

}  // namespace backplane::cpu::testing
