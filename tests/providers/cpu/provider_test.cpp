#include <filesystem>
#include <fstream>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "codegen/cpu/program.hpp"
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

bool succeeds(std::vector<std::string> command) {
    std::vector<char*> arguments;
    arguments.reserve(command.size() + 1);
    for (std::string& word : command) arguments.push_back(word.data());
    arguments.push_back(nullptr);
    pid_t child = 0;
    int status = -1;
    if (posix_spawn(&child, arguments[0], nullptr, nullptr, arguments.data(), environ) == 0)
        waitpid(child, &status, 0);
    return status == 0;
}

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

TEST_CASE("the code for AVX-512, VNNI, AMX and NEON compiles for those processors") {
    using Signs = std::optional<codegen::ir::ByteSigns>;
    const auto [triple, processor, vector_bytes, signs, instruction] =
        GENERATE(table<std::string, std::string, int, Signs, std::string>(
            {{"x86_64-linux-gnu", "x86-64-v4", 64, std::nullopt, "vpmaddwd"},
             {"x86_64-linux-gnu", "icelake-server", 64, Signs::value_type::unsigned_by_signed, "vpdpbusd"},
             {"x86_64-linux-gnu", "alderlake", 32, Signs::value_type::unsigned_by_signed, "vpdpbusd"},
             {"x86_64-linux-gnu", "x86-64-v4", 64, Signs::value_type::unsigned_by_small, "vpmaddubsw"},
             {"x86_64-linux-gnu", "sapphirerapids", 64, Signs::value_type::unsigned_by_signed, "tdpbusd"},
             {"x86_64-linux-gnu", "sapphirerapids", 64, Signs::value_type::unsigned_by_signed, "tdpbf16ps"},
             {"aarch64-linux-gnu", "generic", 16, std::nullopt, "fmla"},
             {"aarch64-linux-gnu", "neoverse-n1", 16, Signs::value_type::signed_by_signed, "sdot"}}));
    const std::string listing =
        std::filesystem::temp_directory_path() / concatenate("backplane-", getpid(), ".s");
    bool uses_instruction = false;
    const auto file = std::filesystem::temp_directory_path() / concatenate("backplane-", getpid(), ".ll");
    const codegen::cpu::Machine machine{.vector_bytes = vector_bytes,
                                        .vector_registers = vector_bytes == 32 ? 16 : 32,
                                        .abilities = {true, triple.starts_with("x86"), signs.has_value()},
                                        .byte_products = signs,
                                        .has_matrix_unit = processor == "sapphirerapids"};
    Sketch wide;
    const ValueId x = wide.tensor({Dim::symbol("rows"), 256});
    wide.give(wide.apply(Op::dot, {x, wide.weight({256, 256})}));
    wide.give(wide.convolve({wide.tensor({1, 64, 24, 24}), wide.weight({64, 64, 3, 3})}, 1, 1));
    const ValueId small =
        wide.pointwise(Op::shift_right, {wide.codes(DataType::i8, {64, 64}), wide.scalar(DataType::i8, 1)});
    const ValueId bytes = wide.cast(wide.tensor({9, 64}, DataType::u8), DataType::i32);
    wide.give(wide.apply(Op::dot, {bytes, wide.cast(small, DataType::i32)}));
    for (const auto& [graph, precision] :
         {std::pair{dense_layer(), Precision::model},
          {wide.graph(), instruction == "tdpbf16ps" ? Precision::bf16 : Precision::fp16},
          {wide.graph(), Precision::int8}}) {
        for (const std::string& function :
             codegen::cpu::generate_program(graph, {.machine = machine, .precision = precision}, false)
                 .functions) {
            std::ofstream(file) << function;
            CHECK(succeeds({LLVM_LLC, "-mtriple=" + triple, "-mcpu=" + processor, "-o", listing, file}));
            std::ostringstream assembly;
            assembly << std::ifstream(listing).rdbuf();
            uses_instruction = uses_instruction || assembly.str().find(instruction) != std::string::npos;
        }
    }
    CHECK(uses_instruction);
    std::filesystem::remove(file);
    std::filesystem::remove(listing);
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
