#pragma once

#include "import/lowering/enclosure.hpp"

namespace backplane::core::lowering {

/// The graph that a scope is lowered into, and what the scope's names stand for in it.
class Environment {
public:
    /// Starts from what the scope knows. Throws `NeedsSpecialization` for an open parameter without facts.
    Environment(const Scope& scope, const Specialization& specialization);
    Environment(const Environment&) = delete;
    Environment& operator=(const Environment&) = delete;

    [[nodiscard]] FoldingBuilder& builder() { return builder_; }
    /// The symbols that are constants here.
    [[nodiscard]] const Substitution& fixed() const { return fixed_; }

    /// Null if it is not bound.
    [[nodiscard]] const Binding* find(const BindingKey& key) const;
    /// An initializer enters the graph where it is first read. The empty name is nothing.
    Binding read(const std::string& name);
    void define(const BindingKey& key, const Binding& binding);
    /// A scope one level deeper, in which those of `keys` that are bound can be read.
    Enclosure enclose(const std::vector<BindingKey>& keys, std::span<const ValueId> awaited = {});

    /// The parameter that `value` is, if any.
    [[nodiscard]] std::optional<SlotId> parameter_of(ValueId value) const;
    ValueId random_state();

    /// Makes `value` available after the graph has run.
    SlotId add_output(ValueId value);
    SlotId add_slot() { return piece_.slot_count++; }
    /// Adds the outputs that it takes.
    Reference refer_to(const Binding& binding);
    /// The piece with its graph and slots.
    Piece finish() &&;

private:
    ValueId add_input(SlotId slot, const Value& declared, const ParameterFacts& facts);
    /// Appends the scope's known nodes. `renamed` has its inputs, and gets its other values.
    void recompute_known(std::vector<ValueId>& renamed);
    [[nodiscard]] Shape specialized(Shape dims) const;

    const Scope& scope_;
    Substitution fixed_;
    Piece piece_;
    FoldingBuilder builder_{piece_.graph};
    Bindings bindings_;
    std::size_t tensors_in_sequences_ = 0;
    std::unordered_map<ValueId, SlotId> slots_;
    std::optional<ValueId> random_state_;
};

}  // namespace backplane::core::lowering
