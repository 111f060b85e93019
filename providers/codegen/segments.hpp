#pragma once

#include <backplane/graph/graph.hpp>

// The generator's own nodes for scatters that combine. An update's position along the axes that its index
// varies with is an **edge**, and the edges with one target, or **key**, are a **segment**.

namespace backplane::codegen {

/// A stable sort of i64 keys, from 0 to `segments` - 1. Its result has where each segment starts, where the
/// last one ends, a spare element, and from `order_start` on the edges' former positions.
struct Grouping {
    static constexpr std::string_view name = "grouping";

    Dim segments;

    static bool is(const Node& node) { return node.op == Op::other && node.other_name == name; }
    static Grouping of(const Node& node) { return {node.dims("segments").front()}; }

    [[nodiscard]] Dim order_start() const { return segments + 2; }
    [[nodiscard]] Node to_node(ValueId keys) const {
        return {
            .other_name = std::string(name), .inputs = {keys}, .attributes = {{"segments", Shape{segments}}}};
    }
};

/// result[s, f...] = initial[s, f...], combined in order with terms[e, f...] for begins[s] <= e < ends[s]
///
/// No element depends on another, so it fuses as pointwise work does, on any number of threads.
struct SegmentReduction {
    static constexpr std::string_view name = "segment_reduction";

    ValueId initial;
    ValueId terms;
    ValueId begins;
    ValueId ends;
    Combiner combiner;

    static bool is(const Node& node) { return node.op == Op::other && node.other_name == name; }
    static SegmentReduction of(const Node& node) {
        return {node.inputs[0], node.inputs[1], node.inputs[2], node.inputs[3], combiner_of(node.attributes)};
    }

    [[nodiscard]] Node to_node() const {
        return {.other_name = std::string(name),
                .inputs = {initial, terms, begins, ends},
                .attributes = {{"combiner", to_attribute(combiner)}}};
    }
};

/// What the generator knows about a `gather` whose indices an earlier step has made or checked.
enum class Trust : std::uint8_t {
    none,
    in_range,
    permutation,  ///< It also reads each element once.
};

inline Trust trust_in(const Node& node) {
    return node.attributes.contains("trust") ? static_cast<Trust>(node.integer("trust")) : Trust::none;
}

inline void set_trust(Node& node, Trust trust) {
    node.attributes["trust"] = static_cast<std::int64_t>(trust);
}

}  // namespace backplane::codegen
