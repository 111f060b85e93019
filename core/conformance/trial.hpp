#pragma once

#include "conformance/expected.hpp"
#include "conformance/variants.hpp"

namespace backplane::core::conformance {

/// The values of `n` and `m` that symbolic trials run with: odd, empty, single, whole vectors, and beyond.
const std::vector<SymbolValues>& trial_sizes();

/// One set of inputs, and what must come of them.
struct Sample {
    SymbolValues symbols;
    HostTensors inputs;
    std::vector<Expected> expected;
};

/// A graph, and what its inputs are to be filled with.
struct Trial {
    std::string name;
    Graph graph;
    std::vector<Fill> fills;
    bool must_fail = false;

    /// Adds an input or a constant. The bytes of a constant are not aligned.
    ValueId add_source(const Source& source, DataType type, Rig& rig);
    /// Adds the variant's node, and makes its results outputs.
    void add_variant(const Variant& variant, Op op, DataType type, Rig& rig);

    [[nodiscard]] bool is_symbolic() const { return !symbols_of(graph).empty(); }
    [[nodiscard]] Trial with_sizes(const SymbolValues& symbols) const;
    [[nodiscard]] Sample sample(const SymbolValues& symbols, Rig& rig) const;
    /// Its name, and the types of its inputs and constants.
    [[nodiscard]] std::string description(const SymbolValues& symbols) const;
};

Trial trial_of(const Variant& variant, Op op, DataType type, Rig& rig);

}  // namespace backplane::core::conformance
