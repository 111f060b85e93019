#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "core/import/support.hpp"
#include "import/piece.hpp"

namespace backplane::testing {
namespace {

using Catch::Matchers::ContainsSubstring;
using core::SourceModel;
using core::SourceNode;

const Dim batch = Dim::symbol("batch");
const Dim tokens = Dim::symbol("tokens");

SourceNode node(std::string op, std::vector<std::string> inputs, std::string output,
                decltype(SourceNode::attributes) attributes = {}) {
    return {"", "", std::move(op), std::move(inputs), {std::move(output)}, std::move(attributes)};
}

SourceNode integers(std::string output, Integers values) {
    return node("Constant", {}, std::move(output), {{"value_ints", std::move(values)}});
}

/// From the input "x" to the output "y".
SourceModel model_of(Shape shape, std::vector<SourceNode> nodes) {
    return {{{{"x", DataType::f32, std::move(shape)}}, {{"y"}}, {}, std::move(nodes)}, {{"", 18}}};
}

Graph lower(const SourceModel& model, const core::Specialization& facts = {}) {
    core::Piece piece = core::lower(core::scope_of(model), facts);
    REQUIRE(piece.is_whole());
    return std::move(piece.graph);
}

core::Specialization with_tokens(std::int64_t size) {
    return {.symbols = {{"tokens", size}}};
}

Tensor counting(std::int64_t count) {
    Numbers numbers(count);
    std::iota(numbers.begin(), numbers.end(), 0);
    return list(DataType::f32, numbers);
}

/// Python's `range(size)[start:end:step]`, with the clamping of ONNX's specification.
Numbers sliced(std::int64_t size, std::int64_t start, std::int64_t end, std::int64_t step) {
    const auto clamped = [&](std::int64_t bound, std::int64_t least) {
        return std::min(std::max(bound < 0 ? bound + size : bound, least), step > 0 ? size : size - 1);
    };
    const std::int64_t stop = clamped(end, step > 0 ? 0 : -1);
    Numbers numbers;
    for (std::int64_t i = clamped(start, 0); step > 0 ? i < stop : i > stop; i += step) {
        numbers.push_back(static_cast<double>(i));
    }
    return numbers;
}

TEST_CASE("malformed graphs are explained in the user's names") {
    const auto fails = [](std::vector<SourceNode> nodes, const std::string& message) {
        CHECK_THROWS_WITH(lower(model_of({2}, std::move(nodes))), ContainsSubstring(message));
    };
    fails({node("Relu", {"z"}, "y")}, "node 'Relu#0' (Relu) reads 'z'");
    fails({}, "output 'y' is not");
    fails({node("Relu", {"x"}, "y"), node("Neg", {"x"}, "y")}, "'y' is defined twice");
    fails({node("Neg", {"a"}, "a"), node("Relu", {"a"}, "y")}, "cycle: node 'Neg#0'");
    fails({node("Add", {"x"}, "y")}, "(Add): input 1 is missing");
    fails({node("Relu", {"x", "x"}, "y")}, "does not take");
    fails({node("Relu", {"x"}, "y", {{"slope", 0.5}})}, "attribute 'slope' in opset 18 is not supported");
    fails({node("Softmax", {"x"}, "y", {{"axis", 0.5}})}, "'axis' must be an integer");
    fails({node("Softmax", {"x"}, "y", {{"axis", 3}})}, "axis 3 is out of range");
    fails({integers("s", {3, -1}), node("Reshape", {"x", "s"}, "y")}, "cannot reshape f32[2] to [3, -1]");
    fails({node("Frob", {"x"}, "a"), node("Frob", {"a"}, "b"), {"last", "acme", "Relu", {"b"}, {"y"}}},
          "Frob (domain 'ai.onnx', node 'Frob#0'), Relu (domain 'acme', node 'last')");
}

TEST_CASE("opsets that are too old or too new are refused") {
    SourceModel model = model_of({2}, {node("Relu", {"x"}, "y")});
    for (const int opset : {5, 28}) {
        model.opsets[""] = opset;
        CHECK_THROWS_WITH(lower(model), ContainsSubstring(concatenate("uses opset ", opset)));
    }
}

TEST_CASE("nodes are sorted, and keep their origins and the names of their values") {
    const Graph graph = lower(model_of({2}, {node("Relu", {"negated"}, "y"), node("Neg", {"x"}, "negated")}));
    CHECK(run(graph, {list(DataType::f32, {-3, 4})}).front().numbers() == Numbers{3, 0});
    CHECK(graph.nodes.front().origins == std::vector<Origin>{{"Neg#1", "Neg"}});
    CHECK(graph.values.at(graph.nodes.front().output()).name == "negated");
}

TEST_CASE("shape arithmetic folds into symbolic dimensions") {
    const Graph graph = lower(model_of(
        {batch, tokens, 12},
        {node("Shape", {"x"}, "lead", {{"end", 2}}), integers("heads", {-1, 4}),
         node("Concat", {"lead", "heads"}, "shape", {{"axis", 0}}), node("Reshape", {"x", "shape"}, "y")}));
    CHECK(graph.shape(graph.outputs.front()) == Shape{batch, tokens, 3, 4});
    CHECK(graph.nodes.size() == 1);
    CHECK(meets_requirements(graph, {{"batch", 1}, {"tokens", 1}}));
}

TEST_CASE("a symbolic slice is right whenever its requirements hold, and a fixed one always") {
    using Limits = std::numeric_limits<std::int64_t>;
    const Integers bounds{Limits::min(), -3, -1, 0, 1, 3, 2147483647, Limits::max()};
    for (std::size_t pair = 0; pair < bounds.size() * bounds.size(); ++pair) {
        const std::int64_t start = bounds[pair / bounds.size()];
        const std::int64_t end = bounds[pair % bounds.size()];
        for (const std::int64_t step : {-2, 1}) {
            const SourceModel model = model_of(
                {tokens}, {integers("start", {start}), integers("end", {end}), integers("step", {step}),
                           node("Slice", {"x", "start", "end", "", "step"}, "y")});
            const Graph general = lower(model);
            for (const std::int64_t size : {0, 1, 2, 7}) {
                CAPTURE(start, end, step, size);
                const SymbolValues symbols{{"tokens", size}};
                const bool fits = meets_requirements(general, symbols);
                const Graph graph = fits ? general : lower(model, with_tokens(size));
                CHECK(run(graph, {counting(size)}, symbols).front().numbers() ==
                      sliced(size, start, end, step));
            }
        }
    }
}

TEST_CASE("a long chain of crops keeps a size that is quick to work with") {
    std::vector<SourceNode> nodes{integers("start", {2}), integers("end", {-2})};
    std::string value = "x";
    for (int crop = 1; crop <= 30; ++crop) {
        const std::string result = crop == 30 ? "y" : concatenate("crop", crop);
        nodes.push_back(node("Slice", {std::exchange(value, result), "start", "end"}, result));
    }
    const Graph graph = lower(model_of({tokens}, nodes));
    REQUIRE(meets_requirements(graph, {{"tokens", 122}}));
    CHECK(run(graph, {counting(122)}, {{"tokens", 122}}).front().numbers() == Numbers{60, 61});
}

TEST_CASE("sizes that can never be equal still broadcast when one of them turns out to be 1") {
    const SourceModel model =
        model_of({tokens}, {integers("start", {1}), integers("end", {INT64_MAX}),
                            node("Slice", {"x", "start", "end"}, "rest"), node("Add", {"rest", "x"}, "y")});
    CHECK_THROWS_AS(lower(model), core::NeedsSpecialization);
    CHECK(run(lower(model, with_tokens(2)), {counting(2)}, {}).front().numbers() == Numbers{1, 2});
}

TEST_CASE("a shape that is an input asks for that input's values") {
    SourceModel model = model_of({6}, {node("Reshape", {"x", "shape"}, "y")});
    model.inputs.push_back({"shape", DataType::i64, Shape{2}});
    try {
        lower(model);
        FAIL("it was lowered");
    } catch (const core::NeedsSpecialization& need) {
        CHECK(need.wants.sizes == std::set<std::size_t>{1});
    }
    const Graph graph = lower(model, {.parameters = {{1, {.sizes = Shape{tokens, 2}}}}});
    CHECK(graph.shape(graph.outputs.front()) == Shape{tokens, 2});
}

TEST_CASE("of a shape with one computed size only that size waits for the run") {
    const core::Piece piece = core::lower(core::scope_of(model_of(
        {batch, 6},
        {node("ReduceMax", {"x"}, "top", {{"keepdims", 0}}), node("Cast", {"top"}, "size", {{"to", 7}}),
         integers("one", {1}), node("Reshape", {"size", "one"}, "last"), node("Shape", {"x"}, "lead"),
         node("Concat", {"lead", "last"}, "shape", {{"axis", 0}}),
         node("ConstantOfShape", {"shape"}, "y")})));
    REQUIRE(piece.next);
    REQUIRE(piece.graph.outputs.size() == 1);
    CHECK(piece.graph.values[piece.graph.outputs.front()].name == "size");
    const Graph rest = core::lower(*piece.next, {.parameters = {{0, {.sizes = Shape{tokens}}}}}).graph;
    CHECK(rest.shape(rest.outputs.front()) == Shape{batch, 6, tokens});
}

TEST_CASE("Backplane's own operations name dimensions, which follow a specialisation") {
    const std::vector<std::string> shape{"tokens", "2"};
    const SourceModel model =
        model_of({2, tokens}, {{"", "ai.backplane", "reshape", {"x"}, {"y"}, {{"shape", shape}}}});
    const Graph general = lower(model);
    CHECK(general.shape(general.outputs.front()) == Shape{tokens, 2});
    const Graph special = lower(model, with_tokens(5));
    CHECK(special.shape(special.outputs.front()) == Shape{5, 2});
}

TEST_CASE("a model cannot switch off the checks on its indices") {
    const SourceNode gather{
        "",       "ai.backplane",
        "gather", {"x", "i"},
        {"y"},    {{"sources", Integers{-1}}, {"shape", Integers{1}}, {"in_range", std::int64_t{1}}}};
    const Graph graph = lower(model_of({tokens}, {integers("i", {1000}), gather}));
    CHECK(graph.nodes.back().integer("in_range") == 0);
}

}  // namespace
}  // namespace backplane::testing
