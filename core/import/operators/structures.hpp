#pragma once

#include "import/lowering/enclosure.hpp"
#include "import/operators/operators.hpp"

// The operators that take or give more than tensors: control flow, sequences and optionals.

namespace backplane::core::lowering {

/// Such a node while it is lowered.
struct StructuralNode {
    const SourceNode& source;
    NodeContext& context;  ///< For its attributes.
    std::vector<Binding> operands;
    /// A scope in which its bodies can read what they capture.
    std::function<Enclosure()> enclose;
    std::function<Binding(const std::string& name)> captured;

    /// Nothing if it is omitted.
    [[nodiscard]] Binding operand(std::size_t index) const {
        return index < operands.size() ? operands[index] : Binding();
    }
    [[nodiscard]] Binding operand(std::size_t index, ValueKind kind) const {
        expect(operand(index).kind == kind, "input ", index, " is ", kind_text(operand(index).kind),
               ", but must be ", kind_text(kind));
        return operands[index];
    }
    [[nodiscard]] Tensor tensor(std::size_t index) const {
        return {context.builder(), operand(index, ValueKind::tensor).tensors.front()};
    }
    [[nodiscard]] std::optional<Tensor> optional_tensor(std::size_t index) const {
        return operand(index).kind == ValueKind::nothing ? std::nullopt : std::optional(tensor(index));
    }
};

/// A step whose slots are not assigned yet.
struct HostWork {
    HostStep step;
    std::vector<Binding> operands;
};

/// The node's outputs, work for the host that gives them, or a graph whose nodes take its place.
using Outcome = std::variant<std::vector<Binding>, HostWork, Body>;

struct Structure {
    std::string_view name;
    Outcome (*lower)(const StructuralNode& node);
    std::size_t most_operands;
    std::string_view domain;
};

std::vector<Structure> control_flow_structures();
std::vector<Structure> sequence_structures();
/// The tensor operators of `scan_domain`.
Family scan_operators();

const std::map<OperatorName, Structure>& onnx_structures();

inline Binding binding_of(Tensor tensor) {
    return binding_of(tensor.id());
}

}  // namespace backplane::core::lowering
