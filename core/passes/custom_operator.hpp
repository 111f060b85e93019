#pragma once

#include <backplane/sdk/operator_library.hpp>

#include "passes/folding_builder.hpp"

namespace backplane::core {

/// Who defines a custom operator. Any thread may use the library.
struct OperatorSource {
    std::string plugin;  ///< Empty for the program itself.
    std::shared_ptr<OperatorLibrary> library;
};

/// A custom node that is ready to be added to the graph of its operands.
struct DefinedNode {
    Node node;
    std::vector<TensorType> results;
    std::vector<Dim> requirements;
};

/// Has the source complete `node`, whose operands are in the builder's graph, and checks its answer.
DefinedNode define_custom_node(const OperatorSource& source, FoldingBuilder& builder, Node node,
                               std::int64_t version);

}  // namespace backplane::core
