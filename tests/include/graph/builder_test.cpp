#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <backplane/graph/builder.hpp>
#include <backplane/graph/text.hpp>

namespace backplane {
namespace {

using Catch::Matchers::ContainsSubstring;
using enum DataType;

const Dim n = Dim::symbol("n");
const Dim m = Dim::symbol("m");

struct Building {
    Graph graph;
    GraphBuilder builder{graph};

    ValueId input(Shape shape, DataType type = f32) { return builder.input("", {type, std::move(shape)}); }
    [[nodiscard]] std::string type(ValueId value) const { return concatenate(builder.type(value)); }
    [[nodiscard]] bool allows(const SymbolValues& values) const {
        return std::ranges::all_of(graph.requirements,
                                   [&](const Dim& dim) { return evaluate(dim, values) >= 0; });
    }
};

Attributes convolution(std::int64_t stride, std::int64_t padding, std::int64_t groups) {
    return {{"strides", Integers{stride}},
            {"dilations", Integers{1}},
            {"low", Shape{padding}},
            {"high", Shape{padding}},
            {"groups", groups}};
}

TEST_CASE("every operation is found by its name and has well-formed attributes") {
    for (const OpInfo& op : operations) {
        CAPTURE(op.name);
        CHECK(parse_op(op.name) == op.op);
        for (const AttributeSpec& spec : attributes_of(op)) {
            CHECK(spec.alternative < std::variant_size_v<AttributeValue>);
        }
    }
    CHECK(parse_op("Add") == Op::other);
}

TEST_CASE_METHOD(Building, "result types follow from symbolic operands") {
    const ValueId x = input({n, 4});
    CHECK(type(builder.add(input({n, 1}), input({4}))) == "f32[n, 4]");
    CHECK(type(builder.compare(Comparison::less, x, x)) == "bool[n, 4]");
    CHECK(type(builder.reshape(x, {2 * n, 2})) == "f32[2*n, 2]");
    CHECK(type(builder.transpose(x, {1, 0})) == "f32[4, n]");
    CHECK(type(builder.concat({x, input({m, 4})}, 0)) == "f32[m + n, 4]");
    CHECK(type(builder.pad(x, builder.scalar(f32, 0), {1, 0}, {2, m})) == "f32[n + 3, m + 4]");
    CHECK(type(builder.slice(x, {n - 1, 0}, {-1, 2}, {n, 2})) == "f32[n, 2]");
    CHECK(type(builder.reduce(x, {0}, Combiner::max)) == "f32[1, 4]");
    CHECK(type(builder.apply(Op::dot, {input({m, n, 4}), input({4, 5})})) == "f32[m, n, 5]");
    CHECK(graph.requirements.empty());
}

TEST_CASE_METHOD(Building, "a strided window rounds down and needs room") {
    const ValueId y =
        builder.apply(Op::convolution, {input({1, 4, n}), input({6, 2, 7})}, convolution(2, 1, 2));
    CHECK(evaluate(builder.shape(y), {{"n", 10}}) == Integers{1, 6, 3});
    CHECK(allows({{"n", 5}}));
    CHECK_FALSE(allows({{"n", 4}}));
}

TEST_CASE_METHOD(Building, "dimensions that must agree become requirements, once") {
    const ValueId x = input({n});
    const ValueId y = input({m});
    builder.add(x, y);
    builder.mul(y, x);
    CHECK(graph.requirements.size() == 2);
    CHECK(allows({{"n", 3}, {"m", 3}}));
    CHECK_FALSE(allows({{"n", 3}, {"m", 2}}));
    CHECK_FALSE(allows({{"n", 2}, {"m", 3}}));
}

TEST_CASE_METHOD(Building, "malformed nodes are refused with their reason") {
    const ValueId x = input({2, 3});
    const ValueId whole = input({2, 3}, i32);
    const auto refusal = [&](Op op, std::vector<ValueId> inputs, Attributes attributes = {}) {
        try {
            builder.apply(op, std::move(inputs), std::move(attributes));
        } catch (const Error& error) {
            return std::string(error.what());
        }
        return std::string("accepted");
    };
    CHECK(refusal(Op::add, {x}) == "add takes (x, y), but has 1 operands");
    CHECK(refusal(Op::add, {x, 99}) == "an operand does not exist");
    CHECK(refusal(Op::add, {x, whole}) == "f32[2, 3] does not match i32[2, 3]");
    CHECK(refusal(Op::exp, {whole}) == "exp does not take i32");
    CHECK(refusal(Op::select, {x, x, x}) == "the condition is f32[2, 3], not bool");
    CHECK(refusal(Op::softmax, {x}, {{"axis", 1.0}}) == "softmax takes exactly the attributes (axis: int)");
    CHECK(refusal(Op::softmax, {x}, {{"axis", std::int64_t{-1}}}) == "axis -1 is out of range for rank 2");
    CHECK(refusal(Op::cast, {x}, {{"type", "f8"}}) == "'f8' is not a data type");
    CHECK(refusal(Op::bitcast, {x}, {{"type", "i64"}}) == "cannot reinterpret f32 as i64");
    CHECK(refusal(Op::reshape, {x}, {{"shape", Shape{7}}}) == "cannot reshape f32[2, 3] to f32[7]");
    CHECK(refusal(Op::reshape, {x}, {{"shape", Shape{-2, -3}}}) == "a dimension is negative: -2");
    CHECK(refusal(Op::transpose, {x}, {{"order", Integers{0, 0}}}) == "axis 0 is listed twice");
    CHECK(refusal(Op::broadcast, {x}, {{"shape", Shape{4, 3}}}) == "cannot broadcast f32[2, 3] to f32[4, 3]");
    CHECK(refusal(Op::slice, {x},
                  {{"starts", Shape{0, 1}}, {"steps", Integers{1, 2}}, {"shape", Shape{2, 2}}}) ==
          "the slice leaves f32[2, 3]");
    CHECK(refusal(Op::pad, {x, x}, {{"low", Shape{0, 0}}, {"high", Shape{0, 0}}}) ==
          "the padding must be a scalar of f32");
    CHECK(refusal(Op::reduce, {x}, {{"axes", Integers{0}}, {"combiner", "replace"}}) ==
          "cannot reduce by replacing");
    CHECK(refusal(Op::dot, {x, x}) == "cannot multiply f32[2, 3] by f32[2, 3]");
    const Attributes rows{
        {"sources", Integers{-1, 1}}, {"shape", Shape{2, 3}}, {"in_range", std::int64_t{0}}};
    CHECK(refusal(Op::gather, {x}, rows) == "axis 0 has no index operand");
    CHECK(refusal(Op::gather, {x, whole}, rows) == "indices of i32[2, 3] must be i64 of rank 2");
    CHECK(refusal(Op::convolution, {input({1, 4, 2}), input({6, 4, 3})}, convolution(1, 0, 1)) ==
          "a window of 3 is larger than axis 2 of f32[1, 4, 2]");
    CHECK(refusal(Op::convolution, {input({1, 4, 5}), input({3, 2, 3})}, convolution(1, 0, 2)) ==
          "2 groups do not divide the filter f32[3, 2, 3]");
    CHECK(graph.nodes.empty());
}

TEST_CASE_METHOD(Building, "a constant must have exactly its bytes") {
    CHECK_THROWS_WITH(builder.constant({f32, {2}}, make_weight(std::vector<std::byte>(7))),
                      "f32[2] takes 8 bytes, but 7 are given");
    CHECK_THROWS_WITH(builder.constant({f32, {std::int64_t{1} << 62}}, make_weight({})), "a size overflows");
}

TEST_CASE_METHOD(Building, "the dump has a line for each part of a graph") {
    const ValueId x = builder.input("x", {f32, {n, 2}});
    builder.require_nonnegative(n - 1);
    builder.scalar(f16, -0.5);
    builder.scalar(i8, -std::numeric_limits<double>::infinity());
    builder.constant({f32, {9}}, make_weight(std::vector<std::byte>(36)));
    builder.set_origins({{"/sum", "ReduceSum"}});
    graph.outputs = {builder.reduce(x, {1}, Combiner::add)};
    CHECK(to_text(graph) == R"(graph {
  input %0 "x": f32[n, 2]
  require n - 1 >= 0
  %1: f16[] = constant [-0.5]
  %2: i8[] = constant [-128]
  %3: f32[9] = constant <36 bytes>
  %4: f32[n, 1] = reduce(%0) axes=[1] combiner=add  # "/sum" (ReduceSum)
  output %4
}
)");
}

TEST_CASE_METHOD(Building, "no name can break out of the dump") {
    const std::string name = "a\"\n\x1b[2J";
    const ValueId x = builder.input(name, {f32, {Dim::symbol(name) + 1}});
    graph.nodes.push_back({.other_name = name,
                           .inputs = {x},
                           .outputs = {graph.add_value({f32, {}})},
                           .attributes = {{name, name}},
                           .regions = {Graph()},
                           .origins = {{name, name}}});
    const std::string text = to_text(graph);
    CHECK_THAT(text, ContainsSubstring(R"(f32["a\"\x0a\x1b[2J" + 1])"));
    CHECK(std::ranges::count(text, '\n') == 6);
    CHECK(std::ranges::count(text, '\x1b') == 0);
}

}  // namespace
}  // namespace backplane
