#pragma once

#include <backplane/graph/graph.hpp>
#include <backplane/sdk/services.hpp>

#include "interpreter/tensor.hpp"

namespace backplane::core {

/// One node to compute. The node has been checked, and `symbols` meet its requirements.
struct Evaluation {
    const Node& node;
    std::vector<Operand> operands;
    std::vector<Result> results;  ///< They overlap no operand.
    const SymbolValues& symbols;
    Cancellation cancellation;

    [[nodiscard]] const Result& result() const { return results.front(); }
    /// The values of a `dims` attribute.
    [[nodiscard]] Integers dims(std::string_view name) const { return evaluate(node.dims(name), symbols); }
    /// For loops over elements: looks for a cancellation now and then.
    void poll(std::int64_t step) const {
        if (step % 4096 == 0) cancellation.throw_if_requested();
    }
};

/// Computes a built-in operation exactly as operations.hpp defines it. Floats are computed as `double` and
/// rounded once. Composites are computed directly, so they are a check on their decompositions.
/// An index that is out of range throws `ErrorCode::invalid_argument`.
void interpret(const Evaluation& evaluation);

}  // namespace backplane::core
