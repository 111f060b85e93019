#include <backplane/graph/tensor_type.hpp>

#include "core/api/support.hpp"

namespace backplane::testing {
namespace {

/// `total` is the sum over time of `history` and `step` together, which `longer` holds.
Model running_total() {
    return ModelBuilder(12)
        .input("history", DataType::f32, {"batch", "past", 2})
        .input("step", DataType::f32, {"batch", "new", 2})
        .node({"Mul", {"step", "step"}, {"squares"}})
        .node({"Concat", {"history", "squares"}, {"longer"}, {{"axis", 1}}})
        .node({"ReduceSum", {"longer"}, {"total"}, {{"axes", std::vector<std::int64_t>{1}}}})
        .output("total")
        .output("longer")
        .build();
}

Floats take_step(Context& context, const Sizes& shape, Floats step) {
    context.bind_input("step", Tensor::of(shape, std::move(step)));
    context.run();
    return floats_of(context.output("total"));
}

struct Stateful {
    Runtime runtime{{.plugin_paths = {BACKPLANE_STAND_INS "/sim"}, .no_cache = true}};
};

TEST_CASE_METHOD(Stateful, "a thousand steps extend the state, and compile nothing after the first") {
    const std::string device = GENERATE("cpu", "reference", "sim:0");
    const CompiledModel compiled(runtime, running_total().carrying(), {device});
    Context context(compiled);
    CHECK(take_step(context, {2, 2, 2}, {1, 2, 0, 1, 3, 0, 1, 0}) == Floats{1, 5, 10, 0});
    const std::uint64_t compilations = compiled.statistics().compilations;
    Floats total;
    for (int step = 0; step < 1000; ++step) total = take_step(context, {2, 1, 2}, {1, 2, 3, 4});
    CHECK(total == Floats{1001, 4005, 9010, 16000});
    CHECK(compiled.statistics().compilations == compilations);

    const Tensor longer = context.output("longer");
    REQUIRE(longer.shape() == Sizes{2, 1002, 2});
    const Floats kept = floats_of(longer);
    CHECK(Floats(kept.begin(), kept.begin() + 6) == Floats{1, 4, 0, 1, 1, 4});
    CHECK(Floats(kept.begin() + 2002, kept.begin() + 2010) == Floats{1, 4, 9, 0, 1, 0, 9, 16});
}

TEST_CASE_METHOD(Stateful, "each context has its own state, which it can set and reset") {
    const CompiledModel compiled(runtime, running_total().carrying(), {"cpu"});
    Context first(compiled);
    Context second(compiled);
    first.bind_input("history", Tensor::of<float>({1, 2, 2}, {10, 20, 30, 40}));
    CHECK(take_step(first, {1, 1, 2}, {1, 2}) == Floats{41, 64});
    CHECK(take_step(second, {1, 1, 2}, {1, 2}) == Floats{1, 4});
    CHECK_THROWS_WITH(take_step(first, {2, 1, 2}, {1, 1, 1, 1}),
                      ContainsSubstring("'batch' is 1 (from input 'history')"));
    CHECK(floats_of(first.output("longer")) == Floats{10, 20, 30, 40, 1, 4});
    CHECK(take_step(first, {1, 1, 2}, {1, 1}) == Floats{42, 65});
    first.reset_state();
    first.warm_up();
    CHECK(take_step(first, {2, 1, 2}, {1, 2, 3, 4}) == Floats{1, 4, 9, 16});
    CHECK(take_step(second, {1, 1, 2}, {1, 1}) == Floats{2, 5});
}

TEST_CASE_METHOD(Stateful, "a run with state does not copy its history") {
    const auto describe = [&](const Model& model) {
        return CompiledModel(runtime, model, {"cpu"}).explain().kernels.front().info;
    };
    CHECK_THAT(list_text(describe(running_total()).outputs), ContainsSubstring("past"));
    CHECK_THAT(list_text(describe(running_total().carrying()).outputs), !ContainsSubstring("past"));
    CHECK(running_total().carrying().outputs().back().shape->at(1).symbol ==
          running_total().outputs().back().shape->at(1).symbol);
}

TEST_CASE_METHOD(Stateful, "state that does not grow starts as zeros, and stays on the device") {
    const std::string device = GENERATE("cpu", "sim:0", "sim:2");
    Context context(CompiledModel(runtime, sum_and_product().carrying({{"sum", "b"}}), {device}));
    context.bind_input("a", row({1, 2}));
    context.run();
    const Tensor early = context.output("sum");
    context.run();
    context.run();
    CHECK(floats_of(context.output("result")) == Floats{3, 12});
    CHECK(floats_of(early) == Floats{1, 2});
    CHECK_THROWS_WITH(context.bind_output("sum", row({0, 0})), ContainsSubstring("is carried"));
}

TEST_CASE_METHOD(Stateful, "state that cannot be found or started says why") {
    CHECK_THROWS_WITH(sum_and_product().carrying(), ContainsSubstring("Name the pairs"));
    CHECK_THROWS_WITH(sum_and_product().carrying({{"sum", "c"}}), ContainsSubstring("no input 'c'"));
    CHECK_THROWS_WITH(sum_and_product().carrying({{"sum", "b"}, {"result", "b"}}),
                      ContainsSubstring("twice"));
    Context context(CompiledModel(runtime, sum_and_product("n", "m").carrying({{"sum", "b"}}), {"cpu"}));
    context.bind_input("a", row({1, 2}));
    CHECK_THROWS_WITH(context.run(), ContainsSubstring("Bind its first value"));
}

}  // namespace
}  // namespace backplane::testing
