#pragma once

#include <functional>

#include "import/source_model.hpp"

namespace backplane::core {

/// Brings a model into the form that is lowered, and throws if its names do not fit together.
///
/// - Functions are inlined, and Scan and SequenceMap are spelt with Loop.
/// - Each node has a name, an opset and its captures, and comes after those that it reads.
/// - A tensor's name means the same in every graph, and all initializers are the model's.
/// - Each branch of an If ends by defining that node's outputs, so it can stand in for the node.
SourceModel normalize(const SourceModel& model);

/// Calls `visit` on a node, and then on those of its bodies.
void for_each_within(const SourceNode& node, const std::function<void(const SourceNode&)>& visit);

}  // namespace backplane::core
