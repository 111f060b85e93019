#include <future>
#include <thread>

#include "core/api/support.hpp"

namespace backplane::testing {
namespace {

using namespace std::chrono_literals;

/// Negates or lengthens `x`, `trips` times. A loop of fixed shapes is one operation; the other is the host's.
Model loop(bool grows) {
    ModelBuilder body(18);
    body.input("i", DataType::i64, {})
        .input("goes_on", DataType::boolean, {})
        .input("v", DataType::f32, {"any"});
    body.node(grows ? NodeSpec{"Concat", {"v", "x"}, {"w"}, {{"axis", std::int64_t{0}}}}
                    : NodeSpec{"Neg", {"v"}, {"w"}});
    body.output("goes_on").output("w");
    return ModelBuilder(18)
        .input("trips", DataType::i64, {})
        .input("x", DataType::f32, {"n"})
        .node({"Loop", {"trips", "", "x"}, {"y"}, {{"body", std::cref(body)}}})
        .output("y")
        .build();
}

/// The same with no count of trips and no condition, followed by the operator `then`.
Model endless_loop(const std::string& then = "Identity") {
    ModelBuilder body(18);
    body.input("i", DataType::i64, {}).input("goes_on", DataType::boolean, {}).input("v", DataType::f32, {1});
    body.node({"Neg", {"v"}, {"w"}}).output("goes_on").output("w");
    return ModelBuilder(18)
        .input("x", DataType::f32, {1})
        .node({"Loop", {"", "", "x"}, {"last"}, {{"body", std::cref(body)}}})
        .node({then, {"last"}, {"y"}})
        .output("y")
        .build();
}

std::optional<ErrorCode> failure_of(const std::function<void()>& call) try {
    call();
    return std::nullopt;
} catch (const Error& error) {
    return error.code();
}

TEST_CASE("an endless loop ends at its timeout, or when it is cancelled") {
    const Isolation isolation = GENERATE(Isolation::none, Isolation::full);
    const std::string device = GENERATE("reference", "cpu");
    Context context(CompiledModel(Runtime({.isolation = isolation}), endless_loop(), {.devices = device}));
    context.bind_input("x", row({1}));

    context.set_timeout(50ms);
    CHECK_THROWS_WITH(context.run(), "the run took longer than its timeout of 0.05 s");
    context.start();
    CHECK(failure_of([&] { context.wait(); }) == ErrorCode::timed_out);

    context.set_timeout(GENERATE(0h, 1h));
    context.start();
    std::this_thread::sleep_for(20ms);
    context.cancel();
    CHECK(failure_of([&] { context.wait(); }) == ErrorCode::cancelled);

    auto run = std::async(std::launch::async, [&] { return failure_of([&] { context.run(); }); });
    while (run.wait_for(5ms) == std::future_status::timeout) context.cancel();
    CHECK(run.get() == ErrorCode::cancelled);
}

TEST_CASE("after a timeout the context gives right answers, and each run has the whole time") {
    const bool grows = GENERATE(false, true);
    Context context(CompiledModel(Runtime(), loop(grows), {.devices = GENERATE("reference", "cpu")}));
    context.bind_input("x", row({2}));
    context.bind_input("trips", Tensor::of<std::int64_t>({}, {1'000'000'000'000}));
    context.set_timeout(100ms);
    CHECK(failure_of([&] { context.run(); }) == ErrorCode::timed_out);

    context.set_timeout(1h);
    context.bind_input("trips", Tensor::of<std::int64_t>({}, {3}));
    context.run();
    CHECK(floats_of(context.output("y")) == (grows ? Floats{2, 2, 2, 2} : Floats{-2}));
}

TEST_CASE("a warm-up that has to run the model ends at the timeout, or when it is cancelled") {
    Context context(CompiledModel(Runtime(), endless_loop("NonZero"), {.devices = "reference"}));
    context.bind_input("x", row({1}));
    context.cancel();
    context.set_timeout(50ms);
    CHECK(failure_of([&] { context.warm_up(); }) == ErrorCode::timed_out);

    context.set_timeout(0h);
    auto warming = std::async(std::launch::async, [&] { return failure_of([&] { context.warm_up(); }); });
    while (warming.wait_for(5ms) == std::future_status::timeout) context.cancel();
    CHECK(warming.get() == ErrorCode::cancelled);
}

TEST_CASE("compiling to learn an output's shape ends at the timeout") {
    // Nothing can be compiled before the axes are known.
    const Model model = ModelBuilder(18)
                            .input("x", DataType::f32, {2, 3})
                            .input("axes", DataType::i64, {1})
                            .node({"ReduceSum", {"x", "axes"}, {"y"}})
                            .output("y")
                            .build();
    Context context(CompiledModel(Runtime({.no_cache = true}), model, {.devices = "cpu"}));
    context.bind_input("x", Tensor::of({2, 3}, Floats(6, 1)));
    context.bind_input("axes", Tensor::of<std::int64_t>({1}, {1}));
    context.set_timeout(1ns);
    CHECK(failure_of([&] { (void)context.output_shape("y"); }) == ErrorCode::timed_out);
    context.set_timeout(0h);
    CHECK(context.output_shape("y") == Sizes{2, 1});
}

TEST_CASE("a timeout ends a product that would take hours") {
    const Model model = ModelBuilder(18)
                            .input("x", DataType::f32, {"n", 1})
                            .input("row", DataType::f32, {1, "n"})
                            .node({"Mul", {"x", "row"}, {"products"}})
                            .node({"Sin", {"products"}, {"waves"}})
                            .node({"ReduceSum", {"waves"}, {"y"}})
                            .output("y")
                            .build();
    constexpr std::int64_t length = 4'000'000;
    Context context(CompiledModel(Runtime(), model, {.devices = "cpu"}));
    context.bind_input("x", Tensor::of({length, 1}, Floats(length, 1)));
    context.bind_input("row", Tensor::of({1, length}, Floats(length, 1)));
    context.set_timeout(100ms);
    CHECK(failure_of([&] { context.run(); }) == ErrorCode::timed_out);
}

TEST_CASE("a timeout is a number that is not negative") {
    Context context(CompiledModel(Runtime(), sum_and_product(), {.devices = "reference"}));
    CHECK_THROWS_WITH(context.set_timeout(-1s), ContainsSubstring("must be 0 or more"));
    CHECK_THROWS_AS(context.set_timeout(std::chrono::duration<double>(NAN)), Error);
    context.set_timeout(std::chrono::duration<double>(INFINITY));
    CHECK(run_with(context, {1}, {2}) == Floats{3});
}

}  // namespace
}  // namespace backplane::testing
