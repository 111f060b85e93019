#include <latch>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "core/runtime/allocations.hpp"
#include "core/runtime/probe.hpp"

namespace backplane::core {
namespace {

using Catch::Matchers::ContainsSubstring;
using testing::filled;
using testing::ProbeMachine;

float first_result(const Context& context) {
    return *host_address<float>(context.output("y")->buffer);
}

float run_with(Context& context, std::int64_t size, float value) {
    context.bind_input("x", filled(size, value));
    context.run();
    return first_result(context);
}

TEST_CASE_METHOD(ProbeMachine, "a steady-state run allocates nothing, also when tensors are bound anew") {
    card.space = GENERATE(as<bp_memory_space>(), BP_MEMORY_HOST, BP_MEMORY_DEVICE);
    card.has_stream = GENERATE(false, true);
    card.scratch_bytes = 1000;
    card.on_execute = [](const Execution& execution) {
        execution.services.executor.parallel_for(2, [](std::size_t) {});
    };
    Context context(compile({"Sqrt", "Sqrt"}));
    const std::array inputs{filled(8, 16), filled(8, 81)};
    run_with(context, 8, 1);

    const std::size_t before = testing::allocations();
    for (std::size_t round = 0; round < 10; ++round) {
        context.bind_input("x", inputs[round % 2]);
        context.run();
        context.run();
    }
    CHECK(testing::allocations() == before);
    CHECK(first_result(context) == 3);
}

TEST_CASE_METHOD(ProbeMachine, "a new shape prepares the kernel again and compiles nothing") {
    const auto model = compile({"Sqrt"});
    Context context(model);
    for (const std::int64_t size : {4, 4, 9, 9, 9}) CHECK(run_with(context, size, 25) == 5);
    CHECK(card.prepared == 2);
    const ModelStats stats = model->statistics();
    CHECK(stats.compilations == 1);
    CHECK(stats.kernels.at(0).statistics.runs == 5);
    CHECK(stats.kernels.at(0).info.inputs == std::vector<std::string>{"f32[n]"});
}

TEST_CASE_METHOD(ProbeMachine, "declined nodes go to the processor, then the interpreter, with one warning") {
    card.taken = {};
    const auto model = compile({"Sqrt", "Floor", "Identity"}, {.devices = "card"});
    const std::vector<NodePlacement> nodes = model->explain().nodes;
    REQUIRE(nodes.size() == 3);
    CHECK(nodes[0].device == "socket:0");
    CHECK(nodes[1].device == "reference:0");
    CHECK(nodes[2].device.empty());
    CHECK(model->statistics().fallback_nodes == 2);
    REQUIRE(warnings.size() == 1);
    CHECK_THAT(warnings[0],
               ContainsSubstring("2 of 3 nodes") && ContainsSubstring("card:0: not a probe's job"));
    Context context(model);
    CHECK(run_with(context, 2, 10) == 3);
}

TEST_CASE_METHOD(ProbeMachine, "simultaneous misses of a static-shape device compile once") {
    card.static_shapes_only = true;
    const auto model = compile({"Sqrt"});
    CHECK(model->statistics().compilations == 0);
    std::vector<float> results(4);
    std::latch arrived(std::ssize(results));
    card.on_compile = [&](const Services&) { arrived.wait(); };
    std::vector<std::jthread> callers;
    callers.reserve(results.size());
    for (float& result : results) {
        callers.emplace_back([&] {
            Context context(model);
            arrived.count_down();
            result = run_with(context, 6, 49);
        });
    }
    callers.clear();
    CHECK(results == std::vector<float>(4, 7));
    CHECK(model->statistics().compilations == 1);
}

TEST_CASE_METHOD(ProbeMachine, "variants are bounded, but those that were warmed up stay") {
    card.static_shapes_only = true;
    const auto model = compile({"Sqrt"});
    model->warm_up({{"n", {100, 104, 2}}}, {});
    CHECK(card.warmed_up == 3);
    Context context(model);
    for (std::int64_t size = 1; size <= 50; ++size) run_with(context, size, 1);
    CHECK(model->statistics().kernels.size() == VariantCache<Kernel>::capacity + 3);
    run_with(context, 102, 1);
    run_with(context, 50, 1);
    CHECK(model->statistics().compilations == 53);
}

TEST_CASE_METHOD(ProbeMachine, "each device of a split model gets only the options that it declares") {
    card.declared_options = {"precision=fp16", "tile"};
    socket.taken = {Op::exp};
    CompileRequest request;
    request.options = {
        .optimization_level = 1, .precision = Precision::fp16, .provider_options = {{"tile", "4"}}};
    CHECK(compile({"Sqrt", "Exp"}, request)->statistics().compilations == 2);
    CHECK(card.compiled_with.precision == Precision::fp16);
    CHECK(card.compiled_with.provider_options.contains("tile"));
    CHECK(socket.compiled_with.precision == Precision::model);
    CHECK(socket.compiled_with.provider_options.empty());
    CHECK(socket.compiled_with.optimization_level == 1);

    request.options.defines = {"FAST"};
    CHECK_THROWS_WITH(compile({"Sqrt"}, request),
                      "no chosen device has the option 'defines'. card:0 has [precision=fp16, tile]");
}

TEST_CASE_METHOD(ProbeMachine, "a failure in a run names the device") {
    card.on_execute = [](const Execution&) { fail(ErrorCode::device_lost, "it is on fire"); };
    Context context(compile({"Sqrt"}));
    CHECK_THROWS_WITH(run_with(context, 1, 4), "running on card:0 failed: it is on fire");
}

TEST_CASE_METHOD(ProbeMachine, "a failed compilation is tried again by the next run") {
    card.static_shapes_only = true;
    card.on_compile = [](const Services&) { fail(ErrorCode::compile_failed, "the disk is full"); };
    Context context(compile({"Sqrt"}, {.no_fallback = true}));
    CHECK_THROWS_WITH(run_with(context, 1, 4), "compiling for card:0 failed: the disk is full");
    card.on_compile = {};
    CHECK(run_with(context, 1, 4) == 2);
}

/// A context whose kernel runs until it is cancelled.
struct Endless : ProbeMachine {
    std::latch started{1};
    std::optional<AsyncContext> context;
    bp_code outcome = BP_OK;

    Endless() {
        card.on_execute = [this](const Execution& execution) {
            started.count_down();
            for (;; std::this_thread::yield()) execution.services.cancellation.throw_if_requested();
        };
        context.emplace(compile({"Sqrt"}));
        context->idle().bind_input("x", filled(1, 9));
        context->start([](void* kept, bp_code code, const char*) { *static_cast<bp_code*>(kept) = code; },
                       &outcome);
        started.wait();
    }
};

TEST_CASE_METHOD(Endless, "a running context refuses other work, can be cancelled and is then usable") {
    CHECK_FALSE(context->is_done());
    CHECK_THROWS_WITH(context->idle(), ContainsSubstring("in the middle of a run"));
    CHECK_THROWS_WITH(context->start(nullptr, nullptr), ContainsSubstring("in the middle of a run"));
    context->cancel();
    CHECK_THROWS_WITH(context->wait(), ContainsSubstring("cancelled"));
    CHECK(outcome == BP_CANCELLED);

    card.on_execute = {};
    context->start(nullptr, nullptr);
    context->wait();
    CHECK(first_result(context->idle()) == 3);
}

TEST_CASE_METHOD(Endless, "destroying a context ends its run") {
    context.reset();
    CHECK(outcome == BP_CANCELLED);
}

}  // namespace
}  // namespace backplane::core
