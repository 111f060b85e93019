#pragma once

#include "host.hpp"

// Copies ONNX Runtime's graphs into a builder, node for node, so they are lowered as a file is.

namespace backplane::ort {

/// A graph that is only valid as long as ONNX Runtime's own, whose weights it borrows.
struct GraphOnOffer {
    ModelBuilder builder;
    std::vector<Ort::ConstNode> nodes;
    /// The positions of the nodes that could not be copied, each with the reason.
    std::map<std::size_t, std::string> withheld;
};

/// Nodes that a provider has taken already are withheld.
GraphOnOffer read_offer(const Ort::ConstGraph& graph);

/// Copies the weights. The model's inputs are the other names that it reads from outside.
Model read_model(const Ort::ConstGraph& graph);

/// An omitted one is "".
std::vector<std::string> names_of(const std::vector<Ort::ConstValueInfo>& values);
std::vector<std::string> names_of(const std::vector<Port>& ports);
bool is_taken(const Ort::ConstNode& node);

}  // namespace backplane::ort
