#include <backplane/api/operators.hpp>

#include "core/api/support.hpp"

namespace backplane::testing {
namespace {

Model model_of_twice() {
    return ModelBuilder(17)
        .import_domain("my", 1)
        .input("x", DataType::f32, {"n"})
        .node({.op = "Twice", .inputs = {"x"}, .outputs = {"y"}, .domain = "my"})
        .output("y")
        .build();
}

/// Holds on to `token`.
Operators twice(const std::shared_ptr<int>& token = nullptr) {
    Operators operators;
    operators.add(
        {.name = "my.Twice", .decomposition = [token](GraphBuilder& build, const OperatorCall& call) {
             return std::vector{build.concat({call.operand(0), call.operand(0)}, 0)};
         }});
    return operators;
}

TEST_CASE("a program's operator runs, and lasts as long as what uses it") {
    const auto token = std::make_shared<int>();
    std::optional<Context> context;
    {
        const Runtime runtime;
        add_operators(runtime, twice(token));
        context.emplace(CompiledModel(runtime, model_of_twice(), {"reference"}));
    }
    context->bind_input("x", row({1, 2}));
    context->run();
    CHECK(floats_of(context->output("y")) == Floats{1, 2, 1, 2});
    context.reset();
    CHECK(token.use_count() == 1);
}

TEST_CASE("linking gives a model the types of its custom operators") {
    const Runtime runtime;
    const Model model = model_of_twice();
    CHECK_FALSE(model.outputs().front().element.has_value());
    CHECK_THROWS_WITH(model.link(runtime), ContainsSubstring("Twice (domain 'my'"));
    add_operators(runtime, twice());
    const Model linked = model.link(runtime);
    CHECK(linked.outputs().front().element == DataType::f32);
    CHECK_THAT(linked.text(), ContainsSubstring("my.Twice"));
}

TEST_CASE("an operator needs a definition and a domain of its own") {
    const auto same = [](OperatorCall& call) { return std::vector{call.type(0)}; };
    CHECK_THROWS_WITH(Operators().add({.name = "my.Vague"}), ContainsSubstring("needs a shape rule"));
    CHECK_THROWS_WITH(twice().add({.name = "my.Twice", .shape_rule = same}), ContainsSubstring("twice"));
    const std::string name = GENERATE("Bare", "my.", "ai.onnx.Relu", "ai.backplane.add");
    CHECK_THROWS_WITH(add_operators(Runtime(), Operators().add({.name = name, .shape_rule = same})),
                      ContainsSubstring("'" + name + "'"));
}

}  // namespace
}  // namespace backplane::testing
