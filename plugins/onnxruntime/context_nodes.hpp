#pragma once

#include "subgraph.hpp"

// EPContext nodes, which stand for a compiled file. Their inputs and outputs are in the order of its model's.

namespace backplane::ort {

bool is_own_context_node(const Ort::ConstNode& node);
Model load_context_node(const Ort::ConstGraph& graph, const Ort::ConstNode& node,
                        const ContextOptions& options);

struct WrittenContext {
    Model model;  ///< With its kernels.
    Ort::Node node;
};

/// `name` is the fused node's.
WrittenContext write_context_node(const Session& session, const Ort::ConstGraph& graph, const Model& model,
                                  const std::string& name);

}  // namespace backplane::ort
