#pragma once

#include <backplane/graph/graph.hpp>

namespace backplane::core {

/// The bytes of an ONNX model of Backplane's own operations, in their domain, and of custom operators in
/// theirs. The graph has no control flow, and each of its dimensions is a number or a symbol that is an
/// input's dimension. A name that is empty or taken gets a number.
std::string serialize_as_onnx(const Graph& graph);

}  // namespace backplane::core
