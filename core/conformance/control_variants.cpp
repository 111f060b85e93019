#include <backplane/graph/builder.hpp>

#include "conformance/variants.hpp"

namespace backplane::core::conformance {
namespace {

Source condition(bool holds) {
    return input({}, holds ? whole(1, 1) : whole(0, 0), DataType::boolean);
}

/// Small whole numbers, so that a region's arithmetic is exact.
Source operand(Shape shape, DataType type) {
    return input(std::move(shape), type == DataType::boolean ? Fill() : whole(1, 3));
}

Op sum_of(DataType type) {
    return type == DataType::boolean ? Op::bit_xor : Op::add;
}

/// (x, y) to the results of two operations.
Graph arm(const TensorType& type, Op first, Op second) {
    Graph graph;
    GraphBuilder build(graph);
    const ValueId x = build.input("x", type);
    const ValueId y = build.input("y", type);
    graph.outputs = {build.apply(first, {x, y}), build.apply(second, {x, y})};
    return graph;
}

/// Adds `step` to the carried total, gives a row, and goes on while the iteration's number is below `last`.
Graph body(const TensorType& type, int last) {
    Graph graph;
    GraphBuilder build(graph);
    const ValueId number = build.input("number", {DataType::i64, {}});
    const ValueId total = build.input("total", type);
    const ValueId step = build.input("step", type);
    graph.outputs = {build.compare(Comparison::less, number, build.scalar(DataType::i64, last)),
                     build.apply(sum_of(type.element), {total, step}), build.apply(Op::max, {total, step})};
    return graph;
}

}  // namespace

Variants branch_variants(DataType type) {
    const auto branching = [&](std::string name, bool holds, const Shape& shape) {
        return Variant{
            .name = std::move(name),
            .operands = {condition(holds), operand(shape, type), operand(shape, type)},
            .regions = {arm({type, shape}, sum_of(type), Op::min), arm({type, shape}, Op::min, Op::max)}};
    };
    return {branching("the condition holds", true, {n, m}),
            branching("the condition does not hold", false, {n, m}), branching("scalars", false, {})};
}

Variants loop_variants(DataType type) {
    const auto looping = [&](std::string name, bool starts, const Dim& trips, int last, const Shape& shape) {
        return Variant{std::move(name),
                       {condition(starts), operand(shape, type), operand(shape, type)},
                       {{"trips", Shape{trips}}, {"carried", 1}},
                       {body({type, shape}, last)}};
    };
    return {looping("any number of trips", true, n, 1000, {m}), looping("stopping early", true, 6, 2, {3, 5}),
            looping("never starting", false, 3, 1000, {3, 5}), looping("scalars", true, 4, 1000, {})};
}

}  // namespace backplane::core::conformance
