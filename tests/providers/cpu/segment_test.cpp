#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "providers/cpu/harness.hpp"

namespace backplane::cpu::testing {
namespace {

using Catch::Matchers::ContainsSubstring;

const Dim node_count = Dim::symbol("nodes");
const Dim edges = Dim::symbol("edges");

/// The last has segments of several runs.
const std::vector<SymbolValues> sizes{{{"nodes", 0}, {"edges", 0}},
                                      {{"nodes", 5}, {"edges", 0}},
                                      {{"nodes", 70}, {"edges", 90}},
                                      {{"nodes", 3}, {"edges", 9000}}};

class Network : public Sketch {
public:
    /// Random nodes, of which some count from the end.
    ValueId ends(const Shape& shape = {edges}) {
        return pointwise(Op::rem, {cast(tensor(shape, DataType::i16), DataType::i64), dim(node_count)});
    }

    ValueId expanded(ValueId list, const Shape& like) {
        Shape line(like.size(), 1);
        line[0] = like[0];
        return broadcast(reshape(list, line), like);
    }

    ValueId rows(ValueId x, ValueId numbers) {
        Shape taken = shape(x);
        taken[0] = shape(numbers)[0];
        return apply(Op::gather, {x, expanded(numbers, taken)},
                     {{"sources", by_first_axis(x)}, {"shape", taken}, {"in_range", 0}});
    }

    ValueId scatter(std::vector<ValueId> operands, const Integers& sources, Combiner combiner) {
        return apply(Op::scatter, std::move(operands),
                     {{"sources", sources}, {"combiner", to_attribute(combiner)}});
    }

    ValueId send(ValueId messages, ValueId targets, Combiner combiner = Combiner::add) {
        Shape received = shape(messages);
        received[0] = node_count;
        return scatter({broadcast(scalar(element(messages), 0.25), received), messages,
                        expanded(targets, shape(messages))},
                       by_first_axis(messages), combiner);
    }

private:
    Integers by_first_axis(ValueId x) {
        Integers sources(rank(x));
        std::iota(sources.begin(), sources.end(), 0);
        sources[0] = -1;
        return sources;
    }
};

std::size_t count_steps(const Graph& graph, std::string_view kind) {
    CpuProvider provider;
    return std::ranges::count_if(Compiled(provider, graph).info().steps,
                                 [&](const KernelStep& step) { return step.description.starts_with(kind); });
}

/// A layer of attention over edges, and a count of them.
Graph attention(std::int64_t features) {
    Network net;
    const ValueId sources = net.ends();
    const ValueId targets = net.ends();
    const ValueId keys = net.tensor({node_count, 3});
    const ValueId scores = net.add(net.rows(keys, sources), net.rows(keys, targets));
    const ValueId shifted = net.sub(scores, net.reduce(scores, {0, 1}, Combiner::min));
    const ValueId shares =
        net.apply(Op::exp, {net.sub(shifted, net.rows(net.send(shifted, targets, Combiner::max), targets))});
    const ValueId weights = net.div(shares, net.rows(net.send(shares, targets), targets));
    const ValueId values = net.rows(net.tensor({node_count, 3, features}), sources);
    const ValueId heads = net.send(net.mul(net.reshape(weights, {edges, 3, 1}), values), targets);
    net.give(net.reduce(heads, {1}, Combiner::add));
    net.give(net.send(values, targets, Combiner::min));
    net.give(net.send(net.broadcast(net.scalar(DataType::f32, 1), {edges}), targets));
    return net.graph();
}

}  // namespace

TEST_CASE("messages are combined by their targets") {
    const auto [combiner, type, features] =
        GENERATE(table<Combiner, DataType, int>({{Combiner::add, DataType::f32, 72},
                                                 {Combiner::max, DataType::f32, 5},
                                                 {Combiner::min, DataType::i64, 9},
                                                 {Combiner::mul, DataType::i32, 4},
                                                 {Combiner::add, DataType::boolean, 6}}));
    Network net;
    // Whole numbers: the rounding errors of thousands of equal terms would not cancel.
    const bool rounds = combiner == Combiner::add && is_floating(type);
    const ValueId x = net.cast(net.tensor({node_count, features}, rounds ? DataType::i8 : type), type);
    const ValueId sources = net.ends();
    const ValueId messages = net.rows(x, sources);
    const ValueId targets = net.ends();
    net.give(net.send(messages, targets, combiner));
    // With one element to a row, each lane has a segment of its own.
    net.give(net.send(net.tensor({edges}, type), targets, combiner));
    const ValueId row = net.cast(net.tensor({1, features}, DataType::i8), type);
    net.give(net.send(net.broadcast(row, {edges, features}), targets, combiner));
    CHECK(count_steps(net.graph(), "scatter") == 0);
    check_against_reference(net.graph(), sizes);
}

TEST_CASE("a product over many edges that starts at zero stays zero") {
    Network net;
    const ValueId zeros = net.broadcast(net.scalar(DataType::f32, 0), {node_count, 4});
    const ValueId factors = net.add(net.tensor({edges, 4}), net.scalar(DataType::f32, 100));
    net.give(net.scatter({zeros, factors, net.expanded(net.ends(), {edges, 4})}, {-1, 1}, Combiner::mul));
    check_against_reference(net.graph(), sizes);
}

TEST_CASE("a few updates to a large table are not sorted") {
    Network net;
    const ValueId rows = net.expanded(net.tensor({2}, DataType::i64), {2, 8});
    net.give(net.scatter({net.tensor({1000, 8}), net.tensor({2, 8}), rows}, {-1, 1}, Combiner::add));
    CHECK(count_steps(net.graph(), "sort of edges") == 0);
}

TEST_CASE("attention over edges sorts them once") {
    CHECK(count_steps(attention(20), "sort of edges") == 1);
    check_against_reference(attention(20), sizes);
}

TEST_CASE("no tensor of edges by features is stored") {
    const auto scratch_bytes = [](std::int64_t features) {
        CpuProvider provider;
        const Compiled compiled(provider, attention(features));
        std::vector<std::int64_t> values;
        for (const std::string& name : symbols_of(compiled.graph))
            values.push_back(name == "edges" ? 100'000 : 10);
        return compiled.kernel->prepare(values, {})->scratch_bytes;
    };
    CHECK(scratch_bytes(64) < scratch_bytes(32) + 100'000);
}

TEST_CASE("segments are found whichever axes the edges and the features lie along") {
    Network net;
    const ValueId updates = net.tensor({6, edges, 5});
    const ValueId shared = net.reshape(net.ends(), {1, edges, 1});
    net.give(net.scatter({net.tensor({6, node_count, 5}), updates, shared}, {0, -1, 2}, Combiner::add));
    const ValueId by_batch = net.ends({6, edges, 1});
    net.give(net.scatter({net.tensor({7, node_count, 5}), updates, by_batch}, {0, -1, 2}, Combiner::add));
    net.give(net.scatter({net.tensor({5, node_count, node_count}), updates, shared, by_batch}, {2, -1, -1},
                         Combiner::max));
    CHECK(count_steps(net.graph(), "sort of edges") == 3);
    // Part of each row, and rows that replace.
    net.give(net.scatter({net.tensor({6, node_count, 8}), updates, shared}, {0, -1, 2}, Combiner::add));
    net.give(net.send(net.tensor({edges, 19}), net.ends(), Combiner::replace));
    check_against_reference(net.graph(), sizes);
}

TEST_CASE("fixed edges are sorted before the runs, for any number of nodes") {
    Network net;
    const ValueId sources = net.indices({6}, {0, 1, 2, 2, -1, 0});
    const ValueId targets = net.indices({6}, {1, 1, 0, -1, 2, 1});
    net.give(net.send(net.rows(net.tensor({node_count, 12}), sources), targets));
    CHECK(steps_of(net.graph()).starts_with("segments"));
    check_against_reference(net.graph(), {{{"nodes", 3}}, {{"nodes", 40}}});
}

TEST_CASE("an edge that leaves the graph is an error that names its node") {
    const auto [source, target, count, message] =
        GENERATE(table<std::int64_t, std::int64_t, std::int64_t, std::string>(
            {{4, 0, 4, "'look'"}, {0, -5, 4, "'send'"}, {0, 0, 0, "'send'"}}));
    Network net;
    const ValueId x = net.tensor({node_count, 8});
    net.set_origins({{"look", "Gather"}});
    const ValueId messages = net.rows(x, net.tensor({2}, DataType::i64));
    net.set_origins({{"send", "ScatterElements"}});
    net.give(net.send(messages, net.tensor({2}, DataType::i64)));
    CpuProvider provider;
    const std::vector inputs{Bytes(count * 32), bytes_of<std::int64_t>({0, source}),
                             bytes_of<std::int64_t>({0, target})};
    CHECK_THROWS_WITH(Compiled(provider, net.graph()).run(inputs, {{"nodes", count}}),
                      ContainsSubstring(message) && ContainsSubstring("out of range"));
}

TEST_CASE("threads share a reduction to one number") {
    const Shape shape = GENERATE(Shape{edges, 70}, Shape{70'000});
    Sketch sketch;
    const ValueId x = sketch.tensor(shape);
    sketch.give(
        sketch.reduce(sketch.mul(x, x), shape.size() == 1 ? Integers{0} : Integers{0, 1}, Combiner::add));
    CHECK(count_steps(sketch.graph(), "reduction") == 2);
    check_against_reference(sketch.graph(), {{{"edges", 0}}, {{"edges", 300}}});
}

}  // namespace backplane::cpu::testing
