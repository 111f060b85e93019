#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "providers/cpu/harness.hpp"

namespace backplane::cpu::testing {
namespace {

using Catch::Matchers::ContainsSubstring;

struct Attention : Sketch {
    ValueId heads_of(const Dim& tokens, Integers order) {
        return transpose(reshape(tensor({batch, tokens, 60}), {batch, tokens, 3, 20}), std::move(order));
    }

    ValueId weights() {
        const ValueId query = heads_of(queries, {0, 2, 1, 3});
        const ValueId scores = apply(Op::dot, {query, heads_of(keys, {0, 2, 3, 1})});
        return apply(Op::softmax, {add(scores, tensor({batch, 1, queries, keys}))}, {{"axis", 3}});
    }

    void finish(ValueId weights) {
        give(transpose(apply(Op::dot, {weights, heads_of(keys, {0, 2, 1, 3})}), {0, 2, 1, 3}));
    }

    void check() const {
        std::vector<SymbolValues> sizes;
        for (const auto& [batches, rows, columns] :
             std::vector<std::array<int, 3>>{{1, 1, 1}, {2, 49, 7}, {1, 104, 300}, {2, 0, 3}, {2, 3, 0}})
            sizes.push_back({{"batch", batches}, {"queries", rows}, {"keys", columns}});
        check_against_reference(graph(), sizes);
    }

    Dim batch = Dim::symbol("batch");
    Dim queries = Dim::symbol("queries");
    Dim keys = Dim::symbol("keys");
};

}  // namespace

TEST_CASE("attention runs in strips, without memory for all of its scores") {
    Attention attention;
    attention.finish(attention.weights());
    attention.check();

    CpuProvider provider;
    constexpr std::int64_t tokens = 4096;
    const Compiled compiled(provider, attention.graph());
    const auto state = compiled.kernel->prepare(Integers{1, tokens, tokens}, {});
    CHECK(state->scratch_bytes < tokens * tokens * sizeof(float) / 10);
}

TEST_CASE("attention whose weights are needed whole, or by other rows, does not run in strips") {
    Attention attention;
    ValueId weights = attention.weights();
    const Shape shape = attention.shape(weights);
    SECTION("as an output") {
        attention.give(weights);
    }
    SECTION("by a second reader") {
        attention.give(attention.reduce(weights, {2}, Combiner::add));
    }
    SECTION("by the opposite row") {
        weights = attention.slice(weights, {0, 0, attention.queries - 1, 0}, {1, 1, -1, 1}, shape);
    }
    SECTION("by another head") {
        weights = attention.slice(weights, {0, 2, 0, 0}, {1, -1, 1, 1}, shape);
    }
    SECTION("by the next row, to normalise it") {
        const ValueId padded =
            attention.pad(weights, attention.scalar(DataType::f32, 1), {0, 0, 1, 0}, Shape(4, 0));
        weights = attention.apply(Op::softmax, {attention.slice(padded, Shape(4, 0), Integers(4, 1), shape)},
                                  {{"axis", 3}});
    }
    attention.finish(weights);
    CHECK_THAT(steps_of(attention.graph()), !ContainsSubstring("strips"));
    attention.check();
}

}  // namespace backplane::cpu::testing
