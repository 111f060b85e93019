#include <latch>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "core/runtime/probe.hpp"

namespace backplane::core {
namespace {

using Catch::Matchers::ContainsSubstring;

/// The card has memory of its own, and the model is one square root.
struct Troubled : testing::ProbeMachine {
    Troubled() { card.space = BP_MEMORY_DEVICE; }

    static float run_with(Context& context, std::int64_t size, float value) {
        context.bind_input("x", testing::filled(size, value));
        context.run();
        return host_address<float>(context.output("y")->buffer)[size - 1];
    }

    static std::string device_of(const CompiledModel& model) { return model.explain().nodes.at(0).device; }

    void fail_to_compile(ErrorCode code = ErrorCode::compile_failed) {
        card.on_compile = [code](const Services&) { fail(code, "the compiler choked"); };
    }

    /// The card runs out of memory for an input of more than `most` elements.
    void limit_card_to(std::uint64_t most) {
        card.on_execute = [most](const Execution& execution) {
            if (execution.inputs[0].size > most * sizeof(float))
                fail(ErrorCode::out_of_memory, "the card is full");
        };
    }
};

ErrorCode code_of(const std::function<void()>& work) try {
    work();
    return ErrorCode::internal;
} catch (const Error& error) {
    return error.code();
}

TEST_CASE_METHOD(Troubled, "after a failed compilation the nodes move on, and one warning gives the cause") {
    fail_to_compile(GENERATE(ErrorCode::compile_failed, ErrorCode::out_of_memory));
    card.static_shapes_only = GENERATE(false, true);
    const auto model = compile({"Sqrt"}, {.devices = GENERATE("card", "card,socket")});
    Context context(model);
    CHECK(run_with(context, 3, 49) == 7);
    CHECK(run_with(context, 5, 4) == 2);
    CHECK(device_of(*model) == "socket:0");
    CHECK_THAT(model->explain().nodes.at(0).reason, ContainsSubstring("the compiler choked"));
    CHECK(warnings ==
          std::vector<std::string>{"moving nodes from card:0 to the next device, which leaves 1 on "
                                   "socket:0 (compiling for card:0 failed: the compiler choked)"});
}

TEST_CASE_METHOD(Troubled, "each device that fails has its warning") {
    fail_to_compile();
    socket.on_compile = [](const Services&) { fail(ErrorCode::compile_failed, "so did this one"); };
    CHECK(device_of(*compile({"Sqrt"})) == "reference:0");
    REQUIRE(warnings.size() == 2);
    CHECK_THAT(warnings[0], ContainsSubstring("from card:0") && ContainsSubstring("the compiler choked"));
    CHECK_THAT(warnings[1], ContainsSubstring("from socket:0") && ContainsSubstring("so did this one"));
}

TEST_CASE_METHOD(Troubled, "only the subgraph that cannot be compiled moves") {
    int calls = 0;
    card.on_compile = [&](const Services&) {
        if (++calls == 2) fail(ErrorCode::compile_failed, "not this one");
    };
    const std::vector<NodePlacement> nodes =
        compile({"Sqrt", "Floor", "Sqrt"}, {.devices = "card"})->explain().nodes;
    CHECK(nodes.at(0).device == "card:0");
    CHECK(nodes.at(2).device == "socket:0");
}

TEST_CASE_METHOD(Troubled, "a node that may not move keeps the device's own error") {
    fail_to_compile();
    CompileRequest request{.devices = "card"};
    SECTION("without fallback") {
        request.no_fallback = true;
    }
    SECTION("with a pin") {
        request.pins = {{compile({"Sqrt"}, {.devices = "socket"})->explain().nodes.at(0).name, "card"}};
    }
    CHECK_THROWS_WITH(compile({"Sqrt"}, request), "compiling for card:0 failed: the compiler choked");
    CHECK(code_of([&] { std::ignore = compile({"Sqrt"}, request); }) == ErrorCode::compile_failed);
}

TEST_CASE_METHOD(Troubled, "without fallback the nodes move only among the named devices") {
    fail_to_compile();
    const CompileRequest request{.devices = "card,socket", .no_fallback = true};
    CHECK(device_of(*compile({"Sqrt"}, request)) == "socket:0");
    socket.taken = {};
    CHECK_THROWS_WITH(compile({"Sqrt"}, request), ContainsSubstring("the compiler choked"));
    CHECK(code_of([&] { std::ignore = compile({"Sqrt"}, request); }) == ErrorCode::compile_failed);
}

TEST_CASE_METHOD(Troubled, "a run for which no other device is found leaves the model as it was") {
    socket.taken = {};
    Context context(compile({"Sqrt"}, {.devices = "card,socket", .no_fallback = true}));
    const bool has_run = GENERATE(false, true);
    if (has_run) run_with(context, 1, 1);
    limit_card_to(0);
    CHECK(code_of([&] { run_with(context, 2, 9); }) == ErrorCode::out_of_memory);
    card.on_execute = {};
    CHECK(run_with(context, 2, 9) == 3);
    CHECK(device_of(context.model()) == "card:0");
}

TEST_CASE_METHOD(Troubled, "other errors move nothing") {
    const ErrorCode code =
        GENERATE(ErrorCode::device_lost, ErrorCode::invalid_argument, ErrorCode::cancelled);
    fail_to_compile(code);
    CHECK(code_of([&] { std::ignore = compile({"Sqrt"}); }) == code);
    CHECK(warnings.empty());
}

TEST_CASE_METHOD(Troubled, "a lack of the host's own memory moves nothing") {
    socket.on_execute = [](const Execution&) { fail(ErrorCode::out_of_memory, "the host is full"); };
    Context context(compile({"Sqrt"}, {.devices = "socket"}));
    CHECK_THROWS_WITH(run_with(context, 1, 1), "running on socket:0 failed: the host is full");
}

TEST_CASE_METHOD(Troubled, "a first run without memory moves the model for all callers") {
    limit_card_to(0);
    const auto model = compile({"Sqrt"});
    REQUIRE(device_of(*model) == "card:0");
    std::vector<float> results(4);
    std::latch ready(std::ssize(results));
    std::vector<std::jthread> callers;
    callers.reserve(results.size());
    for (float& result : results) {
        callers.emplace_back([&] {
            Context context(model);
            ready.arrive_and_wait();
            result = run_with(context, 6, 49);
        });
    }
    callers.clear();
    CHECK(results == std::vector<float>(4, 7));
    REQUIRE(warnings.size() == 1);
    CHECK_THAT(warnings[0], ContainsSubstring("the card is full"));
    const ModelStats statistics = model->statistics();
    CHECK(statistics.compilations == 2);
    CHECK(statistics.fallback_nodes == 1);
    CHECK(statistics.kernels.size() == 1);
}

TEST_CASE_METHOD(Troubled, "an input that is too large moves, and the sizes that fit stay") {
    limit_card_to(10);
    const auto model = compile({"Sqrt"});
    Context context(model);
    for (const std::int64_t size : {4, 100, 8, 200, 100, 4}) {
        CHECK(run_with(context, size, 25) == 5);
        CHECK(device_of(*model) == (size <= 10 ? "card:0" : "socket:0"));
    }
    CHECK(card.prepared == 5);  // The second 100 did not try it again.
    CHECK(model->statistics().compilations == 2);
    CHECK(warnings.size() == 1);
}

TEST_CASE_METHOD(Troubled, "a run that writes over its input does not start again") {
    limit_card_to(0);
    Context context(compile({"Sqrt"}));
    const SharedTensor both = testing::filled(2, 16);
    context.bind_input("x", both);
    context.bind_output("y", both);
    CHECK_THROWS_WITH(context.run(), ContainsSubstring("the card is full"));
}

struct Capped : Troubled {
    Capped() { runtime = make_runtime({.memory_caps = {{"card", 10'000}}}); }
};

TEST_CASE_METHOD(Capped, "if runs may not compile, only warming up can move nodes") {
    card.scratch_bytes = 20'000;
    Context context(compile({"Sqrt"}, {.no_compiling_in_runs = true}));
    CHECK_THROWS_WITH(run_with(context, 1, 4), ContainsSubstring("memory cap of 10000 bytes"));
    context.warm_up({CompileTerms::Mode::warm_up});
    CHECK(run_with(context, 1, 4) == 2);
    CHECK(device_of(context.model()) == "socket:0");
}

TEST_CASE_METHOD(Capped, "memory that a kernel takes on when it is prepared counts") {
    card.memory_use = 100;
    const MemoryBudget& budget = *runtime->open(runtime->registry().find("card"))->budget();
    Context context(compile({"Sqrt"}));
    CHECK(budget.counted() == 100);
    card.memory_use = 10'001;
    CHECK(run_with(context, 1, 4) == 2);
    CHECK(device_of(context.model()) == "socket:0");
    CHECK(budget.counted() == 0);
}

TEST_CASE_METHOD(Capped, "auto passes over a device whose cap is smaller than the weights") {
    CHECK(runtime->registry().resolve("auto", 10'000).front().id == "card:0");
    CHECK(runtime->registry().resolve("auto", 10'001).front().id == "socket:0");
}

}  // namespace
}  // namespace backplane::core
