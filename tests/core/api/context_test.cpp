#include <future>
#include <thread>

#include "core/api/support.hpp"

namespace backplane::testing {
namespace {

CompiledModel compile(const Model& model, bool no_compiling_in_runs = false) {
    return {Runtime(), model, {.devices = "reference", .no_compiling_in_runs = no_compiling_in_runs}};
}

TEST_CASE("new lengths, also zero, compile nothing") {
    const CompiledModel compiled = compile(sum_and_product());
    Context context(compiled);
    CHECK(run_with(context, {1, 2}, {3, 4}) == Floats{4, 12});
    CHECK(run_with(context, {}, {}).empty());
    CHECK(run_with(context, {1, 2, 3}, {1, 1, 1}) == Floats{2, 6, 12});
    CHECK(compiled.statistics().compilations == 1);
}

TEST_CASE("each kind of wrong binding has its message") {
    Context context(compile(sum_and_product()));
    CHECK_THROWS_WITH(context.bind_input("c", row({1})), "the model has no input 'c'. It has 'a', 'b'");
    CHECK_THROWS_WITH(context.bind_input("a", Tensor::of<int>({1}, {1})),
                      "input 'a' has type i32, but the model takes f32");
    CHECK_THROWS_WITH(context.bind_input("a", Tensor::of<float>({1, 1}, {1})),
                      "input 'a' has shape [1, 1] of rank 2, but the model takes [n] of rank 1");
    CHECK_THROWS_WITH(context.run(), "input 'a' has not been given");
    CHECK_THROWS_WITH(run_with(context, {1, 2, 3}, {1, 2}),
                      "input 'b' has shape [2], but 'n' is 3 (from input 'a')");
    CHECK_THROWS_WITH(context.output("sum"), "output 'sum' has no value until a run succeeds");

    const Tensor output = row({0});
    context.bind_output("sum", output);
    CHECK_THROWS_WITH(run_with(context, {1, 2}, {1, 2}),
                      "output 'sum' is bound to f32[1], but for these inputs it is f32[2]");
    context.bind_output("result", output);
    CHECK_THROWS_WITH(run_with(context, {1}, {1}), "outputs 'sum' and 'result' are bound to the same memory");
    context.unbind_output("result");
    CHECK(run_with(context, {2}, {1}) == Floats{6});
}

TEST_CASE("shapes that the general program cannot serve get their own, or the importer's error") {
    const CompiledModel compiled = compile(sum_and_product("n", "m"));
    Context context(compiled);
    CHECK(run_with(context, {1, 2}, {10}) == Floats{11, 24});
    CHECK(run_with(context, {1, 2}, {3, 4}) == Floats{4, 12});
    CHECK(run_with(context, {1, 2}, {20}) == Floats{21, 44});
    CHECK(compiled.statistics().compilations == 2);
    CHECK_THROWS_WITH(run_with(context, {1, 2}, {1, 2, 3}),
                      ContainsSubstring("do not fit") && ContainsSubstring("'plus'"));
}

TEST_CASE("where compiling in a run is forbidden, warming up does it") {
    const CompiledModel compiled = compile(sum_and_product("n", "m"), true);
    Context context(compiled);
    CHECK_THROWS_WITH(run_with(context, {1, 2}, {10}), ContainsSubstring("Warm up"));
    compiled.warm_up({{"n", 1, 3}, {"m", 1}});
    CHECK(run_with(context, {1, 2}, {10}) == Floats{11, 24});
}

TEST_CASE("a model whose axes are an input follows that input's values") {
    const CompiledModel compiled = compile(ModelBuilder(17)
                                               .input("x", DataType::f32, {"rows", 2})
                                               .input("axes", DataType::i64, {1})
                                               .node({"ReduceSum", {"x", "axes"}, {"y"}, {{"keepdims", 0}}})
                                               .output("y")
                                               .build());
    CHECK_THAT(compiled.explain().nodes.at(0).reason, ContainsSubstring("once the inputs are known"));
    CHECK_THROWS_WITH(compiled.warm_up({{"rows", 1}}), ContainsSubstring("values of input 'axes'"));
    Context context(compiled);
    std::int64_t axis = 0;
    context.bind_input("axes", Tensor::wrap({1}, std::span(&axis, 1)));
    context.bind_input("x", Tensor::of<float>({2, 2}, {1, 2, 3, 4}));
    context.warm_up();
    CHECK(compiled.statistics().compilations == 1);
    context.run();
    CHECK(floats_of(context.output("y")) == Floats{4, 6});
    axis = 1;
    context.run();
    CHECK(floats_of(context.output("y")) == Floats{3, 7});
    context.bind_input("x", Tensor::of<float>({1, 2}, {5, 6}));
    context.run();
    CHECK(floats_of(context.output("y")) == Floats{11});
    CHECK(compiled.statistics().compilations == 2);
}

TEST_CASE("outputs may be inputs, constants and repeats, and may swap two inputs in place") {
    Context context(compile(ModelBuilder(17)
                                .input("a", DataType::f32, {1})
                                .input("b", DataType::f32, {1})
                                .constant("seven", row({7}))
                                .node({"Identity", {"a"}, {"old_a"}})
                                .node({"Neg", {"a"}, {"minus"}})
                                .node({"Identity", {"minus"}, {"again"}})
                                .output("old_a")
                                .output("b")
                                .output("seven")
                                .output("minus")
                                .output("again")
                                .build()));
    const Tensor a = row({1});
    const Tensor b = row({2});
    context.bind_input("a", a);
    context.bind_input("b", b);
    context.bind_output("old_a", b);
    context.bind_output("b", a);
    context.run();
    CHECK(floats_of(a) == Floats{2});
    CHECK(floats_of(b) == Floats{1});
    CHECK(floats_of(context.output("seven")) == Floats{7});
    CHECK(floats_of(context.output("minus")) == Floats{-1});
    CHECK(floats_of(context.output("again")) == Floats{-1});
}

TEST_CASE("an output may overlap part of an input") {
    Context context(compile(sum_and_product()));
    Floats memory{1, 2, 3, 0};
    context.bind_input("a", Tensor::wrap({3}, std::span(memory).first(3)));
    context.bind_input("b", row({10, 10, 10}));
    context.bind_output("sum", Tensor::wrap({3}, std::span(memory).last(3)));
    context.run();
    CHECK(memory == Floats{1, 11, 12, 13});
    CHECK(floats_of(context.output("result")) == Floats{11, 24, 39});
}

TEST_CASE("an output that the caller holds is left alone, and one that is released is reused") {
    Context context(compile(sum_and_product()));
    run_with(context, {1}, {1});
    const Tensor held = context.output("sum");
    const void* released = context.output("result").buffer().handle;
    context.bind_input("a", held);
    context.run();
    CHECK(floats_of(held) == Floats{2});
    CHECK(floats_of(context.output("sum")) == Floats{3});
    CHECK(context.output("result").buffer().handle == released);
}

TEST_CASE("threads share a compiled model") {
    const CompiledModel compiled = compile(sum_and_product("n", "m"));
    const auto count_right_answers = [&](float a) {
        Context context(compiled);
        int right = 0;
        for (std::size_t round = 0; round < 30; ++round) {
            const std::size_t length = 1 + (round % 3);
            right += run_with(context, Floats(length, a), {1}) == Floats(length, (a + 1) * a) ? 1 : 0;
        }
        return right;
    };
    std::vector<std::future<int>> callers;
    for (const float a : {1.0F, 2.0F, 3.0F, 4.0F})
        callers.push_back(std::async(std::launch::async, count_right_answers, a));
    for (std::future<int>& caller : callers) CHECK(caller.get() == 30);
    CHECK(compiled.statistics().compilations == 2);  // For equal lengths, and for an `m` of 1.
}

TEST_CASE("a started run reports to its completion and to whoever waits") {
    Context context(compile(sum_and_product()));
    std::string reported;
    context.start([&](const Error* failure) { reported = failure != nullptr ? failure->what() : "fine"; });
    CHECK_THROWS_WITH(context.wait(), "input 'a' has not been given");
    CHECK(reported == "input 'a' has not been given");

    context.bind_input("a", row({2}));
    context.bind_input("b", row({3}));
    context.cancel();  // Nothing is running, so this means nothing.
    context.start();
    while (!context.is_done()) std::this_thread::yield();
    CHECK(floats_of(context.output("result")) == Floats{10});
}

TEST_CASE("a thread that the completion wakes can read the outputs at once") {
    Context context(compile(sum_and_product()));
    run_with(context, {2}, {3});
    std::promise<void> ended;
    context.start([&](const Error*) {
        ended.set_value();
        std::this_thread::sleep_for(std::chrono::milliseconds(20));  // Lets the other thread get ahead.
    });
    ended.get_future().wait();
    CHECK(floats_of(context.output("result")) == Floats{10});
}

TEST_CASE("a completion may restart or release its context, but not wait for it") {
    std::optional<Context> context(compile(sum_and_product()));
    run_with(*context, {2}, {3});
    std::string refusal;
    context->start([&](const Error*) {
        try {
            context->wait();
        } catch (const Error& error) {
            refusal = error.what();
        }
        context->bind_input("a", context->output("result"));
        context->start();
    });
    context->wait();
    CHECK_THAT(refusal, ContainsSubstring("cannot wait"));
    CHECK(floats_of(context->output("result")) == Floats{130});

    const auto released = std::make_shared<std::promise<void>>();
    context->start([&context, released](const Error*) {
        context.reset();
        released->set_value();
    });
    released->get_future().wait();
    CHECK_FALSE(context.has_value());
}

}  // namespace
}  // namespace backplane::testing
