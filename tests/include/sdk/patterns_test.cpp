#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <backplane/graph/builder.hpp>
#include <backplane/sdk/patterns.hpp>

namespace backplane {
namespace {

struct Layer {
    Graph graph;
    GraphBuilder build{graph};
    ValueId x = build.input("x", {DataType::f32, {4, 8}});
    ValueId w = build.input("w", {DataType::f32, {8, 8}});
    ValueId bias = build.input("bias", {DataType::f32, {1, 8}});
    ValueId product = build.apply(Op::dot, {x, w});

    std::vector<Match> matches(const char* pattern, std::vector<ValueId> outputs) {
        graph.outputs = std::move(outputs);
        return PatternMatcher(graph).take(Pattern(pattern));
    }
};

constexpr const char* dense = "relu|gelu?(add?(dot(x, w), broadcast?(bias)))";

TEST_CASE_METHOD(Layer, "a pattern takes its optional parts, in either order of a sum") {
    const ValueId y = build.pointwise(Op::relu, {build.add(bias, product)});
    const std::vector<Match> found = matches(dense, {y});
    REQUIRE(found.size() == 1);
    CHECK(found[0].nodes.size() == 4);
    CHECK(found[0].result == y);
    CHECK(found[0].operands == decltype(Match::operands){{"x", x}, {"w", w}, {"bias", bias}});
    // The product and the sum, each written once and read once.
    CHECK(step_for(graph, found[0], "dense").saved_bytes == 2 * 2 * 32 * sizeof(float));
}

TEST_CASE_METHOD(Layer, "a match ends at a value that something else reads") {
    const ValueId sum = build.add(product, bias);
    const std::vector<Match> found = matches(dense, {build.pointwise(Op::relu, {sum}), sum});
    REQUIRE(found.size() == 1);
    CHECK(found[0].result == sum);
    CHECK(found[0].find(Op::relu) == nullptr);
}

TEST_CASE_METHOD(Layer, "an operand cannot come from inside the match") {
    const std::vector<Match> found = matches(dense, {build.add(product, product)});
    REQUIRE(found.size() == 1);
    CHECK(found[0].result == product);
    CHECK_FALSE(found[0].find("bias").has_value());
}

TEST_CASE_METHOD(Layer, "a variable means one value, and attributes must agree") {
    const ValueId y = build.mul(x, build.pointwise(Op::gelu, {product}, {{"approximate", std::int64_t{1}}}));
    CHECK(matches("mul(a, gelu(a))", {y}).empty());
    CHECK(matches("mul(a, gelu[approximate=0](b))", {y}).empty());
    CHECK(matches("mul(a, gelu[approximate=1](b, c?))", {y}).size() == 1);
    CHECK(matches("mul(a, gelu(b, c))", {y}).empty());
}

TEST_CASE_METHOD(Layer, "a number matches through its views, which stay while others read them") {
    const ValueId tenth = build.broadcast(build.scalar(DataType::f32, 0.1), {4, 8});
    const ValueId y = build.sub(x, tenth);
    CHECK(matches("sub(0.1, x)", {y}).empty());
    CHECK(matches("sub(x, 0.2)", {y}).empty());
    CHECK(matches("sub(x, 0.1)", {y}).at(0).nodes.size() == 3);
    CHECK(matches("sub(x, 0.1)", {y, tenth}).at(0).nodes.size() == 1);
}

TEST_CASE_METHOD(Layer, "no node is given out twice, and a condition can decline a match") {
    graph.outputs = {build.pointwise(Op::relu, {product})};
    PatternMatcher matcher(graph);
    CHECK(matcher.take(Pattern(dense), [](const Match&) { return false; }).empty());
    CHECK(matcher.take(Pattern(dense)).size() == 1);
    CHECK(matcher.take(Pattern("relu(x)")).empty());
}

TEST_CASE("a malformed pattern is refused") {
    std::string deep;
    for (int i = 0; i < 100; ++i) deep += "neg(";
    const std::string text =
        GENERATE_COPY(as<std::string>(), "", "x", "relu", "relu()", "relu(x) y", "Relu(x)", "add(x y)",
                      "add(x, 1.2.3)", "gelu[approximate](x)", "neg(a|b)", deep);
    CHECK_THROWS_WITH(Pattern(text),
                      Catch::Matchers::ContainsSubstring("pattern '" + text + "', at character"));
}

}  // namespace
}  // namespace backplane
