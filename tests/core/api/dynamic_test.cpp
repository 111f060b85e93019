#include <future>

#include "core/api/support.hpp"

namespace backplane::testing {
namespace {

using Integer = std::int64_t;

/// `y` is as many ones as the elements of `x` add up to.
Model counted_ones() {
    return ModelBuilder(18)
        .input("x", DataType::f32, {"n"})
        .node({"ReduceSum", {"x"}, {"total"}})
        .node({"Cast", {"total"}, {"size"}, {{"to", Integer{7}}}})
        .node({"ConstantOfShape", {"size"}, {"y"}, {{"value", row({1})}}})
        .output("y")
        .build();
}

/// Doubles the length of `x` in each trip.
Model doubling() {
    ModelBuilder body(18);
    body.input("i", DataType::i64, {})
        .input("goes_on", DataType::boolean, {})
        .input("v", DataType::f32, {"any"})
        .node({"Concat", {"v", "v"}, {"w"}, {{"axis", Integer{0}}}})
        .output("goes_on")
        .output("w");
    return ModelBuilder(18)
        .input("x", DataType::f32, {"n"})
        .input("trips", DataType::i64, {})
        .node({"Loop", {"trips", "", "x"}, {"y"}, {{"body", std::cref(body)}}})
        .output("y")
        .build();
}

CompiledModel compile(const Model& model, bool no_compiling_in_runs = false) {
    return {Runtime(), model, {.devices = "reference", .no_compiling_in_runs = no_compiling_in_runs}};
}

Floats result_for(Context& context, Floats x) {
    context.bind_input("x", row(std::move(x)));
    context.run();
    return floats_of(context.output("y"));
}

TEST_CASE("a size that is computed from data is a symbol, so new ones compile nothing") {
    const CompiledModel compiled = compile(counted_ones());
    Context context(compiled);
    CHECK(result_for(context, {1, 2}) == Floats(3, 1));
    const std::uint64_t compilations = compiled.statistics().compilations;
    for (const int count : {0, 1, 50, 2})
        CHECK(result_for(context, {static_cast<float>(count)}) == Floats(count, 1));
    CHECK(compiled.statistics().compilations == compilations);
}

TEST_CASE("an output of a computed size can be bound, but its type is not known before the run") {
    Context context(compile(counted_ones()));
    const Tensor target = row({0, 0});
    context.bind_output("y", target);
    result_for(context, {2});
    CHECK(floats_of(target) == Floats{1, 1});
    CHECK_THROWS_WITH(result_for(context, {3}),
                      "output 'y' is bound to f32[2], but for these inputs it is f32[3]");
    CHECK_THROWS_WITH(context.output_shape("y"), ContainsSubstring("only running the model"));
}

TEST_CASE("a loop whose shapes grow compiles its body for the first shape, and then once for all") {
    const CompiledModel compiled = compile(doubling());
    Context context(compiled);
    context.bind_input("trips", Tensor::of<Integer>({}, {10}));
    CHECK(result_for(context, {7}) == Floats(1024, 7));
    CHECK(result_for(context, {7, 7, 7}) == Floats(3072, 7));
    CHECK(compiled.statistics().compilations == 2);
}

TEST_CASE("warming up a context runs a model whose runs decide what is compiled") {
    const CompiledModel compiled = compile(doubling(), true);
    Context context(compiled);
    context.bind_input("trips", Tensor::of<Integer>({}, {3}));
    CHECK_THROWS_WITH(result_for(context, {7}), ContainsSubstring("Warm up"));
    CHECK_THROWS_WITH(compiled.warm_up({{"n", 1}}), ContainsSubstring("Bind the inputs to a context"));
    context.warm_up();
    Context other(compiled);
    other.bind_input("trips", Tensor::of<Integer>({}, {3}));
    CHECK(result_for(other, {5}) == Floats(8, 5));
}

TEST_CASE("threads share a model whose runs decide what is compiled") {
    const CompiledModel compiled = compile(doubling());
    const auto count_right_answers = [&](std::size_t length) {
        Context context(compiled);
        int right = 0;
        for (Integer round = 0; round < 30; ++round) {
            context.bind_input("trips", Tensor::of<Integer>({}, {round % 5}));
            right += result_for(context, Floats(length, 2)) == Floats(length << (round % 5), 2) ? 1 : 0;
        }
        return right;
    };
    std::vector<std::future<int>> callers;
    for (const std::size_t length : {0, 1, 2, 3})
        callers.push_back(std::async(std::launch::async, count_right_answers, length));
    for (std::future<int>& caller : callers) CHECK(caller.get() == 30);
}

TEST_CASE("a sequence that is an output does not share the memory of an input") {
    Context context(compile(ModelBuilder(18)
                                .input("x", DataType::f32, {"n"})
                                .node({"SequenceConstruct", {"x", "x"}, {"y"}})
                                .output("y")
                                .build()));
    const Tensor x = row({1, 2});
    context.bind_input("x", x);
    context.run();
    x.elements<float>()[0] = 9;
    CHECK(floats_of(context.output_value("y").tensors().at(1)) == Floats{1, 2});
    CHECK_THROWS_WITH(context.output("y"), ContainsSubstring("is a sequence"));
    CHECK_THROWS_WITH(context.bind_input("x", PortValue::nothing()),
                      ContainsSubstring("the model takes a tensor"));
}

}  // namespace
}  // namespace backplane::testing
